"""What changed in the data, ranked by what it does to performance."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.analyses.drift import pairs
from fitproof.analyses.drift.changes import Kind, Test, distances, run_tests
from fitproof.analyses.drift.columns import LOW, MISSING
from fitproof.analyses.drift.histograms import total
from fitproof.analyses.drift.sentences import ADVICE
from fitproof.analyses.drift.two_samples import described
from fitproof.analyses.drift.variation import runs
from fitproof.analyses.monitoring.judgement.effects import effect_of, is_slight
from fitproof.analyses.monitoring.judgement.timeline import Timeline
from fitproof.analyses.monitoring.judgement.triage import triaged
from fitproof.analyses.monitoring.judgement.volume import volume_alerts
from fitproof.analyses.standing import in_sentence
from fitproof.data.roles.naming import words
from fitproof.results.findings import Check, Evidence, Finding
from fitproof.results.phrases import number, quoted
from fitproof.stats.rows import Array

_ALIKE: tuple[tuple[Kind, ...], ...] = (
    *(("absent",), ("type",), ("missing",), ("unseen",)),
    ("level", "spread", "share"),
)
_BROKEN = ("missing-column", "changed-type")
_MOST_PAIRS = 3
_MINOR = "It shows no effect on performance, so nothing needs doing yet."
_CALENDAR = {"weekday", "weekend", "workingday", "day", "dow", "dayofweek", "hour", "hr", "time"}


def data_alerts(timeline: Timeline) -> Evidence:
    reference, cells, flags = timeline.reference, [], []
    findings: list[Finding] = []
    alpha = timeline.alpha("columns") / len(reference.columns)
    for at, column in enumerate(reference.columns):
        seen = [period.histograms[at] for period in timeline.periods]
        tests = run_tests(column, reference.usual[at], seen, alpha)
        if column.role == "target":  # an empty outcome is a late label
            fair = np.array([period.lopsided is None for period in timeline.periods])
            tests = {
                kind: replace(test, flagged=test.flagged & fair)
                for kind, test in tests.items()
                if kind != "missing"
            }
        elif _CALENDAR & set(words(column.name)):  # part of a week holds only some weekdays
            whole = np.array([not period.partial for period in timeline.periods])
            tests |= {
                k: replace(tests[k], flagged=tests[k].flagged & whole)
                for k in _ALIKE[-1]
                if k in tests
            }
        findings += _column_alerts(timeline, at, tests)
        flags.append(np.any([test.flagged for test in tests.values()], axis=0))
        cells.append(_cells(timeline, at, tests, flags[-1]))
    checks = [_check(timeline, code, findings) for code in ADVICE]
    evidence = Evidence(triaged(findings, reference), checks, {"columns": pl.concat(cells)})
    return evidence + _joint_shifts(timeline, np.array(flags)) + volume_alerts(timeline)


def _check(timeline: Timeline, code: str, findings: list[Finding]) -> Check:
    if any(found.code == code for found in findings):
        return Check(code, "flagged")
    if code == "target-drift" and not any(period.labelled for period in timeline.periods):
        return Check(code, "skipped", "production has no labels")
    of_features = not ("prediction" in code or "target" in code)
    if of_features and timeline.reference.columns[0].role != "feature":
        return Check(code, "skipped", "there are no features to watch")
    return Check(code, "passed")


def _column_alerts(timeline: Timeline, at: int, tests: dict[Kind, Test]) -> Iterator[Finding]:
    reference, column = timeline.reference, timeline.reference.columns[at]
    for alike in _ALIKE:
        kinds = [kind for kind in alike if kind in tests and tests[kind].flagged.any()]
        if not kinds:
            continue
        flags = np.any([tests[kind].flagged for kind in kinds], axis=0)
        stretch = runs(flags)[-1]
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
        elif effect.clear:
            metric, moved = timeline.metrics[0], number(effect.size, signed=True, digits=2)
            sentence += f". This column alone would move {in_sentence(metric)} by about {moved}"
        yield timeline.alert(
            change.code,
            flags,
            sentence,
            _MINOR if minor else ADVICE[change.code],
            columns=[column.name],
            severity="error" if change.code in _BROKEN else "warning",
            minor=minor,
            effect=effect.size,
            clear=effect.clear,
            size=change.size,
            p=change.p,
        )


def _story(tests: dict[Kind, Test], kinds: list[Kind], period: int) -> tuple[Kind, bool, int]:
    """A period's largest change: its kind, its direction and its bin."""
    kind = max(kinds, key=lambda k: (tests[k].flagged[period], abs(tests[k].size[period])))
    test = tests[kind]
    return kind, test.size[period] > 0, 0 if test.bins is None else test.bins[period]


def _cells(timeline: Timeline, at: int, tests: dict[Kind, Test], flags: Array) -> pl.DataFrame:
    """A column's row in the map of columns by period."""
    column, usual = timeline.reference.columns[at], timeline.reference.totals[at]
    seen = [period.histograms[at] for period in timeline.periods]
    measures = distances(usual, seen, LOW if column.role == "target" else MISSING)
    return pl.DataFrame(
        {
            "column": column.name,
            "role": column.role,
            "period": timeline.labels,
            "size": np.max([np.abs(test.size) for test in tests.values()], axis=0),
            "p": np.min([test.p for test in tests.values()], axis=0),
            "alert": flags,
            **measures,
        },
        nan_to_null=True,
    )


def _joint_shifts(timeline: Timeline, moved: Array) -> Evidence:
    """`moved` marks the (columns, periods) that have alerts of their own."""
    reference = timeline.reference
    if len(reference.paired) < 2:
        return Evidence.skipped("joint-drift", "there are no features to watch")
    sums = (
        np.array([each.pairs for each in side]) for side in (reference.periods, timeline.periods)
    )
    test = pairs.compare_pairs(next(sums), next(sums), timeline.alpha("pairs"))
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
        now, then = test.seen[runs(flags)[-1], first, second].mean(), test.usual[first, second]
        sentence = (
            f"{quoted(names[0])} and {quoted(names[1])} each look as usual but no longer go "
            f"together as they did: their rank correlation is {now:z.2f}, against {then:z.2f}"
        )
        advice = "Check joins and the order of rows upstream. The model now meets new combinations."
        passing = bool(flags.sum() == 1 and not flags[-1])
        if passing:
            advice = "It lasted one period. Act only if it returns."
        findings.append(
            timeline.alert("joint-drift", flags, sentence, advice, columns=names, minor=passing)
        )
    return Evidence.checked("joint-drift", findings)
