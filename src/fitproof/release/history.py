"""`history`: recorded runs over time, or two of them side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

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

_DESCRIBED = ("run", "recorded", "commit", "name", "data", "status")
RUNS = DetailTable("runs", dict.fromkeys(_DESCRIBED, pl.String) | {"benchmark": pl.Boolean})
SETTINGS = DetailTable("settings", dict.fromkeys(("setting", "first", "second"), pl.String))
COLUMNS = DetailTable("columns", dict.fromkeys(("column", "first", "second"), pl.String))

CODE = "metric-moved"
_ENOUGH_STEPS = 5  # to know the usual step from run to run
_UNUSUAL = 5  # times that step
_ENDINGS: dict[str, tuple[str, Tone]] = {
    "passed": ("passed its gates", "neutral"),
    "failed": ("failed its gates", "bad"),
    "error": ("could not run a gate", "bad"),
    "inconclusive": ("had too little data for a verdict", "unsure"),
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


class Step(NamedTuple):
    """A metric from one run to a later one."""

    before: Run
    old: Measured
    run: Run
    new: Measured

    @property
    def change(self) -> float:
        return (self.new.value or 0) - (self.old.value or 0)

    @property
    def same_data(self) -> bool:
        return self.run.fingerprint == self.before.fingerprint

    @property
    def testable(self) -> bool:
        return self.same_data or bool(self.old.error and self.new.error)


@command(HistoryOptions)
def history(options: HistoryOptions) -> Report:
    """Look back over recorded runs: chart them, compare two, or rebuild the report of one."""
    store, home = options.places()
    if options.run is not None and not options.compare:
        return _rebuilt(store, store.read(options.run))
    if options.compare and (len(set(options.compare)) != 2 or options.run is not None):
        raise InputError("--compare takes the numbers of two runs, as in --compare 3,7.")
    numbers = sorted(set(options.compare)) or store.numbers()[-options.last :]
    runs = [store.read(number) for number in numbers] or [store.read()]
    metrics = _metrics_to_show(options.metric, runs)
    if options.compare:
        metrics = list(dict.fromkeys([*metrics, *runs[1].directions, *runs[0].directions]))
    benchmark = home.read()
    identity = attrgetter("number", "recorded", "fingerprint")  # others' stores reuse numbers
    accepted = [run for run in runs if benchmark and identity(benchmark) == identity(run)]
    sound = {run.number for run in runs if run.status == "passed" or run in accepted}
    steps = {metric: _steps(runs, metric) for metric in metrics}
    tested = [metric for metric in metrics if any(step.testable for step in steps[metric])]
    moves = [move for metric in tested for move in _moves(steps[metric], len(metrics), sound)]
    moves.sort(key=lambda move: move.evidence["run"])
    evidence = Evidence.checked(CODE, moves) if tested else Evidence.skipped(CODE, _why_not(runs))
    evidence.estimates = [run.estimates_of(metrics) for run in runs]
    evidence += RUNS.of(_described(run, run in accepted) for run in runs)
    if options.compare:
        evidence += _side_by_side(*runs)
    return Report.of(
        evidence,
        command="history",
        rows={},
        verdict=_verdict(runs, tested, moves, bool(options.compare)),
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


def _described(run: Run, is_benchmark: bool) -> dict[str, Any]:
    return {
        "run": run.label,
        "recorded": run.recorded[:16].replace("T", " "),
        "commit": run.short_commit,
        "name": _setting(run, "model") or _setting(run, "score") or _setting(run, "prediction"),
        "data": run.fingerprint[:7],
        "status": run.status,
        "benchmark": is_benchmark,
    }


def _why_not(runs: Sequence[Run]) -> str:
    return "there is only one run" if len(runs) < 2 else "no two runs measured enough to compare"


def _verdict(runs: Sequence[Run], tested: list[str], moves: list[Finding], pair: bool) -> Verdict:
    """Its tone is that of the latest run's gates, or of a drop that they let through."""
    last = runs[-1]
    ending, tone = _ENDINGS[last.status]
    sentences = [f"{last.title.capitalize()} {ending}."]
    if pair:
        same = "the same data" if runs[0].fingerprint == last.fingerprint else "different data"
        headline = f"Runs {runs[0].number} and {last.number} were checked on {same}."
        return Verdict("neutral", headline, sentences)
    if not tested:
        return Verdict(tone, f"No trend can be shown yet: {_why_not(runs)}.", sentences)
    story = f"no change in {listing((Subject(m).title for m in tested), 3, 'or')} stands out"
    if moves:
        latest, worse = moves[-1], moves[-1].severity == "warning"
        metric = Subject(latest.evidence["metric"]).title
        story = f"{metric} got {'worse' if worse else 'better'} at {latest.period}"
        moved = next(run for run in runs if run.label == latest.period)
        if moved is not last and moved.status != "passed":
            story += f", which {_ENDINGS[moved.status][0]}"
        if len(moves) > 1:
            sentences.insert(0, f"That was the last of {len(moves)} clear changes.")
        tone = "unsure" if worse and moved is last and tone == "neutral" else tone
    return Verdict(tone, f"Over {counted(len(runs), 'run')}, {story}.", sentences)


def _side_by_side(first: Run, second: Run) -> Evidence:
    """The settings that differ, and what each column of the data looked like."""
    settings = [
        {"setting": key, "first": _setting(first, key), "second": _setting(second, key)}
        for key in _changed_settings(first, second)
    ]
    sides = [{each.title: each.description for each in run.summaries} for run in (first, second)]
    columns = [
        {"column": name, "first": sides[0].get(name, ""), "second": sides[1].get(name, "")}
        for name in sides[0] | sides[1]
    ]
    return SETTINGS.of(settings) + COLUMNS.of(columns)


def _steps(runs: Sequence[Run], metric: str) -> list[Step]:
    runs = [run for run in runs if metric in run.directions]
    points = [(run, each) for run in runs for each in run.estimates if each.key == (metric, None)]
    defined = [(run, each) for run, each in points if each.value is not None]
    return [Step(*before, *after) for before, after in pairwise(defined)]


def _moves(steps: Sequence[Step], family: int, sound: set[int]) -> Iterator[Finding]:
    """Steps that also lead away from the latest `sound` run, since undoing a fault is no move."""
    calm = [abs(s.change) for s in steps if {s.before.number, s.run.number} <= sound]
    usual = float(np.median(calm)) if len(calm) >= _ENOUGH_STEPS else 0
    leaps, base = [], None
    for step in steps:
        base = step if step.before.number in sound else base
        leaps.append(step._replace(before=base.before, old=base.old) if base else step)
    tests = (_stand_out(each, usual, family) for each in (steps, leaps))
    return (_moved(leap) for leap, *both in zip(leaps, *tests, strict=True) if all(both))


def _stand_out(steps: Sequence[Step], usual: float, family: int) -> Iterator[bool]:
    """Whether each exceeds the margin, the usual step and, on other rows, sampling error."""
    errors = [np.hypot(s.old.error or np.nan, s.new.error or np.nan) for s in steps]
    dofs = [min(s.old.dof or np.inf, s.new.dof or np.inf) for s in steps]
    p = holm(p_value([s.change for s in steps], errors, dofs)) * family
    for step, sure in zip(steps, p < HISTORY["steps"], strict=True):
        matters = abs(step.change) > max(MARGIN * abs(step.old.value or 0), _UNUSUAL * usual)
        yield matters and (sure or step.same_data)


def _moved(step: Step) -> Finding:
    (before, old, run, new), rose = step, step.change > 0
    worse = run.directions[new.metric] == ("lower" if rose else "higher")
    changed = [] if step.same_data else ["the data"]
    changed += map(mention, _changed_settings(before, run))
    commits = [(each.commit or "")[:7] for each in (before, run)]
    look = f"`git diff {' '.join(commits)}`" if all(commits) and len(set(commits)) > 1 else None
    side = mention_command("history", compare=f"{before.number},{run.number}")
    cause = f"where {listing(changed) or 'only the model'} changed"
    return Finding(
        CODE,
        "warning" if worse else "info",
        f"{new.key.title} {'rose' if rose else 'fell'} from {number(old.value)} "
        f"at {before.label} to {number(new.value)} at {run.title}, {cause}.",
        f"See {listing(filter(None, [look, side]))}.",
        period=run.label,
        evidence={"metric": new.metric, "run": run.number, "commit": run.commit}
        | {"before": old.value, "after": new.value},
    )


def _changed_settings(first: Run, second: Run) -> list[str]:
    keys = first.settings | second.settings
    return [key for key in keys if first.settings.get(key) != second.settings.get(key)]


def _setting(run: Run, key: str) -> str:
    value = run.settings.get(key, "")
    items = value if isinstance(value, list) else [value]
    return ", ".join(x if isinstance(x, str) else msgspec.json.encode(x).decode() for x in items)
