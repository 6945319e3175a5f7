"""A result that can show and save itself."""

import os

from fitproof.files import write_text
from fitproof.results.result import Result


class Report(Result):
    """What every command returns. It writes nothing until asked."""

    def save(self, path: str | os.PathLike[str]) -> None:
        write_text(path, self.to_json())
