"""Outcomes from a second file, joined to the predictions on the id."""

from dataclasses import dataclass, replace

from fitproof.data.cells import Cells
from fitproof.data.joins import check_unmatched, match
from fitproof.data.roles import Roles, inference
from fitproof.data.roles.baselines import holds_scores
from fitproof.data.roles.binding import as_table
from fitproof.data.roles.features import looks_like_output
from fitproof.data.roles.layout import Layout, Outputs
from fitproof.data.roles.values import names_in
from fitproof.errors import InputError
from fitproof.io.parsing.words import spelled
from fitproof.io.table import Table, inspector
from fitproof.options import Given, Source, option
from fitproof.results.phrases import counted, quoted, some

_BORROWED = ("by", "weight", "count", "unit", "time", "period")  # may be columns of --labels


@dataclass(kw_only=True)
class Labelling(Roles):
    """Column roles"""

    labels: Given[Source] = option(
        "the outcomes, in a second file joined on --id; a column of DATA with the target's name "
        "is then the prediction",
        metavar="FILE",
    )


def labelled_table(source: Source, options: Labelling) -> Table:
    """The data, with the outcomes of any --labels. Its `roles` name the columns of the join."""
    table = as_table(source, options)
    if options.labels is None or table.roles:
        return table
    labels = as_table(options.labels, options)
    key = _key(table, labels, options)
    target = _target(table, labels, key, options)
    if inspect := inspector.get():
        inspect(labels, target)
    joined = match(table.keys(key), table.name, labels, key)
    check_unmatched(Cells(table, options.drop_missing), joined, labels, key)

    named = (name for role in _BORROWED for name in names_in(getattr(options, role)))
    borrowed = [labels.find(n, "--labels") for n in named if labels.has(n) and not table.has(n)]
    columns = {name: joined.gather(labels.feature(name)) for name in (*borrowed, target)}
    roles = {"id": key, "target": target}
    if table.has(target):
        roles["target"] = own = table.find(target, "--target")
        roles["prediction"] = f"predicted {own}"
        columns |= {own: columns.pop(target), roles["prediction"]: table.feature(own)}
    table = table.with_columns(columns)
    table.roles = roles
    said = f"The outcome is {quoted(target)} of {labels.name}, joined on {quoted(key)}."
    if joined.unused or joined.unmatched.any():
        said += (
            f" There is no label for {counted(int(joined.unmatched.sum()), 'row')}, and no row for "
            f"{counted(joined.unused, 'label')}."
        )
    table.notes += [*labels.notes, said]
    return table


def adopt_join(cells: Cells, layout: Layout, roles: Roles, predicts: bool) -> None:
    """Give the columns of a join their roles. `predicts` is whether the data holds the model's."""
    table = cells.table
    target, predicted = table.roles["target"], table.roles.get("prediction")
    layout.roles |= {"id": table.roles["id"], "target": target}
    if predicted is None:
        return
    if predicts and not layout.models:
        layout.models = (_submitted(cells, layout, roles, predicted),)

    def own(column: str | None) -> str | None:
        return predicted if column == target else column

    layout.models, layout.baselines = (
        tuple(replace(m, prediction=own(m.prediction), score=own(m.score)) for m in models)
        for models in (layout.models, layout.baselines)
    )
    if predicted not in layout.outputs:
        layout.ignore += (predicted,)
        cells.notes.append(f"{quoted(target)} of {table.name} gave way to that of --labels.")


def _submitted(cells: Cells, layout: Layout, roles: Roles, predicted: str) -> Outputs:
    """The data's column with the target's name, as scores or as predictions."""
    table, target = cells.table, layout.roles["target"]
    others = [
        c for c in layout.free(table.columns) if c != predicted and looks_like_output(table, c)
    ]
    submitted, outcomes = (spelled(table.feature(column)) for column in (predicted, target))
    if others and not (submitted != outcomes).any():
        raise InputError(
            f"{quoted(target)} is the same in {table.name} as in --labels, so it is hardly a "
            f"prediction. Name {some(others, 'or')} with --score or --prediction."
        )
    binary = roles.task in (None, "binary") and not cells.has_more_values(target, 2)
    role = "prediction"
    if binary and holds_scores(cells, predicted, cells.labels(target).labels):
        role = "score"
    cells.notes.append(f"{quoted(target)} of {table.name} is the {role}.")
    return Outputs(predicted, score=predicted) if role == "score" else Outputs(predicted, predicted)


def _key(table: Table, labels: Table, options: Roles) -> str:
    if options.id is not None:
        names = [options.id] if isinstance(options.id, str) else options.id
        if not isinstance(names, list | tuple) or not all(isinstance(n, str) for n in names):
            raise InputError("With --labels, --id is the name of a column that both files have.")
        return table.find(",".join(names), "--id")
    layout = Layout(ignore=tuple(column for column in labels.columns if not table.has(column)))
    inference.infer_id(Cells(labels), layout)
    if "id" not in layout.roles:
        raise InputError(
            f"--labels are joined on a key that is unique in {labels.name}. Add --id with its "
            "column, or several as in shop,day."
        )
    return table.find(layout.roles["id"], "--id")


def _target(table: Table, labels: Table, key: str, options: Roles) -> str:
    """The column that is named, or called like an outcome, or the only one that it could be."""
    if isinstance(options.target, str):
        return labels.find(options.target, f"--target, in {labels.name}")
    if options.target is not None:
        raise InputError("--target holds the outcomes, and so does --labels. Give one of them.")
    keys = labels.key_columns(key) or [labels.find(key, f"--id, in {labels.name}")]
    inference.infer_target(Cells(labels), layout := Layout(ignore=tuple(keys)))
    if "target" in layout.roles:
        return layout.roles["target"]
    free = layout.free(labels.columns)
    likely = free if len(free) == 1 else list(filter(table.has, free))
    if len(likely) != 1:
        raise InputError(
            f"Which column of {labels.name} is the outcome? Add --target. The columns are "
            f"{some(labels.columns)}."
        )
    return likely[0]
