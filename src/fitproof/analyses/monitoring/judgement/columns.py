"""What changed in the data, ranked by what it does to performance."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.analyses.drift.changes import described
from fitproof.analyses.drift.columns import LOW, MISSING, Column
from fitproof.analyses.drift.detection import Kind, Tests, run_tests
from fitproof.analyses.drift.distances import distances
from fitproof.analyses.drift.histograms import total
from fitproof.analyses.drift.sentences import ADVICE, BROKEN, FAULTS
from fitproof.analyses.monitoring.judgement.effects import effect_of, is_slight
from fitproof.analyses.monitoring.judgement.joint import joint_shifts
from fitproof.analyses.monitoring.judgement.timeline import PASSED, Timeline, stretches
from fitproof.analyses.monitoring.judgement.triage import triaged
from fitproof.analyses.standing import in_sentence
from fitproof.data.roles.naming import words
from fitproof.results.findings import Check, Evidence, Finding
from fitproof.results.phrases import number
from fitproof.stats.rows import Array

_ALIKE: tuple[tuple[Kind, ...], ...] = (
    ("absent",),
    ("type",),
    ("missing",),
    ("unseen",),
    ("pile", "level", "spread", "share"),
)
_MINOR = "Nothing needs doing unless performance drops."
_WEEKLY = {"weekday", "weekend", "workingday", "day", "dow", "dayofweek", "hour", "hr", "time"}


def data_alerts(timeline: Timeline) -> Evidence:
    reference = timeline.reference
    usual, seen = ([p.histograms for p in side] for side in (reference.periods, timeline.periods))
    alpha = timeline.alpha("columns") / len(reference.columns)
    found = run_tests(reference.columns, usual, seen, alpha)
    tests = [_fair(timeline, *each) for each in zip(reference.columns, found, strict=True)]
    flags = np.array([np.any([test.flagged for test in own.values()], axis=0) for own in tests])
    findings = [alert for at, own in enumerate(tests) for alert in _alerts(timeline, at, own)]
    checks = [_check(timeline, code, findings) for code in ADVICE]
    details = {"columns": _map(timeline, tests, flags)}
    return Evidence(triaged(findings, reference), checks, details) + joint_shifts(timeline, flags)


def _fair(timeline: Timeline, column: Column, tests: Tests) -> Tests:
    """The tests without the flags that follow from which rows a period happens to hold."""
    if column.role == "target":
        del tests["missing"]  # an empty outcome is a late label
        kinds, fair = tuple(tests), [period.lopsided is None for period in timeline.periods]
    elif _WEEKLY & set(words(column.name)):  # part of a week holds only some weekdays
        kinds, fair = _ALIKE[-1], [not period.partial for period in timeline.periods]
    else:
        return tests
    return {
        kind: replace(test, flagged=test.flagged & fair) if kind in kinds else test
        for kind, test in tests.items()
    }


def _check(timeline: Timeline, code: str, findings: list[Finding]) -> Check:
    if any(found.code == code for found in findings):
        return Check(code, "flagged")
    if code == "target-drift" and not any(period.labelled for period in timeline.periods):
        return Check(code, "skipped", "production has no labels")
    of_features = not ("prediction" in code or "target" in code)
    if of_features and timeline.reference.columns[0].role != "feature":
        return Check(code, "skipped", "there are no features to watch")
    return Check(code, "passed")


def _alerts(timeline: Timeline, at: int, tests: Tests) -> Iterator[Finding]:
    reference, column = timeline.reference, timeline.reference.columns[at]
    for alike in _ALIKE:
        kinds = [kind for kind in alike if kind in tests and tests[kind].flagged.any()]
        if not kinds:
            continue
        flags = np.any([tests[kind].flagged for kind in kinds], axis=0)
        stretch = stretches(flags)[-1]
        stories = {t: _story(tests, kinds, t) for t in reversed(stretch) if flags[t]}
        story = Counter(stories.values()).most_common(1)[0][0]
        telling = [t for t, own in stories.items() if own == story]
        seen = total([timeline.periods[t].histograms[at] for t in telling])
        kind, usual = story[0], reference.totals[at]
        change = described(column, kind, tests[kind], telling[0], usual, seen)
        effect, sentence = effect_of(timeline, at, seen), change.sentence
        if len(telling) < 0.75 * len(stretch):
            sentence += f" (in {len(telling)} of those {len(stretch)} periods)"
        minor = not effect.clear and is_slight(column, kind, change, usual, seen)
        if not reference.matters(column):
            minor, sentence = True, f"{sentence}. The model does not read it"
        elif column.name in reference.calendar and kind not in FAULTS:
            minor, sentence = True, f"{sentence}. It follows the calendar"
        elif effect.clear:
            metric, moved = timeline.metrics[0], number(effect.size, signed=True, digits=2)
            sentence += f". This alone would move {in_sentence(metric)} by about {moved}"
        advice = _MINOR if minor else _advice(timeline, change.code, stretch)
        if change.code not in BROKEN and timeline.has_passed(flags):
            minor, advice = True, PASSED
        yield timeline.alert(
            change.code,
            flags,
            sentence,
            advice,
            columns=[column.name],
            severity="error" if change.code in BROKEN else "warning",
            minor=minor,
            effect=effect.size,
            clear=effect.clear,
            size=change.size,
            p=change.p,
        )


def _advice(timeline: Timeline, code: str, stretch: range) -> str:
    if "prediction" in code and timeline.reference.reads:  # the same model made them all
        return "The model is the same, so look at its inputs."
    if code == "drift" and timeline.periods[stretch[-1]].basis == "observed":
        return "If the change is real and lasting, train on such rows too."
    return ADVICE[code]


def _story(tests: Tests, kinds: list[Kind], period: int) -> tuple[Kind, bool, int]:
    """A period's largest change: its kind, its direction and its bin."""
    kind = max(
        kinds, key=lambda k: (tests[k].flagged[period], k == "pile", abs(tests[k].size[period]))
    )
    test = tests[kind]
    return kind, test.size[period] > 0, 0 if test.bins is None else test.bins[period]


def _map(timeline: Timeline, tests: list[Tests], flags: Array) -> pl.DataFrame:
    """A row for each column in each period."""
    columns, periods = timeline.reference.columns, timeline.periods
    cells = []
    for at, (column, own) in enumerate(zip(columns, tests, strict=True)):
        usual, seen = timeline.reference.totals[at], [period.histograms[at] for period in periods]
        start = LOW if column.role == "target" else MISSING
        cells.append(
            {
                "size": np.max([np.abs(test.size) for test in own.values()], axis=0),
                "p": np.min([test.p for test in own.values()], axis=0),
                "alert": flags[at],
                **distances(usual, seen, start, column.edges is not None),
            }
        )
    names = {
        "column": [column.name for column in columns for _ in periods],
        "role": [column.role for column in columns for _ in periods],
        "period": timeline.labels * len(columns),
    }
    numbers = {name: np.concatenate([own[name] for own in cells]) for name in cells[0]}
    return pl.DataFrame(names | numbers, nan_to_null=True)
