import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_absolute_error, roc_auc_score

import fitproof
from fitproof.results.estimates import one
from tests.failures import CLEAN, MODELS, SAMPLINGS, SLICES, draw, examine, first_result, parse


def planted(model="regression", name="category", rows=20_000, seed=0):
    return draw(model, rows, np.random.default_rng(seed), planted=SLICES[name])


def rules(evidence, kind="weak"):
    table = evidence.details.get("slices")
    return [] if table is None else table.filter(kind=kind)["slice"].to_list()


@pytest.mark.parametrize("name", ["tail", "missing", "tail of a driver", "category and driver"])
@pytest.mark.parametrize("model", MODELS)
def test_a_planted_slice_comes_first_and_alone(model, name):
    frame, roles = planted(model, name)
    evidence = examine(frame, roles)
    assert first_result(frame, evidence, SLICES[name]) == (True, True)
    assert [found.code for found in evidence.findings].count("weak-slice") == 1


@pytest.mark.parametrize("name", ["tail", "category"])
def test_a_slice_is_found_among_bad_units_and_bad_days(name):
    random = np.random.default_rng(0)
    frame, roles = draw("probabilities", 20_000, random, "units and days", SLICES[name])
    assert first_result(frame, examine(frame, roles), SLICES[name]) == (True, True)


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_correct_models_raise_no_warning(sampling):
    random = np.random.default_rng(1)
    runs = [examine(*draw(model, 6_000, random, sampling)) for model in CLEAN]
    assert not [found for run in runs for found in run.findings if found.severity != "info"]
    assert all(run.checks[0].status == "passed" for run in runs)


def test_shuffled_errors_give_no_slice_of_any_kind():
    random = np.random.default_rng(2)
    runs = [examine(*draw("shuffled errors", 3_000, random)) for _ in range(20)]
    assert not any("slices" in run.details for run in runs)


def test_rows_near_even_odds_are_hard_and_not_weak():
    evidence = examine(*draw("probabilities", 20_000, np.random.default_rng(3)))
    first = evidence.details["slices"].row(0, named=True)
    assert (first["kind"], evidence.findings) == ("hard", [])
    assert first["loss"] > 2 * first["elsewhere"]
    assert first["expected"] == pytest.approx(first["loss"], rel=0.1)


@pytest.mark.parametrize(("bad_days", "expected"), [(4, []), (26, ["weekday = 3"])])
def test_four_bad_days_do_not_make_thursdays_weak(bad_days, expected):
    random = np.random.default_rng(4)
    day = random.integers(0, 7 * max(bad_days, 8), 30_000)
    bad = (day % 7 == 3) & (day // 7 < bad_days)
    guess = random.normal(0, 5, len(day))
    frame = pl.DataFrame({"day": day, "weekday": day % 7, "guess": guess})
    frame = frame.with_columns(y=guess + random.normal(size=len(day)) * (1 + 2 * bad))
    assert rules(examine(frame, {"target": "y", "prediction": "guess", "time": "day"})) == expected


def test_a_few_hot_spells_are_listed_as_unconfirmed():
    random = np.random.default_rng(4)
    day = random.integers(0, 160, 12_000)
    heat = random.normal(20, 3, 160) + 15 * np.isin(np.arange(160), [10, 11, 12, 70, 71, 72])
    guess = random.normal(0, 5, len(day))
    frame = pl.DataFrame({"day": day, "heat": heat[day], "guess": guess})
    frame = frame.with_columns(y=guess + random.normal(size=len(day)) * (1 + 4 * (heat[day] > 30)))
    result = fitproof.evaluate(frame, target="y", prediction="guess", time="day")
    assert result.details["slices"]["kind"].to_list() == ["unconfirmed"]
    assert "weak-slice" not in [found.code for found in result.findings]
    assert any("where heat >= " in sentence for sentence in result.verdict.sentences)
    assert result.details["tail"]["trait"][1].startswith("heat >= ")


def test_one_bad_unit_does_not_make_its_group_weak():
    random = np.random.default_rng(5)
    user, guess = random.integers(0, 100, 20_000), random.normal(0, 5, 20_000)
    frame = pl.DataFrame({"user": user, "team": user % 10, "guess": guess})
    frame = frame.with_columns(y=guess + random.normal(size=20_000) * (1 + 9 * (user == 7)))
    roles = {"target": "y", "prediction": "guess"}
    assert rules(examine(frame, roles | {"ignore": ["user"]})) == ["team = 7"]
    assert rules(examine(frame, roles | {"unit": "user"})) == []


@pytest.mark.parametrize("rate", [0.1, 0.3])
def test_counted_rows_are_split_as_their_copies_would_be(rate):
    random = np.random.default_rng(6)
    shop = np.repeat(np.arange(20), 4)
    wrong = random.binomial(500, np.where(shop[::2] == 7, rate, 0.1))
    columns = {"shop": shop, "guess": [0, 0, 1, 1] * 20, "y": [1, 0, 0, 1] * 20}
    frame = pl.DataFrame(columns | {"n": np.column_stack([wrong, 500 - wrong]).ravel()})
    evidence = examine(frame, {"target": "y", "prediction": "guess", "count": "n"})
    assert rules(evidence) == ["shop = 7"] * (rate > 0.1)


def test_ids_leaks_and_near_copies_define_no_slice():
    frame, roles = planted("probabilities", "tail")
    frame = frame.with_columns(
        leak=pl.col("y") * 10 + pl.col("x5") / 10,
        twin=2 * pl.col("x2") + pl.col("x6") / 20,
        ticket=pl.col("p").sub("y").abs().rank("ordinal"),
    )
    found = examine(frame, roles).details["slices"]
    assert not found["slice"].str.contains("leak|ticket").any()
    assert found["slice"].str.contains("x2|twin").sum() == 1


@pytest.mark.parametrize(
    ("model", "stuck"), [("regression", 0), ("regression", 900), ("labels", 0)]
)
def test_a_prediction_that_is_stuck_does_not_excuse_itself(model, stuck):
    frame, roles = draw(model, 6_000, np.random.default_rng(11))
    guess = pl.when(SLICES["missing"]).then(stuck).otherwise("guess")
    assert rules(examine(frame.with_columns(guess=guess), roles))[0] == "gappy is missing"


def test_two_slices_of_one_feature_are_both_found():
    both = pl.col("shop").is_in(["s3", "s7"])
    evidence = examine(*draw("regression", 20_000, np.random.default_rng(7), planted=both))
    assert sorted(rules(evidence)) == ["shop = s3", "shop = s7"]


@pytest.mark.parametrize(
    ("model", "metric", "score", "rows"),
    [
        ("regression", "mae", mean_absolute_error, 70_000),  # more rows than are searched
        ("probabilities", "roc_auc", roc_auc_score, 20_000),
    ],
)
def test_figures_are_those_of_the_rows_that_the_rule_names(model, metric, score, rows):
    frame, roles = planted(model, "two ranges", rows)
    result = fitproof.evaluate(frame, **roles)
    line = result.details["slices"].row(0, named=True)
    inside, name = frame.filter(parse(line["slice"])), line["model"]
    estimate = one(result.estimates, model=name, metric=metric, slice=line["slice"])
    assert estimate["rows"] == line["rows"] == len(inside)
    assert estimate["value"] == pytest.approx(score(inside["y"], inside[name]))
    assert estimate["low"] < estimate["value"] < estimate["high"]
    loss = (pl.col("y") - pl.col(name)).abs().pow(1 if metric == "mae" else 2).sum()
    assert line["share_of_loss"] == pytest.approx(
        inside.select(loss).item() / frame.select(loss).item()
    )


@pytest.mark.parametrize("by", ["region", "shop"])
def test_segment_tables_keep_to_the_segments_asked_for(by):
    frame, roles = planted(rows=6_000)
    result = fitproof.evaluate(frame, **roles, by=by)
    assert result.estimates.filter(model="guess", metric="mae", slice="shop = s7").height == 1
    segments = result.to_markdown().partition("### By segment")[2].partition("Baseline:")[0]
    assert ("shop = s7" in segments, "region = east" in segments) == (by == "shop", by == "region")


def test_a_wide_table_and_a_rare_level_are_searched():
    random = np.random.default_rng(8)
    city = np.where(
        random.random(12_000) < 0.5, *random.integers(0, [[60], [100_000]], (2, 12_000))
    )
    frame = pl.DataFrame(random.normal(size=(12_000, 90))).with_columns(
        city=pl.Series(city).cast(str)
    )
    rarest = frame.filter(city < 60).group_by("city").len().sort("len", "city")["city"][0]
    noise = random.normal(size=12_000) * (1 + 4 * (city == int(rarest)))
    frame = frame.with_columns(guess=5 * pl.col("column_0"), y=5 * pl.col("column_0") + noise)
    assert rules(examine(frame, {"target": "y", "prediction": "guess"})) == [f"city = {rarest}"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda frame: frame.head(80), "too few rows"),
        (lambda frame: frame.select("y", "guess", "user"), "no features"),
        (lambda frame: frame.with_columns(user=pl.col("user") % 6), "too few user"),
    ],
)
def test_what_cannot_be_confirmed_is_skipped(change, reason):
    frame, roles = draw("regression", 2_000, np.random.default_rng(9), "clustered")
    check = examine(change(frame), roles).checks[0]
    assert check.status == "skipped"
    assert reason in check.reason


def test_bias_along_a_feature_is_each_bins_own():
    frame, roles = draw("regression", 4_000, np.random.default_rng(10))
    frame = frame.with_columns(guess=pl.col("guess") + 3 * (pl.col("region") == "east"))
    along = fitproof.evaluate(frame, **roles).details["along_features"]
    shown = along.filter(feature="region", measure="bias").sort("bin")
    truth = frame.group_by("region").agg(bias=(pl.col("guess") - pl.col("y")).mean()).sort("region")
    assert shown["value"].to_list() == pytest.approx(truth["bias"].to_list())
    assert along.filter(feature="x0", measure="bias")["rows"].sum() == 4_000
