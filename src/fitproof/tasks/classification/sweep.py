"""A classifier's metrics at many thresholds, from one pass over its rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fitproof.stats.arrays import bucket, divide
from fitproof.stats.metrics import Metric
from fitproof.stats.points import point_values
from fitproof.stats.rows import Array, Groups, Rows, weighted
from fitproof.stats.tallies import Cells

COUNTS = ("tn", "fn", "fp", "tp")
DIGITS = 12  # of a threshold, at most


def sweep(
    rows: Rows, cuts: Array, metrics: Sequence[Metric], groups: Groups | None = None
) -> dict[str, Array]:
    """The weighted `COUNTS` and each metric at the rising `cuts`, for one group after another.

    At a threshold the rows reduce to four, one for each count, which the engine's formulas score.
    """
    assert rows.score is not None
    cells = Cells(groups or Groups.whole(len(rows)))
    bins = 2 * bucket(rows.score, cuts) + rows.target

    def totals(values: Array | None) -> Array:
        sums = cells.histogram(bins, 2 * len(cuts) + 2, values)
        running = sums.reshape(len(sums), -1, 2).cumsum(1)
        return np.dstack([running[:, :-1], running[:, -1:] - running[:, :-1]]).ravel()

    weight = totals(rows.weight)
    means = {  # money is linear in its amounts, so their means lose nothing
        name: np.nan_to_num(divide(totals(weighted(amounts, rows.weight)), weight))
        for name, amounts in rows.extra.items()
    }
    stop, cell = np.divmod(np.arange(len(weight)), 4)
    four = replace(
        rows, target=cell % 2, prediction=cell // 2, score=None, weight=weight, extra=means
    )
    values = point_values(metrics, four, Groups(stop, ("",) * (len(weight) // 4)))
    names = [*COUNTS, *(metric.name for metric in metrics)]
    return dict(zip(names, [*weight.reshape(-1, 4).T, *values], strict=True))


def rounded(cuts: Array, digits: int) -> Array:
    """Thresholds with few digits, which a person can type back in and get the same labels."""
    cuts = np.unique(cuts[~np.isnan(cuts)])
    room = np.diff(cuts, prepend=cuts[0] - max(abs(cuts[0]), 1e-3))
    scale = 10.0 ** np.ceil(-np.log10(room.clip(min=1e-30)))
    return np.unique([float(f"{cut:.{digits}g}") for cut in np.floor(cuts * scale) / scale])


def as_typed(threshold: float) -> float:
    """Without the noise of arithmetic, as in 1 - 0.9, so that a score of 0.1 still reaches it."""
    return float(f"{threshold:.{DIGITS}g}")
