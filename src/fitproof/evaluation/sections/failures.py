"""Where the model fails: slices, features, the worst rows, and its own claims."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from fitproof.evaluation.detail_tables import ALONG_FEATURES, EXAMPLES, LOSS_SHARES, SLICES, TAIL
from fitproof.evaluation.sections.metrics import Lineup
from fitproof.options import mention
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.details import together
from fitproof.report.document import Block, Cell, Chart, Detail, Section, Table, Text
from fitproof.results.estimates import one
from fitproof.results.phrases import percent
from fitproof.results.result import Result
from fitproof.tasks.distributions import ROWS

_KINDS = {
    "weak": Cell("weak", tone="bad", hint="Worse than the model's own predictions account for."),
    "unclear": Cell("unclear", tone="unsure", hint="Worse, but not shown to be weak."),
    "hard": Cell("hard", hint="Worse, but a correct model would be too."),
    "unconfirmed": Cell("unconfirmed", tone="unsure", hint="Far worse, but on few units or days."),
}
_LISTED = {0.001: "0.1%", 0.01: "1%", 0.05: "5%", 0.1: "10%", 0.5: "50%", 1.0: "all"}


def slices(result: Result) -> Section:
    if (table := SLICES.get(result)) is None:
        return Section("Weak and hard slices")
    lineup, measure = Lineup(result), _capital(table["measure"][0])
    blocks: list[Block] = []
    for (model,), lines in table.group_by("model", maintain_order=True):
        title = str(model) if len(lineup.models) > 1 else None
        header = ["Slice", "Kind", "Rows", tables.metric(lineup.primary).text, "Baseline"]
        header += ["Share of rows", "Share of error"]
        rows = [_slice_row(result, lineup, line) for line in lines.iter_rows(named=True)]
        blocks.append(Table(header, rows, title, labels=2, brief=5, optional=3))
    names = {"loss": "in the slice", "expected": "expected there"}
    names |= {"baseline": "best constant there", "elsewhere": "in other rows"}
    first = table.filter(model=table["model"][0]).rename(names)
    losses = first.unpivot(list(names.values()), index="slice")
    spec = charts.bars(losses, "slice", Axis("value", measure), series="variable")
    caption = '"Expected" is the loss of all rows with similar predictions.'
    blocks.append(Chart(f"{measure} in each slice", spec, caption, wide=True))
    intro = (
        "Groups with a higher loss, each tested on rows that had no part in finding it. In a "
        "weak one the model errs more than its own predictions account for; in a hard one, a "
        "correct model would err as well."
    )
    return Section("Weak and hard slices", blocks, main="weak" in table["kind"], intro=intro)


def along_features(result: Result) -> Section:
    blocks: list[Block] = []
    for bins in ALONG_FEATURES.read(result).partition_by("feature", "measure"):
        title, bias = _capital(bins["measure"][0]), bins["measure"][0] == "bias"
        axis = Axis("value", "Predicted minus actual" if bias else title)
        spec = charts.forest(bins, "bin", axis, rules=[Rule(x=0)] if bias else [], tips=[ROWS])
        blocks.append(Chart(f"{title} by {bins['feature'][0]}", spec))
    intro = "The features that move the predictions or their errors most. Lines are 95% intervals."
    return Section("Along features", blocks, intro=intro)


def worst_rows(result: Result) -> Section:
    blocks = together(result, (LOSS_SHARES, _shares), (TAIL, _tail), (EXAMPLES, _examples))
    if blocks and result.command == "evaluate" and EXAMPLES.get(result) is None:
        hint = (
            f"To see rows, add {mention('examples', 3)}, or write the worst to a file with "
            f"{mention('worst_rows')}."
        )
        blocks.append(Text(hint, quiet=True))
    return Section("The worst rows", blocks, intro="How the error is spread over the rows.")


def _slice_row(result: Result, lineup: Lineup, line: dict[str, Any]) -> list[str | Cell]:
    estimate, rival = (
        one(result.estimates, model=model, metric=lineup.primary, slice=line["slice"])
        for model in (line["model"], lineup.best.get(lineup.primary))
    )
    return [
        line["slice"],
        _KINDS[line["kind"]],
        f"{line['rows']:,}",
        tables.cell(estimate) if estimate else "undefined",
        tables.cell(rival).text,
        percent(line["share"]),
        percent(line["share_of_loss"]),
    ]


def _shares(table: pl.DataFrame) -> Iterator[Block]:
    measure = table["measure"][0]
    worst = Axis("worst", "Worst rows", percent=True, domain=(0, 1))
    held = Axis("share_of_loss", "Share of the error", percent=True, domain=(0, 1))
    caption = "On the diagonal, every row would have the same loss."
    yield Chart("Where the error lies", charts.lines(table, worst, held, diagonal=True), caption)
    spec = charts.lines(table, worst, Axis("least", "Loss"), points=True)
    yield Chart("Loss by rank", spec, f"A row's loss is its term of the {measure}.")
    header = {"worst": "Worst rows", "least": "Least loss", "mean": _capital(measure)}
    header["share_of_loss"] = "Share of the error"
    listed = table.with_columns(pl.col("worst").replace_strict(_LISTED, default=None))
    yield tables.from_frame(listed.drop_nulls("worst"), header, {"share_of_loss": percent})


def _tail(table: pl.DataFrame) -> Iterator[Block]:
    header = {"trait": "Trait", "in_tail": "Of the worst rows", "overall": "Of all rows"}
    title = f"What the worst {percent(table['tail'][0])} have in common"
    yield tables.from_frame(table, header, {"in_tail": percent, "overall": percent}, title=title)
    if table.height == 1:
        yield Text("No feature sets them apart.", quiet=True)


def _examples(table: pl.DataFrame) -> Iterator[Block]:
    given = (name for name in table.columns if name not in ("score", "predicted", "loss"))
    header = {name: name for name in table.columns}
    rows = tables.from_frame(table, header, dict.fromkeys(given, _as_written))
    yield Detail("Example rows from each quantile of the loss", [rows])


def _as_written(value: Any) -> str:
    """A number may be a code or a year, so it is neither grouped nor cut short."""
    if isinstance(value, float):
        return f"{value:.15g}" if value.is_integer() else f"{value:.7g}"
    return str(value)


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
