"""What people would give on all rows, from a judge's grades and their own for some rows.

This is prediction-powered inference with a tuned weight (Angelopoulos, Duchi and Zrnic, 2023).
It is a formula over sums, so the engine's jackknife allows for units, weights and the tuning.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.methods import FEWEST_BLOCKS, FEWEST_EVENTS
from fitproof.engine.survey import scopes
from fitproof.results.estimates import pick
from fitproof.stats.arrays import divide, effective_size
from fitproof.stats.intervals import critical, wilson
from fitproof.stats.metrics.declaration import UNBOUNDED, Metric
from fitproof.stats.rows import Array, Groups, Rows, take, weighted
from fitproof.stats.tallies import Sums
from fitproof.tasks.graded.task import HUMAN

BIAS, BY_PEOPLE = "judge_bias", "mean by people"
KEYS = ["model", "against", "slice", "period", "metric"]
_UNSEEN_ROWS = 2  # the variance allows for this many more rows on which the judge is far off
_NO_INTERVAL = dict.fromkeys(("low", "high", "error", "dof", "method"))


def human_grades(dataset: Dataset, model: Model) -> Array | None:
    """People's grades of a model's outputs, with NaN where they gave none."""
    return dataset.rows(model).extra.get(HUMAN)


def shares_humans(dataset: Dataset) -> bool:
    """Whether the models are several judges of the same outputs."""
    return HUMAN in dataset.extra


def _checked(rows: Rows) -> Array:
    return ~np.isnan(rows.extra[HUMAN])


def _human(rows: Rows) -> Array:
    return np.nan_to_num(rows.extra[HUMAN])


_MOMENTS = Sums(
    (
        lambda rows: rows.prediction,
        lambda rows: rows.prediction**2,
        _checked,
        _human,
        lambda rows: _checked(rows) * rows.prediction,
        lambda rows: _human(rows) * rows.prediction,
    )
)


def _corrected_mean(sums: Array) -> Array:
    """People's mean, moved by how far the judge's mean on their rows is from that on all rows."""
    judge, square = (divide(sums[..., term], sums[..., 0]) for term in (1, 2))
    human, judge_there, product = (divide(sums[..., term], sums[..., 3]) for term in (4, 5, 6))
    variance = square - judge**2
    slope = np.where(variance > 1e-12 * square, divide(product - human * judge_there, variance), 0)
    return human + slope.clip(min=0) * (judge - judge_there)


def _bias(sums: Array) -> Array:
    return divide(sums[..., 1], sums[..., 0]) - _corrected_mean(sums)


_UNDEFINED = "people graded none of these rows"
_METRICS = [
    Metric(name, "", "", _MOMENTS, formula, range=UNBOUNDED, undefined=_UNDEFINED)
    for name, formula in (("mean", _corrected_mean), (BIAS, _bias))
]


def _if_enough(sums: Array) -> Array:
    """The corrected mean, where the effective number of graded rows allows an interval."""
    enough = divide(sums[..., 3] ** 2, sums[..., -1]) > FEWEST_EVENTS - 0.5
    return np.where(enough, _corrected_mean(sums), np.nan)


def guard_of_people(judged: Metric) -> Metric:
    """What catches a system that only pleases the judge, whose mean is `judged`."""
    tally = Sums((*_MOMENTS.terms, lambda rows: weighted(_checked(rows), rows.weight)))
    guard = Metric(BY_PEOPLE, "Mean grade by people", "", tally, _if_enough, guard="loss")
    undefined = "people graded too few rows"
    return replace(guard, direction=judged.direction, range=UNBOUNDED, undefined=undefined)


@dataclass(frozen=True)
class Support:
    """The rows of a group that people graded, by their number and their effective number."""

    rows: int
    blocks: int
    effective_rows: float
    effective_blocks: float
    span: float  # of the grades
    passes: bool  # people's grades are 0 or 1

    @classmethod
    def of_groups(cls, dataset: Dataset, model: Model, groups: Groups) -> dict[str, Self]:
        human = np.asarray(human_grades(dataset, model))
        checked = np.flatnonzero(~np.isnan(human))
        passes = bool(np.isin(human[checked], (0, 1)).all())
        span = 1 if passes else float(np.ptp(human[checked]) or np.ptp(model.prediction) or 1)
        supports = {}
        for label, members in zip(groups.labels, groups.take(checked).members, strict=True):
            rows = checked[members]
            copies = np.ones(len(rows)) if dataset.count is None else dataset.count[rows] * 1.0
            mass, blocks = weighted(copies, take(dataset.weight, rows)), int(copies.sum())
            effective = among = float(effective_size(mass, copies))
            if (units := take(dataset.unit, rows)) is not None and len(rows):
                sizes = np.bincount(np.unique(units, return_inverse=True)[1], mass)
                blocks, among = len(sizes), float(effective_size(sizes))
            supports[label] = cls(int(copies.sum()), blocks, effective, among, span, passes)
        return supports


def corrections(evaluation: Evaluation) -> pl.DataFrame:
    """Corrected means and their differences, and the judge's bias, wherever there is an estimate.

    Call it through `evaluation.once`.
    """
    dataset = evaluation.dataset
    gaps = pick(evaluation.estimates, against=...).select("model", "against")
    pairs = [] if shares_humans(dataset) else gaps.unique(maintain_order=True).rows()
    return pl.concat(correct(evaluation, scope, groups, pairs) for scope, groups in scopes(dataset))


def correct(
    evaluation: Evaluation, scope: str | None, groups: Groups, pairs: list[tuple[str, str]]
) -> pl.DataFrame:
    """The same for some groups, whose labels go into the `scope` column."""
    dataset, request = evaluation.dataset, Request(_METRICS, baselines=False, pairs=pairs)
    table = estimate(dataset, evaluation.design, request, groups, scope)
    models = dataset.models + dataset.baselines
    supports = {model.name: Support.of_groups(dataset, model, groups) for model in models}
    rows = []
    for row in table.iter_rows(named=True):
        names = filter(None, (row["model"], row["against"]))
        sides = (supports[name][row[scope] if scope else ""] for name in names)
        rows.append(_widened(row, min(sides, key=lambda s: s.rows), evaluation.design.unit))
    return pl.DataFrame(rows, table.schema).with_columns(basis=pl.lit("estimated"))


def _widened(row: Row, support: Support, unit: str | None) -> Row:
    """The estimate with an interval that rests on the graded rows and units, and not on all."""
    if row["value"] is None:
        return row
    is_share = support.passes and row["metric"] == "mean" and row["against"] is None
    value = float(np.clip(row["value"], 0, 1)) if is_share else row["value"]
    if support.rows < FEWEST_EVENTS or support.blocks < FEWEST_BLOCKS or row["error"] is None:
        lacking = f"values of {unit}" if unit and support.rows >= FEWEST_EVENTS else "rows"
        note = f"no interval: people graded too few {lacking}"
        return row | _NO_INTERVAL | {"value": value, "note": note}
    ungraded = max(0, 1 - support.rows / row["rows"]) if row["error"] else 1
    unseen = _UNSEEN_ROWS * ungraded * (support.span / support.effective_rows) ** 2
    seen = row["error"] ** 2
    error = float(np.sqrt(seen + unseen**2 / (seen + unseen)))  # it fades as more is seen
    dof = max(1, min(row["dof"] or np.inf, support.effective_blocks - 1))
    if is_share:
        variance = value * (1 - value)
        trials = variance / error**2 if variance else support.effective_blocks
        low, high = wilson(value, min(trials, row["rows"]), critical(dof))
    else:  # the engine's interval leans towards a long tail, and that is kept
        half, before = critical(dof) * error, critical(row["dof"] or np.inf) * row["error"]
        low = min(value, row["low"] + before) - half
        high = max(value, row["high"] - before) + half
    method = f"prediction-powered, {row['method']}"
    numbers = {"value": value, "low": float(low), "high": float(high), "error": error, "dof": dof}
    return row | numbers | {"method": method, "note": None}


def as_people_would(evaluation: Evaluation) -> Evaluation:
    """The evaluation with each mean corrected. Call it through `evaluation.once`."""
    estimated = evaluation.once(corrections).filter(metric="mean")
    return replace(evaluation, estimates=superseded(evaluation.estimates, estimated))


def superseded(observed: pl.DataFrame, estimated: pl.DataFrame) -> pl.DataFrame:
    """The observed rows in their order, each replaced by its estimated one if there is one."""
    new = observed.select(KEYS).with_row_index().join(estimated, KEYS, nulls_equal=True)
    both = pl.concat([new, observed.with_row_index()], how="diagonal")
    return both.unique("index", keep="first").sort("index").select(observed.columns)
