import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import fitproof
from fitproof import InputError
from fitproof.cli import main
from tests.samples import codes

ROLES = {"target": "y", "score": "score"}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def rows(count=1000, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=count)
    return pl.DataFrame(
        {
            "id": [f"{at:05}" for at in range(count)],
            "x": x,
            "shop": random.choice(list("abc"), count),
            "score": 1 / (1 + np.exp(-x)),
            "y": (x + random.logistic(size=count) > 1.5).astype(int),
        }
    )


def parts(result):
    read = {".csv": lambda path: pl.read_csv(path, infer_schema=False), ".parquet": pl.read_parquet}
    return {name: read[Path(path).suffix](path) for name, path in result.about["files"].items()}


def test_default_shares_cover_every_row_once_and_follow_the_seed():
    first, again, other = (
        parts(fitproof.split(rows(), out=out, seed=seed))
        for out, seed in (("a", 0), ("b", 0), ("c", 1))
    )
    assert [len(part) for part in first.values()] == [600, 200, 200]
    assert pl.concat(first.values()).sort("id").equals(rows())
    assert first["sealed"].equals(again["sealed"])
    assert not first["sealed"].equals(other["sealed"])


def test_stratified_parts_share_the_classes_and_need_no_positive_one():
    data = rows().with_columns(y=pl.Series(["fraud"] * 50 + ["ok"] * 940 + [None] * 10))
    result = fitproof.split(data, target="y")
    assert [(part["y"] == "fraud").sum() for part in parts(result).values()] == [30, 10, 10]
    assert not result.findings


def test_units_stay_whole_and_times_stay_in_order():
    data = rows().with_columns(user=pl.int_range(1000) % 97, step=pl.int_range(1000) * 7 % 50)
    users = [set(part["user"]) for part in parts(fitproof.split(data, unit="user")).values()]
    assert sum(map(len, users)) == 97
    result = fitproof.split(data, time="step", unit="user", overwrite=True)
    train, test, sealed = (part["step"] for part in parts(result).values())
    assert train.max() < test.min() <= test.max() < sealed.min()
    assert "random-split-on-units" in codes(result)


def test_a_random_split_of_timed_or_grouped_rows_is_a_finding():
    days = pl.date(2026, 1, 1) + pl.duration(days=pl.int_range(1000) // 10)
    data = rows().with_columns(day=days, patient=pl.int_range(1000) // 5).drop("y")
    result = fitproof.split(data, method="random")
    assert codes(result) == ["random-split-on-time", "random-split-on-units"]


def hourly(count=2000):
    return rows(count).with_columns(
        at=pl.datetime(2026, 1, 1) + pl.duration(hours=pl.int_range(count))
    )


def test_a_column_of_dates_is_the_time_and_days_stay_whole():
    result = fitproof.split(hourly().sample(fraction=1, shuffle=True, seed=0), target="y")
    train, test, sealed = (part["at"].dt.date() for part in parts(result).values())
    assert train.max() < test.min() <= test.max() < sealed.min()
    assert 'Inferred time="at".' in result.notes
    assert not result.findings


@pytest.mark.parametrize(
    ("options", "at", "method"),
    [
        ({"ignore": "at"}, "at", "stratified"),
        ({}, pl.date(2026, 1, 1), "stratified"),
        ({"unit": "id"}, "at", "unit"),
    ],
)
def test_dates_that_are_ignored_constant_or_second_to_a_unit_do_not_decide(options, at, method):
    result = fitproof.split(hourly().with_columns(at=at), target="y", **options)
    assert result.about["method"] == method
    assert codes(result) == ["random-split-on-time"] * (method == "unit")


def test_short_lived_units_stay_whole_in_time_order():
    result = fitproof.split(
        hourly().with_columns(storm=pl.int_range(2000) // 37), time="at", unit="storm"
    )
    train, test, sealed = (part["storm"] for part in parts(result).values())
    assert train.max() < test.min() <= test.max() < sealed.min()
    assert not result.findings


def test_a_refusal_names_the_files_to_use_instead():
    rows().write_csv("data.csv")
    fitproof.split("data.csv")
    with pytest.raises(InputError, match=r'Use "split/train.csv" instead, or "split/t\*.csv"'):
        fitproof.measure("data.csv", **ROLES)
    assert fitproof.measure("split/t*.csv", **ROLES).rows["used"] == 800


def test_cells_stay_exactly_as_they_were():
    lines = [f'{at:04};1,50;NA;=A{at};+44 {at};"a;b";03/04/2026;;TRUE' for at in range(20)]
    header = "id;price;region;sum;phone;note;when;gap;flag"
    Path("data.csv").write_text("\n".join([header, *lines]))
    files = fitproof.split("data.csv", ignore="when").about["files"].values()
    written = [Path(file).read_text().splitlines() for file in files]
    assert {part[0] for part in written} == {header}
    assert sorted(line for part in written for line in part[1:]) == lines


def test_the_result_holds_the_parts_as_frames():
    result = fitproof.split(rows().to_pandas())
    assert result.parts["train"].equals(parts(result)["train"])
    assert result.to_dict()["rows"]["used"] == sum(map(len, result.parts.values()))
    with pytest.raises(InputError, match="--unseal"):
        fitproof.measure(result.parts["sealed"], **ROLES)


def test_json_lines_keep_their_types():
    rows(50).write_ndjson("data.jsonl")
    files = fitproof.split("data.jsonl").about["files"].values()
    assert pl.concat(map(pl.read_ndjson, files)).sort("id").equals(rows(50))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shares": "50,20,20"}, "add up to 100"),
        ({"shares": "100,0,0"}, "positive"),
        ({"method": "unit"}, "Add --unit"),
        ({"unit": "y"}, "part empty"),
    ],
)
def test_bad_options_write_nothing(options, message):
    with pytest.raises(InputError, match=message):
        fitproof.split(rows(), **options)
    assert not list(Path().iterdir())


def test_parts_are_never_replaced_silently():
    before = parts(result := fitproof.split(rows()))
    with pytest.raises(InputError, match="already exists"):
        fitproof.split(rows(), seed=1)
    with pytest.raises(InputError, match="is being split"):
        fitproof.split("split/train.parquet", overwrite=True)
    assert parts(result)["train"].equals(before["train"])


def test_the_seal_follows_its_rows():
    rows().write_csv("data.csv")
    fitproof.split("data.csv", target="y")
    shutil.copy("split/sealed.csv", "../holdout.txt")
    frame = pd.read_csv("split/sealed.csv")
    shuffled = pl.read_csv("split/sealed.csv").sample(50, shuffle=True, seed=0)
    for data in ("split/sealed.csv", "../holdout.txt", "split", "split/s*", frame, shuffled):
        with pytest.raises(InputError, match="--unseal"):
            fitproof.measure(data, **ROLES)
    attempts = [
        lambda: fitproof.measure(target=frame["y"].to_numpy() == 1, score=np.linspace(0, 1, 200)),
        lambda: fitproof.evaluate("split/test.csv", train="split/sealed.csv", **ROLES),
        lambda: fitproof.compare("split/sealed.csv", baseline="x", **ROLES),
        lambda: fitproof.crossval("data.csv", target="y", model=LogisticRegression()),
    ]
    for attempt in attempts:
        with pytest.raises(InputError, match="--unseal"):
            attempt()


def test_the_seal_moves_with_the_folder(tmp_path, monkeypatch):
    fitproof.split(rows(), target="y")
    shutil.move("split", tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="--unseal"):
        fitproof.measure("moved/sealed.parquet", **ROLES)


@pytest.mark.parametrize("columns", [("id", "x", "shop"), ("id",), ("shop",), ("coarse", "shop")])
def test_other_rows_are_never_taken_for_sealed_ones(columns):
    def data(count, seed):
        frame = rows(count, seed).with_columns(coarse=pl.col("x").round(2))
        return frame.select(*columns, "score", "y")

    result = fitproof.split(data(1000, 0), target="y")
    others = [data(count, seed) for seed, count in enumerate((200, 200, 1000, 20_000), 1)]
    for frame in (*others, parts(result)["train"], parts(result)["test"]):
        assert fitproof.measure(frame, **ROLES).rows["used"] == len(frame)
    with pytest.raises(InputError, match="--unseal"):
        fitproof.measure(parts(result)["sealed"], **ROLES)


def test_openings_are_recorded_and_the_second_is_a_finding(capsys, monkeypatch):
    fitproof.split(rows(), target="y")
    with pytest.raises(InputError, match="no_such"):  # a typing error opens nothing
        fitproof.measure("split/sealed.parquet", unseal=True, metric="no_such", **ROLES)
    assert "seal-reopened" not in codes(
        fitproof.measure("split/sealed.parquet", unseal=True, **ROLES)
    )
    fitproof.split(rows(), target="y", overwrite=True)  # the same split keeps its record
    monkeypatch.chdir("split")
    arguments = ["measure", "sealed.parquet", "--target", "y", "--score", "score", "--json", "-"]
    assert main(arguments) == 2
    assert main([*arguments, "--unseal"]) == 0
    (finding,) = json.loads(capsys.readouterr().out)["findings"]
    assert finding["code"] == "seal-reopened"
    assert len(finding["evidence"]["openings"]) == 2


def test_splitting_again_is_a_finding_and_leaves_both_parts_sealed():
    fitproof.split(rows(), target="y", out="a")
    assert codes(fitproof.split(rows(), target="y", out="b", seed=1)) == ["split-again"]
    assert fitproof.measure("b/test.parquet", **ROLES).rows["used"] == 200
    for folder in "ab":
        with pytest.raises(InputError, match="--unseal"):
            fitproof.measure(f"{folder}/sealed.parquet", **ROLES)


def test_splitting_again_from_a_subfolder_leaves_the_project_as_it_was(monkeypatch):
    fitproof.split(rows())
    records = {path: path.read_text() for path in Path().rglob("seals/*.json")}
    train = Path("split/train.parquet").resolve()
    Path("notebooks").mkdir()
    with monkeypatch.context() as inside:
        inside.chdir("notebooks")
        with pytest.raises(InputError, match=re.escape(f'Use "{train.as_posix()}"')):
            fitproof.measure(rows(), **ROLES)
        for seed in (0, 1):  # the project's own split, and then another
            result = fitproof.split(rows(), seed=seed, out=f"parts{seed}")
        assert codes(result) == ["split-again"]
        assert fitproof.measure("parts1/test.parquet", **ROLES).rows["used"] == 200
    assert records == {
        path: path.read_text()
        for path in Path().glob("**/seals/*.json")
        if "notebooks" not in path.parts
    }
    assert fitproof.measure("split/test.parquet", **ROLES).rows["used"] == 200
    with pytest.raises(InputError, match=r'Use "split/train.parquet"'):
        fitproof.measure(rows(), **ROLES)


def test_rows_under_two_seals_are_remarked_on_once():
    for seed, out in enumerate("ab"):
        fitproof.split(rows(), target="y", out=out, seed=seed)
    for _ in range(2):
        result = fitproof.measure("a/sealed.parquet", unseal=True, **ROLES)
    assert codes(result).count("seal-reopened") == 1
    assert repr(result).count("not the first look") == 1
    assert sum("Recorded opening" in note for note in result.notes) == 1


@pytest.mark.parametrize(("count", "last"), [(9, "c8"), (20, "9 others")])
def test_the_table_of_classes_accounts_for_every_row(count, last):
    data = rows().with_columns(y=pl.format("c{}", pl.int_range(1000) % count))
    classes = fitproof.split(data, target="y").details["part_classes"]
    assert classes["class"][-1] == last
    assert classes["test"].sum() == pytest.approx(1)


def test_a_time_that_nobody_named_is_only_a_remark_beside_a_unit():
    data = hourly().with_columns(storm=pl.int_range(2000) // 10)
    for time, severity in ((None, "info"), ("at", "warning")):
        roles = {"target": "y", "unit": "storm", "time": time}
        dealt = fitproof.split(data, method="unit", overwrite=True, **roles)
        folded = fitproof.crossval(
            dealt.parts["train"], model=LogisticRegression(), features="x", **roles
        )
        for result in (dealt, folded):
            assert [f.severity for f in result.findings if f.code == "random-split-on-time"] == [
                severity
            ]


def test_a_column_named_like_a_pattern_is_split_like_any_other(tmp_path):
    frame = pl.DataFrame({"^x.*$": np.arange(100) / 7, "y": np.arange(100) % 2})
    fitproof.split(frame, target="y", out=tmp_path / "parts")
    assert pl.read_parquet(tmp_path / "parts/train.parquet").shape == (60, 2)
