"""`accept`: make a run the benchmark, and measure its training noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import msgspec
import numpy as np
import polars as pl

from fitproof.engine.evaluation import Evaluation
from fitproof.errors import InputError
from fitproof.options import OMITTED, Option, mention, option, positional
from fitproof.project.command import Output, command
from fitproof.project.config import require_benchmark
from fitproof.release.changes import ENOUGH_RUNS
from fitproof.release.check import check, read_candidate
from fitproof.release.codes import Subject
from fitproof.release.pairing import fingerprint
from fitproof.release.recording import measured
from fitproof.release.runs import BENCHMARK, Measured, Records, Run
from fitproof.release.serving import retrained
from fitproof.report.report import Report
from fitproof.results.findings import DetailTable, Evidence
from fitproof.results.phrases import listing, number
from fitproof.results.result import Verdict

NOISE = DetailTable(
    "noise",
    {
        "metric": pl.String,
        "slice": pl.String,
        "runs": pl.Int64,
        "mean": pl.Float64,
        "sd": pl.Float64,
    },
)


@dataclass(frozen=True, kw_only=True)
class AcceptOptions(Records, Output):
    """Accepting a run"""

    reports_by_default: ClassVar[bool] = False

    run: int | None = field(
        default=OMITTED,
        kw_only=False,
        metadata=positional("the run's number (default: the latest)"),
    )
    reason: str | None = option("why; needed for a run that did not pass", metavar="TEXT")
    repeats: Option[int | str | Sequence[int], Sequence[int]] = option(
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
    store, home = options.places()
    run = store.read(options.run)
    if run.status != "passed" and not (options.reason or "").strip():
        raise InputError(
            f"Run {run.number} did not pass its gates ({run.status}). To accept it all the same, "
            "say why with --reason."
        )
    others = [store.read(n) for n in dict.fromkeys(options.repeats) if n != run.number]
    for other in others:
        _check_same_rows(run, other.fingerprint, f"Run {other.number}")
    repeats = [other.estimates for other in others] + list(_retrained(run, options))
    run = msgspec.structs.replace(run.with_repeats(repeats), reason=options.reason)
    home.write(run, store.predictions(run), store)
    changed = [str(home.folder)]
    if options.config and not options.benchmark:
        require_benchmark(Path(options.config), BENCHMARK)
        changed.append(str(options.config))
    noise = _noise_table(run)
    sentences = [
        f"Commit {listing(changed)}, so that every check compares with it.",
        _noise_sentence(noise),
    ]
    doubt = "" if run.status == "passed" else ", though it did not pass its gates"
    headline = f"{run.title.capitalize()} is now the benchmark for later checks{doubt}."
    return Report.of(
        Evidence(estimates=[run.estimates_of(run.metrics)]) + NOISE.of(noise),
        command="accept",
        rows={"used": run.rows},
        verdict=Verdict("good", headline, sentences),
        about={"run": run.number, "benchmark": str(home.folder)},
    )


def _retrained(run: Run, options: AcceptOptions) -> Iterator[list[Measured]]:
    if not options.retrain:
        return
    given = {"config": options.config, "no_config": options.no_config}
    checking, _ = check.call(given).settle()  # type: ignore[attr-defined]
    candidate = read_candidate(checking)
    evaluation = candidate.evaluation
    _check_same_rows(run, fingerprint(evaluation.dataset), "The data that fitproof.toml names")
    for dataset in retrained(checking, candidate, options.retrain):
        yield measured(Evaluation.of(dataset, evaluation.options, extend=True))


def _check_same_rows(run: Run, fingerprint: str, other: str) -> None:
    if fingerprint != run.fingerprint:
        raise InputError(
            f"{other} has other rows than run {run.number} was checked on, so it cannot show "
            "training noise. Run `fitproof check` on the same data, and accept that."
        )


def _noise_table(run: Run) -> pl.DataFrame:
    rows = [
        (each.metric, each.slice, len(values), values.mean(), values.std(ddof=1))
        for each in sorted(run.estimates, key=lambda e: (e.metric != run.metrics[0], bool(e.slice)))
        if each.metric in run.metrics and each.repeats and each.value is not None
        for values in [np.array([each.value, *each.repeats])]
    ]
    return pl.DataFrame(rows, dict(NOISE.schema), orient="row")


def _noise_sentence(noise: pl.DataFrame) -> str:
    if noise.is_empty():
        ways = f"{mention('retrain', 8)} or {mention('repeats')}"
        return f"If training is random, measure how much it varies with {ways}."
    metric, _, count, mean, spread = noise.row(0)
    sentence = (
        f"Over {count} training runs, {Subject(metric).title} has a mean of {number(mean)} and a "
        f"standard deviation of {number(spread, digits=2)}."
    )
    if count < ENOUGH_RUNS:
        sentence += f" With fewer than {ENOUGH_RUNS} runs, gates will often be inconclusive."
    return sentence
