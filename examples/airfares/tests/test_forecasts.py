"""Tests of our own, beside the gates that `pytest` collects from fitproof.toml."""

import pandas as pd
import pytest
import serve
import train

import fitproof
from fitproof.testing import assert_meets

ROUTE = {
    "haul": "medium",
    "distance": 900,
    "price": 180,
    "last_price": 180,
    "leader_share": 0.6,
    "last_passengers": 500,
}


def test_a_lower_price_brings_more_passengers():
    cheap, dear = serve.predict(pd.DataFrame([ROUTE | {"price": 140}, ROUTE | {"price": 220}]))
    assert cheap > dear


def test_a_negative_price_is_refused():
    with pytest.raises(fitproof.Refused, match="price"):
        serve.predict(pd.DataFrame([ROUTE | {"price": -180}]))


def test_most_forecasts_are_close():
    holdout = train.BUILD / "holdout.parquet"
    assert_meets("within_20pct >= 85%", holdout, target="passengers", prediction="forecast")
