"""Cells become the numbers, times, labels and ids that their writer meant."""

import csv
import unicodedata
from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest

from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.table import Table, label_key, read_table

NAN = float("nan")


@pytest.fixture
def column(tmp_path):
    """A CSV file whose column "x" holds these cells, beside one that holds `beside`."""

    def read(*cells, beside="a", between=",", **options):
        with (tmp_path / "data.csv").open("w", newline="", encoding="utf-8") as file:
            rows = [("x", "other"), *((cell, beside) for cell in cells)]
            csv.writer(file, delimiter=between).writerows(rows)
        return read_table(tmp_path / "data.csv", Reading(**options))

    return read


def typed(values, **options):
    return Table.from_columns({"x": values}, Reading(**options))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([" 1.5 ", "+2", "1e-3", "-inf"], [1.5, 2, 0.001, -np.inf]),
        (["1", "", "NA", "n/a", "null", "#N/A", "NaN", "None", "#DIV/0!"], [1, *[NAN] * 8]),
        (["0,5", "1.234,5", "1,5E-3"], [0.5, 1234.5, 0.0015]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1,234", "1,234,567", "12,34,567"], [1234, 1234567, 1234567]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1\N{NO-BREAK SPACE}234,5", "1'000"], [1234.5, 1000]),
        (["12.3%", "100 %", "0"], [0.123, 1, 0]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["\N{MINUS SIGN}1", "2-", "\N{FULLWIDTH DIGIT THREE}"], [-1, -2, 3]),
        (["TRUE", "false", ""], [1, 0, NAN]),
    ],
)
def test_numbers(column, cells, expected):
    np.testing.assert_array_equal(column(*cells).numbers("x"), expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "about 2"], '"about 2" at row 3, which is not a number'),
        (["1", "2 kg"], '"2 kg" at row 3'),
        (["1", "1,2,3"], '"1,2,3" at row 3'),
        (["1", "2026-01"], '"2026-01" at row 3'),
        (["1", "(-2)"], "at row 3"),
        (["0.5", "0.25", "0,5"], '"0,5" at row 4, but is read with a decimal point'),
        (["45%", "45"], '"45" at row 3, among percentages'),
        (["$4", "€4"], "another currency"),
        (["12", "1,234"], '"1,234" at row 3.*--decimal'),
    ],
)
def test_not_numbers(column, cells, message):
    with pytest.raises(InputError, match=message):
        column(*cells).numbers("x")


@pytest.mark.parametrize(
    ("cell", "context", "expected"),
    [
        ("1.234", {}, 1.234),
        ("1,234", {"beside": "0.5"}, 1234),
        ("1,234", {"beside": "0,5"}, 1.234),
        ("1.234", {"beside": "0,5", "between": ";"}, 1234),
        ("1.234", {"beside": "0.5", "between": ";"}, 1.234),
        ("1,234", {"decimal": "comma"}, 1.234),
        ("1.234", {"decimal": "comma"}, 1234),
        ("1.234", {"between": ";"}, None),
        ("1.234", {"beside": "0,5", "between": "\t"}, None),
    ],
)
def test_a_mark_before_three_digits(column, cell, context, expected):
    table = column(cell, "7", **context)
    assert table.kind("x") == "number"
    if expected is None:
        with pytest.raises(InputError, match="--decimal"):
            table.numbers("x")
    else:
        assert table.numbers("x").tolist() == [expected, 7]


def instants(table):
    return [t and t.astimezone(UTC).replace(tzinfo=None) for t in table.times("x")]


@pytest.mark.parametrize(
    "cells",
    [
        ("2026-03-04", "2026-03-31"),
        ("2026/3/4", "2026/3/31"),
        ("04/03/2026", "31/03/2026"),
        ("3/4/2026", "3/31/2026"),
        ("3/4/26", "3/31/26"),
        ("04.03.2026", "31.03.2026"),
        ("4 Mar 2026", "31 MARCH 2026"),
        ("04-Mar-26", "31-Mar-26"),
        ("March 4, 2026", "Mar 31, 2026"),
        ("20260304", "20260331"),
        ("46085", "46112"),
        ("1772582400", "1774915200"),
        ("1772582400000", "1774915200000"),
        ("2026-03-04", "2026-03-31 00:00"),
        ("3/4/2026 12:00 AM", "3/31/2026 12:00:00 AM"),
        ("2026-03-04T00:00:00.000Z", "2026-03-31 02:00:00+02:00"),
        ("2026-03-04 00:00:00 UTC", "2026-03-30 19:00:00 -0500"),
    ],
)
def test_times(column, cells):
    table = column(*cells, "N/A")
    assert instants(table) == [datetime(2026, 3, 4), datetime(2026, 3, 31), None]
    assert table.times("x").dtype == pl.Datetime("us", "UTC")


def test_day_and_month_are_never_guessed(column):
    cells = ("01/01/2026", "03/04/2026")
    assert column(*cells).kind("x") == "time"
    with pytest.raises(InputError, match=r"row 3, which may be 3 April 2026 or 4 March 2026"):
        column(*cells).times("x")
    for given, month in {"day-first": 4, "month-first": 3, "%m/%d/%Y": 3}.items():
        assert instants(column(*cells, date_format=given))[1].month == month
    assert instants(column("2026-03-04", date_format="%d/%m/%Y")) == [datetime(2026, 3, 4)]
    exact = column("2026-03-04 00:00:01.5", date_format="%Y-%m-%d %H:%M:%S.%f")
    assert instants(exact) == [datetime(2026, 3, 4, 0, 0, 1, 500_000)]
    assert instants(column("04032026", date_format="%d%m%Y")) == [datetime(2026, 3, 4)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["13/01/2026", "14/01/2026", "01/15/2026"], '"01/15/2026" at row 4'),
        (["2026-01-31", "2026-02-30"], '"2026-02-30" at row 3'),
        (["13/01/2026", "14/01/26"], '"14/01/26" at row 3'),
        (["26-01-15", "26-01-30"], "may be 26 January 2015 or 15 January 2026"),
        (["soon", "later"], '"soon" at row 2.*--date-format'),
        (["1", "2"], "--period"),
    ],
)
def test_not_times(column, cells, message):
    with pytest.raises(InputError, match=message):
        column(*cells).times("x")


def test_wall_time_and_daylight_saving(column):
    cells = ("2026-01-01 12:00", "2026-07-01 12:00", "2026-03-29 02:30", "2026-10-25 02:30")
    table = column(*cells, "2026-07-01 12:00Z", timezone="Europe/Berlin")
    assert [f"{t:%H:%M}" for t in instants(table)] == ["11:00", "10:00", "01:30", "00:30", "12:00"]
    assert "repeats or skips 2 times" in table.notes[0]
    assert instants(typed([date(2026, 1, 1)], timezone="Asia/Tokyo")) == [
        datetime(2025, 12, 31, 15)
    ]
    with pytest.raises(InputError, match="--timezone"):
        typed([1], timezone="Berlin")


def labels(table):
    groups = table.categories("x")
    return [groups.labels[code] if code >= 0 else None for code in groups.codes]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Yes", "yes ", "Yes", "no"], ["Yes", "Yes", "Yes", "no"]),
        (["1", "1.0", "1,0", "1.00e+00", "0"], ["1", "1", "1", "1", "0"]),
        (["TRUE", "False"], ["true", "false"]),
        ([unicodedata.normalize("NFD", "é"), "é"], ["é", "é"]),
        (["01", "001", "1.1", "1.10"], ["01", "001", "1.1", "1.10"]),
        (["NA", "EU", "N/A", ""], ["NA", "EU", None, None]),
        (["NA", "cat", "null"], [None, "cat", None]),
        (["NA", "YES", "NO"], [None, "YES", "NO"]),
        (["None", "Mild"], ["None", "Mild"]),
        (["None", "1"], [None, "1"]),
        (["-", "+"], ["-", "+"]),
    ],
)
def test_labels(column, cells, expected):
    assert labels(column(*cells)) == expected


def test_what_means_missing_can_be_given(column):
    assert labels(column("NA", "null", "x", na_values=["x"])) == ["NA", "null", None]
    np.testing.assert_array_equal(column("-999", "1", na_values=["-999"]).numbers("x"), [NAN, 1])
    assert labels(typed(["NA", "cat"])) == ["NA", "cat"]


def test_labels_are_in_natural_order(column):
    assert column("10", "-1", "2.5", "2").categories("x").labels == ("-1", "2", "2.5", "10")
    assert column("w10", "W2", "a").categories("x").labels == ("a", "W2", "w10")


def test_an_alphabet_in_both_cases_is_not_merged():
    with pytest.raises(InputError, match="differ only in case"):
        typed(list("abcdefgABCDEFG")).categories("x")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array([127, -128, 5], np.int8), ["127", "-128", "5"]),
        (np.array([2**63 + 1, 2**63], np.uint64), [str(2**63 + 1), str(2**63)]),
        (np.array([1.0, -0.0, 0.0]), ["1", "0", "0"]),
        (np.array([0.1, NAN, 2], np.float32), ["0.1", None, "2"]),
        ([True, None, False], ["true", None, "false"]),
        ([True, True], ["true", "true"]),
        ([3, None, 10**9], ["3", None, "1000000000"]),
        ([date(2026, 1, 2), None], ["2026-01-02", None]),
        (pl.Series(["b", None, "a"], dtype=pl.Categorical), ["b", None, "a"]),
        ([None, None], [None, None]),
    ],
)
def test_typed_labels(values, expected):
    assert labels(typed(values)) == expected


def test_one_key_for_one_class():
    assert {label_key(label) for label in (1, 1.0, True, "1", " TRUE", "1,0")} == {"1"}
    assert len({label_key(label) for label in ("1", "01", "1,000", "1e0", "1.5")}) == 5


def test_ids_are_exact_and_equal_across_sources(column):
    long = 1234567890123456789
    assert column("007", f" {long}", "").keys("x").to_list() == ["007", str(long), None]
    for source in (typed([12, None]), typed([12.0, NAN]), column("12.0", "NA")):
        assert source.keys("x").to_list() == ["12", None]
    for rounded in (typed([float(long)]), column("1.23457E+18")):
        with pytest.raises(InputError, match="lost digits"):
            rounded.keys("x")


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["1", "NA"], "number", pl.Series([1, None])),
        (["1", "nan"], "number", pl.Series([1, None])),
        (["1", "2,5"], "number", pl.Series([1.0, 2.5])),
        (["True", ""], "boolean", pl.Series([True, None])),
        (["2026-01-02"], "time", pl.Series([date(2026, 1, 2)])),
        (["2026-01-02 03:04"], "time", pl.Series([datetime(2026, 1, 2, 3, 4)])),
        (["01/02/2026"], "time", pl.Series(["01/02/2026"])),
        (["007", "12"], "text", pl.Series(["007", "12"])),
        (["9" * 19], "text", pl.Series(["9" * 19])),
        (["1", " Two ", "N/A"], "text", pl.Series(["1", " Two ", None])),
        (["", "null"], "other", pl.Series([None, None], dtype=pl.String)),
    ],
)
def test_natural_types(column, cells, kind, expected):
    table = column(*cells)
    assert table.kind("x") == kind
    assert table.feature("x").equals(expected, check_dtypes=True)


def test_a_typed_source_keeps_its_types():
    assert typed(["1", "2"]).feature("x").dtype == pl.String
    feature = typed(np.array([1, NAN], np.float32)).feature("x")
    assert (feature.dtype, feature.to_list()) == (pl.Float32, [1, None])
    assert typed([[1], [2]]).kind("x") == "other"


@pytest.mark.parametrize(
    "labels",
    [
        ("Mon", "Tue", "Wed", "Thurs", "Fri", "unknown"),
        ("January", "April", "May", "December"),
        ("Nov 2025", "Dec 2025", "Jan 2026"),
        ("Q4 2025", "Q1 2026"),
        ("<5", "5-9", "10-19", "100+"),
        ("1-9km/h", "10-24", "25-39", "55+"),
        ("-2", "0.5", "10"),
        ("April", "Bob", "Carol", "June", "Zoe"),
        ("cloud", "rain", "sun"),
    ],
)
def test_labels_come_in_the_order_that_a_reader_expects(column, labels):
    groups = column(*labels[::-1], between="|").categories("x")
    assert groups.labels == labels
    assert groups.codes.tolist() == list(range(len(labels)))[::-1]


def test_an_enum_keeps_its_order_unless_that_is_the_alphabet():
    sizes = pl.Series(["high", "low", None, "Mid"], dtype=pl.Enum(["low", "Mid", "high", "unused"]))
    days = pl.Series(["Mon", "Fri", "Mon", "Tue"], dtype=pl.Enum(["Fri", "Mon", "Tue"]))
    table = Table.from_columns({"size": sizes, "day": days}, Reading())
    assert table.categories("size").labels == ("low", "Mid", "high")
    assert table.categories("size").codes.tolist() == [2, 0, -1, 1]
    assert table.categories("day").labels == ("Mon", "Tue", "Fri")


def test_long_columns_of_few_values_read_as_short_ones_do():
    days = ["1/2/2026", "3/2/2026", None] * 30_000 + ["13/2/2026"]
    users = [" ann", "bob", "N/A"] * 30_000 + ["cy"]
    columns = {"day": days, "user": users, "shop": [7, None, 9] * 30_000 + [8]}
    long = Table.from_columns(columns, Reading())
    short = Table.from_columns({name: own[-4:] for name, own in columns.items()}, Reading())
    assert long.times("day")[-4:].equals(short.times("day"))
    assert long.hashes("user")[-4:].equals(short.hashes("user"))
    assert long.hashes("shop")[-4:].equals(short.hashes("shop"))
    assert long.categories("user").codes[-4:].tolist() == [0, 1, -1, 2]
    with pytest.raises(InputError, match='"soon" at row 90,002'):
        Table.from_columns({"day": [*days, "soon", "soon"]}, Reading()).times("day")
