"""A CSV file that is read column by column gives what it gives when every cell is read."""

import numpy as np
import polars as pl
import pytest

import fitproof
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.reading import Reading
from fitproof.io.sources import regular
from fitproof.io.sources.file import File
from fitproof.io.table import read_table
from fitproof.progress import listener

ROWS, DEEP, BLOCK = 6000, 4321, 40_000
HEADER = "id,date,region,amount,target,score"


def clean_lines():
    random = np.random.default_rng(0)
    score = random.random(ROWS).round(6)
    frame = pl.DataFrame(
        {
            "id": np.arange(ROWS),
            "date": np.datetime64("2026-01-01") + (np.arange(ROWS) // 100).astype("m8[D]"),
            "region": random.choice(["north", "south", "east"], ROWS),
            "amount": random.normal(50, 9, ROWS).round(2),
            "target": (random.random(ROWS) < score).astype(int),
            "score": score,
        }
    )
    return frame.write_csv().splitlines()


LINES = clean_lines()


def written(folder, lines, end="\n", name="log.csv"):
    path = folder / name
    path.write_bytes((end.join(lines) + end).encode(errors="surrogateescape"))
    return path


def with_cell(column, cell):
    cells = LINES[DEEP].split(",")
    cells[HEADER.split(",").index(column)] = cell
    return with_line(",".join(cells))


def with_line(*lines):
    return [*LINES[:DEEP], *lines, *LINES[DEEP + 1 :]]


def attempt(work):
    try:
        return work()
    except InputError as error:
        return str(error)


def everything(path, reading, column):
    """Each way to read a column, with the notes, or the message that stops it."""
    table = read_table(path, reading)
    ways = (
        lambda: (table.kind(column), table.feature(column).dtype, table.feature(column).to_list()),
        lambda: table.numbers(column).tobytes(),
        lambda: table.times(column).to_list(),
        lambda: table.keys(column).to_list(),
        lambda: (table.categories(column).labels, table.categories(column).codes.tolist()),
        lambda: (table.raw(column).dtype, table.raw(column).to_list()),
    )
    return [*map(attempt, ways), table.columns, table.where(DEEP), table.notes]


@pytest.fixture
def alike(monkeypatch):
    """Assert that some work has the same outcome either way, and give that outcome."""

    def compare(work):
        whole = attempt(work)
        with monkeypatch.context() as patched:
            patched.setattr(regular, "BLOCK", BLOCK)
            patched.setattr(regular, "_HEAD", BLOCK // 10)
            patched.setattr("fitproof.io.table.LONG", ROWS)
            assert attempt(work) == whole
        return whole

    return compare


CELLS = [
    *("", " ", "NA", "NaN", "-nan", "inf", "1e400", "oops", "0,5", "5%", "$5", " 1", "1 ", "+1"),
    *("01", "1.0", "1.", ".5", "1e-3", "0x1", "1_0", "1d2", "TRUE", "\u22121", "\ufeff1", "\0"),
    *('"1"', '""', '"a ""b"", c"', 'a"b', '"a"b', '"a\nb"', '"open', "a\rb", "caf\udce9", "é"),
]


@pytest.mark.parametrize(
    ("column", "cell"),
    [("score", cell) for cell in CELLS]
    + [("target", cell) for cell in ("", "NA", "01", "1.0", "TRUE", "2", " 1", '"1"', "yes")]
    + [("date", cell) for cell in ("", "31/01/2026", "2026-02-30", "2026-01-05 10:00+01:00")]
    + [("region", cell) for cell in ("North ", "NA", '"a,b"', "caf\udce9")]
    + [("id", cell) for cell in ("x^", "007", "1.2E+18")],
)
def test_an_odd_cell_deep_in_the_file(tmp_path, alike, column, cell):
    path = written(tmp_path, with_cell(column, cell))
    alike(lambda: everything(path, Reading(), column))


ROW = LINES[DEEP]
QUOTED_HEADER = ",".join(f'"{name}"' for name in HEADER.split(","))
REFUSED = {
    "a long row": with_line(ROW + ",7"),
    "a trailing separator": with_line(ROW + ","),
    "a short row": with_line(ROW.rpartition(",")[0]),
    "a long row and a short one": with_line(ROW + ",7", ROW.rpartition(",")[0]),
    "a row that is 256 cells too long": with_line(ROW + ",7" * 256),
    "a separator hidden in quotes": with_line('1,2026-01-01,"north,5.5",1,0.5'),
    "a quote that does not close": with_cell("region", '"north'),
    "a stray carriage return": with_cell("region", "no\rrth"),
    "a cell over the limit": with_cell("region", "x" * (limits.CELL_CHARACTERS + 1)),
    "bytes that are no text": with_cell("region", "\udc81"),
    "a second header": with_line(HEADER),
    "a quoted second header": with_line(QUOTED_HEADER),
    "a padded second header": with_line(f"\ufeff{HEADER} "),
    "a file that is cut short": [*LINES, "6000,2026-03-01,no"],
    "a word among the scores": with_cell("score", "high"),
    "an empty outcome": with_cell("target", ""),
}
AMOUNTS = sum(float(line.split(",")[3]) for line in LINES[1:])
ACCEPTED = {
    "nothing": LINES,
    "an empty line": with_line("", ROW),
    "a row of separators": with_line(",,,,,", ROW),
    "a row of blanks": with_line('"", ,,\xa0,,""', ROW),
    "a total": [*LINES, "Total,,,300000,3000,2999.5"],
    "a total without a word": [*LINES, f",,,{AMOUNTS},,"],
    "empty lines at the end": [*LINES, "", ""],
    "titles": ["\ufeffApril", "", *LINES],
    "units": [HEADER, ",,,eur,,", *LINES[1:]],
    "row numbers without a name": [HEADER.removeprefix("id"), *LINES[1:]],
    "separators that all trail": [line + "," for line in LINES],
    "semicolons": [line.replace(",", ";").replace(".", ",") for line in LINES],
    "quotes everywhere": ['"' + line.replace(",", '","') + '"' for line in LINES],
}


def measured(path, **options):
    roles = {"target": "target", "score": "score", "metric": "brier"}
    result = fitproof.measure(path, **roles, **options)
    return result.estimates.to_dicts(), result.notes, result.rows


@pytest.mark.parametrize("name", [*REFUSED, *ACCEPTED])
def test_a_fault_in_a_column_without_a_role_counts_too(tmp_path, alike, name):
    path = written(tmp_path, (REFUSED | ACCEPTED)[name], "\r\n" if len(name) % 2 else "\n")
    outcome = alike(lambda: measured(path))
    assert isinstance(outcome, str) if name in REFUSED else outcome[2]["used"] == ROWS


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", ["nothing", "titles", "semicolons", "quotes everywhere"])
def test_a_clean_file_is_read_by_column(tmp_path, monkeypatch, name, end):
    monkeypatch.setattr(regular, "BLOCK", BLOCK)
    assert File(written(tmp_path, ACCEPTED[name], end), "log.csv").columnar.height == ROWS


@pytest.mark.parametrize(
    "reading",
    [Reading(na_values=["0.636962"]), Reading(decimal="comma"), Reading(date_format="%Y.%m")],
)
def test_the_options_for_reading_hold(tmp_path, alike, reading):
    path = written(tmp_path, LINES)
    alike(lambda: everything(path, reading, "score"))


def test_in_batches_and_beside_a_small_file(tmp_path, alike):
    (folder := tmp_path / "logs").mkdir()
    written(folder, ["April", *LINES], name="1.csv")
    written(folder, ["score,target,date", "0.5,1,2026-01-01"], name="2.csv")
    assert alike(lambda: measured(folder))[2]["used"] == ROWS + 1
    alike(lambda: everything(folder, Reading(), "amount"))
    alike(lambda: measured(folder, batch_rows=2000)[1:])
    path = written(tmp_path, with_cell("score", "high"))
    assert f"row {DEEP + 1:,}" in alike(lambda: measured(path, batch_rows=2000))


def test_only_the_columns_in_use_count_towards_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(regular, "BLOCK", BLOCK)
    monkeypatch.setattr(limits, "MEMORY", 100 * ROWS)
    path, steps = written(tmp_path, LINES), []
    token = listener.set(steps.append)
    try:
        assert "in batches" not in " ".join(measured(path)[1])
    finally:
        listener.reset(token)
    assert sum(step.startswith("Reading log.csv (1 of") for step in steps) == 1
    assert "in batches" in " ".join(measured(path, by="region", weight="amount")[1])


def test_sealed_rows_are_recognised_in_columns_without_a_role(tmp_path, monkeypatch):
    monkeypatch.setattr(regular, "BLOCK", BLOCK)
    monkeypatch.chdir(tmp_path)
    fitproof.split(path := written(tmp_path, LINES), target="target", out="parts")
    parts = [part.read_text().splitlines()[1:] for part in (tmp_path / "parts").glob("*.csv")]
    assert sorted(line for part in parts for line in part) == sorted(LINES[1:])
    with pytest.raises(InputError, match="sealed"):
        measured(path)
