"""What changed in the data, ranked by what it does to performance."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitproof.data.content.traits import FAR, UNFAMILIAR, USUAL
from fitproof.drift.changes import ADVICE, BROKEN, FAULTS, described, role_of
from fitproof.drift.columns import FIRST, HIGH, LOW, MISSING, NEW, PREDICTED_CLASS, RARE, Column
from fitproof.drift.detection import Kind, Tests, run_tests
from fitproof.drift.distances import distances, novelty
from fitproof.drift.histograms import Histogram, total
from fitproof.engine.standing import in_sentence
from fitproof.errors import InputError
from fitproof.monitoring.judgement.guards import HARM, Standing, remark
from fitproof.monitoring.judgement.joint import joint_shifts
from fitproof.monitoring.judgement.record import FEWEST_ROWS
from fitproof.monitoring.judgement.timeline import PASSED, Timeline, stretches
from fitproof.monitoring.judgement.triage import triaged
from fitproof.results.findings import Check, DetailTable, Evidence, Finding
from fitproof.results.phrases import number
from fitproof.stats.arrays import divide
from fitproof.stats.points import point_values
from fitproof.stats.rows import Array, Groups
from fitproof.unlabelled.expectation import realised_values

COLUMNS = DetailTable(
    "columns",
    dict.fromkeys(("column", "role", "period"), pl.String)
    | {"size": pl.Float64, "p": pl.Float64, "alert": pl.Boolean}
    | dict.fromkeys(("ks", "chi_square", "kl", "jensen_shannon", "psi"), pl.Float64),
)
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
_EMPTY = 0.4  # Cohen's h: from none to 4% of cells, or from 10% to 25%
_VARIED, _STUCK = 0.03, 0.02  # rows without the commonest value, and the share of them left
_REPLACED, _GARBLED = 0.05, 0.2  # of rows
_MOST_ROWS, _PARTS, _STRETCHES = 10_000, 8, 40
_CLEAR, _NOTABLE = 3, 0.005  # standard errors, and a share of the reference's value
_MOST_OUTSIDE = 0.1  # beyond this share of rows, the reference cannot stand in for production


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
    table = COLUMNS.of(_map(timeline, [watch.tests for watch in watches], flags))
    findings = triaged(findings + joint.findings)
    return Evidence(findings, checks + joint.checks) + table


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
        for tests, in_part in zip(tested, again, strict=True):
            tests.update({kind: tests[kind].spliced(period, in_part.get(kind)) for kind in tests})
    # Few rows, or part of a period that has no match in the reference, show only plain faults.
    fair = np.array([p.rows >= FEWEST_ROWS for p in periods])
    fair &= [not p.partial or at in timeline.same_parts for at, p in enumerate(periods)]
    for at, (column, tests) in enumerate(zip(reference.columns, tested, strict=True)):
        before, after = ([period[at] for period in side] for side in (usual, seen))
        new = novelty(column, before, after)
        for period, part in timeline.same_parts.items():
            novel = novelty(column, [each[at] for each in part], [after[period]])
            new.sudden[period] &= novel.sudden[0]
            new.broken[period] &= novel.broken[0]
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
        test = max(candidates, key=lambda each: (each.flagged[period], abs(each.size[period])))
        test.flagged[period] |= test.p[period] < alpha[period]


def _check(timeline: Timeline, code: str, findings: list[Finding]) -> Check:
    if any(finding.code == code for finding in findings):
        return Check(code, "flagged")
    role = role_of(code)
    if role == "target" and not any(period.labelled for period in timeline.periods):
        return Check(code, "skipped", "production has no labels")
    if not any(column.role == role for column in timeline.reference.columns):
        lacking = "are no features" if role == "feature" else "is no single outcome"
        return Check(code, "skipped", f"there {lacking} to watch")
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
    telling = [t for t, each in stories.items() if each == story]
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
    if role_of(code) == "prediction" and timeline.reference.reads:  # the same model made them all
        return "The model is the same, so look at its inputs."
    if code == "drift" and faulty:
        return "Check the step that produces this column, for a default value or another unit."
    if code == "drift" and timeline.periods[stretch[-1]].fully_labelled:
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
    for at, (column, each) in enumerate(zip(columns, tests, strict=True)):
        usual, seen = timeline.reference.totals[at], [period.histograms[at] for period in periods]
        start = LOW if column.role == "target" else MISSING
        cells.append(
            {
                "size": np.max([np.abs(test.size) for test in each.values()], axis=0),
                "p": np.min([test.p for test in each.values()], axis=0),
                "alert": flags[at],
                **distances(usual, seen, start, column.edges is not None),
            }
        )
    names = {
        "column": [column.name for column in columns for _ in periods],
        "role": [column.role for column in columns for _ in periods],
        "period": timeline.labels * len(columns),
    }
    numbers = {name: np.concatenate([each[name] for each in cells]) for name in cells[0]}
    return pl.DataFrame(names | numbers, nan_to_null=True)


def faults(column: Column, tests: Tests, usual: list[Histogram], seen: list[Histogram]) -> Array:
    """The periods in which the column's values are stuck, garbled, respelt or far out of range."""
    marks = tests["pile"].flagged.copy()
    if (varied := min(1 - each.shares.max() for each in usual)) >= _VARIED:
        marks |= np.array([1 - each.shares[FIRST:RARE].max() <= _STUCK * varied for each in seen])
    if column.categories in ([USUAL, UNFAMILIAR], [USUAL, FAR]):
        strange = np.array([each.shares[FIRST + 1] for each in seen])
        marks |= (strange >= _GARBLED) & tests["share"].flagged if "share" in tests else False
    for at in np.flatnonzero(tests["unseen"].flagged & (column.role != "target")):
        if column.edges is None:
            marks[at] |= _is_respelt(column, seen[at]) or _is_replaced(usual, seen[at])
        else:
            marks[at] |= _is_far(column.edges, seen[at])
    return marks


def emptied(tests: Tests) -> Array:
    return tests["missing"].size >= _EMPTY


def _is_far(edges: Array, seen: Histogram) -> bool:
    """Beyond the reference's range by more than its width, as a placeholder such as -999 is."""
    width = np.ptp(edges)
    return bool(seen.extremes[0] < edges[0] - width or seen.extremes[1] > edges[-1] + width)


def _is_respelt(column: Column, seen: Histogram) -> bool:
    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, text.casefold()))

    known = set(map(letters, column.categories))
    respelt = sum(count for value, count in seen.examples.items() if letters(value) in known)
    return 2 * respelt > sum(seen.examples.values())


def _is_replaced(usual: list[Histogram], seen: Histogram) -> bool:
    """New categories have come, and ones that every period of the reference had are gone."""
    lost = np.min([each.shares for each in usual], axis=0)[seen.counts == 0].sum()
    return bool(min(lost, seen.shares[NEW]) >= _REPLACED)


@dataclass(frozen=True)
class Effect:
    size: float | None = None
    clear: bool = False  # it shows throughout the reference, and is large enough to mention


def effect_of(timeline: Timeline, at: int, seen: Histogram) -> Effect:
    """How the primary metric moves when the reference is reweighted to this column's new shape."""
    reference, column = timeline.reference, timeline.reference.columns[at]
    # Reweighting by a prediction or an outcome would take for granted that the model still works.
    if column.role != "feature" or not reference.matters(column):
        return Effect()
    if seen.shares[column.unseen].sum() > _MOST_OUTSIDE:
        return Effect()
    sample = reference.sample.take(slice(None, None, 1 + len(reference.sample) // _MOST_ROWS))
    counts, have = seen.counts.copy(), np.bincount(sample.codes[at], sample.mass, len(seen.counts))
    if column.edges is not None and have[FIRST:].any():  # the nearest range stands in
        np.add.at(counts, FIRST + np.flatnonzero(have[FIRST:])[[0, -1]], counts[[LOW, HIGH]])
    ratio = np.nan_to_num(divide(counts, have))[sample.codes[at]]
    if not ratio.any():
        return Effect()
    sides = sample.rows, replace(sample.rows, weight=sample.mass * ratio / ratio.mean())
    parts = Groups(np.arange(len(sample)) * _STRETCHES // len(sample) % _PARTS, ("",) * _PARTS)
    metrics = timeline.metrics[:1]
    try:
        before, after = (
            np.append(realised_values(metrics, rows), point_values(metrics, rows, parts))
            for rows in sides
        )
    except InputError:  # the user's own metric takes no weights
        return Effect()
    whole, *by_part = after - before
    if not np.isfinite(whole):
        return Effect()
    defined = [change for change in by_part if np.isfinite(change)]
    error = np.std(defined, ddof=1) / np.sqrt(len(defined)) if len(defined) > 2 else np.nan
    steady = bool(abs(sum(defined)) > _CLEAR * error * len(defined))
    return Effect(float(whole), steady and bool(abs(whole) >= _NOTABLE * abs(before[0])))
