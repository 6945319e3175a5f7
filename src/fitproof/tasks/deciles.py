"""Outcomes in order of what was predicted: a table by decile, the Lorenz curve and double lift.

Given an exposure, the numbers are rates, and a decile is a tenth of the exposure.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.design import Design
from fitproof.engine.estimate import estimate_series
from fitproof.engine.evaluation import Evaluation
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.details import apart, together
from fitproof.report.document import Block, Chart, Section
from fitproof.results.findings import DetailTable, Evidence
from fitproof.results.phrases import percent
from fitproof.results.result import Result
from fitproof.stats.arrays import bucket, divide
from fitproof.stats.binning import landmark_cuts
from fitproof.stats.metrics.regression import ACTUAL_TO_EXPECTED, expected_outcome
from fitproof.stats.rows import Array, Groups, Rows, weighted
from fitproof.tasks.distributions import Columns, Named, binned_means, describe_models

_FEWEST_ROWS = 100
_LORENZ_STEPS = 50
_MOST_PAIRS = 3

DECILES = DetailTable(
    "deciles",
    {"model": pl.String, "decile": pl.Int64}
    | dict.fromkeys(("from", "share", "actual", "lift", "captured", "ks"), pl.Float64)
    | dict.fromkeys(("expected", "actual_to_expected", "low", "high"), pl.Float64),
)
LORENZ = DetailTable("lorenz", {"model": pl.String, "share": pl.Float64, "outcome": pl.Float64})
DOUBLE_LIFT = DetailTable(
    "double_lift",
    {"model": pl.String, "against": pl.String, "decile": pl.Int64}
    | dict.fromkeys(("share", "actual", "expected", "expected_against"), pl.Float64),
)


def describe_deciles(evaluation: Evaluation) -> Evidence:
    """The tables of each model that gives a number for each row, of outcomes from 0 up."""
    dataset, tables_of = evaluation.dataset, partial(_decile_tables, evaluation.design)
    return describe_models(dataset, tables_of) if _suits(dataset) else Evidence()


def _decile_tables(design: Design, dataset: Dataset, model: Model) -> Iterator[Named]:
    if dataset.task.has_positive and model.score is None:
        return
    rates = _rates(dataset, model)
    groups = _tenths(rates.prediction, rates)
    columns: Columns = dict.fromkeys(list(DECILES.schema)[1:], np.full(len(groups), np.nan))
    columns |= _by_decile(groups, rates)
    share, actual, lowest = columns["share"], columns["actual"], np.full(len(groups), np.inf)
    np.minimum.at(lowest, groups.codes, rates.prediction)
    lift = actual / (share @ actual)
    columns |= {"from": model.as_given(lowest), "lift": lift, "captured": (share * lift).cumsum()}
    if model.probabilistic or not dataset.task.has_positive:
        series = {"": expected_outcome(dataset.rows(model))}
        ratio = estimate_series(dataset, design, ACTUAL_TO_EXPECTED, series, dataset.target, groups)
        columns["expected"] = groups.mean(rates.prediction, rates.weight)
        columns |= ratio.select("low", "high", actual_to_expected="value").to_dict()
    if dataset.task.has_positive:
        negatives = (share * (1 - actual)).cumsum()
        columns["ks"] = columns["captured"] - divide(negatives, negatives[-1])
    else:
        steps = _tenths(rates.prediction, rates, _LORENZ_STEPS)
        sides = {"share": rates.weight, "outcome": weighted(rates.target, rates.weight)}
        sums = {name: steps.sum(values)[::-1].cumsum() for name, values in sides.items()}
        yield LORENZ, {name: np.append(0, running / running[-1]) for name, running in sums.items()}
    yield DECILES, columns


def double_lift(dataset: Dataset, pairs: Sequence[tuple[str, str]]) -> Evidence:
    """For each pair of models, the outcome and both predictions by decile of their ratio."""
    everyone = dataset.models + dataset.baselines
    models = {m.name: m for m in everyone if m.probabilistic or not dataset.task.has_positive}
    frames = []
    for name, against in pairs[:_MOST_PAIRS] if _suits(dataset) else ():
        if name not in models or against not in models:
            continue
        new, old = (_rates(dataset, models[each]) for each in (name, against))
        size = np.abs(new.prediction) + np.abs(old.prediction)
        groups = _tenths(np.nan_to_num(divide(new.prediction - old.prediction, size)), new)
        pair = {"expected": new.prediction, "expected_against": old.prediction}
        columns = _by_decile(groups, new, **pair)
        frames.append(pl.DataFrame({"model": name, "against": against} | columns))
    return DOUBLE_LIFT.of(pl.concat(frames)) if frames else Evidence()


def _suits(dataset: Dataset) -> bool:
    return len(dataset) >= _FEWEST_ROWS and dataset.target.min() >= 0 < dataset.target.max()


def _rates(dataset: Dataset, model: Model) -> Rows:
    rows = dataset.rows(model)
    return replace(rows, prediction=expected_outcome(rows)).per_exposure()


def _tenths(values: Array, rows: Rows, parts: int = 10) -> Groups:
    """Groups of about equal weight, with the highest values first. Ties stay together."""
    cuts = landmark_cuts(values, parts, rows.weight)
    cuts = cuts[cuts > values.min()]
    return Groups(len(cuts) - bucket(values, cuts), tuple(map(str, range(len(cuts) + 1))))


def _by_decile(groups: Groups, rates: Rows, **series: Array) -> Columns:
    """Each group's number, its share, and its means of the outcome and of the series."""
    means = binned_means(groups.codes, rates.weight, actual=rates.target, **series)
    mass = means.pop("rows")
    return {"decile": np.arange(1, len(groups) + 1), "share": mass / mass.sum()} | means


def deciles_section(result: Result) -> Section:
    blocks = together(result, (DOUBLE_LIFT, _double_lift_charts), (LORENZ, _lorenz_chart))
    blocks += together(result, (DECILES, _ratio_chart)) + apart(result, (DECILES, _decile_table))
    intro = (
        "Tenths of the rows, from the highest predictions down. Tied rows stay together. Given an "
        "exposure, these are tenths of it, and the numbers are rates."
    )
    return Section("By decile", blocks, intro=intro)


def _decile_table(table: pl.DataFrame) -> Iterator[Block]:
    header = {
        "decile": "Decile",
        "from": "Predicted from",
        "share": "Share",
        "actual": "Actual",
        "expected": "Expected",
        "actual_to_expected": "Actual to expected",
        "lift": "Lift",
        "captured": "Outcomes so far",
        "ks": "KS",
    }
    filled = {name: title for name, title in header.items() if table[name].count()}
    formats: dict[str, tables.Format] = dict.fromkeys(("share", "captured"), percent)
    yield tables.from_frame(table.with_columns(pl.col("ks").round(9) + 0), filled, formats)


def _ratio_chart(table: pl.DataFrame) -> Iterator[Block]:
    if (known := table.drop_nulls("actual_to_expected")).height:
        spec = charts.lines(
            known.cast({"decile": pl.String}),
            Axis("decile", "Decile, highest predictions first"),
            Axis("actual_to_expected", "Actual to expected"),
            series="model",
            band=("low", "high"),
            points=True,
            rules=[Rule(y=1)],
        )
        caption = "Above 1, predictions are too low. The band is a 95% interval."
        yield Chart("Actual against expected", spec, caption)


def _lorenz_chart(table: pl.DataFrame) -> Iterator[Block]:
    share = Axis("share", "Share, lowest predictions first", percent=True, domain=(0, 1))
    outcome = Axis("outcome", "Share of the total outcome", percent=True, domain=(0, 1))
    spec = charts.lines(table, share, outcome, series="model", diagonal=True)
    yield Chart("Lorenz curve", spec, "Lower is better. Gini is twice the area up to the diagonal.")


def _double_lift_charts(table: pl.DataFrame) -> Iterator[Block]:
    for (model, against), pair in table.group_by("model", "against", maintain_order=True):
        names = {"expected": model, "expected_against": against, "actual": "actual outcome"}
        long = pair.cast({"decile": pl.String}).unpivot(list(names), index="decile")
        spec = charts.lines(
            long.with_columns(pl.col("variable").replace(names)),
            Axis("decile", f"Decile of {model} over {against}, highest first"),
            Axis("value", "Mean"),
            series="variable",
            points=True,
        )
        caption = "The models disagree most at the ends. The better one follows the outcome there."
        yield Chart("Double lift", spec, caption)
