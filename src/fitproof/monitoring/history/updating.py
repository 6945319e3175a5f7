"""One run on a history: fit or recall the reference, then add a batch and late labels."""

from dataclasses import replace

import numpy as np

from fitproof.data.batches.batches import Batches
from fitproof.data.batches.opening import opened
from fitproof.data.dataset import Dataset
from fitproof.data.encoding.periods import cut
from fitproof.engine.large.passes import refusal
from fitproof.errors import InputError
from fitproof.monitoring.history import batches
from fitproof.monitoring.history.folder import Folder, Saved
from fitproof.monitoring.history.history import History
from fitproof.monitoring.history.merging import OnConflict
from fitproof.monitoring.history.settings import inherit, settings_of
from fitproof.monitoring.late_labels import LateLabels
from fitproof.monitoring.options import Monitoring
from fitproof.monitoring.reading import Production, learn, read_production
from fitproof.monitoring.summaries.production import summarise
from fitproof.monitoring.summaries.reference import Reference
from fitproof.monitoring.summaries.summary import Summary
from fitproof.options import Source
from fitproof.results.phrases import counted, quoted


def recall(history: Folder, source: Source, options: Monitoring) -> Reference:
    """The history's reference, which the first run fits on `source` and saves."""
    folder = quoted(history.path)
    if history.saved:
        inherit(options, history.saved.settings, str(history.path))
    if source is not None:
        saved = history.saved.reference if history.saved else None
        dataset, reference = learn(source, options, saved)
        rows = batches.to_frame(replace(dataset, ids=None), [])
        fingerprint = batches.fingerprint(rows) ^ hash(float(np.sort(dataset.target).sum()))
        if not history.saved:
            history.begin(Saved(reference, settings_of(options), fingerprint))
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
    if source is not None:
        with opened(source, options) as data:
            if isinstance(data, Batches):
                raise refusal("--history", "Add production in smaller files")
            batch = read_production(options, reference, data)
        watched = [column.name for column in reference.columns if column.role == "feature"]
        history.add(batch, like.features.columns if options.slice else watched, on_conflict)
    if options.labels is not None:
        labels = LateLabels.read(options.labels, options, like)
        notes.append(history.label(labels))

    def summarised(period: Dataset) -> list[Summary]:
        if options.every and period.time is not None:
            in_part = cut(period.time, options.every, reference.like.zone)[1]
            period = replace(period, partial_periods=in_part)
        return summarise(reference, period, options)

    history.commit(like, summarised)
    last = len(folder.summaries) - 1  # only the two ends can be covered in part
    periods = [
        replace(p, partial=p.partial and at in (0, last)) for at, p in enumerate(folder.summaries)
    ]
    news = min((at for at, p in enumerate(periods) if p.label in history.touched), default=last)
    timed = not any(period.label.startswith("batch ") for period in periods)
    notes += history.notes
    notes.append(f"The history in {quoted(folder.path)} holds {counted(last + 1, 'period')}.")
    return Production(periods, timed, batch, notes, news)
