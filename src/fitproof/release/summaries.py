"""What is kept of each column's distribution: a few counts, with no rare or personal value."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count

import msgspec
import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.features.bins import Feature, bin_column
from fitproof.data.features.values import show
from fitproof.data.personal import coarsened
from fitproof.drift.columns import (
    FIRST,
    HIGH,
    MISSING,
    WIDTH,
    Column,
    Role,
    hashed_groups,
    is_categorical,
)
from fitproof.drift.histograms import Counting, Histogram, mean_and_sd, total
from fitproof.drift.shifts import design_effect, independent_parts
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import Features, bin_features, binned_features
from fitproof.evaluation.training import training_data
from fitproof.parallel import in_parallel
from fitproof.results.phrases import number, percent
from fitproof.stats.arrays import sample_rows

_MOST_ROWS, _SAMPLED = 500_000, 250_000  # that sample tells a mean to 0.002 standard deviations
_FEW_LEVELS = 20
_GROUPS, _KEPT_APART = 40, 12
_LEAST_ROWS, _LEAST_AMONG_MANY = 5, 20  # for a category to be named


class Summary(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A column's histogram as it is stored. `rows` is its effective size, given the weights."""

    column: str
    role: Role = "feature"
    training: bool = False
    mean: float | None = None
    sd: float | None = None
    rows: float
    dependence: float = 1.0  # the design effect
    text: bool = False
    personal: bool = False
    groups: int = 0
    categories: tuple[str, ...] = ()
    edges: tuple[float, ...] = ()
    counts: tuple[int | float, ...]

    @property
    def title(self) -> str:
        return f"{self.column} in training" if self.training else self.column

    @property
    def bins(self) -> Column:
        edges = np.array(self.edges) if self.edges else None
        categories = list(self.categories)
        column = Column(self.column, self.role, edges, categories, self.text)
        return replace(column, personal=self.personal, groups=self.groups)

    @property
    def histogram(self) -> Histogram:
        counts = np.pad(np.array(self.counts, float), (0, WIDTH - len(self.counts)))
        offset, mass = (self.mean or 0) - (self.edges or [0])[0], counts.sum()
        moments = mass * np.array([1, offset, offset**2 + (self.sd or 0) ** 2])
        # The lowest and the highest row lay outside the range of the rest, as new rows will.
        extremes = 2 * bool(self.edges) * mass / self.rows * self.dependence
        strays = float(counts[self.bins.unseen].sum() + min(extremes, mass / 2))
        return Histogram(counts, mass**2 / self.rows * self.dependence, strays, moments)

    @property
    def description(self) -> str:
        histogram = self.histogram
        if self.edges:
            span = f"{show(self.edges[0])} to {show(self.edges[-1])}"
            parts = [f"mean {number(self.mean)}", f"sd {number(self.sd)}", span]
        else:
            shares = zip(self.categories[:3], histogram.shares[FIRST:], strict=False)
            parts = [f"{name} {percent(share)}" for name, share in shares] or ["only rare values"]
        if empty := histogram.counts[MISSING] / histogram.counts.sum():
            parts.append(f"{percent(empty)} empty")
        return ", ".join(parts)


def summarised(evaluation: Evaluation) -> dict[tuple[bool, Role], Dataset]:
    """The rows that stand for the target and for the features, by whether they are for training.

    Call it through `evaluation.once`. A rare outcome needs every row, and so do weights.
    """
    samples: dict[tuple[bool, Role], Dataset] = {}
    for training, whole in ((False, evaluation.dataset), (True, evaluation.once(training_data))):
        if whole is not None:
            samples[training, "target"] = samples[training, "feature"] = whole
            if len(whole) > _MOST_ROWS and whole.mass is None:
                samples[training, "feature"] = whole.take(sample_rows(len(whole), _SAMPLED))
    return samples


def sampling_notes(evaluation: Evaluation) -> list[str]:
    samples = evaluation.once(summarised)
    sampled = any(
        rows is not samples[training, "target"] for (training, _), rows in samples.items()
    )
    note = f"The features' distributions are those of a random {_SAMPLED:,} rows."
    return [note] if sampled else []


def summarise(evaluation: Evaluation) -> list[Summary]:
    """The target, each trait and each feature, except ids, text and times, which always change."""
    summaries = []
    for (training, role), dataset in evaluation.once(summarised).items():
        counter = Counting.of(dataset, independent_parts(dataset))
        if role == "feature":
            binned = bin_features(dataset) if training else evaluation.once(binned_features)
            columns = _features(dataset, binned)
            summaries += in_parallel(partial(_summary, counter, training), columns, len(dataset))
        elif (outcome := dataset.outcome) is not None:
            summaries.append(_summary(counter, training, _target(outcome)))
    return summaries


def _target(values: pl.Series) -> tuple[Column, pl.Series]:
    labels = values.dtype == pl.Enum
    column = Column.fit(values, None if labels else bin_column(values), "target", labels)
    return replace(column, categories=column.categories[: HIGH - FIRST]), values


def _features(dataset: Dataset, binned: Features) -> Iterator[tuple[Column, pl.Series]]:
    for name, feature in binned.every.items():
        values = dataset.features[name]
        timed = feature.kind == "time" or values.dtype == pl.Time
        is_content = name in dataset.content.description.columns
        if binned.left_out.get(name) != "id" and not timed and not is_content:
            yield _fitted(values, feature), values
    yield from ((Column.of_trait(values), values) for values in dataset.content.traits)


def _fitted(values: pl.Series, binned: Feature) -> Column:
    """A rare category could identify someone, so it counts as one that was never seen."""
    few_people = binned.personal and binned.points is not None
    column = Column.fit(values, binned, "feature", few_people or is_categorical(values, binned))
    if column.edges is not None:
        return replace(column, edges=coarsened(column.edges)) if column.personal else column
    least = _LEAST_ROWS if len(column.categories) <= _FEW_LEVELS else _LEAST_AMONG_MANY
    sizes = values.drop_nulls().unique_counts()
    common = sizes.filter(sizes >= least).top_k(HIGH - FIRST)
    # Where most rows have a rare value, as with serial numbers, the commonest come and go.
    named = len(common) if 2 * common.sum() >= sizes.sum() else 0
    if all(column.label(place) == column.categories[place] for place in range(named)):
        return replace(column, categories=column.categories[:named])
    # The commonest values each get a group, so that a shift from one to another shows.
    commonest = pl.Series(column.categories[:_KEPT_APART])
    groups = next(n for n in count(_GROUPS) if hashed_groups(commonest, n).is_unique().all())
    hashed = Column.fit(hashed_groups(values, groups), None, "feature", categorical=True)
    return replace(hashed, personal=column.personal, groups=groups)


def _summary(counter: Counting, training: bool, fitted: tuple[Column, pl.Series]) -> Summary:
    column, (_, parts) = fitted[0], counter.histograms(*fitted)
    whole = total(parts)
    mean, sd = mean_and_sd(column, whole)
    counts = np.trim_zeros(whole.counts, "b")
    return Summary(
        column=column.name,
        role=column.role,
        training=training,
        mean=mean and significant(mean, 10),
        sd=sd and significant(sd, 6),
        rows=round(float(whole.counts.sum() * whole.rows_per_weight), 1),
        dependence=round(design_effect(parts), 2),
        text=column.holds_text,
        personal=column.personal,
        groups=column.groups,
        categories=tuple(column.categories),
        edges=() if column.edges is None else tuple(column.edges.tolist()),
        counts=tuple(int(rows) if rows % 1 == 0 else significant(rows, 6) for rows in counts),
    )


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
