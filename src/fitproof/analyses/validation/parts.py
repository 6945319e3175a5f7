"""Dealing rows into the parts of a split."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from fitproof.analyses.validation.hazards import mixed_times, mixed_units, unnamed_units
from fitproof.data.cells import FEW_VALUES, Cells
from fitproof.data.encoding.context import Context
from fitproof.data.roles import Roles
from fitproof.data.roles.binding import bind
from fitproof.data.roles.inference import infer_target
from fitproof.data.table import Table
from fitproof.errors import InputError
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, quoted, some
from fitproof.stats.arrays import quantiles, scramble
from fitproof.stats.rows import Array, Groups

Method: TypeAlias = Literal["random", "stratified", "unit", "time"]
Parts: TypeAlias = dict[str, Array]  # the rows of each

_ROLES = {"time": "time", "unit": "unit", "stratified": "target"}  # by method, in order of choice
_MOST_SHOWN = 8


@dataclass(frozen=True, eq=False)
class Population:
    """The rows to be split. Outcomes may be empty, and no class needs to be the positive one."""

    cells: Cells
    columns: dict[str, str]
    unit: Array | None
    time: Array | None
    outcome: Array | Groups | None

    @classmethod
    def of(cls, table: Table, roles: Roles) -> "Population":
        table, layout, _ = bind(table, roles)
        table.prefetch(table.columns)
        cells = Cells(table, roles.drop_missing)
        if "target" not in layout.roles:
            infer_target(cells, layout)
        found = Context(cells, layout, roles).fields(None)
        outcome: Array | Groups | None = None
        if target := layout.roles.get("target"):
            measured = table.kind(target) == "number" and cells.has_more_values(target, FEW_VALUES)
            outcome = cells.numbers(target) if measured else cells.labels(target)
        return cls(cells, layout.roles, found.get("unit"), found["time"], outcome)

    @property
    def target(self) -> str | None:
        return self.columns.get("target")

    @property
    def method(self) -> Any:
        return next((method for method, role in _ROLES.items() if role in self.columns), "random")

    def how(self, method: Method) -> str:
        if method == "random":
            return "at random"
        verb = "stratified " * (method == "stratified")
        return f"{verb}by {quoted(self.columns[_ROLES[method]])}"


def deal(population: Population, method: Method, shares: Mapping[str, float], seed: int) -> Parts:
    """The order comes from a hash, so a seed gives the same parts with any version of NumPy."""
    if method != "random" and _ROLES[method] not in population.columns:
        raise InputError(f"--method {method} needs a column. Add --{_ROLES[method]}.")
    rows = len(population.cells)
    if method == "time":
        keys = pl.Series(population.time)
    elif method == "unit" and population.unit is not None:
        keys = pl.Series(scramble(population.unit, seed))
    else:
        keys = pl.Series(scramble(np.arange(rows), seed))
    if method == "stratified":
        frame = pl.DataFrame({"lot": keys, "stratum": _strata(population.outcome)})
        within = (pl.col("lot").rank().over("stratum") - 0.5) / pl.len().over("stratum")
        keys = frame.select(pl.arg_sort_by(within, "lot").arg_sort()).to_series()
    place = (keys.rank().to_numpy() - 0.5) / rows  # equal keys share their middle, and so a part
    ends = np.cumsum(list(shares.values()))
    part = np.searchsorted(ends[:-1] / ends[-1], place)
    parts = {name: np.flatnonzero(part == at) for at, name in enumerate(shares)}
    if empty := [name for name, own in parts.items() if not len(own)]:
        what = counted(keys.n_unique(), method if method in ("time", "unit") else "row")
        raise InputError(
            f"Splitting {what} {population.how(method)} leaves the {empty[0]} part empty. "
            "Give more data, other --shares or another --method."
        )
    return parts


def describe_parts(population: Population, method: Method, parts: Parts) -> Evidence:
    table = pl.DataFrame([_facts(population, name, own) for name, own in parts.items()])
    evidence = Evidence(details={"parts": table}) + _mixing(population, method, parts)
    if isinstance(population.outcome, Groups):
        evidence += _classes(population.outcome, parts, population.columns["target"])
    return evidence


def _strata(outcome: Any) -> Array:
    """Classes, or tenths of a measurement. Empty outcomes are a stratum too."""
    if isinstance(outcome, Groups):
        return outcome.codes
    known = ~np.isnan(outcome)
    return np.where(known, np.digitize(outcome, quantiles(outcome[known], np.r_[1:10] / 10)), -1)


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
    if method != "time":
        dated = (column for column in table.columns if table.kind(column) == "time")
        column = columns.get("time") or next(dated, None)
        remedy = f"If the model will predict later rows, split by --time {quoted(column)}."
        evidence += mixed_times(column, remedy)
    if unit is not None:
        held_out = np.delete(unit, parts["train"])
        share = float(np.isin(held_out, unit[parts["train"]]).mean())
        remedy = "If the model will meet only new ones, add --method unit."
        return evidence + mixed_units(columns["unit"], share, remedy)
    if method == "time":
        return evidence
    outcome = population.outcome
    if isinstance(outcome, Groups):
        outcome = outcome.codes == outcome.codes[0]
    free = (table.feature(c) for c in table.columns if c not in columns.values())
    return evidence + unnamed_units(
        (v if cells.kept is None else v[cells.kept] for v in free), outcome
    )


def _classes(outcome: Groups, parts: Parts, column: str) -> Evidence:
    code, size = "class-absent", len(outcome)
    counts = {
        name: np.bincount(outcome.codes[own].astype(np.intp) + 1, minlength=size + 1)[1:]
        for name, own in parts.items()
    }
    findings = [
        Finding(
            code,
            "warning",
            f"The {name} part has no row whose {quoted(column)} is {some(absent, 'or')}.",
            "Merge rare classes, collect more of them, or use crossval instead of one split.",
            [column],
        )
        for name, own in counts.items()
        if (absent := [outcome.labels[at] for at in np.flatnonzero(own == 0)])
    ]
    evidence = Evidence.checked(code, findings)
    shown = np.sort(np.argsort(-sum(counts.values()), kind="stable")[:_MOST_SHOWN])
    evidence.details["part_classes"] = pl.DataFrame(
        {"class": [outcome.labels[at] for at in shown]}
        | {name: own[shown] / len(parts[name]) for name, own in counts.items()}
    )
    return evidence
