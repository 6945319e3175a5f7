"""The `crossval` command, and how far its folds agree."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from fitproof.engine.evaluation import Evaluation
from fitproof.engine.standing import in_sentence
from fitproof.project.command import command
from fitproof.report.report import Report
from fitproof.results.estimates import pick
from fitproof.results.findings import DetailTable, Evidence
from fitproof.results.phrases import counted, number, quoted
from fitproof.stats.intervals import p_value
from fitproof.validation.conclusion import conclude
from fitproof.validation.controls import Controls, run_controls
from fitproof.validation.fitting import Fold, fit_folds
from fitproof.validation.folds import Folding, make_folds, mixing, with_inferred_unit
from fitproof.validation.scores import (
    CORRECTED,
    HeldOut,
    averaged,
    by_fold,
    evaluate_pooled,
    ranked_within_folds,
)
from fitproof.validation.setup import Learning, prepare

FOLD_SPREAD = DetailTable(
    "fold_spread",
    {
        "model": pl.String,
        "metric": pl.String,
        "mean": pl.Float64,
        "deviation": pl.Float64,
        "least": pl.Float64,
        "most": pl.Float64,
        "folds": pl.Int64,
    },
)
CORRECTED_TESTS = DetailTable(
    "corrected_tests",
    {
        "model": pl.String,
        "against": pl.String,
        "metric": pl.String,
        "value": pl.Float64,
        "t": pl.Float64,
        "p": pl.Float64,
    },
)


@dataclass(frozen=True, kw_only=True)
class CrossvalOptions(Learning, Folding, Controls):
    pass


@command(CrossvalOptions)
def crossval(options: CrossvalOptions) -> Report:
    """How will this way of training do on new data?

    A fresh copy of each `model` is trained on every fold, and predicts the rows that it left out.
    """
    setup = with_inferred_unit(prepare(options), options)
    dataset = setup.dataset
    folds = make_folds(dataset, setup.units, options, options.seed)
    controls = run_controls(setup, folds, options)
    held = HeldOut.of(setup, folds, fit_folds(setup, folds))
    evaluation = evaluate_pooled(held, options)
    each = by_fold(evaluation, held)
    evaluation = averaged(ranked_within_folds(evaluation, held, each), each, folds)
    evidence = _fold_evidence(evaluation, each, folds)
    evidence += mixing(dataset, held.pooled, folds, options.time is not None) + controls
    result = conclude("crossval", setup, held, evaluation, evidence)
    result.add_about(folds=len(folds))
    if each.height:
        result.notes.append(
            "Overall values are means over folds where those are large enough, and their intervals "
            "also allow for overlapping training sets. Charts and breakdowns pool each row's first "
            "held-out prediction."
        )
    return result


def _fold_evidence(evaluation: Evaluation, each: pl.DataFrame, folds: Sequence[Fold]) -> Evidence:
    """Each fold's estimates, their spread, and the corrected t-test of each difference."""
    if each.is_empty():
        return Evidence(sentences=[f"Each of {counted(len(folds), 'row')} was left out in turn."])
    dataset, metric, value = evaluation.dataset, evaluation.primary, pl.col("value")
    named = [model.name for model in dataset.models + dataset.baselines]
    per_fold = pick(each, fold=...).filter(pl.col("model").is_in(named)).drop_nulls("value")
    spread = per_fold.group_by("model", "metric", maintain_order=True).agg(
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
    evidence = Evidence(estimates=[each.filter(shown)], sentences=sentences)
    return evidence + FOLD_SPREAD.of(spread) + CORRECTED_TESTS.of(tests)
