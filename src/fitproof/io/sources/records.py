"""JSON Lines, or one JSON array of objects. Nested objects give columns such as user.age."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import polars as pl

from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.sources.frames import from_objects
from fitproof.io.sources.part import Part, stacked
from fitproof.io.sources.text import Text

_BATCH, _CHARACTERS = 2_000, 1_000_000  # at a time: an array's objects, or lines' characters
_FLAT = {
    pl.Int64: int | None,
    pl.Float64: float | None,
    pl.Boolean: bool | None,
    pl.String: str | None,
    pl.Null: None,
}


def open_records(text: Text) -> Part:
    rows: list[int] = []
    pieces: dict[str, list[pl.Series]] = {}
    filled: dict[str, int] = {}
    for numbers, columns in _batches(text):
        for values in columns:
            gap = _gap(values.name, len(rows) - filled.get(values.name, 0))
            pieces.setdefault(values.name, []).extend([*gap, values])
            filled[values.name] = len(rows) + len(numbers)
            limits.check_columns(text.name, len(pieces))
        rows += numbers
    columns = [
        stacked([*held, *_gap(name, len(rows) - filled[name])]).rechunk()
        for name, held in pieces.items()
    ]
    about = {"rows": np.array(rows), "untyped": True, "notes": list(text.notes)}
    return Part.of(pl.DataFrame(columns), name=text.name, **about)


def _gap(name: str, rows: int) -> list[pl.Series]:
    return [pl.Series(name).clear(rows)] if rows > 0 else []


def _batches(text: Text) -> Iterator[tuple[Sequence[int], list[pl.Series]]]:
    """Some objects at a time as columns, with their lines' numbers or their places in the array."""
    if text.data[:4096].decode("utf-8-sig", "ignore").lstrip().startswith("["):
        whole = text.data.decode("utf-8-sig")
        values = enumerate(_decode(whole, text.name, 1), 1)
        while batch := list(islice(values, _BATCH)):
            yield _as_columns(text.name, batch)
        return
    first, columns = text.lines_before + 1, list[pl.Series]()
    for some in text.runs(_CHARACTERS):
        numbers, first = range(first, first + len(some)), first + len(some)
        if columns := _like(tuple((c.name, c.dtype) for c in columns), some):
            yield numbers, columns
        elif filled := [(n, line) for n, line in zip(numbers, some, strict=True) if line.strip()]:
            decoded = _as_columns(text.name, [(n, _decode(s, text.name, n)) for n, s in filled])
            columns = decoded[1]
            yield decoded


def _like(schema: tuple[tuple[str, Any], ...], lines: list[str]) -> list[pl.Series]:
    """The columns of flat lines that keep to a schema, which need no look at each cell's type."""
    if not schema or not all(dtype.base_type() in _FLAT for _, dtype in schema):
        return []
    try:
        records = list(map(_decoder(schema).decode, lines))
        columns = [
            pl.Series(name, list(map(attrgetter(f"_{at}"), records)), dtype)
            for at, (name, dtype) in enumerate(schema)
        ]
    except (ValueError, TypeError, OverflowError):
        return []
    rounded = any(c.dtype == pl.Float64 and (np.abs(c.to_numpy()) >= 2**53).any() for c in columns)
    return [] if rounded else columns


@lru_cache(4)
def _decoder(schema: tuple[tuple[str, Any], ...]) -> Any:
    fields: list[Any] = [
        (f"_{at}", _FLAT[dtype.base_type()], msgspec.field(default=None, name=name))
        for at, (name, dtype) in enumerate(schema)
    ]
    record = msgspec.defstruct("Record", fields, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(record)


def _as_columns(name: str, values: list[tuple[int, Any]]) -> tuple[Sequence[int], list[pl.Series]]:
    for number, value in values:
        if type(value) is not dict:
            raise InputError(
                f"Row {number:,} of {name} is not a JSON object. Write each row as one, such "
                'as {"target": 1, "score": 0.8}.'
            )
    numbers, objects = zip(*values, strict=True)
    return numbers, list(_columns(name, list(objects), numbers))


def _decode(document: str, name: str, line: int) -> Any:
    try:
        try:
            return msgspec.json.decode(document)
        except msgspec.DecodeError:
            return json.loads(document)  # slower, but it takes the NaN that Python writes
    except RecursionError:
        raise _too_deep(name, line) from None
    except ValueError as error:
        line += document.rstrip().count("\n", 0, getattr(error, "pos", 0))
        raise InputError(
            f"Line {line:,} of {name} is not valid JSON ({getattr(error, 'msg', error)}). Write "
            "one whole object on each line; if this is the last, the file may have been cut short."
        ) from None


def _columns(
    name: str, objects: list[dict[str, Any]], rows: tuple[int, ...], path: tuple[str, ...] = ()
) -> Iterator[pl.Series]:
    keys = dict.fromkeys(chain.from_iterable(objects))
    if len(keys) > limits.SPARSE_KEYS and sum(map(len, objects)) < len(keys) * len(objects) / 100:
        raise InputError(
            f"From line {rows[0]:,}, {name} has over {limits.SPARSE_KEYS:,} keys and a row fills "
            "under 1% of them. Use the same keys in every row, and keep ids in the values."
        )
    limits.check_columns(name, len(keys))
    if len(path) == limits.JSON_DEPTH:
        raise _too_deep(name, next((n for n, o in zip(rows, objects, strict=True) if o), rows[0]))
    for key in keys:
        values = [item.get(key) for item in objects]
        types = set(map(type, values)) - {type(None)}
        if types == {dict}:
            yield from _columns(name, [value or {} for value in values], rows, (*path, key))
            continue
        if types & {dict, list}:
            values = [json.dumps(v) if isinstance(v, dict | list) else v for v in values]
        yield from_objects(".".join((*path, key)), values)


def _too_deep(name: str, line: int) -> InputError:
    return InputError(
        f"Line {line:,} of {name} nests deeper than the limit of {limits.JSON_DEPTH} levels. "
        "Flatten it."
    )
