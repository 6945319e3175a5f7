"""Rows to fit a small learner on, and rows that it has not seen to judge it by."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.engine.design import Design
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.stats.rows import Array, take

FEWEST_ROWS = 40  # in each part


@dataclass(frozen=True, eq=False)
class Holdout:
    """The rows of the binned features, with the indices of their two parts."""

    dataset: Dataset
    design: Design
    fit: Array
    test: Array

    @classmethod
    def of(cls, evaluation: Evaluation) -> "Holdout | None":
        """Whole units go to one side. Where time matters, the later half is the unseen one."""
        rows = evaluation.once(binned_features).rows
        dataset = replace(evaluation.dataset, features=pl.DataFrame()).take(rows)
        design = evaluation.design.take(rows)
        if design.dependence:
            unseen = design.dependence.moment > np.median(design.dependence.moment)
        else:
            unseen = design.bucket % 2 == 1
        fit, test = np.flatnonzero(~unseen), np.flatnonzero(unseen)
        return cls(dataset, design, fit, test) if min(len(fit), len(test)) >= FEWEST_ROWS else None

    @property
    def fit_weight(self) -> Array | None:
        weight = take(self.dataset.mass, self.fit)
        return None if weight is None else weight / weight.mean()

    @property
    def unseen(self) -> tuple[Dataset, Design]:
        return self.dataset.take(self.test), self.design.take(self.test)
