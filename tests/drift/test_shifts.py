import numpy as np
import polars as pl
import pytest
from scipy import stats

import fitproof
from fitproof.data.dataset import Dataset
from fitproof.drift.shifts import shift_between


def sample(values, unit=None):
    return Dataset(task=None, target=values, unit=unit), pl.Series("y", values)


def test_a_shift_agrees_with_scipy_and_names_the_earlier_sample():
    random = np.random.default_rng(0)
    before, after = random.normal(size=4000), random.normal(0.4, size=3000)
    shift = shift_between(sample(before), sample(after), "target", 0.001)
    assert shift.change("training").flagged
    assert shift.change("training").sentence.endswith("in training")
    assert shift.ks[0] == pytest.approx(stats.ks_2samp(before, after).statistic, abs=0.01)
    t = (shift.means.seen - shift.means.usual) / shift.means.error
    assert t[0] == pytest.approx(stats.ttest_ind(after, before).statistic, rel=0.02)


def test_rows_of_one_unit_raise_few_false_alarms():
    random = np.random.default_rng(0)
    unit = np.arange(60, dtype=np.uint64).repeat(50)

    def clustered():
        return sample(random.normal(size=60).repeat(50) + random.normal(size=3000), unit)

    shifts = [shift_between(clustered(), clustered(), "target", 0.01) for _ in range(60)]
    assert sum(shift.change().flagged for shift in shifts) <= 3


def test_a_long_tail_of_categories_has_not_drifted_because_its_rare_values_are_new():
    def alerts(seed, exponent):
        random = np.random.default_rng(seed)
        reference, live = (
            pl.DataFrame({"title": random.zipf(each, 900).astype(str), "ok": np.arange(900) % 2})
            for each in (1.15, exponent)
        )
        result = fitproof.monitor(reference, live, grade="ok", categorical="title")
        return [finding.message for finding in result.findings if "title" in finding.columns]

    assert not any(alerts(seed, 1.15) for seed in range(4))
    assert alerts(0, 1.6)
