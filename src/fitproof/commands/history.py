from collections.abc import Sequence
from dataclasses import dataclass

from fitproof.commands.base import Output, command
from fitproof.errors import InputError, suggestion
from fitproof.options import argument, option
from fitproof.project.history import side_by_side, timeline
from fitproof.project.runs import Run
from fitproof.project.store import Records, Store
from fitproof.render.report import Report
from fitproof.results.phrases import counted, listing, quoted
from fitproof.results.result import Verdict


@dataclass(kw_only=True)
class HistoryOptions(Records, Output):
    """Looking back"""

    run: int | None = argument("rebuild the report of the run with this number")
    compare: Sequence[int] = option("two runs to set side by side", (), metavar="N,N", commas=True)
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
    metrics = _metrics(options.metric, runs)
    if options.compare:
        metrics = list(dict.fromkeys([*metrics, *runs[1].directions, *runs[0].directions]))
    evidence = timeline(runs, metrics, home.read())
    if options.compare:
        evidence.details |= side_by_side(*runs)
        same = "the same data" if runs[0].fingerprint == runs[1].fingerprint else "different data"
        headline = f"Runs {runs[0].number} and {runs[1].number} were checked on {same}."
    else:
        moves = listing(dict.fromkeys(str(found.period) for found in evidence.findings), most=2)
        moved = f"a metric moved at {moves}" if moves else "no metric moved"
        headline = f"Over {counted(len(runs), 'run')}, {moved}."
    latest = runs[-1]
    ending = "could not run a gate" if latest.status == "error" else latest.status
    last = f"{latest.title.capitalize()} {'was ' * (ending == 'inconclusive')}{ending}."
    return Report.of(
        evidence,
        command="history",
        rows={},
        verdict=Verdict("neutral", headline, [last]),
        about={"metrics": metrics, "data": str(store.folder)},
    )


def _rebuilt(store: Store, run: Run) -> Report:
    result = store.result(run)
    result.about["run"], result.exit_status = run.number, 0
    result.notes.insert(0, f"This is {run.title}, as it was recorded at {run.recorded}.")
    return result


def _metrics(named: Sequence[str], runs: Sequence[Run]) -> list[str]:
    """The user's own metric is recorded under its function's name."""
    known = {name.lower(): name for run in runs for name in run.directions}
    wanted = [name.lower() for name in named if ":" not in name]
    for name in wanted:
        if name not in known:
            raise InputError(f"No run measured {quoted(name)}. {suggestion(name, known)}")
    return [known[name] for name in wanted] if len(wanted) == len(named) > 0 else runs[-1].metrics
