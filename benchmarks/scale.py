"""Time, memory and accuracy of `evaluate` on data beyond memory: python -m benchmarks.scale

Each run is a process of its own, on Parquet files that are written to a temporary folder first.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

FILE_ROWS = 5_000_000
YEAR = 365 * 86_400


def write(folder: Path, rows: int, rate: float) -> None:
    """A year of predictions in time order: outcome, score, time, region and four features."""
    for start in range(0, rows, FILE_ROWS):
        random, size = np.random.default_rng(start), min(FILE_ROWS, rows - start)
        signal = random.normal(size=size)
        score = 1 / (1 + np.exp(1 - 1.5 * signal) * (1 - rate) / rate)
        seconds = np.arange(start, start + size) * YEAR // rows
        columns = {
            "target": (random.random(size) < score).astype(np.int8),
            "score": score,
            "time": np.datetime64("2026-01-01", "ms") + (1000 * seconds).astype("m8[ms]"),
            "region": pl.Series(list("ABCDEFGH")).gather(random.integers(0, 8, size)),
            **{f"x{n}": (signal + random.normal(size=size)).round(2) for n in range(4)},
        }
        pl.DataFrame(columns).write_parquet(folder / f"part-{start}.parquet", compression="lz4")


def exact(folder: Path) -> dict[str, float]:
    """Both metrics from the sorted scores, with none of fitproof's code."""
    rows = pl.scan_parquet(folder / "*.parquet")
    negatives, positives = (
        rows.filter(target=side).select("score").collect().to_series().to_numpy(writable=True)
        for side in (0, 1)
    )
    negatives.sort()
    positives.sort()
    below, up_to = (np.searchsorted(negatives, positives, side) for side in ("left", "right"))
    found = len(positives) - np.searchsorted(positives, positives, "left")
    return {
        "roc_auc": float((below + up_to).mean() / 2 / len(negatives)),
        "average_precision": float((found / (found + len(negatives) - below)).mean()),
    }


def apart(work, *arguments):
    """In another process, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(work, *arguments).result()


def run(folder: Path, options: list[str]) -> tuple[dict, float, float, float]:
    """The result, its seconds and CPU seconds, and its peak memory in megabytes."""
    outputs = ["--json", "-", "--report", str(folder / "_report.html")]
    command = [sys.executable, "-m", "fitproof", "evaluate", str(folder), *outputs, *options]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    printed = process.stdout.read()
    usage = os.wait4(process.pid, 0)[2]
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return json.loads(printed), seconds, cpu, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to evaluate.")
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000_000, 100_000_000])
    parser.add_argument("--rate", type=float, nargs="+", default=[0.3, 0.001], help="of positives")
    given, options = parser.parse_known_args()
    print("| Rows | Positives | Seconds | CPU seconds | Peak MB | AUC off by | AP off by |")
    for rate in given.rate:
        for rows in given.rows:
            with tempfile.TemporaryDirectory() as name:
                apart(write, folder := Path(name), rows, rate)
                result, seconds, cpu, peak = run(folder, options)
                truth = apart(exact, folder)
            first = {row["metric"]: row["value"] for row in reversed(result["estimates"])}
            missed = " | ".join(f"{abs(first[name] - value):.0e}" for name, value in truth.items())
            print(f"| {rows:,} | {rate:.1%} | {seconds:.1f} | {cpu:.1f} | {peak:.0f} | {missed} |")


if __name__ == "__main__":
    main()
