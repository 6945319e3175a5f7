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
from fitproof.models.frames import Frame
from fitproof.progress import track
from fitproof.results.phrases import counted
from fitproof.stats.rows import Array

BACKGROUND_ROWS = 100
_ORDERS = 2  # for each background row; each is walked forwards and backwards
_MOST_ENUMERATED = 6  # features
_BATCH_CELLS = 450_000  # larger batches fall out of the processor's cache
_READ_TOGETHER = 16  # batches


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

    alone = (scores(fixed.with_columns(column)) for column in rows)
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
    enumerated = width <= _MOST_ENUMERATED
    walks = None if enumerated else _walks(len(index), width, probe.seed)
    masks = _subsets(len(index), width) if walks is None else _prefixes(walks)
    empty = probe.response.values(reference.models[0].take(index))
    full = probe.response.values(probe.model)
    values, errors = np.zeros((2, len(full), width))
    for at, between in enumerate(_mixed(probe, background, masks)):
        worth = empty[:, outputs[at]], between[..., outputs[at]], full[at, outputs[at]]
        if walks is None:
            values[at] = weight @ _enumerated(masks[0], *worth)
        else:
            draws = _walked(walks, *worth)
            values[at] = weight @ draws.mean(1)
            errors[at] = np.sqrt(weight**2 @ draws.var(1, ddof=1) / _ORDERS)
    method = f"{'exact' if enumerated else 'sampled'}, against {counted(len(index), 'typical row')}"
    return Shapley((weight @ empty)[outputs], values, method, errors=None if enumerated else errors)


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


def _mixed(probe: Probe, background: pl.DataFrame, masks: Array) -> Iterator[Array]:
    """For each row, the response of shape (background, mixtures, outputs).

    `masks` (background, mixtures, features) is true where a mixture has the row's own value.
    """
    predictor, count = probe.predictor, len(background)
    shape = (*masks.shape[:2], len(probe.response.outputs))
    if not masks.size:  # a single feature has no mixtures
        yield from np.empty((len(probe.inputs), *shape))
        return
    modelling = Modelling.require(probe.dataset.task)
    pool = Pool(predictor, list(pl.concat([background, probe.inputs], how="vertical_relaxed")))
    codes, kept = np.stack(pool.codes), masks.reshape(-1, masks.shape[2]).T[:, None]
    others = codes[:, None, :count].repeat(masks.shape[1], axis=2)

    def mixed(rows: Array) -> Frame:
        return pool.frame(np.where(kept, codes[:, rows, None], others).reshape(len(codes), -1))

    size, rows = max(_BATCH_CELLS // masks.size, 1), np.arange(count, codes.shape[1])
    batches = np.split(rows, range(size, len(rows), size))
    for start in track(range(0, len(batches), _READ_TOGETHER), "Sharing out the predictions"):
        frames = map(mixed, batches[start : start + _READ_TOGETHER])
        model = modelling.predict_more(frames, predictor, probe.model, labels=False)
        yield from probe.response.values(model).reshape(-1, *shape)


def _subsets(background: int, width: int) -> Array:
    """Masks of every set of features but the empty and the full one."""
    members = (np.arange(1, 2**width - 1)[:, None] >> np.arange(width)) % 2 == 1
    return np.broadcast_to(members, (background, *members.shape))


def _enumerated(members: Array, empty: Array, between: Array, full: float) -> Array:
    """Shapley's formula, for each background row."""
    width, sizes = members.shape[1], members.sum(1, keepdims=True)
    weights = np.array([1 / (width * comb(width - 1, size)) for size in range(width)])
    signed = np.where(members, weights[sizes - 1], -weights[sizes])
    return between @ signed + (full - empty[:, None]) / width


def _walks(background: int, width: int, seed: int) -> Array:
    """The step at which each feature joins, as (background, orders, 2 directions, features)."""
    steps = np.random.default_rng(seed).random((background, _ORDERS, width)).argsort(-1)
    return np.stack([steps, width - 1 - steps], axis=2)


def _prefixes(walks: Array) -> Array:
    """Masks of the features that have joined after each step but the last."""
    width = walks.shape[-1]
    joined = walks[..., None, :] < np.arange(1, width)[:, None]
    return joined.reshape(len(walks), -1, width)


def _walked(walks: Array, empty: Array, between: Array, full: float) -> Array:
    """The change as each feature joins, averaged over the two directions of each order.

    That mean is exact where no more than two features interact (Mitchell et al., 2022).
    """
    path = between.reshape(*walks.shape[:-1], -1)
    start = np.broadcast_to(empty[:, None, None, None], (*path.shape[:-1], 1))
    changes = np.diff(path, prepend=start, append=full)
    return np.take_along_axis(changes, walks, axis=-1).mean(2)
