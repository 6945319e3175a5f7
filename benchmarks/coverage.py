"""Do the 95% intervals cover? Simulates every setting at 200 to 20,000 rows.

    python -m benchmarks.coverage [--runs 1000] [--setting NAME] [--all]
    python -m benchmarks.coverage --undeclared   # units that no option names, simulated and real
    python -m benchmarks.coverage --windows      # windows that are too short for their swings

A case is one metric at one size in one setting. It counts when at least half of its runs get an
interval. Its width is the median interval over the central 95% of the estimates across runs.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import polars as pl

from tests.simulation import SETTINGS, coverage, short_window
from tests.units import PANELS, undeclared, wage_panel

SIZES = (200, 2_000, 20_000)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--setting", action="append", choices=SETTINGS)
    parser.add_argument("--rows", action="append", type=int)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--all", action="store_true", help="list every case, not just the misses")
    parser.add_argument("--undeclared", action="store_true")
    parser.add_argument("--windows", action="store_true")
    given = parser.parse_args()
    pl.Config(
        tbl_rows=-1,
        float_precision=3,
        tbl_formatting="MARKDOWN",
        tbl_width_chars=200,
        fmt_str_lengths=50,
    )
    (undeclared_units if given.undeclared else windows if given.windows else settings)(given)


def undeclared_units(given):
    cases = [undeclared(name, given.runs) for name in PANELS]
    cases = pl.concat([*cases, wage_panel(given.runs)])
    print(
        cases.group_by("setting", maintain_order=True).agg(
            pl.mean("found", "covered", "covered_by_rows", "wider"),
            lowest=pl.min("covered"),
            lowest_by_rows=pl.min("covered_by_rows"),
        )
    )


def windows(given):
    cases = [
        {"days": days, "swings": swings} | short_window(swings, given.runs, days, daily_rows)
        for days, daily_rows in ((30, 20), (100, 10), (365, 1))
        for swings in (0.3, 1.0, 3.0, 10.0, 30.0, float("inf"))
    ]
    print(pl.DataFrame(cases))


def settings(given):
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
    print(summary, cases if given.all else misses, sep="\n")
    print(f"{counted.height} cases count; {cases.height - counted.height} mostly get no interval.")


if __name__ == "__main__":
    main()
