"""Are planted slices found, and do correct models go without a warning?

    python -m benchmarks.slices power [--runs 100] [--sampling NAME]
    python -m benchmarks.slices alarms [--runs 100] [--rows N] [--sampling NAME] [--model NAME]

A planted slice has 5% of 20,000 rows and twice the error. It counts as `first` when the first slice
in the result overlaps it by at least half of their union, and as `warned` when that one is weak.
"""

import argparse
from itertools import product

import numpy as np
import polars as pl

from tests.failures import CLEAN, MODELS, SAMPLINGS, SLICES, draw, examine, first_result


def power(given):
    for case in product(given.sampling or ["independent"], given.model or MODELS, SLICES):
        sampling, model, name = case
        for run, rows in product(range(given.runs), given.rows or [20_000]):
            random = np.random.default_rng([run, *"".join(case).encode()])
            frame, roles = draw(model, rows, random, sampling, SLICES[name])
            first, warned = first_result(frame, examine(frame, roles), SLICES[name])
            yield (
                {"sampling": sampling, "model": model, "slice": name},
                {"first": first, "warned": warned},
            )


def alarms(given):
    for case in product(given.sampling or SAMPLINGS, given.model or CLEAN):
        sampling, model = case
        for run, rows in product(range(given.runs), given.rows or [500, 5_000, 20_000]):
            random = np.random.default_rng([run, rows, *"".join(case).encode()])
            evidence = examine(*draw(model, rows, random, sampling))
            codes = {found.code for found in evidence.findings if found.severity != "info"}
            yield (
                {"sampling": sampling, "model": model, "rows": rows},
                {
                    "warned": bool(codes),
                    "weak": "weak-slice" in codes,
                    "inconsistent": "inconsistent-predictions" in codes,
                    "listed": "slices" in evidence.details,
                    "unconfirmed": bool(evidence.sentences),
                },
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["power", "alarms"])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rows", action="append", type=int)
    parser.add_argument("--sampling", action="append", choices=SAMPLINGS)
    parser.add_argument("--model", action="append", choices=CLEAN)
    given = parser.parse_args()
    results = list({"power": power, "alarms": alarms}[given.study](given))
    runs = pl.DataFrame(case | outcome for case, outcome in results)
    keys, shares = list(results[0][0]), pl.mean(*results[0][1])
    cuts = [keys] if given.study == "power" else keys
    with pl.Config(tbl_rows=-1, float_precision=3, tbl_formatting="MARKDOWN", tbl_width_chars=200):
        for cut in cuts:
            print(runs.group_by(cut, maintain_order=True).agg(shares, runs=pl.len()))
        print(runs.select(shares, runs=pl.len()))


if __name__ == "__main__":
    main()
