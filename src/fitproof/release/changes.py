"""How far each metric is from what the benchmark leads us to expect, and how sure that is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.engine.estimate import Request
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.subjects import supports
from fitproof.engine.survey import survey
from fitproof.evaluation.harm import Difference
from fitproof.release import pairing
from fitproof.release.codes import Subject
from fitproof.release.recording import measured
from fitproof.release.runs import Measured, Run
from fitproof.stats.intervals import welch
from fitproof.stats.metrics import Metric

ENOUGH_RUNS = 5  # to measure training noise


@dataclass(frozen=True, kw_only=True)
class Change(Difference):
    """A metric's difference from what the benchmark leads us to expect."""

    now: Measured
    rows: int
    runs: int = 1
    spread: float = 0.0  # the standard deviation between those runs

    @property
    def estimate(self) -> Row:
        """Its row of the estimate table."""
        low = high = None
        if self.error is not None:
            low, high = self.value - self.half_width(), self.value + self.half_width()
        method = "paired" if self.paired else "unpaired"
        if self.runs > 1:
            method += ", with training noise"
        return {
            "against": pairing.BENCHMARK,
            "slice": self.now.slice,
            "metric": self.metric.name,
            "value": self.value,
            "low": low,
            "high": high,
            "rows": self.rows,
            "method": method,
        }


def changes(
    evaluation: Evaluation,
    benchmark: Run,
    shared: pairing.Shared | None,
    overall: Sequence[Metric] = (),
    by_segment: Sequence[Metric] = (),
) -> dict[Measured, Change | None]:
    """The change in each of these metrics over all rows, and in the second kind by segment too."""
    metrics = {metric.name: metric for metric in (*overall, *by_segment)}
    named = {metric.name for metric in by_segment}
    stored = {each.key: each for each in benchmark.estimates}
    paired = _paired(evaluation, list(metrics.values()), shared) if shared else {}
    return {
        now: _change(metrics[now.metric], now, stored.get(now.key), paired.get(now.key))
        for now in evaluation.once(measured)
        if now.metric in (named if now.slice else metrics)
    }


def _paired(
    evaluation: Evaluation, metrics: Sequence[Metric], shared: pairing.Shared
) -> dict[Subject, Row]:
    """Each difference on the shared rows, with the benchmark's value there as `expected`."""
    dataset, index = shared
    usable = [metric for metric in metrics if supports(dataset.baselines[0], metric)]
    if not usable:
        return {}
    table = survey(dataset, evaluation.design.take(index), Request(usable, baselines=False))
    table = table.filter(pl.col("class").is_null()).drop_nulls("value")
    if _unchanged(dataset):  # certain, however few the rows
        table = table.with_columns(error=0.0, dof=math.inf)
    old = table.filter(model=pairing.BENCHMARK).select("metric", "slice", expected="value")
    gaps = table.filter(against=pairing.BENCHMARK).join(old, ["metric", "slice"], nulls_equal=True)
    return {Subject(row["metric"], row["slice"]): row for row in gaps.iter_rows(named=True)}


def _unchanged(dataset: Dataset) -> bool:
    both = dataset.models[0], dataset.baselines[0]
    new, old = (pairing.outputs(each) | pairing.quantiles(each) for each in both)
    return new.keys() == old.keys() and all(
        np.array_equal(new[name], old[name], equal_nan=True) for name in new
    )


def _change(metric: Metric, now: Measured, then: Measured | None, gap: Row | None) -> Change | None:
    """The most precise estimate of the difference, allowing for training noise."""
    estimated = partial(Change, metric=metric, now=now, new_lead=now.lead, new_error=now.error)
    candidates = []
    if gap:
        # Of large data only a sample is kept, and a change may have missed all of it.
        missed = then and gap["rows"] < then.rows == now.rows and then.value != now.value
        if gap["error"] or not missed:
            figures = {key: gap[key] for key in ("expected", "value", "error", "dof", "rows")}
            candidates.append(estimated(**figures))
    same_rows = candidates and then and candidates[0].rows == now.rows == then.rows
    if then and then.value is not None and now.value is not None and not same_rows:
        unpaired = partial(estimated, rows=now.rows, paired=False)
        value = now.value - then.value
        error, dof = _unpaired_error(now, now.error, then, then.error)
        candidates.append(unpaired(expected=then.value, value=value, error=error, dof=dof))
        if now.lead is not None and then.lead is not None:  # easy rows help the constant too
            value = metric.advantage(now.lead - then.lead)
            error, dof = _unpaired_error(now, now.lead_error, then, then.lead_error)
            candidates += [unpaired(expected=now.value - value, value=value, error=error, dof=dof)]
    change = min(candidates, key=Change.half_width, default=None)
    if not (change and then and then.value is not None and then.repeats):
        return change
    # The accepted run may have been a lucky one, so expect the mean of all its repeats.
    values = np.array([then.value, *then.repeats])
    luck, spread, runs = float(then.value - values.mean()), float(values.std(ddof=1)), len(values)
    training_error = spread * math.sqrt(1 + 1 / runs)
    error, dof = change.error, math.inf
    if error is not None:
        error, dof = map(float, welch([error, training_error], [change.dof or math.inf, runs - 1]))
    moved = replace(change, expected=change.expected - luck, value=change.value + luck)
    return replace(moved, error=error, dof=dof, runs=runs, spread=spread)


def two_sample_error(first: float, second: float, size_ratio: float) -> float:
    """The error of a difference, from two errors and the first sample's size over the second's.

    A small sample that missed the rare large losses understates its error. So this is Welch's
    error, or that from the pooled variance if it is larger.
    """
    pooled = math.sqrt(first**2 * size_ratio + second**2 / size_ratio)
    return max(math.hypot(first, second), pooled)


def _unpaired_error(
    now: Measured, new_error: float | None, then: Measured, old_error: float | None
) -> tuple[float | None, float]:
    if new_error is None or old_error is None:
        return None, math.inf
    _, dof = welch([new_error, old_error], [now.dof or math.inf, then.dof or math.inf])
    return two_sample_error(new_error, old_error, now.rows / then.rows), float(dof)
