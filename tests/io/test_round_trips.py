"""Random tables, written by other code in random dialects, read back as they were."""

import csv
import gzip
import io
from contextlib import suppress
from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.table import read_table

repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=150)

NOTES = st.text("abé,;|\t\n\"' =", max_size=8).map(lambda text: f"x{text}x")
ROWS = st.tuples(
    st.integers(0, 10**19).map("{:05}".format),
    st.none() | st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
    st.dates(date(1990, 1, 1), date(2060, 1, 1)),
    NOTES,
)
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%dT00:00:00Z"]
MARKS = [("", "."), (",", "."), ("", ","), (".", ","), (" ", ",")]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("round") / "data.csv"


@repeatable
@given(rows=st.lists(ROWS, max_size=12), order=st.permutations(range(4)), data=st.data())
def test_any_dialect_reads_back(path, rows, order, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    rows = [*rows, ("00007", 0.5, date(2026, 1, 31), "xx")]  # a day that settles the order
    dates, (thousands, decimal), absent = pick(*DATES), pick(*MARKS), pick("", "NA", "#N/A")
    marks = str.maketrans({",": thousands, ".": decimal})
    cells = [
        (key, absent if x is None else f"{x:,.2f}".translate(marks), day.strftime(dates), note)
        for key, x, day, note in rows
    ]
    text, end, trailing = io.StringIO(), pick("\n", "\r\n", "\r"), pick([], [""])
    quoting = csv.QUOTE_ALL if end == "\r" else pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    writer = csv.writer(text, delimiter=pick(*",;\t|"), lineterminator=end, quoting=quoting)
    writer.writerows(pick([], [["Results"], []]))
    for row in [("id", "x", "day", "note"), *cells]:
        writer.writerow([row[at] for at in order] + trailing)
    content = (text.getvalue() + pick("", end)).encode(
        pick("utf-8", "utf-8-sig", "utf-16", "cp1252")
    )
    path.write_bytes(pick(bytes, gzip.compress)(content))

    table = read_table(path, Reading())
    ids, numbers, days, notes = map(list, zip(*rows, strict=True))
    assert table.keys("id").to_list() == ids
    np.testing.assert_array_equal(table.numbers("x"), np.array(numbers, float))
    assert table.times("day").dt.date().to_list() == days
    assert table.feature("note").to_list() == notes


def test_another_separator_inside_cells_of_several_lines_is_text(path):
    path.write_text('id,note\n1,"a;\n;b"\n2,"c;\n;d"\n')
    assert read_table(path, Reading()).feature("note").to_list() == ["a;\n;b", "c;\n;d"]


@repeatable
@given(
    st.lists(st.sampled_from(["x", "x", ",", ",", '"', '""', "\n", "\r\n", "x,x\n"]), max_size=12)
)
def test_damaged_text_is_refused_or_read_as_python_reads_it(path, pieces):
    content = "a,b\n1,x\n" + "".join(pieces) + "\n"
    path.write_bytes(content.encode())
    with suppress(InputError):
        table = read_table(path, Reading(header_row=1, separator=","))
        rows = list(csv.reader(io.StringIO(content, newline="")))[1:]
        expected = [row for row in rows if "".join(row).strip()]
        assert unquoted(zip(table.keys("a"), table.keys("b"), strict=True)) == unquoted(expected)


def unquoted(rows):
    """Readers agree on the cells, but not on which stray quotes of ""x"" are part of one."""
    return [[(cell or "").replace('"', "").strip() for cell in row] for row in rows]


@repeatable
@given(st.lists(st.text("0123456789.,-/: eTZ%$NAM", max_size=12), min_size=1, max_size=3))
def test_any_cells_have_a_kind_and_are_read_or_refused(path, cells):
    path.write_text("x;y\n" + "".join(f"{cell};a\n" for cell in cells))
    table = read_table(path, Reading())
    assert len(table.feature("x")) == len(table.categories("x").codes) == len(cells)
    for read in (table.numbers, table.times, table.keys):
        with suppress(InputError):
            assert len(read("x")) == len(cells)
