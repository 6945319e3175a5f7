"""Does the model move the way that an expert said the outcome does?"""

import numpy as np

from fitproof.data.features.values import kind_of
from fitproof.explanation.probe import Probe, response
from fitproof.explanation.profiles import Grid
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import number, percent, quoted
from fitproof.stats.rows import Array, Task

CODE = "wrong-direction"
_NOTICEABLE = 0.1  # of the standard deviation of the predictions
_MANY_ROWS = 0.1


def check_directions(probe: Probe, profiled: dict[str, tuple[Grid, Array]]) -> Evidence:
    trends, task = probe.dataset.trends, probe.dataset.task
    if not trends:
        return Evidence.skipped(CODE, 'no direction is stated (--rule "price: increasing")')
    if task.kind == "multiclass" and not task.ordered:
        return Evidence.skipped(CODE, "the classes have no order (--classes)")
    usable = [n for n in trends if n in profiled and kind_of(profiled[n][0].values) != "category"]
    evidence = Evidence()
    if usable:
        found = (_against(probe, *profiled[name], trends[name]) for name in usable)
        evidence = Evidence.checked(CODE, filter(None, found))
    for name in trends:
        if name not in usable:
            evidence += Evidence.skipped(CODE, f"{quoted(name)} is no ordered input of the model")
    return evidence


def _against(probe: Probe, grid: Grid, curve: Array, trend: str) -> Finding | None:
    """A setback is how far a profile has dropped below its best so far, in the stated direction."""
    task, weight = probe.dataset.task, probe.dataset.weight
    least = max(_NOTICEABLE * _level(response(probe.model, task), task).std(), 1e-12)
    filled = curve[: grid.filled]  # the empty cell has no place in the order
    rising = _level(filled, task) * (1 if trend == "increasing" else -1)
    setbacks = (np.maximum.accumulate(rising) - rising).max(0)
    share = float(np.average(setbacks > least, weights=weight))
    mean = np.average(rising, axis=1, weights=weight)
    end = int((np.maximum.accumulate(mean) - mean).argmax())
    start = int(mean[: end + 1].argmax())
    size, labels = float(mean[start] - mean[end]), grid.labels
    if size <= least and share < _MANY_ROWS:
        return None
    right, wrong = ("rise", "falls") if trend == "increasing" else ("fall", "rises")
    seen = f"somewhere along its range the prediction {wrong} for {percent(share)} of rows"
    if size > least:
        seen = f"from {labels[start]} to {labels[end]} their average {wrong} by {number(size)}"
    return Finding(
        CODE,
        "warning" if size > least else "info",
        f"Predictions should {right} with {quoted(grid.name)}, but {seen}.",
        "Look at its profile. If the rule is right, give the model a monotonic constraint, or "
        "look for a correlated feature that carries the effect instead.",
        columns=[grid.name],
        evidence={"setback": size, "share": share},
    )


def _level(said: Array, task: Task) -> Array:
    """One number for each prediction. For ordered classes, that is the expected rank."""
    return said @ np.arange(len(task.classes)) if task.kind == "multiclass" else said[..., 0]
