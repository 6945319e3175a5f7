"""What flatters a held-out score: related rows on both sides."""

from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import percent, quoted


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
