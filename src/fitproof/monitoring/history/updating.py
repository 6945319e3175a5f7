"""One run on a history: fit or recall the reference and its settings, then add rows and labels."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, get_type_hints

import numpy as np

from fitproof.data.task import every_kind
from fitproof.errors import InputError
from fitproof.monitoring.history import batches
from fitproof.monitoring.history.batches import OnConflict
from fitproof.monitoring.history.folder import Folder, Saved
from fitproof.monitoring.history.stored_rows import History
from fitproof.monitoring.late_labels import late_labels
from fitproof.monitoring.options import Monitoring
from fitproof.monitoring.reading import Production, learn, read_production
from fitproof.monitoring.reference import Reference
from fitproof.monitoring.watched import is_code
from fitproof.options import Source, flag
from fitproof.results.phrases import counted, quoted
from fitproof.tasks.options import TaskOptions

Options = TypeVar("Options", bound=Monitoring)
_FIXED = (
    *("method", "weigh_by", "slice", "slice_noise", "categorical", "continuous", "by"),
    *("every", "timezone", "threshold", "metric", "beta", "quantile", "value", "cost", "seed"),
    *("tweedie_power", "protected", "reference_group", "favourable"),
)
_CODE = "<code> "  # only a name is kept: opening a history never runs what it names


def recall(history: Folder, source: Source, options: Monitoring) -> Reference:
    """The history's reference, which the first run fits on `source` and saves."""
    folder = quoted(history.path)
    if source is not None:
        saved = history.saved.reference if history.saved else None
        dataset, reference = learn(source, options, saved)
        rows = batches.to_frame(replace(dataset, ids=None), [])
        fingerprint = batches.fingerprint(rows) ^ hash(float(np.sort(dataset.target).sum()))
        if not history.saved:
            settings = _settings(replace(options, every=reference.every))
            history.begin(Saved(dataset.task.kind, reference, settings, fingerprint))
        elif fingerprint != history.saved.fingerprint:
            raise InputError(
                f"{folder} was started with another reference or model. "
                "Name a new --history for this one."
            )
    if not history.saved:
        raise InputError(f"{folder} holds no reference yet. Give the reference data.")
    return history.saved.reference


def update(
    folder: Folder,
    source: Source,
    reference: Reference,
    options: Monitoring,
    on_conflict: OnConflict | None,
) -> Production:
    """The whole history, with the rows of `source` and any --labels added."""
    labels, batch, notes = late_labels(options, reference.like, source is not None), None, []
    with TemporaryDirectory(prefix="fitproof-") as scratch:
        history = History(folder, Path(scratch), reference, options, on_conflict)
        if source is not None:
            batch = read_production(source, reference, options, history.add_batches)
            if not batch.whole:
                history.add(history.split(batch))
        if labels:
            notes.append(history.label(labels))
        periods = history.summarise()
        if history.touched:
            folder.write(history.touched, periods, history.timed)
    touched = (at for at, period in enumerate(periods) if period.label in history.touched)
    held = f"The history in {quoted(folder.path)} holds {counted(len(periods), 'period')}."
    news = min(touched, default=len(periods) - 1)
    return Production(periods, history.timed, batch, [*notes, *history.notes, held], news)


def _settings(options: Monitoring) -> dict[str, Any]:
    """The fixed options, and those of the tasks that name no column."""
    roles = {role for kind in every_kind() for role in kind.own_roles()}
    of_tasks = [name for name in get_type_hints(TaskOptions) if name not in roles]
    return {name: _plain(name, getattr(options, name)) for name in (*_FIXED, *of_tasks)}


def inherit(options: Options, history: Folder) -> Options:
    """The options with those that the saved reference fixes, which a later run may not change."""
    saved, folder, inherited = history.saved.settings if history.saved else {}, history.path, {}
    defaults, settings = _settings(type(options)()), _settings(options)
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
        inherited[name] = kept
    return replace(options, **inherited)


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(name, item) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return value
    plain = isinstance(value, str | int | float | None)
    if not plain or (name in ("slice", "metric") and is_code(value)):
        return f"{_CODE}{getattr(value, '__name__', None) or getattr(value, 'name', value)}"
    return value
