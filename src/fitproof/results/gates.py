"""A condition for release, and how it came out."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, TypeAlias

import polars as pl

from fitproof.results.findings import DetailTable, Finding, Severity

Status: TypeAlias = Literal["failed", "error", "inconclusive", "waived", "skipped", "passed"]
STATUSES: tuple[Status, ...] = ("failed", "error", "inconclusive", "waived", "skipped", "passed")
EXIT_STATUS: dict[str, int] = {"failed": 1, "error": 2, "inconclusive": 3}  # those that stop it
_SEVERITIES: dict[str, Severity] = {"failed": "error", "error": "error", "inconclusive": "warning"}
_NUMBERS = ("value", "low", "high", "limit")
_TEXTS = ("name", "code", "subject", "status", "statement", "advice", "sign", "metric", "segment")
GATES = DetailTable("gates", dict.fromkeys(_TEXTS, pl.String) | dict.fromkeys(_NUMBERS, pl.Float64))
_STORED_SUBJECT = re.compile(r"(?P<metric>.+?)( [<>]= \S+)?( where (?P<segment>.+))?", re.DOTALL)


@dataclass(frozen=True)
class Gate:
    """`code` names the fault that it looks for, and `statement` gives the real numbers."""

    code: str
    subject: str  # tells it from the other gates of its code
    status: Status
    statement: str
    advice: str = ""
    columns: list[str] = field(default_factory=list)
    value: float | None = None
    low: float | None = None
    high: float | None = None
    sign: str | None = None  # how the value must compare with the limit
    limit: float | None = None
    metric: str | None = None
    segment: str | None = None
    reported: bool = False  # a finding already says what it says

    @classmethod
    def of(cls, finding: Finding, status: Status, subject: str = "") -> "Gate":
        """A finding that stops the release."""
        texts = finding.message, finding.advice
        return cls(finding.code, subject, status, *texts, finding.columns, reported=True)

    def holding(self, estimate: Mapping[str, Any], sign: str, limit: float) -> "Gate":
        """The gate with the numbers of its inequality."""
        numbers = {key: estimate[key] for key in ("value", "low", "high")}
        return replace(self, sign=sign, limit=limit, **numbers)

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
    rows = [asdict(gate) | {"name": gate.name} for gate in gates]
    return pl.DataFrame(rows, schema=dict(GATES.schema))


def gates_in(table: pl.DataFrame) -> list[Gate]:
    return [Gate(**_migrated(row)) for row in table.drop("name").iter_rows(named=True)]


def _migrated(row: dict[str, Any]) -> dict[str, Any]:
    """Version 0.1.0 stored a gate's metric and segment only within its subject."""
    if row["sign"] and not row.get("metric") and (old := _STORED_SUBJECT.fullmatch(row["subject"])):
        return row | old.groupdict()
    return row
