"""A command's whole answer as data, and its JSON form."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeAlias, TypedDict, Unpack

import msgspec
import polars as pl

from fitproof.errors import InputError
from fitproof.results.estimates import Estimate, estimate_table, pick
from fitproof.results.findings import SEVERITIES, Check, Evidence, Finding

FORMAT = 1
Tone: TypeAlias = Literal["good", "unsure", "bad", "neutral"]


@dataclass(frozen=True)
class Verdict:
    """The answer for someone who reads nothing else: one line, then a few sentences.

    A headline that gives the all-clear has a `claim`: the same line without it. It is not stored.
    """

    tone: Tone
    headline: str
    sentences: list[str] = field(default_factory=list)
    claim: str | None = field(default=None, compare=False)

    def with_warning(self, sentence: str) -> "Verdict":
        """The verdict after a warning that came too late for it."""
        tone = "unsure" if self.tone == "good" else self.tone
        return Verdict(tone, self.claim or self.headline, [*self.sentences, sentence])


class Origin(TypedDict):
    """How a result was made."""

    version: str
    goal: str | None
    inputs: list[dict[str, str]]  # each has a name, a fingerprint and the basis of that
    command: str  # for a shell or for Python, as it was run


class About(TypedDict, total=False):
    """Plain facts of a run. Each command gives those that apply to it."""

    origin: Origin
    links: dict[str, str]  # the paths of related pages, by their titles
    data: str | None
    task: str
    classes: list[str]
    class_names: list[str]  # the same as sentences call them, where that differs
    models: list[str]
    baselines: list[str]
    metrics: list[str]  # the primary one first
    headline_metrics: list[str]
    directions: Mapping[str, str]  # which way is better, by metric
    one_sided: list[str]
    best_baselines: dict[str, str]  # by metric
    partial_periods: list[str]
    rows_per_second: dict[str, float]  # by model
    method: str
    # explain
    response: str
    remarks: dict[str, list[str]]
    # crossval and split
    folds: int
    seed: int
    files: dict[str, str]
    # monitor
    reference: str
    guards: list[str]
    # experiment and replay
    control: str
    units: dict[str, int]  # by arm
    titles: dict[str, str]
    direction: str
    limits: dict[str, list[Any]]  # each guardrail's limit, and whether it is relative
    fixed_horizon: bool
    decision: dict[str, Any]
    # init, check, accept and history
    path: str
    gates: str
    run: int
    benchmark: str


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
    about: About = field(default_factory=About)
    details: dict[str, pl.DataFrame] = field(default_factory=dict)
    exit_status: int = 0

    @classmethod
    def of(cls, evidence: Evidence, **fields: Any) -> Self:
        return cls(
            estimates=estimate_table(evidence.estimates),
            findings=sorted(evidence.findings, key=lambda each: SEVERITIES.index(each.severity)),
            checks=evidence.checks,
            details=evidence.details,
            **fields,
        )

    def add_about(self, **facts: Unpack[About]) -> None:
        """Add facts that the result does not have yet."""
        if shared := self.about.keys() & facts.keys():
            raise ValueError(f"The result already states {sorted(shared)}.")
        self.about.update(facts)

    def estimate(self, metric: str, model: str | None = None, **where: Any) -> Estimate:
        """One row of `estimates`: by default the first model's, over the whole data.

        Narrow it with `against`, `slice`, `period`, `dataset`, `fold` or `class_`.
        """
        matches = pick(
            self.estimates, metric=metric, **where, **({"model": model} if model else {})
        )
        if not matches.height:
            known = ", ".join(self.estimates["metric"].unique(maintain_order=True))
            asked = "".join(
                f", {name} {value!r}" for name, value in ({"model": model} | where).items() if value
            )
            raise InputError(
                f'There is no estimate of "{metric}"{asked}. This result has: {known}.'
            )
        return Estimate(matches.row(0, named=True))

    def to_json(self) -> str:
        """Strict JSON: a number that is not finite becomes null."""
        parts = {part.name: getattr(self, part.name) for part in dataclasses.fields(Result)}
        stored = {
            "format": FORMAT,
            **parts,
            "verdict": _stored(self.verdict),
            "findings": list(map(_stored, self.findings)),
            "estimates": self.estimates.to_dicts(),
        }
        encoded = msgspec.json.encode(stored, enc_hook=_plain)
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


def _stored(record: Verdict | Finding) -> dict[str, Any]:
    """Its fields, less those that only serve while the result is put together."""
    return {f.name: getattr(record, f.name) for f in dataclasses.fields(record) if f.compare}


def _plain(value: Any) -> Any:
    if isinstance(value, pl.DataFrame):
        return value.to_dict(as_series=False)
    if isinstance(value, str):  # a note
        return str(value)
    return value.tolist()  # NumPy's numbers and arrays
