"""Everything that is learnt from the reference, once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.data.encoding.periods import elapsed
from fitproof.drift import pairs
from fitproof.drift.changes import BROKEN, gravest
from fitproof.drift.columns import LOW, Column, mid_ranks
from fitproof.drift.detection import run_tests
from fitproof.drift.histograms import Counting, Histogram, as_reference, total
from fitproof.drift.variation import FALSE_ALARMS, FEWEST_PERIODS, dealt
from fitproof.engine.evaluation import Row
from fitproof.engine.features import Features, bin_features
from fitproof.errors import InputError
from fitproof.evaluation.leaks import find_leaks
from fitproof.models.running import input_columns
from fitproof.monitoring.estimators.methods import Estimator, fit_estimator
from fitproof.monitoring.options import Monitoring, check_method, observed_metrics, watched_metrics
from fitproof.monitoring.periods import Periods, Summary, segmentations
from fitproof.monitoring.watched import Watched, calendar_columns, choose_columns, crossed_segments
from fitproof.progress import announce
from fitproof.results.phrases import counted, quoted, some
from fitproof.stats.arrays import divide, sample_rows
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Groups
from fitproof.stats.tallies import Cells
from fitproof.unlabelled.expectation import Inputs
from fitproof.unlabelled.forecast import Forecast, forecast

_FEWEST_ROWS, _MOST_ROWS, _MOST_SCORES = 50, 60_000, 600_000
_FOLDS, _MOST_SEGMENTS = 5, 50
_LOPSIDED = FALSE_ALARMS / 100  # for one period's labelled rows


@dataclass(frozen=True, eq=False, kw_only=True)
class Reference:
    """Its size is bounded: of the rows it keeps only a sample of bins, predictions and outcomes."""

    like: Dataset  # without rows: the task, classes and columns that production must have
    columns: list[Column]
    sample: Inputs
    segments: list[str]  # crossed, for weighting by the user's own
    estimator: Estimator
    periods: list[Summary]
    timed: bool  # those are real periods, and not random parts
    observed: list[Row]  # the whole's, the primary metric first
    notes: list[str]
    reads: tuple[str, ...] = ()  # the model's inputs, if they are known
    calendar: list[str] = field(default_factory=list)  # features that are bound to move on
    followed: dict[str, Row] = field(default_factory=dict)  # segments, with their primary metric
    places: Array | None = None  # (2, sample): each row's period, and the seconds into it

    @cached_property
    def totals(self) -> list[Histogram]:
        """Each column's histogram over all periods."""
        return [total(own) for own in zip(*(each.histograms for each in self.periods), strict=True)]

    @cached_property
    def paired(self) -> list[int]:
        return paired(self.columns)

    def matters(self, column: Column) -> bool:
        """False for a feature that the model is known not to read."""
        return column.role != "feature" or not self.reads or column.name in self.reads

    def outside(self, codes: Array) -> Array:
        """The rows with an input out of range, of a new category, or empty where none was."""
        found = np.zeros(codes.shape[1], bool)
        for column, histogram, own in zip(self.columns, self.totals, codes, strict=True):
            if column.role == "feature" and self.matters(column):
                unseen = [] if column.name in self.calendar else column.unseen
                for code in (*np.flatnonzero(histogram.counts[:LOW] == 0), *unseen):
                    found |= own == np.uint8(code)
        return found


def paired(columns: list[Column]) -> list[int]:
    """The columns whose pairs are watched: the first features, and the prediction."""
    roles = [column.role for column in columns]
    features = [at for at, role in enumerate(roles) if role == "feature"]
    return [*features[: pairs.MOST_COLUMNS], roles.index("prediction")]


def fit_reference(dataset: Dataset, options: Monitoring) -> Reference:
    if len(dataset) < _FEWEST_ROWS:
        raise InputError(
            f"The reference has {counted(len(dataset), 'row')}. Give at least {_FEWEST_ROWS}; "
            "a few thousand make estimates worth having."
        )
    metrics, seed = watched_metrics(dataset, options), options.seed
    check_method(options, dataset)
    announce("Learning the reference")
    watched, binned = Watched(dataset), bin_features(dataset, seed)
    columns, notes = choose_columns(watched, binned, options)
    groups = _periods(dataset, seed)
    read = watched.each(columns, partial(as_reference, counting=Counting.of(dataset, groups)))
    codes, usual = np.array([own for own, _ in read]), [own for _, own in read]
    by_segment = options.method == "weighting" and options.weigh_by != "density"
    crossed = crossed_segments(dataset)[0] if by_segment and dataset.segments else []
    inputs = watched.inputs(codes, options, crossed)

    most = min(_MOST_ROWS, _MOST_SCORES // max(len(dataset.task.classes), 1))
    kept = sample_rows(len(dataset), most, seed)
    sample, period = inputs.take(kept), groups.codes[kept].astype(np.intp)
    usable = _usable(dataset, binned, columns, options, notes)
    folds = period * _FOLDS // len(groups)  # each is a stretch of neighbouring periods
    probabilistic = dataset.models[0].probabilistic
    estimator, learnt = fit_estimator(sample, folds, columns, usable, probabilistic, options)
    places = np.full(len(dataset), -1)
    places[kept] = np.arange(len(sample))

    def backtest(metrics: Sequence[Metric], at: int, rows: Array) -> Forecast:
        """By what was learnt without the period. Rows outside the sample need no such care."""
        few = places[rows][places[rows] >= 0]
        own, said = (sample.take(few), learnt[:, few]) if len(few) else (inputs.take(rows), None)
        every = np.ones(len(own), bool)
        return forecast(estimator, metrics, own, every, ~every, said, period != at)

    periods = Periods(
        dataset, groups, inputs, metrics, backtest, np.zeros(len(dataset), bool), options
    )
    followed = _followed(periods, notes)
    ranks = {at: mid_ranks(total(usual[at]).counts) for at in paired(columns)}
    histograms = [list(own) for own in zip(*usual, strict=True)]
    seconds = None
    if options.every and dataset.time is not None:
        seconds = elapsed(dataset.time[kept], options.every, dataset.zone)
    return Reference(
        like=replace(dataset.take(np.arange(0)), periods=None),
        columns=columns,
        sample=sample,
        segments=crossed,
        estimator=estimator,
        periods=periods.summaries(histograms, ranks, list(followed)),
        timed=groups is dataset.periods,
        observed=periods.observed(observed_metrics(dataset, options))[None],
        notes=notes,
        reads=tuple(input_columns(dataset.models)),
        calendar=calendar_columns(dataset, columns),
        followed=followed,
        places=None if seconds is None else np.array([period, seconds], np.int32),
    )


def _periods(dataset: Dataset, seed: int) -> Groups:
    """Too few periods give way to random parts."""
    groups = dataset.periods
    if groups is None or len(groups) < FEWEST_PERIODS:
        groups = dealt(np.arange(len(dataset)) if dataset.unit is None else dataset.unit, seed)
    return groups if len(groups) >= FEWEST_PERIODS else dealt(np.arange(len(dataset)), seed)


def _usable(
    dataset: Dataset, binned: Features, columns: list[Column], options: Monitoring, notes: list[str]
) -> Array:
    """Which columns an estimator may read."""
    leaks = [] if options.method in ("cbpe", "mandoline") else list(find_leaks(dataset, binned))
    if leaks:
        notes.append(f"Estimates do without {some(leaks)}, which gives the outcome away.")
    return np.array(
        [c.role == "prediction" or (c.role == "feature" and c.name not in leaks) for c in columns]
    )


def _minority(dataset: Dataset, groups: Groups) -> Array:
    """Each group's share of rows outside its largest class. For numbers, all rows tell."""
    if not (classes := len(dataset.task.classes)):
        return np.ones(len(groups))
    counts = Cells(groups).histogram(dataset.target, classes, dataset.count)[:, 0]
    return 1 - divide(counts.max(1), counts.sum(1))


def _followed(periods: Periods, notes: list[str]) -> dict[str, Row]:
    """The largest segments of each --by column, with their primary metric."""
    found, dataset = {}, periods.dataset
    for column, groups in zip(dataset.segments, segmentations(dataset), strict=True):
        sizes = groups.sum(dataset.count)
        largest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_SEGMENTS])
        observed = periods.observed(periods.metrics[:1], groups)
        minority = _minority(dataset, groups)
        for at in largest[sizes[largest] > 0]:
            name = groups.labels[at]
            found[name] = observed[name][0] | {"slice": name, "period": None}
            found[name]["minority"] = float(minority[at])
        if len(groups) > _MOST_SEGMENTS:
            notes.append(
                f"Of the {len(groups):,} segments of {quoted(column)}, the {_MOST_SEGMENTS} "
                "largest are followed."
            )
    return found


def summarise(reference: Reference, dataset: Dataset, options: Monitoring) -> list[Summary]:
    """`dataset` holds whole periods, or is one."""
    announce("Counting production")
    groups = dataset.periods or Groups(np.zeros(len(dataset), int), ("production",))
    labelled, watched = dataset.labelled, Watched(dataset)
    split = bool(labelled.any() and not labelled.all())
    halves = Groups(2 * groups.codes.astype(np.intp) + labelled, groups.labels * 2)
    counting = Counting.of(dataset, halves if split else groups)
    read = watched.each(reference.columns, counting.histograms)
    codes = np.array([own for own, _ in read])
    histograms = [list(own) for own in zip(*(own for _, own in read), strict=True)]
    lopsided: list[str | None] = [None] * len(groups)
    if split:
        sides = list(zip(histograms[::2], histograms[1::2], strict=True))
        lopsided = [_lopsided(reference, *own) for own in sides]
        histograms = [[total(both) for both in zip(*own, strict=True)] for own in sides]
    inputs, outside = watched.inputs(codes, options, reference.segments), reference.outside(codes)

    def foresee(metrics: Sequence[Metric], at: int, rows: Array) -> Forecast:
        trusted = labelled[rows] & (lopsided[at] is None)
        return forecast(reference.estimator, metrics, inputs.take(rows), trusted, outside[rows])

    metrics = watched_metrics(reference.like, options)
    periods = Periods(dataset, groups, inputs, metrics, foresee, outside, options)
    ranks = {at: mid_ranks(reference.totals[at].counts) for at in reference.paired}
    summaries = periods.summaries(histograms, ranks, list(reference.followed))
    return [replace(each, lopsided=how) for each, how in zip(summaries, lopsided, strict=True)]


def _lopsided(reference: Reference, rest: list[Histogram], labelled: list[Histogram]) -> str | None:
    """The clearest way in which a period's labelled rows differ from its others."""
    if not (rest[0].counts.any() and labelled[0].counts.any()):
        return None
    columns = reference.columns[:-1]
    tests = run_tests(columns, [rest[:-1]], [labelled[:-1]], np.array([_LOPSIDED / len(rest)]))
    changes = [
        gravest(column, own, rest[at], labelled[at])
        for at, (column, own) in enumerate(zip(columns, tests, strict=True))
        if any(test.flagged[0] for test in own.values())
    ]
    found = [change for change in changes if change.code not in BROKEN]
    if not found:
        return None
    return max(found, key=lambda c: c.size).sentence.replace("in the reference", "in the others")
