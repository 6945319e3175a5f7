"""Columns that each look as usual, but no longer go together as they did."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from fitproof.drift import pairs
from fitproof.monitoring.judgement.record import FEWEST_ROWS, Record, Series
from fitproof.monitoring.judgement.timeline import Timeline, stretches
from fitproof.monitoring.judgement.triage import DataAlert, Standing
from fitproof.results.phrases import some
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array

JOINT = "joint-drift"
_ADVICE = "Check joins and the order of rows upstream."
_MOST_PAIRS = 3
_LOST, _LOOSER, _CLOSEST = 0.25, 0.05, 0.99  # rank correlations
_TAILS = 1.5  # ranks with many ties make Fisher's z vary more than by 1 / rows


def joint_shifts(timeline: Timeline, standing: Standing, moved: Array) -> Iterator[DataAlert]:
    """`moved` marks the (columns, periods) that have changed by themselves."""
    reference = timeline.reference
    paired = list(pairs.paired(reference.columns, reference.totals))
    usual, seen = (
        np.array([each.pairs for each in side]) for side in (reference.periods, timeline.periods)
    )
    columns = [reference.columns[at] for at in paired]
    still = ~moved[paired].T & [reference.matters(column) for column in columns]
    still &= [[not period.partial and period.rows >= FEWEST_ROWS] for period in timeline.periods]
    names, alpha = [column.name for column in columns], timeline.alpha("pairs") / 2

    def alert(names: list[str], clause: str, then: float, now: Array, flags: Array) -> DataAlert:
        """A correlation is at risk if a good part of it is gone, as after a faulty join."""
        sizes, lost = np.abs(now - then), (np.sign(then) * (then - now) >= _LOST) | (len(names) < 2)
        grave = standing.uncleared(flags & lost, sizes) | standing.worse(flags)
        flags = grave if grave.any() else flags
        stretch = stretches(flags)[-1]
        mean = float(now[stretch][flags[stretch]].mean())
        sentence = f"{clause}: the correlation has gone from {then:z.2f} to {mean:z.2f}"
        shift = DataAlert(timeline, JOINT, names, flags, sentence, _ADVICE, abs(mean - then), sizes)
        return standing.settled(shift, bool(grave.any()))

    level, adherence, flags = _detached(usual, seen, still[:, -1], alpha)
    if level > _LOST and flags.any():
        clause = "the predictions look as usual but follow the inputs less closely"
        yield alert(names[-1:], clause, level, adherence, flags)
    before, after, flagged = pairs.compare_pairs(usual, seen, alpha)
    flagged &= still[:, :, None] & still[:, None, :]
    for a, b in islice(_strongest((np.abs(after - before) * flagged).sum(0)), _MOST_PAIRS):
        both = [names[a], names[b]]
        clause = f"{some(both)} each look as usual but no longer go together as they did"
        yield alert(both, clause, float(before[a, b]), after[:, a, b], flagged[:, a, b])


def _strongest(strength: Array) -> Iterator[tuple[int, int]]:
    """Pairs of columns, the strongest first, and each column only once."""
    while strength.any():
        first, second = divmod(int(strength.argmax()), len(strength))
        strength[[first, second]] = strength[:, [first, second]] = 0
        yield first, second


def _detached(usual: Array, seen: Array, still: Array, alpha: Array) -> tuple[float, Array, Array]:
    """How closely predictions follow the inputs, usually and in each period, and where less so."""

    def series(correlations: Array, sums: Array) -> Series:
        rows = sums[:, 0, 0, 0]
        fisher = np.arctanh(correlations.clip(-_CLOSEST, _CLOSEST))
        return Series(fisher, divide(_TAILS, rows), rows)

    before, after = pairs.adherence(usual, seen)
    level = float(np.minimum(before.mean(), _CLOSEST))
    margin = np.arctanh(level) - np.arctanh(level - _LOOSER)
    record = Record(series(np.where(still, after, np.nan), seen), series(before, usual), margin)
    return level, after, record.drops(alpha) & still
