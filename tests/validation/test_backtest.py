from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

import fitproof
from fitproof import InputError
from fitproof.results.estimates import pick
from tests.samples import codes


def year(count=1200, turn=0.0, seed=0):
    """Rows in no order, whose outcome `turn`s from following a to following b over the year."""
    random = np.random.default_rng(seed)
    day, (a, b) = random.integers(0, 365, count), random.normal(size=(2, count))
    angle = turn * day / 365
    return pl.DataFrame(
        {
            "date": [date(2025, 1, 1) + timedelta(int(at)) for at in day],
            "a": a,
            "b": b,
            "y": 2 * (a * np.cos(angle) + b * np.sin(angle)) + random.normal(size=count),
        }
    )


class Spy(RegressorMixin, BaseEstimator):
    """Notes which rows each fit saw, and which it then predicted."""

    seen = []  # noqa: RUF012

    def fit(self, inputs, outcomes):
        self.learnt_ = np.asarray(inputs)[:, 0].astype(int)
        return self

    def predict(self, inputs):
        self.seen.append((self.learnt_, np.asarray(inputs)[:, 0].astype(int)))
        return np.asarray(inputs)[:, 0] % 7


def spied(data, **options):
    Spy.seen.clear()
    numbered = data.with_row_index("row")
    fitproof.backtest(numbered, target="y", model=Spy(), features="row", jobs=1, **options)
    assert len(Spy.seen) >= 3
    return [(numbered[train], numbered[test]) for train, test in Spy.seen]


@pytest.mark.parametrize(
    ("options", "days"),
    [
        ({}, 1),
        ({"window": 2, "every": "week"}, 1),
        ({"gap": "10d"}, 11),
        ({"gap": 1}, 29),
        ({"gap": "1mo", "window": 3, "timezone": "America/New_York"}, 28),
        ({"period": "batch", "time": "date"}, 1),
        ({"unit": "shop", "units_apart": True}, 1),
    ],
)
def test_no_fold_sees_the_future(options, days):
    blurred = (pl.col("date").dt.ordinal_day() + 10 * pl.col("b")).clip(0, 359) // 60
    data = year().with_columns(shop=pl.int_range(1200) % 23, batch=blurred.cast(int))
    for train, test in spied(data, **options):
        assert (test["date"].min() - train["date"].max()).days >= days
        assert not (options.get("units_apart") and set(train["shop"]) & set(test["shop"]))


def test_changing_the_future_changes_no_earlier_score():
    later = pl.when(pl.col("date").dt.month() > 8)
    changed = year().with_columns(later.then(-pl.col(c) * 9).otherwise(c).alias(c) for c in "ay")
    first, second = (
        pick(fitproof.backtest(data, target="y", model=Ridge()).estimates, period=...)
        .filter(pl.col("period") <= "2025-08")
        .select("model", "metric", "value")
        for data in (year(), changed)
    )
    assert first["value"].to_list() == pytest.approx(second["value"].to_list())


def test_windows_roll_or_expand():
    def months(**options):
        return [sorted(set(train["date"].dt.month())) for train, _ in spied(year(), **options)]

    assert months() == [list(range(1, month)) for month in range(2, 13)]
    assert months(window=2, gap=1) == [[month, month + 1] for month in range(1, 10)]
    assert months(min_train=9)[0] == list(range(1, 10))


def test_periods_agree_with_a_loop_by_hand():
    data = year().with_columns(y=(pl.col("y") > 0).cast(int))
    result = fitproof.backtest(data, target="y", model=LogisticRegression(), every="month")
    month, x, y = (
        data["date"].dt.month().to_numpy(),
        data["a", "b"].to_numpy(),
        data["y"].to_numpy(),
    )
    scores = []
    for at in range(2, 13):
        fitted = LogisticRegression().fit(x[month < at], y[month < at])
        scores.append(roc_auc_score(y[month == at], fitted.predict_proba(x[month == at])[:, 1]))
        found = result.estimate("roc_auc", period=f"2025-{at:02}")
        assert found["value"] == pytest.approx(scores[-1])
    overall = np.average(scores, weights=np.bincount(month)[2:])
    assert result.estimate("roc_auc")["value"] == pytest.approx(overall)
    assert result.rows["never_tested"] == (month == 1).sum()
    assert not codes(result, "warning", "error")
    assert "Training windows" in result.to_html()


def test_decay_is_found_where_the_world_turns_and_nowhere_else():
    def run(turn, seed):
        return fitproof.backtest(year(3000, turn, seed), target="y", model=Ridge(), window=2)

    turning = run(2.0, 0)
    assert "model-decay" in codes(turning)
    assert any("gets worse with age" in sentence for sentence in turning.verdict.sentences)
    assert turning.details["decay"]["value"].is_sorted()
    assert not any("model-decay" in codes(run(0, seed)) for seed in range(3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": "date"}, "needs periods"),
        ({"gap": "soon"}, "Give periods"),
        ({"gap": "2y"}, "enough before it"),
        ({"units_apart": True}, "Add --unit"),
        ({"window": 2, "min_train": 3}, "--window"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        fitproof.backtest(year(), target="y", model=Ridge(), **options)


def test_a_sliver_of_a_first_period_is_not_trained_on_alone():
    data = year().filter(pl.col("date") >= date(2025, 1, 28))
    for options, first in (({}, "2025-03"), ({"min_train": 1}, "2025-02")):
        result = fitproof.backtest(data, target="y", model=Ridge(), **options)
        assert result.details["windows"]["period"][0] == first


def test_a_column_and_a_model_can_both_be_baselines():
    result = fitproof.backtest(year(), target="y", model=Ridge(), baseline=["a", Ridge(1e4)])
    assert result.about["baselines"] == ["a", "Ridge (2)"]


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [(LogisticRegression(), "y", "Give a regressor"), (Ridge(), "side", "Give a classifier")],
)
def test_a_model_for_another_task_is_refused(model, target, message):
    data = year().with_columns(
        side=pl.when(pl.col("y") > 0).then(pl.lit("up")).otherwise(pl.lit("down"))
    )
    with pytest.raises(InputError, match=message):
        fitproof.backtest(data, target=target, model=model)


def test_a_window_can_be_a_span_of_time():
    for train, test in spied(year(), window="8w", gap="3d"):
        start = test["date"].min() - timedelta(3)
        within = pl.col("date").is_between(start - timedelta(weeks=8), start, "left")
        assert len(train) == len(train.filter(within)) == len(year().filter(within))


def test_held_out_predictions_can_be_evaluated_with_the_same_roles(tmp_path):
    data, path = year().with_columns(w=1 + pl.int_range(1200) % 3), tmp_path / "held.csv"
    roles = {"target": "y", "time": "date", "every": "month", "weight": "w"}
    first = fitproof.backtest(data, model=Ridge(), out_of_fold=path, **roles)
    again = fitproof.measure(path, prediction="prediction_Ridge", **roles)
    found, expected = (r.estimate("mae", period="2025-07")["value"] for r in (again, first))
    assert found == pytest.approx(expected)


def test_a_sliver_of_a_last_period_does_not_count_in_decay():
    data = year(3000).filter(pl.col("date") <= date(2025, 12, 1))
    result = fitproof.backtest(data, target="y", model=Ridge())
    assert result.details["decay"]["periods"][0] == 9  # March to November


@pytest.mark.parametrize(("turn", "opening"), [(0, "It hardly decays"), (3, "It may decay")])
def test_decay_that_is_not_shown_is_told_from_none(turn, opening):
    data = year(6000, turn).with_columns(
        pl.col("y") * (1 + turn * (pl.col("date").dt.month() == 12))
    )
    result = fitproof.backtest(data, target="y", model=Ridge(), window=2, min_train=2, gap=6)
    assert any(sentence.startswith(opening) for sentence in result.verdict.sentences)


def test_a_loss_whose_own_interval_is_above_zero_is_called_probable(monkeypatch):
    monkeypatch.setattr("fitproof.validation.backtest.holm", np.ones_like)
    result = fitproof.backtest(year(3000, 2.0), target="y", model=Ridge(), window=2, ages=3)
    assert result.details["decay"]["low"].min() > 0
    assert any(sentence.startswith("It probably decays") for sentence in result.verdict.sentences)


def test_spans_may_be_timedeltas():
    data = year().unique("date", keep="first", maintain_order=True)
    days = {"gap": 14, "window": 90, "horizon": 21}
    typed, written = (
        fitproof.backtest(data, target="y", model=Ridge(), **{k: span(n) for k, n in days.items()})
        for span in (timedelta, "{}d".format)
    )
    assert typed.details["windows"].equals(written.details["windows"])
    assert typed.estimates.equals(written.estimates)


def test_the_verdict_says_once_that_the_model_beats_its_baseline():
    data = year().with_columns(rule=pl.col("a"))
    verdict = fitproof.backtest(data, target="y", model=Ridge(), baseline="rule").verdict
    assert 'beats "rule"' in verdict.headline
    assert not any('better than "rule"' in sentence for sentence in verdict.sentences)
