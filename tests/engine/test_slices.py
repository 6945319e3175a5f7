"""Long data is tallied in slices, which changes no estimate."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fitproof
from fitproof import parallel
from fitproof.engine import estimate

ROWS = 9_000
RANDOM = np.random.default_rng(0)
DAY = RANDOM.integers(0, 60, ROWS)
SIGNAL = RANDOM.normal(size=ROWS)
NOISY = SIGNAL + RANDOM.normal(size=60)[DAY] + RANDOM.normal(size=ROWS)
LOG = pl.DataFrame(
    {
        "date": np.datetime64("2026-01-01") + DAY.astype("m8[D]"),
        "user": RANDOM.integers(0, 900, ROWS),
        "shop": RANDOM.choice(["a", "b"], ROWS),
        "mass": RANDOM.random(ROWS) + 0.5,
        "late": NOISY > 0,
        "chance": 1 / (1 + np.exp(-SIGNAL)),
        "minutes": NOISY,
        "expected": SIGNAL,
    }
)


@pytest.mark.parametrize(
    "more", [{"unit": "none"}, {"unit": "user", "weight": "mass", "by": "shop"}]
)
@pytest.mark.parametrize(
    "roles",
    [{"target": "late", "score": "chance"}, {"target": "minutes", "prediction": "expected"}],
)
def test_slices_add_up_to_the_whole(roles, more, monkeypatch):
    whole = fitproof.measure(LOG, **roles, **more)
    monkeypatch.setattr(parallel, "_SLICE", 1_000)
    monkeypatch.setattr(estimate, "_SLICE_ROWS", 1)
    sliced = fitproof.measure(LOG, **roles, **more)
    assert "days" in sliced.notes[-1]
    assert_frame_equal(sliced.estimates, whole.estimates, rel_tol=1e-7, abs_tol=1e-9)
