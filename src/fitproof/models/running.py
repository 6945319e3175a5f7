"""The --model option: load a data set, and fill in the predictions by running the models."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.labels import coder
from fitproof.data.load import load
from fitproof.data.parsing.labels import natural
from fitproof.data.roles import Roles
from fitproof.data.roles.binding import as_table
from fitproof.data.roles.naming import numbered
from fitproof.data.roles.resolution import Predictions
from fitproof.data.synthetic import set_aside
from fitproof.data.table import Table
from fitproof.errors import InputError
from fitproof.models.adapter import Adapter
from fitproof.models.frames import FrameKind, with_levels
from fitproof.models.opening import is_model, open_model
from fitproof.models.outputs import predict, unknown_classes
from fitproof.options import Source, option
from fitproof.progress import announce
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, quoted, some

AnyRoles = TypeVar("AnyRoles", bound=Roles)


@dataclass(kw_only=True)
class Running(Roles):
    """Running a model"""

    model: Any = option(
        "a model to run: module:name, file.py:name, or a .joblib, .pkl, .skops or .onnx file "
        "(a pickle runs code); repeat for several",
        metavar="MODEL",
        repeat=True,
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
        polars = isinstance(getattr(self, "data", None), pl.DataFrame | pl.LazyFrame)
        frame: FrameKind = "polars" if polars else "pandas"
        return open_model(given, name, flag, frame)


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
    if not options.classes:
        dataset = replace(dataset, task=replace(dataset.task, ordered=False))
    dataset = with_inputs(dataset, table, everyone)
    return set_aside(_with_predictions(dataset, options, like), table)


def with_inputs(dataset: Dataset, table: Table, predictors: list[Adapter]) -> Dataset:
    """The data set with every model's inputs among its features, whatever other role they have."""
    added: dict[str, pl.Series] = {}
    notes = []
    for predictor in predictors:
        asker = f"{quoted(predictor.name)} needs its inputs from {table.name}"
        if not predictor.inputs and not predictor.columns:
            predictor.columns = tuple(dataset.features.columns)
            notes.append(
                f"{quoted(predictor.name)} does not name its inputs, so it was given "
                f"{some(predictor.columns)}, in that order (--features)."
            )
        predictor.columns = predictor.columns or tuple(
            table.find(name, asker) for name in predictor.reads
        )
        if (target := dataset.columns["target"]) in predictor.columns:
            raise InputError(
                f"{quoted(predictor.name)} takes the outcome, {quoted(target)}, as an input. "
                "Train it without that column, or check --target."
            )
        for name, column in zip(
            predictor.reads or predictor.columns, predictor.columns, strict=True
        ):
            values = _input(table, table.find(column, asker), name, predictor).alias(column)
            added[column] = values if dataset.position is None else values.gather(dataset.position)
    features = pl.DataFrame(dataset.features.to_dict() | added)
    return replace(dataset, features=features, notes=(*dataset.notes, *notes))


def _input(table: Table, column: str, name: str, predictor: Adapter) -> pl.Series:
    """A column in the type that the model learnt it in."""
    values = table.feature(column)
    if name in predictor.text and values.dtype not in (pl.String, pl.Enum, pl.Categorical):
        values = table.keys(column).set(values.is_null(), None)
    return with_levels(values) if name in predictor.categorical else values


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


def _with_predictions(dataset: Dataset, options: Running, like: Dataset | None) -> Dataset:
    earlier = {model.name: model for model in like.models + like.baselines} if like else {}
    taken = {model.name for model in dataset.models + dataset.baselines}
    notes = list(dataset.notes)

    def run(predictor: Adapter) -> Model:
        predictor.name = next(name for name in numbered(predictor.name) if name not in taken)
        taken.add(predictor.name)
        announce(f"Running {predictor.name}")
        model, said = predict(dataset, predictor, options.threshold, earlier.get(predictor.name))
        notes.extend(said)
        return model

    return replace(
        dataset,
        models=(*map(run, options.predictors), *dataset.models),
        baselines=(*map(run, options.baseline_predictors), *dataset.baselines),
        notes=tuple(dict.fromkeys(notes)),
        caveats=dataset.caveats + Evidence(findings=list(_unknown(dataset, options.predictors))),
    )


def _unknown(dataset: Dataset, predictors: list[Adapter]) -> Iterator[Finding]:
    for predictor in predictors:
        labels = unknown_classes(predictor, dataset.task)
        if rows := int(np.isin(dataset.target, [*map(dataset.task.classes.index, labels)]).sum()):
            yield Finding(
                "unknown-class",
                "warning",
                f"{quoted(predictor.name)} was trained without {some(labels, 'or')}, so it gets "
                f"all {counted(rows, 'such row')} wrong.",
                "Train it on every class. If that is a misspelt label, correct it.",
                [predictor.name],
                evidence={"classes": labels, "rows": rows},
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
