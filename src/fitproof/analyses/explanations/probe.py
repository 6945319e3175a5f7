"""Asking a model what it would have predicted, had some of its inputs been otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import polars as pl

from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.features import sample_units
from fitproof.data.dataset import Dataset, Model
from fitproof.engine.design import Design, choose_design
from fitproof.models.adapter import BATCH_CELLS, Adapter
from fitproof.models.outputs import predict_like
from fitproof.progress import track
from fitproof.stats.arrays import sample_rows
from fitproof.stats.rows import Array, Task

Variant: TypeAlias = Mapping[str, pl.Series]
"""New values for some columns: one for every row, or one for them all."""

_PLAIN = (pl.Float64, pl.Float32, pl.Int64, pl.Int32)
_MOST_OUTPUTS, _FEWEST_ROWS, _MOST_CLASSES = 20_000_000, 100, 8


@dataclass(frozen=True, eq=False)
class Probe:
    """A model and some rows to try it on. The features are the model's inputs and no others."""

    predictor: Adapter
    dataset: Dataset
    design: Design
    seed: int
    shown: Array  # the columns of the response worth a curve: the commonest classes

    @classmethod
    def of(cls, evaluation: Evaluation, predictor: Adapter) -> "Probe":
        dataset = evaluation.dataset
        inputs = dataset.features[list(predictor.columns)]
        dataset = replace(dataset, features=inputs, models=dataset.models[:1], baselines=())
        shown = np.array([0])
        if dataset.task.kind == "multiclass":
            sizes = np.bincount(dataset.target, minlength=len(dataset.task.classes))
            shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
        return cls(predictor, dataset, evaluation.design, evaluation.options.seed, shown)

    @property
    def model(self) -> Model:
        return self.dataset.models[0]

    @property
    def inputs(self) -> pl.DataFrame:
        return self.dataset.features

    def take(self, index: Array | slice) -> "Probe":
        return replace(self, dataset=self.dataset.take(index), design=self.design.take(index))

    def sample(self, most: int, variants: int) -> "Probe":
        """At most about `most` rows, or fewer if so many variants of them would not fit in memory.

        A row that counts for several is written out, so that each copy can vary on its own.
        """
        dataset = self.dataset
        outputs = variants * max(len(dataset.task.classes), 1)
        most = min(most, max(_MOST_OUTPUTS // outputs, _FEWEST_ROWS))
        if dataset.count is None:
            return self.take(sample_units(dataset, most, self.seed))
        ends = dataset.count.cumsum()
        chosen = sample_rows(int(ends[-1]), most, self.seed)
        copies = np.arange(ends[-1]) if isinstance(chosen, slice) else chosen
        dataset = replace(dataset.take(np.searchsorted(ends, copies, "right")), count=None)
        return replace(self, dataset=dataset, design=choose_design(dataset, self.seed))

    def vary(self, variants: Sequence[Variant], step: str, labels: bool = False) -> list[Model]:
        """The predictions under each variant. `labels` says whether those are needed too."""
        rows, count = len(self.dataset), len(variants)
        size = max(BATCH_CELLS // (count * self.inputs.width), 1)
        changes: dict[str, dict[int, pl.Series]] = {name: {} for name in self.inputs.columns}
        for at, variant in enumerate(variants):
            for name, values in variant.items():
                changes[name][at] = values
        frames = (
            pl.DataFrame([_varied(c, changes[c.name], count, start, size) for c in self.inputs])
            for start in track(range(0, rows, size), step)
        )
        said = predict_like(frames, self.predictor, self.dataset.task, self.model, labels)
        return [said.take(slice(at, None, count)) for at in range(count)]


def _varied(
    column: pl.Series, changes: dict[int, pl.Series], variants: int, start: int, size: int
) -> pl.Series:
    """Some rows of a column, each followed by its other variants. Those take nearly the same path
    through a tree, which the processor then foresees: forests and boosters run much faster."""
    pool = [v if len(v) == 1 else v.slice(start, size) for v in (column, *changes.values())]
    plain = column.dtype in _PLAIN and not any(part.has_nulls() for part in pool)
    if plain:  # the values are laid out directly; else their places in the pool are
        own, *others = (part.to_numpy() for part in pool)
    else:
        ends = np.cumsum([len(part) for part in pool])
        own, *others = np.split(np.arange(ends[-1], dtype=np.uint32), ends[:-1])
    cells = np.repeat(own, variants).reshape(len(own), variants)
    for at, values in zip(changes, others, strict=True):
        cells[:, at] = values
    if plain:
        return pl.Series(column.name, cells.ravel())
    return gather(pl.concat(pool, rechunk=True), cells.ravel())


def gather(column: pl.Series, index: Array) -> pl.Series:
    """`Series.gather` builds a query, which is slow and takes a name like "^a$" for a pattern."""
    return column.to_frame()[index].to_series()


def response(model: Model, task: Task) -> Array:
    """What a model says of each row as numbers: a column for each class, or a single one."""
    said = model.prediction if model.score is None else model.score
    if task.kind == "multiclass" and model.score is None:
        said = said[:, None] == np.arange(len(task.classes))
    return said.reshape(len(said), -1).astype(float, copy=False)


def response_title(dataset: Dataset) -> str:
    """What `response` holds, as an axis would put it."""
    model, task, target = dataset.models[0], dataset.task, dataset.columns["target"]
    if task.kind == "regression":
        return f"Predicted {target}"
    what = "Probability" if model.probabilistic else "Share" if model.score is None else "Score"
    if task.kind == "multiclass":
        return what
    positive = task.classes[1]
    return f"{what} of {target if positive.lower() in ('1', 'true', 'yes') else positive}"
