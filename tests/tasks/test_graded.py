"""Graded outputs, against loops, statsmodels, scikit-learn and simulations with a known truth."""

import json
import struct
import zipfile
from itertools import combinations

import numpy as np
import polars as pl
import pyarrow
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.metrics import cohen_kappa_score

import fitproof
from benchmarks.graded import (
    SAMPLES,
    corrected_coverage,
    difference_coverage,
    judged,
    plain_coverage,
)
from fitproof.cli import main


def answers(seed=0, questions=300, samples=1, **skills):
    """Whether each system passed each sample, of questions that differ in difficulty."""
    random = np.random.default_rng(seed)
    ease, question = random.normal(0, 1.5, questions), np.repeat(np.arange(questions), samples)
    passed = {
        name: random.random(len(question)) < expit(ease[question] + skill)
        for name, skill in (skills or {"new": 1, "old": 0}).items()
    }
    return pl.DataFrame({"id": question, "topic": question % 3, **passed})


def long(wide):
    return wide.unpivot(index=["id", "topic"], variable_name="system", value_name="passed")


LONG = {"grade": "passed", "system": "system", "id": "id"}


def codes(result):
    return {finding.code: finding for finding in result.findings}


def test_the_mean_has_the_clustered_error_of_statsmodels():
    data = answers(questions=60, samples=20).with_columns(pl.col("new") * 3.0)
    fit = sm.OLS(data["new"].to_numpy(), np.ones(len(data))).fit(
        cov_type="cluster", cov_kwds={"groups": data["id"].to_numpy()}, use_t=True
    )
    for roles in ({"unit": "id"}, {"id": "id"}, {"question": "id"}):
        mean = fitproof.measure(data, grade="new", **roles).estimate("mean")
        assert mean.value == pytest.approx(fit.params[0])
        assert [mean.low, mean.high] == pytest.approx(fit.conf_int()[0], abs=0.03)
    naive = fitproof.measure(data, grade="new", id="id", unit="none").estimate("mean")
    assert naive.high - naive.low < (mean.high - mean.low) / 2


def pass_at(data, k):
    each = data.group_by("id").agg("new", pl.col("weight").first())
    chances = [np.mean(list(map(any, combinations(row, k)))) for row in each["new"].to_list()]
    return np.average(chances, weights=each["weight"])


def test_pass_at_k_is_the_share_of_draws_that_hold_a_pass():
    data = answers(questions=80, samples=8).with_row_index()
    data = data.filter((pl.col("index") % 8 < 6) | (pl.col("id") % 2 == 0))
    data = data.with_columns(weight=pl.col("topic") + 1, hot=pl.col("index") % 2)
    result = fitproof.measure(
        data, grade="new", unit="id", weight="weight", by="hot", metric="pass@1,pass@3,pass@7"
    )
    for k in (1, 3):
        assert result.estimate(f"pass@{k}").value == pytest.approx(pass_at(data, k))
    within = result.estimate("pass@3", slice="hot = 1").value
    assert within == pytest.approx(pass_at(data.filter(hot=1), 3))
    assert result.estimate("pass@7").value is None
    assert "7 or more samples" in result.estimate("pass@7").note


@pytest.mark.parametrize("metric", ["mean", "pass@3"])
def test_intervals_cover_where_samples_share_questions_and_those_share_sources(metric):
    assert plain_coverage(metric, runs=100) >= 0.9


def test_a_pass_mark_and_lower_grades():
    errors = [0.0, 0.1, 0.2, 0.9] * 10
    passed = fitproof.measure(grade=errors, better="lower", pass_mark=0.2)
    assert passed.estimate("mean").value == 0.75
    assert passed.about["directions"]["mean"] == "higher"
    result = fitproof.compare(grade=errors, baseline=np.add(errors, 0.1), better="lower")
    assert result.verdict.tone == "good"


def test_grades_may_be_two_words():
    marks = ["Pass", "fail", "pass", "pass"]
    assert fitproof.measure(grade=marks, positive="pass").estimate("mean").value == 0.75
    for positive in (None, "passed"):
        with pytest.raises(fitproof.InputError, match="--positive"):
            fitproof.measure(grade=marks, positive=positive)


def test_long_and_wide_tables_agree():
    wide = answers(samples=3, new=1, old=0).with_columns(weight=pl.col("topic") + 1)
    table = long(wide.drop("weight")).with_columns(weight=pl.col("topic") + 1)
    table = table.sort("id", "system", descending=True, maintain_order=True)
    common = {"baseline": "old", "by": "topic", "weight": "weight", "metric": "mean,pass@2"}
    results = (
        fitproof.compare(wide, grade="new", id="id", **common),
        fitproof.compare(table, **LONG, **common),
    )
    first, second = (r.estimates.select("value", "low", "high").to_numpy() for r in results)
    assert first == pytest.approx(second)
    assert results[1].verdict.headline.startswith('"new" is better than "old"')


def test_many_systems_are_ranked_and_a_tie_is_priced():
    result = fitproof.compare(long(answers(1, questions=800, a=2, b=0, c=0, d=-2)), **LONG)
    ranks = {
        m: (a, b) for m, a, b in result.details["ranks"]["model", "best_rank", "worst_rank"].rows()
    }
    assert ranks == {"a": (1, 1), "b": (2, 3), "c": (2, 3), "d": (4, 4)}
    tie = codes(result)["no-clear-winner"]
    assert tie.columns == ["b", "c"]
    assert "times as many rows would settle it" in tie.advice


def test_the_questions_that_got_worse_are_listed():
    data = answers()
    result = fitproof.compare(data, grade="new", baseline="old", id="id")
    worse = data.filter(pl.col("old") & ~pl.col("new"))["id"].cast(str).to_list()
    assert result.details["got_worse"]["id"].to_list() == worse
    assert result.details["wins"]["losses"].item() == len(worse)


def test_a_system_is_not_scored_on_the_questions_that_it_chose():
    wide = answers(new=0, old=0)
    skipped = (pl.col("system") == "new") & ~pl.col("passed") & (pl.col("id") % 4 > 0)
    table = long(wide).filter(~skipped)
    with pytest.raises(fitproof.InputError, match=r'"new" has no grade for \d+ of 300 rows'):
        fitproof.compare(table, **LONG)
    failed = fitproof.compare(table, **LONG, missing_grade=0)
    assert failed.estimate("mean", model="new").value == pytest.approx(wide["new"].mean())
    dropped = fitproof.compare(table, **LONG, drop_missing=True)
    assert dropped.verdict.tone == "bad"
    assert codes(dropped)["missing-grades"].severity == "error"


def test_questions_that_only_the_baseline_file_has_are_missing_grades():
    data = answers()
    new, old = data.filter("new").select("id", "new"), data.select("id", new="old")
    result = fitproof.compare(new, grade="new", baseline=old, id="id", drop_missing=True)
    assert result.verdict.tone == "bad"
    assert "missing-grades" in codes(result)


def test_the_correction_and_agreement_match_their_formulas():
    data = judged(np.random.default_rng(0), SAMPLES["300 rows"])
    result = fitproof.measure(data, grade="judge", human="human", unit="none")
    judge, (there, human) = data["judge"], data.drop_nulls()["judge", "human"].to_numpy().T
    weight = np.cov(there, human, ddof=0)[0, 1] / judge.var(ddof=0)
    expected = weight * judge.mean() + np.mean(human - weight * there)
    assert result.estimate("mean", basis="estimated").value == pytest.approx(expected)
    assert result.estimate("mean", basis="observed").value == pytest.approx(judge.mean())
    assert result.estimate("judge_bias").value == pytest.approx(judge.mean() - expected)
    assert result.estimate("judge_agreement").value == pytest.approx(np.mean(there == human))
    assert "biased-judge" in codes(result)

    random = np.random.default_rng(0)
    people = random.integers(0, 4, 200)
    marks = (people + random.integers(-1, 3, 200)).clip(0, 3)
    kappa = fitproof.measure(grade=marks, human=people).estimate("judge_kappa").value
    assert kappa == pytest.approx(cohen_kappa_score(marks, people, weights="quadratic"))


@pytest.mark.parametrize("sample", ["30 rows", "4 rows of each source", "5 whole sources"])
def test_the_corrected_mean_covers_and_random_rows_are_not_called_unlike(sample):
    outcome = corrected_coverage(sample, runs=60)
    assert outcome["mean"] >= 0.9
    assert outcome["bias"] >= 0.9
    assert outcome["unlike"] <= 0.02


def test_a_corrected_difference_covers():
    assert difference_coverage("5 whole sources", runs=30) >= 0.85


def test_too_few_graded_units_give_no_interval():
    data = judged(np.random.default_rng(0), lambda random, source: source < 3)
    result = fitproof.measure(data, grade="judge", human="human", unit="source")
    mean = result.estimate("mean", basis="estimated")
    assert mean.low is None
    assert "too few values of source" in mean.note


def flattered(seed=0, leniency=0.5, rows=3000, graded=600):
    """A judge that passes a share of the wrong answers that are long."""
    random = np.random.default_rng(seed)
    words, good = random.integers(3, 200, rows), random.random(rows) < 0.4
    errs = random.random(rows) < 0.05
    judge = (good ^ errs) | ((words > 100) & (random.random(rows) < leniency))
    return pl.DataFrame(
        {
            "answer": ["word " * count for count in words],
            "region": random.choice(["east", "west"], rows),
            "judge": judge,
            "truth": good,
            "human": np.where(np.arange(rows) < graded, good, np.nan),
        }
    )


@pytest.mark.parametrize("text", [None, "answer"])
def test_a_judge_that_favours_long_answers_is_found(text):
    result = fitproof.evaluate(flattered().drop("truth"), grade="judge", human="human", text=text)
    assert "length of answer" in codes(result)["uneven-judge"].message


def test_a_fair_judge_raises_no_alarm():
    for seed in range(25):
        data = flattered(seed, leniency=0, rows=600, graded=200)
        result = fitproof.measure(data, grade="judge", human="human", by="region", unit="none")
        assert not result.findings


@pytest.mark.parametrize("chosen", [pl.col("judge"), pl.col("region") == "east"])
def test_rows_that_were_not_graded_at_random_are_found(chosen):
    data = flattered().with_columns(human=pl.when(chosen).then("human"))
    result = fitproof.evaluate(data, grade="judge", human="human", by="region")
    assert "unlike-graded-rows" in codes(result)
    assert result.verdict.tone == "bad"


def test_grading_as_many_more_as_advised_gives_the_promised_interval():
    def measured(graded):
        data = flattered(rows=20_000, graded=graded)
        return fitproof.measure(data, grade="judge", human="human").details["judges"]

    plan = measured(200).row(0, named=True)
    then = measured(200 + plan["more_to_grade"])["half_width"].item()
    assert then == pytest.approx(plan["half_width_then"], rel=0.2)


def test_a_system_that_only_pleases_the_judge_does_not_win():
    data = pl.concat(
        flattered(seed, leniency).with_row_index("id").with_columns(system=pl.lit(name))
        for seed, (name, leniency) in enumerate({"new": 0.6, "old": 0}.items())
    )
    roles = {"grade": "judge", "system": "system", "id": "id", "baseline": "old"}
    assert fitproof.compare(data, **roles).verdict.tone == "good"
    result = fitproof.compare(data, **roles, human="human")
    gap = result.estimate("mean", against="old", basis="estimated")
    assert gap.low < 0 < gap.high
    assert result.verdict.tone == "unsure"
    assert "length of answer of new" in codes(result)["uneven-judge"].message
    wide = data.pivot("system", index="id", values=["judge", "human"])
    same = fitproof.compare(
        wide, grade="judge_new", baseline="judge_old", human=["human_new", "human_old"]
    ).estimate("mean", against="judge_old", basis="estimated")
    assert same.value == pytest.approx(gap.value)


def test_a_criterion_is_held_to_what_people_would_give(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, goal = flattered().drop("truth"), {"grade": "judge", "criteria": "mean >= 0.5"}
    fitproof.init(data.drop("human"), **goal)
    assert fitproof.check(data).exit_status == 0
    result = fitproof.check(data, human="human")
    assert result.exit_status == 1
    assert "People would give" in result.to_html()


def test_pass_at_k_does_not_pass_on_a_judge_that_people_contradict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    roles = {"grade": "judge", "human": "human", "unit": "question", "criteria": "pass@2 >= 0.5"}

    def run(leniency):
        data = flattered(leniency=leniency).select("judge", "human")
        return data.with_columns(question=pl.int_range(pl.len()) // 2)

    fitproof.init(run(0), **roles)
    assert fitproof.check(run(0)).exit_status == 0
    result = fitproof.check(run(0.5))
    assert (result.exit_status, codes(result)["biased-judge"].severity) == (1, "error")


def gamed(seed, bluffs=0.0, rows=3000, graded=0.2):
    """Some of the answers that the judge passes are bluffs, which people fail."""
    random = np.random.default_rng(seed)
    judge = np.random.default_rng(0).random(rows) < 0.7
    good = (judge ^ (random.random(rows) < 0.05)) & (random.random(rows) >= bluffs)
    human = np.where(random.random(rows) < graded, good, np.nan)
    return pl.DataFrame({"id": np.arange(rows) + seed // 10 * rows, "judge": judge, "human": human})


def test_a_release_that_only_pleases_the_judge_is_stopped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gamed(1).write_parquet("run.parquet")
    fitproof.init("run.parquet", grade="judge", human="human", criteria="mean >= 0.2")
    fitproof.check()
    fitproof.accept(reason="the first system")
    for seed in (1, 2, 3, 10, 20):  # the same questions, and then others
        assert fitproof.check(gamed(seed)).exit_status == 0
    for seed in (2, 10):
        stopped = fitproof.check(gamed(seed, bluffs=0.25))
        assert "mean grade by people is worse than in the benchmark" in stopped.verdict.headline
    ungraded = fitproof.check(gamed(2, graded=0), criteria=[])
    assert "people graded too few rows" in codes(ungraded)["worse-than-benchmark"].message


@pytest.mark.parametrize("stored", [False, True], ids=["at once", "in a history"])
def test_monitor_sees_what_only_people_see(stored, tmp_path):
    def alerts(seed, columns=("id", "judge", "human"), **fault):
        reference, live = (
            data.select(names).with_columns(week=pl.col("id") // 500)
            for data, names in ((gamed(1), pl.all()), (gamed(seed, **fault), columns))
        )
        roles, folder = {"grade": "judge", "human": "human", "period": "week"}, tmp_path / str(seed)
        if stored:
            fitproof.monitor(reference, history=folder, **roles)
        result = fitproof.monitor(*((folder, live) if stored else (reference, live)), **roles)
        return [finding.message for finding in result.findings if finding.severity != "info"]

    assert not alerts(10) + alerts(20, graded=0.01) + alerts(30, columns=("id", "judge"))
    assert "by people" in alerts(40, bluffs=0.25)[0]


def test_monitor_uses_a_few_dozen_grades_of_people_and_says_when_there_are_none():
    def watched(seed, **fault):
        reference, live = gamed(1, rows=250, graded=0.12), gamed(seed, rows=250, **fault)
        return fitproof.monitor(reference, live, grade="judge", human="human").verdict

    assert {watched(seed).tone for seed in range(10, 70, 10)} == {"good"}
    assert watched(10, bluffs=0.8).tone == "bad"
    assert "people graded too few rows" in watched(10, graded=0.01).headline


def test_history_follows_what_people_would_give(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitproof.init(gamed(1, rows=500), grade="judge", human="human", criteria="mean >= 0.2")
    for bluffs in (0, 0.8) * 3:  # however often it is stopped, such a fall is not usual
        fitproof.check(gamed(1, bluffs, rows=500))
    assert "by people got worse at run 6" in fitproof.history().verdict.headline


def test_a_few_grades_far_off_the_scale_do_not_lift_the_mean_unseen():
    def severities(grades):
        findings = fitproof.evaluate(pl.DataFrame({"g": grades}), grade="g").findings
        return [finding.severity for finding in findings if finding.code == "missing-grades"]

    random = np.random.default_rng(0)
    stars = random.integers(1, 6, 500)
    assert severities(np.append(stars, [45, 99, 99])) == ["error"]
    assert not severities(stars) + severities(np.append(stars.clip(max=2), 5))
    assert not severities(random.geometric(0.2, 500)) + severities(random.choice([0, 1, 100], 500))


def test_a_baseline_file_brings_its_own_grades_by_people():
    new, old = gamed(1, bluffs=0.5, rows=600), gamed(2, rows=600)
    roles = {"grade": "judge", "human": "human", "id": "id"}
    result = fitproof.compare(new, baseline=old.reverse(), **roles)
    long = pl.concat([new.with_columns(v=pl.lit("new")), old.with_columns(v=pl.lit("old"))])
    same = fitproof.compare(long, system="v", baseline="old", **roles)
    gap = result.estimate("mean", against="baseline", basis="estimated")
    assert gap.value == pytest.approx(same.estimate("mean", against="old", basis="estimated").value)
    assert result.verdict.tone == "bad"
    assert "judge's grades, uncorrected" in str(result).replace("\n", " ")
    with pytest.raises(fitproof.InputError, match="needs people's grades of its own"):
        fitproof.compare(new, baseline=old.drop("human"), **roles)


def test_people_may_pass_or_fail_what_the_judge_marks_out_of_five():
    data = gamed(1, rows=600).fill_nan(None)
    stars = data.with_columns(judge=2 + 3 * pl.col("judge"))

    def mean(rows, **options):
        result = fitproof.measure(rows, grade="judge", human="human", **options)
        return result.estimate("mean", basis="estimated").value

    truths = stars.cast({"human": pl.Boolean})
    words = stars.with_columns(pl.col("human").replace_strict({1: "pass", 0: "fail"}))
    assert mean(truths, pass_mark=4) == mean(words, pass_mark=4, positive="pass") == mean(data)
    for rows, options in ((stars, {}), (stars, {"pass_mark": 4}), (truths, {})):
        with pytest.raises(fitproof.InputError, match="Put both on one scale"):
            mean(rows, **options)


def test_three_prompts_are_told_apart_once():
    versions = {"a": gamed(1, rows=400), "bb": gamed(2, rows=400), "ccc": gamed(3, 0.7, rows=400)}
    question = pl.Series(f"question {at} " + "word " * (at % 37) for at in range(400))
    runs = [v.with_columns(v=pl.lit(name), prompt=name + question) for name, v in versions.items()]
    roles = {"grade": "judge", "human": "human", "id": "id"}
    result = fitproof.compare(pl.concat(runs), system="v", **roles)
    assert result.verdict.headline.startswith('Rule out "ccc". Of the rest')
    assert result.estimates["slice"].drop_nulls().n_unique() == 4
    assert "id-column" not in codes(fitproof.evaluate(runs[0], **roles))


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_a_worse_or_incomplete_run_is_stopped_at_release(better, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = answers(questions=600).with_columns(pl.col("new", "old") == (better == "higher"))

    def checked(rows, system):
        rows.select("id", "topic", mark=system).write_csv("run.csv")
        return fitproof.check()

    data.select("id", "topic", mark="new").write_csv("run.csv")
    criterion = "mean >= 0.3" if better == "higher" else "mean <= 0.7"
    fitproof.init("run.csv", grade="mark", better=better, criteria=criterion)
    assert checked(data, "new").exit_status == 0
    fitproof.accept(reason="the first system")
    assert checked(data, "new").exit_status == 0
    assert "worse-than-benchmark" in codes(checked(data, "old"))
    incomplete = checked(data.filter(pl.col("id") % 10 > 0), "new")
    assert incomplete.exit_status == 1
    assert "missing-cases" in codes(incomplete)
    assert "mean" in fitproof.history().estimates["metric"]


def test_a_long_table_is_released_against_one_of_its_systems(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    long(answers()).write_csv("run.csv")
    fitproof.init("run.csv", **LONG, baseline="old")
    assert fitproof.check().exit_status == 0
    assert fitproof.check(baseline="new").exit_status == 1


@pytest.mark.parametrize("stored", [False, True], ids=["at once", "in a history"])
@pytest.mark.parametrize("better", ["higher", "lower"])
def test_falling_grades_raise_an_alert(stored, better, tmp_path):
    def served(system, seed):
        data = answers(seed, questions=1600, samples=2)
        mark = pl.col(system) == (better == "higher")
        return data.select("id", mark=mark, week=pl.col("id") // 200 + 8 * seed)

    def alerts(system):
        roles = {"grade": "mark", "period": "week", "unit": "id", "better": better}
        reference = served("new", 0).with_columns(human=pl.when(pl.col("id") % 9 == 0).then("mark"))
        roles |= {"human": "human", "metric": ["mean", "pass@2"]}
        if stored:
            fitproof.monitor(reference, history=tmp_path / system, **roles)
            result = fitproof.monitor(tmp_path / system, served(system, 1))
        else:
            result = fitproof.monitor(reference, served(system, 1), **roles)
        return [finding for finding in result.findings if finding.severity == "error"]

    assert not alerts("new")
    assert alerts("old")


def test_batches_give_the_same_mean_and_keep_questions_whole(tmp_path):
    data = answers(questions=1000, samples=4).sample(fraction=1, shuffle=True, seed=0)
    data = data.with_columns(human=pl.when(pl.col("id") % 5 == 0).then("old"))
    data.write_parquet(path := tmp_path / "run.parquet")
    roles = {"grade": "new", "unit": "id", "metric": "mean,pass@4", "human": "human", "by": "topic"}
    whole, batched = (
        fitproof.measure(path, **roles),
        fitproof.measure(path, **roles, batch_rows=700),
    )
    for metric, basis in [("mean", "observed"), ("pass@4", "observed"), ("mean", "estimated")]:
        values = [result.estimate(metric, basis=basis).value for result in (whole, batched)]
        assert values[0] == pytest.approx(values[1])
    long(answers()).write_parquet(path)
    with pytest.raises(fitproof.InputError, match="--in-memory"):
        fitproof.compare(path, **LONG, batch_rows=100)


def inspect_log(path, marks, status="success"):
    """An archive laid out as Inspect's, whose files are packed with Zstandard."""
    samples = [
        {"id": at // 2, "epoch": at % 2 + 1, "scores": {"match": {"value": mark}} if mark else {}}
        for at, mark in enumerate(marks)
    ]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {"header.json": {"status": status}, "summaries.json": samples}.items():
            packed = pyarrow.compress(json.dumps(content, indent=2).encode(), "zstd", asbytes=True)
            archive.writestr(name, packed)
    content = path.read_bytes().split(b"PK\x01\x02")
    listed = (entry[:6] + struct.pack("<H", 93) + entry[8:] for entry in content[1:])
    path.write_bytes(b"PK\x01\x02".join([content[0], *listed]))
    return path


def test_a_log_of_inspect(tmp_path):
    path, roles = tmp_path / "run.eval", {"grade": "scores.match.value", "id": "id"}
    assert fitproof.measure(inspect_log(path, "CCPIN" * 8), **roles).estimate("mean").value == 0.5
    with pytest.raises(fitproof.InputError, match="no grade for 1 of 4 rows"):
        fitproof.measure(inspect_log(path, ["C", "I", None, "C"]), **roles)
    with pytest.raises(fitproof.InputError, match="did not finish"):
        fitproof.measure(inspect_log(path, "CC", "cancelled"), **roles)


def test_logs_of_the_evaluation_harness(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for system in ("new", "old"):
        samples = (
            {"doc_id": at, "doc": {"question": f"Is {at} odd?"}, "target": "1", "filter": "none"}
            | {"resps": [[["-1.2", "False"]]], "metrics": ["acc"], "acc": float(passed)}
            for at, passed in enumerate(answers()[system])
        )
        (tmp_path / f"{system}.jsonl").write_text("\n".join(map(json.dumps, samples)))
    command = "compare new.jsonl --baseline old.jsonl --grade acc --id doc_id"
    assert main(command.split()) == 0
    assert '"acc" is better than "old"' in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grade": None, "better": "lower"}, "--better is for graded outputs"),
        ({"target": "old"}, "has no outcome"),
        ({"score": "old"}, "--score does not apply|paired in order"),
        ({"prediction": "old"}, "--prediction does not apply"),
        ({"metric": "mae"}, "choose mean or pass@k"),
        ({"system": "topic"}, "give --id"),
        ({"human": ["people"]}, 'no column "people"'),
        ({"human": "topic", "baseline": "old"}, "Repeat it with a column for each"),
    ],
)
def test_what_does_not_fit_is_refused(options, message):
    with pytest.raises(fitproof.InputError, match=message):
        fitproof.measure(answers(), **{"grade": "new"} | options)
