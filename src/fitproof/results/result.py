"""A command's whole answer as data, and its JSON form."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeAlias

import msgspec
import polars as pl

from fitproof.errors import InputError
from fitproof.results.estimates import estimate_table, pick
from fitproof.results.findings import SEVERITIES, Check, Evidence, Finding

FORMAT = 1
Tone: TypeAlias = Literal["good", "unsure", "bad", "neutral"]


@dataclass(frozen=True)
class Verdict:
    """The answer for someone who reads nothing else: one line, then a few sentences."""

    tone: Tone
    headline: str
    sentences: list[str] = field(default_factory=list)


@dataclass(kw_only=True, eq=False, repr=False)
class Result:
    """Everything a report shows, so that a stored result can be shown again.

    `rows` counts those `read` and `used`, and those left out under the reason. `notes` state what
    was inferred or defaulted. `about` holds plain facts of the run, such as its task and models.
    """

    command: str
    rows: dict[str, int]
    verdict: Verdict
    estimates: pl.DataFrame = field(default_factory=estimate_table)
    findings: list[Finding] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    about: dict[str, Any] = field(default_factory=dict)
    details: dict[str, pl.DataFrame] = field(default_factory=dict)
    exit_status: int = 0

    @classmethod
    def of(cls, evidence: Evidence, **fields: Any) -> Self:
        return cls(
            estimates=estimate_table(evidence.estimates),
            findings=sorted(evidence.findings, key=lambda found: SEVERITIES.index(found.severity)),
            checks=evidence.checks,
            details=evidence.details,
            **fields,
        )

    def estimate(self, metric: str, model: str | None = None, **where: Any) -> dict[str, Any]:
        """One row of `estimates`: by default the first model's, over the whole data.

        Narrow it with `against`, `slice`, `period`, `dataset`, `fold` or `class_`.
        """
        found = pick(self.estimates, metric=metric, **where, **({"model": model} if model else {}))
        if not found.height:
            known = ", ".join(self.estimates["metric"].unique(maintain_order=True))
            asked = "".join(
                f", {name} {value!r}" for name, value in ({"model": model} | where).items() if value
            )
            raise InputError(
                f'There is no estimate of "{metric}"{asked}. This result has: {known}.'
            )
        return found.row(0, named=True)

    def to_json(self) -> str:
        """Strict JSON: a number that is not finite becomes null."""
        fields = {"format": FORMAT, **vars(self), "estimates": self.estimates.to_dicts()}
        encoded = msgspec.json.encode(fields, enc_hook=_plain)
        return msgspec.json.format(encoded, indent=1).decode() + "\n"

    def to_dict(self) -> dict[str, Any]:
        return msgspec.json.decode(self.to_json())

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        fields = dict(stored)
        if (version := fields.pop("format", None)) != FORMAT:
            raise InputError(
                f"This result has format {version}, and this fitproof reads format {FORMAT}. "
                "Upgrade fitproof to open it."
            )
        fields["verdict"] = Verdict(**fields["verdict"])
        fields["estimates"] = estimate_table(fields["estimates"])
        fields["findings"] = [Finding(**finding) for finding in fields["findings"]]
        fields["checks"] = [Check(**check) for check in fields["checks"]]
        fields["details"] = {
            name: pl.DataFrame(columns, strict=False) for name, columns in fields["details"].items()
        }
        return cls(**fields)


def _plain(value: Any) -> Any:
    if isinstance(value, pl.DataFrame):
        return value.to_dict(as_series=False)
    return value.tolist()  # NumPy's numbers and arrays
