"""Is production worse than the reference, is it declining, and where does the change come from?

Each day's test spends its share of one false-alarm rate, so it may be repeated for ever.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitproof.analyses.drift.variation import FEWEST_PERIODS, clear_excess, reach, runs
from fitproof.analyses.monitoring.judgement.performance import Performance
from fitproof.analyses.monitoring.judgement.timeline import Timeline
from fitproof.analyses.monitoring.summaries.summary import Summary, stacked
from fitproof.analyses.standing import in_sentence
from fitproof.results.findings import Evidence
from fitproof.results.phrases import listing, number
from fitproof.stats.intervals import critical
from fitproof.stats.rows import Array

_WINDOWS = (1, 2, 4, 8, 16, 32)
_BLUNT = 0.25  # a test that could miss a drop of this share of the value is no test
_SOURCES = {
    "mix": "a different mix of inputs",
    "relation": "a changed relation between inputs and outcome",
    "new_regions": "rows unlike any in the reference",
}


@dataclass(frozen=True, eq=False)
class Series:
    """The best figure for each period's primary metric, turned so that more is better."""

    value: Array
    noise: Array  # a variance that averages out over periods
    doubt: Array  # one that does not
    observed: Array

    def mean(self, window: range) -> tuple[float, float, int]:
        """The window's mean, its variance, and how many periods have a value."""
        at = [t for t in window if np.isfinite(self.value[t] + self.noise[t] + self.doubt[t])]
        if not at:
            return np.nan, np.nan, 1
        weight = 1 / self.noise[at].clip(min=np.median(self.noise[at]) + 1e-300)
        weight /= weight.sum()
        variance = weight**2 @ self.noise[at] + weight @ self.doubt[at]
        return float(weight @ self.value[at]), float(variance), len(at)


def judge_performance(timeline: Timeline, found: Performance, margin: float) -> Evidence:
    metric, whole = timeline.metrics[0], timeline.reference.observed[0]["value"]
    if whole is None or metric.direction == "zero":
        reason = f"{metric.name} has no better side, or no value on the reference"
        return Evidence.skipped("performance-drop", reason) + Evidence.skipped("declining", reason)
    sign = metric.advantage(1)
    usual, series = (
        _series(timeline.reference.periods, sign),
        _series(timeline.periods, sign, found),
    )
    between = float(clear_excess(usual.value, usual.noise))
    return _drop(timeline, found, series, usual, between, margin) + _decline(
        timeline, series, between, margin
    )


def _series(periods: list[Summary], sign: float, found: Performance | None = None) -> Series:
    rows = []
    for at, period in enumerate(periods):
        luck = period.forecast.noise[0] / period.forecast.rows
        if found is None or period.labelled == period.rows:
            value, error = (np.array(period.observed[0][key], float) for key in ("value", "error"))
            rows.append((sign * value, np.fmax(error**2, luck), 0, True))
        else:
            variance = ((found.high[at, 0] - found.low[at, 0]) / 2 / critical()) ** 2
            rows.append((sign * found.value[at, 0], luck, max(variance - luck, 0), False))
    value, noise, doubt, observed = map(np.array, zip(*rows, strict=True))
    sizes = np.array([period.forecast.rows for period in periods])
    if (
        known := observed & np.isfinite(noise)
    ).any():  # one period's own error may be small by luck
        noise = np.where(known, np.fmax(noise, np.median((noise * sizes)[known]) / sizes), noise)
    return Series(value, noise, doubt, observed)


def _windows(end: int, earliest: int = 0) -> Iterator[range]:
    return (range(end + 1 - size, end + 1) for size in _WINDOWS if end + 1 - size >= earliest)


def _drop(
    timeline: Timeline,
    found: Performance,
    series: Series,
    usual: Series,
    between: float,
    margin: float,
) -> Evidence:
    metric, whole = timeline.metrics[0], timeline.reference.observed[0]["value"]
    level, doubt, periods = usual.mean(range(len(usual.value)))
    level = min(level, metric.advantage(whole))  # pooling periods may itself move a metric
    if not np.isfinite(level) or not np.isfinite(series.value + series.noise).any():
        return Evidence.skipped("performance-drop", f"{metric.name} is undefined in every period")
    flags = np.zeros(len(series.value), bool)
    for end, alpha in enumerate(timeline.alpha("drop") * 2 / len(_WINDOWS)):
        for window in _windows(end):
            mean, noise, size = series.mean(window)
            wander = between * (1 / size + 1 / periods)
            if level - mean > reach(noise + doubt, wander, periods, alpha, alpha).clip(min=margin):
                shortfall = np.nan_to_num(level - series.value[window])
                # The drop is the stretch that, on balance, falls short by a good part of that.
                enough = min((level - mean) / 2, max(margin, 2 * np.sqrt(noise * size + between)))
                sums = np.append(0, (shortfall - enough).cumsum())
                last = int((sums - np.minimum.accumulate(sums)).argmax())
                flags[window[int(sums[: last + 1].argmin())] : window.start + last] = True
                break
    stretch = runs(flags)[-1] if flags.any() else range(len(flags))
    now = metric.advantage(series.mean(stretch)[0])
    parts = _sources(timeline, found, stretch, now)
    detail = {"source": [_SOURCES[name] for name in parts], "change": list(parts.values())}
    evidence = Evidence(
        details={
            "change": pl.DataFrame(detail).with_columns(periods=pl.lit(timeline.during(stretch)))
        }
    )
    if not flags.any():
        if critical() * np.sqrt(series.mean(stretch)[1] + doubt) > max(_BLUNT * abs(whole), margin):
            return evidence + Evidence.skipped(
                "performance-drop", "the data is too thin to show one"
            )
        return evidence + Evidence.checked("performance-drop")
    observed = any(timeline.periods[at].forecast.check for at in stretch)
    sentence = (
        f"{in_sentence(metric)} is {'' if series.observed[stretch].all() else 'estimated at '}"
        f"{number(now)}, against {number(whole)} in the reference. {_explained(parts)}"
    )
    advice = "Retrain on recent data." if observed else "Label a sample of recent rows to confirm."
    alert = timeline.alert(
        "performance-drop",
        flags,
        sentence,
        f"Rule out the alerts on the data first. {advice}",
        columns=[],
        severity="error" if observed and flags[-1] else "warning",
        minor=False,
        metric=metric.name,
        reference=whole,
        production=now,
        basis="observed" if observed else "estimated",
        **parts,
    )
    return evidence + Evidence.checked("performance-drop", [alert])


def _sources(
    timeline: Timeline, found: Performance, stretch: range, now: float
) -> dict[str, float]:
    """Parts that add up to the change. Without labels, only the mix can be seen."""
    change = now - timeline.reference.observed[0]["value"]
    periods = timeline.periods[stretch.start : stretch.stop]
    realised, expected = (stacked(periods, name)[:, 0] for name in ("realised", "expected"))
    weight = np.nan_to_num(stacked(periods, "rows") * np.isfinite(realised - expected))
    if not weight.any():
        return {"mix": _mean(found.label_free[stretch, 0], np.ones(len(stretch))) - now + change}
    inside = stacked(periods, "inside")
    label_free = _mean(found.label_free[stretch, 0], np.ones(len(stretch)))
    # A period with no row inside the support owes all of its change to new regions.
    new = _mean(np.where(np.isnan(inside[:, 0]), change, realised - inside[:, 0]), weight)
    beyond = np.where(np.isnan(inside[:, 1]), label_free - now + change, expected - inside[:, 1])
    mix = label_free - now + change - _mean(beyond, weight)
    return {"mix": mix, "relation": change - mix - new, "new_regions": new}


def _mean(values: Array, weight: Array) -> float:
    weight = weight * np.isfinite(values)
    return float(np.nan_to_num(values) @ weight / weight.sum()) if weight.any() else 0.0


def _explained(parts: dict[str, float]) -> str:
    if len(parts) == 1:
        return f"That comes from {_SOURCES['mix']}; a changed relation shows only in labels"
    largest = max(map(abs, parts.values()))
    shares = [
        f"{number(size, signed=True, digits=2)} from {_SOURCES[name]}"
        for name, size in sorted(parts.items(), key=lambda part: -abs(part[1]))
        if abs(size) >= largest / 20
    ]
    return f"The change is {listing(shares)}"


def _decline(timeline: Timeline, series: Series, between: float, margin: float) -> Evidence:
    """The latest periods against production's earlier ones."""
    count, metric = len(series.value), timeline.metrics[0]
    if count <= FEWEST_PERIODS:
        return Evidence.skipped("declining", f"it takes more than {FEWEST_PERIODS} periods")
    steps = np.diff(series.value)
    steps = steps[np.isfinite(steps)]
    if len(steps):  # production may be noisier than the reference was
        between = max(between, np.median(steps**2) / 0.91 - np.nanmedian(series.noise))
    alpha, periods = timeline.alpha("decline")[-1] * 2 / len(_WINDOWS), min(count, 10)
    for window in reversed(list(_windows(count - 1, 2))[1:]):
        (then, doubt, earlier), (now, noise, later) = map(
            series.mean, (range(window.start), window)
        )
        wander = between * (1 / earlier + 1 / later)
        if then - now > reach(noise + doubt, wander, periods, alpha, alpha).clip(min=margin):
            flags = np.arange(count) >= window.start
            basis = "" if series.observed[window].all() else "estimated "
            sentence = (
                f"{basis}{in_sentence(metric)} has been {number(metric.advantage(now))}, worse "
                f"than the {number(metric.advantage(then))} of production's earlier periods"
            )
            advice = "Find what changed around then, and plan to retrain."
            return Evidence.checked(
                "declining", [timeline.alert("declining", flags, sentence, advice, columns=[])]
            )
    return Evidence.checked("declining")
