import re
import tomllib
from pathlib import Path

import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import fitproof
from fitproof.cli import main


@pytest.fixture(autouse=True)
def empty(project):
    Path("fitproof.toml").unlink()


def written(path="fitproof.toml"):
    return tomllib.loads(Path(path).read_text(encoding="utf-8"))


def test_what_it_writes_passes_on_this_data_and_the_next_and_stops_bad_data(project):
    project.rows().write_csv("data.csv")
    assert main(["init", "data.csv", "--cost", "fp=1,fn=1", "--by", "region"]) == 0
    settings = written()
    assert (settings["target"], settings["score"], settings["id"]) == ("y", "score", "id")
    assert settings["check"]["rule"]["region"]["values"] == ["east", "north", "south"]
    assert main(["check"]) == 0
    assert project.stops(project.rows(sample=1)) == {}
    months = project.rows().with_columns(pl.col("age") * 12)
    assert project.stops(months) == {"rule-broken: age": "failed"}


def test_it_comes_before_any_model_and_every_commented_line_is_a_real_option(project):
    project.rows(500).drop("score").write_parquet("data.parquet")
    fitproof.init("data.parquet", out="sub/fitproof.toml")
    assert written("sub/fitproof.toml")["data"] == str(Path("..", "data.parquet"))
    text = Path("sub/fitproof.toml").read_text()
    assert all(words in text for words in ("success measured", "be collected", "acting on"))
    Path("sub/fitproof.toml").write_text(re.sub(r"^# (\w+ = )", r"\1", text, flags=re.MULTILINE))
    with pytest.raises(fitproof.InputError, match=r"train\.parquet"):
        fitproof.check(config="sub/fitproof.toml")


def test_odd_names_and_values_survive(project):
    name, values = 'a "b"\n[c] = é', {"north": "x|y, z\\", "south": "😀\x7f"}
    rows = project.rows(500).with_columns(pl.col("region").replace(values)).rename({"region": name})
    fitproof.init(rows)
    assert "data" not in written()
    assert set(written()["check"]["rule"][name]["values"]) == {"east", *values.values()}
    assert project.stops(rows) == {}


def test_it_replaces_nothing(project):
    Path("fitproof.toml").write_text("mine")
    with pytest.raises(fitproof.InputError, match="already exists"):
        fitproof.init(project.rows(100))
    assert Path("fitproof.toml").read_text() == "mine"


def test_columns_of_any_type_go_from_init_to_a_second_check(project):
    age = pl.col("age")
    rows = project.rows(500).with_columns(
        pl.col("region").cast(pl.Categorical),
        nested=pl.concat_list(age),
        empty=None,
        constant=1,
        senior=age > 40,
        wait=pl.duration(seconds=age),
        endless=pl.when(age > 60).then(float("inf")).otherwise(age),
        exact=age.cast(pl.Decimal(10, 2)),
        clock=pl.time(1, 2),
    )
    fitproof.init(rows)
    project.accept(rows)
    assert project.stops(rows) == {}


def test_a_serial_number_gets_no_range_to_outgrow(project):
    project.rows(1000).with_row_index("ticket").write_parquet("data.parquet")
    fitproof.init("data.parquet", target="y", out="new.toml")
    assert "ticket =" not in (project.folder / "new.toml").read_text(encoding="utf-8")


def test_ranges_hug_the_data_and_the_calendar_may_go_on(project):
    row = pl.int_range(pl.len())
    months = pl.Series(["January", "February", "March"]).gather([0, 1, 2, 0] * 250)
    rows = project.rows(1000).with_columns(
        built=1956 + row % 48, month=1 + row % 10, day=1 + row % 31, name_of_month=months
    )
    fitproof.init(rows, target="y")
    rules = written()["check"]["rule"]
    ends = {name: (rules[name]["min"], rules[name]["max"]) for name in ("built", "month", "day")}
    assert ends == {"built": (1900, 2050), "month": (0, 19), "day": (0, 70)}
    assert project.stops(rows.with_columns(month=12, name_of_month=pl.lit("December"))) == {}
    assert project.stops(rows.with_columns(built=99)) == {"rule-broken: built": "failed"}


def test_rules_are_for_what_the_model_reads(project):
    rows = project.rows(500).drop("score")
    model = LogisticRegression().fit(rows.select("age"), rows["y"])
    fitproof.init(rows, target="y", model=model)
    assert list(written()["check"]["rule"]) == ["id", "y", "age"]


@pytest.mark.parametrize("criterion", ["mae <= 1", "f1 >= 0.5 where regoin = north"])
def test_it_refuses_a_criterion_that_check_would(project, criterion):
    with pytest.raises(fitproof.InputError):
        fitproof.init(project.rows(200), criteria=criterion)
    assert not Path("fitproof.toml").exists()


def test_only_counts_and_amounts_get_a_minimum_of_zero(project):
    age = pl.col("age").abs()
    rows = project.rows(1000).with_columns(
        age.round(), temperature=age / 3, rain=(age - 40).clip(0)
    )
    fitproof.init(rows, target="y")
    rules = written()["check"]["rule"]
    assert rules["age"]["min"] == rules["rain"]["min"] == 0
    assert project.stops(rows.with_columns(pl.col("temperature") - 10)) == {}
