"""From what a model returns to a validated `Model`."""

from collections.abc import Iterable
from dataclasses import replace
from time import perf_counter

import numpy as np
import polars as pl

from fitproof.data.dataset import Model
from fitproof.data.encoding.predictions import model_from
from fitproof.data.labels import coder
from fitproof.errors import InputError
from fitproof.models.adapter import Adapter
from fitproof.models.frames import Frame, take_rows
from fitproof.results.phrases import quoted, some
from fitproof.stats.arrays import sample_rows
from fitproof.stats.rows import Array, Task

_PROBED = 500  # rows on which a classifier's own labels are compared with its scores


def predict(
    inputs: Frame,
    predictor: Adapter,
    task: Task,
    threshold: float | None = None,
    like: Model | None = None,
) -> tuple[Model, list[str]]:
    """Run a model on its inputs, with a note of each default that was applied."""
    started = perf_counter()
    values = predictor.scores(inputs)
    speed = len(values) / (perf_counter() - started)
    model, notes = as_model(values, predictor, task, threshold, like)
    model = replace(model, speed=speed, inputs=predictor.columns if predictor.inputs else None)
    if predictor.decide is None or model.score is None or threshold is not None:
        return model, notes

    def own_labels(frame: Frame) -> Array:
        return _labelled(predictor.labels(frame), predictor, task).prediction

    probed = _telling_rows(model)
    if np.array_equal(own_labels(take_rows(inputs, probed)), model.prediction[probed]):
        return replace(model, ranking_only=False), notes
    predictor.overrules = True
    notes = [note for note in notes if "positive" not in note and "highest" not in note]
    notes.append(f"The labels are those that {quoted(model.name)} itself predicts.")
    labels = own_labels(inputs)
    return replace(model, prediction=labels, threshold=None, ranking_only=False), notes


def predict_like(
    frames: Iterable[pl.DataFrame],
    predictor: Adapter,
    task: Task,
    like: Model,
    labels: bool = True,
) -> Model:
    """Predict more rows, given in parts, on the terms of earlier predictions.

    Without `labels`, those of a model that has scores may not be its own.
    """
    own = labels and predictor.overrules
    answers = [
        (predictor.scores(f), own and predictor.labels(f)) for f in map(predictor.restore, frames)
    ]
    values, decided = zip(*answers, strict=True)
    threshold = None if like.ranking_only else like.threshold
    model = as_model(np.concatenate(values), predictor, task, threshold, like)[0]
    if own:
        model = replace(
            model, prediction=_labelled(np.concatenate(decided), predictor, task).prediction
        )
    return replace(model, threshold=like.threshold, ranking_only=like.ranking_only)


def as_model(
    values: Array,
    predictor: Adapter,
    task: Task,
    threshold: float | None = None,
    like: Model | None = None,
) -> tuple[Model, list[str]]:
    """Read a model's outputs as numbers, labels or scores, as its earlier ones were, `like`."""
    name = predictor.name
    if task.kind == "regression":
        if values.ndim == 2 or predictor.classes:
            raise InputError(
                f"{quoted(name)} predicts classes or several numbers a row, but the task is "
                "regression. Check --target and --task."
            )
        return model_from(name, task, prediction=values)
    if like is None and not predictor.probabilistic:
        like = Model(name, values, values)  # margins, even if they happen to lie within 0 to 1
        threshold = 0.0 if threshold is None and task.kind == "binary" else threshold
    if values.ndim == 1 and task.kind == "multiclass" and not predictor.probabilistic:
        values = np.column_stack([-values, values])  # it was trained on two of the classes
    if values.ndim == 2:
        by_class = dict(zip(_classes(predictor, task, values.shape[1]), values.T, strict=True))
        for label in unknown_classes(predictor, task):
            by_class[label] = np.full(len(values), min(2 * values.min(), 0.0))
        return model_from(name, task, class_scores=by_class, threshold=threshold, like=like)
    if not _are_scores(values, predictor, task, like):
        return _labelled(values, predictor, task), []
    if _scores_negative(predictor, task):
        values = 1 - values if predictor.probabilistic else -values
    return model_from(name, task, score=values, threshold=threshold, like=like)


def _scores_negative(predictor: Adapter, task: Task) -> bool:
    """Whether a single score is that of the class which the task calls negative."""
    code = coder(task.classes)
    numbered = min(code(0), code(1)) >= 0 or len(predictor.order) == 2
    if predictor.classes or (predictor.scores_one and numbered):
        return code(_classes(predictor, task, 2)[1]) == 0
    return False


def unknown_classes(predictor: Adapter, task: Task) -> list[str]:
    """Those of the outcome that the model was trained without. It gives them no chance."""
    if task.kind != "multiclass" or not 0 < len(predictor.classes) < len(task.classes):
        return []
    code = coder(predictor.classes)
    return [label for label in task.classes if code(label) < 0]


def _are_scores(values: Array, predictor: Adapter, task: Task, like: Model | None) -> bool:
    if like is not None:
        return like.score is not None
    if task.kind != "binary" or values.dtype.kind not in "fiu":
        return False
    if predictor.classes and (predictor.decide or values.dtype.kind != "f"):
        return predictor.decide is not None
    code = coder(task.classes)
    return any(code(value) < 0 for value in np.unique(values)[:3].tolist())


def _labelled(labels: Array, predictor: Adapter, task: Task) -> Model:
    if predictor.classes and labels.dtype.kind in "iu":
        named = _classes(predictor, task, len(predictor.classes))
        labels = labels if named == predictor.classes else np.array(named)[labels]
    elif predictor.scores_one and np.isin(labels, range(len(predictor.order))).all():
        labels = np.array(_classes(predictor, task, len(predictor.order)))[labels.astype(int)]
    return model_from(predictor.name, task, prediction=labels)[0]


def _classes(predictor: Adapter, task: Task, count: int) -> tuple[str, ...]:
    """The class of each score. Positions count only where --classes gives them a meaning."""
    own, code = predictor.classes or tuple(map(str, range(count))), coder(task.classes)
    if len(own) == count == len(task.classes):
        if min(map(code, own)) >= 0:
            return own
        if len(predictor.order) == count and own == tuple(map(str, range(count))):
            return predictor.order
    elif len(own) == count and min(map(code, own)) >= 0 and predictor.classes:
        return own
    has = f"has the classes {some(own)}" if predictor.classes else f"returns {count} columns"
    raise InputError(
        f"{quoted(predictor.name)} {has}, but the outcome's classes are {some(task.classes)}. "
        "If it numbers them from 0, list them in its order with --classes."
    )


def _telling_rows(model: Model) -> Array:
    """The closest calls and a sample, where another rule for labels would show."""
    assert model.score is not None
    score = model.score
    margin = np.abs(score - (model.threshold or 0)) if score.ndim == 1 else score.max(1)
    closest = np.argpartition(margin, min(_PROBED, len(score) - 1))[:_PROBED]
    return np.union1d(closest, np.arange(len(score))[sample_rows(len(score), _PROBED)])
