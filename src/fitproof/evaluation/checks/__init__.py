"""The checks that hold for every task. Any module here with a `@check` function adds one."""

import pkgutil
from importlib import import_module

from fitproof.engine.diagnostics import Analysis, diagnostics_of, mix_ups
from fitproof.engine.evaluation import Evaluation
from fitproof.evaluation.caveats import analysed
from fitproof.progress import announce
from fitproof.results.findings import Evidence

_CHECKS: list[Analysis] = []


def check(analysis: Analysis) -> Analysis:
    """Register a check for every task. A task lists its own in `Diagnostics.checks`."""
    _CHECKS.append(analysis)
    return analysis


def run_checks(evaluation: Evaluation) -> Evidence:
    """Run these checks and the task's, in the order of their modules' or their own names."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    checks = [(analysis.__module__.rpartition(".")[2], analysis) for analysis in _CHECKS]
    checks += [("predictions", mix_ups), *diagnostics_of(evaluation.dataset).checks().items()]
    evidence = Evidence()
    for name, analysis in sorted(checks, key=lambda named: named[0]):
        announce(f"Checking {name}")
        evidence += analysed(evaluation, analysis)
    return evidence
