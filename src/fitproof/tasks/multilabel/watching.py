"""What `monitor` watches of a model of several labels: the decision on each label."""

import polars as pl

from fitproof.data.dataset import Model
from fitproof.tasks.multilabel.task import Multilabel
from fitproof.tasks.watching import Watching


class LabelWatching(Watching, task=Multilabel):
    def outputs(self, model: Model) -> list[pl.Series]:
        columns = super().outputs(model)
        for label, called in zip(self.task.classes, model.prediction.T, strict=True):
            sides = [f"no {label}", label]
            columns.append(pl.Series(f"predicted {label}", sides, pl.Enum(sides)).gather(called))
        return columns[:1] if model.ranking_only else columns
