"""What is learnt from the reference once, and production's periods summarised in its terms."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.encoding.periods import elapsed, suitable_length
from fitproof.data.roles import Length
from fitproof.drift.changes import BROKEN
from fitproof.drift.columns import LOW, WIDTH, Column
from fitproof.drift.histograms import Histogram, as_reference, total
from fitproof.drift.pairs import paired
from fitproof.drift.shifts import find_shifts
from fitproof.drift.variation import FEWEST_PERIODS, dealt
from fitproof.engine.evaluation import Row
from fitproof.engine.features import Features, bin_features
from fitproof.engine.subjects import supports
from fitproof.errors import InputError
from fitproof.evaluation.leaks import find_leaks
from fitproof.models.running import input_columns
from fitproof.monitoring.options import Monitoring, WatchedMetrics, check_method
from fitproof.monitoring.periods import UNTIMED, Forecaster, Summariser, Summary, segmentations
from fitproof.monitoring.watched import Watched, calendar_columns, choose_columns, crossed_segments
from fitproof.options import mention
from fitproof.progress import announce
from fitproof.results.phrases import counted, quoted, some
from fitproof.stats.arrays import divide, sample_rows
from fitproof.stats.false_alarms import MONITOR
from fitproof.stats.metrics import Metric
from fitproof.stats.points import point_value
from fitproof.stats.rows import Array, Groups
from fitproof.stats.tallies import Cells, Tally
from fitproof.tasks.watching import watching
from fitproof.unlabelled import reweighting
from fitproof.unlabelled.estimation import Estimation, Estimator, Forecast, forecast
from fitproof.unlabelled.expectation import Inputs
from fitproof.unlabelled.learner import Recipe

_FEWEST_ROWS, _MOST_ROWS, _MOST_SCORES = 50, 60_000, 600_000
_FOLDS, _MOST_SEGMENTS = 5, 50
_LOPSIDED = MONITOR.rate / 100  # for one period's labelled rows


@dataclass(frozen=True, eq=False, kw_only=True)
class Reference:
    """Its size is bounded: of the rows it keeps only a sample of bins, predictions and outcomes."""

    like: Dataset  # without rows: the task, classes and columns that production must have
    columns: list[Column]
    sample: Inputs
    segments: list[str]  # crossed, for weighting by the user's own
    estimator: Any  # an `Estimator` of a type that only the task knows, or None if it has none
    periods: list[Summary]
    timed: bool  # those are real periods, and not random parts
    observed: list[Row]  # the whole's, the primary metric first
    notes: list[str]
    reads: tuple[str, ...] = ()  # the model's inputs, if they are known
    calendar: list[str] = field(default_factory=list)  # features that are bound to move on
    followed: dict[str, Row] = field(default_factory=dict)  # segments, with their primary metric
    places: Array | None = None  # (2, sample): each row's period, and the seconds into it
    every: Length | None = None  # the length of a period, given or inferred
    primary: str | None = None  # a metric that leads because the usual one does not suit
    group_rates: list[Row] = field(default_factory=list)  # of the protected groups
    task_leads: dict[str, float] = field(default_factory=dict)  # by metric; see `lead`

    def metrics(self, options: Monitoring) -> WatchedMetrics:
        return WatchedMetrics.of(self.like, options, self.primary)

    @cached_property
    def without_target(self) -> slice:
        """The columns that are known before any label arrives."""
        return slice(sum(column.role != "target" for column in self.columns))

    @cached_property
    def totals(self) -> list[Histogram]:
        """Each column's histogram over all periods."""
        return list(map(total, zip(*(each.histograms for each in self.periods), strict=True)))

    def lead(self, metric: Metric) -> float:
        """How far the model beats the best constant and the task's own baselines, or else 0."""
        if not _has_lead(metric):
            return 0.0
        rows = self.sample.rows
        whole, value = Groups.whole(len(rows)), point_value(metric, rows)
        constants = (c.rows(rows, whole) for c in self.like.task.constants(rows, whole, [metric]))
        leads = [metric.advantage(value - point_value(metric, rival)) for rival in constants]
        leads.append(self.task_leads.get(metric.name, np.nan))
        return max(0.0, min(filter(np.isfinite, leads), default=0.0))

    def histograms_of(self, rows: Array) -> list[list[Histogram]]:
        """Those of some rows of the sample, in each period that has any, column by column."""
        assert self.places is not None
        periods, parts = self.places[0, rows], []
        for at in np.unique(periods):
            part = self.sample.take(rows[periods == at])
            squared = float((part.mass**2 / part.copies).sum())
            both = zip(self.periods[at].histograms, part.codes, strict=True)
            parts.append([h.part(np.bincount(bins, part.mass, WIDTH), squared) for h, bins in both])
        return parts

    def matters(self, column: Column) -> bool:
        """False for a feature that the model is known not to read."""
        read = column.name in self.reads or column.name in self.like.content.traits
        return column.role != "feature" or not self.reads or read

    def outside(self, codes: Array) -> Array:
        """The rows with an input out of range, of a new category, or empty where none was."""
        outside = np.zeros(codes.shape[1], bool)
        for column, histogram, bins in zip(self.columns, self.totals, codes, strict=True):
            if column.role == "feature" and self.matters(column):
                unseen = [] if column.name in self.calendar else column.unseen
                for code in (*np.flatnonzero(histogram.counts[:LOW] == 0), *unseen):
                    outside |= bins == np.uint8(code)
        return outside


def period_length(reference: Dataset, options: Monitoring) -> Length | None:
    """The length given, or else one that suits the reference's times."""
    if options.every or "period" in reference.columns:
        return options.every
    return suitable_length(reference.time)


def fit_reference(dataset: Dataset, options: Monitoring) -> Reference:
    if len(dataset) < _FEWEST_ROWS:
        raise InputError(
            f"The reference has {counted(len(dataset), 'row')}. Give at least {_FEWEST_ROWS}; "
            "a few thousand make estimates worth having."
        )
    primary, notes = _steadier_primary(dataset, options)
    metrics, seed = WatchedMetrics.of(dataset, options, primary), options.seed
    check_method(options, dataset)
    task_leads = _task_leads(dataset, metrics.observed)
    dataset = replace(dataset, task_baselines=())
    announce("Learning the reference")
    watched, binned = Watched(dataset), bin_features(dataset, seed)
    columns, column_notes = choose_columns(watched, binned, options)
    notes += column_notes
    groups = _periods(dataset, seed)
    codes, by_period = watched.count(columns, groups, as_reference)
    by_segment = options.method == "weighting" and options.weigh_by != "density"
    crossed = sorted(crossed_segments(dataset).unique()) if by_segment and dataset.segments else []
    inputs = watched.inputs(codes, options, crossed)

    most = min(_MOST_ROWS, _MOST_SCORES // max(len(dataset.task.classes), 1))
    kept = sample_rows(len(dataset), most, seed)
    sample, period = inputs.take(kept), groups.codes[kept].astype(np.intp)
    estimator, backtest = None, None
    if Estimation.of(dataset.task):
        recipe = _recipe(dataset, binned, columns, options, notes)
        folds = period * _FOLDS // len(groups)  # each is a stretch of neighbouring periods
        estimator, learnt = _fit(dataset, sample, folds, recipe, options)
        backtest = _backtest(estimator, inputs, kept, learnt, period)

    nowhere = np.zeros(len(dataset), bool)
    summariser = Summariser(dataset, groups, inputs, metrics, backtest, nowhere, seed)
    followed = _followed(summariser, notes)
    ranks = paired(columns, list(map(total, zip(*by_period, strict=True))))
    every, places = period_length(dataset, options), None
    if every and dataset.time is not None:
        places = np.array([period, elapsed(dataset.time[kept], every, dataset.zone)], np.int32)
    return Reference(
        like=replace(dataset.take(np.arange(0)), periods=None),
        columns=columns,
        sample=sample,
        segments=crossed,
        estimator=estimator,
        periods=summariser.summaries(by_period, ranks, list(followed)),
        timed=groups is dataset.periods,
        observed=summariser.observed(metrics.observed)[None],
        notes=notes,
        reads=tuple(input_columns(dataset.models)),
        calendar=calendar_columns(dataset, columns),
        followed=followed,
        places=places,
        every=every,
        primary=primary,
        task_leads=task_leads,
        group_rates=summariser.group_rates(Groups.whole(len(dataset))).get("", []),
    )


def summarise(reference: Reference, dataset: Dataset, options: Monitoring) -> list[Summary]:
    """A summary of each period of production. `dataset` holds whole periods, or is one."""
    announce("Counting production")
    groups = dataset.periods or Groups(np.zeros(len(dataset), int), (UNTIMED,))
    labelled, watched = dataset.labelled, Watched(dataset)
    split = bool(labelled.any() and not labelled.all())
    halves = Groups(2 * groups.codes.astype(np.intp) + labelled, groups.labels * 2)
    codes, by_period = watched.count(reference.columns, halves if split else groups)
    lopsided: list[str | None] = [None] * len(groups)
    if split:
        sides = list(zip(by_period[::2], by_period[1::2], strict=True))
        lopsided = [_lopsided(reference, *side) for side in sides]
        by_period = [[total(both) for both in zip(*side, strict=True)] for side in sides]
    inputs, outside = watched.inputs(codes, options, reference.segments), reference.outside(codes)

    def forecaster(metrics: Sequence[Metric], at: int, rows: Array) -> Forecast:
        trusted = labelled[rows] & (lopsided[at] is None)
        return forecast(reference.estimator, metrics, inputs.take(rows), trusted, outside[rows])

    metrics, estimate = reference.metrics(options), forecaster if reference.estimator else None
    summariser = Summariser(dataset, groups, inputs, metrics, estimate, outside, options.seed)
    ranks = paired(reference.columns, reference.totals)
    summaries = summariser.summaries(by_period, ranks, list(reference.followed))
    return [replace(each, lopsided=how) for each, how in zip(summaries, lopsided, strict=True)]


def _steadier_primary(dataset: Dataset, options: Monitoring) -> tuple[str | None, list[str]]:
    """A metric to lead where the usual one does not suit the periods, and a note of that."""
    usual = WatchedMetrics.of(dataset, options).shown[0]
    if not (steadier := watching(dataset.task).steadier_metric(dataset, usual)):
        return None, []
    name, reason = steadier
    if options.metric:
        return None, [f"{reason}. Consider {mention('metric', name)}, or longer periods."]
    return name, [f"{reason}, and the primary metric is {name} ({mention('metric')})."]


def _has_lead(metric: Metric) -> bool:
    return isinstance(metric.tally, Tally) and metric.directed


def _task_leads(dataset: Dataset, metrics: list[Metric]) -> dict[str, float]:
    """The model's least lead over any of the task's own baselines, on the rows that those cover."""
    leads: dict[str, float] = {}
    for baseline in dataset.task_baselines:
        known = np.flatnonzero(dataset.task.known(baseline.prediction))
        ours, theirs = (dataset.rows(model).take(known) for model in (dataset.models[0], baseline))
        for metric in (m for m in metrics if len(known) and _has_lead(m) and supports(baseline, m)):
            lead = metric.advantage(point_value(metric, ours) - point_value(metric, theirs))
            leads[metric.name] = float(np.fmin(lead, leads.get(metric.name, lead)))
    return leads


def _periods(dataset: Dataset, seed: int) -> Groups:
    """The reference's periods, or random parts if it has too few."""
    groups = dataset.periods
    if groups is None or len(groups) < FEWEST_PERIODS:
        groups = dealt(np.arange(len(dataset)) if dataset.unit is None else dataset.unit, seed)
    return groups if len(groups) >= FEWEST_PERIODS else dealt(np.arange(len(dataset)), seed)


def _recipe(
    dataset: Dataset, binned: Features, columns: list[Column], options: Monitoring, notes: list[str]
) -> Recipe:
    """An estimator may read the predictions, and the features that do not give the outcome away."""
    method = options.method or "auto"
    leaks = [] if method in ("cbpe", "mandoline") else list(find_leaks(dataset, binned))
    if leaks:
        notes.append(f"Estimates do without {some(leaks)}, which gives the outcome away.")
    usable = np.array([c.role != "target" and c.name not in leaks for c in columns])
    ordered = np.array([column.edges is not None for column in columns])
    return Recipe(ordered, usable, method == "auto", method != "cbpe", options.seed)


def _fit(
    dataset: Dataset, sample: Inputs, folds: Array, recipe: Recipe, options: Monitoring
) -> tuple[Estimator, Array]:
    """The estimator of --method, and what it makes of each row without seeing its label."""
    estimation = Estimation.require(dataset.task)
    if options.method not in ("weighting", "mandoline"):
        return estimation.fit(sample, folds, dataset.models[0], recipe)
    if options.weigh_by == "density":
        weigher = reweighting.by_density_ratio(sample, recipe.ordered, recipe.usable)
    elif len(sample.tags):
        noise = np.resize(options.slice_noise, len(options.slice) if options.slice_noise else 0)
        weigher = reweighting.Reweighting(sample, noise=noise.tolist())
    else:
        loss = estimation.loss(sample.rows)
        weigher = reweighting.by_found_segments(sample, loss, recipe.ordered, recipe.usable)
    return weigher, weigher.predict(sample)


def _backtest(
    estimator: Estimator, inputs: Inputs, kept: Array | slice, learnt: Array, period: Array
) -> Forecaster:
    """Forecasts of the reference's periods, each by what was learnt without it.

    `learnt` and `period` are of the `kept` rows. The estimator never saw the others.
    """
    places = np.full(len(inputs), -1)
    places[kept] = np.arange(len(period))

    def forecaster(metrics: Sequence[Metric], at: int, rows: Array) -> Forecast:
        held_out = None
        if len(sampled := rows[places[rows] >= 0]):
            rows, held_out = sampled, learnt[:, places[sampled]]
        chosen, every = inputs.take(rows), np.ones(len(rows), bool)
        return forecast(estimator, metrics, chosen, every, ~every, held_out, period != at)

    return forecaster


def _minority(dataset: Dataset, groups: Groups) -> Array:
    """Each group's share of rows outside its commonest outcome, or 1 if those are not labels."""
    outcome = dataset.outcome
    if outcome is None or not isinstance(labels := outcome.dtype, pl.Enum):
        return np.ones(len(groups))
    codes = outcome.to_physical().to_numpy().astype(np.intp)
    counts = Cells(groups).histogram(codes, len(labels.categories), dataset.count)[:, 0]
    return 1 - divide(counts.max(1), counts.sum(1))


def _followed(summariser: Summariser, notes: list[str]) -> dict[str, Row]:
    """The largest segments of each --by column, with their primary metric."""
    followed, dataset = {}, summariser.dataset
    for column, groups in zip(dataset.segments, segmentations(dataset), strict=True):
        sizes = groups.sum(dataset.count)
        largest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_SEGMENTS])
        observed = summariser.observed(summariser.metrics.shown[:1], groups)
        minority = _minority(dataset, groups)
        for at in largest[sizes[largest] > 0]:
            name = groups.labels[at]
            scope = {"slice": name, "period": None, "minority": float(minority[at])}
            followed[name] = observed[name][0] | scope
        if len(groups) > _MOST_SEGMENTS:
            notes.append(
                f"Of the {len(groups):,} segments of {quoted(column)}, the {_MOST_SEGMENTS} "
                "largest are followed."
            )
    return followed


def _lopsided(reference: Reference, rest: list[Histogram], labelled: list[Histogram]) -> str | None:
    """The clearest way in which a period's labelled rows differ from its others."""
    if not (rest[0].counts.any() and labelled[0].counts.any()):
        return None
    known, alpha = reference.without_target, _LOPSIDED / len(rest)
    shifts = find_shifts(reference.columns[known], rest[known], labelled[known], alpha)
    changes = [shift.change("the others") for shift in shifts]
    changes = [change for change in changes if change.flagged and change.code not in BROKEN]
    return max(changes, key=lambda change: change.size).sentence if changes else None
