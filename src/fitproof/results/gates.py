"""A condition for release, and how it came out."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Literal, TypeAlias

import polars as pl

from fitproof.results.findings import Finding, Severity

Status: TypeAlias = Literal["failed", "error", "inconclusive", "waived", "skipped", "passed"]
STATUSES: tuple[Status, ...] = ("failed", "error", "inconclusive", "waived", "skipped", "passed")
EXIT_STATUS: dict[str, int] = {"failed": 1, "error": 2, "inconclusive": 3}  # those that stop it
_SEVERITIES: dict[str, Severity] = {"failed": "error", "error": "error", "inconclusive": "warning"}
_NUMBERS = ("value", "low", "high", "limit")


@dataclass(frozen=True)
class Gate:
    """`code` names the fault that it looks for, and `statement` gives the real numbers."""

    code: str
    subject: str
    status: Status
    statement: str
    advice: str = ""
    columns: list[str] = field(default_factory=list)
    value: float | None = None
    low: float | None = None
    high: float | None = None
    sign: str | None = None  # how the value must compare with the limit
    limit: float | None = None

    @property
    def name(self) -> str:
        return f"{self.code}: {self.subject}" if self.subject else self.code

    @property
    def stops(self) -> bool:
        return self.status in EXIT_STATUS

    @property
    def explanation(self) -> str:
        return f"{self.statement} {self.advice} [{self.code}]"

    def finding(self) -> Finding:
        numbers = {key: value for key in _NUMBERS if (value := getattr(self, key)) is not None}
        return Finding(
            self.code,
            _SEVERITIES.get(self.status, "info"),
            self.statement,
            self.advice,
            self.columns,
            evidence={"gate": self.name, "status": self.status} | numbers,
        )


def gate_table(gates: Iterable[Gate]) -> pl.DataFrame:
    """The `gates` of a result's details."""
    texts = ("name", "code", "subject", "status", "statement", "advice", "sign")
    schema = dict.fromkeys(texts, pl.String) | dict.fromkeys(_NUMBERS, pl.Float64)
    return pl.DataFrame([asdict(gate) | {"name": gate.name} for gate in gates], schema=schema)


def gates_in(table: pl.DataFrame) -> list[Gate]:
    return [Gate(**row) for row in table.drop("name").iter_rows(named=True)]


def titled(subject: str) -> str:
    """A gate's subject for a reader: "roc_auc where age = 3" is "ROC AUC where age = 3"."""
    from fitproof.data.task import metric_title as title

    metric, space, rest = subject.partition(" ")
    return title(metric) + space + rest
