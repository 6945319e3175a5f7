"""The unit is found from the data, whatever it is called, and an ordinary feature is none."""

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

import fitproof
from tests.samples import codes
from tests.units import Panel, undeclared


def panel(kind="regression", rows=4000, seed=0, **traits):
    return Panel(kind, **traits).draw(rows, np.random.default_rng(seed))


def inferred(result):
    notes = [note for note in result.notes if note.startswith("Inferred unit=")]
    return notes[0].split('"')[1] if notes else None


def test_undeclared_units_are_covered_and_independent_rows_are_no_wider():
    cases = undeclared("50 units that differ in spread", runs=25, rows=3000)
    assert cases["covered"].mean() > 0.88
    assert cases["covered_by_rows"].min() < 0.6
    assert undeclared("independent rows", runs=15, rows=3000)["wider"].max() < 1.05


@pytest.mark.parametrize("kind", ["regression", "binary"])
@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64, pl.String])
def test_an_inferred_unit_gives_the_intervals_of_a_declared_one(kind, ordered, dtype):
    data = panel(kind).with_columns(pl.col("key").cast(dtype))
    data = data.sort("key") if ordered else data
    result = fitproof.measure(data)
    assert inferred(result) == "key"
    assert result.estimates.equals(fitproof.measure(data, unit="key").estimates)
    assert result.estimates.equals(
        fitproof.measure(data.rename({"key": "size"})).estimates.with_columns(
            pl.col("method").str.replace("size", "key")
        )
    )


def test_odd_names_and_types_are_no_obstacle():
    data = panel().with_columns(pl.col("key").cast(pl.Int128), vector=pl.concat_list("y"))
    assert inferred(fitproof.measure(data.rename({"region": "", "trade": "^t.*$"}))) == "key"


def test_it_shows_in_the_labels_of_several_classes():
    for effect, expected in (("offset", "key"), (None, None)):
        data = panel(effect=effect).with_columns(
            (pl.col("y", "prediction") / 2).round().clip(-1, 1)
        )
        assert inferred(fitproof.measure(data, task="multiclass")) == expected


def test_none_turns_it_off():
    result = fitproof.measure(panel(), unit="none")
    assert inferred(result) is None
    assert result.estimate("mae")["method"] == "jackknife over rows"


@pytest.mark.parametrize("units", [30, 30_000])
@pytest.mark.parametrize("ordered", [True, False])
def test_a_long_table_shows_its_unit_in_a_part(units, ordered):
    data = panel(rows=150_000, units=units)
    assert inferred(fitproof.measure(data.sort("key") if ordered else data, metric="mae")) == "key"


def test_rows_without_a_key_are_kept():
    data = panel().with_columns(key=pl.when(pl.int_range(4000) % 5 > 0).then("key"))
    result = fitproof.measure(data)
    assert (inferred(result), result.rows["used"]) == ("key", 4000)


def test_a_quantity_a_broken_category_and_the_days_weather_are_no_units():
    random, data = np.random.default_rng(0), panel(effect=None, rows=8000)
    day = np.arange(8000) // 80
    missed = {
        "age": (pl.col("key") - 25) ** 2 / 300,
        "trade": 4 * pl.col("trade").is_in([3, 17]),
        "weather": pl.Series(random.normal(size=100)[day]),
    }
    data = data.with_columns(day=day, weather=random.permutation(100)[day])
    for name, effect in missed.items():
        wrong = data.with_columns(y=pl.col("y") + effect)
        assert (
            inferred(
                fitproof.measure(
                    wrong,
                    time="day" if name == "weather" else None,
                    ignore=["day"] * (name != "weather"),
                )
            )
            is None
        )


def test_it_holds_beyond_memory(tmp_path):
    data = panel(rows=30_000).with_columns(key=pl.when(pl.int_range(30_000) % 9 > 0).then("key"))
    data.write_parquet(path := tmp_path / "rows.parquet")
    whole, batched = (
        fitproof.measure(path),
        fitproof.measure(path, batch_rows=8000, sample_rows=3000),
    )
    assert inferred(batched) == "key"
    assert batched.estimate("mae")["high"] == pytest.approx(whole.estimate("mae")["high"], rel=0.02)


def test_monitor_takes_the_references_unit_to_production():
    weeks = [
        panel(rows=1500, seed=week).with_columns(pl.col("key") + 50 * week, period=week)
        for week in range(10)
    ]
    result = fitproof.monitor(pl.concat(weeks[:6]), pl.concat(weeks[6:]))
    assert inferred(result) == "key"
    assert "performance-drop" not in codes(result)
    methods = result.estimates.filter(metric="mae", period="9", basis="observed")["method"]
    assert methods.to_list() == ["jackknife over key"]


def test_crossval_keeps_a_unit_whole_and_deals_a_category_apart():
    random = np.random.default_rng(0)
    key = random.integers(0, 60, 900)
    data = pl.DataFrame({"key": key, "x": random.normal(size=900)})
    data = data.with_columns(y=pl.col("x") + pl.Series(random.normal(size=60)[key]))
    forest = RandomForestRegressor(10, random_state=0)
    default, none = (fitproof.crossval(data, model=forest, unit=u) for u in (None, "none"))
    assert default.estimate("rmse")["value"] == none.estimate("rmse")["value"]
    recognisable = data.with_columns(height=random.normal(size=60)[key])
    result = fitproof.crossval(recognisable, model=forest)
    assert inferred(result) == "key"
    assert result.estimate("rmse")["value"] > 0.9  # a unit that it has not seen is a surprise
    assert (
        fitproof.crossval(recognisable, model=forest, unit="none").estimate("rmse")["value"] < 0.8
    )
    late = fitproof.crossval(data, model=LinearRegression())
    assert inferred(late) == "key"
    assert "random-split-on-units" in codes(late)


def test_a_leak_does_not_hide_as_the_unit():
    data = panel("binary", effect=None)
    result = fitproof.evaluate(
        data.with_columns(key=pl.format("c{}", 2 * pl.col("key") + pl.col("y")))
    )
    assert inferred(result) == "key"
    assert "leakage" in codes(result, "warning", "error")


def test_an_amount_that_is_often_nothing_is_no_unit():
    random = np.random.default_rng(0)
    paid = random.lognormal(7, 1, 6000).astype(int) * (random.random(6000) > 0.2)
    late = random.random(6000) < np.where(paid == 0, 0.5, 0.15)
    assert inferred(fitproof.inspect(pl.DataFrame({"paid": paid, "y": late}), target="y")) is None


def test_a_balance_that_is_often_nothing_or_a_fee_is_no_unit():
    random = np.random.default_rng(0)
    balance = random.integers(1000, 10**6, 12_000)
    balance[:1500], balance[1500:2100] = 0, np.repeat(random.integers(2, 1000, 200), 3)
    balance[2100] = 1
    shared = random.normal(size=1000)[balance.clip(max=999)] * (balance < 1000) * (balance > 1)
    y = random.normal(size=12_000) + np.where(balance == 0, 0.5, shared)
    rows = pl.DataFrame({"balance": balance, "y": y, "prediction": random.normal(0, 0.1, 12_000)})
    rows = rows.sample(fraction=1, shuffle=True, seed=0)
    assert inferred(fitproof.measure(rows, target="y")) is None
