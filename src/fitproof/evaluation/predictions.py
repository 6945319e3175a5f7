"""What the commands that score labelled predictions share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from fitproof.data.batches.batches import Batches
from fitproof.data.batches.opening import Scaling, opened
from fitproof.data.dataset import Dataset
from fitproof.data.encoding.predictive import Uncertain, find_stated, with_predictive
from fitproof.data.joins import Labelling, labelled_table
from fitproof.data.protected import Protecting
from fitproof.data.units import with_unit
from fitproof.engine.diagnostics import diagnostics_of
from fitproof.engine.estimate import Request
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.scoring import Scoring, choose_metrics
from fitproof.evaluation.caveats import analysed, business_value, dependent_rows, synthetic_rows
from fitproof.evaluation.fairness.audit import audit
from fitproof.evaluation.training import Training
from fitproof.evaluation.treatment import Treatment, untreated
from fitproof.io.table import Table
from fitproof.models.running import Running, has_models, load_and_run
from fitproof.options import OMITTED, Given, Source, positional
from fitproof.progress import announce
from fitproof.project.command import Output
from fitproof.report.report import Report
from fitproof.results.findings import Evidence
from fitproof.results.result import Verdict
from fitproof.tasks.options import TaskOptions


@dataclass(frozen=True, kw_only=True)
class PredictionOptions(
    Labelling, Running, Uncertain, Scoring, Protecting, Training, Treatment, TaskOptions, Output
):
    """Data"""

    data: Given[Source] = field(
        default=OMITTED,
        kw_only=False,
        metadata=positional("a file, folder or glob of outcomes and predictions"),
    )


@dataclass(frozen=True, kw_only=True)
class ScalableOptions(PredictionOptions, Scaling):
    """Those of a command that also takes data beyond memory."""


def evaluated(
    options: ScalableOptions,
    *,
    features: bool = False,
    twins: bool = False,
    extend: bool = False,
    pairs: Callable[[Dataset], list[tuple[str, str]] | None] = lambda dataset: None,
) -> Evaluation:
    """The estimates, in memory or in batches. The default metrics may `extend` the named ones.

    With `twins`, large data gets one more pass, for the check of repeated rows.
    """
    runs_models = has_models(options)
    with opened(options.data, options, features or runs_models, nested=runs_models) as data:
        if not isinstance(data, Batches):
            dataset = read(options, features=features, data=data)
            del data  # the cells take more room than their encoding
            return Evaluation.of(dataset, options, extend=extend, pairs=pairs(dataset))
        from fitproof.engine.large_cases import case_role, read_cases
        from fitproof.engine.large_survey import survey_large
        from fitproof.engine.passes import Large, refusal, study
        from fitproof.evaluation.checks.duplicates import with_twins

        def read_part(part: Table) -> Dataset:
            return read(options, features=features, data=part)

        if role := case_role(data, options):
            dataset = read_cases(data, options, role, read_part)
            return Evaluation.of(dataset, options, extend=extend, pairs=pairs(dataset))

        def evaluate(large: Large) -> Evaluation:
            metrics = choose_metrics(large.known, options, extend=extend)
            request = Request(metrics, pairs=pairs(large.known))
            sample, design, estimates = survey_large(large, request, options.seed)
            evaluation = Evaluation(sample, design, metrics, estimates, options)
            return with_twins(evaluation, large) if twins else evaluation

        if options.labels is not None:
            raise refusal("--labels", "Join them to the data first")
        unit: Any = options.series or options.named_unit
        return study(data, options, read_part, evaluate, options.seed, unit=unit)


def read(
    options: PredictionOptions, *, features: bool, data: Source | Table | None = None
) -> Dataset:
    """All the rows of the options' data, or of the `data` that stands in for it."""
    announce("Reading the data")
    source = options.data if data is None else data
    table = None if source is None else labelled_table(source, options)
    dataset = load_and_run(table, options, features=features)
    if stated := find_stated(table, options):
        dataset = with_predictive(dataset, stated)
    return with_unit(untreated(dataset, table, options), table, options)


def essentials(evaluation: Evaluation) -> Evidence:
    """The estimates, and what has to be said beside them."""
    return (
        Evidence(estimates=[evaluation.estimates])
        + evaluation.dataset.caveats
        + dependent_rows(evaluation.dataset, evaluation.design)
        + analysed(evaluation, diagnostics_of(evaluation.dataset).caveats)
        + business_value(evaluation)
        + evaluation.once(audit)
        + analysed(evaluation, synthetic_rows)
    )


def report(command: str, evaluation: Evaluation, evidence: Evidence, verdict: Verdict) -> Report:
    return Report.of(
        evidence,
        command=command,
        rows=evaluation.dataset.row_counts,
        verdict=verdict,
        notes=evaluation.notes,
        about=evaluation.about,
    )
