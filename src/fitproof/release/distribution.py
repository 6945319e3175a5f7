"""Does the data still look like the benchmark's? There are no ranges to write by hand."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from fitproof.data.dataset import Dataset
from fitproof.drift.changes import gravest
from fitproof.drift.columns import FIRST, LOW
from fitproof.drift.detection import Tests, run_tests
from fitproof.drift.distances import distances
from fitproof.drift.histograms import Counting, Histogram, mean_and_sd
from fitproof.engine.evaluation import Evaluation
from fitproof.evaluation.performance.harm import RISK
from fitproof.parallel import in_parallel
from fitproof.release.summaries import Summary, outcomes, summarised
from fitproof.results.gates import Gate, Status
from fitproof.results.phrases import number, percent, quoted
from fitproof.stats.intervals import critical

CODES = TARGET, FEATURE = "target-drift", "drift"

_KS = 0.1  # the least distance that matters
_RELATIVE = 0.2  # the least change that matters in the target's mean, or in a class's share
_LARGE = 0.6  # standard deviations: too much to pass, even if chance could explain it
_ADVICE = "Check how this data was made. If the change is real, run `fitproof accept --reason`."
_UNSURE = "There are too few independent rows to be sure. Check on more data, or waive this gate."


def distribution_gates(evaluation: Evaluation, summaries: Sequence[Summary]) -> Iterator[Gate]:
    risk = RISK["distributions"] / (2 * len(summaries) + 2)
    for kind, dataset in evaluation.once(summarised).items():
        own = [each for each in summaries if (each.training, each.role) == kind]
        layout = evaluation.dataset.layout
        if kind[1] == "feature":  # leave out those that the settings no longer call features
            taken, there = layout.taken, set(dataset.features.columns)
            dropped = {s.column for s in own if layout.features or s.column in taken} - there
            own = [each for each in own if each.column not in dropped]
        usual = [summary.histogram for summary in own]
        seen = in_parallel(partial(_seen, dataset, Counting.of(dataset)), own, len(dataset))
        tested = run_tests([summary.bins for summary in own], [usual], [seen], np.array([risk]))
        for summary, tests, then, now in zip(own, tested, usual, seen, strict=True):
            if summary.role == "target":
                yield from _average_gate(summary, then, now, risk)
            yield _shape_gate(summary, tests, then, now, risk)


def _seen(dataset: Dataset, counter: Counting, summary: Summary) -> Histogram:
    """The rows, in the benchmark's bins."""
    feature = dataset.features.get_column(summary.column, default=None)
    values = outcomes(dataset) if summary.role == "target" else feature
    _, (seen,) = counter.histograms(summary.bins, values)
    # The benchmark's dependence stands for both: a fault in some rows would inflate ours.
    return replace(seen, squared_weight=seen.squared_weight * summary.dependence)


def _shape_gate(
    summary: Summary, tests: Tests, usual: Histogram, seen: Histogram, risk: float
) -> Gate:
    """The tests of `monitor` (level, spread, shares, empty and unseen values), and a KS test."""
    bins = summary.bins
    change = gravest(bins, tests, usual, seen)
    said = change.sentence.replace("the reference", "the benchmark's data")
    said = f"{'In training, ' if summary.training else ''}{said}"
    statement, apart = said[0].upper() + said[1:], False
    numbers: dict[str, float] = {}
    if summary.edges and seen.counts[LOW:].any():
        distance = float(distances(usual, [seen])["ks"][0])
        limit = max(_KS, float(special.kolmogi(risk) * _noise(usual, seen)))
        apart, numbers = distance > limit, {"value": distance, "limit": limit}
        mean, sd = mean_and_sd(bins, seen)
        if not change.flagged and change.size < _LARGE:
            statement = (
                f"{_name(summary)} has a mean of {number(mean)} against {number(summary.mean)}, "
                f"and a standard deviation of {number(sd)} against {number(summary.sd)}"
            )
        sign = ">" if apart else "<="
        statement += f"; KS distance {distance:.3f} {sign} {limit:.3f}"
    elif not change.flagged and change.size < _LARGE:
        moved = percent(np.abs(seen.shares - usual.shares).max())
        statement = f"{_name(summary)} has its usual values; no share moved by more than {moved}"
    status: Status = "inconclusive" if change.size >= _LARGE else "passed"
    return _gate(summary, "", "failed" if change.flagged or apart else status, statement, numbers)


def _average_gate(
    summary: Summary, usual: Histogram, seen: Histogram, risk: float
) -> Iterator[Gate]:
    """A rare outcome can halve within a small part of a standard deviation, so judge the ratio."""
    mean = mean_and_sd(summary.bins, seen)
    if summary.categories:
        classes = slice(FIRST, FIRST + len(summary.categories))
        then, now = usual.shares[classes], seen.shares[classes]
        sizes, spreads = (
            np.minimum(then, 1 - then),
            np.sqrt((then + now) / 2 * (1 - (then + now) / 2)),
        )
    elif summary.edges[0] >= 0 and summary.mean and mean[0] is not None:
        then, now = np.array([summary.mean]), np.array([mean[0]])
        sizes, spreads = then, np.array([np.hypot(summary.sd or 0, mean[1] or 0) / 2**0.5])
    else:
        return
    errors, gaps = spreads * _noise(usual, seen), now - then
    limits = np.maximum(_RELATIVE * sizes, critical(level=1 - risk / len(gaps)) * errors)
    at = len(gaps) - 1 - int(np.argmax(np.round(np.abs(gaps) / limits.clip(min=1e-300), 9)[::-1]))
    gap, limit, half = float(gaps[at]), float(limits[at]), float(critical() * errors[at])
    unusual = abs(gap) > critical(level=1 - RISK["distributions"]) * errors[at]
    likely = len(gaps) <= 2 and unusual and abs(gap) > 2 * _RELATIVE * sizes[at]
    status: Status = "failed" if abs(gap) > limit else "inconclusive" if likely else "passed"
    write = percent if summary.categories else number
    what = f"is {quoted(summary.categories[at])} in" if summary.categories else "averages"
    statement = (
        f"{_name(summary)} {what} {write(now[at])}{' of rows' * bool(summary.categories)}, against "
        f"{write(then[at])} in the benchmark's data: |{write(gap, signed=True)}| "
        f"{'>' if status == 'failed' else '<='} {write(limit)}"
    )
    numbers = {"value": gap, "low": gap - half, "high": gap + half, "limit": limit}
    yield _gate(
        summary, "shares of " if summary.categories else "mean of ", status, statement, numbers
    )


def _gate(
    summary: Summary, aspect: str, status: Status, statement: str, numbers: dict[str, Any]
) -> Gate:
    advice = {"failed": _ADVICE, "inconclusive": _UNSURE}.get(status, "")
    code = TARGET if summary.role == "target" else FEATURE
    return Gate(
        code, aspect + summary.title, status, f"{statement}.", advice, [summary.column], **numbers
    )


def _noise(usual: Histogram, seen: Histogram) -> float:
    """The standard error of a difference of means, in standard deviations of a row."""
    rows = np.array([side.counts[LOW:].sum() * side.rows_per_weight for side in (usual, seen)])
    return float(np.sqrt((1 / rows.clip(min=1e-9)).sum()))


def _name(summary: Summary) -> str:
    return quoted(summary.column) + " in training" * summary.training
