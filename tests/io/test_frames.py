"""Frames, arrays and lists, and finding columns in them."""

import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fitproof
from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.table import Table, read_table

COLUMNS = {"Late Flag": [1, 0, None], "city": ["Oslo", None, "Rome"]}


def table_of(**columns):
    return Table.from_columns(columns, Reading())


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pl.DataFrame,
        pl.LazyFrame,
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
        lambda columns: pd.DataFrame(columns, dtype=object),
        lambda columns: pd.DataFrame(columns).astype("category"),
        lambda columns: pd.DataFrame(columns).set_index("city"),
        pa.table,
        lambda columns: pa.table(columns).to_reader(max_chunksize=1),
        lambda columns: {name: pa.chunked_array([values]) for name, values in columns.items()},
        lambda columns: {name: np.array(values)[:, None] for name, values in columns.items()},
    ],
)
def test_every_frame_gives_the_same_columns(make):
    table = read_table(make(COLUMNS), Reading())
    np.testing.assert_array_equal(table.numbers("Late Flag"), [1, 0, np.nan])
    assert table.categories("Late Flag").labels == ("0", "1")
    assert table.categories("city").codes.tolist() == [0, -1, 1]
    assert table.keys("city").to_list() == ["Oslo", None, "Rome"]


def test_pandas_without_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from fitproof.io.reading import Reading
from fitproof.io.table import read_table
frame = pd.DataFrame({"a": ["x", None], "b": pd.Categorical(["y", None]), 3: pd.array([1, None])})
table = read_table(frame, Reading())
print([table.feature(column).to_list() for column in table.columns])
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "[['x', None], ['y', None], [1, None]]\n", run.stderr


@pytest.mark.parametrize(
    "values",
    [
        pd.Series(pd.to_datetime(["2026-01-01 13:00", None])).dt.tz_localize("Europe/Berlin"),
        pd.to_datetime(["2026-01-01 13:00+01:00", None]),
        np.array(["2026-01-01T12:00", "NaT"], "datetime64[m]"),
        [pd.Timestamp("2026-01-01 12:00"), pd.NaT],
    ],
)
def test_timestamps(values):
    assert table_of(x=values).times("x").to_list() == [datetime(2026, 1, 1, 12, tzinfo=UTC), None]


def test_numeric_arrays_are_not_copied():
    score = np.random.default_rng(0).random(1000)
    assert np.shares_memory(table_of(score=score).numbers("score"), score)


def test_mixed_and_masked_values():
    assert table_of(x=[True, 1, 1.0, "0", np.nan]).categories("x").codes.tolist() == [
        1,
        1,
        1,
        0,
        -1,
    ]
    assert table_of(x=np.ma.array([1, 2], mask=[0, 1])).keys("x").to_list() == ["1", None]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"y": [1, 0], "p": [0.5]}, '"p" has 1 value, but "y" has 2'),
        ({"p": np.ones((3, 2))}, r"shape \(3, 2\)"),
        ({"p": 0.5}, "of type float"),
        ({"p": []}, "no rows"),
    ],
)
def test_refused(columns, message):
    with pytest.raises(InputError, match=message):
        table_of(**columns)


def test_added_columns_leave_the_original_alone():
    table = table_of(y=[1, 0])
    assert table.kind("y") == "number"
    wider = table.with_columns({"y": ["a", "b"], "p": np.array([0.5, 0.25])})
    assert (wider.columns, wider.kind("y")) == (["y", "p"], "text")
    assert (table.columns, table.kind("y")) == (["y"], "number")
    with pytest.raises(InputError, match="has 3 values"):
        table.with_columns({"p": [1, 2, 3]})


def test_finding_a_column():
    table = table_of(**{"Late Flag ": [1], "Zu\u0308rich": [1], "ab": [1], "AB": [1]})
    assert table.find("late_flag", "--target") == "Late Flag "
    assert table.has("ZÜRICH")
    assert table.find("AB", "--by") == "AB"
    with pytest.raises(InputError, match='could be "ab" or "AB"'):
        table.find("Ab", "--by")
    with pytest.raises(InputError, match=r'--by: .* Did you mean "Late Flag "'):
        table.find("Late Flg", "--by")


def test_a_query_never_computes_lists_that_nothing_uses():
    def refuse(column):
        raise AssertionError("The embedding was computed.")

    scores = np.random.default_rng(0).random(300)
    frame = pl.DataFrame({"y": scores > 0.4, "score": scores, "embedding": [[1.0, 2.0]] * 300})
    query = frame.lazy().with_columns(pl.col("embedding").map_batches(refuse, pl.List(pl.Float64)))
    lazy, eager = fitproof.evaluate(query), fitproof.evaluate(frame)
    assert lazy.estimates.equals(eager.estimates)
    assert (lazy.notes, lazy.findings) == (eager.notes, eager.findings)
