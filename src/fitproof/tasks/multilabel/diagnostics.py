"""The labels that a model misses or confuses, and a threshold for each."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.task import Loss
from fitproof.engine.diagnostics import CLASS_SHARES, Analysis, Diagnostics, Difficulty
from fitproof.engine.evaluation import Evaluation
from fitproof.options import mention
from fitproof.report import charts, tables
from fitproof.report.charts import Axis
from fitproof.report.details import apart
from fitproof.report.document import Block, Chart, Section
from fitproof.results.estimates import pick
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import counted, percent, quoted, some
from fitproof.results.result import Result
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array, weighted
from fitproof.tasks.classification.task import Binary
from fitproof.tasks.mix_ups import COPY_ADVICE, Fault, find_faults
from fitproof.tasks.multilabel.task import Multilabel
from fitproof.tasks.multilabel.thresholds import recommend_thresholds, threshold_section

SWAPS = DetailTable(
    "confused_labels",
    dict.fromkeys(("model", "missed", "given"), pl.String)
    | dict.fromkeys(("rows", "share_of_label"), pl.Float64),
)

_MISSED, _UNUSED = "missed-class", "unused-label"
_HARDLY, _SURELY = 0.05, 0.3  # a recall, and the high end of its interval
_FEWEST_ROWS, _MOST_PAIRS, _MOST_LABELS = 30, 30, 30


class LabelDiagnostics(Diagnostics, task=Multilabel):
    def mix_ups(self, evaluation: Evaluation) -> Evidence:
        tests = {"constant-predictions": _unscored, "predictions-equal-target": _copied}
        return find_faults(evaluation, tests)

    def checks(self) -> Mapping[str, Analysis]:
        return {"label recall": missed_labels}

    def describe(self, evaluation: Evaluation) -> Evidence:
        dataset = evaluation.dataset
        if not (models := [model for model in dataset.models if not model.ranking_only]):
            return Evidence()
        shares = pl.concat(_shares(dataset, model) for model in models)
        return CLASS_SHARES.of(shares) + SWAPS.of(pl.concat(_swaps(dataset, m) for m in models))

    def tune(self, evaluation: Evaluation) -> Evidence:
        return recommend_thresholds(evaluation)

    def single_outcomes(self, dataset: Dataset) -> Iterator[Dataset]:
        for at in np.argsort(-(dataset.target == 1).sum(0), kind="stable")[:_MOST_LABELS]:
            label, column = self.task.classes[at], np.s_[:, at]
            models = tuple(
                Model(m.name, m.prediction[column], None if m.score is None else m.score[column])
                for m in dataset.models
            )
            one = replace(dataset, task=Binary(classes=(f"no {label}", label)), models=models)
            yield replace(one, target=one.target[column], columns=one.columns | {"target": label})

    @classmethod
    def leading_sections(cls, result: Result) -> list[Section]:
        return [threshold_section(result)]

    @classmethod
    def sections(cls, result: Result) -> list[Section]:
        charted = CLASS_SHARES, partial(_label_charts, result)
        intro = "Which labels are missed, and what is given instead."
        return [Section("Labels", apart(result, charted, (SWAPS, _swap_blocks)), intro=intro)]

    def difficulty(self, loss: Loss, model: Model) -> Difficulty:
        score = loss.rows.score
        if score is None or not model.probabilistic:
            return Difficulty()
        expected = np.abs(loss.rows.prediction - score).sum(1), (score * (1 - score)).sum(1)
        return Difficulty(expected, stated=True)

    def outcome_column(self, dataset: Dataset, index: Array) -> pl.Series:
        return self._as_text("actual", dataset.target[index])

    def output_columns(self, model: Model) -> list[pl.Series]:
        return [] if model.ranking_only else [self._as_text("predicted", model.prediction)]

    def _as_text(self, name: str, matrix: Array) -> pl.Series:
        labels = np.array(self.task.classes)
        return pl.Series(name, ["|".join(labels[row == 1]) for row in matrix], pl.String)


def missed_labels(evaluation: Evaluation) -> Evidence:
    """Labels that are hardly ever found, and common ones that never are."""
    missed, unused = [], []
    chosen = getattr(evaluation.options, "threshold", None) is not None
    for model in evaluation.dataset.models:
        name = quoted(model.name)
        recall = pick(evaluation.estimates, model=model.name, metric="recall", class_=...)
        recall = recall.filter(pl.col("value") <= _HARDLY, pl.col("high") <= _SURELY)
        if labels := recall["class"].to_list():
            fault = f"{name} nearly always misses {counted(len(labels), 'label')}, {some(labels)}"
            message = f"{fault}: it finds {_HARDLY:.0%} or less of the rows that should have one."
            advice = "Weight them in training, collect more of them, or merge them."
            if model.threshold is not None:
                advice += f" {mention('tune', 'f1')} recommends a threshold for each label."
            finding = Finding(_MISSED, "warning", message, advice, [model.name])
            headline = f"{fault}. Do not rely on it there."
            missed.append(replace(finding, evidence={"classes": labels}, headline=headline))
        labels = recall.filter(pl.col("high") <= _HARDLY, value=0)["class"].to_list()
        if labels and (chosen or model.threshold is None):  # a default cut may not be in use
            message = f"{name} never finds {some(labels, 'or')}, though many rows should have it."
            advice = "Check that the model was trained on those labels, and can give them."
            unused.append(Finding(_UNUSED, "warning", message, advice, [model.name]))
    return Evidence.checked(_MISSED, missed) + Evidence.checked(_UNUSED, unused)


def _unscored(evaluation: Evaluation, model: Model) -> Fault | None:
    """Labels that some rows have and some lack, and whose score never varies."""
    dataset = evaluation.dataset
    if model.score is None or len(dataset) < _FEWEST_ROWS:
        return None
    dead = (np.ptp(model.score, axis=0) == 0) & (np.ptp(dataset.target, axis=0) > 0)
    if not (labels := [dataset.task.classes[at] for at in np.flatnonzero(dead)]):
        return None
    advice = "Check those columns, and that the model was trained on these labels."
    return "error", f"gives every row the same score for {some(labels)}.", advice


def _copied(evaluation: Evaluation, model: Model) -> Fault | None:
    target = evaluation.dataset.target
    if (model.prediction != target).any() or (target != target[0]).any(1).sum() < _FEWEST_ROWS:
        return None
    return "error", "gets every label of every row right, as if it saw the answers.", COPY_ADVICE


def _shares(dataset: Dataset, model: Model) -> pl.DataFrame:
    sides = {"actual": dataset.target, "predicted": model.prediction}
    shares = {name: np.average(side, 0, dataset.mass) for name, side in sides.items()}
    return pl.DataFrame({"model": model.name, "class": dataset.task.classes} | shares)


def _swaps(dataset: Dataset, model: Model) -> pl.DataFrame:
    """The commonest pairs of a label that was missed and one that the same row wrongly got."""
    missed, given = dataset.target > model.prediction, dataset.target < model.prediction
    both = np.flatnonzero(missed.any(1) & given.any(1))
    mass = np.ones(len(dataset)) if dataset.mass is None else dataset.mass
    rows = weighted(missed[both].T, mass[both]) @ given[both]
    top = np.argsort(-rows, axis=None, kind="stable")[:_MOST_PAIRS]
    lost, instead = np.unravel_index(top, rows.shape)
    names, support = np.array(dataset.task.classes), np.einsum("i,ij->j", mass, dataset.target)
    pairs = {"missed": names[lost], "given": names[instead], "rows": rows[lost, instead]}
    shares = {"share_of_label": divide(rows[lost, instead], support[lost])}
    return pl.DataFrame({"model": model.name} | pairs | shares).filter(pl.col("rows") > 0)


def _label_charts(result: Result, shares: pl.DataFrame) -> Iterator[Block]:
    largest = shares.sort("actual", descending=True).head(_MOST_LABELS)
    long = largest.unpivot(["actual", "predicted"], index="class", value_name="share")
    share = Axis("share", "Share of rows", percent=True)
    spec = charts.bars(long, "class", share, series="variable", muted=["actual"])
    caption = "A short bar beside a long one is a label that is held back."
    yield Chart("Predicted and actual labels", spec, caption)
    each = pick(result.estimates, model=shares["model"][0], class_=...)
    points = each.pivot("metric", index="class", values="value").rename({"class": "label"})
    names = ["recall", "precision"]
    x, y = (Axis(name, name.title(), percent=True, domain=(0, 1)) for name in names)
    spec = charts.scatter(points.drop_nulls(names), x, y, diagonal=True, tips=["label"])
    caption = "A point for each predicted label. Above the diagonal, a lower threshold may help."
    yield Chart("Precision and recall of each label", spec, caption)


def _swap_blocks(swaps: pl.DataFrame) -> Iterator[Block]:
    title = "Share of the missed label's rows"
    share = Axis("share_of_label", title, percent=True)
    spec = charts.heatmap(swaps, Axis("given", "Wrongly given"), Axis("missed", "Missed"), share)
    yield Chart("Confused labels", spec, "The commonest pairs of mistakes in one row.", wide=True)
    header = {"missed": "Missed", "given": "Wrongly given", "rows": "Rows", "share_of_label": title}
    formats: dict[str, tables.Format] = {"rows": tables.amount, "share_of_label": percent}
    yield tables.from_frame(swaps.head(8), header, formats, title="Most confused pairs", labels=2)
