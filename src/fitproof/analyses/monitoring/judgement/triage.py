"""From every change that was found to a few alerts: one for each column, and one for each cause."""

from dataclasses import replace

import numpy as np

from fitproof.analyses.drift import pairs
from fitproof.analyses.drift.sentences import FAULTS
from fitproof.analyses.monitoring.summaries.reference import Reference
from fitproof.results.findings import SEVERITIES, Finding
from fitproof.results.phrases import some

_ABSENT, _OUTAGES = FAULTS["absent"], FAULTS.values()
_RELATED = 0.5  # a rank correlation in the reference
_TOGETHER = 0.5  # of the periods in which either has an alert


def triaged(findings: list[Finding], reference: Reference) -> list[Finding]:
    """The gravest first. What is folded into an alert stays in its evidence, under `also`."""
    related = _related(reference)
    groups: list[list[Finding]] = []
    for found in sorted(findings, key=_rank):
        home = next((group for group in groups if _repeats(found, group, related)), None)
        if home is None:
            groups.append([found])
        else:
            home.append(found)
    return [_merged(*group) for group in groups]


def _rank(found: Finding) -> tuple[float, ...]:
    known = found.evidence
    effect = abs(known["effect"]) if known["clear"] else 0
    if known["effect"] is None and found.code in ("out-of-range", "new-category"):
        effect = np.inf  # too many rows lie outside the reference to rule anything out
    return SEVERITIES.index(found.severity), -effect, not known["ongoing"], -known["size"]


def _related(reference: Reference) -> set[frozenset[str]]:
    names = [reference.columns[at].name for at in reference.paired]
    usual = pairs.correlations(np.sum([period.pairs for period in reference.periods], axis=0))
    places = zip(*(abs(usual[:-1, :-1]) >= _RELATED).nonzero(), strict=True)
    return {frozenset((names[first], names[second])) for first, second in places}


def _repeats(found: Finding, group: list[Finding], related: set[frozenset[str]]) -> bool:
    """Whether the group's alert already tells what `found` would."""
    first = group[0]
    minor = found.evidence["minor"]
    if minor and first.evidence["minor"]:
        return (found.code == _ABSENT) == (first.code == _ABSENT)
    if found.code in _OUTAGES or first.code in _OUTAGES:
        own, told = (set(each.evidence["periods"]) for each in (found, first))
        return found.code == first.code and len(own & told) >= _TOGETHER * len(own | told)
    # A graver change that is over must not hide one that goes on.
    if found.evidence["ongoing"] and not first.evidence["ongoing"] and not minor:
        return False
    if any(found.columns == each.columns for each in group):
        return True
    if "prediction" in found.code:  # a score and its class
        return "prediction" in first.code
    return any(frozenset(found.columns + each.columns) in related for each in group)


def _merged(first: Finding, *rest: Finding) -> Finding:
    names = (name for found in rest if "prediction" not in found.code for name in found.columns)
    others = [name for name in dict.fromkeys(names) if name not in first.columns]
    if first.evidence["minor"] and first.code != _ABSENT:
        also = f" There are such changes in {some(others)} too."
    elif first.code in _OUTAGES:
        also = f" The same fault shows in {some(others)}."
    else:
        also = f" Related columns changed too: {some(others)}."
    unconfirmed = any(found.evidence["unconfirmed"] for found in (first, *rest))
    return replace(
        first,
        message=first.message + also * bool(others),
        columns=first.columns + others,
        evidence=first.evidence | {"also": [f.message for f in rest], "unconfirmed": unconfirmed},
    )
