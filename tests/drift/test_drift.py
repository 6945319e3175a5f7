import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon
from sklearn.linear_model import LogisticRegression

import fitproof
from fitproof.data.features.bins import bin_column
from fitproof.drift.columns import Column
from fitproof.drift.histograms import Counting, as_reference, total
from fitproof.drift.shifts import find_shifts
from fitproof.drift.variation import allowance, dealt, excess_variance
from fitproof.stats.rows import Groups
from tests.monitored import ROLES, alerts, classified, wide

REFERENCE, PRODUCTION = classified(0, 6, 1000), classified(1, 6, 1000)
B, LATER = pl.col("b"), pl.col("period") >= 3
SOME = LATER & (pl.col("id") % 10 == 0)


def watch(production, reference=REFERENCE, **options):
    return fitproof.monitor(
        reference, production, **ROLES, method="cbpe", metric="roc_auc", **options
    )


def changed(column, where, value):
    return PRODUCTION.with_columns(pl.when(where).then(value).otherwise(column).alias(column))


@pytest.mark.parametrize(
    ("production", "code", "column", "words"),
    [
        (changed("b", SOME, 50.0), "out-of-range", "b", "in 10% of rows (as far as 50)"),
        (changed("b", SOME, None), "missing-values", "b", "empty in 10% of rows, against 0%"),
        (changed("b", SOME, pl.lit("12 kg")), "changed-type", "b", '"12 kg" in 10% of rows'),
        (changed("b", LATER, B + 0.4), "drift", "b", "runs higher: it averages 0.37"),
        (changed("b", LATER, B + 1.5), "drift", "b", "runs higher: it averages 1.47"),
        (changed("b", LATER, B / 2), "drift", "b", "standard deviation is 0.49"),
        (changed("b", SOME, 0.01), "drift", "b", "is 0.01 in 10% of rows"),
        (changed("group", SOME, pl.lit("new")), "new-category", "group", '"new", in 10% of rows'),
        (changed("group", LATER, pl.lit("easy")), "vanished-category", "group", '"hard" in 0%'),
        (changed("b", LATER, (B + pl.col("a")) / 2**0.5), "joint-drift", "b", "no longer go"),
        (
            PRODUCTION.filter(~LATER | (pl.col("id") % 3 == 0)),
            "volume-change",
            None,
            "against 1,000",
        ),
    ],
)
def test_a_lasting_fault_is_one_alert_in_its_own_units(production, code, column, words):
    (found,) = watch(production.drop("y")).findings
    assert (found.code, found.period) == (code, "3")
    assert found.message.startswith("Since period 3") and words in found.message
    assert column is None or column in found.columns
    assert found.evidence["periods"] == ["3", "4", "5"]


@pytest.mark.parametrize(
    ("production", "code"),
    [
        (PRODUCTION.drop("b"), "missing-column"),
        (PRODUCTION.with_columns(B.cast(pl.String)), "changed-type"),
        (PRODUCTION.with_columns(group=pl.lit(1.5)), "changed-type"),
        (changed("score", LATER, 0.5), "anomalous-predictions"),
        (changed("score", LATER, pl.col("score") ** 1.5), "prediction-drift"),
        (classified(1, 6, 1000, drift=2), "target-drift"),
    ],
)
def test_other_faults(production, code):
    result = watch(production)
    assert [found.code for found in result.findings].count(code) == 1
    assert next(check.status for check in result.checks if check.code == code) == "flagged"


def test_unchanged_data_is_quiet_and_a_small_shift_is_named():
    assert sum(bool(alerts(seed, 500, method="cbpe")) for seed in range(10)) <= 1
    for seed in range(4):
        (found,) = alerts(seed, 2000, 1, shift=0.3, method="cbpe")
        assert found.columns == ["x0"]


def test_a_significant_change_that_is_too_small_to_matter_is_quiet():
    production = classified(1, 1, 60_000).with_columns(B + 0.06)
    result = watch(production, classified(0, 3, 60_000))
    assert result.details["columns"].filter(column="b")["p"][0] < 1e-9
    assert not result.findings


def test_what_the_reference_does_from_period_to_period_is_usual():
    def wandering(frame, seed):
        return frame.with_columns(
            B + np.random.default_rng(seed).normal(0, 0.4, 6)[frame["period"]]
        )

    production = wandering(PRODUCTION, 1)
    assert "drift" in [found.code for found in watch(production).findings]
    assert not watch(production, wandering(REFERENCE, 0)).findings


def test_alerts_are_ranked_by_their_effect_on_performance():
    production = classified(1, 3, 1000, hard=0.5).with_columns(B + 1).drop("y")
    first, *others = [f for f in watch(production).findings if f.code == "drift"]
    assert first.columns == ["group"] and others[0].evidence["size"] > first.evidence["size"]
    assert first.evidence["effect"] == pytest.approx(-0.1, abs=0.03)


def test_ids_and_a_change_of_storage_are_no_drift():
    def stored(frame, number):
        return frame.with_columns(
            token=pl.format("t{}", "id"), price=(B * 3).round().mul(0.1).cast(number), constant=1
        )

    result = watch(stored(PRODUCTION, pl.Float32), stored(REFERENCE, pl.Float64))
    assert not result.findings
    assert any("Not watched" in note and '"token"' in note for note in result.notes)


def test_codes_are_categories_unless_the_user_says_otherwise():
    reference = REFERENCE.with_columns(kind=pl.col("id") % 4)
    production = PRODUCTION.with_columns(kind=pl.when(SOME).then(9).otherwise(pl.col("id") % 4))
    assert watch(production, reference).findings[0].code == "new-category"
    assert watch(production, reference, continuous="kind").findings[0].code == "out-of-range"


def test_counts_equal_repeated_rows():
    def counted(frame):
        return frame.drop("id").with_columns(n=1 + (B > 0).cast(int))

    def repeated(frame):
        return frame.select(pl.all().repeat_by("n").explode()).drop("n")

    sides = counted(changed("b", LATER, B + 0.4)), counted(REFERENCE)
    one = watch(*sides, count="n").details["columns"].filter(column="group")
    other = watch(*map(repeated, sides)).details["columns"].filter(column="group")
    assert one["chi_square"].to_numpy() == pytest.approx(other["chi_square"].to_numpy())


def test_distances_agree_with_scipy():
    production = classified(1, 1, 3000, shift=0.3, hard=0.3)
    cells = watch(production).details["columns"]
    counts = np.array(
        [f["group"].value_counts().sort("group")["count"] for f in (REFERENCE, production)]
    )
    group, number = (
        cells.row(by_predicate=pl.col("column") == c, named=True) for c in ("group", "a")
    )
    assert group["chi_square"] == pytest.approx(stats.chi2_contingency(counts, correction=False)[0])
    assert group["jensen_shannon"] == pytest.approx(jensenshannon(*counts, base=2))
    assert group["kl"] == pytest.approx(stats.entropy(counts[1], counts[0]), rel=0.01)
    assert number["ks"] == pytest.approx(
        stats.ks_2samp(REFERENCE["a"], production["a"])[0], abs=0.01
    )


def test_psi_is_taken_over_deciles_so_small_periods_stay_under_the_customary_limit():
    cells = watch(classified(1, 30, 150)).details["columns"].filter(column="b")
    assert cells["psi"].mean() == pytest.approx(9 / 150, abs=0.02)  # chi-square over rows


def in_shops(frame, seed, takeover=0.0):
    random = np.random.default_rng(seed)
    shop = np.where(random.random(len(frame)) < takeover, 7, random.integers(0, 1500, len(frame)))
    return frame.with_columns(shop=pl.Series([f"shop {at}" for at in shop]))


def test_thousands_of_categories_are_quiet_until_one_takes_over():
    for seed in range(5):
        assert not watch(in_shops(PRODUCTION, seed), in_shops(REFERENCE, 10 + seed)).findings
    (found,) = watch(in_shops(PRODUCTION, 0, 0.3), in_shops(REFERENCE, 10)).findings
    assert found.severity == "warning" and '"shop" is "shop 7" in 30% of rows' in found.message


def compare_column(old, new):
    column = Column.fit(old, bin_column(old), "feature", False)
    _, usual = as_reference(Counting(dealt(np.arange(len(old)))), column, old)
    _, seen = Counting(Groups.whole(len(new))).histograms(column, new)
    return find_shifts([column], [total(usual)], seen, 0.05)[0].change()


def test_two_samples_of_a_column():
    random = np.random.default_rng(0)
    pairs = [(wide(random, 1, 600), wide(random, 1, 300)) for _ in range(8)]
    changes = [
        compare_column(old[f"x{at}"], new[f"x{at}"]) for old, new in pairs for at in range(20)
    ]
    assert np.mean([change.test.p < 0.05 for change in changes]) <= 0.07
    found = compare_column(REFERENCE["b"], PRODUCTION["b"] + 0.3)
    assert found.flagged and found.test.p < 1e-9 and found.size == pytest.approx(0.3, abs=0.06)
    assert found.sentence.startswith('"b" runs higher')


def test_the_false_alarm_rate_is_never_overspent():
    assert 0.99 < allowance(100_000).sum() <= 1


def test_variation_between_periods_is_told_from_noise():
    random = np.random.default_rng(0)
    noise = random.uniform(0.5, 2, (5000, 1))
    values = random.normal(0, np.sqrt(noise + np.array([0, 3])))
    assert excess_variance(values, noise) == pytest.approx([0, 3], abs=0.2)


def test_related_columns_share_an_alert_and_a_column_has_only_one():
    def twinned(frame):
        return frame.with_columns(c=B + 0.3 * (pl.col("id") * 0.7).sin())

    (found,) = watch(twinned(changed("b", LATER, B * 2 + 2)), twinned(REFERENCE)).findings
    assert sorted(found.columns) == ["b", "c"] and found.evidence["also"]


def test_a_few_rows_just_out_of_range_are_info_but_a_placeholder_is_an_alert():
    few = LATER & (pl.col("id") % 33 == 0)
    for value, severity in ((REFERENCE["b"].max() + 0.1, "info"), (-999.0, "warning")):
        result = watch(changed("b", few, value), fail_on_alert=True)
        assert [(f.code, f.severity) for f in result.findings] == [("out-of-range", severity)]
        assert result.exit_status == (severity == "warning")


def test_an_effect_is_claimed_only_for_a_column_that_has_one():
    production = classified(1, 3, 1000, hard=0.5).with_columns(B + 1).drop("y")
    drifts = [found for found in watch(production).findings if found.code == "drift"]
    claims = {found.columns[0]: "would move" in found.message for found in drifts}
    assert claims == {"group": True, "b": False}


def test_a_column_that_the_model_does_not_read_raises_no_alert():
    model = LogisticRegression().fit(REFERENCE.select("a"), REFERENCE["y"])
    sides = REFERENCE.drop("score"), PRODUCTION.drop("score").with_columns(B + 9)
    result = fitproof.monitor(*sides, target="y", model=model, method="cbpe")
    assert [(f.columns, f.severity) for f in result.findings] == [(["b"], "info")]
    assert result.details["periods"]["outside"].max() < 0.01


def test_columns_that_share_a_season_are_no_joint_shift():
    def seasonal(frame):
        season = 3 * (pl.col("period") % 2)
        return frame.with_columns(B + season, c=(pl.col("id") * 0.7).sin() + season)

    assert not watch(seasonal(PRODUCTION), seasonal(REFERENCE)).findings


@pytest.mark.parametrize("value", [pl.time(8, 30), pl.date(2026, 1, 5)])
@pytest.mark.parametrize("column", ["b", "group"])
def test_a_column_that_turns_into_times_is_named(column, value):
    result = watch(PRODUCTION.with_columns(value.alias(column)))
    assert result.findings[0].columns == [column]
