"""How often does `monitor` raise any alert while nothing changes, and does it name a small shift?

    python -m benchmarks.monitoring_alarms [--runs 200] [--rows 500]

Each run has 20 columns, 10 reference periods and 20 labelled production periods. Three
harder streams follow: rare events, heavy-tailed amounts, and periods that differ among themselves.
"""

import argparse
from collections import Counter

from tests.monitored import alerts, claims, rare_events, wandering, warns


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--rows", action="append", type=int)
    parser.add_argument("--method", default="auto")
    given = parser.parse_args()
    for rows in given.rows or (500, 2_000, 20_000, 100_000):
        runs = given.runs if rows <= 2_000 else max(given.runs * 10_000 // rows // 2, 1)
        found = [alerts(seed, rows, method=given.method) for seed in range(runs)]
        codes = Counter(finding.code for run in found for finding in run)
        print(f"No change, {rows:,} rows: {sum(map(bool, found))} of {runs} runs", dict(codes))
        if rows == 2_000:
            shifted = (alerts(seed, rows, 1, 0.3, method=given.method) for seed in range(runs))
            named = sum(any(found.columns == ["x0"] for found in run) for run in shifted)
            print(f"A shift of 0.3, named in its first period: {named} of {runs} runs")
    for stream in (rare_events, claims, wandering):
        found = [warns(stream, seed) for seed in range(given.runs)]
        codes = Counter(code for run in found for code in run)
        print(f"{stream.__name__}: {sum(map(bool, found))} of {given.runs} runs warn", dict(codes))


if __name__ == "__main__":
    main()
