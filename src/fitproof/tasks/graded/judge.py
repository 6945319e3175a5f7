"""Can the judge be trusted? Its agreement with people, its bias, and the rows that they graded."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.estimate import estimate_series
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.survey import groupings
from fitproof.options import mention
from fitproof.results.estimates import one, pick
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import counted, number, percent, quoted, with_interval
from fitproof.stats.arrays import divide
from fitproof.stats.binning import quantile_cuts
from fitproof.stats.false_alarms import EVALUATE
from fitproof.stats.intervals import p_value, welch
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Groups
from fitproof.stats.separation import ranks
from fitproof.stats.tallies import Sums
from fitproof.tasks.graded.correction import (
    BIAS,
    correct,
    corrections,
    human_grades,
    shares_humans,
)
from fitproof.tasks.graded.long_tables import is_prose

AGREEMENT, KAPPA = "judge_agreement", "judge_kappa"
BIASED, UNEVEN, UNLIKE = "biased-judge", "uneven-judge", "unlike-graded-rows"
JUDGES = DetailTable(
    "judges",
    dict.fromkeys(("model", "against"), pl.String)
    | {"graded": pl.Int64, "more_to_grade": pl.Int64, "shared": pl.Boolean}
    | dict.fromkeys(("half_width", "half_width_then"), pl.Float64),
)
_ALPHA = EVALUATE["judge"] / 3  # for each of the three findings
_MATTERS = 0.1  # of a standard deviation
_MOST_TEXTS, _MOST_GROUPS = 4, 50


def _kappa(sums: Array) -> Array:
    """Cohen's kappa with quadratic weights, which for any numbers is Lin's concordance."""
    judge, human, product, squares = (divide(sums[..., term], sums[..., 0]) for term in range(1, 5))
    return divide(2 * (product - judge * human), squares - 2 * judge * human)


_SAME = Sums((lambda rows: rows.prediction == rows.target,))
_PRODUCTS = Sums(
    (
        lambda rows: rows.prediction,
        lambda rows: rows.target,
        lambda rows: rows.prediction * rows.target,
        lambda rows: rows.prediction**2 + rows.target**2,
    )
)
_AGREEMENTS = (
    Metric(AGREEMENT, "", "", _SAME, proportion=True),
    Metric(KAPPA, "", "", _PRODUCTS, _kappa, range=(-1, 1), undefined="the grades do not vary"),
)


def examine_judge(evaluation: Evaluation) -> Evidence:
    """All that people's grades say of the judge's."""
    dataset = evaluation.dataset
    lengths = list({groups.codes.tobytes(): groups for groups in _lengths(dataset)}.values())
    by_length = [correct(evaluation, "slice", groups, []).filter(metric=BIAS) for groups in lengths]
    table = pl.concat([evaluation.once(corrections), *by_length])
    table = table.filter(pl.col("against").is_null() | (pl.col("metric") != BIAS))
    cuts = [*groupings(dataset), *(("slice", groups) for groups in lengths)]
    models = dataset.models + dataset.baselines
    alpha, evidence = _ALPHA / len(models), Evidence(estimates=[table])
    biased, uneven, unlike, plans = list[Finding](), list[Finding](), list[Finding](), list[Row]()
    for model in models:
        human, estimates = np.asarray(human_grades(dataset, model)), table.filter(model=model.name)
        if (checked := ~np.isnan(human)).any():
            evidence.estimates += _agreements(evaluation, model, human, cuts)
            matters = _MATTERS * float(human[checked].std())
            biased += _biased(evaluation, estimates, matters, alpha)
            uneven += _uneven(estimates, cuts, matters, alpha)
            unlike += _unlike(dataset, model, checked, cuts, alpha)
        plans.append(_plan(evaluation, model, human[checked], estimates))
    if not pick(table, metric=BIAS)["low"].count():
        reason = "people graded too few rows or units"
        evidence += Evidence.skipped(BIASED, reason) + Evidence.skipped(UNEVEN, reason)
    else:
        evidence += Evidence.checked(BIASED, biased)
        unsegmented = Evidence.skipped(UNEVEN, "there are no segments", "by")
        evidence += Evidence.checked(UNEVEN, uneven) if cuts else unsegmented
    evidence += Evidence.checked(UNLIKE, unlike[:1] if shares_humans(dataset) else unlike)
    return evidence + JUDGES.of(plans) + Evidence(sentences=list(_sentences(evaluation, plans[0])))


def _lengths(dataset: Dataset) -> Iterator[Groups]:
    """The quarters of the rows by the length of each column of free text."""
    prose = filter(is_prose, dataset.features)
    texts = {column.name: column for column in (*dataset.content.texts, *prose)}
    for column in islice(texts.values(), _MOST_TEXTS):
        length = column.cast(pl.String).str.len_chars().fill_null(0).to_numpy()
        starts = np.union1d(length.min(), quantile_cuts(length, 4)).astype(int)
        spans = zip(starts, [*(starts[1:] - 1), length.max()], strict=True)
        labels = (f"length of {column.name} = {least} to {most}" for least, most in spans)
        yield Groups(np.searchsorted(starts, length, "right") - 1, tuple(labels))


def _agreements(
    evaluation: Evaluation, model: Model, human: Array, cuts: list[tuple[str, Groups]]
) -> Iterator[pl.DataFrame]:
    index = np.flatnonzero(~np.isnan(human))
    rows = replace(evaluation.dataset, features=pl.DataFrame()).take(index)
    design, judge = evaluation.design.take(index), {model.name: model.prediction[index]}
    for scope, groups in [(None, Groups.whole(len(human))), *cuts]:
        for metric in _AGREEMENTS:
            table = estimate_series(rows, design, metric, judge, human[index], groups.take(index))
            labels = {scope: pl.col("slice")} if scope else {}
            yield table.with_columns(**{"slice": pl.lit(None, pl.String)} | labels)


def _biased(
    evaluation: Evaluation, estimates: pl.DataFrame, matters: float, alpha: float
) -> Iterator[Finding]:
    """It is an error where a flattering judge decides on pass@k, which cannot be corrected."""
    bias, mean = one(estimates, metric=BIAS), evaluation.dataset.task.metric("mean")
    if not (bias and mean) or bias.low is None or abs(bias["value"]) < matters:
        return
    if p_value(bias["value"], bias["error"], bias["dof"]) >= alpha:
        return
    deciding = [evaluation.primary.name, *getattr(evaluation.options, "criteria", ())]
    lenient, name = mean.advantage(bias["value"]) > 0, quoted(bias.model)
    misleads = lenient and any("pass@" in each.lower() for each in deciding)
    fault = f"The judge's grades in {name} are {'kinder' if lenient else 'harsher'} than people's"
    remedy = "Judge on the mean, not on pass@k." if misleads else "Quote only the corrected mean."
    yield Finding(
        BIASED,
        "error" if misleads else "warning",
        f"{fault}: their mean is off by {with_interval(bias)}.",
        f"{remedy} Improve the judge's instructions.",
        [bias["model"]],
        evidence={key: bias[key] for key in ("value", "low", "high")},
        headline=f"{fault}. {remedy}",
    )


def _uneven(
    estimates: pl.DataFrame, cuts: list[tuple[str, Groups]], matters: float, alpha: float
) -> Iterator[Finding]:
    """For each way to cut the rows, the two groups whose biases differ most clearly."""
    biases = estimates.filter(metric=BIAS).drop_nulls("low").sort("rows", descending=True)
    for scope, groups in cuts:
        rows = biases.filter(pl.col(scope).is_in(groups.labels)).head(_MOST_GROUPS).sort("value")
        pairs = list(combinations(rows.to_dicts(), 2))
        large = [pair for pair in pairs if pair[1]["value"] - pair[0]["value"] >= matters]
        if large and _differ(pair := min(large, key=_differ)) * len(pairs) * len(cuts) < alpha:
            least, most = pair
            yield Finding(
                UNEVEN,
                "warning",
                f"The judge's grades of {quoted(most['model'])} differ from people's by "
                f"{with_interval(most)} where {most[scope]}, but by {with_interval(least)} where "
                f"{least[scope]}.",
                "Do not compare such rows, or systems that differ in them, by the judge alone.",
                [most["model"]],
                evidence={row[scope]: row["value"] for row in pair},
                headline="The judge favours some kinds of output. Do not rely on it alone.",
            )


def _differ(pair: tuple[Row, Row]) -> float:
    """The p-value of the difference between two groups' estimates."""
    error, dof = welch([row["error"] for row in pair], [row["dof"] for row in pair])
    return float(p_value(pair[1]["value"] - pair[0]["value"], error, dof))


def _unlike(
    dataset: Dataset, model: Model, checked: Array, cuts: list[tuple[str, Groups]], alpha: float
) -> Iterator[Finding]:
    """Whether the graded rows differ from the rest more than a random choice of them would."""
    if checked.all():
        return
    traits = {"": ranks(model.prediction)}
    for _, groups in cuts:
        expected = groups.sum() * checked.mean()
        common = np.flatnonzero((expected >= 5) & (expected <= checked.sum() - 5))[:_MOST_GROUPS]
        traits |= {groups.labels[code]: groups.codes == code for code in common}
    units = None if dataset.unit is None else np.unique(dataset.unit, return_inverse=True)[1]
    p_values = {
        name: _chosen_by(checked, trait * 1.0, units)
        for name, trait in traits.items()
        if abs(trait[checked].mean() - trait.mean()) > _MATTERS * trait.std() > 0
    }
    if not p_values or min(p_values.values()) * len(traits) >= alpha:
        return
    name = min(p_values, key=p_values.__getitem__)
    values, write = (traits[name], percent) if name else (model.prediction, number)
    there, elsewhere = (write(values[rows].mean()) for rows in (checked, ~checked))
    what = f"the share with {name}" if name else f"the mean grade of {quoted(model.name)}"
    yield Finding(
        UNLIKE,
        "error",
        f"The rows that people graded are unlike the rest: {what} is {there} there and "
        f"{elsewhere} elsewhere. The corrected mean holds only for a random choice of rows.",
        f"Have people grade a random sample of rows, or of whole units ({mention('unit')}).",
        [model.name],
        evidence={"p_value": min(1, p_values[name] * len(traits))},
        headline="People did not grade a fair sample of the outputs. Have them grade a random one.",
    )


def _chosen_by(chosen: Array, trait: Array, units: Array | None) -> float:
    """The p-value of a score test that choosing rows is independent of a trait.

    The variance allows for as much correlation between the choices within a unit as they show.
    """
    choice, trait = chosen - chosen.mean(), trait - trait.mean()
    variance = choice.var() * (trait @ trait)
    if units is not None and (pairs := (np.bincount(units) ** 2.0).sum() - len(units)):
        products = [(np.bincount(units, v) ** 2).sum() - v @ v for v in (choice, trait)]
        variance += np.clip(products[0] / pairs, 0, choice.var()) * max(products[1], 0)
    return float(p_value(choice @ trait, math.sqrt(variance)))


def _plan(evaluation: Evaluation, model: Model, human: Array, estimates: pl.DataFrame) -> Row:
    """How many more rows would halve the interval, or come near what grading all rows would give.

    It is that of the model's first difference, if it has one. Beyond what the choice of questions
    leaves, the variance falls as 1/graded - 1/rows.
    """
    graded, rows = len(human), len(model.prediction)
    plan: Row = {"model": model.name, "graded": graded, "shared": shares_humans(evaluation.dataset)}
    rival = next(iter(pick(estimates, against=...)["against"]), None)
    mean = one(estimates, metric="mean", against=rival)
    judged, plan["against"] = evaluation.overall(model.name, "mean", rival), rival
    if not (mean and judged) or mean.low is None or judged.low is None:
        return plan
    half_width, spread = (mean["high"] - mean["low"]) / 2, model.prediction.std()
    least = (judged["high"] - judged["low"]) / 2 * (human.std() / spread if spread else 1)
    goal = max(half_width / 2, 1.15 * least)
    if goal > 0.9 * half_width or graded == rows:
        return plan | {"half_width": half_width, "more_to_grade": 0}
    kept = (goal**2 - least**2) / (half_width**2 - least**2)
    more = 1 / (1 / rows + kept * (1 / graded - 1 / rows)) - graded
    rough = min(rows - graded, math.ceil(float(f"{more:.2g}")))
    return plan | {"half_width": half_width, "half_width_then": goal, "more_to_grade": rough}


def _sentences(evaluation: Evaluation, plan: Row) -> Iterator[str]:
    judged = evaluation.overall(plan["model"], "mean")
    if judged is None:
        return
    if not shares_humans(evaluation.dataset):
        yield (
            f"Mean grades are what people would give, estimated from the "
            f"{counted(plan['graded'], 'row')} that they graded. Uncorrected, that of "
            f"{quoted(plan['model'])} is {number(judged['value'])}."
        )
    interval = "the interval of the difference" if plan["against"] else "the interval"
    if "half_width" not in plan:
        yield "For an interval, have people grade at least 30 random rows, from five or more units."
    elif plan["more_to_grade"]:
        now, then = (number(plan[key], digits=2) for key in ("half_width", "half_width_then"))
        yield (
            f"Grading about {plan['more_to_grade']:,} more random rows would narrow {interval} "
            f"from ±{now} to ±{then}."
        )
    else:
        yield f"More grades from people would hardly narrow {interval}: it needs more questions."
