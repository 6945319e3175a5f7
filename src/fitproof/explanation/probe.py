"""What explanations are measured on: a model run on varied inputs, and held-out rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.subsets import sample_units
from fitproof.engine.design import Design, choose_design, deal
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.models.abilities import Modelling, Response
from fitproof.models.adapter import BATCH_CELLS, Adapter
from fitproof.models.frames import is_plain
from fitproof.progress import track
from fitproof.stats.arrays import sample_rows
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, take

Variant: TypeAlias = Mapping[str, pl.Series]
"""New values for some columns: one for every row, or one for them all."""

MOST_FEATURES = 24  # to profile, and to add noise to one at a time
_MOST_OUTPUTS, _FEWEST_ROWS, _MOST_SHOWN = 20_000_000, 100, 8
_FEWEST_HELD = 40  # rows in each part of a holdout


@dataclass(frozen=True, eq=False)
class Probe:
    """A model and some rows to try it on. The features are the model's inputs and no others."""

    predictor: Adapter
    dataset: Dataset
    design: Design
    seed: int
    response: Response
    shown: Array  # the outputs of the response that get a curve

    @classmethod
    def of(cls, evaluation: Evaluation, predictor: Adapter) -> "Probe":
        dataset = evaluation.dataset
        inputs = dataset.features[list(predictor.columns)]
        dataset = replace(dataset, features=inputs, models=dataset.models[:1], baselines=())
        response = Response.require(dataset.task)
        shown = np.sort(response.main_outputs(dataset, _MOST_SHOWN))
        return cls(predictor, dataset, evaluation.design, evaluation.options.seed, response, shown)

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
        outputs = variants * len(self.response.outputs)
        most = min(most, max(_MOST_OUTPUTS // outputs, _FEWEST_ROWS))
        if dataset.count is None:
            return self.take(sample_units(dataset, most, self.seed))
        ends = dataset.count.cumsum()
        chosen = sample_rows(int(ends[-1]), most, self.seed)
        copies = np.arange(ends[-1]) if isinstance(chosen, slice) else chosen
        dataset = replace(dataset.take(np.searchsorted(ends, copies, "right")), count=None)
        return replace(self, dataset=dataset, design=design_for(dataset, self.seed))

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
        predicted = Modelling.require(self.dataset.task).predict_like(
            frames, self.predictor, self.model, labels
        )
        return [predicted.take(slice(at, None, count)) for at in range(count)]


@dataclass(frozen=True, eq=False)
class _Pool:
    """A column's cells, and what some variants put in their place.

    Plain numbers stand for themselves. All else stands as its place in `values`.
    """

    name: str
    original: Array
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
        original, *others = (np.broadcast_to(part, len(column)) for part in cells)
        return cls(column.name, original, dict(zip(changes, others, strict=True)), values)

    def varied(self, rows: slice, variants: int) -> pl.Series:
        """Some rows, each followed by its variants.

        Neighbours then take nearly the same path through a tree, so that forests run much faster.
        """
        cells = self.original[rows].repeat(variants)
        for at, values in self.changes.items():
            cells[at::variants] = values[rows]
        return pl.Series(self.name, cells) if self.values is None else gather(self.values, cells)


def design_for(dataset: Dataset, seed: int) -> Design:
    """Dependence in time is measured on the errors, so it takes outcomes."""
    return choose_design(dataset, seed) if dataset.labelled.all() else deal(dataset, seed)


def gather(column: pl.Series, index: Array) -> pl.Series:
    """Like `Series.gather`, which is slow and takes a name like "^a$" for a pattern."""
    return column.to_frame()[index].to_series()


@dataclass(frozen=True, eq=False)
class Holdout:
    """The rows of the binned features, in a part to `fit` a learner on and one to `test` it on."""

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
        return cls(dataset, design, fit, test) if min(len(fit), len(test)) >= _FEWEST_HELD else None

    @property
    def fit_weight(self) -> Array | None:
        weight = take(self.dataset.mass, self.fit)
        return None if weight is None else weight / weight.mean()

    @property
    def unseen(self) -> tuple[Dataset, Design]:
        return self.dataset.take(self.test), self.design.take(self.test)


def gaps(dataset: Dataset, design: Design, metric: Metric, rivals: list[Model]) -> pl.DataFrame:
    """The first model's paired difference from each of `rivals`."""
    both = replace(dataset, models=dataset.models[:1], baselines=tuple(rivals))
    return estimate(both, design, Request([metric], baselines=False)).drop_nulls("against")
