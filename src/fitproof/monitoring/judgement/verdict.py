"""All the evidence on a timeline, and the answer in a headline and a few sentences."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from fitproof.engine.standing import in_sentence
from fitproof.evaluation.fairness.gaps import DISPARITY
from fitproof.monitoring.judgement.alerts import (
    DECISIONS,
    decision_alerts,
    label_alerts,
    volume_alerts,
    weight_alerts,
)
from fitproof.monitoring.judgement.data_changes import data_alerts
from fitproof.monitoring.judgement.disparity import disparity_alerts
from fitproof.monitoring.judgement.drops import DROP, IN_SEGMENT, judge_performance
from fitproof.monitoring.judgement.performance import NOTABLY_OUTSIDE
from fitproof.monitoring.judgement.timeline import Timeline
from fitproof.results.estimates import Estimate, one, pick
from fitproof.results.findings import DetailTable, Evidence
from fitproof.results.phrases import counted, figures, number, percent, quoted, with_interval
from fitproof.results.result import Tone, Verdict

PERIODS = DetailTable(
    "periods",
    {
        "period": pl.String,
        "rows": pl.Int64,
        "labelled": pl.Int64,
        "outside": pl.Float64,
        "unmatched": pl.Float64,
        "effective_rows": pl.Float64,
        "alerts": pl.Int64,
    },
)


def judge(timeline: Timeline) -> Evidence:
    evidence, standing = judge_performance(timeline)
    decisions = decision_alerts(timeline)
    shifted = any(finding.evidence["ongoing"] for finding in decisions.findings)
    evidence += decisions + data_alerts(timeline, standing, shifted) + volume_alerts(timeline)
    evidence += label_alerts(timeline) + weight_alerts(timeline) + disparity_alerts(timeline)
    alerted = [each.evidence["periods"] for each in evidence.findings if not each.evidence["minor"]]
    return evidence + PERIODS.of(
        {
            "period": period.label,
            "rows": period.rows,
            "labelled": period.labelled,
            "outside": period.outside,
            "unmatched": period.forecast.unmatched if period.forecast else None,
            "effective_rows": period.forecast.reference_rows if period.forecast else None,
            "alerts": sum(period.label in labels for labels in alerted),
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
    sentences = [*_fallen_guard(timeline, evidence), *_sentences(timeline, now, then)]
    model = quoted(timeline.reference.like.models[0].name)
    claim = f"{model} shows no drop." if tone == "good" else None
    return Verdict(tone, headline, sentences, claim)


def _fallen_guard(timeline: Timeline, evidence: Evidence) -> list[str]:
    """What is worse, where the primary metric does not show it."""
    titles = {metric.name: in_sentence(metric) for metric in timeline.guards}
    titles.pop(timeline.metrics[0].name, None)
    return [
        f"The drop is in {titles[drop['metric']]}: {number(drop['production'])}, "
        f"against {number(drop['reference'])} in the reference."
        for drop in (finding.evidence for finding in evidence.findings if finding.code == DROP)
        if drop["metric"] in titles
    ]


def _headline(timeline: Timeline, evidence: Evidence, looks_worse: bool) -> tuple[Tone, str]:
    model = quoted(timeline.reference.like.models[0].name)
    alerts = [finding for finding in evidence.findings if finding.severity != "info"]
    ongoing = [finding for finding in alerts if finding.evidence["ongoing"]]
    for drop in (finding for finding in ongoing if finding.code in (DROP, IN_SEGMENT)):
        where = f" for {quoted(drop.evidence['slice'])}" if drop.code == IN_SEGMENT else ""
        if drop.evidence["basis"] == "observed":
            return "bad", f"{model} does worse{where} than on the reference."
        return "unsure", f"{model} is estimated to do worse{where} than on the reference."
    if any(finding.severity == "error" for finding in ongoing):
        return "bad", "The production data is broken."
    if any(finding.code == DISPARITY for finding in ongoing):
        return "unsure", f"{model} has a wider gap between groups than on the reference."
    if any(finding.code == DECISIONS for finding in ongoing):
        return "unsure", f"{model} makes very different decisions than on the reference."
    for drop in (finding for finding in alerts if finding.code == DROP):
        did = "did" if drop.evidence["basis"] == "observed" else "is estimated to have done"
        end = timeline.name(timeline.labels.index(drop.evidence["periods"][-1]))
        return "unsure", f"{model} {did} worse than on the reference as late as {end}."
    if looks_worse:
        return "unsure", f"{model} looks worse of late, but it is too early to rule out chance."
    unconfirmed = any(finding.evidence.get("unconfirmed") for finding in evidence.findings)
    if not any(period.usable_labels for period in timeline.periods):
        if alerts or unconfirmed:
            state = "has changed" if ongoing or unconfirmed else "changed for a while"
            return "unsure", f"The data {state}. Only labels can show if {model} still works."
        return "unsure", "No sign of trouble, but nothing has been checked against labels."
    need = f"{counted(len(alerts), 'alert')} {'needs' if len(alerts) == 1 else 'need'} a look"
    for check in (
        each for each in evidence.checks if each.code == DROP and each.status == "skipped"
    ):
        headline = f"{model} cannot be judged: {check.reason}."
        return "unsure", f"{headline} {need}." if alerts else headline
    if alerts:
        return "unsure", f"{model} shows no clear drop, but {need}."
    if unconfirmed:
        return (
            "unsure",
            f"The data has changed, and labels do not yet show that {model} still works.",
        )
    if any(each.code == DISPARITY and each.status != "passed" for each in evidence.checks):
        return "unsure", f"{model} shows no drop, but its protected groups need a look."
    return "good", f"{model} shows no drop, and no alert is raised."


def _apart(timeline: Timeline, now: Estimate | None, then: Estimate | None) -> bool:
    """Whether the latest interval lies wholly on the worse side of the reference's."""
    metric = timeline.metrics[0]
    if not (now and then and metric.directed) or None in (now.value, now.low, then.low):
        return False
    apart = now.below(then["low"]) if metric.direction == "higher" else now.above(then["high"])
    return apart and bool(metric.advantage(then["value"] - now["value"]) > timeline.margin)


def _sentences(timeline: Timeline, now: Estimate | None, then: Estimate | None) -> Iterator[str]:
    metric, last, when = in_sentence(timeline.metrics[0]), timeline.periods[-1], _latest(timeline)
    estimated = last.basis == "estimated"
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
            unseen = (
                f"{percent(last.outside)} of its rows have a value that the reference never had"
            )
            yield f"{unseen}, so their estimate is a guess." if estimated else f"{unseen}."
    labelled = [at for at, period in enumerate(timeline.periods) if period.usable_labels]
    if labelled and not last.usable_labels:
        yield f"The latest usable labels are those of {timeline.name(labelled[-1])}."
    elif not labelled and last.forecast:
        yield (
            "No estimate has been checked against labels. Estimates "
            "assume that inputs and outcome relate as they did in the reference."
        )


def _latest(timeline: Timeline) -> str:
    """The latest period in words. A week's number says little, so it comes with its date."""
    last, name, reference = timeline.periods[-1], timeline.name(-1), timeline.reference
    if reference.every == "week" and timeline.timed and last.start is not None:
        start = datetime.fromtimestamp(last.start / 1e6, ZoneInfo(reference.like.zone))
        monday = start - timedelta(days=start.weekday())
        name = f"the week of {monday.day} {monday:%B %Y} ({name})"
    return f"part of {name}" if last.partial else name
