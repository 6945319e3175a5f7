"""Is `evaluate` silent on clean data, and does it catch what is planted?

    python -m benchmarks.false_alarms [clean|planted] [--rows N] [--runs N] [--train]

Runs are for each task, with and without clustered rows. Without --runs, larger data gets fewer.
"""

import argparse
from collections import Counter
from itertools import product

import numpy as np
import polars as pl

import fitproof
from tests.planted import TASKS, clean, honest, leaks

SIZES = {500: 60, 5_000: 30, 50_000: 10, 1_000_000: 2}


def samples(rows, runs, seed):
    for run, task, clustered in product(range(runs), TASKS, (False, True)):
        random = np.random.default_rng([seed, rows, run, TASKS.index(task), clustered])
        frame, roles = clean(task, rows, random, clustered)
        yield task, clustered, frame, roles, random


def alarms(result):
    return [finding for finding in result.findings if finding.severity != "info"]


def false_alarms(rows, runs, given):
    by_setting, by_code = Counter(), Counter()
    for task, clustered, frame, roles, random in samples(rows, runs, given.seed):
        train = clean(task, rows, random, clustered, rows)[0] if given.train else None
        codes = {found.code for found in alarms(fitproof.evaluate(frame, train=train, **roles))}
        by_setting[task + ", clustered" * clustered] += bool(codes)
        by_code.update(codes)
    total = runs * len(by_setting)
    print(f"{rows:,} rows: {by_setting.total()} of {total} runs ({by_setting.total() / total:.1%})")
    for name, count in by_setting.items():
        print(f"  {name:<28}{count / runs:.1%}")
    for code, count in by_code.most_common():
        print(f"  [{code}] {count / total:.1%}")


def planted(rows, runs, given):
    flagged, tried = Counter(), Counter()
    for task, clustered, frame, roles, random in samples(rows, runs, given.seed):
        columns = {f"leak: {name}": values for name, values in leaks(task, frame, random).items()}
        columns |= {f"honest: {name}": x for name, x in honest(task, frame, random).items()}
        train = pl.concat([clean(task, rows, random, clustered, rows)[0], frame[: rows // 100]])
        found = alarms(fitproof.evaluate(frame.with_columns(**columns), train=train, **roles))
        tried.update([*columns, "1% overlap"])
        flagged.update(name for each in found if each.code == "leakage" for name in each.columns)
        flagged["1% overlap"] += any(each.evidence.get("of") == "rows" for each in found)
    print(f"{rows:,} rows: flagged")
    for name in sorted(tried | flagged):
        print(f"  {name:<28}{flagged[name]} of {tried[name]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="?", choices=("clean", "planted"), default="clean")
    parser.add_argument("--rows", action="append", type=int)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--train", action="store_true", help="give clean runs training data too")
    given = parser.parse_args()
    for rows in given.rows or SIZES:
        simulate = false_alarms if given.what == "clean" else planted
        simulate(rows, given.runs or SIZES.get(rows, 10), given)


if __name__ == "__main__":
    main()
