"""Predicted labels against actual ones."""

from collections.abc import Iterator

import numpy as np

from fitproof.evaluation.performance.distributions.binning import Columns, Named, divergence, totals
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array, Rows

_MOST_CLASSES = 16
_MOST_PAIRS = 20
_MOST_STEPS = 6


def tables(rows: Rows) -> Iterator[Named]:
    classes = len(rows.task.classes)
    actual, predicted, counts = _cells(rows)
    support, called = (totals(codes, classes, counts) for codes in (actual, predicted))
    wrong = actual != predicted
    mistakes = actual[wrong], predicted[wrong], counts[wrong]

    names, places = _shown(rows, *mistakes)
    size = len(names)
    matrix = totals(places[actual] * size + places[predicted], size**2, counts).reshape(size, size)
    yield "confusion", _confusion(names, matrix)
    apart = slice(None if size == classes else -1)
    shares = {"actual": matrix.sum(1) / matrix.sum(), "predicted": matrix.sum(0) / matrix.sum()}
    yield (
        "class_shares",
        {name: column[apart] for name, column in {"class": names, **shares}.items()},
    )
    yield "divergence", divergence(support, called)
    if classes > 2:
        yield "confused_pairs", _pairs(rows, support, *mistakes)
    if classes > 2 and rows.task.ordered and wrong.any():
        yield "class_steps", _steps(mistakes[1] - mistakes[0], mistakes[2], classes)


def _cells(rows: Rows) -> tuple[Array, Array, Array]:
    """The filled cells of the confusion matrix: actual class, predicted class and weight."""
    classes = len(rows.task.classes)
    codes = rows.target * np.int64(classes) + rows.prediction
    cells = np.arange(classes**2) if classes <= 1000 else None
    if cells is None:
        cells, codes = np.unique(codes, return_inverse=True)
    counts = totals(codes, len(cells), rows.weight)
    return *np.divmod(cells[counts > 0], classes), counts[counts > 0]


def _shown(rows: Rows, actual: Array, predicted: Array, counts: Array) -> tuple[list[str], Array]:
    """Labels for a matrix that can be read, and each class's place in it.

    Of many classes, those in the commonest mistakes keep a place and the rest share the last.
    """
    names = rows.task.classes
    if len(names) <= _MOST_CLASSES:
        return list(names), np.arange(len(names))
    worst = np.argsort(-counts, kind="stable")[: _MOST_CLASSES**2]
    ranked = [*np.column_stack([actual[worst], predicted[worst]]).ravel(), *range(_MOST_CLASSES)]
    kept = sorted(list(dict.fromkeys(ranked))[: _MOST_CLASSES - 1])
    places = np.full(len(names), len(kept))
    places[kept] = np.arange(len(kept))
    return [names[code] for code in kept] + [f"({len(names) - len(kept):,} others)"], places


def _confusion(names: list[str], matrix: Array) -> Columns:
    return {
        "actual": [name for name in names for _ in names],
        "predicted": names * len(names),
        "rows": matrix.ravel(),
        "share_of_class": divide(matrix, matrix.sum(1, keepdims=True)).ravel(),
    }


def _pairs(rows: Rows, support: Array, actual: Array, predicted: Array, counts: Array) -> Columns:
    worst = np.argsort(-counts, kind="stable")[:_MOST_PAIRS]
    return {
        "actual": [rows.task.classes[code] for code in actual[worst]],
        "predicted": [rows.task.classes[code] for code in predicted[worst]],
        "rows": counts[worst],
        "share_of_class": counts[worst] / support[actual[worst]],
        "share_of_mistakes": divide(counts[worst], counts.sum()),
    }


def _steps(steps: Array, counts: Array, classes: int) -> Columns:
    """Mistakes by how many classes too high they were. The outer steps hold those beyond."""
    farthest = min(classes - 1, _MOST_STEPS)
    sums = np.delete(
        totals(steps.clip(-farthest, farthest) + farthest, 2 * farthest + 1, counts), farthest
    )
    places = np.delete(np.arange(-farthest, farthest + 1), farthest)
    beyond = (np.abs(places) == farthest) & (farthest < classes - 1)
    return {"steps": places, "or_more": beyond, "rows": sums, "share": sums / sums.sum()}
