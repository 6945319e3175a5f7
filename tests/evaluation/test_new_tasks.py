"""A kind of task brings its checks, tables, sentences and sections with no edit in `evaluation`."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
import pytest

import fitproof
from fitproof.data.task import Task
from fitproof.engine.diagnostics import Diagnostics
from fitproof.report.document import Section, Text
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.stats.metrics import Metric
from fitproof.stats.tallies import Sums
from fitproof.tasks import KINDS

LOWEST = DetailTable("lowest_grades", {"model": pl.String, "grade": pl.Float64})
GRADE = Metric(
    "grade",
    "Grade",
    "the mean grade",
    tally=Sums((lambda rows: rows.prediction,)),
    direction="higher",
    range=(0, 1),
    proportion=True,
)


@dataclass(frozen=True)
class Bare(Task):
    """Grades without a truth, a baseline or any diagnostics."""

    kind: str = field(default="bare", init=False)
    has_target = False

    def metrics(self, settings):
        return [GRADE]


@dataclass(frozen=True)
class Marked(Bare):
    kind: str = field(default="marked", init=False)


def zero_grades(evaluation):
    findings = [
        Finding("zero-grade", "warning", f"{model.name} gets a 0.", "Read it.", [model.name])
        for model in evaluation.dataset.models
        if model.prediction.min() == 0
    ]
    return Evidence.checked("zero-grade", findings)


class MarkedDiagnostics(Diagnostics, task=Marked):
    def checks(self):
        return {"zero grades": zero_grades}

    def describe(self, evaluation):
        models = evaluation.dataset.models
        return LOWEST.of({"model": m.name, "grade": m.prediction.min()} for m in models) + Evidence(
            sentences=["A judge gave these grades."]
        )

    def compare(self, evaluation, pairs):
        return Evidence(sentences=[f"{new} met {old}." for new, old in pairs])

    @classmethod
    def sections(cls, result):
        lines = [Text(f"{model}: {grade}") for model, grade in LOWEST.read(result).rows()]
        return [Section("Lowest grades", lines)]


@pytest.fixture(autouse=True)
def kinds(monkeypatch):
    for kind in (Bare, Marked):
        monkeypatch.setitem(KINDS, kind().kind, f"{__name__}:{kind.__name__}")


@pytest.fixture
def grades():
    """The new model fails on poetry."""
    random = np.random.default_rng(0)
    topic = random.choice(["law", "maths", "poetry", "sport"], 3000)
    old = random.random(3000) < 0.9
    new = random.random(3000) < np.where(topic == "poetry", 0.5, 0.9)
    length = random.exponential(100, 3000)
    return pl.DataFrame({"topic": topic, "length": length, "new": new * 1.0, "old": old * 1.0})


def test_a_task_without_outcomes_gets_slices_and_lists_what_it_skips(grades):
    rows = grades.drop("old")
    result = fitproof.evaluate(rows, task="bare", prediction="new", train=rows[:500], examples=1)
    status = {check.code: check.status for check in result.checks}
    for code in ("leakage", "duplicate-rows", "target-shift", "not-above-baseline"):
        assert status[code] == "skipped"
    assert status["train-test-overlap"] == "flagged"
    assert "topic = poetry" in next(f.message for f in result.findings if f.code == "weak-slice")
    assert result.verdict.headline.startswith("The model was trained on 17% of these rows")
    assert result.verdict.sentences[0] == "Do not trust these numbers yet."
    assert "Weak and hard slices" in result.to_html()


def test_evaluate_shows_all_that_a_task_brings(grades):
    result = fitproof.evaluate(grades.drop("old"), task="marked", prediction="new")
    assert "zero-grade" in [finding.code for finding in result.findings]
    assert result.verdict.headline == "new gets a 0. Read it."
    assert result.verdict.sentences[0] == "There is no baseline to judge a model on grade."
    assert "A judge gave these grades." in result.verdict.sentences
    assert "Lowest grades" in type(result).from_dict(result.to_dict()).to_html()


def test_compare_shows_all_that_a_task_brings(grades):
    result = fitproof.compare(grades, task="marked", prediction="new", baseline="old")
    assert result.verdict.tone == "bad"
    assert "new met old." in result.verdict.sentences
    assert "Lowest grades" in result.to_html()


def test_check_shows_all_that_a_task_brings(grades, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fitproof.toml").touch()
    result = fitproof.check(grades.drop("old"), task="marked", prediction="new")
    assert "zero-grade" in [check.code for check in result.checks]
    assert "Lowest grades" in result.to_html()


def test_a_task_without_thresholds_refuses_to_tune(grades):
    with pytest.raises(fitproof.InputError, match="--tune"):
        fitproof.evaluate(grades, task="bare", prediction="new", tune="grade")


def test_rows_alike_by_chance_are_no_overlap_without_outcomes(grades):
    rows = grades.select("topic", "new")
    result = fitproof.evaluate(rows[:1500], task="bare", prediction="new", train=rows[1500:])
    assert {check.code: check.status for check in result.checks}["train-test-overlap"] == "skipped"
