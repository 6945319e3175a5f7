"""Which questions got better or worse between two systems."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fitproof.data.personal import describes_people
from fitproof.engine.evaluation import Evaluation
from fitproof.results.findings import DetailTable, Evidence
from fitproof.stats.rows import take
from fitproof.tasks.wins import ROUNDING, WINS, count_wins

GOT_WORSE = DetailTable(
    "got_worse",
    dict.fromkeys(("model", "against"), pl.String)
    | {"row": pl.Int64, "id": pl.String, "grade": pl.Float64, "before": pl.Float64},
)
_MOST_LISTED, _MOST_PAIRS = 100, 10


def changed_questions(evaluation: Evaluation, pairs: Sequence[tuple[str, str]]) -> Evidence:
    """The counts for each pair, and the largest losses. Rows that share an id are averaged."""
    dataset, mean = evaluation.dataset, evaluation.metric("mean")
    assert mean is not None
    keys = np.arange(len(dataset)) if dataset.ids is None else dataset.ids.hash().to_numpy()
    _, first, question = np.unique(keys, return_index=True, return_inverse=True)
    grades = {
        model.name: np.bincount(question, model.prediction) / np.bincount(question)
        for model in dataset.models + dataset.baselines
    }
    rows = (first if dataset.position is None else dataset.position[first]) + 1
    ids = dataset.ids
    shown = [None] * len(first) if ids is None or describes_people(ids) else ids.gather(first)
    counts, losses = [], []
    for new, old in pairs:
        gain = (mean.advantage(1) * (grades[new] - grades[old])).round(12)
        counts.append(count_wins(new, old, gain, take(dataset.count, first)))
        if len(counts) <= _MOST_PAIRS:
            worst = np.lexsort((first, gain))[: min((gain < -ROUNDING).sum(), _MOST_LISTED)]
            losses += [
                {"model": new, "against": old, "row": rows[at], "id": shown[at]}
                | {"grade": grades[new][at], "before": grades[old][at]}
                for at in worst.tolist()
            ]
    return WINS.of(counts) + GOT_WORSE.of(losses)
