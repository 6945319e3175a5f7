"""Is one model better than another, and what about it is worse all the same?"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.guards import guards
from fitproof.engine.scoring import MARGIN, headline
from fitproof.engine.standing import in_sentence
from fitproof.evaluation.detail_tables import COMPARISONS, RANKS
from fitproof.evaluation.harm import (
    LEAD_MARGIN,
    Difference,
    gap_from_constant,
    judge_guards,
    with_class_shares,
)
from fitproof.evaluation.slices.worsening import CODE as WORSE_SEGMENT
from fitproof.evaluation.slices.worsening import worse_groups
from fitproof.options import mention
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, figures, listing, number, quoted, some, with_interval
from fitproof.results.result import Tone, Verdict
from fitproof.stats.false_alarms import CHECK
from fitproof.stats.intervals import LEVEL, critical
from fitproof.stats.metrics import Metric

Outcome: TypeAlias = Literal["better", "worse", "equivalent", "cannot tell"]
_POWER = 0.8
_MOST_SEGMENTS, _MOST_TOLD = 5, 6
_CONCLUSIONS: dict[Outcome, tuple[Tone, str]] = {
    "better": ("good", "{} is better than {} on {}"),
    "worse": ("bad", "{} is worse than {} on {}"),
    "equivalent": ("neutral", "{} and {} are equivalent on {}"),
    "cannot tell": ("unsure", "This data cannot tell {} from {}"),
}

OTHER_METRICS = "worse-on-other-metrics"


@dataclass(frozen=True)
class Comparison:
    """A paired difference, whose interval holds together with those of the others in its family."""

    metric: Metric
    gap: Row
    margin: float

    @property
    def pair(self) -> tuple[str, str]:
        return self.gap["model"], self.gap["against"]

    @property
    def place(self) -> str | None:
        return self.gap["slice"] or self.gap["period"]

    @property
    def outcome(self) -> Outcome:
        if self.gap["low"] is None:
            return "cannot tell"
        least, most = sorted(self.metric.advantage(self.gap[end]) for end in ("low", "high"))
        if max(-least, most) <= self.margin:
            return "equivalent"
        return "better" if least > 0 else "worse" if most < 0 else "cannot tell"

    @property
    def loser(self) -> str | None:
        return {"better": self.gap["against"], "worse": self.gap["model"]}.get(self.outcome)

    @property
    def winner(self) -> str | None:
        return {"better": self.gap["model"], "worse": self.gap["against"]}.get(self.outcome)

    @property
    def more_data(self) -> float | None:
        """How many times the data would settle it, were the true difference the one seen."""
        if self.outcome != "cannot tell" or self.gap["low"] is None:
            return None
        size = abs(self.gap["value"])
        distance = max(size, self.margin - size)
        error = (self.gap["high"] - self.gap["low"]) / 2 / critical(self.gap["dof"])
        needed = critical() + critical(level=2 * _POWER - 1)
        return max(1.5, float(needed * error / distance) ** 2) if distance else None


def widened(estimate: Row, family: int) -> Row:
    """The estimate with an interval that holds for a whole family of them (Bonferroni)."""
    if estimate["low"] is None or family <= 1:
        return estimate
    dof, value = estimate["dof"], estimate["value"]
    factor = float(critical(dof, 1 - (1 - LEVEL) / family) / critical(dof))
    return estimate | {end: value + factor * (estimate[end] - value) for end in ("low", "high")}


def comparisons(evaluation: Evaluation, pairs: Sequence[tuple[str, str]]) -> list[Comparison]:
    """On the primary metric. The overall ones form one family, and the segments' another."""
    metric = evaluation.primary
    rows = evaluation.estimates.filter(pl.col("class").is_null(), metric=metric.name).to_dicts()
    values = {(r["model"], r["slice"], r["period"]): r["value"] for r in rows if not r["against"]}
    gaps = [row for row in rows if (row["model"], row["against"]) in pairs]
    compared = []
    for whole in (True, False):
        family = [gap for gap in gaps if (not (gap["slice"] or gap["period"])) == whole]
        tests = sum(gap["low"] is not None for gap in family)
        for gap in family:
            rival = values[gap["against"], gap["slice"], gap["period"]]
            margin = evaluation.options.margin_around(rival or 0)
            by_default = whole and evaluation.options.margin is None and gap["value"] is not None
            if by_default and (ahead := gap_from_constant(evaluation, gap["model"], metric)):
                rivals_lead = metric.advantage(ahead["value"] - gap["value"])
                margin = min(margin, LEAD_MARGIN * rivals_lead) if rivals_lead > 0 else margin
            compared.append(Comparison(metric, widened(gap, tests), margin))
    return compared


def comparison_evidence(evaluation: Evaluation, compared: Sequence[Comparison]) -> Evidence:
    overall = [each for each in compared if not each.place]
    undecided = (_undecided(evaluation, each) for each in overall if each.outcome == "cannot tell")
    evidence = Evidence.checked("no-clear-winner", undecided)
    kept = ("model", "against", "metric", "slice", "period", "value", "low", "high", "rows")
    table = [
        {key: each.gap[key] for key in kept}
        | {"outcome": each.outcome, "margin": each.margin, "more_data": each.more_data}
        for each in compared
    ]
    return evidence + COMPARISONS.of(table) + _ranks(evaluation, overall)


def _ranks(evaluation: Evaluation, overall: Sequence[Comparison]) -> Evidence:
    """Among many models, the places that each could hold. They all hold together."""
    models, metric = evaluation.dataset.models, evaluation.primary
    if len(models) < 3 or evaluation.dataset.baselines:
        return Evidence()
    wins, losses = Counter(c.winner for c in overall), Counter(c.loser for c in overall)
    estimates = filter(None, (evaluation.overall(model.name, metric.name) for model in models))
    return RANKS.of(
        {key: each[key] for key in ("model", "metric", "value", "low", "high")}
        | {"best_rank": 1 + losses[each["model"]], "worst_rank": len(models) - wins[each["model"]]}
        for each in sorted(estimates, key=lambda each: -metric.advantage(each["value"]))
    )


def comparison_verdict(evaluation: Evaluation, compared: Sequence[Comparison]) -> Verdict:
    """Who won, on the primary metric. Of many comparisons, those among the best are told."""

    def merit(each: Comparison) -> float:
        sides = [evaluation.overall(name, each.metric.name) for name in each.pair]
        return sum(each.metric.advantage(side["value"]) if side else -math.inf for side in sides)

    overall = [each for each in compared if not each.place]
    told = overall if len(overall) <= _MOST_TOLD else sorted(overall, key=merit, reverse=True)[:3]
    sentences = [_sentence(evaluation, each) for each in told]
    if len(overall) > 1:
        sentences.append(f"These intervals are widened to hold for all {len(overall)} comparisons.")
    tone, conclusion = _conclusion(evaluation.dataset, overall)
    keep = " Keep the baseline." if tone == "bad" and evaluation.dataset.baselines else ""
    return Verdict(tone, f"{conclusion}.{keep}", sentences)


def _conclusion(dataset: Dataset, overall: Sequence[Comparison]) -> tuple[Tone, str]:
    """The tone of some overall comparisons, and a clause that states their outcome."""
    better = [each for each in overall if each.outcome == "better"]
    if len(overall) == 1 or (dataset.baselines and better):
        best = max(better, key=lambda c: c.metric.advantage(c.gap["value"]), default=overall[0])
        tone, clause = _CONCLUSIONS[best.outcome]
        return tone, clause.format(*map(quoted, best.pair), in_sentence(best.metric))
    winners = [each.winner for each in overall]
    for model in () if dataset.baselines else dataset.models:
        if winners.count(model.name) == len(dataset.models) - 1:
            return "good", f"{quoted(model.name)} is better than the others"
    if all(each.outcome == "equivalent" for each in overall):
        return "neutral", "The models are equivalent"
    if all(each.outcome == "worse" for each in overall):
        return "bad", "Every candidate is worse than the baseline"
    losers = {name for each in overall if each.winner for name in each.pair if name != each.winner}
    if 0 < len(losers) < len(dataset.models + dataset.baselines) - 1:
        return "unsure", f"Rule out {some(sorted(losers))}. Of the rest, there is no clear winner"
    return "unsure", "There is no clear winner"


def _sentence(evaluation: Evaluation, comparison: Comparison) -> str:
    gap, metric, margin = comparison.gap, comparison.metric, comparison.margin
    sides, size = [], ""
    for name in comparison.pair:
        estimate = evaluation.overall(name, metric.name)
        sides.append(f"{figures(estimate)[0] if estimate else 'undefined'} for {quoted(name)}")
    if comparison.outcome == "equivalent":
        size = f", within the {number(margin, digits=2)} that would matter"
    elif comparison.winner and min(abs(gap["low"]), abs(gap["high"])) < margin:
        size = f", which may be less than the {number(margin, digits=2)} that would matter"
    return f"{metric.title} is {' and '.join(sides)}, a difference of {with_interval(gap)}{size}."


def _undecided(evaluation: Evaluation, comparison: Comparison) -> Finding:
    gap, times = comparison.gap, comparison.more_data
    if times is None:
        reason, advice = gap["note"] or "they do not differ", "Compare them on more data."
    else:
        reason = f"the difference is {with_interval(gap)}"
        timed, unit = evaluation.design.dependence, evaluation.design.unit
        what = "as long a stretch of time" if timed else f"as many {'units' if unit else 'rows'}"
        rough = round(times, -math.floor(math.log10(times / 3)))
        advice = f"Roughly {rough:,g} times {what} would settle it."
        advice += " Or choose on cost and simplicity."
    pair, metric = list(comparison.pair), in_sentence(comparison.metric)
    message = f"Neither {some(pair, 'nor')} is shown to be better on {metric}: {reason}."
    facts = {key: gap[key] for key in ("metric", "value", "low", "high")}
    facts |= {"margin": comparison.margin, "more_data": times}
    return Finding("no-clear-winner", "warning", message, advice, pair, None, facts, advice)


def _worse_segments(compared: Sequence[Comparison]) -> Iterator[Finding]:
    """The segments and periods that the options name, where they are worse and the whole is not."""
    whole = {each.pair: each.outcome for each in compared if not each.place}
    worse = [c for c in compared if c.outcome == "worse" and whole[c.pair] != "worse"]
    worse = [each for each in worse if abs(each.gap["value"]) >= each.margin]
    worse.sort(key=lambda each: -abs(each.gap["value"]) * each.gap["rows"])
    for each in worse[:_MOST_SEGMENTS]:
        gap, (new, old) = each.gap, map(quoted, each.pair)
        despite = "Although better overall, " if whole[each.pair] == "better" else ""
        yield Finding(
            WORSE_SEGMENT,
            "warning",
            f"{despite}{new} is worse than {old} for {each.place} ({counted(gap['rows'], 'row')}): "
            f"{in_sentence(each.metric)} changes by {with_interval(gap)}.",
            "Find out why before you switch, or keep the old model for these rows.",
            columns=list(each.pair),
            period=gap["period"],
            evidence={key: gap[key] for key in ("slice", "metric", "value", "low", "high")}
            | {"worse_segments": len(worse)},
            headline=f"For {each.place}, {new} is worse. Find out why.",
        )


def reservations(evaluation: Evaluation, compared: Sequence[Comparison]) -> Evidence:
    """What is worse about each model that the primary metric does not rule out."""
    dataset, overall = evaluation.dataset, [each for each in compared if not each.place]
    pairs = [each.pair for each in overall]
    if not dataset.baselines:  # either of a pair may then be the one chosen
        pairs = [pair for c in overall for pair in (c.pair, c.pair[::-1]) if pair[0] != c.loser]
    models = {model.name: model for model in dataset.models + dataset.baselines}
    measured, risk = with_class_shares(evaluation), CHECK["search"] / len(pairs)
    losses, search = [], Evidence()
    for new, old in pairs:
        losses.append(_on_other_metrics(measured, models[new], models[old], len(pairs)))
        names = quoted(new), quoted(old)
        search += worse_groups(evaluation, models[new], models[old], names, risk)
    evidence = Evidence.checked(OTHER_METRICS, filter(None, losses))
    if len(overall) == len(compared) and all(each.status == "skipped" for each in search.checks):
        return evidence + Evidence(checks=search.checks[:1])
    named = list(_worse_segments(compared))
    known = {finding.evidence["slice"] for finding in named}
    groups = [finding for finding in search.findings if finding.evidence["slice"] not in known]
    return evidence + Evidence.checked(WORSE_SEGMENT, named + groups)


def _differences(evaluation: Evaluation, new: str, old: str) -> Iterator[Difference]:
    """`new` less `old` on each metric with an interval, whichever way round it was estimated."""
    for metric in evaluation.metrics:
        gap = evaluation.overall(new, metric.name, old) or evaluation.overall(old, metric.name, new)
        if gap and gap["low"] is not None and (estimate := evaluation.overall(new, metric.name)):
            value = gap["value"] if gap["model"] == new else -gap["value"]
            lead = gap_from_constant(evaluation, new, metric)
            yield Difference(
                metric=metric,
                expected=estimate["value"] - value,
                value=value,
                error=gap["error"],
                dof=gap["dof"],
                new_lead=metric.advantage(lead["value"]) if lead else None,
                new_error=estimate["error"],
            )


def _on_other_metrics(evaluation: Evaluation, new: Model, old: Model, pairs: int) -> Finding | None:
    """The guards that `check` would stop on, and other main metrics that are clearly worse."""
    differences = {each.metric.name: each for each in _differences(evaluation, new.name, old.name)}
    judged = judge_guards(evaluation, guards(evaluation.metrics, new, old), differences, pairs)
    worse = {each.difference.metric: each.difference for each in judged if each.harmed}
    shown = headline(evaluation.metrics, evaluation.options)
    main = [each for name, each in differences.items() if name in shown]
    main = [each for each in main if each.metric.directed and not each.metric.one_sided]
    for each in main:
        noise = each.half_width((1 - LEVEL) / 2 / len(main) / pairs)
        if each.gain + noise < -MARGIN * abs(each.expected):
            worse[each.metric] = each
    worse.pop(evaluation.primary, None)
    if not worse:
        return None
    changes = listing(
        f"{in_sentence(metric)} is {number(each.expected + each.value)} against "
        f"{number(each.expected)}"
        for metric, each in worse.items()
    )
    return Finding(
        OTHER_METRICS,
        "warning",
        f"On other metrics {quoted(new.name)} is worse than {quoted(old.name)}: {changes}.",
        f"Put the metric that matters most first ({mention('metric')}). Where ranking is as "
        "good, another threshold or recalibration usually closes such a gap.",
        columns=[new.name, old.name],
        evidence={metric.name: each.value for metric, each in worse.items()},
        headline=f"{quoted(new.name)} is worse on {listing(map(in_sentence, worse), 2)}. "
        "Decide which matters most.",
    )
