"""Given the training rows, would a linear model have done as well?"""

from dataclasses import replace

import numpy as np

from fitproof.analyses.checks import check
from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.features import NO_FEATURES, binned_features
from fitproof.analyses.leaks import leaking_columns
from fitproof.analyses.performance.linear import CODE, AgainstLinear, against_linear
from fitproof.analyses.training import NO_TRAINING, training_data
from fitproof.engine.estimate import Request, estimate
from fitproof.models.linear import LINEAR, Linear
from fitproof.results.findings import Evidence


@check
def simple_model(evaluation: Evaluation) -> Evidence:
    dataset, train = evaluation.dataset, evaluation.once(training_data)
    if train is None:
        return Evidence.skipped(CODE, NO_TRAINING)
    named = LINEAR in (model.name for model in dataset.models + dataset.baselines)
    if evaluation.chosen(AgainstLinear).no_linear_baseline or named:
        return Evidence()
    leaks = evaluation.once(leaking_columns)
    usable = evaluation.once(binned_features).usable
    columns = [column for column in usable if column in train.features and column not in leaks]
    if not (columns and np.ptp(train.target)):
        return Evidence.skipped(
            CODE, "the training data has one outcome" if columns else NO_FEATURES
        )
    fitted = Linear.fit(train, columns)
    both = replace(dataset, baselines=(fitted.predict(dataset, dataset.models[0].threshold),))
    table = estimate(both, evaluation.design, Request(evaluation.metrics, baselines=False))
    return against_linear(replace(evaluation, dataset=both, estimates=table), fitted)
