"""A run's predictions, kept so that a later run on the same cases can be compared case by case.

Only a hash of each case's id, its groups and the model's output are kept: no feature or outcome.
"""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.encoding.predictive import scored
from fitproof.data.features.values import as_floats, kind_of
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.scoring import MARGIN
from fitproof.io.hashing import stable_hash
from fitproof.models.frames import is_text
from fitproof.options import mention
from fitproof.release.codes import MISSING_CASES
from fitproof.release.runs import Kept, Run
from fitproof.results.gates import Gate
from fitproof.results.phrases import percent
from fitproof.stats.arrays import scramble
from fitproof.stats.metrics import Metric, find
from fitproof.stats.points import point_value
from fitproof.stats.rows import Array
from fitproof.tasks.gating import Gating

BENCHMARK = "benchmark"
QUANTILE, GROUP = "quantile ", "group "  # how those columns of the kept predictions start
_MOST_ROWS, _FEWEST_ROWS, _MOST_NUMBERS = 50_000, 2_000, 150_000
_TOLERANCE, _TOWARDS_CHANCE = 0.01, 0.1  # of the agreement, and of its distance from chance's


class Shared(NamedTuple):
    """The cases that both runs have, with the kept predictions as their one baseline."""

    dataset: Dataset
    positions: Array  # among the candidate's cases


def outputs(model: Model) -> dict[str, Array]:
    """A model's arrays by name, each of shape (cases, ...)."""
    arrays = {"prediction": model.prediction, "score": model.score, **model.extra}
    return {name: values for name, values in arrays.items() if values is not None}


def quantiles(model: Model) -> dict[str, Array]:
    """The quantiles that a model states, by level. Its draws are too many to keep."""
    stated = model.predictive
    if stated is None or stated.mean is not None:
        return {}
    return {f"{QUANTILE}{level:g}": stated.values[:, at] for at, level in enumerate(stated.levels)}


def with_outputs(model: Model, arrays: dict[str, Array]) -> Model:
    """The model with these arrays, named as `outputs` names them."""
    extra = {name: array for name, array in arrays.items() if name not in ("prediction", "score")}
    return replace(model, prediction=arrays["prediction"], score=arrays.get("score"), extra=extra)


def fingerprint(dataset: Dataset) -> str:
    """The same for the same outcomes, weights, ids and features, whatever was predicted."""
    digest = hashlib.sha256(repr(dataset.task.classes).encode())
    for values in (dataset.target, dataset.mass):
        digest.update(b"" if values is None else np.ascontiguousarray(values, float).data)
    for column in (dataset.ids, *(dataset.features[c] for c in sorted(dataset.features.columns))):
        if column is not None and kind_of(column) != "category":
            stored = column.to_numpy() if column.dtype.is_float() else as_floats(column)
            digest.update(np.ascontiguousarray(stored, float).data)
        elif column is not None and is_text(column):
            digest.update(column.cast(pl.String).fill_null("").str.join("\0").item().encode())
    return digest.hexdigest()[:16]


def keep(evaluation: Evaluation) -> tuple[pl.DataFrame, Kept]:
    """The predictions of the cases with the lowest keys, which every run on them would choose."""
    dataset, keys = evaluation.dataset, evaluation.once(_keys)
    model = dataset.models[0]
    width = max(len(dataset.task.classes), *(array[0].size for array in outputs(model).values()))
    most = np.clip(_MOST_NUMBERS // width, _FEWEST_ROWS, _MOST_ROWS)
    index = np.argpartition(keys, min(most, len(keys)) - 1)[:most]
    index = index[np.argsort(keys[index])]
    sample = model.take(index)
    gating = Gating.or_default(dataset.task)
    named = gating.agreement_metric(model)
    metric = find(named) if named else evaluation.primary
    agreement = _agreement(_bare(dataset).take(index), sample, metric)
    kept = Kept(model.probabilistic, model.ranking_only, agreement, None if named else metric.name)
    groups = {GROUP + name: each[index] for name, each in gating.case_groups(dataset).items()}
    return pl.DataFrame({"key": keys[index]} | groups | outputs(sample) | quantiles(sample)), kept


def pair(evaluation: Evaluation, benchmark: Run, frame: pl.DataFrame) -> Shared | None:
    """Set kept predictions beside the candidate's, or give None if they are of other cases."""
    dataset, keys, stored = evaluation.dataset, evaluation.once(_keys), frame["key"].to_numpy()
    kept = benchmark.kept
    low = np.flatnonzero(keys <= stored.max())
    _, ours, theirs = np.intersect1d(keys[low], stored, True, True)
    if 2 * len(ours) < frame.height:
        return None
    order = np.argsort(ours)
    index, rows = (
        low[ours[order]],
        frame[theirs[order]].drop("key", pl.selectors.starts_with(GROUP)),
    )
    arrays = {column.name: column.to_numpy() for column in rows}
    stated = {name: arrays.pop(name) for name in rows.columns if name.startswith(QUANTILE)}
    old = Model(BENCHMARK, arrays["prediction"], probabilistic=kept.probabilistic)
    old = with_outputs(replace(old, ranking_only=kept.ranking_only), arrays)
    shared = _bare(dataset).take(index)
    new = replace(shared.models[0], name="")
    if new.predictive and stated and stated.keys() == quantiles(new).keys():
        ranges = replace(new.predictive, values=np.column_stack(list(stated.values())))
        old = replace(old, predictive=scored(ranges, shared.target))
    if not (_alike(new, old) and _same_cases(evaluation, benchmark, shared, old)):
        return None
    return Shared(replace(shared, models=(new,), baselines=(old,)), index)


def missing_cases(evaluation: Evaluation, frame: pl.DataFrame) -> Iterator[Gate]:
    """Fail a run that has fewer of the benchmark's cases or their parts, and none instead."""
    dataset, gating = evaluation.dataset, Gating.or_default(evaluation.dataset.task)
    if not (gating.same_cases or _has_lasting_ids(dataset)) and gating.case_keys(dataset) is None:
        return
    keys, stored = evaluation.once(_keys), frame["key"].to_numpy()
    lacking = np.isin(stored, keys, invert=True).sum()
    new = np.isin(keys[keys <= stored.max()], stored, invert=True).sum()
    if lacking and not new:
        statement = f"This run lacks {percent(lacking / len(stored))} of the benchmark's cases."
        advice = "Put back those that a join, a filter or the model lost. Or accept this run."
        yield Gate(MISSING_CASES, "", "failed", statement, advice)
    if parts := gating.parts:
        _, ours, theirs = np.intersect1d(keys, stored, True, True)
        now = dataset.models[0].extra[parts][ours].sum()
        then = frame[parts].to_numpy()[theirs].sum()
        if now < (1 - MARGIN) * then:
            statement = (
                f"The {dataset.task.cases} that both runs have hold {now:,} {parts}, against "
                f"{then:,} for the benchmark. The metrics do not count those that were lost."
            )
            advice = (
                f"Give every outcome in {mention('labels')}, so that they do. Or accept this run."
            )
            yield Gate(MISSING_CASES, parts, "failed", statement, advice)


def _alike(new: Model, old: Model) -> bool:
    """Whether the task can read both models' outputs in one way. Either may lack scores."""
    ours, theirs = outputs(new), outputs(old)
    same_shapes = all(ours[name].shape == theirs[name].shape for name in ours.keys() & theirs)
    return same_shapes and new.extra.keys() == old.extra.keys()


def _same_cases(evaluation: Evaluation, benchmark: Run, shared: Dataset, old: Model) -> bool:
    """Whether old predictions agree with these outcomes as well as they did with their own.

    Ids and row numbers get reused. Old predictions then look like noise, and flatter any model.
    """
    dataset, kept = evaluation.dataset, benchmark.kept
    named = Gating.or_default(shared.task).agreement_metric(old)
    metric = find(named) if named else evaluation.metric(kept.metric or "")
    if metric is None or kept.agreement is None:
        return False
    shuffled = old.take(np.random.default_rng(0).permutation(len(shared)))
    agreement, chance = _agreement(shared, old, metric), _agreement(shared, shuffled, metric)
    if agreement is None or chance is None:
        return False
    varies = any((array != array[0]).any() for array in outputs(old).values())
    if varies and math.isclose(agreement, chance):  # the outcomes cannot tell, or there are none
        return _has_unique_ids(dataset) or fingerprint(dataset) == benchmark.fingerprint
    allowed = min(_TOLERANCE * abs(kept.agreement), _TOWARDS_CHANCE * abs(kept.agreement - chance))
    return abs(agreement - kept.agreement) <= allowed + 1e-6 * abs(kept.agreement)


def _agreement(dataset: Dataset, model: Model, metric: Metric) -> float | None:
    value = point_value(metric, replace(dataset.rows(model), weight=None))
    return None if np.isnan(value) else value


def _keys(evaluation: Evaluation) -> Array:
    dataset = evaluation.dataset
    if dataset.ids is not None and _has_unique_ids(dataset):
        return stable_hash(dataset.ids)
    if (keys := Gating.or_default(dataset.task).case_keys(dataset)) is not None:
        return keys
    return scramble(np.arange(len(dataset)) if dataset.position is None else dataset.position)


def _has_unique_ids(dataset: Dataset) -> bool:
    return dataset.ids is not None and dataset.ids.n_unique() == len(dataset)


def _has_lasting_ids(dataset: Dataset) -> bool:
    """Whether ids name the cases. Numbers without a gap may only count this file's rows."""
    if dataset.ids is None or not _has_unique_ids(dataset):
        return False
    numbers = dataset.ids.cast(pl.String).cast(pl.Float64, strict=False)
    return numbers.has_nulls() or bool(np.ptp(numbers.to_numpy()) != len(dataset) - 1)


def _bare(dataset: Dataset) -> Dataset:
    return replace(dataset, features=pl.DataFrame(), ids=None, periods=None, baselines=())
