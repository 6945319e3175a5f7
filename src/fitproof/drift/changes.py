"""From a column's tests to its change, with a finding code and a sentence."""

from dataclasses import dataclass

from fitproof.drift.columns import Column
from fitproof.drift.detection import Kind, Test, Tests
from fitproof.drift.histograms import Histogram
from fitproof.drift.sentences import code_of, sentence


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


def gravest(
    column: Column,
    tests: Tests,
    usual: Histogram,
    seen: Histogram,
    reference: str = "the reference",
) -> Change:
    flagged = [kind for kind, test in tests.items() if test.flagged[0]]
    kind = flagged[0] if flagged else min(tests, key=lambda k: (tests[k].p[0], k != "missing"))
    return described(column, kind, tests[kind], 0, usual, seen, reference)


def described(
    column: Column,
    kind: Kind,
    test: Test,
    period: int,
    usual: Histogram,
    seen: Histogram,
    reference: str = "the reference",
) -> Change:
    place = int(test.bins[period]) if kind == "share" and test.bins is not None else None
    return Change(
        column.name,
        code_of(column, kind, seen, place),
        float(test.p[period]),
        abs(float(test.size[period])),
        bool(test.flagged[period]),
        sentence(column, kind, usual, seen, place, reference),
        place,
    )
