"""The pages of `check`, `history`, `accept` and `init`."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import polars as pl

from fitproof.evaluation.pages import evaluate_page
from fitproof.report import charts, tables
from fitproof.report.document import Block, Card, Cell, Chart, Code, Detail, Section, Table
from fitproof.results.estimates import one, pick
from fitproof.results.gates import STATUSES, Gate, gates_in, titled
from fitproof.results.phrases import number
from fitproof.results.result import Result, Tone

TONES: dict[str, Tone] = {
    "failed": "bad",
    "error": "bad",
    "inconclusive": "unsure",
    "passed": "good",
}
_BENCHMARK = "worse-than-benchmark"
_QUALITY = {
    "criterion-missed": "{}",
    "not-above-baseline": "{} minus the baseline's",
    _BENCHMARK: "{}, change",
    "too-good": "{}, jump",
    "miscalibrated": "{}",
    "biased-predictions": "{}",
}
_OTHERS = "Other checks"
_KINDS = {
    "Quality": (*_QUALITY, "worse-segment", "not-judged"),
    "Distribution": ("target-drift", "drift"),
    "Serving": ("serving-skew", "serving-mismatch", "serving-fails", "serving-unstable"),
    "Invalid input": ("accepts-invalid",),
    "Data rules": ("rule-broken",),
}


def check_page(result: Result) -> list[Section]:
    kinds: dict[str, list[Gate]] = {title: [] for title in (*_KINDS, _OTHERS)}
    for gate in gates_in(result.details["gates"]):
        kinds[next((t for t, codes in _KINDS.items() if gate.code in codes), _OTHERS)].append(gate)
    kinds = {title: gates for title, gates in kinds.items() if gates}
    quality = kinds.get("Quality", [])
    blocks: list[Block] = [*_cards(result), _tally(kinds), _inequalities(quality)]
    blocks += _changes(result, quality)
    blocks += [Detail(title, [_table(gates)]) for title, gates in kinds.items()]
    intro = "Each value has its 95% interval. A limit on a change allows for chance."
    evidence = [replace(section, main=False) for section in evaluate_page(result)]
    return [Section("Gates", blocks, main=True, intro=intro), *evidence]


def _cards(result: Result) -> Iterator[Card]:
    statuses, metric = result.details["gates"]["status"], result.about["metrics"][0]
    passed = f"{(statuses == 'passed').sum()} of {len(statuses)}"
    yield Card("Gates passed", Cell(passed, tone=TONES[result.about["gates"]]))
    own = {"model": result.about["models"][0], "metric": metric}
    yield Card(tables.metric(metric).text, tables.cell(one(result.estimates, **own)))
    if change := one(result.estimates, **own, against="benchmark"):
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
    shown = (g for g in gates if g.sign and (g.stops or g.code != "too-good"))
    rows = [_inequality(g) for g in _gravest_first(list(shown)) if g.status != "skipped"]
    return Table(["Outcome", "Quality gate", "Value", "Must be"], rows, labels=2, brief=30)


def _inequality(gate: Gate) -> list[str | Cell]:
    if gate.code == "criterion-missed":
        limit = f"{gate.limit:.12g}"
        name, value = titled(gate.subject.replace(f" {gate.sign} {limit}", "", 1)), asdict(gate)
    else:
        limit = number(gate.limit, signed=True, digits=2)
        name, value = (
            _QUALITY[gate.code].format(titled(gate.subject)),
            asdict(gate) | {"against": ""},
        )
    return [_outcome(gate), name, tables.cell(value), f"{gate.sign} {limit}"]


def _table(gates: list[Gate]) -> Table:
    rows: list[list[str | Cell]] = [
        [_outcome(gate), f"{gate.statement} {gate.advice * (gate.status == 'skipped')}".strip()]
        for gate in _gravest_first(gates)
    ]
    return Table(["Outcome", "Gate"], rows, labels=2)


def _outcome(gate: Gate) -> Cell:
    return Cell(gate.status, tone=TONES.get(gate.status, "neutral"), hint=gate.name)


def _gravest_first(gates: list[Gate]) -> list[Gate]:
    return sorted(gates, key=lambda gate: STATUSES.index(gate.status))


def _changes(result: Result, gates: list[Gate]) -> list[Chart]:
    """The change from the benchmark in the primary metric, and in those judged by segment."""
    tones = {g.subject: TONES.get(g.status, "neutral") for g in gates if g.code == _BENCHMARK}
    changes = result.estimates.filter(against="benchmark")
    subject = pl.concat_str("metric", "slice", separator=" where ", ignore_nulls=True)
    changes = changes.with_columns(
        label=pl.col("slice").fill_null("all rows"),
        tone=subject.replace_strict(tones, default="neutral", return_dtype=pl.String),
    )
    return [
        Chart(
            f"{titled(metric)}: change from the benchmark",
            charts.forest(rows, "label", "value", tone="tone", rules=[charts.Rule(x=0)]),
            f"{result.about['directions'][metric].capitalize()} is better.",
        )
        for (metric,), rows in changes.partition_by("metric", as_dict=True).items()
        if metric == result.about["metrics"][0] or rows.height > 1
    ]


_MOST_COLUMNS = 3


def history_page(result: Result) -> list[Section]:
    if "columns" in result.details:
        return _side_by_side(result)
    metrics = result.about["metrics"]
    drawings = [_chart(result, metric) for metric in metrics]
    segments = [_segments(result, metric) for metric in metrics]
    return [
        Section("Runs", [*drawings, _runs(result, metrics[:_MOST_COLUMNS])], main=True),
        Section("Segments", segments),
    ]


def _runs(result: Result, metrics: list[str]) -> Table:
    """The latest first."""
    values = {(row["model"], row["metric"]): row for row in pick(result.estimates).to_dicts()}
    runs = result.details["runs"]
    telling = {"commit": "Commit"} if runs["commit"].count() else {}
    telling |= {"name": "Model"} if runs["name"].n_unique() > 1 else {}
    rows = [
        [
            Cell(run["run"].removeprefix("run "), "benchmark" if run["benchmark"] else None),
            Cell(run["status"], tone=TONES[run["status"]]),
            *(run[column] or "" for column in telling),
            Cell(run["data"], hint="The data's fingerprint"),
            *(tables.cell(values.get((run["run"], metric))) for metric in metrics),
            run["recorded"],
        ]
        for run in runs.reverse().iter_rows(named=True)
    ]
    titles = [tables.metric(metric).text for metric in metrics]
    header = ["Run", "Gates", *telling.values(), "Data", *titles, "Recorded (UTC)"]
    return Table(header, rows, labels=3 + len(telling), optional=max(1, len(metrics)))


def _chart(result: Result, metric: str) -> Chart:
    moved = [found.period for found in result.findings if found.evidence["metric"] == metric]
    points = pick(result.estimates, metric=metric).join(
        result.details["runs"], left_on="model", right_on="run", maintain_order="left"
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
    first, second = result.details["runs"]["run"]
    estimates = tables.in_order(result.estimates, "metric", result.about["metrics"])
    whole = replace(tables.crosstab(pick(estimates), "metric", "model"), brief=30)
    segments = tables.crosstab(pick(estimates, slice=...), ["metric", "slice"], "model")

    def pair(name: str, key: str) -> list[Block]:
        header = {key: key.capitalize(), "first": first, "second": second}
        frame = result.details[name]
        return (
            [replace(tables.from_frame(frame, header, labels=3), brief=30)] if frame.height else []
        )

    return [
        Section("Runs", [_runs(result, []), whole], main=True),
        Section("Settings that differ", pair("settings", "setting"), main=True),
        Section("Data", pair("columns", "column"), main=True),
        Section("Segments", [segments]),
    ]


_NOISE = {"metric": "Metric", "slice": "Segment", "mean": "Mean", "sd": "Standard deviation"}


def accept_page(result: Result) -> list[Section]:
    noise = tables.from_frame(result.details["noise"], _NOISE, labels=2, missing="all")
    return [
        Section("Benchmark", [tables.crosstab(result.estimates, "slice", "metric")], main=True),
        Section("Training noise", [noise], main=True),
    ]


def init_page(result: Result) -> list[Section]:
    return [Section(result.about["path"], [Code(result.details["file"]["line"].to_list())])]
