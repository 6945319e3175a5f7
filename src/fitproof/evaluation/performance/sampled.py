"""Where an analysis of large data saw only its sample, the result says so."""

from dataclasses import replace

from fitproof.engine.diagnostics import ON_ALL_ROWS, Analysis
from fitproof.engine.evaluation import Evaluation
from fitproof.results.findings import Evidence
from fitproof.results.phrases import counted


def analysed(evaluation: Evaluation, analysis: Analysis) -> Evidence:
    """The evidence of an analysis, marked if it comes from a sample of large data."""
    evidence, sample = evaluation.once(analysis), evaluation.dataset
    if sample.whole is None or analysis in ON_ALL_ROWS:
        return evidence
    from fitproof.engine.large.survey import from_sample

    where = f"in a sample of {counted(len(sample), 'row')}"
    return replace(
        evidence,
        findings=[replace(f, message=f"{f.message} (Seen {where}.)") for f in evidence.findings],
        checks=[replace(check, reason=check.reason or where) for check in evidence.checks],
        estimates=[from_sample(table, sample) for table in evidence.estimates],
        sentences=[f"In the sample: {sentence}" for sentence in evidence.sentences],
    )
