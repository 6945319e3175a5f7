"""The features: every column that has no role and holds no model's predictions."""

import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.roles.layout import Layout
from fitproof.data.roles.naming import (
    EVERYDAY_WORDS,
    PREDICTION_WORDS,
    SCORE_PREFIXES,
    SCORE_WORDS,
    plain,
    words,
)
from fitproof.io.table import Table
from fitproof.options import mention
from fitproof.results.phrases import some
from fitproof.stats.rows import EXPOSURE

# The marks of a padded data set: what kind of row each is, and which real row it comes from.
SYNTHETIC, ORIGIN = "fitproof_synthetic", "fitproof_origin"


def feature_columns(cells: Cells, layout: Layout, regression: bool) -> tuple[list[str], list[str]]:
    """Those of --features or else the default ones, and the columns named like predictions."""
    if layout.features:
        return [column for column in layout.features if column not in layout.ignore], []
    in_keys = {part for key in layout.roles.values() for part in cells.table.key_columns(key)}
    taken = layout.taken | {SYNTHETIC, ORIGIN} | in_keys - set(layout.by)
    taken -= {layout.roles.get(EXPOSURE)} - set(layout.ignore)  # a model of totals must read it
    taken |= cells.table.added.intersection(layout.content)
    free = [column for column in cells.table.columns if column not in taken]
    in_use = set(map(_output_words, layout.outputs))
    others = [
        column
        for column in free
        if column not in (*layout.by, *layout.content)
        and (_is_output(cells, column, in_use, regression) or _is_sibling(cells, column, layout))
    ]
    if others:
        cells.notes.append(
            f"Left {some(others)} out of the features: predictions, going by the name "
            f"({mention('features')})."
        )
    return [column for column in free if column not in others], others


def read_features(cells: Cells, names: list[str]) -> pl.DataFrame:
    table = cells.table
    exact = set(table.columns)
    present = [name for name in names if name in exact or table.has(name)]
    columns = {name: name if name in exact else table.find(name, "--features") for name in present}
    table.prefetch(columns.values())
    frame = pl.DataFrame({name: table.feature(column) for name, column in columns.items()})
    return frame if cells.kept is None or not columns else frame[cells.kept]


def without_copies(cells: Cells, columns: list[str], layout: Layout) -> list[str]:
    """An array given for a role was often taken from a column, which then has that role."""
    table, copies = cells.table, set()
    roles = {column: f"the {role}" for role, column in reversed(layout.roles.items())}
    roles |= dict.fromkeys(layout.outputs, "the predictions")
    for given in filter(table.added.__contains__, roles):
        values = table.feature(given)
        same = [c for c in columns if c not in layout.by and _is_copy(table.feature(c), values)]
        if same:
            cells.notes.append(
                f"Left {some(same)} out of the features: the same as {roles[given]}."
            )
            copies.update(same)
    return [column for column in columns if column not in copies]


def _is_copy(one: pl.Series, other: pl.Series) -> bool:
    """Whether two columns are the same but for their types. The first rows usually settle it."""
    types = {one.dtype, other.dtype}
    common: pl.DataType = one.dtype
    if len(types) > 1:
        if all(dtype.is_numeric() or dtype == pl.Boolean for dtype in types):
            common = pl.Float32() if pl.Float32() in types else pl.Float64()
        elif all(dtype in (pl.Date, pl.Datetime) for dtype in types):
            common = pl.Datetime("us")
        elif all(dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in types):
            common = pl.String()
        else:
            return False
    pairs = ((one.head(100), other.head(100)), (one, other))
    return other.count() > 0 and all(a.cast(common).equals(b.cast(common)) for a, b in pairs)


def looks_like_output(table: Table, column: str) -> bool:
    """Whether a column is named as a model's predictions are: score_old, y_pred, xgb_proba."""
    parts = plain(column).removeprefix("y_").split("_")
    marks = {parts[0], *({parts[-1]} - EVERYDAY_WORDS)}
    if marks & SCORE_WORDS:
        return table.kind(column) == "number" or len(parts) == 1
    return bool(marks & PREDICTION_WORDS)


def _is_output(cells: Cells, column: str, in_use: set[frozenset[str]], regression: bool) -> bool:
    """Doubtful names count only when they are built like those of the predictions in use."""
    marks = _output_words(column)
    if marks not in in_use:
        return not (regression and marks & SCORE_WORDS) and looks_like_output(cells.table, column)
    if looks_like_output(cells.table, column):
        return True
    return bool(EVERYDAY_WORDS & set(words(column)[-1:])) and (
        regression or (cells.has_fractions(column) and cells.is_within_0_and_1(column))
    )


def _is_sibling(cells: Cells, column: str, layout: Layout) -> bool:
    """Whether a column is to the scores in use what "p_old" is to "p_new"."""
    start = words(column)[:1]
    return (
        not SCORE_PREFIXES.isdisjoint(start)
        and any(words(used)[:1] == start for used in layout.outputs)
        and cells.has_fractions(column)
        and cells.is_within_0_and_1(column)
    )


def _output_words(column: str) -> frozenset[str]:
    return frozenset(words(column)) & (SCORE_WORDS | PREDICTION_WORDS)
