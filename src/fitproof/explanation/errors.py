"""Can the errors be predicted?

If their direction can, the model missed something. If only their size can, some rows are noisier.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from scipy import special
from threadpoolctl import threadpool_limits

from fitproof.data.dataset import Model
from fitproof.data.features.bins import Feature
from fitproof.engine.estimate import estimate_series
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.losses import row_loss
from fitproof.explanation.probe import Holdout
from fitproof.models.abilities import Response
from fitproof.results.estimates import Estimate
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import percent, quoted, some, with_interval
from fitproof.stats.arrays import divide, sample_rows
from fitproof.stats.false_alarms import EXPLAIN
from fitproof.stats.intervals import p_value
from fitproof.stats.metrics.declaration import Metric
from fitproof.stats.rows import Array, Rows, take, weighted
from fitproof.stats.tallies import Sums

MISSED = "missed-structure"
ERROR_FEATURES = DetailTable(
    "error_features",
    {"question": pl.String, "class": pl.String, "feature": pl.String, "share": pl.Float64},
)

_LEAST_CORRELATION, _RULED_OUT = 0.1, 0.15
_MOST_CLASSES, _LOCATING_ROWS, _LEAST_SHARE = 3, 4_000, 0.1
_Fitted: TypeAlias = Callable[[Array], Array]

_SIZE, _STEP = 30, 300  # penalties in rows: on an effect, and on a step between neighbouring bins
_COARSE, _MOST_PAIRS, _SEARCH_ROWS, _PAIR_LEVEL = 5, 3, 8_000, 0.2


def _product(rows: Rows) -> Array:
    return rows.target * rows.prediction


def _correlation(sums: Array) -> Array:
    return divide(sums[..., 1], np.sqrt((sums[..., 2] * sums[..., 3]).clip(min=0)))


_CORRELATION = Metric(
    "correlation",
    "Correlation",
    "",
    Sums((_product, lambda rows: rows.target**2, lambda rows: rows.prediction**2)),
    _correlation,
    range=(-1, 1),
    undefined="the learner found nothing to go on",
)


@dataclass(frozen=True, eq=False)
class _Attempt:
    """One try at predicting the size or the direction of the errors, judged on unseen rows."""

    question: str
    estimate: pl.DataFrame
    located: dict[str, float]  # each feature's share of what the learner can do
    actual: Array
    guess: Array

    @property
    def row(self) -> Estimate:
        return Estimate(self.estimate.row(0, named=True))

    @property
    def where(self) -> list[str]:
        names = [name for name, share in self.located.items() if share >= _LEAST_SHARE]
        return names[:3] or list(self.located)[:1]


def predict_errors(
    evaluation: Evaluation, holdout: Holdout, features: list[Feature], additive: bool
) -> Evidence:
    """Try to predict the errors, with boosted trees or, for a tree model, an `additive` learner."""
    dataset, model = holdout.dataset, holdout.dataset.models[0]
    response, loss = Response.require(dataset.task), row_loss(dataset, model, evaluation.primary)
    residuals = {
        at: values
        for at in response.main_outputs(dataset, _MOST_CLASSES)
        if (values := response.residuals(loss.rows, model, at)) is not None
    }
    attempt = partial(_attempt, holdout, features, additive, 1 + len(residuals))
    size, directions = attempt("size", loss.values, None, 0), []
    for at, values in residuals.items():
        negligible = response.negligible_variance(dataset.target[holdout.test], at)
        directions.append(attempt("direction", values, response.outputs[at], negligible))
    attempts = [size, *directions]
    evidence = Evidence(estimates=[attempt.estimate for attempt in attempts])
    evidence += ERROR_FEATURES.of(
        {"question": each.question, "class": each.row["class"], "feature": name, "share": share}
        for each in attempts
        for name, share in list(each.located.items())[:8]
    )
    missed = max((a for a in directions if a.located), key=lambda a: a.row["value"], default=None)
    judged = any(a.row.low is not None or a.row.value is None for a in directions)
    if size.located:
        evidence.sentences.append(_concentration(size, take(dataset.mass, holdout.test)))
    if not judged:
        unsure = "labels alone do not say how sure the model was"
        reason = directions[0].row["note"] if directions else unsure
        return evidence + Evidence.skipped(MISSED, reason)
    if missed:
        return evidence + Evidence.checked(MISSED, [_finding(model, missed)])
    what = "Which way the model errs" if size.located else "Where the model errs"
    outcome = "shows no clear pattern, though more data might find one"
    if max(each.row.high or 0 for each in directions) < _RULED_OUT:
        outcome = "could not be predicted from the features"
    evidence.sentences.append(f"{what} {outcome}.")
    return evidence + Evidence.checked(MISSED)


def _attempt(
    holdout: Holdout,
    features: list[Feature],
    additive: bool,
    tests: int,
    question: str,
    values: Array,
    label: str | None,
    negligible: float,
) -> _Attempt:
    """`label` is the class. A predictable part does no harm below a `negligible` variance."""
    fit, test, (dataset, design) = holdout.fit, holdout.test, holdout.unseen
    values = values.clip(*np.quantile(values, [0.002, 0.998]))  # no outliers
    features = holdout.promising(features, values)
    codes = np.column_stack([feature.codes for feature in features])
    learner = _additive if additive else _boosted
    predict = learner(features, codes[fit], values[fit], holdout.fit_weight)
    actual, guess = values[test], predict(codes[test])
    centred = [
        x - np.average(x, weights=dataset.mass) if np.ptp(x) else 0 * x for x in (actual, guess)
    ]
    series = {f"error {question}": centred[1]}
    correlation = estimate_series(dataset, design, _CORRELATION, series, centred[0])
    correlation = correlation.with_columns(pl.lit(label, pl.String).alias("class"))
    row = correlation.row(0, named=True)
    real = (
        row["error"] is not None
        and row["value"] >= _LEAST_CORRELATION
        and row["value"] ** 2 * actual.var() >= negligible
        and p_value(row["value"], row["error"], row["dof"]) * tests < EXPLAIN["errors"]
    )
    located = _locate(predict, features, codes[test], centred[0]) if real else {}
    return _Attempt(question, correlation, located, actual, guess)


def _boosted(features: list[Feature], codes: Array, values: Array, weight: Array | None) -> _Fitted:
    from sklearn.ensemble import HistGradientBoostingRegressor

    learner: Any = HistGradientBoostingRegressor(
        max_iter=40,
        max_leaf_nodes=8,
        min_samples_leaf=max(10, len(values) // 200),
        categorical_features=[not feature.ordered for feature in features],
        early_stopping=False,
        random_state=0,
    )
    alone = threadpool_limits.wrap(1)  # on a busy machine, its threads wait seconds for each other
    return alone(alone(learner.fit)(codes, values, weight).predict)


def _locate(
    predict: _Fitted, features: list[Feature], codes: Array, actual: Array
) -> dict[str, float]:
    """How much of the learner's skill goes when each feature is shuffled, as shares."""
    rows = sample_rows(len(codes), _LOCATING_ROWS)
    codes, actual = codes[rows], actual[rows]
    donors = np.random.default_rng(0).permutation(codes)
    shuffled = np.where(np.eye(len(features), dtype=bool), donors[:, None], codes[:, None])
    guesses = predict(shuffled.reshape(-1, len(features))).reshape(codes.shape)
    lost = actual @ (predict(codes)[:, None] - guesses)
    shares = np.maximum(lost, 1e-300) / np.maximum(lost, 1e-300).sum()
    return {features[at].name: shares[at] for at in np.argsort(-shares) if shares[at] >= 0.01}


def _concentration(size: _Attempt, weight: Array | None) -> str:
    worst, losses = size.guess >= np.quantile(size.guess, 0.8), weighted(size.actual, weight)
    return (
        f"Large errors can be foreseen from {some(size.where)}: the "
        f"{percent(np.average(worst, weights=weight))} of unseen rows expected to be hardest "
        f"have {percent(losses[worst].sum() / losses.sum())} of the error."
    )


def _finding(model: Model, missed: _Attempt) -> Finding:
    where, label = missed.where, missed.row["class"]
    of_class = f" for {quoted(label)}" if label else ""
    advice = "Train it again with features or settings that can capture that, or on newer data."
    if unread := [column for column in where if not model.may_read(column)]:
        advice = f"It does not read {some(unread)}."
    if unread or model.inputs is None:
        advice += " Add a column that it lacks only if that is known when the prediction is made."
    misses = f"{quoted(model.name)} misses a pattern"
    return Finding(
        MISSED,
        "warning",
        f"{misses}: whether it is too high or too low{of_class} can be told from {some(where)}. "
        f"Such a guess and the real error have a correlation of {with_interval(missed.row)}.",
        advice,
        headline=f"{misses} in {some(where)}. Train it again to capture that.",
        columns=where,
        evidence={key: missed.row[key] for key in ("value", "low", "high")},
    )


def _additive(
    features: list[Feature], codes: Array, values: Array, weight: Array | None
) -> _Fitted:
    """Fit a smooth effect for each feature, and a table for a few pairs, to the features' bins.

    It is neither linear nor made of trees, so it does not share the usual models' blind spots.
    """
    values = values - np.average(values, weights=weight)
    penalties = [_penalty(feature) for feature in features]
    alone = _ridge(codes, penalties, values, weight)
    rows = sample_rows(len(codes), _SEARCH_ROWS)
    first, second = _pairs(_coarse(features, codes[rows]), values[rows] - alone(codes[rows]))
    if not len(first):
        return alone

    def with_pairs(codes: Array) -> Array:
        coarse = _coarse(features, codes)
        return np.hstack([codes, coarse[:, first] * _COARSE + coarse[:, second]])

    penalties += [_SIZE * np.eye(_COARSE**2)] * len(first)
    together = _ridge(with_pairs(codes), penalties, values, weight)
    return lambda new: together(with_pairs(new))


def _ridge(codes: Array, penalties: list[Array], values: Array, weight: Array | None) -> _Fitted:
    from scipy import linalg, sparse

    starts = np.cumsum([0, *map(len, penalties)])
    cells = (codes + starts[:-1]).ravel()
    rows = np.arange(0, len(cells) + 1, len(penalties))
    bins = sparse.csr_array((np.ones(len(cells)), cells, rows), (len(codes), starts[-1]))
    weighted_bins = bins.T if weight is None else bins.T * weight
    gram = (weighted_bins @ bins).toarray() + linalg.block_diag(*penalties)
    effects = linalg.solve(gram, weighted_bins @ values, assume_a="pos")
    return lambda new: effects[new + starts[:-1]].sum(1)


def _penalty(feature: Feature) -> Array:
    ordered = feature.ordered * (len(feature) - (feature.missing is not None))
    steps = np.diff(np.eye(len(feature))[:ordered], axis=0) * (ordered > 4)
    return _SIZE * np.eye(len(feature)) + _STEP * steps.T @ steps


def _coarse(features: list[Feature], codes: Array) -> Array:
    """Ranges of a number; the commonest levels of a category, and the rest."""
    spans = np.array([len(feature) if feature.ordered else _COARSE for feature in features])
    return np.minimum(codes.astype(np.int16) * _COARSE // spans, _COARSE - 1)


def _pairs(coarse: Array, residuals: Array) -> tuple[Array, Array]:
    """The pairs of features in whose cells the residuals are furthest from zero, by chi-square."""
    count = coarse.shape[1]
    member = (coarse[:, :, None] == np.arange(_COARSE)).reshape(len(coarse), -1)
    signed = (member * (residuals / (np.abs(residuals).max() or 1))[:, None]).astype(np.float32)
    squares = divide(np.square(signed.T @ member), signed.T @ signed)
    first, second = np.triu_indices(count, 1)
    cells = squares.reshape(count, _COARSE, count, _COARSE)[first, :, second]
    statistic, dof = np.nansum(cells, (1, 2)), np.isfinite(cells).sum((1, 2))
    best = np.argsort(dof - statistic, kind="stable")[:_MOST_PAIRS]
    best = best[special.chdtrc(dof[best], statistic[best]) * len(first) < _PAIR_LEVEL]
    return first[best], second[best]
