"""What `monitor` concludes: its verdict, and the segments of --by."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from sklearn import metrics

import fitproof
from fitproof import InputError
from tests.monitored import REGRESSION, ROLES, classified, regressed, timeline

QUICK = ROLES | {"method": "cbpe", "metric": "roc_auc"}
NUMBERS = {"target": "y", "prediction": "guess", "every": "week"}
WEEK = 140


def dated(frame, first_week):
    weeks = first_week + pl.int_range(pl.len()) / WEEK
    return frame.drop("period").with_columns(time=datetime(2026, 1, 5) + timedelta(days=7) * weeks)


def in_shops(frame, shops=4):
    return frame.with_columns(shop=pl.format("s{}", pl.col("id") % shops))


def spoilt(frame, where):
    return frame.with_columns(y=pl.when(where).then(pl.col("id") // 60 % 2).otherwise("y"))


def drop_of(result, code="performance-drop"):
    return next(found for found in result.findings if found.code == code)


EARLIER = dated(regressed(0, 8, WEEK), 0)
REFERENCE, PRODUCTION = in_shops(classified(0, 6, 1200)), in_shops(classified(1, 6, 1200))


def test_a_stub_of_a_week_does_not_end_a_drop_and_its_side_is_named():
    later = dated(regressed(1, 6, WEEK)[: 5 * WEEK + 20], 8)
    week = pl.int_range(pl.len()) // WEEK
    later = later.with_columns(pl.col("y") + 6 * week.is_between(2, 4) + 1.5 * (week == 5))
    result = fitproof.monitor(EARLIER, later, **NUMBERS)
    assert result.verdict.tone == "bad" and "too low on average" in drop_of(result).message
    assert "part of the week of 6 April 2026 (2026-W15)" in result.verdict.sentences[1]


def test_a_drop_lasts_while_later_labels_are_awaited(tmp_path):
    production = spoilt(PRODUCTION, (pl.col("period") == 3) & (pl.col("id") % 3 == 0))
    fitproof.monitor(REFERENCE, production.filter(pl.col("period") < 4), history=tmp_path, **QUICK)
    result = fitproof.monitor(tmp_path, production.filter(period=4).drop("y"))
    assert drop_of(result).evidence["ongoing"] and result.verdict.tone == "bad"


def test_an_old_drop_does_not_turn_a_period_that_cannot_be_judged_into_a_pass(tmp_path):
    production = spoilt(PRODUCTION, pl.col("period") == 0)
    fitproof.monitor(REFERENCE, production.filter(pl.col("period") < 5), history=tmp_path, **QUICK)
    one_class = production.filter(pl.col("score") < 0.5, period=5, y=0)[:5]
    result = fitproof.monitor(tmp_path, one_class)
    check = next(check for check in result.checks if check.code == "performance-drop")
    assert (drop_of(result).severity, check.status) == ("info", "skipped")


def test_a_drop_that_is_over_still_leads_the_verdict():
    result = fitproof.monitor(REFERENCE, spoilt(PRODUCTION, pl.col("period") == 2), **QUICK)
    assert "did worse than usual until period 2" in result.verdict.headline


def test_a_latest_period_that_looks_worse_is_never_called_free_of_a_drop():
    wandering = np.random.default_rng(0).normal(0, 1.2, 8).repeat(WEEK)
    later = dated(regressed(1, 3, WEEK), 8)
    later = later.with_columns(pl.col("y") + 2.6 * (pl.int_range(pl.len()) >= 2 * WEEK))
    result = fitproof.monitor(EARLIER.with_columns(pl.col("y") + wandering), later, **NUMBERS)
    assert "looks worse of late" in result.verdict.headline


def test_too_little_data_is_not_put_down_to_missing_labels():
    result = fitproof.monitor(REFERENCE, PRODUCTION[:12], **QUICK)
    assert "cannot be judged: with so little data, ROC AUC could be off" in result.verdict.headline


@pytest.mark.parametrize(("name", "severity"), [("c1", "info"), ("rate", "warning")])
def test_the_month_is_expected_to_move_on(name, severity):
    sides = EARLIER, dated(regressed(1, 4, WEEK), 9)
    date = pl.col("time").dt
    month = (date.strftime("%B") if name == "c1" else date.month() * 1.25).alias(name)
    result = fitproof.monitor(*(side.with_columns(month) for side in sides), **NUMBERS)
    assert [found.severity for found in result.findings if name in found.columns] == [severity]
    assert (result.details["periods"]["outside"][-1] > 0.5) == (severity == "warning")


def test_a_year_that_varies_from_row_to_row_is_an_ordinary_feature():
    sides = (
        side.with_columns(year=start + pl.col("id") % 30)
        for side, start in ((REFERENCE, 1990), (PRODUCTION, 2010))
    )
    (found,) = fitproof.monitor(*sides, **QUICK).findings
    assert (found.columns, found.severity) == (["year"], "warning")


def test_each_segment_has_its_own_observed_values():
    result = fitproof.monitor(REFERENCE, PRODUCTION, **QUICK, by=["shop", "group"])
    rows = result.estimates.filter(slice="shop = s1", basis="observed")
    parts = [REFERENCE.filter(shop="s1"), *PRODUCTION.filter(shop="s1").partition_by("period")]
    expected = [metrics.roc_auc_score(part["y"], part["score"]) for part in parts]
    assert rows["value"].to_list() == pytest.approx(expected)
    assert rows["rows"].to_list() == [len(part) for part in parts]
    assert not result.findings and "group = hard" in result.to_markdown()


@pytest.mark.parametrize("method", ["auto", "cbpe", "weighting"])
def test_estimates_of_segments_cover_without_labels(method):
    options = ROLES | {"method": method, "metric": "accuracy", "by": ["shop", "group"]}
    production = in_shops(classified(1, 15, 800))
    rows = fitproof.monitor(REFERENCE, production, **options, label_delay=99).estimates
    rows = rows.filter(pl.col("slice").is_not_null(), dataset="production")
    both = rows.filter(basis="estimated").join(rows.filter(basis="observed"), ["slice", "period"])
    assert len(both) == 90 and (both["high"] - both["low"]).median() < 0.16
    assert both.select(pl.col("value_right").is_between("low", "high").mean()).item() >= 0.9


def test_a_drop_in_one_small_segment_is_named():
    reference, production = in_shops(classified(0, 6, 4000), 20), classified(1, 4, 4000)
    production = spoilt(in_shops(production, 20), (pl.col("shop") == "s7") & (pl.col("period") > 1))
    result = fitproof.monitor(reference, production, **QUICK, by="shop")
    (found,) = result.findings
    assert (found.code, found.evidence["slices"]) == ("segment-drop", {"shop = s7": ["2", "3"]})
    assert result.verdict.tone == "bad" and "shop = s7" in result.verdict.headline


def test_unchanged_segments_are_quiet_however_small():
    for seed in range(4):
        sides = (in_shops(classified(seed + at, 6, 100), 12) for at in (10, 20))
        result = fitproof.monitor(*sides, **QUICK, by="shop", label_delay=seed % 2)
        assert not result.findings


def test_segments_may_come_and_go(tmp_path):
    production = PRODUCTION.with_columns(pl.col("shop").replace("s0", "s9")).drop("y")
    result = fitproof.monitor(REFERENCE, production, **QUICK, by="shop")
    assert result.estimates.filter(slice="shop = s0")["dataset"].to_list() == ["reference"]
    assert "new-category" in [found.code for found in result.findings] and result.to_html()
    fitproof.monitor(REFERENCE, PRODUCTION[:600], history=tmp_path, **QUICK, by="shop")
    result = fitproof.monitor(tmp_path, PRODUCTION[600:].drop("shop"))
    assert any('lacks "shop" of by=' in note for note in result.notes) and result.to_html()
    assert result.estimates.filter(slice="shop = s0", period="0")["rows"].to_list() == [150] * 2
    with pytest.raises(InputError, match='Weighting needs "shop"'):
        fitproof.monitor(REFERENCE, PRODUCTION.drop("shop"), **ROLES, method="weighting", by="shop")


def test_a_history_keeps_its_segments(tmp_path):
    fitproof.monitor(REFERENCE, PRODUCTION[:3600], history=tmp_path, **QUICK, by="shop")
    kept = fitproof.monitor(tmp_path, PRODUCTION[3600:]).estimates
    once = fitproof.monitor(REFERENCE, PRODUCTION, **QUICK, by="shop").estimates
    assert kept["slice"].equals(once["slice"])
    assert kept["value"].to_list() == pytest.approx(once["value"].to_list(), abs=5e-3)
    with pytest.raises(InputError, match="--by"):
        fitproof.monitor(tmp_path, PRODUCTION, by="group")


def test_an_undefined_metric_is_never_a_pass():
    production = PRODUCTION.filter((pl.col("period") < 5) | (pl.col("y") == 0))[:6020]
    result = fitproof.monitor(REFERENCE, production, **QUICK)
    assert "cannot be judged: ROC AUC is undefined in period 5" in result.verdict.headline
    assert "undefined" in result.to_html()


def test_a_change_of_one_period_long_ago_is_info():
    for period, severity in ((1, "info"), (4, "warning")):
        moved = PRODUCTION.with_columns(pl.col("b") + 99 * (pl.col("period") == period))
        (found,) = fitproof.monitor(REFERENCE, moved, **QUICK).findings
        assert found.severity == severity


def test_an_absent_column_is_not_taken_for_empty_cells():
    telling = pl.when((pl.col("y") == 0) | (pl.col("id") % 2 == 0)).then("b")
    options = ROLES | {"metric": "accuracy", "label_delay": 99}
    result = fitproof.monitor(REFERENCE.with_columns(telling), PRODUCTION.drop("b"), **options)
    rows = timeline(result, "accuracy")
    assert rows["value"].mean() == pytest.approx(rows["realised"].mean(), abs=0.02)


def test_parts_of_a_change_add_up_to_that_of_all_rows():
    reference, production = regressed(0, 5, 300), regressed(1, 3, 400)[:900]
    result = fitproof.monitor(reference, production, **REGRESSION)
    now, then = ((side["y"] - side["guess"]).abs().mean() for side in (production, reference))
    assert result.details["change"]["change"].sum() == pytest.approx(now - then)


def test_macro_averages_of_small_periods_allow_for_absent_classes():
    def sample(seed, periods, rows):
        random = np.random.default_rng(seed)
        logits = random.normal(0, 2, (periods * rows, 8)) - 7 * (np.arange(8) > 2)
        scores = pl.DataFrame(softmax(logits, axis=1), list("abcdefgh"))
        outcome = pl.Series(scores.columns)[(logits + random.gumbel(size=logits.shape)).argmax(1)]
        return scores.with_columns(y=outcome, period=pl.int_range(pl.len()) // rows)

    roles = {"target": "y", "class_scores": list("abcdefgh"), "method": "cbpe", "label_delay": 99}
    result = fitproof.monitor(sample(0, 4, 3000), sample(1, 300, 30), **roles, metric="f1_macro")
    rows = timeline(result, "f1_macro")
    assert rows["value"].mean() == pytest.approx(rows["realised"].mean(), abs=0.04)
    assert rows.select(pl.col("realised").is_between("low", "high").mean()).item() >= 0.9


def test_the_first_labels_of_the_latest_period_need_not_be_like_the_rest():
    arrived = (pl.col("period") < 5) | (pl.col("b") > 0)
    (found,) = fitproof.monitor(
        REFERENCE, PRODUCTION.with_columns(pl.when(arrived).then("y")), **QUICK
    ).findings
    assert (found.code, found.severity) == ("unrepresentative-labels", "info")
