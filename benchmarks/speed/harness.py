"""Runs one side of a comparison in a process, and a virtual environment, of its own.

Only the standard library is imported here, since the peers' environments import this too.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

ROOT = Path(__file__).parents[2]
CACHE = Path(os.environ.get("FITPROOF_BENCHMARK_CACHE", ROOT / "benchmarks/.cache"))
_QUIET = {"DO_NOT_TRACK": "1", "NML_DISABLE_USAGE_LOGGING": "1", "EVIDENTLY_DISABLE_TELEMETRY": "1"}
_UNSET = ("PYTHONDONTWRITEBYTECODE", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_RUNS, _ENOUGH_SECONDS = 7, 15


@dataclass(frozen=True)
class Case:
    """Each side takes the path of the data.

    In process, a side sets up and returns the function to time. For a `whole_process` case the
    peer's function is the work itself, and ours returns the command line's arguments.
    """

    work: str
    target: float
    data: Callable[[], Path]
    ours: Callable
    peer: Callable
    peer_name: str
    requirements: tuple[str, ...] = ()  # the peer's; with none, it shares our environment
    whole_process: bool = False


def compare(case):
    """Our seconds and megabytes, then the peer's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # a child's peak starts from ours
        data = str(pool.submit(case.data).result())
    python = environment(case.peer_name, case.requirements)
    peer = _call(python, case.peer, data, timed=not case.whole_process)
    if not case.whole_process:
        return [_in_process(_call(sys.executable, case.ours, data, timed=True)), _in_process(peer)]
    ours = [sys.executable, "-m", "fitproof", *case.ours(data)]
    return [_whole_process(ours), _whole_process(peer)]


def environment(name, requirements):
    """The Python that has a peer's requirements, which are installed on first use."""
    if not requirements:
        return sys.executable
    folder = CACHE / name
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", *requirements], check=True)
        (folder / "ready").touch()
    return str(folder / "bin/python")


def _call(python, function, data, timed):
    mode = "time" if timed else "run"
    return [python, "-m", __name__, mode, function.__module__, function.__name__, data]


def run(command):
    """What the command printed, and its peak memory in megabytes."""
    variables = {name: value for name, value in os.environ.items() if name not in _UNSET}
    paths = filter(None, [str(ROOT), variables.get("PYTHONPATH")])
    variables |= _QUIET | {"PYTHONPATH": os.pathsep.join(paths)}
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE)
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(command)}")
    return printed, usage.ru_maxrss / 1024


def _median_seconds(work):
    work()  # warms the caches
    times = []
    while len(times) < 3 or (len(times) < _RUNS and sum(times) < _ENOUGH_SECONDS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _whole_process(command):
    peaks = []
    return _median_seconds(lambda: peaks.append(run(command)[1])), max(peaks)


def _in_process(command):
    return float(run(command)[0].split()[-1]), None


if __name__ == "__main__":
    mode, module, name, path = sys.argv[1:]
    result = getattr(import_module(module), name)(path)
    if mode == "time":
        print(_median_seconds(result))
