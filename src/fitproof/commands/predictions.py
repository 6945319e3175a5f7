"""What the commands that score labelled predictions share."""

from dataclasses import dataclass

from fitproof.analyses.caveats import caveats
from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.money import business_value
from fitproof.analyses.synthetic import synthetic_rows
from fitproof.analyses.treatment import Treatment, set_marks_aside, untreated
from fitproof.commands.base import Output
from fitproof.data.binding import as_table
from fitproof.data.dataset import Dataset
from fitproof.data.predictive import Uncertain, find_stated, stated_form, with_predictive
from fitproof.data.table import Table
from fitproof.engine.scoring import Scoring
from fitproof.models.running import Running, load_and_run
from fitproof.options import Source, argument
from fitproof.progress import announce
from fitproof.render.report import Report
from fitproof.results.findings import Evidence
from fitproof.results.phrases import quoted
from fitproof.results.result import Verdict


@dataclass(kw_only=True)
class PredictionOptions(Running, Scoring, Treatment, Output):
    """Data"""

    data: Source = argument("a file, folder or glob of outcomes and predictions")


def read(options: PredictionOptions, *, features: bool) -> Dataset:
    announce("Reading the data")
    table = None if options.data is None else as_table(options.data, options)
    set_marks_aside(table, options)
    dataset = _load(table, options, features)
    return dataset if options.treated is None else untreated(dataset, table, options)


def _load(table: Table | None, options: PredictionOptions, features: bool) -> Dataset:
    if not (isinstance(options, Uncertain) and (form := stated_form(options))):
        return load_and_run(table, options, features=features)
    stated = find_stated(form, table, options)
    if stated.table is table:
        options.ignore = [*options.ignore, *stated.columns]
    return with_predictive(load_and_run(table, options, features=features), stated)


def essentials(evaluation: Evaluation) -> Evidence:
    """The estimates, and what has to be said beside them."""
    return (
        sum(evaluation.chosen(Treatment).treatment, Evidence(estimates=[evaluation.estimates]))
        + caveats(evaluation)
        + business_value(evaluation)
        + synthetic_rows(evaluation)
    )


def report(command: str, evaluation: Evaluation, evidence: Evidence, verdict: Verdict) -> Report:
    speeds = evaluation.chosen(Running).speeds
    return Report.of(
        evidence,
        command=command,
        rows=evaluation.dataset.row_counts,
        verdict=verdict,
        notes=evaluation.notes + [_speed(*item) for item in speeds.items()],
        about=evaluation.about | ({"rows_per_second": speeds} if speeds else {}),
    )


def _speed(model: str, speed: float) -> str:
    return f"{quoted(model)} predicted about {float(f'{speed:.1g}'):,.0f} rows a second here."
