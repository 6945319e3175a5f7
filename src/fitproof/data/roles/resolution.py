"""Find the column of every role: given, inferred, or the same as in an earlier data set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from fitproof.data.cells import Cells
from fitproof.data.joins import adopt_join, join_baseline
from fitproof.data.roles import Roles, inference
from fitproof.data.roles.binding import bind
from fitproof.data.roles.inference import infer_models, set_class_scores_aside
from fitproof.data.roles.layout import Layout, Outputs
from fitproof.data.roles.naming import numbered
from fitproof.data.task import Task
from fitproof.errors import InputError
from fitproof.io.table import Table, read_table
from fitproof.options import Source, flag, mention
from fitproof.results.phrases import quoted, some
from fitproof.stats.rows import EXPOSURE

Predictions: TypeAlias = Literal["required", "optional", "none"]


def resolve(
    source: Source | None,
    roles: Roles,
    predictions: Predictions,
    unlabelled: bool,
    features: bool,
    kind: type[Task],
) -> tuple[Cells, Layout]:
    """Bind the roles that were given, let the `kind` of task infer its own, and infer the rest."""
    table, layout, to_join = bind(source, roles, kind)
    inputs = layout.features or layout.free(table.columns)
    others = [*inference.likely_columns(table, layout), *(inputs if features else ())]
    cells = _open(table, layout, roles, others, predictions)
    if "target" in table.roles:
        adopt_join(cells, layout, roles, predictions != "none")
    if "baseline" in table.roles:  # the task has joined it
        to_join = []
    kind.infer_roles(cells, layout)
    if roles.unit is not None and roles.named_unit is None:
        layout.roles.pop("unit", None)
    if kind.has_target:
        if "target" not in layout.roles:
            inference.infer_target(cells, layout)
        _ensure_target(cells, layout, unlabelled)
    elif "target" in layout.roles:
        raise InputError(f"A {kind.kind} task has no outcome. Leave out --target.")
    if predictions == "none":
        layout.ignore += tuple(column for model in layout.models for column in model.columns)
        layout.models = ()
    elif not layout.models and kind.prediction_role != "prediction":
        raise InputError(f"A {kind.kind} task needs {flag(kind.prediction_role)}. Add its column.")
    elif not layout.models:
        infer_models(cells, layout, roles, predictions == "required")
    if "id" not in layout.roles and (features or to_join):
        inference.infer_id(cells, layout)
    if "period" not in layout.roles and not roles.every:
        inference.infer_period(cells, layout)
    if "time" not in layout.roles:
        inference.infer_time(cells, layout, needed=roles.needs_time)
    inference.hint_at_roles(cells, layout)
    extra = [layout.roles[role] for role in kind.output_roles if role in layout.roles]
    layout.baselines += tuple(join_baseline(cells, layout, each, roles, extra) for each in to_join)
    if features and not layout.features and kind.has_target:
        set_class_scores_aside(cells, layout, roles)
    if (target := layout.roles.get("target")) in layout.features:
        raise InputError(f"--features includes the target, {quoted(target)}. Leave it out.")
    names: set[str] = set()
    layout.models = tuple(_named_apart(model, names) for model in layout.models)
    layout.baselines = tuple(_named_apart(model, names) for model in layout.baselines)
    return cells, layout


def follow(
    source: Source | None,
    roles: Roles,
    predictions: Predictions,
    unlabelled: bool,
    first: Layout,
    name: str,
    features: Sequence[str] = (),
) -> tuple[Cells, Layout]:
    """Find the columns of the `first` data set, which is called `name`, in a second one."""
    if source is None:
        raise InputError(f"There is no data to set beside {name}. Give a file or a frame.")
    table = read_table(source, roles)

    def find(column: str) -> str:
        return table.find(column, f"{table.name} should have the columns of {name}")

    def has(column: str) -> bool:
        return table.has(column) or bool(table.key_columns(column))

    def present(models: tuple[Outputs, ...], required: bool) -> tuple[Outputs, ...]:
        return tuple(
            replace(
                model,
                prediction=model.prediction and find(model.prediction),
                score=model.score and find(model.score),
                class_scores=tuple(map(find, model.class_scores)),
            )
            for model in models
            if predictions != "none" and (required or all(map(has, model.columns)))
        )

    needed = {role for role, c in first.roles.items() if has(c)}
    needed |= first.roles.keys() & {EXPOSURE}
    needed |= set() if unlabelled else first.roles.keys() & {"target"}
    layout = Layout(
        {role: find(first.roles[role]) for role in first.roles if role in needed},
        present(first.models, predictions == "required"),
        present(first.baselines, False),
        tuple(find(column) for column in first.by if table.has(column)),
        amounts={name: find(column) for name, column in first.amounts.items()},
    )
    others = [column for column in features if column in table.columns]
    cells = _open(table, layout, roles, others, predictions)
    for role in sorted(first.roles.keys() - layout.roles.keys()):
        column = quoted(first.roles[role])
        cells.notes.append(f"{table.name} has no {mention(role)} column {column}.")
    if predictions != "required":  # training data, of which nothing is estimated
        _drop_faulty_inferences(cells, layout, roles)
    if "target" in first.roles:
        _ensure_target(cells, layout, unlabelled, first.roles["target"])
    return cells, layout


def _drop_faulty_inferences(cells: Cells, layout: Layout, roles: Roles) -> None:
    """Go without a role that was only inferred elsewhere, and that its column here cannot fill."""
    for role, column in list(layout.roles.items()):
        if role not in ("id", "period", "time") or getattr(roles, role) is not None:
            continue
        if role == "time":
            if not (roles.needs_time or inference.can_be_time(cells, column)):
                del layout.roles[role]
        elif not cells.drop_missing and cells.table.keys(column).has_nulls():
            del layout.roles[role]
            cells.notes.append(f"{quoted(column)} of {cells.table.name} has gaps, so is no {role}.")


def _open(
    table: Table, layout: Layout, roles: Roles, others: list[str], predictions: Predictions
) -> Cells:
    """Read the columns in one go. Data without predictions is for a model, which takes text."""
    named = [*layout.roles.values(), *layout.outputs, *layout.by, *others]
    columns = (column for name in named for column in table.key_columns(name) or [name])
    table.prefetch(columns, raw=predictions != "required")
    return Cells(table, roles.drop_missing)


def _ensure_target(cells: Cells, layout: Layout, unlabelled: bool, name: str = "target") -> None:
    if "target" in layout.roles:
        return
    if not unlabelled:
        columns = some(cells.table.columns)
        raise InputError(
            "Which column is the outcome? Add --target, or --grade if each row is already marked. "
            f"The columns are {columns}."
        )
    cells.table = cells.table.with_columns({name: np.full(len(cells.table), np.nan)})
    layout.roles["target"] = name


def _named_apart(model: Outputs, names: set[str]) -> Outputs:
    """The model under a name that is not yet in `names`, to which it is added."""
    name = next(name for name in numbered(model.name) if name not in names)
    names.add(name)
    return replace(model, name=name)
