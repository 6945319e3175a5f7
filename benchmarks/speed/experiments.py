"""`experiment` beside tea-tasting, on 10M units: a conversion, an amount and the sample ratio."""

from benchmarks.speed.harness import Case
from benchmarks.speed.inputs import cached

ROLES = {"arm": "arm", "control": "old", "outcome": "revenue", "guardrail": "converted=-5%"}
ROLES |= {"split": "old=50,new=50"}


def log():
    return cached("experiment", _log)


def _log(rows=10_000_000):
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    converted = (random.random(rows) < 0.1).astype(int)
    arm = pl.Series(["old", "new"]).gather(random.integers(0, 2, rows))
    revenue = converted * random.lognormal(3, 1, rows)
    return pl.DataFrame({"arm": arm, "converted": converted, "revenue": revenue})


def command(path):
    return ["experiment", path, *(f"--{role}={value}" for role, value in ROLES.items())]


def in_process(path):
    import polars as pl

    import fitproof

    frame = pl.read_parquet(path)
    return lambda: fitproof.experiment(frame, **ROLES)


def tea_in_process(path):
    import polars as pl
    import tea_tasting as tt

    frame = pl.read_parquet(path)
    metrics = {"revenue": tt.Mean("revenue"), "converted": tt.Mean("converted")}
    test = tt.Experiment(metrics | {"ratio": tt.SampleRatio()}, variant="arm")
    return lambda: test.analyze(frame, control="old")


def tea_process(path):
    print(tea_in_process(path)())


_PEER = ("tea-tasting", ("tea-tasting==1.14.0", "polars"))
CASES = [
    Case("`experiment`, whole process, 10M rows", 2, log, command, tea_process, *_PEER, True),
    Case("`experiment`, in process, 10M rows", 2, log, in_process, tea_in_process, *_PEER),
]
