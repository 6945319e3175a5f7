"""Turn an evaluation into the record of its run."""

import dataclasses
import subprocess
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import fitproof
from fitproof.drift.columns import FIRST, HIGH, MISSING, WIDTH
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.losses import row_loss
from fitproof.evaluation.harm import gap_from_constant, with_class_shares
from fitproof.evaluation.slices.sample import slicing_sample
from fitproof.evaluation.slices.worsening import searched_losses
from fitproof.project.origin import PRESENTATION
from fitproof.release.pairing import fingerprint, keep
from fitproof.release.runs import BinLosses, Measured, Run
from fitproof.release.summaries import Summary, significant, summarise
from fitproof.stats.arrays import divide
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, weighted
from fitproof.tasks.gating import Gating

_LISTS = {"features", "ignore", "classes", "metric", "criteria", "fail_on", "refuse", "rule"}
_UNRECORDED = PRESENTATION | {"config", "no_config", "store", "benchmark"}
_FEWEST_BIN_ROWS = 30  # a smaller bin says little, and could give a row away


def describe_run(evaluation: Evaluation, options: Any, status: str) -> tuple[Run, pl.DataFrame]:
    """The record of a run, and the predictions to keep with it."""
    dataset = evaluation.dataset
    predictions, kept = keep(evaluation)
    loss = searched_losses(evaluation, dataset.models[0])[0]
    further = Gating.or_default(dataset.task).further_guards(dataset)
    followed = [metric for metric in further if metric.guard == "loss"]
    run = Run(
        version=fitproof.__version__,
        recorded=datetime.now(UTC).isoformat(timespec="seconds"),
        commit=_commit_of(options.folder),
        status=status,
        settings=settings_of(options, options.folder),
        fingerprint=fingerprint(dataset),
        rows=len(dataset),
        task=dataset.task.kind,
        classes=list(dataset.task.classes),
        unit=evaluation.design.unit,
        metrics=[metric.name for metric in named_metrics(evaluation) + followed],
        directions={metric.name: metric.direction for metric in (*evaluation.metrics, *followed)},
        estimates=evaluation.once(measured),
        description=dataset.content.description,
        summaries=evaluation.once(summarise),
        losses=list(bin_losses(evaluation, evaluation.once(summarise), loss)),
        kept=kept,
    )
    return run, predictions


def named_metrics(evaluation: Evaluation) -> list[Metric]:
    """The primary metric, and any others that were asked for."""
    named = evaluation.metrics[: len(evaluation.options.metric)]
    return list(dict.fromkeys([evaluation.primary, *named]))


def measured(evaluation: Evaluation) -> list[Measured]:
    evaluation, model = evaluation.once(with_class_shares), evaluation.dataset.models[0].name
    estimates = evaluation.estimates.filter(
        *(pl.col(scope).is_null() for scope in ("against", "period", "class")),
        model=model,
    )
    precise = pl.col("value", "low", "high").round_sig_figs(10)
    rough = pl.col("error", "dof").round_sig_figs(4)
    leads = {
        (metric.name, None): (
            significant(metric.advantage(gap["value"]), 10),
            gap["error"] and significant(gap["error"], 4),
        )
        for metric in evaluation.metrics
        if (gap := gap_from_constant(evaluation, model, metric))
    }
    rows = estimates.select("metric", "slice", "rows", precise, rough).iter_rows()
    return [Measured(*row, *leads.get(row[:2], ())) for row in rows]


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
        return value if isinstance(value, int | float) else placeholder(value)

    fields = (field for field in dataclasses.fields(options) if field.name not in _UNRECORDED)
    given = {f.name: v for f in fields if (v := getattr(options, f.name)) is not f.default}
    return {name: plain(value, name) for name, value in given.items()}


def placeholder(value: object) -> str:
    """What the settings hold in place of data or code that was given as an object."""
    return f"<{type(value).__name__}>"


def _commit_of(folder: Path) -> str | None:
    """The commit that is checked out, followed by -dirty if tracked files differ from it."""
    describe = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        done = subprocess.run(describe, cwd=folder, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout.strip()


def bin_losses(
    evaluation: Evaluation, summaries: Sequence[Summary], metric: Metric
) -> Iterator[BinLosses]:
    """The mean loss in each bin of each feature, over the rows that are searched for slices."""
    dataset = evaluation.once(slicing_sample).dataset
    losses, mass = row_loss(dataset, dataset.models[0], metric).values, dataset.mass
    squared_mass = None if mass is None else weighted(mass, dataset.weight)
    for summary, codes in binned_rows(evaluation, summaries):
        sizes = np.bincount(codes, mass, WIDTH)
        means = divide(np.bincount(codes, weighted(losses, mass), WIDTH), sizes)
        squares = weighted(np.square(losses - means[codes]), squared_mass)
        errors = divide(np.sqrt(np.bincount(codes, squares, WIDTH)), sizes)
        rows = np.bincount(codes, dataset.count, WIDTH)
        bins = [at for at in (MISSING, *range(FIRST, HIGH)) if rows[at] >= _FEWEST_BIN_ROWS]
        figures = (
            tuple(significant(mean, 4) for mean in means[bins]),
            tuple(significant(error, 2) for error in errors[bins]),
        )
        yield BinLosses(summary.column, metric.name, int(rows.sum()), tuple(bins), *figures)


def binned_rows(
    evaluation: Evaluation, summaries: Sequence[Summary]
) -> Iterator[tuple[Summary, Array]]:
    """Each feature that can name a group, with the bin of each row that is searched."""
    sample = evaluation.once(slicing_sample)
    usable = {scale.feature.name for scale in sample.scales}
    for summary in summaries:
        if summary.column in usable and not (summary.training or summary.groups):
            codes, _ = summary.bins.read(evaluation.dataset.described[summary.column][sample.rows])
            yield summary, codes
