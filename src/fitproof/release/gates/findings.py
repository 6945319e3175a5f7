"""Findings as gates, and waivers."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fitproof.errors import InputError, suggestion
from fitproof.results.findings import Evidence, Finding
from fitproof.results.gates import Gate
from fitproof.results.phrases import counted, quoted

_ANY = "error-finding"


def finding_gates(
    evidence: Evidence, codes: Sequence[str], gated: Collection[str] = ()
) -> Iterator[Gate]:
    """A gate for each named code, and for any other error, unless it is `gated` elsewhere."""
    checks = {check.code: check for check in evidence.checks}
    for code in dict.fromkeys(codes):
        if found := [finding for finding in evidence.findings if finding.code == code]:
            yield _failed(found)
        elif code not in checks:
            raise InputError(
                f"--fail-on: no check of this task has the code {quoted(code)}. "
                f"{suggestion(code, checks)}"
            )
        elif checks[code].status == "skipped":
            statement = f"The check for {code} could not run: {checks[code].reason}."
            yield Gate(code, "", "error", statement, "Give it what it needs, or drop the gate.")
        elif checks[code].status == "flagged":
            yield Gate(code, "", "failed", f"The check for {code} failed: {checks[code].reason}.")
        else:
            yield Gate(code, "", "passed", f"The check for {code} found nothing.")
    errors: dict[str, list[Finding]] = {}
    for finding in evidence.findings:
        if finding.severity == "error" and finding.code not in (*codes, *gated):
            errors.setdefault(finding.code, []).append(finding)
    yield from map(_failed, errors.values())
    if not errors:
        ran = sum(check.status != "skipped" for check in checks.values())
        yield Gate(_ANY, "", "passed", f"No other error came of {counted(ran, 'check')}.")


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
    known = [each.code for each in (*gates, *evidence.checks, *evidence.findings)]  # type: ignore[attr-defined]
    known = sorted({*known, *idle, *(gate.name for gate in gates)} - {_ANY})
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
        replace(found, severity="info", advice=f"Waived: {waivers[found.code]}")
        if found.code in waivers
        else found
        for found in evidence.findings
    ]
    return kept, findings


def _failed(found: Sequence[Finding]) -> Gate:
    first, others = found[0], len(found) - 1
    more = f" There {'is' if others == 1 else 'are'} {others} more like it." * bool(others)
    return Gate(first.code, "", "failed", first.message + more, first.advice, first.columns)
