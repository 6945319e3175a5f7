"""Where the analyses of large data saw only its sample, the result says so."""

from dataclasses import replace

from fitproof.data.dataset import Dataset
from fitproof.engine.evaluation import Evaluation
from fitproof.results.findings import Evidence
from fitproof.results.phrases import counted

_OF_ALL_ROWS = {
    *("below-baseline", "not-above-baseline", "unbalanced-classes", "r2-follows-variance"),
    *("no-clear-winner", "worse-segment", "worse-on-other-metrics"),
    *("dependent-rows", "rule-broken"),
}


def marked(evaluation: Evaluation, evidence: Evidence) -> Evidence:
    sample = evaluation.dataset
    if sample.whole is None:
        return evidence
    from fitproof.engine.large.survey import from_sample

    said = f"in a sample of {counted(len(sample), 'row')}"
    return replace(
        evidence,
        findings=[
            found
            if found.code in _OF_ALL_ROWS
            else replace(found, message=f"{found.message} (Seen {said}.)")
            for found in evidence.findings
        ],
        checks=[
            check if check.reason or check.code in _OF_ALL_ROWS else replace(check, reason=said)
            for check in evidence.checks
        ],
        estimates=[
            table if table is evaluation.estimates else from_sample(table, sample)
            for table in evidence.estimates
        ],
    )


def told_of_sample(sample: Dataset, evidence: Evidence) -> Evidence:
    """The evidence of analyses that read rows, whose sentences the verdict will repeat."""
    if sample.whole is None:
        return evidence
    return replace(evidence, sentences=[f"In the sample: {said}" for said in evidence.sentences])
