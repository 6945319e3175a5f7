"""What is recorded of a run: its settings and summaries, and no rows."""

import dataclasses
import hashlib
import subprocess
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.features import as_floats, kind_of
from fitproof.data.dataset import Dataset
from fitproof.errors import InputError
from fitproof.models.frames import is_text
from fitproof.project.pairing import Kept, keep
from fitproof.project.summaries import Summary, summarise
from fitproof.stats.metrics import Metric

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
    freedom: float | None = None  # none stands for infinite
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
    metrics: list[str]  # those that were asked for, primary first
    directions: dict[str, str]
    estimates: list[Measured]
    summaries: list[Summary]
    kept: Kept
    predictions: str = "predictions.parquet"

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
            if key in ("estimates", "summaries"):
                shown = "[" + ",".join(f"\n  {text(item)}" for item in value) + "\n ]"
            else:
                shown = text(value)
            lines.append(f' "{key}": {shown}')
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def read(cls, path: Path) -> "Run":
        try:
            stored = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
            if (found := stored.get("format", FORMAT)) == FORMAT:
                return msgspec.convert(stored, cls)
        except (OSError, msgspec.MsgspecError) as error:
            raise damaged(path, error) from None
        raise InputError(
            f'"{path}" was written in format {found}, and this fitproof reads format {FORMAT}. '
            "Upgrade fitproof to open it."
        )


def describe_run(
    evaluation: Evaluation, options: Any, folder: Path, status: str
) -> tuple[Run, pl.DataFrame]:
    """A run of the project in `folder`, and the predictions to keep with it."""
    dataset = evaluation.dataset
    predictions, kept = keep(evaluation)
    run = Run(
        version=version("fitproof"),
        recorded=datetime.now(UTC).isoformat(timespec="seconds"),
        commit=_commit_of(folder),
        status=status,
        settings=settings_of(options, folder),
        fingerprint=fingerprint(dataset),
        rows=len(dataset),
        task=dataset.task.kind,
        classes=list(dataset.task.classes),
        metrics=[metric.name for metric in named_metrics(evaluation)],
        directions={metric.name: metric.direction for metric in evaluation.metrics},
        estimates=measured(evaluation),
        summaries=summarise(evaluation),
        kept=kept,
    )
    return run, predictions


def damaged(path: Path, error: Exception) -> InputError:
    reason = str(error).partition("\n")[0]
    return InputError(f'Cannot read "{path}": {reason}. Restore it, or delete its folder.')


def named_metrics(evaluation: Evaluation) -> list[Metric]:
    """The primary metric, and any others that were asked for."""
    named = evaluation.metrics[: len(evaluation.options.metric)]
    return list(dict.fromkeys([evaluation.primary, *named]))


def measured(evaluation: Evaluation) -> list[Measured]:
    own = evaluation.estimates.filter(
        *(pl.col(scope).is_null() for scope in ("against", "period", "class")),
        model=evaluation.dataset.models[0].name,
    )
    precise = pl.col("value", "low", "high").round_sig_figs(10)
    rough = pl.col("error", "freedom").round_sig_figs(4)
    fields = own.with_columns(precise, rough).select(Measured.__struct_fields__[:-1])
    return [Measured(*row) for row in fields.iter_rows()]


def fingerprint(dataset: Dataset) -> str:
    """The same for the same outcomes, weights, ids and features, whatever was predicted."""
    digest = hashlib.sha256(repr(dataset.task.classes).encode())
    for values in (dataset.target, dataset.mass):
        digest.update(b"" if values is None else values.astype(float).tobytes())
    for column in (dataset.ids, *(dataset.features[c] for c in sorted(dataset.features.columns))):
        if column is not None and kind_of(column) != "category":
            digest.update(as_floats(column).tobytes())
        elif column is not None and is_text(column):
            digest.update(column.cast(pl.String).fill_null("").str.join("\0").item().encode())
    return digest.hexdigest()[:16]


def settings_of(options: Any, folder: Path) -> dict[str, Any]:
    """The options that differ from their defaults. Data and code are named, and never stored."""

    def plain(value: Any, name: str) -> Any:
        if isinstance(value, str):
            return value.removeprefix(f"{folder}/")
        if isinstance(value, dict) and len(value) <= 1000:
            return {str(key): plain(item, name) for key, item in value.items()}
        names = isinstance(value, list | tuple) and all(isinstance(v, str) for v in value[:100])
        if names and (name in _LISTS or len(value) <= 10):
            return [plain(item, name) for item in value]
        return value if isinstance(value, int | float) else f"<{type(value).__name__}>"

    fields = (field for field in dataclasses.fields(options) if field.name not in _UNRECORDED)
    given = {f.name: v for f in fields if (v := getattr(options, f.name)) is not f.default}
    return {name: plain(value, name) for name, value in given.items()}


_LISTS = {"features", "ignore", "classes", "metric", "criteria", "fail_on", "refuse", "rule"}
_UNRECORDED = {"config", "no_config", "report", "no_report", "json", "junit", "summary", "store"}


def _commit_of(folder: Path) -> str | None:
    """The commit that is checked out, followed by -dirty if tracked files differ from it."""
    describe = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        done = subprocess.run(describe, cwd=folder, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout.strip()


def short(commit: str | None) -> str | None:
    return commit and commit[:7] + "-dirty" * commit.endswith("-dirty")
