"""The engine asks nothing of a task but its rows and tallies."""

import numpy as np
import pytest
from scipy import stats

from fitproof.data.dataset import Dataset, Model
from fitproof.data.task import Task
from fitproof.engine.design import choose_design
from fitproof.engine.estimate import Request, estimate, means
from fitproof.stats.binning import quantile_cuts
from fitproof.stats.intervals import p_value, welch
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Groups
from fitproof.stats.tallies import Sums

CASES = 3000


def test_a_mean_needs_no_outcome():
    values = np.random.default_rng(0).normal(5, 2, CASES)
    dataset = Dataset(task=Task(), target=np.empty((CASES, 0)), time=np.arange(CASES) // 10)
    row = means(dataset, choose_design(dataset), {"grade": values}).row(0, named=True)
    assert row["value"] == pytest.approx(values.mean())
    assert row["error"] == pytest.approx(stats.sem(values), rel=0.2)


def test_outcomes_may_be_matrices_with_further_arrays():
    random = np.random.default_rng(0)
    tags, new, old = random.random((3, CASES, 4)) < 0.3
    stake, codes = random.random(CASES), np.arange(CASES) % 500

    def lost(rows):
        return (rows.target != rows.prediction).mean(1) * rows.extra["stake"] * rows.extra["fee"]

    fee = {"fee": np.full(CASES, 0.5)}
    dataset = Dataset(
        task=Task(),
        target=tags,
        models=(Model("new", new, extra=fee),),
        baselines=(Model("old", old, extra=fee),),
        extra={"stake": stake},
    )
    request = Request([Metric("lost", "", "", Sums((lost,)), direction="lower")])
    groups = Groups(codes, tuple(map(str, range(500))))  # too many to tally in one turn
    table = estimate(dataset, choose_design(dataset), request, groups)
    gaps = ((tags != new).mean(1) - (tags != old).mean(1)) * stake / 2
    expected = np.bincount(codes, gaps) / np.bincount(codes)
    assert table.filter(against="old")["value"].to_numpy() == pytest.approx(expected)


def test_welch_agrees_with_scipy():
    random = np.random.default_rng(0)
    first, second = random.normal(0, 1, 12), random.normal(1, 4, 40)
    error, dof = welch([stats.sem(first), stats.sem(second)], [11, 39])
    expected = stats.ttest_ind(first, second, equal_var=False)
    assert dof == pytest.approx(expected.df)
    assert p_value(first.mean() - second.mean(), error, dof) == pytest.approx(expected.pvalue)
    assert welch([0.0, 0.0], [11, 39]) == (0, np.inf)


def test_quantile_bins_hold_equal_weight():
    values, weight = np.arange(8.0), np.array([4, 1, 1, 1, 1, 2, 1, 1])
    assert np.bincount(np.digitize(values, quantile_cuts(values, 3, weight)), weight).tolist() == [
        4,
        4,
        4,
    ]
