"""A run's loss in each bin of each feature, so that a later run on other rows can be compared."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from fitproof.drift.columns import FIRST, HIGH, MISSING, WIDTH
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.losses import row_loss
from fitproof.evaluation.slices.sample import slicing_sample
from fitproof.release.runs.summaries import Summary
from fitproof.stats.arrays import divide
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, weighted

_FEWEST_ROWS = 30  # a smaller bin says little, and could give a row away


class BinLosses(msgspec.Struct, frozen=True):
    """The `metric`'s loss in those `bins` of the column's summary that are large enough."""

    column: str
    metric: str
    rows: int  # in all bins
    bins: tuple[int, ...]
    means: tuple[float, ...]
    errors: tuple[float, ...]  # of the means, were the rows independent


def bin_losses(
    evaluation: Evaluation, summaries: Sequence[Summary], metric: Metric
) -> Iterator[BinLosses]:
    """For the rows that slices are looked for in."""
    dataset = evaluation.once(slicing_sample).dataset
    losses, mass = row_loss(dataset, dataset.models[0], metric).values, dataset.mass
    squared_mass = None if mass is None else weighted(mass, dataset.weight)
    for summary, codes in binned_rows(evaluation, summaries):
        sizes = np.bincount(codes, mass, WIDTH)
        means = divide(np.bincount(codes, weighted(losses, mass), WIDTH), sizes)
        squares = weighted(np.square(losses - means[codes]), squared_mass)
        errors = divide(np.sqrt(np.bincount(codes, squares, WIDTH)), sizes)
        rows = np.bincount(codes, dataset.count, WIDTH)
        bins = [at for at in (MISSING, *range(FIRST, HIGH)) if rows[at] >= _FEWEST_ROWS]
        figures = _rounded(means[bins], 4), _rounded(errors[bins], 2)
        yield BinLosses(summary.column, metric.name, int(rows.sum()), tuple(bins), *figures)


def binned_rows(
    evaluation: Evaluation, summaries: Sequence[Summary]
) -> Iterator[tuple[Summary, Array]]:
    """Each feature that can name a group, with the bin of each row that is searched."""
    sample = evaluation.once(slicing_sample)
    usable = {scale.feature.name for scale in sample.scales}
    for summary in summaries:
        if summary.column in usable and not (summary.training or summary.groups):
            codes, _ = summary.bins.read(evaluation.dataset.features[summary.column][sample.rows])
            yield summary, codes


def _rounded(values: Array, digits: int) -> tuple[float, ...]:
    return tuple(float(f"{value:.{digits}g}") for value in values)
