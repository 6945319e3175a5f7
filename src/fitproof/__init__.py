"""Is the model good enough to ship, and does it still work once shipped?

Every command is a function here. Names load on first use, so that importing the package is free.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from fitproof.commands import COMMANDS
from fitproof.errors import InputError as InputError

if TYPE_CHECKING:
    from fitproof.assignment import assign as assign
    from fitproof.data.synthetic import add_negatives as add_negatives
    from fitproof.data.synthetic import add_noisy_copies as add_noisy_copies
    from fitproof.evaluation.compare import compare as compare
    from fitproof.evaluation.evaluate import evaluate as evaluate
    from fitproof.evaluation.inspect import inspect as inspect
    from fitproof.evaluation.measure import measure as measure
    from fitproof.experiments.experiment import experiment as experiment
    from fitproof.experiments.replay import replay as replay
    from fitproof.explanation.explain import explain as explain
    from fitproof.models.adapter import Predictor as Predictor
    from fitproof.monitoring.monitor import monitor as monitor
    from fitproof.release.accept import accept as accept
    from fitproof.release.check import check as check
    from fitproof.release.guard import Guard as Guard
    from fitproof.release.guard import Refused as Refused
    from fitproof.release.guard import guard as guard
    from fitproof.release.history import history as history
    from fitproof.release.init import init as init
    from fitproof.report.report import Report as Report
    from fitproof.results.estimates import Estimate as Estimate
    from fitproof.results.findings import Finding as Finding
    from fitproof.results.result import Result as Result
    from fitproof.stats.metrics.custom import metric as metric
    from fitproof.tour.demo import demo as demo
    from fitproof.tour.flights import demo_data as demo_data
    from fitproof.validation.backtest import backtest as backtest
    from fitproof.validation.crossval import crossval as crossval
    from fitproof.validation.split import split as split

__version__ = "0.2.0"

_HOMES = {name: f"{command.package}.{name}" for name, command in COMMANDS.items()} | {
    "Estimate": "results.estimates",
    "Finding": "results.findings",
    "Guard": "release.guard",
    "Predictor": "models.adapter",
    "Refused": "release.guard",
    "Report": "report.report",
    "Result": "results.result",
    "add_negatives": "data.synthetic",
    "add_noisy_copies": "data.synthetic",
    "assign": "assignment",
    "demo_data": "tour.flights",
    "guard": "release.guard",
    "metric": "stats.metrics.custom",
}


if not TYPE_CHECKING:  # so that a type checker refuses a misspelt name

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'fitproof' has no attribute {name!r}")
        return getattr(import_module(f"fitproof.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "InputError"])
