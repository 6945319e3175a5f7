"""From the periods' summaries to estimates, findings and a verdict."""

import numpy as np
import polars as pl

from fitproof.analyses.monitoring.judgement.columns import data_alerts
from fitproof.analyses.monitoring.judgement.drops import judge_performance
from fitproof.analyses.monitoring.judgement.performance import (
    NOTABLY_OUTSIDE,
    estimate_periods,
    estimate_rows,
)
from fitproof.analyses.monitoring.judgement.timeline import Timeline
from fitproof.analyses.monitoring.judgement.volume import volume_alerts
from fitproof.analyses.standing import in_sentence
from fitproof.results.estimates import one
from fitproof.results.findings import Evidence
from fitproof.results.phrases import counted, figures, percent, quoted, with_interval
from fitproof.results.result import Verdict

_UNMATCHED, _FEW_EFFECTIVE = 0.02, 0.1  # shares of the period, and of the reference


def judge(timeline: Timeline, method: str, delay: int | None, margin: float) -> Evidence:
    reference, periods, metrics = timeline.reference, timeline.periods, timeline.metrics
    found = estimate_periods(reference, periods, metrics, delay)
    table = estimate_rows(reference, periods, metrics, found, method)
    evidence = Evidence(estimates=[table]) + judge_performance(timeline, found, margin)
    evidence += data_alerts(timeline) + volume_alerts(timeline)
    evidence += _labelled_rows(timeline) + _weights(timeline)
    warned = [f.evidence["periods"] for f in evidence.findings if not f.evidence["minor"]]
    evidence.details["periods"] = pl.DataFrame(
        {
            "period": timeline.labels,
            "rows": [period.rows for period in periods],
            "labelled": [period.labelled for period in periods],
            "outside": [period.outside for period in periods],
            "unmatched": [period.forecast.unmatched for period in periods],
            "effective_rows": pl.Series(
                [p.forecast.reference_rows for p in periods], dtype=pl.Float64
            ),
            "alerts": [sum(label in own for own in warned) for label in timeline.labels],
        }
    )
    return evidence


def _labelled_rows(timeline: Timeline) -> Evidence:
    code, periods = "unrepresentative-labels", timeline.periods
    if not any(0 < period.labelled < period.rows for period in periods):
        return Evidence.skipped(code, "no period is labelled in part")
    if not (told := [period.lopsided for period in periods if period.lopsided]):
        return Evidence.checked(code)
    flags = np.array([period.lopsided is not None for period in periods])
    sentence = f"the labelled rows are not like the others: in them, {told[-1]}"
    advice = "Estimates do without those labels. Label a random sample."
    return Evidence.checked(code, [timeline.alert(code, flags, sentence, advice, columns=[])])


def _weights(timeline: Timeline) -> Evidence:
    """What reweighting could not reach."""
    if timeline.periods[0].forecast.reference_rows is None:
        return Evidence()
    unmatched = np.array([period.forecast.unmatched for period in timeline.periods])
    effective = np.array([period.forecast.reference_rows for period in timeline.periods])
    size = timeline.reference.sample.effective_rows
    evidence = Evidence()
    for code, flags, sentence in (
        (
            "unseen-segment",
            unmatched >= _UNMATCHED,
            f"up to {percent(unmatched.max())} of rows are in segments that the reference lacks, "
            "and the estimate leaves them out",
        ),
        (
            "few-effective-rows",
            effective < _FEW_EFFECTIVE * size,
            f"the weights leave the reference's {size:,.0f} rows worth as few as "
            f"{effective.min():,.0f}",
        ),
    ):
        advice = "Add labelled rows of that kind to the reference, or use coarser segments."
        alerts = [timeline.alert(code, flags, sentence, advice, columns=[])] if flags.any() else []
        evidence += Evidence.checked(code, alerts)
    return evidence


def monitoring_verdict(timeline: Timeline, evidence: Evidence) -> Verdict:
    model = quoted(timeline.reference.like.models[0].name)
    sentences = _sentences(timeline, evidence.estimates[0])
    alerts = [found for found in evidence.findings if found.severity != "info"]
    ongoing = {found.code: found for found in alerts if found.evidence["ongoing"]}
    labelled = any(period.forecast.check for period in timeline.periods)
    if drop := ongoing.get("performance-drop"):
        if drop.evidence["basis"] == "observed":
            return Verdict("bad", f"{model} does worse than on the reference.", sentences)
        return Verdict(
            "unsure", f"{model} is estimated to do worse than on the reference.", sentences
        )
    if any(found.severity == "error" for found in ongoing.values()):
        return Verdict("bad", "The production data is broken.", sentences)
    judged = all(c.code != "performance-drop" or c.status != "skipped" for c in evidence.checks)
    if alerts:
        need = f"{counted(len(alerts), 'alert')} {'needs' if len(alerts) == 1 else 'need'} a look"
        if not labelled:
            headline = f"The data has changed, and only labels can show if {model} still works."
            return Verdict("unsure", headline, sentences)
        state = "shows no clear drop now, but" if judged else "has too few labels to be judged, and"
        return Verdict("unsure", f"{model} {state} {need}.", sentences)
    if not labelled:
        headline = "No sign of trouble, but nothing has been checked against labels."
        return Verdict("unsure", headline, sentences)
    if not judged:
        return Verdict("unsure", f"No alert, but too little data to judge {model}.", sentences)
    return Verdict("good", f"{model} shows no drop, and no alert is raised.", sentences)


def _sentences(timeline: Timeline, table: pl.DataFrame) -> list[str]:
    metric, last = timeline.metrics[0], timeline.periods[-1]
    basis = "observed" if last.labelled == last.rows else "estimated"
    now = one(table, dataset="production", period=last.label, metric=metric.name, basis=basis)
    then = one(table, dataset="reference", metric=metric.name)
    value = (
        f"{'estimated at ' * (basis == 'estimated')}{with_interval(now)}" if now else "undefined"
    )
    against = f", against {figures(then)[0]} in the reference" if then else ""
    sentences = [f"In {timeline.name(-1)}, {in_sentence(metric)} is {value}{against}."]
    if last.outside >= NOTABLY_OUTSIDE:
        sentences.append(
            f"{percent(last.outside)} of its rows have a value that the reference never had"
            f"{', so their estimate is a guess' * (basis == 'estimated')}."
        )
    checked = [at for at, period in enumerate(timeline.periods) if period.forecast.check]
    if not checked:
        sentences.append(
            "No estimate has been checked against labels. Estimates "
            "assume that inputs and outcome relate as they did in the reference."
        )
    elif not last.forecast.check:
        sentences.append(f"The latest usable labels are those of {timeline.name(checked[-1])}.")
    return sentences
