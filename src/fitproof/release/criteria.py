"""The goal of a release: acceptance criteria, and beating the baseline."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.cells import occurring
from fitproof.data.conditions import (
    WORDING,
    Requirement,
    parse_condition,
    parse_number,
    parse_requirement,
)
from fitproof.data.dataset import Dataset
from fitproof.data.protected import CROSS
from fitproof.data.roles import Roles
from fitproof.data.task import every_kind
from fitproof.engine.contrasts import RATIO, between_groups, has_ratio, reference_slice
from fitproof.engine.estimate import Request
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.scoring import Scoring, choose_metrics
from fitproof.engine.standing import standing
from fitproof.engine.survey import survey
from fitproof.errors import InputError, suggestion
from fitproof.evaluation.comparison import widened
from fitproof.evaluation.fairness.gaps import ENOUGH_ROWS, highest_group, of_column
from fitproof.io.parsing.labels import fold
from fitproof.io.table import Table
from fitproof.options import Given, mention, option
from fitproof.release.codes import BASELINE, CRITERION, Subject
from fitproof.release.guard import rows_where
from fitproof.results.estimates import pick
from fitproof.results.gates import Gate, Status
from fitproof.results.phrases import quoted, with_interval
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Groups
from fitproof.tasks.gating import Gating

_SCOPE = re.compile(r"\s+(where|for each)\s+")
_GAP = "_gap"


@dataclass(frozen=True, kw_only=True)
class Goal:
    """Gates"""

    goal: str | None = option("what the model is for; it heads each report", metavar="TEXT")
    criteria: Sequence[str] = option(
        'an acceptance criterion, as in "roc_auc >= 0.7", "mae <= 3 where region = north" or '
        '"recall >= 0.5 for each class"; repeatable',
        (),
        metavar="TEXT",
        repeat=True,
    )
    jump: float | None = option(
        "the gain over the benchmark that is too good to trust (default: half of the way to "
        "perfect; with a new feature a quarter, or 10% of the value)",
        between=(0, 1e300),
    )
    fail_on: Sequence[str] = option(
        "finding codes that stop the release, as every error does", (), metavar="A,B", commas=True
    )
    waive: Given[str | Sequence[str] | Mapping[str, str]] = option(
        "let a code or one gate through, and say why; repeatable",
        metavar="CODE=REASON",
        repeat=True,
    )


@dataclass(frozen=True)
class Criterion(Requirement):
    """A limit on a metric: overall, in one segment, or in each segment of a column."""

    column: str | None = None
    label: str | None = None  # without one, it holds in each of the column's segments
    condition: str | None = None  # in place of those, such as "tenure < 12 and region = north"

    @classmethod
    def parse(cls, text: str) -> "Criterion":
        bound, *scope = _SCOPE.split(text.strip(), maxsplit=1)
        if required := parse_requirement(bound):
            criterion = cls(required.metric, required.at_least, required.limit)
            match scope:
                case []:
                    return criterion
                case ["for each", column]:
                    return replace(criterion, column=column.strip("'\""))
                case ["where", segment] if where := parse_condition(segment):
                    parts = [parse_condition(part) for part in segment.split(" and ")]
                    if where.sign == "=" and not (len(parts) > 1 and all(parts)):
                        return replace(criterion, column=where.subject, label=where.value)
                    if all(parts):
                        return replace(criterion, condition=segment)
        raise InputError(
            f'--criteria cannot read {quoted(text)}. Write it as "roc_auc >= 0.7", '
            '"mae <= 3 where region = north and age < 30" or "recall >= 0.5 for each region".'
        )

    def condition_in(self, dataset: Dataset) -> str | None:
        """What picks its rows, where no segment does. One value of a range is no segment."""
        is_cut = fold(self.column or "") in map(fold, dataset.ranges)
        if is_cut and self.label and parse_number(self.label) is not None:
            return f"{self.column} = {self.label}"
        return self.condition

    def columns_in(self, dataset: Dataset) -> Sequence[str]:
        """The column that it names, or else the protected ones."""
        if self.column:
            return [_matching(self.column, list(dataset.segments), "there is no column")]
        if not dataset.protected:
            raise InputError(f'--criteria: {self.metric} compares groups. Add "for each COLUMN".')
        return dataset.layout.protected

    def slices(self, column: str, labels: Sequence[str]) -> list[str]:
        """The segment that it names, or else all of the column's."""
        if self.label is not None:
            labels = [_matching(self.label, labels, f"no row has {column} =")]
        return [f"{column} = {label}" for label in labels]

    def is_of_classes(self, target: object, columns: Iterable[str]) -> bool:
        """Does it name the outcome, or say "class" where none of `columns` is called that?"""
        named = fold(self.column or "")
        unclaimed = named == "class" and named not in map(fold, columns)
        return unclaimed or (isinstance(target, str) and named == fold(target))


def segmented(options: Roles, criteria: Iterable[Criterion], table: Table) -> Any:
    """The option --by, with the columns that the criteria name."""
    by, of_task = options.by, {name for kind in every_kind() for name in kind.segments}
    named = [
        table.find(each.column, "--criteria")
        for each in criteria
        if each.column and not each.is_of_classes(options.target, table.columns)
        if table.has(each.column) or not (each.column in of_task or CROSS in each.column)
    ]
    given = by if isinstance(by, list | tuple) else [] if by is None else [by]
    return [*given, *named] if named else by


def with_conditions(
    dataset: Dataset, criteria: Iterable[Criterion], table: Table | None
) -> Dataset:
    """The data set with two segments for each condition: the rows that meet it, and the rest."""
    segments = {}
    for condition in filter(None, (each.condition_in(dataset) for each in criteria)):
        if table is None:
            raise InputError(
                f"There are no columns for {quoted(condition)}. Give a file or a frame."
            )
        if role := dataset.task.case_role:
            raise InputError(
                f"--criteria cannot pick each {role} by {quoted(condition)}. Put the answer in a "
                'column, and write "where COLUMN = VALUE".'
            )
        meets = rows_where(condition, table, "--criteria").to_numpy()
        meets = meets if dataset.position is None else meets[dataset.position]
        if not meets.any():
            raise InputError(f"--criteria: no row has {condition}. Correct the condition.")
        segments[f"({condition})"] = occurring(Groups((~meets).astype(np.int8), ("true", "false")))
    return replace(dataset, segments=dataset.segments | segments)


def metric_of(criterion: Criterion, dataset: Dataset, scoring: Scoring) -> tuple[Metric, str]:
    """The metric to estimate, and the suffix of a limit on its gaps or ratios between groups."""
    name, suffix = criterion.metric.lower(), ""
    chosen = {m.name.lower(): m for m in choose_metrics(dataset, scoring)} if scoring.metric else {}
    if name not in chosen and not dataset.task.metric(name):  # `chosen` may hold the user's own
        suffix = next(filter(name.endswith, (RATIO, _GAP)), "")
        name = name.removesuffix(suffix)
    if suffix and name == "selection_rate" and dataset.task.favourable is not None:
        name = dataset.task.parity[0]  # to be selected is to get the favourable decision
    if criterion.is_of_classes(dataset.columns.get("target"), dataset.segments):
        name = Gating.or_default(dataset.task).class_average(name)
    metric = chosen.get(name) or choose_metrics(dataset, replace(scoring, metric=[name]))[0]
    _check_limit(criterion, metric, suffix)
    return metric, suffix


def _check_limit(criterion: Criterion, metric: Metric, suffix: str) -> None:
    """A criterion must be able both to pass and to fail."""
    if suffix == RATIO and not has_ratio(metric):
        raise InputError(f"--criteria: {metric.name} can be negative. Use {metric.name}_gap.")
    (least, most), limit = metric.range, criterion.limit
    if suffix:
        least, most = (0, math.inf) if suffix == RATIO else (least - most, most - least)
    always = limit <= least if criterion.at_least else limit >= most
    if always or not least <= limit <= most:
        hint = f" For a percentage, write {limit:g}%." if most == 1 < limit <= 100 else ""
        raise InputError(
            f"--criteria: {criterion.metric} lies between {least:g} and {most:g}, so a limit of "
            f"{limit:g} could never {'fail' if always else 'be met'}. Correct the limit.{hint}"
        )


def limited_gaps(evaluation: Evaluation, criteria: Sequence[Criterion]) -> set[str]:
    """The columns for all of whose groups a criterion says which gaps are acceptable."""
    return {
        column
        for each in criteria
        if each.label is None and metric_of(each, evaluation.dataset, evaluation.options)[1]
        for column in each.columns_in(evaluation.dataset)
    }


def criterion_gates(evaluation: Evaluation, criteria: Sequence[Criterion]) -> list[Gate]:
    cases = [(each, row) for each in criteria for row in _estimates(each, evaluation)]
    return [_judged(each, row, len(cases)) for each, row in cases]


def baseline_gates(evaluation: Evaluation, has_other_standard: bool) -> Iterator[Gate]:
    """The model must beat its best baseline, in money too, or else be held to another standard."""
    primary = evaluation.primary
    if evaluation.estimates["against"].count():
        judged = dict.fromkeys([primary, evaluation.metric("value") or primary])
        yield from (_baseline_gate(evaluation, metric) for metric in judged)
    elif not has_other_standard:
        statement = "Nothing says how good the model must be."
        advice = f"Add {mention('criteria')} or {mention('baseline')}."
        yield Gate(BASELINE, primary.name, "error", statement, advice, metric=primary.name)


def _baseline_gate(evaluation: Evaluation, metric: Metric) -> Gate:
    gate = partial(Gate, BASELINE, metric.name, metric=metric.name)
    best = standing(evaluation, evaluation.dataset.models[0].name, metric)
    if best is None:
        statement = f"{metric.name} cannot be compared with a baseline on this data."
        return gate("error", statement, f"Choose another primary metric ({mention('metric')}).")
    statuses: dict[str, Status] = {"better": "passed", "worse": "failed"}
    status = statuses.get(best.outcome, "inconclusive")
    sign = ">" if metric.advantage(1) > 0 else "<"
    statement = f"{best.sentence} The difference must be {WORDING[sign]} 0."
    advice = "" if status == "passed" else "Improve the model, or check it on more data."
    return gate(status, statement, advice, reported=True).holding(best.gap, sign, 0)


def _estimates(criterion: Criterion, evaluation: Evaluation) -> list[Row]:
    """The rows that a criterion is about. A class is shown as a segment of the outcome."""
    dataset, table = evaluation.dataset, evaluation.estimates
    metric, suffix = metric_of(criterion, dataset, evaluation.options)
    if not evaluation.metric(metric.name):
        table = survey(dataset, evaluation.design, Request([metric], baselines=False))
    table = table.filter(model=dataset.models[0].name)
    target, rows = dataset.columns.get("target", ""), pick(table, metric=metric.name, slice=...)
    if condition := criterion.condition_in(dataset):
        if suffix:
            raise InputError(
                f"--criteria: {criterion.metric} compares groups, so it cannot be limited to "
                f'{quoted(condition)}. Write "for each COLUMN" or "where COLUMN = GROUP".'
            )
        rows = rows.filter(slice=f"({condition}) = true")
        return rows.with_columns(slice=pl.lit(condition)).to_dicts()
    if suffix:
        columns = criterion.columns_in(dataset)
        return [row for c in columns for row in _contrasts(criterion, dataset, rows, c, suffix)]
    if criterion.column is None:
        return pick(table, metric=metric.name).to_dicts()
    if criterion.is_of_classes(target, dataset.segments) and metric.classwise:
        rows = pick(table, metric=metric.classwise.name, class_=...)
        rows = rows.with_columns(slice=pl.lit(f"{target} = ") + pl.col("class"))
        slices = criterion.slices(target, dataset.task.classes)
    else:
        (column,) = criterion.columns_in(dataset)
        slices = criterion.slices(column, dataset.segments[column].labels)
    return rows.filter(pl.col("slice").is_in(slices)).to_dicts()


def _contrasts(
    criterion: Criterion, dataset: Dataset, estimates: pl.DataFrame, column: str, suffix: str
) -> list[Row]:
    """The gaps or ratios of a column's groups that a limit is about.

    Unless the user named a reference group, it is the one that makes the limit hardest to meet.
    Against the largest group, a model that treats that one worst would pass.
    """
    rates = of_column(estimates, dataset, column)
    wanted = pl.col("slice").is_in(criterion.slices(column, dataset.segments[column].labels))
    others = rates if criterion.label is None else rates.filter(~wanted)
    if column in dataset.protected and dataset.protected[column].named:
        reference = reference_slice(dataset, column)
    else:
        hardest = highest_group(others, lowest=not criterion.at_least)
        reference = hardest or next(iter(others["slice"]), "")
    table = between_groups(rates, reference, ratio=suffix == RATIO).filter(wanted)
    if table.is_empty():
        raise InputError(
            f"--criteria: there is no group of {quoted(column)} to compare with the reference "
            "group. Name another, or give data that holds the other groups."
        )
    kept = ENOUGH_ROWS | pl.col("value").is_null()
    return table.with_columns(
        pl.when(kept).then(pl.col("low", "high")).name.keep(),
        metric=pl.col("metric") + ("" if suffix == RATIO else _GAP),
        note=pl.when(kept).then("note").otherwise(pl.lit("no interval: too few rows")),
    ).to_dicts()


def _matching(name: str, known: Sequence[str], problem: str) -> str:
    if not (matches := [each for each in known if fold(each) == fold(name)]):
        raise InputError(f"--criteria: {problem} {quoted(name)}. {suggestion(name, known)}")
    return matches[0]


def _judged(criterion: Criterion, row: Row, family: int) -> Gate:
    """Passing needs the 95% interval; failing needs one that holds for all criteria together."""
    subject = Subject(row["metric"], row["slice"])
    side, limit = (1 if criterion.at_least else -1), criterion.limit
    bound = f"{criterion.sign} {limit:.12g}"
    worst, best = ("low", "high")[::side]
    status: Status
    if row["value"] is None:
        status, advice = "error", "Change the criterion or the data."
    elif row["low"] is None:
        status, advice = "inconclusive", f"There is {row['note']}. Check on more data."
    elif side * row[worst] >= side * limit:
        status, advice = "passed", ""
    elif side * widened(row, family)[best] < side * limit:
        status, advice = "failed", "Improve the model, or agree on another target."
    else:
        status, advice = "inconclusive", "That is too close to tell. Check on more data."
    shown = row["note"] if row["value"] is None else with_interval(row)
    against = f", against {row['against']}," if row["against"] else ""
    target = f"{WORDING[criterion.sign]} {limit:.12g}"
    statement = f"{subject.title}{against} is {shown}, and must be {target}."
    name = f"{subject.metric} {bound}{subject.where}"
    gate = Gate(CRITERION, name, status, statement, advice, **subject._asdict())
    return gate.holding(row, criterion.sign, limit)
