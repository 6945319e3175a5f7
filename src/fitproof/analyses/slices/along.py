"""The first model's loss and bias along the features that matter most to it."""

import numpy as np
import polars as pl

from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.features import OTHER
from fitproof.analyses.losses import model_losses
from fitproof.analyses.slices.rules import Condition, Scale
from fitproof.analyses.slices.sample import slicing_sample
from fitproof.data.encoding.segments import MISSING
from fitproof.engine.means import means
from fitproof.results.findings import Evidence
from fitproof.stats.arrays import sample_rows
from fitproof.stats.rows import Array, Groups

_FEATURES, _RANGES, _LEVELS = 4, 8, 12
_FEWEST_ROWS, _ENOUGH_ROWS = 200, 8_000


def along_features(evaluation: Evaluation) -> Evidence:
    sample = evaluation.once(slicing_sample)
    dataset, model = sample.dataset, sample.dataset.models[0]
    if not sample.scales or len(dataset) < _FEWEST_ROWS:
        return Evidence()
    loss = evaluation.once(model_losses)[model.name]
    series = {loss.name: loss.values[sample.rows]}
    if dataset.task.kind == "multiclass":
        said = model.prediction == np.bincount(model.prediction).argmax()
    else:
        said = model.prediction if loss.rows.score is None else loss.rows.score[sample.rows]
        series["bias"] = np.subtract(said, dataset.target, dtype=float)
    tables = [
        means(dataset, sample.design, series, _coarse(scale)).select(
            pl.lit(model.name).alias("model"),
            pl.lit(scale.feature.name).alias("feature"),
            pl.col("slice").alias("bin"),
            pl.col("model").alias("measure"),
            *("value", "low", "high", "rows"),
        )
        for scale in _important(sample.scales, [said, *series.values()])
    ]
    return Evidence(details={"along_features": pl.concat(tables)})


def _important(scales: list[Scale], signals: list[Array]) -> list[Scale]:
    """The features along which some signals differ most clearly."""
    few = sample_rows(len(signals[0]), _ENOUGH_ROWS)
    standard = [(s[few] - s[few].mean()) / (s[few].std() or 1) for s in signals]
    return sorted(scales, key=lambda scale: -scale.explains(standard, few))[:_FEATURES]


def _coarse(scale: Scale) -> Groups:
    """Few enough bins to read: ranges of about equal size, or the commonest levels."""
    feature, named = scale.feature, scale.named
    if named <= _LEVELS:
        return feature.groups
    if feature.ordered:
        sizes = feature.groups.sum()[:named]
        place = (sizes.cumsum() - sizes / 2) * _RANGES // sizes.sum()
        starts = np.unique(place, return_index=True)[1].tolist()
        runs = zip(starts, [*starts[1:], named], strict=True)
        labels = [Condition(scale, start, stop).span for start, stop in runs]
    else:
        starts, labels = list(range(_LEVELS)), [*feature.labels[: _LEVELS - 1], OTHER]
    merged = np.searchsorted(starts, np.arange(named + 2), "right") - 1
    merged[named] = len(labels)
    return Groups(merged[scale.codes], (*labels, *[MISSING] * (feature.missing is not None)))
