"""What the commands that score labelled predictions share."""

from dataclasses import dataclass

from fitproof.analyses.caveats import caveats
from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.money import business_value
from fitproof.commands.base import Output
from fitproof.data.dataset import Dataset
from fitproof.data.load import load
from fitproof.data.roles import Roles
from fitproof.engine.scoring import Scoring
from fitproof.options import Source, argument
from fitproof.progress import announce
from fitproof.render.report import Report
from fitproof.results.findings import Evidence
from fitproof.results.result import Verdict


@dataclass(kw_only=True)
class PredictionOptions(Roles, Scoring, Output):
    """Data"""

    data: Source = argument("a file, folder or glob of outcomes and predictions")


def read(options: PredictionOptions, *, features: bool) -> Dataset:
    announce("Reading the data")
    return load(options.data, options, features=features)


def essentials(evaluation: Evaluation) -> Evidence:
    """The estimates, and what has to be said beside them."""
    return (
        Evidence(estimates=[evaluation.estimates])
        + caveats(evaluation)
        + business_value(evaluation)
    )


def report(command: str, evaluation: Evaluation, evidence: Evidence, verdict: Verdict) -> Report:
    return Report.of(
        evidence,
        command=command,
        rows=evaluation.dataset.row_counts,
        verdict=verdict,
        notes=evaluation.notes,
        about=evaluation.about,
    )
