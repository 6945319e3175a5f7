from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from fitproof.data.content.traits import SHIFT
from fitproof.data.dataset import Dataset
from fitproof.engine.large_survey import from_sample
from fitproof.errors import InputError
from fitproof.monitoring.history.batches import OnConflict
from fitproof.monitoring.history.folder import is_history, open_folder
from fitproof.monitoring.history.updating import inherit, recall, update
from fitproof.monitoring.judgement.timeline import Timeline
from fitproof.monitoring.judgement.verdict import judge, monitoring_verdict
from fitproof.monitoring.options import Monitoring
from fitproof.monitoring.reading import Production, learn, watch
from fitproof.monitoring.reference import Reference
from fitproof.options import OMITTED, Given, PathOption, Source, mention, option, positional
from fitproof.progress import announce
from fitproof.project.command import Output, command
from fitproof.report.report import Report
from fitproof.results.estimates import estimate_table
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, listing, number, percent, quoted
from fitproof.results.result import Verdict


@dataclass(frozen=True, kw_only=True)
class MonitorOptions(Monitoring, Output):
    """Data"""

    reference: Given[Source] = field(
        default=OMITTED,
        kw_only=False,
        metadata=positional("labelled data on which the model worked, or a --history folder"),
    )
    production: Given[Source] = field(
        default=OMITTED,
        kw_only=False,
        metadata=positional("later data, whose labels may be absent, partial or late"),
    )
    history: PathOption = option(
        "where to save the fitted reference and add each batch", metavar="FOLDER"
    )
    on_conflict: OnConflict | None = option(
        "what to do with a row that has the id and time of a stored one, and other values "
        "(default: refuse the batch)"
    )
    fail_on_alert: bool = option("exit with status 1 if this run's periods have an alert", False)


@command(MonitorOptions)
def monitor(options: MonitorOptions) -> Report:
    """Is it still working, even though labels are late or missing?"""
    source, folder, conflict = options.reference, options.history, options.on_conflict
    if is_history(source):
        if folder not in (None, source):
            raise InputError("The reference is a history already. Leave out --history.")
        source, folder = None, source
    if folder:
        with open_folder(folder) as history:
            options = inherit(options, history)
            reference = recall(history, source, options)
            production = update(history, options.production, reference, options, conflict)
    elif source is None or options.production is None:
        raise InputError("Give the reference and then the production data, or add --history.")
    else:
        reference = learn(source, options)[1]
        production = watch(options.production, reference, options)
    if not production.periods:
        return _saved_report(reference, folder)
    return _report(reference, production, folder, options)


def _report(
    reference: Reference, production: Production, folder: str | None, options: MonitorOptions
) -> Report:
    like, batch, periods = reference.like, production.batch, production.periods
    watched = reference.metrics(options)
    metrics = watched.shown
    timeline = Timeline(
        reference, periods, metrics, watched.guards, options, production.timed, production.news
    )
    announce("Judging the periods")
    evidence = judge(timeline)
    if batch:
        evidence += Evidence(list(_surging_words(batch, evidence)))
    if batch and production.sampled:
        evidence.estimates = [_marked(table, batch) for table in evidence.estimates]
    notes = [*like.notes, *(batch.notes if batch else ()), *production.notes, *reference.notes]
    guarded = [metric.name for metric in timeline.guards if metric is not timeline.guards.share]
    alerted = any(finding.severity != "info" for finding in evidence.findings)
    return Report.of(
        evidence,
        command="monitor",
        rows=batch.row_counts if batch else {},
        verdict=monitoring_verdict(timeline, evidence),
        notes=list(dict.fromkeys([*notes, *_defaults(timeline, guarded)])),
        about={
            "data": batch.name if batch else folder,
            "reference": like.name,
            "task": like.task.kind,
            "models": [like.models[0].name],
            "method": options.method or "auto",
            "metrics": [metric.name for metric in metrics],
            "guards": guarded,
            "partial_periods": [period.label for period in periods if period.partial],
            **(batch.timing if batch else {}),
        },
        exit_status=int(options.fail_on_alert and alerted),
    )


def _marked(estimates: pl.DataFrame, sample: Dataset) -> pl.DataFrame:
    """The estimates, with a note on those that rest on the sample of large data."""
    sampled = (pl.col("basis") == "estimated") | pl.col("slice").is_not_null()
    sampled &= pl.col("dataset") == "production"
    note = from_sample(estimates, sample)["note"]
    return estimates.with_columns(note=pl.when(sampled).then(note).otherwise("note"))


def _surging_words(batch: Dataset, alerts: Evidence) -> Iterator[Finding]:
    """The words behind a shift of a text, where that shift is reported."""
    changed = {column for finding in alerts.findings for column in finding.columns}
    for name, (period, surges) in batch.content.surges.items():
        if SHIFT.format(name) in changed:
            rises = (
                f"'{s.word}' ({percent(s.share)}, from {percent(s.usual)})" for s in surges[:5]
            )
            yield Finding(
                "surging-words",
                "info",
                f"In {period if batch.periods else 'production'}, far more rows of {quoted(name)} "
                f"have these words than in the reference: {listing(rises)}.",
                "Read some of those rows, and label a few to see how the model does on them.",
                [name],
                evidence={"words": [surge.word for surge in surges]},
            )


def _defaults(timeline: Timeline, guarded: list[str]) -> Iterator[str]:
    options, reference = timeline.options, timeline.reference
    if not (options.metric or reference.primary):
        yield f"The primary metric is {timeline.metrics[0].name} ({mention('metric')})."
    if reference.estimator and not options.method:
        yield f"Estimates use {mention('method', 'auto')}."
    if not timeline.timed:
        advice = f"Add {mention('time')} or {mention('period')}."
        yield f"Without periods, production is judged whole. {advice}"
    elif not reference.timed:
        yield "With under three periods, the reference does not show how the data usually varies."
    if reference.estimator and options.label_delay:
        yield f"Estimates replay history with labels {counted(options.label_delay, 'period')} late."
    if options.baseline is not None:
        yield f"monitor makes no use of {mention('baseline')}."
    if options.margin is None:
        yield f"A drop under {number(timeline.margin, digits=2)} is ignored ({mention('margin')})."
    saved = {row["metric"] for row in reference.observed}
    if lacking := [name for name in guarded if name not in saved]:
        yield (
            f"The saved reference has no value of {listing(lacking)}, so that is not guarded. "
            "Start a new history to guard it."
        )


def _saved_report(reference: Reference, folder: str | None) -> Report:
    rows = sum(period.rows for period in reference.periods)
    step = f"Add a batch with: fitproof monitor {folder} PRODUCTION"
    return Report(
        command="monitor",
        rows={"read": rows, "used": rows},
        verdict=Verdict("neutral", f"The reference is saved in {quoted(folder)}.", [step]),
        estimates=estimate_table(row | {"dataset": "reference"} for row in reference.observed),
        notes=[*reference.like.notes, *reference.notes],
        about={"data": reference.like.name},
    )
