"""Data that is read in batches gives the result that it gives in memory."""

import gzip

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

import fitproof
from fitproof.engine import estimate
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.results.estimates import one, pick
from tests.logs import assert_alike, log, side_by_side, stated_error

LOG = log()
BATCHES = {"batch_rows": 2_500, "sample_rows": 3_000}
BINARY = {"target": "late", "score": "new"}
ROLES = {
    "binary": BINARY | {"baseline": "old", "by": "region", "every": "month", "cost": "fp=1,fn=4"},
    "multiclass": {"target": "animal", "class_scores": "cat,dog,fox", "by": "region"},
    "regression": {"target": "amount", "prediction": "guess", "by": "region"},
    "weights": BINARY | {"weight": "importance", "by": "region"},
    "counts": BINARY | {"count": "copies", "by": "region"},
    "units of two columns": BINARY | {"unit": ["user", "region"]},
    "units": BINARY | {"unit": "user", "by": "region"},
}


def both(data, command=fitproof.measure, **options):
    return command(data, **options, **BATCHES), command(data, **options)


@pytest.mark.parametrize("case", ROLES)
def test_estimates_match_those_in_memory(case):
    assert_alike(*both(LOG.drop("date") if case != "binary" else LOG, **ROLES[case]))


@pytest.mark.parametrize("unit", [None, "user"])
def test_dependence_in_time_is_judged_on_all_rows(unit):
    data, options = log(40_000, daily=0.15), BINARY | {"unit": unit, "metric": "log_loss"}
    batched = fitproof.measure(data, **options, batch_rows=9_000, sample_rows=2_000)
    assert_alike(batched, fitproof.measure(data, **options))
    assert "dependent-rows" in [found.code for found in batched.findings]
    assert not fitproof.measure(data.sample(2_000, seed=0), **options).findings


def test_many_groups_take_several_passes(monkeypatch):
    monkeypatch.setattr(estimate, "_CELLS_AT_ONCE", 800)
    assert_alike(*both(LOG, **BINARY, by="region", every="month", metric=["roc_auc", "brier"]))


@pytest.mark.parametrize("rate", [0.3, 0.001])
def test_ranking_metrics_are_close_even_with_few_positives_in_the_sample(rate):
    data = log(200_000, rate=rate).select("late", "new")
    found = fitproof.measure(data, **BINARY, batch_rows=50_000, sample_rows=2_000).estimates
    for metric, exact in {
        "roc_auc": roc_auc_score,
        "average_precision": average_precision_score,
    }.items():
        row = pick(found, model="new", metric=metric)
        missed = abs(row["value"][0] - exact(data["late"], data["new"]))
        assert missed <= min(1e-4, stated_error(row)[0])


def test_tied_scores_lose_nothing():
    batched, whole = both(LOG.with_columns(pl.col("new").round(1)), **BINARY, metric="roc_auc")
    row = side_by_side(batched, whole).row(0, named=True)
    assert row["value"] == pytest.approx(row["exact_value"], abs=1e-12)
    assert row["note"] is None


def test_what_needs_rows_says_that_it_comes_from_the_sample():
    worst = fitproof.metric(lambda y, p: np.abs(y - p).max(), better="lower", name="worst")
    each = fitproof.metric(lambda y, p: (y - p) ** 4, better="lower", per_row=True, name="each")
    options = {"target": "amount", "prediction": "guess", "metric": ["median_ae", each, worst]}
    table = side_by_side(*both(LOG, **options))
    sampled = table["note"].str.contains("from a sample of 3,000 rows").fill_null(False)
    assert set(table.filter(sampled)["metric"]) == {"median_ae", "worst"}
    assert set(table.filter(~sampled)["rows"]) == {len(LOG)}


def test_rare_classes_segments_and_periods_are_found():
    last = pl.int_range(pl.len()) == pl.len() - 1
    data = LOG.select(
        pl.when(last).then(pl.lit("yak")).otherwise("animal").alias("animal"),
        pl.col("animal").shift().fill_null("cat").alias("called"),
        pl.when(last.shift(-1)).then(pl.lit("Vatican")).otherwise("region").alias("region"),
        pl.when(last.shift(-2)).then(pl.date(2026, 9, 1)).otherwise("date").alias("date"),
    )
    options = {"target": "animal", "prediction": "called", "by": "region", "every": "month"}
    batched = fitproof.measure(data, **options, batch_rows=2_500, sample_rows=200)
    table = side_by_side(batched, fitproof.measure(data, **options))
    assert "yak" in batched.about["classes"]
    assert "region = Vatican" in table["slice"] and "2026-09" in table["period"]
    assert table["value"].to_list() == pytest.approx(table["exact_value"].to_list())


def test_a_sample_without_positives():
    data = LOG.select("new", late=pl.int_range(pl.len()).is_in([5_000, 9_000]))
    batched = fitproof.evaluate(data, **BINARY, batch_rows=2_500, sample_rows=200)
    auc = one(batched.estimates, model="new", metric="roc_auc")["value"]
    assert auc == pytest.approx(roc_auc_score(data["late"], data["new"]), abs=1e-4)
    assert not any("fewer than two" in note for note in batched.notes)


def test_dropped_rows_are_counted_even_if_a_batch_has_no_others():
    gap = pl.int_range(pl.len()).is_between(2_000, 5_499)
    data = LOG.with_columns(pl.when(~gap).then("new").alias("new")).drop("date")
    batched, whole = both(data, **BINARY, drop_missing=True)
    assert_alike(batched, whole)
    assert batched.rows == {"read": 12_000, "used": 8_500, "missing": 3_500}
    assert [n for n in batched.notes if "Left out" in n] == [
        'Left out 3,500 rows where "new" is empty.'
    ]


def save(kind, data, folder):
    if kind == "parquet folder":
        for (region,), part in data.partition_by("region", as_dict=True, include_key=False).items():
            (folder / f"region={region}").mkdir()
            part.write_parquet(folder / f"region={region}" / "part.parquet")
        return folder
    if kind == "jsonl":
        data.write_ndjson(folder / "log.jsonl")
        return folder / "log.jsonl"
    # Day and month, and "NA" beside "EU", can be told apart in the file but not in each block.
    data = data.sort("region", "date").with_columns(remark=pl.lit('two\n"lines"'))
    data = data.with_columns(pl.col("date").dt.strftime("%d/%m/%Y"))
    text = "Results\n\n" + data.write_csv(separator=";", decimal_comma=True) + "Total;;;;\n"
    (folder / "log.csv.gz").write_bytes(gzip.compress(text.encode(), 1))
    return folder / "log.csv.gz"


@pytest.mark.parametrize("kind", ["parquet folder", "csv", "jsonl"])
def test_files(kind, tmp_path):
    path = save(kind, LOG.select("late", "new", "region", "date"), tmp_path)
    batched, whole = both(path, **BINARY, by="region", every="month")
    assert_alike(batched, whole)
    assert set(whole.notes) < set(batched.notes)


@pytest.mark.parametrize("rows", [len(LOG), 1_000])
@pytest.mark.parametrize("kind", ["parquet", "csv", "lazy", "stream"])
def test_it_switches_by_itself_when_memory_would_not_do(kind, rows, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MEMORY", 700_000)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    data = LOG.select("late", "new").head(rows)
    if kind == "stream":
        source = pa.RecordBatchReader.from_stream(data)
    elif kind == "lazy":
        source = data.lazy()
    else:
        getattr(data, f"write_{kind}")(source := tmp_path / f"log.{kind}")
    result = fitproof.measure(source, **BINARY)
    assert_alike(result, fitproof.measure(data, **BINARY))
    assert any("in batches" in note for note in result.notes) == (rows > 1_000)
    assert not list(tmp_path.glob("fitproof-*"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,high", '"high" at row 11,002'),
        ("1,", "first at row 11,002"),
        ("1,0.5,7", "Line 11,002 of log.csv has 3 cells"),
        ("maybe,0.5", "at row 11,002"),
    ],
)
def test_a_late_bad_cell_is_named_by_its_row(line, message, tmp_path):
    lines = LOG.select("late", "new").write_csv().splitlines()
    lines[11_001] = line
    (tmp_path / "log.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match=message):
        fitproof.measure(tmp_path / "log.csv", **BINARY, batch_rows=2_500, sample_rows=100)


def test_the_sample_holds_whole_units_whatever_the_batches():
    seen = []
    spy = fitproof.metric(lambda y, p: seen.append(y) or 0.0, better="lower")
    options = {"target": "user", "prediction": "guess", "unit": "user", "metric": spy}
    samples = []
    for batch_rows in (1_000, 7_000):
        seen.clear()
        fitproof.measure(LOG, **options, batch_rows=batch_rows, sample_rows=3_000)
        samples.append(seen[0])
    assert np.array_equal(*samples)
    assert 2_950 < len(samples[0]) <= 3_000
    assert LOG["user"].is_in(samples[0].astype(int).tolist()).sum() == len(samples[0])


def test_a_model_predicts_batch_by_batch():
    data = LOG.select("late", "guess", "importance")
    model = LogisticRegression().fit(data.drop("late"), data["late"])
    assert_alike(*both(data, target="late", model=model))


def test_evaluate_keeps_counts_exact_and_marks_the_rest():
    data = LOG.select("late", "new", "importance", leak="late")
    options = BINARY | {"rule": "importance: 0..12", "cost": "fp=1,fn=4"}
    batched, whole = both(data, fitproof.evaluate, **options)
    for name in ("confusion", "rules"):
        assert batched.details[name].equals(whole.details[name])
    assert batched.details["value"]["total"][0] == whole.details["value"]["total"][0]
    leak = next(found for found in batched.findings if found.code == "leakage")
    assert "in a sample of 3,000 rows" in leak.message
    assert "in a sample of 3,000 rows" in [check.reason for check in batched.checks]
    assert any(said.startswith("In the sample: For the best") for said in batched.verdict.sentences)
    assert "random sample of 3,000" in batched.to_html()


def test_compare():
    batched, whole = both(LOG, fitproof.compare, **BINARY, baseline="old")
    assert_alike(batched, whole)
    assert batched.verdict.headline == whole.verdict.headline


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treated": "copies"}, "--treated needs all rows"),
        ({"worst_rows": "worst.csv"}, "--worst-rows needs all rows"),
        ({"rule": "user: unique"}, "unique needs all rows"),
        ({"baseline": LOG.select("user", "old"), "id": "user"}, "--baseline in another|not values"),
        ({"weight": np.ones(len(LOG))}, "not values"),
        ({"horizon": 1, "time": "guess"}, "--horizon needs all rows"),
        ({"in_memory": True}, "exclude each other"),
    ],
)
def test_what_needs_all_rows_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        fitproof.evaluate(LOG, **BINARY, **options, **BATCHES)


@pytest.mark.parametrize(("target", "prediction"), [("amount", "guess"), ("animal", "called")])
def test_last_values_come_from_whole_series(target, prediction):
    row = pl.int_range(pl.len())
    data = LOG.with_columns(called=pl.col("animal").reverse(), shop=row // 10, step=row % 10)
    options = {"target": target, "prediction": prediction, "time": "step", "series": "shop"}
    batched, whole = both(data.sample(fraction=1, shuffle=True, seed=0), **options, horizon=1)
    assert_alike(batched, whole)
    assert pick(batched.estimates, model="last value")["rows"][0] == 10_800


def test_sealed_rows_outside_the_sample_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = LOG.select("late", "new", "guess", "importance")
    data.head(400).write_parquet("small.parquet")
    fitproof.split("small.parquet", target="late")
    with pytest.raises(InputError, match="sealed"):
        fitproof.measure(data, **BINARY, batch_rows=2_500, sample_rows=100)


def late(column, value):
    """The log with one odd cell, in a row that a small sample lacks."""
    return pl.when(pl.int_range(pl.len()) == len(LOG) - 7).then(pl.lit(value)).otherwise(column)


def test_a_rare_third_class_makes_the_task_multiclass():
    said = pl.when(pl.col("new") > 0.5).then(pl.lit("true")).otherwise(pl.lit("false"))
    data = LOG.select(y=late(pl.col("late").cast(pl.Boolean).cast(pl.String), "other"), said=said)
    roles = {"target": "y", "prediction": "said"}
    batched = fitproof.measure(data, **roles, batch_rows=2_500, sample_rows=100)
    assert batched.about["classes"] == ["false", "other", "true"]
    assert_alike(batched, fitproof.measure(data, **roles))


def test_a_late_word_makes_a_numeric_segment_a_category(tmp_path):
    size = (pl.int_range(pl.len()) % 70 * 3).cast(pl.String)
    LOG.select("late", "new", size=late(size, "huge")).write_csv(path := tmp_path / "log.csv")
    roles = BINARY | {"by": "size", "metric": "brier"}
    batched = fitproof.measure(path, **roles, batch_rows=2_500, sample_rows=1_000)
    assert batched.estimate("brier", slice="size = huge")["rows"] == 1
    values = [r.estimates["value"].to_numpy() for r in (batched, fitproof.measure(path, **roles))]
    np.testing.assert_allclose(*values)


@pytest.mark.parametrize(("copies", "of"), [(0, 1), (12_000, 60_000), (12_000, 1)])
def test_repeated_rows_are_counted_though_the_sample_parts_them(copies, of):
    rows = log(60_000).select("late", "new", "guess", "importance", "region")
    data = pl.concat([rows, rows[np.arange(copies) % of]]).sample(fraction=1, shuffle=True, seed=0)
    result = fitproof.evaluate(
        data.with_row_index("id"), **BINARY, batch_rows=20_000, sample_rows=2_000
    )
    shares = [f.evidence["share"] for f in result.findings if f.code == "duplicate-rows"]
    assert shares == pytest.approx([copies / len(data)] if copies else [], abs=0.02)


@pytest.mark.parametrize("column", ["text", "embedding"])
def test_long_cells_switch_only_the_commands_that_read_them(column, tmp_path, monkeypatch):
    cell = {"text": pl.lit("word " * 600), "embedding": pl.lit([0.5] * 400)}[column]
    LOG[:3_000].select("late", "new", long=cell).write_parquet(path := tmp_path / "log.parquet")
    monkeypatch.setattr(limits, "MEMORY", 5_000_000)
    for command, in_batches in [(fitproof.measure, False), (fitproof.evaluate, True)]:
        result = command(path, **BINARY)
        assert any("in batches" in note for note in result.notes) == in_batches
        assert result.rows["used"] == 3_000
