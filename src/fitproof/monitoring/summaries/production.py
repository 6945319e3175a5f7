"""Reduce production rows to one summary for each period."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.drift.changes import gravest
from fitproof.drift.columns import mid_ranks
from fitproof.drift.counting import Counting
from fitproof.drift.detection import run_tests
from fitproof.drift.histograms import Histogram, total
from fitproof.drift.sentences import BROKEN
from fitproof.drift.variation import FALSE_ALARMS
from fitproof.monitoring.estimators.forecast import Forecast, forecast
from fitproof.monitoring.options import Monitoring, watched_metrics
from fitproof.monitoring.summaries.periods import Periods
from fitproof.monitoring.summaries.reference import Reference
from fitproof.monitoring.summaries.summary import Summary
from fitproof.monitoring.summaries.watch import Watched
from fitproof.progress import announce
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Groups

_LOPSIDED = FALSE_ALARMS / 100  # for one period's labelled rows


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
