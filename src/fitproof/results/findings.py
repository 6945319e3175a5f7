"""What an analysis found, and what it looked for."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import polars as pl

Severity: TypeAlias = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


@dataclass(frozen=True)
class Finding:
    """A sentence in the data's own units, with a next step."""

    code: str
    severity: Severity
    message: str
    advice: str
    columns: list[str] = field(default_factory=list)
    period: str | None = None
    evidence: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Check:
    code: str
    status: Literal["passed", "flagged", "skipped"]
    reason: str | None = None


@dataclass
class Evidence:
    """An analysis's share of a result. `details` are small named tables for the report."""

    findings: list[Finding] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    details: dict[str, pl.DataFrame] = field(default_factory=dict)
    estimates: list[pl.DataFrame] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)  # for the verdict

    @classmethod
    def checked(cls, code: str, findings: Iterable[Finding] = ()) -> "Evidence":
        """A check that ran, and is flagged if it found anything."""
        found = list(findings)
        return cls(found, [Check(code, "flagged" if found else "passed")])

    @classmethod
    def skipped(cls, code: str, reason: str) -> "Evidence":
        return cls(checks=[Check(code, "skipped", reason)])

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.findings + other.findings,
            self.checks + other.checks,
            self.details | other.details,
            self.estimates + other.estimates,
            self.sentences + other.sentences,
        )
