"""Each arm against the control, now and at every earlier look."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fitproof.engine.dependence import BLOCKS
from fitproof.experiments.outcomes import Mean, Scored, Summary, blocks
from fitproof.experiments.trial import Trial
from fitproof.results.findings import DetailTable
from fitproof.stats.arrays import divide
from fitproof.stats.influence import jackknife
from fitproof.stats.intervals import (
    LEVEL,
    critical,
    critical_value,
    difference_interval,
    ratio_interval,
    welch,
    wilson,
)
from fitproof.stats.rows import Array, Groups
from fitproof.stats.tallies import Cells, Spread, Tally

HISTORY = DetailTable(
    "history",
    {"arm": pl.String, "look": pl.String, "units": pl.Int64}
    | dict.fromkeys(("value", "low", "high"), pl.Float64),
)
_MOST_LOOKS = 40
_ROUNDING = 1e-9  # of a value: what adding up many rows can lose
_UNEVEN = 1.25  # the ratio of the arms' sizes up to which their skews cancel


@dataclass(frozen=True)
class Looking:
    """Whether intervals hold at every look, and how many of them must hold together."""

    always: bool = True
    tests: int = 1

    @property
    def level(self) -> float:
        return 1 - (1 - LEVEL) / self.tests

    def critical_value(self, units: Array | float, dof: Array | float = np.inf) -> Array:
        return critical_value(units, dof, self.level, always=self.always)


@dataclass(frozen=True, eq=False)
class Goal:
    """An outcome, and which way is better: `sign` is 1 for higher. A guardrail has a `limit`."""

    name: str  # in the estimate table
    title: str
    outcome: Mean | Scored
    sign: int = 1
    limit: float | None = None
    relative: bool = False  # the limit is a share of the control's value
    adjusted: Mean | None = None  # a less noisy outcome with the same differences


@dataclass(frozen=True)
class Lift:
    """An arm minus the control. `absolute` and `relative` hold a value, its low and its high."""

    absolute: Array
    relative: Array
    errors: Array  # of the control, then the arm
    units: Array  # as `critical_value` takes them
    method: str


def lift(pair: Summary, looking: Looking) -> Lift:
    """The second arm of a pair against the first. The arrays may have a further axis of looks."""
    value, errors, effective_n = pair.value, pair.error, pair.effective_n
    units = divide(effective_n.prod(0), effective_n.sum(0))
    rounding = _ROUNDING * np.abs(value).max(0)
    tied = (np.abs(value[1] - value[0]) <= rounding) & (errors <= rounding).all(0)
    value = np.where(tied, value[0], value)
    if looking.always or (
        pair.trials is None and (effective_n.max(0) > _UNEVEN * effective_n.min(0)).all()
    ):
        # A small arm that has missed the rare large outcomes looks both worse and surer than it is.
        squares = np.square(errors * effective_n).sum(0) + np.square(value[1] - value[0]) * units
        pooled = np.sqrt(divide(squares, effective_n.sum(0) * effective_n))
        errors = np.where(np.hypot(*pooled) > np.hypot(*errors), pooled, errors)
    if pair.trials is not None and not looking.always:
        low, high = wilson(value, pair.trials, critical(pair.dof, looking.level))
        below, above, method = value - low, high - value, "Newcombe"
    else:
        error, dof = welch(errors, pair.dof)
        dof = np.where(error > 0, dof, np.nan)  # arms without any spread give no interval
        below = above = looking.critical_value(units, dof) * errors
        method = "confidence sequence" if looking.always else "Welch"
    absolute = np.stack([value[1] - value[0], *difference_interval(value, below, above)])
    absolute = absolute if pair.trials is None else absolute.clip(-1, 1)  # of shares
    relative = np.stack([divide(value[1], value[0]), *ratio_interval(value, below, above)]) - 1
    return Lift(absolute, relative, errors, units, method)


@dataclass(frozen=True, eq=False)
class Contrast:
    """One arm against the control on one goal. `pair` is the two of them, unadjusted."""

    goal: Goal
    arm: int
    pair: Summary
    lift: Lift
    rows: Array  # of the control, then the arm
    slice: str | None = None

    @property
    def gain(self) -> tuple[float, float, float]:
        """The difference and the ends of its interval, turned so that more is better."""
        value, *ends = self.goal.sign * self.lift.absolute
        return value, min(ends), max(ends)

    @property
    def base(self) -> float:
        return float(self.pair.value[0])


def contrasts(
    trial: Trial, goal: Goal, looking: Looking, segments: Groups | None = None
) -> Iterator[Contrast]:
    """For each arm, over all rows or in each of some segments."""
    cells = trial.within(segments) if segments else trial
    summaries: list[Summary] = []
    for arm in trial.rivals:
        if trial.ramped or not summaries:  # else the weights are the same for every arm
            weight = trial.weights(arm, goal.outcome.per)
            summaries = [
                each.summary(cells, weight) for each in (goal.outcome, goal.adjusted) if each
            ]
        for at, label in enumerate(segments.labels if segments else [None]):
            two = [at * len(trial.arms) + side for side in (trial.control, arm)]
            plain, adjusted = summaries[0].of(*two), summaries[-1].of(*two)
            yield Contrast(goal, arm, plain, lift(adjusted, looking), cells.rows[two], label)


def estimates(trial: Trial, lifts: list[Contrast], looking: Looking) -> Iterator[dict[str, Any]]:
    """The estimate table's rows for one goal and slice: each arm, then each lift."""
    names, goal = trial.arms.labels, lifts[0].goal
    over = ("" if trial.unit is None else " over units") + (" by phase" if trial.ramped else "")
    few = "too few units or events"
    shared = {"slice": lifts[0].slice, "metric": goal.name}

    def figures(numbers: Array, method: str, why: str = few) -> dict[str, Any]:
        value, low, high = numbers.tolist()
        if np.isfinite(numbers).all():
            return {"value": value, "low": low, "high": high, "method": method + over}
        lacking = "no interval" if np.isfinite(value) else "undefined"
        return {"value": value, "note": f"{lacking}: {why}"}

    fullest = max(lifts, key=lambda contrast: np.nan_to_num(contrast.pair.effective_n[0]))
    for arm, each, side in [(trial.control, fullest, 0), *((c.arm, c, 1) for c in lifts)]:
        row = shared | {"model": names[arm], "rows": int(each.rows[side])}
        yield row | figures(*_alone(each.pair.of(side), goal, looking.always))
    for each in lifts:
        row = shared | {"model": names[each.arm], "against": names[trial.control]}
        row["rows"] = int(each.rows.sum())
        method = f"{each.lift.method}, adjusted" if goal.adjusted else each.lift.method
        yield row | figures(each.lift.absolute, method)
        why = "the control is not clearly above 0" if np.isfinite(each.gain).all() else few
        yield row | figures(each.lift.relative, method, why) | {"metric": f"{goal.name}_relative"}


def _alone(arm: Summary, goal: Goal, always: bool) -> tuple[Array, str]:
    """One arm's value with its interval, and the method."""
    quantile = Looking(always).critical_value(arm.effective_n, arm.dof)
    if arm.trials is not None:
        ends, method = wilson(arm.value, arm.trials, quantile), "Wilson"
    else:
        half = np.where(arm.error > 0, quantile * arm.error, np.nan)
        ends, method = (arm.value + np.array([-half, half])).clip(*goal.outcome.metric.range), "t"
    return np.append(arm.value, ends), "confidence sequence" if always else method


def history(trial: Trial, contrast: Contrast, looking: Looking) -> pl.DataFrame:
    """The lift as the log grew. Earlier looks come from block tallies, in one pass."""
    outcome = contrast.goal.adjusted or contrast.goal.outcome
    tally, formula, arms = outcome.metric.tally, outcome.metric.formula, len(trial.arms)
    if trial.steps is None or not isinstance(tally, Tally) or isinstance(tally, Spread):
        return pl.DataFrame()
    looks = min(steps := len(trial.steps), _MOST_LOOKS)
    look = np.arange(steps) * looks // steps
    last = np.flatnonzero(np.diff(look, append=looks))
    groups = Groups((look * arms).take(trial.steps.codes) + trial.arms.codes, ("",) * looks * arms)
    rows = replace(outcome.rows, weight=trial.weights(contrast.arm, outcome.per))
    cells, pair = Cells(groups, blocks(trial), BLOCKS), [trial.control, contrast.arm]

    def so_far(parts: Array) -> Array:
        grown = parts.reshape(looks, arms, *parts.shape[1:]).cumsum(0)[:, pair].swapaxes(0, 1)
        return grown.reshape(2 * looks, *parts.shape[1:])

    tallies, filled = (
        so_far(tally.fitted(rows, groups).collect(rows, cells)),
        so_far(cells.sizes) > 0,
    )
    error = np.linalg.norm(jackknife(formula, tallies, filled), axis=-1)
    arrived = trial.arrivals.cumsum(0)[last][:, pair].T
    effective_n = divide(arrived, arrived[:, -1:]) * contrast.pair.effective_n[:, None]
    parts = (formula(tallies.sum(1)), error, filled.sum(1) - 1.0)
    value, error, dof = (part.reshape(2, looks) for part in parts)
    numbers = lift(Summary(value, error, dof, effective_n), looking).absolute
    numbers[:, -1] = contrast.lift.absolute
    frame = pl.DataFrame(dict(zip(("value", "low", "high"), numbers, strict=True)))
    return frame.select(
        pl.lit(trial.arms.labels[contrast.arm]).alias("arm"),
        pl.Series("look", [trial.steps.labels[step] for step in last]),
        pl.Series("units", arrived.sum(0)),
        pl.all(),
    ).filter(pl.col("low").is_finite())
