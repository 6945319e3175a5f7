import json
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

import fitproof
from fitproof.cli import main
from fitproof.release.runs import Benchmark
from fitproof.results.gates import gates_in
from fitproof.stats.arrays import scramble
from fitproof.testing import assert_passes
from tests.samples import sample

AUC = "worse-than-benchmark: roc_auc"
FIVE = "roc_auc,average_precision,log_loss,f1,accuracy"


def shifted(rows, by):
    return rows.with_columns(score=expit(logit(rows["score"].to_numpy()) + by))


@pytest.mark.parametrize(
    ("criterion", "status", "exit_status"),
    [
        ("roc_auc >= 0.65", "passed", 0),
        ("roc_auc>=0.73", "inconclusive", 3),
        ("roc_auc >= 80%", "failed", 1),
        ("log_loss <= 0.4", "failed", 1),
        ("top_2_accuracy >= 0.5", None, 2),
        ("rocauc >= 0.5", None, 2),
        ("roc_auc is good", None, 2),
        ("roc_auc >= 0.5 where region = nrth", None, 2),
    ],
)
def test_a_criterion_is_judged_on_its_interval(project, criterion, status, exit_status):
    project.rows().write_parquet("data.parquet")
    assert (
        main(["check", "data.parquet", "--criteria", criterion, "--json", "out.json"])
        == exit_status
    )
    if status:
        gates = json.loads((project.folder / "out.json").read_text())["details"]["gates"]
        assert gates["status"][gates["code"].index("criterion-missed")] == status


def test_a_criterion_prints_its_inequality_for_each_segment(project):
    rows = project.rows()
    gates = project.gates(rows, criteria=["roc_auc >= 0.6 for each region"])
    north = gates["criterion-missed: roc_auc >= 0.6 where region = north"]
    own = rows.filter(region="north")
    assert north.value == pytest.approx(roc_auc_score(own["y"], own["score"]))
    assert north.statement.endswith(
        f"({north.low:.3f} to {north.high:.3f}), and must be at least 0.6."
    )
    assert sum(name.startswith("criterion") for name in gates) == 3


def test_a_gate_that_cannot_run_is_an_error(project):
    rows = project.rows(500)
    undefined = fitproof.check(rows, criteria="precision >= 0.5", threshold=0.9999)
    assert undefined.exit_status == 2
    assert project.stops(rows, fail_on="train-test-overlap") == {"train-test-overlap": "error"}
    assert project.stops(rows, benchmark="absent") == {"worse-than-benchmark": "error"}
    for misspelt in ({"fail_on": "lekage"}, {"waive": "lekage=known"}):
        with pytest.raises(fitproof.InputError, match='Did you mean "leakage"'):
            fitproof.check(rows, **misspelt)


def test_a_model_must_beat_its_baselines(project):
    rows = project.rows().with_columns(old=project.rows(noise=0)["score"])
    worse = rows.with_columns(score=project.rows(noise=2)["score"])
    assert project.stops(worse, baseline="old") == {"not-above-baseline: roc_auc": "failed"}


def test_a_finding_can_be_a_gate_or_be_waived_with_a_reason(project):
    rows = shifted(project.rows(), 0.7)
    assert project.stops(rows) == {}
    assert project.stops(rows, fail_on="miscalibrated") == {"miscalibrated": "failed"}
    result = fitproof.check(rows, fail_on="miscalibrated", waive="miscalibrated=Only ranks count.")
    (found,) = [found for found in result.findings if found.code == "miscalibrated"]
    assert (result.exit_status, found.severity) == (0, "info")
    assert found.advice == "Waived: Only ranks count."
    with pytest.raises(fitproof.InputError, match="gives no reason"):
        fitproof.check(rows, waive="miscalibrated")


def test_rules_cover_the_data_and_the_training_set(project):
    rows, rule = (
        project.rows(500),
        {"age": "0..120", "region": "north|south|east", "gone": "unique"},
    )
    train = project.rows(500, sample=1).with_columns(age=-pl.col("age"))
    stops = project.stops(rows, rule=rule, train=train, waive={"rule-broken: gone": "It is due."})
    assert stops == {"rule-broken: age in training": "failed"}
    assert project.stops(rows, rule=rule) == {"rule-broken: gone": "failed"}


def test_the_same_rows_are_paired_in_any_order_and_among_new_ones(project):
    old, new = project.rows(), project.rows(seed=1, noise=0.6)
    project.accept(old)
    expected = roc_auc_score(new["y"], new["score"]) - roc_auc_score(old["y"], old["score"])
    for rows in (new, new.reverse(), pl.concat([project.rows(500, sample=5), new]), new.drop("id")):
        if "id" not in rows.columns:
            project.accept(old.drop("id"))
        change = fitproof.check(rows).estimate("roc_auc", against="benchmark")
        assert (change["method"], change["value"]) == ("paired", pytest.approx(expected))


@pytest.mark.parametrize("ids", [True, False])
def test_other_rows_under_the_same_ids_are_not_paired(project, ids):
    old = project.rows() if ids else project.rows().drop("id")
    project.accept(old)
    other = project.rows(sample=1).select(old.columns).with_columns(old.select(pl.col("^id$")))
    assert fitproof.check(other).estimate("roc_auc", against="benchmark")["method"] == "unpaired"


def test_unchanged_predictions_pass_however_few_the_rows(project):
    project.accept(rows := project.rows(60), by="region")
    gates = project.gates(rows, by="region")
    assert {g.status for name, g in gates.items() if "baseline" not in name} == {"passed"}


def test_too_little_data_is_never_a_pass(project):
    project.accept(project.rows(300), by="region")
    gates = project.gates(project.rows(300, sample=1), by="region")
    assert gates[AUC].status == "inconclusive"
    assert gates[AUC].advice.endswith("more data.")
    assert gates[f"{AUC} where region = north"].status == "skipped"


def test_a_given_margin_is_kept(project):
    project.accept(project.rows())
    worse = project.rows(seed=1, noise=0.7)
    assert project.gates(worse)[AUC].status != "passed"
    gate = project.gates(worse, margin=0.1)[AUC]
    assert (gate.status, gate.limit) == ("passed", -0.1)


def test_a_jump_stops_the_release_until_it_is_accepted(project):
    project.accept(rows := project.rows())
    leaked = shifted(rows, rows["y"].to_numpy() - 0.3)
    assert project.stops(leaked) == {"too-good: roc_auc": "failed"}
    with pytest.raises(fitproof.InputError, match="--reason"):
        fitproof.accept()
    fitproof.accept(reason="A new sensor.")
    assert project.stops(leaked) == {}


def test_repeats_widen_the_expected_range_to_the_noise_of_training(project):
    def run(noise):
        return project.rows(seed=int(100 * noise), noise=noise)

    for noise in (0.3, 0.9, 0.5, 0.8, 0.4, 0.7):
        fitproof.check(run(noise))
    fitproof.accept(1)
    assert project.gates(run(0.85))[AUC].status == "failed"
    fitproof.accept(1, repeats=[2])
    assert "more than 2 runs" in project.gates(run(0.85))[AUC].advice
    fitproof.accept(1, repeats="2,3,4,5,6")
    assert project.stops(run(0.85)) == {}
    assert project.gates(run(5))[AUC].status == "failed"
    other = fitproof.check(project.rows(sample=1)).about["run"]
    with pytest.raises(fitproof.InputError, match="other rows"):
        fitproof.accept(1, repeats=[other])


def test_retraining_measures_the_noise(project, monkeypatch):
    monkeypatch.syspath_prepend(project.folder)
    (project.folder / "noisy_training.py").write_text(
        "import numpy as np\n"
        "def fit(rows, seed):\n"
        "    noise = np.random.default_rng(seed).normal\n"
        "    return lambda new: 1 / (1 + np.exp(noise(size=len(new)) - new['signal']))\n"
    )
    for name, number in (("data", 0), ("train", 1)):
        rows = project.rows(1000, sample=number, noise=0)
        rows.with_columns(signal=logit(rows["score"])).write_parquet(f"{name}.parquet")
    project.write(
        'data = "data.parquet"\ntrain = "train.parquet"\ntarget = "y"\nscore = "score"\n'
        'fit = "noisy_training.py:fit"\n'
    )
    assert project.gates()["serving-fails: smoke test"].status == "passed"
    fitproof.accept(retrain=3)
    rows = pl.read_parquet("data.parquet")
    noises = (np.random.default_rng(seed).normal(size=1000) for seed in (1, 2, 3))
    expected = [roc_auc_score(rows["y"], rows["signal"] - noise) for noise in noises]
    stored = Benchmark(project.folder / "fitproof-benchmark").read().estimates[0]
    assert stored.repeats == pytest.approx(expected)


def test_new_seeds_rarely_stop_twenty_gates_and_a_real_drop_always_does(project):
    options = {"target": "y", "score": "score", "metric": FIVE, "by": "region", "threshold": 0.3}
    stopped, covered, failed = [], [], []
    for number in range(4):
        project.accept(project.rows(20_000, sample=number).drop("id"), **options)
        for seed in range(1, 6):
            rows = project.rows(20_000, sample=number, seed=seed).drop("id")
            result = fitproof.check(rows, **options, no_record=True)
            changes = result.estimates.filter(against="benchmark")
            assert changes.height == 23  # with the guards that were not named
            stopped.append(result.exit_status != 0)
            covered += ((changes["low"] <= 0) & (changes["high"] >= 0)).to_list()
        worse = project.rows(20_000, sample=number, seed=9, noise=0.92).drop("id")
        gate = project.gates(worse, **options)[AUC]
        assert gate.value == pytest.approx(-0.05, abs=0.012)
        failed.append(gate.status == "failed")
    assert np.mean(stopped) <= 0.05
    assert 0.91 <= np.mean(covered) <= 0.99
    assert all(failed)


def test_new_samples_of_the_same_data_pass_the_distribution_gates(project):
    project.accept(project.rows(1000))
    stops = [project.stops(project.rows(1000, sample=number)) for number in range(1, 13)]
    assert not [name for found in stops for name in found if "drift" in name]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (pl.col("age") + 4, "runs higher"),
        ((pl.col("age") - 40) * 0.5 + 40, "KS distance"),
        (pl.when(pl.col("age") % 1 < 0.8).then("age"), "is empty in"),
        (pl.col("region").replace("east", "East"), "new values"),
    ],
)
def test_a_changed_feature_fails(project, change, said):
    project.accept(rows := project.rows())
    (gate,) = [gate for gate in project.gates(rows.with_columns(change)).values() if gate.stops]
    assert (gate.code, gate.status) == ("drift", "failed")
    assert said in gate.statement


def test_a_rare_outcome_that_halves_fails(project):
    project.accept(project.rows(20_000, intercept=-4.3))
    stops = project.stops(project.rows(20_000, sample=1, intercept=-5))
    assert stops["target-drift: shares of y"] == "failed"


@pytest.mark.parametrize("kind", ["multiclass", "regression"])
def test_every_task_pairs_with_its_benchmark(project, kind):
    roles = sample(kind, 1000)
    scores = roles.pop("class_scores", {})
    project.write(f"class_scores = {list(scores)}" if scores else "")
    project.accept(rows := pl.DataFrame(roles | scores))
    assert project.stops(rows) == {}
    mixed = rows.with_columns(pl.exclude("target").head(700).append(pl.exclude("target").head(300)))
    assert any(name.startswith("worse-than") for name in project.stops(mixed))


def test_junit_and_markdown_show_every_outcome_and_keep_text_as_text(project):
    rows = project.rows().with_columns(pl.col("region").replace("north", "<b>&\x01|"))
    criteria = ["roc_auc >= 0.9 for each region", "roc_auc >= 0.6", "f1 >= 0.99"]
    waive = "criterion-missed: f1 >= 0.99=Not yet."
    fitproof.check(rows, criteria=criteria, waive=waive, junit="gates.xml", summary="pull.md")
    suite = ElementTree.parse("gates.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["8", "3", "1"]
    assert "region = <b>&" in suite.find("testcase/failure").text
    summary = (project.folder / "pull.md").read_text(encoding="utf-8")
    headline = summary.splitlines()[0]
    assert headline.startswith("## ❌ Do not release: ROC AUC where region = ")
    assert "missed its target (3 of 8 gates failed). Improve the model" in headline
    assert "<b>" not in summary


def test_the_pages_draw_in_a_browser(project, browse):
    project.accept(project.rows(), by="region")
    result = fitproof.check(project.rows(noise=2), by="region")
    assert browse(result).get_by_text("ROC AUC: change from the benchmark").count() == 1
    assert browse(fitproof.history()).locator(".plot").count() == 2


def test_a_large_segment_that_looks_broken_is_not_excused_by_too_few_units(project):
    rows = project.rows(6000).with_columns(shop=pl.int_range(pl.len()) % 6)
    project.accept(rows, by="region", unit="shop")
    broken = (pl.col("region") == "north") & (pl.col("shop") < 2)
    rows = rows.with_columns(score=pl.when(broken).then(1 - pl.col("score")).otherwise("score"))
    assert (
        project.stops(rows, by="region", unit="shop")[f"{AUC} where region = north"]
        == "inconclusive"
    )


def test_serial_numbers_that_come_and_go_are_no_drift(project):
    def rows(first):
        serial = pl.format("N{}", first + pl.int_range(pl.len()) // 25)
        return project.rows(5000).with_columns(serial=serial)

    project.accept(rows(0))
    assert project.stops(rows(30)) == {}


def with_a_small_segment(rows):
    return rows.with_columns(
        region=pl.when(pl.int_range(pl.len()) < 150).then(pl.lit("isle")).otherwise("region")
    )


def test_a_segment_too_small_to_judge_is_named_and_can_be_made_to_stop(project):
    project.accept(with_a_small_segment(project.rows()), by="region")
    rows = with_a_small_segment(project.rows(seed=1))
    rows = rows.with_columns(
        region=pl.when(pl.int_range(pl.len()) < 8).then(pl.lit("rock")).otherwise("region")
    )
    result = fitproof.check(rows, by="region")
    (found,) = [found for found in result.findings if found.code == "not-judged"]
    assert (result.exit_status, found.severity) == (0, "warning")
    assert "region = rock" in found.message
    assert project.stops(rows, by="region", fail_on="not-judged") == {"not-judged": "failed"}


def test_segments_too_small_to_judge_stop_the_release_unless_they_are_rare(project):
    def rows(seed):  # a third of the rows are in shops of ten
        shop = pl.format("s{}", (pl.int_range(pl.len()) // 10).clip(upper_bound=133))
        return project.rows(seed=seed).with_columns(shop=shop)

    project.accept(rows(0), by="shop")
    result = fitproof.check(rows(1), by="shop")
    (found,) = [found for found in result.findings if found.code == "not-judged"]
    assert result.exit_status == 3
    assert 0.2 < found.evidence["share"] < 1 / 3
    assert project.stops(rows(1), by="shop") == {"not-judged": "inconclusive"}
    assert project.stops(rows(1), by="shop", fail_on="not-judged") == {"not-judged": "failed"}
    assert project.stops(rows(1), by="shop", waive="not-judged=They are new.") == {}


def test_a_rare_segment_that_a_criterion_names_must_be_judged(project):
    project.accept(with_a_small_segment(project.rows(6000)), by="region")
    rows = with_a_small_segment(project.rows(6000, sample=1))
    assert "not-judged" not in project.stops(rows, by="region")
    stops = project.stops(rows, criteria="roc_auc >= 0.5 where region = Isle")
    assert stops["not-judged"] == "inconclusive"


def test_features_of_large_data_are_sampled_and_the_target_is_not(project, monkeypatch):
    monkeypatch.setattr("fitproof.release.summaries._MOST_ROWS", 3000)
    monkeypatch.setattr("fitproof.release.summaries._SAMPLED", 2000)
    project.accept(rows := project.rows())
    stored = Benchmark(project.folder / "fitproof-benchmark").read().summaries
    assert {each.column: each.rows for each in stored} == {"y": 4000, "region": 2000, "age": 2000}
    result = fitproof.check(rows.reverse())
    assert result.exit_status == 0
    assert any("a random 2,000 rows" in note for note in result.notes)
    assert project.stops(rows.with_columns(pl.col("age") + 4)) == {"drift: age": "failed"}


def test_a_segment_is_not_excused_by_the_noise_of_its_own_breakage(project):
    inside, stopped = pl.col("region") == "isle", []
    for sample_number in range(2, 6):
        project.accept(with_a_small_segment(project.rows(sample=sample_number)), by="region")
        rows = with_a_small_segment(project.rows(sample=sample_number, seed=1))
        scrambled = pl.when(inside).then(pl.col("score").reverse()).otherwise("score")
        stops = project.stops(rows.with_columns(score=scrambled), by="region")
        stopped.append(stops.get(f"{AUC} where region = isle"))
    assert "inconclusive" in stopped
    assert None not in stopped


def test_a_metric_that_a_sound_segment_loses_is_an_error(project):
    options = {"by": "region", "metric": "roc_auc,precision", "threshold": 0.3}
    project.accept(rows := project.rows(), **options)
    silent = pl.when(region="north").then(pl.col("score") / 4).otherwise("score")
    stops = project.stops(rows.with_columns(score=silent), **options)
    assert stops["worse-than-benchmark: precision where region = north"] == "error"


def test_a_change_outside_the_kept_sample_is_not_taken_for_none(project, monkeypatch):
    monkeypatch.setattr("fitproof.release.pairing._MOST_ROWS", 2000)
    project.accept(rows := project.rows(8000).drop("id"))
    unkept = np.argsort(np.argsort(scramble(np.arange(8000)))) >= 2000
    rows = rows.with_columns(
        score=pl.when(pl.Series(unkept)).then(pl.col("score").reverse()).otherwise("score")
    )
    assert project.gates(rows)[AUC].status == "failed"


def test_one_stopped_gate_points_to_training_noise_until_it_is_measured(project):
    def hints():
        gates = project.gates(project.rows(noise=2), by="region").values()
        return [gate.advice for gate in gates if "training noise may be" in gate.advice]

    project.accept(project.rows(), by="region")
    (hint,) = hints()
    assert "accepting run 1 again with retrain=8" in hint
    fitproof.check(project.rows(seed=1), by="region")
    fitproof.accept(1, repeats=[3], reason="for a test")
    assert not hints()


def test_what_is_kept_of_a_check_holds_the_seals_finding(project):
    fitproof.split(project.rows(), target="y", out="parts")
    (sealed,) = project.folder.glob("parts/sealed.*")
    for _ in range(2):
        fitproof.check(str(sealed), unseal=True, summary="pull.md")
    assert "seal-reopened" in [found.code for found in fitproof.history(2).findings]
    assert "opened 2 times" in (project.folder / "pull.md").read_text(encoding="utf-8")
    project.write("[check]\nunseal = true")
    with pytest.raises(fitproof.InputError, match="on every run"):
        fitproof.check(str(sealed))


def test_data_too_large_to_hold_is_refused(project, monkeypatch):
    monkeypatch.setattr("fitproof.io.limits.WHOLE_MEMORY", 170_000)
    with pytest.raises(fitproof.InputError, match="the limit for 5 columns is 1,000"):
        fitproof.check(project.rows())


def test_a_larger_sample_may_reach_beyond_a_small_benchmarks_range(project):
    narrow = project.rows(300).with_columns(age=norm.ppf(np.linspace(0.016, 0.984, 300)))
    project.accept(narrow)
    rows = project.rows(3000, sample=1).with_columns(age=(pl.col("age") - 40) / 10)
    assert project.gates(rows)["drift: age"].status == "passed"
    far = pl.when(pl.col("age") > 1.3).then(pl.col("age") * 100).otherwise("age")
    assert project.gates(rows.with_columns(age=far))["drift: age"].status == "failed"


def test_a_criterion_can_name_a_class_and_adds_no_segments(project):
    roles = sample("multiclass", 3000)
    rows = pl.DataFrame(roles.pop("class_scores") | roles)
    classes = rows["target"].unique().sort().to_list()
    project.write(f'target = "target"\nclass_scores = {rows.columns[: len(classes)]}')
    criteria = [f"precision >= 0.1 where target = {classes[1]}", "recall >= 0.2 for each class"]
    project.accept(rows, criteria=criteria)
    gates = project.gates(rows, criteria=criteria)
    called = np.array(classes)[rows[:, : len(classes)].to_numpy().argmax(1)]
    precision, recall, *_ = precision_recall_fscore_support(rows["target"], called)
    found = [gate.value for gate in gates.values() if gate.code == "criterion-missed"]
    assert found == pytest.approx([precision[1], *recall])
    assert not [name for name in gates if name.startswith("worse-than") and " where " in name]
    with pytest.raises(fitproof.InputError, match="no value for one class"):
        fitproof.check(rows, criteria="mcc >= 0.1 for each class")


def test_the_headline_says_why_in_words_and_counts_warnings(project):
    rows = project.rows()
    assert fitproof.check(shifted(rows, 0.5)).verdict.headline.endswith("1 warning to read.")
    project.accept(rows)
    leaked = fitproof.check(shifted(rows, 9 * rows["y"].to_numpy()))
    assert "the gain in ROC AUC is too good to trust" in leaked.verdict.headline
    assert leaked.estimate("roc_auc", against="benchmark")["method"] == "paired"


def test_passed_gates_are_not_green_for_a_model_that_a_constant_beats(project):
    rows = project.rows()
    rows = rows.with_columns(score=expit(5 * logit(rows["score"].to_numpy()) + 3))
    result = fitproof.check(rows)
    assert (result.verdict.tone, result.exit_status) == ("unsure", 0)
    assert "worse than a constant" in result.verdict.sentences[0]
    assert fitproof.check(rows, waive="below-baseline=it only ranks").verdict.tone == "good"


def test_a_gate_holds_its_metric_and_segment_as_data(project):
    label = "x where y >= 0.5"
    rows = project.rows().with_columns(pl.col("region").replace("north", label))
    project.accept(rows, by="region")
    gates = project.gates(rows, by="region", criteria="roc_auc >= 0.5 for each region")
    for name in ("worse-than-benchmark: roc_auc", "criterion-missed: roc_auc >= 0.5"):
        gate = gates[f"{name} where region = {label}"]
        assert (gate.metric, gate.segment) == ("roc_auc", f"region = {label}")


def test_gates_stored_without_their_metric_and_segment_get_them_back(project):
    project.accept(project.rows(), by="region")
    criterion = "roc_auc >= 0.5 for each region"
    table = fitproof.check(project.rows(seed=1), by="region", criteria=criterion).details["gates"]
    judged = table.drop_nulls("sign")
    assert judged["segment"].count() == 6
    assert gates_in(judged.drop("metric", "segment")) == gates_in(judged)


def test_a_result_without_gates_does_not_pass(project):
    with pytest.raises(AssertionError, match="has no gates"):
        assert_passes(fitproof.measure(project.rows(), target="y", score="score"))


def test_a_segment_of_the_benchmark_cannot_vanish(project):
    rows, later = project.rows(), project.rows(sample=1)
    rare = pl.when(pl.int_range(pl.len()) < 5).then(pl.lit("isles")).otherwise("region")
    project.accept(rows.with_columns(region=rare), by="region")
    assert not project.stops(later, by="region")
    gates = project.gates(later.filter(pl.col("region") != "east"), by="region")
    assert "no rows where region = east," in gates["missing-cases: segments"].statement
