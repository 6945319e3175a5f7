"""Gates on protected groups: criteria on gaps and ratios, and the audit's own findings."""

from collections.abc import Collection, Iterator, Sequence

import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.protected import CROSS
from fitproof.engine.contrasts import RATIO, between_groups, reference_slice
from fitproof.engine.evaluation import Row
from fitproof.errors import InputError
from fitproof.evaluation.fairness.gaps import (
    DISPARITY,
    ENOUGH_ROWS,
    GREW,
    NOT_AUDITED,
    highest_group,
)
from fitproof.results.findings import Finding
from fitproof.results.gates import Gate, Status
from fitproof.results.phrases import quoted, some

GAP = "_gap"
_STATUSES: dict[str, Status] = {DISPARITY: "failed", GREW: "failed", NOT_AUDITED: "inconclusive"}


def contrasted(name: str, dataset: Dataset) -> tuple[str, str] | None:
    """The metric and the suffix of a name such as "recall_ratio".

    Where the favourable decision is known, to be selected is to get it.
    """
    for suffix in (RATIO, GAP):
        if name.endswith(suffix):
            metric = name.removesuffix(suffix)
            favoured = metric == "selection_rate" and dataset.task.favourable is not None
            return dataset.task.parity[0] if favoured else metric, suffix
    return None


def contrast_rows(
    rates: pl.DataFrame,
    dataset: Dataset,
    column: str,
    only: str | None,
    suffix: str,
    at_least: bool,
) -> list[Row]:
    """The gaps or ratios of a column's groups, or of `only` one of them, that a limit is about.

    Unless the user named a reference group, it is the one that makes the limit hardest to meet.
    Against the largest group, a model that treats that one worst would pass.
    """
    others = rates.filter(pl.col("slice").ne_missing(only))
    if column in dataset.protected and dataset.protected[column].named:
        reference: str | None = reference_slice(dataset, column)
    else:
        reference = highest_group(others, lowest=not at_least) or next(iter(others["slice"]), None)
    table = between_groups(rates, reference or "", ratio=suffix == RATIO)
    table = table.filter(slice=only) if only else table
    table = table.with_columns(pl.col("metric") + ("" if suffix == RATIO else GAP))
    if table.is_empty():
        raise InputError(
            f"--criteria: there is no group of {quoted(column)} to compare with the reference "
            "group. Name another, or give data that holds the other groups."
        )
    kept = ENOUGH_ROWS | pl.col("value").is_null()
    return table.with_columns(
        pl.when(kept).then(pl.col("low", "high")).name.keep(),
        note=pl.when(kept).then("note").otherwise(pl.lit("no interval: too few rows")),
    ).to_dicts()


def disparity_gates(
    dataset: Dataset, findings: Sequence[Finding], limited: Collection[str]
) -> Iterator[Gate]:
    """The audit's warnings stop a release, but for the columns whose gaps a criterion `limited`."""
    columns = [
        column
        for column in dataset.protected
        if column not in limited and not all(part in limited for part in column.split(CROSS))
    ]
    raised = [f for f in findings if f.code in _STATUSES and f.columns[0] in columns]
    for f in raised:
        yield Gate(
            f.code, f.columns[0], _STATUSES[f.code], f.message, f.advice, f.columns, reported=True
        )
    if columns and not raised:
        statement = f"No gap between the groups of {some(columns)} is large and beyond chance."
        yield Gate(DISPARITY, "", "passed", statement)
