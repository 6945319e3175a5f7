"""Monitoring problems built from real tables and scikit-learn's generators.

A "shift" problem samples real rows with a bias that changes each period, so inputs move and their
relation to the outcome does not. A "time" problem keeps the real order.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn import datasets, ensemble, linear_model, pipeline, preprocessing

from benchmarks import monitoring_streams
from scripts.flights import CATEGORIES, NUMBERS, flights

ROWS, REFERENCE_PERIODS, PERIODS = 2000, 6, 24


@dataclass(frozen=True)
class Problem:
    name: str
    reference: pl.DataFrame
    production: pl.DataFrame
    roles: dict


def development():
    """The problems on which settings may be chosen."""
    year = flights().with_columns(pl.col(NUMBERS).fill_null(strategy="mean"))
    year = year.filter(
        pl.col("dest").is_in(year["dest"].value_counts().top_k(25, by="count")["dest"].implode())
    )
    delay = pl.col("arr_delay")
    inputs = ["hour", "weekday", "distance", "temp", "humid", "wind_speed", "visib", *CATEGORIES]
    late = year.select(*inputs, target="late")
    band = year.select(*inputs, target=(delay > -10).cast(int) + (delay > 15).cast(int))
    minutes = year.select(*inputs, target=delay.cast(float))
    humidity = year.select("hour", "temp", "wind_speed", "visib", "origin", target="humid")
    for name, frame, kind in [
        ("late, linear", late, "linear"),
        ("late, boosted", late, "boosted"),
        ("delay class, forest", band, "forest"),
        ("delay class, linear", band, "linear"),
        ("minutes late, boosted", minutes, "boosted"),
        ("humidity, linear", humidity, "linear"),
    ]:
        yield _shifted(name, frame, kind)
        yield _in_time(name, frame, kind)
    shape = {"n_features": 12, "n_informative": 6, "flip_y": 0.1, "random_state": 0}
    clusters = _frame(*datasets.make_classification(120_000, n_clusters_per_class=3, **shape))
    yield _shifted("clusters, linear", clusters, "linear")
    yield _shifted("clusters, forest", clusters, "forest")
    curve = _frame(*datasets.make_friedman1(120_000, noise=1, random_state=0))
    yield _shifted("Friedman, linear", curve, "linear")
    for stream in monitoring_streams.development():
        yield _in_time(*stream)


def reserved():
    """The problems that are only scored."""
    for stream in monitoring_streams.reserved():
        yield _in_time(*stream)


def _frame(features, target):
    return pl.DataFrame(features).with_columns(target=target)


def _shifted(name, frame, kind):
    random = np.random.default_rng(0)
    frame = frame.sample(min(frame.height, 120_000), shuffle=True, seed=0)
    held, roles = _scored(frame[:10_000], frame[10_000:], kind)
    size = ROWS * REFERENCE_PERIODS
    reference, pool = held[:size].with_columns(period=np.arange(size) // ROWS), held[size:]
    ranks = pool.select(pl.col(frame.drop("target").columns).rank() / pl.len()).to_numpy()
    periods = []
    for period in range(PERIODS):
        leaning = ranks[:, random.choice(ranks.shape[1], 2, replace=False)] @ random.normal(size=2)
        chance = np.exp(leaning * 4 * period / PERIODS)
        rows = random.choice(pool.height, ROWS, replace=False, p=chance / chance.sum())
        periods.append(pool[rows].with_columns(period=period))
    return Problem(f"shift: {name}", reference, pl.concat(periods), roles)


def _in_time(name, frame, kind):
    """Thirty-six periods of at most `ROWS`: six to train on, six of reference, and production."""
    frame = frame.drop_nulls("target").with_columns(
        pl.selectors.numeric().fill_null(strategy="mean"),
        pl.selectors.string().fill_null("unknown"),
        pl.selectors.boolean().cast(int),
    )
    frame = frame.gather_every(max(frame.height // (ROWS * 36), 1))
    rows = min(ROWS, frame.height // 36)
    held, roles = _scored(frame[: 6 * rows], frame[6 * rows : 36 * rows], kind)
    held = held.with_columns(period=np.arange(held.height) // rows)
    size = rows * REFERENCE_PERIODS
    return Problem(f"time: {name}", held[:size], held[size:], roles)


def _scored(train, rest, kind):
    """The other rows with the predictions of a model fitted on `train`, and their roles."""
    both = pl.concat([train, rest]).drop("target").to_dummies(pl.selectors.string()).to_numpy()
    before, after = both[: train.height], both[train.height :]
    regression = train["target"].dtype.is_float()
    linear = linear_model.Ridge() if regression else linear_model.LogisticRegression()
    boosted = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
    model = {
        "linear": pipeline.make_pipeline(preprocessing.StandardScaler(), linear),
        "boosted": boosted[regression](random_state=0),
        "forest": ensemble.RandomForestClassifier(40, min_samples_leaf=5, random_state=0),
    }[kind].fit(before, train["target"])
    roles = {"target": "target", "period": "period"}
    if regression:
        rest = rest.with_columns(prediction=model.predict(after))
        return rest, roles | {"prediction": "prediction", "metric": ["mae"]}
    chances = model.predict_proba(after)
    if chances.shape[1] == 2:
        metric = ["roc_auc", "accuracy", "f1"]
        return rest.with_columns(score=chances[:, 1]), roles | {"score": "score", "metric": metric}
    scores = pl.DataFrame(chances, [f"score_{name}" for name in model.classes_])
    metric = ["roc_auc_macro", "accuracy", "f1_macro"]
    return rest.hstack(scores), roles | {"class_scores": scores.columns, "metric": metric}
