"""The `inspect` command: what can be said of data before there is a model."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from scipy.special import fdtrc, stdtrit

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset
from fitproof.data.features.bins import Feature, bin_column
from fitproof.data.joins import Labelling, labelled_table
from fitproof.data.load import load
from fitproof.data.roles.binding import bind
from fitproof.data.roles.inference import infer_target
from fitproof.data.rules import Expectations, check_rules
from fitproof.data.synthetic import set_aside
from fitproof.data.task import Task, claimant
from fitproof.data.units import adopt_unit, free_for_unit, outcomes_as_numbers, unit_of_outcomes
from fitproof.engine.design import deal
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.engine.scoring import Scoring
from fitproof.engine.standing import Standing, in_sentence, standing
from fitproof.errors import InputError
from fitproof.evaluation.checks import leakage
from fitproof.evaluation.checks.columns import column_faults
from fitproof.evaluation.checks.duplicates import duplicates
from fitproof.evaluation.checks.rules import stated_rules
from fitproof.evaluation.detail_tables import OUTCOME_IN_TIME, PROPOSED_RULES, SMALLEST_GAINS
from fitproof.evaluation.leaks import leaking_columns
from fitproof.evaluation.outcome import has_mean, has_order, show_mean
from fitproof.evaluation.profile import Association, profile
from fitproof.evaluation.proposal import propose_rules
from fitproof.evaluation.verdict import headline_of, worst_finding, worst_first
from fitproof.io.table import Table
from fitproof.models.abilities import Modelling
from fitproof.models.linear import LINEAR, Linear
from fitproof.options import OMITTED, Given, Source, mention, mention_command, positional
from fitproof.progress import announce, track
from fitproof.project.command import Output, command
from fitproof.report.report import Report
from fitproof.results.estimates import estimate_table
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, figures, listing, number, quoted, some, with_interval
from fitproof.results.result import Verdict
from fitproof.stats.false_alarms import INSPECT
from fitproof.stats.intervals import critical
from fitproof.stats.rows import take
from fitproof.stats.separation import ranks
from fitproof.tasks.options import TaskOptions

_FOLDS, _POWER = 5, 0.8

_TREND = "time-trend"
_OF_OUTCOME, _OF_TIME = 0.005, 0.1  # the shares of variation from which a trend matters


@dataclass(frozen=True, kw_only=True)
class InspectOptions(Labelling, Scoring, Expectations, TaskOptions, Output):
    """Data"""

    data: Given[Source] = field(
        default=OMITTED,
        kw_only=False,
        metadata=positional("a file, folder or glob of features and outcomes"),
    )


@command(InspectOptions)
def inspect(options: InspectOptions) -> Report:
    """Is this data fit to train on? No model is needed."""
    if options.data is None:
        raise InputError("There is no data. Give a file or a frame of features and outcomes.")
    announce("Reading the data")
    table = labelled_table(options.data, options)
    dataset = _read(table, options)
    evaluation = Evaluation(dataset, deal(dataset, options.seed), (), estimate_table(), options)
    checks = column_faults, duplicates, leakage.leakage, stated_rules, _time_trends
    evidence = sum((check(evaluation) for check in track(checks, "Checking")), dataset.caveats)
    evidence += profile(evaluation) + _proposed_rules(dataset, table)
    scored, baselines = _first_baselines(evaluation)
    evidence = replace(evidence, findings=worst_first(evidence.findings)) + baselines
    return Report.of(
        evidence,
        command="inspect",
        rows=dataset.row_counts,
        verdict=_verdict(dataset, evidence),
        notes=scored.notes if scored else list(dataset.notes),
        about=scored.about if scored else {"data": dataset.name},
    )


def _read(table: Table, options: InspectOptions) -> Dataset:
    """The data set with the unit that its outcomes show. Without outcomes it has no task."""
    if not _has_outcomes(table, options):
        plain = replace(options, task="regression")  # which has no classes to remark on
        dataset = load(table, plain, predictions="none", unlabelled=True)
        roles = {role: column for role, column in dataset.columns.items() if role != "target"}
        return replace(dataset, task=Task(), target=np.empty((len(dataset), 0)), columns=roles)
    dataset = set_aside(load(table, options, predictions="none"), table)
    if options.unit is not None or dataset.outcome is None:
        return dataset
    keys = [table.feature(column) for column in free_for_unit(dataset, table)]
    keys = [key if dataset.position is None else key[dataset.position] for key in keys]
    unit = unit_of_outcomes(keys, outcomes_as_numbers(dataset))
    why = "rows that share it have like outcomes"
    return dataset if unit is None else adopt_unit(dataset, table, unit, why)


def _has_outcomes(table: Table, options: InspectOptions) -> bool:
    if options.labels is not None or claimant(table, options):
        return True
    table, layout, _ = bind(table, options)
    if "target" not in layout.roles:
        infer_target(Cells(table, options.drop_missing), layout)
    return "target" in layout.roles


def _proposed_rules(dataset: Dataset, table: Table) -> Evidence:
    stated = check_rules(propose_rules(dataset, table, dataset.features.columns), table)
    rows = [(each.column, each.expected, each.tolerate) for each in stated]
    frame = pl.DataFrame(rows, PROPOSED_RULES.schema, orient="row")
    by_column = frame.group_by("column", maintain_order=True)
    return PROPOSED_RULES.of(by_column.agg(pl.col("expected").str.join("; "), pl.max("tolerate")))


def _verdict(dataset: Dataset, evidence: Evidence) -> Verdict:
    size = f"{counted(len(dataset), 'row')} of {counted(dataset.features.width, 'feature')}"
    sentences = list(evidence.sentences)
    if (unit := dataset.columns.get("unit")) and unit != dataset.columns.get("series"):
        sentences.append(f"Keep the rows of each {quoted(unit)} together when you split the data.")
    if "target" not in dataset.columns:
        sentences.append(f"Name the outcome with {mention('target')} to see leaks and baselines.")
    if (worst := worst_finding(evidence.findings)) and worst.severity == "error":
        return Verdict("bad", headline_of(worst), ["Do not train on this data yet.", *sentences])
    if worst:
        return Verdict("unsure", headline_of(worst), sentences)
    skipped = (check for check in evidence.checks if check.status == "skipped")
    if leaks := next((check for check in skipped if check.code == leakage.CODE), None):
        reason = leaks.reason if "target" in dataset.columns else "there is no outcome"
        return Verdict("unsure", f"Leaks could not be looked for: {reason}.", sentences)
    return Verdict("good", f"No check raised a warning about these {size}.", sentences)


def _first_baselines(bare: Evaluation) -> tuple[Evaluation | None, Evidence]:
    """The evaluation of a cross-validated linear model, if one can be fitted, and what it shows."""
    dataset, folds = bare.dataset, bare.design.bucket % _FOLDS
    if Modelling.of(dataset.task) is None or len(np.unique(folds)) < _FOLDS:
        return None, Evidence(sentences=_simple_baselines(bare))
    leaks = list(bare.once(leaking_columns))
    left_out = {*leaks, dataset.columns.get("unit")}
    columns = [name for name in bare.once(binned_features).usable if name not in left_out]
    models, threshold = [], getattr(bare.options, "threshold", None)
    for fold in track(range(_FOLDS), "Fitting a linear model"):
        fitted = Linear.fit(dataset.take(np.flatnonzero(folds != fold)), columns)
        models.append(fitted.predict(dataset.take(np.flatnonzero(folds == fold)), threshold))
    scores = [model.score for model in models if model.score is not None]
    labels = np.concatenate([model.prediction for model in models])
    model = replace(models[0], prediction=labels, score=np.concatenate(scores) if scores else None)
    model = model.take(folds.argsort(kind="stable").argsort())
    scored = Evaluation.of(replace(dataset, models=(model,)), bare.options)

    contested = [m for m in scored.metrics if m is scored.primary or not m.one_sided]
    standings = filter(None, (standing(scored, LINEAR, metric) for metric in contested))
    gains = [{"metric": each.metric.name, "gain": _smallest_gain(each)} for each in standings]
    evidence = Evidence(estimates=[scored.estimates]) + SMALLEST_GAINS.of(gains)
    if not (primary := standing(scored, LINEAR, scored.primary)):
        return scored, evidence
    sentences, without = evidence.sentences, f" without {some(leaks)}" if leaks else ""
    sentences.append(
        f"On {in_sentence(primary.metric)}, a model has to beat {figures(primary.rival)[0]} "
        f"for {primary.rival_name}. A cross-validated linear model{without} gets "
        f"{with_interval(primary.own)}."
    )
    if gain := _smallest_gain(primary):
        whole, fifth = number(gain, digits=2), number(gain * 5**0.5, digits=2)
        part = "" if scored.design.dependence else f", and a fifth of them about {fifth}"
        sentences.append(f"All these rows could show a gain of about {whole} or more{part}.")
    elif primary.outcome != "worse":
        sentences.append("This data is too small or uniform to say what gain it could show.")
    return scored, evidence


def _simple_baselines(bare: Evaluation) -> list[str]:
    """What the task's own baselines get, where no linear model can be fitted."""
    if not (models := bare.dataset.task_baselines):
        return []
    scored = Evaluation.of(replace(bare.dataset, models=models, task_baselines=()), bare.options)
    estimates = filter(None, (scored.overall(model.name, scored.primary.name) for model in models))
    bars = listing(f"{with_interval(each)} for {each['model']}" for each in estimates)
    return [f"On {in_sentence(scored.primary)}, a model has to beat {bars}."] if bars else []


def _smallest_gain(linear: Standing) -> float | None:
    """The gain that would be significant four times in five, given the linear model's noise.

    One that loses to a baseline says nothing of the noise of a model that could win.
    """
    error, dof = linear.gap["error"], linear.gap["dof"]
    if linear.gap["low"] is None or not error or linear.outcome == "worse":
        return None
    return float((critical(dof) + stdtrit(dof, _POWER)) * error)


def _time_trends(evaluation: Evaluation) -> Evidence:
    dataset, features = evaluation.dataset, evaluation.once(binned_features)
    if dataset.time is None:
        return Evidence.skipped(
            _TREND, f"there is no time column ({mention('time')})", needs="time"
        )
    column, rows = dataset.columns["time"], features.rows
    clock = bin_column(pl.Series(column, dataset.time[rows]))
    if clock is None or len(clock) < 2:
        return Evidence.skipped(_TREND, "all rows have the same time")
    advice = (
        "Look for a change in how it was recorded. Test on the latest rows, as "
        f"{mention_command('backtest')} does, and not on a random part."
    )
    evidence, findings = Evidence(), []
    if (outcome := dataset.outcome) is not None:
        name, target, span = quoted(outcome.name), dataset.target[rows], ""
        if has_mean(dataset):
            ranges = clock.coarse()
            means = ranges.mean(target * 1.0, take(dataset.mass, rows))
            evidence = OUTCOME_IN_TIME.of(pl.DataFrame({"time": ranges.labels, "mean": means}))
            ends = sorted([int(np.nanargmin(means)), int(np.nanargmax(means))])
            first, last = (f"{show_mean(dataset, means[at])} at {ranges.labels[at]}" for at in ends)
            span = f": it averages {first}, and {last}"
        outcomes = Association(target, has_order(dataset))
        if _explains(clock, outcomes, _OF_OUTCOME, INSPECT["outcome in time"]):
            message = f"{name} changes with {quoted(column)}{span}."
            line = f"{name} changes over time. Test a model on the latest rows."
            findings = [Finding(_TREND, "warning", message, advice, [outcome.name], None, {}, line)]
    order = Association(ranks(clock.values), ordered=True)
    alpha = INSPECT["features in time"] / max(len(features.usable), 1)
    if moving := [
        name
        for name, feature in features.usable.items()
        if feature.kind != "time" and _explains(feature, order, _OF_TIME, alpha)
    ]:
        message = f"The values of {some(moving)} tell early rows from late ones."
        findings.append(Finding(_TREND, "info", message, advice, moving))
    return evidence + Evidence.checked(_TREND, findings)


def _explains(bins: Feature, values: Association, least: float, alpha: float) -> bool:
    """Whether the bins account for the `least` share of the variation, and pass an F test."""
    share = values.relation(bins)["explains"]
    between = np.count_nonzero(np.bincount(bins.codes)) - 1
    within = len(bins.codes) - between - 1
    ratio = (between + within * share) / (between * max(1 - share, 1e-12))
    return bool(share >= least and fdtrc(between, within, ratio) < alpha)
