"""The report's sections on the grades, the judge, and the questions that changed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.personal import describes_people
from fitproof.engine.evaluation import Evaluation
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.details import apart, together
from fitproof.report.document import Block, Cell, Chart, Detail, Section, Table, Text
from fitproof.results.estimates import one, pick
from fitproof.results.findings import DetailTable, Evidence
from fitproof.results.result import Result
from fitproof.stats.rows import Array, take
from fitproof.tasks.distributions import Named, bins_of, totals
from fitproof.tasks.graded.correction import BIAS, human_grades
from fitproof.tasks.graded.judge import AGREEMENT, JUDGES, KAPPA
from fitproof.tasks.wins import ROUNDING, WINS, count_wins, wins_blocks

GRADES = DetailTable("grades", {"model": pl.String, "grade": pl.String, "share": pl.Float64})
JUDGE_AND_PEOPLE = DetailTable(
    "judge_and_people",
    dict.fromkeys(("model", "judge", "people"), pl.String) | {"rows": pl.Float64},
)
GOT_WORSE = DetailTable(
    "got_worse",
    dict.fromkeys(("model", "against"), pl.String)
    | {"row": pl.Int64, "id": pl.String, "grade": pl.Float64, "before": pl.Float64},
)
_LEVELS, _MOST_LISTED, _MOST_PAIRS = 11, 100, 10


def grade_tables(dataset: Dataset, model: Model) -> Iterator[Named]:
    """All models' grades are put on the same levels, so that their shares can be compared."""
    every = np.concatenate([each.prediction for each in dataset.models + dataset.baselines])
    codes, labels = _levels(model.prediction, every)
    weights = totals(codes, len(labels), dataset.mass)
    yield GRADES, {"grade": labels, "share": weights / weights.sum()}
    human = human_grades(dataset, model)
    if human is not None and len(checked := np.flatnonzero(~np.isnan(human))):
        theirs, names = _levels(human[checked], human[checked])
        cell = codes[checked] * len(names) + theirs
        rows = totals(cell, len(labels) * len(names), take(dataset.count, checked))
        grid = {"judge": np.repeat(labels, len(names)), "people": names * len(labels)}
        yield JUDGE_AND_PEOPLE, grid | {"rows": rows}


def _levels(grades: Array, among: Array) -> tuple[Array, list[str]]:
    """Each grade's level and the levels' names: the values if they are few, or else ranges."""
    distinct = np.unique(among)
    if len(distinct) <= _LEVELS:
        return np.searchsorted(distinct, grades), [f"{value:g}" for value in distinct]
    edges = np.histogram_bin_edges(distinct, _LEVELS - 1)
    names = [f"{a:.4g} to {b:.4g}" for a, b in pairwise(edges)]
    return bins_of(grades, edges).astype(np.intp), names


def grades(result: Result) -> Section:
    def chart(table: pl.DataFrame) -> Iterator[Block]:
        share = Axis("share", "Share of rows", percent=True)
        yield Chart("The grades given", charts.bars(table, "grade", share, series="model"))

    def grid(table: pl.DataFrame) -> Iterator[Block]:
        table = table.with_columns(text=pl.col("rows").cast(pl.Int64))
        axes = Axis("judge", "Judge"), Axis("people", "People"), Axis("rows", "Rows")
        caption = "The rows that both graded, by the grade that each gave."
        yield Chart("The judge and people", charts.heatmap(table, *axes, text="text"), caption)

    blocks = together(result, (GRADES, chart)) + apart(result, (JUDGE_AND_PEOPLE, grid))
    return Section("Grades", blocks)


def compares_judges(result: Result) -> bool:
    return bool(JUDGES.read(result)["shared"].any())


def judge(result: Result) -> Section:
    judges, table = JUDGES.read(result), result.estimates
    if judges.is_empty():
        return Section("Can the judge be trusted?")
    columns = {
        "Judge's mean": {"metric": "mean", "basis": "observed"},
        "People would give": {"metric": "mean", "basis": "estimated"},
        "Bias": {"metric": BIAS},
        "Kappa": {"metric": KAPPA},
        "Same grade": {"metric": AGREEMENT},
    }
    rows: list[list[str | Cell]] = [
        [name, f"{graded:,}"]
        + [tables.cell(one(table, model=name, **where)) for where in columns.values()]
        for name, graded in judges.select("model", "graded").rows()
    ]
    blocks: list[Block] = [Table(["Grades", "Checked", *columns], rows)]
    biases = table.filter(pl.col("against").is_null(), metric=BIAS).drop_nulls("value")
    biases = biases.with_columns(where=pl.coalesce("slice", "period", pl.lit("all rows")))
    axis = Axis("value", "Bias")
    drawing = charts.forest(biases, "where", axis, series="model", rules=[Rule(x=0)])
    caption = "To the right of the dashed line, the judge gives higher grades than people."
    blocks.append(Chart("The judge's bias", drawing, caption, wide=True))
    if (segments := pick(biases, slice=...)).height:
        blocks.append(tables.crosstab(segments, "slice", "model", title="Bias by segment"))
        kappas = tables.crosstab(pick(table, metric=KAPPA, slice=...), "slice", "model")
        blocks.append(Detail("Kappa by segment", [kappas]))
    intro = (
        "Bias is the judge's mean less people's. Kappa is 1 where they always agree, and 0 where "
        "they agree as often as by chance; a near miss counts in part."
    )
    return Section("Can the judge be trusted?", blocks, main=True, intro=intro)


def changed_questions(evaluation: Evaluation, pairs: Sequence[tuple[str, str]]) -> Evidence:
    """The counts for each pair, and the largest losses. Rows that share an id are averaged."""
    dataset, mean = evaluation.dataset, evaluation.metric("mean")
    assert mean is not None
    keys = np.arange(len(dataset)) if dataset.ids is None else dataset.ids.hash().to_numpy()
    _, first, question = np.unique(keys, return_index=True, return_inverse=True)
    grades = {
        model.name: np.bincount(question, model.prediction) / np.bincount(question)
        for model in dataset.models + dataset.baselines
    }
    rows = (first if dataset.position is None else dataset.position[first]) + 1
    ids = dataset.ids
    shown = [None] * len(first) if ids is None or describes_people(ids) else ids.gather(first)
    counts, losses = [], []
    for new, old in pairs:
        gain = (mean.advantage(1) * (grades[new] - grades[old])).round(12)
        counts.append(count_wins(new, old, gain, take(dataset.count, first)))
        if len(counts) <= _MOST_PAIRS:
            worst = np.lexsort((first, gain))[: min((gain < -ROUNDING).sum(), _MOST_LISTED)]
            losses += [
                {"model": new, "against": old, "row": rows[at], "id": shown[at]}
                | {"grade": grades[new][at], "before": grades[old][at]}
                for at in worst.tolist()
            ]
    return WINS.of(counts) + GOT_WORSE.of(losses)


def changes(result: Result) -> Section:
    counts, losses = WINS.read(result), GOT_WORSE.read(result)
    if counts.is_empty() or compares_judges(result):
        return Section("What changed")
    blocks = list(wins_blocks("Questions", counts))
    for (new, old), rows in losses.group_by("model", "against", maintain_order=True):
        names = {"row": "Row"} | ({"id": "Id"} if rows["id"].count() else {})
        formats = dict.fromkeys(("grade", "before"), "{:.4g}".format)
        listed = tables.from_frame(rows, names | {"grade": new, "before": old}, formats)
        title = f"Where {new} lost most against {old}"
        blocks.append(
            replace(listed, title=title, brief=5) if counts.height == 1 else Detail(title, [listed])
        )
    whose = "" if JUDGES.read(result).is_empty() else "These are the judge's grades, uncorrected. "
    chance = "Grades that vary from run to run change on some questions by chance."
    blocks.append(Text(whose + chance, quiet=True))
    return Section("What changed", blocks, main=True)
