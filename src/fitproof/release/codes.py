"""What a gate can be about: the fault that its code stands for, and a metric in a segment."""

from typing import NamedTuple

from fitproof.data.task import metric_title
from fitproof.engine.diagnostics import BIASED, MISCALIBRATED
from fitproof.evaluation.fairness.gaps import DISPARITY, GREW, NOT_AUDITED
from fitproof.tasks.consistency import INCONSISTENT

CRITERION, BASELINE = "criterion-missed", "not-above-baseline"
WORSE, WORSE_SEGMENT = "worse-than-benchmark", "worse-segment"
TOO_GOOD, NOT_JUDGED = "too-good", "not-judged"
MISSING_CASES, MISSING_RANGES = "missing-cases", "missing-ranges"
TARGET_DRIFT, DRIFT = "target-drift", "drift"
SKEW, MISMATCH = "serving-skew", "serving-mismatch"
FAILS, UNSTABLE = "serving-fails", "serving-unstable"
ACCEPTS_INVALID, RULE_BROKEN = "accepts-invalid", "rule-broken"
OMITTED = (MISSING_CASES, MISSING_RANGES)
NEED_A_BENCHMARK = (WORSE, TOO_GOOD, WORSE_SEGMENT, TARGET_DRIFT, DRIFT)


class Fault(NamedTuple):
    """The part of the report that shows a gate, and how a headline words its failure."""

    section: str
    clause: str  # {} stands for the gate's metric, or else its columns
    remedy: str


_ACCEPT = "Find the cause, or accept the change with a reason."
_IMPROVE, _MEND = "Improve the model.", "Mend the serving code."
_GAP = "Find where the gap comes from."
FAULTS = {
    CRITERION: Fault("Quality", "{} missed its target", _IMPROVE),
    BASELINE: Fault("Quality", "the model is no better than its baseline on {}", _IMPROVE),
    WORSE: Fault("Quality", "{} is worse than in the benchmark", _ACCEPT),
    WORSE_SEGMENT: Fault("Quality", "the model got worse for some values of {}", _ACCEPT),
    MISCALIBRATED: Fault("Quality", "the probabilities miss the observed rates", "Recalibrate."),
    BIASED: Fault("Quality", "the predictions run too high or too low", "Recalibrate."),
    INCONSISTENT: Fault("Quality", "the model misstates its uncertainty", "Recalibrate."),
    NOT_JUDGED: Fault("Quality", "a drop may have gone unseen", "Check on more data."),
    MISSING_CASES: Fault("Quality", "some of the benchmark's cases are missing", "Add them."),
    MISSING_RANGES: Fault("Quality", "the model does not state the benchmark's ranges", _ACCEPT),
    TOO_GOOD: Fault("Quality", "the gain in {} is too good to trust", "Look for a leak."),
    DISPARITY: Fault("Fairness", "the groups of {} fare differently", _GAP),
    GREW: Fault("Fairness", "a gap between the groups of {} grew", _GAP),
    NOT_AUDITED: Fault("Fairness", "some groups of {} may fare worse", "Check on more data."),
    TARGET_DRIFT: Fault("Distribution", "the outcome, {}, has changed", _ACCEPT),
    DRIFT: Fault("Distribution", "the values of {} have changed", _ACCEPT),
    SKEW: Fault("Serving", "serving differs from what was evaluated", _MEND),
    MISMATCH: Fault("Serving", "serving makes other features than training", _MEND),
    FAILS: Fault("Serving", "the serving code fails", _MEND),
    UNSTABLE: Fault("Serving", "serving changes its answers", _MEND),
    ACCEPTS_INVALID: Fault("Invalid input", "serving answers input that it must refuse", _MEND),
    RULE_BROKEN: Fault("Data rules", "{} breaks a rule", "Correct the data, or the rule."),
}
SECTIONS = (*dict.fromkeys(fault.section for fault in FAULTS.values()), "Other checks")


def fault_of(code: str) -> Fault:
    clause = f"the check for {code.replace('-', ' ')} found a fault"
    return FAULTS.get(code, Fault(SECTIONS[-1], clause, "Mend it, or waive it with a reason."))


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
