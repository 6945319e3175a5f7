"""The --model option: load a data set, and fill in the predictions by running the models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, TypeVar

import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.labels import coder
from fitproof.data.load import load
from fitproof.data.roles import Roles
from fitproof.data.roles.naming import numbered
from fitproof.data.roles.resolution import Predictions, resolve
from fitproof.data.synthetic import set_aside
from fitproof.data.task import Task, claimant
from fitproof.errors import InputError
from fitproof.io.parsing.labels import natural
from fitproof.io.table import Table, read_table
from fitproof.models.abilities import CaseTraining, Modelling
from fitproof.models.adapter import Adapter, Inputs
from fitproof.models.frames import take_rows
from fitproof.models.inputs import count_unknown
from fitproof.models.opening import Framing, is_model, open_model
from fitproof.options import Given, ModelSource, Names, Source, mention, option
from fitproof.progress import announce
from fitproof.results.phrases import counted, listing, percent, quoted, some
from fitproof.stats.arrays import sample_rows

_MOST_UNKNOWN, _FEW_ROWS = 0.2, 10  # of an input's rows, that a model may not know
_TRACED_ROWS = 2_000

AnyRoles = TypeVar("AnyRoles", bound=Roles)


@dataclass(frozen=True, kw_only=True)
class Running(Roles, Framing):
    """Running a model"""

    model: Given[ModelSource | Sequence[ModelSource] | Mapping[str, ModelSource]] = option(
        "a model to run: module:name, file.py:name, a .joblib, .pkl, .skops or .onnx file "
        "(a pickle runs code), a booster's own file, or an MLflow folder or URI; repeatable",
        metavar="MODEL",
        repeat=True,
    )
    allow_unknown: Names = option(
        "inputs of the model in which many values are rightly new to it",
        (),
        metavar="A,B",
        commas=True,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelRun(Model):
    """Predictions that were made by running a model, together with that model."""

    predictor: Adapter


def has_models(options: Roles) -> bool:
    """Whether the options name a model to run, as a candidate or as a baseline."""
    return isinstance(options, Running) and bool(named(options.model) or baseline_models(options))


def predictors_of(models: Sequence[Model]) -> list[Adapter]:
    """The models that were run to get any of these predictions."""
    return [model.predictor for model in models if isinstance(model, ModelRun)]


def input_columns(models: Sequence[Model]) -> list[str]:
    """The columns that were read to get any of these predictions."""
    return [column for predictor in predictors_of(models) for column in predictor.columns]


def without_predictors(dataset: Dataset) -> Dataset:
    """The data set without the models that were run on it, which cannot be stored."""
    return _as_runs(dataset, [])


def load_and_run(
    source: Source | None,
    options: Roles,
    *,
    features: bool = True,
    predictions: Predictions = "required",
    unlabelled: bool = False,
    like: Dataset | None = None,
) -> Dataset:
    """`load`, run any models among the options, and set synthetic rows aside.

    The models' inputs are among the features. Models that were run on the data set that this one
    is `like` are not loaded again.
    """
    table = None if source is None else read_table(source, options)
    read = partial(load, table, unlabelled=unlabelled, like=like)
    if not (isinstance(options, Running) and has_models(options)):
        return set_aside(read(options, features=features, predictions=predictions), table)
    candidates, rivals = _predictors(options, like)
    if table is None:
        raise InputError("There is no data for the model. Give a file or a frame of its inputs.")
    everyone, roles = candidates + rivals, without_models(options)
    kind = claimant(table, roles) if like is None else type(like.task)
    if kind and kind.case_role:
        scored, roles = _with_row_scores(table, kind, roles, candidates, rivals, like)
        dataset = load(scored, roles, features=features, unlabelled=unlabelled, like=like)
        return set_aside(_as_runs(dataset, everyone), table)
    if like is None:
        roles = _told_by(everyone[0], roles, table, unlabelled)
    stored = any(getattr(options, r) is not None for r in ("prediction", "score", "class_scores"))
    dataset = read(
        roles,
        features=features or not all(predictor.inputs for predictor in everyone),
        predictions=predictions if stored or not candidates else "none",
    )
    dataset = _with_predictions(dataset, table, candidates, rivals, options, like)
    return set_aside(dataset, table)


def _predictors(options: Running, like: Dataset | None) -> tuple[list[Adapter], list[Adapter]]:
    """The candidates and the baselines that are to be run."""
    if like is not None and predictors_of(like.models + like.baselines):
        return predictors_of(like.models), predictors_of(like.baselines)
    announce("Loading the model")
    models, baselines = named(options.model), baseline_models(options)
    candidates = [open_model(given, name, "--model", options.frame) for name, given in models]
    rivals = [open_model(given, name, "--baseline", options.frame) for name, given in baselines]
    for predictor in candidates + rivals:
        predictor.order = tuple(map(str, options.classes or ()))
    return candidates, rivals


def _with_row_scores(
    table: Table,
    kind: type[Task],
    roles: Running,
    candidates: list[Adapter],
    rivals: list[Adapter],
    like: Dataset | None,
) -> tuple[Table, Running]:
    """Where a case is several rows, each model's scores as a column, and the roles that name it.

    A function may need the rows' keys too, so it gets all the columns but the outcome.
    """
    training = CaseTraining.require(kind())
    layout = resolve(table, roles, "none", False, False, kind)[1] if like is None else like.layout
    target, scores, notes = layout.roles["target"], dict[str, Any](), list[str]()
    unseen = {target, *layout.ignore, *layout.outputs}
    for predictor in candidates + rivals:
        seen = [column for column in table.columns if column not in unseen]
        features = layout.features or (layout.free(seen) if predictor.width else seen)
        given = _read_inputs(predictor, table, features, target, roles, like is None, notes)
        if like is None or predictor.name not in layout.outputs:
            free = (n for n in numbered(predictor.name) if not (n in scores or table.has(n)))
            predictor.name = next(free)
        announce(f"Running {predictor.name}")
        scores[predictor.name] = training.scores(predictor.scores(given.frame), predictor)
    table = table.with_columns(scores)
    table.notes += notes
    score, baseline = (
        [*(predictor.name for predictor in run), *(given for _, given in named(stored))] or None
        for run, stored in ((candidates, roles.score), (rivals, roles.baseline))
    )
    return table, replace(roles, score=score, baseline=baseline)


def _as_runs(dataset: Dataset, predictors: list[Adapter]) -> Dataset:
    """The data set with each of these, and no others, beside the predictions of its name."""
    by_name = {predictor.name: predictor for predictor in predictors}

    def run(model: Model) -> Model:
        plain = {field.name: getattr(model, field.name) for field in fields(Model)}
        predictor = by_name.get(model.name)
        return ModelRun(**plain, predictor=predictor) if predictor else Model(**plain)

    models, baselines = map(run, dataset.models), map(run, dataset.baselines)
    return replace(dataset, models=tuple(models), baselines=tuple(baselines))


def _read_inputs(
    predictor: Adapter,
    table: Table,
    features: Sequence[str],
    target: str,
    options: Running,
    first: bool,
    notes: list[str],
) -> Inputs:
    """A model's inputs, which are the `features` unless it names them. This adds to the `notes`.

    After the `first` data set, values that are new to a model are drift, and stop nothing.
    """
    if first or not predictor.columns:
        predictor.bind(table, features)
        if not predictor.inputs:
            notes.append(
                f"{quoted(predictor.name)} does not name its inputs, so it was given "
                f"{some(predictor.columns)}, in that order ({mention('features')})."
            )
    if target in predictor.columns:
        raise InputError(
            f"{quoted(predictor.name)} takes the outcome, {quoted(target)}, as an input. "
            "Train it without that column, or check --target."
        )
    given = predictor.read(table)
    if first:
        _refuse_unknown(predictor, given, table, options)
    notes += [
        f"{quoted(predictor.name)} never saw the {quoted(column)} of {counted(rows, 'row')} "
        f"in {table.name}."
        for column, rows in given.unknown.items()
        if rows and predictor.learnt[column].direct
    ]
    return given


def _refuse_unknown(predictor: Adapter, given: Inputs, table: Table, options: Running) -> None:
    """Refuse an input with many new values, which usually mean another spelling or type."""
    allowed = {table.find(column, "--allow-unknown") for column in options.allow_unknown}
    for column, rows in given.unknown.items():
        learnt, share = predictor.learnt[column], rows / len(table)
        if rows and learnt.reaching:  # what counts is the value that reaches the encoder
            sample = take_rows(given.frame, sample_rows(len(table), _TRACED_ROWS))
            share = count_unknown(predictor.answer(learnt.reaching, sample), learnt) / len(sample)
        many = share == 1 or share > max(_MOST_UNKNOWN, _FEW_ROWS / len(table))
        if many and column not in allowed:
            types = sorted({type(v).__name__.rstrip("_") for v in learnt.levels})
            gaps = f", with {learnt.gaps[0]} for an empty cell" if learnt.gaps else ""
            raise InputError(
                f"{quoted(predictor.name)} does not know the value of {quoted(column)} in "
                f"{percent(share)} of the rows of {table.name}. It learnt values of "
                f"type {listing(types)}{gaps}. Give them the spelling and type that they had in "
                f"training or, if they really are new, pass --allow-unknown {quoted(column)}."
            )


def without_models(options: AnyRoles) -> AnyRoles:
    """The roles with only those baselines that are columns, values or files of them."""
    if not baseline_models(options):
        return options
    rest = [given for _, given in named(options.baseline) if not is_model(given)]
    return replace(options, baseline=rest or None)


def baseline_models(options: Roles) -> list[tuple[str | None, Any]]:
    """The baselines that are models, each with the name that it was given, if any."""
    given = options.baseline
    if isinstance(given, list | tuple) and len(given) > 20:  # one baseline's values
        return []
    return [(name, baseline) for name, baseline in named(given) if is_model(baseline)]


def task_of_numbers(roles: Roles) -> str:
    """The kind of task of a model that is known to predict numbers."""
    return roles.task or ("regression" if roles.series is None else "forecast")


def _told_by(predictor: Adapter, roles: Running, table: Table, unlabelled: bool) -> Running:
    """The roles, with what the model knows about the task where the user has not said."""
    if kind := claimant(table, roles):
        Modelling.require(kind())
    if roles.classes or (kind and not (unlabelled and kind.categorical)):
        return roles
    if unlabelled and not (predictor.classes or predictor.regressor):
        return _told_by_outputs(predictor, roles, table)
    if predictor.regressor and roles.positive is None and roles.threshold is None:
        return replace(roles, task=task_of_numbers(roles))
    if len(predictor.classes) <= 2 and roles.positive is None and not unlabelled:
        return roles
    labels: Sequence[str] = ()
    if isinstance(roles.target, str):
        labels = table.categories(table.find(str(roles.target), "--target")).labels
    code = coder(predictor.classes)
    new = [label for label in labels if code(label) < 0]
    if labels and len(new) == len(labels):
        return roles
    # New labels are classes only beside all of its own: it may number them from 0.
    extended = len(labels) - len(new) >= len(predictor.classes) > 2
    classes = [*predictor.classes, *(new if extended else ())]
    return _with_classes(roles, sorted(classes, key=natural))


def _with_classes(roles: Running, classes: Iterable[Any]) -> Running:
    """The roles with a model's classes, as a set, since their order ranks nothing."""
    return replace(roles, classes=dict.fromkeys(classes).keys())


def _told_by_outputs(predictor: Adapter, roles: Running, table: Table) -> Running:
    """The roles without outcomes, where a function predicts numbers unless it is seen not to."""
    numbers = replace(roles, task="regression", positive=None, threshold=None)
    features = load(table, numbers, predictions="none", unlabelled=True).features.columns
    values = predictor.scores(predictor.meet(table, features).frame)
    if values.ndim == 2:
        return _with_classes(roles, predictor.classes or range(values.shape[1]))
    if values.dtype.kind not in "fiu":
        return _with_classes(roles, sorted(set(map(str, values.tolist()))))
    return replace(roles, task=task_of_numbers(roles))


def _with_predictions(
    dataset: Dataset,
    table: Table,
    candidates: list[Adapter],
    rivals: list[Adapter],
    options: Running,
    like: Dataset | None,
) -> Dataset:
    """The data set with each model's predictions, and with its inputs among the features."""
    earlier = {} if like is None else {model.name: model for model in like.models + like.baselines}
    taken = {model.name for model in dataset.models + dataset.baselines}
    modelling, features = Modelling.require(dataset.task), dataset.features.to_dict()
    runs, notes, target = [], list(dataset.notes), dataset.columns["target"]
    for predictor in candidates + rivals:
        predictor.name = next(name for name in numbered(predictor.name) if name not in taken)
        taken.add(predictor.name)
        texts = dataset.layout.texts if predictor.takes_texts and not options.features else ()
        columns = texts or dataset.features.columns
        given = _read_inputs(predictor, table, columns, target, options, like is None, notes)
        features |= take_rows(pl.DataFrame(given.features), dataset.position).to_dict()
        announce(f"Running {predictor.name}")
        frame, before = take_rows(given.frame, dataset.position), earlier.get(predictor.name)
        model, defaults = modelling.predict(frame, predictor, options.threshold, before)
        runs.append(ModelRun(**vars(model), predictor=predictor))
        notes += defaults
    caveats = (modelling.caveats(dataset, predictor) for predictor in candidates)
    return replace(
        dataset,
        features=pl.DataFrame(features),
        models=(*runs[: len(candidates)], *dataset.models),
        baselines=(*runs[len(candidates) :], *dataset.baselines),
        notes=tuple(dict.fromkeys(notes)),
        caveats=sum(caveats, dataset.caveats),
    )


def named(value: Any) -> list[tuple[str | None, Any]]:
    """One thing, a list or a dict of them, as pairs of a name, if there is one, and the thing."""
    if isinstance(value, Mapping):
        return [(str(name), given) for name, given in value.items()]
    items = value if isinstance(value, list | tuple) else [value]
    return [(None, given) for given in items if given is not None]
