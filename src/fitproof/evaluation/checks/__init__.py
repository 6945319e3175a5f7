"""The checks that `evaluate` runs. Any module here with a `@check` function adds one."""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import TypeAlias

from fitproof.engine.evaluation import Evaluation
from fitproof.progress import announce
from fitproof.results.findings import Evidence

Run: TypeAlias = Callable[[Evaluation], Evidence]
_CHECKS: list[Run] = []


def check(run: Run) -> Run:
    """Register a check. It returns no `Check` at all for a task that it has no bearing on."""
    _CHECKS.append(run)
    return run


def run_checks(evaluation: Evaluation) -> Evidence:
    """Run every check, in an order that does not depend on imports."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    evidence = Evidence()
    for run in sorted(_CHECKS, key=lambda run: run.__module__):
        name = run.__module__.rpartition(".")[2]
        announce(f"Checking {name.replace('_', ' ')}")
        evidence += evaluation.once(run)
    return evidence
