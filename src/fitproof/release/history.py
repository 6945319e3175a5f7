from collections.abc import Sequence
from dataclasses import dataclass

from fitproof.errors import InputError
from fitproof.options import argument, option
from fitproof.project.command import Output, command
from fitproof.release.runs.history import history_verdict, metrics_to_show, side_by_side, timeline
from fitproof.release.runs.run import Run
from fitproof.release.runs.store import Records, Store
from fitproof.report.report import Report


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
    metrics = metrics_to_show(options.metric, runs)
    if options.compare:
        metrics = list(dict.fromkeys([*metrics, *runs[1].directions, *runs[0].directions]))
    evidence = timeline(runs, metrics, home.read())
    if options.compare:
        evidence.details |= side_by_side(*runs)
    return Report.of(
        evidence,
        command="history",
        rows={},
        verdict=history_verdict(runs, evidence, bool(options.compare)),
        about={"metrics": metrics, "data": str(store.folder)},
    )


def _rebuilt(store: Store, run: Run) -> Report:
    result = store.result(run)
    result.about["run"], result.exit_status = run.number, 0
    result.notes.insert(0, f"This is {run.title}, as it was recorded at {run.recorded}.")
    return result
