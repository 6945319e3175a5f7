"""The one table that holds the estimates of every command."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self, TypeAlias

import polars as pl

from fitproof.errors import InputError

SCHEMA = pl.Schema(
    {
        "model": pl.String,
        "against": pl.String,  # where set, the row is the difference `model - against`
        "slice": pl.String,
        "period": pl.String,
        "dataset": pl.String,
        "fold": pl.String,
        "class": pl.String,
        "metric": pl.String,
        "value": pl.Float64,
        "low": pl.Float64,
        "high": pl.Float64,
        "rows": pl.Int64,
        "basis": pl.String,
        "method": pl.String,
        "note": pl.String,
    }
)
SCOPES = ("against", "slice", "period", "dataset", "fold", "class")

Outcome: TypeAlias = Literal["better", "no worse", "worse", "unclear"]


class Estimate(dict[str, Any]):
    """One row of the estimates table, read by attribute or as a dict. It cannot be changed.

    An undefined value or a missing interval is None, and `note` says why. Such an estimate is
    neither above nor below anything.
    """

    __slots__ = ()

    model: str | None
    against: str | None
    slice: str | None
    period: str | None
    dataset: str | None
    fold: str | None
    class_: str | None
    metric: str
    value: float | None
    low: float | None
    high: float | None
    rows: int | None
    basis: str
    method: str | None
    note: str | None

    def above(self, limit: float) -> bool:
        """Whether the whole interval is above the limit."""
        return self.low is not None and self.low > limit

    def below(self, limit: float) -> bool:
        """Whether the whole interval is below the limit."""
        return self.high is not None and self.high < limit

    def judge(self, margin: float = 0.0, *, better: Literal["higher", "lower"]) -> Outcome:
        """What the interval of a difference shows, where a loss within `margin` does not matter.

        It is "better" if it shows a gain, "no worse" if it rules out a loss beyond the margin,
        "worse" if it shows such a loss, and otherwise "unclear".
        """
        if better not in ("higher", "lower") or not margin >= 0:
            raise InputError(
                f"Cannot judge with margin={margin!r} and better={better!r}. Give a margin of 0 "
                'or more, and "higher" or "lower".'
            )
        gains, loses = (self.above, self.below) if better == "higher" else (self.below, self.above)
        limit = -margin if better == "higher" else margin
        if gains(0):
            return "better"
        if gains(limit):
            return "no worse"
        return "worse" if loses(limit) else "unclear"

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("An estimate cannot be changed. Change a copy: dict(estimate).")

    def __reduce__(self) -> tuple[type[Self], tuple[dict[str, Any]]]:
        return type(self), (dict(self),)

    if not TYPE_CHECKING:  # so that a type checker refuses a misspelt attribute
        __setitem__ = __delitem__ = __ior__ = __setattr__ = _refuse
        clear = pop = popitem = setdefault = update = _refuse

        def __getattr__(self, name):
            if (column := name.removesuffix("_")) not in SCHEMA:
                raise AttributeError(f"An estimate has no {name!r}.")
            return self.get(column)


def estimate_table(parts: Iterable[pl.DataFrame | Mapping[str, Any]] = ()) -> pl.DataFrame:
    """Stack frames and single rows in the public schema. Absent and undefined cells become null."""
    frames: list[pl.DataFrame] = []
    rows: list[Mapping[str, Any]] = []
    for part in parts:
        if isinstance(part, pl.DataFrame):
            frames.append(part)
        else:
            rows.append(part)
    frames.append(pl.DataFrame(rows, schema=SCHEMA))
    table = pl.concat(frames, how="diagonal_relaxed").select(SCHEMA.names()).cast(SCHEMA)
    numbers = pl.col("value", "low", "high")
    return table.with_columns(
        pl.when(numbers.is_finite()).then(numbers).name.keep(),
        pl.col("basis").fill_null("observed"),
    )


def pick(estimates: pl.DataFrame, **where: Any) -> pl.DataFrame:
    """The rows that match: `pick(table, metric="f1", slice=...)`.

    A scope that is not named must be null, so the default is the whole data and no difference.
    `...` asks for any value but null. Write `class_` for the class.
    """
    wanted = dict.fromkeys(SCOPES) | {name.rstrip("_"): value for name, value in where.items()}
    return estimates.filter(
        pl.col(name).is_not_null() if value is ... else pl.col(name).eq_missing(value)
        for name, value in wanted.items()
    )


def one(estimates: pl.DataFrame, **where: Any) -> Estimate | None:
    """The first row that `pick` finds, if there is one and its value is defined."""
    matches = pick(estimates, **where).drop_nulls("value")
    return Estimate(matches.row(0, named=True)) if matches.height else None
