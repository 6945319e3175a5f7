"""A run's predictions, kept so that a later run on the same rows can be compared row by row.

Only a hash of each row's id and the model's output are kept: no feature and no outcome.
"""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.evaluation import Evaluation
from fitproof.io.hashing import stable_hash
from fitproof.stats.arrays import scramble
from fitproof.stats.metrics import find
from fitproof.stats.points import point_value
from fitproof.stats.rows import Array

BENCHMARK = "benchmark"
_MOST_ROWS, _FEWEST_ROWS, _MOST_NUMBERS = 50_000, 2_000, 150_000
_TOLERANCE, _TOWARDS_CHANCE = 0.01, 0.1  # of the agreement, and of its distance from chance's

Shared: TypeAlias = tuple[Dataset, Array]


@dataclass(frozen=True)
class Kept:
    """What the kept predictions are, and how well they agreed with their rows' outcomes."""

    probabilistic: bool
    ranking_only: bool
    agreement: float | None


def keep(evaluation: Evaluation) -> tuple[pl.DataFrame, Kept]:
    """The predictions of the rows with the lowest keys, which every run on these rows agrees on."""
    dataset, keys = evaluation.dataset, evaluation.once(_keys)
    model = dataset.models[0]
    most = np.clip(_MOST_NUMBERS // max(1, len(dataset.task.classes)), _FEWEST_ROWS, _MOST_ROWS)
    index = np.argpartition(keys, min(most, len(keys)) - 1)[:most]
    index = index[np.argsort(keys[index])]
    some = model.take(index)
    columns = {"key": keys[index], "prediction": some.prediction}
    frame = pl.DataFrame(columns if some.score is None else columns | {"score": some.score})
    agreement = _agreement(_bare(dataset).take(index), some)
    return frame, Kept(model.probabilistic, model.ranking_only, agreement)


def beside(evaluation: Evaluation, frame: pl.DataFrame, kept: Kept) -> Shared | None:
    """The rows that both runs have, with the kept predictions as their baseline, and their index.

    Ids and row numbers get reused for other rows. Old predictions would then look like noise and
    flatter any model, so they count only if they agree with these outcomes as they did with theirs.
    """
    dataset, keys, stored = evaluation.dataset, evaluation.once(_keys), frame["key"].to_numpy()
    low = np.flatnonzero(keys <= stored.max())
    _, ours, theirs = np.intersect1d(keys[low], stored, True, True)
    if 2 * len(ours) < frame.height or kept.agreement is None:
        return None
    order = np.argsort(ours)
    index, rows = low[ours[order]], frame[theirs[order]]
    score = rows["score"].to_numpy() if "score" in rows.columns else None
    old = Model(BENCHMARK, rows["prediction"].to_numpy(), score, kept.probabilistic)
    old = replace(old, ranking_only=kept.ranking_only)
    shared = _bare(dataset).take(index)
    agreement = _agreement(shared, old)
    chance = _agreement(shared, old.take(np.random.default_rng(0).permutation(len(index))))
    if agreement is None or chance is None:
        return None
    allowed = min(_TOLERANCE * abs(kept.agreement), _TOWARDS_CHANCE * abs(kept.agreement - chance))
    if abs(agreement - kept.agreement) > allowed + 1e-6 * abs(kept.agreement):
        return None
    return replace(shared, models=(replace(shared.models[0], name=""),), baselines=(old,)), index


def _keys(evaluation: Evaluation) -> Array:
    dataset = evaluation.dataset
    if dataset.ids is not None and dataset.ids.n_unique() == len(dataset):
        return stable_hash(dataset.ids)
    return scramble(np.arange(len(dataset)) if dataset.position is None else dataset.position)


def _bare(dataset: Dataset) -> Dataset:
    return replace(dataset, features=pl.DataFrame(), ids=None, periods=None, baselines=())


def _agreement(dataset: Dataset, model: Model) -> float | None:
    scored = dataset.task.kind == "binary" and model.score is not None
    name = "roc_auc" if scored else "kappa" if dataset.task.classes else "mae"
    value = point_value(find(name), replace(dataset.rows(model), weight=None))
    return None if np.isnan(value) else value
