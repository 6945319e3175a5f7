"""What a reader must know to trust the intervals. Every command that gives them says this."""

from collections.abc import Iterator

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.engine.design import Design
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.methods import FEWEST_BLOCKS
from fitproof.engine.standing import in_sentence
from fitproof.results.findings import Evidence, Finding, Severity
from fitproof.results.phrases import counted, listing, number, percent, quoted
from fitproof.stats.metrics.regression import squared_error
from fitproof.stats.metrics.scores import CLIP, chance_of_outcome
from fitproof.stats.rows import Rows
from fitproof.stats.tallies import Spread, Sums, Term

_TAIL = 0.01
_HEAVY = 0.22  # of all loss, in the worst 1% of rows; squared exponential errors give 0.16
_FEWEST_ROWS = 100


def caveats(evaluation: Evaluation) -> Evidence:
    evidence = dependent_rows(evaluation.dataset, evaluation.design)
    if evaluation.dataset.task.kind == "regression":
        if len(evaluation.dataset) < _FEWEST_ROWS:
            return evidence + Evidence.skipped("heavy-tails", f"fewer than {_FEWEST_ROWS} rows")
        return evidence + Evidence.checked("heavy-tails", _heavy_tails(evaluation))
    if evaluation.metric("log_loss"):
        return evidence + Evidence.checked("certain-and-wrong", _certain_and_wrong(evaluation))
    return evidence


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


def _heavy_tails(evaluation: Evaluation) -> Iterator[Finding]:
    """Mean losses that a few rows decide."""
    losses: dict[Term, list[str]] = {}
    for metric in evaluation.metrics:
        if isinstance(metric.tally, Spread):
            losses.setdefault(squared_error, []).append(in_sentence(metric))
        elif isinstance(metric.tally, Sums) and metric.direction == "lower":
            losses.setdefault(metric.tally.terms[0], []).append(in_sentence(metric))
    dataset = evaluation.dataset
    events = np.flatnonzero(dataset.target) if dataset.task.skewed else np.empty(0)
    sparse = _FEWEST_ROWS <= len(events) < len(dataset)  # rare events are no heavy tail
    among = " of the rows whose outcome is not 0" if sparse else ""
    for model in dataset.models:
        rows = dataset.rows(model).take(events if sparse else slice(None))
        limit = _HEAVY + 1.4 / len(rows) ** 0.5  # leaves room for chance
        shares = {term: _tail_share(term, rows) for term in losses}
        heavy = [name for term, share in shares.items() if share > limit for name in losses[term]]
        if heavy:
            most = max(share for share in shares.values() if share > limit)
            yield Finding(
                "heavy-tails",
                "warning" if in_sentence(evaluation.primary) in heavy else "info",
                f"A few rows decide {listing(heavy)} for {quoted(model.name)}: the worst 1%{among} "
                f"make up {percent(most)} of the loss, so these intervals may be too narrow.",
                "Look at the worst rows, and read median_ae beside these metrics.",
                columns=[model.name],
                evidence={"share_of_loss": most},
            )


def _tail_share(term: Term, rows: Rows) -> float:
    loss = np.abs(term(rows))
    total = loss.sum() if rows.weight is None else loss @ rows.weight
    if not total > 0:
        return 0.0
    if rows.weight is None:
        few = round(_TAIL * len(loss))
        return float(np.partition(loss, -few)[-few:].sum() / total)
    worst = np.argsort(-loss)
    mass = np.minimum(rows.weight[worst].cumsum(), _TAIL * rows.weight.sum())
    return float(np.diff(mass, prepend=0) @ loss[worst] / total)


def _certain_and_wrong(evaluation: Evaluation) -> Iterator[Finding]:
    for model in evaluation.dataset.models:
        if model.score is None or not model.probabilistic:
            continue
        if model.score.min() >= CLIP and model.score.max() <= 1 - CLIP:
            continue
        clipped = int((chance_of_outcome(evaluation.dataset.rows(model)) < CLIP).sum())
        if clipped:
            yield Finding(
                "certain-and-wrong",
                "warning",
                f"{quoted(model.name)} gave a probability of 0 to what happened in "
                f"{counted(clipped, 'row')}. Log loss clips that to {CLIP:.1e}, and each such row "
                f"adds {-np.log(CLIP):.0f} to the total.",
                "Read the Brier score instead, or calibrate so that no outcome is ruled out.",
                columns=[model.name],
                evidence={"clipped_rows": clipped, "clip": CLIP},
            )
