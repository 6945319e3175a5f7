"""What an analysis found, and what it looked for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias

import polars as pl

Severity: TypeAlias = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


@dataclass(frozen=True)
class Finding:
    """A sentence in the data's own units, with a next step.

    Its `headline` says both in a line, for a verdict that opens with it. That is not stored.
    """

    code: str
    severity: Severity
    message: str
    advice: str
    columns: list[str] = field(default_factory=list)
    period: str | None = None
    evidence: dict[str, Any] = field(default_factory=dict)
    headline: str = field(default="", compare=False, repr=False)


@dataclass(frozen=True)
class Check:
    """A skipped check gives its `reason`, and any option that it `needs` in order to run."""

    code: str
    status: Literal["passed", "flagged", "skipped"]
    reason: str | None = None
    needs: str | None = None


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
        listed = list(findings)
        return cls(listed, [Check(code, "flagged" if listed else "passed")])

    @classmethod
    def skipped(cls, code: str, reason: str, needs: str | None = None) -> "Evidence":
        return cls(checks=[Check(code, "skipped", reason, needs)])

    def __add__(self, other: "Evidence") -> "Evidence":
        if shared := self.details.keys() & other.details.keys():
            raise ValueError(f"Two analyses give the details {sorted(shared)}.")
        return Evidence(
            self.findings + other.findings,
            self.checks + other.checks,
            self.details | other.details,
            self.estimates + other.estimates,
            self.sentences + other.sentences,
        )


class HasDetails(Protocol):
    """A result, or the evidence for one."""

    @property
    def details(self) -> Mapping[str, pl.DataFrame]: ...


@dataclass(frozen=True)
class DetailTable:
    """The name and columns of a table in `details`, shared by an analysis and its page.

    A table may lack declared columns, which then read as null, as they do from an older result.
    It may have others only if it is `open_ended`, such as one that shows the user's own columns.
    """

    name: str
    schema: Mapping[str, pl.DataType | type[pl.DataType]]
    open_ended: bool = False

    def of(self, rows: pl.DataFrame | Iterable[Mapping[str, Any]]) -> Evidence:
        """Evidence that holds these rows and nothing else."""
        if not isinstance(rows, pl.DataFrame):
            listed = list(rows)
            schema = None if listed else self.schema
            rows = pl.DataFrame(listed, schema, infer_schema_length=None, strict=False)
        if not self.open_ended and (unknown := set(rows.columns) - set(self.schema)):
            raise ValueError(f'The details "{self.name}" declare no {sorted(unknown)}.')
        return Evidence(details={self.name: self._typed(rows)})

    def get(self, source: HasDetails) -> pl.DataFrame | None:
        """The table, if it is there."""
        if (table := source.details.get(self.name)) is None:
            return None
        absent = [name for name in self.schema if name not in table.columns]
        nulls = (pl.Series(name, [None] * table.height) for name in absent)
        return self._typed(table.with_columns(nulls))

    def read(self, source: HasDetails) -> pl.DataFrame:
        """The table, which has no rows if it is not there."""
        table = self.get(source)
        return pl.DataFrame(schema=self.schema) if table is None else table

    def _typed(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.cast(
            {name: self.schema[name] for name in table.columns if name in self.schema}
        )
