from dataclasses import dataclass, replace

from fitproof.data.roles.binding import as_table
from fitproof.data.roles.outcomes import labelled_table
from fitproof.data.rules import parse_rules
from fitproof.engine.evaluation import Evaluation
from fitproof.errors import InputError
from fitproof.evaluation.evaluate import Examining, examine
from fitproof.evaluation.performance.verdict import main_numbers
from fitproof.evaluation.predictions import PredictionOptions, read, report
from fitproof.evaluation.slices.worst_rows import export_worst_rows
from fitproof.io import limits
from fitproof.io.files import write_text
from fitproof.options import option
from fitproof.project.command import command
from fitproof.release.gates.candidate import Candidate
from fitproof.release.gates.criteria import Criterion, segmented
from fitproof.release.gates.release import Gating, Release
from fitproof.release.gates.verdict import outcome, release_verdict
from fitproof.release.runs.recording import describe_run
from fitproof.report.junit import to_junit
from fitproof.report.report import Report
from fitproof.results.gates import EXIT_STATUS
from fitproof.results.phrases import listing, quoted


@dataclass(kw_only=True)
class CheckOptions(Gating, PredictionOptions, Examining):
    """Output for CI"""

    junit: str | None = option("write the gates as JUnit XML", metavar="PATH", writes=True)
    summary: str | None = option(
        "write a Markdown summary for a pull request", metavar="PATH", writes=True
    )
    no_record: bool = option("keep this run out of the store", False)


@command(CheckOptions)
def check(options: CheckOptions) -> Report:
    """Gate a release on the goal in fitproof.toml. `exit_status` is 0 if every gate passed."""
    release = Release(options, options.folder)
    candidate = read_candidate(options)
    evaluation = candidate.evaluation
    found = examine(evaluation)
    export_worst_rows(evaluation)
    gates, evidence = release.judge(candidate, found)
    goal = [f"The goal: {options.goal}"] if options.goal else []
    sentences = [*main_numbers(evaluation), *evidence.sentences, *goal]
    result = report("check", evaluation, evidence, release_verdict(gates, evidence, sentences))
    result.notes += release.notes(evaluation)
    result.exit_status = EXIT_STATUS.get(outcome(gates), 0)
    result.about["gates"] = outcome(gates)
    options.when_final.append(lambda: _keep(result, evaluation, options))
    return result


def read_candidate(options: CheckOptions) -> Candidate:
    if options.data is None:
        raise InputError('There is no data to check. Give DATA, or set "data" in fitproof.toml.')
    table, rules = labelled_table(options.data, options), parse_rules(options.rule)
    limits.check_whole(table.name, limits.Size(len(table), len(table.columns)))
    train = None if options.train is None else as_table(options.train, options)
    # A rule's missing column fails its gate, and leaves the others to run.
    present = [rule for rule in rules if table.has(rule.column)]
    table.prefetch(table.find(rule.column, "--rule") for rule in present)
    by = segmented(options, map(Criterion.parse, options.criteria), table)
    options = replace(options, data=table, train=train, rule=present, by=by)
    dataset = read(options, features=True)
    if len(dataset.models) > 1:
        names = listing(quoted(model.name) for model in dataset.models)
        raise InputError(f"A release has one model, not {names}. Make the others a --baseline.")
    return Candidate(Evaluation.of(dataset, options, extend=True), table, train, rules)


def _keep(result: Report, evaluation: Evaluation, options: CheckOptions) -> None:
    if not options.no_record:
        store, _ = options.places(options.folder)
        status = result.about["gates"]
        run, predictions = describe_run(evaluation, options, options.folder, status)
        result.about["run"] = store.record(run, predictions, result)
        result.notes.append(f"Recorded as run {result.about['run']} in {store.folder}.")
    if options.junit:
        write_text(options.junit, to_junit(result))
    if options.summary:
        write_text(options.summary, result.to_markdown())
