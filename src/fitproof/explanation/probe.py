"""What explanations are measured on: a model run on varied inputs, and held-out rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.features.bins import Feature
from fitproof.data.features.values import is_opaque
from fitproof.data.subsets import sample_units
from fitproof.engine.design import Design, choose_design, deal
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.models.abilities import Modelling, Response
from fitproof.models.adapter import BATCH_CELLS, Adapter
from fitproof.models.frames import Form, Frame, import_pandas, take_cells
from fitproof.progress import track
from fitproof.stats.arrays import divide, sample_rows
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, take

Variant: TypeAlias = Mapping[str, pl.Series]
"""New values for some columns: one for every row, or one for them all."""

MOST_FEATURES = 24  # to profile, and to add noise to one at a time
_MOST_OUTPUTS, _FEWEST_ROWS, _MOST_SHOWN = 20_000_000, 100, 8
_FEWEST_HELD = 40  # rows in each part of a holdout
_MOST_LEARNT_FROM = 40  # features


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
        count, parts = len(variants), {column.name: [column] for column in self.inputs}
        changes = []  # the input, the variant, and where its values are in the pool
        for at, variant in enumerate(variants):
            for name, values in variant.items():
                start = sum(map(len, parts[name]))
                changes.append((self.inputs.get_column_index(name), at, start, len(values)))
                parts[name].append(values)
        pool, rows = Pool(self.predictor, list(map(pl.concat, parts.values()))), len(self.inputs)
        original = np.stack([codes[:rows] for codes in pool.codes])
        new = [np.broadcast_to(pool.codes[c][start:][:n], rows) for c, _, start, n in changes]

        def varied(batch: slice) -> Frame:
            """Each row is followed by its variants, which take like paths through a tree."""
            cells = original[:, batch].repeat(count, axis=1)
            for (column, at, *_), codes in zip(changes, new, strict=True):
                cells[column, at::count] = codes[batch]
            return pool.frame(cells)

        size = max(BATCH_CELLS // (count * len(parts)), 1)
        frames = (varied(slice(at, at + size)) for at in track(range(0, rows, size), step))
        modelling = Modelling.require(self.dataset.task)
        predicted = modelling.predict_like(frames, self.predictor, self.model, labels)
        return [predicted.take(slice(at, None, count)) for at in range(count)]


class Pool:
    """Values for each of a model's inputs, from whose `codes` new rows are put together.

    If the model takes floats of one type, they stand for themselves. Else a value's code is the
    place where it first occurs.
    """

    def __init__(self, predictor: Adapter, columns: Sequence[pl.Series]) -> None:
        self.predictor, self.given = predictor, []
        self.forms = [predictor.forms[column.name] for column in columns]
        types = {form.float_type(c) for form, c in zip(self.forms, columns, strict=True)}
        if len(types) == 1 and (dtype := types.pop()) and not predictor.unused:
            self.codes = [column.to_numpy().astype(dtype, copy=False) for column in columns]
        else:
            self.given = list(map(Form.apply, self.forms, columns))
            self.codes = list(map(_first_places, columns))

    def frame(self, cells: Array) -> Frame:
        """The model's inputs from codes of shape (inputs, rows)."""
        if self.given:
            return self.predictor.arranged(list(map(take_cells, self.given, cells)))
        names = [form.given.name for form in self.forms]
        if isinstance(self.forms[0].given, pl.Series):
            return pl.DataFrame(dict(zip(names, cells, strict=True)))
        return import_pandas().DataFrame(cells.T, columns=names, copy=False)


def _first_places(column: pl.Series) -> Array:
    if is_opaque(column):
        return np.arange(len(column), dtype=np.uint32)
    rows = column.to_frame("value").with_row_index()
    return rows.select(pl.col("index").first().over("value")).to_series().to_numpy()


def design_for(dataset: Dataset, seed: int) -> Design:
    """Dependence in time is measured on the errors, so it takes outcomes."""
    return choose_design(dataset, seed) if dataset.labelled.all() else deal(dataset, seed)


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

    def promising(self, features: list[Feature], values: Array) -> list[Feature]:
        """Of very many features, those in whose bins the values to fit differ most."""
        centred = values[self.fit] - values[self.fit].mean()
        variance = centred.var()

        def explained(feature: Feature) -> float:
            codes = feature.codes[self.fit]
            between = divide(np.bincount(codes, centred) ** 2, np.bincount(codes))
            return np.nansum(between) - len(feature) * variance

        if len(features) <= _MOST_LEARNT_FROM:
            return features
        return sorted(features, key=explained, reverse=True)[:_MOST_LEARNT_FROM]


def gaps(dataset: Dataset, design: Design, metric: Metric, rivals: list[Model]) -> pl.DataFrame:
    """The first model's paired difference from each of `rivals`."""
    both = replace(dataset, models=dataset.models[:1], baselines=tuple(rivals))
    return estimate(both, design, Request([metric], baselines=False)).drop_nulls("against")
