from datetime import date, timedelta
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics

import fitproof
from fitproof.results.estimates import one
from tests.planted import TASKS, clean

CODES = {
    *("constant-column", "id-column", "placeholder-values", "inconsistent-categories"),
    *("duplicate-rows", "conflicting-labels", "rule-broken", "leakage"),
    *("train-test-overlap", "train-after-test", "train-test-gap", "target-shift"),
    *("constant-predictions", "inverted-predictions"),
    *("predictions-equal-target", "predictions-out-of-range"),
}
ROW = pl.int_range(pl.len())


def sample(task="binary", rows=2000, seed=0, **more):
    return clean(task, rows, np.random.default_rng(seed), **more)


def findings(frame, roles, **options):
    result = fitproof.evaluate(frame, **roles | options)
    return {found.code: found for found in result.findings if found.code in CODES}


def statuses(frame, roles, **options):
    return {
        check.code: check.status for check in fitproof.evaluate(frame, **roles | options).checks
    }


def where(condition, column, value):
    return pl.when(condition).then(value).otherwise(column).alias(column)


def test_clean_data_seldom_gives_a_finding():
    found = []
    for task, clustered, seed in product(TASKS, (False, True), range(6)):
        frame, roles = sample(task, 500, seed, clustered=clustered)
        train, _ = sample(task, 1000, seed + 100, clustered=clustered, first_unit=50)
        found += findings(frame, roles, train=train, rule=["a: -9..9", "age: integer"])
    assert len(found) <= 1  # in 36 runs; benchmarks/false_alarms.py measures the rate


def test_what_cannot_be_checked_is_skipped():
    frame, roles = sample()
    found = statuses(frame.select("y", "p"), roles)
    skipped = {code for code in CODES & set(found) if found[code] == "skipped"}
    assert skipped == {code for code in CODES if "predictions" not in code}


def test_the_profile_is_exact_and_a_weight_is_a_repeat():
    frame, roles = sample("regression", 70_000)
    line = (
        fitproof.evaluate(frame, **roles)
        .details["columns"]
        .row(by_predicate=pl.col("column") == "gappy", named=True)
    )
    gappy = frame["gappy"].to_numpy()
    exact = [np.nanmin(gappy), np.nanmax(gappy), np.nanmean(gappy), np.isnan(gappy).mean()]
    assert [line[key] for key in ("min", "max", "mean", "missing")] == pytest.approx(exact)
    frame, weight = frame.head(900).select("y", "p", "gappy", "visits"), np.arange(900) % 3 + 1
    tables = [
        fitproof.evaluate(frame, weight=weight, **roles).details,
        fitproof.evaluate(frame[np.repeat(np.arange(900), weight)], **roles).details,
    ]
    means = [t["columns"].sort("column").select("mean", "missing").to_numpy() for t in tables]
    shapes = [
        t["column_bars"].filter(shows="rows").sort("column", maintain_order=True)["height"]
        for t in tables
    ]
    assert means[0] == pytest.approx(means[1])
    assert shapes[0].to_list() == pytest.approx(shapes[1].to_list())


def test_a_relation_to_the_target_is_the_adjusted_share_of_variance():
    frame, roles = sample("regression")
    frame = frame.with_columns(sign=pl.col("a") > 0)
    table = fitproof.evaluate(frame, **roles).details["columns"]
    lines = {line["column"]: line for line in table.to_dicts()}
    r = stats.pearsonr(frame["sign"].cast(int), frame["y"]).statistic
    assert lines["sign"]["explains"] == pytest.approx(1 - (1 - r**2) * 1999 / 1998)
    assert [lines[name]["direction"] for name in ("a", "b", "visits")] == ["rises", "falls", None]
    assert table["column"][:2].to_list() == ["y", "a"]


def test_faulty_columns():
    frame, roles = sample()
    frame = frame.with_columns(
        where(ROW < 7, "region", pl.lit("North ")), version=1, ref="r" + ROW.cast(pl.String)
    )
    assert {code: found.columns for code, found in findings(frame, roles).items()} == {
        "constant-column": ["version"],
        "id-column": ["ref"],
        "inconsistent-categories": ["region"],
    }


@pytest.mark.parametrize(
    ("column", "value"),
    [("a", -999), ("income", -999), ("income", -1), ("age", 999), ("y", -9999), ("shop", "N/A")],
)
def test_placeholders(column, value):
    frame, roles = sample("regression")
    found = findings(frame.with_columns(where(ROW < 40, column, pl.lit(value))), roles)
    assert found["placeholder-values"].evidence == {"values": [value], "rows": 40}


def test_nines_among_their_neighbours_are_no_placeholders():
    frame, roles = sample()
    random = np.random.default_rng(0)
    frame = frame.with_columns(
        price=random.choice([9, 19, 49, 99, 199, 499, 999], 2000),
        change=random.normal(0, 60, 2000).round(),
        sign=random.integers(-1, 2, 2000),
        balance=np.where(random.random(2000) < 0.02, -1, random.normal(0, 9, 2000).round(2)),
    )
    assert not findings(frame, roles)


@pytest.mark.parametrize("rows", [2000, 100_000])
def test_duplicates_and_conflicts(rows):
    frame, roles = sample(rows=rows)
    flipped = frame.tail(rows // 100).with_columns(y=1 - pl.col("y"))
    frame = pl.concat([frame, frame.head(rows // 20), flipped]).with_row_index("number")
    found = findings(frame, roles)
    assert found["duplicate-rows"].severity == "warning"
    shares = [found[code].evidence["share"] for code in ("duplicate-rows", "conflicting-labels")]
    assert shares == pytest.approx([5 / 106, 2 / 106], rel=0.2 if rows > 2000 else 1e-9)


@pytest.mark.parametrize(
    "columns", [["member"], ["region", "visits"], ["age", "shop", "visits", "member"]]
)
@pytest.mark.parametrize("rare", [False, True])
def test_rows_that_coincide_are_neither_duplicates_nor_overlap(columns, rare):
    frame, roles = sample(rows=8000)
    frame = frame.select(*columns, y=pl.col("a") > (2.5 if rare else 0), p="p")
    found = findings(frame[:3000], roles, train=frame[3000:])
    assert not {"duplicate-rows", "train-test-overlap"} & set(found)


@pytest.mark.parametrize("task", TASKS)
def test_one_percent_overlap_across_file_types(task, tmp_path):
    (frame, roles), (train, _) = sample(task), sample(task, seed=1)
    frame, train = (f.with_columns(pl.col("a").cast(pl.Float32)) for f in (frame, train))
    pl.concat([train, frame[100:120]]).drop("^p.*$").write_csv(tmp_path / "train.csv")
    found = findings(frame, roles, train=tmp_path / "train.csv")["train-test-overlap"]
    assert (found.severity, found.evidence["rows"]) == ("error", 20)
    assert "row 101" in found.message


def test_rows_that_recur_within_the_training_data_too_are_only_a_warning():
    frame, roles = sample(rows=4000)
    frame = pl.concat([frame, frame[:150]]).sample(fraction=1, shuffle=True, seed=0)
    found = findings(frame[:1000], roles, train=frame[1000:])
    assert found["train-test-overlap"].severity == "warning"


def test_one_repeated_row_is_not_worth_a_remark():
    frame, roles = sample()
    assert not findings(pl.concat([frame, frame[:1]]), roles)


def test_a_threshold_in_use_that_finds_almost_no_positives():
    random = np.random.default_rng(0)
    score = random.beta(0.5, 15, 10_000)
    given = {"target": random.random(10_000) < score, "score": score}
    for options, severity in (({}, "info"), ({"threshold": 0.5}, "warning")):
        result = fitproof.evaluate(**given, **options)
        assert [f.severity for f in result.findings if f.code == "unbalanced-classes"] == [severity]
    eager = fitproof.evaluate(**given, threshold=0.03)  # its accuracy is low, and flatters nobody
    assert "unbalanced-classes" not in [finding.code for finding in eager.findings]


def test_an_unproven_lead_on_log_loss_is_only_a_remark():
    random, severities = np.random.default_rng(0), set()
    for _ in range(10):
        score = random.beta(6, 14, 400)
        result = fitproof.evaluate(target=random.random(400) < score, score=score)
        severities |= {
            (found.evidence["value"] < 0, found.severity)
            for found in result.findings
            if found.evidence.get("metric") == "log_loss"
        }
    assert (True, "info") in severities
    assert severities <= {(True, "info"), (False, "warning")}


def test_classes_that_the_model_never_names():
    frame, roles = sample("multiclass")
    assert statuses(frame, roles)["missed-class"] == "passed"
    guess = pl.when(pl.col("p_A") > pl.col("p_B")).then(pl.lit("A")).otherwise(pl.lit("B"))
    result = fitproof.evaluate(frame.select("y", guess=guess), target="y", prediction="guess")
    (found,) = (found for found in result.findings if found.code == "missed-class")
    assert (found.severity, found.evidence["classes"]) == ("warning", ["C"])


def test_rows_repeated_before_the_split_overlap():
    frame, roles = sample()
    frame = frame.sample(4000, with_replacement=True, shuffle=True, seed=0)
    shared = frame[:1000]["a"].is_in(frame[1000:]["a"].implode()).sum()
    found = findings(frame[:1000], roles, train=frame[1000:])
    assert found["train-test-overlap"].evidence["rows"] == shared


def test_ids_overlap_unless_each_file_numbers_its_own_rows():
    frame, roles = sample(rows=4000)
    frame = frame.select("y", "p", id=ROW)
    found = findings(frame[:2000], roles, train=frame[1980:])
    assert found["train-test-overlap"].evidence["rows"] == 20
    assert not findings(frame[:2000], roles, train=frame[2000:].with_columns(id=ROW))


def test_shared_units_and_training_on_the_future():
    frame, roles = sample(clustered=True)
    frame = frame.with_columns(
        date=pl.Series([date(2024, 1, 1) + timedelta(n // 10) for n in range(2000)])
    )
    forward = findings(frame[1000:], roles, train=frame[:1000])
    assert {code: found.severity for code, found in forward.items()} == {
        "train-test-overlap": "info"
    }
    backward = findings(frame[500:1500], roles, train=pl.concat([frame[:500], frame[1500:]]))
    assert backward["train-test-overlap"].severity == "warning"
    assert backward["train-after-test"].evidence["rows"] == 500


@pytest.mark.parametrize("blur", [0, 0.6])
def test_the_gap_to_training(blur):
    (frame, roles), (train, _) = sample(), sample(seed=1)
    train = train.with_columns(p=blur * pl.col("p") + (1 - blur) * pl.col("y"))
    result = fitproof.evaluate(frame, train=train, **roles)
    seen = one(result.estimates, dataset="train", metric="roc_auc")
    assert seen["value"] == pytest.approx(metrics.roc_auc_score(train["y"], train["p"]))
    assert "train-test-gap" in [found.code for found in result.findings]
    assert "Against training" in result.to_markdown()


def test_a_smaller_target_flatters_mae():
    (frame, roles), (train, _) = sample("regression"), sample("regression", seed=1)
    found = findings(frame, roles, train=train.select(y=2 * pl.col("y")))["target-shift"]
    assert found.evidence["test_spread"] == pytest.approx(
        (frame["y"] - frame["y"].median()).abs().mean()
    )
    assert "% smaller" in found.message


def test_another_mix_of_classes_is_priced():
    (frame, roles), (train, _) = sample(), sample(seed=1)
    train = train.group_by("y", maintain_order=True).head(500)
    weight = np.where(frame["y"] == 1, 1 / frame["y"].mean(), 1 / (1 - frame["y"].mean()))
    expected = metrics.precision_score(frame["y"], frame["p"] >= 0.5, sample_weight=weight)
    found = findings(frame, roles, train=train, metric="precision")
    assert f"would be {expected:.3f}" in found["target-shift"].message


@pytest.mark.parametrize(
    ("task", "outputs", "code"),
    [
        ("binary", {"p": pl.lit(0.3)}, "constant-predictions"),
        ("regression", {"p": pl.lit(50.0)}, "constant-predictions"),
        ("binary", {"p": 1 - pl.col("p")}, "inverted-predictions"),
        ("regression", {"p": 100 - pl.col("p")}, "inverted-predictions"),
        ("multiclass", {"p_A": "p_B", "p_B": "p_A"}, "inverted-predictions"),
        ("binary", {"p": pl.col("y") * 1.0}, "predictions-equal-target"),
        ("regression", {"p": pl.col("y").cast(pl.Float32)}, "predictions-equal-target"),
        ("regression", {"p": pl.col("p").log()}, "predictions-out-of-range"),
        ("regression", {"p": where(ROW == 0, "p", 1e5)}, "predictions-out-of-range"),
    ],
)
def test_mixed_up_predictions(task, outputs, code):
    frame, roles = sample(task)
    assert set(findings(frame.with_columns(**outputs), roles)) == {code}


def test_inverted_labels_and_a_perfectly_inverted_score():
    frame, roles = sample()
    labels = frame.select("y", p=(pl.col("p") < 0.5).cast(int))
    assert "inverted-predictions" in findings(labels, {"target": "y", "prediction": "p"})
    result = fitproof.evaluate(frame.select("y", p=0.9 - 0.8 * pl.col("y")), **roles)
    assert one(result.estimates, model="p", metric="roc_auc")["value"] == 0
    assert "inverted-predictions" in [found.code for found in result.findings]


@pytest.mark.parametrize("task", TASKS)
def test_a_useless_model_is_not_called_inverted(task):
    for seed in range(10):
        frame, roles = sample(task, 60, seed)
        frame = frame.select(pl.col("y").shuffle(seed), "^p.*$")
        assert "inverted-predictions" not in findings(frame, roles)


def test_rules_reach_role_columns_and_rows_that_were_left_out():
    frame, roles = sample()
    frame = frame.with_columns(where(ROW == 4, "y", None), id=ROW // 2)
    rules = {"y": "not null", "id": "unique", "p": "0..1, increasing"}
    result = fitproof.evaluate(frame, **roles, id="id", rule=rules, drop_missing=True)
    assert result.details["rules"]["outcome"].to_list() == ["broken", "broken", "kept", "kept"]
    assert "row 5 is empty" in result.to_markdown()


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_trends(task):
    frame, roles = sample(task, 5000, clustered=True)
    frame = frame.with_columns(hump=pl.when(pl.col("a") < 1).then("a").otherwise(pl.col("a") - 9))
    rules = dict.fromkeys(["a", "b", "hump", "gappy"], "increasing")
    table = fitproof.evaluate(frame, **roles, rule=rules).details["rules"]
    assert table["outcome"].to_list() == ["kept", "broken", "broken", "unclear"]


def test_a_flat_outcome_does_not_break_a_trend():
    random = np.random.default_rng(0)
    user = random.integers(0, 100, 2000)
    columns = {f"x{n}": random.normal(size=100)[user] for n in range(40)}
    frame = pl.DataFrame(
        columns | {"y": random.normal(size=100)[user], "p": random.normal(size=2000)}
    )
    roles = {"target": "y", "prediction": "p", "unit": user}
    assert "rule-broken" not in findings(frame, roles, rule=dict.fromkeys(columns, "increasing"))


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("binary", {"rule": "region: increasing"}, "no order"),
        ("multiclass", {"rule": "a: increasing"}, "--classes"),
        ("binary", {"rule": "a: increasing", "ignore": "a"}, "not a feature"),
        ("binary", {"rule": "agee: increasing"}, "no column"),
        ("binary", {"train": {"a": [1]}}, 'no column "y"'),
    ],
)
def test_what_cannot_apply_is_an_error(task, options, message):
    frame, roles = sample(task, 200)
    with pytest.raises(fitproof.InputError, match=message):
        fitproof.evaluate(frame, **roles, **options)


def test_one_coarse_feature_makes_no_conflicting_labels():
    frame, roles = sample()
    assert "conflicting-labels" not in findings(frame, roles | {"features": "member"})


def test_swapped_classes_are_found_in_counted_rows_too():
    meant = {"a": "b", "b": "c", "c": "a"}
    cells = [(y, p, 2_000 if p == meant[y] else 20) for y in "abc" for p in "abc"]
    data = pl.DataFrame(cells, ["y", "p", "n"], orient="row")
    result = fitproof.evaluate(data, target="y", prediction="p", count="n")
    assert "inverted-predictions" in [found.code for found in result.findings]
