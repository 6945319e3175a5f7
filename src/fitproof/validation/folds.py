"""The folds of a cross-validation."""

import warnings
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.data.units import adopt_unit, free_for_unit, outcomes_as_numbers, unit_of_outcomes
from fitproof.errors import InputError
from fitproof.models.abilities import strata_of
from fitproof.models.imports import import_named, reporting
from fitproof.options import Given, mention, mention_command, option
from fitproof.progress import announce
from fitproof.results.findings import Evidence
from fitproof.results.phrases import counted
from fitproof.stats.rows import Array
from fitproof.validation.fitting import MOST_FOLDS, Fold
from fitproof.validation.parts import mixed_times, mixed_units
from fitproof.validation.setup import Setup

_FOLDS = 5
_FEW_UNITS = 1000  # with more, chance balances the classes, and doing it by hand is slow


@dataclass(frozen=True, kw_only=True)
class Folding:
    """Folds"""

    folds: int | None = option(
        "how many; stratified by class, and keeping each --unit whole (default: 5)",
        metavar="K",
        between=(2, MOST_FOLDS),
    )
    repeats: int = option("how often to deal them afresh", 1, metavar="N", between=(1, 100))
    no_stratify: bool = option("deal without regard to the classes", False)
    leave_one_out: bool = option("one fold for each row, or for each --unit", False)
    splitter: Given[object] = option(
        "a scikit-learn splitter instead, as module:name or file.py:name; its groups are --unit",
        metavar="SPLITTER",
    )


def make_folds(dataset: Dataset, units: Array | None, options: Folding, seed: int) -> list[Fold]:
    given = [options.splitter is not None, options.leave_one_out]
    if sum([*given, bool(options.folds or options.repeats > 1 or options.no_stratify)]) > 1:
        raise InputError(
            "--splitter, --leave-one-out and --folds (with --repeats or --no-stratify) each make "
            "the folds. Give one of them."
        )
    announce("Making the folds")
    rounds = [options.splitter] if given[0] else _splitters(dataset, units, options, seed)
    folds = []
    for repeat, splitter in enumerate(rounds, 1):
        prefix = f"{repeat}." if len(rounds) > 1 else ""
        pairs = enumerate(_pairs(splitter, dataset, units), 1)
        folds += [_fold(f"{prefix}{at}", pair, len(dataset)) for at, pair in pairs]
    if not 1 < len(folds) <= MOST_FOLDS:
        raise InputError(
            f"That makes {counted(len(folds), 'fold')}; it takes 2 to {MOST_FOLDS:,}. Use --folds."
        )
    return folds


def with_inferred_unit(setup: Setup, options: Folding) -> Setup:
    """Find the unit that the folds should keep whole, unless the user has made the folds."""
    dataset = setup.dataset
    if setup.options.unit is not None or options.splitter is not None or options.leave_one_out:
        return setup
    columns = [setup.table.feature(column) for column in free_for_unit(dataset, setup.table)]
    columns = [c if dataset.position is None else c[dataset.position] for c in columns]
    column = unit_of_outcomes(columns, outcomes_as_numbers(dataset))
    if column is None or column in dataset.layout.features:
        return setup
    why = "rows that share it have like outcomes, so each fold keeps them together"
    return replace(setup, dataset=adopt_unit(dataset, setup.table, column, why))


def mixing(dataset: Dataset, pooled: Dataset, folds: list[Fold], time_named: bool) -> Evidence:
    """What these folds let a model see that it would not see in use.

    The held-out predictions of `pooled` may have shown a unit that was not known before.
    """
    time, unit, some = dataset.time, dataset.unit, folds[:: max(1, len(folds) // 20)]
    ahead = time is not None and any(time[f.train].max() > time[f.test].min() for f in some)
    remedy = (
        f"Use {mention_command('backtest')}. If the order does not matter, pass the column to "
        f"{mention('ignore')}."
    )
    aside = unit is not None and not time_named
    evidence = mixed_times(dataset.columns["time"] if ahead else None, remedy, aside)
    if unit is not None:
        share = np.concatenate([np.isin(unit[f.test], unit[f.train]) for f in some]).mean()
        remedy = f"Leave out {mention('splitter')}, or give one that keeps groups whole."
        return evidence + mixed_units(dataset.columns["unit"], float(share), remedy)
    return evidence + mixed_units(pooled.columns.get("unit"))


def _splitters(dataset: Dataset, units: Array | None, options: Folding, seed: int) -> list[Any]:
    from sklearn import model_selection as kinds

    size, what = (len(dataset), "row") if units is None else (len(np.unique(units)), "unit")
    if options.leave_one_out:
        if size > MOST_FOLDS:
            raise InputError(
                f"--leave-one-out would train {size:,} times; the limit is {MOST_FOLDS:,}. Use "
                "--folds, which on this much data does as well."
            )
        return [kinds.LeaveOneOut() if units is None else kinds.LeaveOneGroupOut()]
    count = options.folds or _FOLDS
    if count > size:
        raise InputError(f"{counted(size, what)} cannot fill {count} folds. Give fewer --folds.")
    strata = None if options.no_stratify else strata_of(dataset)
    stratified = strata is not None and np.bincount(strata).max() >= count
    if units is None:
        kind = kinds.StratifiedKFold if stratified else kinds.KFold
    else:
        kind = kinds.StratifiedGroupKFold if stratified and size <= _FEW_UNITS else kinds.GroupKFold
    random = np.random.RandomState(seed)  # shared, as in scikit-learn's repeated splitters
    return [kind(count, shuffle=True, random_state=random) for _ in range(options.repeats)]


def _pairs(splitter: Any, dataset: Dataset, units: Array | None) -> list[Any]:
    advice = "Check --splitter or --folds; a splitter of groups needs --unit."
    with reporting("The folds could not be made:", advice):
        splitter = import_named(splitter, "--splitter") if isinstance(splitter, str) else splitter
        splitter = splitter() if isinstance(splitter, type) else splitter
        with warnings.catch_warnings(action="ignore"):  # of rare classes, which the scores note
            if hasattr(splitter, "split"):
                splitter = splitter.split(np.empty((len(dataset), 1)), dataset.target, units)
            return [(train, test) for train, test in islice(splitter, MOST_FOLDS + 1)]


def _fold(label: str, pair: Any, rows: int) -> Fold:
    sides = [np.asarray(side) for side in pair]
    sides = [np.flatnonzero(side) if side.dtype == bool else side for side in sides]
    for side in sides:
        if side.dtype.kind not in "iu" or not side.size or side.min() < 0 or side.max() >= rows:
            raise InputError(
                f"Fold {label} has no rows on one side, or rows outside the {rows:,} in use. "
                "Check --splitter, or give fewer --folds."
            )
    if np.isin(sides[1], sides[0], kind="table").any():
        raise InputError(f"Fold {label} tests on rows that it trains on. Check --splitter.")
    return Fold(label, *(side.astype(np.min_scalar_type(-rows)) for side in sides))
