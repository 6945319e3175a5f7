"""Validated, encoded input: all that the layers above know about the user's data."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.cells import occurring
from fitproof.data.content.content import Content
from fitproof.data.content.traits import Description
from fitproof.data.labels import class_names
from fitproof.data.protected import ReferenceGroup
from fitproof.data.roles.layout import Layout
from fitproof.data.rules import Violations
from fitproof.data.task import Task
from fitproof.results.findings import Evidence
from fitproof.stats.rows import Array, Groups, Rows, take, take_each, weighted


@dataclass(frozen=True, eq=False)
class Predictive:
    """The range of outcomes that a model of numbers expects: a column of `values` per level."""

    levels: tuple[float, ...]  # rising
    values: Array
    mean: Array | None = None
    interval_only: bool = False  # it claims what lies between the ends, but not on which side
    terms: dict[str, Array] = field(default_factory=dict)  # each row's part in its metrics
    columns: tuple[str, ...] = ()  # that it was read from

    @property
    def width(self) -> Array:
        return np.abs(self.values[:, -1] - self.values[:, 0])

    @property
    def central(self) -> tuple[int, int] | None:
        """The columns of the widest interval that leaves out as much above as below."""
        pairs = combinations(range(len(self.levels)), 2)
        return next((p for p in pairs if np.isclose(sum(self.levels[at] for at in p), 1)), None)

    def take(self, index: Array | slice) -> "Predictive":
        terms = take_each(self.terms, index)
        return replace(self, values=self.values[index], mean=take(self.mean, index), terms=terms)


def baseline_name(name: str, models: Collection[str]) -> str:
    """A built-in baseline's name, marked if a model bears it too, so that the two stay apart."""
    return f"{name} (built in)" if name in models else name


@dataclass(frozen=True, eq=False)
class Model:
    """One model's predictions, coded as `Rows` describes. None of them is missing."""

    name: str
    prediction: Array
    score: Array | None = None
    probabilistic: bool = False  # its scores are probabilities, not just a ranking
    threshold: float | None = None  # set where the predicted label was derived from the score
    ranking_only: bool = False  # no probabilities, labels or --threshold: its labels are a guess
    mirror: float | None = None  # its scores and threshold are this less those that were given
    predictive: Predictive | None = None
    speed: float | None = None  # in rows a second, if it was run to get these
    inputs: tuple[str, ...] | None = None  # the features that it reads, where that is known
    extra: dict[str, Array] = field(default_factory=dict)  # a task's further per-case arrays
    partial: bool = False  # a task's baseline that some cases lack, and scored on the rest
    about: str = ""  # what a task's baseline does, to follow "beats"

    def as_given(self, score: Any) -> Any:
        """Scores or a threshold on the user's scale. It is its own inverse."""
        return score if self.mirror is None else self.mirror - score

    def may_read(self, column: str) -> bool:
        return self.inputs is None or column in self.inputs

    def take(self, index: Array | slice) -> "Model":
        return replace(
            self,
            prediction=self.prediction[index],
            score=take(self.score, index),
            predictive=self.predictive and self.predictive.take(index),
            extra=take_each(self.extra, index),
        )


@dataclass(frozen=True, eq=False)
class Whole:
    """All the rows in use, of data so large that its `Dataset` is a sample."""

    rows: int
    mass: float
    labels: dict[str, Rows] = field(default_factory=dict)  # by model: its confusion, as weights
    twins: "Dataset | None" = None  # another sample, which keeps repeated rows together


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """The cases in use, in their original order.

    A case is a row of the input, or whatever the task makes of several, such as a query. Every
    array has one entry per case along its first axis. Without a truth, `target` has no columns.
    """

    task: Task
    target: Array  # where labels may be absent, those are -1 (classes) or NaN (regression)
    models: tuple[Model, ...] = ()
    baselines: tuple[Model, ...] = ()  # the user's own
    task_baselines: tuple[Model, ...] = ()  # built-in ones that vary by case, such as last value
    extra: dict[str, Array] = field(default_factory=dict)  # a task's further per-case arrays
    weight: Array | None = None  # positive
    count: Array | None = None  # positive whole numbers
    unit: Array | None = None  # a stable uint64 hash of each row's unit
    unit_inferred: bool = False  # its column is then still a feature
    series: Array | None = None  # the same for the series that a forecast belongs to
    series_names: dict[int, str] = field(default_factory=dict)  # by hash, as reports may show them
    time: Array | None = None  # datetime64[us] in UTC, or numbers that count time
    zone: str = "UTC"  # whose calendar `time` is read by
    periods: Groups | None = None  # in time order
    partial_periods: tuple[str, ...] = ()  # the labels of those that the data covers in part
    segments: dict[str, Groups] = field(default_factory=dict)  # by column; labels are bare values
    ids: pl.Series | None = None
    features: pl.DataFrame = field(default_factory=pl.DataFrame)  # typed, with nulls
    other_outputs: pl.DataFrame = field(default_factory=pl.DataFrame)  # predictions by their names
    content: Content = field(default_factory=Content)  # texts and embeddings
    position: Array | None = None  # each row's index in the input, unless that is its own index
    padded: "Dataset | None" = None  # these rows with the synthetic ones that were set aside
    whole: Whole | None = None

    name: str = "data"
    columns: dict[str, str] = field(default_factory=dict)  # role -> column, for sentences
    layout: Layout = field(default_factory=Layout)  # what a second data set should hold
    protected: dict[str, ReferenceGroup] = field(default_factory=dict)  # the audited segments
    ranges: dict[str, Array] = field(default_factory=dict)  # where numeric segments were cut
    notes: tuple[str, ...] = ()  # every inference and default
    left_out: dict[str, int] = field(default_factory=dict)  # input rows not here, by reason
    caveats: Evidence = field(default_factory=Evidence)  # what leaving those out may hide
    violations: tuple[Violations, ...] = ()  # how every input row fared against --rule
    trends: dict[str, str] = field(default_factory=dict)  # by column, as --rule states them

    def __len__(self) -> int:
        return len(self.target)

    @cached_property
    def mass(self) -> Array | None:
        """What each row counts for in a point value: its weight times its count."""
        return self.weight if self.count is None else weighted(self.count * 1.0, self.weight)

    @cached_property
    def outcome(self) -> pl.Series | None:
        """The target as an Enum or Float64 column, or None if a case has no single outcome."""
        return self.task.column(self.columns.get("target", "target"), self.target)

    @property
    def class_names(self) -> tuple[str, ...]:
        return class_names(self.task.classes, self.columns.get("target", "target"))

    @property
    def described(self) -> pl.DataFrame:
        """The features, and the traits of any texts and embeddings."""
        traits = self.content.traits
        if not traits.width:
            return self.features
        return pl.DataFrame(self.features.to_dict() | traits.to_dict())

    @property
    def bare(self) -> "Dataset":
        """Without the features and ids, so that taking rows is quick."""
        return replace(self, features=pl.DataFrame(), ids=None)

    @property
    def places(self) -> Array:
        """Each row's index in the input."""
        return np.arange(len(self)) if self.position is None else self.position

    @property
    def labelled(self) -> Array:
        return self.task.known(self.target)

    @property
    def row_counts(self) -> dict[str, int]:
        """The `rows` of a result."""
        used = self.whole.rows if self.whole else len(self)
        return {"read": used + sum(self.left_out.values()), "used": used, **self.left_out}

    @property
    def timing(self) -> dict[str, dict[str, float]]:
        """What the `about` of a result says of the models that were run."""
        speeds = {model.name: model.speed for model in self.models + self.baselines if model.speed}
        return {"rows_per_second": speeds} if speeds else {}

    def described_by(self, description: Description) -> "Dataset":
        """With the traits that another data set's description gives its texts and embeddings."""
        return replace(self, content=self.content.described_by(description))

    def without_empty_groups(self) -> "Dataset":
        segments = {name: occurring(groups) for name, groups in self.segments.items()}
        return replace(self, segments=segments, periods=self.periods and occurring(self.periods))

    def rows(self, model: Model) -> Rows:
        """A model's predictions beside the outcomes, as the tallies read them."""
        rows = self.task.rows(self.target, model.prediction, model.score, self.mass)
        ranges = model.predictive.terms if model.predictive else {}
        return replace(rows, extra=self.extra | model.extra | ranges)

    @property
    def truth(self) -> Rows:
        """The rows of a model that predicts every outcome exactly."""
        return self.rows(Model("", self.target))

    def take(self, index: Array | slice) -> "Dataset":
        """Some of the rows, with the same task, classes and group labels."""
        arrays = ("target", "weight", "count", "unit", "series", "time")
        frames: dict[str, Any] = {"features": self.features, "other_outputs": self.other_outputs}
        rows = len(self)
        kept = (
            np.arange(*index.indices(rows)) if isinstance(index, slice) else np.arange(rows)[index]
        )
        return replace(
            self,
            **{name: take(getattr(self, name), index) for name in arrays},
            extra=take_each(self.extra, index),
            models=tuple(model.take(index) for model in self.models),
            baselines=tuple(model.take(index) for model in self.baselines),
            task_baselines=tuple(model.take(index) for model in self.task_baselines),
            periods=self.periods and self.periods.take(index),
            segments={name: groups.take(index) for name, groups in self.segments.items()},
            ids=None if self.ids is None else self.ids[kept],
            **{name: frame[kept] for name, frame in frames.items() if frame.width},
            content=self.content.take(index),
            position=kept if self.position is None else self.position[index],
        )
