import numpy as np
import polars as pl
import pytest

import fitproof
from fitproof import InputError
from fitproof.cli import main
from fitproof.results.estimates import one
from tests.trials import ads, replay_coverage

ROLES = {"outcome": "click", "action": "ad", "probability": "p", "policy": "greedy"}


def run(log, **options):
    return fitproof.replay(log, **ROLES | options)


def test_intervals_cover():
    assert replay_coverage(200, rows=2000)["covered"].is_between(0.91, 0.985).all()


def test_the_estimators_are_the_textbook_ones():
    log = ads(0)[0]
    weight, click = ((log["ad"] == log["greedy"]) / log["p"]).to_numpy(), log["click"].to_numpy()
    result = run(log)
    values = {
        name: one(result.estimates, model="greedy", metric=name)["value"]
        for name in ("mean_ips", "mean_snips")
    }
    assert values["mean_ips"] == pytest.approx(np.mean(weight * click))
    assert values["mean_snips"] == pytest.approx(np.average(click, weights=weight))
    effective = result.details["support"]["effective_rows"][0]
    assert effective == round(weight.sum() ** 2 / (weight**2).sum())
    assert (result.verdict.tone, run(log, better="lower").verdict.tone) == ("good", "bad")


def test_features_narrow_the_doubly_robust_interval():
    log, truth = ads(0)
    log = log.with_columns(click=pl.col("click") + 5 * pl.col("x"), kind=pl.lit("a"), none=None)
    plain, helped = (
        one(run(log, features=features).estimates, model="greedy", metric="mean")
        for features in ([], ["x", "kind", "none"])
    )
    assert helped["low"] < truth["greedy"] + 2.5 < helped["high"]
    assert helped["high"] - helped["low"] < 0.6 * (plain["high"] - plain["low"])


def test_repeated_rows_of_a_unit_add_nothing():
    log = ads(0)[0].with_row_index("person")
    once, often = (
        one(run(rows, unit="person").estimates, model="greedy", metric="mean_ips")
        for rows in (log, pl.concat([log] * 5))
    )
    assert often["low"] == pytest.approx(once["low"])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"p": 1.0}, "never explored"),
        ({"greedy": pl.when(pl.col("x") > 0.7).then(9).otherwise("greedy")}, "never tried"),
        ({"p": pl.col("p") / 2}, "probabilities are wrong"),
        ({"p": pl.when(pl.col("x") > 0.95).then(1e-4).otherwise("p")}, "100 are needed"),
        ({"click": False}, "earned anything"),
        ({"p": 0.0}, "chance above 0"),
    ],
)
def test_it_refuses_what_the_log_cannot_support(change, reason):
    with pytest.raises(InputError, match=reason):
        run(ads(0)[0].with_columns(**change))


def test_one_unsupported_policy_leaves_the_others():
    result = run(ads(0)[0].with_columns(novel=9), policy=["greedy", "novel"])
    assert [finding.columns for finding in result.findings] == [["novel"]]
    assert result.estimates.filter(model="novel")["value"].is_null().all()
    assert one(result.estimates, model="greedy", metric="mean")


def test_arrays_do_for_columns():
    log = ads(0)[0]
    arrays = {role: log[column].to_numpy() for role, column in ROLES.items()}
    assert fitproof.replay(**arrays).estimates["value"].equals(run(log).estimates["value"])


def test_from_the_command_line(tmp_path, monkeypatch, capsys, browse):
    monkeypatch.chdir(tmp_path)
    ads(0)[0].write_csv("ads.csv")
    assert main(["replay", "ads.csv", *(f"--{role}={c}" for role, c in ROLES.items())]) == 0
    assert "would have done better" in capsys.readouterr().out
    assert browse((tmp_path / "fitproof-replay.html").read_text()).locator(".plot").count() == 1
