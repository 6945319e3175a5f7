"""Kinds of task that the gates have never heard of are paired, searched and held to criteria."""

import polars as pl
import pytest

from tests.tasks.test_new_kinds import KINDS, every_kind, fitproof  # noqa: F401

MARKS = KINDS[1]


@pytest.fixture
def start(fitproof, tmp_path, monkeypatch):  # noqa: F811
    """Accept a first run, and give the package."""
    monkeypatch.chdir(tmp_path)

    def accepted(kind, rows):
        rows.write_parquet("data.parquet")
        fitproof.init("data.parquet", **kind.options)
        fitproof.check()
        fitproof.accept(reason="the first model")
        return fitproof

    return accepted


def methods(result):
    return set(result.estimates.filter(against="benchmark")["method"])


def stopped(result):
    gates = result.details["gates"].filter(pl.col("status") != "passed")
    return dict(gates.select("code", "statement").rows())


@every_kind
def test_the_same_cases_are_paired_in_any_order(start, kind):
    project = start(kind, kind.served("good"))
    result = project.check(kind.served("good").reverse())
    assert methods(result) == {"paired"}
    assert result.estimate(kind.metric, against="benchmark")["value"] == pytest.approx(0)
    assert not stopped(result)


@every_kind
@pytest.mark.parametrize("seed", [0, 1], ids=["same cases", "other cases"])
def test_a_broken_segment_is_named(start, kind, seed):
    north = pl.col(kind.roles.get("race", "id")) % 8 == 0
    region = pl.when(north).then(pl.lit("north")).otherwise("region").alias("region")
    project = start(kind, kind.served("good").with_columns(region))
    broken = kind.served(pl.when(north).then("bad").otherwise("good"), seed)
    result = project.check(broken.with_columns(region))
    assert methods(result) == {"unpaired" if seed else "paired"}
    assert "region = north" in stopped(result)["worse-segment"]


def test_without_outcomes_or_ids_only_the_same_data_is_paired(start):
    project = start(MARKS, MARKS.served("good").drop("id"))
    assert methods(project.check(MARKS.served("bad").drop("id"))) == {"paired"}
    assert methods(project.check(MARKS.served("good", seed=1).drop("id"))) == {"unpaired"}


def test_a_first_model_with_no_baseline_needs_a_criterion(fitproof):  # noqa: F811
    def stops(**goal):
        options = MARKS.options | goal | {"no_config": True, "no_record": True}
        return set(stopped(fitproof.check(MARKS.served("good"), **options)))

    assert stops() == {"not-above-baseline"}
    assert stops(criteria="mean_mark >= 0.7 for each region") == set()
    assert stops(criteria="mean_mark >= 0.9") == {"criterion-missed"}
