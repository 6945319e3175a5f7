import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression

import fitproof
from fitproof.data.load import load
from fitproof.data.roles import Roles
from fitproof.engine.losses import row_loss
from fitproof.errors import InputError
from fitproof.stats.metrics import find
from tests.failures import SLICES, draw


@pytest.fixture(scope="module")
def case():
    frame, roles = draw("regression", 5_000, np.random.default_rng(0), planted=SLICES["category"])
    return frame.with_columns(key=pl.format("secret-{}", pl.int_range(5_000))), roles | {
        "id": "key"
    }


@pytest.mark.parametrize(
    ("model", "metric", "mean"),
    [
        ("regression", "mae", metrics.mean_absolute_error),
        ("regression", "r2", metrics.mean_squared_error),
        ("regression", "median_ae", metrics.mean_absolute_error),
        ("regression", "mape", metrics.mean_absolute_percentage_error),
        ("counts", "mape", metrics.mean_absolute_error),  # undefined at an outcome of 0
        ("probabilities", "roc_auc", metrics.brier_score_loss),
        ("probabilities", "log_loss", metrics.log_loss),
        ("labels", "f1", metrics.zero_one_loss),
    ],
)
def test_the_loss_follows_the_primary_metric(model, metric, mean):
    frame, roles = draw(model, 500, np.random.default_rng(1))
    dataset = load(frame, Roles(**roles))
    loss = row_loss(dataset, dataset.models[0], find(metric))
    assert loss.values.mean() == pytest.approx(mean(frame["y"], frame[dataset.models[0].name]))


def test_the_tail_holds_its_share_and_names_its_trait(case):
    frame, roles = case
    details = fitproof.evaluate(frame, **roles).details
    errors = (frame["y"] - frame["guess"]).abs().sort(descending=True)
    share = details["loss_shares"].filter(worst=0.1)["share_of_loss"].item()
    assert share == pytest.approx(errors.head(500).sum() / errors.sum())
    assert details["tail"]["trait"].to_list()[1:] == ["shop = s7"]


def test_errors_that_fall_at_random_have_no_trait_but_their_side():
    random = np.random.default_rng(1)
    for rows in (300, 2_000, 10_000) * 3:
        frame, roles = draw("regression", rows, random)
        assert fitproof.evaluate(frame, **roles).details["tail"].height == 1


def test_a_weight_of_two_is_a_repeated_row(case):
    frame, roles = case[0].head(600), {"target": "y", "prediction": "guess"}
    weighted = frame.with_columns(w=1 + (pl.int_range(600) < 200))
    first = fitproof.evaluate(weighted, **roles, weight="w").details["loss_shares"]
    second = fitproof.evaluate(pl.concat([frame, frame.head(200)]), **roles).details["loss_shares"]
    assert first["share_of_loss"].to_list() == pytest.approx(second["share_of_loss"].to_list())


def test_raw_rows_appear_only_when_asked_for(case):
    frame, roles = case
    assert "examples" not in fitproof.evaluate(frame, **roles).details
    result = fitproof.evaluate(frame, **roles, examples=2)
    examples = result.details["examples"]
    assert examples["key"][0] in result.to_markdown()
    assert examples.height == 14
    assert examples["loss"][0] == (frame["y"] - frame["guess"]).abs().max()


def test_examples_show_what_marks_a_row_and_what_the_model_reads_as_written():
    random = np.random.default_rng(0)
    columns = {f"x{at}": random.normal(size=300) for at in range(9)}
    columns |= {"flight": np.full(300, 3231), "year": random.choice([2013.0, 2014.0], 300)}
    frame = pl.DataFrame(columns | {"y": random.normal(size=300), "id": np.arange(300) + 5000})
    frame = frame.with_columns(date=pl.date(2013, 1, 1) + pl.duration(days=pl.int_range(300)))
    model = LinearRegression().fit(frame["x8", "flight", "year"], frame["y"])
    result = fitproof.evaluate(frame, target="y", model=model, examples=1)
    examples = result.details["examples"]
    assert examples.columns == [
        "quantile",
        "row",
        "id",
        "date",
        "y",
        "predicted",
        "loss",
        "x8",
        "flight",
        "year",
    ]
    row = frame.row(examples["row"][0] - 1, named=True)
    assert f"| {row['id']} | {row['date']} |" in result.to_markdown()
    assert f"| 3231 | {row['year']:.0f} |" in result.to_markdown()


def test_the_worst_rows_are_exported_with_their_place_in_the_input(case, tmp_path):
    frame, roles = case
    frame = frame.with_columns(loss=pl.col("x9"), guess=frame["guess"].clone().scatter(0, None))
    fitproof.evaluate(frame, **roles, drop_missing=True, worst_rows=tmp_path / "worst.csv")
    written = pl.read_csv(tmp_path / "worst.csv")
    error = (pl.col("y") - pl.col("guess")).abs()
    truth = frame.with_row_index(offset=1).sort(error, descending=True, nulls_last=True).head(1000)
    assert written.select("row", "key").rows() == truth.select("index", "key").rows()


def test_the_export_never_replaces_the_input(case, tmp_path):
    frame, roles = case
    frame.write_parquet(path := tmp_path / "data.parquet")
    with pytest.raises(InputError, match="overwrite"):
        fitproof.evaluate(path, **roles, worst_rows=path)
    assert pl.read_parquet(path).equals(frame)
