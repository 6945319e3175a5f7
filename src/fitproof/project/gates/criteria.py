"""Acceptance criteria, and beating the best baseline."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from fitproof.analyses.evaluation import Evaluation, Row
from fitproof.analyses.performance.comparison import widened
from fitproof.analyses.standing import standing
from fitproof.data.table import Table, fold
from fitproof.engine.estimate import Request
from fitproof.engine.scoring import choose_metrics
from fitproof.engine.survey import survey
from fitproof.errors import InputError, suggestion
from fitproof.results.gates import Gate, Status
from fitproof.results.phrases import quoted, with_interval

_CRITERION = re.compile(
    r"\s*(?P<metric>\w+)\s*(?P<sign>[<>])=?\s*(?P<limit>[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)"
    r"(?P<percent>%)?"
    r"(\s+where\s+(?P<column>.+?)\s*==?\s*(?P<label>.+?)|\s+for each\s+(?P<each>.+?))?\s*"
)
_QUOTES = "'\""


@dataclass(frozen=True)
class Criterion:
    metric: str
    at_least: bool
    limit: float
    column: str | None = None
    label: str | None = None  # without one, it holds in each of the column's segments

    @classmethod
    def parse(cls, text: str) -> "Criterion":
        if not (found := _CRITERION.fullmatch(text)):
            raise InputError(
                f'--criteria cannot read {quoted(text)}. Write it as "roc_auc >= 0.7", '
                '"mae <= 3 where region = north" or "recall >= 0.5 for each region".'
            )
        column, label = found["column"] or found["each"], found["label"]
        return cls(
            found["metric"],
            found["sign"] == ">",
            float(found["limit"]) / (100 if found["percent"] else 1),
            column and column.strip(_QUOTES),
            label and label.strip(_QUOTES),
        )


def segmented(by: Any, criteria: Iterable[Criterion], table: Table) -> Any:
    """The option --by, with the columns that the criteria name."""
    if not (named := [table.find(each.column, "--criteria") for each in criteria if each.column]):
        return by
    return [*(by if isinstance(by, list | tuple) else [] if by is None else [by]), *named]


def criterion_gates(evaluation: Evaluation, criteria: Sequence[Criterion]) -> list[Gate]:
    estimates = evaluation.estimates
    if more := [each.metric for each in criteria if not evaluation.metric(each.metric)]:
        metrics = choose_metrics(evaluation.dataset, replace(evaluation.options, metric=more))
        request = Request(metrics, baselines=False)
        estimates = pl.concat([estimates, survey(evaluation.dataset, evaluation.design, request)])
    own = estimates.filter(
        *(pl.col(scope).is_null() for scope in ("against", "period", "class")),
        model=evaluation.dataset.models[0].name,
    )
    cases = [(each, row) for each in criteria for row in _estimates(each, own, evaluation)]
    return [_judged(each, row, len(cases)) for each, row in cases]


def baseline_gate(evaluation: Evaluation) -> Gate:
    code, metric = "not-above-baseline", evaluation.primary
    found = standing(evaluation, evaluation.dataset.models[0].name, metric)
    if found is None:
        statement = f"{metric.name} cannot be compared with a baseline on this data."
        return Gate(code, metric.name, "error", statement, "Choose another primary --metric.")
    statuses: dict[str, Status] = {"better": "passed", "worse": "failed"}
    status = statuses.get(found.outcome, "inconclusive")
    sign = ">" if metric.advantage(1) > 0 else "<"
    statement = f"{found.sentence[:-1]}, and must be {sign} 0."
    advice = "" if status == "passed" else "Improve the model, or check it on more data."
    numbers = {key: found.gap[key] for key in ("value", "low", "high")}
    return Gate(code, metric.name, status, statement, advice, sign=sign, limit=0, **numbers)


def _estimates(criterion: Criterion, own: pl.DataFrame, evaluation: Evaluation) -> Iterator[Row]:
    measured = own.filter(pl.col("metric").str.to_lowercase() == criterion.metric.lower())
    rows = {row["slice"]: row for row in measured.iter_rows(named=True)}
    if criterion.column is None:
        yield rows[None]
        return
    segments = evaluation.dataset.segments
    column = next((name for name in segments if fold(name) == fold(criterion.column)), None)
    if column is None:
        raise InputError(
            f"--criteria: there is no column {quoted(criterion.column)}. "
            f"{suggestion(criterion.column, segments)}"
        )
    labels: Sequence[str] = segments[column].labels
    if criterion.label is not None:
        hint = suggestion(criterion.label, labels)
        if not (labels := [label for label in labels if fold(label) == fold(criterion.label)]):
            raise InputError(f"--criteria: no row has {column} = {criterion.label}. {hint}")
    yield from (rows[name] for label in labels if (name := f"{column} = {label}") in rows)


def _judged(criterion: Criterion, row: Row, family: int) -> Gate:
    """Passing needs the 95% interval; failing needs one that holds for all criteria together."""
    place = f" where {row['slice']}" if row["slice"] else ""
    side, limit = (1 if criterion.at_least else -1), criterion.limit
    sign = ">=" if criterion.at_least else "<="
    bound = f"{sign} {limit:.12g}"
    worst, best = ("low", "high")[::side]
    status: Status
    if row["value"] is None:
        status, advice = "error", f"It is {row['note']}. Change the criterion or the data."
    elif row["low"] is None:
        status, advice = "inconclusive", f"There is {row['note']}. Check on more data."
    elif side * row[worst] >= side * limit:
        status, advice = "passed", ""
    elif side * widened(row, family)[best] < side * limit:
        status, advice = "failed", "Improve the model, or agree on another criterion."
    else:
        status, advice = "inconclusive", "The limit is too close to tell. Check on more data."
    link = {"passed": "", "inconclusive": "is not shown to be "}.get(status, "is not ")
    return Gate(
        "criterion-missed",
        f"{row['metric']} {bound}{place}",
        status,
        f"{row['metric']}{place}: {with_interval(row)} {link}{bound}.",
        advice,
        sign=sign,
        limit=limit,
        **{key: row[key] for key in ("value", "low", "high")},
    )
