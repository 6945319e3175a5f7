"""The answer in a headline and a few sentences."""

import re
from datetime import date

import polars as pl

from fitproof.engine.evaluation import Row
from fitproof.engine.standing import in_sentence
from fitproof.monitoring.judgement.alerts import DECISIONS
from fitproof.monitoring.judgement.drops import DROP, IN_SEGMENT
from fitproof.monitoring.judgement.performance import NOTABLY_OUTSIDE
from fitproof.monitoring.judgement.timeline import Timeline
from fitproof.results.estimates import one, pick
from fitproof.results.findings import Evidence
from fitproof.results.phrases import counted, figures, number, percent, quoted, with_interval
from fitproof.results.result import Tone, Verdict


def monitoring_verdict(timeline: Timeline, evidence: Evidence) -> Verdict:
    table: pl.DataFrame = evidence.estimates[0]
    name, last = timeline.metrics[0].name, timeline.periods[-1]
    latest = pick(table, dataset="production", period=last.label, metric=name, basis=last.basis)
    now = latest.row(0, named=True) if latest.height else {"value": None, "low": None, "note": None}
    then = one(table, dataset="reference", metric=name)
    tone, headline = _headline(timeline, evidence, _apart(timeline, now, then))
    sentences = [*_fallen_guard(timeline, evidence), *_sentences(timeline, now, then)]
    return Verdict(tone, headline, sentences)


def _fallen_guard(timeline: Timeline, evidence: Evidence) -> list[str]:
    """What is worse, where the primary metric does not show it."""
    titles = {metric.name: in_sentence(metric) for metric in timeline.guards}
    titles.pop(timeline.metrics[0].name, None)
    return [
        f"The drop is in {titles[drop['metric']]}: {number(drop['production'])}, "
        f"against {number(drop['reference'])} in the reference."
        for drop in (found.evidence for found in evidence.findings if found.code == DROP)
        if drop["metric"] in titles
    ]


def _headline(timeline: Timeline, evidence: Evidence, looks_worse: bool) -> tuple[Tone, str]:
    model = quoted(timeline.reference.like.models[0].name)
    alerts = [found for found in evidence.findings if found.severity != "info"]
    ongoing = [found for found in alerts if found.evidence["ongoing"]]
    for drop in (found for found in ongoing if found.code in (DROP, IN_SEGMENT)):
        where = f" for {quoted(drop.evidence['slice'])}" if drop.code == IN_SEGMENT else ""
        if drop.evidence["basis"] == "observed":
            return "bad", f"{model} does worse{where} than on the reference."
        return "unsure", f"{model} is estimated to do worse{where} than on the reference."
    if any(found.severity == "error" for found in ongoing):
        return "bad", "The production data is broken."
    if any(found.code == DECISIONS for found in ongoing):
        return "unsure", f"{model} makes very different decisions than on the reference."
    for drop in (found for found in alerts if found.code == DROP):
        did = "did" if drop.evidence["basis"] == "observed" else "is estimated to have done"
        end = timeline.name(timeline.labels.index(drop.evidence["periods"][-1]))
        return "unsure", f"{model} {did} worse than on the reference as late as {end}."
    if looks_worse:
        return "unsure", f"{model} looks worse of late, but it is too early to rule out chance."
    unconfirmed = any(found.evidence.get("unconfirmed") for found in evidence.findings)
    if not any(period.forecast.check for period in timeline.periods):
        if alerts or unconfirmed:
            state = "has changed" if ongoing or unconfirmed else "changed for a while"
            return "unsure", f"The data {state}. Only labels can show if {model} still works."
        return "unsure", "No sign of trouble, but nothing has been checked against labels."
    need = f"{counted(len(alerts), 'alert')} {'needs' if len(alerts) == 1 else 'need'} a look"
    for check in (own for own in evidence.checks if own.code == DROP and own.status == "skipped"):
        return "unsure", f"{model} cannot be judged: {check.reason}." + f" {need}." * bool(alerts)
    if alerts:
        return "unsure", f"{model} shows no clear drop, but {need}."
    if unconfirmed:
        return (
            "unsure",
            f"The data has changed, and labels do not yet show that {model} still works.",
        )
    return "good", f"{model} shows no drop, and no alert is raised."


def _apart(timeline: Timeline, now: Row, then: Row | None) -> bool:
    """Whether the latest interval lies wholly on the worse side of the reference's."""
    metric = timeline.metrics[0]
    if not then or None in (now["value"], now["low"], then["low"]) or not metric.directed:
        return False
    best, worst = ([metric.advantage(row[end]) for end in ("low", "high")] for row in (now, then))
    gap = metric.advantage(then["value"] - now["value"])
    return bool(max(best) < min(worst) and gap > timeline.margin)


def _sentences(timeline: Timeline, now: Row, then: Row | None) -> list[str]:
    metric, last = in_sentence(timeline.metrics[0]), timeline.periods[-1]
    estimated = last.basis == "estimated"
    value = f"estimated at {with_interval(now)}" if estimated else with_interval(now)
    against = f", against {figures(then)[0]} in the reference" if then else ""
    sentences = [f"In {_latest(timeline)}, {metric} is {value}{against}."]
    if estimated and now["value"] is None:
        lacks = f"In {_latest(timeline)}, {metric} has no estimate: {now['note']}."
        sentences = [lacks, "Label a sample of its rows."]
    elif last.outside >= NOTABLY_OUTSIDE:
        sentences.append(
            f"{percent(last.outside)} of its rows have a value that the reference never had"
            f"{', so their estimate is a guess' * estimated}."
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


def _latest(timeline: Timeline) -> str:
    """A week's number says little, so it comes with its date."""
    name, part = timeline.name(-1), "part of " * timeline.periods[-1].partial
    if timeline.options.every == "week" and re.fullmatch(r"\d{4}-W\d\d", name):
        monday = date.fromisoformat(name)
        return f"{part}the week of {monday.day} {monday:%B %Y} ({name})"
    return part + name
