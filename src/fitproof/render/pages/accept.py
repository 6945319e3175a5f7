"""The new benchmark."""

from fitproof.render import tables
from fitproof.render.document import Section
from fitproof.results.result import Result

_NOISE = {"metric": "Metric", "slice": "Segment", "mean": "Mean", "sd": "Standard deviation"}


def sections(result: Result) -> list[Section]:
    noise = tables.from_frame(result.details["noise"], _NOISE, labels=2, missing="all")
    return [
        Section("Benchmark", [tables.crosstab(result.estimates, "slice", "metric")], main=True),
        Section("Training noise", [noise], main=True),
    ]
