"""The columns that are watched, and the pass that reduces their rows to bins and histograms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from fitproof.data.content import words
from fitproof.data.dataset import Dataset
from fitproof.data.features.bins import Feature, bin_column
from fitproof.drift.columns import Column, Role, is_categorical
from fitproof.drift.histograms import Counting, Histogram
from fitproof.engine.features import Features
from fitproof.engine.losses import row_loss
from fitproof.errors import InputError, suggestion
from fitproof.models.imports import import_named
from fitproof.monitoring.options import Monitoring, WatchedMetrics
from fitproof.options import mention
from fitproof.parallel import in_parallel
from fitproof.results.phrases import quoted, some
from fitproof.stats.arrays import divide, sample_rows
from fitproof.stats.rows import Array, Groups
from fitproof.stats.separation import ranks
from fitproof.tasks.watching import watching
from fitproof.unlabelled.expectation import Inputs

_Reader: TypeAlias = Callable[[Counting, Column, Any], tuple[Array, list[Histogram]]]
_ENOUGH, _CALENDAR_ROWS = 50_000, 5_000
_FIRST_YEAR = 1900
_MOST_WORDS, _MOST_TELLING, _TELLING = 1_000, 10, 4.5  # the last is a z score


@dataclass(frozen=True, eq=False)
class Watched:
    """A data set's features, predictions and outcomes as named columns."""

    dataset: Dataset

    @cached_property
    def frames(self) -> dict[Role, pl.DataFrame]:
        dataset, outcome = self.dataset, self.dataset.outcome
        return {
            "feature": dataset.described,
            "prediction": pl.DataFrame(watching(dataset.task).outputs(dataset.models[0])),
            "target": pl.DataFrame() if outcome is None else outcome.to_frame(),
        }

    def count(
        self, columns: list[Column], groups: Groups, read: _Reader = Counting.histograms
    ) -> tuple[Array, list[list[Histogram]]]:
        """The bins, of shape (columns, rows), and each group's histogram of each column."""
        counting = Counting.of(self.dataset, groups)
        cells = [(c, self.frames[c.role].get_column(c.name, default=None)) for c in columns]
        counted = in_parallel(lambda each: read(counting, *each), cells, len(self.dataset))
        codes, by_column = zip(*counted, strict=True)
        return np.array(codes), [list(by_group) for by_group in zip(*by_column, strict=True)]

    def inputs(self, codes: Array, options: Monitoring, crossed: list[str]) -> Inputs:
        """`crossed` are the reference's segments, if it is weighted by them. Others become one."""
        dataset = self.dataset
        tags: Array = np.empty((0, len(dataset)), np.int16)
        if options.slice:
            frame = self.frames["prediction"].with_columns(dataset.described)
            tags = apply_slices(options.slice, frame)
        elif crossed:
            places = dict(zip(crossed, range(len(crossed)), strict=True))
            tags = crossed_segments(dataset).replace_strict(places, default=len(crossed)).to_numpy()
            tags = tags.astype(np.int32)[None]
        copies = np.ones(len(dataset), np.int8) if dataset.count is None else dataset.count
        return Inputs(dataset.rows(dataset.models[0]), copies, codes, tags)


def choose_columns(
    watched: Watched, binned: Features, options: Monitoring
) -> tuple[list[Column], list[str]]:
    """The columns to watch, with any target last, and notes on how they are read."""
    features, content = watched.dataset.features, watched.dataset.content
    named = (*options.categorical, *options.continuous)
    for name in named:
        if name not in features:
            hint = suggestion(name, features.columns)
            raise InputError(f"There is no feature {quoted(name)} to set the type of. {hint}")
    features = features.drop(content.description.columns, strict=False)
    left_out = {name for name, why in binned.left_out.items() if why == "id"} - set(named)
    left_out |= {name for name, why in binned.left_out.items() if why == "nested"}
    times = (pl.Date, pl.Datetime, pl.Time)
    unfit = [values.name for values in features if values.name in left_out or values.dtype in times]
    columns, codes = [], []
    for values in features.drop(unfit):
        feature = binned.usable.get(values.name)
        if values.name in options.continuous:
            feature = _bins(values.cast(pl.String).cast(pl.Float64, strict=False))
        categorical = values.name not in options.continuous and is_categorical(values, feature)
        if categorical and values.dtype.is_numeric():
            codes.append(values.name)
        categorical = categorical or values.name in options.categorical
        columns.append(Column.fit(values, feature, "feature", categorical))
    columns += map(Column.of_trait, content.traits)
    roles: tuple[Role, ...] = ("prediction", "target")
    for role in roles:
        columns += [Column.fit(v, _bins(v), role, v.dtype == pl.Enum) for v in watched.frames[role]]
    notes = []
    if unfit:
        notes.append(f"Not watched, being ids, free text, times or lists: {some(unfit)}.")
    if codes:
        notes.append(f"Watched as categories: {some(codes)} ({mention('continuous')}).")
    return columns, notes


def with_shifts(dataset: Dataset) -> Dataset:
    """With each period's texts and embeddings tested against the reference's as a whole."""
    return replace(dataset, content=dataset.content.with_shifts(dataset.periods, dataset.unit))


def with_telling_terms(dataset: Dataset, options: Monitoring) -> Dataset:
    """Make traits of the words with which the loss differs most, for estimates to read."""
    content, texts = dataset.content, []
    if not content.description.texts:
        return dataset
    metric = WatchedMetrics.of(dataset, options).shown[0]
    loss = row_loss(dataset, dataset.models[0], metric).values
    for text, cells in zip(content.description.texts, content.texts, strict=True):
        rows = words.some_rows(cells)
        terms = words.common_terms(cells, dataset.unit, _MOST_WORDS)
        held = words.holding(cells.gather(rows), terms)
        rank, share = ranks(loss[rows]), held.mean(1)
        excess = np.array([rank[inside].sum() for inside in held]) - held.sum(1) * rank.mean()
        z = np.abs(divide(excess, rank.std() * np.sqrt(len(rows) * share * (1 - share))))
        telling = (terms[at] for at in np.argsort(-z)[:_MOST_TELLING] if z[at] > _TELLING)
        texts.append(replace(text, watched=tuple(telling)))
    added = [trait for text in texts for trait in text.claims(content.texts[text.name])]
    description = replace(content.description, texts=tuple(texts))
    traits = content.traits.with_columns(added)
    return replace(dataset, content=replace(content, description=description, traits=traits))


def _bins(values: pl.Series) -> Feature | None:
    return bin_column(values.rename("values")[sample_rows(len(values), _ENOUGH)])


def crossed_segments(dataset: Dataset) -> pl.Series:
    """Each row's combination of the --by columns' segments."""
    labels = (pl.Series(each.labels).gather(each.codes) for each in dataset.segments.values())
    return pl.select(pl.concat_str(labels, separator="\x1f")).to_series()


def calendar_columns(dataset: Dataset, columns: list[Column]) -> list[str]:
    """Features that are a part of the date, such as the month, under whatever labels."""
    clock = dataset.periods.codes if dataset.time is None and dataset.periods else dataset.time
    if clock is None:
        return []
    rows = np.arange(len(dataset))[sample_rows(len(dataset), _CALENDAR_ROWS)]
    parts = _calendar_parts(pl.Series(clock[rows]), dataset.zone)
    features = (c.name for c in columns if c.role == "feature" and c.name in dataset.features)
    cells = {name: dataset.features[name].alias("").gather(rows) for name in features}
    return [name for name, values in cells.items() if any(_same(values, part) for part in parts)]


def _calendar_parts(clock: pl.Series, zone: str) -> list[pl.Series]:
    if not clock.dtype.is_temporal():
        return [clock]
    date = clock.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt
    season = date.month() % 12 // 3
    return [date.year(), date.quarter(), season, date.month(), date.week(), date.ordinal_day()]


def _same(values: pl.Series, part: pl.Series) -> bool:
    """Whether labels make the same groups of rows as the part, or numbers count as it does.

    A rate that changes every month is no part of the date. A constant has to be the year itself.
    """
    groups = part.n_unique()
    if values.n_unique() != groups or groups > len(part) / 5:
        return False
    if groups == 1:
        return values.dtype.is_numeric() and values[0] == part[0] > _FIRST_YEAR
    if values.dtype.is_numeric():
        return (values.cast(pl.Float64) - part.cast(pl.Float64)).n_unique() == 1
    return pl.DataFrame({"value": values, "part": part}).n_unique() == groups


def is_code(given: Any) -> bool:
    """Whether a slice or a metric is Python, as an object or as file.py:name."""
    if not isinstance(given, str):
        return True
    place, _, name = given.rpartition(":")
    dotted = all(part.isidentifier() for part in place.split("."))
    return name.isidentifier() and (place.endswith(".py") or dotted)


def apply_slices(slices: Sequence[Any], frame: pl.DataFrame) -> Array:
    """Which rows each slice holds, of shape (slices, rows). An empty answer counts as no."""
    return np.array([_apply(given, frame) for given in slices], np.int16)


def _apply(given: Any, frame: pl.DataFrame) -> Array:
    name = quoted(getattr(given, "__name__", given))
    if isinstance(given, str) and given in frame:
        given = pl.selectors.by_name(given)
    elif isinstance(given, str) and is_code(given):
        given = import_named(given, "--slice")
    try:
        answer = pl.sql_expr(given) if isinstance(given, str) else given
        answer = answer(frame) if callable(answer) else answer
        answer = frame.select(answer).to_series() if isinstance(answer, pl.Expr) else answer
        values = pl.Series(answer)
    except Exception as error:
        raise InputError(
            f"--slice {name} failed: {str(error).partition(chr(10))[0]}. Give a column of truths, "
            'a condition such as "age > 60" or "text ~ \'refund\'", or a function of the frame. '
            "In a condition, put double quotes around an odd column name."
        ) from error
    numbers = values.cast(pl.Float64, strict=False).fill_null(0).to_numpy()
    truths = values.dtype != pl.String and np.isin(numbers, (0, 1)).all()
    if len(values) != frame.height or not truths:
        raise InputError(f"--slice {name} is not true or false for each row. Make it a condition.")
    return numbers
