"""Does a good total hide classes that the model misses?"""

from collections.abc import Iterator

import numpy as np

from fitproof.analyses.checks import check
from fitproof.analyses.checks.predictions import MIXED_UP, sound_models
from fitproof.analyses.evaluation import Evaluation
from fitproof.data.dataset import Model
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import percent, quoted, some
from fitproof.stats.intervals import wilson
from fitproof.stats.rows import weighted

_UNBALANCED = 0.7
_HARDLY, _SURELY = 0.05, 0.3  # a recall, and the high end of its interval
_MANY = 0.25  # of the classes


@check
def misleading_accuracy(evaluation: Evaluation) -> Evidence:
    if not evaluation.metric("accuracy"):
        return Evidence()
    return Evidence.checked("unbalanced-classes", _flattered(evaluation))


@check
def missed_classes(evaluation: Evaluation) -> Evidence:
    code = "missed-class"
    if evaluation.dataset.task.kind != "multiclass":
        return Evidence()
    if not (models := sound_models(evaluation)):
        return Evidence.skipped(code, MIXED_UP)
    return Evidence.checked(code, filter(None, (_never_named(evaluation, m, code) for m in models)))


def _flattered(evaluation: Evaluation) -> Iterator[Finding]:
    """Accuracy flatters where one class gives most of it, and the model little of the rest."""
    majority = evaluation.overall("majority class", "accuracy")
    for model in evaluation.dataset.models:
        own = evaluation.overall(model.name, "accuracy")
        if not (own and majority) or not _UNBALANCED <= majority["value"] < 1:
            continue
        if 1 - own["value"] >= (1 - majority["value"]) / 2:
            yield Finding(
                "unbalanced-classes",
                "warning" if evaluation.primary.name == "accuracy" else "info",
                f"Accuracy misleads here: {quoted(model.name)} is right on {percent(own['value'])} "
                f"of rows, and always naming the largest class is right on "
                f"{percent(majority['value'])}.{_missed(evaluation, model.name)}",
                "Read balanced accuracy, or precision and recall, instead."
                + " --tune f1 recommends a threshold." * (model.threshold == 0.5),
                columns=[model.name],
                evidence={"accuracy": own["value"], "majority": majority["value"]},
            )


def _missed(evaluation: Evaluation, model: str) -> str:
    recall = evaluation.overall(model, "recall")
    if not recall or recall["value"] >= 0.5:
        return ""
    return f" It misses {percent(1 - recall['value'])} of the positive rows."


def _never_named(evaluation: Evaluation, model: Model, code: str) -> Finding | None:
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
        code,
        "warning" if grave else "info",
        f"{quoted(model.name)} hardly ever gets {len(missed)} of the {len(present)} classes right: "
        f"{some(names)}. They are {percent(rows[missed].sum() / rows.sum())} of the rows.",
        "If they matter, weight them in training or collect more of them. Otherwise merge them.",
        [model.name],
        evidence={"classes": names[:100]},
    )
