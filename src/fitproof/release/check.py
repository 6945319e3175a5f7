"""`check`: put every gate of a release together, and record the run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from fitproof.data.joins import labelled_table
from fitproof.data.rules import parse_rules
from fitproof.engine.diagnostics import MISCALIBRATED, corrected
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.guards import Guards, guards
from fitproof.engine.standing import in_sentence
from fitproof.errors import InputError
from fitproof.evaluation.evaluate import Examining, examine
from fitproof.evaluation.fairness.gaps import GREW
from fitproof.evaluation.harm import with_class_shares
from fitproof.evaluation.predictions import PredictionOptions, read, report
from fitproof.evaluation.slices.worst_rows import export_worst_rows
from fitproof.io import limits
from fitproof.io.files import write_text
from fitproof.io.table import read_table
from fitproof.options import PathOption, mention, mention_command, option
from fitproof.project.command import command
from fitproof.release import pairing
from fitproof.release.benchmark import benchmark_gates, not_judged
from fitproof.release.changes import Change, changes
from fitproof.release.codes import NEED_A_BENCHMARK, OMITTED, RULE_BROKEN, WORSE
from fitproof.release.criteria import (
    Criterion,
    Goal,
    baseline_gates,
    criterion_gates,
    limited_gaps,
    segmented,
    with_conditions,
)
from fitproof.release.data_rules import Candidate, data_gates
from fitproof.release.distribution import distribution_gates
from fitproof.release.first_model import level_gates, range_gates
from fitproof.release.omissions import omissions
from fitproof.release.recording import describe_run, named_metrics
from fitproof.release.runs import Measured, Records, Run
from fitproof.release.serving import Serving, serving_gates
from fitproof.release.summaries import sampling_notes
from fitproof.release.unjudged import unjudged
from fitproof.release.verdict import (
    disparity_gates,
    finding_gates,
    outcome,
    parse_waivers,
    release_verdict,
    waive,
    with_gates,
)
from fitproof.release.worse_groups import gap_growth, worse_than_benchmark
from fitproof.report.junit import to_junit
from fitproof.report.report import Report
from fitproof.results.estimates import estimate_table
from fitproof.results.findings import Check, Evidence
from fitproof.results.gates import EXIT_STATUS, Gate
from fitproof.results.phrases import counted, listing, number, quoted
from fitproof.tasks.gating import Gating


@dataclass(frozen=True, kw_only=True)
class CheckOptions(Goal, Serving, Records, PredictionOptions, Examining):
    """Output for CI"""

    junit: PathOption = option("write the gates as JUnit XML", metavar="PATH", writes=True)
    summary: PathOption = option(
        "write a Markdown summary for a pull request", metavar="PATH", writes=True
    )
    no_record: bool = option("keep this run out of the store", False)


@command(CheckOptions)
def check(options: CheckOptions) -> Report:
    """Gate a release on the goal in fitproof.toml. `exit_status` is 0 if every gate passed."""
    release = Release(options)
    candidate = read_candidate(options)
    evaluation = candidate.evaluation
    examined = examine(evaluation)
    export_worst_rows(evaluation)
    gates, evidence = release.judge(candidate, examined)
    rest = unjudged(evaluation, gates, evidence.checks, is_first=release.benchmark is None)
    verdict = release_verdict(evaluation, gates, evidence, rest.sentences)
    result = report("check", evaluation, evidence + rest, verdict)
    result.notes += sampling_notes(evaluation)
    if release.benchmark and options.margin is None:
        result.notes.append(f"The limits on a drop are the defaults ({mention('margin')}).")
    result.exit_status = EXIT_STATUS.get(outcome(gates), 0)
    result.add_about(gates=outcome(gates))
    result.when_final.append(lambda: _keep(result, evaluation, options))
    return result


def read_candidate(options: CheckOptions) -> Candidate:
    if options.data is None:
        raise InputError('There is no data to check. Give DATA, or set "data" in fitproof.toml.')
    table, rules = labelled_table(options.data, options), parse_rules(options.rule)
    limits.check_whole(table.name, limits.Size(len(table), len(table.columns)))
    train = None if options.train is None else read_table(options.train, options)
    # A rule's missing column fails its gate, and leaves the others to run.
    present: Any = [rule for rule in rules if table.has(rule.column)]
    table.prefetch(table.find(rule.column, "--rule") for rule in present)
    criteria = [Criterion.parse(text) for text in options.criteria]
    by = segmented(options, criteria, table)
    options = replace(options, data=table, train=train, rule=present, by=by)
    dataset = with_conditions(read(options, features=True), criteria, table)
    if len(dataset.models) > 1:
        names = listing(quoted(model.name) for model in dataset.models)
        raise InputError(f"A release has one model, not {names}. Make the others a --baseline.")
    return Candidate(Evaluation.of(dataset, options, extend=True), table, train, rules)


def _keep(result: Report, evaluation: Evaluation, options: CheckOptions) -> None:
    if not options.no_record:
        store, _ = options.places()
        run, predictions = describe_run(evaluation, options, result.about["gates"])
        run_number = store.record(run, predictions, result)
        result.add_about(run=run_number)
        result.notes.append(f"Recorded as run {run_number} in {store.folder}.")
    if options.junit:
        write_text(options.junit, to_junit(result))
    if options.summary:
        write_text(options.summary, result.to_markdown())


class Release:
    """What a candidate is held to. Faults in the settings show here, before any data is read."""

    def __init__(self, options: CheckOptions) -> None:
        self.options = options
        self.criteria = [Criterion.parse(text) for text in options.criteria]
        self.waivers = parse_waivers(options.waive)
        self._calibrated = MISCALIBRATED not in self.waivers  # else only the ranking matters
        _, self.home = options.places()
        self.benchmark = self.home.read()

    def judge(self, candidate: Candidate, examined: Evidence) -> tuple[list[Gate], Evidence]:
        """The gates, and the evidence of `evaluate` together with what they add."""
        evaluation, fail_on = candidate.evaluation, self.options.fail_on
        versus, changed, compared = self._against_benchmark(evaluation)
        named = [f"{each.column} = {each.label}" for each in self.criteria if each.label]
        doubts, gap = not_judged(versus, changed, evaluation, named)
        examined += doubts + compared
        searched = [c.code for c in compared.checks if c.status != "skipped"]
        searched += [f.code for f in examined.findings if f.code == GREW]  # from a --baseline too
        if self.benchmark is None:
            searched += Gating.or_default(evaluation.dataset.task).first_fail_on
        guarded = self._guards(evaluation)
        held = any(change.metric.direction == "one" for change in changed)
        ranged = any(change.metric.needs == "range" for change in changed)
        limited = limited_gaps(evaluation, self.criteria)
        audited = disparity_gates(evaluation.dataset.protected, examined.findings, limited)
        gates = [
            *finding_gates(examined, [*fail_on, *searched], gated=["below-baseline"]),
            *criterion_gates(corrected(evaluation), self.criteria),
            *baseline_gates(corrected(evaluation), bool(self.criteria or self.benchmark)),
            *([] if held else level_gates(evaluation, guarded)),
            *([] if ranged else range_gates(evaluation.dataset.models[0], examined)),
            *versus,
            *(gate for gate in (*gap, *audited) if gate.code not in fail_on),
            *serving_gates(self.options, candidate),
            *data_gates(candidate),
        ]
        examined.findings = [f for f in examined.findings if f.code != RULE_BROKEN]
        gates, examined.findings = waive(
            gates, examined, self.waivers, [*NEED_A_BENCHMARK, *OMITTED, GREW]
        )
        return gates, with_gates(replace(examined, sentences=compared.sentences), gates)

    def _guards(self, evaluation: Evaluation) -> Guards:
        metrics, model = evaluation.once(with_class_shares).metrics, evaluation.dataset.models[0]
        guarded = guards(metrics, model, calibrated=self._calibrated)
        # A cut at 0.5 that nobody chose decides nothing where only the ranking is used.
        idle = model.threshold is not None and self.options.threshold is None
        return replace(guarded, share=None) if idle and not self._calibrated else guarded

    def _against_benchmark(
        self, evaluation: Evaluation
    ) -> tuple[list[Gate], list[Change], Evidence]:
        if (benchmark := self.benchmark) is None:
            gates, evidence = self._without_benchmark()
            return gates, [], evidence
        task, model = evaluation.dataset.task, evaluation.dataset.models[0]
        gates = list(distribution_gates(evaluation, benchmark))
        if not task.continues(benchmark.task, benchmark.classes):
            statement = "The benchmark predicts other classes, or another kind of outcome."
            advice = f"Check {mention('target')}, or accept this run."
            return [Gate(WORSE, "", "error", statement, advice), *gates], [], Evidence()
        if self._calibrated and benchmark.kept.probabilistic and not model.probabilistic:
            statement = "The benchmark gave probabilities, and this model does not."
            advice = f"Check its output. If only the ranking is used, waive {MISCALIBRATED}."
            gates.append(Gate(WORSE, "probabilities", "failed", statement, advice))
        evaluation = _with_unit_of(benchmark, evaluation)
        guarded = self._guards(evaluation)
        kept = self.home.predictions(benchmark)
        shared = pairing.pair(evaluation, benchmark, kept)
        gates += omissions(evaluation, benchmark, kept)
        named = [metric for metric in named_metrics(evaluation) if metric.directed]
        every = changes(evaluation, benchmark, shared, list(guarded), by_segment=named)
        gates[:0] = benchmark_gates(evaluation, guarded, benchmark, every, self.options.jump)
        gated = {gate.metric for gate in gates}
        known = [c for now, c in every.items() if c and (now.slice or now.metric in gated)]
        table = estimate_table(change.estimate | {"model": model.name} for change in known)
        sentences = list(_sentences(every, gates, evaluation, benchmark))
        groups = worse_than_benchmark(evaluation, benchmark, shared, self._calibrated)
        groups += gap_growth(evaluation, benchmark, shared)
        return gates, known, groups + Evidence(estimates=[table], sentences=sentences)

    def _without_benchmark(self) -> tuple[list[Gate], Evidence]:
        """Skip the comparisons, which is an error if the project once had a benchmark."""
        reason = f"there is no benchmark yet ({mention_command('accept')})"
        checks = [Check(code, "skipped", reason) for code in NEED_A_BENCHMARK]
        missing = f'There is no benchmark in "{self.home.folder}".'
        advice = f"Commit that folder, or create it with {mention_command('accept', reason='WHY')}."
        gates = [Gate(WORSE, "", "error", missing, advice)] if self.home.expected else []
        return gates, Evidence(checks=checks)


def _with_unit_of(benchmark: Run, evaluation: Evaluation) -> Evaluation:
    """Drop an inferred unit that the benchmark lacked, since a fault may have suggested it."""
    dataset = evaluation.dataset
    if not dataset.unit_inferred or benchmark.unit is not None:
        return evaluation
    independent = replace(dataset, unit=None, unit_inferred=False)
    return Evaluation.of(independent, evaluation.options, extend=True)


def _sentences(
    changes: Mapping[Measured, Change | None],
    gates: list[Gate],
    evaluation: Evaluation,
    benchmark: Run,
) -> Iterator[str]:
    """The benchmark's own value, and the metrics that failed."""
    overall = {now.metric: change for now, change in changes.items() if not now.slice}
    primary, cases = evaluation.primary, evaluation.dataset.task.cases
    # Where the task corrects its values, the benchmark's own would not be like them.
    if (main := overall.get(primary.name)) and corrected(evaluation) is evaluation:
        shared = f"the {counted(main.rows, 'row', cases)} that both have"
        rows = shared if main.paired else f"other {cases}, which makes the comparison less exact"
        mean = f", the mean of {main.runs} training runs," if main.runs > 1 else ""
        yield f"The benchmark, {benchmark.title}, has {number(main.expected)}{mean} on {rows}."
    else:
        yield f"The benchmark is {benchmark.title}."
    failed = {g.metric for g in gates if (g.code, g.status, g.segment) == (WORSE, "failed", None)}
    if short := [in_sentence(c.metric) for name, c in overall.items() if c and name in failed]:
        yield f"This run falls short of it on {listing(short)}."
