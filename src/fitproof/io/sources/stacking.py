"""Parts put end to end: their columns matched by name, and their types made to agree."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from fitproof.io.parsing.labels import fold
from fitproof.io.parsing.words import spelled
from fitproof.io.sources.part import Part
from fitproof.results.phrases import counted, listing, quoted

_MOST_NOTES = 8  # about the files of a folder


def match_columns(parts: list[Part]) -> dict[str, dict[int, str]]:
    """For each column, what the parts that have it call it."""
    spellings: dict[str, dict[int, str]] = {}
    by_fold: dict[str, str] = {}
    for at, part in enumerate(parts):
        own = dict.fromkeys([*part.columns, *part.constants])
        for name in own:
            column = name if name in spellings else by_fold.setdefault(fold(name), name)
            spellings.setdefault(name if column in own else column, {})[at] = name
    return spellings


def notes_on(
    parts: list[Part], used: list[Part], spellings: dict[str, dict[int, str]]
) -> list[str]:
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    filled = dict.fromkeys(part.name for part in used)  # a large file comes in several parts
    names = dict.fromkeys(part.name for part in parts)
    notes += [f"{name} has no rows." for name in names if name not in filled]
    for column, held in spellings.items():
        having = {used[at].name for at in held}
        if lacking := [name for name in filled if name not in having]:
            notes.append(
                f"Column {quoted(column)} is not in {listing(lacking, 2)}: it is empty there."
            )
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"And {counted(len(notes) - _MOST_NOTES, 'more such note')}."]
    files = list({part.file: part.name for part in parts if part.file}.values())
    if len(files) > 1:
        notes.insert(0, f"Read {len(files):,} files, from {files[0]} to {files[-1]}.")
    return notes


def stacked(pieces: Sequence[pl.Series]) -> pl.Series:
    """One column from its pieces. Where their types disagree it is text, which loses nothing."""
    if len(pieces) == 1:
        return pieces[0]
    held = [piece for piece in pieces if piece.null_count() < len(piece)] or pieces[:1]
    types = {piece.dtype for piece in held}
    common: Any = next(iter(types))
    if len(types) > 1:
        if not all(dtype.is_numeric() for dtype in types) or any(map(_too_long_for_floats, held)):
            return pl.concat([_as_text(piece) for piece in pieces])
        common = pl.Int64 if all(dtype.is_integer() for dtype in types) else pl.Float64
    return pl.concat(
        [piece.cast(common) if piece.count() else _nulls(piece, common) for piece in pieces]
    )


def _too_long_for_floats(values: pl.Series) -> bool:
    return values.dtype.is_integer() and bool((values.cast(pl.Float64).abs() >= 2**53).any())


def _nulls(like: pl.Series, dtype: pl.DataType) -> pl.Series:
    return pl.Series(like.name, dtype=dtype).clear(len(like))


def _as_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested():
        return pl.Series(
            values.name, [v and str(v) for v in values.to_list()], pl.String, strict=False
        )
    if getattr(values.dtype, "time_zone", None):
        return values.dt.to_string("%Y-%m-%d %H:%M:%S%.f%:z")
    return spelled(values)
