"""The gaps between protected groups in each period, and an alert where one has grown."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from fitproof.engine.contrasts import contrast, reference_slice
from fitproof.engine.evaluation import Row
from fitproof.engine.standing import in_sentence
from fitproof.errors import InputError
from fitproof.evaluation.fairness.gaps import (
    DISPARITY,
    LARGE,
    audited_gaps,
    beyond_chance,
    gaps_and_ratios,
    levels,
    of_column,
)
from fitproof.monitoring.judgement.timeline import Timeline
from fitproof.results.estimates import SCHEMA
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import number, quoted, with_interval
from fitproof.stats.false_alarms import AUDIT
from fitproof.stats.metrics import Metric

_COLUMNS = pl.Schema([*SCHEMA.items(), ("error", pl.Float64), ("dof", pl.Float64)])
_ADVICE = "Look at how this group's inputs have changed, and audit its recent rows with `evaluate`."


def disparity_alerts(timeline: Timeline) -> Evidence:
    like = timeline.reference.like
    if not like.protected:
        if timeline.options.protected is not None:
            raise InputError("The saved reference has no --protected groups. Name a new --history.")
        return Evidence()
    metrics = timeline.reference.metrics(timeline.options).audited
    before = _table(timeline.reference.group_rates, "reference")
    unlabelled = {metric.name for metric in metrics if not metric.needs_labels}
    usable = [
        row
        for period in timeline.periods
        for row in period.group_rates
        if period.usable_labels or row["metric"] in unlabelled
    ]
    now, evidence, judged = _table(usable, "production"), Evidence(), True
    findings: list[Finding] = []
    for column in like.protected:
        rates = [of_column(table, like, column) for table in (before, now)]
        reference = reference_slice(like, column)
        evidence.estimates += [gaps_and_ratios(table, reference, metrics) for table in rates]
        usual, gaps = (audited_gaps(table, like, column, metrics) for table in rates)
        changes = contrast(gaps, usual, ["slice", "metric"]).with_columns(gaps["margin"])
        judged &= changes["low"].count() > 0
        findings += [*_grown(timeline, changes, column, metrics)]
        findings += _standing(usual, column, metrics)
    if not judged and all(finding.evidence["minor"] for finding in findings):
        reason = "production lacks the rows, labels or decisions to compare the groups on"
        return evidence + Evidence(findings) + Evidence.skipped(DISPARITY, reason)
    return evidence + Evidence.checked(DISPARITY, findings)


def _table(rows: Sequence[Row], dataset: str) -> pl.DataFrame:
    return pl.DataFrame(rows, _COLUMNS).with_columns(dataset=pl.lit(dataset))


def _grown(
    timeline: Timeline, changes: pl.DataFrame, column: str, metrics: Sequence[Metric]
) -> Iterator[Finding]:
    """Period k spends 1 / (k (k + 1)) of the rate, which adds up to all of it over any time."""
    places = {label: at for at, label in enumerate(timeline.labels, 1)}
    place = pl.col("period").replace_strict(places, return_dtype=pl.Float64)
    tests = pl.len().over("period") * len(timeline.reference.like.protected)
    rates = changes.select(AUDIT["growth"] / (place * (place + 1) * tests)).to_series()
    growth = pl.col("level").abs() - pl.col("base_level").abs()
    grown = changes.filter(beyond_chance(changes, rates), growth > pl.col("margin"))
    if grown.is_empty():
        return
    flags = np.isin(timeline.labels, grown["period"].to_list())
    latest = grown.filter(period=timeline.labels[np.flatnonzero(flags)[-1]])
    change = latest.filter(metric=latest["metric"][0]).sort(growth).row(-1, named=True)
    metric = next(metric for metric in metrics if metric.name == change["metric"])
    now, then = (number(change[side], signed=True) for side in ("level", "base_level"))
    sentence = (
        f"the gap in {in_sentence(metric)} between {quoted(change['slice'])} and "
        f"{quoted(change['against'])} grew to {now} from {then} in the reference, a change of "
        f"{with_interval(change)}"
    )
    facts = {key: change[key] for key in ("slice", "against", "metric", "value", "low", "high")}
    yield timeline.alert(DISPARITY, flags, sentence, _ADVICE, columns=[column], **facts)


def _standing(usual: pl.DataFrame, column: str, metrics: Sequence[Metric]) -> Iterator[Finding]:
    """A disparity that the reference had is no news, and so no alert, but it is said."""
    rate = AUDIT["disparity"] / max(usual.height, 1)
    for gap in usual.filter(LARGE, beyond_chance(usual, rate)).head(1).to_dicts():
        metric = next(metric for metric in metrics if metric.name == gap["metric"])
        level, base = levels(gap, metric)
        message = (
            f"In the reference, {in_sentence(metric)} was already {level} for "
            f"{quoted(gap['slice'])} and {base} for {quoted(gap['against'])}."
        )
        advice = "Only a gap that grows is an alert. Audit the reference with `evaluate`."
        facts = {"periods": [], "ongoing": False, "minor": True}
        yield Finding(DISPARITY, "info", message, advice, [column], evidence=facts)
