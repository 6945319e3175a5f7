"""How predictions change as one feature, or two, vary and the rest stay as they are."""

from collections.abc import Iterator

import polars as pl

from fitproof.report import charts
from fitproof.report.charts import Axis, Rule
from fitproof.report.document import Block, Chart, Detail, Drawing, Section, Text
from fitproof.results.phrases import listing, number
from fitproof.results.result import Result

_OPEN = 8  # the rest stay folded
_NEAR = Axis("share", "Rows near here", percent=True)


def sections(result: Result) -> list[Section]:
    return [
        Section(
            "Profiles",
            list(_profiles(result)),
            intro="The average prediction as one feature varies and the others stay as they are.",
        ),
        Section("Two features together", list(_surfaces(result))),
        Section(
            "One row",
            list(_row(result)),
            intro="What would be predicted for the chosen row, were one of its values different.",
        ),
    ]


def _profiles(result: Result) -> Iterator[Block]:
    if (table := result.details.get("profiles")) is None:
        return
    single = table["class"][0] is None
    ends = ("low", "high") if single else ("mean", "mean")
    height = _height(result, table, *ends)
    found = []
    for part in table.partition_by("feature", maintain_order=True):
        thin = part.filter("thin")["value"].unique(maintain_order=True)
        few = f"Few rows lie near {listing(thin, most=3)}." if len(thin) else None
        caption = " ".join(filter(None, [_empty_cell(part), few])) or None
        spec = _curve(part, height, ends if single else None, [_NEAR])
        found.append(Chart(part["feature"][0], spec, caption))
    yield from found[:_OPEN]
    yield Detail("The other features", found[_OPEN:])
    yield Text(
        "The band holds the middle 80% of the rows' own profiles. "
        * single
        + "This is how the model behaves, not what causes the outcome; among correlated features "
        "it includes combinations that never occur.",
        quiet=True,
    )


def _surfaces(result: Result) -> Iterator[Block]:
    if (table := result.details.get("surface")) is None:
        return
    across, down = Axis("x", table["across"][0]), Axis("y", table["down"][0])
    height = _height(result, table, "mean", "mean")
    for part in table.partition_by("class", maintain_order=True):
        cells = part.select("mean", "thin").rows()
        text = pl.Series(["" if thin else _short(mean, height) for mean, thin in cells])
        spec = charts.heatmap(
            part.with_columns(text=text), across, down, height, text="text", tips=[_NEAR]
        )
        title = ": ".join(filter(None, [result.about["response"], part["class"][0]]))
        caption = "Stronger is higher. Cells without a number have almost no rows."
        yield Chart(title, spec, caption, wide=part.height == table.height)


def _row(result: Result) -> Iterator[Block]:
    if (table := result.details.get("row_profiles")) is None:
        return
    height = _height(result, table, "mean", "mean")
    for part in table.partition_by("feature", maintain_order=True):
        own = part.filter("own").head(1)
        rules = [Rule(x=x, label="this row") for x in own["x"].drop_nulls()]
        caption = f"This row has {own['value'][0] if own.height else 'no value'}."
        caption = " ".join(filter(None, [caption, _empty_cell(part)]))
        yield Chart(part["feature"][0], _curve(part, height, None, [], rules), caption)


def _empty_cell(part: pl.DataFrame) -> str | None:
    """Along an axis of numbers it has no place, so the caption gives it."""
    if part["x"][0] is None or not part["x"].has_nulls():
        return None
    means = part.filter(pl.col("x").is_null()).select("class", "mean").rows()
    said = (number(mean) + (f" for {label}" if label else "") for label, mean in means)
    return f"An empty cell gives {listing(said)}."


def _curve(
    part: pl.DataFrame,
    height: Axis,
    band: tuple[str, str] | None,
    tips: list[Axis],
    rules: list[Rule] | None = None,
) -> Drawing | None:
    series = None if part["class"][0] is None else "class"
    if part["x"][0] is None:
        return charts.forest(part, "value", height, interval=band, series=series, tips=tips)
    across = Axis("x", part["feature"][0])
    if series is None:
        empty = part.filter(pl.col("x").is_null())["mean"]
        rules = [*(rules or ()), *(Rule(y=mean, label="empty cell") for mean in empty)]
    part = part.drop_nulls("x")
    return charts.lines(
        part, across, height, series=series, band=band, points=True, rules=rules or (), tips=tips
    )


def _height(result: Result, table: pl.DataFrame, low: str, high: str) -> Axis:
    """One scale for all of a table's charts, so that a flat profile looks flat."""
    least, most = table.select(
        least=pl.min_horizontal(low, "mean").min(), most=pl.max_horizontal(high, "mean").max()
    ).row(0)
    room = (most - least) / 25 or 1
    return Axis("mean", result.about["response"], domain=(least - room, most + room))


def _short(value: float, height: Axis) -> str:
    """Shares get two decimals, unless they are all small."""
    is_share = height.domain and 0.05 < height.domain[1] < 1.1
    return f"{value:z.2f}" if is_share else number(value, digits=2)
