"""How much worse is an old model than one trained just now, on the very same rows?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.standing import in_sentence
from fitproof.engine.subjects import supports
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, number, quoted, with_interval
from fitproof.stats.folds import serial_error
from fitproof.stats.intervals import critical, p_value
from fitproof.stats.metrics import Metric
from fitproof.stats.multiplicity import holm
from fitproof.stats.points import point_value
from fitproof.stats.rows import Array, take
from fitproof.validation.fitting import Predictions, joined
from fitproof.validation.windows import Window

CODE = "model-decay"
_FEWEST_PERIODS, _SIGNIFICANCE = 3, 0.05
_SLIVER = 0.1  # of the usual rows: such a period would add little but noise

Row = dict[str, Any]


def decay(
    evaluation: Evaluation,
    dataset: Dataset,
    windows: Sequence[Window],
    found: Sequence[Predictions],
    period: str,
) -> Evidence:
    """`period` is what one is called, such as "month"."""
    metric, rows = evaluation.primary, []
    for at, model in enumerate(evaluation.dataset.models):
        values = _by_age(dataset, windows, [fits[at] for fits in found], metric)
        rows += [{"model": model.name, **row} for row in _losses(values, metric)]
    tested = [row for row in rows if row["low"] is not None]
    evidence = Evidence(
        details={"decay": pl.DataFrame(rows, infer_schema_length=None)} if rows else {}
    )
    if not tested or not metric.directed:
        reason = f"no older model was scored in {_FEWEST_PERIODS} periods"
        return evidence + Evidence.skipped(CODE, reason)
    chances = holm([row["p"] for row in tested])
    findings = {}
    for row, chance in zip(tested, chances, strict=True):
        matters = row["value"] >= evaluation.options.margin_around(row["fresh"])
        if chance < _SIGNIFICANCE and matters and row["model"] not in findings:
            findings[row["model"]] = _finding(row, metric, period)
            evidence.sentences.append(
                f"{quoted(row['model'])} is measurably worse after {counted(row['age'], period)} "
                "without retraining."
            )
    if not findings:
        oldest = max(tested, key=lambda row: row["age"])
        evidence.sentences.append(_no_decay(evaluation, oldest, period))
    return evidence + Evidence.checked(CODE, findings.values())


def _by_age(
    dataset: Dataset, windows: Sequence[Window], fits: Sequence[Model], metric: Metric
) -> dict[tuple[int, int], float]:
    """The metric by the period that is predicted and the age of the model that predicts it."""
    cells: dict[tuple[int, int], list[tuple[Array, Model]]] = defaultdict(list)
    for window, fit in zip(windows, fits, strict=True):
        start = 0
        for age, rows in enumerate(window.ahead):
            cells[window.period + age, age].append(
                (rows, fit.take(slice(start, start + len(rows))))
            )
            start += len(rows)
    assert dataset.periods
    sizes, values = dataset.periods.sum(), {}
    for (period, age), parts in cells.items():
        rows = np.concatenate([rows for rows, _ in parts])
        model = joined([model for _, model in parts])
        if len(rows) == sizes[period] >= _SLIVER * np.median(sizes) and supports(model, metric):
            outcomes = dataset.target[rows], model.prediction, model.score, take(dataset.mass, rows)
            values[period, age] = point_value(metric, dataset.task.rows(*outcomes))
    return values


def _losses(values: dict[tuple[int, int], float], metric: Metric) -> Iterator[Row]:
    """For each age, the mean over periods of what it loses against that period's fresh model."""
    for age in sorted({age for _, age in values} - {0}):
        periods = sorted(period for period, own in values if own == age)
        pairs = np.array([(values.get((p, 0), np.nan), values[p, age]) for p in periods])
        fresh, aged = pairs[np.isfinite(pairs).all(1)].T
        if not len(fresh):
            continue
        loss = metric.advantage(1) * (fresh - aged)
        row: Row = {"age": age, "periods": len(loss), "fresh": fresh.mean(), "aged": aged.mean()}
        row |= {"value": loss.mean(), "low": None, "high": None, "p": None}
        if len(loss) >= _FEWEST_PERIODS:
            error, dof = serial_error(loss)
            chance = float(p_value(loss.mean(), error, dof))
            half = float(critical(dof)) * error
            row |= {"low": loss.mean() - half, "high": loss.mean() + half, "p": chance}
        yield row


def _no_decay(evaluation: Evaluation, row: Row, period: str) -> str:
    """What can be said of the oldest model, where no loss is shown."""
    margin, fresh = evaluation.options.margin_around(row["fresh"]), number(row["fresh"])
    aged = (
        f"after {counted(row['age'], period)} without retraining, "
        f"{in_sentence(evaluation.primary)} of {quoted(row['model'])} is"
    )
    both = f"{aged} {number(row['aged'])} where a fresh model's is {fresh}."
    if row["value"] >= margin and row["low"] > 0:
        return f"It probably decays: {both} With several ages tried, that could still be chance."
    if row["value"] >= margin:
        return f"It may decay, but these periods cannot settle that: {both}"
    worst = f"at most {number(row['high'], digits=2)} worse" if row["high"] > 0 else "no worse"
    opening = "It hardly decays" if row["high"] < margin else "No decay is seen"
    return f"{opening}: {aged} {worst} than a fresh model's {fresh}."


def _finding(row: Row, metric: Metric, period: str) -> Finding:
    age = counted(row["age"], period)
    return Finding(
        CODE,
        "info",
        f"{quoted(row['model'])} decays: left {age} without retraining, its {in_sentence(metric)} "
        f"is {number(row['aged'])} where a fresh model's is {number(row['fresh'])}, a loss of "
        f"{with_interval(row)}.",
        f"Retrain it at least every {age.removeprefix('1 ')}.",
        [row["model"]],
        evidence={key: row[key] for key in ("age", "value", "low", "high")},
    )
