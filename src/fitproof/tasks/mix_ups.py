"""What the tasks share to check that predictions are what they are said to be."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from fitproof.data.dataset import Model
from fitproof.engine.estimate import means
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.standing import p_of
from fitproof.results.findings import Evidence, Finding, Severity
from fitproof.results.phrases import quoted
from fitproof.stats.false_alarms import EVALUATE
from fitproof.stats.rows import Array

Fault: TypeAlias = tuple[Severity, str, str]  # with what follows the model's name, and the advice
FaultTest: TypeAlias = Callable[[Evaluation, Model], Fault | None]

FEWEST_ROWS = 20
COPY_ADVICE = "Check that this is the right column, and that the model never saw these outcomes."


def find_mix_ups(evaluation: Evaluation, tests: Mapping[str, FaultTest]) -> Evidence:
    """`find_faults`, where the rows are enough and their outcomes vary."""
    dataset = evaluation.dataset
    rows = len(dataset) if dataset.count is None else dataset.count.sum()
    if rows < FEWEST_ROWS or not np.ptp(dataset.target):
        few = rows < FEWEST_ROWS
        reason = f"fewer than {FEWEST_ROWS} rows" if few else "the target has one value"
        return sum((Evidence.skipped(code, reason) for code in tests), Evidence())
    return find_faults(evaluation, tests)


def find_faults(evaluation: Evaluation, tests: Mapping[str, FaultTest]) -> Evidence:
    """Run each test, which is listed under its finding's code, on every model."""
    evidence = Evidence()
    for code, test in tests.items():
        findings = [
            Finding(code, fault[0], f"{quoted(model.name)} {fault[1]}", fault[2], [model.name])
            for model in evaluation.dataset.models
            if (fault := test(evaluation, model))
        ]
        evidence += Evidence.checked(code, findings)
    return evidence


def constant_fault(output: Array, shown: str) -> Fault | None:
    """The fault of an output that never varies, whose first row is `shown` in words."""
    if any((part != output[0]).any() for part in (output[:100], output)):
        return None
    advice = "Check that the model got its inputs, and that this is the right column."
    return "error", f"gives {shown} for every row.", advice


def mean_is_significant(evaluation: Evaluation, values: Array, tests: int = 1) -> bool:
    """Whether the mean of some per-row values differs from 0, allowing for several `tests`."""
    mean = means(evaluation.dataset, evaluation.design, {"": values}).row(0, named=True)
    return p_of(mean) * tests < EVALUATE["predictions"]
