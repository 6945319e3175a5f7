"""Simulated data for monitoring, in which the truth is known."""

import numpy as np
import polars as pl
from scipy.special import expit

import fitproof

ROLES = {"target": "y", "score": "score", "period": "period"}
REGRESSION = {"target": "y", "prediction": "guess", "period": "period"}


def classified(seed, periods, rows, shift=0.0, hard=0.2, drift=0.0):
    """The model sees only `a`, and knows nothing where the group is "hard"."""
    random, size = np.random.default_rng(seed), periods * rows
    period = np.arange(size) // rows
    a, b = random.normal(shift, 1, size), random.normal(size=size)
    difficult = random.random(size) < hard
    logit = np.where(difficult, 0, 2 * a) + np.broadcast_to(drift, periods)[period]
    return pl.DataFrame(
        {
            "id": np.arange(size) + seed * 10**7,
            "period": period,
            "a": a,
            "b": b,
            "group": np.where(difficult, "hard", "easy"),
            "score": expit(2 * a),
            "y": (random.random(size) < expit(logit)).astype(int),
        }
    )


def regressed(seed, periods, rows, shift=0.0):
    """Errors grow with `b`."""
    random, size = np.random.default_rng(seed), periods * rows
    a, b = random.normal(size=size), random.normal(shift, 1, size)
    y = 20 + 3 * a + random.normal(0, 1 + 3 * expit(2 * b))
    return pl.DataFrame(
        {"period": np.arange(size) // rows, "a": a, "b": b, "guess": 20 + 3 * a, "y": y}
    )


def wide(random, periods, rows, shift=0.0):
    """Twenty columns of all sorts. `shift` moves x0 by that many standard deviations."""
    size = periods * rows
    normal = random.normal(size=(9, size))
    normal[1] += normal[2]
    columns = [
        normal[0] + shift,
        *normal[1:8],
        np.exp(2 * normal[8]),
        random.exponential(size=size) * (random.random(size) < 0.02),
        random.standard_t(2, size),
        random.poisson(1.5, size),
        random.integers(0, 100, size),
        random.random(size) < 0.01,
        np.where(random.random(size) < 0.05, np.nan, random.random(size)),
        np.ones(size),
    ]
    names = pl.Series([f"v{level}" for level in range(2001)])
    columns += [names.gather(random.integers(0, levels, size)) for levels in (2, 5, 40)]
    columns.append(names.gather(random.zipf(1.7, size).clip(max=2000)))
    score = expit(normal[1] - 1)
    return pl.DataFrame({f"x{at}": column for at, column in enumerate(columns)}).with_columns(
        period=np.arange(size) // rows, score=score, y=random.random(size) < score
    )


def rare_events(random, periods, rows=1000, odds=1.0):
    """About one row in a hundred is positive, at `odds` times what the scores say."""
    x = random.normal(size=periods * rows)
    y = random.random(len(x)) < expit(1.5 * x - 5.5 + np.log(odds))
    return pl.DataFrame(
        {"period": np.arange(len(x)) // rows, "x": x, "score": expit(1.5 * x - 5.5), "y": y}
    )


def claims(random, periods, rows=500):
    """Mostly zero, and otherwise heavy-tailed."""
    x = random.normal(size=periods * rows)
    mean = np.exp(5 + 0.7 * x)
    y = (random.random(len(x)) < 0.2) * mean / 0.2 * random.lognormal(-0.5, 1, len(x))
    return pl.DataFrame({"period": np.arange(len(x)) // rows, "x": x, "prediction": mean, "y": y})


def wandering(random, periods, rows=500):
    """Each period has its own mix, bias and noise, drawn afresh from the same distribution."""
    period = np.arange(periods * rows) // rows
    centre, bias, noise = random.normal(0, [[0.3], [0.2], [0.1]], (3, periods))[:, period]
    x = random.normal(centre)
    y = random.normal(x + bias, 1 + noise)
    return pl.DataFrame({"period": period, "x": x, "prediction": x + 10, "y": y + 10})


def warns(stream, seed, periods=20):
    """The codes of the alerts on a stream without a fault, after eight periods of reference."""
    random = np.random.default_rng(seed)
    result = fitproof.monitor(stream(random, 8), stream(random, periods), target="y")
    return [found.code for found in result.findings if found.severity != "info"]


def alerts(seed, rows, periods=20, shift=0.0, **options):
    """The findings on `wide` data with ten reference periods and all its labels."""
    random = np.random.default_rng(seed)
    reference, production = wide(random, 10, rows), wide(random, periods, rows, shift)
    return fitproof.monitor(reference, production, **ROLES, metric="roc_auc", **options).findings


def timeline(result, metric):
    """Each production period's estimate and interval beside its realised value."""
    rows = result.estimates.filter(dataset="production", metric=metric)
    realised = rows.filter(basis="observed").select("period", realised="value")
    return rows.filter(basis="estimated").join(realised, "period", "left", maintain_order="left")
