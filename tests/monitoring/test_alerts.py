"""`monitor` alerts on what needs doing, and on nothing else."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import fitproof
from tests.monitored import ROLES, claims, classified, rare_events, regressed, wandering, warns

REFERENCE, PRODUCTION = classified(0, 6, 2000, hard=0.05), classified(1, 5, 2000, hard=0.05)
SCORE, B, PERIOD = pl.col("score"), pl.col("b"), pl.col("period")


def watch(production, reference=REFERENCE, **options):
    return fitproof.monitor(reference, production, **ROLES, method="cbpe", **options)


def raised(result):
    return {found.code: found for found in result.findings if found.severity != "info"}


def from_period_2(column, value):
    return PRODUCTION.with_columns(pl.when(PERIOD >= 2).then(value).otherwise(column).alias(column))


@pytest.mark.parametrize("score", [SCORE / 5, SCORE**4 / (SCORE**4 + (1 - SCORE) ** 4)])
def test_scores_that_rank_as_before_but_are_wrong_are_a_drop(score):
    result = watch(from_period_2("score", score))
    drop = raised(result)["performance-drop"]
    assert result.verdict.sentences[0].startswith("It is worst in period")
    assert "where log loss is" in result.verdict.sentences[0]
    assert "Log loss by period" in result.to_html()
    assert drop.evidence["periods"] == ["2", "3", "4"]
    assert "log_loss" in drop.evidence["metrics"] and "roc_auc" not in drop.evidence["metrics"]


def test_a_score_that_only_ranks_is_not_held_to_calibration():
    sides = (classified(1, 3, 2000, hard=0.05, drift=1.0), REFERENCE)
    result = watch(*(side.with_columns(SCORE * 1000) for side in sides))
    assert result.about["guards"] == ["roc_auc"] and "performance-drop" not in raised(result)


@pytest.mark.parametrize("odds", [2, 0.4])
def test_the_rate_of_a_rare_event_is_judged_by_its_ratio(odds):
    random = np.random.default_rng(0)
    result = watch(rare_events(random, 3, 10_000, odds), rare_events(random, 6, 10_000))
    assert "actual_to_expected" in raised(result)["performance-drop"].evidence["metrics"]


def test_money_is_guarded():
    def called(frame, threshold):
        return frame.with_columns(called=(threshold < SCORE).cast(int)).drop("score")

    sides = called(REFERENCE, 0.42), called(PRODUCTION, 0.58)
    roles = {"target": "y", "prediction": "called", "metric": "accuracy"}
    assert "performance-drop" not in raised(fitproof.monitor(*sides, **roles))
    drop = raised(fitproof.monitor(*sides, **roles, cost="fn=3,fp=1"))["performance-drop"]
    assert drop.evidence["metrics"] == ["value"]


def test_a_decision_that_all_but_stops_is_an_alert_without_labels():
    def scaled(frame, factor):
        return frame.with_columns(SCORE * factor)

    result = watch(scaled(PRODUCTION, 0.502).drop("y"), scaled(REFERENCE, 0.55))
    shift = raised(result)["decision-shift"].evidence
    assert shift["production"] == pytest.approx((PRODUCTION["score"] * 0.502 >= 0.5).mean())
    assert shift["reference"] == pytest.approx((REFERENCE["score"] * 0.55 >= 0.5).mean())


def test_predictions_on_the_wrong_rows_show_without_labels():
    mixed = pl.when(pl.col("id") % 5 == 0).then(SCORE.shuffle(0)).otherwise(SCORE)
    alert = raised(watch(from_period_2("score", mixed).drop("y")))["joint-drift"]
    assert alert.evidence["periods"] == ["2", "3", "4"]


def test_a_run_of_bad_periods_is_a_drop_however_the_reference_varies():
    def weeks(seed, errors):
        frame = regressed(seed, len(errors), 300)
        noise = np.random.default_rng(seed).normal(0, np.repeat(errors, 300))
        return frame.with_columns(y=pl.col("guess") + noise)

    reference = weeks(0, [0.2, 1.0] * 4)
    for periods, dropped in ((3, False), (10, True)):
        result = fitproof.monitor(reference, weeks(1, [1.25] * periods), prediction="guess")
        assert ("performance-drop" in raised(result)) == dropped


def test_a_loss_that_is_clearly_worse_but_within_the_references_range_is_no_pass():
    reference = classified(0, 6, 2000, hard=0.05, drift=[0, 1.6, 0, -1.6, 0, 0])
    result = watch(classified(1, 2, 2000, hard=0.05, drift=[0, 2]), reference)
    assert "performance-drop" not in raised(result) and "looks worse" in result.verdict.headline


@pytest.mark.parametrize("labelled", [5, 3, 0])
def test_ordinary_drift_is_one_remark_and_a_pass_only_with_labels(labelled):
    production = classified(1, 5, 2000, hard=0.0).with_columns(
        B + 0.5, group=pl.when(pl.col("id") % 100 == 0).then(pl.lit("hard")).otherwise("group")
    )
    result = watch(production.with_columns(pl.when(labelled > PERIOD).then("y")))
    (found,) = result.findings
    assert found.severity == "info" and set(found.columns) == {"b", "group"}
    assert result.verdict.tone == ("good" if labelled else "unsure")


def test_a_change_that_labels_have_not_reached_is_no_pass():
    production = from_period_2("b", B + 0.5).with_columns(pl.when(PERIOD < 2).then("y"))
    result = watch(production)
    assert not raised(result) and "labels do not yet show" in result.verdict.headline


def test_a_harder_mix_that_the_model_follows_is_no_drop_in_its_loss():
    def rows(seed, centre):
        random = np.random.default_rng(seed)
        score = expit(random.normal(centre, 1.2, 24_000))
        columns = {"score": score, "y": random.random(24_000) < score}
        return pl.DataFrame(columns | {"period": np.arange(24_000) // 4000})

    result = watch(rows(1, -1.6), rows(0, -2.0))
    losses = result.estimates.filter(metric="log_loss", basis="observed").drop_nulls("period")
    assert losses["value"][6:].min() > losses["value"][:6].max() and not raised(result)


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("b", None),
        ("b", 0.0),
        ("b", B * 100),
        ("b", B / 100),
        ("group", pl.lit("easy")),
        ("group", pl.col("group").str.to_uppercase()),
        ("group", pl.col("group").replace("easy", "simple")),
    ],
)
def test_a_fault_in_the_data_is_an_alert_even_while_performance_holds(column, value):
    def seasonal(frame):
        return frame.with_columns(B + 0.4 * PERIOD.sin())

    production = seasonal(PRODUCTION).with_columns(
        pl.when(PERIOD >= 2).then(value).otherwise(column).alias(column)
    )
    reference = seasonal(classified(0, 6, 2000, hard=0.05))
    (alert,) = raised(watch(production, reference)).values()
    assert alert.columns == [column] and alert.evidence["periods"] == ["2", "3", "4"]


@pytest.mark.parametrize("stream", [rare_events, claims, wandering])
def test_hard_streams_without_a_fault_are_quiet(stream):
    assert sum(bool(warns(stream, seed, periods=10)) for seed in range(6)) <= 1


@pytest.mark.parametrize("labelled", [True, False])
def test_a_period_of_one_row_has_no_value_and_no_alert(labelled):
    production = PRODUCTION[: 4 * 2000 + 1]
    result = watch(production if labelled else production.drop("y"))
    last = result.estimates.filter(dataset="production", period="4", metric="roc_auc")
    assert last["value"].is_null().all() and not raised(result) and result.verdict.tone == "unsure"


def test_a_feed_that_all_but_stops_is_no_pass_and_then_an_alert():
    trickle = PRODUCTION.filter((PERIOD < 3) | (pl.col("id") % 2000 < 12))
    assert watch(trickle.filter(PERIOD < 4)).verdict.tone == "unsure"
    assert list(raised(watch(trickle))) == ["volume-change"]


def shifts(seed, first_day, days, fault=0.0):
    """Early in the week come other rows, with larger errors."""
    random, day = np.random.default_rng(seed), np.repeat(first_day + np.arange(days), 400)
    early = day % 7 < 2
    x = random.normal(2.0 * early)
    y = random.normal(x + fault * (day >= day.max() - 1), 1 + early)
    dates = [date(2026, 1, 5) + timedelta(int(each)) for each in day]
    return pl.DataFrame({"date": dates, "x": x, "early": early, "prediction": x, "y": y})


def test_an_unfinished_week_is_compared_with_the_same_days_of_others(tmp_path):
    reference = shifts(0, 0, 56)
    assert not fitproof.monitor(reference, shifts(1, 56, 9), history=tmp_path).findings
    assert not fitproof.monitor(tmp_path).findings
    assert "performance-drop" in raised(fitproof.monitor(reference, shifts(1, 56, 9, fault=3)))
