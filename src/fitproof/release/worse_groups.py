"""Groups that fare worse than they did with the benchmark: unnamed ones, and protected ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import ndtri

from fitproof.data.features.values import show
from fitproof.drift.columns import FIRST, MISSING
from fitproof.engine.estimate import means
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.losses import row_loss
from fitproof.engine.standing import p_of
from fitproof.evaluation.fairness.audit import CHANGES, audit
from fitproof.evaluation.fairness.gaps import GREW
from fitproof.evaluation.slices import worsening
from fitproof.evaluation.slices.sample import slicing_sample
from fitproof.options import mention_command
from fitproof.release.changes import changes, two_sample_error
from fitproof.release.pairing import Shared
from fitproof.release.recording import bin_losses, binned_rows
from fitproof.release.runs import Run
from fitproof.release.summaries import Summary
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import some
from fitproof.stats.false_alarms import CHECK
from fitproof.stats.intervals import critical
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Groups

_NAMES = "the model", "the benchmark"


def worse_than_benchmark(
    evaluation: Evaluation, benchmark: Run, shared: Shared | None, calibrated: bool
) -> Evidence:
    """Row by row where the benchmark had these rows, and otherwise bin by bin."""
    if shared is None:
        evidence = _on_other_rows(evaluation, benchmark, calibrated)
    else:
        evidence = _on_the_same_rows(evaluation, shared, calibrated)
    return replace(evidence, findings=[replace(f, severity="error") for f in evidence.findings])


def gap_growth(evaluation: Evaluation, benchmark: Run, shared: Shared | None) -> Evidence:
    """Audit the protected groups with the benchmark as the rival, and keep the gaps that grew."""
    dataset, model = evaluation.dataset, evaluation.dataset.models[0]
    if not dataset.protected:
        return Evidence()
    names, rival = dataset.task.parity or [evaluation.primary.name], f"benchmark {benchmark.label}"
    metrics = list(filter(None, map(evaluation.metric, names)))
    rows = []
    for change in filter(None, changes(evaluation, benchmark, shared, by_segment=metrics).values()):
        row = change.estimate | {"error": change.error, "dof": change.dof}
        rows.append(row | {"model": model.name, "against": rival})
        rows.append(row | {"model": rival, "against": None, "value": change.expected})
    current = evaluation.estimates.filter(pl.col("against").is_null(), model=model.name)
    estimates = pl.concat([current, pl.DataFrame(rows, current.schema)])
    rivals = replace(dataset, baselines=(replace(model, name=rival),))
    audited = audit(replace(evaluation, dataset=rivals, estimates=estimates))
    compared = CHANGES.read(audited).drop_nulls("low")["column"]
    grown = [finding for finding in audited.findings if finding.code == GREW]
    if not grown and (lacking := [c for c in dataset.protected if c not in compared]):
        return Evidence.skipped(GREW, f"the gaps by {some(lacking)} are not known for both runs")
    return Evidence.checked(GREW, (replace(finding, severity="error") for finding in grown))


def _on_the_same_rows(evaluation: Evaluation, shared: Shared, calibrated: bool) -> Evidence:
    paired, index = shared
    if len(index) < len(evaluation.dataset):
        dataset, design = evaluation.dataset.take(index), evaluation.design.take(index)
        evaluation = replace(evaluation, dataset=dataset, design=design)
    new, old = paired.models[0], paired.baselines[0]
    if not calibrated:
        new, old = (replace(model, probabilistic=False) for model in (new, old))
    return worsening.worse_groups(evaluation, new, old, _NAMES, CHECK["search"])


@dataclass(frozen=True)
class _Bin:
    """The rise in a bin's mean loss since the benchmark, with errors as for independent rows."""

    summary: Summary
    code: int
    old: float
    rise: float
    error: float
    new_error: float  # of the new mean alone

    def __str__(self) -> str:
        name, edges, place = self.summary.column, self.summary.edges, self.code - FIRST
        if self.code == MISSING:
            return f"{name} is missing"
        if not edges:
            return f"{name} = {self.summary.bins.label(place)}"
        if place == len(edges) - 2:
            return f"{name} >= {show(edges[place])}"
        below = f"{name} < {show(edges[place + 1])}"
        return f"{show(edges[place])} <= {below}" if place else below


def _on_other_rows(evaluation: Evaluation, benchmark: Run, calibrated: bool) -> Evidence:
    if evaluation.dataset.content.source.width:
        dataset = evaluation.dataset.described_by(benchmark.description)
        evaluation = replace(evaluation, dataset=dataset)
    if obstacle := evaluation.once(slicing_sample).obstacle:
        return Evidence.skipped(worsening.CODE, obstacle)
    metric = evaluation.metric(benchmark.losses[0].metric) if benchmark.losses else None
    if metric is None or (metric.needs == "probability" and not calibrated):
        accept = mention_command("accept")
        reason = f"the benchmark has other rows, and kept no errors by group to compare ({accept})"
        return Evidence.skipped(worsening.CODE, reason)
    stored = {each.column: each for each in benchmark.losses}
    summaries = {s.column: s for s in benchmark.summaries if s.column in stored and not s.training}
    bins = []
    for now in bin_losses(evaluation, list(summaries.values()), metric):
        then, summary = stored[now.column], summaries[now.column]
        for code, mean, new_error in zip(now.bins, now.means, now.errors, strict=True):
            if code in then.bins:
                old = then.means[at := then.bins.index(code)]
                error = two_sample_error(new_error, then.errors[at], now.rows / then.rows)
                bins.append(_Bin(summary, code, old, mean - old, error, new_error))
    if not bins:
        return Evidence.skipped(worsening.CODE, "no group has enough rows in both runs")
    return Evidence.checked(worsening.CODE, _worse_bins(evaluation, bins, metric))


def _worse_bins(evaluation: Evaluation, bins: list[_Bin], metric: Metric) -> Iterator[Finding]:
    """The bins were fixed beforehand, so all rows test them, at a level that holds for all."""
    sample, level = evaluation.once(slicing_sample), CHECK["search"] / len(bins)
    loss = row_loss(sample.dataset, sample.dataset.models[0], metric)
    whole = float(np.average(loss.values, weights=sample.dataset.mass))
    overall_rise = float(np.median([each.rise for each in bins]))
    lead = abs(worsening.lead_over_constants(evaluation.dataset.task, loss, metric) + overall_rise)
    suspects = [
        each
        for each in bins
        if each.rise - max(overall_rise, 0) > -ndtri(level) * each.error > 0
        if worsening.matters((overall_rise, each.rise), (whole, each.old), lead)
    ]
    suspects.sort(key=lambda each: -each.rise / each.error)
    for each in suspects[: worsening.MOST_GROUPS]:
        ((_, codes),) = binned_rows(evaluation, [each.summary])
        inside = codes == each.code
        groups = Groups(inside.astype(np.intp), ("", str(each)))
        row = means(sample.dataset, sample.design, {"": loss.values}, groups).row(-1, named=True)
        if row["error"] is None:
            continue
        # Units or days that vary together here are taken to have done so in the benchmark's rows.
        error = each.error * max(1, row["error"] / each.new_error if each.new_error else 1)
        dof = row["dof"] if not sample.design.independent else 2 * row["rows"]
        if p_of({"value": each.rise, "error": error, "dof": dof}) / 2 <= level:
            half = float(critical(row["dof"])) * error
            share = float(np.average(inside, weights=sample.dataset.mass))
            group = {"slice": row["slice"], "rows": row["rows"], "value": each.rise}
            group |= {"low": each.rise - half, "high": each.rise + half}
            group |= {"measure": loss.name, "old": each.old, "share": share}
            yield worsening.finding(group, [each.summary.column], _NAMES)
