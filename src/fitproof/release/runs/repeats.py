"""Other runs of the same training, which measure its noise."""

import numpy as np
import polars as pl

from fitproof.errors import InputError
from fitproof.release.runs.run import Run
from fitproof.results.phrases import number

ENOUGH_RUNS = 5


def check_same_rows(run: Run, fingerprint: str, other: str) -> None:
    if fingerprint != run.fingerprint:
        raise InputError(
            f"{other} has other rows than run {run.number} was checked on, so it cannot show "
            "training noise. Run `fitproof check` on the same data, and accept that."
        )


def noise_table(run: Run) -> pl.DataFrame:
    rows = [
        (each.metric, each.slice, len(values), values.mean(), values.std(ddof=1))
        for each in sorted(run.estimates, key=lambda e: (e.metric != run.metrics[0], bool(e.slice)))
        if each.metric in run.metrics and each.repeats and each.value is not None
        for values in [np.array([each.value, *each.repeats])]
    ]
    texts = {"metric": pl.String, "slice": pl.String, "runs": pl.Int64}
    return pl.DataFrame(rows, texts | {"mean": pl.Float64, "sd": pl.Float64}, orient="row")


def noise_sentence(noise: pl.DataFrame) -> str:
    if noise.is_empty():
        return "If training is random, measure its noise with --retrain 8 or --repeats."
    metric, _, count, mean, spread = noise.row(0)
    few = f" With fewer than {ENOUGH_RUNS} runs, gates will often be inconclusive."
    return (
        f"Over {count} training runs, {metric} has a mean of {number(mean)} and a standard "
        f"deviation of {number(spread, digits=2)}.{few * (count < ENOUGH_RUNS)}"
    )
