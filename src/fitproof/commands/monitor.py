from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitproof.analyses.monitoring.judgement import judge, monitoring_verdict
from fitproof.analyses.monitoring.judgement.timeline import Timeline
from fitproof.analyses.monitoring.late_labels import LateLabels
from fitproof.analyses.monitoring.options import Monitoring
from fitproof.analyses.monitoring.summaries.large import marked, whole_production, whole_reference
from fitproof.analyses.monitoring.summaries.production import summarise
from fitproof.analyses.monitoring.summaries.reference import Reference, fit_reference
from fitproof.analyses.monitoring.summaries.summary import Summary
from fitproof.commands.base import Output, command
from fitproof.data.dataset import Dataset
from fitproof.data.encoding.periods import cut, suitable_length
from fitproof.data.large.batches import Batches
from fitproof.data.large.opening import Scaling, opened
from fitproof.engine.large.passes import Large, refusal, study
from fitproof.engine.scoring import Scoring, choose_metrics, headline
from fitproof.errors import InputError
from fitproof.models.running import Running, load_and_run
from fitproof.options import Source, argument, option
from fitproof.progress import announce
from fitproof.project.monitoring import batches
from fitproof.project.monitoring.history import History, Saved, is_history, open_history
from fitproof.project.monitoring.settings import inherit, settings_of
from fitproof.render.report import Report
from fitproof.results.estimates import estimate_table
from fitproof.results.phrases import counted, quoted, some
from fitproof.results.result import Verdict
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Groups


@dataclass(kw_only=True)
class MonitorOptions(Running, Monitoring, Scoring, Scaling, Output):
    """Data"""

    reference: Source = argument("labelled data on which the model worked, or a --history folder")
    production: Source = argument("later data, whose labels may be absent, partial or late")
    labels: Source = option("production's outcomes, joined on --id", metavar="FILE")
    history: str | None = option(
        "where to save the fitted reference and add each batch", metavar="FOLDER"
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
        with open_history(options.history) as history:
            return _with_history(options, history)
    if options.reference is None or options.production is None:
        raise InputError("Give the reference and then the production data, or add --history.")
    reference = _learn(options)[1]

    def once(large: Large) -> Report:
        return _once(options, reference, large.known, large)

    with opened(options.production, options) as data:
        read = partial(_read_production, options, reference)
        if not isinstance(data, Batches):
            return _once(options, reference, read(data))
        if options.labels is not None:
            raise refusal("--labels", "Join them to production first")
        return study(data, options, read, once, options.seed, options.unit, unlabelled=True)


def _once(
    options: MonitorOptions, reference: Reference, production: Dataset, large: Large | None = None
) -> Report:
    notes, timed = list(production.notes), production.periods is not None
    if options.labels is not None:
        labels = LateLabels.read(options.labels, options, reference.like)
        production, matched = labels.added_to(production)
        notes.append(_matched(labels, matched))
    if not timed:
        production = replace(
            production, periods=Groups(np.zeros(len(production), int), ("production",))
        )
    metrics = _metrics(reference.like, options)
    periods = summarise(reference, production, metrics, options, options.seed)
    if large:
        periods = whole_production(large, reference, periods, metrics, options.seed)
        production = large.sample()
        notes = list(production.notes)
    return _report(
        Timeline(reference, periods, metrics, timed, options.every, options.timezone),
        options,
        production,
        notes,
    )


def _with_history(options: MonitorOptions, history: History) -> Report:
    reference = _saved_reference(options, history)
    metrics, like, batch = _metrics(reference.like, options), reference.like, None
    notes: list[str] = []
    if options.production is not None:
        with opened(options.production, options) as data:
            if isinstance(data, Batches):
                raise refusal("--history", "Add production in smaller files")
            batch = _read_production(options, reference, data)
        watched = [column.name for column in reference.columns if column.role == "feature"]
        history.add(batch, like.features.columns if options.slice else watched)
        notes += batch.notes
    if options.labels is not None:
        labels = LateLabels.read(options.labels, options, like)
        notes.append(_matched(labels, history.label(labels, like)))

    def summarised(period: Dataset) -> list[Summary]:
        if options.every and period.time is not None:
            period = replace(
                period, partial_periods=cut(period.time, options.every, options.timezone)[1]
            )
        return summarise(reference, period, metrics, options, options.seed)

    history.commit(like, summarised)
    if not history.summaries:
        return _saved_report(reference, options)
    last = len(history.summaries) - 1  # only the two ends can be covered in part
    periods = [
        replace(p, partial=p.partial and at in (0, last)) for at, p in enumerate(history.summaries)
    ]
    news = min((at for at, p in enumerate(periods) if p.label in history.touched), default=last)
    timed = not any(period.label.startswith("batch ") for period in periods)
    notes.append(f"The history in {quoted(options.history)} holds {counted(last + 1, 'period')}.")
    return _report(
        Timeline(reference, periods, metrics, timed, options.every, options.timezone, news),
        options,
        batch,
        notes,
    )


def _saved_reference(options: MonitorOptions, history: History) -> Reference:
    """The history's reference, which is fitted and saved on the first run."""
    if history.saved:
        inherit(options, history.saved.settings, str(options.history))
    if options.reference is not None:
        dataset, reference = _learn(options, history.saved.reference if history.saved else None)
        rows = batches.to_frame(replace(dataset, ids=None), [])
        fingerprint = batches.fingerprint(rows) ^ hash(float(np.sort(dataset.target).sum()))
        if not history.saved:
            history.begin(Saved(reference, settings_of(options), fingerprint))
        elif fingerprint != history.saved.fingerprint:
            raise InputError(
                f'"{options.history}" was started with another reference or model. '
                "Name a new --history for this one."
            )
    if not history.saved:
        raise InputError(f'"{options.history}" holds no reference yet. Give the reference data.')
    return history.saved.reference


def _learn(options: MonitorOptions, saved: Reference | None = None) -> tuple[Dataset, Reference]:
    """The reference's rows or their sample, and what is learnt from it, unless that was saved."""

    def learn(large: Large) -> tuple[Dataset, Reference]:
        known, metrics = large.known, _metrics(large.known, options)
        learnt = saved or whole_reference(large, _fit(known, options), metrics, options.seed)
        return known.take(large.index), learnt

    with opened(options.reference, options) as data:
        read = partial(_read_reference, options)
        if isinstance(data, Batches):
            return study(data, options, read, learn, options.seed, options.unit)
        return (dataset := read(data)), saved or _fit(dataset, options)


def _read_reference(options: MonitorOptions, data: Source) -> Dataset:
    announce("Reading the reference")
    dataset = load_and_run(data, options)
    if len(dataset.models) > 1:
        names = some([model.name for model in dataset.models])
        raise InputError(f"monitor watches one model, and there are {names}. Name just one.")
    if dataset.periods is None and (every := suitable_length(dataset.time)):
        assert dataset.time is not None
        options.every = every
        periods, in_part = cut(dataset.time, every, options.timezone)
        note = f"The reference's span suggests --every {every}."
        notes = (*dataset.notes, note)
        dataset = replace(dataset, periods=periods, partial_periods=in_part, notes=notes)
    return _one_model(dataset, dataset.models[0].name)


def _fit(dataset: Dataset, options: MonitorOptions) -> Reference:
    reference = fit_reference(dataset, _metrics(dataset, options), options, options.seed)
    return replace(reference, reads=tuple(c for own in options.predictors for c in own.columns))


def _read_production(options: MonitorOptions, reference: Reference, data: Source) -> Dataset:
    announce("Reading production")
    dataset = load_and_run(data, options, unlabelled=True, like=reference.like)
    if not dataset.models:
        raise InputError("The reference's predictions came from a model. Give the same --model.")
    for role in ("weight", "count"):
        if role in reference.like.columns and role not in dataset.columns:
            name = quoted(reference.like.columns[role])
            raise InputError(f"{dataset.name} lacks the --{role} column {name}. Add it.")
    return _one_model(dataset, reference.like.models[0].name)


def _one_model(dataset: Dataset, name: str) -> Dataset:
    model = replace(dataset.models[0], name=name, predictive=None)
    layout = replace(dataset.layout, baselines=())
    return replace(
        dataset, models=(model,), baselines=(), layout=layout, padded=None, violations=()
    )


def _metrics(dataset: Dataset, options: MonitorOptions) -> list[Metric]:
    """Those that were named, or else the few that a terminal has room for."""
    metrics = choose_metrics(dataset, options)
    shown = [metric for metric in metrics if metric.name in headline(metrics, options)]
    primary = next((metric for metric in shown if metric.direction != "zero"), shown[0])
    return sorted(shown, key=lambda metric: metric is not primary)


def _matched(labels: LateLabels, matched: int) -> str:
    return f"Of {counted(len(labels.table), 'row')} in --labels, {matched:,} matched an id."


def _report(
    timeline: Timeline, options: MonitorOptions, batch: Dataset | None, notes: list[str]
) -> Report:
    reference, method, metrics = timeline.reference, options.method or "auto", timeline.metrics
    margin = options.margin_around(reference.observed[0]["value"] or 0)
    evidence = judge(timeline, method, options.label_delay, margin)
    if batch and batch.whole:
        evidence.estimates = [marked(table, batch) for table in evidence.estimates]
    alerted = any(found.severity != "info" for found in evidence.findings)
    return Report.of(
        evidence,
        command="monitor",
        rows=batch.row_counts if batch else {"read": 0, "used": 0},
        verdict=monitoring_verdict(timeline, evidence),
        notes=list(dict.fromkeys([*reference.like.notes, *notes, *_notes(timeline, options)])),
        about={
            "data": batch.name if batch else options.history,
            "reference": reference.like.name,
            "task": reference.like.task.kind,
            "models": [reference.like.models[0].name],
            "method": method,
            "metrics": [metric.name for metric in metrics],
            "partial_periods": [period.label for period in timeline.periods if period.partial],
            **(batch.timing if batch else {}),
        },
        exit_status=int(options.fail_on_alert and alerted),
    )


def _notes(timeline: Timeline, options: MonitorOptions) -> list[str]:
    reference, primary = timeline.reference, timeline.metrics[0].name
    said = {
        f"The primary metric is {primary} (--metric).": not options.metric,
        "Performance is estimated by the auto method (--method).": not options.method,
        "The reference has fewer than three periods, so its usual variation over time is unknown "
        "and random parts stand in.": not reference.timed,
        "Without periods, production is judged whole. Add --time or --period.": not timeline.timed,
        f"Estimates replay history with labels {counted(options.label_delay or 0, 'period')} "
        "late.": options.label_delay,
        "Only --method weighting makes use of --by.": options.by and not reference.segments,
        "monitor makes no use of --baseline.": options.baseline is not None,
        "A drop matters from 2% of the reference's value (--margin).": options.margin is None,
        "An estimate's interval holds the value that labels would give, 95 times in 100.": True,
    }
    return [*reference.notes, *(note for note, applies in said.items() if applies)]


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
