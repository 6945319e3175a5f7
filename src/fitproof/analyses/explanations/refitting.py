"""How much worse the model does when it is trained again without a feature."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.explanations.intervals import as_losses, gaps
from fitproof.analyses.explanations.probe import Probe
from fitproof.analyses.training import training_data
from fitproof.data.dataset import Dataset, Model
from fitproof.data.labels import coder
from fitproof.data.roles import Roles
from fitproof.errors import InputError
from fitproof.models.estimators import from_estimator
from fitproof.models.frames import convert
from fitproof.models.outputs import classes_of, predict
from fitproof.progress import track
from fitproof.results.findings import Evidence
from fitproof.results.phrases import quoted


def refitted(evaluation: Evaluation, probe: Probe) -> Evidence:
    """A feature is taken away by making it constant, which any pipeline accepts."""
    if not hasattr(probe.predictor.estimator, "get_params"):
        raise InputError(f"--refit cannot train {quoted(probe.model.name)}. Give an estimator.")
    if (training := evaluation.once(training_data)) is None:
        raise InputError("--refit needs the rows to train on. Add --train.")
    threshold, columns = evaluation.chosen(Roles).threshold, probe.inputs.columns
    whole, *without = (
        _without(probe, training, column, threshold)
        for column in track([None, *columns], "Refitting")
    )
    dataset = replace(probe.dataset, models=(whole,))
    found = gaps(dataset, probe.design, evaluation.primary, without)
    table = as_losses(found, evaluation.primary).insert_column(0, pl.Series("feature", columns))
    table = table.sort("value", descending=True, nulls_last=True, maintain_order=True)
    return Evidence(estimates=[found], details={"refitted": table})


def _without(probe: Probe, training: Dataset, column: str | None, threshold: float | None) -> Model:
    from sklearn.base import clone

    def blanked(features: pl.DataFrame) -> pl.DataFrame:
        if column is None:
            return features
        usual = training.features[column].drop_nulls().mode().sort().extend_constant(None, 1)
        return features.with_columns(usual.gather(np.zeros(len(features), int)))

    old, task, outcomes = probe.predictor, training.task, training.target
    name = f"{old.name} refitted" + f" without {column}" * (column is not None)
    if old.classes:  # as the estimator spells them
        codes = list(map(coder(task.classes), classes_of(old, task, len(old.classes))))
        outcomes = np.asarray(old.estimator.classes_)[np.argsort(codes)][outcomes]
    inputs = convert(old.arranged(blanked(training.features)), old.frames[0], old.categorical)
    try:
        fitted = clone(old.estimator).fit(inputs, outcomes)
    except Exception as error:
        raise InputError(
            f"Training {quoted(name)} raised {type(error).__name__}: {error}. Leave out --refit."
        ) from error
    new = from_estimator(fitted, name)
    new.columns, new.frames = old.columns, old.frames
    return predict(replace(probe.dataset, features=blanked(probe.inputs)), new, threshold)[0]
