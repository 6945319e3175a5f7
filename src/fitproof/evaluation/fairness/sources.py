"""Where gaps may come from: the threshold, and features that stand in for a protected column."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import number, quoted, some
from fitproof.stats.arrays import bucket, divide, effective_size
from fitproof.stats.binning import landmarks
from fitproof.stats.rows import Array, take
from fitproof.stats.tallies import Cells

BY_THRESHOLD = DetailTable(
    "gaps_by_threshold",
    dict.fromkeys(("column", "model", "slice", "metric"), pl.String)
    | dict.fromkeys(("threshold", "gap"), pl.Float64),
)
PROXIES = DetailTable(
    "proxies", {"column": pl.String, "feature": pl.String, "association": pl.Float64}
)
PROXY = "proxy-feature"
_THRESHOLDS, _MOST_GROUPS, _FEWEST_ROWS = 20, 6, 100
_LISTED, _STRONG, _MOST_LISTED = 0.1, 0.5, 8  # Cohen's (1988) small and large associations


def sources(evaluation: Evaluation) -> Evidence:
    dataset = evaluation.dataset
    if not dataset.protected:
        return Evidence()
    curves = (
        curve
        for model in dataset.models
        if dataset.task.has_positive and model.score is not None
        for column in dataset.layout.protected
        for curve in _by_threshold(dataset, model, column)
    )
    return BY_THRESHOLD.of(curves) + _proxies(evaluation)


def _by_threshold(dataset: Dataset, model: Model, column: str) -> Iterator[dict[str, object]]:
    """The gaps of the largest groups from the reference, at thresholds spread over the scores."""
    assert model.score is not None
    groups, shares = dataset.segments[column], np.arange(1, _THRESHOLDS) / _THRESHOLDS
    thresholds = np.unique(landmarks(model.score, shares, dataset.mass))
    width = len(thresholds) + 1
    bins = dataset.target.astype(np.intp) * width + bucket(model.score, thresholds)
    counts = Cells(groups).histogram(bins, 2 * width, dataset.mass).reshape(-1, 2, width)
    totals = counts.sum(-1, keepdims=True)
    called = (totals - counts.cumsum(-1))[..., :-1]
    rates = {
        "selection_rate": divide(called.sum(1), totals.sum(1)),
        "false_positive_rate": divide(called[:, 0], totals[:, 0]),
        "false_negative_rate": 1 - divide(called[:, 1], totals[:, 1]),
    }
    sizes, reference = groups.sum(dataset.count), dataset.protected[column].label
    if reference not in groups.labels:  # a sample of large data may lack it
        return
    base = groups.labels.index(reference)
    for group in np.argsort(-sizes, kind="stable")[:_MOST_GROUPS]:
        if group == base or sizes[group] < _FEWEST_ROWS:
            continue
        scope = {
            "column": column,
            "model": model.name,
            "slice": f"{column} = {groups.labels[group]}",
        }
        for metric, rate in rates.items():
            for threshold, gap in zip(thresholds, rate[group] - rate[base], strict=True):
                if np.isfinite(gap):
                    yield scope | {"metric": metric, "threshold": float(threshold), "gap": gap}


def _proxies(evaluation: Evaluation) -> Evidence:
    dataset, binned = evaluation.dataset, evaluation.once(binned_features)
    features = {
        name: feature
        for name, feature in binned.usable.items()
        if name not in dataset.protected and any(model.may_read(name) for model in dataset.models)
    }
    if not features:
        return Evidence.skipped(PROXY, "there are no other features")
    mass, weight, count = (
        take(x, binned.rows) for x in (dataset.mass, dataset.weight, dataset.count)
    )
    size = len(dataset.target[binned.rows]) if count is None else count.sum()
    if weight is not None:
        size = effective_size(mass, 1 if count is None else count)
    rows, findings = [], []
    for column in dataset.layout.protected:
        cells = Cells(dataset.segments[column].take(binned.rows))
        strengths = {
            name: cramers_v(cells.histogram(feature.codes, len(feature), mass)[:, 0], size)
            for name, feature in features.items()
        }
        ranked = sorted(strengths, key=lambda name: -strengths[name])[:_MOST_LISTED]
        rows += [
            {"column": column, "feature": name, "association": strengths[name]}
            for name in ranked
            if strengths[name] >= _LISTED
        ]
        if strong := [name for name in ranked if strengths[name] >= _STRONG]:
            message = (
                f"{some(strong)} can stand in for {quoted(column)}: Cramér's V is up to "
                f"{number(strengths[strong[0]], digits=2)}, where 1 gives the group away."
            )
            advice = (
                f"Leaving {quoted(column)} out of a model does not hide it. Justify these inputs."
            )
            findings.append(Finding(PROXY, "info", message, advice, [*strong, column]))
    return PROXIES.of(rows) + Evidence.checked(PROXY, findings)


def cramers_v(table: Array, rows: float) -> float:
    """The association in a contingency table, less what chance gives (Bergsma, 2013)."""
    shares = table[table.any(1)][:, table.any(0)] / table.sum()
    expected, sides = np.outer(shares.sum(1), shares.sum(0)), np.array(shares.shape) - 1
    chance = 1 / max(rows - 1, 1)
    excess = (np.square(shares - expected) / expected).sum() - sides.prod() * chance
    most = (sides - sides**2 * chance).min()
    return float(np.sqrt(min(excess / most, 1))) if excess > 0 and most > 0 else 0.0
