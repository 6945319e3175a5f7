"""Columns that each look as usual, but no longer go together as they did."""

import numpy as np

from fitproof.analyses.drift import pairs
from fitproof.analyses.monitoring.judgement.record import FEWEST_ROWS
from fitproof.analyses.monitoring.judgement.standing import Standing, remark
from fitproof.analyses.monitoring.judgement.timeline import PASSED, Timeline, stretches
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import quoted
from fitproof.stats.rows import Array

_MOST_PAIRS = 3
_LOST = 0.25  # of a rank correlation


def joint_shifts(timeline: Timeline, standing: Standing, moved: Array) -> Evidence:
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
    still &= [[not period.partial and period.rows >= FEWEST_ROWS] for period in timeline.periods]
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
        flags, then = flagged[:, first, second], test.usual[first, second]
        sizes = np.abs(test.seen[:, first, second] - then)
        # A faulty join takes a relation away, or a good part of it.
        risks = flags & (np.sign(then) * (then - test.seen[:, first, second]) >= _LOST)
        grave = (risks & ~standing.held(risks, sizes)) | standing.worse(flags)
        held = bool(standing.held(flags, sizes)[flags][-1])
        flags = grave if grave.any() else flags
        names = [reference.columns[reference.paired[at]].name for at in (first, second)]
        now = test.seen[stretches(flags)[-1], first, second].mean()
        sentence = (
            f"{quoted(names[0])} and {quoted(names[1])} each look as usual but no longer go "
            f"together as they did: their rank correlation is {now:z.2f}, against {then:z.2f}"
        )
        advice = "Check joins and the order of rows upstream. The model now meets new combinations."
        minor = PASSED if timeline.has_passed(flags) else None if grave.any() else remark(held)
        findings.append(
            timeline.alert(
                "joint-drift",
                flags,
                sentence,
                minor or advice,
                columns=names,
                minor=bool(minor),
                unconfirmed=bool(flags[-1] and not held),
                effect=None,
                clear=False,
                size=float(abs(now - then)),
            )
        )
    return Evidence.checked("joint-drift", findings)
