"""How surely an estimate differs from a value, or from another estimate."""

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.engine.evaluation import Row
from fitproof.stats.arrays import divide
from fitproof.stats.intervals import p_value
from fitproof.stats.rows import Array, Groups, weighted


def p_of(estimate: Row, null: float = 0.0) -> float:
    """Of a true value of `null`; NaN where the estimate has no error."""
    if estimate["error"] is None:
        return np.nan
    return float(p_value(estimate["value"] - null, estimate["error"], estimate["dof"]))


def p_of_difference(first: Row, second: Row) -> float:
    """Of no difference between estimates from separate data; NaN where one has no error."""
    if first["error"] is None or second["error"] is None:
        return np.nan
    variances = np.square([first["error"], second["error"]])
    shares = np.nan_to_num(divide(variances, variances.sum()), nan=0.5)
    dof = 1 / max(shares**2 @ divide(1, [first["dof"], second["dof"]]), 1e-9)  # Welch
    return float(p_value(first["value"] - second["value"], variances.sum() ** 0.5, dof))


def least_error(dataset: Dataset, chance: Array, groups: Groups) -> Array:
    """The standard error of each group's share of events, if each row has that `chance`.

    Where few events happened, the rows understate the error; the model's own odds do not.
    """
    variance = weighted(weighted(chance * (1 - chance), dataset.weight), dataset.mass)
    return divide(np.sqrt(groups.sum(variance).clip(min=0)), groups.sum(dataset.mass))
