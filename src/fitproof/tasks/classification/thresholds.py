"""Which threshold to use, chosen on one half of the data and measured on the other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.conditions import Requirement, parse_requirement
from fitproof.data.dataset import Dataset, Model
from fitproof.engine.design import Design
from fitproof.engine.diagnostics import Tuning
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.scoring import choose_metrics
from fitproof.engine.standing import in_sentence, standing
from fitproof.errors import InputError
from fitproof.options import group_of, mention
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import counted, figures, listing, quoted, with_interval
from fitproof.stats.arrays import quantiles
from fitproof.stats.intervals import critical, wilson
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Rows
from fitproof.tasks.classification.sweep import COUNTS, sweep

CODE = "no-threshold"
_CANDIDATES = np.linspace(0, 1, 301)
_CAUTION = 0.8  # a required share must hold at the end of a two-sided interval of this level


THRESHOLDS = DetailTable(
    "thresholds",
    {"model": pl.String, "metric": pl.String}
    | dict.fromkeys(("threshold", "value", "low", "high"), pl.Float64)
    | {"rows": pl.Int64},
)


def recommend_thresholds(evaluation: Evaluation) -> Evidence:
    dataset, tuning = evaluation.dataset, group_of(evaluation.options, Tuning)
    rules = [parse_rule(text) for text in tuning.require]
    scored = [m for m in dataset.models if m.score is not None]
    if not (tuning.tune or rules or evaluation.metric("value")):
        return Evidence()
    models = tuple(replace(model, ranking_only=False) for model in scored)
    dataset = replace(dataset, models=models, baselines=(), features=pl.DataFrame())
    metrics = _metrics(evaluation, dataset, tuning.tune, rules)
    choosing, measuring, design = halves(dataset, evaluation.design, evaluation.options.seed)
    if not len(choosing) or not len(measuring):
        return Evidence.skipped(CODE, "too few rows to choose on some and measure on others")
    findings, tables, sentences = [], [], []
    for model, held_out in zip(choosing.models, measuring.models, strict=True):
        cut = best_threshold(choosing.rows(model), choosing.count, metrics, rules)
        if cut is None or held_out.score is None:
            findings.append(_unmet(model, f"No threshold gives {quoted(model.name)}", rules))
            continue
        called, cut = (held_out.score >= cut).astype(np.int8), model.as_given(cut)
        tuned = Model(f"{model.name} at {cut:g}", called)
        side = "from" if model.mirror is None else "at or below"
        request = Request(metrics, baselines=False)
        table = estimate(replace(measuring, models=(tuned,)), design, request)
        rows = {row["metric"]: row for row in table.iter_rows(named=True)}
        best_case = {rule: rows[rule.metric]["high" if rule.at_least else "low"] for rule in rules}
        if missed := [r for r, end in best_case.items() if end is not None and not r.holds(end)]:
            findings.append(_unmet(model, f"On other rows, {cut:g} no longer gives", missed))
        constraints = f" with {listing(map(str, rules))}" if rules else ""
        sentences.append(
            f"For the best {in_sentence(metrics[0])}{constraints}, "
            f"call {quoted(model.name)} positive {side} {cut:g}. On the "
            f"{counted(table['rows'][0], 'row')} that did not choose this, it gives "
            f"{listing(f'{in_sentence(m)} {with_interval(rows[m.name])}' for m in metrics)}."
            + _rival(evaluation, replace(measuring, models=(tuned,)), design, metrics[0])
        )
        tables.append(table.with_columns(threshold=pl.lit(cut), source=pl.lit(model.name)))
    return Evidence.checked(CODE, findings) + Evidence(sentences=sentences) + _tabled(tables)


def _rival(evaluation: Evaluation, tuned: Dataset, design: Design, goal: Metric) -> str:
    """What the best baseline achieves on the same rows."""
    table = estimate(tuned, design, Request([goal]))
    there = Evaluation(tuned, design, [goal], table, evaluation.options)
    if goal.one_sided or not (against := standing(there, tuned.models[0].name, goal)):
        return ""
    return f" There, {against.rival_name} gives {in_sentence(goal)} {figures(against.rival)[0]}."


def _tabled(tables: list[pl.DataFrame]) -> Evidence:
    if not tables:
        return Evidence()
    table = pl.concat(tables)
    note = pl.col("note").fill_null("on rows that did not choose the threshold")
    shown = ("threshold", "metric", "value", "low", "high", "rows")
    details = THRESHOLDS.of(table.select(pl.col("source").alias("model"), *shown))
    return details + Evidence(estimates=[table.with_columns(note)])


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
    if goal is None and evaluation.metric("value"):
        goal = "value"
    goal = goal or usual_goal(rules)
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
    cuts = _rounded(np.unique(cuts))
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


def _rounded(cuts: Array) -> Array:
    """Thresholds with few digits, which a person can type back in and get the same labels."""
    room = np.diff(cuts, prepend=cuts[0] - max(abs(cuts[0]), 1e-3))
    scale = 10.0 ** np.ceil(-np.log10(room.clip(min=1e-30)))
    return np.unique([float(f"{cut:g}") for cut in np.floor(cuts * scale) / scale])


def _unmet(model: Model, opening: str, rules: Sequence[Requirement]) -> Finding:
    wanted = listing(map(str, rules)) or "a defined value"
    advice = f"Loosen {mention('require')}, or improve the model."
    return Finding(CODE, "warning", f"{opening} {wanted}.", advice, [model.name])
