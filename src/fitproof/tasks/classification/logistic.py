"""Logistic regression, as scikit-learn's but preconditioned, which its solvers do not allow."""

import numpy as np
from scipy import special

from fitproof.stats.rows import Array


def to_probabilities(logits: Array) -> Array:
    """Convert logits in place. There is a line for each class, or one for the positive class."""
    if len(logits) == 1:
        return special.expit(logits, out=logits)
    logits -= logits.max(0)
    np.exp(logits, out=logits)
    logits /= logits.sum(0)
    return logits


def fit_logistic(
    inputs: Array, target: Array, weight: Array, penalty: Array, outputs: int
) -> Array:
    """Run L-BFGS in coordinates in which the loss is about equally steep in every direction.

    `inputs` has shape (terms, rows), and the result (terms, outputs).
    """
    from scipy.optimize import minimize

    scaled = inputs * np.sqrt(weight)
    curvature = scaled @ scaled.T / max(outputs, 8) + np.diag(penalty)
    basis = np.linalg.inv(np.linalg.cholesky(curvature)).T
    truth = target, np.arange(len(target))

    def loss_and_gradient(flat: Array) -> tuple[float, Array]:
        coefficients = basis @ flat.reshape(len(basis), -1)
        logits, shrinkage = coefficients.T @ inputs, penalty[:, None] * coefficients
        if outputs == 1:
            log_loss = np.logaddexp(0, logits[0]) - logits[0] * target
            residuals = to_probabilities(logits) - target
        else:
            residuals = to_probabilities(logits)
            log_loss = -np.log(residuals[truth] + 1e-300)
            residuals[truth] -= 1
        residuals *= weight
        loss = weight @ log_loss + (shrinkage * coefficients).sum() / 2
        return loss, (basis.T @ (inputs @ residuals.T + shrinkage)).ravel()

    start, options = np.zeros(len(basis) * outputs), {"maxiter": 100, "ftol": 1e-8}
    optimum = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    return basis @ optimum.x.reshape(len(basis), -1)
