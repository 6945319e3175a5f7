"""Everything that is learnt from the reference, once."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from fitproof.analyses.drift import pairs
from fitproof.analyses.drift.columns import LOW, Column, mid_ranks
from fitproof.analyses.drift.histograms import Histogram, as_reference, total
from fitproof.analyses.drift.two_samples import dealt
from fitproof.analyses.drift.variation import FEWEST_PERIODS
from fitproof.analyses.features import bin_features
from fitproof.analyses.leaks import find_leaks
from fitproof.analyses.monitoring.estimators import methods
from fitproof.analyses.monitoring.estimators.expectation import Inputs
from fitproof.analyses.monitoring.options import Monitoring
from fitproof.analyses.monitoring.summaries.summary import Summary
from fitproof.analyses.monitoring.summaries.watch import Watched, choose_columns
from fitproof.data.dataset import Dataset
from fitproof.engine.design import choose_design
from fitproof.engine.estimate import Request, estimate
from fitproof.errors import InputError
from fitproof.progress import announce
from fitproof.results.phrases import counted, some
from fitproof.stats.arrays import sample_rows
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Groups, take

FEWEST_ROWS = 50
_FOLDS, _MOST_ROWS, _MOST_SCORES = 5, 60_000, 600_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Reference:
    """Its size is bounded: of the rows it keeps only a sample of bins, predictions and outcomes."""

    like: Dataset  # without rows: the task, classes and columns that production must have
    columns: list[Column]
    sample: Inputs
    segments: list[str]  # for weighting by the user's own
    estimator: methods.Estimator
    periods: list[Summary]
    timed: bool  # those are real periods, and not random parts
    observed: list[dict[str, Any]]  # the whole's rows of the estimate table
    notes: list[str]
    reads: tuple[str, ...] = ()  # the model's inputs, if they are known

    @cached_property
    def totals(self) -> list[Histogram]:
        """Each column's histogram over all periods."""
        return [total(own) for own in zip(*(each.histograms for each in self.periods), strict=True)]

    @cached_property
    def paired(self) -> list[int]:
        return _paired(self.columns)

    def matters(self, column: Column) -> bool:
        """False for a feature that the model is known not to read."""
        return column.role != "feature" or not self.reads or column.name in self.reads

    def outside(self, codes: Array) -> Array:
        """The rows with an input out of range, of a new category, or empty where none was."""
        found = np.zeros(codes.shape[1], bool)
        for column, histogram, own in zip(self.columns, self.totals, codes, strict=True):
            if column.role == "feature" and self.matters(column):
                for code in (*np.flatnonzero(histogram.counts[:LOW] == 0), *column.unseen):
                    found |= own == np.uint8(code)
        return found


def fit_reference(
    dataset: Dataset, metrics: list[Metric], options: Monitoring, seed: int
) -> Reference:
    if len(dataset) < FEWEST_ROWS:
        raise InputError(
            f"The reference has {counted(len(dataset), 'row')}. Give at least {FEWEST_ROWS}; "
            "a few thousand make estimates worth having."
        )
    methods.check_method(options, dataset)
    announce("Learning the reference")
    watched, binned = Watched(dataset), bin_features(dataset, seed)
    columns, notes = choose_columns(watched, binned, options)
    groups, folds = _periods_and_folds(dataset, seed)
    counting = watched.counting(groups)
    read = watched.each(columns, partial(as_reference, counting=counting))
    codes, usual = np.array([own for own, _ in read]), [own for _, own in read]

    by = list(dataset.segments) * (options.method == "weighting" and options.weigh_by != "density")
    segments = methods.segment_names(dataset, by)[0] if by else []
    inputs = methods.gather_inputs(watched, codes, options, segments, by)
    most = min(_MOST_ROWS, _MOST_SCORES // max(len(dataset.task.classes), 1))
    kept = sample_rows(len(dataset), most, seed)
    sample, own_groups = inputs.take(kept), groups.take(kept)
    leaks = [] if options.method in ("cbpe", "mandoline") else list(find_leaks(dataset, binned))
    notes += [f"Estimates do without {some(leaks)}, which gives the outcome away."] * bool(leaks)
    usable = [
        c.role == "prediction" or (c.role == "feature" and c.name not in leaks) for c in columns
    ]
    probabilistic = dataset.models[0].probabilistic
    estimator, learnt = methods.fit_estimator(
        sample, folds[own_groups.codes], columns, np.array(usable), probabilistic, options, seed
    )

    announce("Backtesting on the reference")
    places = np.array([mid_ranks(total(own).counts) for own in usual])
    whole, observed = observe(dataset, metrics, groups, seed)
    periods = []
    for at, (rows, few) in enumerate(zip(groups.members, own_groups.members, strict=True)):
        backtest = sample.take(few) if len(sample.copies[few]) else inputs.take(rows)
        said = learnt[:, few] if len(sample.copies[few]) else None
        every = np.ones(len(backtest), bool)
        allowed = own_groups.codes != at
        found = methods.forecast(estimator, metrics, backtest, every, ~every, said, allowed)
        periods.append(
            Summary(
                **extent(dataset, groups, at),
                histograms=[own[at] for own in usual],
                pairs=pair_sums(inputs, rows, places, _paired(columns)),
                forecast=found,
                observed=observed.get(groups.labels[at], []),
            )
        )
    return Reference(
        like=replace(dataset.take(np.arange(0)), periods=None),
        columns=columns,
        sample=sample,
        segments=segments,
        estimator=estimator,
        periods=periods,
        timed=groups is dataset.periods,
        observed=whole,
        notes=notes,
    )


def extent(dataset: Dataset, groups: Groups, at: int) -> dict[str, Any]:
    """A period's name, size and place in time."""
    rows, label = groups.members[at], groups.labels[at]
    own = replace(dataset, target=dataset.target[rows])
    count = np.ones(len(own), int) if dataset.count is None else dataset.count[rows]
    return {
        "label": label,
        "rows": int(count.sum()),
        "labelled": int(count @ own.labelled),
        "start": None if dataset.time is None else float(dataset.time[rows].min().astype(float)),
        "partial": label in dataset.partial_periods,
    }


def observe(
    dataset: Dataset, metrics: list[Metric], groups: Groups, seed: int, whole: bool = True
) -> tuple[list[dict[str, Any]], dict[str, list[dict[str, Any]]]]:
    """The realised metrics of labelled rows: for the `whole` if asked for, and by period."""
    design, request = choose_design(dataset, seed), Request(metrics, baselines=False)
    by_period: dict[str, list[dict[str, Any]]] = {}
    for row in estimate(dataset, design, request, groups, "period").iter_rows(named=True):
        by_period.setdefault(row["period"], []).append(row)
    return estimate(dataset, design, request).to_dicts() if whole else [], by_period


def pair_sums(inputs: Inputs, rows: Array | slice, places: Array, paired: list[int]) -> Array:
    index = np.arange(len(inputs))[rows] if isinstance(rows, slice) else rows
    index = index[sample_rows(len(index), pairs.MOST_ROWS)]
    ranks = np.array([places[at].take(inputs.codes[at].take(index)) for at in paired])
    return pairs.products(ranks.reshape(len(paired), len(index)), take(inputs.rows.weight, index))


def _paired(columns: list[Column]) -> list[int]:
    """The columns whose pairs are watched: the first features, and the prediction."""
    roles = [column.role for column in columns]
    features = [at for at, role in enumerate(roles) if role == "feature"]
    return [*features[: pairs.MOST_COLUMNS], roles.index("prediction")]


def _periods_and_folds(dataset: Dataset, seed: int) -> tuple[Groups, Array]:
    """Too few periods give way to random parts. A fold is a stretch of neighbouring periods."""
    groups = dataset.periods
    if groups is None or len(groups) < FEWEST_PERIODS:
        groups = dealt(np.arange(len(dataset)) if dataset.unit is None else dataset.unit, seed)
        groups = groups if len(groups) >= FEWEST_PERIODS else dealt(np.arange(len(dataset)), seed)
    return groups, np.arange(len(groups)) * _FOLDS // len(groups)
