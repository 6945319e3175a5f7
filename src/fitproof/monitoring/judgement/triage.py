"""From every change that was found to a few alerts, one for each cause, and one remark."""

import math
from dataclasses import replace

from fitproof.drift.changes import FAULTS, role_of
from fitproof.results.findings import SEVERITIES, Finding
from fitproof.results.phrases import some

_ABSENT, _OUTAGES = FAULTS["absent"], FAULTS.values()
_TOGETHER = 0.5  # of the periods in which either has an alert


def triaged(findings: list[Finding]) -> list[Finding]:
    """The gravest first. What is folded into an alert stays in its evidence, under `also`."""
    groups: list[list[Finding]] = []
    for finding in sorted(findings, key=_rank):
        home = next((group for group in groups if _repeats(finding, group[0])), None)
        if home is None:
            groups.append([finding])
        else:
            home.append(finding)
    return [_merged(*group) for group in groups]


def _rank(finding: Finding) -> tuple[float, ...]:
    known = finding.evidence
    effect = abs(known["effect"]) if known["clear"] else 0
    if known["fault"] and finding.code in ("out-of-range", "new-category"):
        effect = math.inf  # the reference cannot rule anything out
    severity = SEVERITIES.index(finding.severity)
    return severity, not known["fault"], -effect, not known["ongoing"], -known["size"]


def _repeats(finding: Finding, first: Finding) -> bool:
    """Whether the graver `first` already tells what `finding` would."""
    later, graver = finding.evidence, first.evidence
    if later["minor"] and graver["minor"]:
        return (finding.code == _ABSENT) == (first.code == _ABSENT)
    periods = set(later["periods"]), set(graver["periods"])
    together = len(set.intersection(*periods)) >= _TOGETHER * len(set.union(*periods))
    if finding.code in _OUTAGES or first.code in _OUTAGES:
        return finding.code == first.code and together
    # A graver change that is over must not hide one that goes on.
    if later["ongoing"] and not graver["ongoing"] and not later["minor"]:
        return False
    if (
        finding.columns == first.columns
        or role_of(finding.code) == role_of(first.code) == "prediction"
    ):
        return True
    return together and not later["minor"] and role_of(finding.code) == role_of(first.code)


def _merged(first: Finding, *rest: Finding) -> Finding:
    names = (name for each in rest if role_of(each.code) != "prediction" for name in each.columns)
    others = [name for name in dict.fromkeys(names) if name not in first.columns]
    if not others:
        also = ""
    elif first.evidence["minor"] and first.code != _ABSENT:
        also = f" There are other changes in {some(others)}."
    elif first.code in _OUTAGES:
        also = f" The same fault shows in {some(others)}."
    else:
        also = f" At the same time, {some(others)} changed too."
    folded = {
        "also": [each.message for each in rest],
        "unconfirmed": any(each.evidence["unconfirmed"] for each in (first, *rest)),
    }
    return replace(
        first,
        message=first.message + also,
        columns=first.columns + others,
        evidence=first.evidence | folded,
    )
