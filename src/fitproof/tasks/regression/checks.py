"""The checks of predicted numbers: mix-ups, bias, variance, heavy tails and stated ranges."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from fitproof.data.dataset import Model, Predictive
from fitproof.engine.diagnostics import BIASED, MIXED_UP, reads_all_rows, sound_models
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.standing import in_sentence, p_of
from fitproof.engine.survey import groupings
from fitproof.options import mention
from fitproof.results.estimates import pick
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, listing, number, percent, quoted, with_interval
from fitproof.stats.arrays import divide
from fitproof.stats.false_alarms import EVALUATE
from fitproof.stats.intervals import critical
from fitproof.stats.metrics.regression import squared_error
from fitproof.stats.rows import EXPOSURE, Array, take
from fitproof.stats.separation import is_copy
from fitproof.stats.tallies import Spread, Sums, Term
from fitproof.tasks.consistency import INCONSISTENT, Claim, check_claims
from fitproof.tasks.mix_ups import (
    COPY_ADVICE,
    Fault,
    constant_fault,
    mean_is_significant,
)
from fitproof.tasks.regression.task import Regression

_OPPOSED = -0.2  # a correlation

_MATTERS = 0.5  # of the mean absolute error
_MOST_ROWS = 2 / 3  # a model of the median of a skewed outcome is off on average, but not in most
_TOTALS = 1.2  # how many times the other the actual or the predicted total may be

_R2_FOLLOWS_VARIANCE = "r2-follows-variance"
_SMALLEST_MOVE = 0.1
_ERROR_SHARE = 0.25  # of the move in log(1 - R²) that may come from the errors themselves

_TAIL = 0.01
_HEAVY = 0.22  # of all loss, in the worst 1% of rows; squared exponential errors give 0.16
_FEWEST_ROWS = 100


def constant(evaluation: Evaluation, model: Model) -> Fault | None:
    return constant_fault(model.prediction, number(model.prediction[0]))


def equal(evaluation: Evaluation, model: Model) -> Fault | None:
    target = evaluation.dataset.target
    parts = (slice(0, None, max(len(target) // 1000, 1)), slice(None))
    if all(is_copy(model.prediction[at], target[at], 0.98) for at in parts):
        return "error", "is a copy of the outcome, which no real model is.", COPY_ADVICE
    return None


def rates(evaluation: Evaluation, model: Model) -> Fault | None:
    """Predictions that do not grow with the exposure, and fit better once multiplied by it."""
    dataset, prediction = evaluation.dataset, model.prediction
    exposure = dataset.extra[EXPOSURE]
    logs, positive = np.log(exposure), prediction > 0
    if positive.sum() < 2:
        return None
    (variance, covariance), _ = np.cov(logs[positive], np.log(prediction[positive]))
    gain = dataset.target * logs - prediction * (exposure - 1)  # in Poisson log-likelihood
    better = np.average(gain, weights=dataset.mass) > 0
    if not (covariance < variance / 2 and better and mean_is_significant(evaluation, gain)):
        return None
    advice = "Multiply the predictions by the exposure, in their column or in a model's function."
    return "error", "seems to give rates, and is judged against totals over the exposure.", advice


def opposed(evaluation: Evaluation, model: Model) -> Fault | None:
    mean = partial(np.average, weights=evaluation.dataset.mass)
    target, prediction = (x - mean(x) for x in (evaluation.dataset.target, model.prediction))
    scale = np.sqrt(mean(target**2)) * np.sqrt(mean(prediction**2))
    if not (correlation := float(divide(mean(target * prediction), scale))) < _OPPOSED:
        return None
    above, called_above = np.sign(target), np.sign(prediction)
    if not mean_is_significant(evaluation, above * called_above - mean(above) * mean(called_above)):
        return None
    message = f"falls as the outcome rises: their correlation is {correlation:.2f}."
    return "error", message, "Look for a flipped sign, or for rows that were sorted differently."


def out_of_range(evaluation: Evaluation, model: Model) -> Fault | None:
    target, prediction = evaluation.dataset.target, model.prediction
    low, high, least, most = target.min(), target.max(), prediction.min(), prediction.max()
    if low <= least and most <= high:
        return None
    beyond = np.maximum(low - prediction, prediction - high) / (high - low)
    ranges = (
        f"runs from {number(least)} to {number(most)}, and the outcome from {number(low)} to "
        f"{number(high)}"
    )
    if np.mean(beyond > 0) > 0.9 or np.mean(beyond > 0.1) > 0.5:
        advice = "Look for a change of units, or a logarithm or scaling that was not undone."
        return "error", f"{ranges}: they seem to be on different scales.", advice
    if (far := int((beyond > 1).sum())) >= max(0.01 * len(target), 3) or beyond.max() > 10:
        share = f"{counted(far, 'prediction')} ({percent(far / len(target))})"
        advice = "Look at the inputs of those rows: placeholders, or values that training lacked."
        return "warning", f"{ranges}, with {share} far outside that.", advice
    return None


def bias(evaluation: Evaluation) -> Evidence:
    meant = evaluation.metric("value") or evaluation.metric("pinball")  # these may reward a bias
    if meant or not evaluation.metric("bias"):
        return Evidence()
    if not (models := sound_models(evaluation)):
        return Evidence.skipped(BIASED, MIXED_UP)
    gaps = [evaluation.overall(model.name, "bias") for model in models]
    if not any(gap and gap["low"] is not None for gap in gaps):
        return Evidence.skipped(BIASED, "there is too little data")
    return Evidence.checked(BIASED, filter(None, (_bias_finding(evaluation, m) for m in models)))


def _bias_finding(evaluation: Evaluation, model: Model) -> Finding | None:
    dataset, name = evaluation.dataset, quoted(model.name)
    gap, mae = (evaluation.overall(model.name, name) for name in ("bias", "mae"))
    if not (gap and mae and gap["error"] and p_of(gap) * len(dataset.models) <= EVALUATE["bias"]):
        return None
    side = "high" if gap["value"] > 0 else "low"
    if evaluation.primary.name.endswith("_deviance") and evaluation.metric("actual_to_expected"):
        # Counts and amounts have large errors at best, so a bias is set against their total.
        ratio = evaluation.overall(model.name, "actual_to_expected")
        if not ratio or 1 / _TOTALS <= ratio["value"] <= _TOTALS:
            return None
        message = f"The outcomes add up to {with_interval(ratio)} times what {name} predicts."
        evidence = {key: ratio[key] for key in ("metric", "value", "low", "high")}
    else:
        if abs(gap["value"]) <= _MATTERS * mae["value"]:
            return None
        same_side = (model.prediction - dataset.target) * gap["value"] > 0
        if (share := float(np.average(same_side, weights=dataset.mass))) < _MOST_ROWS:
            return None
        message = (
            f"{name} is too {side} in {percent(share)} "
            f"of rows, and by {number(abs(gap['value']))} on average over all of them."
        )
        evidence = {key: gap[key] for key in ("value", "low", "high")} | {"share": share}
    advice = (
        "Look for a change since training, or a transform that was not undone. If it is meant to "
        f"lean that way, say so with {mention('cost')}, {mention('metric', 'pinball')} or, for "
        f"medians, {mention('metric', 'mae')}."
    )
    headline = f"{name} predicts too {side} as a rule. Find out why, or correct its level."
    return Finding(BIASED, "warning", message, advice, [model.name], None, evidence, headline)


@reads_all_rows
def r2_and_variance(evaluation: Evaluation) -> Evidence:
    if not (evaluation.metric("r2") and evaluation.metric("rmse")):
        return Evidence()
    cuts = list(groupings(evaluation.dataset))
    if not cuts:
        reason = f"there are no segments ({mention('by')}) or periods"
        return Evidence.skipped(_R2_FOLLOWS_VARIANCE, reason, needs="by")
    findings = (
        _explained(evaluation.estimates, model.name, scope, groups.labels)
        for model in evaluation.dataset.models
        for scope, groups in cuts
    )
    return Evidence.checked(_R2_FOLLOWS_VARIANCE, filter(None, findings))


def _explained(
    estimates: pl.DataFrame, model: str, scope: str, labels: tuple[str, ...]
) -> Finding | None:
    rows = pick(estimates, model=model, **{scope: ...}).filter(pl.col(scope).is_in(labels))
    errors = rows.filter(metric="rmse").select(scope, rmse="value")
    fits = rows.filter(metric="r2").drop_nulls("low").join(errors, on=scope, maintain_order="left")
    fits = fits.filter(pl.col("rmse") > 0, pl.col("value") < 1)
    if fits.height < 2:
        return None
    # The extremes of many groups lie apart by chance, so the intervals must hold for all at once.
    wider, value = float(critical(level=1 - 0.1 / fits.height) / critical()), pl.col("value")
    fits = fits.with_columns((pl.col("low", "high") - value) * wider + value)
    worst, best = fits.sort("high").row(0, named=True), fits.sort("low").row(-1, named=True)
    if best["low"] - worst["high"] <= 0 or best["value"] - worst["value"] < _SMALLEST_MOVE:
        return None
    move = math.log((1 - worst["value"]) / (1 - best["value"]))
    if 2 * math.log(worst["rmse"] / best["rmse"]) > _ERROR_SHARE * move:
        return None
    narrow, wide = (fit["rmse"] / math.sqrt(1 - fit["value"]) for fit in (worst, best))
    return Finding(
        _R2_FOLLOWS_VARIANCE,
        "info",
        f"R² is {number(best['value'], digits=2)} for {best[scope]} and "
        f"{number(worst['value'], digits=2)} for {worst[scope]} because the outcome varies less "
        f"there (standard deviation {number(narrow)} against {number(wide)}), not because errors "
        f"are larger (RMSE {number(worst['rmse'])} against {number(best['rmse'])}).",
        "Compare these groups on MAE or RMSE.",
        columns=[model],
        period=worst["period"],
        evidence={"lowest": worst[scope], "highest": best[scope]},
    )


def consistency(evaluation: Evaluation) -> Evidence:
    data = evaluation.dataset
    claims = {m.name: list(_claims(data.target, m.predictive)) for m in data.models if m.predictive}
    if not claims:
        options = listing(map(mention, ("interval", "quantiles", "samples")), joiner="or")
        return Evidence.skipped(INCONSISTENT, f"there are no {options}", needs="interval")
    return check_claims(data, evaluation.design, claims, "Refit its ranges", gross_in_time=True)


def _claims(target: Array, stated: Predictive) -> Iterator[Claim]:
    if stated.mean is not None:
        yield Claim("the mean outcome", target, stated.mean, share=False)
    bounds = list(zip(stated.levels, stated.values.T, strict=True))
    for (level, low), (upper, high) in combinations(bounds, 2):
        if np.isclose(level + upper, 1):
            yield Claim(
                f"outcomes inside the {percent(upper - level)} interval",
                (low <= target) & (target <= high),
                np.full(len(target), upper - level),
                (low < target) & (target < high),
                safe=1,
            )
    for level, bound in [] if stated.interval_only else bounds:
        side, beyond = ("below", bound - target) if level <= 0.5 else ("above", target - bound)
        yield Claim(
            f"outcomes at or {side} the {percent(level)} quantile",
            beyond >= 0,
            np.full(len(target), min(level, 1 - level)),
            beyond > 0,
            safe=0 if level == 0.5 else -1,
        )


def heavy_tails(evaluation: Evaluation) -> Evidence:
    """Mean losses that a few rows decide."""
    dataset, code, findings = evaluation.dataset, "heavy-tails", []
    if len(dataset) < _FEWEST_ROWS:
        return Evidence.skipped(code, f"fewer than {_FEWEST_ROWS} rows")
    losses: dict[Term, list[str]] = {}
    for metric in (m for m in evaluation.metrics if m.needs != "range"):  # a model may state none
        if isinstance(metric.tally, Spread):
            losses.setdefault(squared_error, []).append(in_sentence(metric))
        elif isinstance(metric.tally, Sums) and metric.direction == "lower":
            losses.setdefault(metric.tally.terms[0], []).append(in_sentence(metric))
    skewed = isinstance(dataset.task, Regression) and dataset.task.skewed
    events = np.flatnonzero(dataset.target) if skewed else np.empty(0, np.intp)
    sparse = _FEWEST_ROWS <= len(events) < len(dataset)  # rare events are no heavy tail
    index, among = (events, " of the rows whose outcome is not 0") if sparse else (slice(None), "")
    for model in dataset.models:
        rows, name = dataset.rows(model), quoted(model.name)
        limit = _HEAVY + 1.4 / len(events if sparse else rows) ** 0.5  # leaves room for chance
        shares = {term: _tail_share(term(rows)[index], take(rows.weight, index)) for term in losses}
        if heavy := [title for term in losses if shares[term] > limit for title in losses[term]]:
            most = max(share for share in shares.values() if share > limit)
            finding = Finding(
                code,
                "warning" if in_sentence(evaluation.primary) in heavy else "info",
                f"A few rows decide {listing(heavy)} for {name}: the worst 1%{among} make up "
                f"{percent(most)} of the loss, so these intervals may be too narrow.",
                "Look at the worst rows, and read the median error (median_ae) as well.",
                columns=[model.name],
                evidence={"share_of_loss": most},
                headline=f"A few very large errors decide the score of {name}. "
                "Look at the worst rows.",
            )
            findings.append(finding)
    return Evidence.checked(code, findings)


def _tail_share(terms: Array, weight: Array | None) -> float:
    loss = np.abs(terms)
    total = loss.sum() if weight is None else loss @ weight
    if not total > 0:
        return 0.0
    if weight is None:
        few = round(_TAIL * len(loss))
        return float(np.partition(loss, -few)[-few:].sum() / total)
    worst = np.argsort(-loss)
    mass = np.minimum(weight[worst].cumsum(), _TAIL * weight.sum())
    return float(np.diff(mass, prepend=0) @ loss[worst] / total)
