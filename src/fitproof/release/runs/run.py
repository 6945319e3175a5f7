"""What is recorded of a run: its settings and summaries, and no rows."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from fitproof.io.store import read_record
from fitproof.release.runs.bin_losses import BinLosses
from fitproof.release.runs.pairing import Kept
from fitproof.release.runs.summaries import Summary

FORMAT = 1


class Measured(msgspec.Struct, frozen=True, omit_defaults=True):
    """One metric of the model, overall or in a segment."""

    metric: str
    slice: str | None
    rows: int
    value: float | None = None
    low: float | None = None
    high: float | None = None
    error: float | None = None
    dof: float | None = msgspec.field(default=None, name="freedom")  # None is infinite
    lead: float | None = None  # over the best constant; known for all rows, not for segments
    lead_error: float | None = None
    repeats: tuple[float, ...] = ()  # the value in other runs of the same training

    @property
    def key(self) -> tuple[str, str | None]:
        return self.metric, self.slice


class Run(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    number: int = 0  # its folder in the store
    version: str
    recorded: str
    commit: str | None
    status: str
    reason: str | None = None  # why it was accepted
    settings: dict[str, Any]
    fingerprint: str
    rows: int
    task: str
    classes: list[str]
    unit: str | None = None  # the column, whether named or inferred
    metrics: list[str]  # those that were asked for, primary first
    directions: dict[str, str]
    estimates: list[Measured]
    summaries: list[Summary]
    losses: list[BinLosses] = []
    kept: Kept
    predictions: str = "predictions.parquet"
    checksum: str | None = None  # of that file

    @property
    def title(self) -> str:
        return f"run {self.number}" + (f" (commit {short(self.commit)})" if self.commit else "")

    def with_repeats(self, repeats: Iterable[list[Measured]]) -> "Run":
        """This run, with the values that each estimate had in other runs of the same training."""
        others = [{each.key: each.value for each in repeat} for repeat in repeats]
        estimates = []
        for each in self.estimates:
            values = tuple(value for run in others if (value := run.get(each.key)) is not None)
            estimates.append(msgspec.structs.replace(each, repeats=values))
        return msgspec.structs.replace(self, estimates=estimates)

    def to_json(self) -> str:
        """A line for each field, estimate and column, so that a change can be reviewed."""

        def text(value: Any) -> str:
            return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()

        lines = []
        for key, value in msgspec.structs.asdict(self).items():
            if key in ("estimates", "summaries", "losses"):
                shown = "[" + ",".join(f"\n  {text(item)}" for item in value) + "\n ]"
            else:
                shown = text(value)
            lines.append(f' "{key}": {shown}')
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def read(cls, path: Path) -> "Run":
        return read_record(path, cls, FORMAT, "delete its folder")


def short(commit: str | None) -> str | None:
    return commit and commit[:7] + "-dirty" * commit.endswith("-dirty")
