"""Peak memory of each command on long cells and on many segments: python -m benchmarks.memory

Each file takes 1.8 GB of a temporary folder. Parquet has one row group, as pandas writes it.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, feather, parquet

from benchmarks.scale import apart

ROWS, NUMBERS, CHARACTERS, SEGMENTS = 600_000, 768, 3_000, 10_000
WRITERS = {
    ".parquet": parquet.write_table,
    ".feather": feather.write_feather,
    ".csv": csv.write_csv,
}
FILES = ["embedding.parquet", "text.parquet", "text.csv", "segments.csv"]
LAZY = """
import sys, fitproof, polars
fitproof.evaluate(polars.scan_parquet(sys.argv[1]), score="score").to_html()
"""


def write(path: Path) -> None:
    random, rows = np.random.default_rng(0), 100_000 if path.stem == "segments" else ROWS
    score, ends = random.random(rows), np.arange(rows + 1)
    columns = {"target": (random.random(rows) < score) * 1, "score": score.round(4)}
    if path.stem == "segments":
        columns["shop"] = np.char.add("s", random.integers(0, SEGMENTS, rows).astype(str))
        return csv.write_csv(pa.table(columns), path)
    columns |= {"old": (score + random.random(rows)) / 2, "x": random.normal(size=rows)}
    columns["date"] = np.datetime64("2026-01-01") + random.integers(0, 60, rows)
    if path.stem == "embedding":
        numbers = random.random(rows * NUMBERS, "f4")
        columns["embedding"] = pa.LargeListArray.from_arrays(ends * NUMBERS, numbers)
    else:
        letters = random.integers(ord("a") - 1, ord("z") + 1, rows * CHARACTERS, "u1")
        letters[letters < ord("a")] = ord(" ")
        buffers = map(pa.py_buffer, (ends * CHARACTERS, letters))
        columns["text"] = pa.LargeStringArray.from_buffers(rows, *buffers)
    return WRITERS[path.suffix](pa.table(columns), path)


def peak(*arguments: object) -> str:
    return peak_of("-m", "fitproof", *map(str, arguments), "--score", "score")


def peak_of(*arguments: str) -> str:
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    return f"{usage.ru_maxrss / 1024:.0f} MB" if status in (0, 1 << 8) else "failed"


def main() -> None:
    print("| File | measure | evaluate | compare | monitor |")
    for name in sys.argv[1:] or FILES:
        with tempfile.TemporaryDirectory() as folder:
            apart(write, path := Path(folder, name))
            report = ("--report", Path(folder, "report.html"))
            if path.stem == "segments":
                runs = [(c, path, "--by", "shop", *report) for c in ("measure", "evaluate")]
            else:
                runs = [("measure", path), ("evaluate", path, *report)]
                runs.append(("compare", path, "--baseline", "old", *report))
                runs.append(("monitor", path, path, *report))
            print(f"| {name} | {' | '.join(peak(*run) for run in runs)} |", flush=True)
            if path.stem == "embedding":
                print(f"| as a LazyFrame | | {peak_of('-c', LAZY, str(path))} | | |", flush=True)


if __name__ == "__main__":
    main()
