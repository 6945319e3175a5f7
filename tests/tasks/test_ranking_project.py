"""A ranker from its first look at the data to production, with the slips of real pipelines."""

import polars as pl
import pytest

import fitproof
from tests.tasks.test_ranking import RANK, ROLES, codes, lists, values

UNSCORED = {"query": "user", "item": "item", "target": "grade"}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_inspect_states_what_a_ranker_has_to_beat():
    sentences = " ".join(fitproof.inspect(lists().drop("score"), **UNSCORED).verdict.sentences)
    measured = fitproof.measure(lists(), **ROLES)
    for baseline in ("random order", "popularity"):
        assert f"{values(measured, baseline)['ndcg@10']:.3f}" in sentences
        assert baseline in sentences


def test_data_without_named_roles_gets_no_false_lead():
    assert "class" not in " ".join(fitproof.inspect(lists().select("user", "taste")).notes)
    with pytest.raises(fitproof.InputError, match="--query"):
        fitproof.evaluate(lists(), target="grade", score="score")


def test_a_split_keeps_each_query_whole():
    parts = fitproof.split(lists(), query="user", target="grade").parts
    assert sum(part["user"].n_unique() for part in parts.values()) == 300


def test_a_baseline_with_other_ids_is_not_beaten():
    new, labels = lists().select("user", "item", "score"), lists().select("user", "item", "grade")
    old = new.with_columns(pl.col("item") + 1000)
    result = fitproof.compare(new, **UNSCORED, labels=labels, baseline=old)
    assert codes(result, "error") == ["unjudged-lists"]
    assert result.verdict.tone == "bad"


def test_a_release_cannot_gain_by_losing_items_or_queries():
    def missing(frame):
        result = fitproof.check(frame, no_record=True)
        return "missing-cases" in codes(result, "error")

    lists().write_parquet("lists.parquet")
    fitproof.init("lists.parquet", **ROLES)
    fitproof.check()
    fitproof.accept()
    assert missing(lists().filter(RANK <= 3))
    assert missing(lists().filter(pl.col("item") % 4 > 0))  # a shard of the index is down
    assert missing(lists().filter(pl.col("user") < 250))
    assert not missing(lists().filter((pl.col("grade") > 0) | (RANK <= 20)).reverse())
    assert not missing(lists(1).with_columns(pl.col("user") + 1000))


def test_broken_scores_are_seen_without_labels():
    def alerts(score):
        production = lists(1, 800).with_columns(pl.col("week") + 8, score=score).drop("grade")
        result = fitproof.monitor(lists(users=800), production, **ROLES, period="week")
        return codes(result, "warning") + codes(result, "error")

    assert not alerts(pl.col("score"))
    assert alerts(pl.lit(0.0))
    assert alerts(pl.col("score") - pl.col("taste"))  # as if that feature were all zeros


def test_searches_without_a_click_do_not_pass_for_unjudged():
    production = lists(1, 800).with_columns(pl.col("week") + 8)
    clicks = production.filter(pl.col("grade") > 0, pl.col("user") % 3 > 0)["user", "item", "grade"]
    data = lists(users=800), production.drop("grade")
    with pytest.raises(fitproof.InputError, match="grade 0"):
        fitproof.monitor(*data, labels=clicks, **ROLES, period="week")
    result = fitproof.monitor(*data, labels=clicks, **ROLES, period="week", drop_missing=True)
    assert "performance-drop" not in codes(result)
    failed = production.filter(pl.col("user") % 3 == 0, item=0).with_columns(pl.col("grade") * 0)
    labels = pl.concat([clicks, failed[clicks.columns]])
    result = fitproof.monitor(*data, labels=labels, **ROLES, period="week")
    assert "performance-drop" in codes(result, "error")


def test_stored_lists_are_sent_again_with_their_late_labels():
    fitproof.monitor(lists(users=800), history="history", **ROLES, period="week")
    labelled = lists(1, 800, noise=4).with_columns(pl.col("week") + 8)
    production, labels = labelled.drop("grade"), labelled.select("user", "item", "grade")
    fitproof.monitor("history", production)
    expected = fitproof.measure(labelled.filter(week=8), **ROLES).estimate("ndcg@10")["value"]
    for late in (labels, None):  # lists that come once more without labels keep theirs
        result = fitproof.monitor("history", production, labels=late)
        observed = result.estimates.filter(metric="ndcg@10", period="8", basis="observed")
        assert observed["value"][0] == pytest.approx(expected)
        assert "performance-drop" in codes(result, "error")
