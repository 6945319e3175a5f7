"""Real Spark, with two executor processes on loopback. `make test-spark` runs these."""

import json
import sys
from pathlib import Path

import polars as pl
import pytest
from pyspark.sql import SparkSession, functions
from sklearn.linear_model import LogisticRegression

import fitproof
from benchmarks.forecasts import simulate
from fitproof.cli import main
from fitproof.errors import InputError
from tests.logs import assert_alike, log, side_by_side

MASTER = "local-cluster[2,1,1024]"
LOG = log(20_000, daily=0.4).with_row_index("id").with_columns(pl.col("id").cast(pl.Int64))
BINARY = {"target": "late", "score": "new"}


@pytest.fixture(scope="module")
def spark():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
        }
        with SparkSession.builder.master(MASTER).config(map=settings).getOrCreate() as session:
            yield session


def uneven(spark, data):
    """Nine rows in ten lie in one of six partitions, and at least three have none."""
    key = functions.when(functions.col("id") % 10 > 0, 0).otherwise(functions.col("id") % 20 + 1)
    return spark.createDataFrame(data.to_arrow()).repartition(6, key).cache()


@pytest.fixture(scope="module")
def frame(spark):
    return uneven(spark, LOG)


def test_the_partitions_are_uneven_and_on_two_executors(spark, frame):
    sizes = sorted(frame.rdd.glom().map(len).collect())
    assert sizes[:3] == [0, 0, 0] and sizes[-1] >= 18_000
    tasks = spark.sparkContext.parallelize(range(8), 8)
    assert len(set(tasks.map(lambda _: Path.cwd()).collect())) == 2


@pytest.mark.parametrize(
    "roles",
    [
        BINARY | {"baseline": "old", "by": "region", "unit": "user", "weight": "importance"},
        {"target": "animal", "class_scores": "cat,dog,fox", "ignore": "date"},
        {"target": "amount", "prediction": "guess", "by": "region", "ignore": "date"},
    ],
    ids=["binary", "multiclass", "regression"],
)
def test_estimates_match_those_in_memory(frame, roles):
    found = fitproof.measure(frame, **roles, sample_rows=3_000, batch_rows=7_000)
    assert_alike(found, fitproof.measure(LOG, **roles))


def test_evaluate_runs_a_model_on_the_executors(frame):
    inputs = LOG.select("guess", "importance").to_pandas()
    options = {"target": "late", "model": LogisticRegression().fit(inputs, LOG["late"])}
    found = fitproof.evaluate(frame.select("late", *inputs), **options, sample_rows=3_000)
    whole = fitproof.evaluate(LOG.select("late", *inputs), **options)
    assert found.details["confusion"].equals(whole.details["confusion"])


def test_a_bad_cell_gets_its_usual_message(spark):
    data = LOG.select("id", "late", pl.when(pl.col("id") != 777).then("new"))
    with pytest.raises(InputError, match=r'"new" has 1 empty cell .* of partition \d'):
        fitproof.measure(uneven(spark, data), **BINARY, sample_rows=100)


def test_the_command_line_takes_a_master(spark, tmp_path, capsys):
    LOG.select("late", "new", "old").write_parquet(tmp_path / "log.parquet")
    roles = ["--target", "late", "--score", "new", "--baseline", "old", "--spark", MASTER]
    assert main(["compare", str(tmp_path), *roles, "--no-report", "--json", "-"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"]["used"] == len(LOG)
    assert main(["measure", str(tmp_path / "absent"), *roles]) == 2
    assert "Spark failed" in capsys.readouterr().err


def test_monitor_counts_and_measures_every_row(spark, tmp_path):
    columns = ["id", "late", "new", "guess", "region", "date"]
    later = LOG.select(columns).with_columns(
        pl.col("date").dt.offset_by("60d"),
        pl.when(pl.col("id") < 12_000).then("late"),
        pl.col("guess") + 15,
    )
    sides, options = (LOG.select(columns), later), BINARY | {"method": "cbpe", "every": "month"}
    found = fitproof.monitor(*(uneven(spark, s) for s in sides), **options, sample_rows=3_000)
    whole = fitproof.monitor(*sides, **options)
    counts = [result.details["periods"].select("rows", "labelled") for result in (found, whole)]
    assert counts[0].equals(counts[1])
    values = [r.estimates.filter(basis="observed", metric="log_loss") for r in (found, whole)]
    assert values[0]["value"].to_list() == pytest.approx(values[1]["value"].to_list())
    assert "guess" in [column for finding in found.findings for column in finding.columns]
    regions = [r.details["distributions"].filter(column="region")[1:] for r in (found, whole)]
    assert regions[0]["shares"].list.sort().equals(regions[1]["shares"].list.sort())
    with pytest.raises(InputError, match="On Spark, --history"):
        fitproof.monitor(sides[0], uneven(spark, later), **options, history=tmp_path)


@pytest.mark.parametrize("zone", ["GMT+8", "PST"])
@pytest.mark.parametrize("in_memory", [False, True])
def test_dotted_names_and_java_s_zones(spark, zone, in_memory):
    instants = pl.col("date").cast(pl.Datetime("us")).dt.replace_time_zone("UTC")
    data = LOG.select("late", instants, pl.col("new").alias("model.`score`"))
    roles = {"target": "late", "score": "model.`score`", "every": "month", "metric": "brier"}
    frame = spark.createDataFrame(data.rename({"model.`score`": "new"}).to_arrow())
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        found = fitproof.measure(frame.toDF(*data.columns), **roles, in_memory=in_memory)
    finally:
        spark.conf.unset("spark.sql.session.timeZone")
    assert_alike(found, fitproof.measure(data, **roles))


def test_mllib_s_probability_vector(spark):
    from pyspark.ml.functions import array_to_vector

    vectors = {"probability": pl.concat_list(1 - pl.col("new"), "new")}
    vectors["kinds"] = pl.concat_list("cat", "dog", "fox")
    kind = pl.col("animal").replace_strict({"cat": 0, "dog": 1, "fox": 2})
    data = LOG.select(pl.col("late").cast(pl.Float64), kind=kind, **vectors)
    frame = spark.createDataFrame(data.to_arrow())
    frame = frame.withColumns({name: array_to_vector(frame[name]) for name in vectors})
    for found, roles in [
        (fitproof.measure(frame, target="late", score="probability"), BINARY),
        (fitproof.measure(frame, target="late", score="probability", positive=0), BINARY),
        (
            fitproof.measure(frame, target="kind", class_scores="kinds"),
            {"target": "animal", "class_scores": "cat,dog,fox"},
        ),
    ]:
        right = fitproof.measure(LOG, **roles).estimate("log_loss")["value"]
        assert found.estimate("log_loss")["value"] == pytest.approx(right)


def test_graded_outputs_match_those_in_memory(frame):
    roles = {"grade": "new", "baseline": "old", "unit": "user", "weight": "importance"}
    roles |= {"by": "region", "pass_mark": 0.3}
    on_spark = fitproof.measure(frame, **roles, sample_rows=3_000)
    assert_alike(on_spark, fitproof.measure(LOG, **roles))


def test_tags_match_those_in_memory(spark):
    labels = pl.concat_list("animal", pl.when(pl.col("late") > 0).then(pl.lit("late")))
    scores = {f"p_{name}": name for name in ("cat", "dog", "fox")} | {"p_late": "new"}
    data = LOG.select("id", "region", tags=labels.list.drop_nulls(), **scores)
    roles = {"target": "tags", "class_scores": "p_*", "by": "region"}
    roles["metric"] = ["f1_micro", "f1_macro", "roc_auc_macro", "hamming_loss", "log_loss", "brier"]
    on_spark = fitproof.measure(uneven(spark, data), **roles, sample_rows=3_000)
    assert_alike(on_spark, fitproof.measure(data, **roles))


def test_rankings_match_those_in_memory(spark):
    """Each query's rows lie in several partitions, and the model runs on the executors."""
    query = pl.col("id") // 20
    data = LOG.select("id", "late", "new", "old", query=query, item=pl.col("id") % 20)
    data = data.with_columns(shop=pl.col("query") % 3)
    model = LogisticRegression().fit(data.select("new").to_pandas(), data["late"])
    roles = {"query": "query", "item": "item", "target": "late", "model": model, "baseline": "old"}
    first = fitproof.metric(lambda grades, scores: grades[0], better="higher", name="first")
    roles |= {"by": "shop", "ignore": "id", "metric": ["ndcg@5", first]}
    frame = uneven(spark, data)
    both = side_by_side(
        fitproof.compare(frame, **roles, batch_rows=7_000), fitproof.compare(data, **roles)
    )
    assert both["rows"].equals(both["exact_rows"], check_names=False)
    # Popularity is counted within each partition.
    both = both.filter(pl.col(side).ne_missing("popularity") for side in ("model", "against"))
    assert both["value"].to_list() == pytest.approx(both["exact_value"].to_list())
    with pytest.raises(InputError, match="Join it to the data first"):
        fitproof.measure(frame, **roles, labels=data.select("query", "item", "late"))


def test_forecasts_match_those_in_memory(spark):
    data, history = simulate(3, series=300, cutoffs=3, every=3, horizons=4)
    roles = {"train": history, "prediction": "ideal", "metric": ["mae", "mase", "rmsse"]}
    frame = spark.createDataFrame(data.to_arrow()).repartition(3)
    on_spark = fitproof.measure(frame, **roles, batch_rows=1_500, sample_rows=600)
    both = side_by_side(on_spark, fitproof.measure(data, **roles))
    assert both["rows"].equals(both["exact_rows"], check_names=False)
    assert both["value"].to_list() == pytest.approx(both["exact_value"].to_list())
