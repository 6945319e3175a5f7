"""A threshold for each label, chosen on one half of the data and measured on the other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.conditions import Requirement
from fitproof.data.dataset import Dataset, Model
from fitproof.engine.diagnostics import Tuning
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.methods import FEWEST_EVENTS
from fitproof.engine.standing import in_sentence
from fitproof.errors import InputError
from fitproof.options import group_of, mention
from fitproof.report import tables
from fitproof.report.document import Section
from fitproof.results.estimates import one, pick
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import counted, listing, quoted, some, with_interval
from fitproof.results.result import Result
from fitproof.stats.metrics import Metric, find
from fitproof.stats.rows import Array, Rows, weighted
from fitproof.tasks.classification import thresholds as binary

THRESHOLDS = DetailTable("label_thresholds", {"class": pl.String, **binary.THRESHOLDS.schema})


def recommend_thresholds(evaluation: Evaluation) -> Evidence:
    tuning, task = group_of(evaluation.options, Tuning), evaluation.dataset.task
    if not (tuning.tune or tuning.require):
        return Evidence()
    rules = [binary.parse_rule(text) for text in tuning.require]
    goal = (tuning.tune or binary.usual_goal(rules)).lower().removesuffix("_macro")
    names = list(dict.fromkeys([goal, *(rule.metric for rule in rules), "precision", "recall"]))
    averages = [task.metric(f"{name}_macro") for name in names]
    scored = tuple(model for model in evaluation.dataset.models if model.score is not None)
    if not (scored and all(metric and metric.needs == "prediction" for metric in averages)):
        raise InputError(
            "--tune and --require take one label's metric, such as f1, and need --class-scores."
        )
    dataset = replace(evaluation.dataset, models=scored, baselines=(), features=pl.DataFrame())
    choosing, measuring, design = binary.halves(dataset, evaluation.design, evaluation.options.seed)
    if not len(choosing) or not len(measuring):
        return Evidence.skipped(binary.CODE, "too few rows to choose on some and measure on others")
    shown = list(filter(None, [*averages, task.metric(f"{goal}_micro")]))
    findings, sentences, frames = [], [], []
    for model, held_out in zip(choosing.models, measuring.models, strict=True):
        cuts = _cuts(choosing, model, [*map(find, names)], rules)
        called = np.where(np.isnan(cuts), held_out.prediction, held_out.score >= cuts)
        tuned = Model(f"{model.name}, tuned", called.astype(np.int8))
        both = replace(measuring, models=(tuned,), baselines=(held_out,))
        table = estimate(both, design, Request(shown, baselines=False, classwise=True))
        each = pick(table, model=tuned.name, class_=...)
        threshold = pl.col("class").replace_strict(task.classes, cuts).fill_nan(None)
        frames.append(each.with_columns(threshold=threshold, model=pl.lit(model.name)))
        gains = (
            f"{in_sentence(metric)} by {with_interval(gain)}"
            for metric in (shown[0], shown[-1])
            if (gain := one(table, against=model.name, metric=metric.name))
        )
        sentences.append(
            f"A threshold for each label of {quoted(model.name)} would change "
            f"{listing(gains) or 'no defined value'}, as measured on "
            f"{counted(table['rows'][0], 'row')} that took no part in choosing them."
        )
        if unmet := _unmet(frames[-1], rules):
            wanted = f"{listing(map(str, rules))} for {some(unmet, 'or')}"
            message = f"No threshold gives {quoted(model.name)} {wanted}."
            advice = f"Loosen {mention('require')}, or collect more rows of those labels."
            findings.append(Finding(binary.CODE, "warning", message, advice, [model.name]))
    details = THRESHOLDS.of(pl.concat(frames).select(THRESHOLDS.schema.keys()))
    return Evidence.checked(binary.CODE, findings) + details + Evidence(sentences=sentences)


def threshold_section(result: Result) -> Section:
    if (tuned := THRESHOLDS.get(result)) is None:
        return Section("Recommended thresholds")
    cuts = pl.Series(["unchanged" if cut is None else f"{cut:g}" for cut in tuned["threshold"]])
    tuned = tuned.with_columns(threshold=cuts)
    table = tables.crosstab(tuned, ["model", "class", "threshold"], "metric")
    intro = "Chosen on one half of the data, and measured on the other. A rare label keeps its own."
    return Section("Recommended thresholds", [table], main=True, intro=intro)


def _cuts(
    dataset: Dataset, model: Model, metrics: Sequence[Metric], rules: Sequence[Requirement]
) -> Array:
    """Each label's best threshold, or NaN where it has too few rows or none meets the rules."""
    assert model.score is not None
    cuts = np.full(len(dataset.task.classes), np.nan)
    for at, (target, score) in enumerate(zip(dataset.target.T, model.score.T, strict=True)):
        if weighted(target, dataset.count).sum() >= FEWEST_EVENTS:
            rows = Rows(target, target, score, dataset.mass, classes=("without", "with"))
            cuts[at] = binary.best_threshold(rows, dataset.count, metrics, rules)
    return cuts


def _unmet(tuned: pl.DataFrame, rules: Sequence[Requirement]) -> list[str]:
    """The labels without a threshold, and those whose threshold clearly fails on the other rows."""
    labels = {
        row["class"]
        for rule in rules
        for row in tuned.filter(metric=rule.metric).iter_rows(named=True)
        for end in [row["high" if rule.at_least else "low"]]
        if row["threshold"] is None or (end is not None and not rule.holds(end))
    }
    return sorted(labels)
