"""Acting on a prediction can change its outcome, and such rows are not the model's mistakes."""

from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import numpy as np

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset
from fitproof.data.labels import amounts
from fitproof.data.roles import Roles
from fitproof.engine.diagnostics import diagnostics_of
from fitproof.errors import InputError
from fitproof.evaluation.outcome import has_mean, show_mean
from fitproof.io.table import Table
from fitproof.options import Column, Given, flag, mention, option
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, percent, quoted, with_interval
from fitproof.stats.rows import Array, weighted
from fitproof.stats.time_series import FEWEST_STEPS, departure

_UNKNOWN, _TREND = "treated-rows", "change-since-launch"
_STRAGGLERS = 14  # a random holdout misses this many times its spacing once in a million


@dataclass(frozen=True, kw_only=True)
class Treatment(Roles):
    """When acting on predictions changes outcomes"""

    treated: Given[Column] = option(
        "1 where a row was acted on, so is not scored", metavar="COLUMN"
    )
    holdout: Given[Column] = option(
        "1 where a row was drawn at random to be left alone; these are scored", metavar="COLUMN"
    )
    launch: Given[str | float | date] = option(
        "when the model began to be acted on, to compare outcomes before and after", metavar="DATE"
    )

    def reserved(self, table: Table) -> list[str]:
        marks = {"--treated": self.treated, "--holdout": self.holdout}
        named = [table.find(name, role) for role, name in marks.items() if isinstance(name, str)]
        return super().reserved(table) + named


def untreated(dataset: Dataset, table: Table | None, options: Treatment) -> Dataset:
    """The rows that can be scored. The others are counted, and what they hide is put in words."""
    if options.treated is None:
        if options.holdout is None and options.launch is None:
            return dataset
        raise InputError("--holdout and --launch go with --treated. Add its column.")
    treated = _marks(dataset, table, options, "treated")
    held = None if options.holdout is None else _marks(dataset, table, options, "holdout")
    evidence = Evidence() if options.launch is None else _since_launch(dataset, options)
    stands_for = np.ones(len(dataset)) if held is None else _stands_for(dataset, held, treated)
    hidden = treated & (stands_for > 0)
    unknown = [_unknown(dataset, hidden, held)] if hidden.any() else []
    evidence += Evidence.checked(_UNKNOWN, unknown)
    if unknown:
        evidence.sentences.append("Treated rows are not scored, so this describes only the others.")

    kept = np.flatnonzero((stands_for > 0) & ~treated)
    if not len(kept):
        raise InputError(
            "Every row that could be scored was treated. Check --treated and --holdout."
        )
    notes = [f"Left out {counted(int(treated.sum()), 'treated row')}."]
    if stands_for.max() > 1:
        dataset = replace(dataset, weight=weighted(stands_for, dataset.weight))
        notes.append(
            f"The holdout has only high scores: each of its rows stands for {stands_for.max():.3g}."
        )
    elif held is not None:
        notes.append("Only the random holdout is scored.")
    counts = {"treated": int(treated.sum()), "outside_holdout": int((~treated).sum()) - len(kept)}
    left_out = dataset.left_out | {reason: count for reason, count in counts.items() if count}
    return replace(
        dataset.take(kept), left_out=left_out, caveats=evidence, notes=(*dataset.notes, *notes)
    )


def _marks(dataset: Dataset, table: Table | None, options: Treatment, role: str) -> Array:
    given, rows = getattr(options, role), dataset.row_counts["read"]
    if table is not None and isinstance(given, str):
        column = table.find(given, flag(role))
    elif len(table := Table.from_columns({(column := role): given}, options)) != rows:
        raise InputError(
            f"{flag(role)} has {len(table):,} values for {rows:,} rows. Give one each."
        )
    cells = Cells(table)
    cells.kept, cells.remedy = dataset.position, "Fill them with 0 or 1."
    cells.require(column, np.isnan(marks := amounts(cells, column)))
    cells.refuse(column, (marks != 0) & (marks != 1), f"{flag(role)} takes 0 or 1, no or yes.")
    return marks == 1


def _stands_for(dataset: Dataset, held: Array, treated: Array) -> Array:
    """How many rows each one represents.

    A holdout that was drawn only among the flagged stands for those, and the rest for themselves.
    """
    if not held.any():
        raise InputError("--holdout marks no row. Check that column, or leave the option out.")
    below = np.zeros(len(held), bool)
    diagnostics = diagnostics_of(dataset)
    for model in dataset.models + dataset.baselines:  # any may be the one acted on
        if (rank := diagnostics.predicted_value(dataset.rows(model))) is None:
            continue
        if (spared := ~treated & (rank < rank[held].min())).any():
            below = max(below, rank <= rank[spared].max(), key=np.count_nonzero)
    if below.sum() <= _STRAGGLERS * len(held) / held.sum():
        return held * 1.0
    mass = np.ones(len(held)) if dataset.count is None else dataset.count
    return below + held * (mass[~below].sum() / mass[held].sum())


def _unknown(dataset: Dataset, hidden: Array, held: Array | None) -> Finding:
    message = (
        f"{counted(int(hidden.sum()), 'row')} ({percent(hidden.mean())}) were treated"
        f"{'' if held is None else ' with no holdout to stand for them'}, and what would have "
        "happened to them otherwise cannot be known. The metrics describe only the untreated."
    )
    advice = f"Leave a random few untreated, and mark them with {mention('holdout')}."
    if held is None:
        advice += f" Until then, {mention('launch')} compares outcomes before and after."
        if dataset.models:
            remarks = diagnostics_of(dataset).remarks_on_treated(dataset, hidden)
            message = " ".join([message, *remarks])
    headline = "Rows that were acted on cannot be scored. Leave a random few alone to find out."
    facts = {"rows": int(hidden.sum())}
    return Finding(_UNKNOWN, "warning", message, advice, evidence=facts, headline=headline)


def _since_launch(dataset: Dataset, options: Treatment) -> Evidence:
    """Indirect evidence: everyone's outcomes since the launch, against their earlier trend."""
    if dataset.time is None or not has_mean(dataset):
        raise InputError("--launch needs --time, and an outcome that is binary or a number.")
    moment = Table.from_columns({"--launch": [options.launch]}, options)
    dated, zone = dataset.time.dtype.kind == "M", dataset.zone
    start = moment.times("--launch", zone).to_numpy() if dated else moment.numbers("--launch")
    time, start = (x.astype(np.int64 if dated else float) * 1.0 for x in (dataset.time, start))
    if not (trend := departure(time, dataset.target * 1.0, dataset.mass, start[0])):
        reason = f"it needs {FEWEST_STEPS} dates before {mention('launch')}, and rows after it"
        return Evidence.skipped(_TREND, reason)
    gap = trend.after - trend.expected
    change = {"value": gap, "low": gap - trend.half_width, "high": gap + trend.half_width}
    show = partial(show_mean, dataset)
    message = (
        f"{quoted(dataset.columns['target'])} averaged {show(trend.before)} before the launch and "
        f"{show(trend.after)} since. Its trend pointed to {show(trend.expected)}, so the change "
        f"beyond the trend is {with_interval(change | {'against': 'trend'})}."
    )
    advice = "Take it as indirect: anything else that changed at the launch is in it too."
    finding = Finding(_TREND, "info", message, advice, evidence=trend._asdict() | change)
    if abs(gap) > trend.half_width:
        return Evidence.checked(_TREND, [finding])
    return Evidence.checked(_TREND) + Evidence(sentences=[message])
