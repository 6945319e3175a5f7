"""Does the data still look like the benchmark's? There are no ranges to write by hand."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.drift.histograms import Counting, Histogram, mean_and_sd
from fitproof.drift.shifts import Shift, find_shifts
from fitproof.engine.evaluation import Evaluation
from fitproof.options import mention_command
from fitproof.parallel import in_parallel
from fitproof.release.codes import DRIFT, TARGET_DRIFT
from fitproof.release.runs import Run
from fitproof.release.summaries import Summary, summarised
from fitproof.results.gates import Gate, Status
from fitproof.results.phrases import number, percent, quoted
from fitproof.stats.false_alarms import CHECK
from fitproof.stats.intervals import critical

_KS = 0.1  # the least distance that matters
_RELATIVE = 0.2  # the least change that matters in the target's mean, or in a class's share
_LARGE = 0.6  # standard deviations: too much to pass, even if chance could explain it
_UNSURE = "There are too few independent rows to be sure. Check on more data, or waive this gate."


def distribution_gates(evaluation: Evaluation, benchmark: Run) -> Iterator[Gate]:
    """A gate on the shape of each column that the benchmark summarised, and on the mean outcome."""
    summaries = benchmark.summaries
    risk = CHECK["distributions"] / (2 * len(summaries) + 2)
    layout = evaluation.dataset.layout
    for (training, role), dataset in evaluation.once(summarised).items():
        stored = [each for each in summaries if (each.training, each.role) == (training, role)]
        if role == "feature":  # leave out those that the settings no longer call features
            dataset = dataset.described_by(benchmark.description)
            if not training:
                dataset = replace(dataset, content=dataset.content.with_shifts(None, dataset.unit))
            others = {s.column for s in stored if layout.features or s.column in layout.taken}
            dropped = others - set(dataset.described.columns)
            stored = [each for each in stored if each.column not in dropped]
        seen = in_parallel(partial(_seen, dataset, Counting.of(dataset)), stored, len(dataset))
        shifts = find_shifts([s.bins for s in stored], [s.histogram for s in stored], seen, risk)
        for summary, shift in zip(stored, shifts, strict=True):
            if role == "target":
                yield from _average_gate(summary, shift)
            yield _shape_gate(summary, shift)


def _seen(dataset: Dataset, counter: Counting, summary: Summary) -> Histogram:
    """The rows, in the benchmark's bins."""
    feature = dataset.described.get_column(summary.column, default=None)
    values = dataset.outcome if summary.role == "target" else feature
    _, (seen,) = counter.histograms(summary.bins, values)
    # The benchmark's dependence stands for both: a fault in some rows would inflate ours.
    return replace(seen, squared_weight=seen.squared_weight * summary.dependence)


def _shape_gate(summary: Summary, shift: Shift) -> Gate:
    """The tests of `monitor` (level, spread, shares, empty and unseen values), and a KS test."""
    change = shift.change("the benchmark's data")
    if change.flagged or change.size >= _LARGE:
        status: Status = "failed" if change.flagged else "inconclusive"
        clause = f"in training, {change.sentence}" if summary.training else change.sentence
        statement = clause[0].upper() + clause[1:]
    else:
        status, statement = "passed", _likeness(summary, shift)
    if not (ks := shift.ks):
        return _gate(summary, "", status, statement, {})
    distance, limit = ks[0], max(_KS, ks[1])
    status = "failed" if distance > limit else status
    statement += f". Its shape moved by {distance:.3f} (KS distance), and may move by {limit:.3f}"
    return _gate(summary, "", status, statement, {"value": distance, "limit": limit})


def _likeness(summary: Summary, shift: Shift) -> str:
    """The figures of a column in which no change was found."""
    if shift.ks:
        mean, sd = mean_and_sd(shift.column, shift.seen)
        return (
            f"{_name(summary)} has a mean of {number(mean)} against {number(summary.mean)}, "
            f"and a standard deviation of {number(sd)} against {number(summary.sd)}"
        )
    moved = percent(np.abs(shift.seen.shares - shift.usual.shares).max())
    return f"{_name(summary)} has its usual values; no share moved by more than {moved}"


def _average_gate(summary: Summary, shift: Shift) -> Iterator[Gate]:
    """Judge the ratio of the means, since a rare outcome can halve with little change in shape."""
    means = shift.means
    if means is None or not (summary.categories or (summary.edges[0] >= 0 and summary.mean)):
        return
    then, now, risk = means.usual, means.seen, shift.alpha
    sizes = np.minimum(then, 1 - then) if summary.categories else then
    errors, gaps = means.error, now - then
    limits = np.maximum(_RELATIVE * sizes, critical(level=1 - risk / len(gaps)) * errors)
    at = len(gaps) - 1 - int(np.argmax(np.round(np.abs(gaps) / limits.clip(min=1e-300), 9)[::-1]))
    gap, limit, half = float(gaps[at]), float(limits[at]), float(critical() * errors[at])
    unusual = abs(gap) > critical(level=1 - CHECK["distributions"]) * errors[at]
    likely = len(gaps) <= 2 and unusual and abs(gap) > 2 * _RELATIVE * sizes[at]
    status: Status = "failed" if abs(gap) > limit else "inconclusive" if likely else "passed"
    if summary.categories:
        aspect = "shares of "
        what = f"is {quoted(summary.categories[at])} in {percent(now[at])} of rows"
    else:
        aspect, what = "mean of ", f"averages {number(now[at])}"
    write = percent if summary.categories else number
    statement = (
        f"{_name(summary)} {what}, against {write(then[at])} in the benchmark's data. "
        f"That may move by {write(limit)} at most"
    )
    numbers = {"value": gap, "low": gap - half, "high": gap + half, "limit": limit}
    yield _gate(summary, aspect, status, statement, numbers)


def _gate(
    summary: Summary, aspect: str, status: Status, statement: str, numbers: dict[str, Any]
) -> Gate:
    accept = mention_command("accept", reason="WHY")
    failed = f"Check how this data was made. If the change is real, run {accept}."
    advice = {"failed": failed, "inconclusive": _UNSURE}.get(status, "")
    code = TARGET_DRIFT if summary.role == "target" else DRIFT
    return Gate(
        code, aspect + summary.title, status, f"{statement}.", advice, [summary.column], **numbers
    )


def _name(summary: Summary) -> str:
    return f"{quoted(summary.column)} in training" if summary.training else quoted(summary.column)
