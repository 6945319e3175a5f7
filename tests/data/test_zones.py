"""Periods and horizons follow the calendar of the timestamps' own zone."""

from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import fitproof

INDIA = timezone(timedelta(hours=5, minutes=30))


def midnights(zone, start="2026-03-01", end="2026-04-30"):
    random, days = np.random.default_rng(0), pd.date_range(start, end, tz=zone).repeat(20)
    score = random.random(len(days))
    return pd.DataFrame({"date": days, "score": score, "y": random.random(len(days)) < score})


def sizes(result):
    table = result.estimates.filter(metric="roc_auc").drop_nulls("period")
    return dict(table.select("period", "rows").rows())


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Adelaide", "Asia/Tokyo", INDIA])
@pytest.mark.parametrize("form", ["frame", "csv", "parquet"])
def test_months_are_those_of_the_timestamps(zone, form, tmp_path):
    data = midnights(zone)
    if form != "frame":
        getattr(data, f"to_{form}")(data := tmp_path / f"rows.{form}", index=False)
    for batch_rows in (None, 1000):
        result = fitproof.measure(data, every="month", batch_rows=batch_rows)
        assert sizes(result) == {"2026-03": 620, "2026-04": 600}
    assert sizes(fitproof.measure(data, every="month", timezone="UTC"))["2026-02"] == 20


def test_offsets_of_no_one_zone_are_cut_in_utc():
    data = midnights(None)
    data["date"] = data["date"].dt.strftime("%FT%T") + np.resize(["+02:00", "-05:00"], len(data))
    assert sizes(fitproof.measure(data, every="month"))["2026-02"] == 10


@pytest.mark.parametrize("later", ["America/New_York", "UTC", None])
def test_production_is_cut_as_its_reference_was(later, tmp_path):
    history = str(tmp_path / "history")
    fitproof.monitor(midnights("America/New_York"), every="month", history=history)
    may = midnights("America/New_York", "2026-05-01 22:00", "2026-05-31 22:00")
    may["date"] = may["date"].dt.tz_convert(later) if later else may["date"].dt.tz_localize(None)
    found = fitproof.monitor(history, may).estimates.filter(dataset="production")
    assert set(found["period"]) == {"2026-05"}


def test_a_backtest_chooses_periods_in_that_zone():
    data = midnights("Asia/Tokyo", "2026-01-01").rename(columns={"score": "x"})
    result = fitproof.backtest(data, model=LogisticRegression())
    assert any("months in Asia/Tokyo" in note for note in result.notes)


@pytest.mark.parametrize(
    ("frequency", "zone", "horizon", "steps"),
    [
        ("ME", None, "1mo", 1),
        ("BME", None, "2mo", 2),
        ("QE", "Europe/Berlin", "1q", 1),
        ("ME", "America/Chicago", "1y", 12),
        ("MS", "Europe/Berlin", "1mo", 1),
        ("D", "Europe/Berlin", "1d", 1),
    ],
)
def test_the_last_value_is_a_whole_calendar_step_back(frequency, zone, horizon, steps):
    stock = 10.0 * np.arange(72) + np.random.default_rng(0).normal(size=72)
    dates = pd.date_range("2020-01-31", periods=72, freq=frequency, tz=zone)
    data = pd.DataFrame({"date": dates, "stock": stock, "plan": stock + 3})
    result = fitproof.measure(data, target="stock", prediction="plan", horizon=horizon)
    right = np.abs(stock[steps:] - stock[:-steps]).mean()
    assert result.estimate("mae", "last value")["value"] == pytest.approx(right)
