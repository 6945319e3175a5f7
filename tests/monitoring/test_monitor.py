import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import linear_model, metrics

import fitproof
from fitproof import InputError
from fitproof.cli import main
from fitproof.monitoring.history import folder as history_folder
from tests.monitored import REGRESSION, ROLES, classified, regressed, timeline

REFERENCE, PRODUCTION = classified(0, 5, 400), classified(1, 4, 300, drift=0.5)
QUICK = ROLES | {"method": "cbpe", "metric": ["roc_auc", "f1"]}
UNLABELLED, LABELS = PRODUCTION.drop("y"), PRODUCTION.select("id", "y")


def same(one, other):
    assert_frame_equal(
        *(r.estimates.drop("low", "high", "method") for r in (one, other)), abs_tol=5e-3
    )
    assert [f.message for f in one.findings] == [f.message for f in other.findings]


def timed(frame, first):
    return frame.with_columns(
        time=datetime(2026, 1, 5) + timedelta(days=7) * (first + pl.int_range(pl.len()) / 250)
    ).drop("period")


@pytest.fixture
def folder(tmp_path):
    fitproof.monitor(REFERENCE, history=tmp_path / "history", **QUICK)
    return tmp_path / "history"


def test_realised_values_are_scikit_learns():
    result = fitproof.monitor(REFERENCE, PRODUCTION, **ROLES)
    parts = PRODUCTION.partition_by("period")
    expected = [metrics.roc_auc_score(part["y"], part["score"]) for part in parts]
    assert timeline(result, "roc_auc")["realised"].to_list() == pytest.approx(expected)
    assert result.to_json() == fitproof.monitor(REFERENCE, PRODUCTION, **ROLES).to_json()
    assert "Columns by period" in result.to_html() and "Estimated" in result.to_markdown()


def test_without_labels_the_verdict_says_that_nothing_was_checked():
    result = fitproof.monitor(REFERENCE, UNLABELLED, **QUICK)
    assert result.verdict.tone == "unsure" and "checked against labels" in result.verdict.headline
    assert next(c.status for c in result.checks if c.code == "target-drift") == "skipped"


def test_labels_from_a_second_file_equal_labels_in_place():
    joined = fitproof.monitor(REFERENCE, UNLABELLED, labels=LABELS.reverse(), **QUICK)
    assert joined.estimates.equals(fitproof.monitor(REFERENCE, PRODUCTION, **QUICK).estimates)
    with pytest.raises(InputError, match="repeated id"):
        fitproof.monitor(REFERENCE, UNLABELLED, labels=pl.concat([LABELS, LABELS]), **QUICK)


def test_periods_are_chosen_and_stated():
    result = fitproof.monitor(timed(REFERENCE, 0), timed(PRODUCTION, 8), target="y", score="score")
    assert any("calendar weeks" in note for note in result.notes)
    assert result.about["partial_periods"] == ["2026-W14"]
    whole = fitproof.monitor(REFERENCE.drop("period"), PRODUCTION.drop("period"))
    assert whole.details["periods"]["period"].to_list() == ["production"]
    assert any("judged whole" in note for note in whole.notes)


def test_a_period_without_rows_is_a_change_in_volume():
    production = timed(PRODUCTION, 8).filter(pl.col("time").dt.week() != 12)
    result = fitproof.monitor(timed(REFERENCE, 0), production, target="y", score="score")
    assert any("no rows" in f.message for f in result.findings if f.code == "volume-change")


@pytest.mark.parametrize("roles", [ROLES, REGRESSION])
def test_tiny_periods_and_a_lacking_class_are_undefined_at_worst(roles):
    reference, production = (
        (REFERENCE, PRODUCTION) if roles is ROLES else (regressed(0, 3, 40), regressed(1, 1, 9))
    )
    production = production[:7].with_columns(period=pl.Series([0, 1, 1, 2, 2, 2, 2]), y=1)
    result = fitproof.monitor(reference, production, **roles)
    assert result.estimates.filter(pl.col("value").is_null(), pl.col("note").is_null()).is_empty()
    assert result.details["periods"]["rows"].to_list() == [1, 2, 4] and result.to_html()


def test_a_model_makes_the_predictions(tmp_path):
    model = linear_model.LogisticRegression().fit(REFERENCE.select("a", "b"), REFERENCE["y"])
    options = {"target": "y", "model": model, "history": tmp_path}
    result = fitproof.monitor(REFERENCE.drop("score"), PRODUCTION.drop("score"), **options)
    first = PRODUCTION.filter(period=0)
    expected = metrics.roc_auc_score(first["y"], model.decision_function(first.select("a", "b")))
    assert timeline(result, "roc_auc")["realised"][0] == pytest.approx(expected)
    same(result, fitproof.monitor(tmp_path, PRODUCTION.drop("score"), model=model))
    with pytest.raises(InputError, match="--model"):
        fitproof.monitor(tmp_path, PRODUCTION.drop("score"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "dle"}, "for regression"),
        ({"method": "mandoline"}, "--slice"),
        ({"method": "mandoline", "slice": "a +"}, "failed"),
        ({"method": "mandoline", "slice": "a"}, "true or false"),
        ({"method": "mandoline", "slice": "a > 0", "slice_noise": 0.5}, "coin"),
        ({"weigh_by": "density"}, "weighting"),
        ({"categorical": "c"}, "no feature"),
        ({"score": ["score", "a"]}, "one model"),
        ({"reference": REFERENCE[:20]}, "at least 50"),
        ({"production": None}, "production"),
        ({"production": UNLABELLED.drop("score")}, "score"),
        ({"reference": REFERENCE.drop("id"), "labels": LABELS}, "--id"),
    ],
)
def test_bad_input(options, words):
    with pytest.raises(InputError, match=words):
        fitproof.monitor(**{"reference": REFERENCE, "production": UNLABELLED} | ROLES | options)


def test_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    REFERENCE.write_csv("reference.csv")
    UNLABELLED.with_columns(pl.col("b") + 99 * (pl.col("period") == 1)).write_csv("old.csv")
    UNLABELLED.with_columns(pl.col("period") + 4).write_csv("new.csv")
    assert main(["monitor", "reference.csv", "old.csv", "--history", "kept"]) == 0
    assert (
        "out-of-range" in capsys.readouterr().out and (tmp_path / "fitproof-monitor.html").exists()
    )
    assert main(["monitor", "kept", "old.csv", "--fail-on-alert"]) == 1
    capsys.readouterr()
    assert main(["monitor", "kept", "new.csv", "--fail-on-alert", "--json", "-"]) == 0
    assert {f["severity"] for f in json.loads(capsys.readouterr().out)["findings"]} == {"info"}


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "weighting", "by": "group"}, {"method": "mandoline", "slice": "a > 0"}],
)
def test_batches_in_any_order_give_the_result_of_one_run(tmp_path, options):
    fitproof.monitor(REFERENCE, history=tmp_path, **ROLES, **options)
    for batch in (PRODUCTION[700:], PRODUCTION[:450], PRODUCTION[450:700]):
        result = fitproof.monitor(tmp_path, batch)
    same(result, fitproof.monitor(REFERENCE, PRODUCTION, **ROLES, **options))


@pytest.mark.parametrize("without", [[], ["id"], ["id", "period"]])
def test_adding_a_batch_twice_changes_nothing(tmp_path, without):
    reference, production = REFERENCE.drop(without), PRODUCTION.drop(without)
    options = {"history": tmp_path, "method": "cbpe"}
    fitproof.monitor(reference, production[:450], **options)
    once = fitproof.monitor(reference, production[450:], **options)
    for again in (production[:450].reverse(), production[450:].drop("y")):
        assert fitproof.monitor(reference, again, **options).estimates.equals(once.estimates)
    assert once.details["periods"]["rows"].sum() == len(production)


def test_a_growing_file_counts_once_and_rows_that_merely_look_alike_all_count(tmp_path):
    for stop in (150, 200):
        result = fitproof.monitor(REFERENCE.drop("id"), PRODUCTION[:stop], history=tmp_path / "one")
    assert result.details["periods"]["rows"].to_list() == [200]
    coarse = ["period", "y", pl.col("score").round(1)]
    for batch in (PRODUCTION[:150], PRODUCTION[150:300]):
        result = fitproof.monitor(
            REFERENCE.select(coarse), batch.select(coarse), history=tmp_path / "two"
        )
    assert result.details["periods"]["rows"].to_list() == [300]


def test_late_labels_update_their_period(folder):
    fitproof.monitor(folder, UNLABELLED)
    early = fitproof.monitor(folder, labels=LABELS[:450])
    assert early.details["periods"]["labelled"].to_list() == [300, 150, 0, 0]
    same(
        fitproof.monitor(folder, labels=LABELS[450:]),
        fitproof.monitor(REFERENCE, PRODUCTION, **QUICK),
    )
    assert len(list((folder / "periods").iterdir())) == 4


def test_regression_and_classes_survive_storage(tmp_path):
    reference, production = regressed(0, 3, 300), regressed(1, 2, 200)
    fitproof.monitor(reference, history=tmp_path / "numbers", **REGRESSION)
    same(
        fitproof.monitor(tmp_path / "numbers", production),
        fitproof.monitor(reference, production, **REGRESSION),
    )
    scores = {"p_0": pl.col("score") / 2, "p_1": pl.col("score") / 2, "p_2": 1 - pl.col("score")}
    three = [
        f.with_columns(**scores, y=pl.col("id") % 3).drop("score", "id")
        for f in (REFERENCE, PRODUCTION)
    ]
    roles = {"target": "y", "class_scores": list(scores), "method": "cbpe"}
    fitproof.monitor(three[0], history=tmp_path / "classes", **roles)
    same(fitproof.monitor(tmp_path / "classes", three[1]), fitproof.monitor(*three, **roles))


def test_a_crash_loses_nothing(folder, monkeypatch):
    before = fitproof.monitor(folder, PRODUCTION[:450])
    with monkeypatch.context() as patched:
        patched.setattr(history_folder, "pack", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            fitproof.monitor(folder, PRODUCTION[450:])
    assert fitproof.monitor(folder).estimates.equals(before.estimates)
    assert fitproof.monitor(folder, PRODUCTION[450:]).details["periods"]["rows"].sum() == 1200


def test_runs_at_once_lose_nothing(folder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda at: fitproof.monitor(folder, PRODUCTION[at::4]), range(4)))
    assert fitproof.monitor(folder).details["periods"]["rows"].to_list() == [300] * 4


def test_a_history_refuses_other_settings_references_formats_and_damage(folder):
    with pytest.raises(InputError, match="--method cbpe, not weighting"):
        fitproof.monitor(folder, PRODUCTION, method="weighting")
    with pytest.raises(InputError, match="another reference"):
        fitproof.monitor(classified(5, 4, 500), PRODUCTION, history=folder, **QUICK)
    path = folder / "reference.msgpack"
    stored = path.read_bytes()
    for spoilt, words in (
        (stored[:1] + b"\x09" + stored[2:], "format 9"),
        (stored[:999], "damaged"),
    ):
        path.write_bytes(spoilt)
        with pytest.raises(InputError, match=words):
            fitproof.monitor(folder, PRODUCTION)


def test_a_history_never_runs_code_that_it_names(tmp_path):
    slices = {"method": "mandoline", "slice": [lambda frame: np.asarray(frame["a"]) > 0]}
    fitproof.monitor(REFERENCE, history=tmp_path, **ROLES, **slices)
    with pytest.raises(InputError, match="stores no code"):
        fitproof.monitor(tmp_path, PRODUCTION)
    assert fitproof.monitor(tmp_path, PRODUCTION, **slices).details["periods"].height == 4


def test_where_periods_lack_classes_accuracy_leads_and_shows_a_collapse(tmp_path):
    def months(seed, right):
        random = np.random.default_rng(seed)
        target = random.choice(8, 1_200, p=[0.4, 0.3, 0.2, 0.06, 0.01, 0.01, 0.01, 0.01])
        called = np.where(random.random(1_200) < right, target, random.permutation(target))
        columns = {"y": target, "called": called, "x": random.normal(size=1_200)}
        return pl.DataFrame(columns | {"period": np.arange(1_200) // 60})

    roles = {"target": "y", "prediction": "called", "period": "period", "task": "multiclass"}
    sound = fitproof.monitor(months(0, 0.8), months(1, 0.8), **roles, history=tmp_path)
    assert sound.about["metrics"][0] == fitproof.monitor(tmp_path).about["metrics"][0] == "accuracy"
    assert "performance-drop" not in [found.code for found in sound.findings]
    assert fitproof.monitor(months(0, 0.8), months(1, 0.2), **roles).verdict.tone == "bad"


@pytest.mark.parametrize("column", ["time", "period", "id"])
def test_gaps_in_a_column_whose_role_was_only_inferred_lose_no_row(tmp_path, column):
    sides = (
        (timed(REFERENCE, 0), timed(PRODUCTION, 8)) if column == "time" else (REFERENCE, PRODUCTION)
    )
    gap = pl.int_range(pl.len()).is_in([0, 7, 640])
    sides[1].with_columns(pl.when(~gap).then(column)).write_csv(path := tmp_path / "gaps.csv")
    options = {"target": "y", "score": "score", "method": "cbpe"}
    result, whole = (fitproof.monitor(sides[0], each, **options) for each in (path, sides[1]))
    assert result.details["periods"].equals(whole.details["periods"])
    assert column == "id" or any("empty in 3 rows" in note for note in result.notes)
    with pytest.raises(InputError, match="3 empty cells"):
        fitproof.monitor(sides[0], path, **options, **{column: column})


def test_probabilities_that_turn_into_percentages_are_an_alert_and_no_error():
    result = fitproof.monitor(REFERENCE, PRODUCTION.with_columns(pl.col("score") * 100), **QUICK)
    assert "anomalous-predictions" in [f.code for f in result.findings if f.severity != "info"]
