"""Does a good total hide classes that the model misses?"""

import numpy as np

from fitproof.data.dataset import Model
from fitproof.engine.evaluation import Evaluation
from fitproof.evaluation.checks import check
from fitproof.evaluation.checks.predictions import MIXED_UP, sound_models
from fitproof.results.findings import Check, Evidence, Finding
from fitproof.results.phrases import percent, quoted, some
from fitproof.stats.intervals import wilson
from fitproof.stats.rows import weighted

_FLATTERED, _MISSED = "unbalanced-classes", "missed-class"
_UNBALANCED = 0.7
_HARDLY, _SURELY = 0.05, 0.3  # a recall, and the high end of its interval
_MANY = 0.25  # of the classes


@check
def misleading_accuracy(evaluation: Evaluation) -> Evidence:
    if not evaluation.metric("accuracy"):
        return Evidence()
    majority = (evaluation.overall("majority class", "accuracy") or {"value": 0})["value"]
    if majority < _UNBALANCED:
        return Evidence(checks=[Check(_FLATTERED, "passed", "no class has 70% of the rows")])
    found = (_flattered(evaluation, model, majority) for model in evaluation.dataset.models)
    return Evidence.checked(_FLATTERED, filter(None, found))


@check
def missed_classes(evaluation: Evaluation) -> Evidence:
    if evaluation.dataset.task.kind != "multiclass":
        return Evidence()
    if not (models := sound_models(evaluation)):
        return Evidence.skipped(_MISSED, MIXED_UP)
    return Evidence.checked(_MISSED, filter(None, (_never_named(evaluation, m) for m in models)))


def _flattered(evaluation: Evaluation, model: Model, majority: float) -> Finding | None:
    """Accuracy flatters where one class gives most of it, and the model little of the rest."""
    own, recall = (evaluation.overall(model.name, name) for name in ("accuracy", "recall"))
    if not own or majority == 1 or 1 - own["value"] < (1 - majority) / 2:
        return None
    name, grave = quoted(model.name), evaluation.primary.name == "accuracy"
    both = (
        f"right on {percent(own['value'])} of rows, and always naming the largest class is right "
        f"on {percent(majority)}."
    )
    message = f"Accuracy misleads here: {name} is {both}"
    if recall and recall["value"] < 0.5:
        message = f"{name} finds only {percent(recall['value'])} of the positive rows. It is {both}"
        # A cut at 0.5 is no fault of a column of scores, until someone says that it is in use.
        chosen = any(getattr(evaluation.options, key, None) for key in ("threshold", "model"))
        in_use = chosen or model.threshold is None
        grave |= bool(in_use and recall["value"] <= _HARDLY and (recall["high"] or 1) <= _SURELY)
    advice = "Read balanced accuracy, or precision and recall, instead of accuracy."
    return Finding(
        _FLATTERED,
        "warning" if grave else "info",
        message,
        advice + " --tune f1 recommends a threshold." * (model.threshold == 0.5),
        [model.name],
        evidence={"accuracy": own["value"], "majority": majority},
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
    )
