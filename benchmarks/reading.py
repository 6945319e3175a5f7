"""How long each kind of source takes to become typed columns: python -m benchmarks.reading"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from fitproof.io.reading import Reading
from fitproof.io.table import read_table

SHEET_ROWS = 50_000  # at most, as writing a workbook is slow


def predictions(rows: int) -> pl.DataFrame:
    """Twenty columns: an outcome, a score, a date, a segment and sixteen features."""
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "target": random.integers(0, 2, rows),
            "score": random.random(rows).round(6),
            "date": np.datetime64("2026-01-01") + random.integers(0, 365, rows).astype("m8[D]"),
            "region": pl.Series(["north", "south", "east"]).gather(random.integers(0, 3, rows)),
            **{f"x{n}": random.normal(100, 30, rows).round(2) for n in range(8)},
            **{f"n{n}": random.integers(0, 500, rows) for n in range(8)},
        }
    )


def roles(source: object) -> None:
    table = read_table(source, Reading())
    table.prefetch(["target", "score"])
    table.categories("target")
    table.numbers("score")


def everything(source: object) -> None:
    table = read_table(source, Reading())
    table.prefetch(table.columns)
    for column in table.columns:
        table.feature(column)


def seconds(work: Callable[[], None]) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return f"{time.perf_counter() - wall:7.3f} s ({time.process_time() - cpu:6.3f} CPU)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    frame = predictions(parser.parse_args().rows)
    writers = {
        "plain.parquet": frame.write_parquet,
        "plain.csv": frame.write_csv,
        "commas.csv": partial(frame.write_csv, separator=";", decimal_comma=True),
        "old-mac.csv": partial(frame.write_csv, line_terminator="\r"),
        "plain.jsonl": frame.write_ndjson,
        "plain.xlsx": frame.head(SHEET_ROWS).write_excel,
    }
    with tempfile.TemporaryDirectory() as folder:
        sources: dict[str, object] = {"arrays": {c: frame[c].to_numpy() for c in frame.columns[:2]}}
        for name, write in writers.items():
            write(sources.setdefault(name, Path(folder, name)))
        everything(frame.head(10))
        print(f"{'':14} {'target and score':>22} {'every column':>22}")
        for name, source in sources.items():
            print(f"{name:14}", *(seconds(partial(work, source)) for work in (roles, everything)))


if __name__ == "__main__":
    main()
