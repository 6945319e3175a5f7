from dataclasses import dataclass

from fitproof.errors import InputError
from fitproof.monitoring.history.batches import OnConflict
from fitproof.monitoring.history.folder import is_history, open_folder
from fitproof.monitoring.history.updating import recall, update
from fitproof.monitoring.judgement import judge
from fitproof.monitoring.judgement.timeline import Timeline
from fitproof.monitoring.judgement.verdict import monitoring_verdict
from fitproof.monitoring.options import Monitoring, watched_metrics
from fitproof.monitoring.reading import Production, learn, marked, watch
from fitproof.monitoring.reference import Reference
from fitproof.options import Source, argument, option
from fitproof.project.command import Output, command
from fitproof.report.report import Report
from fitproof.results.estimates import estimate_table
from fitproof.results.phrases import counted, listing, number, quoted
from fitproof.results.result import Verdict


@dataclass(kw_only=True)
class MonitorOptions(Monitoring, Output):
    """Data"""

    reference: Source = argument("labelled data on which the model worked, or a --history folder")
    production: Source = argument("later data, whose labels may be absent, partial or late")
    history: str | None = option(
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
    if is_history(options.reference):
        if options.history not in (None, options.reference):
            raise InputError("The reference is a history already. Leave out --history.")
        options.history, options.reference = options.reference, None
    if options.history:
        with open_folder(options.history) as history:
            reference = recall(history, options.reference, options)
            production = update(
                history, options.production, reference, options, options.on_conflict
            )
    elif options.reference is None or options.production is None:
        raise InputError("Give the reference and then the production data, or add --history.")
    else:
        reference = learn(options.reference, options)[1]
        production = watch(options.production, reference, options)
    if not production.periods:
        return _saved_report(reference, options)
    return _report(reference, production, options)


def _report(reference: Reference, production: Production, options: MonitorOptions) -> Report:
    like, batch, periods = reference.like, production.batch, production.periods
    metrics = watched_metrics(like, options)
    timeline = Timeline(reference, periods, metrics, options, production.timed, production.news)
    evidence = judge(timeline)
    if batch and batch.whole:
        evidence.estimates = [marked(table, batch) for table in evidence.estimates]
    notes = [*like.notes, *(batch.notes if batch else ()), *production.notes, *reference.notes]
    guarded = [metric.name for metric in timeline.guards if metric is not timeline.guards.share]
    alerted = any(found.severity != "info" for found in evidence.findings)
    return Report.of(
        evidence,
        command="monitor",
        rows=batch.row_counts if batch else {},
        verdict=monitoring_verdict(timeline, evidence),
        notes=list(dict.fromkeys(notes + _defaults(timeline, guarded))),
        about={
            "data": batch.name if batch else options.history,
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


def _defaults(timeline: Timeline, guarded: list[str]) -> list[str]:
    options, delay = timeline.options, counted(timeline.options.label_delay or 0, "period")
    kept = {row["metric"] for row in timeline.reference.observed}
    lacking = [name for name in guarded if name not in kept]
    said = {
        f"The primary metric is {timeline.metrics[0].name} (--metric).": not options.metric,
        "Estimates use --method auto.": not options.method,
        "Without periods, production is judged whole. Add --time or --period.": not timeline.timed,
        "With under three periods, the reference does not show how the data usually "
        "varies.": timeline.timed and not timeline.reference.timed,
        f"Estimates replay history with labels {delay} late.": options.label_delay,
        "monitor makes no use of --baseline.": options.baseline is not None,
        f"A drop under {number(timeline.margin, digits=2)} is ignored (--margin).": options.margin
        is None,
        f"The saved reference has no value of {listing(lacking)}, so that is not guarded. "
        "Start a new history to guard it.": lacking,
    }
    return [note for note, applies in said.items() if applies]


def _saved_report(reference: Reference, options: MonitorOptions) -> Report:
    rows = sum(period.rows for period in reference.periods)
    step = f"Add a batch with: fitproof monitor {options.history} PRODUCTION"
    return Report(
        command="monitor",
        rows={"read": rows, "used": rows},
        verdict=Verdict("neutral", f"The reference is saved in {quoted(options.history)}.", [step]),
        estimates=estimate_table(row | {"dataset": "reference"} for row in reference.observed),
        notes=[*reference.like.notes, *reference.notes],
        about={"data": reference.like.name},
    )
