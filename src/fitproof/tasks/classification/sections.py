"""The sections on a classifier's thresholds, labels and scores."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from fitproof.engine.diagnostics import CLASS_SHARES
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.details import Shown, apart, together
from fitproof.report.document import Block, Chart, Section
from fitproof.results.phrases import percent
from fitproof.results.result import Result
from fitproof.tasks.classification.distributions import (
    CLASS_RANKS,
    CLASS_STEPS,
    CONFUSED_PAIRS,
    CONFUSION,
    CURVES,
    MISTAKE_DISTANCES,
    OPERATING_POINT,
    RELIABILITY,
    SCORE_HISTOGRAM,
)
from fitproof.tasks.classification.thresholds import THRESHOLDS
from fitproof.tasks.distributions import DIVERGENCE, divergence_blocks

_ROWS = Axis("rows", "Rows")
_SHARE = Axis("share", "Share of rows", percent=True)


def thresholds(result: Result) -> Section:
    if (tuned := THRESHOLDS.get(result)) is None:
        return Section("Recommended threshold")
    cuts = pl.Series([f"{cut:g}" for cut in tuned["threshold"]])
    table = tables.crosstab(tuned.with_columns(threshold=cuts), ["model", "threshold"], "metric")
    intro = "Chosen on one half of the data, and measured on the other."
    return Section("Recommended threshold", [table], main=True, intro=intro)


def mistakes(result: Result) -> Section:
    blocks = apart(
        result,
        (CONFUSION, partial(_confusion, result)),
        (CLASS_SHARES, _class_shares),
        (CLASS_STEPS, _class_steps),
        (CLASS_RANKS, _class_ranks),
        (CONFUSED_PAIRS, _confused_pairs),
    )
    if blocks:
        blocks += together(result, (DIVERGENCE, divergence_blocks))
    return Section("Predicted labels", blocks, intro="Which rows are taken for which class.")


def ranking(result: Result) -> Section:
    show = together if _is_binary(result) else apart
    intro = "How well the scores sort the rows, at every possible threshold."
    return Section("Ranking", show(result, (CURVES, partial(_curves, result))), intro=intro)


def scores(result: Result) -> Section:
    calibration = together(result, (RELIABILITY, partial(_reliability, result)))
    shown: list[Shown] = [(SCORE_HISTOGRAM, partial(_score_histogram, result))]
    if _is_binary(result):
        shown += [(CURVES, partial(_by_threshold, result)), (MISTAKE_DISTANCES, _distances)]
    intro = "What the scores look like, and whether they can be taken at face value."
    return Section("Scores", calibration + apart(result, *shown), intro=intro)


def _is_binary(result: Result) -> bool:
    return result.about.get("task") == "binary"


def _share(column: str, title: str) -> Axis:
    return Axis(column, title, percent=True, domain=(0, 1))


def _confusion(result: Result, table: pl.DataFrame) -> Iterator[Block]:
    labels = [tables.amount(rows) if rows or table.height <= 16 else "" for rows in table["rows"]]
    spec = charts.heatmap(
        table.with_columns(text=pl.Series(labels)),
        Axis("predicted", "Predicted"),
        Axis("actual", "Actual"),
        _share("share_of_class", "Share of the actual class"),
        text="text",
        tips=[_ROWS],
    )
    caption = "Correct predictions lie on the diagonal. Shading is the share of the actual class."
    if table.height < len(result.about.get("classes", ())) ** 2:
        caption += " The other classes are pooled, so their corner holds mistakes too."
    yield Chart("Confusion matrix", spec, caption, wide=table.height > 49)


def _class_shares(table: pl.DataFrame) -> Iterator[Block]:
    long = table.unpivot(["actual", "predicted"], index="class", value_name="share")
    spec = charts.bars(long, "class", _SHARE, series="variable", muted=["actual"])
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
    spec = charts.bars(table.with_columns(label=pl.Series(labels)), "label", share, tips=[_ROWS])
    yield Chart("How many classes off", spec, "A mistake by one class is a near miss.")


def _class_ranks(table: pl.DataFrame) -> Iterator[Block]:
    labels = [
        f"Choice {rank}{' or later' if beyond else ''}"
        for rank, beyond in table.select("rank", "or_more").iter_rows()
    ]
    spec = charts.bars(table.with_columns(label=pl.Series(labels)), "label", _SHARE, tips=[_ROWS])
    caption = "The second choice is a near miss. Tied scores count as the later choice."
    yield Chart("Where the right class came", spec, caption)


def _curves(result: Result, table: pl.DataFrame) -> Iterator[Block]:
    binary = _is_binary(result)
    line = partial(charts.lines, series="model" if binary else "class", tips=["threshold"])
    recall = _share("recall", "Positives found (recall)")
    flagged = _share("flagged", "Rows flagged, highest scores first")
    base_rate = [Rule(y=table["precision"][-1], label="chance")] if binary else []
    some = table.drop_nulls("precision")
    cut = table["class"].n_unique() < len(result.about.get("classes", ()))
    each = (
        "" if binary else f" Each {'of the largest classes' if cut else 'class'} against the rest."
    )
    yield Chart(
        "ROC curve",
        line(table, _share("false_alarms", "Negatives flagged"), recall, diagonal=True),
        f"Nearer the top left is better. The diagonal is chance.{each}",
    )
    yield Chart(
        "Precision and recall",
        line(some, recall, _share("precision", "Precision"), rules=base_rate),
        "How often a flag is right, as more of the positives are found.",
    )
    if binary:
        yield Chart(
            "Cumulative gain",
            line(table, flagged, recall, diagonal=True),
            "The share of all positives reached by acting on the highest scores.",
        )
        yield Chart(
            "Lift",
            line(some, flagged, Axis("lift", "Lift"), rules=[Rule(y=1)]),
            "How many times more positives that finds than picking rows at random.",
        )


def _threshold(result: Result, table: pl.DataFrame) -> list[Rule]:
    if (points := OPERATING_POINT.get(result)) is None:
        return []
    rows = points.filter(pl.col("model") == table["model"][0])
    return [Rule(x=threshold, label="threshold") for threshold in rows["threshold"]]


def _recommended(result: Result, table: pl.DataFrame) -> list[Rule]:
    if (tuned := THRESHOLDS.get(result)) is None:
        return []
    rows = tuned.filter(pl.col("model") == table["model"][0])
    return [Rule(x=threshold, label="recommended") for threshold in rows["threshold"][:1]]


def _score_histogram(result: Result, table: pl.DataFrame) -> Iterator[Block]:
    binary = _is_binary(result)
    spec = charts.histogram(
        table,
        Axis("start", "Score" if binary else "Score of the likeliest class"),
        "end",
        Axis("share", "Share of the class" if binary else "Share of such rows", percent=True),
        series="side",
        muted=[table["side"][0]],
        rules=_threshold(result, table),
        tips=[_ROWS],
    )
    title = "Scores by actual class" if binary else "Confidence when right and wrong"
    yield Chart(title, spec, "Less overlap is better. The outer bars include what lies beyond.")


def _reliability(result: Result, table: pl.DataFrame) -> Iterator[Block]:
    happened = "Share that were positive" if _is_binary(result) else "Share that were right"
    spec = charts.lines(
        table,
        Axis("predicted", "Predicted probability", percent=True),
        Axis("observed", happened, percent=True),
        series="model",
        points=True,
        diagonal=True,
        tips=[_ROWS],
    )
    caption = "On the diagonal, probabilities mean what they say. Above it, they are too low."
    yield Chart("Calibration", spec, caption)


def _by_threshold(result: Result, table: pl.DataFrame) -> Iterator[Block]:
    titles = {name: tables.metric(name).text for name in ("precision", "recall", "f1", "accuracy")}
    long = (
        table.drop_nulls("threshold").rename(titles).unpivot([*titles.values()], index="threshold")
    )
    spec = charts.lines(
        long,
        Axis("threshold", "Threshold"),
        Axis("value", domain=(0, 1)),
        series="variable",
        rules=_recommended(result, table) or _threshold(result, table),
    )
    caption = "A threshold picked from this chart will do a little less well on new rows."
    yield Chart("Metrics by threshold", spec, caption)


def _distances(table: pl.DataFrame) -> Iterator[Block]:
    distance = Axis("start", "Distance of the score from the threshold")
    spec = charts.histogram(table, distance, "end", _ROWS, series="mistake")
    caption = "Mistakes on the left were near misses. Those on the right were confidently wrong."
    yield Chart("How near the mistakes came", spec, caption)
