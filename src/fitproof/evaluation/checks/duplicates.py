"""Does the same row appear twice, and with the same outcome?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.subsets import row_numbers, rows_of
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import NO_FEATURES, binned_features
from fitproof.evaluation import twins
from fitproof.evaluation.checks import check
from fitproof.evaluation.outcome import NO_OUTCOME, outcome_labels
from fitproof.options import mention
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import percent, quoted
from fitproof.stats.arrays import sample_rows
from fitproof.stats.rows import Array

if TYPE_CHECKING:
    from fitproof.engine.passes import Large

REPEATS, CONFLICTS = "duplicate-rows", "conflicting-labels"
_MOST_ROWS = 30_000
_FEW, _MANY, _COMMONPLACE = 0.001, 0.01, 0.1  # shares of the rows


@check
def duplicates(evaluation: Evaluation) -> Evidence:
    dataset = evaluation.dataset
    if dataset.outcome is None:
        return _skipped(NO_OUTCOME)
    key, spare = twins.identifying(evaluation.once(binned_features))
    if not key or dataset.count is not None:
        return _skipped(f"each row stands for several ({mention('count')})" if key else NO_FEATURES)
    if (whole := dataset.whole) and whole.twins:
        # A random sample parts twins, but only it is sure to hold a row that repeats very often.
        paired = replace(whole.twins, whole=whole, unit_inferred=dataset.unit_inferred)
        dataset = max((paired, dataset), key=lambda each: _repeats(_keys(each, key)).mean())
    passed = Evidence.checked(REPEATS) + Evidence.checked(CONFLICTS)
    rows = _with_their_twins(dataset, key)
    if not _repeats(_hashes(dataset, key[: twins.FIRST_LOOK], [], rows).key).any():
        return passed
    hashes = _hashes(dataset, key, spare, rows)
    alike = pl.Series(hashes.inputs).is_duplicated().to_numpy()
    near = twins.among(hashes.key, twins.divided(hashes.key, hashes.inputs))
    clashes = twins.among(hashes.inputs, twins.divided(hashes.inputs, hashes.whole))
    if near.sum() > alike.sum() / 2 or clashes.mean() > 0.5:  # rows coincide by chance
        return passed if alike.mean() < _MANY else _skipped(twins.INDISTINCT)
    repeats = _repeats(hashes.whole) & ~clashes
    # Where twins often differ in outcome, they are separate cases that look alike.
    target = dataset.target[rows] if outcome_labels(dataset) else None
    copied = twins.balanced(repeats, target) > twins.balanced(clashes, target) / 2
    if clashes.mean() > _COMMONPLACE and not copied:
        return _skipped(twins.INDISTINCT)
    repeated = _repeated(dataset, rows, repeats, copied)
    conflicting = _conflicting(dataset, rows, clashes)
    return Evidence.checked(REPEATS, repeated) + Evidence.checked(CONFLICTS, conflicting)


def with_twins(evaluation: Evaluation, large: "Large") -> Evaluation:
    """The evaluation of large data, with a second sample in which repeated rows can be counted."""
    dataset, whole = evaluation.dataset, evaluation.dataset.whole
    key = twins.identifying(binned_features(evaluation))[0]
    checked = key and dataset.outcome is not None and dataset.count is None
    if not (checked and whole and whole.rows > len(dataset)):
        return evaluation
    if not (alike := large.alike(key[: 2 * twins.FIRST_LOOK], _MOST_ROWS)):
        return evaluation
    # A row that repeats very often would swamp this sample, and the random one shows it well.
    _, group, sizes = np.unique(_keys(alike, key), return_inverse=True, return_counts=True)
    alike = alike.take(np.flatnonzero(sizes[group] <= _MANY * _MOST_ROWS))
    return replace(evaluation, dataset=replace(dataset, whole=replace(whole, twins=alike)))


def _keys(dataset: Dataset, key: list[str]) -> Array:
    return _hashes(dataset, key, [], np.arange(len(dataset))).key


def _skipped(reason: str) -> Evidence:
    return Evidence.skipped(REPEATS, reason) + Evidence.skipped(CONFLICTS, reason)


def _with_their_twins(dataset: Dataset, key: list[str]) -> Array:
    """A sample drawn by the rows' content, so that equal rows are in it or out of it together."""
    if len(dataset) <= _MOST_ROWS:
        return np.arange(len(dataset))
    varied = sorted((dataset.features[c] for c in key[:3]), key=lambda c: c.dtype == pl.String)
    lots = twins.hashed(varied[:2], len(dataset))  # text is slow to hash
    some = np.sort(lots[sample_rows(len(lots), 2000)])
    return np.flatnonzero(lots <= some[len(some) * _MOST_ROWS // len(lots)])


def _hashes(dataset: Dataset, key: list[str], spare: list[str], rows: Array) -> twins.Hashes:
    features = rows_of(pl.DataFrame({c: dataset.features[c] for c in key + spare}), rows)
    roles = [dataset.time, dataset.unit, dataset.series]
    if dataset.task.in_series:  # one outcome may be forecast from several cutoffs
        roles += dataset.extra.values()
    context = (values[rows] for values in roles if values is not None)
    return twins.Hashes.of(features, key, spare, dataset.target[rows], *context)


def _repeats(hashes: Array) -> Array:
    return ~pl.Series(hashes).is_first_distinct().to_numpy()


def _how_many(dataset: Dataset, rows: Array, chosen: Array) -> str:
    share, such = percent(chosen.mean()), row_numbers(dataset, rows[chosen.argmax()])
    if dataset.whole or len(rows) < len(dataset):
        return f"About {share} of rows, such as row {such:,},"
    return f"{chosen.sum():,} rows ({share}), such as row {such:,},"


def _repeated(dataset: Dataset, rows: Array, repeats: Array, copied: bool) -> Iterator[Finding]:
    if repeats.mean() < _FEW or repeats.sum() < 2:
        return
    ungrouped = dataset.unit is None or dataset.unit_inferred
    serious = copied and repeats.mean() >= _MANY and repeats.sum() >= 5 and ungrouped
    which = _how_many(dataset, rows, repeats)
    message = f"{which} repeat an earlier row in every feature and in the outcome."
    advice = "Look for a join that multiplied rows, or for resampling before the split."
    if serious:
        message += " Each counts again, and makes the intervals too narrow."
    if ungrouped:
        advice += f" If the repeats are real, name what they share with {mention('unit')}."
    yield Finding(
        REPEATS,
        "warning" if serious else "info",
        message,
        advice,
        evidence={"share": float(repeats.mean())},
        headline=f"{percent(repeats.mean())} of rows repeat others. Find out why, or drop them.",
    )


def _conflicting(dataset: Dataset, rows: Array, clashes: Array) -> Iterator[Finding]:
    if clashes.mean() >= _FEW:
        target = dataset.columns["target"]
        yield Finding(
            CONFLICTS,
            "info",
            f"{_how_many(dataset, rows, clashes)} have a twin with the same features and a "
            f"different {quoted(target)}. No model of these features can get both right.",
            "Check how those rows were labelled, or look for the feature that tells them apart.",
            [target],
            evidence={"share": float(clashes.mean())},
        )
