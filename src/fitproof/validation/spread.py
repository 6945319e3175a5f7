"""How far the folds agree."""

from collections.abc import Sequence

import polars as pl

from fitproof.engine.evaluation import Evaluation
from fitproof.engine.standing import in_sentence
from fitproof.results.estimates import pick
from fitproof.results.findings import Evidence
from fitproof.results.phrases import counted, number, quoted
from fitproof.stats.intervals import p_value
from fitproof.validation.fitting import Fold
from fitproof.validation.scores import CORRECTED


def fold_evidence(evaluation: Evaluation, each: pl.DataFrame, folds: Sequence[Fold]) -> Evidence:
    """Each fold's estimates, their spread, and the corrected t-test of each difference."""
    if each.is_empty():
        return Evidence(sentences=[f"Each of {counted(len(folds), 'row')} was left out in turn."])
    dataset, metric, value = evaluation.dataset, evaluation.primary, pl.col("value")
    named = [model.name for model in dataset.models + dataset.baselines]
    own = pick(each, fold=...).filter(pl.col("model").is_in(named)).drop_nulls("value")
    spread = own.group_by("model", "metric", maintain_order=True).agg(
        mean=value.mean(),
        deviation=value.std(),
        least=value.min(),
        most=value.max(),
        folds=pl.len(),
    )
    gaps = pick(evaluation.estimates, against=..., method=CORRECTED)
    gaps = gaps.filter(pl.col("against").is_in(named))
    p = p_value(*(gaps[name].to_numpy() for name in ("value", "error", "dof")))
    tests = gaps.select("model", "against", "metric", "value", t=value / pl.col("error"), p=p)
    sentences = [
        f"Over {counted(row['folds'], 'fold')}, {in_sentence(metric)} of {quoted(row['model'])} "
        f"runs from {number(row['least'])} to {number(row['most'])}."
        for row in spread.filter(metric=metric.name, model=named[0]).to_dicts()
    ]
    shown = pl.col("class").is_null() & (
        pl.col("against").is_in(named) | pl.col("against").is_null()
    )
    return Evidence(
        estimates=[each.filter(shown)],
        details={"fold_spread": spread, "corrected_tests": tests},
        sentences=sentences,
    )
