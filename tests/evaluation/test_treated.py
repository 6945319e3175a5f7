import numpy as np
import polars as pl
import pytest
from sklearn.metrics import recall_score, roc_auc_score

import fitproof
from fitproof import InputError
from fitproof.evaluation.predictions import PredictionOptions, read
from fitproof.results.estimates import one
from fitproof.stats.time_series import departure

ROLES = {"target": "ill", "score": "risk", "treated": "treated"}


def ward(seed=0, rows=20_000, among_flagged=False):
    """Flagged patients are treated, which prevents most illness, unless they are held out."""
    random = np.random.default_rng(seed)
    risk = random.beta(2, 4, rows)
    would = random.random(rows) < risk
    held = (random.random(rows) < 0.15) & (risk >= 0.5 * among_flagged)
    treated = (risk >= 0.5) & ~held
    ill = would & ~(treated & (random.random(rows) < 0.8))
    columns = {"risk": risk, "ill": ill, "treated": treated, "held": held}
    return pl.DataFrame(columns | {"age": random.integers(20, 90, rows)}), would


def test_treated_rows_are_counted_and_not_scored():
    log = ward()[0]
    result = fitproof.evaluate(log, **ROLES)
    rest, count = log.filter(~pl.col("treated")), log["treated"].sum()
    assert result.rows == {"read": len(log), "used": len(rest), "treated": count}
    auc = one(result.estimates, model="risk", metric="roc_auc")["value"]
    assert auc == pytest.approx(roc_auc_score(rest["ill"], rest["risk"]))
    finding = next(found for found in result.findings if found.code == "treated-rows")
    assert "cannot be known" in finding.message
    assert "precision" in finding.message


@pytest.mark.parametrize("among_flagged", [False, True])
def test_a_holdout_recovers_the_truth(among_flagged):
    log, would = ward(999, 1_000_000)
    truth, covered = recall_score(would, log["risk"] >= 0.5), []
    for seed in range(100):
        log = ward(seed, 5000, among_flagged)[0]
        result = fitproof.measure(log, **ROLES, holdout="held", metric="recall")
        recall = one(result.estimates, model="risk", metric="recall")
        covered.append(recall["low"] < truth < recall["high"])
    assert np.mean(covered) >= 0.9
    assert not result.findings
    assert sum(result.rows.values()) == 2 * len(log)


def test_the_marks_are_no_features():
    options = PredictionOptions(ward()[0], **ROLES, holdout="held")
    assert read(options, features=True).features.columns == ["age"]


def test_arrays_and_answers_mark_rows_too():
    log = ward()[0].with_columns(old=pl.col("risk").round(1))
    answers = np.where(log["treated"], "yes", "no")
    result = fitproof.compare(log, **ROLES | {"treated": answers}, baseline="old")
    assert result.rows["treated"] == log["treated"].sum()


def days(seed, step, echo=0.5):
    """A falling rate with day-to-day swings that linger, and a step at day 120."""
    random, swing = np.random.default_rng(seed), np.zeros(150)
    for day in range(1, 150):
        swing[day] = echo * swing[day - 1] + random.normal(0, 0.01)
    day = np.repeat(np.arange(150.0), 200)
    rate = 0.4 - day / 1000 + swing[day.astype(int)] + step * (day >= 120)
    return day, 1.0 * (random.random(len(day)) < rate)


@pytest.mark.parametrize("echo", [0, 0.5, 0.8])
def test_the_change_beyond_the_trend_covers(echo):
    found = [departure(*days(seed, -0.03, echo), None, 120) for seed in range(200)]
    assert np.mean([abs(f.after - f.expected + 0.03) < f.half_width for f in found]) >= 0.92


@pytest.mark.parametrize(
    ("step", "launch", "status"),
    [(0, "2026-05-01", "passed"), (-0.1, "2026-05-01", "flagged"), (0, "2026-01-03", "skipped")],
)
def test_a_launch_is_judged_against_the_trend(step, launch, status):
    day, ill = days(0, step)
    date = np.datetime64("2026-01-01") + day.astype(int).astype("m8[D]")
    risk = np.random.default_rng(0).random(len(day))
    log = pl.DataFrame(
        {"date": date, "ill": ill, "risk": risk, "treated": (risk > 0.8) & (day >= 120)}
    )
    checks = fitproof.measure(log, **ROLES, launch=launch).checks
    assert {check.code: check.status for check in checks}["change-since-launch"] == status


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treated": "age"}, "takes 0 or 1"),
        ({"treated": None, "holdout": "held"}, "go with --treated"),
        ({"treated": [0, 1]}, "2 values"),
        ({"treated": np.ones(20_000)}, "was treated"),
        ({"holdout": np.zeros(20_000)}, "marks no row"),
        ({"launch": "2026-01-01"}, "needs --time"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        fitproof.measure(ward()[0], **ROLES | options)
