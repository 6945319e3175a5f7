"""A number stored in fewer bits lies on the same side of a threshold or an edge."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fitproof
from fitproof.stats.arrays import widened

RANDOM = np.random.default_rng(0)
SCORE = RANDOM.integers(1, 100, 3000) / 100
DATA = pl.DataFrame(
    {"score": SCORE, "dose": RANDOM.integers(0, 50, 3000) / 10, "y": RANDOM.random(3000) < SCORE}
)


def narrow(dtype=pl.Float32):
    return DATA.cast({"score": dtype, "dose": dtype})


def test_widening_restores_decimals_and_keeps_every_value():
    written = np.array([0.7, -0.3, 100.1, 123456.7, 1e-9, 3e9, 0, np.inf, np.nan])
    np.testing.assert_array_equal(widened(written.astype(np.float32)), written)
    values = (RANDOM.normal(size=10**5) * 10.0 ** RANDOM.integers(-40, 37, 10**5)).astype("f4")
    np.testing.assert_array_equal(widened(values).astype("f4"), values)


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float16])
@pytest.mark.parametrize("batch_rows", [None, 1000])
def test_estimates_and_segments_are_those_of_float64(dtype, batch_rows):
    options = {"target": "y", "threshold": 0.7, "by": "dose", "batch_rows": batch_rows}
    wide, found = (fitproof.measure(data, **options).estimates for data in (DATA, narrow(dtype)))
    assert_frame_equal(wide, found, rel_tol=1e-12)


def test_tuned_thresholds_bins_slices_and_rules_are_those_of_float64():
    options = {"target": "y", "cost": "fp=3,fn=1", "rule": ["dose: 0.7..4.3", "score: <= 0.3"]}
    wide, found = (fitproof.evaluate(data, **options) for data in (DATA, narrow()))
    assert wide.findings == found.findings
    for name in wide.details.keys() - {"columns"}:
        assert_frame_equal(wide.details[name], found.details[name], rel_tol=1e-12)


@pytest.mark.parametrize("threshold", [2 / 3, 0.7, float(np.float32(0.3)), np.float32(0.9)])
def test_a_model_s_float32_score_at_any_threshold_is_positive(threshold):
    def model(rows):
        at = np.float32(threshold)
        return np.where(np.asarray(rows["x"]) > 0, at, np.nextafter(at, np.float32(0)))

    data = pl.DataFrame({"x": [1, 0] * 50, "y": [1, 0] * 50})
    result = fitproof.measure(data, target="y", model=model, threshold=threshold)
    assert result.estimate("accuracy")["value"] == 1
