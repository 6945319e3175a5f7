"""The pages of `evaluate`, `measure`, `compare` and `inspect`."""

from collections.abc import Iterator
from dataclasses import replace

from fitproof.engine.diagnostics import Diagnostics
from fitproof.evaluation.detail_tables import OUTCOME_IN_TIME, PROPOSED_RULES, SMALLEST_GAINS
from fitproof.evaluation.fairness.section import fairness
from fitproof.evaluation.sections import breakdown, comparison, failures, metrics, trust
from fitproof.evaluation.sections.metrics import task_diagnostics
from fitproof.report import charts, tables
from fitproof.report.charts import Axis
from fitproof.report.document import Block, Cell, Chart, Section, Table, Text
from fitproof.report.outline import pruned
from fitproof.results.phrases import number, percent
from fitproof.results.result import Result


def evaluate_page(result: Result, periods: bool = True) -> list[Section]:
    """The main numbers come first. A page that places the `periods` itself leaves them out."""
    task, leading, result = _for_task(result)
    return [
        metrics.main_numbers(result),
        metrics.money(result),
        *leading,
        fairness(result),
        failures.slices(result),
        breakdown.segments(result),
        *([breakdown.periods(result)] if periods else []),
        breakdown.classes(result),
        *task.sections(result),
        failures.along_features(result),
        failures.worst_rows(result),
        *task.closing_sections(result),
        trust.linear_baseline(result),
        trust.training(result),
        trust.rules(result),
        trust.columns(result),
    ]


def measure_page(result: Result) -> list[Section]:
    _, leading, result = _for_task(result)
    document = [
        metrics.main_numbers(result, brief=False),
        fairness(result),
        *leading,
        breakdown.segments(result),
        breakdown.periods(result),
        replace(breakdown.classes(result), main=True),
    ]
    return pruned(document, without=(Chart,))


def compare_page(result: Result) -> list[Section]:
    task, leading, result = _for_task(result)
    return [
        comparison.head_to_head(result),
        comparison.every_metric(result),
        fairness(result),
        *leading,
        metrics.money(result),
        comparison.segments(result),
        comparison.periods(result),
        breakdown.synthetic(result),
        breakdown.classes(result),
        *task.sections(result),
        *task.closing_sections(result),
    ]


def _for_task(result: Result) -> tuple[type[Diagnostics], list[Section], Result]:
    """The task's diagnostics, its leading sections, and what all other sections show."""
    task = task_diagnostics(result)
    return task, task.leading_sections(result), task.shown(result)


def inspect_page(result: Result) -> list[Section]:
    header = {"column": "Column", "expected": "Should be", "tolerate": "Exceptions"}
    shares = {"tolerate": lambda share: percent(share) if share else ""}
    proposed = tables.from_frame(PROPOSED_RULES.read(result), header, shares, labels=2)
    return [
        Section("What a model has to beat", list(_to_beat(result)), main=True),
        trust.columns(result),
        Section("Over time", list(_outcome_in_time(result))),
        trust.rules(result),
        Section(
            "Proposed rules",
            [proposed],
            intro="What fitproof init would write, with room for the next sample to differ.",
        ),
    ]


def _to_beat(result: Result) -> Iterator[Block]:
    if (gains := SMALLEST_GAINS.get(result)) is None:
        return
    lineup, smallest = metrics.Lineup(result), dict(gains.iter_rows())
    rows: list[list[str | Cell]] = [
        [
            tables.metric(metric),
            Cell(
                tables.cell(lineup.get(lineup.best.get(metric), metric)).text,
                lineup.best.get(metric),
            ),
            tables.cell(lineup.get(lineup.models[0], metric)),
            number(smallest[metric], digits=2) if smallest[metric] else "",
        ]
        for metric in smallest
    ]
    header = ["Metric", "Best baseline", "Linear model", "Smallest gain"]
    yield Table(header, rows, brief=4)
    yield Text(
        "These rows would show the smallest gain four times in five, if it is as noisy as the "
        "linear model's lead. Two models that err alike can be told apart more finely.",
        quiet=True,
    )


def _outcome_in_time(result: Result) -> Iterator[Block]:
    if (table := OUTCOME_IN_TIME.get(result)) is not None:
        spec = charts.bars(table, "time", Axis("mean", "Mean outcome"))
        yield Chart("The outcome over time", spec, wide=True)
