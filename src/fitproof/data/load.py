"""From a source and the roles to a validated `Dataset`."""

from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from fitproof.data import inference
from fitproof.data.baselines import in_role, join_baseline
from fitproof.data.binding import as_table, bind
from fitproof.data.cells import Cells, some
from fitproof.data.classes import encode, fix_classes, strangers
from fitproof.data.context import Context
from fitproof.data.dataset import Dataset, Model
from fitproof.data.layout import Layout, Outputs
from fitproof.data.naming import classes_named
from fitproof.data.predictions import read_model, require_outputs
from fitproof.data.roles import Roles
from fitproof.data.table import Table
from fitproof.data.tasks import is_regression
from fitproof.errors import InputError
from fitproof.options import Source, flag
from fitproof.results.phrases import quoted
from fitproof.stats.rows import Task

Predictions: TypeAlias = Literal["required", "optional", "none"]


def load(
    source: Source,
    roles: Roles,
    *,
    features: bool = True,
    predictions: Predictions = "required",
    unlabelled: bool = False,
    like: Dataset | None = None,
) -> Dataset:
    """Read, check and encode the data. `source` is None where the roles hold the values.

    With `unlabelled`, outcomes may be empty or their column absent. A second data set takes its
    task, classes and columns from the one that it is `like`.
    """
    if like is None:
        cells, layout = _resolve(source, roles, predictions, unlabelled, features)
    else:
        cells, layout = _follow(source, roles, predictions, unlabelled, like)
    context = Context(cells, layout, roles)
    task = _settle_task(cells, layout, roles, unlabelled, like)
    target = layout.roles["target"]
    regression = task.kind == "regression"
    earlier = {model.name: model for model in like.models + like.baselines} if like else {}

    def read(models: tuple[Outputs, ...]) -> tuple[Model, ...]:
        return tuple(
            read_model(cells, m, task, roles.threshold, earlier.get(m.name)) for m in models
        )

    fields: dict[str, Any] = {
        "target": cells.numbers(target) if regression else encode(cells, target, task),
        "models": read(layout.models),
        "baselines": read(layout.baselines),
        **context.fields(like),
    }
    if features:
        fields["features"] = _features(cells, layout, regression, like)
    if roles.threshold is not None and layout.models and all(m.prediction for m in layout.models):
        cells.notes.append("The labels are those in --prediction, not those of --threshold.")
    return Dataset(
        task=task,
        position=cells.kept,
        name=cells.table.name,
        columns=dict(layout.roles),
        layout=layout,
        notes=tuple(dict.fromkeys([*cells.table.notes, *cells.notes])),
        left_out=cells.left_out,
        **fields,
    )


def _resolve(
    source: Source, roles: Roles, predictions: Predictions, unlabelled: bool, features: bool
) -> tuple[Cells, Layout]:
    """Find the column of every role, given or inferred."""
    table, layout, to_join = bind(source, roles)
    cells = _open(table, layout, roles)
    if "target" not in layout.roles:
        inference.infer_target(cells, layout)
    _ensure_target(cells, layout, unlabelled)
    if predictions == "none":
        layout.ignore += tuple(column for model in layout.models for column in model.columns)
        layout.models = ()
    elif not layout.models:
        inference.infer_models(cells, layout, roles, predictions == "required")
    if "id" not in layout.roles and (features or to_join):
        inference.infer_id(cells, layout)
    if "period" not in layout.roles and not roles.every:
        inference.infer_period(cells, layout)
    if "time" not in layout.roles:
        inference.infer_time(cells, layout, needed=bool(roles.every))
    layout.baselines += tuple(join_baseline(cells, layout, other, roles) for other in to_join)
    _check_clashes(layout)
    return cells, layout


def _follow(
    source: Source, roles: Roles, predictions: Predictions, unlabelled: bool, like: Dataset
) -> tuple[Cells, Layout]:
    """Find the first data set's columns in a second one."""
    table, first = as_table(source, roles), like.layout

    def find(column: str) -> str:
        return table.find(column, f"{table.name} should have the columns of {like.name}")

    def present(models: tuple[Outputs, ...], required: bool) -> tuple[Outputs, ...]:
        return tuple(
            replace(
                model,
                prediction=model.prediction and find(model.prediction),
                score=model.score and find(model.score),
                class_scores=tuple(map(find, model.class_scores)),
            )
            for model in models
            if predictions != "none" and (required or all(map(table.has, model.columns)))
        )

    needed = set() if unlabelled else {"target"}
    layout = Layout(
        {role: find(c) for role, c in first.roles.items() if role in needed or table.has(c)},
        present(first.models, predictions == "required"),
        present(first.baselines, False),
        tuple(find(column) for column in first.by if table.has(column)),
    )
    cells = _open(table, layout, roles)
    for role in sorted(first.roles.keys() - layout.roles.keys()):
        cells.notes.append(f"{table.name} has no {flag(role)} column {quoted(first.roles[role])}.")
    _ensure_target(cells, layout, unlabelled, first.roles["target"])
    return cells, layout


def _open(table: Table, layout: Layout, roles: Roles) -> Cells:
    table.prefetch(dict.fromkeys([*layout.roles.values(), *layout.outputs, *layout.by]))
    if not len(table):
        raise InputError(f"There are no rows in {table.name}. Give data with at least one.")
    return Cells(table, roles.drop_missing)


def _ensure_target(cells: Cells, layout: Layout, unlabelled: bool, name: str = "target") -> None:
    if "target" in layout.roles:
        return
    if not unlabelled:
        columns = some(cells.table.columns)
        raise InputError(f"Which column is the outcome? Add --target. The columns are {columns}.")
    cells.table = cells.table.with_columns({name: np.full(len(cells.table), np.nan)})
    layout.roles["target"] = name


def _check_clashes(layout: Layout) -> None:
    target = layout.roles["target"]
    if target in layout.features:
        raise InputError(f"--features includes the target, {quoted(target)}. Leave it out.")
    seen: set[str] = set()
    named = []
    for model in layout.models + layout.baselines:
        name, copy = model.name, 1
        while name in seen:
            copy += 1
            name = f"{model.name} ({copy})"
        seen.add(name)
        named.append(replace(model, name=name))
    models = len(layout.models)
    layout.models, layout.baselines = tuple(named[:models]), tuple(named[models:])


def _settle_task(
    cells: Cells, layout: Layout, roles: Roles, unlabelled: bool, like: Dataset | None
) -> Task:
    """Check that outcomes and predictions are there, then fix the classes on the rows left."""
    target = layout.roles["target"]
    if like is None:
        regression = is_regression(cells, target, layout.models, roles)
    else:
        regression = like.task.kind == "regression"
    if regression:
        cells.require_numbers(target, gaps=unlabelled)
    elif not unlabelled:
        cells.require(target, cells.labels(target).codes < 0)
    if not regression and like is None:
        layout.baselines = tuple(in_role(cells, model, layout) for model in layout.baselines)
    for model in layout.models + layout.baselines:
        require_outputs(cells, model, regression)
    if like is not None:
        if like.task.kind == "multiclass" and not unlabelled:
            _leave_out_new_classes(cells, layout, like)
        return like.task
    if regression:
        cells.notes += ["The task is regression."] * (not roles.task)
        return Task("regression")
    labels = [*map(str, roles.classes), *cells.labels(target).labels]
    layout.models, layout.baselines = (
        tuple(_with_classes(model, labels) for model in models)
        for models in (layout.models, layout.baselines)
    )
    return fix_classes(cells, layout, roles)


def _with_classes(model: Outputs, labels: list[str]) -> Outputs:
    if model.classes or not model.class_scores:
        return model
    return replace(model, classes=classes_named(model.class_scores, labels))


def _leave_out_new_classes(cells: Cells, layout: Layout, like: Dataset) -> None:
    """Training data often has a rare class that the test data lacks."""
    for column in filter(None, [layout.roles["target"], *(m.prediction for m in layout.models)]):
        new = strangers(cells, column, like.task.classes)
        if new is not None and new.mean() < 0.5:
            cells.leave_out(new, "new_class", f"whose {quoted(column)} is no class of {like.name}")


def _features(cells: Cells, layout: Layout, regression: bool, like: Dataset | None) -> pl.DataFrame:
    table = cells.table
    if like is None:
        found = {name: name for name in inference.feature_columns(cells, layout, regression)}
    else:
        found = {n: table.find(n, "--features") for n in like.features.columns if table.has(n)}
    table.prefetch(found.values())
    frame = pl.DataFrame({name: table.feature(column) for name, column in found.items()})
    return frame if cells.kept is None or not found else frame[cells.kept]
