"""Which threshold to use, chosen on one half of the data and measured on the other."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from fitproof.data.conditions import Requirement, parse_requirement
from fitproof.data.dataset import Dataset, Model
from fitproof.engine.design import Design
from fitproof.engine.diagnostics import Tuning
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.scoring import choose_metrics
from fitproof.engine.standing import Standing, in_sentence, standing
from fitproof.errors import InputError
from fitproof.options import group_of, mention, mention_command
from fitproof.results.estimates import pick
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import figures, listing, number, quoted, with_interval
from fitproof.stats.arrays import quantiles
from fitproof.stats.intervals import critical, wilson
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Rows
from fitproof.tasks.classification.distributions import as_all_rows
from fitproof.tasks.classification.sweep import COUNTS, as_typed, rounded, sweep
from fitproof.tasks.money import cases_in

CODE = "no-threshold"
_CANDIDATES = np.linspace(0, 1, 301)
_CAUTION = 0.8  # a required share must hold at the end of a two-sided interval of this level


THRESHOLDS = DetailTable(
    "thresholds",
    {"model": pl.String, "metric": pl.String}
    | dict.fromkeys(("threshold", "value", "low", "high"), pl.Float64)
    | {"rows": pl.Int64},
)


class Recommendation(NamedTuple):
    """A threshold, as the user would give it, and how it did on the rows that did not choose it."""

    threshold: float
    goal: Metric
    estimates: pl.DataFrame
    standing: Standing | None


def recommendations(evaluation: Evaluation) -> dict[Model, Recommendation | None]:
    """For each model with scores, if a threshold is wanted. Call it through `evaluation.once`."""
    dataset, tuning = evaluation.dataset, evaluation.options
    scored = [model for model in dataset.models if model.score is not None]
    if not (scored and isinstance(tuning, Tuning) and _is_wanted(evaluation)):
        return {}
    rules = [parse_rule(text) for text in tuning.require]
    models = tuple(replace(model, ranking_only=False) for model in scored)
    dataset = replace(dataset, models=models, baselines=(), features=pl.DataFrame())
    metrics = _metrics(evaluation, dataset, tuning.tune, rules)
    choosing, measuring, design = halves(dataset, evaluation.design, evaluation.options.seed)
    if not len(choosing) or not len(measuring):
        return {}
    recommended: dict[Model, Recommendation | None] = dict.fromkeys(scored)
    for model, early, late in zip(scored, choosing.models, measuring.models, strict=True):
        cut = best_threshold(choosing.rows(early), choosing.count, metrics, rules)
        if cut is None or late.score is None:
            continue
        threshold, goal = as_typed(model.as_given(cut)), metrics[0]
        called = (late.score >= model.as_given(threshold)).view(np.int8)
        name = f"{model.name} at {threshold:g}"
        tuned = replace(measuring, models=(Model(name, called),))
        table = estimate(tuned, design, Request(metrics))
        held_out = Evaluation(tuned, design, metrics, table, evaluation.options)
        rival = None if goal.one_sided else standing(held_out, name, goal)
        recommended[model] = Recommendation(threshold, goal, pick(table, model=name), rival)
    return recommended


def recommend_thresholds(evaluation: Evaluation) -> Evidence:
    if not _is_wanted(evaluation):
        return Evidence()
    if not (recommended := evaluation.once(recommendations)):
        return Evidence.skipped(CODE, "too few rows to choose on some and measure on others")
    rules = [parse_rule(text) for text in group_of(evaluation.options, Tuning).require]
    constraints = f" with {listing(map(str, rules))}" if rules else ""
    findings, evidence, lines = [], Evidence(), []
    for model, best in recommended.items():
        if best is None:
            findings.append(_unmet(model, f"No threshold gives {quoted(model.name)}", rules))
            continue
        rows = {row["metric"]: row for row in best.estimates.iter_rows(named=True)}
        best_case = {rule: rows[rule.metric]["high" if rule.at_least else "low"] for rule in rules}
        if missed := [r for r, end in best_case.items() if end is not None and not r.holds(end)]:
            opening = f"On other rows, a threshold of {best.threshold:g} no longer gives"
            findings.append(_unmet(model, opening, missed))
        goal, rival = best.goal, best.standing
        beside = f", against {figures(rival.rival)[0]} for {rival.rival_name}" if rival else ""
        if rival and rival.outcome == "unclear":
            beside += ", a difference that may be chance"
        evidence.sentences.append(
            f"For the best {in_sentence(goal)}{constraints}, flag rows where "
            f"{quoted(model.name)} gives {best.threshold:g} or "
            f"{'more' if model.mirror is None else 'less'}. On rows that did not choose this, "
            f"that is {with_interval(rows[goal.name])}{beside}."
        )
        note = pl.col("note").fill_null("on rows that did not choose the threshold")
        evidence.estimates.append(best.estimates.with_columns(note))
        chosen = best.estimates.with_columns(model=pl.lit(model.name), threshold=best.threshold)
        lines.append(chosen.select(*THRESHOLDS.schema))
    evidence += Evidence.checked(CODE, findings)
    return evidence + THRESHOLDS.of(pl.concat(lines)) if lines else evidence


def better_threshold(evaluation: Evaluation, model: Model, metric: Metric) -> str | None:
    """What the recommended threshold does for the metric over all rows, if it helps."""
    dataset, best = evaluation.dataset, evaluation.once(recommendations).get(model)
    in_use = "" if model.threshold is None else f"{model.as_given(model.threshold):g}"
    if best is None or best.goal.name != metric.name:
        tune = mention_command("evaluate", tune=metric.name)
        return f"That is at a threshold of {in_use}: try {tune}." if in_use else None
    now = evaluation.overall(model.name, metric.name)
    cuts = np.array([model.as_given(best.threshold)])
    (value,) = sweep(as_all_rows(dataset, model), cuts, [metric])[metric.name]
    if not (now and (gain := metric.advantage(value - now["value"])) > 0):
        return None
    saving = f"saves {number(gain * cases_in(dataset))}"
    effect = f"gives {number(value)}" if metric.payoff is None else saving
    if best.standing and metric.advantage(best.standing.gap["value"]) <= 0:
        return f"Do not use it: it has no lead at the recommended {best.threshold:g} either."
    start = f" from {in_use}" if in_use else ""
    return f"Move the threshold{start} to {best.threshold:g}, which {effect}."


def _is_wanted(evaluation: Evaluation) -> bool:
    tuning = group_of(evaluation.options, Tuning)
    return bool(tuning.tune or tuning.require or evaluation.metric("value"))


def parse_rule(text: str) -> Requirement:
    if not (rule := parse_requirement(text)):
        raise InputError(
            f'--require is {quoted(text)}. Write it in quotes, as in "precision>=0.9".'
        )
    return replace(rule, metric=rule.metric.lower())


def usual_goal(rules: Sequence[Requirement]) -> str:
    """What to make the most of, given only constraints."""
    return "precision" if rules[0].metric in ("recall", "npv") else "recall"


def _metrics(
    evaluation: Evaluation, dataset: Dataset, goal: str | None, rules: Sequence[Requirement]
) -> list[Metric]:
    """The goal first, then whatever else is to be shown at the threshold."""
    goal = goal or ("value" if evaluation.metric("value") else usual_goal(rules))
    names = [goal, *(rule.metric for rule in rules), "precision", "recall"]
    asked = [evaluation.metric(name) or name for name in names]
    unaudited = replace(dataset, protected={})  # an audit adds metrics of its own
    metrics = choose_metrics(unaudited, replace(evaluation.options, metric=asked))
    for metric in metrics:
        if metric.needs != "prediction":
            raise InputError(f"No threshold changes {metric.name}. Name a metric such as f1.")
    return metrics


def halves(dataset: Dataset, design: Design, seed: int) -> tuple[Dataset, Dataset, Design]:
    """The rows that choose and those that measure: earlier and later ones, or different units."""
    if design.dependence:
        first = design.dependence.moment < design.dependence.moments / 2
    elif dataset.count is None or design.unit:
        first = design.bucket % 2 == 0
    else:
        some = np.random.default_rng(seed).binomial(dataset.count.astype(np.int64), 0.5)
        rest = dataset.count - some
        choosing = replace(dataset, count=some).take(np.flatnonzero(some))
        index = np.flatnonzero(rest)
        return choosing, replace(dataset, count=rest).take(index), design.take(index)
    index = np.flatnonzero(~first)
    return dataset.take(np.flatnonzero(first)), dataset.take(index), design.take(index)


def best_threshold(
    rows: Rows, count: Array | None, metrics: Sequence[Metric], rules: Sequence[Requirement]
) -> float | None:
    """The best threshold that meets the rules with room for chance, or else that meets them."""
    assert rows.score is not None
    pools = (rows.score, rows.score[rows.target == 1])
    cuts = np.concatenate([quantiles(pool, _CANDIDATES) for pool in pools if len(pool)])
    cuts = rounded(cuts, digits=6)
    values = sweep(rows, cuts, metrics)
    sizes = values if rows.weight is count else sweep(replace(rows, weight=count), cuts, [])
    tn, fn, fp, tp = (sizes[name] for name in COUNTS)
    counts = np.array([[tn, fn, fp, tp], [tp, fp, fn, tn]]).transpose(2, 0, 1)
    merit = values[metrics[0].name] * metrics[0].advantage(1)
    plain, safe = np.isfinite(merit), np.isfinite(merit)
    for rule in rules:
        metric = next(m for m in metrics if m.name == rule.metric)
        value = values[rule.metric]
        plain &= rule.holds(value)
        if metric.proportion and metric.events:
            ends = wilson(value, metric.events(counts), critical(level=_CAUTION))
            value = ends[0 if rule.at_least else 1]
        safe &= rule.holds(value)
    allowed = safe if safe.any() else plain
    return float(cuts[np.where(allowed, merit, -np.inf).argmax()]) if allowed.any() else None


def _unmet(model: Model, opening: str, rules: Sequence[Requirement]) -> Finding:
    wanted = listing(map(str, rules)) or "a defined value"
    advice = f"Loosen {mention('require')}, or improve the model."
    return Finding(CODE, "warning", f"{opening} {wanted}.", advice, [model.name])
