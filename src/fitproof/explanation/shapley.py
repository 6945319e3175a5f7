"""Shapley values of a model's inputs: exact where its form allows, and otherwise sampled."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb

import numpy as np
import polars as pl
from scipy.special import expit, softmax

from fitproof.data.dataset import Dataset
from fitproof.explanation import internals
from fitproof.explanation.probe import Pool, Probe
from fitproof.models import boosters
from fitproof.models.abilities import Modelling
from fitproof.progress import announce, track
from fitproof.results.phrases import counted
from fitproof.stats.rows import Array

BACKGROUND_ROWS = 100
_STEP = "Sharing out the predictions"
_ORDERS = 2  # for each background row; each is walked forwards and backwards
_MOST_ENUMERATED = 6  # features
_BATCH_CELLS = 600_000  # larger batches fall out of the processor's cache


@dataclass(frozen=True, eq=False)
class Shapley:
    """`base` (rows,) and `values` (rows, features) add up to each row's prediction on the `scale`.

    `errors` are the standard errors of sampled values. An empty `scale` is the prediction's own.
    """

    base: Array
    values: Array
    method: str
    scale: str = ""
    errors: Array | None = None


def shapley(probe: Probe, reference: Dataset, outputs: Array) -> Shapley:
    """The contributions to one of the response's `outputs` for each row."""
    announce(_STEP)
    if internals.is_linear(probe):
        exact = _on_its_scale(probe, outputs, _linear(probe, reference), "the linear model")
    elif (parts := _boosted(probe)) is not None:
        exact = _on_its_scale(probe, outputs, parts, "the model's own trees")
    else:
        exact = None
    return exact or _model_agnostic(probe, reference, outputs)


def _linear(probe: Probe, reference: Dataset) -> Array:
    """Each feature's share of the linear score, less its mean, as (rows, scores, features + 1).

    Features are varied one at a time, so that all the terms made from one count towards it.
    """
    last, columns = internals.last_step(probe), probe.inputs.columns
    rows = pl.concat([probe.inputs, reference.features[columns]], how="vertical_relaxed")
    fixed, count = rows[np.zeros(len(rows), int)], len(probe.inputs)

    def scores(features: pl.DataFrame) -> Array:
        terms = internals.transformed(probe.predictor, features)
        return terms @ internals.raw_coefficients(probe).T + getattr(last, "intercept_", 0)

    def mean(values: Array) -> Array:
        return np.average(values[count:], axis=0, weights=reference.mass)

    alone = (scores(fixed.with_columns(column)) for column in track(rows.get_columns(), _STEP))
    shares = [values[:count] - mean(values) for values in alone]
    return np.stack([*shares, np.broadcast_to(mean(scores(rows)), shares[0].shape)], axis=-1)


def _boosted(probe: Probe) -> Array | None:
    """A booster's own values, if each of its inputs is one feature."""
    predictor, last = probe.predictor, internals.last_step(probe)
    if boosters.library(last) not in boosters.LIBRARIES:
        return None
    names = list(predictor.reads or predictor.columns)
    terms = internals.term_names(probe, len(names))
    if sorted(terms) != sorted(names):
        return None
    parts = boosters.contributions(last, internals.last_inputs(predictor, probe.inputs))
    return parts[..., [*map(terms.index, names), -1]]


def _on_its_scale(probe: Probe, outputs: Array, parts: Array, source: str) -> Shapley | None:
    """The parts of a raw score, if their sum gives the predictions through a usual link.

    It does not where features interact in a linear model, or where the score is recalibrated.
    """
    predicted, total = probe.response.values(probe.model), parts.sum(-1)
    if total.shape != predicted.shape:
        return None
    with np.errstate(over="ignore"):
        links = [
            ("", 1, total),
            ("", -1, -total),
            ("log-odds", 1, expit(total)),
            ("log-odds", -1, expit(-total)),
            ("logarithm", 1, np.exp(total)),
            ("score before the softmax", 1, softmax(total, axis=1)),
        ]
    for scale, sign, values in links:
        if np.allclose(values, predicted, rtol=1e-5, atol=1e-5 * np.abs(predicted).max()):
            chosen = sign * parts[np.arange(len(parts)), outputs]
            return Shapley(chosen[:, -1], chosen[:, :-1], f"exact, from {source}", scale)
    return None


def _model_agnostic(probe: Probe, reference: Dataset, outputs: Array) -> Shapley:
    """Run the model on mixtures of each row with background rows.

    Every row gets the same mixtures, so that its values do not depend on the others explained.
    """
    index, weight = _background(probe, reference)
    background, width = reference.features[probe.inputs.columns][index], probe.inputs.width
    walks = None if width <= _MOST_ENUMERATED else _walks(len(index), width, probe.seed)
    masks = _subsets(len(index), width) if walks is None else _prefixes(walks)
    joining = None if walks is None else walks.argsort()[..., :-1].reshape(len(index), -1)
    empty = probe.response.values(reference.models[0].take(index)).T[outputs]
    full = probe.response.values(probe.model)[np.arange(len(outputs)), outputs]
    values, errors = np.zeros((2, len(full), width))
    for rows, between in _mixed(probe, background, masks, joining, outputs):
        if walks is None:
            values[rows] = weight @ _enumerated(masks[0], empty[rows], between, full[rows])
        else:
            draws = _walked(walks, empty[rows], between, full[rows])
            values[rows] = weight @ draws.mean(0)
            errors[rows] = np.sqrt(weight**2 @ draws.var(0, ddof=1) / _ORDERS)
    against = f"against {counted(len(index), 'typical row')}"
    if walks is None:
        return Shapley(empty @ weight, values, f"exact, {against}")
    return Shapley(empty @ weight, values, f"sampled, {against}", errors=errors)


def _background(probe: Probe, reference: Dataset) -> tuple[Array, Array]:
    """Rows at evenly spaced quantiles of the predictions, and their weights, which sum to 1."""
    mass = np.ones(len(reference)) if reference.mass is None else reference.mass
    if len(reference) <= BACKGROUND_ROWS:
        return np.arange(len(reference)), mass / mass.sum()
    predicted = probe.response.values(reference.models[0])
    order = np.argsort(probe.response.level(predicted), kind="stable")
    quantiles = (np.arange(BACKGROUND_ROWS) + 0.5) / BACKGROUND_ROWS * mass.sum()
    index = order[np.searchsorted(mass[order].cumsum(), quantiles)]
    return index, np.full(BACKGROUND_ROWS, 1 / BACKGROUND_ROWS)


def _mixed(
    probe: Probe, background: pl.DataFrame, masks: Array, joining: Array | None, outputs: Array
) -> Iterator[tuple[Array, Array]]:
    """Some rows at a time, with their outputs of shape (rows, background, mixtures).

    `masks` (background, mixtures, features) is true where a mixture has the row's own value. A
    mixture is the last one again, and its output NaN, if the feature `joining` changes no value.
    """
    count, mixtures, width = masks.shape
    if not mixtures:  # a single feature has none
        yield np.arange(len(outputs)), np.empty((len(outputs), count, 0))
        return
    stacked = pl.concat([background, probe.inputs], how="vertical_relaxed")
    pool = Pool(probe.predictor, stacked.get_columns())
    others, codes = np.split(np.column_stack(pool.codes), [count])
    sources = np.where(masks, count, np.arange(count)[:, None, None]) * width + np.arange(width)

    def inputs(row: Array, needed: Array) -> Array:
        return np.append(others, row).take(sources[needed])

    size, modelling = max(_BATCH_CELLS // masks.size, 1), Modelling.require(probe.dataset.task)
    for start in track(range(0, len(codes), size), _STEP):
        rows = np.arange(start, min(start + size, len(codes)))
        needed = np.ones((len(rows), count, mixtures), bool)
        if joining is not None:
            differs = codes[rows, None] != others
            needed[..., 1:] = np.take_along_axis(differs, joining[None, :, 1:], axis=2)
        frame = pool.frame(np.concatenate(list(map(inputs, codes[rows], needed))).T)
        model = modelling.predict_like([frame], probe.predictor, probe.model, labels=False)
        chosen = outputs[rows].repeat(needed.sum((1, 2)))
        between = np.full(needed.shape, np.nan)
        between[needed] = probe.response.values(model)[np.arange(len(chosen)), chosen]
        yield rows, between


def _subsets(background: int, width: int) -> Array:
    """Masks of every set of features but the empty and the full one."""
    members = (np.arange(1, 2**width - 1)[:, None] >> np.arange(width)) % 2 == 1
    return np.broadcast_to(members, (background, *members.shape))


def _enumerated(members: Array, empty: Array, between: Array, full: Array) -> Array:
    """Shapley's formula, for each row and background row."""
    width, sizes = members.shape[1], members.sum(1, keepdims=True)
    weights = np.array([1 / (width * comb(width - 1, size)) for size in range(width)])
    signed = np.where(members, weights[sizes - 1], -weights[sizes])
    return between @ signed + (full[:, None] - empty)[..., None] / width


def _walks(background: int, width: int, seed: int) -> Array:
    """The step at which each feature joins, as (background, orders, 2 directions, features)."""
    steps = np.random.default_rng(seed).random((background, _ORDERS, width)).argsort(-1)
    return np.stack([steps, width - 1 - steps], axis=2)


def _prefixes(walks: Array) -> Array:
    """Masks of the features that have joined after each step but the last."""
    width = walks.shape[-1]
    joined = walks[..., None, :] < np.arange(1, width)[:, None]
    return joined.reshape(len(walks), -1, width)


def _walked(walks: Array, empty: Array, between: Array, full: Array) -> Array:
    """The change as each feature joins, averaged over the two directions of each order.

    That mean is exact where no more than two features interact (Mitchell et al., 2022). The
    shape is (orders, rows, background, features).
    """
    path = np.empty((len(full), *walks.shape[:-1], walks.shape[-1] + 1))
    path[..., 0], path[..., -1] = empty[..., None, None], full[:, None, None, None]
    path[..., 1:-1] = between.reshape(*path.shape[:-1], -1)
    known = ~np.isnan(path.ravel())
    changes = np.zeros(path.size)
    changes[known] = np.diff(path.ravel()[known], prepend=0)
    places = np.arange(0, path[0].size, path.shape[-1]).reshape(*walks.shape[:-1], 1) + walks + 1
    both = changes.reshape(len(full), -1).take(places.transpose(2, 1, 0, 3), axis=1)
    return both.mean(1).swapaxes(0, 1)
