import csv

import polars as pl
import pytest

from fitproof.errors import InputError
from fitproof.io.export import write_table
from fitproof.io.reading import Reading
from fitproof.io.table import read_table

FRAME = pl.DataFrame({"=id": ["=1+1", "-abc", "@a", "-1.5", "+", None], "x": range(-3, 3)})


def test_no_cell_is_a_formula(tmp_path):
    write_table(FRAME.cast({"=id": pl.Categorical}), tmp_path / "out.csv")
    ids, numbers = zip(*csv.reader((tmp_path / "out.csv").read_text().splitlines()), strict=True)
    assert ids == ("'=id", "'=1+1", "'-abc", "'@a", "-1.5", "+", "")
    assert numbers[1] == "-3"


@pytest.mark.parametrize("suffix", [".csv", ".TSV", ".csv.gz", ".parquet", ".jsonl"])
def test_what_is_written_reads_back(tmp_path, suffix):
    write_table(FRAME, tmp_path / f"out{suffix}")
    table = read_table(tmp_path / f"out{suffix}", Reading())
    assert table.keys(table.columns[0]).to_list() == FRAME["=id"].to_list()
    assert table.feature("x").equals(FRAME["x"])


def test_a_failure_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(InputError, match="parquet"):
        write_table(pl.DataFrame({"x": [[1]]}), path)
    with pytest.raises(InputError, match="End its name in"):
        write_table(FRAME, tmp_path / "out.doc")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]
