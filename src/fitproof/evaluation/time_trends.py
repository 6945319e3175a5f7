"""Do the outcome and the features change over the time that the data covers?"""

import numpy as np
import polars as pl
from scipy.special import fdtrc

from fitproof.data.features.bins import Feature, bin_column
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.evaluation.detail_tables import OUTCOME_IN_TIME
from fitproof.evaluation.outcome import OutcomeColumn
from fitproof.evaluation.profile import Association
from fitproof.options import mention, mention_command
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import quoted, some
from fitproof.stats.false_alarms import INSPECT
from fitproof.stats.rows import Array, take
from fitproof.stats.separation import ranks

CODE = "time-trend"
_OF_OUTCOME, _OF_TIME = 0.005, 0.1  # the shares of variation from which a trend matters


def time_trends(evaluation: Evaluation) -> Evidence:
    dataset, features = evaluation.dataset, evaluation.once(binned_features)
    if dataset.time is None:
        return Evidence.skipped(CODE, f"there is no time column ({mention('time')})", needs="time")
    column, rows = dataset.columns["time"], features.rows
    clock = bin_column(pl.Series(column, dataset.time[rows]))
    if clock is None or len(clock) < 2:
        return Evidence.skipped(CODE, "all rows have the same time")
    advice = (
        "Look for a change in how it was recorded. Test on the latest rows, as "
        f"{mention_command('backtest')} does, and not on a random part."
    )
    evidence, findings = Evidence(), []
    if outcome := OutcomeColumn.of(dataset):
        name, span = quoted(outcome.name), ""
        if outcome.has_mean:
            ranges = clock.coarse()
            means = ranges.mean(outcome.values[rows] * 1.0, take(dataset.mass, rows))
            evidence = OUTCOME_IN_TIME.of(pl.DataFrame({"time": ranges.labels, "mean": means}))
            ends = sorted([int(np.nanargmin(means)), int(np.nanargmax(means))])
            first, last = (f"{outcome.show_mean(means[at])} at {ranges.labels[at]}" for at in ends)
            span = f": it averages {first}, and {last}"
        if _explains(clock, outcome, rows, _OF_OUTCOME, INSPECT["outcome in time"]):
            message = f"{name} changes with {quoted(column)}{span}."
            headline = f"{name} changes over time. Test a model on the latest rows."
            findings.append(
                Finding(CODE, "warning", message, advice, [outcome.name], headline=headline)
            )
    order = OutcomeColumn(column, ranks(clock.values), (), ordered=True)
    alpha = INSPECT["features in time"] / max(len(features.usable), 1)
    if moving := [
        name
        for name, feature in features.usable.items()
        if feature.kind != "time" and _explains(feature, order, slice(None), _OF_TIME, alpha)
    ]:
        message = f"The values of {some(moving)} tell early rows from late ones."
        findings.append(Finding(CODE, "info", message, advice, moving))
    return evidence + Evidence.checked(CODE, findings)


def _explains(
    bins: Feature, values: OutcomeColumn, rows: Array | slice, least: float, alpha: float
) -> bool:
    """Whether the bins account for the `least` share of the variation, and pass an F test."""
    share = Association(values, rows, None).relation(bins)["explains"]
    between = np.count_nonzero(np.bincount(bins.codes)) - 1
    within = len(bins.codes) - between - 1
    ratio = (between + within * share) / (between * max(1 - share, 1e-12))
    return bool(share >= least and fdtrc(between, within, ratio) < alpha)
