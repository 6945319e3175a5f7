"""What a reader must know to trust the intervals. Every command that gives them says this."""

from fitproof.data.dataset import Dataset
from fitproof.engine.design import Design
from fitproof.engine.methods import FEWEST_BLOCKS
from fitproof.results.findings import Evidence, Finding, Severity
from fitproof.results.phrases import number, quoted


def dependent_rows(dataset: Dataset, design: Design) -> Evidence:
    code, found = "dependent-rows", design.dependence
    if dataset.time is None:
        return Evidence.skipped(code, "there is no time column (--time)")
    if found is None or not found.certain:
        return Evidence.checked(code)
    column = dataset.columns.get("time", "time")
    close = "on the same day" if found.daily else "close in time"
    wider = f"up to {number(found.inflation**0.5, digits=2)} times as wide as row by row"
    advice = "A longer stretch of time narrows them; more rows from the same stretch hardly will."
    if found.settles:
        effect = f"so intervals are over {design.describe()}, and {wider}"
    elif found.moments < FEWEST_BLOCKS:
        effect = "and the data covers too short a time to say how far the numbers could move"
        advice = (
            "Evaluate over a longer time. Without the time column (--ignore), intervals hold "
            "for the conditions of these dates alone."
        )
    else:
        effect = f"in swings too long for the data, so intervals may be too narrow, though {wider}"
        advice = "Evaluate over a longer time: other seasons or conditions may give other numbers."
    message = f"Rows {close} ({quoted(column)}) go wrong together, {effect}."
    evidence = {"variance_inflation": found.inflation, "timestamps": found.moments}
    severity: Severity = "info" if found.settles else "warning"
    finding = Finding(code, severity, message, advice, [column], evidence=evidence)
    return Evidence.checked(code, [finding])
