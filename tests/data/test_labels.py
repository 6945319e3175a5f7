"""--labels: outcomes in a second file."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import fitproof
from fitproof import InputError
from fitproof.cli import main
from tests.projects import Project

ROWS = Project.rows(1000)
PREDICTIONS, LABELS = ROWS.drop("y"), ROWS.select("id", "y").reverse()
AUC = metrics.roc_auc_score(ROWS["y"], ROWS["score"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", [fitproof.measure, fitproof.evaluate, fitproof.compare])
def test_labels_from_a_file_equal_labels_in_place(command):
    LABELS.write_csv("labels.csv")
    options = {"score": "score", "baseline": "age", "by": "region"}
    joined = command(PREDICTIONS, labels="labels.csv", **options)
    assert joined.estimates.equals(command(ROWS, id="id", **options).estimates)
    assert 'The outcome is "y" of labels.csv, joined on "id".' in joined.notes


@pytest.mark.parametrize(
    ("truth", "submitted", "metric", "reference"),
    [
        (ROWS["y"], ROWS["score"], "roc_auc", metrics.roc_auc_score),
        (ROWS["y"], (ROWS["score"] > 0.4).cast(int), "accuracy", metrics.accuracy_score),
        (ROWS["region"], ROWS["region"].reverse(), "accuracy", metrics.accuracy_score),
        (ROWS["age"], ROWS["age"] + ROWS["score"], "mae", metrics.mean_absolute_error),
    ],
)
def test_a_submission_holds_its_predictions_under_the_targets_name(
    truth, submitted, metric, reference
):
    ids = np.arange(len(truth))
    pl.DataFrame({"PassengerId": ids, "Survived": submitted}).write_csv("submission.csv")
    usage = np.where(ids % 2, "Public", "Private")
    solution = pl.DataFrame({"PassengerId": ids, "Survived": truth, "Usage": usage})
    result = fitproof.evaluate("submission.csv", labels=solution.reverse(), by="Usage")
    assert result.estimate(metric)["value"] == pytest.approx(reference(truth, submitted))
    public = result.estimate(metric, slice="Usage = Public")["value"]
    assert public == pytest.approx(reference(truth[1::2], submitted[1::2]))


def test_the_datas_own_outcome_is_never_scored_against_itself():
    with pytest.raises(InputError, match="hardly a prediction"):
        fitproof.measure(ROWS, labels=LABELS)
    stale = ROWS.with_columns(y=1 - pl.col("y"))
    result = fitproof.evaluate(stale, labels=LABELS, score="score")
    assert result.estimate("roc_auc")["value"] == pytest.approx(AUC)
    assert "leakage" not in [finding.code for finding in result.findings]
    named = fitproof.measure(ROWS.select("id", y="score"), labels=LABELS, target="y", score="y")
    assert named.estimate("roc_auc")["value"] == pytest.approx(AUC)


def test_a_model_is_run_and_explained():
    model = LogisticRegression().fit(ROWS.select("score"), ROWS["y"])
    for command in (fitproof.measure, fitproof.explain):
        result = command(PREDICTIONS, labels=LABELS, model=model)
        assert result.estimate("roc_auc")["value"] == pytest.approx(AUC)


@pytest.mark.parametrize(
    ("data", "labels", "message"),
    [
        (PREDICTIONS[:900], LABELS, "matched 900 rows.* 100 only in"),
        (PREDICTIONS, LABELS[:900], "matched 900 rows, leaving 100 only in"),
        (pl.concat([PREDICTIONS, PREDICTIONS[:1]]), LABELS, "1 repeated id"),
        (PREDICTIONS, pl.concat([LABELS, LABELS[:2]]), "2 repeated ids"),
        (PREDICTIONS, LABELS.with_columns(id=pl.int_range(1000)), "Check --id"),
    ],
)
def test_unmatched_and_repeated_keys_are_refused(data, labels, message):
    with pytest.raises(InputError, match=message):
        fitproof.measure(data, labels=labels, id="id")


def test_unmatched_rows_that_are_let_through_are_counted():
    result = fitproof.measure(PREDICTIONS[:900], labels=LABELS[:950], drop_missing=True)
    assert result.rows == {"read": 900, "used": 850, "missing": 50}
    assert any("no label for 50 rows, and no row for 100 labels" in n for n in result.notes)


def test_a_key_of_several_columns():
    rows = ROWS.drop("id").with_columns(shop=np.arange(1000) // 10, slot=np.arange(1000) % 10)
    labels = rows.select("slot", "shop", "y").reverse()
    result = fitproof.measure(rows.drop("y"), labels=labels, id=["shop", "slot"])
    assert result.estimate("roc_auc")["value"] == pytest.approx(AUC)


def test_a_project_gates_a_submission():
    ROWS.select("id", y="score").write_csv("submission.csv")
    LABELS.write_csv("labels.csv")
    assert main(["init", "submission.csv", "--labels", "labels.csv"]) == 0
    assert main(["check"]) == main(["accept"]) == 0
    assert fitproof.check().estimate("roc_auc")["value"] == pytest.approx(AUC)
    ROWS.select("id", y=pl.col("score").reverse()).write_csv("submission.csv")
    assert main(["check"]) == 1


def test_sealed_outcomes_stay_sealed():
    sealed = fitproof.split(ROWS, target="y").parts["sealed"]
    with pytest.raises(InputError, match="--unseal"):
        fitproof.measure(sealed.select("id", "score").reverse(), labels="split/sealed.parquet")


def test_data_in_batches_is_refused():
    with pytest.raises(InputError, match="--labels needs all rows"):
        fitproof.measure(PREDICTIONS, labels=LABELS, batch_rows=100)
