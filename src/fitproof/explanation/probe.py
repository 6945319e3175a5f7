"""Asking a model what it would have predicted, had some of its inputs been otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.subsets import sample_units
from fitproof.engine.design import Design, choose_design
from fitproof.engine.evaluation import Evaluation
from fitproof.models.abilities import Modelling
from fitproof.models.adapter import BATCH_CELLS, Adapter
from fitproof.models.frames import is_plain
from fitproof.progress import track
from fitproof.stats.arrays import sample_rows
from fitproof.stats.rows import Array, Task

Variant: TypeAlias = Mapping[str, pl.Series]
"""New values for some columns: one for every row, or one for them all."""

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
        inputs, count = self.inputs, len(variants)
        size = max(BATCH_CELLS // (count * inputs.width), 1)
        changes: dict[str, dict[int, pl.Series]] = {name: {} for name in inputs.columns}
        for at, variant in enumerate(variants):
            for name, values in variant.items():
                changes[name][at] = values
        pools = [_Pool.of(column, changes[column.name]) for column in inputs.get_columns()]
        frames = (
            pl.DataFrame([pool.varied(slice(start, start + size), count) for pool in pools])
            for start in track(range(0, len(inputs), size), step)
        )
        said = Modelling.require(self.dataset.task).predict_like(
            frames, self.predictor, self.model, labels
        )
        return [said.take(slice(at, None, count)) for at in range(count)]


@dataclass(frozen=True, eq=False)
class _Pool:
    """A column's cells, and what some variants put in their stead.

    Plain numbers stand for themselves. All else stands as its place in `values`.
    """

    name: str
    own: Array
    changes: dict[int, Array]
    values: pl.Series | None

    @classmethod
    def of(cls, column: pl.Series, changes: dict[int, pl.Series]) -> "_Pool":
        parts, values = [column, *changes.values()], None
        if all(map(is_plain, parts)):
            cells = [part.to_numpy() for part in parts]
        else:
            values, ends = pl.concat(parts, rechunk=True), np.cumsum(list(map(len, parts)))
            cells = np.split(np.arange(ends[-1], dtype=np.uint32), ends[:-1])
        own, *others = (np.broadcast_to(part, len(column)) for part in cells)
        return cls(column.name, own, dict(zip(changes, others, strict=True)), values)

    def varied(self, rows: slice, variants: int) -> pl.Series:
        """Some rows, each followed by its other variants. Those take nearly the same path through
        a tree, which the processor then foresees: forests and boosters run much faster."""
        cells = self.own[rows].repeat(variants)
        for at, values in self.changes.items():
            cells[at::variants] = values[rows]
        return pl.Series(self.name, cells) if self.values is None else gather(self.values, cells)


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
