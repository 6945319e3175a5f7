"""What takes the place of an old verdict until there is a new one."""

import re
from pathlib import Path

from fitproof.report.junit import to_junit
from fitproof.results.gates import EXIT_STATUS, GATES, Gate, gate_table
from fitproof.results.result import Result, Verdict

_STARTS = {
    "json": rb'\{\s*"format": \d+,\s*"command"',
    "junit": rb"<testsuites>",
    "html": rb'<!doctype html>\s*<html lang="en">',
    "markdown": rb"(?s)## .*<sub>fitproof ",
}


def format_of(path: Path) -> str | None:
    """The format of a file, if it is a result as fitproof writes them."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(1_000_000)
    return next((name for name, pattern in _STARTS.items() if re.match(pattern, start)), None)


def unfinished(command: str, file_format: str) -> str:
    """It leaves out the error's message, which may quote a cell."""
    headline = f"No verdict: fitproof {command} has not finished."
    advice = "It is still running, or it stopped. Its log says why."
    gates = gate_table([Gate("unfinished", "", "error", headline, advice)])
    result = Result.of(
        GATES.of(gates),
        command=command,
        rows={},
        verdict=Verdict("bad", headline, [advice]),
        exit_status=EXIT_STATUS["error"],
    )
    return {
        "json": result.to_json(),
        "junit": to_junit(result),
        "html": f'<!doctype html>\n<html lang="en"><title>{headline}</title>\n'
        f"<h1>{headline}</h1>\n<p>{advice}</p>\n</html>\n",
        "markdown": f"## ❌ {headline}\n\n{advice}\n\n<sub>fitproof {command}</sub>\n",
    }[file_format]
