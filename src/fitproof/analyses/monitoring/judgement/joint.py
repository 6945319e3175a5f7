"""Columns that each look as usual, but no longer go together as they did."""

import numpy as np

from fitproof.analyses.drift import pairs
from fitproof.analyses.monitoring.judgement.timeline import PASSED, Timeline, stretches
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import quoted
from fitproof.stats.rows import Array

_MOST_PAIRS = 3


def joint_shifts(timeline: Timeline, moved: Array) -> Evidence:
    """`moved` marks the (columns, periods) that have alerts of their own."""
    reference = timeline.reference
    if len(reference.paired) < 2:
        return Evidence.skipped("joint-drift", "there are no features to watch")
    usual, seen = (
        np.array([each.pairs for each in side]) for side in (reference.periods, timeline.periods)
    )
    test = pairs.compare_pairs(usual, seen, timeline.alpha("pairs"))
    still = ~moved[reference.paired].T
    still &= [reference.matters(reference.columns[at]) for at in reference.paired]
    flagged = test.flagged & still[:, :, None] & still[:, None, :]
    strength = (np.abs(test.seen - test.usual) * flagged).sum(0)
    findings: list[Finding] = []
    told: set[int] = set()
    for first, second in zip(
        *np.unravel_index(np.argsort(-strength, axis=None), strength.shape), strict=True
    ):
        if not strength[first, second] or len(findings) == _MOST_PAIRS:
            break
        if {first, second} & told:
            continue
        told |= {first, second}
        flags = flagged[:, first, second]
        names = [reference.columns[reference.paired[at]].name for at in (first, second)]
        now, then = test.seen[stretches(flags)[-1], first, second].mean(), test.usual[first, second]
        sentence = (
            f"{quoted(names[0])} and {quoted(names[1])} each look as usual but no longer go "
            f"together as they did: their rank correlation is {now:z.2f}, against {then:z.2f}"
        )
        advice = "Check joins and the order of rows upstream. The model now meets new combinations."
        passing = timeline.has_passed(flags)
        advice = PASSED if passing else advice
        findings.append(
            timeline.alert("joint-drift", flags, sentence, advice, columns=names, minor=passing)
        )
    return Evidence.checked("joint-drift", findings)
