"""A few readable rules that imitate the model, and how closely they do."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.dataset import Model
from fitproof.data.features.bins import Feature
from fitproof.engine.estimate import Request, estimate, estimate_series
from fitproof.explanation.probe import Holdout
from fitproof.models.abilities import Response
from fitproof.results.findings import DetailTable, Evidence
from fitproof.results.phrases import counted, percent
from fitproof.stats.metrics import find
from fitproof.stats.rows import Array

RULES = DetailTable(
    "surrogate", {"rule": pl.String, "share": pl.Float64, "label": pl.String, "value": pl.Float64}
)

_LEAVES, _SMALLEST_SHARE, _SMALLEST_LEAF = 8, 0.01, 5
_MOST_LEVELS = 8  # of each category
_NAME, _FAITHFUL = "surrogate", 0.8


@dataclass(frozen=True, eq=False)
class _Column:
    """What the tree can split on: an ordered feature's bins, or whether a category is `level`."""

    feature: Feature
    level: int | None = None

    @property
    def values(self) -> Array:
        codes = self.feature.codes
        if self.level is not None:
            return (codes == self.level).astype(np.float32)
        return np.where(codes == self.feature.missing, np.float32("nan"), codes)

    def describe(self, first: int, last: int, missing: bool) -> str:
        """The rows in some bins, with or without the empty cells."""
        feature, name = self.feature, self.feature.name
        if self.level is not None:
            return f"{name} {'=' if first else 'is not'} {feature.labels[self.level]}"
        assert feature.edges is not None
        top, missing = len(feature.edges), missing and feature.missing is not None
        if first > min(last, top):
            return f"{name} is missing"
        if feature.points is not None and first == min(last, top):
            text = f"{name} = {feature.labels[first]}"
        else:
            ends = [f"≥ {feature.show(feature.edges[first - 1])}"] if first else []
            ends += [f"< {feature.show(feature.edges[last])}"] if last < top else []
            text = f"{name} {' and '.join(ends) or 'is present'}"
        return f"{text} or missing" if missing else text


def surrogate(holdout: Holdout, inputs: list[Feature]) -> Evidence:
    """Fit a small tree to the predictions of some rows, and compare the two on the others."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    dataset, model = holdout.dataset, holdout.dataset.models[0]
    response = Response.require(dataset.task)
    labelled = response.imitated_by_label(model)
    imitated = model.prediction if labelled else response.values(model)[:, 0]
    if not np.ptp(imitated[holdout.test]):
        return Evidence()
    inputs = inputs if labelled else holdout.promising(inputs, imitated)
    columns = [column for feature in inputs for column in _columns(feature)]
    matrix = np.column_stack([column.values for column in columns])
    tree = (DecisionTreeClassifier if labelled else DecisionTreeRegressor)(
        max_leaf_nodes=_LEAVES,
        min_samples_leaf=max(_SMALLEST_LEAF, int(_SMALLEST_SHARE * len(holdout.fit))),
        min_impurity_decrease=1e-3 * (1 if labelled else imitated.var()),
        random_state=0,
    ).fit(matrix[holdout.fit], imitated[holdout.fit], holdout.fit_weight)
    leaves, guess = tree.apply(matrix), tree.predict(matrix)
    rules = pl.DataFrame(
        {
            "rule": rule or "every row",
            "share": np.average(leaves == leaf, weights=dataset.mass),
            "label": dataset.task.classes[guess[leaves == leaf][0]] if labelled else None,
            "value": None if labelled else guess[leaves == leaf][0],
        }
        for leaf, rule in _rules(tree.tree_, columns, 0, {})
    ).sort("label", "value", "share", descending=[False, True, True])
    fidelity = _fidelity(holdout, imitated[holdout.test], guess[holdout.test], labelled)
    achieved = max(fidelity["value"][0] or 0, 0)
    if labelled:
        ability = f"give its label for {percent(achieved)} of unseen rows"
    else:
        ability = f"account for {percent(achieved)} of how its predictions vary"
    caution = ", so they are only a sketch of it" if achieved < _FAITHFUL else ""
    sentence = f"Imitating the model, {counted(len(rules), 'simple rule')} can {ability}{caution}."
    return Evidence(estimates=[fidelity], sentences=[sentence]) + RULES.of(rules)


def _columns(feature: Feature) -> list[_Column]:
    if feature.ordered:
        return [_Column(feature)]
    levels = {*range(min(len(feature), _MOST_LEVELS)), feature.missing} - {None, feature.other}
    return [_Column(feature, level) for level in sorted(levels, key=lambda level: level or 0)]


def _rules(
    tree: Any, columns: list[_Column], node: int, bounds: dict[int, tuple[int, int, bool]]
) -> Iterator[tuple[int, str]]:
    """Each leaf with the conditions leading to it. `bounds` are the bins that reach `node`."""
    if tree.children_left[node] < 0:
        yield node, ", ".join(columns[at].describe(*span) for at, span in bounds.items())
        return
    at, cut = tree.feature[node], int(min(tree.threshold[node], 255))
    first, last, missing = bounds.get(at, (0, 255, True))
    goes_left = bool(tree.missing_go_to_left[node])
    left, right = (
        (first, min(cut, last), missing and goes_left),
        (cut + 1, last, missing > goes_left),
    )
    yield from _rules(tree, columns, tree.children_left[node], bounds | {at: left})
    yield from _rules(tree, columns, tree.children_right[node], bounds | {at: right})


def _fidelity(holdout: Holdout, imitated: Array, guess: Array, labelled: bool) -> pl.DataFrame:
    dataset, design = holdout.unseen
    if not labelled:
        metric = replace(find("r2"), name="fidelity_r2")
        return estimate_series(dataset, design, metric, {_NAME: guess}, imitated)
    dataset = replace(dataset, target=imitated, models=(Model(_NAME, guess),), baselines=())
    metric = replace(find("accuracy"), name="fidelity_agreement")
    return estimate(dataset, design, Request([metric], baselines=False))
