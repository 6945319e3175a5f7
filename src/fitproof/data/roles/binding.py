"""Turn the roles, given as names or as values, into one table and the names of its columns.

Only this module knows the shapes that a role may take.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from glob import has_magic
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.roles import COLUMN_ROLES, Roles
from fitproof.data.roles.layout import SINGLE_ROLES, Layout, Outputs
from fitproof.data.roles.naming import numbered, shared_name
from fitproof.data.task import Task
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.reading import Reading
from fitproof.io.sources.file import FORMATS, suffix
from fitproof.io.table import Table, fold, read_table
from fitproof.options import Source, flag
from fitproof.results.phrases import counted, quoted

_KEYS = ("id", "unit", "series")  # each may be made of several columns
_LISTS = ("features", "ignore")
_OUTCOMES = ("target", "prediction", "score", "class_scores", "baseline")


def bind(
    source: Source | None, roles: Roles, kind: type[Task] = Task
) -> tuple[Table, Layout, list[Source]]:
    """The table with any given values added, its layout, and the baselines still to be joined."""
    binder = Binder(None if source is None else read_table(source, roles), roles, kind.roles)
    given: dict[str, Any] = {r: getattr(roles, r, None) for r in (*SINGLE_ROLES, *kind.roles)}
    given["unit"] = roles.named_unit
    given["target"] = kind.as_columns("target", roles.target, binder.table)
    given |= {role: ",".join(given[role]) for role in binder.keys if binder.are_names(given[role])}
    if kind.wide:
        binder.keys += ("target", "prediction")
    layout = Layout({role: binder.column(v, role) for role, v in given.items() if v is not None})
    layout.models = binder.models(kind)
    layout.baselines, to_join = binder.baselines(layout.models)
    by, protected = (
        [column for _, column in binder.columns(getattr(roles, role, None), role)]
        for role in ("by", "protected")
    )
    layout.by = tuple(dict.fromkeys(by + protected))
    layout.protected = tuple(dict.fromkeys(protected))
    layout.texts = tuple(dict.fromkeys(column for _, column in binder.columns(roles.text, "text")))
    layout.embeddings = binder.embeddings(roles.embedding)
    table = binder.finish()
    layout.features = tuple(dict.fromkeys(table.find(n, "--features") for n in roles.features))
    layout.ignore = tuple(roles.reserved(table))
    return table, layout, to_join


class Binder:
    """Finds named columns, and gives a column of its own to each array."""

    def __init__(self, table: Table | None, roles: Reading, keys: Sequence[str] = ()) -> None:
        self.table, self.keys = table, (*_KEYS, *keys)
        self.roles: Any = roles  # `column` needs only the options for reading
        self.added: dict[str, Any] = {}
        self.rows = None if table is None else len(table)
        self.index = getattr(getattr(roles, "data", None), "index", None)  # of pandas' rows
        options = [value for name, value in vars(roles).items() if name not in _LISTS]
        self.named = {fold(name) for value in options for name in names_in(value)}

    def finish(self) -> Table:
        if self.table is not None:
            return self.table.with_columns(self.added) if self.added else self.table
        if not self.added:
            raise InputError("There is no data. Give a file or a frame, or arrays for the roles.")
        return Table.from_columns(self.added, self.roles)

    def column(self, value: Any, role: str, name: str | None = None, default: str = "") -> str:
        """The column that `value` names, or a new one that holds it."""
        if isinstance(value, str):
            if self.table is None:
                problem = f"{flag(role)} names the column {quoted(value)}, but no data was given"
                raise InputError(f"{problem}. Give a file or a frame, or the column's values.")
            if role not in self.keys and self.table.key_columns(value):
                repeat = role in ("by", "protected", "score", "prediction")
                advice = "Repeat it for each" if repeat else "Combine them into one first"
                raise InputError(f"{flag(role)} takes one column, not {quoted(value)}. {advice}.")
            return self.table.find(value, flag(role))
        if (frame := frame_columns(value)) is not None and len(frame) == 1:
            ((key, values),) = frame.items()
            return self.column(values, role, name or str(key))
        values, name = self._checked(value, role), name or getattr(value, "name", None)
        name = name if isinstance(name, str) and name not in self.added else None
        if not name or (self._has(name) and not self._stands_in(name, values, role)):
            names = numbered(default or role)
            name = next(free for free in names if free not in self.added and not self._has(free))
        elif self.table is not None and self._has(name):
            name = self.table.find(name, flag(role))
        self.added[name] = values
        return name

    def _stands_in(self, column: str, values: Any, role: str) -> bool:
        """Whether values may take the place of the table's column of the same name.

        Recoded outcomes must, or the original would be left among the features.
        """
        if role in _OUTCOMES and fold(column) not in self.named:
            return True
        assert self.table is not None
        given = Table.from_columns({column: values}, self.roles).feature(column)
        return given.equals(self.table.feature(self.table.find(column, flag(role))))

    def columns(self, value: Any, role: str) -> list[tuple[str, str]]:
        """The name and column of each item of a role that may repeat."""
        if (frame := frame_columns(value)) is not None:
            return [(str(key), self.column(v, role, str(key))) for key, v in frame.items()]
        items = self._items(self._numbered(value))
        stem = role if role in ("by", "protected", "baseline", "text") else "model"
        columns = [
            self.column(item, role, default=f"{stem}_{at}" if len(items) > 1 else role)
            for at, item in enumerate(items, 1)
        ]
        return [(column, column) for column in columns]

    def models(self, kind: type[Task]) -> tuple[Outputs, ...]:
        """Predicted labels belong to the scores that they are paired with in order."""
        scored = [Outputs(n, score=c) for n, c in self.columns(self.roles.score, "score")]
        scored += self._class_scores(self.roles.class_scores, "class_scores", "model")
        role = kind.prediction_role
        given = kind.as_columns(role, getattr(self.roles, role, None), self.table)
        labelled = [Outputs(name, column) for name, column in self.columns(given, role)]
        if not (scored and labelled):
            return tuple(scored or labelled)
        if len(scored) != len(labelled):
            raise InputError(
                f"There are scores for {counted(len(scored), 'model')} and --prediction for "
                f"{len(labelled)}. They are paired in order: give one for each, or none."
            )
        if {model.name for model in scored} == {model.name for model in labelled}:
            labelled.sort(key=lambda model: [other.name for other in scored].index(model.name))
        pairs = zip(scored, labelled, strict=True)
        return tuple(replace(model, prediction=labels.prediction) for model, labels in pairs)

    def baselines(self, models: Sequence[Outputs]) -> tuple[tuple[Outputs, ...], list[Source]]:
        """Single columns count as predictions until their values have been seen."""
        value = self.roles.baseline
        per_class = any(model.class_scores for model in models)
        if isinstance(value, Mapping) and not per_class:
            return tuple(Outputs(*named) for named in self.columns(value, "baseline")), []
        outputs: list[Outputs] = []
        to_join = []
        for item in [value] if self._is_one_matrix(value) and per_class else self._items(value):
            if self._is_other_data(item):
                to_join.append(item)
            elif self._is_class_scores(item) and (per_class or isinstance(item, str)):
                outputs += self._class_scores(item, "baseline", "baseline")
            else:
                outputs += [Outputs(*named) for named in self.columns(item, "baseline")]
        return tuple(outputs), to_join

    def embeddings(self, value: Any) -> dict[str, tuple[str, ...]]:
        """The columns of each embedding, by its name. A matrix becomes one column of lists."""
        embeddings = {}
        for item in [value] if self._is_one_matrix(value) else self._items(value):
            if isinstance(item, str):
                columns = tuple(self.column(name, "embedding") for name in self._listed(item))
            elif is_matrix(item) or frame_columns(item) is not None:
                lists = pl.Series(item if isinstance(item, list) else np.asarray(item))
                columns = (self.column(lists, "embedding"),)
            else:
                columns = (self.column(item, "embedding"),)
            embeddings[item if len(columns) > 1 else columns[0]] = columns
        return embeddings

    def are_names(self, value: Any) -> bool:
        """Whether a value is a list of the table's columns."""
        listed = isinstance(value, list | tuple) and len(value) > 0
        known = listed and all(isinstance(item, str) and self._has(item) for item in value)
        return known and len(set(value)) == len(value)

    def _class_scores(self, value: Any, role: str, default: str) -> list[Outputs]:
        if value is None:
            return []
        value = self._numbered(value)
        if isinstance(value, Mapping) and all(map(self._is_class_scores, value.values())):
            return [self._one_set(item, role, str(name), True) for name, item in value.items()]
        listed = isinstance(value, list | tuple) and not self._is_one_matrix(value)
        items = value if listed and all(map(self._is_class_scores, value)) else [value]
        return [
            self._one_set(item, role, f"{default}_{at}" if len(items) > 1 else default, False)
            for at, item in enumerate(items, 1)
        ]

    def _one_set(self, value: Any, role: str, name: str, named: bool) -> Outputs:
        """One model's class scores."""
        if self._is_one_matrix(value):
            value = self._by_class(value, role)
        if (frame := frame_columns(value)) is not None:
            classes = tuple(map(str, frame))
            lent = not isinstance(value, Mapping)
            columns = [
                self.column(values, role, str(key) if lent else None, f"{name}_{key}")
                for key, values in frame.items()
            ]
        elif isinstance(value, str | list | tuple) and not is_matrix(value):
            items = self._listed(value) if isinstance(value, str) else value
            columns = [self.column(item, role) for item in items]
            classes = tuple(columns)
        else:
            columns, classes = [], ()
        if len(columns) < 2:
            raise InputError(
                f"{flag(role)} takes one named column for each class, and at least two. "
                "For the positive class's score alone, use --score."
            )
        name = name if named else shared_name(classes) or name
        return Outputs(name, class_scores=tuple(columns), classes=classes)

    def _listed(self, names: str) -> list[str]:
        """Names between commas, with each pattern replaced by its columns."""
        parts = [part.strip() for part in names.split(",")]
        if self._has(f"{names}_0") and not self._has(names):  # a vector from Spark, taken apart
            parts = [f"{names}_[0-9]*"]
        return [c for part in parts for c in self.table.matching(part)] if self.table else parts

    def _by_class(self, matrix: Any, role: str) -> dict[Any, Any]:
        if isinstance(matrix, list | tuple) and len(set(map(len, matrix))) > 1:
            raise InputError(f"The rows of {flag(role)} differ in length. Give one score a class.")
        matrix = np.asarray(matrix)
        classes = self.roles.classes or range(matrix.shape[1])
        if len(classes) != matrix.shape[1] or len(set(classes)) < len(classes):
            raise InputError(
                f"{flag(role)} has {counted(matrix.shape[1], 'column')}, but --classes names "
                f"{len(set(classes))}. Name each column once, in order."
            )
        return dict(zip(classes, matrix.T, strict=True))

    def _numbered(self, value: Any) -> Any:
        """Whole numbers as the names of columns, where they cannot be one value for each row."""
        listed = isinstance(value, list | tuple) and self.rows not in (None, len(value))
        are_numbers = listed and all(type(item) is int and self._has(str(item)) for item in value)
        return list(map(str, value)) if are_numbers else value

    def _items(self, value: Any) -> list[Any]:
        """One or several names or arrays, as a list. A plain list of cells is one array."""
        if not isinstance(value, list | tuple):
            return [] if value is None else [value]
        if not value or is_values(value[0]) or isinstance(value[0], os.PathLike):
            return list(value)
        if self.table is None or not isinstance(value[0], str):
            return [value]
        is_cells = len(value) == len(self.table) > 1 and not self._has(value[0])
        return [value] if is_cells else list(value)

    def _checked(self, value: Any, role: str) -> Any:
        shape = tuple(getattr(value, "shape", ()))
        if len(shape) == 2 and shape[1] == 1:
            value = np.asarray(value)[:, 0]
        elif len(shape) > 1:
            message = f"{flag(role)} has shape {shape}, but takes one value a row."
            if role == "score":
                message += " Pass the positive class's column, or use class_scores=."
            raise InputError(message)
        if not is_values(value) or isinstance(value, set) or getattr(value, "ndim", 1) == 0:
            raise InputError(f"{flag(role)} is {quoted(value)}. Give a column's name or values.")
        self.rows = len(value) if self.rows is None else self.rows
        if len(value) != self.rows:
            raise InputError(
                f"{flag(role)} has {counted(len(value), 'value')}, but the data has "
                f"{counted(self.rows, 'row')}. Give one value for each row."
            )
        self._check_order(getattr(value, "index", None), role)
        return value

    def _check_order(self, index: Any, role: str) -> None:
        """Rows are paired by position, which pandas' users may expect of the index."""
        first: Any = self.index
        if not hasattr(first, "is_unique"):
            self.index = index
            return
        comparable = getattr(index, "is_unique", False) and index.nlevels == first.nlevels
        if comparable and not index.equals(first) and index.isin(first).all():
            raise InputError(
                f"{flag(role)} has the same index as the other values, in another order. Call "
                ".sort_index() on each to pair rows by index, or .to_numpy() to pair by position."
            )

    def _has(self, name: str) -> bool:
        return self.table is not None and self.table.has(name)

    def _is_one_matrix(self, value: Any) -> bool:
        return is_matrix(value) and not is_matrix(value[0]) and self.rows in (None, len(value))

    def _is_class_scores(self, value: Any) -> bool:
        if isinstance(value, str):
            return ("," in value or "*" in value) and not self._has(value)
        return self.are_names(value) or is_matrix(value) or frame_columns(value) is not None

    def _is_other_data(self, value: Any) -> bool:
        """Whether a baseline is a file or a frame, to be joined on the id."""
        if isinstance(value, str):
            if self.table and len(self.table.matching(value)) > 1:
                return False
            is_path = os.path.exists(value) or has_magic(value)  # noqa: PTH110 (never raises)
            return not self._has(value) and (is_path or suffix(Path(value)) in (*FORMATS, ".txt"))
        if isinstance(value, os.PathLike | Table) or hasattr(value, "collect"):
            return True
        frame = None if isinstance(value, Mapping) else frame_columns(value)
        return frame is not None and len(frame) > 1


def is_matrix(value: Any) -> bool:
    """Whether `value` is rows of numbers whose columns have no names."""
    if isinstance(value, list | tuple):
        row: Any = value[0] if value else None
        return is_values(row) and isinstance(next(iter(row), None), float | int | np.number)
    return len(getattr(value, "shape", ())) == 2 and frame_columns(value) is None


def is_values(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def frame_columns(value: Any) -> dict[Any, Any] | None:
    """A frame or a mapping as its named columns."""
    if isinstance(value, Mapping):
        return dict(value)
    names = getattr(value, "column_names", getattr(value, "columns", None))
    return None if names is None else {name: value[name] for name in names}


def key_name(value: Any) -> str | None:
    """A key that is given by one name or a list of names, as "shop,day", and else None."""
    names = value if isinstance(value, list | tuple) else [value]
    return ",".join(names) if all(isinstance(name, str) for name in names) else None


def names_in(value: Any) -> list[str]:
    """Everything in an option's value that could be a column's name."""
    if isinstance(value, str):
        return [value, *value.split(",")]
    is_short_list = isinstance(value, list | tuple) and len(value) <= 100
    return [name for item in value for name in names_in(item)] if is_short_list else []


def has_values(options: Roles) -> bool:
    """Whether any role is given as values, and not by name."""

    def holds(given: Any) -> bool:
        if isinstance(given, Mapping):
            return any(map(holds, given.values()))
        if isinstance(given, list | tuple):
            return len(given) > limits.COLUMNS or any(map(holds, given))
        return isinstance(given, int | float) or hasattr(given, "shape")

    return any(holds(getattr(options, role)) for role in COLUMN_ROLES)
