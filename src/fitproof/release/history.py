"""`history`: recorded runs over time, or two of them side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import polars as pl

from fitproof.engine.scoring import MARGIN
from fitproof.errors import InputError, suggestion
from fitproof.options import OMITTED, Option, mention, mention_command, option, positional
from fitproof.project.command import Output, command
from fitproof.release.codes import Subject
from fitproof.release.runs import Measured, Records, Run, Store
from fitproof.report.report import Report
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import counted, listing, number, quoted
from fitproof.results.result import Tone, Verdict
from fitproof.stats.false_alarms import HISTORY
from fitproof.stats.intervals import holm, p_value
from fitproof.stats.rows import Array

Step = tuple[tuple[Run, Measured], tuple[Run, Measured]]

_DESCRIBED = ("run", "recorded", "commit", "name", "data", "status")
RUNS = DetailTable("runs", dict.fromkeys(_DESCRIBED, pl.String) | {"benchmark": pl.Boolean})
SETTINGS = DetailTable("settings", dict.fromkeys(("setting", "first", "second"), pl.String))
COLUMNS = DetailTable("columns", dict.fromkeys(("column", "first", "second"), pl.String))

CODE = "metric-moved"
_ENOUGH_STEPS = 5  # to know the usual step from run to run
_UNUSUAL = 5  # times that step
_ENDINGS: dict[str, tuple[str, Tone]] = {
    "passed": ("passed", "neutral"),
    "failed": ("failed", "bad"),
    "error": ("could not run a gate", "bad"),
    "inconclusive": ("was inconclusive", "unsure"),
}


@dataclass(frozen=True, kw_only=True)
class HistoryOptions(Records, Output):
    """Looking back"""

    run: int | None = field(
        default=OMITTED,
        kw_only=False,
        metadata=positional("rebuild the report of the run with this number"),
    )
    compare: Option[int | str | Sequence[int], Sequence[int]] = option(
        "two runs to set side by side", (), metavar="N,N", commas=True
    )
    metric: Sequence[str] = option(
        "the metrics to chart (default: those that the latest run gated)",
        (),
        metavar="NAME",
        commas=True,
    )
    last: int = option("how many runs to show", 100, metavar="N", between=(1, 100_000))


@command(HistoryOptions)
def history(options: HistoryOptions) -> Report:
    """Look back over recorded runs: chart them, compare two, or rebuild the report of one."""
    store, home = options.places(options.folder)
    if options.run is not None and not options.compare:
        return _rebuilt(store, store.read(options.run))
    if options.compare and (len(set(options.compare)) != 2 or options.run is not None):
        raise InputError("--compare takes the numbers of two runs, as in --compare 3,7.")
    numbers = dict.fromkeys(options.compare) or store.numbers()[-options.last :]
    runs = [store.read(number) for number in numbers] or [store.read()]
    metrics = _metrics_to_show(options.metric, runs)
    if options.compare:
        metrics = list(dict.fromkeys([*metrics, *runs[1].directions, *runs[0].directions]))
    evidence = _timeline(runs, metrics, home.read())
    if options.compare:
        evidence += _side_by_side(*runs)
    return Report.of(
        evidence,
        command="history",
        rows={},
        verdict=_history_verdict(runs, evidence, bool(options.compare)),
        about={"metrics": metrics, "data": str(store.folder)},
    )


def _rebuilt(store: Store, run: Run) -> Report:
    result = store.result(run)
    result.about["run"], result.exit_status = run.number, 0
    result.notes.insert(0, f"This is {run.title}, as it was recorded at {run.recorded}.")
    return result


def _metrics_to_show(named: Sequence[str], runs: Sequence[Run]) -> list[str]:
    """The named metrics, or the latest run's if none is named or one is a function's path."""
    known = {name.lower(): name for run in runs for name in run.directions}
    wanted = [name.lower() for name in named if ":" not in name]
    for name in wanted:
        if name not in known:
            raise InputError(f"No run measured {quoted(name)}. {suggestion(name, known)}")
    return [known[name] for name in wanted] if len(wanted) == len(named) > 0 else runs[-1].metrics


def _timeline(runs: Sequence[Run], metrics: Sequence[str], benchmark: Run | None) -> Evidence:
    table = [
        {
            "run": run.label,
            "recorded": run.recorded[:16].replace("T", " "),
            "commit": run.short_commit,
            "name": _model(run),
            "data": run.fingerprint[:7],
            "status": run.status,
            "benchmark": benchmark is not None and _identity(benchmark) == _identity(run),
        }
        for run in runs
    ]
    if len(runs) < 2:
        evidence = Evidence.skipped(CODE, "there is only one run")
    else:
        sound = {row["run"] for row in table if row["status"] == "passed" or row["benchmark"]}
        moves = [move for metric in metrics for move in _moves(runs, metric, len(metrics), sound)]
        evidence = Evidence.checked(CODE, sorted(moves, key=lambda f: -f.evidence["run"]))
    evidence.estimates = [run.estimates_of(metrics) for run in runs]
    return evidence + RUNS.of(table)


def _history_verdict(runs: Sequence[Run], evidence: Evidence, pair: bool) -> Verdict:
    """Its tone is that of the latest run's gates, or of a drop that they let through."""
    last = runs[-1]
    ending, tone = _ENDINGS[last.status]
    sentences = [f"{last.title.capitalize()} {ending}."]
    if pair:
        same = "the same data" if runs[0].fingerprint == runs[1].fingerprint else "different data"
        headline = f"Runs {runs[0].number} and {runs[1].number} were checked on {same}."
        return Verdict("neutral", headline, sentences)
    story = "no metric moved"
    if moves := evidence.findings:
        latest, worse = moves[0], moves[0].severity == "warning"
        metric = Subject(latest.evidence["metric"]).title
        story = f"{metric} got {'worse' if worse else 'better'} at {latest.period}"
        moved = next(run for run in runs if run.label == latest.period)
        if moved is not last and moved.status != "passed":
            story += f", which {_ENDINGS[moved.status][0]}"
        if len(moves) > 1:
            sentences.insert(0, f"That was the last of {len(moves)} moves.")
        tone = "unsure" if worse and latest.period == last.label and tone == "neutral" else tone
    return Verdict(tone, f"Over {counted(len(runs), 'run')}, {story}.", sentences)


def _side_by_side(first: Run, second: Run) -> Evidence:
    """The settings that differ, and what each column of the data looked like."""
    settings = [
        {"setting": key, "first": _text(first.settings.get(key)), "second": _text(value)}
        for key in _changed_settings(first, second)
        for value in [second.settings.get(key)]
    ]
    sides = [{each.title: each.description for each in run.summaries} for run in (first, second)]
    columns = [
        {"column": name, "first": sides[0].get(name, ""), "second": sides[1].get(name, "")}
        for name in sides[0] | sides[1]
    ]
    return SETTINGS.of(settings) + COLUMNS.of(columns)


def _moves(runs: Sequence[Run], metric: str, family: int, sound: set[Any]) -> Iterator[Finding]:
    """Steps that also lead away from the latest `sound` run, since undoing a fault is no move."""
    points = [(run, each) for run in runs for each in run.estimates if each.key == (metric, None)]
    steps = list(pairwise((run, each) for run, each in points if each.value is not None))
    usual = float(np.median(_sizes(steps))) if len(steps) >= _ENOUGH_STEPS else 0.0
    leaps, base = [], None
    for before, after in steps:
        base = before if before[0].label in sound else base
        leaps.append((base or before, after))
    far = zip(leaps, _far(steps, usual, family), _far(leaps, usual, family), strict=True)
    return (_moved(*before, *after) for (before, after), *both in far if all(both))


def _sizes(steps: Sequence[Step]) -> Array:
    return np.array([abs(new.value - old.value) for (_, old), (_, new) in steps])  # type: ignore[operator]


def _far(steps: Sequence[Step], usual: float, family: int) -> Iterator[bool]:
    """Beyond the margin and the usual step. On other rows, also beyond sampling error."""
    sizes = _sizes(steps)
    errors = [np.hypot(old.error or np.nan, new.error or np.nan) for (_, old), (_, new) in steps]
    dofs = [min(old.dof or np.inf, new.dof or np.inf) for (_, old), (_, new) in steps]
    beyond_chance = holm(p_value(sizes, np.array(errors), dofs)) * family < HISTORY["steps"]
    for ((before, old), (run, _)), size, sure in zip(steps, sizes, beyond_chance, strict=True):
        matters = size > max(MARGIN * abs(old.value or 0), _UNUSUAL * usual)
        yield matters and (sure or run.fingerprint == before.fingerprint)


def _moved(before: Run, old: Measured, run: Run, new: Measured) -> Finding:
    assert old.value is not None and new.value is not None
    rose = new.value > old.value
    worse = run.directions[new.metric] == ("lower" if rose else "higher")
    changed = [] if run.fingerprint == before.fingerprint else ["the data"]
    changed += map(mention, _changed_settings(before, run))
    commits = [(each.commit or "")[:7] for each in (before, run)]
    look = f"`git diff {' '.join(commits)}`" if all(commits) and len(set(commits)) > 1 else None
    side = mention_command("history", compare=f"{before.number},{run.number}")
    return Finding(
        CODE,
        "warning" if worse else "info",
        f"{new.key.title} {'rose' if rose else 'fell'} from {number(old.value)} "
        f"at {before.label} to {number(new.value)} at {run.title}, "
        + (
            f"where {listing(changed)} changed."
            if changed
            else "on the same data: the model changed."
        ),
        f"See {listing(filter(None, [look, side]))}.",
        period=run.label,
        evidence={"metric": new.metric, "run": run.number, "commit": run.commit}
        | {"before": old.value, "after": new.value},
    )


def _changed_settings(first: Run, second: Run) -> list[str]:
    keys = first.settings | second.settings
    return [key for key in keys if first.settings.get(key) != second.settings.get(key)]


def _model(run: Run) -> str:
    """The file or the column that the settings name."""
    given = next(filter(None, map(run.settings.get, ("model", "score", "prediction"))), "")
    return ", ".join(map(str, given)) if isinstance(given, list) else _text(given)


def _identity(run: Run) -> tuple[int, str, str]:
    """What identifies a run. Its number alone may come from someone else's store."""
    return run.number, run.recorded, run.fingerprint


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value).decode()
