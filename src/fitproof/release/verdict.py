"""Findings as gates, waivers, and the verdict that the gates add up to."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fitproof.data.protected import CROSS
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.standing import in_sentence
from fitproof.errors import InputError, suggestion
from fitproof.evaluation.fairness.gaps import DISPARITY, NOT_AUDITED
from fitproof.evaluation.harm import with_class_shares
from fitproof.evaluation.verdict import main_numbers
from fitproof.release.codes import FAULTS, Subject, fault_of
from fitproof.results.findings import Check, Evidence, Finding
from fitproof.results.gates import GATES, STATUSES, Gate, Status, gate_table
from fitproof.results.phrases import counted, listing, quoted, some
from fitproof.results.result import Verdict

_ANY = "error-finding"
_SAID: dict[Status, str] = {"waived": "waived", "skipped": "had too little data to judge"}
_AUDITED: dict[str, Status] = {DISPARITY: "failed", NOT_AUDITED: "inconclusive"}
# These warnings cloud a verdict even where no gate asks about them.
_GRAVE = {
    "below-baseline": "a simple baseline does better on one measure",
    "unbalanced-classes": "the model does little more than name the largest class",
    "missed-class": "the model hardly ever finds some classes",
    DISPARITY: "groups fare differently",
}


def finding_gates(
    evidence: Evidence, codes: Sequence[str], gated: Collection[str] = ()
) -> Iterator[Gate]:
    """A gate for each named code, and for any other error, unless it is `gated` elsewhere."""
    checks = {check.code: check for check in evidence.checks}
    for code in dict.fromkeys(codes):
        name = f"The check for {code.replace('-', ' ')}"
        if findings := [finding for finding in evidence.findings if finding.code == code]:
            yield _failed(findings)
        elif code not in checks:
            raise InputError(
                f"--fail-on: no check of this task has the code {quoted(code)}. "
                f"{suggestion(code, checks)}"
            )
        elif checks[code].status == "skipped":
            statement = f"{name} could not run: {checks[code].reason}."
            yield Gate(code, "", "error", statement, "Give it what it needs, or drop the gate.")
        elif checks[code].status == "flagged":
            yield Gate(code, "", "failed", f"{name} failed: {checks[code].reason}.")
        else:
            yield Gate(code, "", "passed", f"{name} found nothing.")
    errors: dict[str, list[Finding]] = {}
    for finding in evidence.findings:
        if finding.severity == "error" and finding.code not in (*codes, *gated):
            errors.setdefault(finding.code, []).append(finding)
    yield from map(_failed, errors.values())
    if not errors:
        ran = {code for code, check in checks.items() if check.status != "skipped"}
        others = counted(len(ran - {*codes, *gated}), "general check")
        yield Gate(_ANY, "", "passed", f"{others} of the data and the model found no error.")


def disparity_gates(
    protected: Iterable[str], findings: Sequence[Finding], limited: set[str]
) -> Iterator[Gate]:
    """The audit's warnings stop a release, but for the columns whose gaps a criterion `limited`."""
    columns = [c for c in protected if c not in limited and not limited >= set(c.split(CROSS))]
    raised = [f for f in findings if f.code in _AUDITED and f.columns[0] in columns]
    yield from (Gate.of(f, _AUDITED[f.code], f.columns[0]) for f in raised)
    if columns and not raised:
        statement = f"No gap between the groups of {some(columns)} is large and beyond chance."
        yield Gate(DISPARITY, "", "passed", statement)


def parse_waivers(given: Any) -> dict[str, str]:
    """Reasons by code or by gate, from a table or from CODE=REASON."""
    if isinstance(given, list | tuple):
        return {name: why for each in given for name, why in parse_waivers(each).items()}
    if isinstance(given, str):
        name, *reason = re.split(r"(?<![ <>])=", given, maxsplit=1)
        given = {name: "".join(reason)}
    if not isinstance(given, Mapping | None):
        raise InputError(f"--waive is {given!r}. Write it as CODE=REASON.")
    for name, why in (given or {}).items():
        if not (isinstance(why, str) and why.strip()):
            raise InputError(f"--waive {quoted(name)} gives no reason. Write it as CODE=REASON.")
    return {name.strip(): why.strip() for name, why in (given or {}).items()}


def waive(
    gates: Sequence[Gate], evidence: Evidence, waivers: Mapping[str, str], idle: Collection[str]
) -> tuple[list[Gate], list[Finding]]:
    """The gates and findings after the waivers. `idle` are codes that need not have run."""
    codes = {check.code for check in evidence.checks} | {f.code for f in evidence.findings}
    names = {name for gate in gates for name in (gate.code, gate.name)}
    known = sorted({*codes, *names, *idle} - {_ANY})
    for name in waivers.keys() - set(known):
        raise InputError(
            f"--waive: there is no code or gate {quoted(name)}. {suggestion(name, known)}"
        )
    kept = [
        replace(gate, status="waived", advice=f"Waived: {why}")
        if gate.stops and (why := waivers.get(gate.name) or waivers.get(gate.code))
        else gate
        for gate in gates
    ]
    findings = [
        replace(finding, severity="info", advice=f"Waived: {waivers[finding.code]}")
        if finding.code in waivers
        else finding
        for finding in evidence.findings
    ]
    return kept, findings


def _failed(findings: Sequence[Finding]) -> Gate:
    gate, others = Gate.of(findings[0], "failed"), len(findings) - 1
    more = f" There {'is' if others == 1 else 'are'} {others} more like it." if others else ""
    return replace(gate, statement=gate.statement + more)


def outcome(gates: Sequence[Gate]) -> Status:
    """The gravest status that stops the release, or else "passed"."""
    return min((gate.status for gate in gates if gate.stops), key=STATUSES.index, default="passed")


def release_verdict(
    evaluation: Evaluation, gates: Sequence[Gate], evidence: Evidence, unjudged: list[str]
) -> Verdict:
    """A pass opens with what was left `unjudged`. A stop names its fault, and what to do."""
    worst, sentences = outcome(gates), [*main_numbers(evaluation), *evidence.sentences]
    if worst == "passed":
        return _passed(gates, evidence.findings, [*unjudged, *sentences])
    stopped = sorted((gate for gate in gates if gate.status == worst), key=_importance)
    first, tally = stopped[0], f"{len(stopped)} of {counted(len(gates), 'gate')}"
    if worst == "error":
        headline = f"Do not release: {tally} could not run. {first.statement} {first.advice}"
        return Verdict("bad", headline.strip(), sentences)
    clauses: dict[str, str] = {}
    for gate in stopped:
        clauses.setdefault(gate.code, _clause(gate, evaluation))
    faults = list(clauses.values())[:2]
    if worst == "inconclusive":
        doubt = f"this data cannot rule out that {', or that '.join(faults)} ({tally})"
        return Verdict("unsure", f"Not shown to be ready: {doubt}. Check on more data.", sentences)
    headline = f"Do not release: {', and '.join(faults)} ({tally} failed)."
    return Verdict("bad", f"{headline} {fault_of(first.code).remedy}", sentences)


def _passed(gates: Sequence[Gate], findings: Sequence[Finding], sentences: list[str]) -> Verdict:
    counts = Counter(gate.status for gate in gates)
    rest = [f"{counts[status]} {said}" for status, said in _SAID.items() if counts[status]]
    passed = f"{counted(counts['passed'], 'gate')} passed"
    tally = listing([passed, *rest]) if rest else f"all {passed}"
    warnings = [finding for finding in findings if finding.severity == "warning"]
    if grave := next((finding for finding in warnings if finding.code in _GRAVE), None):
        headline = f"Look before you release: {tally}, but {_GRAVE[grave.code]}."
        return Verdict("unsure", headline, [grave.message, *sentences])
    but = f", with {counted(len(warnings), 'warning')} to read" if warnings else ""
    return Verdict("good", f"Ready to release: {tally}{but}.", sentences)


def _importance(gate: Gate) -> int:
    """An error in the data comes first, since no other number can then be trusted."""
    return list(FAULTS).index(gate.code) if gate.code in FAULTS else -1


def _clause(gate: Gate, evaluation: Evaluation) -> str:
    subject = some(gate.columns) or "the model"
    if gate.metric:
        metric = evaluation.once(with_class_shares).metric(gate.metric)
        subject = Subject(in_sentence(metric) if metric else gate.metric, gate.segment).name
    return fault_of(gate.code).clause.format(subject)


def with_gates(evidence: Evidence, gates: Sequence[Gate]) -> Evidence:
    """Gates that did not pass lead the findings, unless they came from one, and join the checks."""
    ranked = sorted(gates, key=lambda gate: STATUSES.index(gate.status))
    findings = [
        gate.finding()
        for gate in ranked
        if gate.status not in ("passed", "skipped") and not gate.reported
    ]
    checks = {check.code: check for check in evidence.checks}
    judged = [g for g in gates if g.status == "failed" or (g.subject and g.status != "skipped")]
    flagged = {f.code for f in evidence.findings} | {g.code for g in judged if g.status != "passed"}
    checks |= {g.code: Check(g.code, "flagged" if g.code in flagged else "passed") for g in judged}
    findings += evidence.findings
    evidence = replace(evidence, findings=findings, checks=list(checks.values()))
    return evidence + GATES.of(gate_table(gates))
