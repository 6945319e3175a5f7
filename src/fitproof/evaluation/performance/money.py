"""What the model earns, in a sentence that a manager can repeat."""

import polars as pl

from fitproof.engine.evaluation import Evaluation
from fitproof.engine.standing import standing
from fitproof.results.findings import Evidence
from fitproof.results.phrases import counted, number, quoted


def business_value(evaluation: Evaluation) -> Evidence:
    metric, dataset = evaluation.metric("value"), evaluation.dataset
    cases = len(dataset) if dataset.mass is None else float(dataset.mass.sum())
    cases = dataset.whole.mass if dataset.whole else cases
    noun = "case" if dataset.weight is None else "weighted case"
    sentences, totals = [], []
    for model in dataset.models:
        found = metric and standing(evaluation, model.name, metric)
        if not found:
            continue
        each, gain = found.own["value"], found.gap["value"]
        ends = [found.gap[end] and found.gap[end] * cases for end in ("low", "high")]
        sentences.append(
            f"{quoted(model.name)} {'earns' if each >= 0 else 'costs'} {number(abs(each))} "
            f"per case, or {number(abs(each) * cases)} over {counted(cases, noun)}. That leaves "
            f"you {_change(gain * cases)} off than {found.rival_name}"
            f"{'' if None in ends else f' (likely {_span(*ends)})'}."
        )
        totals.append(
            [model.name, found.gap["against"], each, each * cases, gain, gain * cases, *ends]
        )
    if not totals:
        return Evidence()
    columns = ["model", "against", "per_case", "total", "gain_per_case", "gain", "low", "high"]
    table = pl.DataFrame(totals, columns, orient="row")
    return Evidence(details={"value": table}, sentences=sentences)


def _span(low: float, high: float) -> str:
    if low < 0 < high:
        return f"{_change(low)} to {_change(high)}"
    return " to ".join(map(number, sorted([abs(low), abs(high)])))


def _change(gain: float) -> str:
    return f"{number(abs(gain))} {'better' if gain >= 0 else 'worse'}"
