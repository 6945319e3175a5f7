"""What a Python user gave for a role: names, or values in one of many shapes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fitproof.data.roles import COLUMN_ROLES, Roles
from fitproof.io import limits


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


def is_reordered(index: Any, other: Any) -> bool:
    differs = index.nlevels == other.nlevels and not index.equals(other)
    return differs and index.is_unique and index.isin(other).all()


def names_in(value: Any) -> list[str]:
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
