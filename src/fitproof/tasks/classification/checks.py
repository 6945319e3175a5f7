"""The checks of a classifier: mix-ups, calibration, missed classes and its own claims."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.design import Design
from fitproof.engine.diagnostics import (
    MISCALIBRATED,
    MIXED_UP,
    binned_rows,
    reads_all_rows,
    sound_models,
)
from fitproof.engine.estimate import means
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.standing import least_error, p_of
from fitproof.options import mention
from fitproof.results.findings import Check, Evidence, Finding, Severity
from fitproof.results.phrases import counted, listing, number, percent, quoted, some, with_interval
from fitproof.stats.arrays import divide, sample_rows
from fitproof.stats.false_alarms import EVALUATE
from fitproof.stats.intervals import wilson
from fitproof.stats.metrics.scores import CLIP, chance_of_outcome
from fitproof.stats.rows import Array, Groups, take, weighted
from fitproof.tasks.classification.distributions import confusion_matrix
from fitproof.tasks.consistency import INCONSISTENT, Claim, check_claims
from fitproof.tasks.mix_ups import (
    COPY_ADVICE,
    FEWEST_ROWS,
    Fault,
    constant_fault,
    mean_is_significant,
)

_FEWEST_PERFECT = 100  # rows, below which a good model may get every class right
_GAIN = 0.2  # in balanced accuracy, from renaming the classes
_LOW_AUC = 0.45

_RELATIVE_GAP = 0.1  # of the rarer class's rate
_CALIBRATION_ERROR = 0.02
_ENOUGH = 20_000  # rows to tell which way it leans

_FLATTERED, _MISSED = "unbalanced-classes", "missed-class"
_UNBALANCED = 0.7
_HARDLY, _SURELY = 0.05, 0.3  # a recall, and the high end of its interval
_MANY = 0.25  # of the classes

_UNLIKELY = 0.05
_MOST_CLASSES = 10


def constant(evaluation: Evaluation, model: Model) -> Fault | None:
    if model.score is None:
        label = evaluation.dataset.class_names[model.prediction[0]]
        return constant_fault(model.prediction, quoted(label))
    shown = number(model.score[0]) if model.score.ndim == 1 else "the same scores"
    return constant_fault(model.score, shown)


def inverted(evaluation: Evaluation, model: Model) -> Fault | None:
    dataset = evaluation.dataset
    auc = evaluation.overall(model.name, "roc_auc")
    if auc and auc["value"] < _LOW_AUC and p_of(auc, 0.5) < EVALUATE["predictions"]:
        negative, positive = map(quoted, dataset.class_names)
        option = mention("positive", dataset.task.classes[0])
        return (
            "error",
            f"ranks {negative} above {positive}: ROC AUC is {with_interval(auc)}, and turned round "
            f"it would be {number(1 - auc['value'])}.",
            f"If it is the score of {negative}, pass {option}; or check the labels.",
        )
    return None if model.ranking_only else _swapped(evaluation, model)


def _swapped(evaluation: Evaluation, model: Model) -> Fault | None:
    """Labels that would be right far more often under each other's names."""
    target, names = evaluation.dataset.target, evaluation.dataset.class_names
    count, codes = len(names), np.arange(len(names))
    cells = confusion_matrix(evaluation.dataset.rows(model))
    sizes = cells.sum(1)
    called = np.nan_to_num(divide(cells, sizes[:, None]))
    meant = called.argmax(0)
    meant = np.where(called[meant, codes] - called[codes, codes] >= _GAIN, meant, codes)
    if (meant == codes).all() or len(set(meant)) < count:
        return None
    gain = (meant[model.prediction] == target) * 1.0 - (model.prediction == target)
    gain = gain / sizes[target]
    if not mean_is_significant(evaluation, gain * sizes.sum(), count**2):
        return None
    pairs = (f"{quoted(names[c])} for {quoted(names[meant[c]])}" for c in codes[meant != codes])
    advice = "Check the order in which the classes were coded, in the model and in the target."
    return "error", f"has its classes mixed up: it tends to say {listing(pairs, 3)}.", advice


def equal(evaluation: Evaluation, model: Model) -> Fault | None:
    dataset = evaluation.dataset
    if model.ranking_only or (model.prediction != dataset.target).any():
        return None
    certain = model.score is not None and np.isin(model.score, (0, 1)).all()
    others = len(dataset) - np.bincount(dataset.target).max()
    if not certain and (len(dataset) < _FEWEST_PERFECT or others < FEWEST_ROWS):
        return None
    severity: Severity = "error" if certain or model.score is None else "warning"
    return severity, f"is right on every one of the {len(dataset):,} rows.", COPY_ADVICE


def calibration(evaluation: Evaluation) -> Evidence:
    dataset = evaluation.dataset
    models = [model for model in dataset.models if model.probabilistic]
    if not models:
        return Evidence.skipped(MISCALIBRATED, "there are no probabilities")
    level = EVALUATE["calibration"] / len(models)
    errors = [evaluation.overall(model.name, "calibration_error") for model in models]
    findings = [
        finding
        for model, error in zip(models, errors, strict=True)
        if (finding := _wrong_rate(evaluation, model, level) or _wrong_shape(dataset, model, error))
    ]
    if not findings and not any(error and error["low"] is not None for error in errors):
        return Evidence.skipped(MISCALIBRATED, "there is too little data")
    rates = [finding.message for finding in findings if finding.severity == "info"]
    return Evidence.checked(MISCALIBRATED, findings) + Evidence(sentences=rates)


def _wrong_rate(evaluation: Evaluation, model: Model, level: float) -> Finding | None:
    """A gap in this data is worth knowing, and one that would hold at other times a warning."""
    dataset, design = evaluation.dataset, evaluation.design
    if model.score is None or model.score.ndim > 1:
        return None
    predicted, observed = (
        float(np.average(values, weights=dataset.mass)) for values in (model.score, dataset.target)
    )
    if abs(predicted - observed) < _RELATIVE_GAP * min(observed, 1 - observed):
        return None
    if not _is_off(dataset, replace(design, dependence=None), model.score, level):
        return None
    lasting = not design.dependence or _is_off(dataset, design, model.score, level)
    message = (
        f"{quoted(model.name)} expects {percent(predicted)} of rows to be "
        f"{quoted(dataset.class_names[1])}, but {percent(observed) if observed else 'none'} are."
    )
    return Finding(
        MISCALIBRATED,
        "warning" if lasting else "info",
        message,
        "Recalibrate on recent data before you use the scores as probabilities or set a threshold."
        + ("" if lasting else " An unusual stretch of time could explain the gap."),
        columns=[model.name],
        evidence={"predicted": predicted, "observed": observed},
        headline=f"{message} Recalibrate it.",
    )


def _is_off(dataset: Dataset, design: Design, score: Array, level: float) -> bool:
    """Whether the mean probability differs from the observed rate beyond chance."""
    gap = means(dataset, design, {"": score - dataset.target}).row(0, named=True)
    (least,) = least_error(dataset, score, Groups.whole(len(dataset)))
    return gap["error"] is not None and p_of(gap | {"error": max(gap["error"], least)}) <= level


def _wrong_shape(dataset: Dataset, model: Model, error: Row | None) -> Finding | None:
    if error is None or (error["low"] or 0) < _CALIBRATION_ERROR:
        return None
    few = sample_rows(len(dataset), _ENOUGH)
    probabilities = class_probabilities(take(model.score, few))
    overconfidence = probabilities.max(0) - (probabilities.argmax(0) == dataset.target[few])
    lean = np.average(overconfidence, weights=take(dataset.mass, few)) / error["value"]
    how = "too sure of itself" if lean > 0.5 else "too cautious" if lean < -0.5 else "unreliable"
    return Finding(
        MISCALIBRATED,
        "warning",
        f"{quoted(model.name)} is {how}: its probabilities miss the observed rates by "
        f"{100 * error['value']:.1f} points on average.",
        "See the calibration chart, and recalibrate before you use the scores as probabilities.",
        columns=[model.name],
        evidence={key: error[key] for key in ("value", "low", "high")},
        headline=f"The probabilities of {quoted(model.name)} are off. Recalibrate them.",
    )


@reads_all_rows
def misleading_accuracy(evaluation: Evaluation) -> Evidence:
    if not evaluation.metric("accuracy"):
        return Evidence()
    majority = (evaluation.overall("majority class", "accuracy") or {"value": 0})["value"]
    if majority < _UNBALANCED:
        return Evidence(checks=[Check(_FLATTERED, "passed", "no class has 70% of the rows")])
    findings = (_flattered(evaluation, model, majority) for model in evaluation.dataset.models)
    return Evidence.checked(_FLATTERED, filter(None, findings))


def missed_classes(evaluation: Evaluation) -> Evidence:
    if not (models := sound_models(evaluation)):
        return Evidence.skipped(_MISSED, MIXED_UP)
    return Evidence.checked(_MISSED, filter(None, (_never_named(evaluation, m) for m in models)))


def _flattered(evaluation: Evaluation, model: Model, majority: float) -> Finding | None:
    """Accuracy flatters where one class gives most of it, and the model little of the rest."""
    accuracy, recall = (evaluation.overall(model.name, name) for name in ("accuracy", "recall"))
    if not accuracy or majority == 1 or 1 - accuracy["value"] < (1 - majority) / 2:
        return None
    name, grave = quoted(model.name), evaluation.primary.name == "accuracy"
    fault = f"Accuracy flatters {name}."
    if recall and recall["value"] < 0.5:
        share = f"only {percent(recall['value'])}" if recall["value"] else "none"
        fault = f"{name} finds {share} of the {quoted(evaluation.dataset.class_names[1])} rows."
        # A cut at 0.5 is no fault of a column of scores, until someone says that it is in use.
        chosen = any(getattr(evaluation.options, key, None) for key in ("threshold", "model"))
        in_use = chosen or model.threshold is None
        grave |= bool(in_use and recall["value"] <= _HARDLY and (recall["high"] or 1) <= _SURELY)
    elif recall and accuracy["value"] < majority and not grave:
        return None  # it gives up accuracy to find the positives
    advice = "Read balanced accuracy, or precision and recall, instead of accuracy."
    if model.threshold == 0.5:
        advice += f" {mention('tune', 'f1')} recommends a threshold."
    return Finding(
        _FLATTERED,
        "warning" if grave else "info",
        f"{fault} It is right on {percent(accuracy['value'])} of rows, and always naming the "
        f"largest class is right on {percent(majority)}.",
        advice,
        [model.name],
        evidence={"accuracy": accuracy["value"], "majority": majority},
        headline=f"{fault} Do not go by its accuracy.",
    )


def _never_named(evaluation: Evaluation, model: Model) -> Finding | None:
    dataset, right = evaluation.dataset, model.prediction == evaluation.dataset.target
    rows = np.bincount(dataset.target, dataset.count)
    present = np.flatnonzero(rows)
    hits = np.bincount(dataset.target, weighted(right * 1.0, dataset.count))
    recall = hits[present] / rows[present]
    missed = present[(recall <= _HARDLY) & (wilson(recall, rows[present])[1] <= _SURELY)]
    if not len(missed):
        return None
    names = [dataset.task.classes[at] for at in missed[np.argsort(-rows[missed], kind="stable")]]
    grave = len(missed) >= _MANY * len(present) and evaluation.primary.needs == "prediction"
    return Finding(
        _MISSED,
        "warning" if grave else "info",
        f"{quoted(model.name)} hardly ever gets {len(missed)} of the {len(present)} classes right: "
        f"{some(names)}. They are {percent(rows[missed].sum() / rows.sum())} of the rows.",
        "If they matter, weight them in training or collect more of them. Otherwise merge them.",
        [model.name],
        evidence={"classes": names[:100]},
        headline=f"{quoted(model.name)} hardly ever finds {some(names, 'or')}. "
        "Do not rely on it there.",
    )


def consistency(evaluation: Evaluation) -> Evidence:
    dataset, design = evaluation.once(binned_rows)
    claims = {m.name: list(_claims(dataset, m)) for m in dataset.models if m.probabilistic}
    if not claims:
        return Evidence.skipped(INCONSISTENT, "there are no probabilities")
    told = [name for finding in evaluation.once(calibration).findings for name in finding.columns]
    return check_claims(dataset, design, claims, "Recalibrate its probabilities", told)


def _claims(dataset: Dataset, model: Model) -> Iterator[Claim]:
    target, probabilities = dataset.target, class_probabilities(model.score)
    common = np.argsort(-np.bincount(target), kind="stable")[:_MOST_CLASSES]
    for code in [1] if dataset.task.has_positive else sorted(common):
        label = quoted(dataset.class_names[code])
        yield Claim(f"outcomes that are {label}", target == code, probabilities[code])
    wrong = target != probabilities.argmax(0)
    yield Claim("wrong first guesses", wrong, 1 - probabilities.max(0), safe=-1)
    unlikely = chance_of_outcome(dataset.rows(model)) < _UNLIKELY
    expected = (probabilities * (probabilities < _UNLIKELY)).sum(0)
    if expected.any() or unlikely.any():
        yield Claim(f"outcomes given under a {_UNLIKELY:.0%} chance", unlikely, expected, safe=-1)


def certain_and_wrong(evaluation: Evaluation) -> Iterator[Finding]:
    for model in evaluation.dataset.models:
        if model.score is None or not model.probabilistic:
            continue
        if model.score.min() >= CLIP and model.score.max() <= 1 - CLIP:
            continue
        clipped = int((chance_of_outcome(evaluation.dataset.rows(model)) < CLIP).sum())
        if clipped:
            yield Finding(
                "certain-and-wrong",
                "warning",
                f"{quoted(model.name)} gave a probability of 0 to what happened in "
                f"{counted(clipped, 'row')}. Log loss clips that to {CLIP:.1e}, and each such row "
                f"adds {-np.log(CLIP):.0f} to the total.",
                "Read the Brier score instead, or calibrate so that no outcome is ruled out.",
                columns=[model.name],
                evidence={"clipped_rows": clipped, "clip": CLIP},
                headline=f"{quoted(model.name)} rules out things that happen. Recalibrate it.",
            )


def class_probabilities(score: Array | None) -> Array:
    """Probabilities of shape (classes, rows), for a binary task too."""
    assert score is not None
    return np.stack([1 - score, score]) if score.ndim == 1 else score.T
