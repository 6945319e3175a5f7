"""The data to learn from, and which of its columns each model is allowed."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from fitproof.analyses.features import bin_features
from fitproof.analyses.leaks import find_leaks
from fitproof.data.dataset import Dataset
from fitproof.data.export import table_format
from fitproof.data.load import load
from fitproof.data.roles import Roles
from fitproof.data.roles.binding import as_table
from fitproof.data.roles.naming import numbered
from fitproof.data.synthetic import set_aside
from fitproof.data.table import Table
from fitproof.engine.scoring import Scoring
from fitproof.errors import InputError
from fitproof.models import learners
from fitproof.models.frames import is_text
from fitproof.models.learners import EstimatorLearner, Learner, LinearLearner
from fitproof.models.linear import LINEAR
from fitproof.models.opening import name_of
from fitproof.models.running import baseline_models, named, without_models
from fitproof.options import Source, argument, option
from fitproof.progress import announce
from fitproof.results.findings import Finding
from fitproof.results.phrases import quoted, some
from fitproof.stats.arrays import is_whole


@dataclass(kw_only=True)
class Learning(Roles, Scoring):
    """Training a model"""

    data: Source = argument("a file, folder or glob of features and outcomes")
    model: Any = option(
        "an estimator to train, or a function that makes one: module:name, file.py:name, or a "
        ".joblib, .pkl or .skops file (a pickle runs code); repeat to compare several",
        metavar="MODEL",
        repeat=True,
    )
    jobs: int | None = option(
        "how many folds to fit at once (default: one a core, if fitting is slow)",
        metavar="N",
        between=(1, 1024),
    )
    out_of_fold: str | None = option(
        "write each row's held-out predictions to a .csv or .parquet file",
        metavar="PATH",
        writes=True,
    )


@dataclass(frozen=True, eq=False)
class Setup:
    """`rivals` are trained as the `models` are, and stand among the baselines."""

    table: Table
    dataset: Dataset
    models: list[Learner]
    rivals: list[Learner]
    simple: LinearLearner | None
    withheld: list[Finding]

    @property
    def learners(self) -> list[Learner]:
        return [*self.models, *self.rivals, *filter(None, [self.simple])]


def prepare(options: Learning, simple: bool) -> Setup:
    if options.data is None or not named(options.model):
        raise InputError("Give the data, and --model with an estimator to train on it.")
    if options.out_of_fold:
        table_format(options.out_of_fold)
    announce("Loading the model")
    rivals = baseline_models(options)
    everyone = [(*item, "--model") for item in named(options.model)]
    everyone += [(*item, "--baseline") for item in rivals]
    opened = [learners.open_estimator(given, options.seed, flag) for _, given, flag in everyone]

    announce("Reading the data")
    table = as_table(options.data, options)
    roles = without_models(options)
    loaded = load(table, _with_task(roles, opened[0][0], table), predictions="none")
    dataset = replace(set_aside(loaded, table), padded=None)
    asked = [_asked(options, dataset, *each) for each in opened]
    dataset, allowed, withheld = _screened(dataset, table, options, asked)

    taken, made = {LINEAR, *(model.name for model in dataset.baselines)}, []
    for (name, given, _), (estimator, fitted_on), own in zip(everyone, opened, asked, strict=True):
        name = next(free for free in numbered(name or name_of(given)) if free not in taken)
        taken.add(name)
        columns = own if options.features or fitted_on else [*dict.fromkeys([*allowed, *own])]
        labels = learners.class_labels(estimator, dataset.task.classes)
        made.append(EstimatorLearner(name, estimator, tuple(columns), labels, options.threshold))
    dataset = replace(dataset, notes=(*dataset.notes, *(_note(dataset, each) for each in made)))
    linear = LinearLearner(made[0].columns, options.threshold) if simple else None
    count = len(made) - len(rivals)
    return Setup(table, dataset, [*made[:count]], [*made[count:]], linear, withheld)


def _with_task(roles: Learning, estimator: Any, table: Table) -> Learning:
    """An estimator knows whether it predicts classes, which whole numbers do not say."""
    from sklearn.base import is_classifier, is_regressor

    if roles.task or not hasattr(estimator, "__sklearn_tags__"):
        return roles
    column = table.find(roles.target, "--target") if isinstance(roles.target, str) else None
    values = table.feature(column).drop_nulls() if column else pl.Series()
    if is_regressor(estimator):
        if (
            is_text(values)
            and values.cast(pl.String).cast(pl.Float64, strict=False).is_null().all()
        ):
            raise InputError(
                f"--model is a regressor, but {quoted(column)} holds classes. Give a classifier."
            )
        return replace(roles, task="regression")
    if is_classifier(estimator) and roles.positive is None and values.n_unique() > 2:
        if values.dtype.is_float() and not is_whole(values.to_numpy()):
            raise InputError(
                f"--model is a classifier, but {quoted(column)} holds fractions. Give a regressor."
            )
        if values.dtype.is_integer():
            return replace(roles, task="multiclass")
    return roles


def _asked(options: Learning, data: Dataset, estimator: Any, fitted_on: Any) -> list[str]:
    """The columns that the user or the model names, which it gets whatever they are."""
    if options.features:
        return data.features.columns
    return list(fitted_on or learners.named_columns(estimator))


def _screened(
    dataset: Dataset, table: Table, options: Learning, asked: list[list[str]]
) -> tuple[Dataset, list[str], list[Finding]]:
    """Ids and leaks stay out of the features, unless they were asked for by name."""
    wanted = list(dict.fromkeys(column for own in asked for column in own))
    features = dataset.features.to_dict()
    for column in wanted:
        found = table.find(column, "The model's inputs")
        if found == dataset.columns["target"] or found in dataset.layout.ignore:
            why = "is the outcome" if found == dataset.columns["target"] else "is in --ignore"
            raise InputError(f"The model takes {quoted(column)}, which {why}. Use --features.")
        values = table.feature(found).alias(column)
        features[column] = values if dataset.position is None else values[dataset.position]
    binned = bin_features(dataset, options.seed)
    useless = [c for c, fault in binned.left_out.items() if fault != "constant" and c not in wanted]
    found_leaks = find_leaks(dataset, binned).items()
    leaks = {c: leak for c, leak in found_leaks if leak.certain and c not in wanted}
    allowed = [c for c in dataset.features.columns if c not in useless and c not in leaks]
    if not (allowed or all(asked)):
        held = f" {some([*useless, *leaks])} look like ids or leaks." * bool(useless or leaks)
        raise InputError(f"There is no feature to learn from.{held} Name some with --features.")
    note = f"Left {some(useless)} out of the features: an id, or unusable (--features)."
    findings = [
        Finding(
            "leakage",
            "warning",
            f"{quoted(column)} gives {quoted(dataset.columns['target'])} away on its own, so the "
            "models were trained without it.",
            "Pass it to --ignore. If it really is known in time, name it in --features.",
            [column],
            evidence={"form": leak.form, "strength": leak.strength, "used_by": []},
        )
        for column, leak in leaks.items()
    ]
    kept = pl.DataFrame({c: values for c, values in features.items() if c in (*allowed, *wanted)})
    notes = (*dataset.notes, *[note] * bool(useless))
    return replace(dataset, features=kept, notes=notes), allowed, findings


def _note(dataset: Dataset, learner: EstimatorLearner) -> str:
    weights = ""
    if dataset.mass is not None:
        takes = learners.weight_keyword(learner.estimator)
        weights = (
            ", with the weights" if takes else "; it takes no weights, so only scores use them"
        )
    return f"{quoted(learner.name)} was trained on {some(learner.columns)}{weights}."
