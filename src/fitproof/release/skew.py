"""The features that training and serving make of the same rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.joins import match
from fitproof.data.personal import WITHHELD, describes_people, is_personal, public_label, scrubbed
from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.table import Table, read_table
from fitproof.models.adapter import Adapter
from fitproof.models.frames import FrameKind, is_text, take_rows
from fitproof.models.opening import is_model, open_model
from fitproof.options import mention
from fitproof.release.codes import MISMATCH, SKEW
from fitproof.results.gates import Gate
from fitproof.results.phrases import counted, number, quoted, some
from fitproof.stats.rows import Array

_NAMED = 3


@dataclass(frozen=True, eq=False)
class Sample:
    """Raw rows, with where each stands in the user's data."""

    rows: pl.DataFrame
    table: Table
    position: Array
    id: str | None = None

    @classmethod
    def of(cls, table: Table, id: str | None = None) -> "Sample":
        return cls(frame_of(table), table, np.arange(len(table)), id)

    def take(self, index: Array) -> "Sample":
        return replace(self, rows=self.rows[index], position=self.position[index])

    @property
    def ids(self) -> pl.Series | None:
        return self.table.keys(self.id).gather(self.position) if self.id else None

    def shown_to(self, function: Adapter) -> Adapter:
        """The function, ready to get these rows as the user's data holds them."""
        function.meet(self.table, self.rows.columns)
        return function

    def where(self, index: int) -> str:
        """A row by its id, unless that is personal, or else by its place."""
        ids = self.ids
        if ids is None or public_label(ids[index], describes_people(ids)) == WITHHELD:
            return self.table.where(self.position[index])
        return f"{ids.name} {ids[index]}"


@dataclass(frozen=True, eq=False)
class Features:
    """What a feature function made of a sample, or what a log holds, which is its own sample."""

    frame: pl.DataFrame
    table: Table
    sample: Sample
    logged: bool = False
    named: bool = True


def features_of(
    path: Any, flag: str, sample: Sample, reading: Reading, kind: FrameKind | None = None
) -> Features:
    if not is_model(path):
        table = read_table(path, reading)
        log = Sample.of(table, sample.id and table.find(sample.id, f"--id, in {table.name}"))
        return Features(log.rows, table, log, logged=True)
    function = sample.shown_to(open_model(path, option=flag, frame=kind))
    made = function.answer(function.run, function.restore(sample.rows))
    made = made.toarray() if hasattr(made, "toarray") else made  # a sparse matrix
    if not (named := not isinstance(made, np.ndarray)):
        made = {f"feature {at}": values for at, values in enumerate(np.atleast_2d(made.T), 1)}
    if len(table := read_table(made, reading)) != len(sample.rows):
        raise InputError(
            f"{quoted(function.name)} made {counted(len(table), 'row')} of features from "
            f"{len(sample.rows):,} raw rows. It must keep each row, in order."
        )
    return Features(frame_of(table), table, sample, named=named)


def frame_of(table: Table) -> pl.DataFrame:
    table.prefetch(table.columns)
    return pl.DataFrame([table.feature(column) for column in table.columns])


def skew_gate(training: Features, serving: Features) -> Gate:
    """Compare the values of the features that both paths make."""
    ours, theirs = _matched(training, serving)
    key, where = training.sample.id, training.sample.where
    shared = [c for c in training.frame.columns if c in serving.frame.columns and c != key]
    if not (shared and len(ours)):
        statement = f"Training and serving have no {'row' if shared else 'feature'} in common."
        advice = f"Check the columns' names, and {mention('id')}."
        return Gate(SKEW, "features", "error", statement, advice)
    pairs = {c: (training.frame[c].gather(ours), serving.frame[c].gather(theirs)) for c in shared}
    wrong = {column: at for column, pair in pairs.items() if len(at := differences(*pair))}
    if not wrong:
        statement = (
            f"Training and serving agree on {counted(len(shared), 'feature')} in "
            f"{counted(len(ours), 'row')}."
        )
        return Gate(SKEW, "features", "passed", statement)
    sentences = [
        f"{quoted(column)} differs in {len(at):,} of {counted(len(ours), 'row')}: for "
        f"{where(int(ours[at[0]]))} it is {_cell(pairs[column][0], at[0])} in training "
        f"and {_cell(pairs[column][1], at[0])} in serving."
        for column, at in list(wrong.items())[:_NAMED]
    ]
    if others := list(wrong)[_NAMED:]:
        sentences.append(f"There is skew in {some(others)} too.")
    advice = "Make both paths call the same feature code."
    return Gate(SKEW, "features", "failed", " ".join(sentences), advice, list(wrong))


def mismatch_gate(serving: Features, training: Features | None, model: Adapter | None) -> Gate:
    """Compare serving's names, order and types with the model's, and with training's."""
    source = f"{quoted(model.name)} was trained on" if model else "training makes"
    problems = list(_against_model(serving, model, source)) if model else []
    problems = problems or (list(_against_training(serving, training)) if training else [])
    if model and not problems:
        try:
            given = model.meet(serving.table, serving.table.columns)
            for name, learnt in model.learnt.items():
                if learnt.direct and learnt.is_text and not is_text(made := serving.frame[name]):
                    problems += [f"{quoted(name)} is {_kind(made)} in serving, and {source} text."]
            if not problems:
                model.scores(take_rows(given.frame, slice(100)))
        except InputError as error:
            problems.append(scrubbed(str(error), serving.frame))
    if problems:
        advice = "Bring the serving code in line with training, or retrain."
        return Gate(MISMATCH, "features", "failed", " ".join(problems[:_NAMED]), advice)
    return Gate(MISMATCH, "features", "passed", f"Serving makes the features that {source}.")


def differences(first: pl.Series, second: pl.Series) -> list[int]:
    """The rows where two columns differ by more than single precision explains."""
    if all(side.dtype.is_numeric() or side.dtype == pl.Boolean for side in (first, second)):
        a, b = (side.cast(pl.Float64).to_numpy() for side in (first, second))
        typical = np.median(sizes) if len(sizes := np.abs(a[np.isfinite(a)])) else 0.0
        slack = 0.0 if first.dtype.is_integer() and second.dtype.is_integer() else 1e-6
        return np.flatnonzero(~np.isclose(a, b, slack, slack * typical, equal_nan=True)).tolist()
    kind = pl.Datetime if first.dtype.is_temporal() and second.dtype.is_temporal() else pl.String
    return first.cast(kind).ne_missing(second.cast(kind)).arg_true().to_list()


def shown(value: Any) -> str:
    if isinstance(value, float):
        return number(value, digits=7).rstrip("0").rstrip(".") if value % 1 else f"{value:,.0f}"
    return "empty" if value is None else quoted(value) if isinstance(value, str) else str(value)


def _matched(training: Features, serving: Features) -> tuple[Array, Array]:
    """The positions of the rows that both have. Serving may have seen a row several times."""
    ours, theirs = training.sample.ids, serving.sample.ids
    if ours is None or theirs is None or not (training.logged or serving.logged):
        if len(training.frame) != len(serving.frame):
            raise InputError("Logged features are matched to their rows by id. Add --id.")
        return np.arange(len(training.frame)), np.arange(len(serving.frame))
    key, served = ours.name, theirs.unique(maintain_order=True).drop_nulls()
    matched = match(served, "serving", Table.from_columns({key: ours}, Reading()), key)
    rows = theirs.replace_strict(served, matched.rows, default=-1).to_numpy()
    return rows[rows >= 0], np.flatnonzero(rows >= 0)


def _cell(column: pl.Series, index: int) -> str:
    value = column[index]
    if value is not None and is_personal(column):
        return WITHHELD
    return shown(public_label(value, personal=False) if isinstance(value, str) else value)


def _against_model(serving: Features, model: Adapter, source: str) -> Iterator[str]:
    if model.inputs and serving.named:
        yield from _names(serving, list(model.inputs), source, set(model.unused))
    elif not serving.logged and model.width not in (None, width := serving.frame.width):
        yield f"Serving makes {counted(width, 'feature')}, and {source} {model.width}."


def _against_training(serving: Features, training: Features) -> Iterator[str]:
    if not training.logged:  # a log may hold more than features
        yield from _names(serving, training.frame.columns, "training makes", set())
    for name in serving.frame.columns:
        if name in training.frame.columns:
            ours, theirs = _kind(training.frame[name]), _kind(serving.frame[name])
            if ours != theirs:
                yield f"{quoted(name)} is {ours} in training and {theirs} in serving."


def _names(serving: Features, wanted: list[str], source: str, optional: set[str]) -> Iterator[str]:
    made = serving.frame.columns
    if lacking := [name for name in wanted if name not in made and name not in optional]:
        yield f"Serving does not make {some(lacking)}, which {source}."
    elif not serving.logged and (extra := [name for name in made if name not in wanted]):
        yield f"Serving makes {some(extra)}, which is not among the features that {source}."
    elif not serving.logged and made != (order := [name for name in wanted if name in made]):
        ours, theirs = next(pair for pair in zip(made, order, strict=True) if pair[0] != pair[1])
        yield f"The order differs: serving has {quoted(ours)} where {source} {quoted(theirs)}."


def _kind(values: pl.Series) -> str:
    return "text" if is_text(values) else "a date" if values.dtype.is_temporal() else "a number"
