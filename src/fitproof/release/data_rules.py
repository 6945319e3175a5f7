"""The candidate's tables, and the gates that hold them to the data rules."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from fitproof.data.rules import Rule, Violations, check_rules
from fitproof.engine.evaluation import Evaluation
from fitproof.errors import suggestion
from fitproof.evaluation.checks.rules import check_trends
from fitproof.io.table import Table
from fitproof.release.codes import RULE_BROKEN
from fitproof.results.gates import Gate, Status
from fitproof.results.phrases import counted, listing, percent, quoted

_ADVICE = {"failed": "Correct the data, or the rule.", "inconclusive": "Check on more data."}
_TRENDS: dict[bool | None, Status] = {True: "failed", False: "passed", None: "inconclusive"}


@dataclass(frozen=True)
class Candidate:
    """The model to be released, evaluated, with the tables that it came from and their rules."""

    evaluation: Evaluation
    table: Table
    train: Table | None
    rules: tuple[Rule, ...]


def data_gates(candidate: Candidate) -> Iterator[Gate]:
    """The rules on the evaluated rows, and on the training rows where they apply."""
    dataset, rules = candidate.evaluation.dataset, candidate.rules
    yield from _gates(rules, candidate.table, dataset.violations)
    for trend in check_trends(candidate.evaluation):
        subject = f"trend with {trend.column}"
        yield _gate(subject, _TRENDS[trend.broken], trend.sentence, trend.column)
    if (train := candidate.train) and not dataset.task.reads_history:
        needed = {dataset.columns.get("target"), *dataset.features.columns}
        apply = [rule for rule in rules if rule.column in needed or train.has(rule.column)]
        yield from rule_gates(apply, train, " in training")


def rule_gates(rules: Sequence[Rule], table: Table, place: str = "") -> Iterator[Gate]:
    present = [rule for rule in rules if table.has(rule.column)]
    return _gates(rules, table, check_rules(present, table), place)


def _gates(
    rules: Sequence[Rule], table: Table, checked: Iterable[Violations], place: str = ""
) -> Iterator[Gate]:
    """A gate for each column with a rule. It must be there, whatever else the rule states."""
    by_column = defaultdict(list)
    for each in checked:
        by_column[each.column].append(each)
    for column in dict.fromkeys(rule.column for rule in rules):
        if not table.has(column):
            statement = f"{table.name} has no column {quoted(column)}."
            advice = suggestion(column, table.columns)
            yield Gate(RULE_BROKEN, column + place, "failed", statement, advice)
        elif violations := by_column[table.find(column, "--rule")]:
            yield _column_gate(column, violations, table.name, place)


def _column_gate(column: str, violations: list[Violations], source: str, place: str) -> Gate:
    worst = max(violations, key=lambda each: (each.broken, each.count))
    share, limit = worst.count / worst.rows, worst.tolerate
    status: Status = "failed" if worst.broken else "passed"
    if worst.broken:
        statement = f"In {source}, {' '.join(each.sentence for each in violations if each.broken)}"
    else:
        exceptions = f", but for {percent(share)} ({percent(limit)} is allowed)" if share else ""
        statement = (
            f"{quoted(column)} is {listing(each.expected for each in violations)} in all "
            f"{counted(worst.rows, 'row')} of {source}{exceptions}."
        )
    return replace(_gate(column + place, status, statement, column), value=share, limit=limit)


def _gate(subject: str, status: Status, statement: str, column: str) -> Gate:
    return Gate(RULE_BROKEN, subject, status, statement, _ADVICE.get(status, ""), [column])
