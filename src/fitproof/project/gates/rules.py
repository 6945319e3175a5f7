"""The data rules as gates."""

from collections.abc import Iterable, Iterator
from typing import Any

from fitproof.analyses.checks.rules import CODE
from fitproof.analyses.columns.trends import Trend
from fitproof.data.rules import Rule
from fitproof.data.rules.violations import check_rules
from fitproof.data.table import Table
from fitproof.errors import suggestion
from fitproof.results.gates import Gate, Status
from fitproof.results.phrases import counted, listing, percent, quoted

_ADVICE = "Correct the data, or the rule."
_TRENDS: dict[bool | None, Status] = {True: "failed", False: "passed", None: "inconclusive"}


def rule_gates(rules: Iterable[Rule], table: Table, training: bool = False) -> Iterator[Gate]:
    """A gate for each rule. Its column must be there, whatever else it states."""
    for rule in rules:
        subject = rule.column + " in training" * training
        if not table.has(rule.column):
            statement = f"{table.name} has no column {quoted(rule.column)}."
            yield Gate(CODE, subject, "failed", statement, suggestion(rule.column, table.columns))
        elif found := check_rules([rule], table):
            worst = max(each.count for each in found)
            numbers: dict[str, Any] = {"value": worst / len(table), "limit": rule.tolerate}
            if broken := [each.sentence for each in found if each.broken]:
                statement = f"In {table.name}, {' '.join(broken)}"
                yield Gate(CODE, subject, "failed", statement, _ADVICE, [rule.column], **numbers)
                continue
            exceptions = f", but for {percent(worst / len(table))} <= {percent(rule.tolerate)}"
            statement = (
                f"{quoted(rule.column)} is {listing(each.expected for each in found)} in all "
                f"{counted(len(table), 'row')} of {table.name}{exceptions * bool(worst)}."
            )
            yield Gate(CODE, subject, "passed", statement, "", [rule.column], **numbers)


def trend_gate(trend: Trend) -> Gate:
    status = _TRENDS[trend.broken]
    advice = {"failed": _ADVICE, "inconclusive": "Check on more data."}.get(status, "")
    return Gate(CODE, f"trend with {trend.column}", status, trend.sentence, advice, [trend.column])
