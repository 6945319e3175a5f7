"""Packed files, table formats, folders of parts, and columns of every Arrow type."""

import bz2
import io
import lzma
import sys
import zipfile
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from deltalake import DeltaTable, write_deltalake
from pyarrow import feather, parquet

import fitproof
from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.table import read_table

ROWS = 240
RANDOM = np.random.default_rng(0)
SCORE = RANDOM.random(ROWS).round(3)
LOG = pl.DataFrame({"late": (RANDOM.random(ROWS) < SCORE) * 1, "score": SCORE})
ACCURACY = ((SCORE >= 0.5) == LOG["late"].to_numpy()).mean()


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_is_the_log(source, **options):
    result = fitproof.measure(source, target="late", metric="accuracy", **options)
    assert result.rows["used"] == ROWS
    assert result.estimate("accuracy")["value"] == pytest.approx(ACCURACY)


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(content, names=("export/log", "__MACOSX/._log")):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return file.getvalue()


PACKERS = {
    "": bytes,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    ".zip": zipped,
}
WRITERS = {
    ".csv": LOG.write_csv,
    ".jsonl": LOG.write_ndjson,
    ".parquet": LOG.write_parquet,
    ".feather": lambda file: feather.write_feather(LOG.to_arrow(), file, chunksize=70),
    ".arrows": LOG.write_ipc_stream,
}


@pytest.mark.parametrize("packing", PACKERS)
@pytest.mark.parametrize("ending", WRITERS)
def test_formats_however_packed(ending, packing, tmp_path):
    content = PACKERS[packing](written(WRITERS[ending]))
    (path := tmp_path / f"log{ending}{packing}").write_bytes(content)
    assert_is_the_log(tmp_path)
    assert_is_the_log(path, batch_rows=100)
    if packing or ending in (".parquet", ".feather"):
        path.write_bytes(content[:-30])
        with pytest.raises(InputError, match="cut short"):
            assert_is_the_log(path)


def test_an_archive_of_several_files_is_refused(tmp_path):
    (tmp_path / "logs.zip").write_bytes(zipped(written(LOG.write_csv), ["a.csv", "b.csv"]))
    with pytest.raises(InputError, match="zip archive of 2 files"):
        assert_is_the_log("logs.zip")


@pytest.mark.parametrize("write", ["write_csv", "write_parquet", "write_ndjson"])
def test_parts_without_an_ending(write, tmp_path):
    getattr(LOG[:100], write)("part-00000")
    getattr(LOG[100:], write)("part-00001")
    (tmp_path / "README").write_text("Scores of April")
    assert_is_the_log(tmp_path)


@pytest.mark.parametrize("source", ["logs", "logs/**/*.csv", "logs/*/*.csv"])
def test_linked_partitions_are_read_once_and_unfinished_ones_never(source, tmp_path):
    for folder, rows in {"logs/day=1": LOG[:90], "far": LOG[90:], "logs/_temporary": LOG}.items():
        (tmp_path / folder).mkdir(parents=True)
        rows.write_csv(tmp_path / folder / "part.csv")
    (tmp_path / "logs/day=2").symlink_to(tmp_path / "far")
    (tmp_path / "logs/latest").symlink_to(tmp_path / "far")
    (tmp_path / "logs/day=1/up").symlink_to(tmp_path / "logs")
    assert read_table(source, Reading()).numbers("day").tolist() == [1] * 90 + [2] * 150


def test_a_broken_link_is_not_passed_over(tmp_path):
    LOG.write_csv("a.csv")
    (tmp_path / "day=2").symlink_to(tmp_path / "unmounted")
    with pytest.raises(InputError, match="day=2"):
        read_table(tmp_path, Reading())


@pytest.fixture
def delta():
    write_deltalake("lake/log", LOG.reverse()[:50].with_columns(day=0), partition_by="day")
    days = pl.concat(
        [LOG.with_columns(day=pl.int_range(ROWS) % 2), LOG.with_columns(day=pl.lit(2, pl.Int64))]
    )
    write_deltalake("lake/log", days, mode="overwrite", partition_by="day")
    DeltaTable("lake/log").delete("day = 2")
    return "lake/log"


def test_delta_lake_is_read_at_its_current_version(delta):
    assert_is_the_log(delta, by="day")
    assert_is_the_log(delta, batch_rows=70)


def test_delta_lake_with_long_text_in_batches():
    rows = LOG.with_columns(day=pl.Series(["a b", "5%/é"] * 120), review=pl.lit("word " * 50))
    for version in (rows[:50], rows):
        write_deltalake("log", version, mode="overwrite", partition_by="day")
    assert_is_the_log("log", by="day", batch_rows=70)


def test_delta_lake_is_never_read_as_its_files(delta, monkeypatch, tmp_path):
    files = list(tmp_path.glob("lake/log/day*/*.parquet"))
    for source in ("lake", "lake/log/day=0", "lake/log/**/*.parquet", files):
        with pytest.raises(InputError, match="is a Delta Lake table"):
            read_table(source, Reading())
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match="pip install deltalake"):
        read_table(delta, Reading())


@pytest.mark.parametrize("marker", ["metadata/v2.metadata.json", ".hoodie/hoodie.properties"])
def test_other_versioned_tables_are_refused(marker, tmp_path):
    (tmp_path / marker).parent.mkdir()
    (tmp_path / marker).touch()
    LOG.write_parquet("data/0.parquet", mkdir=True)
    for source in (tmp_path, "data"):
        with pytest.raises(InputError, match="old versions"):
            read_table(source, Reading())


def test_merged_cells_hold_their_value():
    with xlsxwriter.Workbook("book.xlsx") as book:
        book.add_worksheet("notes").merge_range("A1:D9", "Read me")
        sheet = book.add_worksheet("log")
        sheet.merge_range("B1:E1", "April")
        sheet.merge_range("B2:B3", "region")
        sheet.write_row("C3", ["actual", "predicted", "score"])
        sheet.merge_range("B4:B6", "East")
        sheet.merge_range("B8:B9", "West")
        sheet.merge_range("C4:D4", "no")
        sheet.write_column("C5", ["yes"] * 5)
        sheet.write_column("D5", ["yes"] * 5)
        sheet.write_column("E4", [0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
    table = read_table("book.xlsx", Reading())
    assert table.raw("region").to_list() == ["East", "East", "East", None, "West", "West"]
    assert table.raw("predicted").to_list() == ["no"] + ["yes"] * 5


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_r_s_write_table(separator, tmp_path):
    rows = [
        ['"city"', '"late"', '"score"'],
        ['"1"', '"Oslo, Norway"', "TRUE", "0.75"],
        ['"5"', '"New York"', "FALSE", "NA"],
    ]
    (tmp_path / "log.txt").write_text("".join(separator.join(row) + "\n" for row in rows))
    table = read_table("log.txt", Reading())
    assert table.feature("city").to_list() == ["Oslo, Norway", "New York"]
    assert table.feature("score").to_list() == [0.75, None]


def repeated(values, dtype=None):
    return pa.array(values * (ROWS // len(values)), dtype)


EVENINGS = [datetime(2026, month, 28, 20, tzinfo=UTC) for month in (1, 2)]
ODD = {
    "period": pa.array(pd.Series(pd.PeriodIndex(["2026-01", "2026-02"] * 120, freq="M"))),
    "interval": pa.array(pd.Series(pd.IntervalIndex.from_tuples([(0, 1), (1, 2)] * 120))),
    "json": repeated(['{"a": 1}', "[]"], pa.json_()),
    "offset": repeated(EVENINGS, pa.timestamp("us", "+05:30")),
    "unknown zone": repeated(EVENINGS, pa.timestamp("us", "PST")),
    "wide decimal": repeated([Decimal("1.5"), Decimal("2")], pa.decimal256(76, 38)),
    "wide whole": repeated([Decimal(10**40), Decimal(10**40 + 1)], pa.decimal256(50, 0)),
    "bool8": pa.ExtensionArray.from_storage(pa.bool8(), repeated([0, 1], pa.int8())),
    "list of offsets": repeated([EVENINGS, []], pa.list_(pa.timestamp("us", "+05:30"))),
    "list view": repeated([[1], [2]], pa.list_view(pa.int64())),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((ROWS, 2, 2))),
    "map": repeated([[("a", 1)], []], pa.map_(pa.string(), pa.int64())),
    "uuid": repeated([bytes(16), bytes(range(16))], pa.uuid()),
    "half": pa.array(np.arange(ROWS, dtype="f2") % 2),
}


@pytest.mark.parametrize("kind", ODD)
def test_a_column_of_any_type_does_no_harm(kind):
    table = LOG.to_arrow().append_column("extra", ODD[kind])
    parquet.write_table(table, "log.parquet")
    feather.write_feather(table, "log.feather")
    assert fitproof.evaluate("log.parquet", target="late").rows["used"] == ROWS
    for source in ("log.parquet", "log.feather", table.to_reader()):
        assert_is_the_log(source, batch_rows=100)
    if kind not in ("tensor", "map"):
        result = fitproof.measure(table, target="late", by="extra", metric="accuracy")
        assert result.estimates["slice"].drop_nulls().n_unique() == 2


def test_such_columns_keep_their_meaning():
    parquet.write_table(pa.table(ODD), "odd.parquet")
    table = read_table("odd.parquet", Reading())
    assert table.categories("period").labels == ("2026-01", "2026-02")
    assert table.categories("interval").labels == ("(0, 1]", "(1, 2]")
    assert table.raw("offset")[0].isoformat() == "2026-01-29T01:30:00+05:30"
    assert table.numbers("wide decimal")[:2].tolist() == [1.5, 2]
    assert table.keys("wide whole")[1] == str(10**40 + 1)


def test_numbered_columns_are_named_by_their_numbers():
    frame = pd.DataFrame(np.column_stack([LOG["late"], SCORE, 1 - SCORE]))
    result = fitproof.evaluate(frame, target=0, score=[1, 2], ignore=[], metric="accuracy")
    assert result.estimate("accuracy", "1")["value"] == pytest.approx(ACCURACY)
    result = fitproof.evaluate(frame, target=0, score=1, features=[2], batch_rows=100)
    assert result.estimate("accuracy")["value"] == pytest.approx(ACCURACY)


def test_python_objects_do_no_harm():
    amounts = {"vast": [Decimal(10**45)] * ROWS, "gaps": [Decimal("NaN"), Decimal(1)] * 120}
    objects = LOG.with_columns(things=pl.Series([object()] * ROWS, dtype=pl.Object))
    for frame in (LOG.to_pandas().assign(**amounts), objects):
        assert fitproof.evaluate(frame, target="late").rows["used"] == ROWS
