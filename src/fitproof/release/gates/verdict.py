"""What the gates add up to."""

from collections import Counter
from collections.abc import Sequence

from fitproof.results.findings import Check, Evidence
from fitproof.results.gates import STATUSES, Gate, Status, gate_table
from fitproof.results.phrases import counted, listing
from fitproof.results.result import Verdict

_SAID: dict[Status, str] = {"waived": "waived", "skipped": "had too little data to judge"}
_GRAVE = ("below-baseline", "unbalanced-classes", "missed-class")  # though no gate asks
_FAULTS = {
    "criterion-missed": "a missed criterion",
    "not-above-baseline": "a model no better than its baseline",
    "worse-than-benchmark": "a drop from the benchmark",
    "worse-segment": "a group that got worse",
    "miscalibrated": "probabilities that miss the observed rates",
    "biased-predictions": "predictions that run too high or too low",
    "not-judged": "a drop that the data is too small to show",
    "too-good": "a gain too good to trust",
    "target-drift": "a change in the outcome",
    "drift": "a change in the features",
    "rule-broken": "a broken data rule",
    "serving-skew": "serving that differs from training",
    "serving-mismatch": "serving that makes other features",
    "serving-fails": "serving that fails",
    "serving-unstable": "serving that changes its answers",
    "accepts-invalid": "serving that accepts invalid input",
}


def outcome(gates: Sequence[Gate]) -> Status:
    """The gravest status that stops the release, or else "passed"."""
    return min((gate.status for gate in gates if gate.stops), key=STATUSES.index, default="passed")


def release_verdict(gates: Sequence[Gate], found: Evidence, sentences: list[str]) -> Verdict:
    counts, worst = Counter(gate.status for gate in gates), outcome(gates)
    if worst == "passed":
        rest = [f"{counts[status]} {said}" for status, said in _SAID.items() if counts[status]]
        passed = f"{'all ' * (not rest)}{counted(counts['passed'], 'gate')} passed"
        warnings = [finding for finding in found.findings if finding.severity == "warning"]
        if grave := [finding.message for finding in warnings if finding.code in _GRAVE]:
            headline = f"{listing([passed, *rest])}, but the model may not be fit for use."
            return Verdict("unsure", headline.capitalize(), [grave[0], *sentences])
        but = f", with {counted(len(warnings), 'warning')} to read" * bool(warnings)
        return Verdict("good", f"Ready to release: {listing([passed, *rest])}{but}.", sentences)
    codes = dict.fromkeys(gate.code for gate in gates if gate.status == worst)
    faults = [_FAULTS.get(code, f'a finding of "{code}"') for code in codes]
    tally = f"{counts[worst]} of {counted(len(gates), 'gate')}"
    if worst == "failed":
        return Verdict(
            "bad", f"Do not release: {tally} failed, on {listing(faults, 3)}.", sentences
        )
    doubt = listing(faults, 3, "or")
    if worst == "error":
        return Verdict("bad", f"Do not release: {tally} could not test for {doubt}.", sentences)
    return Verdict("unsure", f"Not shown to be ready: {tally} cannot rule out {doubt}.", sentences)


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
