"""Files as people save them give the clean file's table, or a message that names the cause."""

import gzip
import json
import sys
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.sources import records
from fitproof.io.table import read_table

CLEAN = "city,late,score\nZürich,1,0.75\nOslo,0,0.25\nZürich,0,0.5\nOslo,1,0.625\n"
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, Reading(**options))

    return read


@pytest.fixture
def workbook(tmp_path):
    def read(sheets, **options):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for at, row in enumerate(rows):
                    sheet.write_row(at, 0, row)
        return read_table(path, Reading(**options))

    return read


def assert_clean(table):
    assert table.columns == ["city", "late", "score"]
    assert table.categories("city").labels == ("Oslo", "Zürich")
    assert table.categories("city").codes.tolist() == [1, 0, 1, 0]
    assert table.numbers("late").tolist() == [1, 0, 0, 1]
    assert table.numbers("score").tolist() == [0.75, 0.25, 0.5, 0.625]


SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces after separators": CLEAN.replace(",", ", ").replace("0.5", '"0.5"'),
    "sep line": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "gzip of windows-1252": gzip.compress(CLEAN.encode("cp1252"), mtime=0),
    "title": 'Results for 5" screens\n\n' + CLEAN,
    "padded title": "Results,,\n,,\n" + CLEAN,
    "title with a comma": "Results, April\n" + CLEAN,
    "export details": "Exported:,2026-01-31\nRows,4\n\n" + CLEAN,
    "comments": "# made by score.py, version 2\n" + CLEAN,
    "group names": "where,what,\n" + CLEAN,
    "units": HEADER + ",-,[%]\n" + BODY,
    "total": CLEAN + "Total,2,2.125\n",
    "total and mean": CLEAN + "\nSum,2,\nAverage,,0.53\n",
    "total with no name": CLEAN + ",2,2.125\n",
    "empty rows": HEADER + "\n" + ROWS[0] + "  \n,,\n" + "".join(ROWS[1:]) + ",,\n\n",
    "empty columns": "".join("," + row.replace(",", ",,", 1) for row in [HEADER, *ROWS]),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + BODY.replace("\n", ",\n"),
    "trailing separator in the header": HEADER.replace("\n", ",\n") + BODY,
}


@pytest.mark.parametrize("how", SAVED)
def test_saved_another_way(read, how):
    assert_clean(read(SAVED[how]))


def test_what_is_skipped_is_said_and_rows_keep_their_numbers(read):
    table = read(
        "Results\n\n" + HEADER + ",-,%\n" + ROWS[0] + "\n" + "".join(ROWS[1:]) + "Total,2,\n"
    )
    assert table.notes == [
        "The header of data.csv is row 3; what is above it is skipped.",
        "Skipped 1 empty row in data.csv.",
        "Row 4 of data.csv holds units and is skipped.",
        "Row 10 of data.csv sums up the others and is skipped.",
    ]
    assert [table.where(index) for index in (0, 1)] == ["row 5", "row 7"]
    assert read(CLEAN).notes == []


@pytest.mark.parametrize(
    "content",
    [
        "brand,y\nTotal,1\nShell,0\nBP,1\nTotal,2\n",
        "rating,y\ngood,1\npoor,0\ngood,1\naverage,2\n",
        "y,score\n1,0.5\n0,0.1\n0,0.2\n1,\n",
        "y,score\n,error\n0,0.1\n0,0.2\n1,0.3\n",
        "size,fit\nm,l\ns,m\nl,l\nm,s\n",
        ",y,guess\na,cat,dog\nb,cat,cat\nc,dog,dog\nd,dog,cat\n",
        "y,guess\n\ncat,dog\ncat,cat\ndog,dog\ndog,cat\n",
        "y,0,1\ncat,0.1,0.9\ndog,0.2,0.8\ncat,0.3,0.7\ndog,0.4,0.6\n",
        "y,note,score\ncat,,\ndog,,\ncat,,\ndog,fine,0.6\n",
    ],
)
def test_data_is_not_taken_for_decoration(read, content):
    assert len(read(content)) == 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "Oslo,1\n" + BODY, "Line 6 of data.csv has 2 cells"),
        (CLEAN + "Oslo,1,0,5\n", "Line 6 of data.csv has 4 cells"),
        (CLEAN + "Oslo, Norway,1,\n", "Line 6 of data.csv has 4 cells"),
        (CLEAN + '"Oslo, Norway",1\n', "Line 6 of data.csv has 2 cells"),
        (HEADER + '"Os\nlo",1,0.5\nOsl', "Line 4 of data.csv has 1 cell.*cut short"),
        (CLEAN + '"Oslo,1,0.5\n' + BODY, "Line 6 of data.csv opens a quote"),
        (CLEAN + 'Oslo,1,"high\nOslo,0,very "low"\n', "Line 6 of data.csv opens a quote"),
        (CLEAN + BODY * 20 + "Oslo\r" + BODY, "Line 86 of data.csv has 1 cell"),
        (CLEAN + CLEAN, "Row 6 of data.csv repeats the header"),
        ("y,score,score\n1,0.5,0.6\n", '2 columns named "score"'),
        ("1,0.5\n0,0.25\n", "Row 1 .* holds no names"),
        (HEADER, "has column names but no rows"),
        ("", "is empty"),
        ("\n \n", "is empty"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (b"PAR1" + bytes(40), "cut short"),
        (b"PK\x03\x04" + bytes(40), "cut short"),
        (bytes(range(256)) * 4, "is not Parquet, xlsx, or text"),
    ],
)
def test_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_accents_among_digits_in_windows_1252(read):
    table = read("id,note\n00000,xééx\n00000,€ÄÖÜ\n".encode("cp1252"))
    assert table.keys("note").to_list() == ["xééx", "€ÄÖÜ"]
    assert table.notes == ["data.csv is read as Windows-1252."]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["°C", "±3", "m²", "€5", "½", "coding: cp1252 é"])
def test_symbols_do_not_sway_the_encoding(read, word, encoding):
    table = read(f"{word} x,y\n0.1,{word}\n0.2,{word}\n".encode(encoding))
    assert table.columns == [f"{word} x", "y"]
    assert table.keys("y").to_list() == [word] * 2


def test_a_quote_inside_a_cell_is_text(read):
    table = read('size,y\n5" wide,1\n6,0\n7" wide,1\n')
    assert table.keys("size").to_list() == ['5" wide', "6", '7" wide']


def test_options_settle_the_layout(read):
    assert_clean(read(CLEAN.replace(",", " "), separator=" "))
    content = "Model,boosted\nRun,7\ny,score\n1,0.5\n"
    with pytest.raises(InputError, match="pass --header-row 3"):
        read(content).find("score", "--score")
    assert read(content, header_row=3).numbers("score").tolist() == [0.5]


@pytest.mark.parametrize(("late", "value"), [("0.73", 0.73), ("oops", None)])
def test_a_surprise_far_down(read, late, value):
    table = read("y,x\n" + "1,2\n" * 900_000 + f"{late},2\n")
    assert table.kind("y") == ("number" if value else "text")
    if value:
        assert table.numbers("y")[-1] == table.feature("y")[-1] == value
    else:
        with pytest.raises(InputError, match='"oops" at row 900,002'):
            table.numbers("y")


def test_json_lines(read):
    rows = [{"id": 2**63 + 1, "user": {"age": 30}, "y": 1}] * 2500
    rows += [{"y": float("nan"), "id": 7, "late": True}, {"y": "0.5", "user": None}]
    table = read("\n" + "\n".join(map(json.dumps, rows)), "log.jsonl")
    assert table.columns == ["id", "user.age", "y", "late"]
    assert table.keys("id")[-3:].to_list() == [str(2**63 + 1), "7", None]
    np.testing.assert_array_equal(table.numbers("y")[-3:], [1, np.nan, 0.5])
    assert table.feature("late")[-3:].to_list() == [None, True, None]
    assert table.where(0) == "row 2"
    assert read(r'{"note": "cut \ud83d"}', "log.jsonl").keys("note").to_list() == ["cut ?"]
    assert len(read(json.dumps(rows), "log.json")) == 2502
    with pytest.raises(InputError, match=r"Line 2 of log\.jsonl is not valid JSON"):
        read('{"y": 1}\n{"y": ', "log.jsonl")


SHEET = [["city", "late", "score"], *pl.read_csv(CLEAN.encode()).rows()]


def test_a_workbook_with_notes_a_title_and_a_total(workbook):
    table = workbook(
        {"Notes": [["Read me"]] * 9, "Data": [[], ["Results"], *SHEET, ["Total", 2, 2.125]]}
    )
    assert_clean(table)
    assert table.where(0) == "row 4"
    assert 'The sheet "Data"' in table.notes[0]


@pytest.mark.parametrize("rows", [SHEET, SHEET + SHEET[1:] * 5])
def test_two_tables_need_a_sheet(workbook, rows):
    sheets = {"Train": rows, "Test": SHEET}
    with pytest.raises(InputError, match="--sheet"):
        workbook(sheets)
    with pytest.raises(InputError, match='Did you mean "Test"'):
        workbook(sheets, sheet="Tests")
    assert_clean(workbook(sheets, sheet="test"))


def test_a_workbook_keeps_every_digit(workbook):
    rows = [["p", "id", "day"], [1e-12, "007", date(2026, 3, 4)], [0.1234567890123, 12, None]]
    table = workbook({"Data": rows})
    assert table.numbers("p").tolist() == [1e-12, 0.1234567890123]
    assert table.keys("id").to_list() == ["007", "12"]
    assert table.feature("day").to_list() == [date(2026, 3, 4), None]


def test_the_decimal_option_leaves_stored_numbers_alone(workbook):
    table = workbook({"Data": [["x"], [1.234], ["1.234"], ["0,5"]]}, decimal="comma")
    assert table.numbers("x").tolist() == [1.234, 1234, 0.5]


def test_a_folder_is_read_in_order_with_columns_matched_by_name(tmp_path):
    (tmp_path / "part-10.csv").write_text("Score;Y;extra\n0,75;1;x\n")
    (tmp_path / "part-2.csv").write_text("y,score\n0,1\n")
    (tmp_path / "part-3.csv").write_text("y,score\n")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README.txt").write_text("Predictions")
    for source in (tmp_path, tmp_path / "part-*.csv"):
        table = read_table(source, Reading())
        assert table.numbers("score").tolist() == [1, 0.75]
        assert table.keys("extra").to_list() == [None, "x"]
        assert table.where(1) == "row 2 of part-10.csv"
        assert 'Column "extra" is not in part-2.csv: it is empty there.' in table.notes


def test_a_list_of_files_is_read_in_its_order_and_each_once(tmp_path):
    train, test, other = tmp_path / "train.csv", tmp_path / "test.csv", tmp_path / "b" / "test.csv"
    other.parent.mkdir()
    for value, file in enumerate([train, test, other]):
        file.write_text(f"y,x\n{value},1\n")
    table = read_table([train, str(test), tmp_path / "t*.csv"], Reading())
    assert table.numbers("y").tolist() == [0, 1]
    assert (table.name, table.where(1)) == ("train.csv + 1 more file", "row 2 of test.csv")
    assert table.notes == ["Read 2 files, from train.csv to test.csv."]
    assert read_table([test, other], Reading()).where(1) == f"row 2 of {other.as_posix()}"
    with pytest.raises(InputError, match="There is no file"):
        read_table([train, tmp_path / "absent.csv"], Reading())


def test_each_file_of_a_folder_keeps_its_decimal_mark(tmp_path):
    (tmp_path / "a.csv").write_text("y,x\n0,0.5\n")
    (tmp_path / "b.csv").write_text("y;x\n0;1,234\n")
    with pytest.raises(InputError, match="separators"):
        read_table(tmp_path, Reading()).numbers("x")


def test_partitioned_parquet(tmp_path):
    for day, y in {"2026-01-01": [1], "2026-01-02": [0.5], "2026-01-03": [None]}.items():
        (tmp_path / f"day={day}").mkdir()
        pl.DataFrame({"^y.*$": y}).write_parquet(tmp_path / f"day={day}" / "[0].parquet")
    for source in (tmp_path, tmp_path / "*" / "*.parquet"):
        table = read_table(source, Reading())
        assert table.feature("^y.*$").to_list() == [1, 0.5, None]
        assert table.times("day")[1].replace(tzinfo=None) == datetime(2026, 1, 2)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_not_unicode(read):
    table = read(CLEAN, "caf\udce9.csv")
    assert_clean(table)
    assert table.name == "caf?.csv"


def test_paths_that_lead_nowhere(tmp_path):
    (tmp_path / "scores.csv").write_text(CLEAN)
    pl.DataFrame({"y": [1]}).write_parquet(tmp_path / "scores.parquet")
    for source, message in {
        tmp_path / "score.csv": 'Did you mean "scores.csv"',
        tmp_path / "*.tsv": "No file matches",
        tmp_path: "holds CSV and Parquet files",
    }.items():
        with pytest.raises(InputError, match=message):
            read_table(source, Reading())


@pytest.mark.parametrize("late", ["0.73", '"seven"', "12345678901234567890123", "null", "[1]"])
@pytest.mark.parametrize("usual", ["1", "1.5"])
def test_json_lines_whose_type_changes_late_read_as_an_array_does(
    usual, late, tmp_path, monkeypatch
):
    monkeypatch.setattr(records, "_CHARACTERS", 40_000)  # about 2,000 lines at a time
    lines = [f'{{"a": {usual}, "b": true}}'] * 6_500
    lines[4_100], lines[6_200] = f'{{"a": {late}}}', f'{{"a": {usual}, "c": 2}}'
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    (tmp_path / "a.json").write_text(f"[{','.join(lines)}]")
    table, array = (read_table(tmp_path / name, Reading()) for name in ("a.jsonl", "a.json"))
    assert table.columns == array.columns == ["a", "b", "c"]
    assert all(table.raw(column).equals(array.raw(column)) for column in table.columns)
