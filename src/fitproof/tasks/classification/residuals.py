"""The errors of a model of several classes, as numbers."""

import numpy as np

from fitproof.data.dataset import Dataset, Model
from fitproof.data.residuals import Residuals, Signal, smooth_basis
from fitproof.stats.rows import Array
from fitproof.tasks.classification.task import Multiclass

_MOST_CLASSES = 3


class MulticlassResiduals(Residuals, task=Multiclass):
    def outcome(self, dataset: Dataset) -> Array:
        """Whether each case is of the commonest class."""
        return (dataset.target == np.bincount(dataset.target).argmax()) * 1.0

    def signals(self, dataset: Dataset, model: Model) -> list[Signal]:
        """Whether the label is wrong, and then whether the case is of each large class."""
        target, score = dataset.target, model.score
        confidence = model.prediction if score is None else score.max(1)
        signals = [Signal((model.prediction != target) * 1.0, smooth_basis(confidence))]
        for code in np.argsort(-np.bincount(target), kind="stable")[:_MOST_CLASSES]:
            predicted = model.prediction == code if score is None else score[:, code]
            signals.append(Signal((target == code) * 1.0, smooth_basis(predicted)))
        return signals
