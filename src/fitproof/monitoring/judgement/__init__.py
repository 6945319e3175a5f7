"""From the periods' summaries to estimates and findings."""

import numpy as np
import polars as pl

from fitproof.monitoring.judgement.alerts import decision_alerts, volume_alerts
from fitproof.monitoring.judgement.data_changes import data_alerts
from fitproof.monitoring.judgement.drops import judge_performance
from fitproof.monitoring.judgement.timeline import Timeline
from fitproof.results.findings import Evidence
from fitproof.results.phrases import percent

_UNMATCHED, _FEW_EFFECTIVE = 0.02, 0.1  # shares of the period, and of the reference


def judge(timeline: Timeline) -> Evidence:
    periods = timeline.periods
    evidence, standing = judge_performance(timeline)
    decisions = decision_alerts(timeline)
    shifted = any(finding.evidence["ongoing"] for finding in decisions.findings)
    evidence += decisions + data_alerts(timeline, standing, shifted) + volume_alerts(timeline)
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
        return Evidence()
    if not (told := [period.lopsided for period in periods if period.lopsided]):
        return Evidence.checked(code)
    flags = np.array([period.lopsided is not None for period in periods])
    sentence = f"the labelled rows are not like the others: in them, {told[-1]}"
    advice = "Estimates do without those labels. Label a random sample."
    first = int(flags.argmax())
    arriving = first > 0 and periods[first - 1].basis == "observed"
    arriving = arriving and not any(period.labelled for period in periods[first + 1 :])
    if arriving:
        advice = "They may just be the first to arrive. Estimates do without them for now."
    return Evidence.checked(code, [timeline.alert(code, flags, sentence, advice, minor=arriving)])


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
        alerts = [timeline.alert(code, flags, sentence, advice)] if flags.any() else []
        evidence += Evidence.checked(code, alerts)
    return evidence
