"""The audit of protected groups: gaps, disparities, the four-fifths rule and gaps that grew."""

from collections.abc import Iterator
from math import comb

import polars as pl

from fitproof.engine.contrasts import between_groups, reference_slice
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.standing import in_sentence
from fitproof.evaluation.fairness.gaps import (
    DISPARITY,
    ENOUGH_ROWS,
    FOUR_FIFTHS,
    GREW,
    LARGE,
    NOT_AUDITED,
    audited_gaps,
    beyond_chance,
    gaps_and_ratios,
    highest_group,
    levels,
    of_column,
    with_margins,
)
from fitproof.options import mention
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import listing, number, quoted, some, with_interval
from fitproof.stats.false_alarms import AUDIT

_TEXTS = dict.fromkeys(("column", "model", "slice", "against", "metric"), pl.String)
_NUMBERS = dict.fromkeys(("value", "low", "high"), pl.Float64)
GAPS = DetailTable("group_gaps", _TEXTS | _NUMBERS | {"status": pl.String})
CHANGES = DetailTable(
    "gap_changes",
    _TEXTS
    | {"rival": pl.String, "new": pl.Float64, "old": pl.Float64, "grew": pl.Boolean}
    | _NUMBERS,
)


def audit(evaluation: Evaluation) -> Evidence:
    """What the estimates of the protected groups show."""
    dataset, models = evaluation.dataset, evaluation.dataset.models
    if not dataset.protected:
        return Evidence()
    audits = [_Audit(evaluation, column, m.name) for column in dataset.protected for m in models]
    disparities = [finding for each in audits for finding in each.disparities()]
    doubts = [finding for each in audits for finding in each.doubts()]
    evidence = Evidence.checked(DISPARITY, disparities)
    if doubts and not disparities:
        evidence = Evidence.skipped(DISPARITY, "some groups could not be judged")
    elif not disparities:
        evidence.sentences.append(
            f"No gap between the groups of {some(dataset.protected)} is both large and beyond "
            "chance. That alone does not make a model fair."
        )
    evidence += Evidence.checked(NOT_AUDITED, doubts)
    evidence += GAPS.of(pl.concat(each.gaps.select(*GAPS.schema) for each in audits))
    evidence.sentences += [sentence for each in audits for sentence in each.four_fifths()]
    for each in audits[:: len(models)]:
        evidence.estimates.append(gaps_and_ratios(each.rates, each.reference, evaluation.metrics))
    if (changes := pl.concat(each.changes for each in audits)).height:
        evidence += Evidence.checked(GREW, (f for each in audits for f in each.growth()))
        evidence += CHANGES.of(changes)
    return evidence


class _Audit:
    """One model on one protected column. `rates` also has the other models and baselines."""

    def __init__(self, evaluation: Evaluation, column: str, model: str) -> None:
        self.dataset = dataset = evaluation.dataset
        self.column, self.model, self.reference = column, model, reference_slice(dataset, column)
        self.whose = f" of {quoted(model)}" if len(dataset.models) > 1 else ""
        self.share = 1 / (len(dataset.protected) * len(dataset.models))  # of the false alarms
        self.names = dataset.task.parity or (evaluation.primary.name,)
        self.metrics = {m.name: m for m in map(evaluation.metric, self.names) if m}
        estimates = of_column(evaluation.estimates, dataset, column)
        named = pl.col("model").is_in([each.name for each in dataset.models + dataset.baselines])
        self.rates = estimates.filter(named, pl.col("against").is_null())
        self.chief = self.rates.filter(model=model, metric=self.names[0])
        self.highest = highest_group(self.chief)
        self.gaps = self._gaps()
        self.changes = self._changes(estimates.drop_nulls("against"))

    def _gaps(self) -> pl.DataFrame:
        """The gaps from the reference and, on the chief metric, from the highest group too."""
        metrics = list(self.metrics.values())
        gaps = audited_gaps(self.rates.filter(model=self.model), self.dataset, self.column, metrics)
        tests = gaps["low"].count() + comb(max(self.chief.height - 1, 0), 2)
        if self.highest and self.highest != self.reference:
            others = self.chief.filter(pl.col("slice") != self.reference)
            gaps = pl.concat([gaps, with_margins(between_groups(others, self.highest), metrics)])
        sure = beyond_chance(gaps, AUDIT["disparity"] * self.share / max(tests, 1))
        # A group is too small if its gap could be twice what matters, or could be none at all.
        bounded = pl.max_horizontal(pl.col("low", "high").abs()) <= 2 * pl.col("margin")
        return gaps.with_columns(
            column=pl.lit(self.column),
            status=pl.when(LARGE & sure)
            .then(pl.lit("disparity"))
            .when(bounded & ENOUGH_ROWS)
            .then(pl.lit("none shown"))
            .otherwise(pl.lit("unclear")),
        )

    def disparities(self) -> Iterator[Finding]:
        shown = self.gaps.filter(status="disparity")
        if shown.is_empty():
            return
        first, *others = names = shown["metric"].unique(maintain_order=True).to_list()
        leading = shown.filter(metric=first, against=shown.filter(metric=first)["against"][0])
        gap = max(leading.to_dicts(), key=lambda row: abs(row["value"]))
        metric, slices = self.metrics[first], shown["slice"].unique(maintain_order=True).to_list()
        level, base = levels(gap, metric)
        both = (
            f"{metric.title}{self.whose} is {level} for {quoted(gap['slice'])} and {base} for "
            f"{quoted(gap['against'])}"
        )
        message = f"{both}, a gap of {with_interval(gap)}."
        if others:
            titles = (in_sentence(self.metrics[name]) for name in others)
            message += f" Groups differ in {listing(titles)} as well."
        if more := [name for name in slices if name not in (gap["slice"], gap["against"])]:
            message += f" There are gaps for {listing(map(quoted, more), most=2)} too."
        advice = "Find where the gap comes from: the outcomes, the features or the threshold."
        facts = {key: gap[key] for key in ("model", "slice", "against", "metric", *_NUMBERS)}
        facts |= {"slices": slices, "metrics": names}
        headline = f"Groups fare differently. {both}. Find out why before you use it."
        yield Finding(DISPARITY, "warning", message, advice, [self.column], None, facts, headline)

    def doubts(self) -> Iterator[Finding]:
        """Why some or all of the groups cannot be judged on the chief metric."""
        chief, reference = self.names[0], self.reference
        unclear = self.gaps.filter(metric=chief, against=reference, status="unclear")
        slices, column = unclear["slice"].to_list(), quoted(self.column)
        if self.chief.is_empty():
            message = f"{quoted(self.model)} makes no decisions to compare by {column}."
            advice = f"Say from which score a row is positive ({mention('threshold')})."
        elif not self.chief["value"].count():
            message = f"Decisions were not compared by {column}: {self.metrics[chief].undefined}."
            advice = f"Name the decision that people want ({mention('favourable')})."
        elif self.chief.height < 2:
            message = f"All rows are in one group of {column}, so there is nothing to compare."
            advice = "Give data that holds the other groups."
        elif slices:
            message = (
                f"There is too little data to judge {some(slices)} against {quoted(reference)}"
                f": a large gap in {in_sentence(self.metrics[chief])}{self.whose} is "
                "neither shown nor ruled out."
            )
            advice = "Get more rows of these groups, or merge groups where that makes sense."
        else:
            return
        facts = {"model": self.model, "slices": slices}
        headline = f"Fairness by {column} could not be judged. {advice}"
        yield Finding(NOT_AUDITED, "warning", message, advice, [self.column], None, facts, headline)

    def four_fifths(self) -> Iterator[str]:
        """The rule sets each group against the one that gets the favourable decision most."""
        if self.dataset.task.favourable is None or (highest := self.highest) is None:
            return
        ratios = between_groups(self.chief, highest, ratio=True).drop_nulls("low")
        if ratios.is_empty():
            return
        if (worst := ratios.sort("high").row(0, named=True))["high"] < FOUR_FIFTHS:
            outcome = "breaks"
        else:
            worst = ratios.sort("low").row(0, named=True)
            judged = ratios.filter(ENOUGH_ROWS).height == self.chief.height - 1
            outcome = "keeps to" if judged and worst["low"] >= FOUR_FIFTHS else "may break"
        model, at = next(each for each in self.dataset.models if each.name == self.model), ""
        if model.threshold is not None:
            at = f" at a threshold of {model.as_given(model.threshold):g}"
        yield (
            f"{quoted(self.model)} {outcome} the four-fifths rule{at}: {quoted(worst['slice'])} "
            f"gets the favourable decision {with_interval(worst)} times as often as "
            f"{quoted(highest)}."
        )

    def _changes(self, paired: pl.DataFrame) -> pl.DataFrame:
        """Each gap less a rival's, from the two models' `paired` differences within the groups."""
        if paired.is_empty():
            return pl.DataFrame(schema=CHANGES.schema)
        # Of two candidates, the engine has the difference only one way round.
        negated = {"value": -pl.col("value"), "low": -pl.col("high"), "high": -pl.col("low")}
        turned = paired.with_columns(model="against", against="model", **negated)
        paired = pl.concat([paired, turned]).filter(model=self.model)
        keys = ["slice", "against", "metric"]
        old = between_groups(self.rates, self.reference).select(*keys, rival="model", old="value")
        changes = (
            between_groups(paired, self.reference)
            .join(self.gaps.select(*keys, "margin", new="value"), keys, maintain_order="left")
            .join(old, [*keys, "rival"], maintain_order="left")
        )
        sure = beyond_chance(changes, AUDIT["growth"] * self.share / max(changes["low"].count(), 1))
        larger = pl.col("new").abs() - pl.col("old").abs() > pl.col("margin") / 2
        changes = changes.with_columns(column=pl.lit(self.column), grew=larger & sure)
        return changes.select(*CHANGES.schema)

    def growth(self) -> Iterator[Finding]:
        for grown in self.changes.filter("grew").partition_by("rival", maintain_order=True):
            first = next(name for name in self.metrics if name in grown["metric"])
            change = max(grown.filter(metric=first).to_dicts(), key=lambda row: abs(row["value"]))
            new, old = (number(change[side], signed=True) for side in ("new", "old"))
            message = (
                f"The gap in {in_sentence(self.metrics[first])} between {quoted(change['slice'])} "
                f"and {quoted(change['against'])} is {new} with {quoted(self.model)} and {old} "
                f"with {quoted(change['rival'])}, a change of {with_interval(change)}."
            )
            advice = "Weigh this against what the model gains, and look at what it reads anew."
            headline = f"A gap by {quoted(self.column)} grows. Weigh that against any gain."
            yield Finding(GREW, "warning", message, advice, [self.column], None, change, headline)
