"""What must be said beside the estimates: dependent, synthetic or sampled rows, and money."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.roles.features import SYNTHETIC
from fitproof.data.synthetic import REAL
from fitproof.engine.design import Design, choose_design
from fitproof.engine.diagnostics import ON_ALL_ROWS, Analysis
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.methods import FEWEST_BLOCKS
from fitproof.engine.standing import Standing, in_sentence, standing
from fitproof.evaluation.detail_tables import PRICES, VALUE
from fitproof.options import mention
from fitproof.results.estimates import one
from fitproof.results.findings import Evidence, Finding, Severity
from fitproof.results.phrases import counted, number, quoted, with_interval
from fitproof.stats.rows import Groups
from fitproof.tasks.money import cases_in, entries

_TOGETHER = "synthetic = together with the real rows"


def dependent_rows(dataset: Dataset, design: Design) -> Evidence:
    code, dependence = "dependent-rows", design.dependence
    if dataset.time is None:
        return Evidence.skipped(code, f"there is no time column ({mention('time')})", needs="time")
    if dependence is None or not dependence.certain:
        return Evidence.checked(code)
    column = dataset.columns.get("time", "time")
    close = "on the same day" if dependence.daily else "close in time"
    wider = f"up to {number(dependence.inflation**0.5, digits=2)} times as wide as row by row"
    advice = "A longer stretch of time narrows them; more rows from the same stretch hardly will."
    if dependence.settles:
        effect = f"so intervals are over {design.describe()}, and {wider}"
    elif dependence.moments < FEWEST_BLOCKS:
        effect = "and the data covers too short a time to say how far the numbers could move"
        advice = (
            f"Evaluate over a longer time. Without the time column ({mention('ignore')}), "
            "intervals hold for the conditions of these dates alone."
        )
    else:
        effect = f"in swings too long for the data, so intervals may be too narrow, though {wider}"
        advice = "Evaluate over a longer time: other seasons or conditions may give other numbers."
    message = f"Rows {close} ({quoted(column)}) go wrong together, {effect}."
    evidence = {"variance_inflation": dependence.inflation, "timestamps": dependence.moments}
    severity: Severity = "info" if dependence.settles else "warning"
    headline = "The data covers too short a time to be sure of these numbers. Use a longer one."
    finding = Finding(code, severity, message, advice, [column], None, evidence, headline)
    return Evidence.checked(code, [finding])


def synthetic_rows(evaluation: Evaluation) -> Evidence:
    """Estimates for each kind of synthetic row, and for all rows together, as slices."""
    padded = evaluation.dataset.padded
    if padded is None:
        return Evidence()
    design, kinds = choose_design(padded, evaluation.options.seed), padded.segments[SYNTHETIC]
    request = Request(evaluation.metrics, against_baselines=False)
    apart = Groups(kinds.codes, tuple(f"synthetic = {label}" for label in kinds.labels))
    together = Groups(np.zeros(len(padded), np.int8), (_TOGETHER,))
    table = pl.concat(estimate(padded, design, request, groups) for groups in (apart, together))
    table = table.filter(pl.col("slice") != f"synthetic = {REAL}")

    real, metric, model = len(evaluation.dataset), evaluation.primary, padded.models[0].name
    sentence = f"These numbers are for the {counted(real, 'real row')} alone."
    if combined := one(table, model=model, metric=metric.name, slice=_TOGETHER):
        sentence += (
            f" With the {len(padded) - real:,} synthetic ones, {in_sentence(metric)} of "
            f"{quoted(model)} is {with_interval(combined)}."
        )
    return Evidence(estimates=[table], sentences=[sentence])


def analysed(evaluation: Evaluation, analysis: Analysis) -> Evidence:
    """The evidence of an analysis, marked if it comes from a sample of large data."""
    evidence, sample = evaluation.once(analysis), evaluation.dataset
    if sample.whole is None or analysis in ON_ALL_ROWS:
        return evidence
    from fitproof.engine.large_survey import from_sample

    where = f"in a sample of {counted(len(sample), 'row')}"
    return replace(
        evidence,
        findings=[replace(f, message=f"{f.message} (Seen {where}.)") for f in evidence.findings],
        checks=[replace(check, reason=check.reason or where) for check in evidence.checks],
        estimates=[from_sample(table, sample) for table in evidence.estimates],
        sentences=[f"In the sample: {sentence}" for sentence in evidence.sentences],
    )


def business_value(evaluation: Evaluation) -> Evidence:
    dataset, metric = evaluation.dataset, evaluation.metric("value")
    cases, noun = cases_in(dataset), "case" if dataset.weight is None else "weighted case"
    sentences, totals = [], []
    for model in dataset.models:
        if not (against := metric and standing(evaluation, model.name, metric)):
            continue
        each, gap, likely = against.own["value"], against.gap, ""
        gain, low, high = (gap[end] and gap[end] * cases for end in ("value", "low", "high"))
        if low is not None:
            sizes = map(number, sorted([abs(low), abs(high)]))
            ends = (_change(low), _change(high)) if low < 0 < high else sizes
            likely = f" (likely {' to '.join(ends)})"
        sentences.append(
            f"{quoted(model.name)} {'earns' if each >= 0 else 'costs'} {number(abs(each))} "
            f"per case, or {number(abs(each) * cases)} over {counted(cases, noun)}. That "
            f"{leaves_you(against, dataset)}{likely}."
        )
        totals.append(
            [model.name, gap["against"], each, each * cases, gap["value"], gain, low, high]
        )
    if not totals:
        return Evidence()
    prices = PRICES.of(entry._asdict() for entry in entries(evaluation.options))
    table = VALUE.of(pl.DataFrame(totals, list(VALUE.schema), orient="row"))
    return table + prices + Evidence(sentences=sentences)


def leaves_you(money: Standing, dataset: Dataset) -> str:
    """What a model does to the total, after its name."""
    gain = money.gap["value"] * cases_in(dataset)
    return f"leaves you {_change(gain)} off than {money.rival_name}"


def _change(gain: float) -> str:
    return f"{number(abs(gain))} {'better' if gain >= 0 else 'worse'}"
