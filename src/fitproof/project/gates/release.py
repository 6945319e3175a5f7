"""Every gate of a release, put together."""

from dataclasses import dataclass, replace
from pathlib import Path

from fitproof.analyses.checks.rules import CODE as RULE
from fitproof.analyses.evaluation import Evaluation
from fitproof.engine.scoring import MARGIN
from fitproof.project.gates import benchmark as quality
from fitproof.project.gates import distribution
from fitproof.project.gates.candidate import Candidate
from fitproof.project.gates.changes import Change
from fitproof.project.gates.criteria import Criterion, baseline_gate, criterion_gates
from fitproof.project.gates.findings import finding_gates, parse_waivers, waive
from fitproof.project.gates.goal import Goal
from fitproof.project.gates.rules import data_gates
from fitproof.project.gates.serving import Serving, serving_gates
from fitproof.project.gates.verdict import with_gates
from fitproof.project.runs.run import Run
from fitproof.project.runs.store import Records
from fitproof.project.runs.summaries import sampling_notes
from fitproof.results.estimates import estimate_table
from fitproof.results.findings import Check, Evidence
from fitproof.results.gates import Gate
from fitproof.results.phrases import counted, number
from fitproof.stats.metrics import Metric

_NEED_A_BENCHMARK = (quality.WORSE, quality.TOO_GOOD, *distribution.CODES)


@dataclass(kw_only=True)
class Gating(Goal, Serving, Records):
    """The options that `Release` reads."""


class Release:
    """What a candidate is held to. Faults in the settings show here, before any data is read."""

    def __init__(self, options: Gating, folder: Path) -> None:
        self.options = options
        self.criteria = [Criterion.parse(text) for text in options.criteria]
        self.waivers = parse_waivers(options.waive)
        _, self.home = options.places(folder)
        self.benchmark = self.home.read()

    def judge(self, candidate: Candidate, found: Evidence) -> tuple[list[Gate], Evidence]:
        """The gates, and what `evaluate` has `found` together with what they add."""
        evaluation, fail_on = candidate.evaluation, self.options.fail_on
        versus, compared = self._against_benchmark(evaluation)
        named = [f"{each.column} = {each.label}" for each in self.criteria if each.label]
        unjudged, gap = quality.not_judged(versus, evaluation, named)
        found += unjudged
        gates = [
            *finding_gates(found, fail_on, gated=["below-baseline"]),
            *criterion_gates(evaluation, self.criteria),
            baseline_gate(evaluation),
            *versus,
            *(gate for gate in gap if gate.code not in fail_on),
            *serving_gates(self.options, candidate),
            *data_gates(candidate),
        ]
        found.findings = [finding for finding in found.findings if finding.code != RULE]
        gates, found.findings = waive(gates, found, self.waivers, _NEED_A_BENCHMARK)
        return gates, with_gates(replace(found, sentences=[]) + compared, gates)

    def notes(self, evaluation: Evaluation) -> list[str]:
        widens = self.benchmark is not None and evaluation.options.margin is None
        limits = (
            f"The limit on a drop from the benchmark starts at {MARGIN:.0%} of its value, and "
            "widens with the noise of each comparison (--margin)."
        )
        return [limits] * widens + sampling_notes(evaluation)

    def _against_benchmark(self, evaluation: Evaluation) -> tuple[list[Gate], Evidence]:
        if (benchmark := self.benchmark) is None:
            return self._without_benchmark()
        predictions, jump = self.home.predictions(benchmark), self.options.jump
        gates, changes = quality.against_benchmark(evaluation, benchmark, predictions, jump)
        gates += distribution.distribution_gates(evaluation, benchmark.summaries)
        model = evaluation.dataset.models[0].name
        table = estimate_table(change.estimate | {"model": model} for change in changes)
        sentences = [_comparison(changes, evaluation.primary, benchmark)] if changes else []
        return gates, Evidence(estimates=[table], sentences=sentences)

    def _without_benchmark(self) -> tuple[list[Gate], Evidence]:
        """That is an error only where the settings name one."""
        reason = "there is no benchmark yet (`fitproof accept`)"
        checks = [Check(code, "skipped", reason) for code in _NEED_A_BENCHMARK]
        sentence = (
            "There is no benchmark yet, so no gate compared this run with an earlier one. "
            "`fitproof accept` makes it the benchmark."
        )
        missing = f'There is no benchmark in "{self.home.folder}".'
        advice = "Commit that folder, or create it with `fitproof accept --reason`."
        gates = [Gate(quality.WORSE, "", "error", missing, advice)] * bool(self.options.benchmark)
        return gates, Evidence(checks=checks, sentences=[sentence])


def _comparison(changes: list[Change], primary: Metric, benchmark: Run) -> str:
    main = next((c for c in changes if c.now.key == (primary.name, None)), None)
    if main is None:
        return f"The benchmark is {benchmark.title}."
    shared = f"the {counted(main.rows, 'row')} that both have"
    rows = shared if main.paired else "other rows, which makes the comparison less exact"
    mean = f", the mean of {main.runs} training runs," * (main.runs > 1)
    return f"The benchmark, {benchmark.title}, has {number(main.expected)}{mean} on {rows}."
