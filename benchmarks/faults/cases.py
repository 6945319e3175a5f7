"""The pairs of files that each tool judges, and the row of the table that each pair counts in.

A change's cost is the rise in the proper loss, as a share of the sound model's lead over a
constant. It is clear when it is three standard errors from zero. A fault that costs less than a
tenth, or is not clear, counts in no row: stopping it is neither right nor wrong.
"""

import warnings
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import pandas as pd

from benchmarks.faults.changes import FAULTS, HARMLESS, Run, broken_group, small_groups
from benchmarks.faults.problem import FAMILIES, Problem

MOST_ROWS, CLEAR, GROUPS = 6000, 3, 3
REFERENCE_PERIODS, FAULTY_PERIODS = 6, 3
STREAM_PERIODS, STREAM_TRAINING, STREAM_REFERENCE, STREAM_PRODUCTION = 32, 8, 8, 4


@dataclass(frozen=True)
class Case:
    command: str  # check or monitor
    row: str  # quarter, tenth, group, harmless, steady or holds
    family: str
    change: str
    before: pd.DataFrame  # the accepted release, or the reference
    after: pd.DataFrame | None  # None for the first release itself
    cost: float = 0
    column: str = ""  # that marks the broken group
    reserved_fault: bool = False


def cases(data_set, most_rows=MOST_ROWS):
    """Each fault at each strength goes to one family of learner in turn; the rest go to all."""
    rows = data_set.read()
    shuffled = rows.sample(frac=1, random_state=0).reset_index(drop=True)
    size = min(most_rows, len(rows) // 3)
    train, holdout, spare = (shuffled[k * size : (k + 1) * size] for k in range(3))
    problem, random = Problem(data_set.kind, train), np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore"):  # some learners are made to fit badly
        runs = [Run(problem, family, holdout, spare, random) for family in FAMILIES]
        runs = [run for run in runs if _is_clear(_leads(problem, holdout, run.served()))]
        for run in runs:
            yield from _harmless(run)
            yield from _groups(run)
        turns = cycle(random.permutation(runs))
        for fault in FAULTS:
            if data_set.reserved or not fault.reserved:
                for strength in fault.strengths:
                    yield from _faulty(next(turns), fault, strength)
        if data_set.order:
            yield from _real_streams(data_set.kind, rows)


def _leads(problem, rows, predicted):
    return problem.loss(rows["y"], problem.constant) - problem.loss(rows["y"], predicted)


def _is_clear(differences):
    return differences.mean() > CLEAR * differences.std() / np.sqrt(len(differences))


def _harm(run, rows, predicted, among=slice(None)):
    """A change's cost, and its row of the table if it has one."""
    problem, sound = run.problem, run.served()
    rises = (problem.loss(rows["y"], predicted) - problem.loss(run.rows["y"], sound))[among]
    cost = rises.mean() / _leads(problem, run.rows, sound).mean()
    if cost < 0.1 or not _is_clear(rises):
        return cost, None
    return cost, "quarter" if cost >= 0.25 else "tenth"


def _release(run, row, change, after, **facts):
    before = run.problem.table(run.rows, run.served())
    return Case("check", row, run.family, change, before, after, **facts)


def _periods(run):
    """The spare rows as a reference, and the periods of the held-out rows that follow it."""
    reference = run.problem.table(run.spare, run.served(run.spare))
    numbers = np.arange(len(reference)) * REFERENCE_PERIODS // len(reference)
    return reference.assign(period=numbers), numbers[numbers < FAULTY_PERIODS] + REFERENCE_PERIODS


def _stream(run, row, change, table, **facts):
    reference, later = _periods(run)
    production = table[: len(later)].assign(period=later)
    return Case("monitor", row, run.family, change, reference, production, **facts)


def _harmless(run):
    yield _release(run, "harmless", "first model", None)
    yield _stream(run, "steady", "none", run.problem.table(run.rows, run.served()))
    for change in HARMLESS:
        rows, predicted = change(run)
        cost, row = _harm(run, rows, predicted) if rows is run.rows else (0, None)
        if row or cost < 0.1:  # an unlucky retraining counts as the harm that it does
            table = run.problem.table(rows, predicted)
            yield _release(run, row or "harmless", change.__name__, table, cost=cost)


def _groups(run):
    groups = list(small_groups(run.rows, run.problem.features))
    chosen = run.random.permutation(len(groups))[:GROUPS]
    for index, how in zip(chosen, cycle(["reversed", "random"])):
        name, members = groups[index]
        rows, predicted = broken_group(run, members, how)
        cost, row = _harm(run, rows, predicted, members)
        if row == "quarter":
            table = run.problem.table(rows, predicted)
            yield _release(run, "group", f"{how} in {name}", table, cost=cost, column=name)


def _faulty(run, fault, strength):
    rows, predicted = fault.plant(run, strength)
    table, change = run.problem.table(rows, predicted), f"{fault.plant.__name__} {strength}"
    cost, row = _harm(run, rows, predicted)
    if row:
        yield _release(run, row, change, table, cost=cost, reserved_fault=fault.reserved)
    cost, row = _harm(run, rows, predicted, slice(len(_periods(run)[1])))
    if row == "quarter":
        yield _stream(run, row, change, table, cost=cost, reserved_fault=fault.reserved)


def _real_streams(kind, rows):
    """Windows of untouched data in time order, on which the model's loss holds."""
    period = np.arange(len(rows)) * STREAM_PERIODS // len(rows)
    train = rows[period < STREAM_TRAINING]
    problem = Problem(kind, train.sample(min(len(train), MOST_ROWS), random_state=0))
    if problem.has_classes:
        known = rows["y"] < len(problem.constant)
        rows, period = rows[known], period[known]
    starts = range(STREAM_TRAINING + STREAM_REFERENCE, STREAM_PERIODS, STREAM_PRODUCTION)
    for family in FAMILIES:
        predicted = problem.model(family)(rows)
        table = problem.table(rows, predicted).assign(period=period)
        loss, leads = problem.loss(rows["y"], predicted), _leads(problem, rows, predicted)
        for start in starts:
            before = (period >= start - STREAM_REFERENCE) & (period < start)
            after = (period >= start) & (period < start + STREAM_PRODUCTION)
            costs = (loss - loss[before].mean()) / leads[before].mean()
            each = [costs[period == number] for number in np.unique(period[after])]
            has_bad_period = any(cost.mean() >= 0.25 and _is_clear(cost) for cost in each)
            cost = costs[after].mean()
            if _is_clear(leads[before]) and cost < 0.1 and not has_bad_period:
                window = f"from period {start}"
                yield Case("monitor", "holds", family, window, table[before], table[after], cost)
