"""From a source and the roles to a validated `Dataset`."""

from dataclasses import replace
from typing import Any

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset, Model
from fitproof.data.encoding.amounts import regression_task
from fitproof.data.encoding.classes import fix_classes
from fitproof.data.encoding.context import Context
from fitproof.data.encoding.predictions import read_model, require_outputs
from fitproof.data.encoding.tasks import is_regression
from fitproof.data.labels import encode, strangers
from fitproof.data.roles import Roles
from fitproof.data.roles.baselines import in_role
from fitproof.data.roles.features import feature_columns, read_features, without_copies
from fitproof.data.roles.layout import Layout, Outputs
from fitproof.data.roles.naming import classes_named
from fitproof.data.roles.resolution import Predictions, follow, resolve
from fitproof.data.rules import Expectations, parse_rules
from fitproof.data.rules.violations import check_rules
from fitproof.data.task import Task, task_named
from fitproof.io.table import inspector
from fitproof.options import Source
from fitproof.results.phrases import quoted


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
        cells, layout = resolve(source, roles, predictions, unlabelled, features)
    else:
        cells, layout = follow(source, roles, predictions, unlabelled, like.layout, like.name)
    if inspect := inspector.get():
        inspect(cells.table, layout.roles["target"])
    rules = parse_rules(roles.rule) if isinstance(roles, Expectations) and like is None else ()
    violations = check_rules(rules, cells.table)
    context = Context(cells, layout, roles, like)
    task = _settle_task(cells, layout, roles, unlabelled, like)
    target, regression = layout.roles["target"], task.kind == "regression"
    outcomes = cells.numbers(target) if regression else encode(cells, target, task)
    models = _models(cells, layout, task, roles.threshold, like)
    dataset = Dataset(
        task=task,
        target=outcomes,
        models=models[: len(layout.models)],
        baselines=models[len(layout.models) :],
        **context.fields(),
        **(_features(cells, layout, regression, like) if features else {}),
        position=cells.kept,
        name=cells.table.name,
        columns=dict(layout.roles),
        layout=layout,
        notes=tuple(dict.fromkeys([*cells.table.notes, *cells.notes])),
        left_out=cells.left_out,
        violations=violations,
        trends={cells.table.find(r.column, "--rule"): r.trend for r in rules if r.trend},
    )
    if regression and like is None:
        return replace(dataset, task=regression_task(outcomes, dataset.mass))
    return dataset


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
        return task_named("regression")()
    labels = [*map(str, roles.classes), *cells.labels(target).labels]
    layout.models, layout.baselines = (
        tuple(_with_classes(model, labels) for model in models)
        for models in (layout.models, layout.baselines)
    )
    return fix_classes(cells, layout, roles)


def _with_classes(model: Outputs, labels: list[str]) -> Outputs:
    return replace(model, classes=classes_named(model.classes, labels)) if model.classes else model


def _leave_out_new_classes(cells: Cells, layout: Layout, like: Dataset) -> None:
    """Training data often has a rare class that the test data lacks."""
    for column in filter(None, [layout.roles["target"], *(m.prediction for m in layout.models)]):
        new = strangers(cells, column, like.task.classes)
        if new is not None and new.mean() < 0.5:
            cells.leave_out(new, "new_class", f"whose {quoted(column)} is no class of {like.name}")


def _models(
    cells: Cells, layout: Layout, task: Task, threshold: float | None, like: Dataset | None
) -> tuple[Model, ...]:
    """The candidates, and then the baselines."""
    earlier = {model.name: model for model in like.models + like.baselines} if like else {}
    models: list[Model] = []
    for outputs in layout.models + layout.baselines:
        first = models[0] if models else None
        models.append(read_model(cells, outputs, task, threshold, earlier.get(outputs.name), first))
    if threshold is not None and layout.models and layout.models[0].prediction:
        cells.notes.append("The labels are those in --prediction, not those of --threshold.")
    return tuple(models)


def _features(
    cells: Cells, layout: Layout, regression: bool, like: Dataset | None
) -> dict[str, Any]:
    if like is not None:
        return {"features": read_features(cells, like.features.columns)}
    columns, outputs = feature_columns(cells, layout, regression)
    if not layout.features:
        cells.table.prefetch(columns)
        columns = without_copies(cells, columns, layout)
    frames = (read_features(cells, names) for names in (columns, outputs))
    return dict(zip(("features", "other_outputs"), frames, strict=True))
