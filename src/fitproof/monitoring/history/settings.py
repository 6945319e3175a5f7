"""The options that a saved reference fixes. Later runs inherit them, and may not change them."""

from typing import Any

from fitproof.errors import InputError
from fitproof.monitoring.estimators.slicing import is_code
from fitproof.options import flag

FIXED = (
    *("method", "weigh_by", "slice", "slice_noise", "categorical", "continuous", "by"),
    *("every", "timezone", "threshold", "metric", "beta", "quantile", "value", "cost", "seed"),
    "tweedie_power",
)
_CODE = "<code> "  # only a name is kept: opening a history never runs what it names


def settings_of(options: Any) -> dict[str, Any]:
    return {name: _plain(name, getattr(options, name)) for name in FIXED}


def inherit(options: Any, saved: dict[str, Any], folder: str) -> None:
    defaults, settings = settings_of(type(options)()), settings_of(options)
    for name, kept in saved.items():
        given = settings.get(name, kept)
        if given == kept or (name, given, kept) == ("method", "auto", None):
            continue
        if given != defaults[name]:
            raise InputError(
                f'The reference in "{folder}" was fitted with {flag(name)} {kept or "unset"}, not '
                f"{given}. Leave the option out, or name a new --history."
            )
        if _CODE in str(kept):
            raise InputError(f'"{folder}" stores no code. Give the same {flag(name)} again.')
        setattr(options, name, kept)


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(name, item) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return value
    plain = isinstance(value, str | int | float | None)
    if not plain or (name in ("slice", "metric") and is_code(value)):
        return f"{_CODE}{getattr(value, '__name__', None) or getattr(value, 'name', value)}"
    return value
