"""The `backtest` command, and how fast a model decays without retraining."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.standing import in_sentence
from fitproof.engine.subjects import supports
from fitproof.models.abilities import Modelling
from fitproof.progress import track
from fitproof.project.command import command
from fitproof.report.report import Report
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import counted, number, quoted, with_interval
from fitproof.stats.false_alarms import BACKTEST
from fitproof.stats.intervals import critical, holm, p_value
from fitproof.stats.metrics import Metric
from fitproof.stats.points import point_value
from fitproof.stats.rows import Array, take, take_each
from fitproof.stats.time_series import serial_error
from fitproof.validation.conclusion import conclude
from fitproof.validation.fitting import Fold, Predictions, fit_folds, joined
from fitproof.validation.scores import HeldOut, evaluate_pooled, ranked_within_folds
from fitproof.validation.setup import Learning, prepare
from fitproof.validation.windows import (
    Window,
    Windows,
    describe_windows,
    make_windows,
    with_periods,
)

DECAY = DetailTable(
    "decay",
    {
        "model": pl.String,
        "age": pl.Int64,
        "periods": pl.Int64,
        "fresh": pl.Float64,
        "aged": pl.Float64,
        "value": pl.Float64,
        "low": pl.Float64,
        "high": pl.Float64,
        "p": pl.Float64,
    },
)

_DECAYS = "model-decay"
_FEWEST_PERIODS = 3
_SLIVER = 0.1  # of the usual rows: such a period would add little but noise

Row = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class BacktestOptions(Learning, Windows):
    @property
    def needs_time(self) -> bool:
        return self.period is None


@command(BacktestOptions)
def backtest(options: BacktestOptions) -> Report:
    """How will it do on future data, and how fast does it decay?

    For each period, a fresh copy of each `model` is trained on what was known before it.
    """
    setup = prepare(options)
    dataset, period = with_periods(setup.dataset, options.every)
    windows, notes = make_windows(dataset, options, options.seed)
    dataset = _as_of(replace(dataset, notes=(*dataset.notes, *notes)), windows)
    setup = replace(setup, dataset=dataset)
    predictions = fit_folds(setup, [Fold(w.label, w.train, np.hstack(w.ahead)) for w in windows])
    held = HeldOut.of(setup, [Fold(w.label, w.train, w.ahead[0]) for w in windows], predictions)
    evaluation = evaluate_pooled(held, options)
    # The folds are the periods, so they are measured already.
    each = evaluation.estimates.drop_nulls("period").filter(~pl.col("period").is_in(held.unmixed))
    evaluation = ranked_within_folds(evaluation, held, each)
    evidence = _decay(evaluation, dataset, windows, predictions, period)
    evidence += describe_windows(dataset, windows)
    result = conclude("backtest", setup, held, evaluation, evidence)
    if decays := [f for f in evidence.findings if f.code == _DECAYS and result.verdict.claim]:
        headline = f"{result.verdict.claim} {decays[0].headline}"
        result.verdict = replace(result.verdict, headline=headline, claim=headline)
    result.notes.append(
        "Each period is predicted by a model trained before it. Ranking metrics are means over "
        "periods; the others pool the rows."
    )
    return result


def _as_of(dataset: Dataset, windows: Sequence[Window]) -> Dataset:
    if dataset.time is None or not (modelling := Modelling.of(dataset.task)):
        return dataset
    cutoffs = dataset.time.copy()  # stays for the rows that are never predicted
    for window in windows:
        cutoffs[window.ahead[0]] = dataset.time[window.train].max()
    return modelling.as_of(dataset, cutoffs)


def _decay(
    evaluation: Evaluation,
    dataset: Dataset,
    windows: Sequence[Window],
    predictions: Sequence[Predictions],
    period: str,
) -> Evidence:
    """How much worse an old model is than a fresh one on the same rows, by age in `period`s."""
    metric, rows = evaluation.primary, []
    for at, model in enumerate(evaluation.dataset.models):
        values = _by_age(dataset, windows, [fits[at] for fits in predictions], metric)
        rows += [{"model": model.name, **row} for row in _losses(values, metric)]
    tested = [row for row in rows if row["low"] is not None]
    evidence = DECAY.of(rows) if rows else Evidence()
    if not tested or not metric.directed:
        reason = f"no older model was scored in {_FEWEST_PERIODS} periods"
        return evidence + Evidence.skipped(_DECAYS, reason)
    adjusted = holm([row["p"] for row in tested])
    findings = {}
    for row, p in zip(tested, adjusted, strict=True):
        matters = row["value"] >= evaluation.options.margin_around(row["fresh"])
        is_real = p / 2 < BACKTEST["decay"]  # only a loss counts, so the test is one-sided
        if is_real and matters and row["model"] not in findings:
            findings[row["model"]] = _finding(row, metric, period)
            evidence.sentences.append(findings[row["model"]].message)
    if not findings:
        oldest = max(tested, key=lambda row: row["age"])
        evidence.sentences.append(_no_decay(evaluation, oldest, period))
    return evidence + Evidence.checked(_DECAYS, findings.values())


def _by_age(
    dataset: Dataset, windows: Sequence[Window], fits: Sequence[Model], metric: Metric
) -> dict[tuple[int, int], float]:
    """The metric by the period that is predicted and the age of the model that predicts it."""
    cells: dict[tuple[int, int], list[tuple[Array, Model]]] = defaultdict(list)
    for window, fit in zip(windows, fits, strict=True):
        ends = np.cumsum([len(rows) for rows in window.ahead])
        for age, (rows, end) in enumerate(zip(window.ahead, ends, strict=True)):
            cells[window.period + age, age].append((rows, fit.take(slice(end - len(rows), end))))
    assert dataset.periods
    sizes, values = dataset.periods.sum(), {}
    for (period, age), parts in track(cells.items(), "Measuring decay"):
        rows = np.concatenate([rows for rows, _ in parts])
        model = joined([model for _, model in parts])
        if len(rows) == sizes[period] >= _SLIVER * np.median(sizes) and supports(model, metric):
            outcomes = dataset.target[rows], model.prediction, model.score, take(dataset.mass, rows)
            extra = take_each(dataset.extra, rows) | model.extra
            scored = replace(dataset.task.rows(*outcomes), extra=extra)
            values[period, age] = point_value(metric, scored)
    return values


def _losses(values: dict[tuple[int, int], float], metric: Metric) -> Iterator[Row]:
    """For each age, the mean over periods of what it loses against that period's fresh model."""
    for age in sorted({age for _, age in values} - {0}):
        periods = sorted(period for period, other_age in values if other_age == age)
        pairs = np.array([(values.get((p, 0), np.nan), values[p, age]) for p in periods])
        fresh, aged = pairs[np.isfinite(pairs).all(1)].T
        if not len(fresh):
            continue
        loss = metric.advantage(1) * (fresh - aged)
        row: Row = {"age": age, "periods": len(loss), "fresh": fresh.mean(), "aged": aged.mean()}
        row |= {"value": loss.mean(), "low": None, "high": None, "p": None}
        if len(loss) >= _FEWEST_PERIODS:
            error, dof = serial_error(loss)
            p = float(p_value(loss.mean(), error, dof))
            half = float(critical(dof)) * error
            row |= {"low": loss.mean() - half, "high": loss.mean() + half, "p": p}
        yield row


def _no_decay(evaluation: Evaluation, row: Row, period: str) -> str:
    """What can be said of the oldest model, where no loss is shown."""
    margin = evaluation.options.margin_around(row["fresh"])
    if row["value"] >= margin:
        opening = "It probably decays" if row["low"] > 0 else "It may decay, but that is not sure"
    else:
        opening = "It hardly decays" if row["high"] < margin else "No decay is seen so far"
    worst = f"at most {number(row['high'], digits=2)}" if row["high"] > 0 else "nil"
    return f"{opening}: {_aged(row, evaluation.primary, period)}. The true loss is {worst}."


def _aged(row: Row, metric: Metric, period: str) -> str:
    return (
        f"after {counted(row['age'], period)} without retraining, {in_sentence(metric)} of "
        f"{quoted(row['model'])} is {number(row['aged'])}, against {number(row['fresh'])} if fresh"
    )


def _finding(row: Row, metric: Metric, period: str) -> Finding:
    name, often = quoted(row["model"]), period if row["age"] == 1 else counted(row["age"], period)
    return Finding(
        _DECAYS,
        "info",
        f"It gets worse with age: {_aged(row, metric, period)}, a loss of {with_interval(row)}.",
        f"Retrain it at least every {often}.",
        [row["model"]],
        evidence={key: row[key] for key in ("age", "value", "low", "high")},
        headline=f"Retrain {name} at least every {often}, as it gets worse with age.",
    )
