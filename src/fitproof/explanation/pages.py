"""The page of `explain`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from fitproof.evaluation.sections.metrics import Lineup
from fitproof.explanation.contributions import CONTRIBUTIONS, REASONS
from fitproof.explanation.effects import PROFILES, ROW_PROFILES, SURFACE
from fitproof.explanation.errors import ERROR_FEATURES
from fitproof.explanation.importance import IMPORTANCE, REFITTED
from fitproof.explanation.internals import BUILT_IN, COEFFICIENTS, ZEROS
from fitproof.explanation.robustness import NOISE, REWRITES
from fitproof.explanation.surrogate import RULES
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.document import Block, Cell, Chart, Detail, Drawing, Section, Table, Text
from fitproof.results.phrases import listing, number, percent
from fitproof.results.result import Result

_CHARTED, _MOST_CLASSES = 20, 8
_OPEN = 8  # the rest stay folded
_BAND = "Middle 80% of rows"
_NEAR = Axis("share", "Rows near here", percent=True)


def explain_page(result: Result) -> list[Section]:
    def remarks(part: str) -> Iterator[Block]:
        return map(Text, result.about["remarks"].get(part, ()))

    return [
        Section(
            "Reasons for this row",
            [*_contributions(REASONS.get(result), "Contribution"), *remarks("reasons")],
            main=True,
            intro="What each of its values adds to the prediction (Shapley values). They describe "
            "the model, and not what would change the outcome.",
        ),
        Section(
            "Contributions",
            [*_contributions(CONTRIBUTIONS.get(result), "Mean size"), *remarks("contributions")],
            intro="How far each feature moves a row's prediction, up or down, on average.",
        ),
        Section(
            "Importance",
            [*_importance(result), *remarks("importance")],
            main=True,
            intro="How much worse the model does when a feature's values are shuffled among rows.",
        ),
        Section(
            "Coefficients",
            list(_coefficients(result)),
            main=True,
            intro="What one standard deviation more of each term adds to the model's linear score.",
        ),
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
        Section(
            "A simple imitation",
            [*remarks("surrogate"), *_surrogate(result)],
            main=IMPORTANCE.get(result) is None,
            intro="Rules fitted to the model's predictions, and judged on rows they had not seen.",
        ),
        Section(
            "Can the errors be predicted?",
            [*remarks("errors"), *_errors(result)],
            main=IMPORTANCE.get(result) is None,
            intro="A second learner tries, on rows it has not seen. A correlation of 0 is chance.",
        ),
        Section(
            "Robustness",
            [*remarks("robustness"), *_rewrites(result), *_noise(result)],
            intro="What happens when the inputs are slightly off.",
        ),
    ]


def _contributions(table: pl.DataFrame | None, title: str) -> Iterator[Block]:
    if table is None:
        return
    header, label = {"feature": "Feature"}, pl.col("feature")
    if "value" in table:
        header, label = header | {"value": "Value"}, pl.format("{} = {}", "feature", "value")
    shown = table.head(_CHARTED).with_columns(label=label)
    spec = charts.bars(shown, "label", Axis("contribution", title), rules=[Rule(x=0)])
    yield Chart("The largest contributions", spec, wide=True)
    numbers = {"contribution": title}
    if table["error"].count():
        numbers["error"] = "Standard error"
    yield replace(tables.from_frame(table, header | numbers, labels=len(header)), brief=8)


def _importance(result: Result) -> Iterator[Block]:
    title = f"{tables.metric(Lineup(result).primary).text} worsens by"
    if (table := IMPORTANCE.get(result)) is not None:
        table = table.drop_nulls("value")
        kind = pl.when("together").then(pl.lit("correlated, shuffled together"))
        shown = table.head(_CHARTED).with_columns(kind=kind.otherwise(pl.lit("shuffled alone")))
        spec = charts.bars(
            shown, "feature", Axis("value", title), interval=("low", "high"), series="kind"
        )
        caption = "A feature can look unimportant because a correlated one stands in for it."
        yield Chart("Permutation importance", spec, caption, wide=True)
        yield _losses(table, title, None)
    if (table := REFITTED.get(result)) is not None:
        yield _losses(table, title, "Trained again without each feature")
    if (table := BUILT_IN.get(result)) is not None:
        spec = charts.bars(table.head(_CHARTED), "term", Axis("share", "Share", percent=True))
        caption = "From training. It favours features with many values, useful or not."
        yield Detail("The model's own importances", [Chart("Own importance", spec, caption, True)])


def _losses(table: pl.DataFrame, heading: str, title: str | None) -> Table:
    ranked = "best_rank" in table and table["best_rank"].count() > 0
    rows: list[list[str | Cell]] = [
        [
            f"{row['feature']} (together)" if row.get("together") else row["feature"],
            tables.cell(row),
            *([_rank(row["best_rank"], row["worst_rank"])] if ranked else []),
        ]
        for row in table.head(tables.MOST_ROWS).iter_rows(named=True)
    ]
    header = ["Feature", heading, "Rank"] if ranked else ["Feature", heading]
    return Table(header, rows, title, brief=8, total=table.height)


def _rank(best: int | None, worst: int | None) -> str:
    return "" if best is None else str(best) if best == worst else f"{best} to {worst}"


def _coefficients(result: Result) -> Iterator[Block]:
    if (table := COEFFICIENTS.get(result)) is None:
        return
    by_class = table["class"].null_count() < table.height
    size = Axis("standardised", "Per standard deviation")
    terms = table["term"].unique(maintain_order=True)[: _CHARTED // (1 + by_class)]
    top = table.filter(pl.col("term").is_in(terms.implode()))
    spec = charts.bars(top, "term", size, series="class" if by_class else None, rules=[Rule(x=0)])
    yield Chart("Standardised coefficients", spec, wide=True)
    linked = table["moves_with"].null_count() < table.height
    header = {"term": "Term"} | ({"moves_with": "Moves with"} if linked else {})
    numbers = {"standardised": "Per standard deviation", "coefficient": "As fitted"}
    if by_class:
        classes = table["class"].unique(maintain_order=True)[:_MOST_CLASSES]
        numbers = {f"class {name}": name for name in classes}
        table = table.with_columns(pl.format("class {}", "class").alias("class"))
        table = table.pivot("class", index=["term", "moves_with"], values="standardised")
    yield replace(tables.from_frame(table, header | numbers, labels=len(header)), brief=8)
    if linked:
        yield Text("Terms that move together can trade size and sign: read neither alone.", True)
    if zeros := ZEROS.read(result)["term"].to_list():
        yield Text(f"Zero, and so unused: {listing(zeros, most=40)}.")


def _surrogate(result: Result) -> Iterator[Block]:
    if (table := RULES.get(result)) is None:
        return
    header = {"label": "Predicts"} if table["label"][0] else {"value": result.about["response"]}
    yield tables.from_frame(table, {"rule": "Where", "share": "Rows"} | header, {"share": percent})
    row = result.estimates.filter(
        pl.col("metric").is_in(["fidelity_r2", "fidelity_agreement"])
    ).row(0, named=True)
    fidelity, how = tables.cell(row), "Agreement" if table["label"][0] else "R²"
    interval = f" ({fidelity.aside})" if fidelity.aside else ""
    yield Text(f"{how} with the model: {fidelity.text}{interval}. 1 is a perfect imitation.")


def _errors(result: Result) -> Iterator[Block]:
    if (located := ERROR_FEATURES.get(result)) is None:
        return
    rows: list[list[str | Cell]] = []
    for row in result.estimates.filter(metric="correlation").iter_rows(named=True):
        question, label = "size" if row["model"] == "error size" else "direction", row["class"]
        features = located.filter(pl.col("question") == question, pl.col("class").eq_missing(label))
        where = (
            f"{name} ({percent(share)})" for name, share in features["feature", "share"][:4].rows()
        )
        asked = "How large?" if question == "size" else "Too high or too low?"
        asked += f" ({label})" if label else ""
        rows.append([asked, ", ".join(where) or "no clear pattern", tables.cell(row)])
    yield Table(["Question", "Predicted from", "Correlation"], rows, labels=2)
    yield Text(
        "A predictable direction is structure that the model missed. A predictable size alone "
        "means that some rows are noisier than others.",
        quiet=True,
    )


def _rewrites(result: Result) -> Iterator[Block]:
    if (table := REWRITES.get(result)) is None:
        return
    rows: list[list[str | Cell]] = []
    for row in table.iter_rows(named=True):
        gaps = result.estimates.filter(against=row["model"]).iter_rows(named=True)
        flipped = "" if row["flipped"] is None else percent(row["flipped"])
        gap = next(map(tables.cell, gaps), "")
        rows.append([f"{row['column']}: {row['change']}", number(row["shift"]), flipped, gap])
    is_scored = any(row[-1] for row in rows)
    metric = tables.metric(Lineup(result).primary).text if is_scored else "Metric"
    header = ["Change", "Mean change of the prediction", "Decisions flipped"]
    yield Table([*header, f"{metric}: clean minus changed"], rows)


def _noise(result: Result) -> Iterator[Block]:
    if (table := NOISE.get(result)) is None:
        return
    shift = Axis("shift", "Mean change of the prediction")
    flipped = Axis("flipped", "Decisions flipped", percent=True)
    size, *tips = [shift] if table["flipped"].has_nulls() else [flipped, shift]
    spec = charts.bars(table.head(_CHARTED), "feature", size, tips=tips)
    yield Chart("Noise in one feature at a time", spec, "Categories and codes get no noise.", True)
    names = {"shift": "Mean change of the prediction", "decisions_kept": "Share of decisions kept"}
    noisy = f"{result.about['models'][0]} with noise"
    estimates = result.estimates.filter((pl.col("model") == noisy) | (pl.col("against") == noisy))
    rows: list[list[str | Cell]] = [
        [
            names.get(row["metric"], f"{tables.metric(row['metric']).text}: clean minus noisy"),
            tables.cell(row),
        ]
        for row in estimates.iter_rows(named=True)
    ]
    yield Table(["Noise in all of them", "Value"], rows)


def _profiles(result: Result) -> Iterator[Block]:
    if (table := PROFILES.get(result)) is None:
        return
    single = table["class"][0] is None
    ends = ("low", "high") if single else None
    height = _height(result, table, *ends or ())
    drawn = []
    for part in table.partition_by("feature", maintain_order=True):
        thin = part.filter("thin")["value"].unique(maintain_order=True)
        few = f"Few rows lie near {listing(thin, most=3)}." if len(thin) else None
        caption = " ".join(filter(None, [_empty_cell(part), few])) or None
        spec = _curve(part, height, ends, [_NEAR])
        drawn.append(Chart(part["feature"][0], spec, caption))
    yield from drawn[:_OPEN]
    yield Detail("The other features", drawn[_OPEN:])
    band = "The band holds the middle 80% of the rows' own profiles. " if single else ""
    yield Text(
        f"{band}This is how the model behaves, not what causes the outcome; among correlated "
        "features it includes combinations that never occur.",
        quiet=True,
    )


def _surfaces(result: Result) -> Iterator[Block]:
    if (table := SURFACE.get(result)) is None:
        return
    across, down = Axis("x", table["across"][0]), Axis("y", table["down"][0])
    height = _height(result, table)
    for part in table.partition_by("class", maintain_order=True):
        cells = part.select("mean", "thin").rows()
        text = pl.Series(["" if thin else _short(mean, height) for mean, thin in cells])
        spec = charts.heatmap(
            part.with_columns(text=text), across, down, height, text="text", tips=[_NEAR]
        )
        title = ": ".join(filter(None, [result.about["response"], part["class"][0]]))
        caption = "Cells without a number have almost no rows."
        yield Chart(title, spec, caption, wide=part.height == table.height)


def _row(result: Result) -> Iterator[Block]:
    if (table := ROW_PROFILES.get(result)) is None:
        return
    height = _height(result, table)
    for part in table.partition_by("feature", maintain_order=True):
        actual = part.filter("own").head(1)
        rules = [Rule(x=x, label="this row") for x in actual["x"].drop_nulls()]
        caption = f"This row has {actual['value'][0] if actual.height else 'no value'}."
        caption = " ".join(filter(None, [caption, _empty_cell(part)]))
        yield Chart(part["feature"][0], _curve(part, height, None, [], rules), caption)


def _empty_cell(part: pl.DataFrame) -> str | None:
    """A caption for the empty cell, which has no place along an axis of numbers."""
    if part["x"][0] is None or not part["x"].has_nulls():
        return None
    means = part.filter(pl.col("x").is_null()).select("class", "mean").rows()
    values = (number(mean) + (f" for {label}" if label else "") for label, mean in means)
    return f"An empty cell gives {listing(values)}."


def _curve(
    part: pl.DataFrame,
    height: Axis,
    band: tuple[str, str] | None,
    tips: list[Axis],
    rules: Sequence[Rule] = (),
) -> Drawing | None:
    series = None if part["class"][0] is None else "class"
    if part["x"][0] is None:
        forest = partial(charts.forest, interval=band, interval_title=_BAND)
        return forest(part, "value", height, series=series, tips=tips)
    lines = partial(charts.lines, series=series, band=band, band_title=_BAND, points=True)
    across = Axis("x", part["feature"][0])
    return lines(part.drop_nulls("x"), across, height, rules=rules, tips=tips)


def _height(result: Result, table: pl.DataFrame, *band: str) -> Axis:
    """One scale for all of a table's charts, so that a flat profile looks flat."""
    drawn = table.select("mean", *band).to_numpy()
    least, most = float(np.nanmin(drawn)), float(np.nanmax(drawn))
    padding = (most - least) / 25 or 1
    return Axis("mean", result.about["response"], domain=(least - padding, most + padding))


def _short(value: float, height: Axis) -> str:
    """Shares get two decimals, unless they are all small."""
    is_share = height.domain and 0.05 < height.domain[1] < 1.1
    return f"{value:z.2f}" if is_share else number(value, digits=2)
