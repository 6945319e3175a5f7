"""Where a change in performance comes from."""

import numpy as np
import polars as pl

from fitproof.monitoring.judgement.performance import Performance
from fitproof.monitoring.judgement.timeline import Timeline
from fitproof.monitoring.summaries.summary import stacked
from fitproof.results.phrases import listing, number
from fitproof.stats.rows import Array

_SOURCES = {
    "mix": "a different mix of inputs",
    "relation": "a changed relation between inputs and outcome",
    "new_regions": "rows unlike any in the reference",
}


def sources(
    timeline: Timeline, found: Performance, stretch: range, change: float
) -> dict[str, float]:
    """Parts that add up to the change. Without labels, only the mix can be seen."""
    periods = timeline.periods[stretch.start : stretch.stop]
    realised, expected = (stacked(periods, name)[:, 0] for name in ("realised", "expected"))
    weight = np.nan_to_num(stacked(periods, "rows") * np.isfinite(realised - expected))
    sizes = np.array([period.rows for period in periods])
    foreseen = _known_mean(found.label_free[stretch, 0], sizes) - (timeline.usual or 0)
    if not weight.any():
        return {"mix": foreseen}
    inside = stacked(periods, "inside")
    # A period with no row inside the support owes all of its change to new regions.
    new = _known_mean(np.where(np.isnan(inside[:, 0]), change, realised - inside[:, 0]), weight)
    beyond = np.where(np.isnan(inside[:, 1]), foreseen, expected - inside[:, 1])
    mix = foreseen - _known_mean(beyond, weight)
    parts = {"mix": mix, "relation": change - mix - new, "new_regions": new}
    return {name: size if abs(size) > 1e-9 * abs(change) else 0.0 for name, size in parts.items()}


def _known_mean(values: Array, weight: Array) -> float:
    """Of the values that are defined, or else 0."""
    weight = weight * np.isfinite(values)
    return float(np.nan_to_num(values) @ weight / weight.sum()) if weight.any() else 0.0


def sources_table(parts: dict[str, float], during: str) -> pl.DataFrame:
    names = [_SOURCES[name] for name in parts]
    return pl.DataFrame(
        {"source": names, "change": list(parts.values()), "periods": [during] * len(names)}
    )


def explained(parts: dict[str, float]) -> str:
    if len(parts) == 1:
        return f"That comes from {_SOURCES['mix']}; a changed relation shows only in labels"
    largest = max(map(abs, parts.values()))
    shares = [
        f"{number(size, signed=True, digits=2)} from {_SOURCES[name]}"
        for name, size in sorted(parts.items(), key=lambda part: -abs(part[1]))
        if abs(size) >= largest / 20
    ]
    return f"The change is {listing(shares)}"


def leaning(timeline: Timeline, stretch: range) -> str:
    """For numbers, the side on which the predictions clearly fall, where that is new."""
    periods = timeline.periods[stretch.start : stretch.stop]
    usual = [row for row in timeline.reference.observed if row["metric"] == "bias"]
    rows = [row for each in periods for row in each.observed if row["metric"] == "bias"]
    if not (usual and rows):
        return ""
    value, error, size = (np.array([r[k] for r in rows], float) for k in ("value", "error", "rows"))
    bias, doubt = value @ size / size.sum(), np.sqrt(error**2 @ size**2) / size.sum()
    if not abs(bias) > 3 * doubt + abs(usual[0]["value"]):
        return ""
    return f"Predictions are {number(abs(bias))} too {'high' if bias > 0 else 'low'} on average"
