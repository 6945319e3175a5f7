from collections.abc import Iterator
from dataclasses import dataclass, replace

from fitproof.analyses.checks.rules import CODE as RULE
from fitproof.analyses.columns.trends import check_trends
from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.performance.verdict import main_numbers
from fitproof.analyses.slices.worst_rows import export_worst_rows
from fitproof.commands.base import command
from fitproof.commands.evaluate import Examining, examine
from fitproof.commands.predictions import PredictionOptions, read, report
from fitproof.data import limits
from fitproof.data.roles.binding import as_table
from fitproof.data.rules import parse_rules
from fitproof.data.table import Table
from fitproof.errors import InputError
from fitproof.files import write_text
from fitproof.options import option
from fitproof.project import runs
from fitproof.project.changes import Change
from fitproof.project.gates import benchmark as quality
from fitproof.project.gates import distribution
from fitproof.project.gates.criteria import Criterion, baseline_gate, criterion_gates, segmented
from fitproof.project.gates.findings import finding_gates, parse_waivers, waive
from fitproof.project.gates.rules import rule_gates, trend_gate
from fitproof.project.gates.serving import Serving, serving_gates
from fitproof.project.goal import Goal
from fitproof.project.store import Benchmark, Records
from fitproof.project.verdict import outcome, release_verdict, with_gates
from fitproof.render.junit import to_junit
from fitproof.render.report import Report
from fitproof.results.estimates import estimate_table
from fitproof.results.findings import Check, Evidence
from fitproof.results.gates import EXIT_STATUS, Gate
from fitproof.results.phrases import counted, listing, number, quoted
from fitproof.stats.metrics import Metric

_NEED_A_BENCHMARK = (*quality.CODES, *distribution.CODES)


@dataclass(kw_only=True)
class CheckOptions(Goal, Serving, Records, PredictionOptions, Examining):
    """Output for CI"""

    junit: str | None = option("write the gates as JUnit XML", metavar="PATH")
    summary: str | None = option("write a Markdown summary for a pull request", metavar="PATH")
    no_record: bool = option("keep this run out of the store", False)


@dataclass(frozen=True)
class Candidate:
    """The model to be released, evaluated, with the tables that it came from."""

    evaluation: Evaluation
    table: Table
    train: Table | None

    @classmethod
    def of(cls, options: CheckOptions) -> "Candidate":
        if options.data is None:
            raise InputError(
                'There is no data to check. Give DATA, or set "data" in fitproof.toml.'
            )
        table = as_table(options.data, options)
        limits.check_whole(table.name, limits.Size(len(table), len(table.columns)))
        train = None if options.train is None else as_table(options.train, options)
        # A rule's missing column fails its gate, and leaves the others to run.
        rules = [rule for rule in parse_rules(options.rule) if table.has(rule.column)]
        by = segmented(options.by, map(Criterion.parse, options.criteria), table)
        options = replace(options, data=table, train=train, rule=rules, by=by)
        dataset = read(options, features=True)
        if len(dataset.models) > 1:
            names = listing(quoted(model.name) for model in dataset.models)
            raise InputError(f"A release has one model, not {names}. Make the others a --baseline.")
        return cls(Evaluation.of(dataset, options, extend=True), table, train)


@command(CheckOptions)
def check(options: CheckOptions) -> Report:
    """Gate a release on the goal in fitproof.toml. `exit_status` is 0 if every gate passed."""
    _, home = options.places(options.folder)
    benchmark, waivers = home.read(), parse_waivers(options.waive)
    candidate = Candidate.of(options)
    evaluation = candidate.evaluation
    evidence = examine(evaluation)
    export_worst_rows(evaluation)
    versus, compared = _against(benchmark, home, evaluation, options)
    evidence += quality.not_judged(versus)
    gates = [
        *finding_gates(evidence, options.fail_on, gated=["below-baseline"]),
        *criterion_gates(evaluation, list(map(Criterion.parse, options.criteria))),
        baseline_gate(evaluation),
        *versus,
        *_data_and_serving(candidate, options),
    ]
    evidence.findings = [found for found in evidence.findings if found.code != RULE]
    gates, evidence.findings = waive(gates, evidence, waivers, _NEED_A_BENCHMARK)
    evidence = with_gates(evidence + compared, gates)
    goal = [f"The goal: {options.goal}"] if options.goal else []
    verdict = release_verdict(gates, [*main_numbers(evaluation), *compared.sentences, *goal])
    result = report("check", evaluation, evidence, verdict)
    result.exit_status = EXIT_STATUS.get(outcome(gates), 0)
    result.about["gates"] = outcome(gates)
    options.when_final.append(lambda: _keep(result, evaluation, options))
    return result


def _keep(result: Report, evaluation: Evaluation, options: CheckOptions) -> None:
    if not options.no_record:
        store, _ = options.places(options.folder)
        status = result.about["gates"]
        run, predictions = runs.describe_run(evaluation, options, options.folder, status)
        result.about["run"] = store.record(run, predictions, result)
        result.notes.append(f"Recorded as run {result.about['run']} in {store.folder}.")
    if options.junit:
        write_text(options.junit, to_junit(result))
    if options.summary:
        write_text(options.summary, result.to_markdown())


def _data_and_serving(candidate: Candidate, options: CheckOptions) -> Iterator[Gate]:
    dataset, rules = candidate.evaluation.dataset, parse_rules(options.rule)
    yield from serving_gates(options, rules, candidate.table, dataset, candidate.train)
    yield from rule_gates(rules, candidate.table)
    yield from map(trend_gate, check_trends(candidate.evaluation))
    if train := candidate.train:
        needed = {dataset.columns["target"], *dataset.features.columns}
        apply = [rule for rule in rules if rule.column in needed or train.has(rule.column)]
        yield from rule_gates(apply, train, training=True)


def _against(
    benchmark: runs.Run | None, home: Benchmark, evaluation: Evaluation, options: CheckOptions
) -> tuple[list[Gate], Evidence]:
    if benchmark is None:
        reason = "there is no benchmark yet (`fitproof accept`)"
        evidence = Evidence(checks=[Check(code, "skipped", reason) for code in _NEED_A_BENCHMARK])
        evidence.sentences.append(
            "There is no benchmark yet, so no gate compared this run with an earlier one. "
            "`fitproof accept` makes it the benchmark."
        )
        missing = f'There is no benchmark in "{home.folder}".'
        advice = "Commit that folder, or create it with `fitproof accept --reason`."
        gate = Gate(quality.WORSE, "", "error", missing, advice)
        return [gate] * bool(options.benchmark), evidence
    gates, changes = quality.against_benchmark(
        evaluation, benchmark, home.predictions(benchmark), options.jump
    )
    gates += distribution.distribution_gates(evaluation, benchmark.summaries)
    model = evaluation.dataset.models[0].name
    rows = [change.estimate | {"model": model} for change in changes]
    evidence = Evidence(estimates=[estimate_table(rows)])
    if changes:
        evidence.sentences.append(_comparison(changes, evaluation.primary, benchmark))
    return gates, evidence


def _comparison(changes: list[Change], primary: Metric, benchmark: runs.Run) -> str:
    main = next((c for c in changes if c.now.key == (primary.name, None)), None)
    if main is None:
        return f"The benchmark is {benchmark.title}."
    shared = f"the {counted(main.rows, 'row')} that both have"
    rows = shared if main.paired else "its own rows, which makes the comparison less exact"
    mean = f", the mean of {main.runs} training runs," * (main.runs > 1)
    return f"The benchmark, {benchmark.title}, has {number(main.expected)}{mean} on {rows}."
