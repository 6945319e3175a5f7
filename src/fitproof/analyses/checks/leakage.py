"""Does a feature give the target away, and does the model lean on it?"""

import numpy as np

from fitproof.analyses.checks import check
from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.features import NO_FEATURES, binned_features
from fitproof.analyses.leaks import Leak, leaking_columns
from fitproof.analyses.leaks.sample import FEWEST_IN_CLASS, FEWEST_ROWS
from fitproof.data.dataset import Dataset, Model
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import listing, number, percent, quoted, some
from fitproof.stats import separation as fit

CODE = "leakage"
_USES, _MAY_USE = 0.97, 0.9  # how well a model's outputs reproduce what the leak tells
_ENOUGH = 4000


@check
def leakage(evaluation: Evaluation) -> Evidence:
    dataset, features = evaluation.dataset, evaluation.once(binned_features)
    if not dataset.features.width:
        return Evidence.skipped(CODE, NO_FEATURES)
    target = dataset.target[features.rows]
    if len(target) < FEWEST_ROWS:
        return Evidence.skipped(CODE, f"fewer than {FEWEST_ROWS} rows")
    if dataset.task.classes and (np.bincount(target) >= FEWEST_IN_CLASS).sum() < 2:
        return Evidence.skipped(
            CODE, f"fewer than {FEWEST_IN_CLASS} rows outside the largest class"
        )
    leaks = evaluation.once(leaking_columns).values()
    return Evidence.checked(CODE, (_finding(evaluation, leak) for leak in leaks))


def _finding(evaluation: Evaluation, leak: Leak) -> Finding:
    dataset = evaluation.dataset
    echoes = {model.name: _echo(dataset, model, leak) for model in dataset.models}
    users = [name for name, echo in echoes.items() if echo >= _USES]
    doubtful = [name for name, echo in echoes.items() if echo >= _MAY_USE]
    advice = "If it is not known when the prediction is made, drop it and train again."
    if users:
        use = f"{some(users)} can tell the same, and so appear{'s' * (len(users) == 1)} to use it."
    elif doubtful:
        use = f"{some(doubtful)} can tell nearly as much, and may be using it."
    else:
        models = quoted(dataset.models[0].name) if len(echoes) == 1 else "Each model"
        use = f"{models} does far worse than that, and does not appear to use it."
        advice = "Keep it out of the model's inputs. If it is not one, pass it to --ignore."
    if (
        leak.form == "category"
        and dataset.unit is None
        and len(evaluation.once(binned_features).every[leak.column]) > 10
    ):
        advice += " If it only says whose rows these are, pass it as --unit."
    target = quoted(dataset.columns.get("target", "target"))
    return Finding(
        CODE,
        "error" if users else "warning",
        f"{quoted(leak.column)} gives {target} away: {_how(evaluation, leak)}. {use}",
        advice,
        [leak.column],
        evidence={"form": leak.form, "strength": leak.strength, "used_by": users},
    )


def _how(evaluation: Evaluation, leak: Leak) -> str:
    dataset = evaluation.dataset
    if leak.form == "copy":
        return "it is a copy"
    if leak.classes is None:
        return "one is a function of the other" + ", but for a little noise" * (
            leak.strength < 0.9999
        )
    subject = "whether it is missing" if leak.form == "missing" else "its value"
    if leak.only is not None:
        return f"{subject} singles out rows of class {quoted(dataset.task.classes[leak.only])}"
    right = f"(balanced accuracy {percent(leak.strength)})"
    if leak.form == "threshold":
        feature = evaluation.once(binned_features).every[leak.column]
        cuts = listing(feature.show(cut, brief=True) for cut in leak.cuts)
        return f"cutting it at {cuts} sorts the classes {right}"
    if leak.cuts:
        cuts = listing(map(number, leak.cuts))
        return f"{subject} says on which side of {cuts} the outcome lies {right}"
    return f"{subject} names the class {right}"


def _echo(dataset: Dataset, model: Model, leak: Leak) -> float:
    """How well the model's outputs tell what the leak does: a balanced accuracy, or an R²."""
    few = fit.some_of_each(
        np.zeros_like(leak.rows) if leak.classes is None else leak.classes, _ENOUGH
    )
    own = model.take(leak.rows[few])
    if leak.classes is None:
        target = dataset.target[leak.rows[few]]
        return 1 - 2 * fit.unexplained(own.prediction, target)  # an R² of 0.985 counts as use
    classes = leak.classes[few].astype(np.intp)
    output = own.prediction if own.score is None else own.score
    if output.ndim == 2 and leak.only is not None:
        output = output[:, leak.only]
    if output.ndim == 2 or (own.score is None and dataset.task.classes):
        guess = fit.vote(own.prediction, classes)
    else:
        guess = fit.vote_by_cuts(
            output, classes, fit.fit_cuts(output, classes, len(leak.cuts) or 1)
        )
    return float(fit.recalls(guess, classes, FEWEST_IN_CLASS)[0].mean())
