"""All the evidence on a timeline, and the answer in a headline and a few sentences."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from fitproof.drift.changes import BROKEN
from fitproof.engine.standing import in_sentence
from fitproof.evaluation.fairness.gaps import DISPARITY
from fitproof.monitoring.judgement.alerts import DECISIONS, decision_alerts, period_alerts
from fitproof.monitoring.judgement.data_changes import data_alerts
from fitproof.monitoring.judgement.disparity import disparity_alerts
from fitproof.monitoring.judgement.drops import DECLINE, DROP, IN_SEGMENT, judge_performance
from fitproof.monitoring.judgement.performance import NOTABLY_OUTSIDE
from fitproof.monitoring.judgement.timeline import Timeline
from fitproof.results.estimates import Estimate, one, pick
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import (
    counted,
    figures,
    listing,
    number,
    percent,
    quoted,
    with_interval,
)
from fitproof.results.result import Tone, Verdict

PERIODS = DetailTable(
    "periods",
    {"period": pl.String, "rows": pl.Int64, "labelled": pl.Int64}
    | dict.fromkeys(("outside", "unmatched", "effective_rows"), pl.Float64)
    | {"alerts": pl.Int64, "worst": pl.Boolean},
)
_GRAVEST = (DROP, IN_SEGMENT, *BROKEN, DISPARITY, DECISIONS)
_TROUBLES = {
    DECLINE: "performance is slipping",
    IN_SEGMENT: "a segment did worse for a while",
    DISPARITY: "a gap between groups grew for a while",
    DECISIONS: "the decisions were very different for a while",
    "volume-change": "the number of rows has changed",
    "unrepresentative-labels": "the labelled rows are unlike the others",
    "unseen-segment": "some rows are unlike any in the reference",
    "few-effective-rows": "few rows of the reference are like today's",
}


def judge(timeline: Timeline) -> Evidence:
    evidence, standing = judge_performance(timeline)
    decisions = decision_alerts(timeline)
    shifted = any(finding.evidence["ongoing"] for finding in decisions.findings)
    evidence += decisions + data_alerts(timeline, standing, shifted)
    evidence += period_alerts(timeline) + disparity_alerts(timeline)
    alerted = [each.evidence["periods"] for each in evidence.findings if not each.evidence["minor"]]
    worst = next(filter(None, (each.evidence.get("worst") for each in _concerns(evidence))), None)
    return evidence + PERIODS.of(
        {
            "period": period.label,
            "rows": period.rows,
            "labelled": period.labelled,
            "outside": period.outside,
            "unmatched": period.forecast.unmatched if period.forecast else None,
            "effective_rows": period.forecast.reference_rows if period.forecast else None,
            "alerts": sum(period.label in labels for labels in alerted),
            "worst": period.label == worst,
        }
        for period in timeline.periods
    )


def monitoring_verdict(timeline: Timeline, evidence: Evidence) -> Verdict:
    table = evidence.estimates[0]
    name, last = timeline.metrics[0].name, timeline.periods[-1]
    latest = pick(table, dataset="production", period=last.label, metric=name, basis=last.basis)
    now = Estimate(latest.row(0, named=True)) if latest.height else None
    then = one(table, dataset="reference", metric=name)
    tone, headline = _headline(timeline, evidence, _apart(timeline, now, then))
    sentences = [*_worst_period(timeline, evidence), *_sentences(timeline, now, then)]
    model = quoted(timeline.reference.like.models[0].name)
    claim = f"{model} shows no drop." if tone == "good" else None
    return Verdict(tone, headline, sentences, claim)


def _concerns(evidence: Evidence) -> list[Finding]:
    """The alerts, and then the changes that labels have yet to clear. The gravest is first."""

    def rank(finding: Finding) -> tuple[bool, bool, int]:
        place = (*_GRAVEST, finding.code).index(finding.code)
        return finding.severity == "info", not finding.evidence["ongoing"], place

    raised = (f for f in evidence.findings if f.severity != "info" or f.evidence.get("unconfirmed"))
    return sorted(raised, key=rank)


def _changed(timeline: Timeline, findings: list[Finding]) -> str:
    """The columns that these findings show to have changed, if any."""
    roles = {column.name: column.role for column in timeline.reference.columns}
    columns = (name for each in findings if each.code != DISPARITY for name in each.columns)
    names = ("the predictions" if roles[name] == "prediction" else quoted(name) for name in columns)
    return listing(dict.fromkeys(names), most=2)


def _headline(timeline: Timeline, evidence: Evidence, looks_worse: bool) -> tuple[Tone, str]:
    """What is wrong, and what to do about it."""
    model, concerns = quoted(timeline.reference.like.models[0].name), _concerns(evidence)
    alerts = [finding for finding in concerns if finding.severity != "info"]
    ongoing = [finding for finding in alerts if finding.evidence["ongoing"]]
    changed = _changed(timeline, ongoing or alerts)
    why = f"Find out why {changed} changed." if changed else None
    if ongoing and ongoing[0].code in _GRAVEST:
        return _grave(timeline, model, ongoing[0], why)
    for drop in (finding for finding in alerts if finding.code == DROP):
        did = "did" if drop.evidence["basis"] == "observed" else "is estimated to have done"
        end = timeline.name(timeline.labels.index(drop.evidence["periods"][-1]))
        return "unsure", f"{model} {did} worse than usual until {end}. {why or 'Find out why.'}"
    if looks_worse:
        step = why or "Keep watching."
        return "unsure", f"{model} looks worse of late, but chance could explain it. {step}"
    trouble = _trouble(timeline, alerts or concerns) if concerns else ""
    opening = trouble[:1].upper() + trouble[1:]
    if not any(period.usable_labels for period in timeline.periods):
        if concerns:
            return "unsure", f"{opening}. Label some recent rows to see if {model} still works."
        return "unsure", "No alert is raised, but nothing has been checked against labels."
    checks = {check.code: check for check in evidence.checks}
    if checks[DROP].status == "skipped":
        also = f" Also, {trouble}." if alerts else ""
        return "unsure", f"{model} cannot be judged: {checks[DROP].reason}.{also}"
    if alerts:
        return "unsure", f"{model} shows no clear drop, but {trouble}. Find out why."
    if concerns:
        return "unsure", f"{opening}, and labels do not yet show that {model} still works."
    if DISPARITY in checks and checks[DISPARITY].status != "passed":
        return "unsure", f"{model} shows no drop, but its protected groups need a look."
    whole = " as a whole" if IN_SEGMENT in checks and checks[IN_SEGMENT].reason else ""
    return "good", f"{model} shows no drop{whole}, and no alert is raised."


def _trouble(timeline: Timeline, findings: list[Finding]) -> str:
    """A clause for the first of some lesser findings, or for all the columns that changed."""
    if findings[0].code in _TROUBLES:
        return _TROUBLES[findings[0].code]
    changed = "has changed" if findings[0].evidence["ongoing"] else "changed for a while"
    return f"the data {changed} in {_changed(timeline, findings)}"


def _grave(timeline: Timeline, model: str, alert: Finding, why: str | None) -> tuple[Tone, str]:
    """The headline of one of the gravest alerts. `why` is the step if columns have changed."""
    if alert.code in BROKEN:
        return "bad", f"The production data is broken. Repair {_changed(timeline, [alert])}."
    if alert.code == DISPARITY:
        gap = f"a wider gap between the groups of {quoted(alert.columns[0])}"
        return "unsure", f"{model} has {gap} than before. Audit its recent rows."
    if alert.code == DECISIONS:
        step = why or "Check its version and its threshold."
        return "unsure", f"{model} makes very different decisions than before. {step}"
    where = f" for {quoted(alert.evidence['slice'])}" if alert.code == IN_SEGMENT else ""
    if alert.evidence["basis"] == "observed":
        step = why or "Check the data, and then retrain it."
        return "bad", f"{model} does worse{where} than before. {step}"
    steps = " ".join(filter(None, [why, "Label recent rows to confirm."]))
    return "unsure", f"{model} is estimated to do worse{where}. {steps}"


def _worst_period(timeline: Timeline, evidence: Evidence) -> Iterator[str]:
    """That of the gravest alert, with the value of any metric that dropped."""
    for facts in [each.evidence for each in _concerns(evidence) if "worst" in each.evidence][:1]:
        when = _period(timeline, at := timeline.labels.index(facts["worst"]))
        if "worst_value" in facts:
            titles = {m.name: in_sentence(m) for m in (*timeline.metrics, *timeline.guards)}
            value, usual = number(facts["worst_value"]), number(facts["reference"])
            verb = "is" if timeline.periods[at].basis == "observed" else "is estimated at"
            figure = f"{titles[facts['metric']]} {verb} {value}, against {usual} in the reference"
            yield f"It is worst in {when}, where {figure}."
        elif len(timeline.periods) > 1:
            yield f"The change is largest in {when}."


def _apart(timeline: Timeline, now: Estimate | None, then: Estimate | None) -> bool:
    """Whether the latest interval lies wholly on the worse side of the reference's."""
    metric = timeline.metrics[0]
    if not (now and then and metric.directed) or None in (now.value, now.low, then.low):
        return False
    apart = now.below(then["low"]) if metric.direction == "higher" else now.above(then["high"])
    return apart and bool(metric.advantage(then["value"] - now["value"]) > timeline.margin)


def _sentences(timeline: Timeline, now: Estimate | None, then: Estimate | None) -> Iterator[str]:
    metric, last = in_sentence(timeline.metrics[0]), timeline.periods[-1]
    when, estimated = _period(timeline, -1), last.basis == "estimated"
    if now is None:
        yield f"In {when}, {metric} is unknown until labels arrive."
    elif estimated and now.value is None:
        yield f"In {when}, {metric} has no estimate: {now.note}."
        yield "Label a sample of its rows."
    else:
        value = f"estimated at {with_interval(now)}" if estimated else with_interval(now)
        if not (estimated or last.fully_labelled):
            value += f" on its {counted(last.labelled, 'labelled row')}"
        against = f", against {figures(then)[0]} in the reference" if then else ""
        yield f"In {when}, {metric} is {value}{against}."
        if last.outside >= NOTABLY_OUTSIDE:
            guess = ", so their estimate is a guess" if estimated else ""
            yield f"{percent(last.outside)} of its rows have a value never seen before{guess}."
    labelled = [at for at, period in enumerate(timeline.periods) if period.usable_labels]
    if labelled and not last.usable_labels:
        yield f"The latest usable labels are those of {timeline.name(labelled[-1])}."
    elif not labelled and last.forecast:
        yield "Without labels, estimates assume that similar cases still turn out as they did."


def _period(timeline: Timeline, at: int) -> str:
    """A period in words. A week's number says little, so it comes with its date."""
    period, name, reference = timeline.periods[at], timeline.name(at), timeline.reference
    if reference.every == "week" and timeline.timed and period.start is not None:
        start = datetime.fromtimestamp(period.start / 1e6, ZoneInfo(reference.like.zone))
        monday = start - timedelta(days=start.weekday())
        name = f"the week of {monday.day} {monday:%B %Y} ({name})"
    return f"part of {name}" if period.partial else name
