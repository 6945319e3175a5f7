"""Data with a known truth, and how often intervals hold it."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import expit, softmax

import fitproof
from fitproof.data.dataset import Dataset, Model
from fitproof.data.task import Settings, task_named
from fitproof.engine.design import choose_design
from fitproof.engine.estimate import Request, estimate
from fitproof.stats.arrays import scramble
from fitproof.stats.metrics.declaration import listed
from fitproof.stats.points import point_value
from fitproof.tasks.classification.task import Binary, Multiclass
from fitproof.tasks.regression.task import Regression


@dataclass(frozen=True)
class World:
    kind: str
    sampling: str = "independent"
    intercept: float = -1.0
    errors: str = "normal"
    paired: bool = False
    amounts: str | None = None


AMOUNTS = {
    "counts": lambda mean, random: random.poisson(mean) * 1.0,
    "skewed": lambda mean, random: random.gamma(2, mean / 2),
    "zero-heavy": lambda mean, random: random.gamma(random.poisson(mean / 2), 2),
}


def _both(**traits):
    return [World("binary", **traits), World("regression", **traits)]


SETTINGS = {
    "independent": [World("binary"), World("multiclass")],
    "weighted": _both(sampling="weighted"),
    "clustered": _both(sampling="clustered"),
    "time-dependent": _both(sampling="time"),
    "units and time": _both(sampling="crossed"),
    "1% positives": [World("binary", intercept=-5.6)],
    "normal errors": [World("regression")],
    "exponential errors": [World("regression", errors="exponential")],
    "counts and amounts": [World("regression", amounts=name) for name in AMOUNTS],
    "paired": _both(paired=True),
    "paired, clustered": _both(paired=True, sampling="clustered"),
}


def draw(world, rows, random, endless=False):
    """A sample. An `endless` one has so many units and days that it shows the truth."""
    extras, shared = _sampling(world.sampling, rows, random, endless)
    signal = random.normal(size=rows)
    noises = random.normal(size=(2, rows)) * np.array([[0.5], [0.8]])
    if world.amounts:
        task = Regression(skewed=True)
        target = AMOUNTS[world.amounts](np.exp(0.5 * signal), random)
        models = [Model("m0", np.exp(0.5 * (signal + noises[0])))]
    elif world.kind == "regression":
        task = Regression()
        error = getattr(random, world.errors)(size=rows)
        target = 30 + 3 * signal + 2 * (error * np.exp(0.2 * shared()) + 0.5 * shared())
        models = [Model(f"m{i}", 30 + 3 * signal + noise) for i, noise in enumerate(noises)]
    elif world.kind == "binary":
        task = Binary(("0", "1"))
        chance = expit(world.intercept + 1.5 * signal * np.exp(0.3 * shared()) + 0.6 * shared())
        target = (random.random(rows) < chance).astype(np.int8)
        scores = expit(world.intercept + 0.4 + 1.5 * (signal + noises))
        cut = 0.5 if world.intercept > -3 else 0.05
        models = [
            Model(f"m{i}", (score >= cut).astype(np.int8), score, True)
            for i, score in enumerate(scores)
        ]
    else:
        task = Multiclass(tuple("abcd"))
        logits = 1.5 * random.normal(size=(rows, 4)) + [0.8, 0.3, 0, -0.4]
        target = (logits + random.gumbel(size=(rows, 4))).argmax(1)
        score = softmax(1.2 * logits + 0.7 * random.normal(size=(rows, 4)), axis=1)
        models = [Model("m0", score.argmax(1), score, True)]
    rivals = tuple(models[1:]) if world.paired else ()
    return Dataset(task=task, target=target, models=(models[0],), baselines=rivals, **extras)


def _sampling(sampling, rows, random, endless):
    """The roles that describe the sampling, and a source of effects that rows share."""
    unit = random.integers(0, rows // 8, rows)
    days = rows // 5 if endless else {200: 50, 2_000: 100}.get(rows, 365)
    day = np.sort(random.integers(0, days, rows))

    def of_unit():
        return random.normal(size=rows // 8)[unit]

    def of_day(memory=0.5):
        shocks = random.normal(size=days + 50) * np.sqrt(1 - memory**2)
        return lfilter([1], [1, -memory], shocks)[50:][day]

    return {
        "independent": ({}, lambda: 0),
        "weighted": ({"weight": random.lognormal(0, 0.7, rows)}, lambda: 0),
        "clustered": ({"unit": scramble(unit)}, of_unit),
        "time": ({"time": day}, of_day),
        "crossed": ({"unit": scramble(unit), "time": day}, lambda: (of_unit() + of_day()) / 2**0.5),
    }[sampling]


def _metrics(world):
    if world.amounts:
        names = ["poisson_deviance", "tweedie_deviance", "actual_to_expected"]
        return [
            Regression().metric(name)
            for name in names + ["gamma_deviance"] * (world.amounts == "skewed")
        ]
    metrics = listed(task_named(world.kind)().metrics(Settings()))
    return [metric for metric in metrics if metric.default and metric.needs != "range"]


@cache
def _truth(world, rows):
    dataset = draw(world, rows, np.random.default_rng(0), endless=True)
    sides = [dataset.rows(model) for model in (*dataset.models, *dataset.baselines)]
    return {
        metric.name: np.subtract.reduce([point_value(metric, side) for side in sides])
        for metric in _metrics(world)
    }


def coverage(setting, rows, runs, truth_rows=6_000_000):
    """For each metric: the share of runs given an interval, their coverage and their width."""
    random = np.random.default_rng(rows)
    tables = []
    for world in SETTINGS[setting]:
        request = Request(_metrics(world), baselines=False)
        samples = (draw(world, rows, random) for _ in range(runs))
        table = pl.concat(estimate(sample, choose_design(sample), request) for sample in samples)
        tables.append(
            table.filter(pl.col("against").is_not_null() == world.paired).with_columns(
                truth=pl.col("metric").replace_strict(_truth(world, truth_rows)),
                task=pl.lit(world.amounts or world.kind),
            )
        )
    value = pl.col("value")
    return (
        pl.concat(tables)
        .group_by(pl.lit(setting).alias("setting"), "task", "metric", maintain_order=True)
        .agg(
            rows=pl.lit(rows),
            given=pl.col("low").is_not_null().mean(),
            covered=pl.col("truth").is_between("low", "high").mean(),
            width=(pl.col("high") - pl.col("low")).median()
            / (value.quantile(0.975, "linear") - value.quantile(0.025, "linear")),
        )
    )


def short_window(swings, runs, days=100, daily_rows=10):
    """Errors share a level whose correlation time fits `swings` times into the window.

    How often the intervals of bias and RMSE cover, and how often a warning says that they may not.
    """
    random, day = np.random.default_rng(days), np.arange(days).repeat(daily_rows)
    memory, results = np.exp(-swings / days), []
    for _ in range(runs):
        shocks = random.normal(size=days) * np.append(1, np.full(days - 1, (1 - memory**2) ** 0.5))
        said, noise = random.normal(size=(2, len(day)))
        target = said + noise + lfilter([1], [1, -memory], shocks)[day]
        result = fitproof.measure(target=target, prediction=said, time=day, metric=["bias", "rmse"])
        warned = any(
            f.code == "dependent-rows" and f.severity == "warning" for f in result.findings
        )
        for metric, truth in (("bias", 0), ("rmse", 2**0.5)):
            row = result.estimate(metric)
            results.append((row["low"] < truth < row["high"], warned))
    covered, warned = np.transpose(results)
    return {"covered": covered.mean(), "warned": warned.mean(), "either": (covered | warned).mean()}
