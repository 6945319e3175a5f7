"""Forecasts: their values against plain loops, their intervals, and where they fail."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import norm
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_pinball_loss

import fitproof
from benchmarks.forecasts import coverage, simulate
from fitproof import InputError
from fitproof.engine import design
from tests.logs import side_by_side

FORECASTS, HISTORY = simulate(0)
ROLES = {"target": "y", "series": "unique_id", "time": "ds"}
AHEAD = pl.int_range(pl.len()) % 12 + 1


def value(result, metric, model="ideal", slice=None):
    rows = result.estimates.filter(
        pl.col("slice").eq_missing(slice), pl.col("against", "period").is_null()
    )
    return rows.filter(metric=metric, model=model)["value"].item()


def codes(result):
    return {finding.code for finding in result.findings}


def by_hand(forecasts, history):
    """The MASE and RMSSE of "ideal", and each baseline's MAE, by loops over month numbers."""

    def month(day):
        return 12 * day.year + day.month

    scaled, roots, errors = [], [], {"last value": [], "seasonal naive": [], "mean": []}
    for (name, cutoff), rows in forecasts.group_by("unique_id", "cutoff"):
        known = history.filter(pl.col("ds") <= cutoff, unique_id=name)
        past = {month(day): y for day, y in known["ds", "y"].rows()}
        changes = np.array([y - past[at - 12] for at, y in past.items() if at - 12 in past])
        if changes.any():
            error = (rows["ideal"] - rows["y"]).to_numpy()
            scaled += list(np.abs(error) / np.abs(changes).mean())
            roots += [np.sqrt(np.mean(error**2) / np.mean(changes**2))] * len(error)
        for day, y in rows["ds", "y"].rows() if past else ():
            errors["last value"].append(abs(y - past[max(past)]))
            errors["mean"].append(abs(y - np.mean(list(past.values()))))
            if month(day) - 12 in past:
                errors["seasonal naive"].append(abs(y - past[month(day) - 12]))
    return {("mase", "ideal"): np.mean(scaled), ("rmsse", "ideal"): np.mean(roots)} | {
        ("mae", name): np.mean(each) for name, each in errors.items()
    }


def awkward(frame):
    """Month ends, a new series, a short one, a constant one, zeros, gaps and a vast series."""
    name, day = pl.col("unique_id"), pl.col("ds")
    y = pl.when(name == "shop 2").then(7.0).when(name == "shop 3").then(pl.col("y") * 1e12)
    y = y.when((name == "shop 4") & (day.dt.month() < 7)).then(0.0).otherwise("y")
    return (
        frame.filter(
            (name != "shop 0") | (day >= date(2018, 1, 1)),
            (name != "shop 1") | (day >= date(2017, 6, 1)),
            (name != "shop 5") | ~day.is_between(date(2016, 3, 1), date(2017, 2, 1)),
            day != date(2017, 4, 1),
        )
        .with_columns(pl.selectors.date().dt.month_end(), y=y)
        .sample(fraction=1, shuffle=True, seed=0)
    )


@pytest.mark.parametrize("change", [lambda frame: frame, awkward])
def test_values_match_plain_loops(change, monkeypatch):
    monkeypatch.setattr("fitproof.tasks.forecast.history._ROWS_AT_ONCE", 700)  # a few series
    forecasts, history = change(FORECASTS), change(HISTORY)
    result = fitproof.measure(forecasts, train=history)
    assert result.about["metrics"][0] == "mase"
    assert result.about["models"] == ["ideal", "rough"]
    for (metric, model), expected in by_hand(forecasts, history).items():
        assert value(result, metric, model) == pytest.approx(expected, rel=1e-9)


def test_a_horizon_is_scored_as_its_rows_alone_are():
    whole = fitproof.measure(FORECASTS, train=HISTORY)
    for (metric, model), expected in by_hand(FORECASTS.filter(AHEAD == 3), HISTORY).items():
        assert value(whole, metric, model, "horizon = 3") == pytest.approx(expected)


def test_series_without_a_scale_are_counted():
    result = fitproof.evaluate(awkward(FORECASTS), train=awkward(HISTORY), prediction="ideal")
    (finding,) = (finding for finding in result.findings if finding.code == "no-history")
    assert finding.evidence["series"] == 3 and result.rows["used"] == len(FORECASTS)
    assert any(f"leave out {finding.evidence['rows']} rows" in note for note in result.notes)


def test_nothing_after_the_cutoff_is_used():
    first = FORECASTS.filter(pl.col("cutoff") == pl.col("cutoff").min())
    later = pl.col("ds") > first["cutoff"][0]
    changed = HISTORY.with_columns(y=pl.when(later).then(pl.col("y") * 50).otherwise("y"))
    same, *others = (
        fitproof.measure(first, train=history).estimates
        for history in (HISTORY, changed, HISTORY.filter(~later))
    )
    assert all(same.equals(other) for other in others)


def test_later_cutoffs_learn_from_the_forecasts_own_outcomes():
    early = HISTORY.filter(pl.col("ds") <= FORECASTS["cutoff"].min())
    whole, short = (fitproof.measure(FORECASTS, train=each) for each in (HISTORY, early))
    assert whole.estimates.equals(short.estimates)


def test_columns_are_recognised_in_any_case():
    clean = fitproof.measure(FORECASTS).estimates
    capitals = fitproof.measure(FORECASTS.rename(str.upper)).estimates
    assert "crps" in clean["metric"]
    assert_frame_equal(capitals.select("metric", "value"), clean.select("metric", "value"))


def test_two_spellings_of_a_column_must_be_chosen_between():
    both = FORECASTS.rename({"cutoff": "Cutoff"}).with_columns(CUTOFF="Cutoff")
    with pytest.raises(InputError, match='could be "Cutoff" or "CUTOFF"'):
        fitproof.measure(both)
    assert value(fitproof.measure(both, cutoff="Cutoff"), "mae") == value(
        fitproof.measure(FORECASTS), "mae"
    )


def test_weights_count_as_copies():
    weighted = FORECASTS.with_columns(w=1 + pl.int_range(pl.len()) // 12 % 3)
    copied = weighted[np.repeat(np.arange(len(weighted)), weighted["w"])]
    one = fitproof.measure(weighted, train=HISTORY, weight="w")
    other = fitproof.measure(copied, train=HISTORY)
    for metric in ("mase", "rmsse", "smape", "crps"):
        assert value(one, metric) == pytest.approx(value(other, metric))


@pytest.mark.parametrize(
    ("interval", "zone", "season"),
    [("1h", "Europe/Berlin", 24), ("1d", "Europe/Berlin", 7), ("1w", None, 52), ("1q", None, 4)],
)
def test_the_season_follows_from_the_spacing(interval, zone, season):
    start = pl.datetime(2026, 3, 24, time_zone=zone)
    steps = pl.int_range(4 * season)
    rows = pl.select(
        unique_id=pl.lit("a"),
        ds=start.dt.offset_by(pl.format(f"{{}}{interval[1:]}", steps)),
        y=steps % season + steps // season * 0.5,
    )
    forecasts = rows[-season:].with_columns(model=pl.col("y") + 1)
    result = fitproof.measure(forecasts, train=rows[:-season])
    assert value(result, "mase", "model") == pytest.approx(2)
    assert value(result, "mae", "seasonal naive") == pytest.approx(0.5)


def test_with_series_alone_the_constants_are_per_series():
    rows = FORECASTS.select("y", "ideal", shop="unique_id")
    result = fitproof.measure(rows, target="y", prediction="ideal", series="shop")
    for name in ("mean", "median"):
        off = (pl.col("y") - getattr(pl.col("y"), name)().over("shop")).abs().mean()
        assert value(result, "mae", name) == pytest.approx(rows.select(off).item())


@pytest.mark.parametrize("given", [{}, {"train": HISTORY}, {"ignore": "cutoff", **ROLES}])
def test_a_flat_forecast_is_not_released(given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fitproof.toml").touch()
    flat = FORECASTS.with_columns(flat=pl.col("rough").mean().over("unique_id"))
    assert fitproof.check(flat, prediction="flat", **given).exit_status != 0
    assert fitproof.check(flat, prediction="ideal", **given).exit_status == 0


def test_a_release_is_paired_in_any_order_and_held_at_each_horizon(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FORECASTS.write_parquet("forecasts.parquet")
    HISTORY.write_parquet("history.parquet")
    fitproof.init("forecasts.parquet", prediction="ideal", train="history.parquet")
    assert fitproof.check(criteria="mase <= 1.5 for each horizon").exit_status == 0
    fitproof.accept(reason="The first release.")
    again = fitproof.check(FORECASTS.reverse())
    assert again.exit_status == 0 and "rows that both have" in " ".join(again.verdict.sentences)
    off = pl.col("ideal") * pl.when(AHEAD == 12).then(1.1).otherwise(1)
    broken = fitproof.check(FORECASTS.with_columns(ideal=off))
    stops = broken.details["gates"].filter(pl.col("status").is_in(["failed", "inconclusive"]))
    assert broken.exit_status != 0 and "horizon = 12" in stops["segment"]


def test_a_release_is_stopped_by_a_few_broken_series_or_by_narrow_ranges(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    forecasts, history = simulate(4, series=70, horizons=6, shared=0.2)
    forecasts.write_parquet("forecasts.parquet")
    history.write_parquet("history.parquet")
    fitproof.init("forecasts.parquet", prediction="ideal", train="history.parquet")
    fitproof.check()
    fitproof.accept(reason="The first release.")
    noise = np.random.default_rng(0).lognormal(0, 0.002, len(forecasts))
    retrained = forecasts.with_columns(pl.col("ideal") * noise)
    assert fitproof.check(retrained, no_record=True).exit_status == 0
    off = pl.when(pl.col("unique_id").is_in(["shop 3", "shop 40"])).then(1.1).otherwise(1)
    broken = fitproof.check(retrained.with_columns(pl.col("ideal") * off), no_record=True)
    (finding,) = (finding for finding in broken.findings if finding.code == "worse-segment")
    assert broken.exit_status == 1 and finding.evidence["rows"] == 96
    assert '"shop 3"' in finding.message and '"shop 40"' in finding.message
    ends = pl.col("ideal-lo-80", "ideal-hi-80")
    narrow = fitproof.check(forecasts.with_columns((ends + 2 * pl.col("ideal")) / 3))
    assert narrow.exit_status == 1 and "CRPS" in narrow.verdict.headline


def test_a_forecast_that_saw_its_outcomes_is_doubted():
    leaked = FORECASTS.with_columns(seen=0.98 * pl.col("y") + 0.02 * pl.col("ideal"))
    assert "knows-the-future" in codes(fitproof.evaluate(leaked, train=HISTORY, prediction="seen"))


@pytest.mark.parametrize("cutoffs", [1, 3])
def test_a_horizon_needs_two_dates_for_an_interval_of_its_own(cutoffs):
    forecasts, history = simulate(0, cutoffs=cutoffs, every=12)
    result = fitproof.measure(forecasts, train=history, prediction="ideal", baseline="rough")
    rows = result.estimates.filter(slice="horizon = 3", model="ideal", metric="mase")
    level, gap = rows.sort("against").to_dicts()
    assert (level["low"] is None) == ("one date" in (gap["note"] or "")) == (cutoffs == 1)
    assert gap["low"] < gap["value"] < gap["high"]


def test_many_rows_are_summed_by_pool_to_the_same_estimates(monkeypatch):
    forecasts, history = simulate(0, series=8_000, cutoffs=2, every=4, horizons=4)
    monkeypatch.setattr(design, "_ROWS_OF_POOL", 2)
    pooled = fitproof.measure(forecasts, train=history, metric=["rmsse", "median_ae"])
    monkeypatch.setattr(design, "_ROWS_OF_POOL", 100)
    plain = fitproof.measure(forecasts, train=history, metric=["rmsse", "median_ae"])
    assert_frame_equal(pooled.estimates, plain.estimates)


def test_intervals_cover_where_series_share_their_shocks():
    held = coverage((20, 24, 2, 3, 0.7), 60).filter(pl.col("slice").is_null())
    assert held["held"].min() >= 0.88 and held["held"].mean() >= 0.93


def test_failing_horizons_and_series_are_named():
    forecasts, history = simulate(1, series=60, cutoffs=20, every=2, shared=0.2)
    worse = pl.when(AHEAD > 10).then(1.1).when(unique_id="shop 7").then(1.2).otherwise(1)
    broken = forecasts.with_columns(pl.col("ideal", "ideal-lo-80", "ideal-hi-80") * worse)
    result = fitproof.evaluate(broken, train=history, prediction="ideal")
    named = {finding.code: finding.evidence.get("horizons") for finding in result.findings}
    assert named["worse-at-horizon"] == named["undercovered-horizon"] == ["11", "12"]
    assert any(sentence.startswith("From 11 months ahead") for sentence in result.verdict.sentences)
    assert result.details["worst_series"]["series"][0] == "shop 7"
    assert "Series shop 7" in result.to_html() and "Coverage by horizon" in result.to_html()


@pytest.mark.parametrize(
    ("name", "shown"),
    [("SKU_00123{}5", True), ("{}@mail.com", False), ("0171 55512{}", False), ("Mr Tan {}", False)],
)
def test_a_series_is_named_unless_it_looks_personal(name, shown):
    named = pl.format(name, pl.col("unique_id").str.slice(5).str.zfill(2))
    result = fitproof.evaluate(FORECASTS.with_columns(unique_id=named), prediction="ideal")
    names = result.details["worst_series"]["series"]
    assert (names.str.starts_with("(withheld") != shown).all()


@pytest.mark.parametrize("form", ["quantiles", "samples"])
def test_crps_is_set_against_a_seasonal_random_walk(form):
    rows = FORECASTS.filter(pl.col("cutoff") == pl.col("cutoff").min(), unique_id="shop 0")
    past = HISTORY.filter(pl.col("ds") <= rows["cutoff"][0], unique_id="shop 0")["y"].to_numpy()
    rival = norm(past[-12:], np.sqrt(np.mean((past[12:] - past[:-12]) ** 2)))
    levels = np.array([0.1, 0.9]) if form == "quantiles" else np.arange(0.5, 400) / 400
    expected = np.mean([2 * mean_pinball_loss(rows["y"], rival.ppf(q), alpha=q) for q in levels])
    stated = {"quantiles": "0.1=low,0.9=high"} if form == "quantiles" else {"samples": "low,high"}
    rows = rows.rename({"ideal-lo-80": "low", "ideal-hi-80": "high"})
    result = fitproof.measure(rows, train=HISTORY, prediction="ideal", **stated)
    assert value(result, "crps", "seasonal naive") == pytest.approx(expected, rel=1e-3)


def test_sound_forecasts_fail_at_no_horizon():
    for seed in range(8):
        forecasts, history = simulate(seed, series=20, cutoffs=8 if seed % 2 else 1)
        result = fitproof.evaluate(forecasts, train=history, prediction="ideal")
        assert not codes(result) & {"worse-at-horizon", "undercovered-horizon", "no-history"}
        assert "knows-the-future" not in codes(result)


def test_one_outcome_forecast_from_two_cutoffs_is_no_repeated_row():
    featured = FORECASTS.with_columns(price=pl.col("y").hash() % 10_000, day=pl.col("ds").rank())
    once, twice = (
        codes(fitproof.evaluate(rows, prediction="ideal"))
        for rows in (featured, pl.concat([featured, featured[:500]]))
    )
    assert "duplicate-rows" in twice - once


def test_a_backtest_of_series_has_the_cutoffs_of_its_windows():
    rows = HISTORY.with_columns(lag=pl.col("y").shift(12).over("unique_id")).drop_nulls()
    result = fitproof.backtest(rows, model=LinearRegression(), every="year", **ROLES)
    years = result.estimates["period"].drop_nulls().unique()
    tested = rows.filter(pl.col("ds").dt.year().cast(pl.String).is_in(years.implode()))
    last_year = tested.select((pl.col("y") - pl.col("lag")).abs().mean()).item()
    assert result.about["metrics"][0] == "mase"
    assert value(result, "mae", "seasonal naive") == pytest.approx(last_year)
    assert "By horizon" in result.to_html()


def test_monitoring_scales_by_the_history():
    forecasts, history = simulate(2, series=100, cutoffs=24, every=1, horizons=3, shared=0)
    late = pl.col("ds") >= date(2019, 7, 1)
    live = forecasts.filter(late).with_columns(pl.col("ideal") * 1.1)
    result = fitproof.monitor(forecasts.filter(~late), live, prediction="ideal", train=history)
    assert result.about["metrics"][0] == "mase" and "performance-drop" in codes(result)


LARGE, LARGE_HISTORY = map(awkward, simulate(3, series=300, cutoffs=3, every=3, horizons=4))
ONCE = LARGE.filter(pl.col("cutoff") == pl.col("cutoff").min()).drop("cutoff")
EARLY = LARGE_HISTORY.filter(pl.col("ds") <= LARGE["cutoff"].min())
RARE = pl.col("unique_id") == "shop 17"  # which the sample lacks
LATE = LARGE.with_columns(ds=pl.when(RARE).then(pl.col("ds").dt.offset_by("1y")).otherwise("ds"))


@pytest.mark.parametrize(
    ("forecasts", "options"),
    [
        (LARGE, {"train": EARLY, "weight": "rough", "every": "year"}),
        (LATE.with_columns(pl.col("ds").dt.month_end()), {"train": LARGE_HISTORY}),
        (ONCE, {"train": EARLY, **ROLES}),
        (ONCE, {"horizon": 1, **ROLES}),
    ],
    ids=["cutoffs", "a rare time", "history alone", "a horizon"],
)
def test_large_data_gives_the_estimates_of_memory(forecasts, options):
    options = options | {"prediction": "ideal", "metric": ["mae", "mase", "rmsse", "crps"]}
    batched = fitproof.measure(forecasts, **options, batch_rows=1_000, sample_rows=600)
    both = side_by_side(batched, fitproof.measure(forecasts, **options))
    assert not both["note"].str.contains("sample").any()
    assert both["rows"].equals(both["exact_rows"], check_names=False)
    np.testing.assert_allclose(both["value"], both["exact_value"], rtol=1e-9)


def test_large_production_is_scaled_as_in_memory(tmp_path):
    rows, history = simulate(3, series=300, cutoffs=3, every=3, horizons=4)
    late = pl.col("cutoff") > rows["cutoff"].min()
    rows.filter(late).write_csv(path := tmp_path / "live.csv")
    options = {"prediction": "ideal", "train": history, "every": "quarter"}
    batched, whole = (
        fitproof.monitor(rows.filter(~late), path, **options, **size)
        .estimates.filter(pl.col("slice").is_null(), basis="observed", metric="mase")["value"]
        .to_numpy()
        for size in ({"batch_rows": 1_000, "sample_rows": 600}, {})
    )
    np.testing.assert_allclose(batched, whole, rtol=1e-9)


def test_series_too_long_for_the_sample_are_refused():
    with pytest.raises(InputError, match="Raise --sample-rows"):
        fitproof.measure(FORECASTS, train=HISTORY, batch_rows=1_000, sample_rows=500)


@pytest.mark.parametrize(
    ("forecasts", "history", "message"),
    [
        (FORECASTS.with_columns(cutoff="ds"), HISTORY, "is not before"),
        (FORECASTS, HISTORY.with_columns(pl.col("unique_id") + "x"), "No series"),
        (FORECASTS, HISTORY.with_columns(unique_id=pl.lit("shop 1")), "not one series"),
        (FORECASTS, HISTORY.drop("y"), 'no column "y"'),
    ],
)
def test_bad_input_is_refused(forecasts, history, message):
    with pytest.raises(InputError, match=message):
        fitproof.measure(forecasts, train=history)


def test_ranges_of_plain_regression_repeat_in_the_models_order():
    random = np.random.default_rng(0)
    y, draws = random.normal(size=300), random.normal(size=(300, 9))
    ends = {"a1": -1.3, "a9": 1.3, "b1": -0.5, "b9": 0.5}
    rows = pl.DataFrame({"y": y, "a": y / 2, "b": y / 3}).with_columns(**ends)
    roles = {"target": "y", "prediction": "a", "baseline": "b"}
    stated = fitproof.compare(rows, **roles, quantiles=["0.1=a1,0.9=a9", "0.1=b1,0.9=b9"])
    ranged = fitproof.measure(rows, **roles, interval=["a1,a9", "b1,b9"], coverage=0.8)
    for model, end in (("a", 1.3), ("b", 0.5)):
        losses = [mean_pinball_loss(y, 0 * y + q, alpha=at) for at, q in ((0.1, -end), (0.9, end))]
        assert value(stated, "crps", model) == pytest.approx(2 * np.mean(losses))
        assert value(ranged, "coverage", model) == pytest.approx(np.mean(abs(y) <= end))
        winkler = 2 * end + 10 * (abs(y) - end).clip(min=0).mean()
        assert value(ranged, "interval_score", model) == pytest.approx(winkler)
    drawn = fitproof.measure(rows, **roles, samples=draws)
    energy = abs(draws - y[:, None]).mean() - abs(draws[:, None] - draws[..., None]).mean() / 2
    assert value(drawn, "crps", "a") == pytest.approx(energy)


def test_a_release_cannot_leave_out_what_the_benchmark_had(project):
    project.write('prediction = "ideal"\n')
    first, last = FORECASTS["cutoff"].min(), FORECASTS["cutoff"].max()
    earlier, later = (FORECASTS.filter(pl.col("cutoff") != end) for end in (last, first))
    project.accept(earlier, train=HISTORY)

    def stopped(rows, **options):
        gates = project.gates(rows, train=HISTORY, no_record=True, **options)
        return {name: gate.statement for name, gate in gates.items() if gate.stops}

    assert not stopped(later)
    assert stopped(later.filter(AHEAD < 11)) == {
        "missing-cases: horizons": "This run lacks 2 of the benchmark's 12 horizons."
    }
    assert "missing-cases: horizons" in stopped(later.filter(AHEAD == 1))
    fewer = later.filter(pl.col("unique_id") != "shop 3")
    assert list(stopped(fewer)) == ["missing-cases: series"]
    for rows in (fewer, later):
        assert not stopped(rows, waive={"missing-cases: series": "Shops close."})
    assert list(stopped(earlier.filter((pl.col("y") - pl.col("ideal")).abs() < 8))) == [
        "missing-cases"
    ]
    for ends in (["ideal-hi-80"], ["ideal-lo-80", "ideal-hi-80"]):
        assert "missing-ranges" in stopped(later.drop(ends))
    other = later.rename({"ideal-lo-80": "ideal-lo-50", "ideal-hi-80": "ideal-hi-50"})
    assert "10% and 90%, and this model 25% and 75%" in stopped(other)["missing-ranges"]


def test_intermittent_demand_is_not_won_by_forecasting_nothing():
    random = np.random.default_rng(0)
    rate = pl.col("unique_id").str.strip_prefix("shop ").cast(int) / 100 + 0.1
    history = HISTORY.with_columns(y=random.poisson(HISTORY.select(rate).to_series()))
    rows = FORECASTS.select("unique_id", "ds", "cutoff", rate=rate, little=rate / 100)
    rows = rows.join(history, on=["unique_id", "ds"])
    result = fitproof.measure(rows, train=history)
    assert result.about["metrics"][0] == "rmsse"
    assert value(result, "mase", "little") < value(result, "mase", "rate")
    assert value(result, "rmsse", "little") > value(result, "rmsse", "rate")
    late, rows = pl.col("ds") >= date(2021, 1, 1), rows.drop("little")
    watched = fitproof.monitor(rows.filter(~late), rows.filter(late), train=history)
    assert watched.about["metrics"][0] == "mase"  # which a period does not cut short


def test_a_model_that_is_a_baseline_is_not_said_to_lead_it():
    naive = HISTORY.select("unique_id", ds=pl.col("ds").dt.offset_by("1y"), naive="y")
    nudged = pl.col("naive") + 1e-9 * (pl.col("y") - pl.col("naive"))
    rows = FORECASTS.join(naive, on=["unique_id", "ds"]).with_columns(nudged)
    result = fitproof.evaluate(rows, train=HISTORY, prediction="naive")
    assert not any("ahead" in sentence for sentence in result.verdict.sentences)


def test_monitor_says_that_it_leaves_ranges_unjudged():
    late = pl.col("ds") >= date(2021, 1, 1)
    result = fitproof.monitor(FORECASTS.filter(~late), FORECASTS.filter(late), prediction="ideal")
    assert any('"ideal-hi-80" are not judged' in note for note in result.notes)


def test_inspect_does_not_advise_holding_out_whole_series():
    result = fitproof.inspect(HISTORY, **ROLES, unit="unique_id")
    assert not any("together" in sentence for sentence in result.verdict.sentences)
