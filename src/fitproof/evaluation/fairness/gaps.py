"""Which gaps between groups are large enough to matter, and which are beyond chance."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.engine.contrasts import between_groups, has_ratio, reference_slice, slice_names
from fitproof.engine.evaluation import Row
from fitproof.results.phrases import number, percent
from fitproof.stats.intervals import critical
from fitproof.stats.metrics import Metric

DISPARITY, NOT_AUDITED, GREW = "disparity", "groups-not-judged", "disparity-grew"
FOUR_FIFTHS = 0.8
ENOUGH_ROWS = pl.col("rows") >= 30  # a smaller group never passes, however its few rows fall
_POINTS = 0.05  # a gap in a share that matters, whatever the ratio
LARGE = pl.col("value").abs() > pl.col("margin")


def of_column(estimates: pl.DataFrame, dataset: Dataset, column: str) -> pl.DataFrame:
    """The estimates of a protected column's groups."""
    names = slice_names(dataset, column)
    return estimates.filter(pl.col("slice").is_in(names), pl.col("class").is_null())


def gaps_and_ratios(rates: pl.DataFrame, reference: str, metrics: Sequence[Metric]) -> pl.DataFrame:
    """Each group's gaps from the reference, and its ratios where a metric is never negative."""
    positive = rates.filter(pl.col("metric").is_in([m.name for m in metrics if has_ratio(m)]))
    ratios = between_groups(positive, reference, ratio=True)
    return pl.concat([between_groups(rates, reference), ratios])


def audited_gaps(
    rates: pl.DataFrame, dataset: Dataset, column: str, metrics: Sequence[Metric]
) -> pl.DataFrame:
    """The gaps from a column's reference group on these metrics, with their margins."""
    return with_margins(between_groups(rates, reference_slice(dataset, column)), metrics)


def with_margins(gaps: pl.DataFrame, metrics: Sequence[Metric]) -> pl.DataFrame:
    """The gaps on these metrics, each with the `margin` beyond which it matters.

    That is a ratio beyond four fifths, or five points of a share. A bias has no ratio, and is set
    against the size of the first metric.
    """
    name, places = pl.col("metric"), {metric.name: at for at, metric in enumerate(metrics)}
    gaps = gaps.filter(name.is_in(list(places)))
    gaps = gaps.sort(name.replace_strict(places, default=0), maintain_order=True)
    fifth = (1 - FOUR_FIFTHS) * pl.max_horizontal(pl.col("level", "base_level").abs())
    return gaps.with_columns(
        margin=pl.when(name.is_in([m.name for m in metrics if m.proportion]))
        .then(fifth.clip(upper_bound=_POINTS))
        .when(name.is_in([m.name for m in metrics if m.direction == "zero"]))
        .then(fifth.first().over("model", "slice", "period"))
        .otherwise(fifth)
    )


def beyond_chance(contrasts: pl.DataFrame, rate: float | pl.Series) -> pl.Series:
    """Whether each interval still excludes 0 when it is widened to this false-alarm rate."""
    value, low, high, dof = contrasts.select("value", "low", "high", "dof").to_numpy().T
    factor = critical(dof, 1 - np.asarray(rate)) / critical(dof)
    return pl.Series((value > factor * (value - low)) | (-value > factor * (high - value)))


def highest_group(rates: pl.DataFrame, lowest: bool = False) -> str | None:
    """The group that is most surely the highest, by its interval, so that a tiny one is not."""
    end = "high" if lowest else "low"
    ranked = rates.drop_nulls(end).sort(end, descending=not lowest, maintain_order=True)
    return ranked["slice"][0] if ranked.height else None


def levels(gap: Row, metric: Metric) -> tuple[str, str]:
    """The two values that a gap is between."""
    show = percent if metric.proportion else number
    return show(gap["level"]), show(gap["base_level"])
