"""Which questions got better or worse between two systems."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.personal import describes_people
from fitproof.engine.evaluation import Evaluation
from fitproof.results.findings import DetailTable, Evidence
from fitproof.stats.rows import Array

_PAIR = {"model": pl.String, "against": pl.String}
CHANGES = DetailTable("changes", _PAIR | dict.fromkeys(("better", "same", "worse"), pl.Int64))
GOT_WORSE = DetailTable(
    "got_worse",
    _PAIR | {"row": pl.Int64, "id": pl.String, "grade": pl.Float64, "before": pl.Float64},
)
_MOST_LISTED, _MOST_PAIRS = 100, 10


def changed_questions(evaluation: Evaluation, pairs: Sequence[tuple[str, str]]) -> Evidence:
    """The counts for each pair, and the largest losses. A question's samples are averaged."""
    dataset, mean = evaluation.dataset, evaluation.metric("mean")
    assert mean is not None
    first, question = questions(dataset)
    grades = {
        model.name: np.bincount(question, model.prediction) / np.bincount(question)
        for model in dataset.models + dataset.baselines
    }
    rows = (first if dataset.position is None else dataset.position[first]) + 1
    ids = dataset.ids
    ids = None if ids is None or describes_people(ids) else ids.gather(first)
    counts, losses = [], []
    for new, old in pairs:
        gain = (mean.advantage(1) * (grades[new] - grades[old])).round(12)
        sides = {"better": gain > 0, "same": gain == 0, "worse": gain < 0}
        copies = np.ones(len(first), int) if dataset.count is None else dataset.count[first]
        pair = {"model": new, "against": old}
        counts.append(pair | {name: int(copies[side].sum()) for name, side in sides.items()})
        if len(counts) <= _MOST_PAIRS:
            worst = np.argsort(gain, kind="stable")[: min(sides["worse"].sum(), _MOST_LISTED)]
            losses += [
                pair
                | {"row": rows[at], "id": None if ids is None else ids[at]}
                | {"grade": grades[new][at], "before": grades[old][at]}
                for at in worst.tolist()
            ]
    return CHANGES.of(counts) + GOT_WORSE.of(losses)


def questions(dataset: Dataset) -> tuple[Array, Array]:
    """Each question's first row, and each row's question. Rows that share an id are one."""
    if dataset.ids is None:
        return np.arange(len(dataset)), np.arange(len(dataset))
    keys = dataset.ids.hash().to_numpy()
    _, first, question = np.unique(keys, return_index=True, return_inverse=True)
    return np.sort(first), first.argsort().argsort()[question]
