"""How the models do on synthetic rows, which the main numbers leave out."""

import numpy as np
import polars as pl

from fitproof.data.roles.features import SYNTHETIC
from fitproof.data.synthetic import REAL
from fitproof.engine.design import choose_design
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.standing import in_sentence
from fitproof.results.estimates import one
from fitproof.results.findings import Evidence
from fitproof.results.phrases import counted, quoted, with_interval
from fitproof.stats.rows import Groups

_TOGETHER = "synthetic = together with the real rows"


def synthetic_rows(evaluation: Evaluation) -> Evidence:
    """Estimates for each kind of synthetic row, and for all rows together, as slices."""
    padded = evaluation.dataset.padded
    if padded is None:
        return Evidence()
    design, kinds = choose_design(padded, evaluation.options.seed), padded.segments[SYNTHETIC]
    request = Request(evaluation.metrics, against_baselines=False)
    apart = Groups(kinds.codes, tuple(f"synthetic = {label}" for label in kinds.labels))
    together = Groups(np.zeros(len(padded), np.int8), (_TOGETHER,))
    table = pl.concat(estimate(padded, design, request, groups) for groups in (apart, together))
    table = table.filter(pl.col("slice") != f"synthetic = {REAL}")

    real, metric, model = len(evaluation.dataset), evaluation.primary, padded.models[0].name
    sentence = f"These numbers are for the {counted(real, 'real row')} alone."
    if found := one(table, model=model, metric=metric.name, slice=_TOGETHER):
        sentence += (
            f" With the {len(padded) - real:,} synthetic ones, {in_sentence(metric)} of "
            f"{quoted(model)} is {with_interval(found)}."
        )
    return Evidence(estimates=[table], sentences=[sentence])
