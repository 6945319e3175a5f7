from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import msgspec
import numpy as np
import polars as pl

from fitproof.analyses.evaluation import Evaluation
from fitproof.commands.base import Output, command, settle
from fitproof.commands.check import Candidate, CheckOptions
from fitproof.data.rules import parse_rules
from fitproof.errors import InputError
from fitproof.options import argument, option
from fitproof.project import runs
from fitproof.project.gates.serving import retrained
from fitproof.project.history import run_estimates
from fitproof.project.runs import Measured, Run
from fitproof.project.store import Records
from fitproof.render.report import Report
from fitproof.results.findings import Evidence
from fitproof.results.phrases import number
from fitproof.results.result import Verdict

_ENOUGH_RUNS = 5


@dataclass(kw_only=True)
class AcceptOptions(Records, Output):
    """Accepting a run"""

    reports_by_default: ClassVar[bool] = False

    run: int | None = argument("the run's number (default: the latest)")
    reason: str | None = option("why; needed for a run that did not pass", metavar="TEXT")
    repeats: Sequence[int] = option(
        "other runs of the same training on the same data, which measure its noise",
        (),
        metavar="N,N",
        commas=True,
    )
    retrain: int = option(
        "measure that noise by calling --fit with this many seeds", 0, metavar="N", between=(0, 200)
    )


@command(AcceptOptions)
def accept(options: AcceptOptions) -> Report:
    """Make a run the benchmark for later ones, in a folder to commit and review."""
    store, home = options.places(options.folder)
    run = store.read(options.run)
    if run.status != "passed" and not (options.reason or "").strip():
        raise InputError(
            f"Run {run.number} did not pass its gates ({run.status}). To accept it all the same, "
            "say why with --reason."
        )
    others = [store.read(n) for n in dict.fromkeys(options.repeats) if n != run.number]
    for other in others:
        _check_data(run, other.fingerprint, f"Run {other.number}")
    repeats = [other.estimates for other in others] + list(_retrained(run, options))
    run = msgspec.structs.replace(run.with_repeats(repeats), reason=options.reason)
    home.write(run, store.predictions(run), store)
    noise = _noise(run)
    sentences = [f'Commit "{home.folder}", so that every check compares with it.', _about(noise)]
    return Report.of(
        Evidence(estimates=[run_estimates(run, run.metrics)], details={"noise": noise}),
        command="accept",
        rows={"used": run.rows},
        verdict=Verdict("good", f"The benchmark is now {run.title}.", sentences),
        about={"run": run.number, "benchmark": str(home.folder)},
    )


def _retrained(run: Run, options: AcceptOptions) -> Iterator[list[Measured]]:
    if not options.retrain:
        return
    given = {"config": options.config, "no_config": options.no_config}
    checking, _ = settle("check", CheckOptions, given)
    candidate = Candidate.of(checking)
    evaluation, rules = candidate.evaluation, parse_rules(checking.rule)
    _check_data(run, runs.fingerprint(evaluation.dataset), "The data that fitproof.toml names")
    for dataset in retrained(
        checking, rules, candidate.table, evaluation.dataset, candidate.train, options.retrain
    ):
        yield runs.measured(Evaluation.of(dataset, evaluation.options, extend=True))


def _check_data(run: Run, fingerprint: str, other: str) -> None:
    if fingerprint != run.fingerprint:
        raise InputError(
            f"{other} has other rows than run {run.number} was checked on, so it cannot show "
            "training noise. Run `fitproof check` on the same data, and accept that."
        )


def _noise(run: Run) -> pl.DataFrame:
    rows = [
        (each.metric, each.slice, len(values), values.mean(), values.std(ddof=1))
        for each in sorted(run.estimates, key=lambda e: (e.metric != run.metrics[0], bool(e.slice)))
        if each.metric in run.metrics and each.repeats and each.value is not None
        for values in [np.array([each.value, *each.repeats])]
    ]
    texts = {"metric": pl.String, "slice": pl.String, "runs": pl.Int64}
    return pl.DataFrame(rows, texts | {"mean": pl.Float64, "sd": pl.Float64}, orient="row")


def _about(noise: pl.DataFrame) -> str:
    if noise.is_empty():
        return "If training is random, measure its noise with --retrain 8 or --repeats."
    metric, _, count, mean, spread = noise.row(0)
    few = f" With fewer than {_ENOUGH_RUNS} runs, gates will often be inconclusive."
    return (
        f"Over {count} training runs, {metric} has a mean of {number(mean)} and a standard "
        f"deviation of {number(spread, digits=2)}.{few * (count < _ENOUGH_RUNS)}"
    )
