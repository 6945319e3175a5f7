"""From a user's source to parts: named columns of cells, as the source holds them."""

from fitproof.io.reading import Reading
from fitproof.io.sources import frames, paths
from fitproof.io.sources.part import Part
from fitproof.options import Source


def open_source(source: Source, reading: Reading) -> tuple[str, list[Part]]:
    """What to call the source, and its parts in order: one for each file."""
    if written := paths.paths_in(source):
        name, files = paths.find_files(written)
        return name, [part for file in files for part in file.parts(reading)]
    return frames.NAME, [frames.open_frame(source)]
