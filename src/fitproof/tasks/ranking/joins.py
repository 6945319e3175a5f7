"""Lists, judgements and a rival's lists from separate files, as one table of queries and items."""

from typing import Any

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.joins import outcome_column
from fitproof.data.roles.binding import Binder, names_in
from fitproof.errors import InputError
from fitproof.io.sources import frames
from fitproof.io.sources.trec import is_trec
from fitproof.io.table import Table, inspector, read_table
from fitproof.models.running import without_models
from fitproof.results.phrases import quoted
from fitproof.tasks.ranking.task import UNANSWERED

_KEY = ["query", "item"]
_LISTED = "is listed"


def joined(table: Table, options: Any) -> Table:
    """The table, with a row added for each item that only the --labels or a --baseline file has.

    An added row repeats its query's first row in the other columns, and is marked as not listed.
    """
    rivals = Binder(table, without_models(options)).baselines(())[1]
    if options.labels is None and not rivals:
        return table
    if len(rivals) > 1:
        raise InputError("A ranking takes one --baseline file. Give the others as columns.")
    labels = table if options.labels is None else read_table(options.labels, options)
    target = _target(table, labels, options)
    if inspect := inspector.get():
        inspect(labels, target)
    others = {"row": table, "label": labels}
    if rivals:
        others["rival"] = read_table(rivals[0], options)
    keys = {name: _keys(other, options).with_row_index(name) for name, other in others.items()}
    queries = keys["row"].group_by("query").agg(first=pl.col("row").min())
    answered = keys["label"]["query"].unique().is_in(queries["query"].implode())
    if not answered.any():
        raise InputError(f"{table.name} and {labels.name} share no query. Check their ids.")
    rows = keys.pop("row")
    for other in keys.values():
        rows = rows.join(other, _KEY, "full", coalesce=True, maintain_order="left_right")
    rows = rows.join(queries, "query", maintain_order="left")

    index = rows["row"].fill_null(rows["first"]).to_numpy()
    part = table.excerpt(index, table.columns)
    part.rows = index + 1
    whole = Table(table.name, [part], options)
    whole.files = table.files
    if not answered.all():
        whole.left_out = {UNANSWERED: int((~answered).sum())}
    whole.notes = list(dict.fromkeys(note for other in others.values() for note in other.notes))
    whole.roles = {"target": target, "listed": _LISTED}
    item = _key_columns(table, options)[1]
    typed = rows["item"].cast(table.feature(item).dtype, strict=False)  # a model may read it
    columns = {
        item: typed if typed.cast(pl.String).equals(rows["item"]) else rows["item"],
        _LISTED: rows["row"].is_not_null().cast(pl.Int8),
        target: labels.feature(target).gather(rows["label"]),
    }
    if labels is not table:
        whole.notes.append(f"The relevance is {quoted(target)} of {labels.name}.")
        if table.has(target):
            whole.roles["prediction"] = f"predicted {target}"
            predicted = table.feature(table.find(target, "--target"))
            columns[whole.roles["prediction"]] = predicted.gather(rows["row"])
    if rivals:
        name = "baseline" if others["rival"].name == frames.NAME else others["rival"].name
        whole.roles["baseline"] = name
        columns[name] = _scores(others["rival"], options).gather(rows["rival"])
    return whole.with_columns(columns)


def _key_columns(table: Table, options: Any) -> list[str]:
    names = _KEY if is_trec(table.notes) else [options.query, options.item]
    if not all(isinstance(name, str) for name in names):
        raise InputError(
            f"Rankings are joined on --query and --item. Name both columns of {table.name}."
        )
    return [table.find(n, f"--{r}, in {table.name}") for r, n in zip(_KEY, names, strict=True)]


def _keys(table: Table, options: Any) -> pl.DataFrame:
    columns = _key_columns(table, options)
    keys = pl.DataFrame({role: table.keys(c) for role, c in zip(_KEY, columns, strict=True)})
    for faulty, fault in (
        (pl.any_horizontal(pl.all().is_null()), "has no query or no item"),
        (~pl.struct(_KEY).is_first_distinct(), "repeats an item of its query"),
    ):
        if (rows := keys.select(faulty).to_series().to_numpy()).any():
            raise InputError(
                f"In {table.name}, {Cells(table).where(rows)} {fault}. Give one row for each "
                "query and item."
            )
    return keys


def _target(table: Table, labels: Table, options: Any) -> str:
    if options.target is None and labels.has("relevance"):
        return labels.find("relevance", "--target")
    if is_trec(labels.notes) and not labels.has("relevance"):
        raise InputError(f"{labels.name} is a TREC run. Give its qrels file to --labels.")
    return outcome_column(table, labels, ",".join(_key_columns(labels, options)), options)


def _scores(rival: Table, options: Any) -> pl.Series:
    named = [*names_in(options.score), *names_in(options.prediction), "score"]
    name = next(filter(rival.has, named), named[0])
    scores = rival.numbers(rival.find(name, f"--baseline, in {rival.name}"))
    return pl.Series(np.asarray(scores), nan_to_null=True)
