import numpy as np
import polars as pl
import pytest

import fitproof
from fitproof import InputError
from tests.samples import codes


def rivals(new, old, rows=2_000, seed=0):
    """Two forecasts of one outcome, with their own amounts of extra noise."""
    random = np.random.default_rng(seed)
    signal = 10 * random.normal(size=rows)
    return {
        "target": signal + random.normal(size=rows),
        "prediction": {"new": signal + new * random.normal(size=rows)},
        "baseline": {"old": signal + old * random.normal(size=rows)},
    }


def outcomes(result):
    return result.details["comparisons"]["outcome"].to_list()


@pytest.mark.parametrize(
    ("new", "old", "rows", "outcome", "tone"),
    [
        (0.2, 0.8, 2_000, "better", "good"),
        (0.8, 0.2, 2_000, "worse", "bad"),
        (0.1, 0.1, 5_000, "equivalent", "neutral"),
        (1, 1, 200, "cannot tell", "unsure"),
    ],
)
def test_each_verdict(new, old, rows, outcome, tone):
    result = fitproof.compare(**rivals(new, old, rows))
    assert (outcomes(result), result.verdict.tone) == ([outcome], tone)
    assert ("no-clear-winner" in codes(result)) == (outcome == "cannot tell")


def test_differences_are_paired():
    result = fitproof.compare(**rivals(0.1, 0.1))
    own, gap = result.estimate("mae"), result.estimate("mae", against="old")
    assert gap["high"] - gap["low"] < (own["high"] - own["low"]) / 3


def test_the_extra_data_that_it_asks_for_would_settle_it():
    roles = rivals(1, 1, 500, seed=3)
    times = fitproof.compare(**roles).details["comparisons"]["more_data"].item()
    too_little, enough = (np.full(500, max(1, round(times * part))) for part in (0.2, 1.2))
    assert outcomes(fitproof.compare(**roles, count=too_little)) == ["cannot tell"]
    assert outcomes(fitproof.compare(**roles, count=enough)) != ["cannot tell"]


def test_a_segment_that_got_worse_under_a_better_total_is_called_out():
    region = np.where(np.arange(4_000) < 400, "north", "south")
    roles = rivals(np.where(region == "north", 1.6, 0.1), 0.8, 4_000)
    result = fitproof.compare(**roles, by={"region": region})
    (finding,) = [f for f in result.findings if f.code == "worse-segment"]
    assert "Although better overall" in finding.message
    assert finding.evidence["slice"] == "region = north"
    assert result.verdict.tone == "unsure"


def test_many_equal_segments_seldom_raise_an_alarm():
    by = {"shop": [f"s{row % 30}" for row in range(3_000)]}
    runs = (
        fitproof.compare(**rivals(1, 1, 3_000, seed), by=by, metric="mae") for seed in range(40)
    )
    assert sum("worse-segment" in codes(result) for result in runs) <= 3


def test_many_equal_models_seldom_have_a_winner():
    def winners(seed):
        random = np.random.default_rng(seed)
        models = {f"m{n}": random.normal(size=300) for n in range(5)}
        result = fitproof.compare(target=random.normal(size=300), prediction=models, metric="mae")
        return {"better", "worse"} & set(outcomes(result))

    assert sum(bool(winners(seed)) for seed in range(40)) <= 4


def test_a_baseline_file_is_joined_on_the_id(tmp_path):
    roles = rivals(0.2, 0.8)
    key = np.arange(2_000)
    new = pl.DataFrame({"key": key, "y": roles["target"], "pred": roles["prediction"]["new"]})
    pl.DataFrame({"key": key, "pred": roles["baseline"]["old"]}).reverse().write_csv(
        tmp_path / "old.csv"
    )
    joined = fitproof.compare(
        new, target="y", prediction="pred", baseline=tmp_path / "old.csv", id="key"
    )
    direct = fitproof.compare(**roles)
    assert joined.details["comparisons"]["value"][0] == pytest.approx(
        direct.details["comparisons"]["value"][0]
    )


def test_one_model_alone_cannot_be_compared():
    with pytest.raises(InputError, match="Add --baseline"):
        fitproof.compare(**rivals(1, 1) | {"baseline": None})


def scorers(seed, shift):
    """Two equally good rankings. `shift` moves the first one's probabilities."""
    random = np.random.default_rng(seed)
    logit = 2 * random.normal(size=4_000) - 2
    new, old = (1 / (1 + np.exp(-logit - random.normal(s, 0.1, 4_000))) for s in (shift, 0))
    target = random.random(4_000) < 1 / (1 + np.exp(-logit))
    return {"target": target, "score": {"new": new}, "baseline": {"old": old}}


def test_models_that_rank_alike_but_decide_differently_are_not_plainly_equivalent():
    result = fitproof.compare(**scorers(0, shift=2))
    assert outcomes(result) == ["equivalent"]
    assert 'equivalent on ROC AUC. But "new" is worse on log loss' in result.verdict.headline
    (finding,) = [f for f in result.findings if f.code == "worse-on-other-metrics"]
    assert finding.evidence["log_loss"] > 0 > finding.evidence["accuracy"]


def test_equal_models_are_not_worse_on_other_metrics():
    runs = (fitproof.compare(**scorers(seed, shift=0)) for seed in range(25))
    assert not any("worse-on-other-metrics" in codes(result) for result in runs)


def test_naming_the_primary_metric_does_not_hide_the_others():
    result = fitproof.compare(**scorers(0, shift=2), metric="roc_auc")
    assert "worse-on-other-metrics" in codes(result)


def scored(rows=6_000, seed=0):
    """Calibrated scores, and a shop for each row that has about 3% of them."""
    random = np.random.default_rng(seed)
    chance = 1 / (1 + np.exp(1 - 1.5 * random.normal(size=rows)))
    shop = [f"shop {number}" for number in random.integers(0, 33, rows)]
    return pl.DataFrame({"y": random.random(rows) < chance, "old": chance, "shop": shop})


@pytest.mark.parametrize(
    "roles", [{"score": "new", "baseline": "old"}, {"score": ["old", "new"]}], ids=str
)
def test_models_that_rank_alike_are_not_plainly_equivalent_if_a_guard_got_worse(roles):
    result = fitproof.compare(scored().with_columns(new=pl.col("old") / 5), target="y", **roles)
    (found,) = [f for f in result.findings if f.code == "worse-on-other-metrics"]
    assert (result.verdict.tone, found.columns) == ("unsure", ["new", "old"])
    assert {"log_loss", "actual_to_expected", "selection_rate"} <= found.evidence.keys()
    assert 'But "new" is worse on log loss' in result.verdict.headline


def test_money_decides_where_costs_are_given():
    rows = scored().with_columns(new=pl.col("old") / 5)
    options = {"target": "y", "score": "new", "baseline": "old", "cost": "fp=1,fn=4"}
    result = fitproof.compare(rows, **options)
    assert (
        result.verdict.headline == '"new" is worse than "old" on value per case. Keep the baseline.'
    )
    named = fitproof.compare(rows, **options, metric="roc_auc")
    assert "value" in next(f for f in named.findings if f.code == "worse-on-other-metrics").evidence


def test_a_worse_group_is_found_without_being_named():
    mixed = pl.when(shop="shop 5").then(pl.col("old").reverse()).otherwise("old")
    result = fitproof.compare(
        scored().with_columns(new=mixed), target="y", score="new", baseline="old"
    )
    (found,) = [found for found in result.findings if found.code == "worse-segment"]
    assert (found.evidence["slice"], found.columns) == ("shop = shop 5", ["shop"])
    assert result.verdict.tone != "good"


def test_equally_good_models_seldom_get_a_reservation():
    raised = 0
    for seed in range(30):
        rows = scored(2_000, seed)
        odds = rows["old"] / (1 - rows["old"])
        noisy = odds.to_numpy() * np.random.default_rng([seed, 1]).lognormal(0, 0.3, (2, 2_000))
        rows = rows.with_columns(new=noisy[0] / (1 + noisy[0]), old=noisy[1] / (1 + noisy[1]))
        result = fitproof.compare(rows, target="y", score="new", baseline="old")
        raised += bool({"worse-segment", "worse-on-other-metrics"} & set(codes(result)))
    assert raised <= 1
