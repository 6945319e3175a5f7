"""What changed in the data, ranked by what it does to performance."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitproof.drift.changes import described
from fitproof.drift.columns import LOW, MISSING, PREDICTED_CLASS, Column
from fitproof.drift.detection import Kind, Tests, run_tests
from fitproof.drift.distances import distances
from fitproof.drift.histograms import total
from fitproof.drift.novelty import novelty
from fitproof.drift.sentences import ADVICE, BROKEN, FAULTS
from fitproof.engine.standing import in_sentence
from fitproof.monitoring.judgement.effects import Effect, effect_of
from fitproof.monitoring.judgement.faults import emptied, faults
from fitproof.monitoring.judgement.joint import joint_shifts
from fitproof.monitoring.judgement.record import FEWEST_ROWS
from fitproof.monitoring.judgement.standing import HARM, Standing, remark
from fitproof.monitoring.judgement.timeline import PASSED, Timeline, stretches
from fitproof.monitoring.judgement.triage import triaged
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
_VALUES = _ALIKE[-2] + _ALIKE[-1]
_OUTSIDE = 1.0  # Cohen's h of the rows outside the reference: from none to about a quarter
_SLIGHT = 0.3  # standard deviations
_HARMLESS = "Nothing needs doing unless performance drops."


@dataclass(frozen=True, eq=False)
class _Watch:
    """One column's tests, with marks for each period."""

    at: int
    column: Column
    tests: Tests
    faulty: Array  # its values show a fault in the data
    sudden: Array

    @property
    def flagged(self) -> Array:
        return np.any([test.flagged for test in self.tests.values()], axis=0)


def data_alerts(timeline: Timeline, standing: Standing, decisions_shifted: bool) -> Evidence:
    watches = list(_watches(timeline))
    flags = np.array([watch.flagged for watch in watches])
    roles = np.array([watch.column.role for watch in watches])
    inputs, outputs = flags[roles == "feature"], flags[roles == "prediction"]
    findings: list[Finding] = []
    for watch in watches:
        if not (decisions_shifted and watch.column.name == PREDICTED_CLASS):  # that is told already
            findings += _alerts(timeline, standing, watch, _risky(watch, inputs, outputs))
    checks = [_check(timeline, code, findings) for code in ADVICE]
    joint = joint_shifts(timeline, standing, flags)
    details = {"columns": _map(timeline, [watch.tests for watch in watches], flags)}
    findings = triaged(findings + joint.findings)
    return Evidence(findings, checks + joint.checks, details)


def _risky(watch: _Watch, inputs: Array, outputs: Array) -> Array:
    """The periods in which a change could hurt. `inputs` and `outputs` are those columns' flags."""
    if watch.column.role == "prediction":
        # Predictions that move while no input does come from another model.
        return watch.sudden | (~inputs.any(0) & (len(inputs) > 0))
    outside = watch.tests["unseen"].size >= _OUTSIDE
    signs = np.sum([watch.sudden, outside, outputs.any(0)], axis=0)
    return (signs >= 2) & (watch.column.role == "feature")


def _watches(timeline: Timeline) -> Iterator[_Watch]:
    reference, periods = timeline.reference, timeline.periods
    usual, seen = ([p.histograms for p in side] for side in (reference.periods, periods))
    alpha = timeline.alpha("columns") / len(reference.columns)
    tested = run_tests(reference.columns, usual, seen, alpha)
    for period, part in timeline.same_parts.items():
        again = run_tests(reference.columns, part, [seen[period]], alpha[[period]])
        for tests, own in zip(tested, again, strict=True):
            tests.update({kind: tests[kind].spliced(period, own.get(kind)) for kind in tests})
    # Few rows, or part of a period that has no match in the reference, show only plain faults.
    fair = np.array([p.rows >= FEWEST_ROWS for p in periods])
    fair &= [not p.partial or at in timeline.same_parts for at, p in enumerate(periods)]
    for at, (column, tests) in enumerate(zip(reference.columns, tested, strict=True)):
        before, after = ([period[at] for period in side] for side in (usual, seen))
        new = novelty(column, before, after)
        for period, part in timeline.same_parts.items():
            own_part = novelty(column, [each[at] for each in part], [after[period]])
            new.sudden[period] &= own_part.sudden[0]
            new.broken[period] &= own_part.broken[0]
        _flag_largest(tests, new.sudden if column.role == "prediction" else new.broken, alpha)
        trusted = fair
        if column.role == "target":
            del tests["missing"]  # an empty outcome is a late label
            trusted = fair & [period.lopsided is None for period in periods]
        for kind in tests.keys() & set(_VALUES):
            tests[kind].flagged[~trusted] = False
        yield _Watch(
            at, column, tests, new.broken | faults(column, tests, before, after), new.sudden
        )


def _flag_largest(tests: Tests, novel: Array, alpha: Array) -> None:
    """A period unlike any other is a change, however much the reference's own periods vary."""
    for period in np.flatnonzero(novel):
        candidates = (tests[kind] for kind in _VALUES if kind in tests)
        test = max(candidates, key=lambda own: (own.flagged[period], abs(own.size[period])))
        test.flagged[period] |= test.p[period] < alpha[period]


def _check(timeline: Timeline, code: str, findings: list[Finding]) -> Check:
    if any(found.code == code for found in findings):
        return Check(code, "flagged")
    if code == "target-drift" and not any(period.labelled for period in timeline.periods):
        return Check(code, "skipped", "production has no labels")
    of_features = not ("prediction" in code or "target" in code)
    if of_features and timeline.reference.columns[0].role != "feature":
        return Check(code, "skipped", "there are no features to watch")
    return Check(code, "passed")


def _alerts(
    timeline: Timeline, standing: Standing, watch: _Watch, risky: Array
) -> Iterator[Finding]:
    """An alert is a fault, a change while the model does worse, or a risk that labels leave open.

    Any other change is minor.
    """
    tests = watch.tests
    for alike in _ALIKE:
        kinds = [kind for kind in alike if kind in tests and tests[kind].flagged.any()]
        if not kinds:
            continue
        flags = np.any([tests[kind].flagged for kind in kinds], axis=0)
        sizes = np.max([np.abs(tests[kind].size) for kind in kinds], axis=0)
        faulty = watch.faulty if kinds[0] in _VALUES else flags
        if kinds == ["missing"]:
            faulty = emptied(tests)
        held = bool(standing.held(flags, sizes)[flags][-1])
        minor = _alert(timeline, watch, kinds, flags, remark(held), held)
        clear = minor.evidence["clear"]
        gain = timeline.metrics[0].advantage(minor.evidence["effect"]) if clear else 0
        risks = flags & (risky | (gain < -HARM * timeline.margin))
        grave = (flags & faulty) | (risks & ~standing.held(risks, sizes))
        if gain <= 0:
            grave |= standing.worse(flags & ((sizes >= _SLIGHT) | clear))
        yield _alert(timeline, watch, kinds, grave) if grave.any() else minor


def _alert(
    timeline: Timeline,
    watch: _Watch,
    kinds: list[Kind],
    flags: Array,
    minor: str | None = None,
    held: bool = True,
) -> Finding:
    """The latest stretch of a change. `minor` is the advice, where it is only a remark."""
    reference, column, tests = timeline.reference, watch.column, watch.tests
    stretch = stretches(flags)[-1]
    stories = {t: _story(tests, kinds, t) for t in reversed(stretch) if flags[t]}
    story = Counter(stories.values()).most_common(1)[0][0]
    telling = [t for t, own in stories.items() if own == story]
    seen = total([timeline.periods[t].histograms[watch.at] for t in telling])
    kind, usual = story[0], reference.totals[watch.at]
    change = described(column, kind, tests[kind], telling[0], usual, seen)
    # The reference has no rows that could stand in for unseen values.
    effect = Effect() if kind == "unseen" else effect_of(timeline, watch.at, seen)
    sentence, faulty = change.sentence, bool(kind in FAULTS or watch.faulty[telling[0]])
    if len(telling) < 0.75 * len(stretch):
        sentence += f" (in {len(telling)} of those {len(stretch)} periods)"
    if column.name == reference.like.columns.get("unit") and kind == "unseen":
        minor, held, sentence = _HARMLESS, True, f"{sentence}. New units are expected"
    elif not reference.matters(column):
        minor, held, sentence = _HARMLESS, True, f"{sentence}. The model does not read it"
    elif column.name in reference.calendar and kind not in FAULTS:
        minor, held, sentence = _HARMLESS, True, f"{sentence}. It follows the calendar"
    elif effect.clear:
        metric, moved = timeline.metrics[0], number(effect.size, signed=True, digits=2)
        sentence += f". This alone would move {in_sentence(metric)} by about {moved}"
    if change.code not in BROKEN and timeline.has_passed(flags):
        minor = PASSED
    return timeline.alert(
        change.code,
        flags,
        sentence,
        minor or _advice(timeline, change.code, stretch, faulty),
        columns=[column.name],
        severity="error" if change.code in BROKEN else "warning",
        minor=bool(minor),
        unconfirmed=bool(flags[-1] and not held),
        fault=faulty,
        effect=effect.size,
        clear=effect.clear,
        size=change.size,
        p=change.p,
    )


def _advice(timeline: Timeline, code: str, stretch: range, faulty: bool) -> str:
    if "prediction" in code and timeline.reference.reads:  # the same model made them all
        return "The model is the same, so look at its inputs."
    if code == "drift" and faulty:
        return "Check the step that produces this column, for a default value or another unit."
    if code == "drift" and timeline.periods[stretch[-1]].basis == "observed":
        return "If the change is real and lasting, train on such rows too."
    return ADVICE[code]


def _story(tests: Tests, kinds: list[Kind], period: int) -> tuple[Kind, bool, int]:
    """A period's largest change: its kind, its direction and its bin."""
    kind = max(
        kinds,
        key=lambda k: (
            tests[k].flagged[period],
            k == "pile" and tests[k].flagged[period],
            abs(tests[k].size[period]),
        ),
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
