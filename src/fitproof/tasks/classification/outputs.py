"""From a classifier's raw labels and scores to a validated `Model`."""

from dataclasses import replace

import numpy as np

from fitproof.data.cells import Cells
from fitproof.data.dataset import Model
from fitproof.data.labels import coder, encode
from fitproof.data.roles.layout import Outputs
from fitproof.data.task import Task
from fitproof.errors import InputError
from fitproof.options import mention
from fitproof.results.phrases import number, quoted, some
from fitproof.stats.arrays import highest
from fitproof.stats.rows import Array
from fitproof.tasks.classification.classes import check_scored

_OVERSHOOT = 1e-6  # how far float32 arithmetic can take a probability past 0 or 1


def read_classifier(
    cells: Cells,
    outputs: Outputs,
    task: Task,
    threshold: float | None,
    like: Model | None,
    beside: Model | None,
    falling: bool = False,
) -> Model:
    """One classifier's labels and scores.

    The threshold is meant for the candidate that it stands `beside`: it is not applied to scores
    of another scale. A `falling` score is low for the positive class.
    """
    binary, labels = task.has_positive, None
    if outputs.prediction is not None:
        labels = encode(cells, outputs.prediction, task)
        if not outputs.scores:
            return Model(outputs.name, labels)
    if outputs.score and not binary:
        raise InputError(f"{quoted(outputs.name)} gives scores that do not fit a multiclass task.")
    score = cells.decimals(outputs.score) if outputs.score else _by_class(cells, outputs, task)
    score, probabilistic = on_scale(cells, outputs, score, like)
    if score.ndim == 2 and probabilistic:
        _check_sums(cells, outputs, score)
    if score.ndim == 2 and binary:
        score = score[:, 1].copy() if probabilistic else score[:, 1] - score[:, 0]
    if labels is not None:
        return _mirrored(Model(outputs.name, labels, score, probabilistic), falling)
    if not binary:
        cells.notes.append("The predicted label is the class with the highest score.")
        return Model(outputs.name, highest(score).astype(np.int16), score, probabilistic)
    return decided(cells, outputs, score, probabilistic, threshold, like, beside, falling)


def decided(
    cells: Cells,
    outputs: Outputs,
    score: Array,
    probabilistic: bool,
    threshold: float | None,
    like: Model | None,
    beside: Model | None,
    falling: bool = False,
) -> Model:
    """The model that says yes wherever a score reaches the threshold."""
    if beside and beside.score is not None and beside.probabilistic != probabilistic:
        threshold = None
    guessed = threshold is None and not probabilistic
    if like and like.threshold is not None:
        threshold = round(like.as_given(like.threshold), 15) if falling else like.threshold
    threshold = _threshold(cells, outputs.name, score, probabilistic, threshold, falling)
    if (stored := cells.precision(outputs.scores[-1])) is not np.float64:
        with np.errstate(over="ignore"):  # a score that was stored as the threshold equals it
            score = np.where(score.astype(stored) == stored(threshold), threshold, score)
    called = (score <= threshold if falling else score >= threshold).view(np.int8)
    model = Model(outputs.name, called, score, probabilistic, threshold, ranking_only=guessed)
    return _mirrored(model, falling)


def _mirrored(model: Model, falling: bool) -> Model:
    """The model with scores that rise with the positive class, whichever way the given ones run."""
    mirror = float(model.probabilistic) if falling else None
    turned = replace(model, mirror=mirror).as_given
    threshold = None if model.threshold is None else turned(model.threshold)
    return replace(model, score=turned(model.score), threshold=threshold, mirror=mirror)


def _by_class(cells: Cells, outputs: Outputs, task: Task) -> Array:
    """Class scores with their columns in the order of the classes."""
    check_scored(outputs, classes := task.classes)
    if len(outputs.classes) != len(classes):
        raise InputError(
            f"{quoted(outputs.name)} has scores for {some(outputs.classes)}, but the classes are "
            f"{some(classes)}. Give one column for each."
        )
    codes = list(map(coder(classes), outputs.classes))
    return np.stack([cells.decimals(outputs.class_scores[at]) for at in np.argsort(codes)]).T


def on_scale(
    cells: Cells, outputs: Outputs, score: Array, like: Model | None
) -> tuple[Array, bool]:
    """The scores, and whether they are probabilities."""
    low, high = score.min(), score.max()
    within = bool(low >= -_OVERSHOOT and high <= 1 + _OVERSHOOT)
    if like is not None and like.score is not None:
        if not like.probabilistic:
            return score, False
        for column in () if within else outputs.scores:
            wrong = np.abs(cells.numbers(column) - 0.5) > 0.5 + _OVERSHOOT
            cells.refuse(column, wrong, "It held probabilities before: keep it from 0 to 1.")
    if not within:
        cells.notes.append(
            f"{quoted(outputs.name)} runs from {number(low)} to {number(high)}, so it is read as "
            "a ranking and not as probabilities: there is no log loss, Brier score or calibration."
        )
    return score.clip(0, 1) if within and (low < 0 or high > 1) else score, within


def _check_sums(cells: Cells, outputs: Outputs, score: Array) -> None:
    """Accept what rounding explains. Nothing is rescaled."""
    sums = score @ np.ones(score.shape[1])
    wrong = np.abs(sums - 1) > 0.005  # half precision
    if not wrong.any():
        return
    doubtful = score[wrong]
    for decimals in (2, 3, 4):
        if np.allclose(doubtful, doubtful.round(decimals), rtol=0, atol=1e-7):
            wrong &= np.abs(sums - 1) > min(score.shape[1] * 0.5 / 10**decimals, 0.08) + 1e-6
            break
    if wrong.any():
        raise InputError(
            f"The probabilities in {some(outputs.class_scores)} sum to {sums[wrong.argmax()]:.4g} "
            f"at {cells.where(wrong)}, not 1. Add the column of any class that is missing, or "
            "divide each row by its sum."
        )


def _threshold(
    cells: Cells, name: str, score: Array, probabilistic: bool, given: float | None, falling: bool
) -> float:
    if given is not None and not (0 <= given <= 1 if probabilistic else np.isfinite(given)):
        scale = "a probability, from 0 to 1" if probabilistic else "a finite score"
        raise InputError(f"--threshold is {given:g}, but {quoted(name)} needs {scale}.")
    if given is not None or probabilistic:
        threshold = 0.5 if given is None else given
        side = "less" if falling else "more"
        cells.notes.append(f"A score of {threshold:.10g} or {side} is called positive.")
        return threshold
    signed = score.min() < 0 < score.max()  # as logits and margins are
    threshold = 0.0 if signed else float(np.median(score))
    cells.notes.append(
        f"Where a label is needed, {quoted(name)} calls a row positive "
        f"{'up to' if falling else 'from'} "
        f"{'0' if signed else f'its median, {number(threshold)}'}; choose with "
        f"{mention('threshold')}."
    )
    return threshold
