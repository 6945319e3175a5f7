"""What a pass does not cover, and the ways around a gate that have been closed."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import fitproof

AUDITED = {"protected": "region", "threshold": 0.3, "waive": "disparity=Known and accepted."}


def topics(result):
    return result.details["unjudged"]["topic"].to_list()


def test_a_pass_says_in_every_format_what_no_gate_looked_at(project):
    result = fitproof.check(project.rows(1000), criteria="roc_auc >= 0.6")
    assert result.verdict.headline.startswith("Ready to release")
    assert result.verdict.sentences[0].startswith("No gate looked at changes since the last")
    room = result.estimate("roc_auc").value - 0.6
    for shown in (repr(result), result.to_markdown(), result.to_html()):
        for text in ("What no gate looked at", "fairness between groups", f"{room:.2f} to spare"):
            assert text in shown
    assert any("train test overlap" in topic for topic in topics(result))
    assert any("recall" in topic for topic in topics(result))


def test_a_topic_leaves_the_list_once_it_has_a_gate(project):
    options = {
        "criteria": ["recall >= 0.1", "roc_auc >= 0.5 for each region"],
        "protected": "region",
        "cost": {"fp": 1, "fn": 2},
        "rule": "age: 0..120",
        "serve": lambda rows: np.full(len(rows), 0.5),
    }
    project.accept(rows := project.rows(1000), **options)
    metrics, *checks = topics(fitproof.check(rows, **options))
    assert "precision" in metrics
    assert "recall" not in metrics
    assert all(topic.startswith("the check for") for topic in checks)


def tilted(rows, by):
    """Lower the scores of one region, and raise those of another."""
    side = rows["region"].replace_strict({"north": -1, "south": 1}, default=0).to_numpy()
    return rows.with_columns(score=expit(logit(rows["score"].to_numpy()) + by * side))


@pytest.mark.parametrize("sample", [0, 1], ids=["the same rows", "new rows"])
def test_a_gap_that_grew_since_the_benchmark_stops_the_release(project, sample):
    project.accept(old := tilted(project.rows(9000), 0.1), **AUDITED)
    new = tilted(project.rows(9000, sample=sample), 0.35)
    result = fitproof.check(new, **AUDITED)
    (grown,) = [finding for finding in result.findings if finding.code == "disparity-grew"]
    assert result.exit_status == 1
    assert 'a gap between the groups of "region" grew' in result.verdict.headline
    groups = [grown.evidence[side].removeprefix("region = ") for side in ("slice", "against")]
    for rows, side in ((old, "old"), (new, "new")):
        first, second = ((rows.filter(region=group)["score"] >= 0.3).mean() for group in groups)
        assert grown.evidence[side] == pytest.approx(first - second)


def test_gaps_that_hold_or_shrink_pass(project):
    project.accept(tilted(project.rows(), 0.3), **AUDITED)
    retrained = [tilted(project.rows(sample=n % 2 * n, seed=n), 0.3) for n in range(1, 9)]
    for rows in (*retrained, project.rows()):
        gates = project.gates(rows, **AUDITED, no_record=True)
        assert gates["disparity-grew"].status == "passed"


def test_gaps_that_the_benchmark_lacks_are_listed_and_not_passed(project):
    project.accept(project.rows(1000))
    result = fitproof.check(project.rows(1000, sample=1), **AUDITED)
    assert "disparity-grew" not in result.details["gates"]["code"]
    assert "the check for disparity grew" in topics(result)


@pytest.mark.parametrize(
    ("column", "where"),
    [
        ("age>40", "age>40 = yes"),
        ("age>40", "age>40=yes"),
        ("age <= 40", "age <= 40 == yes"),
        ("<old>", "<old> = yes"),
        ("a=b", "'a=b' = yes"),
        ("age>40", "age>40 = yes and age > 0"),
    ],
)
def test_a_criterion_can_name_a_column_that_holds_a_sign(project, column, where):
    answer = pl.when(pl.col("age") > 40).then(pl.lit("yes")).otherwise(pl.lit("no"))
    rows = project.rows(600).with_columns(answer.alias(column))
    gates = project.gates(rows, criteria=f"roc_auc >= 0.5 where {where}", no_record=True)
    (gate,) = [gate for gate in gates.values() if gate.code == "criterion-missed"]
    older = rows.filter(pl.col("age") > 40)
    assert gate.value == pytest.approx(roc_auc_score(older["y"], older["score"]))
