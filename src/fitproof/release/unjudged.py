"""What no gate looked at, so that a pass is not taken for more than it is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import polars as pl

from fitproof.engine.evaluation import Evaluation
from fitproof.engine.standing import in_sentence
from fitproof.options import mention, mention_command
from fitproof.release.codes import CRITERION, FAILS, NEED_A_BENCHMARK, RULE_BROKEN, Subject
from fitproof.results.findings import Check, DetailTable, Evidence
from fitproof.results.gates import Gate
from fitproof.results.phrases import listing
from fitproof.tasks.gating import Gating

UNJUDGED = DetailTable("unjudged", {"topic": pl.String, "reason": pl.String})


def unjudged(
    evaluation: Evaluation, gates: Sequence[Gate], checks: Sequence[Check], is_first: bool
) -> Evidence:
    """The table of it all, and a sentence that names the main topics."""
    topics = dict(_topics(evaluation, gates, is_first))
    said = {RULE_BROKEN, *(NEED_A_BENCHMARK if is_first else ())}
    skipped = [check for check in checks if check.status == "skipped" and check.code not in said]
    rows = [*topics.items(), *_remainder(evaluation, gates, skipped)]
    evidence = UNJUDGED.of(pl.DataFrame(rows, dict(UNJUDGED.schema), orient="row"))
    if topics:
        evidence.sentences.append(f"No gate looked at {listing(topics, 7, 'or')}.")
    return evidence


def _topics(
    evaluation: Evaluation, gates: Sequence[Gate], is_first: bool
) -> Iterator[tuple[str, str]]:
    """Each side of a release that has no gate, and how to give it one."""
    dataset, codes = evaluation.dataset, {gate.code for gate in gates}
    money = {metric.name for metric in evaluation.metrics if metric.payoff is not None}
    takes_costs = "cost" in Gating.or_default(dataset.task).example_settings()
    if CRITERION not in codes:
        yield "agreed targets", f"Say what is good enough ({mention('criteria')})."
    if is_first:
        yield "changes since the last release", f"Set a benchmark ({mention_command('accept')})."
    if takes_costs and money.isdisjoint(gate.metric for gate in gates):
        yield "the cost of errors", f"State the costs ({mention('cost')})."
    if not any(gate.segment for gate in gates):
        needs = f"It takes their column ({mention('by')}), and a benchmark or a criterion."
        yield "named segments", needs
    if not dataset.protected:
        yield "fairness between groups", f"Name the groups' column ({mention('protected')})."
    if RULE_BROKEN not in codes:
        yield "rules for the data", f"State them ({mention('rule')})."
    if FAILS not in codes and not dataset.task.case_role:
        yield "the answers of the serving code", f"Name its function ({mention('serve')})."


def _remainder(
    evaluation: Evaluation, gates: Sequence[Gate], skipped: Sequence[Check]
) -> Iterator[tuple[str, str]]:
    """The metrics that have no gate, and the gates and checks that could not be judged."""
    gated = {gate.metric for gate in gates if not gate.segment}
    if free := [in_sentence(metric) for metric in evaluation.metrics if metric.name not in gated]:
        yield listing(free, 20), f"Measured, but held to no limit ({mention('criteria')})."
    if thin := [Subject(g.metric or "", g.segment).title for g in gates if g.status == "skipped"]:
        yield f"a drop in {listing(thin, 20, 'or')}", "Too little data to compare."
    by_reason = defaultdict(list)
    for check in skipped:
        by_reason[check.reason].append(check.code.replace("-", " "))
    for reason, codes in by_reason.items():
        yield f"the check for {listing(codes, 20)}", f"It could not run: {reason}."
