"""One run on a history: fit or recall the reference and its settings, then add rows and labels."""

from dataclasses import replace
from typing import Any, TypeVar, get_type_hints

import numpy as np

from fitproof.data.batches.batches import Batches
from fitproof.data.batches.opening import opened
from fitproof.data.dataset import Dataset
from fitproof.data.encoding.periods import cut
from fitproof.data.task import every_kind
from fitproof.engine.passes import refusal
from fitproof.errors import InputError
from fitproof.monitoring.history import batches
from fitproof.monitoring.history.batches import OnConflict
from fitproof.monitoring.history.folder import Folder, Saved
from fitproof.monitoring.history.stored_rows import History
from fitproof.monitoring.late_labels import LateLabels
from fitproof.monitoring.options import Monitoring
from fitproof.monitoring.periods import Summary
from fitproof.monitoring.reading import Production, learn, read_production, with_own_labels
from fitproof.monitoring.reference import Reference, summarise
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
    history, like, batch, notes = History(folder), reference.like, None, []
    labelled = False
    if source is not None:
        with opened(source, options) as data:
            if isinstance(data, Batches):
                raise refusal("--history", "Add production in smaller files")
            data = with_own_labels(data, options, reference)
            batch, labelled = read_production(options, reference, data), bool(data and data.roles)
        watched = [column.name for column in reference.columns if column.role == "feature"]
        history.add(batch, like.described.columns if options.slice else watched, on_conflict)
    if options.labels is not None and not labelled:
        labels = LateLabels.read(options.labels, options, like)
        notes.append(history.label(labels, like))

    def summarised(period: Dataset) -> list[Summary]:
        if reference.every and period.time is not None:
            in_part = cut(period.time, reference.every, reference.like.zone)[1]
            period = replace(period, partial_periods=in_part)
        return summarise(reference, period, options)

    history.commit(like, summarised)
    last = len(folder.summaries) - 1  # only the two ends can be covered in part
    periods = [
        replace(p, partial=p.partial and at in (0, last)) for at, p in enumerate(folder.summaries)
    ]
    news = min((at for at, p in enumerate(periods) if p.label in history.touched), default=last)
    notes += history.notes
    notes.append(f"The history in {quoted(folder.path)} holds {counted(last + 1, 'period')}.")
    return Production(periods, history.timed, batch, notes, news)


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
