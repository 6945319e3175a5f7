"""A result that can show and save itself. Each format loads only when it is asked for."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from fitproof.errors import InputError
from fitproof.io.files import write_text
from fitproof.results.result import Result

_WRITERS = {".html": "to_html", ".md": "to_markdown", ".json": "to_json"}


def report_format(path: str | os.PathLike[str]) -> str:
    """The extension of a report's path, if it names a format."""
    if (extension := Path(path).suffix.lower()) not in _WRITERS:
        raise InputError(
            f'Cannot tell which format to write to "{path}". End its name in .html, .md or .json.'
        )
    return extension


class Report(Result):
    """What every command returns. It writes nothing until asked."""

    # Its caller knows which facts the command gives, which `About` cannot promise.
    about: dict[str, Any]  # type: ignore[assignment]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report in the format that the name ends in: .html, .md or .json."""
        text = getattr(self, _WRITERS[report_format(path)])()
        write_text(path, text, private=self.holds_rows)

    @cached_property
    def when_final(self) -> list[Callable[[], None]]:
        """A command's own writing, which waits until nothing more is added to this result."""
        return []

    @property
    def holds_rows(self) -> bool:
        return "examples" in self.details

    def to_html(self) -> str:
        """One page that needs no network."""
        from fitproof.report.html import to_html

        return to_html(self)

    def to_markdown(self) -> str:
        """A summary for a pull request."""
        from fitproof.report.markdown import to_markdown

        return to_markdown(self)

    def __repr__(self) -> str:
        from fitproof.report.terminal import to_text

        return to_text(self)

    def _repr_html_(self) -> str:
        from fitproof.report.html import to_frame

        return to_frame(self)
