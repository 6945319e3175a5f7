"""The data to learn from, and which of its columns each model is allowed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.load import load
from fitproof.data.roles import Roles
from fitproof.data.roles.naming import numbered
from fitproof.data.synthetic import set_aside
from fitproof.data.task import claimant
from fitproof.engine.diagnostics import Tuning
from fitproof.engine.features import bin_features
from fitproof.engine.scoring import Scoring
from fitproof.errors import InputError
from fitproof.evaluation.checks.linear import AgainstLinear
from fitproof.evaluation.leaks import Leak, find_leaks
from fitproof.io.export import table_format
from fitproof.io.table import Table, read_table
from fitproof.models import learners, unfitted
from fitproof.models.abilities import CaseTraining, Learner, Modelling
from fitproof.models.estimators import takes_texts
from fitproof.models.frames import is_text, take_rows
from fitproof.models.learners import EstimatorLearner, FunctionLearner, LinearLearner
from fitproof.models.linear import LINEAR
from fitproof.models.opening import Framing, name_of
from fitproof.models.running import baseline_models, named, task_of_numbers, without_models
from fitproof.options import (
    OMITTED,
    Given,
    ModelSource,
    PathOption,
    Source,
    flag,
    mention,
    option,
    positional,
)
from fitproof.progress import announce
from fitproof.project.command import Output
from fitproof.results.findings import Evidence, Finding
from fitproof.results.notes import notes_without
from fitproof.results.phrases import quoted, some
from fitproof.stats.arrays import is_whole
from fitproof.stats.rows import Array
from fitproof.tasks.options import TaskOptions

Asked: TypeAlias = tuple[list[str], bool]
"""The columns that the user or a model names, and whether it takes no others."""


@dataclass(frozen=True, kw_only=True)
class Learning(Roles, Scoring, Framing, TaskOptions, AgainstLinear, Tuning, Output):
    """Training a model"""

    data: Given[Source] = field(
        default=OMITTED,
        kw_only=False,
        metadata=positional("a file, folder or glob of features and outcomes"),
    )
    model: Given[ModelSource | Sequence[ModelSource] | Mapping[str, ModelSource]] = option(
        "an estimator to train, a function that makes one, or a function fit(rows) that returns a "
        "model: module:name, file.py:name, or a .joblib, .pkl or .skops file (a pickle runs code); "
        "repeat to compare several",
        metavar="MODEL",
        repeat=True,
    )
    jobs: int | None = option(
        "how many folds to fit at once (default: one a core, if fitting is slow)",
        metavar="N",
        between=(1, 1024),
    )
    out_of_fold: PathOption = option(
        "write each row's held-out predictions to a .csv or .parquet file",
        metavar="PATH",
        writes=True,
    )


@dataclass(frozen=True, eq=False)
class Setup:
    """`rivals` are trained as the `models` are, and stand among the baselines."""

    options: Learning
    table: Table
    dataset: Dataset
    models: list[Learner]
    rivals: list[Learner]
    simple: LinearLearner | None
    screening: Evidence  # of the features that the models would get by default

    @cached_property
    def units(self) -> Array | None:
        """The units numbered in their natural order, so that a splitter deals them as the raw."""
        if self.dataset.unit is None:
            return None
        values = self.table.feature(self.dataset.columns["unit"]).to_frame("value")
        rows = take_rows(values, self.dataset.position).with_columns(unit=self.dataset.unit)
        order = pl.struct(pl.col("value").first().over("unit"), "unit").rank("dense")
        return rows.select(order).to_series().to_numpy()

    @property
    def learners(self) -> list[Learner]:
        return [*self.models, *self.rivals, *filter(None, [self.simple])]


def prepare(options: Learning) -> Setup:
    if options.data is None or not named(options.model):
        raise InputError("Give the data, and --model with an estimator to train on it.")
    if options.out_of_fold:
        table_format(options.out_of_fold)
    announce("Loading the model")
    rivals = baseline_models(options)
    everyone = [(*item, "--model") for item in named(options.model)]
    everyone += [(*item, "--baseline") for item in rivals]
    opened = [learners.open_estimator(given, options.seed, role) for _, given, role in everyone]

    announce("Reading the data")
    table = read_table(options.data, options)
    roles = without_models(options)
    loaded = load(table, _with_task(roles, opened[0][0], table), predictions="none")
    cases = replace(set_aside(loaded, table), padded=None)
    dataset = _rows_to_learn(cases, table, options)
    asked = [_asked(options, dataset, *each) for each in opened]
    dataset, allowed, screening = _screened(dataset, table, options, asked)

    taken, made = {LINEAR, *(model.name for model in dataset.baselines)}, []
    for (name, given, _), (estimator, _), (names, only) in zip(
        everyone, opened, asked, strict=True
    ):
        name = next(free for free in numbered(name or name_of(given)) if free not in taken)
        taken.add(name)
        columns = tuple(dict.fromkeys(names if only else [*allowed, *names]))
        made.append(
            _learner(name, estimator, columns, dataset, table, options).reading(table, dataset)
        )
    dataset = replace(dataset, notes=(*dataset.notes, *(_note(dataset, each) for each in made)))
    linear = None
    if training := CaseTraining.of(cases.task):
        made = [training.learner(each, dataset, table) for each in made]
        dataset = replace(cases, notes=tuple(notes_without(dataset.notes, "varying")))
    elif not options.no_linear_baseline:
        linear = LinearLearner(made[0].columns, options.threshold).reading(table, dataset)
    count = len(made) - len(rivals)
    return Setup(options, table, dataset, [*made[:count]], [*made[count:]], linear, screening)


def _rows_to_learn(cases: Dataset, table: Table, options: Learning) -> Dataset:
    """The cases themselves, unless each is made of several rows."""
    if not (training := CaseTraining.of(cases.task)):
        Modelling.require(cases.task)
        return cases
    for name in ("shuffled", "cleaner", "out_of_fold"):
        if getattr(options, name, None) is not None and getattr(options, name) is not False:
            raise InputError(
                f"{flag(name)} does not apply to a {cases.task.kind} task. Leave it out."
            )
    return training.rows(cases, table)


def _learner(
    name: str, model: Any, columns: tuple[str, ...], data: Dataset, table: Table, options: Learning
) -> Learner:
    """A function chooses its own inputs, so it gets every column that was not ruled out."""
    if not learners.is_fit_function(model):
        return EstimatorLearner(name, model, columns, options.threshold, options.frame)
    others = [data.columns["target"], *data.columns.values()]
    others += [part for key in others for part in table.key_columns(key)]
    if not options.features:
        others += [column for column in table.columns if column not in data.layout.ignore]
    order = tuple(map(str, options.classes or ()))
    return FunctionLearner(
        name, model, columns, tuple(others), options.threshold, options.frame, options.seed, order
    )


def _with_task(roles: Learning, estimator: Any, table: Table) -> Learning:
    """The roles, with the task that the estimator is for, since whole numbers do not tell."""
    from sklearn.base import is_classifier, is_regressor

    if claimant(table, roles) or not hasattr(estimator, "__sklearn_tags__"):
        return roles
    column = table.find(roles.target, "--target") if isinstance(roles.target, str) else None
    values = table.feature(column).drop_nulls() if column else pl.Series()
    if is_regressor(estimator):
        if is_text(values) and not values.cast(pl.String).cast(pl.Float64, strict=False).count():
            raise InputError(
                f"--model is a regressor, but {quoted(column)} holds classes. Give a classifier."
            )
        return replace(roles, task=task_of_numbers(roles))
    if is_classifier(estimator) and roles.positive is None and values.n_unique() > 2:
        if values.dtype.is_float() and not is_whole(values.to_numpy()):
            raise InputError(
                f"--model is a classifier, but {quoted(column)} holds fractions. Give a regressor."
            )
        if values.dtype.is_integer():
            return replace(roles, task="multiclass")
    return roles


def _asked(options: Learning, data: Dataset, estimator: Any, fitted_on: Any) -> Asked:
    if learners.is_fit_function(estimator):
        return data.features.columns, True
    if takes_texts(estimator) and data.layout.texts and not options.features:
        return list(data.layout.texts), True
    names, only = unfitted.named_columns(estimator)
    if only and not (options.features and set(names) - set(data.features.columns)):
        return names, True
    if options.features or fitted_on:
        return data.features.columns if options.features else list(fitted_on), True
    return names, False


def _screened(
    dataset: Dataset, table: Table, options: Learning, asked: list[Asked]
) -> tuple[Dataset, list[str], Evidence]:
    """Ids and certain leaks stay out of the features, unless they were asked for by name."""
    wanted = dict.fromkeys(column for names, _ in asked for column in names)
    features = dataset.features.to_dict()
    features |= {c: _input(c, dataset, table, options) for c in wanted if c not in features}
    if all(only for _, only in asked):
        return replace(dataset, features=pl.DataFrame(features)), [], Evidence()
    binned = bin_features(dataset, options.seed)
    # The columns of an embedding are not binned, but can be learnt from.
    numbers = {c for c, values in features.items() if values.dtype.is_numeric()}
    named = {*wanted, *numbers.intersection(dataset.layout.content)}
    useless = [c for c, fault in binned.left_out.items() if fault != "constant" and c not in named]
    suspects = find_leaks(dataset, binned).items()
    leaks = {c: leak for c, leak in suspects if leak.certain and c not in wanted}
    allowed = [c for c in dataset.features.columns if c not in useless and c not in leaks]
    if not (allowed or all(names for names, _ in asked)):
        held = f" {some([*useless, *leaks])} look like ids or leaks." if useless or leaks else ""
        raise InputError(f"There is no feature to learn from.{held} Name some with --features.")
    unnamed = [f for c, f in binned.usable.items() if c not in wanted and c not in leaks]
    evidence = Modelling.require(dataset.task).check_features(unnamed, dataset.target[binned.rows])
    if leaks:
        evidence += Evidence.checked("leakage", (_withheld(dataset, x) for x in leaks.values()))
    kept = {c: values for c, values in features.items() if c not in useless and c not in leaks}
    notes = dataset.notes
    if useless:
        why = f"an id, or unusable ({mention('features')})"
        notes += (f"Left {some(useless)} out of the features: {why}.",)
    return replace(dataset, features=pl.DataFrame(kept), notes=notes), allowed, evidence


def _input(column: str, dataset: Dataset, table: Table, options: Learning) -> pl.Series:
    """A column that a model names, and that is not among the features."""
    source, target = table.find(column, "The model's inputs"), dataset.columns["target"]
    if source == target or source in options.reserved(table):
        why = "is the outcome" if source == target else "is in --ignore"
        raise InputError(f"The model takes {quoted(column)}, which {why}. Use --features.")
    values = table.feature(source).alias(column)
    return values if dataset.position is None else values[dataset.position]


def _withheld(dataset: Dataset, leak: Leak) -> Finding:
    return Finding(
        "leakage",
        "warning",
        f"{quoted(leak.column)} gives {quoted(dataset.columns['target'])} away on its own, so the "
        "models were trained without it.",
        f"Pass it to {mention('ignore')}. If it really is known in time, name it in "
        f"{mention('features')}.",
        [leak.column],
        evidence={"form": leak.form, "strength": leak.strength, "used_by": []},
        headline=f"{quoted(leak.column)} gives the outcome away. Keep it out of real training too.",
    )


def _note(dataset: Dataset, learner: Learner) -> str:
    if not isinstance(learner, EstimatorLearner):
        return f"{quoted(learner.name)} was given each fold's training rows, with their outcomes."
    weights = ""
    if dataset.mass is not None:
        takes = unfitted.fit_keywords(learner.estimator, "sample_weight")
        weights = (
            ", with the weights" if takes else "; it takes no weights, so only scores use them"
        )
    return f"{quoted(learner.name)} was trained on {some(learner.columns)}{weights}."
