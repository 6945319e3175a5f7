"""From a source and the roles to a validated `Dataset`."""

from dataclasses import replace
from typing import Any

import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.content.content import Content
from fitproof.data.dataset import Dataset
from fitproof.data.encoding.context import Context
from fitproof.data.encoding.grouping import Grouping
from fitproof.data.personal import personal_names
from fitproof.data.protected import reference_groups
from fitproof.data.roles import Roles
from fitproof.data.roles.features import feature_columns, read_features, without_copies
from fitproof.data.roles.layout import Layout
from fitproof.data.roles.resolution import Predictions, follow, resolve
from fitproof.data.rules import Expectations, check_rules, parse_rules
from fitproof.data.series import look_backs, looked_back
from fitproof.data.task import Input, Task, claimant, every_kind
from fitproof.io.table import Table, read_table
from fitproof.options import Source, mention
from fitproof.stats.rows import Array


def load(
    source: Source | Table | None,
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
    table = None if source is None else read_table(source, roles)
    if like is None:
        kind = claimant(table, roles)
        cells, layout = resolve(table, roles, predictions, unlabelled, features, kind or Task)
    else:
        kind = type(like.task)
        inputs = like.features.columns if features else []
        cells, layout = follow(
            table, roles, predictions, unlabelled, like.layout, like.name, inputs
        )
    if "target" in layout.roles:
        cells.table.inspect(layout.roles["target"])
    rules = parse_rules(roles.rule) if isinstance(roles, Expectations) and like is None else ()
    violations = check_rules(rules, cells.table)
    context = Context(cells, layout, roles, like)
    data = Input(cells, layout, roles, unlabelled, like, brief=not features)
    kind = kind or next(each for each in reversed([*every_kind()]) if each.recognises(data))
    grouping = Grouping(cells, layout, kind) if kind.case_role else None
    if like is None:
        task = kind.settle(data)
    else:
        task = like.task
        task.require(data)
    cases = task.encode(replace(data, cases=grouping.codes) if grouping else data)
    if roles.threshold is not None and layout.models and layout.models[0].prediction:
        cells.notes.append(
            f"The labels are those in {mention('prediction')}, not those of {mention('threshold')}."
        )
    leaders = grouping.leaders() if grouping else cells
    fields = context.fields(leaders)
    fields["position"] = leaders.kept
    fields["segments"] |= cases.segments
    if features:
        fields |= _features(cells, layout, task, like)
    if features and task.in_series and "series" in fields:
        fields["series_names"] = _series_names(cells, layout.roles["series"], fields["series"])
    if grouping:
        fields |= grouping.fields(fields, is_first=like is None)
    if like is None:
        groups = fields["segments"], fields["count"]
        protected = reference_groups(roles, layout.protected, *groups, task)
    else:
        protected = like.protected
    if features and like is not None:
        fields["content"] = like.content.read_alike(cells.table, leaders.kept)
    elif features:
        known = fields["features"], fields.get("unit")
        fields["content"] = Content.fit(cells.table, leaders.kept, layout, *known)
    dataset = Dataset(
        task=task,
        target=cases.target,
        models=cases.models,
        baselines=cases.baselines,
        task_baselines=cases.task_baselines,
        extra=cases.extra,
        **fields,
        name=cells.table.name,
        columns=dict(layout.roles),
        layout=layout,
        protected=protected,
        notes=tuple(dict.fromkeys([*cells.table.notes, *cells.notes])),
        left_out=cells.left_out,
        violations=violations,
        trends={cells.table.find(r.column, "--rule"): r.trend for r in rules if r.trend},
    )
    dataset = dataset.take(grouping.order) if grouping else dataset
    return looked_back(dataset, look_backs(dataset, roles, is_first=like is None))


def _series_names(cells: Cells, column: str, hashes: Array) -> dict[int, str]:
    first = pl.Series(hashes).arg_unique().to_numpy()
    rows = cells.places(first)
    keys = cells.table.some(rows, [column]).keys(column)
    names = [
        f"(withheld, as in row {row + 1:,})" if personal else name
        for name, personal, row in zip(keys, personal_names(keys), rows.tolist(), strict=True)
    ]
    return dict(zip(hashes[first].tolist(), names, strict=True))


def _features(cells: Cells, layout: Layout, task: Task, like: Dataset | None) -> dict[str, Any]:
    if like is not None:
        return {"features": read_features(cells, like.features.columns)}
    columns, outputs = feature_columns(cells, layout, task.score_role is None)
    if not layout.features:
        cells.table.prefetch(columns)
        columns = without_copies(cells, columns, layout)
    frames = (read_features(cells, names) for names in (columns, outputs))
    return dict(zip(("features", "other_outputs"), frames, strict=True))
