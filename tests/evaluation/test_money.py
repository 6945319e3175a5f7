"""Costs by row, exposure, scores on which higher is safer, and the tables by decile."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn import metrics

import fitproof
from fitproof.errors import InputError
from fitproof.testing import assert_meets


def loans(rows=4000, seed=0):
    random = np.random.default_rng(seed)
    risk = expit(random.normal(-1.5, 1.2, rows))
    columns = {"bad": (random.random(rows) < risk) * 1, "risk": risk}
    columns["balance"] = random.lognormal(3, 0.8, rows)
    return pl.DataFrame(columns | {"tenure": random.integers(3, 60, rows)})


def policies(rows=6000, seed=0):
    random = np.random.default_rng(seed)
    years, rate = random.uniform(0.05, 1, rows), random.lognormal(-1, 0.6, rows)
    columns = {"claims": random.poisson(years * rate), "expected": years * rate, "years": years}
    return pl.DataFrame(columns | {"flat": years * rate.mean()})


LOANS = {"target": "bad", "score": "risk"}
POLICIES = {"target": "claims", "prediction": "expected", "exposure": "years"}


def test_value_and_its_baseline_follow_each_rows_amount():
    frame = loans()
    bad, risk, balance, _ = frame.to_numpy().T
    result = fitproof.measure(frame, **LOANS, cost="fn=0.6*balance,fp=4", value={"tn": "tenure"})

    def earned(called):
        good = np.where(called, -4, frame["tenure"].to_numpy())
        return np.where(bad, -0.6 * balance * ~called, good).mean()

    assert result.estimate("value")["value"] == pytest.approx(earned(risk >= 0.5))
    best = result.estimates.filter(model="best single class", metric="value")["value"].item()
    assert best == pytest.approx(max(earned(risk >= 0), earned(risk > 1)))


def test_the_threshold_is_tuned_on_the_amounts():
    frame = loans(20_000).with_columns(loss=pl.when(pl.col("risk") < 0.3).then(30.0).otherwise(1.0))
    flat, by_row = (
        fitproof.evaluate(frame, **LOANS, cost=f"fp=1,fn={amount}", features=["tenure"])
        for amount in (1, "loss")
    )
    assert flat.details["thresholds"]["threshold"][0] == pytest.approx(0.5, abs=0.1)
    assert by_row.details["thresholds"]["threshold"][0] < 0.1


def test_the_cheapest_constant_allows_for_each_rows_cost():
    random = np.random.default_rng(0)
    sold = random.gamma(2, 10, 300)
    frame = pl.DataFrame({"sold": sold, "stock": 20.0, "margin": sold / 4})
    roles = {"target": "sold", "prediction": "stock", "cost": "over=2,under=margin"}
    table = fitproof.measure(frame, **roles).estimates
    miss = sold[:, None] - sold
    least = np.where(miss > 0, 2 * miss, -miss * sold / 4).mean(1).min()
    assert table.filter(model="cheapest constant")["value"].item() == pytest.approx(-least)


@pytest.mark.parametrize(
    ("amount", "message"),
    [("balanse", "balance"), ("gaps", "empty cell"), ("debt", "positive amounts"), ("", "belong")],
)
def test_bad_amounts_are_refused(amount, message):
    frame = loans(100).with_columns(gaps=pl.col("balance").shift(), debt=-pl.col("balance"))
    with pytest.raises(InputError, match=message):
        fitproof.measure(frame, **LOANS, cost=f"fn={amount}")


def test_deviance_and_gini_are_of_rates_weighted_by_exposure():
    frame = policies()
    claims, expected, years, _ = frame.to_numpy().T
    result = fitproof.measure(frame, **POLICIES, metric=["poisson_deviance", "gini", "mae"])
    deviance = metrics.mean_poisson_deviance(claims / years, expected / years, sample_weight=years)
    order = np.argsort(expected / years)
    curve = (np.append(0, side[order].cumsum()) / side.sum() for side in (years, claims))
    wanted = [deviance, 1 - 2 * metrics.auc(*curve), np.abs(claims - expected).mean()]
    got = [result.estimate(name)["value"] for name in ("poisson_deviance", "gini", "mae")]
    assert got == pytest.approx(wanted, rel=1e-6)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fitproof.toml").write_text("")


def test_knowing_only_the_exposure_is_no_skill(project):
    flat = POLICIES | {"prediction": "flat", "ignore": "expected"}
    assert fitproof.measure(policies(), **flat, metric="gini").estimate("gini")["value"] == 0
    assert fitproof.check(policies(), **flat, no_record=True).exit_status != 0
    assert fitproof.check(policies(), **POLICIES, ignore="flat", no_record=True).exit_status == 0


def test_an_exposure_must_be_positive():
    with pytest.raises(InputError, match="above 0"):
        fitproof.measure(policies().with_columns(pl.col("years") - 0.5), **POLICIES)


@pytest.mark.parametrize(
    ("frame", "options", "names"),
    [
        (loans(), LOANS | {"cost": "fn=balance,fp=4"}, "value,gini,ks,lift@10%,precision@100"),
        (policies(), POLICIES, "poisson_deviance,gini,gini_normalised"),
    ],
)
def test_batches_give_the_values_of_memory(frame, options, names, tmp_path):
    frame.write_parquet(path := tmp_path / "rows.parquet")
    whole, batched = (
        fitproof.measure(path, **options, metric=names, **more).estimates
        for more in ({}, {"batch_rows": 1500, "sample_rows": 1000})
    )
    for column, tolerance in (("value", 1e-4), ("low", 0.1)):
        assert batched[column].to_list() == pytest.approx(whole[column], tolerance, abs=tolerance)


def test_monitoring_follows_money_by_row():
    reference, later = (
        loans(3000, seed).with_columns(period=pl.int_range(3000) // 1000) for seed in (0, 1)
    )
    dearer = later.with_columns(pl.col("balance") * 3, pl.col("period") + 3)
    options = LOANS | {"cost": "fn=balance,fp=4", "metric": "value", "period": "period"}
    usual = fitproof.measure(reference, **options).estimate("value")["value"]
    for production in (dearer, dearer.drop("bad")):
        table = fitproof.monitor(reference, production, **options).estimates
        values = table.filter(pl.col("period").is_in(["3", "4", "5"]), metric="value")["value"]
        assert values.mean() == pytest.approx(3 * usual, rel=0.2)


def test_later_data_must_have_the_amounts():
    frame, options = loans(1000), {"target": "bad", "cost": "fn=balance", "features": "risk"}
    with pytest.raises(InputError, match='no column "balance"'):
        fitproof.monitor(frame, frame.drop("balance"), **options, model=lambda rows: rows["risk"])


def test_higher_is_safer_turns_a_score_and_its_threshold_round():
    frame = loans().with_columns(points=(700 - 200 * pl.col("risk")).round())
    bad, points = frame["bad"].to_numpy(), frame["points"].to_numpy()
    options = {"target": "bad", "score": "points", "higher_is_safer": "points", "ignore": "risk"}
    result = fitproof.evaluate(frame, **options, threshold=640, tune="f1")
    assert result.estimate("roc_auc")["value"] == pytest.approx(metrics.roc_auc_score(bad, -points))
    assert result.estimate("recall")["value"] == pytest.approx(
        metrics.recall_score(bad, points <= 640)
    )
    tuned = result.details["thresholds"]["threshold"][0]
    assert 600 < tuned < 680
    assert f"{tuned:g} or less" in " ".join(result.verdict.sentences)
    with pytest.raises(InputError, match="names no"):
        fitproof.measure(frame, **LOANS, higher_is_safer="points")


def test_deciles_match_a_plain_sort():
    frame = loans()
    bad, risk = frame.sort("risk", descending=True).select("bad", "risk").to_numpy().T
    table = fitproof.evaluate(frame, **LOANS).details["deciles"]
    actual, expected = (values.reshape(10, -1).mean(1) for values in (bad, risk))
    assert table["lift"].to_list() == pytest.approx(actual / bad.mean(), abs=0.01)
    assert table["actual_to_expected"].to_list() == pytest.approx(actual / expected, abs=0.02)
    assert ((table["low"] < 1) & (table["high"] > 1)).sum() >= 8


def test_double_lift_shows_which_model_the_outcome_follows():
    result = fitproof.compare(policies(), **POLICIES, baseline="flat")
    table = result.details["double_lift"]
    near, far = (
        (table[name] - table["actual"]).abs().mean() for name in ("expected", "expected_against")
    )
    assert near < far / 4
    assert table["share"].to_list() == pytest.approx([0.1] * 10, abs=0.01)
    assert result.details["predicted_actual"]["predicted_start"].n_unique() > 15


def test_ages_are_cut_into_round_ranges():
    frame = loans().with_columns(age=pl.int_range(4000) % 49 + 18)
    slices = fitproof.measure(frame, **LOANS, by="age").estimates["slice"].drop_nulls()
    assert slices.unique(maintain_order=True)[1] == "age = 30 to under 40"


@pytest.mark.parametrize("where", ["tenure < 12", "tenure <= 11 and balance > 10", "tenure = 5"])
def test_a_criterion_holds_where_its_condition_does(where, project):
    turned = pl.when(pl.col("tenure") < 12).then(1 - pl.col("risk")).otherwise("risk")
    sound, criterion = loans(20_000), f"roc_auc >= 0.6 where {where}"
    assert_meets(criterion, sound, **LOANS)
    broken = sound.with_columns(risk=turned)
    assert_meets("roc_auc >= 0.6 where tenure >= 12", broken, **LOANS)
    gates = fitproof.check(broken, **LOANS, criteria=[criterion], no_record=True).details["gates"]
    assert gates.filter(segment=where)["status"].to_list() == ["failed"]


def test_a_condition_that_no_row_meets_is_no_pass():
    with pytest.raises(InputError, match="no row has tenure > 99"):
        assert_meets("roc_auc >= 0.6 where tenure > 99", loans(), **LOANS)


@pytest.mark.parametrize("per_year", [1, 12])
def test_rates_are_not_taken_for_totals(per_year):
    def mixed_up(prediction):
        frame = policies().with_columns(pl.col("years") * per_year)
        result = fitproof.evaluate(frame.with_columns(expected=prediction), **POLICIES)
        return "predictions-are-rates" in [finding.code for finding in result.findings]

    assert mixed_up(pl.col("expected") / pl.col("years"))
    assert not any(mixed_up(pl.col("expected") * factor) for factor in (0.3, 1, 3))
