from dataclasses import dataclass, replace

from fitproof.data.units import with_unit
from fitproof.project.command import command
from fitproof.report.report import Report
from fitproof.validation.decay import decay
from fitproof.validation.fitting import fit_folds
from fitproof.validation.scores import HeldOut, by_period, evaluate_pooled, ranked_within_folds
from fitproof.validation.setup import prepare
from fitproof.validation.training import TrainingOptions, conclude
from fitproof.validation.windows import Windows, describe_windows, make_windows, with_periods


@dataclass(kw_only=True)
class BacktestOptions(TrainingOptions, Windows):
    @property
    def needs_time(self) -> bool:
        return self.period is None


@command(BacktestOptions)
def backtest(options: BacktestOptions) -> Report:
    """How will it do on future data, and how fast does it decay?

    For each period, a fresh copy of each `model` is trained on what was known before it.
    """
    setup = prepare(options, simple=not options.no_linear_baseline)
    dataset, period = with_periods(setup.dataset, options.every)
    windows, notes = make_windows(dataset, options, options.seed)
    dataset = replace(dataset, notes=(*dataset.notes, *notes))
    followed = [window.fold(dataset, slice(None)) for window in windows]
    found = fit_folds(dataset, followed, setup.learners, options.jobs)

    folds = [window.fold(dataset, slice(1)) for window in windows]
    held = HeldOut.of(dataset, folds, found, len(setup.models))
    found = [fits[: len(setup.models)] for fits in found]  # decay is not asked of baselines
    held = replace(held, pooled=with_unit(held.pooled, setup.table, options))
    evaluation = evaluate_pooled(held, options)
    evaluation = ranked_within_folds(evaluation, held, by_period(evaluation, held))
    evidence = decay(evaluation, dataset, windows, found, period)
    evidence.details["windows"] = describe_windows(dataset, windows)
    result = conclude("backtest", setup, held, evaluation, evidence)
    result.notes.append(
        "Each period is predicted by a model trained before it. Ranking metrics are means over "
        "periods; the others pool the rows."
    )
    return result
