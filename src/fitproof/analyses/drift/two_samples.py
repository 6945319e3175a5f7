"""One column in two samples."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fitproof.analyses.drift.changes import Kind, Test, run_tests
from fitproof.analyses.drift.columns import Column, is_categorical
from fitproof.analyses.drift.histograms import Counting, Histogram, as_reference, total
from fitproof.analyses.drift.sentences import code_of, sentence
from fitproof.analyses.features import bin_features
from fitproof.data.dataset import Dataset
from fitproof.stats.arrays import scramble
from fitproof.stats.rows import Array, Groups, Task

PARTS = 10


@dataclass(frozen=True)
class Change:
    """A column's gravest change. `p` is corrected for its several tests, not for other columns."""

    column: str
    code: str  # of the finding
    p: float
    size: float  # in standard deviations of a row; for shares, Cohen's h
    flagged: bool  # significant at `alpha`, and of a size that matters
    sentence: str  # without a capital or a full stop
    place: int | None = None  # the bin whose share moved


def compare_column(
    reference: pl.Series, new: pl.Series | None, alpha: float = 0.05
) -> Change | None:
    """How `new` differs from `reference`. Ids, free text and times, which always do, give None."""
    nothing, frame = np.zeros(len(reference)), reference.to_frame()
    binned = bin_features(Dataset(task=Task("regression"), target=nothing, features=frame))
    feature = binned.usable.get(reference.name)
    if binned.left_out.get(reference.name) in ("id", "nested") or reference.dtype.is_temporal():
        return None
    column = Column.fit(reference, feature, "feature", is_categorical(reference, feature))
    _, usual = as_reference(column, reference, Counting(dealt(np.arange(len(reference)))))
    _, seen = Counting(Groups.whole(1 if new is None else len(new))).histograms(column, new)
    return compare_histograms(column, [total(usual)], seen[0], alpha)


def compare_histograms(
    column: Column, usual: list[Histogram], seen: Histogram, alpha: float
) -> Change:
    tests = run_tests(column, usual, [seen], np.array([alpha]))
    flagged = [kind for kind, test in tests.items() if test.flagged[0]]
    kind = flagged[0] if flagged else min(tests, key=lambda k: (tests[k].p[0], k != "missing"))
    return described(column, kind, tests[kind], 0, total(usual), seen)


def described(
    column: Column, kind: Kind, test: Test, period: int, usual: Histogram, seen: Histogram
) -> Change:
    place = int(test.bins[period]) if kind == "share" and test.bins is not None else None
    return Change(
        column.name,
        code_of(column, kind, seen, place),
        float(test.p[period]),
        abs(float(test.size[period])),
        bool(test.flagged[period]),
        sentence(column, kind, usual, seen, place),
        place,
    )


def dealt(keys: Array, seed: int = 0) -> Groups:
    """Rows dealt into parts at random, equal keys together."""
    used, codes = np.unique(scramble(keys, seed) % np.uint64(PARTS), return_inverse=True)
    return Groups(codes, tuple(f"part {at + 1}" for at in range(len(used))))
