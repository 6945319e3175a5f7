from dataclasses import dataclass, replace

from fitproof.data.units import with_unit
from fitproof.project.command import command
from fitproof.report.report import Report
from fitproof.validation.controls import Controls, run_controls
from fitproof.validation.fitting import fit_folds
from fitproof.validation.folds import Folding, make_folds, mixing, unit_codes, with_inferred_unit
from fitproof.validation.scores import (
    HeldOut,
    averaged,
    by_fold,
    evaluate_pooled,
    ranked_within_folds,
)
from fitproof.validation.setup import prepare
from fitproof.validation.spread import fold_evidence
from fitproof.validation.training import TrainingOptions, conclude


@dataclass(kw_only=True)
class CrossvalOptions(TrainingOptions, Folding, Controls):
    pass


@command(CrossvalOptions)
def crossval(options: CrossvalOptions) -> Report:
    """How will this way of training do on new data?

    A fresh copy of each `model` is trained on every fold, and predicts the rows that it left out.
    """
    setup = prepare(options, simple=not options.no_linear_baseline)
    setup = with_inferred_unit(setup, options, options)
    dataset = setup.dataset
    folds = make_folds(dataset, unit_codes(setup), options, options.seed)
    controls = run_controls(setup, folds, options, options)
    found = fit_folds(dataset, folds, setup.learners, options.jobs)
    held = HeldOut.of(dataset, folds, found, len(setup.models))
    del found  # `held` has a copy, and on long data each is gigabytes
    held = replace(held, pooled=with_unit(held.pooled, setup.table, options))
    evaluation = evaluate_pooled(held, options)
    each = by_fold(evaluation, held)
    evaluation = averaged(ranked_within_folds(evaluation, held, each), each, folds)
    evidence = fold_evidence(evaluation, each, folds)
    evidence += mixing(dataset, held.pooled, folds, options.time is not None) + controls
    result = conclude("crossval", setup, held, evaluation, evidence)
    result.about["folds"] = len(folds)
    if each.height:
        result.notes.append(
            "Overall values are means over folds where those are large enough, and their intervals "
            "also allow for overlapping training sets. Charts and breakdowns pool each row's first "
            "held-out prediction."
        )
    return result
