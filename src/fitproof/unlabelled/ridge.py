"""Corrections to a starting guess, each as strong as cross-validation supports, or nothing.

A learner's whole state is a few arrays, so it is stored without pickle. Guesses are on the scale of
a link and have the shape (outputs, rows).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from fitproof.stats.rows import Array

_PENALTIES = 4.0 ** np.arange(9)
_NEWTON_STEPS = 30


@dataclass(frozen=True, eq=False)
class Problem:
    """Targets of shape (outputs, rows): chances on a logit scale, or sizes on a log scale.

    Sizes have Poisson's likelihood, which keeps their total right however they scatter.
    """

    targets: Array
    weight: Array  # with a mean of 1
    folds: Array
    sizes: bool = False

    @cached_property
    def held_out(self) -> list[Array]:
        return [np.flatnonzero(self.folds == fold) for fold in np.unique(self.folds)]

    def slopes(self, guess: Array) -> tuple[Array, Array]:
        """The log-likelihood's gradient, and its expected curvature."""
        targets, weight = self.targets, self.weight
        if self.sizes:
            size = np.exp(guess)
            return weight * (targets - size), weight * size
        chance = special.expit(guess)
        return weight * (targets - chance), weight * (chance * (1 - chance) + 1e-4)

    def loss(self, guess: Array) -> float:
        targets = self.targets
        if self.sizes:
            return float((np.exp(guess) - targets * guess).sum(0) @ self.weight)
        return float((np.logaddexp(0, guess) - targets * guess).sum(0) @ self.weight)

    def take(self, rows: Array) -> "Problem":
        targets = self.targets.take(rows, axis=1)
        return Problem(targets, self.weight[rows], self.folds[rows], self.sizes)

    def output(self, at: int) -> "Problem":
        return Problem(self.targets[at : at + 1], self.weight, self.folds, self.sizes)


def waves(places: Array, count: int) -> Array:
    """A basis for smooth functions of a place from 0 to 1, in which faster waves cost more."""
    order = np.arange(1, count + 1)
    return np.cos(np.pi * places[..., None] * order) * np.sqrt(2) / order


def ridge(basis: Array, problem: Problem, guess: Array, *, converge: bool) -> Array:
    """Coefficients, of shape (folds + 1, terms), for one output: without each fold, then with all.

    Penalties, an infinite one among them, are averaged by how well they predict the held-out folds.
    """
    start = _newton(basis, problem, guess) if converge else np.zeros(basis.shape[1])
    gradient, curvature = (part[0] for part in problem.slopes(guess + basis @ start.astype("f")))
    grams, moments = [], []
    for rows in problem.held_out:
        scaled = basis[rows] * np.sqrt(curvature[rows, None], dtype=basis.dtype)
        grams.append((scaled.T @ scaled).astype(float))
        moments.append(gradient[rows].astype(basis.dtype) @ basis[rows] + grams[-1] @ start)
    whole, moment = np.sum(grams, axis=0), np.sum(moments, axis=0)
    paths = [_path(whole - g, moment - p) for g, p in zip(grams, moments, strict=True)]
    gains = sum(
        path @ p - np.einsum("ij,ij->i", path @ g, path) / 2
        for path, g, p in zip(paths, grams, moments, strict=True)
    )
    scatter = max(float(gradient @ gradient / curvature.sum()), 1e-9)
    belief = special.softmax(np.append(gains / scatter, 0))[:-1]
    return np.array([belief @ path for path in [*paths, _path(whole, moment)]])


def _path(gram: Array, moment: Array) -> Array:
    scales, directions = np.linalg.eigh(gram)
    return (moment @ directions / (scales.clip(min=0) + _PENALTIES[:, None] / 4)) @ directions.T


def _newton(basis: Array, problem: Problem, guess: Array) -> Array:
    """The weakly penalised fit, around which the likelihood is close to quadratic."""
    coefficients, penalty = np.zeros(basis.shape[1]), np.eye(basis.shape[1])
    for _ in range(_NEWTON_STEPS):
        gradient, curvature = (part[0] for part in problem.slopes(guess + basis @ coefficients))
        gram = (basis * curvature[:, None]).T @ basis
        step = np.linalg.solve(gram + penalty, gradient @ basis - coefficients)
        longest = float(np.sqrt(np.mean((basis @ step) ** 2)))
        coefficients += step / max(longest, 1)
        if longest < 0.01:
            break
    return coefficients
