"""The reference and the periods as rows of the estimate table."""

import numpy as np

from fitproof.engine.evaluation import Row
from fitproof.monitoring.judgement.performance import Performance
from fitproof.monitoring.judgement.timeline import Timeline
from fitproof.monitoring.summaries.summary import Summary
from fitproof.results.phrases import counted

NOTABLY_OUTSIDE = 0.05


def estimate_rows(timeline: Timeline, found: Performance) -> list[Row]:
    """The reference's observed values, then each period's estimated and observed ones."""
    reference = timeline.reference
    by_period = reference.periods if reference.timed and not timeline.segment else []
    earlier = [row for each in by_period for row in each.observed]
    rows = [row | {"dataset": "reference"} for row in reference.observed + earlier]
    for at, period in enumerate(timeline.periods):
        how: str = timeline.options.method or "auto"
        if found.corrected[at]:
            how += ", corrected by earlier labels"
        if found.own_labels[at]:
            how += ", with its own labelled rows"
        shared: Row = {"dataset": "production", "period": period.label, "slice": timeline.segment}
        caveat, reason = None, found.guesses[at]
        if period.outside >= NOTABLY_OUTSIDE:
            caveat = f"{NOTABLY_OUTSIDE:.0%} or more of rows lie outside the reference"
        for place, metric in enumerate(timeline.metrics):
            ends = {end: float(getattr(found, end)[at, place]) for end in ("value", "low", "high")}
            note = caveat if np.isfinite(ends["value"]) else reason or metric.undefined
            names = {"model": reference.like.models[0].name, "metric": metric.name}
            told = {"rows": period.rows, "basis": "estimated", "method": how, "note": note}
            rows.append(shared | names | ends | told)
        rows += [row | shared | {"note": row["note"] or _part(period)} for row in period.observed]
    return rows


def _part(period: Summary) -> str | None:
    if period.labelled == period.rows:
        return None
    unlike = ", which are not like the others" if period.lopsided else ""
    return f"on the {counted(period.labelled, 'labelled row')}{unlike}"
