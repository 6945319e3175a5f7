"""What a gate can be about: the fault that its code stands for, and a metric in a segment."""

from typing import NamedTuple

from fitproof.data.task import metric_title
from fitproof.engine.diagnostics import BIASED, MISCALIBRATED
from fitproof.evaluation.fairness.gaps import DISPARITY, GREW, NOT_AUDITED

CRITERION, BASELINE = "criterion-missed", "not-above-baseline"
WORSE, WORSE_SEGMENT = "worse-than-benchmark", "worse-segment"
TOO_GOOD, NOT_JUDGED = "too-good", "not-judged"
MISSING_CASES = "missing-cases"
TARGET_DRIFT, DRIFT = "target-drift", "drift"
SKEW, MISMATCH = "serving-skew", "serving-mismatch"
FAILS, UNSTABLE = "serving-fails", "serving-unstable"
ACCEPTS_INVALID, RULE_BROKEN = "accepts-invalid", "rule-broken"


class Fault(NamedTuple):
    """The part of the report that shows a gate, and how a verdict names its failure."""

    section: str
    wording: str


FAULTS = {
    CRITERION: Fault("Quality", "a missed criterion"),
    BASELINE: Fault("Quality", "a model no better than its baseline"),
    WORSE: Fault("Quality", "a drop from the benchmark"),
    WORSE_SEGMENT: Fault("Quality", "a group that got worse"),
    MISCALIBRATED: Fault("Quality", "probabilities that miss the observed rates"),
    BIASED: Fault("Quality", "predictions that run too high or too low"),
    NOT_JUDGED: Fault("Quality", "a drop that the data is too small to show"),
    MISSING_CASES: Fault("Quality", "cases of the benchmark that this run lacks"),
    TOO_GOOD: Fault("Quality", "a gain too good to trust"),
    DISPARITY: Fault("Fairness", "a disparity between groups"),
    GREW: Fault("Fairness", "a gap between groups that grew"),
    NOT_AUDITED: Fault("Fairness", "a disparity in groups that could not be judged"),
    TARGET_DRIFT: Fault("Distribution", "a change in the outcome"),
    DRIFT: Fault("Distribution", "a change in the features"),
    SKEW: Fault("Serving", "serving that differs from training"),
    MISMATCH: Fault("Serving", "serving that makes other features"),
    FAILS: Fault("Serving", "serving that fails"),
    UNSTABLE: Fault("Serving", "serving that changes its answers"),
    ACCEPTS_INVALID: Fault("Invalid input", "serving that accepts invalid input"),
    RULE_BROKEN: Fault("Data rules", "a broken data rule"),
}
SECTIONS = (*dict.fromkeys(fault.section for fault in FAULTS.values()), "Other checks")


def fault_of(code: str) -> Fault:
    return FAULTS.get(code, Fault(SECTIONS[-1], f'a finding of "{code}"'))


class Subject(NamedTuple):
    """A metric over all cases, or in a segment such as "region = north"."""

    metric: str
    segment: str | None = None

    @property
    def where(self) -> str:
        return f" where {self.segment}" if self.segment else ""

    @property
    def name(self) -> str:
        """What waivers and test ids call it."""
        return self.metric + self.where

    @property
    def title(self) -> str:
        # A metric of one class has a name such as "selection_rate of cat".
        metric, space, of_class = self.metric.partition(" ")
        return metric_title(metric) + space + of_class + self.where
