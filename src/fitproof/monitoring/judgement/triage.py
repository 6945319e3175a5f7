"""From every change in the data to a few alerts, one for each cause, and one remark."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitproof.drift.changes import BROKEN, FAULTS
from fitproof.drift.columns import Role
from fitproof.monitoring.judgement.guards import HARM, Guard
from fitproof.monitoring.judgement.timeline import PASSED, Timeline, stretches
from fitproof.results.findings import SEVERITIES, Finding
from fitproof.results.phrases import some
from fitproof.stats.rows import Array

_ABSENT, _OUTAGES = FAULTS["absent"], FAULTS.values()
_TOGETHER = 0.5  # of the periods in which either has an alert
_GROWTH = 1.5  # labels do not speak for a change that has since grown by this factor
_HELD = "Labels show that performance held, so nothing needs doing."
_UNCONFIRMED = "Nothing shows that this hurts. More labels would settle it."


@dataclass(frozen=True, eq=False)
class DataAlert:
    """A change in some columns, in the flagged periods."""

    timeline: Timeline
    code: str
    columns: list[str]
    flags: Array
    sentence: str
    advice: str
    size: float
    sizes: Array  # in each period
    role: Role = "feature"
    fault: bool = False  # the data is at fault, whatever the model makes of it
    effect: float | None = None  # on the primary metric
    clear: bool = False  # that effect is beyond chance, and large enough to mention
    minor: bool = False  # it is only a remark
    unconfirmed: bool = False  # it goes on, and labels have not shown it to be harmless

    @cached_property
    def finding(self) -> Finding:
        names = "columns", "minor", "unconfirmed", "effect", "size", "sizes"
        facts = {name: getattr(self, name) for name in names}
        facts["severity"] = "error" if self.code in BROKEN else "warning"
        return self.timeline.alert(self.code, self.flags, self.sentence, self.advice, **facts)


@dataclass(frozen=True, eq=False)
class Standing:
    """What labels say of a change. Its periods are given and returned as flags."""

    losses: list[Guard]
    dropped: Array  # the periods of a `performance-drop`

    def worse(self, changed: Array) -> Array:
        """The periods of a change in which the model clearly did worse.

        The change has singled them out, so the reference's own variation is no excuse.
        """
        marks = changed & self.dropped
        for stretch in stretches(changed):
            periods = np.array(stretch)[changed[stretch]]
            marks[periods] |= any(guard.is_worse(periods, HARM) for guard in self.losses)
        return marks

    def uncleared(self, changed: Array, sizes: Array) -> Array:
        """The periods of a change, less those like labelled ones in which it did no harm."""
        held = np.zeros(len(changed), bool)
        for stretch in stretches(changed) if self.losses else []:
            periods = np.array(stretch)[changed[stretch]]
            labelled = periods[self.losses[0].record.series.known[periods]]
            if all(any(view.within(labelled, HARM) for view in g.views) for g in self.losses):
                held[periods] = sizes[periods] <= _GROWTH * sizes[labelled].max()
        return changed & (~held | self.dropped)

    def settled(self, alert: DataAlert, grave: bool) -> DataAlert:
        """A change that is not grave, or that has passed, becomes a remark."""
        if alert.code not in BROKEN and alert.timeline.has_passed(alert.flags):
            return replace(alert, minor=True, advice=PASSED)
        if grave or alert.minor:
            return alert
        uncleared = self.uncleared(alert.flags, alert.sizes)
        advice = _UNCONFIRMED if uncleared[alert.flags][-1] else _HELD
        return replace(alert, minor=True, advice=advice, unconfirmed=bool(uncleared[-1]))


def triaged(alerts: list[DataAlert]) -> list[Finding]:
    """The gravest first. What is folded into an alert stays in its evidence, under `also`."""
    groups: list[list[DataAlert]] = []
    for alert in sorted(alerts, key=_rank):
        if home := next((group for group in groups if _repeats(alert, group[0])), None):
            home.append(alert)
        else:
            groups.append([alert])
    return [_merged(*group) for group in groups]


def _rank(alert: DataAlert) -> tuple[float, ...]:
    effect = abs(alert.effect or 0) if alert.clear else 0
    if alert.fault and alert.code in ("out-of-range", "new-category"):
        effect = math.inf  # the reference cannot rule anything out
    severity = SEVERITIES.index(alert.finding.severity)
    return severity, not alert.fault, -effect, not alert.flags[-1], -alert.size


def _repeats(later: DataAlert, graver: DataAlert) -> bool:
    """Whether the graver alert already tells what the later one would."""
    if later.minor and graver.minor:
        return (later.code == _ABSENT) == (graver.code == _ABSENT)
    together = (later.flags & graver.flags).sum() >= _TOGETHER * (later.flags | graver.flags).sum()
    if later.code in _OUTAGES or graver.code in _OUTAGES:
        return later.code == graver.code and together
    # A graver change that is over must not hide one that goes on.
    if later.flags[-1] and not graver.flags[-1] and not later.minor:
        return False
    if later.columns == graver.columns or later.role == graver.role == "prediction":
        return True
    return together and not later.minor and later.role == graver.role


def _merged(first: DataAlert, *rest: DataAlert) -> Finding:
    names = (name for each in rest if each.role != "prediction" for name in each.columns)
    others = [name for name in dict.fromkeys(names) if name not in first.columns]
    if not others:
        also = ""
    elif first.minor and first.code != _ABSENT:
        also = f" There are other changes in {some(others)}."
    elif first.code in _OUTAGES:
        also = f" The same fault shows in {some(others)}."
    else:
        also = f" At the same time, {some(others)} changed too."
    unconfirmed = any(each.unconfirmed for each in (first, *rest))
    finding = replace(first, columns=first.columns + others, unconfirmed=unconfirmed).finding
    finding.evidence["also"] = [each.finding.message for each in rest]
    return replace(finding, message=finding.message + also)
