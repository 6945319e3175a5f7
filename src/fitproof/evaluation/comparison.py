"""Is one model better than another, and what about it is worse all the same?"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import polars as pl

from fitproof.data.dataset import Model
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
from fitproof.results.estimates import Estimate
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, figures, listing, number, quoted, with_interval
from fitproof.results.result import Tone, Verdict
from fitproof.stats.false_alarms import CHECK
from fitproof.stats.intervals import LEVEL, critical
from fitproof.stats.metrics import Metric

Outcome: TypeAlias = Literal["better", "worse", "equivalent", "cannot tell"]
_SIDES: dict[str, Outcome] = {"better": "better", "worse": "worse"}
_POWER = 0.8
_MOST_SEGMENTS, _MOST_TOLD = 5, 6
_TONES: dict[Outcome, Tone] = {
    "better": "good",
    "worse": "bad",
    "equivalent": "neutral",
    "cannot tell": "unsure",
}

OTHER_METRICS = "worse-on-other-metrics"


@dataclass(frozen=True)
class Comparison:
    """A paired difference, whose interval holds together with those of the others in its family."""

    metric: Metric
    gap: Row
    margin: float

    @property
    def place(self) -> str | None:
        return self.gap["slice"] or self.gap["period"]

    @property
    def outcome(self) -> Outcome:
        gap = Estimate(self.gap)
        if gap.low is not None and gap.high is not None and max(-gap.low, gap.high) <= self.margin:
            return "equivalent"
        side = gap.judge(better="higher" if self.metric.advantage(1) > 0 else "lower")
        return _SIDES.get(side, "cannot tell")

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
            if whole and evaluation.options.margin is None:
                margin = min(margin, _share_of_lead(evaluation, gap))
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
    """Who won, on the primary metric."""
    overall = [each for each in compared if not each.place]
    told = overall if len(overall) <= _MOST_TOLD else _among_the_best(evaluation, overall)
    sentences = [_sentence(evaluation, each) for each in told]
    if len(overall) > 1:
        sentences.append(f"These intervals are widened to hold for all {len(overall)} comparisons.")
    tone, conclusion = _conclusion(evaluation, overall)
    keep = " Keep the baseline." if tone == "bad" and evaluation.dataset.baselines else ""
    return Verdict(tone, f"{conclusion}.{keep}", sentences)


def _among_the_best(evaluation: Evaluation, overall: Sequence[Comparison]) -> list[Comparison]:
    def merit(each: Comparison) -> float:
        sides = (
            evaluation.overall(each.gap[key], each.metric.name) for key in ("model", "against")
        )
        return sum(each.metric.advantage(side["value"]) if side else -math.inf for side in sides)

    return sorted(overall, key=merit, reverse=True)[:3]


def _conclusion(evaluation: Evaluation, overall: Sequence[Comparison]) -> tuple[Tone, str]:
    """The tone of some overall comparisons, and a clause that states their outcome."""
    if len(overall) == 1:
        return _TONES[overall[0].outcome], _clause(overall[0])
    better = [each for each in overall if each.outcome == "better"]
    if evaluation.dataset.baselines and better:
        best = max(better, key=lambda each: each.metric.advantage(each.gap["value"]))
        return "good", _clause(best)
    winners, models = [each.winner for each in overall], evaluation.dataset.models
    for model in () if evaluation.dataset.baselines else models:
        if winners.count(model.name) == len(models) - 1:
            return "good", f"{quoted(model.name)} is better than the others"
    if all(each.outcome == "equivalent" for each in overall):
        return "neutral", "The models are equivalent"
    if all(each.outcome == "worse" for each in overall):
        return "bad", "Every candidate is worse than the baseline"
    return "unsure", "There is no clear winner"


def _share_of_lead(evaluation: Evaluation, gap: Row) -> float:
    """The part of the rival's lead over a constant that matters, if it has a lead."""
    metric = evaluation.primary
    ahead = gap_from_constant(evaluation, gap["model"], metric)
    if not ahead or gap["value"] is None:
        return math.inf
    lead = metric.advantage(ahead["value"] - gap["value"])
    return LEAD_MARGIN * lead if lead > 0 else math.inf


def _clause(comparison: Comparison) -> str:
    new, old = quoted(comparison.gap["model"]), quoted(comparison.gap["against"])
    metric = in_sentence(comparison.metric)
    return {
        "better": f"{new} is better than {old} on {metric}",
        "worse": f"{new} is worse than {old} on {metric}",
        "equivalent": f"{new} and {old} are equivalent on {metric}",
        "cannot tell": f"This data cannot tell {new} from {old}",
    }[comparison.outcome]


def _sentence(evaluation: Evaluation, comparison: Comparison) -> str:
    gap, metric = comparison.gap, comparison.metric
    sides = []
    for name in (gap["model"], gap["against"]):
        estimate = evaluation.overall(name, metric.name)
        sides.append(f"{figures(estimate)[0] if estimate else 'undefined'} for {quoted(name)}")
    margin = number(comparison.margin, digits=2)
    if comparison.outcome == "equivalent":
        size = f", within the {margin} that would matter"
    elif (
        comparison.outcome != "cannot tell"
        and min(abs(gap["low"]), abs(gap["high"])) < comparison.margin
    ):
        size = f", which may be less than the {margin} that would matter"
    else:
        size = ""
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
        advice = (
            f"Roughly {rough:,g} times {what} would settle it. Or choose on cost and simplicity."
        )
    return Finding(
        "no-clear-winner",
        "warning",
        f"Neither {quoted(gap['model'])} nor {quoted(gap['against'])} is shown to be better on "
        f"{in_sentence(comparison.metric)}: {reason}.",
        advice,
        columns=[gap["model"], gap["against"]],
        evidence={key: gap[key] for key in ("metric", "value", "low", "high")}
        | {"margin": comparison.margin, "more_data": times},
        headline=advice,
    )


def worse_segments(compared: Sequence[Comparison]) -> Iterator[Finding]:
    """Among the segments and periods that the options name."""
    whole = {(c.gap["model"], c.gap["against"]): c.outcome for c in compared if not c.place}
    worse = [
        each
        for each in compared
        if each.place
        and each.outcome == "worse"
        and abs(each.gap["value"]) >= each.margin
        and whole[each.gap["model"], each.gap["against"]] != "worse"
    ]
    worse.sort(key=lambda each: -abs(each.gap["value"]) * each.gap["rows"])
    for each in worse[:_MOST_SEGMENTS]:
        gap = each.gap
        despite = (
            "Although better overall, " if whole[gap["model"], gap["against"]] == "better" else ""
        )
        yield Finding(
            WORSE_SEGMENT,
            "warning",
            f"{despite}{quoted(gap['model'])} is worse than {quoted(gap['against'])} for "
            f"{each.place} ({counted(gap['rows'], 'row')}): {in_sentence(each.metric)} changes by "
            f"{with_interval(gap)}.",
            "Find out why before you switch, or keep the old model for these rows.",
            columns=[gap["model"], gap["against"]],
            period=gap["period"],
            evidence={key: gap[key] for key in ("slice", "metric", "value", "low", "high")}
            | {"worse_segments": len(worse)},
            headline=f"For {each.place}, {quoted(gap['model'])} is worse. Find out why.",
        )


def reservations(evaluation: Evaluation, comparisons: Sequence[Comparison]) -> Evidence:
    """What is worse about each model that the primary metric does not rule out."""
    pairs = list(_contenders(evaluation, [each for each in comparisons if not each.place]))
    measured = with_class_shares(evaluation)
    losses = (_on_other_metrics(measured, new, old, len(pairs)) for new, old in pairs)
    searches = [
        worse_groups(
            evaluation, new, old, (quoted(new.name), quoted(old.name)), CHECK["search"] / len(pairs)
        )
        for new, old in pairs
    ]
    named = list(worse_segments(comparisons))
    known = {finding.evidence["slice"] for finding in named}
    groups = [f for each in searches for f in each.findings if f.evidence["slice"] not in known]
    checks = [check for each in searches for check in each.checks]
    evidence = Evidence.checked(OTHER_METRICS, filter(None, losses))
    if all(check.status == "skipped" for check in checks) and not any(c.place for c in comparisons):
        return evidence + Evidence(checks=checks[:1])
    return evidence + Evidence.checked(WORSE_SEGMENT, named + groups)


def _contenders(evaluation: Evaluation, overall: list[Comparison]) -> Iterator[tuple[Model, Model]]:
    """Each model with its rival. Without a baseline, either of a pair may be the one chosen."""
    dataset = evaluation.dataset
    models = {model.name: model for model in (*dataset.models, *dataset.baselines)}
    for each in overall:
        new, old = models[each.gap["model"]], models[each.gap["against"]]
        if dataset.baselines or each.outcome != "worse":
            yield new, old
        if not dataset.baselines and each.outcome != "better":
            yield old, new


def _on_other_metrics(evaluation: Evaluation, new: Model, old: Model, pairs: int) -> Finding | None:
    """The guards that `check` would stop on, and other main metrics that are clearly worse."""
    gaps = {
        metric: gap
        for metric in evaluation.metrics
        if (gap := _gap(evaluation, new.name, old.name, metric))
    }
    differences = {m.name: _difference(evaluation, m, gap) for m, gap in gaps.items()}
    judged = judge_guards(evaluation, guards(evaluation.metrics, new, old), differences, pairs)
    worse = [each.difference.metric for each in judged if each.harmed]
    shown = headline(evaluation.metrics, evaluation.options)
    others = [
        metric
        for metric in gaps
        if metric.name in shown and metric.directed and not metric.one_sided
    ]
    for metric in others:
        gap, rival = widened(gaps[metric], len(others) * pairs), differences[metric.name].expected
        if max(metric.advantage(gap[end]) for end in ("low", "high")) < -MARGIN * abs(rival):
            worse.append(metric)
    worse = [metric for metric in dict.fromkeys(worse) if metric is not evaluation.primary]
    if not worse:
        return None
    changes = (
        f"{in_sentence(metric)} is {number(each.expected + each.value)} against "
        f"{number(each.expected)}"
        for metric in worse
        for each in [differences[metric.name]]
    )
    return Finding(
        OTHER_METRICS,
        "warning",
        f"On other metrics {quoted(new.name)} is worse than {quoted(old.name)}: "
        f"{listing(changes)}.",
        f"Put the metric that matters most first ({mention('metric')}). Where ranking is as "
        "good, another threshold or recalibration usually closes such a gap.",
        columns=[new.name, old.name],
        evidence={metric.name: gaps[metric]["value"] for metric in worse},
        headline=f"{quoted(new.name)} is worse on {listing(map(in_sentence, worse), 2)}. "
        "Decide which matters most.",
    )


def _gap(evaluation: Evaluation, new: str, old: str, metric: Metric) -> Row | None:
    """`new` less `old`, with its interval, whichever way round the pair was estimated."""
    gap = evaluation.overall(new, metric.name, old) or evaluation.overall(old, metric.name, new)
    if not gap or gap["low"] is None:
        return None
    if gap["model"] == new:
        return gap
    turned = {"value": -gap["value"], "low": -gap["high"], "high": -gap["low"]}
    return gap | turned | {"model": new, "against": old}


def _difference(evaluation: Evaluation, metric: Metric, gap: Row) -> Difference:
    new = evaluation.overall(gap["model"], metric.name)
    assert new is not None
    lead = gap_from_constant(evaluation, gap["model"], metric)
    return Difference(
        metric=metric,
        expected=new["value"] - gap["value"],
        value=gap["value"],
        error=gap["error"],
        dof=gap["dof"],
        new_lead=metric.advantage(lead["value"]) if lead else None,
        new_error=new["error"],
    )
