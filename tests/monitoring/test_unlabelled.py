"""Estimates without labels, against truths that are known by simulation."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

import fitproof
from tests.monitored import REGRESSION, ROLES, classified, regressed, timeline

REFERENCE = classified(0, 5, 3000)
HARDER = classified(1, 1, 20_000, hard=0.6)
NEVER = {"label_delay": 1000}


def miss(reference, production, metric, roles=ROLES, **options):
    result = fitproof.monitor(reference, production, **roles, metric=metric, **NEVER, **options)
    row = timeline(result, metric).row(0, named=True)
    return row["value"] - row["realised"]


def is_hard(frame):
    return frame["group"] == "hard"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "weighting"},
        {"method": "weighting", "by": "group"},
        {"method": "weighting", "weigh_by": "density"},
        {"method": "mandoline", "slice": ["\"group\" ~ '^ha'", "b > 0", "score > 0.9"]},
        {"method": "mandoline", "slice": [is_hard]},
        {"method": "mandoline", "slice": ["tests.monitoring.test_unlabelled:is_hard"]},
    ],
)
def test_methods_that_see_features_follow_a_shift_that_scores_hide(options):
    assert abs(miss(REFERENCE, HARDER, "accuracy", **options)) < 0.02


def test_cbpe_follows_the_scores_and_only_them():
    assert miss(REFERENCE, HARDER, "accuracy", method="cbpe") > 0.08
    for metric in ("roc_auc", "f1", "log_loss", "average_precision", "calibration_error"):
        assert abs(miss(REFERENCE, classified(1, 1, 20_000, shift=1), metric, method="cbpe")) < 0.02


def test_cbpe_leaves_calibrated_scores_nearly_alone():
    reference, production = classified(0, 5, 400, hard=0), classified(1, 1, 2000, 0.5, hard=0)
    result = fitproof.monitor(reference, production.drop("y"), **ROLES, method="cbpe")
    score = production["score"].to_numpy()
    both = np.repeat([0, 1], len(score)), np.tile(score, 2)
    trusting = metrics.roc_auc_score(*both, sample_weight=np.append(1 - score, score))
    assert timeline(result, "roc_auc")["value"][0] == pytest.approx(trusting, abs=0.005)


@pytest.mark.parametrize("score", [pl.col("score").pow(4), pl.col("a") * 100])
def test_distorted_and_merely_ranking_scores_are_calibrated(score):
    sides = (frame.with_columns(score=score) for frame in (REFERENCE, classified(1, 1, 20_000, 1)))
    assert abs(miss(*sides, "roc_auc", method="cbpe")) < 0.015


def test_labels_without_scores():
    sides = (f.with_columns(score=pl.col("score") > 0.5) for f in (REFERENCE, HARDER))
    roles = {"target": "y", "prediction": "score", "period": "period"}
    assert abs(miss(*sides, "accuracy", roles)) < 0.02


@pytest.mark.parametrize(("classes", "method"), [(3, "cbpe"), (3, "auto"), (12, "cbpe")])
def test_several_classes(classes, method):
    def sample(seed, rows, sharpness):
        random = np.random.default_rng(seed)
        logits = random.normal(0, sharpness, (rows, classes))
        scores = pl.DataFrame(softmax(1.3 * logits, axis=1), [f"p_c{k}" for k in range(classes)])
        outcome = (logits + random.gumbel(size=logits.shape)).argmax(1)
        return scores.with_columns(y=pl.Series([f"c{k}" for k in outcome]), period=0)

    roles = {"target": "y", "class_scores": [f"p_c{k}" for k in range(classes)], "period": "period"}
    for metric in ("f1_macro", "roc_auc_macro"):
        found = miss(sample(0, 5000, 1.8), sample(1, 8000, 1.3), metric, roles, method=method)
        assert abs(found) < 0.03


@pytest.mark.parametrize("method", ["dle", "auto"])
def test_regression(method):
    names = ["mae", "rmse", "r2", "median_ae", "within_10pct", "mape"]
    reference, production = regressed(0, 5, 2000), regressed(1, 1, 20_000, shift=1)
    result = fitproof.monitor(reference, production, **REGRESSION, method=method, metric=names)
    for name in names:
        row = timeline(result, name).row(0, named=True)
        usual = result.estimates.filter(dataset="reference", metric=name)["value"][0]
        assert abs(row["value"] - row["realised"]) < 0.25 * abs(usual - row["realised"])


def test_noise_correction_recovers_what_noisy_slices_lose():
    def noisy(frame):
        wrong = np.random.default_rng(len(frame)).random(len(frame)) < 0.2
        return frame.with_columns(guess=is_hard(frame) ^ pl.Series(wrong))

    sides, how = (noisy(REFERENCE), noisy(HARDER)), {"method": "mandoline", "slice": "guess"}
    assert miss(*sides, "accuracy", **how) > 0.06
    assert abs(miss(*sides, "accuracy", **how, slice_noise=0.2)) < 0.025


def test_weighting_is_the_mean_of_segments_and_reports_what_it_cannot_reach():
    production = HARDER.with_columns(
        pl.when(pl.col("id") % 5 > 0).then("group").otherwise(pl.lit("odd"))
    )
    result = fitproof.monitor(
        REFERENCE, production.drop("y"), **ROLES, method="weighting", by="group", metric="accuracy"
    )
    right = REFERENCE.group_by("group").agg(right=((pl.col("score") >= 0.5) == pl.col("y")).mean())
    expected = production.join(right, "group")["right"].mean()
    assert timeline(result, "accuracy")["value"][0] == pytest.approx(expected, abs=1e-4)
    period = result.details["periods"].row(0, named=True)
    assert (period["unmatched"], period["outside"]) == pytest.approx((0.2, 0.2), abs=1e-3)
    assert period["effective_rows"] == pytest.approx(15_000 / 2, rel=0.06)
    assert "unseen-segment" in [found.code for found in result.findings]


def test_the_users_own_metric():
    own = fitproof.metric(lambda y, called: (y == called).mean(), better="higher", name="hits")
    result = fitproof.monitor(REFERENCE, HARDER, **ROLES, metric=own, **NEVER)
    row = timeline(result, "hits").row(0, named=True)
    assert row["low"] < row["realised"] < row["high"] < row["low"] + 0.05


def test_a_feature_that_gives_the_outcome_away_or_goes_missing_does_no_harm():
    reference = REFERENCE.with_columns(refunded=pl.col("y") * 30.5)
    assert abs(miss(reference, HARDER.with_columns(refunded=0.0), "accuracy")) < 0.02
    assert abs(miss(REFERENCE, classified(1, 1, 20_000).drop("group"), "accuracy")) < 0.02


def covered(rows):
    return rows.select(pl.col("realised").is_between("low", "high")).to_series().to_list()


@pytest.mark.parametrize("method", ["auto", "weighting"])
def test_intervals_cover_under_covariate_shift_and_are_not_padded(method):
    hits = []
    for seed in range(4):
        shifts = np.linspace(-0.6, 0.6, 4)
        parts = [classified(10 * seed + at, 5, 400, s, 0.3) for at, s in enumerate(shifts, 1)]
        production = pl.concat(parts).with_columns(period=pl.int_range(pl.len()) // 400)
        names = ["roc_auc", "f1", "log_loss"]
        options = {
            "method": method,
            "metric": names,
            "weigh_by": {"weighting": "density"}.get(method),
        }
        result = fitproof.monitor(
            classified(seed + 50, 6, 800), production, **ROLES, **NEVER, **options
        )
        hits += [hit for name in names for hit in covered(timeline(result, name))]
    assert 0.92 <= np.mean(hits) <= 0.995


def moving(seed, shifts, rows=800, **options):
    """A period for each of the `shifts`."""
    parts = [classified(100 * seed + at, 1, rows, s, **options) for at, s in enumerate(shifts)]
    return pl.concat(parts).with_columns(period=pl.int_range(pl.len()) // rows)


def relabelled(frame, logit):
    chance = expit(frame.select(logit).to_series().to_numpy())
    return frame.with_columns(y=np.random.default_rng(len(frame)).binomial(1, chance))


def test_intervals_allow_for_slow_drift_where_the_reference_changes_with_time():
    hits = []
    for seed in range(4):
        stream = moving(seed, np.linspace(-0.3, 1, 24), hard=0)
        stream = relabelled(stream, pl.col("a") * (2 - pl.col("period") / 30))
        sides = stream.filter(pl.col("period") < 6), stream.filter(pl.col("period") >= 6)
        rows = timeline(fitproof.monitor(*sides, **ROLES, **NEVER, metric="accuracy"), "accuracy")
        width = rows["high"] - rows["low"]
        assert 1.5 * width[0] < width[-1] < 0.35
        hits += covered(rows)
    assert np.mean(hits) >= 0.9


@pytest.mark.parametrize("real", [True, False])
def test_swings_are_followed_only_if_they_came_true_in_the_reference(real):
    def stream(seed, spreads):
        frame = moving(seed, np.zeros(len(spreads)), 2000, hard=0)
        logit = 2 * pl.col("a") * pl.Series(np.array(spreads)[frame["period"]])
        frame = relabelled(frame, logit if real else 2 * pl.col("a"))
        return frame.select("period", "y", score=1 / (1 + (-logit).exp()))

    sides = stream(0, [0.5, 2, 1, 2, 0.5, 1]), stream(1, [0.4, 2.5, 0.5, 2])
    result = fitproof.monitor(*sides, **ROLES, **NEVER, method="cbpe", metric="roc_auc")
    rows = timeline(result, "roc_auc")
    assert (rows["value"] - rows["realised"]).abs().max() < 0.03


FAR = moving(1, [0, 3, 3, 3])
NEW_VALUES = moving(1, [0, 0.6, 0.6, 0.6]).with_columns(pl.col("b") + 99 * pl.col("period"))


@pytest.mark.parametrize(("production", "reason"), [(FAR, "few"), (NEW_VALUES, "never had")])
def test_a_guess_gets_a_reason_for_a_number_until_labels_come(production, reason):
    options = ROLES | {"metric": ["roc_auc", "selection_rate"]}
    result = fitproof.monitor(REFERENCE, production.drop("y"), **options)
    rows = timeline(result, "roc_auc")
    assert rows["value"].is_null().to_list() == [False, True, True, True]
    assert reason in rows["note"][-1] and reason in result.verdict.sentences[1]
    assert timeline(result, "selection_rate")["value"].null_count() == 0
    late = timeline(fitproof.monitor(REFERENCE, production, **options, label_delay=1), "roc_auc")
    assert late["value"].is_null().to_list() == [False, True, False, False]


@pytest.mark.parametrize("far", [2, 3])
def test_a_guess_among_good_labelled_periods_is_no_pass(far):
    production = moving(1, 3 * (np.arange(4) == far))
    production = production.with_columns(pl.when(pl.col("period") != far).then("y"))
    result = fitproof.monitor(REFERENCE, production, **ROLES, by="group")
    assert result.verdict.tone != "good"
    assert {c.status for c in result.checks if c.code.endswith("-drop")} == {"skipped"}


def test_new_values_that_leave_the_predictions_alone_and_small_periods_keep_their_estimates():
    production = classified(1, 100, 15).with_columns(b=99.0).drop("y")
    result = fitproof.monitor(REFERENCE, production, **ROLES, method="cbpe", metric="accuracy")
    assert timeline(result, "accuracy")["value"].null_count() <= 10


def test_a_single_row_has_no_estimated_auc():
    result = fitproof.monitor(REFERENCE, classified(1, 2, 1).drop("y"), **ROLES, method="cbpe")
    assert timeline(result, "roc_auc")["value"].null_count() == 2


@pytest.mark.parametrize("method", ["auto", "weighting"])
def test_the_selection_rate_is_known_without_labels(method):
    production, names = moving(2, [0.5, 1]), ["roc_auc", "selection_rate"]
    result = fitproof.monitor(
        moving(1, [0, 0.3, -0.3, 0]), production.drop("y"), **ROLES, method=method, metric=names
    )
    flagged = production.group_by("period", maintain_order=True).agg(
        (pl.col("score") >= 0.5).mean()
    )
    for end in ("low", "value", "high"):
        assert list(timeline(result, "selection_rate")[end]) == pytest.approx(flagged["score"])


@pytest.mark.parametrize(
    "draw",
    [
        lambda random, mean: random.poisson(mean),
        lambda random, mean: random.gamma(2, mean / 2),
        lambda random, mean: random.gamma(random.poisson(mean / 5), 5),
    ],
    ids=["counts", "amounts", "mostly zeros"],
)
def test_deviances_and_actual_to_expected_are_estimated(draw):
    def sample(seed, periods, shift):
        random = np.random.default_rng(seed)
        mean = np.exp(random.normal(shift, 0.7, periods * 1000))
        period = np.arange(len(mean)) // 1000
        return pl.DataFrame({"period": period, "guess": mean, "y": draw(random, mean) * 1.0})

    names, runs = ["poisson_deviance", "tweedie_deviance", "actual_to_expected"], []
    for seed in range(5):
        sides = sample(seed, 8, 0), sample(seed + 10, 8, 0.4)
        runs.append(fitproof.monitor(*sides, **REGRESSION, **NEVER, metric=names))
    for name in names:
        rows = pl.concat(timeline(result, name) for result in runs)
        assert rows["value"].mean() == pytest.approx(rows["realised"].mean(), rel=0.07)
        assert np.mean(covered(rows)) >= 0.85


def test_late_labels_correct_estimates_under_concept_drift():
    production = classified(1, 40, 500, drift=np.linspace(0, 2.5, 40))
    blind, late = (
        timeline(
            fitproof.monitor(REFERENCE, production, **ROLES, method="cbpe", label_delay=delay),
            "recall",
        )
        for delay in (1000, 2)
    )
    errors = [(rows["value"] - rows["realised"]).abs().mean() for rows in (blind, late)]
    assert errors[1] < errors[0] / 3
    assert np.mean(covered(late)) >= 0.9 > 0.5 > np.mean(covered(blind))


def test_a_loss_that_keeps_growing_is_followed_within_positive_intervals():
    production = regressed(1, 25, 200)
    factor = np.exp(np.random.default_rng(0).normal(0.12, 0.2, 25).cumsum())[production["period"]]
    guess = pl.col("guess")
    production = production.with_columns(y=guess + (pl.col("y") - guess) * factor)
    rows = timeline(fitproof.monitor(regressed(0, 6, 200), production, **REGRESSION), "mae")
    error = (rows["value"] - rows["realised"]).abs()[1:].mean()
    assert error < 1.1 * rows["realised"].diff().abs().mean()
    assert np.mean(covered(rows)) >= 0.88 and rows["low"].min() > 0


def test_a_replayed_estimate_has_seen_nothing_later():
    production = classified(1, 6, 500)
    spoilt = production.with_columns(y=(pl.col("y") + (pl.col("period") >= 3)) % 2)
    first, second = (
        timeline(fitproof.monitor(REFERENCE, frame, **ROLES, method="cbpe", label_delay=2), "f1")
        for frame in (production, spoilt)
    )
    ends = ["value", "low", "high"]
    assert first[:5].select(ends).equals(second[:5].select(ends))
    assert first["value"][5] > second["value"][5]


@pytest.mark.parametrize("drift", [0, 1.5])
def test_a_small_labelled_sample_is_combined_with_the_estimate(drift):
    production = classified(1, 30, 1000, drift=drift * np.random.default_rng(0).normal(size=30))
    sampled = production.with_columns(pl.when(pl.col("id") % 10 == 0).then("y"))
    options = ROLES | {"method": "cbpe", "metric": "accuracy"}
    result = fitproof.monitor(REFERENCE, sampled, **options)
    rows = timeline(result, "accuracy").rename({"realised": "sample"})
    whole = timeline(fitproof.monitor(REFERENCE, production, **options, **NEVER), "accuracy")
    rows = rows.with_columns(realised=whole["realised"], blind=whole["value"])
    error = {c: (rows[c] - rows["realised"]).abs().mean() for c in ("value", "sample", "blind")}
    assert error["value"] < (0.7 * error["blind"] if drift else 0.5 * error["sample"])
    assert np.mean(covered(rows)) >= 0.86
    assert "unrepresentative-labels" not in [found.code for found in result.findings]


def test_labelled_rows_that_are_not_like_the_others_are_noticed_and_do_not_mislead():
    production = classified(1, 3, 3000)
    chosen = production.with_columns(pl.when(pl.col("group") == "hard").then("y"))
    result = fitproof.monitor(REFERENCE, chosen, **ROLES, method="cbpe", metric="accuracy")
    (found,) = result.findings
    assert found.code == "unrepresentative-labels" and '"group"' in found.message
    truth = ((production["score"] >= 0.5) == production["y"]).mean()
    assert timeline(result, "accuracy")["value"].mean() == pytest.approx(truth, abs=0.05)


@pytest.mark.parametrize("source", ["mix", "relation", "new_regions"])
def test_a_drop_is_put_down_to_its_source(source):
    production = classified(1, 3, 3000, hard=0.6 if source == "mix" else 0.2)
    broken = pl.col("id") % 3 == 0
    if source != "mix":
        production = production.with_columns(
            y=pl.when(broken).then(pl.col("id") % 2).otherwise("y")
        )
    if source == "new_regions":
        production = production.with_columns(b=pl.when(broken).then(99.0).otherwise("b"))
    result = fitproof.monitor(REFERENCE, production, **ROLES, metric="accuracy")
    drop = next(found.evidence for found in result.findings if found.code == "performance-drop")
    change = drop["production"] - drop["reference"]
    assert result.verdict.tone == "bad" and change < -0.05
    assert drop[source] == pytest.approx(change, abs=0.02)
    assert drop["mix"] + drop["relation"] + drop["new_regions"] == pytest.approx(change)


def test_a_decline_is_told_from_a_steady_low():
    def codes(noise):
        production = classified(1, 12, 2000)
        random = np.random.default_rng(0)
        flipped = pl.Series(random.random(len(production)) < noise[production["period"]])
        production = production.with_columns(y=(pl.col("y") + flipped) % 2)
        result = fitproof.monitor(REFERENCE, production, **ROLES, method="cbpe", metric="roc_auc")
        return {found.code for found in result.findings if found.severity != "info"}

    assert codes(np.full(12, 0.1)) == {"performance-drop"}
    assert codes(np.linspace(0, 0.2, 12)) == {"performance-drop", "declining"}


def test_weights_shape_the_estimate():
    production = classified(1, 1, 20_000).with_columns(w=1 + 5 * (pl.col("group") == "hard"))
    reference = REFERENCE.with_columns(w=expit(REFERENCE["b"]))
    assert abs(miss(reference, production, "accuracy", weight="w")) < 0.02
