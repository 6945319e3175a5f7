import copy
import json
import pickle
import shlex

import polars as pl
import pytest

import fitproof
from fitproof import Estimate
from fitproof.options import in_shell, mention, mention_command
from fitproof.results.findings import DetailTable
from fitproof.results.notes import Note, notes_with, notes_without
from fitproof.stats.false_alarms import Budget

GAPS = DetailTable("gaps", {"name": pl.String, "gap": pl.Float64})


@pytest.fixture
def result():
    return fitproof.measure(target=[0, 1, 1, 0] * 20, score=[0.2, 0.9, 0.4, 0.5] * 20)


def test_an_estimate_reads_as_the_dict_of_its_row(result):
    estimate = result.estimate("roc_auc")
    row = result.estimates.filter(metric="roc_auc").row(0, named=True)
    assert estimate == row == {**estimate} == json.loads(json.dumps(estimate))
    assert (estimate.value, estimate.class_, estimate.get("rows")) == (0.75, None, 80)
    assert (estimate | {"value": 1})["value"] == 1
    assert pl.DataFrame([estimate]).row(0, named=True) == row
    for twin in (pickle.loads(pickle.dumps(estimate)), copy.deepcopy(estimate)):
        assert (type(twin), twin) == (Estimate, row)


def test_an_estimate_cannot_be_changed(result):
    estimate = result.estimate("roc_auc")
    with pytest.raises(TypeError):
        estimate["value"] = 1
    with pytest.raises(TypeError):
        estimate.value = 1
    with pytest.raises(TypeError):
        estimate.update(value=1)


@pytest.mark.parametrize(
    ("low", "high", "outcome"),
    [
        (0.01, 0.3, "better"),
        (-0.05, 0.3, "no worse"),
        (-0.08, -0.02, "no worse"),
        (-0.3, -0.05, "unclear"),
        (-0.3, -0.2, "worse"),
    ],
)
def test_a_difference_is_judged_by_its_interval(low, high, outcome):
    assert Estimate(low=low, high=high).judge(0.1, better="higher") == outcome
    assert Estimate(low=-high, high=-low).judge(0.1, better="lower") == outcome


def test_no_interval_is_no_pass():
    estimate = Estimate(value=1.0, low=None, high=None)
    assert not estimate.above(0) and not estimate.below(2)
    assert estimate.judge(0.1, better="higher") == "unclear"


def test_options_are_worded_for_the_reader():
    def words():
        return [mention("unit", "user"), mention("by"), mention("no_report", True)]

    assert words() == ['unit="user"', "by=", "no_report=True"]
    assert mention_command("accept", run=3) == "`fitproof.accept(run=3)`"
    with in_shell():
        assert words() == ["--unit user", "--by", "--no-report"]
        assert mention_command("accept", run=3) == "`fitproof accept --run 3`"
        for name in ("user id", 'a "b" $c', "it's"):
            assert shlex.split(mention("unit", name)) == ["--unit", name]


def test_a_note_is_a_string_with_facts(result):
    note = pickle.loads(pickle.dumps(Note("Left out 3 rows.", "left_out", rows=3)))
    result.notes = ["Plain.", note]
    assert result.to_dict()["notes"] == ["Plain.", "Left out 3 rows."]
    assert notes_with(result.notes, "left_out")[0].facts == {"rows": 3}
    assert notes_without(result.notes, "left_out") == ["Plain."]


def test_details_follow_their_declaration():
    evidence = GAPS.of([{"name": "a"}])
    assert GAPS.read(evidence).schema == GAPS.read(GAPS.of([])).schema == GAPS.schema
    with pytest.raises(ValueError, match="gapp"):
        GAPS.of([{"gapp": 1}])
    with pytest.raises(ValueError, match="gaps"):
        evidence + evidence


def test_a_fact_is_stated_once(result):
    with pytest.raises(ValueError, match="task"):
        result.add_about(task="other")


def test_checks_cannot_overspend_a_false_alarm_rate():
    with pytest.raises(ValueError, match="spend"):
        Budget(0.05, {"a": 0.03, "b": 0.03})
