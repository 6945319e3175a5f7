"""What flatters a held-out score: related rows on both sides, or another model's help."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from scipy import special

from fitproof.analyses.features.bins import Feature
from fitproof.data.roles.naming import words
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, percent, quoted
from fitproof.stats.rows import Array, Task

_UNIT_WORDS = {
    *("id", "uuid", "user", "customer", "client", "account", "patient", "subject", "participant"),
    *("person", "student", "household", "session", "device", "speaker", "author", "group", "unit"),
}
_FEWEST_UNITS, _REPEATED = 10, 0.2
_BORROWED = "prediction-as-feature"
_CHANCE, _SMALLEST_SHARE = 1e-3, 0.05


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


def unnamed_units(columns: Iterable[pl.Series], outcome: Array | None) -> Evidence:
    """Columns that are named like a unit and repeat, and whose rows have similar outcomes."""
    code, findings = "random-split-on-units", []
    for values in columns:
        if values.dtype.is_float() or not _UNIT_WORDS & set(words(values.name)[-1:]):
            continue
        units = values.drop_nulls().n_unique()
        if not _FEWEST_UNITS <= units <= (1 - _REPEATED) * values.count():
            continue
        if outcome is None or _go_together(values, outcome):
            name = quoted(values.name)
            message = (
                f"{name} looks like a unit: {counted(units, 'value')} over "
                f"{counted(values.count(), 'row')}. Its rows were dealt apart, so a model can "
                "score by recognising them."
            )
            advice = f"Add --unit {name}, unless the model will only meet those it was trained on."
            findings.append(Finding(code, "warning", message, advice, [values.name]))
    return Evidence.checked(code, findings)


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


def _go_together(units: pl.Series, outcome: Array) -> bool:
    """A one-way analysis of variance, and the share of the variance that lies between units."""
    rows = pl.DataFrame({"unit": units, "y": outcome.astype(float)}).fill_nan(None).drop_nulls()
    y, count = rows["y"].to_numpy(), rows["unit"].n_unique()
    means = rows.select(pl.col("y").mean().over("unit")).to_series().to_numpy()
    if not 1 < count < len(y) or not y.var():
        return False
    within = max(np.square(y - means).sum() / (len(y) - count), 1e-12 * y.var())
    between = np.square(means - y.mean()).sum() / (count - 1)
    chance = special.fdtrc(count - 1, len(y) - count, between / within)
    return bool(chance < _CHANCE and 1 - within / y.var(ddof=1) >= _SMALLEST_SHARE)
