"""Do the 95% intervals cover? Simulates every setting at 200 to 20,000 rows.

    python -m benchmarks.coverage [--runs 1000] [--setting NAME] [--all]

A case is one metric at one size in one setting. It counts when at least half of its runs get an
interval. Its width is the median interval over the central 95% of the estimates across runs.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import polars as pl

from tests.simulation import SETTINGS, coverage

SIZES = (200, 2_000, 20_000)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--setting", action="append", choices=SETTINGS)
    parser.add_argument("--rows", action="append", type=int)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--all", action="store_true", help="list every case, not just the misses")
    given = parser.parse_args()
    jobs = [
        (name, rows, given.runs)
        for name in given.setting or SETTINGS
        for rows in given.rows or SIZES
    ]
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        cases = pl.concat(pool.map(coverage, *zip(*jobs, strict=True)))
    counted = cases.filter(pl.col("given") >= 0.5)
    summary = counted.group_by("setting", maintain_order=True).agg(
        cases=pl.len(),
        covered=pl.mean("covered"),
        lowest=pl.min("covered"),
        width=pl.median("width"),
        widest=pl.max("width"),
    )
    misses = counted.filter((pl.col("covered") < 0.9) | (pl.col("width") > 1.3))
    with pl.Config(tbl_rows=-1, float_precision=3, tbl_formatting="MARKDOWN", tbl_width_chars=200):
        print(summary, cases if given.all else misses, sep="\n")
    print(f"{counted.height} cases count; {cases.height - counted.height} mostly get no interval.")


if __name__ == "__main__":
    main()
