"""Does a feature give the target away, and does the model lean on it?"""

from dataclasses import replace

import numpy as np

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.diagnostics import diagnostics_of
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import NO_FEATURES, Features, binned_features
from fitproof.evaluation.checks import check
from fitproof.evaluation.leaks import (
    FEWEST_IN_CLASS,
    FEWEST_ROWS,
    Leak,
    find_leaks,
    leaking_columns,
)
from fitproof.evaluation.outcome import NO_OUTCOME, outcome_labels
from fitproof.options import mention
from fitproof.results.findings import SEVERITIES, Evidence, Finding
from fitproof.results.phrases import listing, number, percent, quoted, some
from fitproof.stats import separation as fit

CODE = "leakage"
_USES, _MAY_USE = 0.97, 0.9  # how well a model's outputs reproduce what the leak tells
_ENOUGH = 4000
_FEW_CLASSES = 0.25  # traits that single out a smaller share of the classes settle little
_DROP = "If it is not known when the prediction is made, drop it and train again."
_BEFORE_TRAINING = "Use it only if it is known when the prediction is made."
_UNREAD = "No model here reads it."


@check
def leakage(evaluation: Evaluation) -> Evidence:
    dataset, features = evaluation.dataset, evaluation.once(binned_features)
    several = list(diagnostics_of(dataset).single_outcomes(dataset))
    if dataset.outcome is None and not several:
        return Evidence.skipped(CODE, NO_OUTCOME)
    if not (dataset.features.width or dataset.other_outputs.width):
        return Evidence.skipped(CODE, NO_FEATURES)
    if len(dataset) < FEWEST_ROWS:
        return Evidence.skipped(CODE, f"fewer than {FEWEST_ROWS} rows")
    if dataset.outcome is None:
        return Evidence.checked(CODE, _of_any(several, features))
    target = dataset.target[features.rows]
    if outcome_labels(dataset) and (np.bincount(target) >= FEWEST_IN_CLASS).sum() < 2:
        reason = f"fewer than {FEWEST_IN_CLASS} rows outside the largest class"
        return Evidence.skipped(CODE, reason)
    leaks = evaluation.once(leaking_columns).values()
    findings = [_certain(dataset, leak) for leak in leaks if leak.certain]
    if possible := [leak for leak in leaks if not leak.certain]:
        possible.sort(key=lambda leak: (leak.only is not None, -leak.strength))
        findings.append(_possible(dataset, possible))
    # Some columns were left out of the features for being named like predictions.
    outputs = replace(dataset, features=dataset.other_outputs)
    if outputs.features.width and (possible := list(find_leaks(outputs).values())):
        findings.append(_possible(dataset, possible))
    return Evidence.checked(CODE, findings)


def _of_any(outcomes: list[Dataset], features: Features) -> list[Finding]:
    """For each column that certainly leaks one of several outcomes, its gravest finding."""
    leaks = ((each, leak) for each in outcomes for leak in find_leaks(each, features).values())
    findings = [_certain(each, leak) for each, leak in leaks if leak.certain]
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    return list({finding.columns[0]: finding for finding in reversed(findings)}.values())


def _certain(dataset: Dataset, leak: Leak) -> Finding:
    """The finding of a certain leak. Predictions show its use where inputs are unknown."""
    readers = [model for model in dataset.models if model.may_read(leak.column)]
    reproduced = {m.name: _reproduction(dataset, m, leak) for m in readers if m.inputs is None}
    users, advice = [model.name for model in readers if model.inputs], _DROP
    no_input = f" If the model does not read it, pass it to {mention('ignore')}."
    if not dataset.models:
        use = "A model trained on it would look better than it is."
        advice = _BEFORE_TRAINING
    elif users:
        use = f"{some(users)} {'reads' if len(users) == 1 else 'read'} it."
    elif users := [name for name, share in reproduced.items() if share >= _USES]:
        appear = "appears" if len(users) == 1 else "appear"
        use = f"{some(users)} can tell the same, and so {appear} to use it."
        advice += no_input
    elif doubtful := [name for name, share in reproduced.items() if share >= _MAY_USE]:
        use = f"{some(doubtful)} can tell nearly as much, and may be using it."
        advice += no_input
    else:
        models = quoted(dataset.models[0].name) if len(dataset.models) == 1 else "Each model"
        use = f"{models} does far worse than that, and does not appear to use it."
        use = use if readers else _UNREAD
        advice = f"Keep it out of the model's inputs, and pass it to {mention('ignore')}."
    ungrouped = dataset.unit is None or dataset.unit_inferred
    if leak.form == "category" and ungrouped and len(leak.feature) > 10:
        advice += f" If it only says whose rows these are, pass it as {mention('unit')}."
    fault = f"{quoted(leak.column)} gives {quoted(dataset.columns['target'])} away"
    return Finding(
        CODE,
        "error" if users or not dataset.models else "warning" if readers else "info",
        f"{fault}: {_how(dataset, leak)}. {use}",
        advice,
        [leak.column],
        evidence={"form": leak.form, "strength": leak.strength, "certain": True, "used_by": users},
        headline=f"{fault}. {'Train again without it.' if users else 'Keep it out of the model.'}",
    )


def _possible(dataset: Dataset, leaks: list[Leak]) -> Finding:
    """One finding for all of them, about the first: an easy task often has several."""
    leak, others = leaks[0], [other.column for other in leaks[1:]]
    marked = {each.only for each in leaks}
    slight = None not in marked and len(marked) < _FEW_CLASSES * len(outcome_labels(dataset))
    read = any(model.may_read(each.column) for model in dataset.models for each in leaks)
    advice = _DROP if read else _BEFORE_TRAINING
    read = read or not dataset.models
    alike = f" {some(others)} {'is' if len(others) == 1 else 'are'} as telling." if others else ""
    target = quoted(dataset.columns["target"])
    return Finding(
        CODE,
        "info" if slight or not read else "warning",
        f"{quoted(leak.column)} is either a leak or a very good predictor of {target}: "
        f"{_how(dataset, leak)}.{alike}" + ("" if read else f" {_UNREAD}"),
        advice,
        [leak.column, *others],
        evidence={"form": leak.form, "strength": leak.strength, "certain": False},
        headline=f"{quoted(leak.column)} may give {target} away. {_BEFORE_TRAINING}",
    )


def _how(dataset: Dataset, leak: Leak) -> str:
    if leak.form == "copy":
        return "it is a copy"
    if leak.form == "dominant":
        share = percent(leak.strength)
        return f"alone it explains {share} of the variation, and no other column explains half"
    if leak.classes is None:
        noise = ", but for a little noise" if leak.strength < 0.9999 else ""
        return f"one is a function of the other{noise}"
    subject = "whether it is missing" if leak.form == "missing" else "its value"
    if leak.only is not None:
        return f"{subject} singles out rows of class {quoted(outcome_labels(dataset)[leak.only])}"
    right = f"(balanced accuracy {percent(leak.strength)})"
    if leak.form == "threshold":
        cuts = listing((leak.feature.show(cut, brief=True) for cut in leak.cuts), 3)
        return f"cutting it at {cuts} sorts the classes {right}"
    if len(leak.cuts) == 1:
        return f"{subject} says whether the outcome is under {number(leak.cuts[0])} {right}"
    if leak.cuts:
        return f"{subject} says in which of {len(leak.cuts) + 1} ranges the outcome lies {right}"
    return f"{subject} names the class {right}"


def _reproduction(dataset: Dataset, model: Model, leak: Leak) -> float:
    """How well the model's outputs tell what the leak does: a balanced accuracy, or an R²."""
    kinds = np.zeros_like(leak.rows) if leak.classes is None else leak.classes.astype(np.intp)
    few = fit.some_of_each(kinds, _ENOUGH)
    judged, classes = model.take(leak.rows[few]), kinds[few]
    if leak.classes is None:
        target = dataset.target[leak.rows[few]]
        return 1 - 2 * fit.unexplained(judged.prediction, target)  # an R² of 0.985 counts as use
    diagnostics, labels = diagnostics_of(dataset), outcome_labels(dataset)
    score = None if leak.only is None else diagnostics.class_score(judged, leak.only)
    if score is None and (not labels or (len(labels) == 2 and judged.score is not None)):
        score = diagnostics.predicted_value(dataset.rows(model).take(leak.rows[few]))
    if score is None:
        guess = fit.vote(judged.prediction, classes)
    else:
        guess = fit.vote_by_cuts(score, classes, fit.fit_cuts(score, classes, len(leak.cuts) or 1))
    return float(fit.recalls(guess, classes, FEWEST_IN_CLASS)[0].mean())
