"""What drives the model's predictions and its errors?"""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from fitproof.evaluation.sections.metrics import Lineup
from fitproof.explanation import profile_charts
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.document import Block, Card, Cell, Chart, Detail, Section, Table, Text
from fitproof.results.phrases import listing, percent
from fitproof.results.result import Result

_CARDS, _CHARTED, _MOST_CLASSES = 3, 20, 8


def explain_page(result: Result) -> list[Section]:
    def remarks(part: str) -> Iterator[Block]:
        return map(Text, result.about["remarks"].get(part, ()))

    return [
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
        *profile_charts.sections(result),
        Section(
            "A simple imitation",
            [*remarks("surrogate"), *_surrogate(result)],
            main="importance" not in result.details,
            intro="Rules fitted to the model's predictions, and judged on rows they had not seen.",
        ),
        Section(
            "Can the errors be predicted?",
            [*remarks("errors"), *_errors(result)],
            main="importance" not in result.details,
            intro="A second learner tries, on rows it has not seen. A correlation of 0 is chance.",
        ),
        Section(
            "Robustness",
            [*remarks("robustness"), *_noise(result)],
            intro="What happens when the numbers going in are slightly off.",
        ),
    ]


def _importance(result: Result) -> Iterator[Block]:
    title = f"{tables.metric(Lineup(result).primary).text} worsens by"
    if (table := result.details.get("importance")) is not None:
        for row in table.filter(~pl.col("together")).head(_CARDS).iter_rows(named=True):
            yield Card(row["feature"], tables.cell(row), f"{title} this much when it is shuffled")
        kind = pl.when("together").then(pl.lit("correlated, shuffled together"))
        shown = table.head(_CHARTED).with_columns(kind=kind.otherwise(pl.lit("shuffled alone")))
        spec = charts.bars(
            shown, "feature", Axis("value", title), interval=("low", "high"), series="kind"
        )
        caption = "A feature can look unimportant because a correlated one stands in for it."
        yield Chart("Permutation importance", spec, caption, wide=True)
        yield _losses(table, title, None)
    if (table := result.details.get("refitted")) is not None:
        yield _losses(table, title, "Trained again without each feature")
    if (table := result.details.get("own_importance")) is not None:
        spec = charts.bars(table.head(_CHARTED), "term", Axis("share", "Share", percent=True))
        caption = "From training. It favours features with many values, useful or not."
        yield Detail("The model's own importances", [Chart("Own importance", spec, caption, True)])


def _losses(table: pl.DataFrame, heading: str, title: str | None) -> Table:
    ranked = "best_rank" in table and table["best_rank"].count() > 0
    rows: list[list[str | Cell]] = [
        [
            row["feature"] + " (together)" * row.get("together", False),
            tables.cell(row),
            *([_rank(row["best_rank"], row["worst_rank"])] if ranked else []),
        ]
        for row in table.head(tables.MOST_ROWS).iter_rows(named=True)
    ]
    return Table(["Feature", heading, *["Rank"] * ranked], rows, title, brief=8, total=table.height)


def _rank(best: int | None, worst: int | None) -> str:
    return "" if best is None else str(best) if best == worst else f"{best} to {worst}"


def _coefficients(result: Result) -> Iterator[Block]:
    if (table := result.details.get("coefficients")) is None:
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
    if zeros := result.details["zeros"]["term"].to_list():
        yield Text(f"Zero, and so unused: {listing(zeros, most=40)}.")


def _surrogate(result: Result) -> Iterator[Block]:
    if (table := result.details.get("surrogate")) is None:
        return
    said = {"label": "Predicts"} if table["label"][0] else {"value": result.about["response"]}
    yield tables.from_frame(table, {"rule": "Where", "share": "Rows"} | said, {"share": percent})
    row = result.estimates.filter(pl.col("metric").str.starts_with("fidelity_")).row(0, named=True)
    found, how = tables.cell(row), "Agreement" if table["label"][0] else "R²"
    interval = f" ({found.aside})" if found.aside else ""
    yield Text(f"{how} with the model: {found.text}{interval}. 1 is a perfect imitation.")


def _errors(result: Result) -> Iterator[Block]:
    if (located := result.details.get("error_features")) is None:
        return
    rows: list[list[str | Cell]] = []
    for row in result.estimates.filter(metric="correlation").iter_rows(named=True):
        question, label = row["model"].removeprefix("error "), row["class"]
        own = located.filter(pl.col("question") == question, pl.col("class").eq_missing(label))
        where = (f"{name} ({percent(share)})" for name, share in own["feature", "share"][:4].rows())
        asked = "How large?" if question == "size" else "Too high or too low?"
        asked += f" ({label})" if label else ""
        rows.append([asked, ", ".join(where) or "no clear pattern", tables.cell(row)])
    yield Table(["Question", "Predicted from", "Correlation"], rows, labels=2)
    yield Text(
        "A predictable direction is structure that the model missed. A predictable size alone "
        "means that some rows are noisier than others.",
        quiet=True,
    )


def _noise(result: Result) -> Iterator[Block]:
    if (table := result.details.get("noise")) is None:
        return
    shift = Axis("shift", "Mean change of the prediction")
    if table["flipped"].null_count():
        spec = charts.bars(table.head(_CHARTED), "feature", shift)
    else:
        flipped = Axis("flipped", "Decisions flipped", percent=True)
        spec = charts.bars(table.head(_CHARTED), "feature", flipped, tips=[shift])
    yield Chart("Noise in one feature at a time", spec, "Categories and codes get no noise.", True)
    names = {"shift": "Mean change of the prediction", "decisions_kept": "Share of decisions kept"}
    noisy = f"{result.about['models'][0]} with noise"
    found = result.estimates.filter((pl.col("model") == noisy) | (pl.col("against") == noisy))
    rows: list[list[str | Cell]] = [
        [
            names.get(row["metric"], f"{tables.metric(row['metric']).text}: clean minus noisy"),
            tables.cell(row),
        ]
        for row in found.iter_rows(named=True)
    ]
    yield Table(["Noise in all of them", "Value"], rows)
