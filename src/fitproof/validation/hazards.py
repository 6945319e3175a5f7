"""What flatters a held-out score: related rows on both sides, or another model's help."""

import numpy as np

from fitproof.data.features.bins import Feature
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import percent, quoted
from fitproof.stats.rows import Array, Task

_BORROWED = "prediction-as-feature"


def mixed_times(column: str | None, remedy: str, aside: bool) -> Evidence:
    """`aside` is for a user who chose to deal by unit, and named no time."""
    code = "random-split-on-time"
    if column is None:
        return Evidence.checked(code)
    message = (
        f"The rows have a time ({quoted(column)}) but were dealt without regard to it, so a model "
        "learns from rows that come after those it is tested on, and may look better than it will "
        "in use."
    )
    finding = Finding(code, "info" if aside else "warning", message, remedy, [column])
    return Evidence.checked(code, [finding])


def mixed_units(column: str, share: float, remedy: str) -> Evidence:
    """`share` of the held-out rows have a unit that training saw."""
    code = "random-split-on-units"
    message = (
        f"{percent(share)} of the held-out rows share their {quoted(column)} with a training row, "
        "so a model can score by recognising it."
    )
    finding = Finding(code, "warning", message, remedy, [column], evidence={"share": share})
    return Evidence.checked(code, [finding] if share else [])


def unnamed_unit(column: str | None) -> Evidence:
    """`column` is the unit, if there is one, that the split did not know of."""
    code = "random-split-on-units"
    if column is None:
        return Evidence.checked(code)
    message = (
        f"{quoted(column)} looks like a unit. Its rows were dealt apart, so a model can score by "
        "recognising them."
    )
    advice = (
        f"Add --unit {quoted(column)}, unless the model will only meet those it was trained on."
    )
    return Evidence.checked(code, [Finding(code, "warning", message, advice, [column])])


def borrowed_scores(features: list[Feature], task: Task, target: Array) -> Evidence:
    """Features that are calibrated probabilities of the outcome, whatever they are called.

    They stay in, since a rate from the past or a stacked model looks the same.
    """
    if task.kind != "binary":
        return Evidence()
    numbers = [feature for feature in features if feature.kind == "number"]
    chances = [f for f in numbers if f.distinct[0] > 0 and f.distinct[-1] < 1]
    findings = [
        Finding(
            _BORROWED,
            "warning",
            f"{quoted(feature.name)} looks like another model's probability of the outcome, and "
            "it is among the features. That model may have seen the held-out rows.",
            "Pass it to --baseline or --ignore. If it is a real input, name it in --features.",
            [feature.name],
        )
        for feature in chances
        # Where most numbers lie between 0 and 1, that is just the data's scale.
        if 2 * len(chances) <= len(numbers) and _is_calibrated(feature, target)
    ]
    return Evidence.checked(_BORROWED, findings) if findings else Evidence()


def _is_calibrated(feature: Feature, target: Array) -> bool:
    """Whether the outcome's rate follows it one for one. A rate by group has too few values."""
    said, seen = feature.values[feature.known], target[feature.known]
    if len(feature.distinct) < max(len(said) / 10, 100):
        return False
    slope = np.mean((said - said.mean()) * seen) / said.var()
    error = seen.std() / said.std() / np.sqrt(len(said))
    return bool(abs(slope - 1) + error < 0.3 and abs(said.mean() - seen.mean()) < 0.1 * seen.std())
