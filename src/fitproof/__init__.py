"""Is the model good enough to ship, and does it still work once shipped?

Every command is a function here. Names load on first use, so that importing the package is free.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fitproof.commands import COMMANDS
from fitproof.errors import InputError as InputError

if TYPE_CHECKING:
    from fitproof.analyses.serving.guard import Guard as Guard
    from fitproof.analyses.serving.guard import Refused as Refused
    from fitproof.assignment import assign as assign
    from fitproof.commands.accept import accept as accept
    from fitproof.commands.backtest import backtest as backtest
    from fitproof.commands.check import check as check
    from fitproof.commands.compare import compare as compare
    from fitproof.commands.crossval import crossval as crossval
    from fitproof.commands.demo import demo as demo
    from fitproof.commands.evaluate import evaluate as evaluate
    from fitproof.commands.experiment import experiment as experiment
    from fitproof.commands.explain import explain as explain
    from fitproof.commands.history import history as history
    from fitproof.commands.init import init as init
    from fitproof.commands.measure import measure as measure
    from fitproof.commands.monitor import monitor as monitor
    from fitproof.commands.replay import replay as replay
    from fitproof.commands.split import split as split
    from fitproof.data.demo import demo_data as demo_data
    from fitproof.data.synthetic.padding import add_negatives as add_negatives
    from fitproof.data.synthetic.padding import add_noisy_copies as add_noisy_copies
    from fitproof.models.predictor import Predictor as Predictor
    from fitproof.project.guard import guard as guard
    from fitproof.render.report import Report as Report
    from fitproof.results.findings import Finding as Finding
    from fitproof.stats.metrics.custom import metric as metric

__version__ = "0.1.0"

_HOMES = {name: f"commands.{name}" for name in COMMANDS} | {
    "Finding": "results.findings",
    "Guard": "analyses.serving.guard",
    "Predictor": "models.predictor",
    "Refused": "analyses.serving.guard",
    "Report": "render.report",
    "add_negatives": "data.synthetic.padding",
    "add_noisy_copies": "data.synthetic.padding",
    "assign": "assignment",
    "demo_data": "data.demo",
    "guard": "project.guard",
    "metric": "stats.metrics.custom",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fitproof' has no attribute {name!r}")
    return getattr(import_module(f"fitproof.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "InputError"])
