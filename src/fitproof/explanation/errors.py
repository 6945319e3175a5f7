"""Can the errors be predicted? If their direction can, the model missed something. If only their
size can, some rows are noisier than others."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.features.bins import Feature
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.losses import row_loss
from fitproof.explanation.additive import Guesser, fit_additive
from fitproof.explanation.holdout import Holdout
from fitproof.explanation.intervals import between
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import percent, quoted, some, with_interval
from fitproof.stats.arrays import divide, sample_rows
from fitproof.stats.intervals import p_value
from fitproof.stats.metrics.declaration import REGRESSION, Metric
from fitproof.stats.rows import Array, Rows, take, weighted
from fitproof.stats.tallies import Sums

CODE = "missed-structure"
_SIGNIFICANCE, _LEAST_CORRELATION, _RULED_OUT = 0.02, 0.1, 0.15
_LEAST_GAIN = 0.005  # of the variance of a class's indicator
_MOST_FEATURES, _MOST_CLASSES, _LOCATING_ROWS, _LEAST_SHARE = 40, 3, 4_000, 0.1


def _product(rows: Rows) -> Array:
    return rows.target * rows.prediction


def _correlation(sums: Array) -> Array:
    return divide(sums[..., 1], np.sqrt((sums[..., 2] * sums[..., 3]).clip(min=0)))


_CORRELATION = Metric(
    "correlation",
    "Correlation",
    "",
    REGRESSION,
    Sums((_product, lambda rows: rows.target**2, lambda rows: rows.prediction**2)),
    _correlation,
    range=(-1, 1),
    undefined="the learner found nothing to go on",
)


@dataclass(frozen=True, eq=False)
class _Attempt:
    """One try at predicting a per-row quantity, judged on unseen rows."""

    question: str
    label: str | None  # the class
    estimate: pl.DataFrame
    located: dict[str, float]  # each feature's share of what the learner can do
    actual: Array
    guess: Array

    @property
    def row(self) -> Row:
        return self.estimate.row(0, named=True)

    @property
    def where(self) -> list[str]:
        return [name for name, share in self.located.items() if share >= _LEAST_SHARE][:3]


def predict_errors(
    evaluation: Evaluation, holdout: Holdout, features: list[Feature], additive: bool
) -> Evidence:
    """`additive` asks for a learner that is no tree model, since the model under study is one."""
    dataset = holdout.dataset
    model = dataset.models[0]
    loss = row_loss(dataset, model, evaluation.primary)
    residuals = _residuals(loss.rows, model.probabilistic)
    quantities: list[tuple[str, str | None, Array]] = [("size", None, loss.values)]
    quantities += [("direction", label, values) for label, values in residuals.items()]
    size, *leans = attempts = [
        _attempt(holdout, features, additive, len(quantities), *each) for each in quantities
    ]
    located = [
        {"question": a.question, "class": a.label, "feature": name, "share": share}
        for a in attempts
        for name, share in list(a.located.items())[:8]
    ]
    schema = {"question": str, "class": str, "feature": str, "share": float}
    evidence = Evidence(
        estimates=[attempt.estimate for attempt in attempts],
        details={"error_features": pl.DataFrame(located, schema)},
    )
    missed = max((a for a in leans if a.located), key=lambda a: a.row["value"], default=None)
    judged = any(a.row["low"] is not None or a.row["value"] is None for a in leans)
    if size.located:
        evidence.sentences.append(_concentration(size, take(dataset.mass, holdout.test)))
    if not judged:
        reason = leans[0].row["note"] if leans else "labels alone do not say how sure the model was"
        return evidence + Evidence.skipped(CODE, reason)
    if missed:
        return evidence + Evidence.checked(CODE, [_finding(model, missed)])
    what = "Which way the model errs" if size.located else "Where the model errs"
    if max(lean.row["high"] or 0 for lean in leans) < _RULED_OUT:
        evidence.sentences.append(f"{what} could not be predicted: to these features, it is noise.")
    else:
        evidence.sentences.append(
            f"{what} shows no clear pattern, though more data might find one."
        )
    return evidence + Evidence.checked(CODE)


def _residuals(rows: Rows, probabilistic: bool) -> dict[str | None, Array]:
    """Outcome minus expectation. Even the best possible labels leave one that can be predicted."""
    if rows.task.kind == "regression":
        return {None: rows.target - rows.prediction}
    if rows.score is None or (rows.score.ndim == 2 and not probabilistic):
        return {}
    if rows.score.ndim == 1:
        return {None: rows.target - rows.score}
    commonest = np.argsort(-np.bincount(rows.target), kind="stable")[:_MOST_CLASSES]
    return {rows.task.classes[c]: (rows.target == c) - rows.score[:, c] for c in commonest}


def _attempt(
    holdout: Holdout,
    features: list[Feature],
    additive: bool,
    tests: int,
    question: str,
    label: str | None,
    values: Array,
) -> _Attempt:
    fit, test, (dataset, design) = holdout.fit, holdout.test, holdout.unseen
    values = values.clip(*np.quantile(values, [0.002, 0.998]))  # a few rows must not decide
    features = _promising(features, values, fit)
    codes = np.column_stack([feature.codes for feature in features])
    learner = fit_additive if additive else _boosted
    predict = learner(features, codes[fit], values[fit], holdout.fit_weight)
    actual, guess = values[test], predict(codes[test])
    centred = [
        x - np.average(x, weights=dataset.mass) if np.ptp(x) else 0 * x for x in (actual, guess)
    ]
    found = between(dataset, design, _CORRELATION, centred[0], {f"error {question}": centred[1]})
    found = found.with_columns(pl.lit(label, pl.String).alias("class"))
    row = found.row(0, named=True)
    real = row["error"] is not None and row["value"] >= _LEAST_CORRELATION
    real = real and (
        question == "size" or _matters(dataset, label, row["value"] ** 2 * actual.var())
    )
    real = real and p_value(row["value"], row["error"], row["dof"]) * tests < _SIGNIFICANCE
    located = _locate(predict, features, codes[test], centred[0]) if real else {}
    return _Attempt(question, label, found, located, actual, guess)


def _matters(dataset: Dataset, label: str | None, explained: float) -> bool:
    """A classifier that says 99% where it could say 100% has a pattern too, but a harmless one."""
    if not (classes := dataset.task.classes):
        return True
    return bool(
        explained >= _LEAST_GAIN * np.var(dataset.target == classes.index(label or classes[1]))
    )


def _promising(features: list[Feature], values: Array, rows: Array) -> list[Feature]:
    """Of very many features, those whose bins differ most on the rows used for fitting."""
    centred = values[rows] - values[rows].mean()

    def explained(feature: Feature) -> float:
        bins = feature.groups.take(rows)
        return np.nansum(divide(bins.sum(centred) ** 2, bins.sum())) - len(bins) * centred.var()

    if len(features) <= _MOST_FEATURES:
        return features
    return sorted(features, key=explained, reverse=True)[:_MOST_FEATURES]


def _boosted(features: list[Feature], codes: Array, values: Array, weight: Array | None) -> Guesser:
    from sklearn.ensemble import HistGradientBoostingRegressor

    learner: Any = HistGradientBoostingRegressor(
        max_iter=40,
        max_leaf_nodes=8,
        min_samples_leaf=max(10, len(values) // 200),
        categorical_features=[not feature.ordered for feature in features],
        early_stopping=False,
        random_state=0,
    )
    return learner.fit(codes, values, weight).predict


def _locate(
    predict: Guesser, features: list[Feature], codes: Array, actual: Array
) -> dict[str, float]:
    """How much of the learner's skill goes when each feature is shuffled, as shares."""
    rows = sample_rows(len(codes), _LOCATING_ROWS)
    codes, actual = codes[rows], actual[rows]
    donors, whole = np.random.default_rng(0).permutation(codes), predict(codes)
    lost = [
        (whole - predict(np.where(np.arange(len(features)) == at, donors, codes))) @ actual
        for at in range(len(features))
    ]
    shares = np.maximum(lost, 1e-300) / np.maximum(lost, 1e-300).sum()
    return {features[at].name: shares[at] for at in np.argsort(-shares) if shares[at] >= 0.01}


def _concentration(size: _Attempt, weight: Array | None) -> str:
    worst, losses = size.guess >= np.quantile(size.guess, 0.8), weighted(size.actual, weight)
    return (
        f"Large errors can be foreseen from {some(size.where or list(size.located)[:1])}: the "
        f"{percent(np.average(worst, weights=weight))} of unseen rows expected to be hardest "
        f"have {percent(losses[worst].sum() / losses.sum())} of the error."
    )


def _finding(model: Model, missed: _Attempt) -> Finding:
    where = missed.where or list(missed.located)[:1]
    of_class = f" for {quoted(missed.label)}" if missed.label else ""
    advice = "That is a pattern, not noise. Give the model more freedom there, or newer data."
    if unread := [column for column in where if not model.may_read(column)]:
        advice = f"It does not read {some(unread)}."
    if unread or model.inputs is None:
        advice += " Add a column that it lacks only if that is known when the prediction is made."
    return Finding(
        CODE,
        "warning",
        f"Whether {quoted(model.name)} is too high or too low{of_class} can be predicted from "
        f"{some(where)}: on unseen rows, the correlation is {with_interval(missed.row)}.",
        advice,
        columns=where,
        evidence={key: missed.row[key] for key in ("value", "low", "high")},
    )
