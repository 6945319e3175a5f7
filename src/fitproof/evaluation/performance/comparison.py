"""Is one model better than another, overall and in each segment?"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import polars as pl

from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.standing import in_sentence
from fitproof.evaluation.performance.harm import LEAD_MARGIN, gap_from_constant
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, figures, number, quoted, with_interval
from fitproof.results.result import Tone, Verdict
from fitproof.stats.intervals import LEVEL, critical
from fitproof.stats.metrics import Metric

Outcome: TypeAlias = Literal["better", "worse", "equivalent", "cannot tell"]
_POWER = 0.8
_MOST_SEGMENTS = 5
_TONES: dict[Outcome, Tone] = {
    "better": "good",
    "worse": "bad",
    "equivalent": "neutral",
    "cannot tell": "unsure",
}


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
        if self.gap["low"] is None:
            return "cannot tell"
        least, most = sorted(self.metric.advantage(self.gap[end]) for end in ("low", "high"))
        if -self.margin <= least and most <= self.margin:
            return "equivalent"
        return "better" if least > 0 else "worse" if most < 0 else "cannot tell"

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
    found = []
    for whole in (True, False):
        family = [gap for gap in gaps if (not (gap["slice"] or gap["period"])) == whole]
        tests = sum(gap["low"] is not None for gap in family)
        for gap in family:
            rival = values[gap["against"], gap["slice"], gap["period"]]
            margin = evaluation.options.margin_around(rival or 0)
            if whole and evaluation.options.margin is None:
                margin = min(margin, _share_of_lead(evaluation, gap))
            found.append(Comparison(metric, widened(gap, tests), margin))
    return found


def comparison_evidence(evaluation: Evaluation, found: Sequence[Comparison]) -> Evidence:
    overall = [each for each in found if not each.place]
    undecided = (_undecided(evaluation, each) for each in overall if each.outcome == "cannot tell")
    evidence = Evidence.checked("no-clear-winner", undecided)
    kept = ("model", "against", "metric", "slice", "period", "value", "low", "high", "rows")
    table = [
        {key: each.gap[key] for key in kept}
        | {"outcome": each.outcome, "margin": each.margin, "more_data": each.more_data}
        for each in found
    ]
    evidence.details["comparisons"] = pl.DataFrame(table, infer_schema_length=None)
    return evidence


def comparison_verdict(evaluation: Evaluation, found: Sequence[Comparison]) -> Verdict:
    overall = [each for each in found if not each.place]
    sentences = [_sentence(evaluation, each) for each in overall[:6]]
    if len(overall) == 1:
        return Verdict(_TONES[overall[0].outcome], _headline(overall[0]), sentences)
    sentences.append(f"These intervals are widened to hold for all {len(overall)} comparisons.")
    better = [each for each in overall if each.outcome == "better"]
    if evaluation.dataset.baselines and better:
        best = max(better, key=lambda each: each.metric.advantage(each.gap["value"]))
        return Verdict("good", _headline(best), sentences)
    winners = [each.gap["model"] for each in better]
    winners += [each.gap["against"] for each in overall if each.outcome == "worse"]
    models = evaluation.dataset.models
    for model in () if evaluation.dataset.baselines else models:
        if winners.count(model.name) == len(models) - 1:
            return Verdict("good", f"{quoted(model.name)} is better than the others.", sentences)
    if all(each.outcome == "equivalent" for each in overall):
        return Verdict("neutral", "The models are equivalent.", sentences)
    if all(each.outcome == "worse" for each in overall):
        return Verdict("bad", "Every candidate is worse than the baseline.", sentences)
    return Verdict("unsure", "There is no clear winner.", sentences)


def _share_of_lead(evaluation: Evaluation, gap: Row) -> float:
    """The part of the rival's lead over a constant that matters, if it has a lead."""
    metric = evaluation.primary
    ahead = gap_from_constant(evaluation, gap["model"], metric)
    if not ahead or gap["value"] is None:
        return math.inf
    lead = metric.advantage(ahead["value"] - gap["value"])
    return LEAD_MARGIN * lead if lead > 0 else math.inf


def _headline(comparison: Comparison) -> str:
    new, old = quoted(comparison.gap["model"]), quoted(comparison.gap["against"])
    metric = in_sentence(comparison.metric)
    return {
        "better": f"{new} is better than {old} on {metric}.",
        "worse": f"{new} is worse than {old} on {metric}.",
        "equivalent": f"{new} and {old} are equivalent on {metric}.",
        "cannot tell": f"This data cannot tell {new} from {old}.",
    }[comparison.outcome]


def _sentence(evaluation: Evaluation, comparison: Comparison) -> str:
    gap, metric = comparison.gap, comparison.metric
    sides = []
    for name in (gap["model"], gap["against"]):
        own = evaluation.overall(name, metric.name)
        sides.append(f"{figures(own)[0] if own else 'undefined'} for {quoted(name)}")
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
    )


def worse_segments(found: Sequence[Comparison]) -> Iterator[Finding]:
    """Among the segments and periods that the options name."""
    whole = {(c.gap["model"], c.gap["against"]): c.outcome for c in found if not c.place}
    worse = [
        each
        for each in found
        if each.place
        and each.outcome == "worse"
        and abs(each.gap["value"]) >= each.margin
        and whole[each.gap["model"], each.gap["against"]] != "worse"
    ]
    worse.sort(key=lambda each: -abs(each.gap["value"]) * each.gap["rows"])
    for each in worse[:_MOST_SEGMENTS]:
        gap = each.gap
        despite = "Although better overall, " * (whole[gap["model"], gap["against"]] == "better")
        yield Finding(
            "worse-segment",
            "warning",
            f"{despite}{quoted(gap['model'])} is worse than {quoted(gap['against'])} for "
            f"{each.place} ({counted(gap['rows'], 'row')}): {in_sentence(each.metric)} changes by "
            f"{with_interval(gap)}.",
            "Find out why before you switch, or keep the old model for these rows.",
            columns=[gap["model"], gap["against"]],
            period=gap["period"],
            evidence={key: gap[key] for key in ("slice", "metric", "value", "low", "high")}
            | {"worse_segments": len(worse)},
        )
