"""The pages of `check`, `history`, `accept` and `init`."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import polars as pl

from fitproof.evaluation.pages import evaluate_page
from fitproof.evaluation.sections.metrics import task_diagnostics
from fitproof.release.accept import NOISE
from fitproof.release.codes import BASELINE, CRITERION, SECTIONS, TOO_GOOD, WORSE, Subject, fault_of
from fitproof.release.history import COLUMNS, RUNS, SETTINGS
from fitproof.release.init import FILE
from fitproof.release.unjudged import UNJUDGED
from fitproof.report import charts, tables
from fitproof.report.document import Block, Card, Cell, Chart, Code, Detail, Section, Table
from fitproof.results.estimates import one, pick
from fitproof.results.findings import DetailTable
from fitproof.results.gates import GATES, STATUSES, Gate, gates_in
from fitproof.results.phrases import number
from fitproof.results.result import Result, Tone

TONES: dict[str, Tone] = {
    "failed": "bad",
    "error": "bad",
    "inconclusive": "unsure",
    "passed": "good",
}
_QUANTITIES = {BASELINE: " minus the baseline's", WORSE: ", change", TOO_GOOD: ", jump"}
_UNJUDGED = {"topic": "Not judged", "reason": "Why, or what it takes"}


def check_page(result: Result) -> list[Section]:
    kinds: dict[str, list[Gate]] = {title: [] for title in SECTIONS}
    for gate in sorted(gates_in(GATES.read(result)), key=lambda g: STATUSES.index(g.status)):
        kinds[fault_of(gate.code).section].append(gate)
    kinds = {title: gates for title, gates in kinds.items() if gates}
    quality = kinds.get("Quality", [])
    blocks: list[Block] = [
        *_cards(task_diagnostics(result).shown(result)),
        _tally(kinds),
        _inequalities(quality),
    ]
    blocks += _changes(result, quality)
    blocks += [Detail(title, [_table(gates)]) for title, gates in kinds.items()]
    intro = "Each value has its 95% interval. A limit on a change allows for chance."
    evidence = [replace(section, main=False) for section in evaluate_page(result)]
    rest = tables.from_frame(UNJUDGED.read(result), _UNJUDGED, labels=2)
    return [
        Section("Gates", blocks, main=True, intro=intro),
        Section("What no gate looked at", [replace(rest, brief=30)], main=True),
        *evidence,
    ]


def _cards(result: Result) -> Iterator[Card]:
    statuses, metric = GATES.read(result)["status"], result.about["metrics"][0]
    passed = f"{(statuses == 'passed').sum()} of {len(statuses)}"
    yield Card("Gates passed", Cell(passed, tone=TONES[result.about["gates"]]))
    primary = {"model": result.about["models"][0], "metric": metric}
    yield Card(tables.metric(metric).text, tables.cell(one(result.estimates, **primary)))
    if change := one(result.estimates, **primary, against="benchmark"):
        yield Card("Change from the benchmark", tables.cell(change))


def _tally(kinds: dict[str, list[Gate]]) -> Table:
    seen = [s for s in STATUSES if any(g.status == s for gates in kinds.values() for g in gates)]
    rows: list[list[str | Cell]] = [
        [title, *(_count(sum(gate.status == s for gate in gates), s) for s in seen)]
        for title, gates in kinds.items()
    ]
    return Table(["Kind", *(status.capitalize() for status in seen)], rows)


def _count(gates: int, status: str) -> Cell:
    return Cell(str(gates), tone=TONES.get(status, "neutral")) if gates else Cell("")


def _inequalities(gates: list[Gate]) -> Table:
    """A line for each gate that was judged. A jump gets one only where there was a jump."""
    shown = (g for g in gates if g.sign and (g.stops or g.code != TOO_GOOD))
    rows = [_inequality(g) for g in shown if g.status != "skipped"]
    return Table(
        ["Outcome", "Quality gate", "Value", "Must be", "By how much"], rows, labels=2, brief=30
    )


def _inequality(gate: Gate) -> list[str | Cell]:
    name = Subject(gate.metric or gate.subject, gate.segment).title + _QUANTITIES.get(gate.code, "")
    is_change = gate.code in _QUANTITIES
    value = asdict(gate) | {"against": "" if is_change else None}  # a difference has a sign
    rounded = number(gate.limit, signed=is_change, digits=2)
    limit = f"{gate.limit:.12g}" if gate.code == CRITERION else rounded
    return [_outcome(gate), name, tables.cell(value), f"{gate.sign} {limit}", _room(gate)]


def _room(gate: Gate) -> str:
    """How far the value is from its limit."""
    if gate.value is None or gate.limit is None or gate.status == "inconclusive":
        return "too close to tell" if gate.low is not None else ""
    room = gate.value - gate.limit if ">" in (gate.sign or "") else gate.limit - gate.value
    if room >= 0 and gate.status == "waived":  # only an inconclusive gate stops with room left
        return "too close to tell"
    if room < 0 and gate.status == "passed":
        return "within chance"
    size = number(abs(room), digits=2)
    return f"{size} to spare" if room >= 0 else f"missed by {size}"


def _table(gates: list[Gate]) -> Table:
    rows: list[list[str | Cell]] = []
    for gate in gates:
        advice = gate.advice if gate.status == "skipped" else ""  # the others' is in a finding
        rows.append([_outcome(gate), f"{gate.statement} {advice}".strip()])
    return Table(["Outcome", "Gate"], rows, labels=2)


def _outcome(gate: Gate) -> Cell:
    return Cell(gate.status, tone=TONES.get(gate.status, "neutral"), hint=gate.name)


def _changes(result: Result, gates: list[Gate]) -> list[Chart]:
    """The change from the benchmark in the primary metric, and in those judged by segment."""
    tones = {(g.metric, g.segment): TONES.get(g.status) for g in gates if g.code == WORSE}
    changes = result.estimates.filter(against="benchmark")
    subjects = changes.select("metric", "slice").iter_rows()
    changes = changes.with_columns(
        Segment=pl.col("slice").fill_null("all rows"),
        tone=pl.Series([tones.get(subject) or "neutral" for subject in subjects], dtype=pl.String),
    )
    axis, colour = charts.Axis("value", "Change"), "The colour is the outcome of its gate."
    return [
        Chart(
            f"{Subject(metric).title}: change from the benchmark",
            charts.forest(rows, "Segment", axis, tone="tone", rules=[charts.Rule(x=0)]),
            f"{result.about['directions'][metric].capitalize()} is better. {colour}",
        )
        for (metric,), rows in changes.partition_by("metric", as_dict=True).items()
        if metric == result.about["metrics"][0] or rows.height > 1
    ]


_MOST_COLUMNS = 3


def history_page(result: Result) -> list[Section]:
    if COLUMNS.get(result) is not None:
        return _side_by_side(result)
    metrics = result.about["metrics"]
    drawings = [_chart(result, metric) for metric in metrics]
    segments = [_segments(result, metric) for metric in metrics]
    return [
        Section("Runs", [*drawings, _runs(result, metrics[:_MOST_COLUMNS])], main=True),
        Section("Segments", segments),
    ]


def _runs(result: Result, metrics: list[str]) -> Table:
    values = {(row["model"], row["metric"]): row for row in pick(result.estimates).to_dicts()}
    runs = RUNS.read(result)
    telling = {"commit": "Commit"} if runs["commit"].count() else {}
    telling |= {"name": "Model"} if runs["name"].n_unique() > 1 else {}
    rows = [
        [
            Cell(run["run"].removeprefix("run "), "benchmark" if run["benchmark"] else None),
            Cell(run["status"], tone=TONES[run["status"]]),
            *(run[column] or "" for column in telling),
            Cell(run["data"], hint="Runs on the same data have the same code"),
            *(tables.cell(values.get((run["run"], metric))) for metric in metrics),
            run["recorded"],
        ]
        for run in runs.iter_rows(named=True)
    ]
    titles = [tables.metric(metric).text for metric in metrics]
    header = ["Run", "Gates", *telling.values(), "Data", *titles, "Recorded (UTC)"]
    return Table(header, rows, labels=3 + len(telling), latest=True, optional=max(1, len(metrics)))


def _chart(result: Result, metric: str) -> Chart:
    moved = [move.period for move in result.findings if move.evidence["metric"] == metric]
    points = pick(result.estimates, metric=metric).join(
        RUNS.read(result), left_on="model", right_on="run", maintain_order="left"
    )
    points = points.with_columns(
        moved=pl.col("model").is_in(pl.Series(moved, dtype=pl.String).implode())
    )
    title = tables.metric(metric).text
    drawing = charts.lines(
        points,
        "model",
        charts.Axis("value", title),
        band=("low", "high"),
        points=True,
        marked="moved",
        tips=["commit", "status", "recorded"],
    )
    return Chart(title, drawing, "The band is the 95% interval. A ring marks a move.")


def _segments(result: Result, metric: str) -> Chart:
    title, rows = tables.metric(metric).text, pick(result.estimates, metric=metric, slice=...)
    drawing = charts.lines(rows, "model", charts.Axis("value", title), series="slice", points=True)
    return Chart(title, drawing)


def _side_by_side(result: Result) -> list[Section]:
    first, second = RUNS.read(result)["run"]
    estimates = tables.in_order(result.estimates, "metric", result.about["metrics"])
    whole = replace(tables.crosstab(pick(estimates), "metric", "model"), brief=30)
    segments = tables.crosstab(pick(estimates, slice=...), ["metric", "slice"], "model")

    def pair(table: DetailTable, key: str) -> list[Block]:
        header = {key: key.capitalize(), "first": first, "second": second}
        frame = table.read(result)
        return (
            [replace(tables.from_frame(frame, header, labels=3), brief=30)] if frame.height else []
        )

    return [
        Section("Runs", [_runs(result, []), whole], main=True),
        Section("Settings that differ", pair(SETTINGS, "setting"), main=True),
        Section("Data", pair(COLUMNS, "column"), main=True),
        Section("Segments", [segments]),
    ]


_NOISE = {"metric": "Metric", "slice": "Segment", "mean": "Mean", "sd": "Standard deviation"}


def accept_page(result: Result) -> list[Section]:
    noise = tables.from_frame(NOISE.read(result), _NOISE, labels=2, missing="all")
    return [
        Section("Benchmark", [tables.crosstab(result.estimates, "slice", "metric")], main=True),
        Section("Training noise", [noise], main=True),
    ]


def init_page(result: Result) -> list[Section]:
    return [Section(result.about["path"], [Code(FILE.read(result)["line"].to_list())])]
