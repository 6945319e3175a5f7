"""What the benchmark was judged on and this run lacks. Leaving something out is never a pass."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.survey import groupings
from fitproof.release import pairing
from fitproof.release.codes import MISSING_CASES, MISSING_RANGES
from fitproof.release.runs import Run
from fitproof.results.gates import Gate
from fitproof.results.phrases import listing, percent
from fitproof.tasks.gating import Gating

_FEWEST_ROWS = 30  # a segment that should have fewer may be absent by chance
_ADVICE = "Find where they were lost. If that is meant, accept this run."


def omissions(evaluation: Evaluation, benchmark: Run, kept: pl.DataFrame) -> Iterator[Gate]:
    """`kept` holds the benchmark's predictions."""
    dataset = evaluation.dataset
    yield from _missing_groups(dataset, kept)
    yield from _missing_segments(dataset, benchmark)
    yield from pairing.missing_cases(evaluation, kept)
    yield from _missing_ranges(dataset.models[0], benchmark, kept)


def _missing_groups(dataset: Dataset, kept: pl.DataFrame) -> Iterator[Gate]:
    """Such as series and horizons, which last when the cases themselves are new."""
    for name, members in Gating.or_default(dataset.task).case_groups(dataset).items():
        if (column := pairing.GROUP + name) not in kept:
            continue
        known = kept[column].unique().to_numpy()
        if lacking := int(np.isin(known, pl.Series(members).unique(), invert=True).sum()):
            statement = f"This run lacks {lacking:,} of the benchmark's {len(known):,} {name}."
            yield Gate(MISSING_CASES, name, "failed", statement, _ADVICE)
        else:
            yield Gate(MISSING_CASES, name, "passed", f"This run has the benchmark's {name}.")


def _missing_segments(dataset: Dataset, benchmark: Run) -> Iterator[Gate]:
    present = {label for _, groups in groupings(dataset) for label in groups.labels}
    named = tuple(f"{column} = " for column in dataset.layout.by)
    lacking = dict.fromkeys(
        each.slice
        for each in benchmark.estimates
        if each.slice and each.slice.startswith(named) and each.slice not in present
        if each.rows * min(1, len(dataset) / benchmark.rows) >= _FEWEST_ROWS
    )
    if lacking:
        where = listing(lacking, joiner="or")
        statement = f"This run has no {dataset.task.cases} where {where}, as the benchmark had."
        yield Gate(MISSING_CASES, "segments", "failed", statement, _ADVICE)


def _missing_ranges(model: Model, benchmark: Run, kept: pl.DataFrame) -> Iterator[Gate]:
    """Other quantiles stop it too, since their scores cannot be set against the benchmark's."""
    then, now = _levels(kept.columns), _levels(pairing.quantiles(model))
    had_ranges = any(each.metric in ("crps", "interval_score") for each in benchmark.estimates)
    if had_ranges and model.predictive is None:
        statement = "The benchmark stated ranges, and this model does not."
    elif then and then != now:
        statement = f"The benchmark stated the quantiles {then}, and this model {now or 'draws'}."
    else:
        return
    advice = "State the same ones, so that they can be compared. Or accept this run."
    yield Gate(MISSING_RANGES, "", "failed", statement, advice)


def _levels(columns: Iterable[str]) -> str:
    stated = (name for name in columns if name.startswith(pairing.QUANTILE))
    return listing((percent(float(name.split()[1])) for name in stated), most=100)
