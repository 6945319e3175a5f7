"""Dealing rows into the parts of a split, and finding related rows on both sides of one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from fitproof.data.cells import FEW_VALUES, Cells
from fitproof.data.encoding.context import Context
from fitproof.data.roles import Roles
from fitproof.data.roles.binding import bind
from fitproof.data.roles.inference import infer_target, infer_time
from fitproof.data.units import unit_of_outcomes
from fitproof.errors import InputError
from fitproof.io.table import Table
from fitproof.options import mention
from fitproof.results.findings import DetailTable, Evidence, Finding, Severity
from fitproof.results.phrases import counted, percent, quoted, some
from fitproof.stats.arrays import distinct, scramble
from fitproof.stats.binning import quantile_cuts
from fitproof.stats.rows import Array, Groups

Method: TypeAlias = Literal["random", "stratified", "unit", "time"]
Parts: TypeAlias = dict[str, Array]  # the rows of each

PARTS = DetailTable(
    "parts",
    {
        "part": pl.String,
        "rows": pl.Int64,
        "share": pl.Float64,
        "units": pl.Int64,
        "first": pl.String,
        "last": pl.String,
        "file": pl.String,
    },
)
PART_CLASSES = DetailTable("part_classes", {"class": pl.String}, open_ended=True)  # and each part

_ROLES = {"time": "time", "unit": "unit", "stratified": "target"}  # by method, in order of choice
_MOST_SHOWN = 11
_MANY_DAYS = 50  # with as many, keeping each whole hardly changes the shares
_FEW_MOVED = 0.05  # the share of rows that may go to a later part to stay with their unit


@dataclass(frozen=True, eq=False)
class Population:
    """The rows to be split. Outcomes may be empty, and no class needs to be the positive one."""

    cells: Cells
    columns: dict[str, str]
    unit: Array | None
    time: Array | None
    outcome: Array | Groups | None
    zone: str
    ignored: tuple[str, ...]

    @classmethod
    def of(cls, table: Table, roles: Roles, method: Method | None) -> "Population":
        """The time is inferred, unless the user has chosen another way to deal."""
        table, layout, _ = bind(table, roles)
        table.prefetch(table.columns)
        cells = Cells(table, roles.drop_missing)
        if "target" not in layout.roles:
            infer_target(cells, layout)
        timed = method == "time" if method else "unit" not in layout.roles
        if timed and "time" not in layout.roles:
            infer_time(cells, layout, needed=method == "time")
        context = Context(cells, layout, roles).fields()
        outcome: Array | Groups | None = None
        if target := layout.roles.get("target"):
            measured = table.kind(target) == "number" and cells.has_more_values(target, FEW_VALUES)
            outcome = cells.numbers(target) if measured else cells.labels(target)
        unit, time = context.get("unit"), context["time"]
        return cls(cells, layout.roles, unit, time, outcome, context["zone"], layout.ignore)

    @property
    def method(self) -> Any:
        at_once = self.time is not None and not np.ptp(self.time)
        usable = self.columns.keys() - ({"time"} if at_once else set())
        return next((method for method, role in _ROLES.items() if role in usable), "random")

    def how(self, method: Method) -> str:
        if method == "random":
            return "at random"
        verb = "stratified " if method == "stratified" else ""
        return f"{verb}by {quoted(self.columns[_ROLES[method]])}"


def deal(population: Population, method: Method, shares: Mapping[str, float], seed: int) -> Parts:
    """The order comes from a hash, so a seed gives the same parts with any version of NumPy."""
    if method != "random" and _ROLES[method] not in population.columns:
        raise InputError(f"--method {method} needs a column. Add --{_ROLES[method]}.")
    ends = np.cumsum(list(shares.values()))
    cuts, by = ends[:-1] / ends[-1], {"time": population.time, "unit": population.unit}.get(method)
    keys = np.arange(len(population.cells)) if by is None else by
    if method == "time":
        part = _in_time(keys, population, cuts)
    elif method == "stratified":
        part = _stratified(scramble(keys, seed), population.outcome, cuts)
    else:
        part = _cut(scramble(keys, seed), cuts)
    parts = {name: np.flatnonzero(part == at) for at, name in enumerate(shares)}
    if empty := [name for name, rows in parts.items() if not len(rows)]:
        what = counted(len(distinct(keys)), "row" if by is None else method)
        raise InputError(
            f"Splitting {what} {population.how(method)} leaves the {empty[0]} part empty. "
            "Give more data, other --shares or another --method."
        )
    return parts


def _cut(keys: Array, cuts: Array, draws: Array | None = None) -> Array:
    """How many `cuts`, as shares of the rows in the order of their keys, each row lies beyond.

    Equal keys go where their middle does, unless there are `draws` to put them in order.
    """
    part, at = np.zeros(len(keys), np.int8), (cuts * len(keys)).astype(int)
    for cut, border in zip(cuts, np.partition(keys, at)[at], strict=True):
        tied = np.flatnonzero(keys == border)
        within = len(tied) / 2 if draws is None else draws[tied].argsort().argsort() + 0.5
        part += keys > border
        part[tied] += (np.count_nonzero(keys < border) + within) / len(keys) > cut
    return part


def _stratified(draws: Array, outcome: Any, cuts: Array) -> Array:
    """Cut each class alike, or each tenth of a measurement. Empty outcomes are a stratum too."""
    if isinstance(outcome, Groups):
        strata = Groups(outcome.codes.astype(np.int32) + 1, ("", *outcome.labels))
    else:
        known = ~np.isnan(outcome)
        tenth = np.digitize(outcome, quantile_cuts(outcome[known], 10)) + 1
        strata = Groups(tenth * known, ("",) * 11)
    place = np.empty(len(draws))
    for members in strata.members:
        rows = np.arange(len(draws)) if isinstance(members, slice) else members
        place[rows[draws[rows].argsort()]] = (np.arange(len(rows)) + 0.5) / len(rows)
    return _cut(place, cuts, draws)


def _in_time(time: Array, population: Population, cuts: Array) -> Array:
    """Days stay whole where there are many, and so do units where few of them span a cut."""
    if time.dtype.kind == "M":
        local = pl.Series(time).dt.replace_time_zone("UTC").dt.convert_time_zone(population.zone)
        days = local.dt.date().to_physical()
        time = days.to_numpy() if days.n_unique() >= _MANY_DAYS else time
    part = _cut(time, cuts)
    if population.unit is None:
        return part
    rows = pl.DataFrame({"part": part, "unit": population.unit})
    latest = rows.select(pl.col("part").max().over("unit")).to_series().to_numpy()
    return latest if np.mean(latest != part) <= _FEW_MOVED else part


def describe_parts(
    population: Population, method: Method, parts: Parts, files: Mapping[str, str]
) -> Evidence:
    """What each part holds, and what may flatter a score on it."""
    facts = (_facts(population, name, rows) | {"file": files[name]} for name, rows in parts.items())
    evidence = PARTS.of(facts) + _mixing(population, method, parts)
    if isinstance(population.outcome, Groups):
        evidence += _classes(population.outcome, parts, population.columns["target"])
    return evidence


def _facts(population: Population, name: str, rows: Array) -> dict[str, Any]:
    facts = {"part": name, "rows": len(rows), "share": len(rows) / len(population.cells)}
    if population.unit is not None:
        facts["units"] = pl.Series(population.unit[rows]).n_unique()
    if population.time is not None:
        times = population.time[rows]
        facts |= {"first": moment(times.min()), "last": moment(times.max())}
    return facts


def moment(time: Any) -> str:
    """A time as short as it can be written."""
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time, "auto")).replace("T", " ")
    return f"{time:.15g}"


def _mixing(population: Population, method: Method, parts: Parts) -> Evidence:
    cells, columns, unit = population.cells, population.columns, population.unit
    table, evidence = cells.table, Evidence()
    free = [c for c in table.columns if c not in (*columns.values(), *population.ignored)]
    if method != "time":
        varied = (c for c in free if table.kind(c) == "time" and cells.has_more_values(c, 1))
        timed = population.time is not None and np.ptp(population.time)
        column = columns["time"] if timed else next(varied, None)
        remedy = f"If the model will predict later rows, split by {mention('time', column)}."
        evidence += mixed_times(column, remedy, aside=method == "unit" and not timed)
    if unit is not None:
        held_out = np.delete(unit, parts["train"])
        share = float(np.isin(held_out, unit[parts["train"]]).mean())
        remedy = f"If the model will meet only new ones, add {mention('method', 'unit')}."
        return evidence + mixed_units(columns["unit"], share, remedy)
    if method == "time":
        return evidence
    outcome = population.outcome
    if isinstance(outcome, Groups):
        outcome = outcome.codes == outcome.codes[0]
    held = [v if cells.kept is None else v[cells.kept] for v in map(table.feature, free)]
    return evidence + mixed_units(unit_of_outcomes(held, outcome))


def _classes(outcome: Groups, parts: Parts, column: str) -> Evidence:
    code, size = "class-absent", len(outcome)
    counts = {
        name: np.bincount(outcome.codes[values].astype(np.intp) + 1, minlength=size + 1)[1:]
        for name, values in parts.items()
    }
    findings = [
        Finding(
            code,
            "warning",
            f"The {name} part has no row whose {quoted(column)} is {some(absent, 'or')}.",
            "Merge rare classes, collect more of them, or use crossval instead of one split.",
            [column],
            headline=f"The {name} part lacks some classes. Merge rare ones, or collect more.",
        )
        for name, values in counts.items()
        if (absent := [outcome.labels[at] for at in np.flatnonzero(values == 0)])
    ]
    shown = np.sort(np.argsort(-sum(counts.values()), kind="stable")[:_MOST_SHOWN])
    shares = pl.DataFrame(
        {"class": [*(outcome.labels[at] for at in shown), counted(size - len(shown), "other")]}
        | {
            name: np.append(values[shown], values.sum() - values[shown].sum()) / len(parts[name])
            for name, values in counts.items()
        }
    )
    return Evidence.checked(code, findings) + PART_CLASSES.of(shares.head(size))


def mixed_times(column: str | None, remedy: str, aside: bool) -> Evidence:
    """Flag a time that the rows were dealt without regard to, as a mere `aside` or a warning."""
    code = "random-split-on-time"
    if column is None:
        return Evidence.checked(code)
    message = (
        f"The rows were split without regard to their time ({quoted(column)}). A model then learns "
        "from later rows than it is tested on, and may look better than it will be in use."
    )
    headline = f"Scores may look too good. Test on later rows than training, by {quoted(column)}."
    severity: Severity = "info" if aside else "warning"
    finding = Finding(code, severity, message, remedy, [column], headline=headline)
    return Evidence.checked(code, [finding])


def mixed_units(column: str | None, share: float | None = None, remedy: str = "") -> Evidence:
    """Flag any `share` of held-out rows whose unit training saw, or else a unit not known of."""
    code = "random-split-on-units"
    if column is None or share == 0:
        return Evidence.checked(code)
    message = (
        f"{percent(share) if share else 'Some'} of the held-out rows share their {quoted(column)} "
        "with a training row, so a model can score by recognising it."
    )
    remedy = remedy or f"Add {mention('unit', column)}, unless the model will meet no new ones."
    headline = f"Scores may look too good. Never train and test on the same {quoted(column)}."
    facts = {"share": share} if share else {}
    finding = Finding(code, "warning", message, remedy, [column], evidence=facts, headline=headline)
    return Evidence.checked(code, [finding])
