"""The --model option: load a data set, and fill in the predictions by running the models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.labels import coder
from fitproof.data.load import load
from fitproof.data.roles import Roles
from fitproof.data.roles.binding import as_table
from fitproof.data.roles.naming import numbered
from fitproof.data.roles.resolution import Predictions
from fitproof.data.synthetic import set_aside
from fitproof.errors import InputError
from fitproof.io.parsing.labels import natural
from fitproof.io.table import Table
from fitproof.models.abilities import Modelling
from fitproof.models.adapter import Adapter, Given
from fitproof.models.frames import Frame, take_rows
from fitproof.models.opening import Framing, is_model, open_model
from fitproof.options import Source, option
from fitproof.progress import announce
from fitproof.results.phrases import counted, listing, percent, quoted, some

_MOST_UNKNOWN, _FEW_ROWS = 0.2, 10  # of an input's rows, that a model may not know

AnyRoles = TypeVar("AnyRoles", bound=Roles)


@dataclass(kw_only=True)
class Running(Roles, Framing):
    """Running a model"""

    model: Any = option(
        "a model to run: module:name, file.py:name, a .joblib, .pkl, .skops or .onnx file "
        "(a pickle runs code), or a booster's own file; repeat for several",
        metavar="MODEL",
        repeat=True,
    )
    allow_unknown: Sequence[str] = option(
        "inputs of the model in which many values are rightly new to it",
        (),
        metavar="A,B",
        commas=True,
    )

    @cached_property
    def predictors(self) -> list[Adapter]:
        """The models, opened once. In Python, a dict names them."""
        return [self._open(name, given, "--model") for name, given in named(self.model)]

    @cached_property
    def baseline_predictors(self) -> list[Adapter]:
        return [self._open(name, given, "--baseline") for name, given in baseline_models(self)]

    def _open(self, name: str | None, given: Any, flag: str) -> Adapter:
        announce("Loading the model")
        predictor = open_model(given, name, flag, self.frame)
        predictor.order = tuple(map(str, self.classes))
        return predictor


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

    def plain(model: Model) -> Model:
        return Model(**{field.name: getattr(model, field.name) for field in fields(Model)})

    models, baselines = map(plain, dataset.models), map(plain, dataset.baselines)
    return replace(dataset, models=tuple(models), baselines=tuple(baselines))


def load_and_run(
    source: Source,
    options: Roles,
    *,
    features: bool = True,
    predictions: Predictions = "required",
    unlabelled: bool = False,
    like: Dataset | None = None,
) -> Dataset:
    """`load`, run any models among the options, and set synthetic rows aside.

    The models' inputs are among the features.
    """
    how: dict[str, Any] = {"unlabelled": unlabelled, "like": like}
    table = None if source is None else as_table(source, options)
    if not (isinstance(options, Running) and (options.predictors or options.baseline_predictors)):
        dataset = load(table, options, features=features, predictions=predictions, **how)
        return set_aside(dataset, table)
    if table is None:
        raise InputError("There is no data for the model. Give a file or a frame of its inputs.")
    everyone = options.predictors + options.baseline_predictors
    stored = any(getattr(options, r) is not None for r in ("prediction", "score", "class_scores"))
    dataset = load(
        table,
        _told_by(everyone[0], without_models(options), table, first=like is None),
        features=features or not all(predictor.inputs for predictor in everyone),
        predictions=predictions if stored or not options.predictors else "none",
        **how,
    )
    if dataset.task.ordered and not options.classes:  # a model's own list of them is no ranking
        dataset = replace(dataset, task=replace(dataset.task, ordered=False))
    dataset, inputs = with_inputs(dataset, table, everyone, options, first=like is None)
    return set_aside(_with_predictions(dataset, options, inputs, like), table)


def with_inputs(
    dataset: Dataset, table: Table, predictors: list[Adapter], options: Running, first: bool = True
) -> tuple[Dataset, dict[Adapter, Frame]]:
    """What each model is given, and the data set with those columns among its features.

    After the `first` data set, values that are new to a model are drift, and stop nothing.
    """
    added: dict[str, pl.Series] = {}
    inputs, notes = {}, []
    for predictor in predictors:
        if first or not predictor.columns:
            predictor.bind(table, dataset.features.columns)
            if not predictor.inputs:
                notes.append(
                    f"{quoted(predictor.name)} does not name its inputs, so it was given "
                    f"{some(predictor.columns)}, in that order (--features)."
                )
        if (target := dataset.columns["target"]) in predictor.columns:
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
        inputs[predictor] = take_rows(given.frame, dataset.position)
        added |= take_rows(pl.DataFrame(given.features), dataset.position).to_dict()
    features = pl.DataFrame(dataset.features.to_dict() | added)
    return replace(dataset, features=features, notes=(*dataset.notes, *notes)), inputs


def _refuse_unknown(predictor: Adapter, given: Given, table: Table, options: Running) -> None:
    """So many new values usually mean another spelling or type, and a score that misleads."""
    allowed = {table.find(column, "--allow-unknown") for column in options.allow_unknown}
    for column, share in predictor.unknown_shares(given).items():
        many = share == 1 or share > max(_MOST_UNKNOWN, _FEW_ROWS / len(table))
        if many and column not in allowed:
            learnt = predictor.learnt[column]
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
    if not _holds_models(options.baseline):
        return options
    rest = [given for _, given in named(options.baseline) if not is_model(given)]
    return replace(options, baseline=rest or None)


def baseline_models(options: Roles) -> list[tuple[str | None, Any]]:
    found = named(options.baseline) if _holds_models(options.baseline) else []
    return [(name, given) for name, given in found if is_model(given)]


def _told_by(predictor: Adapter, options: Roles, table: Table, first: bool) -> Roles:
    """The roles, with what the model knows about the task. Only the `first` data set needs that."""
    told: dict[str, Any] = {}
    if options.task or options.classes or not first:
        return options
    if predictor.regressor and options.positive is None and options.threshold is None:
        told["task"] = "regression"
    elif len(predictor.classes) > 2 or (predictor.classes and options.positive is not None):
        in_table = isinstance(options.target, str)
        labels = table.categories(table.find(options.target, "--target")).labels if in_table else ()
        code = coder(predictor.classes)
        new = [label for label in labels if code(label) < 0]
        if not labels or len(new) < len(labels):
            # New labels are classes only beside all of its own: it may number them from 0.
            extended = len(labels) - len(new) >= len(predictor.classes) > 2
            told["classes"] = sorted([*predictor.classes, *new * extended], key=natural)
    return replace(options, **told)


def _with_predictions(
    dataset: Dataset, options: Running, inputs: dict[Adapter, Frame], like: Dataset | None
) -> Dataset:
    modelling = Modelling.require(dataset.task)
    earlier = {model.name: model for model in like.models + like.baselines} if like else {}
    taken = {model.name for model in dataset.models + dataset.baselines}
    notes = list(dataset.notes)

    def run(predictor: Adapter) -> Model:
        predictor.name = next(name for name in numbered(predictor.name) if name not in taken)
        taken.add(predictor.name)
        announce(f"Running {predictor.name}")
        model, defaults = modelling.predict(
            inputs[predictor], predictor, options.threshold, earlier.get(predictor.name)
        )
        notes.extend(defaults)
        return ModelRun(**vars(model), predictor=predictor)

    models = (*map(run, options.predictors), *dataset.models)
    baselines = (*map(run, options.baseline_predictors), *dataset.baselines)
    caveats = (modelling.caveats(dataset, predictor) for predictor in options.predictors)
    return replace(
        dataset,
        models=models,
        baselines=baselines,
        notes=tuple(dict.fromkeys(notes)),
        caveats=sum(caveats, dataset.caveats),
    )


def named(value: Any) -> list[tuple[str | None, Any]]:
    if isinstance(value, Mapping):
        return [(str(name), given) for name, given in value.items()]
    items = value if isinstance(value, list | tuple) else [value]
    return [(None, given) for given in items if given is not None]


def _holds_models(value: Any) -> bool:
    """A long list is a baseline's values, which need not be looked through."""
    is_long = isinstance(value, list | tuple) and len(value) > 20
    return not is_long and any(is_model(given) for _, given in named(value))
