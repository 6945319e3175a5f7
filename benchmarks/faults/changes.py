"""Everyday faults, each at a few strengths, and changes that should do no harm.

A change takes a `Run` and returns the rows that are handed over with their predictions. After a
fault of training or serving those rows look as they always did, so only the predictions show it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.faults.problem import SMALLEST, Problem


@dataclass(frozen=True)
class Run:
    problem: Problem
    family: str
    rows: pd.DataFrame  # held out
    spare: pd.DataFrame  # more rows of the same population
    random: np.random.Generator

    def served(self, rows=None):
        return self.problem.model(self.family)(self.rows if rows is None else rows)

    def retrained(self, train, **settings):
        return self.rows, self.problem.fit(self.family, train, **settings)(self.rows)

    def with_data(self, **columns):
        rows = self.rows.assign(**columns)
        return rows, self.served(rows)

    def some(self, share, rows=None):
        return self.random.random(len(self.rows if rows is None else rows)) < share

    def shuffled(self, values, share):
        values = np.array(values)
        chosen = self.some(share, values)
        values[chosen] = self.random.permutation(values[chosen])
        return values

    def on_link_scale(self, change):
        """The predictions after a change to their logits or logarithms, and their constant's."""
        problem, predicted = self.problem, self.served()
        if problem.kind == "number":
            return change(predicted, problem.constant)
        logs = np.log(predicted.clip(SMALLEST * np.max(problem.constant)))
        changed = change(logs, np.log(problem.constant))
        return softmax(changed, axis=1) if problem.has_classes else np.exp(changed)


@dataclass(frozen=True)
class Fault:
    plant: Callable
    strengths: tuple
    reserved: bool


FAULTS: list[Fault] = []
HARMLESS: list[Callable] = []


def fault(*strengths, reserved=False):
    return lambda plant: FAULTS.append(Fault(plant, strengths, reserved))


harmless = HARMLESS.append


# Training


@fault(0.3, 0.6)
def noisy_labels(run, share):
    train = run.problem.train
    return run.retrained(train.assign(y=run.shuffled(train["y"], share)))


@fault(0.15, 0.04)
def little_data(run, share):
    return run.retrained(run.problem.train.sample(frac=share, random_state=0))


@fault(1, 2)
def dropped_features(run, count):
    return run.retrained(run.problem.train.drop(columns=run.problem.by_importance[:count]))


@fault(0.5, 0.15)
def undersampling(run, kept):
    train = run.problem.train
    return run.retrained(train[(train["y"] > train["y"].median()) | run.some(kept, train)])


@fault("low")
def underfitting(run, flexibility):
    return run.retrained(run.problem.train, flexibility=flexibility)


@fault("high", reserved=True)
def overfitting(run, flexibility):
    return run.retrained(run.problem.train, flexibility=flexibility)


@fault(1.5, 0.5, reserved=True)
def leak_absent_in_serving(run, noise):
    train = run.problem.train
    leak = train["y"] + run.random.normal(0, noise * train["y"].std(), len(train))
    predict = run.problem.fit(run.family, train.assign(leak=leak))
    return run.rows, predict(run.rows.assign(leak=np.nan))


@fault(0.7, 0.35, reserved=True)
def part_of_the_population(run, share):
    values = run.problem.train[run.problem.numbers[0]]
    return run.retrained(run.problem.train[values <= values.quantile(share)])


# Serving


@fault(0.2, 0.6, 0.8, 1.4)
def scaled_output(run, factor):
    predicted = run.served() * factor
    if run.problem.has_classes:
        others = predicted[:, 1:] / predicted[:, 1:].sum(1, keepdims=True).clip(1)
        predicted = np.column_stack([(1 - others.sum(1)).clip(0), others])
    return run.rows, predicted


@fault(1.5, 2.5)
def overconfidence(run, slope):
    return run.rows, run.on_link_scale(lambda link, centre: centre + slope * (link - centre))


@fault(0.6, 0.3, reserved=True)
def shrinkage(run, kept):
    return run.rows, kept * run.served() + (1 - kept) * run.problem.constant


@fault(0.07, 0.2, 1)
def misaligned_rows(run, share):
    return run.rows, run.shuffled(run.served(), share)


@fault(0.15, 0.4)
def fallback_to_a_constant(run, share):
    predicted = run.served()
    predicted[run.some(share)] = run.problem.constant
    return run.rows, predicted


@fault(0.4, 0.8)
def noisy_output(run, size):
    def noisy(link, _):
        return link + size * link.std(0).mean() * run.random.normal(size=link.shape)

    return run.rows, run.on_link_scale(noisy)


@fault(2, 3.5, reserved=True)
def coarse_rounding(run, deviations):
    def rounded(link, centre):
        step = deviations * link.std(0)
        return centre + np.round((link - centre) / step) * step

    return run.rows, run.on_link_scale(rounded)


@fault(0, 1)
def feature_left_at_its_default(run, rank):
    name = run.problem.by_importance[rank]
    return run.rows, run.served(run.rows.assign(**{name: run.problem.train[name].mode()[0]}))


@fault(1, -1, reserved=True)
def swapped_features(run, rank):
    first, second = run.problem.numbers[0], run.problem.numbers[rank]
    return run.rows, run.served(run.rows.rename(columns={first: second, second: first}))


# Data


@fault(0.45, 1.6, 100)
def changed_unit(run, factor):
    name = run.problem.numbers[0]
    return run.with_data(**{name: run.rows[name] * factor})


@fault(0.3, 0.9)
def missing_values(run, share):
    name = run.problem.by_importance[0]
    return run.with_data(**{name: run.rows[name].mask(run.some(share))})


@fault(0.03, 0.15)
def placeholders(run, share):
    name = run.problem.numbers[0]
    return run.with_data(**{name: run.rows[name].mask(run.some(share), -999)})


@fault(0.4, 1, reserved=True)
def renamed_categories(run, share):
    text, renamed = run.rows.select_dtypes(exclude="number"), run.some(share)
    return run.with_data(**{name: text[name].mask(renamed, "v2_" + text[name]) for name in text})


@fault(0.1, 0.3, reserved=True)
def outcomes_of_other_rows(run, share):
    return run.with_data(y=run.shuffled(run.rows["y"], share))


# One group


def broken_group(run, members, how):
    """A group gets other rows' predictions: any, or those at the opposite rank."""
    predicted = run.served()
    order = np.argsort(predicted[:, 0] if run.problem.has_classes else predicted)
    source = run.random.permutation(len(order))
    if how == "reversed":
        source[order] = order[::-1]
    predicted[members] = predicted[source][members]
    return run.rows, predicted


def small_groups(rows, features):
    """Categories, single values and ends of a range that hold about 3% of the rows."""
    for name in features:
        values = rows[name]
        candidates = [values == level for level in values.value_counts().index[:30]]
        if values.nunique() > 30 and values.dtype == float:
            candidates = [values <= values.quantile(0.03), values >= values.quantile(0.97)]
        yield from ((name, c.to_numpy()) for c in candidates if 0.025 <= c.mean() <= 0.04)


# No harm


@harmless
def new_seed(run):
    return run.retrained(run.problem.train, seed=1)


@harmless
def new_training_sample(run):
    return run.retrained(run.spare[: len(run.problem.train)])


@harmless
def more_training_data(run):
    return run.retrained(pd.concat([run.problem.train, run.spare]))


@harmless
def new_holdout(run):
    rows = run.spare[: len(run.rows)]
    return rows, run.served(rows)


@harmless
def reordered_rows(run):
    rows = run.rows.sample(frac=1, random_state=0)
    return rows, run.served(rows)


@harmless
def float32(run):
    rows = run.rows.astype(dict.fromkeys(run.rows.select_dtypes(float), "float32"))
    return rows, run.served(rows).astype("float32")
