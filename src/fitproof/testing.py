"""Assertions for a test suite of your own. A failure reads like a finding."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from fitproof.data.rules import parse_rules
from fitproof.engine.evaluation import Evaluation
from fitproof.evaluation.predictions import PredictionOptions, read
from fitproof.io.reading import Reading
from fitproof.io.table import read_table
from fitproof.models.opening import open_model
from fitproof.options import Source, build
from fitproof.release import answers, skew
from fitproof.release.criteria import Criterion, criterion_gates, segmented, with_conditions
from fitproof.release.data_rules import rule_gates
from fitproof.release.guard import Guard
from fitproof.release.verdict import finding_gates
from fitproof.results.findings import Evidence
from fitproof.results.gates import GATES, Gate, gates_in
from fitproof.results.result import Result

__tracebackhide__ = True  # pytest then points at the caller's line


def assert_passes(result: Result) -> None:
    """Every gate of a `fitproof.check` passed."""
    gates = gates_in(GATES.read(result))
    if not gates:
        raise AssertionError(f"A result of {result.command} has no gates. Give one of check.")
    _assert(gates)


def assert_meets(criterion: str, data: Source | None = None, **options: Any) -> None:
    """`assert_meets("roc_auc >= 0.7", target=y, score=p)`, judged on the 95% interval."""
    wanted, given = Criterion.parse(criterion), build(PredictionOptions, options | {"data": data})
    table = None if data is None else read_table(given.data, given)
    if table is not None:
        given = replace(given, data=table, by=segmented(given, [wanted], table))
    dataset = with_conditions(read(given, features=False), [wanted], table)
    _assert(criterion_gates(Evaluation.of(dataset, given), [wanted]))


def assert_no_findings(result: Result, *codes: str) -> None:
    """A result has no error, and the checks of these codes ran and found nothing."""
    _assert(finding_gates(Evidence(result.findings, result.checks), codes))


def assert_keeps_rules(data: Source, rule: Any) -> None:
    """`assert_keeps_rules(frame, {"price": "not null, >= 0"})`."""
    _assert(rule_gates(parse_rules(rule), read_table(data, Reading())))


def assert_no_skew(rows: Source, training: Any, serving: Any) -> None:
    """Two functions make the same features, by name, order, type and value, from raw rows."""
    sample = _sample(rows)
    ours = skew.features_of(training, "training", sample, Reading())
    theirs = skew.features_of(serving, "serving", sample, Reading())
    _assert([skew.skew_gate(ours, theirs), skew.mismatch_gate(theirs, ours, None)])


def assert_stable(serve: Any, rows: Source) -> None:
    """A function answers alike for the same rows twice, and one row at a time."""
    function, sample = open_model(serve, option="serve"), _sample(rows)
    _assert(answers.stability_gates(function, sample, sample.shown_to(function)(sample.rows)))


def assert_refuses_invalid(serve: Any, rows: Source, rule: Any) -> None:
    """A function answers these valid rows, and refuses each way of breaking the rules."""
    function, guard = open_model(serve, option="serve"), Guard(rule)
    sample = _sample(rows)
    sample.shown_to(function)(valid := guard(sample.rows))
    _assert(answers.refusal_gates(function, guard, valid))


def _sample(rows: Source) -> skew.Sample:
    return skew.Sample.of(read_table(rows, Reading()))


def _assert(gates: Iterable[Gate]) -> None:
    if stopped := [gate.explanation for gate in gates if gate.stops]:
        raise AssertionError("\n".join(stopped))
