"""What a first model will have to beat, and how small a gain the data could show."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from fitproof.data.dataset import Model
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.engine.standing import Standing, in_sentence, standing
from fitproof.evaluation.detail_tables import SMALLEST_GAINS
from fitproof.evaluation.leaks import leaking_columns
from fitproof.models.abilities import Modelling
from fitproof.models.linear import LINEAR, Linear
from fitproof.progress import track
from fitproof.results.findings import Evidence
from fitproof.results.phrases import figures, number, some, with_interval
from fitproof.stats.intervals import critical

_FOLDS, _POWER = 5, 0.8


def first_baselines(bare: Evaluation) -> tuple[Evaluation | None, Evidence]:
    """The evaluation of a cross-validated linear model, if one can be fitted, and what it shows."""
    dataset, folds = bare.dataset, bare.design.bucket % _FOLDS
    if Modelling.of(dataset.task) is None or len(np.unique(folds)) < _FOLDS:
        return None, Evidence()
    leaks = list(bare.once(leaking_columns))
    left_out = {*leaks, dataset.columns.get("unit")}
    columns = [name for name in bare.once(binned_features).usable if name not in left_out]
    threshold = getattr(bare.options, "threshold", None)
    parts = [np.flatnonzero(folds == fold) for fold in range(_FOLDS)]
    models = []
    for fold in track(range(_FOLDS), "Fitting a linear model"):
        fitted = Linear.fit(dataset.take(np.flatnonzero(folds != fold)), columns)
        models.append(fitted.predict(dataset.take(parts[fold]), threshold))
    model = _joined(models).take(np.concatenate(parts).argsort())
    scored = Evaluation.of(replace(dataset, models=(model,)), bare.options)

    standings = {metric.name: standing(scored, LINEAR, metric) for metric in scored.metrics}
    contested = [metric.name for metric in scored.metrics if not metric.one_sided]
    contested.append(scored.primary.name)
    gains = {n: _smallest_gain(each) for n, each in standings.items() if each and n in contested}
    evidence = Evidence(estimates=[scored.estimates])
    evidence += SMALLEST_GAINS.of({"metric": name, "gain": gain} for name, gain in gains.items())
    if primary := standings[scored.primary.name]:
        in_time = scored.design.dependence is not None
        without = f" without {some(leaks)}" if leaks else ""
        evidence.sentences.append(
            f"On {in_sentence(primary.metric)}, a model has to beat {figures(primary.rival)[0]} "
            f"for {primary.rival_name}. A cross-validated linear model{without} gets "
            f"{with_interval(primary.own)}."
        )
        if primary.outcome != "worse":
            evidence.sentences.append(_reach(gains[scored.primary.name], in_time))
    return scored, evidence


def _joined(models: list[Model]) -> Model:
    scores = [model.score for model in models if model.score is not None]
    return replace(
        models[0],
        prediction=np.concatenate([model.prediction for model in models]),
        score=np.concatenate(scores) if scores else None,
    )


def _smallest_gain(linear: Standing) -> float | None:
    """The gain that would be significant four times in five, given the linear model's noise.

    One that loses to a baseline says nothing of the noise of a model that could win.
    """
    error, dof = linear.gap["error"], linear.gap["dof"]
    if linear.gap["low"] is None or not error or linear.outcome == "worse":
        return None
    return float((critical(dof) + stdtrit(dof, _POWER)) * error)


def _reach(gain: float | None, in_time: bool) -> str:
    if gain is None:
        return "This data is too small, or too uniform, to say what gain it could show."
    part = "" if in_time else f", and a fifth of them about {number(gain * 5**0.5, digits=2)}"
    return f"All these rows could show a gain of about {number(gain, digits=2)} or more{part}."
