"""Columns that each look as usual, but no longer go together as they did."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from fitproof.drift import pairs
from fitproof.monitoring.judgement.record import FEWEST_ROWS, Record, Series
from fitproof.monitoring.judgement.timeline import Timeline, stretches
from fitproof.monitoring.judgement.triage import DataAlert, Standing
from fitproof.results.phrases import quoted
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array

JOINT = "joint-drift"
_MOST_PAIRS = 3
_LOST, _LOOSER, _CLOSEST = 0.25, 0.05, 0.99  # rank correlations
_TAILS = 1.5  # ranks with many ties make Fisher's z vary more than by 1 / rows


@dataclass(frozen=True, eq=False)
class _Relation:
    """A rank correlation that has moved in the flagged periods."""

    columns: list[str]
    subject: str  # of the sentence
    usual: float
    seen: Array
    flags: Array
    lost: Array  # a good part of it is gone, as after a faulty join


def joint_shifts(timeline: Timeline, standing: Standing, moved: Array) -> list[DataAlert]:
    """`moved` marks the (columns, periods) that have changed by themselves."""
    reference = timeline.reference
    usual, seen = (
        np.array([each.pairs for each in side]) for side in (reference.periods, timeline.periods)
    )
    columns = [reference.columns[at] for at in reference.paired]
    still = ~moved[reference.paired].T & [reference.matters(column) for column in columns]
    still &= [[not period.partial and period.rows >= FEWEST_ROWS] for period in timeline.periods]
    names, alpha = [column.name for column in columns], timeline.alpha("pairs") / 2
    relations = [
        *_detached(names[-1], usual, seen, still[:, -1], alpha),
        *islice(_pairs(names, pairs.compare_pairs(usual, seen, alpha), still), _MOST_PAIRS),
    ]
    return [_alert(timeline, standing, each) for each in relations]


def _pairs(names: list[str], test: pairs.PairTest, still: Array) -> Iterator[_Relation]:
    """The strongest first, and each column only once."""
    flagged = test.flagged & still[:, :, None] & still[:, None, :]
    strength = (np.abs(test.seen - test.usual) * flagged).sum(0)
    while strength.any():
        first, second = np.unravel_index(strength.argmax(), strength.shape)
        strength[[first, second]] = strength[:, [first, second]] = 0
        usual, seen = float(test.usual[first, second]), test.seen[:, first, second]
        subject = (
            f"{quoted(names[first])} and {quoted(names[second])} each look as usual but no longer "
            "go together as they did"
        )
        lost = np.sign(usual) * (usual - seen) >= _LOST
        both = [names[first], names[second]]
        yield _Relation(both, subject, usual, seen, flagged[:, first, second], lost)


def _detached(
    name: str, usual: Array, seen: Array, still: Array, alpha: Array
) -> Iterator[_Relation]:
    """Predictions that follow the inputs less closely, as when they are put on the wrong rows."""

    def series(correlations: Array, sums: Array) -> Series:
        rows = sums[:, 0, 0, 0]
        fisher = np.arctanh(correlations.clip(-_CLOSEST, _CLOSEST))
        return Series(fisher, divide(_TAILS, rows), rows)

    before, after = pairs.adherence(usual, seen)
    level = float(np.minimum(before.mean(), _CLOSEST))
    margin = np.arctanh(level) - np.arctanh(level - _LOOSER)
    record = Record(series(np.where(still, after, np.nan), seen), series(before, usual), margin)
    if level > _LOST and (flags := record.drops(alpha) & still).any():
        subject = "the predictions look as usual but follow the inputs less closely"
        yield _Relation([name], subject, level, after, flags, flags)


def _alert(timeline: Timeline, standing: Standing, relation: _Relation) -> DataAlert:
    sizes = np.abs(relation.seen - relation.usual)
    grave = standing.uncleared(relation.flags & relation.lost, sizes)
    grave |= standing.worse(relation.flags)
    flags = grave if grave.any() else relation.flags
    stretch, usual = stretches(flags)[-1], relation.usual
    now = relation.seen[stretch][flags[stretch]].mean()
    sentence = f"{relation.subject}: the correlation has gone from {usual:z.2f} to {now:z.2f}"
    advice, size = "Check joins and the order of rows upstream.", float(abs(now - usual))
    alert = DataAlert(timeline, JOINT, relation.columns, flags, sentence, advice, size, sizes)
    return standing.settled(alert, grave.any())
