"""JSON Lines, or one JSON array of objects. Nested objects give columns such as user.age."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import msgspec
import numpy as np
import polars as pl

from fitproof.data import limits
from fitproof.data.sources.frames import from_objects
from fitproof.data.sources.part import Part, stacked
from fitproof.data.sources.text import Text
from fitproof.errors import InputError

_BATCH = 2_000


def open_records(text: Text) -> Part:
    records = _records(text)
    rows: list[int] = []
    pieces: dict[str, list[pl.Series]] = {}
    while batch := list(islice(records, _BATCH)):
        numbers, objects = zip(*batch, strict=True)
        for values in _columns(text.name, list(objects), numbers):
            held = pieces.setdefault(values.name, [])
            limits.check_columns(text.name, len(pieces))
            held += [*_gap(values.name, len(rows) - sum(map(len, held))), values]
        rows += numbers
    columns = [
        stacked([*held, *_gap(name, len(rows) - sum(map(len, held)))]).rechunk()
        for name, held in pieces.items()
    ]
    about = {"rows": np.array(rows), "untyped": True, "notes": list(text.notes)}
    return Part.of(pl.DataFrame(columns), name=text.name, **about)


def _gap(name: str, rows: int) -> list[pl.Series]:
    return [pl.Series(name).clear(rows)] if rows > 0 else []


def _records(text: Text) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with the number of its line, or its place in the array."""
    with text.open() as file:
        start = file.read(4096)
        whole = start + file.read() if start.lstrip().startswith("[") else None
    values = (
        enumerate(_decode(whole, text.name, 1), 1)
        if whole
        else (
            (n, _decode(line, text.name, n))
            for n, line in enumerate(text.lines(), text.lines_before + 1)
            if line.strip()
        )
    )
    for number, value in values:
        if type(value) is not dict:
            raise InputError(
                f"Row {number:,} of {text.name} is not a JSON object. Write each row as one, such "
                'as {"target": 1, "score": 0.8}.'
            )
        yield number, value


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
    limits.check_columns(name, len(keys))
    if len(keys) > limits.SPARSE_KEYS and sum(map(len, objects)) < len(keys) * len(objects) / 100:
        raise InputError(
            f"From line {rows[0]:,}, {name} has over {limits.SPARSE_KEYS:,} keys and a row fills "
            "under 1% of them. Use the same keys in every row, and keep ids in the values."
        )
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
