"""What changed in the data, ranked by what it does to performance."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitproof.data.content.traits import FAR, UNFAMILIAR, USUAL
from fitproof.drift.changes import ADVICE, FAULTS, Change, in_ranges
from fitproof.drift.columns import FIRST, HIGH, LOW, NEW, PREDICTED_CLASS, RARE, Column
from fitproof.drift.detection import Kind, Tests, run_tests
from fitproof.drift.distances import distances, novelty
from fitproof.drift.histograms import Histogram, total
from fitproof.engine.evaluation import Row
from fitproof.engine.standing import in_sentence
from fitproof.errors import InputError
from fitproof.monitoring.judgement.guards import HARM
from fitproof.monitoring.judgement.joint import JOINT, joint_shifts
from fitproof.monitoring.judgement.record import FEWEST_ROWS
from fitproof.monitoring.judgement.timeline import Timeline, stretches
from fitproof.monitoring.judgement.triage import DataAlert, Standing, triaged
from fitproof.monitoring.reference import Reference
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
# Each column's shares of its `ranges`, in the reference (no period) and in production's periods.
DISTRIBUTIONS = DetailTable(
    "distributions",
    {"column": pl.String, "period": pl.String}
    | {"ranges": pl.List(pl.String), "shares": pl.List(pl.Float64)},
)
_DRAWN_COLUMNS, _FEWEST_MAPPED, _MAPPED_CELLS, MAPPED_PERIODS = 100, 8, 400, 60
_SHAPES: tuple[Kind, ...] = ("pile", "level", "spread", "share")
_VALUES: tuple[Kind, ...] = ("unseen", *_SHAPES)
_ALIKE: tuple[tuple[Kind, ...], ...] = (("absent",), ("type",), ("missing",), ("unseen",), _SHAPES)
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
    alerts: list[DataAlert] = []
    for watch in watches:
        if not (decisions_shifted and watch.column.name == PREDICTED_CLASS):  # that is told already
            alerts += _alerts(timeline, standing, watch, _risky(watch, inputs, outputs))
    alerts += joint_shifts(timeline, standing, flags) if len(inputs) else []
    checks = list(_checks(timeline, {alert.code for alert in alerts}))
    findings, cells = triaged(alerts), _map(timeline, watches)
    distributions = DISTRIBUTIONS.of(_distributions(timeline, findings, cells))
    return Evidence(findings, checks) + COLUMNS.of(cells) + distributions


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
            for kind, test in tests.items():
                result = in_part[kind].at(0) if kind in in_part else (0, 1, False, 0)
                for field, value in zip(test, result, strict=True):
                    field[period] = value
    # Few rows, or part of a period that has no match in the reference, show only plain faults.
    fair = np.array([p.rows >= FEWEST_ROWS for p in periods])
    fair &= [not p.partial or at in timeline.same_parts for at, p in enumerate(periods)]
    for at, (column, tests) in enumerate(zip(reference.columns, tested, strict=True)):
        before, after = ([period[at] for period in side] for side in (usual, seen))
        novel = novelty(column, before, after)
        for period, part in timeline.same_parts.items():
            novel[:, [period]] &= novelty(column, [each[at] for each in part], [after[period]])
        sudden, broken = novel
        _flag_largest(tests, sudden if column.role == "prediction" else broken, alpha)
        trusted = fair
        if column.role == "target":
            del tests["missing"]  # an empty outcome is a late label
            trusted = fair & [period.lopsided is None for period in periods]
        for kind in tests.keys() & set(_VALUES):
            tests[kind].flagged[~trusted] = False
        yield _Watch(at, column, tests, broken | _faults(column, tests, before, after), sudden)


def _flag_largest(tests: Tests, novel: Array, alpha: Array) -> None:
    """A period unlike any other is a change, however much the reference's own periods vary."""
    for period in np.flatnonzero(novel):
        candidates = (tests[kind] for kind in _VALUES if kind in tests)
        test = max(candidates, key=lambda each: (each.flagged[period], abs(each.size[period])))
        test.flagged[period] |= test.p[period] < alpha[period]


def _checks(timeline: Timeline, raised: set[str]) -> Iterator[Check]:
    roles = {column.role for column in timeline.reference.columns}
    codes = [(role, code) for role in ADVICE for code in ADVICE[role]]
    for role, code in [*codes, ("feature", JOINT)]:
        if code in raised:
            yield Check(code, "flagged")
        elif role == "target" and not any(period.labelled for period in timeline.periods):
            yield Check(code, "skipped", "production has no labels")
        elif role not in roles:
            lacking = "are no features" if role == "feature" else "is no single outcome"
            yield Check(code, "skipped", f"there {lacking} to watch")
        else:
            yield Check(code, "passed")


def _alerts(
    timeline: Timeline, standing: Standing, watch: _Watch, risky: Array
) -> Iterator[DataAlert]:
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
            faulty = tests["missing"].size >= _EMPTY
        alert = _alert(timeline, watch, kinds, flags, sizes)
        gain = timeline.metrics[0].advantage(alert.effect or 0) if alert.clear else 0
        risks = flags & (risky | (gain < -HARM * timeline.margin))
        grave = (flags & faulty) | standing.uncleared(risks, sizes)
        if gain <= 0:
            grave |= standing.worse(flags & ((sizes >= _SLIGHT) | alert.clear))
        if grave.any() and (grave != flags).any():
            alert = _alert(timeline, watch, kinds, grave, sizes)
        yield standing.settled(alert, grave.any())


def _alert(
    timeline: Timeline, watch: _Watch, kinds: list[Kind], flags: Array, sizes: Array
) -> DataAlert:
    """It tells of the latest stretch of a change."""
    reference, column, tests = timeline.reference, watch.column, watch.tests
    stretch = stretches(flags)[-1]
    stories = {t: _story(tests, kinds, t) for t in reversed(stretch) if flags[t]}
    story = Counter(stories.values()).most_common(1)[0][0]
    alike = [t for t, each in stories.items() if each == story]
    seen = total([timeline.periods[t].histograms[watch.at] for t in alike])
    kind = story[0]
    change = Change(column, kind, tests[kind].at(alike[0]), reference.totals[watch.at], seen)
    # The reference has no rows that could stand in for unseen values.
    effect, clear = (None, False) if kind == "unseen" else _effect(timeline, watch.at, seen)
    sentence, fault = change.sentence, bool(kind in FAULTS or watch.faulty[alike[0]])
    if len(alike) < 0.75 * len(stretch):
        sentence += f" (in {len(alike)} of those {len(stretch)} periods)"
    advice = _advice(timeline, change, stretch, fault)
    if excuse := _excuse(timeline.reference, change):
        sentence, advice = f"{sentence}. {excuse}", _HARMLESS
    elif clear:
        metric, moved = timeline.metrics[0], number(effect, signed=True, digits=2)
        sentence += f". This alone would move {in_sentence(metric)} by about {moved}"
    described = change.code, [column.name], flags, sentence, advice, change.size, sizes
    return DataAlert(timeline, *described, column.role, fault, effect, clear, bool(excuse))


def _excuse(reference: Reference, change: Change) -> str | None:
    """Why a change is harmless, whatever its size."""
    name = change.column.name
    if name == reference.like.columns.get("unit") and change.kind == "unseen":
        return "New ones are expected"
    if not reference.matters(change.column):
        return "The model does not read it"
    if name in reference.calendar and change.kind not in FAULTS:
        return "It follows the calendar"
    return None


def _advice(timeline: Timeline, change: Change, stretch: range, fault: bool) -> str:
    role, code = change.column.role, change.code
    if role == "prediction" and timeline.reference.reads:  # the same model made them all
        return "The model is the same, so look at its inputs."
    if code == "drift" and fault:
        return "Check the step that produces this column, for a default value or another unit."
    if code == "drift" and timeline.periods[stretch[-1]].fully_labelled:
        return "If the change is real and lasting, train on such rows too."
    return ADVICE[role][code]


def _story(tests: Tests, kinds: list[Kind], period: int) -> tuple[Kind, bool, int]:
    """A period's largest change: its kind, its direction and its bin."""
    now = {kind: tests[kind].at(period) for kind in kinds}
    flagged = [kind for kind in kinds if now[kind].flagged]
    kind = max(flagged, key=lambda each: (each == "pile", abs(now[each].size)))
    return kind, bool(now[kind].size > 0), int(now[kind].bins)


def _map(timeline: Timeline, watches: list[_Watch]) -> pl.DataFrame:
    """A row for each column in each period."""
    cells, periods = [], timeline.periods
    for watch in watches:
        column, seen = watch.column, [period.histograms[watch.at] for period in periods]
        cells.append(
            {
                "column": [column.name] * len(periods),
                "role": [column.role] * len(periods),
                "period": timeline.labels,
                "size": np.max([np.abs(test.size) for test in watch.tests.values()], axis=0),
                "p": np.min([test.p for test in watch.tests.values()], axis=0),
                "alert": watch.flagged,
                **distances(column, timeline.reference.totals[watch.at], seen),
            }
        )
    stacked = {name: np.concatenate([each[name] for each in cells]) for name in cells[0]}
    table = pl.DataFrame(stacked, nan_to_null=True)
    return table.with_columns(pl.when(pl.col("psi").is_not_null()).then(pl.col("size", "p")))


def _distributions(
    timeline: Timeline, findings: list[Finding], cells: pl.DataFrame
) -> Iterator[Row]:
    """Of the columns that changed most: the first in all the latest periods, the rest in one."""
    reference, cells = timeline.reference, cells.drop_nulls("size")
    periods = {period.label: period for period in timeline.periods}
    cells = cells.sort("alert", "size", descending=True, maintain_order=True)
    largest = dict(cells.filter(pl.col("column").is_first_distinct())["column", "period"].rows())
    ranked = dict.fromkeys([*(name for each in findings for name in each.columns), *largest])
    places = {column.name: at for at, column in enumerate(reference.columns)}
    latest = timeline.labels[-MAPPED_PERIODS:]
    for rank, name in enumerate(list(ranked)[:_DRAWN_COLUMNS]):
        at, mapped = places[name], rank < max(_FEWEST_MAPPED, _MAPPED_CELLS // len(latest))
        labels = [p for p in periods if p == largest[name] or (mapped and p in latest)]
        seen = [periods[label].histograms[at] for label in labels]
        ranges, shares = in_ranges(reference.columns[at], reference.totals[at], seen)
        for label, row in zip([None, *labels], shares.round(4).tolist(), strict=True):
            if any(row):
                names = None if label else ranges
                yield {"column": name, "period": label, "ranges": names, "shares": row}


def _faults(column: Column, tests: Tests, usual: list[Histogram], seen: list[Histogram]) -> Array:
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


def _effect(timeline: Timeline, at: int, seen: Histogram) -> tuple[float | None, bool]:
    """How the primary metric moves when the reference is reweighted to this column's new shape,
    and whether that shows throughout the reference and is large enough to mention."""
    reference, column = timeline.reference, timeline.reference.columns[at]
    # Reweighting by a prediction or an outcome would take for granted that the model still works.
    is_input = column.role == "feature" and reference.matters(column)
    if not is_input or seen.shares[column.unseen].sum() > _MOST_OUTSIDE:
        return None, False
    sample = reference.sample.take(slice(None, None, 1 + len(reference.sample) // _MOST_ROWS))
    counts, have = seen.counts.copy(), np.bincount(sample.codes[at], sample.mass, len(seen.counts))
    if column.edges is not None and have[FIRST:].any():  # the nearest range stands in
        np.add.at(counts, FIRST + np.flatnonzero(have[FIRST:])[[0, -1]], counts[[LOW, HIGH]])
    ratio = np.nan_to_num(divide(counts, have))[sample.codes[at]]
    if not ratio.any():
        return None, False
    sides = sample.rows, replace(sample.rows, weight=sample.mass * ratio / ratio.mean())
    parts = Groups(np.arange(len(sample)) * _STRETCHES // len(sample) % _PARTS, ("",) * _PARTS)
    metrics = timeline.metrics[:1]
    try:
        before, after = (
            np.append(realised_values(metrics, rows), point_values(metrics, rows, parts))
            for rows in sides
        )
    except InputError:  # the user's own metric takes no weights
        return None, False
    whole, *by_part = after - before
    if not np.isfinite(whole):
        return None, False
    defined = [change for change in by_part if np.isfinite(change)]
    error = np.std(defined, ddof=1) / np.sqrt(len(defined)) if len(defined) > 2 else np.nan
    steady = bool(abs(sum(defined)) > _CLEAR * error * len(defined))
    return float(whole), steady and bool(abs(whole) >= _NOTABLE * abs(before[0]))
