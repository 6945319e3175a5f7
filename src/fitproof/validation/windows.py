"""The folds of a backtest: each period is predicted from what was known before it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.encoding import periods
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.options import Option, mention, option
from fitproof.results.findings import DetailTable, Evidence
from fitproof.results.phrases import counted, listing, quoted
from fitproof.stats.arrays import scramble
from fitproof.stats.rows import Array
from fitproof.validation.fitting import MOST_FOLDS
from fitproof.validation.parts import moment

WINDOWS = DetailTable(
    "windows",
    {
        "period": pl.String,
        "first": pl.String,
        "last": pl.String,
        "train_rows": pl.Int64,
        "test_rows": pl.Int64,
    },
)

_UNIT_FOLDS = 5
_ENOUGH_PERIODS = 4
_FIRST_SHARE = 0.03  # a model trained on less says little about one trained on nearly all


@dataclass(frozen=True, kw_only=True)
class Windows:
    """Windows"""

    window: str | int | None = option(
        "train on this many of the latest periods, or a span such as 8w (default: all before)",
        metavar="N",
    )
    min_train: int | None = option(
        "how many periods the first model trains on (default: --window, or 3% of the rows)",
        metavar="N",
        between=(1, limits.PERIODS),
    )
    gap: Option[str | int | timedelta, str | int] = option(
        "how late labels arrive, in periods or as 6h, 7d, 2w, 1mo; training leaves that out",
        0,
        metavar="N",
    )
    units_apart: bool = option("predict each --unit with a model that never saw it", False)
    ages: int = option(
        "follow each model for this many periods, to see it decay", 6, metavar="N", between=(1, 100)
    )


@dataclass(frozen=True, eq=False)
class Window:
    """A model's training rows, and those that it predicts in its own period and the next ones."""

    period: int
    label: str
    train: Array
    ahead: list[Array]


def with_periods(dataset: Dataset, every: str | None) -> tuple[Dataset, str]:
    """The data with periods, and what one is called.

    Unless the user chose them, they are the longest of which the data has a few.
    """
    if dataset.periods:
        return dataset, every or "period"
    if dataset.time is None or dataset.time.dtype.kind != "M":
        if dataset.time is not None and (steps := periods.of_steps(dataset.time)):
            return replace(dataset, periods=steps), "period"
        raise InputError(
            "A backtest needs periods. Add --period with a column of ready-made ones, or give "
            "--time a column of dates or years."
        )
    for length in ("month", "week", "day", "hour"):
        groups, partial = periods.cut(dataset.time, length, dataset.zone)
        if len(groups) >= _ENOUGH_PERIODS:
            break
    note = f"Periods are calendar {length}s in {dataset.zone} ({mention('every')})."
    dataset = replace(dataset, periods=groups, partial_periods=partial)
    return replace(dataset, notes=(*dataset.notes, note)), length


def make_windows(dataset: Dataset, options: Windows, seed: int) -> tuple[list[Window], list[str]]:
    """The windows, and a note on any period that had nothing to learn from."""
    assert dataset.periods
    labels = dataset.periods.labels
    unit_folds = _unit_folds(dataset, options, seed)
    if (fits := len(labels) * len(unit_folds)) > MOST_FOLDS:
        raise InputError(
            f"{len(labels):,} periods would take {fits:,} fits; the limit is "
            f"{MOST_FOLDS:,}. Choose longer periods."
        )
    everything = np.arange(len(dataset), dtype=np.uint32)
    members = [everything[index] for index in dataset.periods.members]
    windows, barren = [], []
    fewest = 0 if options.min_train or options.window else _FIRST_SHARE * len(dataset)
    for period, past in _pasts(dataset, members, options):
        if np.count_nonzero(past) < fewest:
            continue
        ahead, label = members[period : period + options.ages], labels[period]
        candidates = [
            Window(period, label, _where(past & learnt, everything), [r[tested[r]] for r in ahead])
            for learnt, tested in unit_folds
            if tested[members[period]].any()
        ]
        if all(len(w.train) > 1 and np.ptp(dataset.target[w.train]) for w in candidates):
            windows += candidates
        else:
            barren.append(label)
    if not windows:
        raise InputError(
            f"None of the {counted(len(labels), 'period')} has enough before it to learn from. "
            "Choose shorter periods (--every), or a smaller --gap, --window or --min-train."
        )
    note = f"Did not predict {listing(barren)}: the rows before had only one outcome."
    return windows, [note] if barren else []


def describe_windows(dataset: Dataset, windows: list[Window]) -> Evidence:
    """The span and the size of what each period's models were trained on."""
    assert dataset.periods
    groups, described = dataset.periods, []
    for window in windows:
        if dataset.time is None:
            codes = groups.codes[window.train]
            first, last = groups.labels[codes.min()], groups.labels[codes.max()]
        else:
            times = dataset.time[window.train]
            first, last = moment(times.min()), moment(times.max())
        rows = {"train_rows": len(window.train), "test_rows": len(window.ahead[0])}
        described.append({"period": window.label, "first": first, "last": last} | rows)
    return WINDOWS.of(
        pl.DataFrame(described)
        .group_by("period", maintain_order=True)
        .agg(pl.min("first"), pl.max("last"), pl.min("train_rows"), pl.sum("test_rows"))
    )


def _pasts(dataset: Dataset, members: list[Array], options: Windows) -> Iterator[tuple[int, Array]]:
    """Each period with a mask of the earlier rows whose labels had arrived when it began."""
    assert dataset.periods
    time, codes = dataset.time, dataset.periods.codes
    skipped, delay = _length(dataset, options.gap, "--gap")
    window, span = _length(dataset, options.window or 0, "--window")
    if options.window is not None and not (window or span):
        raise InputError("--window is 0. Give at least one period.")
    least = options.min_train or window or 1
    if least > (window or least):
        raise InputError(f"--min-train is {least}, more than the --window. Make it no larger.")
    # Ready-made periods may overlap, so the clock has the last word.
    starts = np.array([at if time is None else time[rows].min() for at, rows in enumerate(members)])
    cutoffs = periods.earlier(starts, delay, dataset.zone) if delay else starts
    since = periods.earlier(np.roll(cutoffs, skipped), span, dataset.zone) if span else cutoffs
    for period in range(skipped + 1, len(members)):
        known = np.flatnonzero(starts[: period - skipped] < cutoffs[period])
        if len(known) < least or (span and not options.min_train and since[period] < starts[0]):
            continue
        past = (codes >= known[-window:][0]) & (codes <= known[-1])
        if time is not None:
            past &= (time < cutoffs[period]) & (time >= since[period] if span else True)
        yield period, past


def _where(mask: Array, everything: Array) -> Array:
    """The rows of a mask. Where the data is in time order, all windows share one array."""
    stretch = slice(mask.argmax(), mask.argmax() + np.count_nonzero(mask))
    return everything[stretch] if mask[stretch].all() else everything[mask]


def _length(dataset: Dataset, given: str | int, flag: str) -> tuple[int, str | None]:
    """As a number of periods, or as a span of time."""
    match = periods.SPAN.fullmatch(str(given).strip().lower())
    if not match:
        raise InputError(f"{flag} is {quoted(given)}. Give periods, or a span such as 6h or 7d.")
    if not match[2]:
        return int(match[1]), None
    if dataset.time is None or dataset.time.dtype.kind != "M":
        raise InputError(
            f"{flag} is {quoted(given)}, but there are no dates. Give periods, or --time."
        )
    return 0, match[1] + match[2]


def _unit_folds(dataset: Dataset, options: Windows, seed: int) -> list[tuple[Array, Array]]:
    """The rows that each of a period's models may learn from, and those that it predicts."""
    if not options.units_apart:
        return [(np.ones(len(dataset), bool),) * 2]
    if dataset.unit is None:
        raise InputError("--units-apart needs to know the units. Add --unit.")
    fold = np.unique(scramble(dataset.unit, seed), return_inverse=True)[1] % _UNIT_FOLDS
    return [(fold != at, fold == at) for at in range(_UNIT_FOLDS)]
