"""How surely an estimate differs from a value, or from another estimate."""

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.engine.evaluation import Row
from fitproof.stats.arrays import divide
from fitproof.stats.intervals import p_value, welch
from fitproof.stats.rows import Array, Groups, weighted


def p_of(estimate: Row, null: float = 0.0) -> float:
    """The p-value of a true value of `null`; NaN where the estimate has no error."""
    if estimate["error"] is None:
        return np.nan
    return float(p_value(estimate["value"] - null, estimate["error"], estimate["dof"]))


def p_of_difference(first: Row, second: Row) -> float:
    """Welch's p-value for estimates from separate data; NaN where one has no error."""
    if first["error"] is None or second["error"] is None:
        return np.nan
    error, dof = welch([first["error"], second["error"]], [first["dof"], second["dof"]])
    return float(p_value(first["value"] - second["value"], error, dof))


def least_error(dataset: Dataset, chance: Array, groups: Groups) -> Array:
    """The standard error of each group's share of events, if each row has that `chance`.

    Where few events happened, the rows understate the error; the model's own odds do not.
    """
    variance = weighted(weighted(chance * (1 - chance), dataset.weight), dataset.mass)
    return divide(np.sqrt(groups.sum(variance).clip(min=0)), groups.sum(dataset.mass))
