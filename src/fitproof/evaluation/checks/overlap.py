"""Has the model seen these rows, these units or this future before?"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.features.values import Kind, show
from fitproof.data.roles.naming import names_a_unit
from fitproof.data.subsets import row_numbers
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.evaluation import twins
from fitproof.evaluation.checks import check
from fitproof.evaluation.near_copies import Copies, near_copies
from fitproof.evaluation.outcome import outcome_labels
from fitproof.evaluation.training import training_data, without_training
from fitproof.evaluation.twins import Hashes
from fitproof.options import mention, mention_command
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, percent, quoted
from fitproof.stats.rows import Array

OVERLAP, LATER = "train-test-overlap", "train-after-test"
_FLOOD, _MUCH, _SOME = 0.1, 0.005, 0.001  # shares of the rows
_MANY_COPIES = 0.01
_FLATTERS = "which can flatter it. Split the data again."


@check
def overlap(evaluation: Evaluation) -> Evidence:
    test, train = evaluation.dataset, evaluation.once(training_data)
    if train is None:
        return without_training(evaluation, OVERLAP, LATER)
    return _shared(evaluation, test, train) + _in_time(test, train)


def _shared(evaluation: Evaluation, test: Dataset, train: Dataset) -> Evidence:
    columns = twins.identifying(evaluation.once(binned_features))
    key, spare = ([name for name in names if name in train.features] for names in columns)
    by_id = _same_ids(test, train)
    by_content, usual = _same_content(test, train, key, spare) if key else (None, 0.0)
    known = [rows for rows in (by_id, by_content) if rows is not None]
    usual = 0.0 if by_id is not None and by_id.any() else usual
    findings = list(_shared_rows(np.logical_or.reduce(known), usual, test)) if known else []
    seen = np.logical_or.reduce(known) if findings else np.zeros(len(test), bool)
    copies = list(near_copies(test.content, train.content, seen))
    most = max(copies, key=lambda each: each.share, default=None)
    if most and len(most.rows) > 1:
        findings.append(_near_copy(most, test))
    findings += _shared_units(test, train)
    if findings or known or copies:
        return Evidence.checked(OVERLAP, findings)
    reason = twins.INDISTINCT if key else "the files share no features or ids to match rows by"
    return Evidence.skipped(OVERLAP, reason)


def _same_ids(test: Dataset, train: Dataset) -> Array | None:
    """None where each file numbers its own rows, so that one id has unrelated outcomes."""
    if test.ids is None or train.ids is None or test.outcome is None:
        return None
    sides = [pl.DataFrame({"id": d.ids, "target": d.target}) for d in (test, train)]
    both = sides[0].join(sides[1].unique("id", keep="first"), "id", "left", maintain_order="left")
    ours, theirs = both.drop_nulls().select("target", "target_right").to_numpy().T
    differ, by_chance = (
        np.count_nonzero(~np.isclose(ours, other, 1e-5, 0))
        for other in (theirs, np.random.default_rng(0).permutation(theirs))
    )
    return both["target_right"].is_not_null().to_numpy() if differ <= by_chance / 5 else None


def _same_content(
    test: Dataset, train: Dataset, key: list[str], spare: list[str]
) -> tuple[Array | None, float]:
    """The rows that training has too, or None if chance could do that, and how many it would."""
    ours, theirs = _hashes(test, train, key[: twins.FIRST_LOOK], [])
    if not (same := twins.among(ours.whole, theirs.whole)).any():
        return same, 0.0
    ours, theirs = _hashes(test, train, key, spare)
    # A new row is among the training rows as often as one of those is among the others (Good).
    usual = (int(pl.Series(theirs.whole).is_duplicated().sum()) + 2) / len(train) * len(test)
    same = twins.among(ours.whole, theirs.whole)
    crowded = twins.among(ours.key, twins.divided(theirs.key, theirs.whole))
    near = crowded | (twins.among(ours.key, theirs.key) & ~same)
    sure, classes = same & ~near, test.target if outcome_labels(test) else None
    unmatched = sure.sum() > near.sum() + 3 * near.sum() ** 0.5
    unmatched = unmatched and twins.balanced(sure, classes) > twins.balanced(near, classes)
    # Without outcomes to disagree, rows that are alike by chance would all look sure.
    if (unmatched and test.outcome is not None) or _is_beyond(same.sum(), usual):
        return same, usual
    return np.zeros_like(same) if same.mean() < _MUCH else None, usual


def _is_beyond(count: int, usual: float) -> bool:
    return count > 2 * usual + 4 * usual**0.5 + 3


def _hashes(test: Dataset, train: Dataset, key: list[str], spare: list[str]) -> Iterator[Hashes]:
    for side, other in ((test, train), (train, test)):
        columns = {c: twins.comparable(side.features[c], other.features[c]) for c in key + spare}
        times = [] if side.time is None or other.time is None else [side.time.astype(float)]
        target = None if side.outcome is None else side.target.astype(np.float32)
        yield Hashes.of(pl.DataFrame(columns), key, spare, target, *times)


def _shared_rows(same: Array, usual: float, test: Dataset) -> Iterator[Finding]:
    """Rows that recur no more than they do within the training data may be so by nature."""
    count, share = int(same.sum()), float(same.mean())
    if count < 2:
        return
    grave = share >= _FLOOD or (share >= _MUCH and _is_beyond(count, usual))
    yield Finding(
        OVERLAP,
        "error" if grave else "warning" if share >= _SOME and count > 2 else "info",
        f"The training data also has {count:,} of the {len(test):,} rows evaluated here "
        f"({percent(share)}), such as row {row_numbers(test, np.flatnonzero(same))[0]:,}. A model "
        "does better on rows that it has seen than it will on new ones.",
        "Remove repeats before you split, then train and evaluate again.",
        evidence={"of": "rows", "rows": count, "share": share},
        headline=f"The model was trained on {percent(share)} of these rows, {_FLATTERS}",
    )


def _near_copy(copies: Copies, test: Dataset) -> Finding:
    count, share = len(copies.rows), copies.share
    of = "evaluated here" if copies.searched == len(test) else "sampled from here"
    return Finding(
        OVERLAP,
        "error" if share >= _FLOOD else "warning" if share >= _MANY_COPIES else "info",
        f"The training data has a near-copy of the {quoted(copies.column)} of "
        f"{count:,} of the {copies.searched:,} rows {of} ({percent(share)}), such as "
        f"row {row_numbers(test, copies.rows)[0]:,}. A model does better on such rows.",
        "Keep near-copies on one side of the split, then train and evaluate again.",
        [copies.column],
        evidence={"of": "near-copies", "rows": count, "share": share},
        headline=f"The model saw near-copies of {percent(share)} of these rows, {_FLATTERS}",
    )


def _shared_units(test: Dataset, train: Dataset) -> Iterator[Finding]:
    if test.unit is None or train.unit is None:
        return
    column, seen = test.columns["unit"], twins.among(test.unit, train.unit)
    if not seen.any() or (test.unit_inferred and not names_a_unit(column)):  # such as a postcode
        return
    shared, units = (pl.Series(unit).n_unique() for unit in (test.unit[seen], test.unit))
    forward = _later(test, train) == 0
    yield Finding(
        OVERLAP,
        "info" if forward else "warning",
        f"The training data also has {shared:,} of the {units:,} values of {quoted(column)}, which "
        f"make up {percent(seen.mean())} of the rows here. The metrics may fail for others.",
        f"If the model will meet others, split by {quoted(column)}, so that each is on one side.",
        [column],
        evidence={"of": "units", "units": shared, "share": float(seen.mean())},
        headline=f"The model was trained on the same values of {quoted(column)}, {_FLATTERS}",
    )


def _later(test: Dataset, train: Dataset) -> int | None:
    """How many training rows follow the first evaluated one, if their times can be compared."""
    if test.time is None or train.time is None:
        return None
    if (test.time.dtype.kind == "M") != (train.time.dtype.kind == "M"):
        return None
    return int((train.time > test.time.min()).sum())


def _in_time(test: Dataset, train: Dataset) -> Evidence:
    if (later := _later(test, train)) is None:
        reason = f"both files need the same kind of time column ({mention('time')})"
        return Evidence.skipped(LATER, reason, needs="time")
    if not later or test.time is None or train.time is None:
        return Evidence.checked(LATER)
    start, column = test.time.min(), test.columns.get("time", "time")
    kind: Kind = "time" if test.time.dtype.kind == "M" else "number"
    begins, ends = (show(float(t.astype(float)), kind) for t in (start, train.time.max()))
    finding = Finding(
        LATER,
        "warning" if later >= _SOME * len(train) else "info",
        f"Training runs to {ends} and evaluation begins at {begins} ({quoted(column)}): "
        f"{counted(later, 'training row')} ({percent(later / len(train))}) came later than that. "
        "A model in use cannot learn from the future.",
        f"Train on the past and evaluate on what follows, or run {mention_command('backtest')}.",
        [column],
        evidence={"rows": later, "share": later / len(train)},
        headline=f"The model was trained on rows that came later than these, {_FLATTERS}",
    )
    return Evidence.checked(LATER, [finding])
