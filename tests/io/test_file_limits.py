"""Input past a limit is refused by a process that is capped in memory and in time."""

import gzip
import json
import subprocess
import sys

import pytest
import xlsxwriter

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30,) * 2)
from fitproof.io.reading import Reading
from fitproof.io.table import read_table
from fitproof.errors import InputError
for path in sys.argv[1:]:
    try:
        table = read_table(path, Reading())
        print(json.dumps(f"{len(table.categories(table.columns[0]))} labels"))
    except InputError as error:
        print(json.dumps(str(error)))
"""


def wide(columns):
    return ",".join(f"c{n}" for n in range(columns)) + "\n" + ",".join("1" * columns) + "\n"


def stray_cell(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["y", 1])
        sheet.write("XFD1048576", "stray")


CASES = {
    "wide.csv": (lambda: wide(20_001), "more than 20,000 columns"),
    "widest.csv": (lambda: wide(20_000), "1 labels"),
    "cell.csv": (lambda: "y,x\n" + "1,a\n" * 99 + "1," + "a" * 1_000_001, "Line 101 of cell.csv"),
    "big-cell.csv": (lambda: "y,x\n1," + "a" * 1_000_000, "1 labels"),
    "quote.csv": (lambda: 'y,x\n1,"a\n' + "1,a\n" * 2_000_000, "Line 2 of quote.csv"),
    "line.csv": (lambda: "a," * 9_000_000, "limit of 16,000,000 characters"),
    "labels.csv": (lambda: "y\n" + "\n".join(f"a{n}" for n in range(100_001)), "100,001 distinct"),
    "deep.jsonl": (lambda: '{"a":' * 33 + "1" + "}" * 33, "32 levels"),
    "deepest.jsonl": (lambda: '{"a":' * 32 + "1" + "}" * 32, "1 labels"),
    "lists.jsonl": (lambda: '{"a":' + "[" * 100_000 + "]" * 100_000 + "}", "32 levels"),
    "keys.jsonl": (lambda: "".join(f'{{"k{n}": 1}}\n' for n in range(50_000)), "under 1%"),
    "packed.csv.gz": (lambda: gzip.compress(b"1,2\n" * 250_000) * 5000, "unpacks to more than"),
    "stray.xlsx": (None, "reaches cell XFD1048576"),
}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    stray_cell(folder / "stray.xlsx")
    for name, (make, _) in CASES.items():
        if make:
            content = make()
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    command = [sys.executable, "-c", CAPPED, *(str(folder / name) for name in CASES)]
    threads = {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}  # stacks count as memory
    run = subprocess.run(command, capture_output=True, text=True, env=threads)
    assert run.returncode == 0, run.stdout + run.stderr
    return dict(zip(CASES, map(json.loads, run.stdout.splitlines()), strict=True))


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize("name", CASES)
def test_limit(messages, name):
    assert CASES[name][1] in messages[name]
