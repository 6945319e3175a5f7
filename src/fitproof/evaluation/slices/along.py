"""The first model's loss and bias along the features that matter most to it."""

import numpy as np
import polars as pl

from fitproof.engine.diagnostics import diagnostics_of
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.losses import model_losses, wrong_label
from fitproof.engine.means import means
from fitproof.evaluation.outcome import OutcomeColumn
from fitproof.evaluation.slices.rules import Scale
from fitproof.evaluation.slices.sample import slicing_sample
from fitproof.results.findings import Evidence
from fitproof.stats.arrays import sample_rows
from fitproof.stats.rows import Array

_FEATURES = 4
_HAS_WIDTH = pl.col("low") < pl.col("high")  # a bin without an error says nothing of its spread
_FEWEST_ROWS, _ENOUGH_ROWS = 200, 8_000


def along_features(evaluation: Evaluation) -> Evidence:
    sample = evaluation.once(slicing_sample)
    dataset, model = sample.dataset, sample.dataset.models[0]
    if not sample.scales or len(dataset) < _FEWEST_ROWS:
        return Evidence()
    loss = evaluation.once(model_losses)[model.name]
    series = {loss.name: loss.values[sample.rows]}
    predicted = diagnostics_of(dataset).predicted_value(loss.rows.take(sample.rows))
    outcome, signals = OutcomeColumn.of(dataset), []
    if predicted is not None and outcome and outcome.has_mean:
        series["bias"] = np.subtract(predicted, outcome.values, dtype=float)
        signals = [predicted]
    elif predicted is not None:
        signals = [predicted == np.bincount(predicted).argmax() if outcome else predicted]
    own = pl.when(pl.col("model") == loss.name)
    floor = own.then(0).otherwise(-np.inf)
    ceiling = own.then(1 if loss.term is wrong_label else np.inf).otherwise(np.inf)
    tables = [
        means(dataset, sample.design, series, scale.feature.coarse()).select(
            pl.lit(model.name).alias("model"),
            pl.lit(scale.feature.name).alias("feature"),
            pl.col("slice").alias("bin"),
            pl.col("model").alias("measure"),
            "value",
            pl.when(_HAS_WIDTH).then(pl.col("low").clip(floor)).alias("low"),
            pl.when(_HAS_WIDTH).then(pl.col("high").clip(None, ceiling)).alias("high"),
            "rows",
        )
        for scale in _important(sample.scales, [*signals, *series.values()])
    ]
    return Evidence(details={"along_features": pl.concat(tables)})


def _important(scales: list[Scale], signals: list[Array]) -> list[Scale]:
    """The features along which some signals differ most clearly."""
    few = sample_rows(len(signals[0]), _ENOUGH_ROWS)
    standard = [(s[few] - s[few].mean()) / (s[few].std() or 1) for s in signals]
    return sorted(scales, key=lambda scale: -scale.explains(standard, few))[:_FEATURES]
