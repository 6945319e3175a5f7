"""The share of each decision. It needs no labels."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from scipy import special

from fitproof.drift.columns import FIRST, RARE
from fitproof.drift.detection import angle
from fitproof.drift.histograms import Histogram, total
from fitproof.monitoring.judgement.record import Record, Series
from fitproof.monitoring.judgement.timeline import Timeline, stretches
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import percent, quoted
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array

DECISIONS = "decision-shift"
_FACTOR = 3  # the least change in a decision's odds that matters
_ADVICE = "Check the model's version, its threshold and its inputs."


def decision_alerts(timeline: Timeline) -> Evidence:
    """One finding, for the decision whose share moved most."""
    columns = enumerate(timeline.reference.columns)
    decided = [at for at, column in columns if column.role == "prediction" and column.categories]
    if not decided:
        return Evidence()
    shifts = _shifts(timeline, decided[0])
    ranked = sorted(shifts, key=lambda f: (f.evidence["ongoing"], f.evidence["size"]))
    return Evidence.checked(DECISIONS, ranked[-1:])


def _shifts(timeline: Timeline, at: int) -> Iterator[Finding]:
    reference, seen = timeline.reference, [period.histograms[at] for period in timeline.periods]
    usual, whole = [period.histograms[at] for period in reference.periods], reference.totals[at]
    expected = np.tile(whole.shares, (len(seen), 1))
    for period, part in timeline.same_parts.items():
        expected[period] = total([own[at] for own in part]).shares
    names = reference.columns[at].categories[: RARE - FIRST]
    watched, classes = list(enumerate(names, FIRST)), reference.like.task.classes
    if len(classes) == len(names) == 2:  # the positive class says all
        watched = [(place, name) for place, name in watched if name == classes[-1]]
    for (place, name), sign in product(watched, (1, -1)):
        share = whole.shares[place]
        limit = special.expit(special.logit(share) - sign * np.log(_FACTOR))
        offsets = angle(expected[:, place], 1) - angle(share, 1)
        record = Record(
            _series(seen, place, sign, offsets, timeline.extents),
            _series(usual, place, sign, 0, np.ones(len(usual))),
            float(abs(angle(share, 1) - angle(limit, 1))),
        )
        flags = record.drops(timeline.alpha("decisions"), 2 * len(watched))
        if flags.any():
            stretch = stretches(flags)[-1]
            now = total([seen[period] for period in stretch]).shares[place]
            sentence = (
                f"the model predicts {quoted(name)} for {percent(now)} of rows, "
                f"against {percent(share)} in the reference"
            )
            facts: dict[str, Any] = {
                "reference": float(share),
                "production": float(now),
                "class": name,
            }
            size = record.shortfall(stretch)[0]
            yield timeline.alert(
                DECISIONS, flags, sentence, _ADVICE, metric="selection_rate", size=size, **facts
            )


def _series(
    histograms: list[Histogram], place: int, sign: int, offsets: Array | float, extent: Array
) -> Series:
    """Shares as angles, whose variance is 1 / rows however rare the decision."""
    rows = np.array([each.counts.sum() * each.rows_per_weight for each in histograms])
    angles = angle(np.array([each.shares[place] for each in histograms]), 1) - offsets
    return Series(sign * angles, divide(1, rows), 0 * rows, rows, extent)
