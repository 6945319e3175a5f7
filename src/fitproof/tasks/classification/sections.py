"""The sections on a classifier's thresholds, labels and scores."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from fitproof.engine.diagnostics import CLASS_SHARES
from fitproof.engine.evaluation import Row
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.details import apart, together
from fitproof.report.document import Block, Card, Cell, Chart, Section, Slider, Table, Text, View
from fitproof.results.phrases import number, percent, quoted
from fitproof.results.result import Result
from fitproof.tasks.classification.distributions import (
    CLASS_RANKS,
    CLASS_STEPS,
    CONFUSED_PAIRS,
    CONFUSION,
    CURVES,
    GAPS_BY_THRESHOLD,
    IN_USE,
    MISTAKE_DISTANCES,
    RELIABILITY,
    SCORE_HISTOGRAM,
)
from fitproof.tasks.classification.sweep import COUNTS, DIGITS
from fitproof.tasks.classification.thresholds import THRESHOLDS
from fitproof.tasks.deciles import deciles_section
from fitproof.tasks.distributions import (
    DIVERGENCE,
    ROWS,
    SHARE,
    divergence_blocks,
    over_time_section,
)

_SWEPT = ("precision", "recall", "f1", "accuracy")


def threshold_sections(result: Result) -> Iterator[Section]:
    if (tuned := THRESHOLDS.get(result)) is not None:
        tuned = tuned.with_columns(threshold=pl.Series([f"{cut:g}" for cut in tuned["threshold"]]))
        table = tables.crosstab(tuned, ["model", "threshold"], "metric")
        intro = (
            f"Chosen on half of the data, and measured on the other {tuned['rows'][0]:,} rows. "
            "The slider below counts all rows, so its numbers differ from these."
        )
        yield Section("Recommended threshold", [table], main=True, intro=intro)
    if _is_binary(result):
        blocks = apart(result, (CURVES, partial(_control, result)))
        intro = "What each threshold would have done on these rows."
        yield Section("Try another threshold", blocks, intro=intro)


def class_sections(result: Result) -> Iterator[Section]:
    share = Axis("value", f"Share {_outcome_names(result)[-1]}", percent=True)
    yield over_time_section(result, share)
    blocks = apart(
        result,
        (CONFUSION, partial(_confusion, result)),
        (CLASS_SHARES, partial(_class_shares, result)),
        (CLASS_STEPS, _class_steps),
        (CLASS_RANKS, _class_ranks),
        (CONFUSED_PAIRS, _confused_pairs),
    )
    blocks += together(result, (DIVERGENCE, divergence_blocks))
    yield Section("Predicted labels", blocks, intro="Which rows are taken for which class.")
    blocks = (together if _is_binary(result) else apart)(result, (CURVES, partial(_curves, result)))
    intro = "How well the scores sort the rows, at every possible threshold."
    yield Section("Ranking", blocks, intro=intro)
    blocks = together(result, (RELIABILITY, partial(_reliability, result)))
    shown = (SCORE_HISTOGRAM, partial(_score_histogram, result)), (MISTAKE_DISTANCES, _distances)
    intro = "What the scores look like, and whether they can be taken at face value."
    yield Section("Scores", blocks + apart(result, *shown), intro=intro)
    yield deciles_section(result)


def _outcome_names(result: Result) -> list[str]:
    return result.about.get("class_names", result.about["classes"])


def _is_binary(result: Result) -> bool:
    return result.about.get("task") == "binary"


def _named(result: Result, table: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """The table with the names of outcomes in place of labels such as 0 and 1."""
    named = pl.col(columns).replace(result.about["classes"], _outcome_names(result))
    return table.with_columns(named)


def _share(column: str, title: str) -> Axis:
    return Axis(column, title, percent=True, domain=(0, 1))


def _confusion(result: Result, table: pl.DataFrame) -> Iterator[Block]:
    labels = [tables.amount(rows) if rows or table.height <= 16 else "" for rows in table["rows"]]
    spec = charts.heatmap(
        _named(result, table, "actual", "predicted").with_columns(text=pl.Series(labels)),
        Axis("predicted", "Predicted"),
        Axis("actual", "Actual"),
        _share("share_of_class", "Share of the actual class"),
        text="text",
        tips=[ROWS],
    )
    caption = "Correct predictions lie on the diagonal. Shading is the share of the actual class."
    if table.height < len(result.about.get("classes", ())) ** 2:
        caption += " The other classes are pooled, so their corner holds mistakes too."
    yield Chart("Confusion matrix", spec, caption, wide=table.height > 49)


def _class_shares(result: Result, table: pl.DataFrame) -> Iterator[Block]:
    table = _named(result, table, "class")
    long = table.unpivot(["actual", "predicted"], index="class", value_name="share")
    spec = charts.bars(long, "class", SHARE, series="variable", muted=["actual"])
    yield Chart("Predicted and actual classes", spec, "Unequal bars show a class that is favoured.")


def _confused_pairs(table: pl.DataFrame) -> Iterator[Block]:
    header = {
        "actual": "Actual",
        "predicted": "Taken for",
        "rows": "Rows",
        "share_of_class": "Share of the class",
        "share_of_mistakes": "Share of all mistakes",
    }
    formats: dict[str, tables.Format] = {"rows": tables.amount}
    formats |= dict.fromkeys(["share_of_class", "share_of_mistakes"], percent)
    yield tables.from_frame(table.head(8), header, formats, title="Most confused pairs", labels=2)


def _class_steps(table: pl.DataFrame) -> Iterator[Block]:
    labels = [
        f"{abs(steps)}{' or more' if beyond else ''} too {'high' if steps > 0 else 'low'}"
        for steps, beyond in table.select("steps", "or_more").iter_rows()
    ]
    share = Axis("share", "Share of mistakes", percent=True)
    spec = charts.bars(table.with_columns(label=pl.Series(labels)), "label", share, tips=[ROWS])
    yield Chart("How many classes off", spec, "A mistake by one class is a near miss.")


def _class_ranks(table: pl.DataFrame) -> Iterator[Block]:
    labels = [
        f"Choice {rank}{' or later' if beyond else ''}"
        for rank, beyond in table.select("rank", "or_more").iter_rows()
    ]
    spec = charts.bars(table.with_columns(label=pl.Series(labels)), "label", SHARE, tips=[ROWS])
    caption = "The second choice is a near miss. Tied scores count as the later choice."
    yield Chart("Where the right class came", spec, caption)


def _curves(result: Result, table: pl.DataFrame) -> Iterator[Block]:
    binary = _is_binary(result)
    line = partial(charts.lines, series="model" if binary else "class", tips=["threshold"])
    others, sought = map(quoted, _outcome_names(result)) if binary else ("Other", "the class's")
    recall = _share("recall", f"Share of {sought} rows found (recall)")
    flagged = _share("flagged", "Rows flagged, highest scores first")
    base_rate = [Rule(y=table["precision"][-1], label="chance")] if binary else []
    some = table.drop_nulls("precision")
    every = table["class"].n_unique() == len(result.about["classes"])
    which = "class" if every else "of the largest classes"
    each = "" if binary else f" Each {which} against the rest."
    yield Chart(
        "ROC curve",
        line(table, _share("false_alarms", f"{others} rows flagged"), recall, diagonal=True),
        f"Nearer the top left is better. The diagonal is chance.{each}",
    )
    yield Chart(
        "Precision and recall",
        line(some, recall, _share("precision", "Precision"), rules=base_rate),
        "How often a flag is right, as more rows are found.",
    )
    if binary:
        yield Chart(
            "Cumulative gain",
            line(table, flagged, recall, diagonal=True),
            f"The share of all {sought} rows reached by acting on the highest scores.",
        )
        yield Chart(
            "Lift",
            line(some, flagged, Axis("lift", "Lift"), rules=[Rule(y=1)]),
            f"How many times more {sought} rows that finds than picking rows at random.",
        )


def _score_histogram(result: Result, table: pl.DataFrame) -> Iterator[Block]:
    binary, table = _is_binary(result), _named(result, table, "side")
    in_use = CURVES.read(result).filter(model=table["model"][0], mark=IN_USE)
    spec = charts.histogram(
        table,
        Axis("start", "Score" if binary else "Score of the likeliest class"),
        "end",
        Axis("share", "Share of the class" if binary else "Share of such rows", percent=True),
        series="side",
        muted=[table["side"][0]],
        rules=[Rule(x=threshold, label="threshold") for threshold in in_use["threshold"]],
        tips=[ROWS],
    )
    title = "Scores by actual class" if binary else "Confidence when right and wrong"
    yield Chart(title, spec, "Less overlap is better. The outer bars include what lies beyond.")


def _reliability(result: Result, table: pl.DataFrame) -> Iterator[Block]:
    happened = f"Share that were {_outcome_names(result)[1] if _is_binary(result) else 'right'}"
    spec = charts.lines(
        table,
        Axis("predicted", "Predicted probability", percent=True),
        Axis("observed", happened, percent=True),
        series="model",
        points=True,
        diagonal=True,
        tips=[ROWS],
    )
    caption = "On the diagonal, probabilities mean what they say. Above it, they are too low."
    yield Chart("Calibration", spec, caption)


def _control(result: Result, curve: pl.DataFrame) -> Iterator[Block]:
    model, stops = curve["model"][0], curve.drop_nulls("threshold").sort("threshold")
    stops = stops.with_columns(money=pl.col("value") * pl.sum_horizontal(COUNTS))
    gaps = GAPS_BY_THRESHOLD.read(result).filter(model=model).drop_nulls("gap")
    rules, x = list[Rule](), Axis("threshold", "Threshold")
    if stops["tp"].count():  # which results of 0.1.0 lack
        marks, lines = stops["mark"].to_list(), stops.to_dicts()
        start = marks.index(IN_USE) if IN_USE in marks else len(marks) // 2
        rules = [Rule(x=lines[start]["threshold"], follows=model)]
        at = partial(_at_threshold, result, gaps, lines[start] if IN_USE in marks else None)
        views = [
            View(f"{cut:.{DIGITS}g}", partial(at, line), mark, {model: cut})
            for line, mark, cut in zip(lines, marks, stops["threshold"], strict=True)
        ]
        yield Slider(f"Threshold of {model}", views, start)
    if stops["sampled"].any():
        yield Text("Away from the threshold in use, these are estimated from a sample.", quiet=True)
    if stops["money"].count():
        drawing = charts.lines(stops, x, Axis("money", "Money in total"), rules=rules)
        yield Chart("Money by threshold", drawing, "Higher is better. A negative amount is a cost.")
    titles = {name: tables.metric(name).text for name in _SWEPT}
    long = stops.select("threshold", *titles).rename(titles).unpivot(index="threshold")
    y = Axis("value", "Value", domain=(0, 1))
    yield Chart("Metrics by threshold", charts.lines(long, x, y, series="variable", rules=rules))
    for (metric,), rows in gaps.group_by("metric", maintain_order=True):
        y = Axis("gap", "Gap from the reference group", percent=True)
        drawing = charts.lines(rows, x, y, series="slice", rules=[Rule(y=0), *rules])
        yield Chart(f"{tables.metric(metric).text}: gaps by threshold", drawing)


def _at_threshold(result: Result, gaps: pl.DataFrame, now: Row | None, at: Row) -> Iterator[Block]:
    """One stop of the slider. `now` is that of the threshold in use."""
    negative, positive = _outcome_names(result)
    if at["money"] is not None:
        change = now and now is not at and number(at["money"] - now["money"], signed=True)
        remark = f"{change} against the threshold in use" if change else None
        yield Card("Money in total", Cell(number(at["money"])), remark)
    yield Card("Rows flagged", Cell(percent(at["flagged"])))
    yield Card("Precision", Cell(percent(at["precision"])), f"of flags are {quoted(positive)}")
    yield Card("Recall", Cell(percent(at["recall"])), f"of {quoted(positive)} rows are flagged")
    tn, fn, fp, tp = (tables.amount(at[name]) for name in COUNTS)
    yield Table(["Outcome", "Flagged", "Not flagged"], [[positive, tp, fn], [negative, fp, tn]])
    if gaps.height:
        yield tables.crosstab(
            gaps.filter(threshold=at["threshold"]),
            ["slice", "against"],
            "metric",
            title="Gaps between groups, in percentage points",
            draw=lambda row: Cell(f"{100 * row['gap']:+z.1f}"),
        )


def _distances(table: pl.DataFrame) -> Iterator[Block]:
    distance = Axis("start", "Distance of the score from the threshold")
    spec = charts.histogram(table, distance, "end", ROWS, series="mistake")
    caption = "Mistakes on the left were near misses. Those on the right were confidently wrong."
    yield Chart("How near the mistakes came", spec, caption)
