"""Gross errors of scale, which stop a model that no benchmark holds to a finer limit."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from fitproof.data.conditions import WORDING
from fitproof.data.dataset import Model
from fitproof.engine.diagnostics import BIASED, MISCALIBRATED
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.guards import Guards
from fitproof.results.findings import Evidence
from fitproof.results.gates import Gate
from fitproof.results.phrases import percent, with_interval
from fitproof.tasks.consistency import CONSISTENCY, INCONSISTENT

_LEVEL = 1.5  # how many times too high or too low a first model may be


def level_gates(evaluation: Evaluation, guards: Guards) -> Iterator[Gate]:
    """The total that is predicted must be near the actual one."""
    model = evaluation.dataset.models[0]
    ratio = guards.level and evaluation.overall(model.name, guards.level.name)
    if not ratio or ratio["low"] is None:
        return
    code = MISCALIBRATED if model.probabilistic else BIASED
    gate = partial(Gate, code, ratio["metric"], metric=ratio["metric"])
    sign, limit = ("<=", _LEVEL) if ratio["value"] >= 1 else (">=", 1 / _LEVEL)
    statement = (
        f"The outcomes add up to {with_interval(ratio)} times what is predicted, and that must be "
        f"{WORDING[sign]} {limit:.2g}."
    )
    advice = (
        "Recalibrate, or undo the resampling or transform of training. If only the order of the "
        f"predictions is used, waive {code} with a reason."
    )
    is_near = ratio["low"] <= _LEVEL and ratio["high"] >= 1 / _LEVEL
    judged = gate("passed", statement) if is_near else gate("failed", statement, advice)
    yield judged.holding(ratio, sign, limit)


def range_gates(model: Model, examined: Evidence) -> Iterator[Gate]:
    """The widest stated range must hold near what it claims."""
    claims = CONSISTENCY.read(examined).filter(pl.col("slice").is_null(), model=model.name)
    gate = partial(Gate, INCONSISTENT, "coverage", metric="coverage")
    for claim in claims.filter("covers").top_k(1, by="expected").drop_nulls("high").to_dicts():
        limit = claim["expected"] / _LEVEL
        statement = (
            f"The {claim['statistic']} make up {percent(claim['value'])} of rows, and that must be "
            f"at least {percent(limit)}."
        )
        advice = "Refit its ranges on held-out data, or state none."
        is_near = claim["high"] >= limit
        judged = gate("passed", statement) if is_near else gate("failed", statement, advice)
        yield judged.holding(claim, ">=", limit)
