"""Reduce production rows to one summary for each period."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.analyses.drift.changes import run_tests
from fitproof.analyses.drift.columns import mid_ranks
from fitproof.analyses.drift.histograms import Histogram
from fitproof.analyses.drift.two_samples import gravest
from fitproof.analyses.drift.variation import FALSE_ALARMS
from fitproof.analyses.monitoring.estimators import methods
from fitproof.analyses.monitoring.options import Monitoring
from fitproof.analyses.monitoring.summaries.reference import Reference, extent, observe, pair_sums
from fitproof.analyses.monitoring.summaries.summary import Summary
from fitproof.analyses.monitoring.summaries.watch import Watched
from fitproof.data.dataset import Dataset
from fitproof.progress import announce, track
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Groups, take

_LOPSIDED = FALSE_ALARMS / 100  # for one period's labelled rows


def summarise(
    reference: Reference, dataset: Dataset, metrics: list[Metric], options: Monitoring, seed: int
) -> list[Summary]:
    """`dataset` holds whole periods."""
    announce("Counting production")
    groups, labelled, watched = dataset.periods, dataset.labelled, Watched(dataset)
    assert groups is not None
    split = bool(labelled.any() and not labelled.all())
    halves = Groups(2 * groups.codes.astype(np.intp) + labelled, groups.labels * 2)
    counting = watched.counting(halves if split else groups)
    read = watched.each(reference.columns, counting.histograms)
    codes = np.array([own for own, _ in read])
    by = list(reference.like.segments)
    inputs = methods.gather_inputs(watched, codes, options, reference.segments, by)
    outside, observed = reference.outside(codes), {}
    if labelled.any():
        known = replace(dataset, features=pl.DataFrame(), ids=None)
        known = known.take(np.flatnonzero(labelled)) if split else known
        observed = observe(known, metrics, known.periods or groups, seed, whole=False)[1]
    places = np.array([mid_ranks(histogram.counts) for histogram in reference.totals])
    summaries = []
    for at, rows in enumerate(track(groups.members, "Estimating periods")):
        sides = [own[2 * at : 2 * at + 2] if split else own[at : at + 1] for _, own in read]
        own, lopsided = inputs.take(rows), _lopsided(reference, sides) if split else None
        trusted = labelled[rows] & (lopsided is None)
        summaries.append(
            Summary(
                **extent(dataset, groups, at),
                histograms=[sum(rest, first) for first, *rest in sides],
                pairs=pair_sums(own, slice(None), places, reference.paired),
                forecast=methods.forecast(
                    reference.estimator, metrics, own, trusted, outside[rows]
                ),
                outside=float(np.average(outside[rows], weights=take(dataset.mass, rows))),
                observed=observed.get(groups.labels[at], []),
                lopsided=lopsided,
            )
        )
    return summaries


def _lopsided(reference: Reference, sides: list[list[Histogram]]) -> str | None:
    """The clearest way in which a period's labelled rows differ from its others."""
    if not all(histogram.counts.any() for histogram in sides[0]):
        return None
    columns, (rest, labelled) = reference.columns[:-1], zip(*sides[:-1], strict=True)
    tests = run_tests(columns, [rest], [labelled], np.array([_LOPSIDED / len(sides)]))
    changes = [
        gravest(column, own, rest[at], labelled[at])
        for at, (column, own) in enumerate(zip(columns, tests, strict=True))
        if any(test.flagged[0] for test in own.values())
    ]
    found = [change for change in changes if change.code not in ("missing-column", "changed-type")]
    if not found:
        return None
    return max(found, key=lambda c: c.size).sentence.replace("in the reference", "in the others")
