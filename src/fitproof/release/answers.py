"""Gates on what the serving function answers, and on what it must refuse."""

import inspect
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.dataset import Model
from fitproof.data.personal import scrubbed
from fitproof.data.rules import Rule
from fitproof.data.task import Task
from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.table import read_table
from fitproof.models.abilities import Modelling
from fitproof.models.adapter import Adapter
from fitproof.models.frames import Frame, take_rows
from fitproof.models.opening import open_model
from fitproof.options import mention
from fitproof.release.codes import ACCEPTS_INVALID, FAILS, SKEW, UNSTABLE
from fitproof.release.guard import Guard, rows_where
from fitproof.release.skew import Sample, differences, shown
from fitproof.results.gates import Gate
from fitproof.results.phrases import counted, listing, quoted
from fitproof.stats.arrays import sample_rows
from fitproof.stats.rows import Array

_ALONE = 20  # rows that are also sent one at a time
_ROUNDING = 1e-3  # of the predictions' spread: a file of them may be rounded
_USE_THE_GUARD = "Refuse such input: call fitproof.guard() on the rows before you predict."


def stability_gates(serve: Adapter, sample: Sample, batch: Array) -> Iterator[Gate]:
    """`batch` is what serving answered for the whole sample."""
    rows = np.arange(len(batch))
    alone = _varied(sample.rows)
    ways = {
        "the same input twice": (rows, [sample.rows], "Fix the seed, and keep no state."),
        "one row at a time": (
            alone,
            sample.rows[alone].iter_slices(1),
            "Use statistics saved in training, not those of the batch.",
        ),
    }
    for way, (index, requests, advice) in ways.items():
        try:
            again = np.concatenate([serve(request) for request in requests])
        except InputError as error:
            yield Gate(UNSTABLE, way, "failed", f"Given {way}, {scrubbed(str(error), sample.rows)}")
            continue
        if difference := _first_difference(batch[index], again):
            at, count, first, second = difference
            statement = (
                f"Given {way}, serving changes {count:,} of {counted(len(index), 'prediction')}: "
                f"for {sample.where(int(index[at]))}, from {first} to {second}."
            )
            yield Gate(UNSTABLE, way, "failed", statement, advice)
        else:
            statement = f"Given {way}, serving repeats all {counted(len(index), 'prediction')}."
            yield Gate(UNSTABLE, way, "passed", statement)


def agreement_gate(served: Model, evaluated: Model, task: Task, sample: Sample) -> Gate:
    """The gates on quality mean nothing unless serving gives the predictions that they judged."""
    if served.score is not None and evaluated.score is not None:
        ours, theirs = evaluated.as_given(evaluated.score), served.score
    else:
        ours, theirs = _predictions(evaluated, task), _predictions(served, task)
    if ours.dtype.kind == "f":
        theirs = np.where(np.abs(ours - theirs) <= _slack(ours), ours, theirs)
    if not (difference := _first_difference(ours, theirs)):
        statement = f"Serving gives the evaluated predictions for {counted(len(ours), 'row')}."
        return Gate(SKEW, "predictions", "passed", statement)
    at, count, first, second = difference
    statement = (
        f"Serving differs from the evaluated predictions in {count:,} of "
        f"{counted(len(ours), 'row')}: for {sample.where(at)} it gives {second}, not {first}."
    )
    advice = "Check that it loads this model, and makes its features as training does."
    return Gate(SKEW, "predictions", "failed", statement, advice)


def trained(fit: Adapter, serve: Adapter | None, rows: Frame, sample: Sample, seed: int) -> Adapter:
    """A model fresh from `fit(rows, seed=...)`, behind `serve(rows, model=...)` if there is one."""
    model = fit.answer(partial(_call, fit, seed=seed), take_rows(rows, slice(None)))
    if serve is None:
        return sample.shown_to(open_model(model, fit.name, "What --fit returned", fit.library))
    return sample.shown_to(replace(serve, run=partial(_call, serve, model=model)))


def smoke_gate(
    fit: Adapter, serve: Adapter | None, rows: pl.DataFrame, sample: Sample, task: Task
) -> Gate:
    try:
        model = trained(fit, serve, fit.restore(rows), sample, seed=0)
        Modelling.require(task).read(model(sample.rows), model)
    except InputError as error:
        why = scrubbed(scrubbed(str(error), rows), sample.rows)
        statement = f"Training on {counted(len(rows), 'row')} and serving the result fails: {why}"
        return Gate(FAILS, "smoke test", "failed", statement)
    statement = f"A model trained on {counted(len(rows), 'row')} can be served."
    return Gate(FAILS, "smoke test", "passed", statement)


def _predictions(model: Model, task: Task) -> Array:
    """The predictions as the user knows them: labels rather than their codes."""
    column = task.column(model.name, model.prediction)
    return model.prediction if column is None else column.to_numpy()


def _call(function: Adapter, rows: Frame, **given: Any) -> Any:
    try:
        inspect.signature(function.run).bind(rows, **given)
    except TypeError:
        name, (keyword,) = function.name, given
        fix = f"Declare it as {name}(rows, {keyword}=None)"
        raise InputError(f"{quoted(name)} cannot be given a {keyword}. {fix}.") from None
    return function.run(rows, **given)


def _varied(rows: pl.DataFrame) -> Array:
    """Some rows, among them one for each column with an empty cell, where lone rows go wrong."""
    gaps = [column.is_null().arg_true()[0] for column in rows if column.has_nulls()]
    spread = np.arange(len(rows))[sample_rows(len(rows), _ALONE)]
    return np.union1d(spread, np.array(gaps[:_ALONE], int))


def _slack(values: Array) -> float:
    """Half of the last digit that the predictions were rounded to, unless that is coarse."""
    finest = _ROUNDING * float(values.std())
    steps = (
        10.0**-digits for digits in range(7) if np.allclose(values, values.round(digits), 0, 1e-9)
    )
    return max(finest, min(0.51 * next(steps, 0.0), 50 * finest))


def _first_difference(first: Array, second: Array) -> tuple[int, int, str, str] | None:
    """The first row that differs, how many do, and that row's two values."""
    a, b = (pl.Series(side.ravel().tolist(), strict=False) for side in (first, second))
    width = first.size // len(first)
    if len(a) != len(b):
        return 0, len(first), counted(width, "value"), counted(second.size // len(second), "value")
    if not (cells := differences(a, b)):
        return None
    rows = np.unique(np.array(cells) // width)
    return int(rows[0]), len(rows), shown(a[cells[0]]), shown(b[cells[0]])


def refusal_gates(serve: Adapter, guard: Guard, valid: pl.DataFrame) -> Iterator[Gate]:
    """A gate for each rule. `valid` are rows that serving answers."""
    for rule in guard.rules:
        cases = dict(broken_rows(rule, valid.head(3)))
        column, gate = quoted(rule.column), partial(Gate, ACCEPTS_INVALID, rule.column)
        if accepted := [case for case, rows in cases.items() if _answers(serve, rows)]:
            statement = f"Serving gives a prediction when {column} {listing(accepted, 5, 'or')}."
            yield gate("failed", statement, _USE_THE_GUARD, [rule.column])
        else:
            yield gate("passed", f"Serving refuses input where {column} {listing(cases, 5, 'or')}.")


def segment_gates(serve: Adapter, guard: Guard, rows: pl.DataFrame) -> Iterator[Gate]:
    for segment in guard.segments:
        gate = partial(Gate, ACCEPTS_INVALID, segment)
        members = rows.filter(rows_where(segment, read_table(rows, Reading())))
        if members.is_empty():
            advice = f"Correct {mention('refuse')}, or add such a row to the data."
            yield gate("error", f"There is no row to try where {segment}.", advice)
        elif any(_answers(serve, row) for row in members.head(5).iter_slices(1)):
            yield gate("failed", f"Serving answers where {segment}.", _USE_THE_GUARD)
        else:
            yield gate("passed", f"Serving refuses rows where {segment}.")


def broken_rows(rule: Rule, valid: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each way to break a rule, and the rows with their last one broken in that way."""
    cells = valid[rule.column]
    yield "is missing", valid.drop(rule.column)
    for value in _wrong_values(rule, cells):
        shown = "empty" if value is None else quoted(value) if isinstance(value, str) else value
        parts = [cells.head(-1).to_frame(), pl.DataFrame({rule.column: [value]})]
        changed = pl.concat(parts, how="vertical_relaxed").to_series()
        yield f"is {shown}", valid.with_columns(changed)


def _wrong_values(rule: Rule, cells: pl.Series) -> Iterator[Any]:
    if rule.not_null:
        yield None
    for sign, end in rule.bounds.items():
        outward = 0 if "=" not in sign else -1 if ">" in sign else 1
        if isinstance(end, datetime):
            moved = end + timedelta(days=outward)
            yield moved.date() if cells.dtype == pl.Date else moved
        elif np.isfinite(end):
            yield _like(end + outward * max(1.0, abs(end) / 10), cells)
            if sign == ">" and end == 0:
                yield _like(-1.0, cells)
    if rule.values and cells.dtype.is_numeric():
        numbers = pl.Series([str(value) for value in rule.values]).cast(pl.Float64, strict=False)
        yield _like(max(numbers.drop_nulls(), default=0.0) + 1, cells)
    elif rule.values or rule.type in ("number", "integer", "date", "boolean"):
        yield "not a valid value"


def _like(value: float, cells: pl.Series) -> float:
    return int(value) if cells.dtype.is_integer() and value % 1 == 0 and value < 2**62 else value


def _answers(serve: Adapter, rows: pl.DataFrame) -> bool:
    """Raising an error is a refusal, and so is leaving the last row without a prediction."""
    try:
        last = np.ravel(serve(rows)[-1])[0] if rows.width else None
    except InputError:
        return False
    return last is not None and last == last
