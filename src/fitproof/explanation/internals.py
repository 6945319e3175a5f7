"""What a fitted model says of itself: a linear model's coefficients, a tree model's importances."""

import re
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.content import words
from fitproof.data.personal import is_personal, public_label
from fitproof.explanation.importance import STRONG
from fitproof.explanation.probe import Probe
from fitproof.models.adapter import Adapter
from fitproof.models.estimators import steps
from fitproof.models.frames import dense
from fitproof.results.findings import DetailTable, Evidence
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array

BUILT_IN = DetailTable("own_importance", {"term": pl.String, "share": pl.Float64})
COEFFICIENTS = DetailTable(
    "coefficients",
    {
        "term": pl.String,
        "class": pl.String,
        "standardised": pl.Float64,
        "coefficient": pl.Float64,
        "moves_with": pl.String,
    },
)
ZEROS = DetailTable("zeros", {"term": pl.String})

_ROWS, _MOST_TERMS = 20_000, 200


def last_step(probe: Probe | None) -> Any:
    estimator = probe and probe.predictor.estimator
    return None if estimator is None else steps(estimator)[-1]


def is_linear(probe: Probe | None) -> bool:
    """Whether there is a coefficient for each term and class. A multiclass SVC has them by pair."""
    last = last_step(probe)
    by_pair = len(getattr(last, "n_support_", ())) > 2
    return hasattr(last, "coef_") and not by_pair


def is_trees(probe: Probe | None) -> bool:
    return bool(re.search("Tree|Forest|Boost|GBM|XGB", type(last_step(probe)).__name__))


def built_in_importances(probe: Probe) -> Evidence:
    values = getattr(last_step(probe), "feature_importances_", None)
    if values is None or not np.sum(values) > 0:
        return Evidence()
    table = pl.DataFrame({"term": term_names(probe, len(values)), "share": values / np.sum(values)})
    table = table.sort("share", descending=True, maintain_order=True).head(_MOST_TERMS)
    return BUILT_IN.of(table)


def coefficients(probe: Probe) -> Evidence:
    """Each coefficient times the standard deviation of its term, as the last step receives it."""
    if not is_linear(probe):
        return Evidence()
    from sklearn.preprocessing import StandardScaler

    probe, raw = probe.sample(_ROWS, 1), raw_coefficients(probe)
    classes: list[str | None] = list(probe.predictor.classes) if len(raw) > 1 else [None]
    if len(raw) == 1:
        raw = raw * probe.response.coefficient_sign(probe.predictor)
    matrix, weight = transformed(probe.predictor, probe.inputs), probe.dataset.weight
    names = np.array(term_names(probe, raw.shape[1]))
    scaled = raw * np.sqrt(StandardScaler(with_mean=False).fit(matrix, None, weight).var_)
    order = np.argsort(-np.abs(scaled).max(0), kind="stable")
    zero = np.abs(raw).max(0) == 0
    shown = order[~zero[order]][:_MOST_TERMS]
    partners = _partners(dense(matrix[:, shown]), names[shown])
    terms = pl.DataFrame({"term": names[shown], "moves_with": pl.Series(partners, dtype=pl.String)})
    table = terms[np.arange(len(shown)).repeat(len(raw))].select(
        "term",
        pl.Series("class", classes * len(shown), pl.String),
        pl.Series("standardised", scaled[:, shown].T.ravel()),
        pl.Series("coefficient", raw[:, shown].T.ravel()),
        "moves_with",
    )
    return COEFFICIENTS.of(table) + ZEROS.of(pl.DataFrame({"term": names[zero][:_MOST_TERMS]}))


def raw_coefficients(probe: Probe) -> Array:
    """Of shape (scores, terms)."""
    return np.atleast_2d(dense(last_step(probe).coef_))


def last_inputs(predictor: Adapter, features: pl.DataFrame) -> Any:
    """The features as the last step of a pipeline receives them."""
    data = predictor.converted(predictor.restore(features))
    for step in steps(predictor.estimator)[:-1]:
        data = step.transform(data) if hasattr(step, "transform") else data  # or it resamples
    return data


def transformed(predictor: Adapter, features: pl.DataFrame) -> Any:
    """The `last_inputs` as a matrix of floats, which may be sparse."""
    data = last_inputs(predictor, features)
    return data.tocsc().astype(float) if hasattr(data, "tocsc") else np.asarray(data, float)


def term_names(probe: Probe, count: int) -> list[str]:
    """The names of the last step's inputs, where every step before it can give them."""
    names = list(probe.predictor.inputs or probe.predictor.columns)
    try:
        for step in steps(probe.predictor.estimator)[:-1]:
            named = hasattr(step, "feature_names_in_")
            names = list(step.get_feature_names_out(None if named else names))
    except (AttributeError, ValueError):
        names = []
    if len(names) != count:
        return [f"term {at + 1}" for at in range(count)]
    bare = [str(name).rpartition("__")[2] for name in names]
    terms = bare if len(set(bare)) == count else list(map(str, names))
    # An encoder names its terms after the categories, even those that only training had.
    for column in probe.inputs:
        prefix, personal = f"{column.name}_", is_personal(column)
        encoded = [
            at for at, term in enumerate(terms) if prefix in term and term not in probe.inputs
        ]
        for place, at in enumerate(encoded):
            start, _, level = terms[at].partition(prefix)
            terms[at] = start + prefix + public_label(level, personal, place)
    return _without_rare_words(terms, probe)


def _without_rare_words(terms: list[str], probe: Probe) -> list[str]:
    """A vectoriser names its terms after the words of texts, however rare those are."""
    inputs, unit = probe.inputs, probe.dataset.unit
    texts = [
        c for c in inputs if c.name in probe.dataset.layout.texts or probe.predictor.takes_texts
    ]
    if not texts:
        return terms
    most = len(terms)
    common = {t for c in texts for t in words.common_terms(c.cast(pl.String), unit, most, most)}
    encoded = tuple(f"{name}_" for name in inputs.columns)

    def is_public(term: str) -> bool:
        word = term.rpartition("__")[2].lower()
        return term in inputs or term.startswith(encoded) or word in common

    return [public_label(term, not is_public(term), at) for at, term in enumerate(terms)]


def _partners(matrix: Array, names: Array) -> list[str | None]:
    """For each term, the one that it is most strongly correlated with, if that is strong."""
    centred = matrix - matrix.mean(0)
    unit = np.nan_to_num(divide(centred, np.linalg.norm(centred, axis=0)))
    strength = np.abs(unit.T @ unit) - np.eye(len(names))
    return [str(names[row.argmax()]) if row.max() >= STRONG else None for row in strength]
