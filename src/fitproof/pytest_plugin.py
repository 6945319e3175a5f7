"""Each gate as a test: `pytest --fitproof`, or `pytest path/to/fitproof.toml`.

pytest loads this module for every suite, so it imports nothing more until a project is collected.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import fitproof

if TYPE_CHECKING:
    from fitproof.results.gates import Gate

_NAME = "fitproof.toml"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--fitproof", action="store_true", help=f"also run the gates of {_NAME}")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("fitproof"):
        places = (config.invocation_params.dir / _NAME, config.rootpath / _NAME)
        if not (path := next(filter(Path.is_file, places), None)):
            raise pytest.UsageError(f"--fitproof: there is no {_NAME}. Run `fitproof init DATA`.")
        config.args.append(str(path))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "Project | None":
    """Gates run the project's code on its data, so they wait to be asked for."""
    asked = parent.session.isinitpath(file_path)
    if file_path.name == _NAME and (asked or parent.config.getoption("fitproof")):
        return Project.from_parent(parent, path=file_path)
    return None


class Project(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from fitproof.results.gates import GATES, Gate, gates_in

        try:
            result = fitproof.check(config=self.path, no_record=True, no_report=True, mlflow=False)
        except fitproof.InputError as error:
            gates = [Gate("check", "", "error", str(error))]  # the suite's other tests still run
        else:
            gates = gates_in(GATES.read(result))
        for gate in gates:
            name = f"{gate.code}[{gate.subject}]" if gate.subject else gate.code
            yield GateTest.from_parent(self, name=name, gate=gate)


class GateTest(pytest.Item):
    def __init__(self, *, gate: "Gate", **node: Any) -> None:
        super().__init__(**node)
        self.gate = gate

    def runtest(self) -> None:
        message = self.gate.explanation
        if self.gate.stops:
            pytest.fail(message, pytrace=False)
        if self.gate.status == "waived":
            pytest.xfail(message)
        if self.gate.status == "skipped":
            pytest.skip(message)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
