"""What the gates add up to."""

from collections import Counter
from collections.abc import Sequence

from fitproof.results.findings import Check, Evidence
from fitproof.results.gates import EXIT_STATUS, STATUSES, Gate, gate_table
from fitproof.results.phrases import counted, listing
from fitproof.results.result import Verdict

_SAID = {"error": "could not run", "skipped": "had too little data to judge"}


def outcome(gates: Sequence[Gate]) -> str:
    """The gravest status that stops the release, or else "passed"."""
    return next((s for s in EXIT_STATUS if any(gate.status == s for gate in gates)), "passed")


def release_verdict(gates: Sequence[Gate], sentences: Sequence[str]) -> Verdict:
    counts = Counter(gate.status for gate in gates)
    if (worst := outcome(gates)) == "passed":
        rest = [f"{counts[s]} {_SAID.get(s, s)}" for s in ("waived", "skipped") if counts[s]]
        passed = f"{'all ' * (not rest)}{counted(counts['passed'], 'gate')} passed"
        return Verdict("good", f"Ready to release: {listing([passed, *rest])}.", list(sentences))
    stopping = [gate for gate in gates if gate.status == worst]
    verb = "inconclusive" if worst == "inconclusive" else _SAID.get(worst, worst)
    codes = listing(dict.fromkeys(gate.code for gate in stopping), most=3)
    tally = f"{len(stopping)} of {counted(len(gates), 'gate')} {verb} ({codes})"
    if worst == "inconclusive":
        return Verdict("unsure", f"Not shown to be ready: {tally}.", list(sentences))
    return Verdict("bad", f"Do not release: {tally}.", list(sentences))


def with_gates(evidence: Evidence, gates: Sequence[Gate]) -> Evidence:
    """Gates that did not pass lead the findings, unless they came from one, and join the checks."""
    said = [finding.message for finding in evidence.findings]
    ranked = sorted(gates, key=lambda gate: STATUSES.index(gate.status))
    findings = [
        gate.finding()
        for gate in ranked
        if gate.status not in ("passed", "skipped")
        and not any(gate.statement.startswith(message[:-1]) for message in said)
    ]
    checks = {check.code: check for check in evidence.checks}
    judged = [gate for gate in ranked if gate.subject and gate.status != "skipped"]
    found = {finding.code for finding in evidence.findings}
    checks |= {gate.code: _check(gate) for gate in reversed(judged) if gate.code not in found}
    return Evidence(
        findings + evidence.findings,
        list(checks.values()),
        evidence.details | {"gates": gate_table(gates)},
        evidence.estimates,
        evidence.sentences,
    )


def _check(gravest: Gate) -> Check:
    if gravest.status == "error":
        return Check(gravest.code, "skipped", gravest.statement)
    return Check(gravest.code, "passed" if gravest.status == "passed" else "flagged")
