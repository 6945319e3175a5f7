"""A task that cannot be estimated without labels is monitored where they have arrived."""

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import fitproof
from fitproof.unlabelled.estimation import Estimation
from tests.monitored import ROLES, classified

PERIOD, Y = pl.col("period"), pl.col("y")
REFERENCE, PRODUCTION = (
    frame.with_columns(region=pl.int_range(pl.len()) % 2, id=pl.int_range(pl.len()))
    for frame in (classified(0, 6, 1000), classified(1, 5, 1000))
)
BLIND = PRODUCTION.with_columns(
    pl.when(PERIOD >= 2).then(pl.col("score").shuffle(0)).otherwise("score")
)


@pytest.fixture(autouse=True)
def without_estimates(monkeypatch):
    monkeypatch.setattr(Estimation, "for_kind", lambda _: None)


def watch(production, **options):
    result = fitproof.monitor(REFERENCE, production, **ROLES, by="region", id="id", **options)
    assert "estimated" not in result.estimates["basis"]
    assert status(result, "estimates-without-labels") == "skipped"
    assert result.to_html()
    return result


def status(result, code):
    return next(check.status for check in result.checks if check.code == code)


def test_labelled_periods_are_measured_and_pass():
    result = watch(PRODUCTION)
    last = PRODUCTION.filter(period=4)
    observed = result.estimate("roc_auc", dataset="production", period="4")
    assert observed.value == pytest.approx(roc_auc_score(last["y"], last["score"]))
    assert result.verdict.tone == "good"


@pytest.mark.parametrize("labelled", [PERIOD < 4, pl.col("id") % 3 == 0], ids=["late", "sampled"])
def test_a_drop_shows_in_the_labels_that_there_are(labelled):
    result = watch(BLIND.with_columns(pl.when(labelled).then(Y)))
    assert status(result, "performance-drop") == status(result, "segment-drop") == "flagged"
    assert result.verdict.tone == "bad"


@pytest.mark.parametrize("labelled_periods", [0, 4])
def test_a_period_without_labels_is_no_pass(labelled_periods):
    result = watch(PRODUCTION.with_columns(pl.when(labelled_periods > PERIOD).then(Y)))
    assert status(result, "performance-drop") == status(result, "segment-drop") == "skipped"
    assert result.verdict.tone == "unsure"


def test_inputs_and_outputs_are_watched_without_labels():
    changed = PRODUCTION.drop("y").with_columns(pl.col("b") + 100, pl.col("score") / 5)
    codes = {finding.code for finding in watch(changed).findings}
    assert {"out-of-range", "decision-shift"} <= codes


def test_a_history_takes_late_labels(tmp_path):
    assert watch(BLIND.drop("y"), history=tmp_path).verdict.tone == "unsure"
    assert fitproof.monitor(tmp_path, labels=BLIND.select("id", "y")).verdict.tone == "bad"


def test_a_method_is_refused():
    with pytest.raises(fitproof.InputError, match="cannot be estimated without labels"):
        watch(PRODUCTION, method="weighting")
