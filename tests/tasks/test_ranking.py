"""Rankings, against brute force, scikit-learn and simulations with a known truth."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, ndcg_score

import fitproof
from fitproof import InputError
from fitproof.engine import large_cases

ROLES = {"query": "user", "item": "item", "target": "grade", "score": "score"}
NAMES = ["ndcg@2", "ndcg", "map@3", "map", "mrr@2", "mrr", "precision@3", "recall@2", "hit_rate@2"]


def lists(seed=0, users=300, items=30, noise=1.0):
    """Items with a popularity of their own, and users with a taste of their own."""
    rng = np.random.default_rng(seed)
    user, item = np.divmod(np.arange(users * items), items)
    taste = rng.normal(size=len(user))
    appeal = taste + np.linspace(-0.5, 0.5, items)[item]
    columns = {"user": user, "item": item, "taste": taste, "week": user * 8 // users}
    columns["region"] = rng.choice(["east", "north", "west"], users)[user]
    columns["grade"] = np.digitize(appeal + rng.normal(0, 0.5, len(user)), [1.2, 2])
    return pl.DataFrame(columns | {"score": appeal + rng.normal(0, noise, len(user))})


RANK = pl.col("score").rank("ordinal", descending=True).over("user").cast(pl.Int64)
REVERSED = -pl.when(RANK <= 10).then(11 - RANK).otherwise(RANK)


def values(result, model="score"):
    overall = result.estimates.filter(pl.col("against", "slice", "period").is_null(), model=model)
    return dict(overall.select("metric", "value").iter_rows())


def codes(result, severity=None):
    return [f.code for f in result.findings if severity in (None, f.severity)]


def by_definition(ranked, grades, name):
    """One metric of one list of grades, where `grades` are all of the query's."""
    family, _, depth = name.partition("@")
    depth = int(depth or 99)
    top, relevant = ranked[:depth], sum(grade > 0 for grade in grades)
    ranks = [rank for rank, grade in enumerate(top, 1) if grade > 0]
    if not ranks:
        return 0

    def dcg(gains):
        return sum(gain / np.log2(rank + 1) for rank, gain in enumerate(gains[:depth], 1))

    return {
        "ndcg": dcg(top) / dcg(sorted(grades, reverse=True)),
        "map": sum(found / rank for found, rank in enumerate(ranks, 1)) / relevant,
        "mrr": 1 / ranks[0],
        "precision": len(ranks) / depth,
        "recall": len(ranks) / relevant,
        "hit_rate": 1,
    }[family]


def test_ties_and_random_order_give_the_mean_over_all_orders():
    rng = np.random.default_rng(0)
    user = np.repeat(np.arange(40), rng.integers(1, 6, 40))
    score = rng.choice([0, 1, 2, np.nan], len(user), p=[0.4, 0.3, 0.2, 0.1])
    frame = pl.DataFrame({"user": user, "grade": rng.integers(0, 3, len(user)), "score": score})
    expected = {"score": [], "random order": []}
    for _, rows in frame.group_by("user"):
        listed = rows.drop_nans().select("score", "grade").rows()
        for model, key in (("score", lambda row: -row[0]), ("random order", lambda row: 0)):
            orders = [[g for _, g in sorted(order, key=key)] for order in permutations(listed)]
            each = [[by_definition(o, list(rows["grade"]), n) for n in NAMES] for o in orders]
            expected[model].append(np.mean(each, 0))
    for seed in range(2):
        shuffled = frame.sample(fraction=1, shuffle=True, seed=seed)
        result = fitproof.measure(shuffled, **ROLES | {"item": None}, metric=NAMES)
        for model, each in expected.items():
            means = dict(zip(NAMES, np.mean(each, 0), strict=True))
            assert values(result, model) == pytest.approx(means, abs=1e-12)


@pytest.mark.parametrize("gain", ["linear", "exponential"])
def test_weighted_values_match_scikit_learn(gain):
    frame = lists().with_columns(weight=pl.col("user") % 3 + 1)
    grades, scores = (frame[name].to_numpy().reshape(300, 30) for name in ("grade", "score"))
    weight, gains = np.arange(300) % 3 + 1, grades if gain == "linear" else 2**grades - 1
    result = values(fitproof.measure(frame, **ROLES, gain=gain, weight="weight"))
    assert result["ndcg@10"] == pytest.approx(ndcg_score(gains, scores, k=10, sample_weight=weight))
    pairs = zip(grades > 0, scores, strict=True)
    precisions = [average_precision_score(*pair) if pair[0].any() else 0 for pair in pairs]
    assert result["map"] == pytest.approx(np.average(precisions, weights=weight))


@pytest.fixture
def trec(tmp_path):
    """Query 1 has a tie, 2 nothing relevant, 3 no judgements and 4 no list."""
    run, qrels = tmp_path / "system.run", tmp_path / "judged.txt"
    run.write_text(
        "1 Q0 a#1 1 2.0 x\n1\tQ0\tb  2 2.0 x\n1 Q0 u 3 1 x\n2 Q0 a 1 1 x\n3 Q0 a 1 1 x\n"
    )
    qrels.write_text("1 0 a#1 2\n1 0 b -1\n1 0 c 1\n2 0 a 0\n\n4 0 a 1\n")
    return run, qrels


def test_trec_files_are_joined_and_what_does_not_match_is_stated(trec):
    result = fitproof.measure(trec[0], labels=trec[1], ties="trec")
    assert values(result)["mrr"] == pytest.approx((1 / 2 + 0) / 2)  # "b" comes before "a#1"
    assert values(result)["recall@10"] == pytest.approx((1 / 2 + 0) / 2)
    assert result.rows == {"read": 4, "used": 2, "unjudged_queries": 1, "unanswered_queries": 1}
    assert "ranks 1 unjudged item" in " ".join(result.notes)
    assert codes(result, "error") == ["unanswered-queries"]
    allowed = fitproof.measure(trec[0], labels=trec[1], drop_missing=True)
    assert values(allowed)["mrr"] == pytest.approx(3 / 4 / 2)
    assert not codes(allowed, "error")


def test_a_second_run_is_judged_on_its_own_lists(trec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.run").write_text("1 Q0 c 1 9 x\n1 Q0 z 2 8 x\n2 Q0 a 1 1 x\n")
    result = fitproof.compare(trec[0], labels=trec[1], baseline="old.run", drop_missing=True)
    assert result.about["baselines"] == ["old.run"]
    assert values(result, result.about["models"][0])["mrr"] == pytest.approx(3 / 8)
    assert values(result, "old.run")["mrr"] == pytest.approx(1 / 2)
    assert result.about["models"][0].endswith("system.run")


@pytest.mark.parametrize(
    ("line", "message"),
    [("1 Q0 z 4", "Line 6 of system.run"), ("1 Q0 b 4 0 x", "row 6 repeats an item")],
)
def test_a_faulty_run_is_refused(trec, line, message):
    trec[0].write_text(trec[0].read_text() + line)
    with pytest.raises(InputError, match=message):
        fitproof.measure(trec[0], labels=trec[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"item": "region"}, "repeats within one"),
        ({"item": None, "ties": "trec"}, "Add --item"),
        ({"metric": "roc_auc"}, "Choose ndcg"),
        ({"threshold": 0.5}, "does not apply"),
        ({"by": "taste"}, "varies within one query"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        fitproof.measure(lists(users=20), **ROLES | options)


def test_row_order_changes_no_value_period_or_interval():
    hours = pl.duration(hours=pl.col("user") * 3 + pl.col("item"))
    frame = lists().with_columns(
        time=pl.datetime(2026, 1, 1) + hours, score=pl.col("score").round()
    )
    one, other = (
        fitproof.measure(rows, **ROLES, time="time", every="week").estimates
        for rows in (frame, frame.sample(fraction=1, shuffle=True, seed=0))
    )
    assert_frame_equal(one, other, rel_tol=1e-9, abs_tol=1e-12)


def test_identical_lists_are_not_told_apart():
    frame = lists().with_columns(other=(pl.col("score") * 3 + pl.col("user") % 7).exp())
    result = fitproof.compare(frame, **ROLES, baseline="other")
    assert (result.estimates.filter(against="other")["value"] == 0).all()
    assert result.details["wins"].filter(against="other")["ties"][0] == 300
    assert "is better" not in result.verdict.headline


def test_a_release_follows_the_lists_and_not_the_scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def check(score):
        lists().with_columns(score=score).write_parquet("lists.parquet")
        return fitproof.check("lists.parquet")

    lists().write_parquet("lists.parquet")
    fitproof.init("lists.parquet", **ROLES, criteria="recall@7 >= 0.1")
    first = check(REVERSED)
    assert (first.exit_status, codes(first, "error")) == (1, ["reversed-order"])
    assert check(pl.col("score")).exit_status == 0
    fitproof.accept(reason="the first model")
    assert check(pl.col("score") * 100 + pl.col("user")).exit_status == 0
    assert "worse-than-benchmark" in codes(check(lists(noise=1.6)["score"]))
    assert "ndcg@10" in fitproof.history().estimates["metric"]


def test_scores_without_skill_are_not_called_reversed():
    results = [fitproof.evaluate(lists(seed, 40, 12, noise=1e6), **ROLES) for seed in range(30)]
    assert sum("reversed-order" in codes(result) for result in results) <= 2


def test_scores_that_give_the_grades_away_are_not_trusted():
    result = fitproof.evaluate(lists().with_columns(score=pl.col("grade") + 0.1), **ROLES)
    assert codes(result, "error") == ["predictions-equal-target"]


def test_popularity_learns_nothing_from_a_query_itself():
    frame = lists().with_columns(item=pl.int_range(pl.len()))  # no item is seen twice
    result = fitproof.measure(frame, **ROLES)
    assert values(result, "popularity") == pytest.approx(values(result, "random order"))
    result = fitproof.measure(lists(), **ROLES)
    known = fitproof.measure(lists().with_columns(score="item"), **ROLES)
    assert values(result, "popularity")["map"] == pytest.approx(values(known)["map"], abs=0.03)


def test_short_lists_face_the_whole_catalogue():
    frame = lists()
    top = frame.filter(RANK <= 10).select("user", "item", "score")
    liked = frame.filter(pl.col("grade") > 0).select("user", "item", "grade")
    result = fitproof.evaluate(top, labels=liked, query="user", item="item")
    whole = fitproof.measure(frame.filter(pl.col("grade").max().over("user") > 0), **ROLES)
    for model, name in (("score", "ndcg@10"), ("popularity", "map"), ("random order", "recall@10")):
        assert values(result, model)[name] == pytest.approx(values(whole, model)[name])
    assert result.details["catalogue"]["recommended"][0] == top["item"].n_unique()


def test_a_failing_kind_of_query_is_found():
    broken = pl.when(pl.col("region") == "west").then("item").otherwise("score")
    result = fitproof.evaluate(lists(users=900).with_columns(score=broken), **ROLES)
    assert any("west" in f.message for f in result.findings if f.code == "weak-slice")
    assert "NDCG by depth" in result.to_html()


def test_intervals_cover_where_queries_come_in_units():
    def draw(seed, people):
        frame = lists(seed, people * 4, 12).with_columns(person=pl.col("user") // 4)
        skill = np.random.default_rng(seed).choice([0.1, 4], people)[frame["person"]]
        return frame.with_columns(
            score=pl.col("taste") + (pl.col("score") - pl.col("taste")) * skill
        )

    truth = values(fitproof.measure(draw(999, 20_000), **ROLES, unit="none"))
    covered = []
    for seed in range(60):
        result = fitproof.measure(draw(seed, 40), **ROLES, unit="person")
        covered += [
            result.estimate(m)["low"] <= v <= result.estimate(m)["high"] for m, v in truth.items()
        ]
    assert 0.91 < np.mean(covered) < 0.99


@pytest.mark.parametrize("apart", [False, True], ids=["one table", "with labels"])
def test_batches_give_the_same_values(tmp_path, monkeypatch, apart):
    monkeypatch.setattr(large_cases, "PART_ROWS", 1500)
    frame = lists().sample(fraction=1, shuffle=True, seed=0)
    options = ROLES | {"by": "region", "period": "week"}
    if apart:
        frame.filter(pl.col("grade") > 0).write_csv(tmp_path / "labels.csv")
        frame, options["labels"] = frame.drop("grade").filter(RANK < 9), tmp_path / "labels.csv"
    frame.write_parquet(path := tmp_path / "lists.parquet")
    whole, parts = (fitproof.evaluate(path, **options, batch_rows=n) for n in (None, 1000))
    ours, theirs = (
        result.estimates.filter(pl.col("against").is_null(), model="score")
        for result in (whole, parts)
    )
    assert ours["value"].to_numpy() == pytest.approx(theirs["value"].to_numpy())
    assert whole.rows == parts.rows
    assert "Popularity is counted within each part" in " ".join(parts.notes)


def test_a_drop_in_production_raises_an_alert():
    def alerts(noise):
        production = lists(1, 800, noise=noise).with_columns(pl.col("week") + 8)
        labels = production.select("user", "item", "grade")
        result = fitproof.monitor(
            lists(users=800), production.drop("grade"), labels=labels, **ROLES, period="week"
        )
        return codes(result, "error")

    assert not alerts(1)
    assert "performance-drop" in alerts(4)


def test_a_history_takes_lists_with_their_labels(tmp_path):
    fitproof.monitor(lists(users=800), history=tmp_path, **ROLES, period="week")
    production = lists(1, 800, noise=4).with_columns(pl.col("week") + 8)
    labels = production.select("user", "item", "grade")
    result = fitproof.monitor(tmp_path, production.drop("grade"), labels=labels)
    assert "performance-drop" in codes(result, "error")


def rankers():
    from lightgbm import LGBMRanker
    from xgboost import XGBRanker

    small = {"n_estimators": 10, "n_jobs": 1}
    return {"lgbm": LGBMRanker(**small, verbose=-1), "xgb": XGBRanker(**small)}


def test_crossval_matches_rankers_trained_by_hand():
    frame = lists(users=120).drop("score").with_columns(weight=pl.lit(1.0))
    halves = np.arange(120).reshape(2, 60)
    result = fitproof.crossval(
        frame.sort("item", "user"),  # no query's rows are together
        **ROLES | {"score": None},
        model=rankers() | {"pointwise": LogisticRegression()},
        features="taste",
        weight="weight",
        splitter=[halves, halves[::-1]],
    )
    inputs, grades = frame.select("taste").to_pandas(), frame["grade"].to_numpy()
    rows = np.arange(len(frame)).reshape(2, -1)
    for name, ranker in rankers().items():
        each = []
        for train, test in (rows, rows[::-1]):
            ranker.fit(inputs.iloc[train], grades[train], group=[30] * 60)
            scores = ranker.predict(inputs.iloc[test]).reshape(60, 30)
            each.append(ndcg_score(grades[test].reshape(60, 30), scores, k=10))
        assert result.estimate("ndcg@10", model=name)["value"] == pytest.approx(np.mean(each))
    assert result.estimate("ndcg@10", model="pointwise")["value"] > 0.7


def test_a_backtest_trains_on_earlier_queries():
    frame, model = lists().drop("score"), rankers()["lgbm"]
    result = fitproof.backtest(frame, **ROLES | {"score": None}, model=model, period="week")
    assert result.estimate("ndcg@10", against="popularity").above(0)


def sklearn_ndcg(grades, scores):
    return ndcg_score([grades], [scores], k=10)


def junk(grades, scores):
    return (grades[:3] == 0).sum()


JUNK = fitproof.metric(junk, better="lower")


def test_a_metric_of_your_own_gets_each_list():
    frame, ours = lists(users=40), fitproof.metric(sklearn_ndcg, better="higher")
    result = fitproof.evaluate(frame, **ROLES, metric=[JUNK, ours, "ndcg@10"])
    assert values(result)["sklearn_ndcg"] == pytest.approx(values(result)["ndcg@10"])
    top = frame.filter(RANK <= 3)
    assert values(result)["junk"] == pytest.approx((top["grade"] == 0).sum() / 40)
    assert result.estimate("junk", against="popularity").below(0)
    wins = result.details["wins"].filter(against="random order")
    assert wins["wins"][0] > wins["losses"][0]
    assert "variation between queries" in " ".join(result.notes)


def test_ties_do_not_let_the_order_of_rows_flatter_your_own_metric():
    frame, metric = lists().with_columns(score=0.0), f"{__name__}:JUNK"
    best, worst = (
        values(fitproof.measure(frame.sort("grade", descending=way), **ROLES, metric=metric))
        for way in (True, False)
    )
    assert best == worst
    assert best["junk"] == pytest.approx(3 * (frame["grade"] == 0).mean(), abs=0.12)


def test_your_own_metric_in_crossval_and_against_a_catalogue():
    frame = lists(users=60)
    roles = ROLES | {"score": None, "metric": [JUNK, "precision@3"]}
    trained = fitproof.crossval(frame, **roles, model=LogisticRegression(), features="taste")
    liked = frame.filter(pl.col("grade") > 0).select("user", "item", "grade")
    short = fitproof.evaluate(frame.drop("grade").filter(RANK <= 5), labels=liked, **roles)
    for result in (trained, short):
        precision = result.estimate("precision@3").value
        assert result.estimate("junk").value == pytest.approx(3 - 3 * precision)


def fitted_rankers():
    train = lists(1, users=100)
    inputs, grades = train.select("taste", "item").to_pandas(), train["grade"].to_numpy()
    fitted = {name: r.fit(inputs, grades, group=[30] * 100) for name, r in rankers().items()}
    return fitted | {"pointwise": LogisticRegression().fit(inputs, grades > 0)}


def test_fitted_rankers_are_judged_as_their_stored_scores_are():
    frame, models = lists().drop("score").sample(fraction=1, shuffle=True, seed=0), fitted_rankers()
    inputs = frame.select("taste", "item").to_pandas()
    stored = {name: models[name].predict(inputs) for name in ("lgbm", "xgb")}
    stored["pointwise"] = models["pointwise"].predict_proba(inputs)[:, 1]
    stored["function"] = frame["item"] - frame["user"]
    models["function"] = lambda rows: rows["item"] - rows["user"]
    roles = ROLES | {"score": None}
    ours = fitproof.evaluate(frame, **roles, model=models)
    theirs = fitproof.evaluate(frame.with_columns(**stored), **roles | {"score": list(stored)})
    assert_frame_equal(ours.estimates, theirs.estimates)
    with pytest.raises(InputError, match='"grade"'):  # a function never sees the outcome
        fitproof.measure(frame, **roles, model=lambda rows: rows["grade"])


@pytest.mark.parametrize("batch_rows", [None, 1000])
def test_a_fitted_ranker_scores_only_the_listed_items(tmp_path, monkeypatch, batch_rows):
    monkeypatch.setattr(large_cases, "PART_ROWS", 1000)
    frame, models = lists(), fitted_rankers()
    models["xgb"].save_model(old := tmp_path / "old.json")
    listed = frame.filter(RANK <= 12).drop("grade", "score")
    listed.write_parquet(path := tmp_path / "lists.parquet")
    roles = {"query": "user", "item": "item", "labels": frame.select("user", "item", "grade")}
    roles["target"] = "grade"
    run = fitproof.compare(path, **roles, model=models["lgbm"], baseline=old, batch_rows=batch_rows)
    for name, model in (("LGBMRanker", "lgbm"), ("old", "xgb")):
        scores = models[model].predict(listed.select("taste", "item").to_pandas())
        stored = fitproof.measure(listed.with_columns(score=scores), **roles)
        assert values(run, name) == pytest.approx(values(stored))


def test_a_fitted_ranker_is_released_and_monitored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, roles = lists().drop("score"), ROLES | {"score": None, "model": "ranker.txt"}
    frame.write_parquet("lists.parquet")
    fitted_rankers()["lgbm"].booster_.save_model("ranker.txt")
    fitproof.init("lists.parquet", **roles)
    assert fitproof.check().exit_status == 0
    fitproof.accept(reason="the first ranker")
    assert "worse-than-benchmark" in codes(fitproof.check(model=lambda rows: rows["item"]))
    broken = lists(1).drop("score").with_columns(pl.col("week") + 8, -pl.col("taste"))
    fitproof.monitor(frame, history="history", **roles, period="week")
    assert "performance-drop" in codes(fitproof.monitor("history", broken, model="ranker.txt"))


def test_score_and_relevance_are_recognised_in_any_case():
    rows = lists(users=40).select("user", SCORE="score", Relevance="grade")
    named = fitproof.measure(rows, query="user", score="SCORE", target="Relevance")
    assert fitproof.measure(rows, query="user").estimates.equals(named.estimates)
