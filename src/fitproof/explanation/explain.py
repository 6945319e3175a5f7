from dataclasses import dataclass, replace

import polars as pl

from fitproof.data.roles.outcomes import labelled_table
from fitproof.data.rules import Expectations
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.engine.scoring import choose_metrics
from fitproof.errors import InputError, suggestion
from fitproof.evaluation.leaks import leaking_columns
from fitproof.evaluation.performance.verdict import main_numbers
from fitproof.evaluation.predictions import PredictionOptions, essentials, read, report
from fitproof.evaluation.training import Training
from fitproof.explanation import errors, internals
from fitproof.explanation.effects import check_choices, effects
from fitproof.explanation.holdout import Holdout
from fitproof.explanation.importance import by_sway, importance
from fitproof.explanation.options import MOST_FEATURES, PARTS, Explaining
from fitproof.explanation.outcomeless import lacks_outcomes, with_stand_in
from fitproof.explanation.probe import Probe, response_title
from fitproof.explanation.refitting import refitted
from fitproof.explanation.robustness import robustness
from fitproof.explanation.surrogate import surrogate
from fitproof.io.table import Table
from fitproof.options import flag
from fitproof.progress import announce
from fitproof.project.command import command
from fitproof.report.report import Report
from fitproof.results.findings import Evidence
from fitproof.results.phrases import quoted, some
from fitproof.results.result import Verdict

_CHECKS_OF_MODELS = ("dominant-feature", "wrong-direction", "fragile-predictions")
_NEED_OUTCOMES = {"importance": "dominant-feature", "errors": errors.CODE}  # with their checks
_NO_OUTCOMES = "There is no outcome column (--target), so this cannot say how good the model is."
# The parts whose first sentences make the verdict. All others go into their own sections.
_MOST_TELLING, _MOST_SENTENCES = ("profiles", "errors", "importance", "surrogate", "robustness"), 3
_ALONE = ~pl.col("together")
_DOUBTS = {
    "dominant-feature": "one feature may be a leak",
    "wrong-direction": "it goes against a stated direction",
    errors.CODE: "its errors have a pattern",
    "fragile-predictions": "slight noise moves it far",
}


@dataclass(kw_only=True)
class ExplainOptions(Explaining, PredictionOptions, Training, Expectations):
    pass


@command(ExplainOptions)
def explain(options: ExplainOptions) -> Report:
    """What drives the model's predictions and its errors?

    With stored predictions and no `model`, there are the surrogate and the error model alone.
    With a `model` and no `target`, there is everything but importance and the error model.
    """
    parts = _parts(options)
    table = None if options.data is None else labelled_table(options.data, options)
    may_lack = options.predictors and options.labels is None
    if table is not None and may_lack and lacks_outcomes(table, options):
        evaluation, evidence = _without_outcomes(table, options)
        parts -= _NEED_OUTCOMES.keys()
    else:
        evaluation = _evaluation(table, options)
        evidence = essentials(evaluation)
    probe = Probe.of(evaluation, options.predictors[0]) if options.predictors else None
    found = _by_running(evaluation, probe, options, parts) if probe else {}
    if parts & {"surrogate", "errors"}:
        found |= _by_learning(evaluation, probe, parts)
    said = main_numbers(evaluation) if evaluation.estimates.height else [_NO_OUTCOMES]
    said += [s for part in _MOST_TELLING if part in found for s in found[part].sentences[:1]]
    said = said[:_MOST_SENTENCES]
    evidence = sum(found.values(), evidence)
    for code in () if probe else _CHECKS_OF_MODELS:
        evidence += Evidence.skipped(code, "there is no model to run (--model)")
    result = report("explain", evaluation, evidence, _verdict(evaluation, evidence, said))
    result.about["response"] = response_title(evaluation.dataset)
    result.about["remarks"] = {
        part: [sentence for sentence in own.sentences if sentence not in said]
        for part, own in found.items()
    }
    return result


def _parts(options: ExplainOptions) -> set[str]:
    for part in options.only:
        if part not in PARTS:
            raise InputError(f"--only has no part {quoted(part)}. {suggestion(part, PARTS)}")
    asked = [flag(name) for name in ("profile", "surface", "refit") if getattr(options, name)]
    asked += ["--row"] * (options.row is not None)
    asked += [f"--only {part}" for part in options.only if part not in ("surrogate", "errors")]
    if asked and not options.predictors:
        raise InputError(f"{asked[0]} needs the model itself. Add --model.")
    profiled = options.profile or options.surface or options.row is not None
    return {*(options.only or PARTS), *["profiles"] * bool(profiled)}


def _evaluation(table: Table | None, options: ExplainOptions) -> Evaluation:
    """The model on its primary metric, which is the one that explanations are measured in."""
    dataset = read(options, features=True, data=table)
    if len(dataset.models) > 1:
        names = [model.name for model in dataset.models]
        raise InputError(f"explain takes one model, but was given {some(names)}. Choose one.")
    if not dataset.features.width:
        raise InputError("There are no features to explain the model by. Add their columns.")
    metric = choose_metrics(dataset, options)[0]
    if not metric.directed:
        raise InputError(f"Neither more nor less {metric.name} is better. Put --metric mae first.")
    if not options.metric:
        options.metric = [metric]
        dataset = replace(
            dataset, notes=(*dataset.notes, f"The metric is {metric.name} (--metric).")
        )
    return Evaluation.of(dataset, options)


def _without_outcomes(table: Table, options: ExplainOptions) -> tuple[Evaluation, Evidence]:
    """An evaluation without estimates, and what is left out for that."""
    asked = [f"--only {part}" for part in options.only if part in _NEED_OUTCOMES]
    if asked := asked + ["--refit"] * options.refit:
        raise InputError(f"{asked[0]} needs the outcomes. Add --target.")
    evaluation = _evaluation(with_stand_in(table, options), options)
    evidence = Evidence()
    for code in _NEED_OUTCOMES.values():
        evidence += Evidence.skipped(code, "there are no outcomes (--target)")
    notes = tuple(note for note in evaluation.dataset.notes if "(--metric)" not in note)
    dataset = replace(evaluation.dataset, notes=notes)
    return replace(evaluation, dataset=dataset, estimates=evaluation.estimates.clear()), evidence


def _by_running(
    evaluation: Evaluation, probe: Probe, options: Explaining, parts: set[str]
) -> dict[str, Evidence]:
    check_choices(options, probe)
    found = {"refit": refitted(evaluation, probe)} if options.refit else {}
    ranked = []
    if "importance" in parts:
        found["importance"] = importance(evaluation, probe) + internals.own_importances(probe)
        ranked = found["importance"].details["importance"].filter(_ALONE)["feature"].to_list()
    elif probe.inputs.width > MOST_FEATURES and parts & {"profiles", "robustness"}:
        ranked = by_sway(probe)
    if "coefficients" in parts:
        found["coefficients"] = internals.coefficients(probe)
    if "profiles" in parts:
        found["profiles"] = effects(evaluation, probe, ranked)
    if "robustness" in parts:
        found["robustness"] = robustness(evaluation, probe, ranked, evaluation.estimates.height > 0)
    return found


def _by_learning(
    evaluation: Evaluation, probe: Probe | None, parts: set[str]
) -> dict[str, Evidence]:
    """The surrogate sees what the model sees. The error model also sees what it does not."""
    usable, leaks = evaluation.once(binned_features).usable, evaluation.once(leaking_columns)
    honest = [feature for name, feature in usable.items() if name not in leaks]
    inputs = [usable[name] for name in probe.inputs.columns if name in usable] if probe else honest
    holdout, found = Holdout.of(evaluation), {}
    if "surrogate" in parts and holdout and inputs and not internals.is_linear(probe):
        announce("Fitting a surrogate")
        found["surrogate"] = surrogate(holdout, inputs)
    if "errors" in parts and holdout and honest:
        announce("Predicting the errors")
        found["errors"] = errors.predict_errors(
            evaluation, holdout, honest, internals.is_trees(probe)
        )
    elif "errors" in parts:
        reason = "too little data" if honest else "there are no usable features"
        found["errors"] = Evidence.skipped(errors.CODE, reason)
    return found


def _verdict(evaluation: Evaluation, evidence: Evidence, sentences: list[str]) -> Verdict:
    name, details = quoted(evaluation.dataset.models[0].name), evidence.details
    warnings = [finding.code for finding in evidence.findings if finding.severity != "info"]
    if "importance" in details:
        ranked = details["importance"].filter(_ALONE)
        sure = pl.col("low").fill_null(pl.col("value")) > 0
        top = ranked.filter(sure, pl.col("value") >= pl.col("value").max() / 10)["feature"][:3]
        headline = f"{name} relies most on {some(list(top))}"
        headline = headline if len(top) else f"No single feature is shown to matter to {name}"
    elif errors.CODE in warnings:
        return Verdict("unsure", f"The errors of {name} have a pattern.", sentences)
    elif "profiles" in details and not evaluation.chosen(Explaining).profile:
        first = details["profiles"]["feature"][0]
        headline = f"The predictions of {name} change most with {quoted(first)}"
    else:
        headline = f"This is what drives {name}"
    if not warnings:
        return Verdict("neutral", f"{headline}.", sentences)
    doubt = next((_DOUBTS[code] for code in _DOUBTS if code in warnings), "a finding needs a look")
    return Verdict("unsure", f"{headline}, but {doubt}.", sentences)
