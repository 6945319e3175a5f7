"""The `explain` command: which explanations apply, and the verdict that they add up to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset
from fitproof.data.joins import labelled_table
from fitproof.data.roles.binding import bind
from fitproof.data.roles.inference import infer_target
from fitproof.data.rules import Expectations
from fitproof.engine.estimate import Request
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.engine.scoring import choose_metrics
from fitproof.engine.survey import survey
from fitproof.errors import InputError, suggestion
from fitproof.evaluation.leaks import leaking_columns
from fitproof.evaluation.predictions import essentials, read
from fitproof.evaluation.verdict import led_by, main_numbers, worst_finding
from fitproof.explanation import internals
from fitproof.explanation.contributions import CONTRIBUTIONS, REASONS, Contributing, contributions
from fitproof.explanation.effects import (
    PROFILES,
    WRONG_DIRECTION,
    check_choices,
    effects,
)
from fitproof.explanation.errors import MISSED, predict_errors
from fitproof.explanation.importance import (
    DOMINANT,
    IMPORTANCE,
    by_sensitivity,
    importance,
    refitted,
)
from fitproof.explanation.probe import MOST_FEATURES, Holdout, Probe, design_for
from fitproof.explanation.robustness import FRAGILE, robustness
from fitproof.explanation.surrogate import surrogate
from fitproof.io.table import Table
from fitproof.models.abilities import Response
from fitproof.models.running import load_and_run, named, predictors_of
from fitproof.options import flag, mention, option
from fitproof.progress import announce
from fitproof.project.command import command
from fitproof.report.report import Report
from fitproof.results.estimates import estimate_table
from fitproof.results.findings import Evidence
from fitproof.results.phrases import quoted, some
from fitproof.results.result import Verdict

_PARTS = (
    "importance",
    "coefficients",
    "profiles",
    "surrogate",
    "errors",
    "robustness",
    "contributions",
)
_NEED_NO_MODEL = {"surrogate", "errors"}
_NEED_OUTCOMES = {"importance": DOMINANT, "errors": MISSED}  # with their checks
# The parts whose first sentences make the verdict. All others go into their own sections.
_ASKED_FOR = ("reasons", "contributions")
_MOST_TELLING = (*_ASKED_FOR, "profiles", "errors", "importance", "surrogate", "robustness")
_MOST_SENTENCES = 3
# What a headline can name, in order of choice: a table, its column of names, and the words.
_DRIVERS = (
    (REASONS, "feature", "For this row, the prediction of {} owes most to {}."),
    (CONTRIBUTIONS, "feature", "The predictions of {} owe most to {}."),
    (PROFILES, "feature", "The predictions of {} change most with {}."),
    (internals.COEFFICIENTS, "term", "{} gives most weight to {}."),
)


@dataclass(frozen=True, kw_only=True)
class ExplainOptions(Contributing, Expectations):
    """Explanations"""

    only: Sequence[str] = option(f"some of: {', '.join(_PARTS)}", (), metavar="A,B", commas=True)
    refit: bool = option("also refit the model on --train without each feature in turn", False)
    noise: float = option(
        "the noise that tests robustness, as a share of each feature's spread",
        0.05,
        between=(1e-6, 1),
    )
    sample: int = option(
        "the most rows that importance is measured on", 30_000, between=(100, 1e8), metavar="N"
    )
    most_features: int | None = option(
        "the most features to shuffle one at a time (default: all of up to 158, and at least 50)",
        between=(1, 1e6),
        metavar="N",
    )


@command(ExplainOptions)
def explain(options: ExplainOptions) -> Report:
    """What drives the model's predictions and its errors?

    With stored predictions and no `model`, there are the surrogate and the error model alone.
    With a `model` and no `target`, there is everything but importance and the error model.
    """
    parts = _parts(options)
    table = None if options.data is None else labelled_table(options.data, options)
    if table is not None and _lacks_outcomes(table, options):
        evaluation = _evaluation(_read_without_outcomes(table, options), options)
        parts -= _NEED_OUTCOMES.keys()
        target = mention("target")
        reason = f"there are no outcomes ({target})"
        skipped = (Evidence.skipped(c, reason, needs="target") for c in _NEED_OUTCOMES.values())
        evidence = sum(skipped, Evidence())
        sentences = [
            f"There is no outcome column ({target}), so this cannot say how good the model is."
        ]
        notes = [*evaluation.dataset.notes, evaluation.design.note]
    else:
        evaluation = _evaluation(read(options, features=True, data=table), options)
        evidence, sentences = essentials(evaluation), main_numbers(evaluation)
        notes = evaluation.notes

    dataset = evaluation.dataset
    probe = next((Probe.of(evaluation, each) for each in predictors_of(dataset.models)), None)
    by_part = _by_running(evaluation, probe, options, parts) if probe else {}
    if parts & _NEED_NO_MODEL:
        by_part |= _by_learning(evaluation, probe, parts)
    evidence = sum(by_part.values(), evidence)
    if probe is None:
        reason = f"there is no model to run ({mention('model')})"
        for code in (DOMINANT, WRONG_DIRECTION, FRAGILE):
            evidence += Evidence.skipped(code, reason, needs="model")

    firsts = (s for part in _MOST_TELLING if part in by_part for s in by_part[part].sentences[:1])
    sentences = [*sentences, *firsts][:_MOST_SENTENCES]
    answer, step = _answer(quoted(dataset.models[0].name), evidence, options)
    verdict = Verdict("neutral", f"{answer} {step}".rstrip(), sentences, claim=answer)
    result = Report.of(
        evidence,
        command="explain",
        rows=dataset.row_counts,
        verdict=led_by(worst_finding(evidence.findings), verdict),
        notes=notes,
        about=evaluation.about,
    )
    result.add_about(
        response=Response.require(dataset.task).title(dataset.models[0], dataset.columns["target"]),
        remarks={
            part: [sentence for sentence in shown.sentences if sentence not in sentences]
            for part, shown in by_part.items()
        },
    )
    return result


def _parts(options: ExplainOptions) -> set[str]:
    for part in options.only:
        if part not in _PARTS:
            raise InputError(f"--only has no part {quoted(part)}. {suggestion(part, _PARTS)}")
    if "contributions" in options.only and not options.contributions and options.row is None:
        raise InputError("--only contributions needs their rows. Add --contributions or --row.")
    need_model = ("profile", "surface", "refit", "contributions")
    asked = [flag(name) for name in need_model if getattr(options, name)]
    if options.row is not None:
        asked.append("--row")
    asked += [f"--only {part}" for part in options.only if part not in _NEED_NO_MODEL]
    if asked and not named(options.model):
        raise InputError(f"{asked[0]} needs the model itself. Add --model.")
    parts = set(options.only or _PARTS)
    if (
        options.profile
        or options.surface
        or (options.row is not None and "contributions" not in parts)
    ):
        parts.add("profiles")
    return parts


def _lacks_outcomes(table: Table, options: ExplainOptions) -> bool:
    """Whether there is a model to run, but no target is given or can be inferred."""
    if not named(options.model) or options.target is not None or options.labels is not None:
        return False
    table, layout, _ = bind(table, options)
    infer_target(Cells(table, options.drop_missing), layout)
    return "target" not in layout.roles


def _read_without_outcomes(table: Table, options: ExplainOptions) -> Dataset:
    asked = [f"--only {part}" for part in options.only if part in _NEED_OUTCOMES]
    if options.refit:
        asked.append("--refit")
    if asked:
        raise InputError(f"{asked[0]} needs the outcomes. Add --target.")
    announce("Reading the data")
    dataset = load_and_run(table, options, unlabelled=True)
    return replace(dataset, columns=dataset.columns | {"target": "outcome"})


def _evaluation(dataset: Dataset, options: ExplainOptions) -> Evaluation:
    """The model on the metric that explanations are measured in, if there are outcomes."""
    Response.require(dataset.task)
    if len(dataset.models) > 1:
        names = [model.name for model in dataset.models]
        raise InputError(f"explain takes one model, but was given {some(names)}. Choose one.")
    if not dataset.features.width:
        raise InputError("There are no features to explain the model by. Add their columns.")
    metrics = choose_metrics(dataset, options)[: None if options.metric else 1]
    if not metrics[0].directed:
        raise InputError(
            f"Neither more nor less {metrics[0].name} is better. Put --metric mae first."
        )
    design, estimates = design_for(dataset, options.seed), estimate_table()
    if dataset.labelled.all():
        estimates = survey(dataset, design, Request(metrics))
    return Evaluation(dataset, design, metrics, estimates, options)


def _by_running(
    evaluation: Evaluation, probe: Probe, options: ExplainOptions, parts: set[str]
) -> dict[str, Evidence]:
    """The parts that run the model on varied inputs, or look inside it."""
    check_choices(options, probe)
    announce("Examining the features")
    by_part, ranked = contributions(evaluation.dataset, probe, options), []
    if options.refit:
        by_part["refit"] = refitted(evaluation, probe, options.threshold)
    if "importance" in parts:
        shuffled = importance(evaluation, probe, options.sample, options.most_features)
        by_part["importance"] = shuffled + internals.built_in_importances(probe)
        ranked = IMPORTANCE.read(shuffled).filter(together=False)["feature"].to_list()
    elif probe.inputs.width > MOST_FEATURES and parts & {"profiles", "robustness"}:
        ranked = by_sensitivity(probe)
    if "coefficients" in parts:
        by_part["coefficients"] = internals.coefficients(probe)
    if "profiles" in parts:
        by_part["profiles"] = effects(evaluation, probe, ranked, options)
    if "robustness" in parts:
        by_part["robustness"] = robustness(evaluation, probe, ranked, options.noise)
    return by_part


def _by_learning(
    evaluation: Evaluation, probe: Probe | None, parts: set[str]
) -> dict[str, Evidence]:
    """The surrogate sees what the model sees. The error model also sees what it does not."""
    usable = evaluation.once(binned_features).usable
    leaks = evaluation.once(leaking_columns) if evaluation.dataset.labelled.all() else {}
    honest = [feature for name, feature in usable.items() if name not in leaks]
    inputs = [usable[name] for name in probe.inputs.columns if name in usable] if probe else honest
    holdout, by_part = Holdout.of(evaluation), {}
    if "surrogate" in parts and holdout and inputs and not internals.is_linear(probe):
        announce("Fitting a surrogate")
        by_part["surrogate"] = surrogate(holdout, inputs)
    if "errors" in parts and holdout and honest:
        announce("Predicting the errors")
        by_part["errors"] = predict_errors(evaluation, holdout, honest, internals.is_trees(probe))
    elif "errors" in parts:
        reason = "too little data" if honest else "there are no usable features"
        by_part["errors"] = Evidence.skipped(MISSED, reason)
    return by_part


def _answer(name: str, evidence: Evidence, options: ExplainOptions) -> tuple[str, str]:
    """What drives the model, as far as that was measured, and what to do next."""
    if (table := IMPORTANCE.get(evidence)) is not None and options.row is None:
        alone, value = table.filter(together=False), pl.col("value")
        top = alone.filter(pl.col("low").fill_null(value) > 0, value >= value.max() / 10)
        if top.is_empty():
            return (
                f"No single feature is shown to help {name}.",
                "Check that it beats its baseline.",
            )
        drivers = some(top["feature"][:3])
        return f"{name} relies most on {drivers}.", "Watch that data in production."
    for declared, column, words in _DRIVERS:
        chosen = declared is PROFILES and options.profile  # by the user, and not for their effect
        if len(names := declared.read(evidence)[column]) and not chosen:
            return words.format(name, quoted(names[0])), ""
    unmeasured = f"What {name} relies on was not measured"
    if not named(options.model):
        return f"{unmeasured}, as there are only its predictions.", f"Add {mention('model')}."
    return f"{unmeasured}.", f"For that, give the outcomes and leave out {mention('only')}."
