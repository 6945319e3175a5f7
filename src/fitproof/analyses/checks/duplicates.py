"""Does the same row appear twice, and with the same outcome?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.analyses.checks import check
from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.features import NO_FEATURES, binned_features, rows_of
from fitproof.analyses.leaks import twins as prints
from fitproof.data.dataset import Dataset
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, percent, quoted
from fitproof.stats.arrays import sample_rows
from fitproof.stats.rows import Array

_CODES = ("duplicate-rows", "conflicting-labels")
_MOST_ROWS = 30_000
_MANY = 0.01


@check
def duplicates(evaluation: Evaluation) -> Evidence:
    dataset = evaluation.dataset
    key, spare = prints.identifying(evaluation.once(binned_features))
    if not key or dataset.count is not None:
        return _skipped("each row stands for several (--count)" if key else NO_FEATURES)
    part = _with_their_twins(dataset, key)
    context = [values for values in (part.time, part.unit, part.series) if values is not None]
    found = prints.fingerprints(part, key, spare, *context)
    twins = pl.Series(found.inputs).is_duplicated().to_numpy()
    near = twins.any() and prints.among(found.key, prints.divided(found.key, found.inputs)).sum()
    if not twins.any() or near > twins.sum() / 2:
        passed = sum(map(Evidence.checked, _CODES), Evidence())
        return passed if twins.mean() < _MANY else _skipped(prints.INDISTINCT)
    torn = prints.among(found.inputs, prints.divided(found.inputs, found.whole))
    if torn.mean() > 0.5:  # features this coarse give most rows a twin by chance
        return _skipped(prints.INDISTINCT)
    repeats = ~pl.Series(found.whole).is_first_distinct().to_numpy() & ~torn
    # Where twins often differ in outcome, they are separate cases that look alike.
    if prints.evenly(repeats, part) < prints.evenly(torn, part) / 2 and torn.mean() > 0.2:
        repeats[:] = False
    repeated = Evidence.checked(_CODES[0], _repeated(repeats, torn, part, dataset))
    return repeated + Evidence.checked(_CODES[1], _conflicting(torn, dataset))


def _skipped(reason: str) -> Evidence:
    return sum((Evidence.skipped(code, reason) for code in _CODES), Evidence())


def _with_their_twins(dataset: Dataset, key: list[str]) -> Dataset:
    """A sample drawn by the rows' content, so that equal rows are in it or out of it together."""
    if len(dataset) <= _MOST_ROWS:
        return dataset
    varied = sorted(
        (dataset.features[name] for name in key[:3]), key=lambda c: c.dtype == pl.String
    )
    lots = prints.hashed(varied[:2], len(dataset))  # text is slow to hash
    some = np.sort(lots[sample_rows(len(lots), 2000)])
    rows = np.flatnonzero(lots <= some[len(some) * _MOST_ROWS // len(lots)])
    bare = replace(dataset, models=(), baselines=(), ids=None, features=pl.DataFrame())
    return replace(bare.take(rows), features=rows_of(dataset.features, rows))


def _how_many(rows: Array, dataset: Dataset) -> str:
    if len(rows) < len(dataset):
        return f"About {percent(rows.mean())} of rows"
    return f"{counted(rows.sum(), 'row')} ({percent(rows.mean())})"


def _repeated(repeats: Array, torn: Array, part: Dataset, dataset: Dataset) -> Iterator[Finding]:
    if not repeats.any():
        return
    copied = prints.evenly(repeats, part) > prints.evenly(torn, part) / 2
    serious = copied and repeats.mean() >= _MANY and repeats.sum() >= 5 and dataset.unit is None
    yield Finding(
        _CODES[0],
        "warning" if serious else "info",
        f"{_how_many(repeats, dataset)} repeat{'s' * int(repeats.sum() == 1)} an earlier row in "
        "every feature and in the outcome. A repeat counts again in every metric, and makes the "
        "intervals too narrow.",
        "Look for a join that multiplied rows, or for resampling before the split. If the repeats "
        "are real, name what they share with --unit.",
        evidence={"share": float(repeats.mean())},
    )


def _conflicting(torn: Array, dataset: Dataset) -> Iterator[Finding]:
    if torn.any():
        target = dataset.columns.get("target", "target")
        yield Finding(
            _CODES[1],
            "info",
            f"{_how_many(torn, dataset)} have a twin with the same features and a different "
            f"{quoted(target)}. No model of these features can get both right.",
            "Check how those rows were labelled, or look for the feature that tells them apart.",
            [target],
            evidence={"share": float(torn.mean())},
        )
