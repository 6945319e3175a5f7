"""How each watched column is cut into bins. The reference settles that once."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from fitproof.data.content.traits import USUAL
from fitproof.data.features.bins import Feature, bin_column
from fitproof.data.features.values import as_floats, is_opaque, kind_of
from fitproof.data.personal import is_personal, public_label
from fitproof.io.hashing import stable_hash
from fitproof.io.table import label_key
from fitproof.results.phrases import quoted
from fitproof.stats.arrays import is_whole
from fitproof.stats.rows import Array

Role: TypeAlias = Literal["feature", "prediction", "target"]

# Every column has the same bins. Between LOW and HIGH lie the reference's ranges or categories.
WIDTH = 64
MISSING, UNREADABLE, LOW, FIRST, HIGH = 0, 1, 2, 3, WIDTH - 1
NEW, RARE = LOW, HIGH  # what those two hold for categories
TOP_SCORE, PREDICTED_CLASS = "top score", "predicted class"  # watched, but no user's columns
_FEW_CODES = 10
_AT_ONCE = 1 << 17


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers have `edges`, from the reference's least value to its greatest."""

    name: str
    role: Role = "feature"
    edges: Array | None = None
    categories: list[str] = field(default_factory=list)  # all of them, commonest first
    holds_text: bool = False
    personal: bool = False  # no output quotes its values
    groups: int = 0  # if any, its categories are so many `hashed_groups`

    @classmethod
    def fit(
        cls, values: pl.Series, binned: Feature | None, role: Role, categorical: bool
    ) -> "Column":
        """`binned` lends its cuts. A constant or empty column has none."""
        name, text = values.name, kind_of(values) == "category"
        personal = role == "feature" and is_personal(values)
        if not categorical and len(finite := _finite(as_floats(_as_numbers(values)))):
            cuts = binned.edges if binned and binned.edges is not None else np.empty(0)
            ends = finite.min(), finite.max()
            edges = np.array([ends[0], *np.clip(cuts, *ends), ends[1]])
            return cls(name, role, edges, holds_text=text, personal=personal)
        counted = values.rename("value").drop_nulls().value_counts()
        counted = counted.with_columns(_as_text(counted["value"]))
        common = counted.sort("count", "value", descending=[True, False])["value"]
        return cls(name, role, categories=common.to_list(), holds_text=text, personal=personal)

    @classmethod
    def of_trait(cls, values: pl.Series) -> "Column":
        """A trait of a text or an embedding, whose values are made to be quoted."""
        if isinstance(values.dtype, pl.Enum) and USUAL in values.dtype.categories:
            return cls(values.name, categories=values.dtype.categories.to_list(), holds_text=True)
        column = cls.fit(values, bin_column(values), "feature", not values.dtype.is_numeric())
        return replace(column, personal=False)

    def label(self, place: int) -> str:
        """A category as an output may show it."""
        return public_label(self.categories[place], self.personal and not self.groups, place)

    @property
    def subject(self) -> str:
        """What a sentence calls it."""
        if self.role != "prediction":
            return quoted(self.name)
        derived = self.name in (TOP_SCORE, PREDICTED_CLASS)
        return f"the {self.name}" if derived else f"the output of {quoted(self.name)}"

    @property
    def unseen(self) -> list[int]:
        """The bins of values that the reference never had."""
        return [NEW] if self.edges is None else [LOW, HIGH]

    def read(self, values: pl.Series) -> tuple[Array, Array | None]:
        """Each cell's bin and, for numbers, its value."""
        if is_opaque(values):
            return values.is_not_null().to_numpy() * np.uint8(UNREADABLE), None
        if self.edges is None:
            values = hashed_groups(values, self.groups) if self.groups else values
            return self._category_codes(values), None
        numbers = as_floats(_as_numbers(values))
        codes = np.full(len(numbers), LOW, np.uint8)
        for start in range(0, len(numbers), _AT_ONCE):  # for so few cuts, faster than any search
            part, bins = self._narrow(numbers[start : start + _AT_ONCE]), codes[start:][:_AT_ONCE]
            for cut in self._cuts[:-1]:
                bins += (part >= cut).view(np.uint8)
            bins[part > self._cuts[-1]] = HIGH
        if (gaps := np.isnan(numbers)).any():
            codes[gaps] = UNREADABLE
            codes[values.is_null().to_numpy()] = MISSING
        return codes, numbers

    @cached_property
    def _cuts(self) -> Array:
        """The edges, eased so that a value stored in single precision keeps its bin."""
        assert self.edges is not None
        slack = np.minimum(2e-7 * np.abs(self.edges), 1e-3 * np.ptp(self.edges) or np.inf)
        return self._narrow(self.edges + np.append(-slack[:-1], slack[-1]))

    def _narrow(self, numbers: Array) -> Array:
        """Distances from the middle edge, which single precision holds well enough."""
        assert self.edges is not None
        with np.errstate(over="ignore"):
            return (numbers - self.edges[len(self.edges) // 2]).astype(np.float32)

    def _category_codes(self, values: pl.Series) -> Array:
        places = np.minimum(FIRST + np.arange(len(self.categories)), RARE).astype(np.uint8)
        is_text = kind_of(values) == "category"
        if is_text and self.holds_text and values.dtype != pl.Time:
            known = values.cast(pl.Enum(self.categories), strict=False).to_physical()
            index = known.cast(pl.Int32).fill_null(len(places)).to_numpy()
            codes = np.append(places, np.uint8(NEW)).take(index)
            return codes * values.is_not_null().to_numpy() if values.has_nulls() else codes
        # One file's "007" or "True" is another's 7 or true.
        values = values.cast(pl.String) if is_text else values
        lookup = dict(zip(map(label_key, self.categories), places.tolist(), strict=True))
        distinct = values.drop_nulls().unique()
        bins = [lookup.get(label_key(name), NEW) for name in _as_text(distinct)]
        if not bins:
            return np.full(len(values), MISSING, np.uint8)
        if is_text != self.holds_text and lookup and set(bins) == {NEW}:
            bins = [UNREADABLE] * len(bins)
        coded = values.replace_strict(distinct, bins, default=MISSING, return_dtype=pl.UInt8)
        return coded.to_numpy()


def is_categorical(values: pl.Series, binned: Feature | None) -> bool:
    """Text, truths, and whole numbers that are few or like postcodes."""
    if binned is None or binned.kind != "number":
        return (binned.kind if binned else kind_of(values)) != "number"
    return 1 < len(binned.distinct) <= _FEW_CODES and is_whole(binned.distinct)


def hashed_groups(values: pl.Series, count: int) -> pl.Series:
    """Each value as one of a few groups, whose shares can be stored without naming anyone."""
    text = _as_text(values.alias(""))
    groups = pl.Series(stable_hash(text.fill_null("")) % count + 1).cast(pl.String)
    return ("(withheld group " + groups + ")").set(text.is_null(), None).alias(values.name)


def bin_counts(codes: Array) -> Array:
    """The rows in each bin, of shape (columns, bins), from codes of shape (columns, rows)."""
    return np.array([np.bincount(bins, minlength=WIDTH) for bins in codes]).reshape(-1, WIDTH)


def mid_ranks(counts: Array) -> Array:
    """Each bin's place among the reference's values, from 0 to 1. Empty cells get the middle."""
    present = counts[..., LOW:]
    total = present.sum(-1, keepdims=True)
    places = np.full(counts.shape, 0.5)
    places[..., LOW:] = (present.cumsum(-1) - present / 2 + 0.5) / (total + 1)
    return places


def _as_numbers(values: pl.Series) -> pl.Series:
    if kind_of(values) == "category":
        return values.cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False)
    return values if kind_of(values) != "time" else values.cast(pl.Float64).clear(len(values))


def _as_text(values: pl.Series) -> pl.Series:
    text = values.cast(pl.String)
    return text.str.strip_suffix(".0") if values.dtype.is_float() else text


def _finite(numbers: Array) -> Array:
    usable = np.isfinite(numbers)
    return numbers if usable.all() else numbers[usable]
