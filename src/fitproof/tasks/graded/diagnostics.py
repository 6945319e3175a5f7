"""What graded outputs add to `evaluate`, `measure`, `compare` and `check`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.diagnostics import Diagnostics
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.standing import in_sentence
from fitproof.options import mention
from fitproof.report.document import Section
from fitproof.results.estimates import pick
from fitproof.results.findings import Evidence, Finding
from fitproof.results.notes import notes_with
from fitproof.results.phrases import counted, number, percent, quoted, with_interval
from fitproof.results.result import Result, Verdict
from fitproof.stats.arrays import is_whole
from fitproof.tasks.distributions import describe_models
from fitproof.tasks.graded import sections
from fitproof.tasks.graded.correction import (
    BY_PEOPLE,
    as_people_would,
    human_grades,
    shares_humans,
    superseded,
)
from fitproof.tasks.graded.judge import BIASED, KAPPA, examine_judge
from fitproof.tasks.graded.task import UNGRADED, Graded

MISSING = "missing-grades"
_FAR, _FEW = 5, 0.1  # a code lies so many scales beyond the scale, in at most this share of rows


class GradedDiagnostics(Diagnostics, task=Graded):
    def caveats(self, evaluation: Evaluation) -> Evidence:
        evidence = Evidence.checked(MISSING, [*_missing_grades(evaluation), *_codes(evaluation)])
        if _has_humans(evaluation.dataset):
            return evidence + examine_judge(evaluation)
        return evidence + Evidence.skipped(BIASED, "people graded no rows", needs="human")

    def corrected(self, evaluation: Evaluation) -> Evaluation:
        """Several judges of the same outputs are compared as they are."""
        dataset = evaluation.dataset
        if not _has_humans(dataset) or shares_humans(dataset):
            return evaluation
        return evaluation.once(as_people_would)

    def verdict(
        self, evaluation: Evaluation, evidence: Evidence, usual: Verdict, comparing: bool
    ) -> Verdict:
        """Nothing says what a good grade is, so without a rival the verdict only states it."""
        dataset = evaluation.dataset
        if shares_humans(dataset):
            return _closest_judge(evidence, usual)
        if comparing or dataset.baselines:
            return usual
        corrected, metric = self.corrected(evaluation), evaluation.primary
        estimates = filter(None, (corrected.overall(m.name, metric.name) for m in dataset.models))
        best = max(estimates, key=lambda each: metric.advantage(each["value"]), default=None)
        if best is None:
            return replace(usual, headline=f"This data gives no {in_sentence(metric)}.")
        claim = f"{quoted(best.model)} has a {in_sentence(metric)} of {with_interval(best)}"
        if best.low is None:
            claim += ", but there is too little data to be sure"
        advice = f"To judge whether that is enough, give a {mention('baseline')} or a criterion."
        sentences = [*usual.sentences[len(dataset.models) == 1 :], advice]
        return Verdict("unsure" if best.low is None else "neutral", f"{claim}.", sentences)

    def describe(self, evaluation: Evaluation) -> Evidence:
        return describe_models(evaluation.dataset, sections.grade_tables)

    def compare(self, evaluation: Evaluation, pairs: Sequence[tuple[str, str]]) -> Evidence:
        return sections.changed_questions(evaluation, pairs)

    @classmethod
    def shown(cls, result: Result) -> Result:
        """The corrected means stand for the judge's, wherever the verdict rests on them."""
        table = result.estimates.filter(pl.col("metric").is_in(result.about["metrics"]))
        observed, estimated = table.filter(basis="observed"), table.filter(basis="estimated")
        if sections.compares_judges(result):
            return replace(result, estimates=observed)
        guarded = result.estimates.filter(metric=BY_PEOPLE).with_columns(metric=pl.lit("mean"))
        estimated = pl.concat([estimated, guarded])  # the change from a benchmark
        noted = estimated.with_columns(pl.col("note").fill_null("what people would give"))
        return replace(result, estimates=superseded(observed, noted))

    @classmethod
    def leading_sections(cls, result: Result) -> list[Section]:
        return [sections.judge(result), sections.changes(result)]

    @classmethod
    def sections(cls, result: Result) -> list[Section]:
        return [sections.grades(result)]

    def output_columns(self, model: Model) -> list[pl.Series]:
        return [pl.Series("grade", model.prediction)]


def _has_humans(dataset: Dataset) -> bool:
    return human_grades(dataset, dataset.models[0]) is not None


def _missing_grades(evaluation: Evaluation) -> Iterator[Finding]:
    """It is an error if the rows left out could move a mean by more than the margin."""
    dataset = evaluation.dataset
    missing = sum(dataset.left_out.get(reason, 0) for reason in (UNGRADED, "unmatched"))
    missing += sum(note.facts["rows"] for note in notes_with(dataset.notes, "unused"))
    if not missing:
        return
    share = missing / (missing + dataset.row_counts["used"])
    grades = np.concatenate([model.prediction for model in dataset.models + dataset.baselines])
    lower = (dataset.task.metric("mean") or evaluation.primary).direction == "lower"
    worst = max(grades.max(), 1) if lower else min(grades.min(), 0)
    shift = share * abs(grades.mean() - worst)
    matters = shift > evaluation.options.margin_around(grades.mean())
    yield Finding(
        MISSING,
        "error" if matters else "warning",
        f"The numbers leave out {counted(missing, 'row')} ({percent(share)}) that a system has no "
        f"grade for. As failures, they would move its mean by {number(shift, digits=2)}.",
        f"Run them again, or count them as failed ({mention('missing_grade')}).",
        evidence={"rows": missing, "share": share},
        headline=f"{percent(share)} of the outputs have no grade. Run them again, or fail them.",
    )


def _codes(evaluation: Evaluation) -> Iterator[Finding]:
    """A few whole grades far above all others, such as 99 among 1 to 5, stand for no grade."""
    for model in evaluation.dataset.models + evaluation.dataset.baselines:
        levels = np.unique(grades := model.prediction)
        far = np.diff(levels)[1:] > _FAR * (levels[1:-1] - levels[0])
        if not (far.any() and is_whole(levels)):
            continue
        top = levels[1:-1][far][-1]
        if (coded := grades > top).mean() <= _FEW:
            name, mean = quoted(model.name), number(grades[~coded].mean())
            yield Finding(
                MISSING,
                "error",
                f"{name} has grades as high as {levels[-1]:g} in {counted(coded.sum(), 'row')}. "
                f"All others are from {levels[0]:g} to {top:g}, with a mean of {mean}.",
                "If they are codes or misread answers, empty those cells or grade them again.",
                [model.name],
                headline=f"Some grades of {name} are far off its scale. Grade those rows again.",
            )


def _closest_judge(evidence: Evidence, usual: Verdict) -> Verdict:
    kappas = pick(pl.concat(evidence.estimates, how="diagonal"), metric=KAPPA).drop_nulls("value")
    same = (
        "One column of people's grades makes these judges of the same outputs. If they grade "
        f"different systems, repeat {mention('human')} for each."
    )
    if kappas.is_empty():
        return Verdict("unsure", "This data cannot rank the judges.", [same, *usual.sentences])
    best, *others = kappas.sort("value", descending=True).to_dicts()
    clear = all(None not in (best["low"], o["high"]) and best["low"] > o["high"] for o in others)
    headline = f"{quoted(best['model'])} agrees best with people"
    headline += "." if clear else ", but another judge may be as good."
    kappa = f"Its agreement (kappa) is {with_interval(best)}, where 1 is perfect and 0 is chance."
    sentences = [kappa, same, *evidence.sentences]
    return Verdict("neutral" if clear else "unsure", headline, sentences)
