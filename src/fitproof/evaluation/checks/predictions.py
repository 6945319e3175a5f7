"""Are the predictions what they are said to be?"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fitproof.data.dataset import Model
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.means import means
from fitproof.engine.significance import p_of
from fitproof.evaluation.checks import check
from fitproof.results.findings import Evidence, Finding, Severity
from fitproof.results.phrases import counted, listing, number, percent, quoted, with_interval
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array
from fitproof.stats.separation import is_copy

Fault = tuple[Severity, str, str]  # with what follows the model's name, and the advice

_FEWEST_ROWS = 20
_FEWEST_PERFECT = 100  # rows, below which a good model may get every class right
_SIGNIFICANCE = 0.001
_GAIN = 0.2  # in balanced accuracy from renaming the classes, or a correlation below zero
_LOW_AUC = 0.45
MIXED_UP = "the predictions are at fault as a whole"


@check
def predictions(evaluation: Evaluation) -> Evidence:
    dataset = evaluation.dataset
    tests: dict[str, Callable[[Evaluation, Model], Fault | None]] = {
        "constant-predictions": _constant,
        "inverted-predictions": _inverted,
        "predictions-equal-target": _equal,
    }
    if dataset.task.kind == "regression":
        tests["predictions-out-of-range"] = _out_of_range
    evidence = Evidence()
    rows = len(dataset) if dataset.count is None else dataset.count.sum()
    few, flat = rows < _FEWEST_ROWS, not np.ptp(dataset.target)
    for code, test in tests.items():
        if few or flat:
            reason = f"fewer than {_FEWEST_ROWS} rows" if few else "the target has one value"
            evidence += Evidence.skipped(code, reason)
            continue
        found = [
            Finding(code, fault[0], f"{quoted(model.name)} {fault[1]}", fault[2], [model.name])
            for model in dataset.models
            if (fault := test(evaluation, model))
        ]
        evidence += Evidence.checked(code, found)
    return evidence


def sound_models(evaluation: Evaluation) -> list[Model]:
    """Those with no mix-up. Finer faults in the others would only hide the cause."""
    findings = evaluation.once(predictions).findings
    mixed_up = {found.columns[0] for found in findings if found.severity == "error"}
    return [model for model in evaluation.dataset.models if model.name not in mixed_up]


def _constant(evaluation: Evaluation, model: Model) -> Fault | None:
    output = model.prediction if model.score is None else model.score
    classes = evaluation.dataset.task.classes
    if any((part != output[0]).any() for part in (output[:100], output)):
        return None
    if output.ndim == 2:
        value = "the same scores"
    else:
        value = quoted(classes[output[0]]) if classes and model.score is None else number(output[0])
    advice = "Check that the model got its inputs, and that this is the right column."
    return "error", f"gives {value} for every row.", advice


def _inverted(evaluation: Evaluation, model: Model) -> Fault | None:
    dataset = evaluation.dataset
    if dataset.task.kind == "regression":
        return _opposed(evaluation, model)
    auc = evaluation.overall(model.name, "roc_auc")
    if auc and auc["value"] < _LOW_AUC and p_of(auc, 0.5) < _SIGNIFICANCE:
        negative, positive = map(quoted, dataset.task.classes)
        return (
            "error",
            f"ranks {negative} above {positive}: ROC AUC is {with_interval(auc)}, well under the "
            f"0.5 of guessing. Turned round it would be {number(1 - auc['value'])}.",
            f"If it is the score of {negative}, pass --positive {negative}; or check the labels.",
        )
    return None if model.ranking_only else _swapped(evaluation, model)


def _mean_is_shown(evaluation: Evaluation, values: Array, tests: int = 1) -> bool:
    mean = means(evaluation.dataset, evaluation.design, {"": values}).row(0, named=True)
    return p_of(mean) * tests < _SIGNIFICANCE


def _opposed(evaluation: Evaluation, model: Model) -> Fault | None:
    mean = partial(np.average, weights=evaluation.dataset.mass)
    target, prediction = (x - mean(x) for x in (evaluation.dataset.target, model.prediction))
    scale = np.sqrt(mean(target**2)) * np.sqrt(mean(prediction**2))
    if not (correlation := float(divide(mean(target * prediction), scale))) < -_GAIN:
        return None
    above, called_above = np.sign(target), np.sign(prediction)
    if not _mean_is_shown(evaluation, above * called_above - mean(above) * mean(called_above)):
        return None
    message = f"falls as the outcome rises: their correlation is {correlation:.2f}."
    return "error", message, "Look for a flipped sign, or for rows that were sorted differently."


def _swapped(evaluation: Evaluation, model: Model) -> Fault | None:
    """Labels that would be right far more often under each other's names."""
    target, names = evaluation.dataset.target, evaluation.dataset.task.classes
    count, own = len(names), np.arange(len(names))
    pair = target.astype(np.intp) * count + model.prediction
    cells = np.bincount(pair, evaluation.dataset.mass, count**2)
    sizes = cells.reshape(count, count).sum(1)
    called = np.nan_to_num(divide(cells.reshape(count, count), sizes[:, None]))
    meant = called.argmax(0)
    meant = np.where(called[meant, own] - called[own, own] >= _GAIN, meant, own)
    if (meant == own).all() or len(set(meant)) < count:
        return None
    gain = (meant[model.prediction] == target) * 1.0 - (model.prediction == target)
    gain = gain / sizes[target]
    if not _mean_is_shown(evaluation, gain * sizes.sum(), count**2):
        return None
    pairs = (f"{quoted(names[c])} for {quoted(names[meant[c]])}" for c in own[meant != own])
    advice = "Check the order in which the classes were coded, in the model and in the target."
    return "error", f"has its classes mixed up: it tends to say {listing(pairs, 3)}.", advice


def _equal(evaluation: Evaluation, model: Model) -> Fault | None:
    dataset = evaluation.dataset
    advice = "Check that this is the right column, and that the model never saw these outcomes."
    if dataset.task.kind == "regression":
        parts = (slice(0, None, max(len(dataset) // 1000, 1)), slice(None))
        if all(is_copy(model.prediction[at], dataset.target[at], 0.98) for at in parts):
            return "error", "is a copy of the outcome, which no real model is.", advice
        return None
    if model.ranking_only or (model.prediction != dataset.target).any():
        return None
    certain = model.score is not None and np.isin(model.score, (0, 1)).all()
    others = len(dataset) - np.bincount(dataset.target).max()
    if not certain and (len(dataset) < _FEWEST_PERFECT or others < _FEWEST_ROWS):
        return None
    severity: Severity = "error" if certain or model.score is None else "warning"
    return severity, f"is right on every one of the {len(dataset):,} rows.", advice


def _out_of_range(evaluation: Evaluation, model: Model) -> Fault | None:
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
