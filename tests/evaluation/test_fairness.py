"""Gaps between protected groups, in every command."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats.contingency import association, crosstab
from sklearn.metrics import confusion_matrix

import fitproof
from fitproof.errors import InputError

ROLES = {"target": "repaid", "score": "score", "protected": "race"}
B_TO_A = {"slice": "race = B", "against": "race = A"}
RULE = "selection_rate_ratio >= 0.8 for each race"


def loans(rows=4000, shift=0.0, seed=0, shares=(0.7, 0.3)):
    """A calibrated score. A `shift` of 1.3 approves about 89% of group A and 65% of group B."""
    random = np.random.default_rng(seed)
    race = random.choice(list("ABCD")[: len(shares)], rows, p=shares)
    score = expit(random.normal(1.85, 1.5, rows) - shift * (race == "B"))
    columns = {"race": race, "sex": random.choice(["F", "M"], rows, p=[0.4, 0.6]), "score": score}
    return pl.DataFrame(columns | {"repaid": 1 * (random.random(rows) < score)})


def decided(**approved_of):
    """Exact counts of approvals, by group."""
    race = [name for name, (_, rows) in approved_of.items() for _ in range(rows)]
    said = [int(at < yes) for yes, rows in approved_of.values() for at in range(rows)]
    return {"target": said, "prediction": said, "protected": {"race": race}}


def warned(result, code="disparity"):
    return [f for f in result.findings if f.code == code and f.severity != "info"]


def status(result, code="disparity"):
    return next(check.status for check in result.checks if check.code == code)


def test_rates_gaps_and_ratios_match_scikit_learn_with_weights():
    data = loans(shift=1.3).with_columns(w=np.random.default_rng(1).random(4000))
    result, rates = fitproof.measure(data, **ROLES, weight="w"), {}
    for (race,), rows in data.group_by("race"):
        matrix = confusion_matrix(rows["repaid"], rows["score"] >= 0.5, sample_weight=rows["w"])
        tn, fp, fn, tp = matrix.ravel()
        rates[race] = {
            "selection_rate": (tp + fp) / matrix.sum(),
            "false_positive_rate": fp / (fp + tn),
            "false_negative_rate": fn / (fn + tp),
            "precision": tp / (tp + fp),
            "actual_to_expected": (tp + fn) / rows["w"].dot(rows["score"]),
        }
    for name, b in rates["B"].items():
        a = rates["A"][name]
        assert result.estimate(name, slice="race = B").value == pytest.approx(b)
        assert result.estimate(name, **B_TO_A).value == pytest.approx(b - a)
        assert result.estimate(f"{name}_ratio", **B_TO_A).value == pytest.approx(b / a)


@pytest.mark.parametrize(
    ("b", "a", "ends"),
    [((56, 70), (48, 80), (0.0524, 0.3339)), ((5, 56), (0, 29), (-0.0381, 0.1926))],
)
def test_the_interval_of_a_gap_is_that_of_newcombe_1998(b, a, ends):
    result = fitproof.measure(**decided(A=a, B=b), reference_group="A")
    gap = result.estimate("selection_rate", **B_TO_A)
    assert (gap.low, gap.high) == pytest.approx(ends, abs=1e-4)


@pytest.mark.parametrize("clustered", [False, True])
def test_intervals_of_gaps_and_ratios_cover_the_truth(clustered):
    random, hits = np.random.default_rng(0), []
    for _ in range(12):
        group = np.repeat(np.arange(21), 300)
        unit = np.arange(len(group)) // (6 if clustered else 1)
        chance = np.where(group == 0, 0.6, 0.4) + random.uniform(-0.35, 0.35, len(unit))[unit]
        said = 1 * (random.random(len(group)) < chance)
        roles = {"target": said, "prediction": said, "unit": unit if clustered else "none"}
        table = fitproof.measure(
            **roles, protected={"g": group}, reference_group=0, metric="selection_rate"
        ).estimates.filter(against="g = 0")
        for name, truth in {"selection_rate": -0.2, "selection_rate_ratio": 2 / 3}.items():
            hits += [
                low <= truth <= high
                for low, high in table.filter(metric=name)["low", "high"].rows()
            ]
    assert len(hits) == 480
    assert 0.9 <= np.mean(hits) <= 0.99


def test_unequal_approval_is_not_green_and_breaks_the_four_fifths_rule():
    result = fitproof.evaluate(loans(shift=1.3), **ROLES, favourable=1)
    assert result.verdict.tone != "good"
    assert warned(result)[0].evidence["slice"] == "race = B"
    assert "breaks the four-fifths rule at a threshold of 0.5:" in " ".join(
        result.verdict.sentences
    )
    assert "Fairness" in result.to_markdown()


def test_equal_groups_pass_without_being_called_fair():
    result = fitproof.evaluate(loans(), **ROLES, favourable=1)
    assert (status(result), result.verdict.tone) == ("passed", "good")
    assert any("does not make a model fair" in each for each in result.verdict.sentences)


def test_shuffled_groups_raise_no_disparity():
    data, random = loans(1500, 1.3, shares=(0.6, 0.3, 0.08, 0.02)), np.random.default_rng(0)
    shuffled = (
        data.with_columns(race=random.permutation(data["race"].to_list())) for _ in range(25)
    )
    runs = (fitproof.measure(rows, **ROLES, metric="accuracy") for rows in shuffled)
    assert sum(bool(warned(run)) for run in runs) <= 1


def test_a_sure_gap_that_is_small_is_no_disparity():
    result = fitproof.measure(**decided(A=(26_000, 50_000), B=(20_000, 40_000)))
    assert result.estimate("selection_rate", **B_TO_A).below(0)
    assert status(result) == "passed"


def test_two_groups_either_side_of_the_reference_are_compared():
    result = fitproof.measure(**decided(A=(5000, 10_000), B=(2300, 5000), C=(2700, 5000)))
    assert [(f.evidence["slice"], f.evidence["against"]) for f in warned(result)] == [
        ("race = B", "race = C")
    ]


@pytest.mark.parametrize("others", [{"B": (6, 12)}, {}])
def test_a_small_group_or_a_single_one_is_no_pass(others):
    result = fitproof.measure(**decided(A=(500, 1000), **others))
    assert warned(result, "groups-not-judged")[0].evidence["slices"] == [
        f"race = {x}" for x in others
    ]
    assert status(result) == "skipped"


def test_scores_without_decisions_are_no_pass():
    result = fitproof.evaluate(loans().with_columns(pl.col("score") * 100), **ROLES)
    assert "threshold" in warned(result, "groups-not-judged")[0].advice


def test_columns_are_crossed_and_a_gap_in_the_crossing_alone_is_found():
    unlike = (pl.col("race") == "B") != (pl.col("sex") == "F")
    data = loans(shares=(0.5, 0.5)).with_columns(sex=np.tile(["F", "M"], 2000))
    data = data.with_columns(score=pl.when(unlike).then(pl.col("score") ** 3).otherwise("score"))
    roles = ROLES | {"protected": ["race", "sex"], "reference_group": ["B", "sex=F"]}
    result = fitproof.measure(data, **roles)
    assert [finding.columns for finding in warned(result)] == [["race & sex"]]
    scope = {"slice": "race & sex = A & F", "against": "race & sex = B & F"}
    assert result.estimate("selection_rate", **scope).below(0)


def test_numbers_are_compared_on_error_and_bias():
    random, race = np.random.default_rng(0), np.repeat(["A", "B"], [2000, 1000])
    price = random.normal(100, 20, 3000)
    guess = price + random.normal(0, 5, 3000) - 2 * (race == "B")
    result = fitproof.measure(target=price, prediction=guess, protected={"race": race})
    assert warned(result)[0].evidence["metrics"] == ["bias"]
    assert result.estimate("bias", **B_TO_A).value == pytest.approx(-2, abs=0.5)


def test_many_classes_need_the_favourable_one():
    said = ["yes"] * 800 + ["no"] * 100 + ["wait"] * 100 + ["yes", "no", "wait"] * 200
    roles = {"target": said, "prediction": said, "protected": {"race": ["A"] * 1000 + ["B"] * 600}}
    assert status(fitproof.measure(**roles)) == "skipped"
    result = fitproof.measure(**roles, favourable="yes")
    assert result.estimate("favourable_rate", **B_TO_A).value == pytest.approx(1 / 3 - 0.8)


def test_gaps_by_threshold_and_proxies_match_a_direct_count():
    data, random = loans(shift=1.3), np.random.default_rng(1)
    area = np.where(random.random(4000) < 0.8, data["race"], random.choice(list("AB"), 4000))
    result = fitproof.evaluate(data.with_columns(area=area), **ROLES)
    curve = result.details["gaps_by_threshold"].filter(metric="false_positive_rate")
    a, b = (data.filter(race=race, repaid=0)["score"] for race in "AB")
    direct = [(b >= at).mean() - (a >= at).mean() for at in curve["threshold"]]
    assert len(direct) > 10
    assert curve["gap"].to_list() == pytest.approx(direct)
    strength = association(crosstab(area, data["race"].to_list()).count)
    assert result.details["proxies"].rows() == [
        ("race", "area", pytest.approx(strength, abs=0.005))
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference_group": "Z"}, "is no group of"),
        ({"favourable": "maybe"}, "is no class"),
        ({"protected": None, "favourable": 1}, "Add --protected"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        fitproof.measure(loans(200), **ROLES | options)


def test_batches_give_the_gaps_of_all_rows(tmp_path):
    (data := loans(6000, 1.3)).write_parquet(path := tmp_path / "loans.parquet")
    roles = ROLES | {"protected": ["race", "sex"], "metric": "accuracy"}
    large = fitproof.measure(path, **roles, batch_rows=2000, sample_rows=1000)
    assert any("in batches" in note for note in large.notes)
    whole = fitproof.measure(data, **roles)
    for scope in (B_TO_A, {"slice": "race & sex = B & F", "against": "race & sex = A & M"}):
        gap = large.estimate("selection_rate", **scope)
        assert gap == pytest.approx(whole.estimate("selection_rate", **scope))


@pytest.mark.parametrize("penalty", [0.0, 0.15])
def test_compare_says_whether_a_gap_grew(penalty):
    data = loans(shift=0.5).with_columns(old="score")
    lowered = pl.col("old") * (0.99 - penalty * (pl.col("race") == "B"))
    result = fitproof.compare(data.with_columns(score=lowered), **ROLES, baseline="old")
    assert status(result, "disparity-grew") == ("flagged" if penalty else "passed")
    assert result.verdict.tone != "good"


def checked(data, folder, **options):
    (config := folder / "fitproof.toml").touch()
    return fitproof.check(data, **ROLES | options, config=config, no_record=True)


def test_check_stops_on_a_disparity_or_an_unjudged_group_unless_waived(tmp_path):
    assert checked(loans(), tmp_path).exit_status == 0
    assert checked(loans(shift=1.3), tmp_path).exit_status == 1
    assert checked(loans(shift=1.3), tmp_path, waive="disparity=Reviewed").exit_status == 0
    assert checked(loans(shares=(0.997, 0.003)), tmp_path).exit_status == 3


@pytest.mark.parametrize(
    ("shift", "shares", "options", "exit_status"),
    [
        (0.4, (0.7, 0.3), {}, 0),
        (1.5, (0.7, 0.3), {}, 1),
        (1.5, (0.3, 0.7), {}, 1),  # the largest group is the one that is refused
        (1.5, (0.7, 0.3), {"protected": None}, 1),
        (0.0, (0.998, 0.002), {"reference_group": "A"}, 3),
        (-1.3, (0.7, 0.3), {"reference_group": "A"}, 0),
        (-1.3, (0.7, 0.3), {"reference_group": "A", "favourable": 0}, 1),
        (1.5, (0.7, 0.3), {"criteria": "false_negative_rate_gap <= 0.05 where race = B"}, 1),
    ],
)
def test_criteria_on_ratios_and_gaps(tmp_path, shift, shares, options, exit_status):
    result = checked(loans(shift=shift, shares=shares), tmp_path, **{"criteria": RULE} | options)
    criteria = result.details["gates"].filter(code="criterion-missed")["status"].to_list()
    assert criteria == [{0: "passed", 1: "failed", 3: "inconclusive"}[exit_status]]
    assert result.exit_status == exit_status


def test_a_criterion_holds_for_crossed_groups(tmp_path):
    options = {"protected": ["race", "sex"], "criteria": f"{RULE} & sex"}
    gates = checked(loans(shift=2), tmp_path, **options).details["gates"]
    failed = gates.filter(code="criterion-missed", status="failed")["segment"]
    assert failed.to_list() == ["race & sex = B & F", "race & sex = B & M"]


def weeks(*shifts):
    return pl.concat(
        loans(1500, shift, seed).with_columns(period=pl.lit(f"week {seed}"))
        for seed, shift in enumerate(shifts, 1)
    )


def test_monitor_sees_a_gap_grow_without_labels(tmp_path):
    history, production = str(tmp_path / "history"), weeks(0, 0, 1.3).drop("repaid")
    fitproof.monitor(loans(), **ROLES, history=history)
    result = fitproof.monitor(history, production.with_columns(period="period"))
    (alert,) = warned(result)
    assert alert.evidence["metric"] == "selection_rate"
    assert "Gaps between groups" in result.to_markdown()


def test_monitor_follows_a_steady_gap_without_an_alert():
    result = fitproof.monitor(
        weeks(1, 1, 1), weeks(1, 1, 1, 1, 1, 1)[4500:], **ROLES, period="period"
    )
    assert not warned(result)
    assert result.verdict.tone == "unsure"
    assert [f.severity for f in result.findings if f.code == "disparity"] == ["info"]
    scope = B_TO_A | {"dataset": "production", "period": "week 5"}
    assert result.estimate("false_negative_rate", **scope).above(0)
