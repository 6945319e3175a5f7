"""Rankings and forecasts are held to their lead over their own baselines, at any size."""

import re

import numpy as np
import polars as pl
import pytest

import fitproof
from fitproof.engine import large_cases

RANKING = {"query": "user", "item": "item", "target": "grade", "score": "score", "period": "week"}


def lists(seed, noise, users=600, items=12):
    random = np.random.default_rng(seed)
    user, item = np.divmod(np.arange(users * items), items)
    taste = random.normal(size=len(user))
    score = taste + random.normal(0, noise, len(user))
    columns = {"user": user, "item": item, "week": user * 6 // users}
    return pl.DataFrame(columns | {"grade": (taste > 1).astype(int), "score": score})


def sales(seed, first, series=40, days=60):
    """Random walks, whose forecasts foresee most of each step."""
    random = np.random.default_rng(seed)
    steps = random.normal(size=(series, days))
    y, day = 100 + steps.cumsum(1), np.tile(first + np.arange(days), series)
    guess = y + random.normal(0, 0.3, y.shape)
    columns = {"shop": np.arange(series).repeat(days), "day": day, "cutoff": day - 1}
    return pl.DataFrame(columns | {"y": y.ravel(), "guess": guess.ravel(), "period": day // 10})


def margin(result):
    notes = " ".join(result.notes)
    return float(re.search(r"A drop under ([\d.]+) is ignored", notes)[1])


def least_lead(result, metric):
    gaps = result.estimates.filter(pl.col("slice", "period").is_null(), metric=metric)
    return gaps.drop_nulls("against")["value"].abs().min()


def test_the_margin_of_a_ranking_is_a_tenth_of_its_lead():
    result = fitproof.monitor(lists(0, 1), lists(1, 1), **RANKING)
    lead = least_lead(fitproof.evaluate(lists(0, 1), **RANKING), result.about["metrics"][0])
    assert margin(result) == pytest.approx(lead / 10, rel=0.05) and result.verdict.tone == "good"


def test_the_margin_of_a_forecast_is_a_tenth_of_its_lead():
    roles = {"target": "y", "prediction": "guess", "series": "shop", "time": "day", "metric": "mae"}
    reference, production = sales(0, 0), sales(1, 60)
    result = fitproof.monitor(reference, production, **roles, cutoff="cutoff")
    lead = least_lead(fitproof.measure(reference, **roles, cutoff="cutoff"), "mae")
    error = (reference["y"] - reference["guess"]).abs().mean()
    assert margin(result) == pytest.approx(min(lead / 10, error / 5), rel=0.05)


@pytest.mark.parametrize("kept", [False, True])
@pytest.mark.parametrize("apart", [False, True])
def test_rankings_beyond_memory_give_the_same_values(tmp_path, monkeypatch, kept, apart):
    monkeypatch.setattr(large_cases, "PART_ROWS", 3000)
    production = lists(1, 4).with_columns(pl.when(pl.col("week") < 5).then("grade"))
    options = RANKING | {"history": tmp_path if kept else None}
    whole = fitproof.monitor(lists(0, 1), production, **RANKING)
    if apart:
        options["labels"] = production.select("user", "item", "grade").drop_nulls()
        production = production.drop("grade")
    parts = fitproof.monitor(lists(0, 1), production, **options, batch_rows=2000)
    assert parts.details["periods"]["labelled"].to_list() == [100] * 5 + [0]
    assert parts.estimates["value"].to_list() == pytest.approx(whole.estimates["value"].to_list())
    assert parts.verdict.tone == "bad" and any("parts" in note for note in parts.notes)


def test_an_estimate_that_could_be_off_by_any_factor_is_withheld():
    scale = pl.when(pl.col("shop") == 0).then(1e12).otherwise(1)
    reference, production = (
        side.with_columns(pl.col("y", "guess") * scale) for side in (sales(0, 0), sales(1, 60))
    )
    roles = {"target": "y", "prediction": "guess", "metric": "mae", "features": "day"}
    result = fitproof.monitor(reference, production.drop("y"), **roles)
    rows = result.estimates.filter(basis="estimated")
    assert (rows["high"] <= 1e6 * rows["value"]).all() and result.verdict.tone == "unsure"
    assert rows["value"].has_nulls() and rows["note"].filter(rows["value"].is_null()).count()
