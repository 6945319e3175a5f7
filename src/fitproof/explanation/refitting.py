"""How much worse the model does when it is trained again without a feature."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.roles import Roles
from fitproof.engine.evaluation import Evaluation
from fitproof.errors import InputError
from fitproof.evaluation.training import training_data
from fitproof.explanation.intervals import as_losses, gaps
from fitproof.explanation.probe import Probe, gather
from fitproof.models.learners import EstimatorLearner, open_estimator
from fitproof.progress import track
from fitproof.results.findings import Evidence
from fitproof.results.phrases import quoted


def refitted(evaluation: Evaluation, probe: Probe) -> Evidence:
    """A feature is taken away by making it constant, which any pipeline accepts."""
    old, columns = probe.predictor, probe.inputs.columns
    if not hasattr(old.estimator, "fit"):
        raise InputError(f"--refit cannot train {quoted(old.name)}. Give an estimator.")
    if (training := evaluation.once(training_data)) is None:
        raise InputError("--refit needs the rows to train on. Add --train.")
    estimator = open_estimator(old.estimator, probe.seed, "--refit")[0]
    threshold = evaluation.chosen(Roles).threshold

    def without(column: str | None) -> Model:
        name = f"{old.name} refitted" + (f" without {column}" if column else "")
        learner = EstimatorLearner(name, estimator, old.columns, threshold, old.library)
        known, new = (
            old.restore(_blanked(rows.features, column, training))
            for rows in (training, probe.dataset)
        )
        return learner.fit_and_predict(training, probe.dataset, known, new)

    whole, *others = map(without, track([None, *columns], "Refitting"))
    found = gaps(replace(probe.dataset, models=(whole,)), probe.design, evaluation.primary, others)
    table = as_losses(found, evaluation.primary).insert_column(0, pl.Series("feature", columns))
    table = table.sort("value", descending=True, nulls_last=True, maintain_order=True)
    return Evidence(estimates=[found], details={"refitted": table})


def _blanked(features: pl.DataFrame, column: str | None, training: Dataset) -> pl.DataFrame:
    if column is None:
        return features
    usual = training.features[column].drop_nulls().mode().sort().extend_constant(None, 1)
    return features.with_columns(gather(usual, np.zeros(len(features), int)))
