"""What classification adds to `evaluate`, `measure`, `compare` and `check`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from scipy import special

from fitproof.data.dataset import Dataset, Model
from fitproof.data.task import Loss
from fitproof.engine.diagnostics import Analysis, Diagnostics, Difficulty
from fitproof.engine.evaluation import Evaluation
from fitproof.report.document import Section
from fitproof.results.findings import Evidence
from fitproof.results.phrases import percent, quoted
from fitproof.results.result import Result
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.scores import chance_of_outcome
from fitproof.stats.rows import Array, Rows, weighted
from fitproof.tasks.classification import checks
from fitproof.tasks.classification.distributions import class_tables, threshold_tables
from fitproof.tasks.classification.sections import class_sections, threshold_sections
from fitproof.tasks.classification.task import Binary, Classification, Multiclass
from fitproof.tasks.classification.thresholds import (
    better_threshold,
    recommend_thresholds,
    recommendations,
)
from fitproof.tasks.consistency import consistency_section
from fitproof.tasks.deciles import describe_deciles, double_lift
from fitproof.tasks.distributions import describe_models, percentile_ranks
from fitproof.tasks.mix_ups import find_mix_ups


class ClassDiagnostics(Diagnostics, task=Classification):
    """What holds for any number of classes."""

    linear_scale = "log odds"

    def caveats(self, evaluation: Evaluation) -> Evidence:
        if not evaluation.metric("log_loss"):
            return Evidence()
        return Evidence.checked("certain-and-wrong", checks.certain_and_wrong(evaluation))

    def mix_ups(self, evaluation: Evaluation) -> Evidence:
        tests = {
            "constant-predictions": checks.constant,
            "inverted-predictions": checks.inverted,
            "predictions-equal-target": checks.equal,
        }
        return find_mix_ups(evaluation, tests)

    def checks(self) -> Mapping[str, Analysis]:
        return {
            "calibration": checks.calibration,
            "class balance": checks.misleading_accuracy,
            "consistency": checks.consistency,
        }

    def describe(self, evaluation: Evaluation) -> Evidence:
        return describe_models(evaluation.dataset, class_tables)

    @classmethod
    def leading_sections(cls, result: Result) -> list[Section]:
        return list(threshold_sections(result))

    @classmethod
    def sections(cls, result: Result) -> list[Section]:
        return [*class_sections(result), consistency_section(result, main=False)]

    def difficulty(self, loss: Loss, model: Model) -> Difficulty:
        rows = loss.rows
        if rows.score is None or not (model.probabilistic or rows.score.ndim == 1):
            return Difficulty(labels=rows.prediction)
        # The loss that the model's own probabilities expect, up to a scale.
        if loss.name == "log loss":
            expected = special.entr(checks.class_probabilities(rows.score)).sum(0)
        elif loss.name == "Brier score":
            expected = 1 - np.square(checks.class_probabilities(rows.score)).sum(0)
        else:
            expected = 1 - chance_of_outcome(replace(rows, target=rows.prediction))
        return Difficulty([expected], rows.prediction, stated=True)

    def worst_trait(self, rows: Rows, worst: Array) -> tuple[str, Array]:
        there = np.bincount(rows.target, weighted(worst * 1.0, rows.weight))
        overall = np.bincount(rows.target, rows.weight)
        code = (there / there.sum() - overall / overall.sum()).argmax()
        return f"the outcome is {self.task.classes[code]}", rows.target == code

    def output_columns(self, model: Model) -> list[pl.Series]:
        columns = [] if model.ranking_only else super().output_columns(model)
        if (score := model.score) is not None:
            shown = model.as_given(score) if score.ndim == 1 else score.max(1)
            columns.append(pl.Series("score", shown))
        return columns


class BinaryDiagnostics(ClassDiagnostics, task=Binary):
    def describe(self, evaluation: Evaluation) -> Evidence:
        tuned = evaluation.once(recommendations)
        marks = {model: best.threshold for model, best in tuned.items() if best}
        swept = describe_models(evaluation.dataset, partial(threshold_tables, evaluation, marks))
        return super().describe(evaluation) + swept + describe_deciles(evaluation)

    def remedy(self, evaluation: Evaluation, model: Model, metric: Metric) -> str | None:
        return better_threshold(evaluation, model, metric) if metric.needs == "prediction" else None

    def compare(self, evaluation: Evaluation, pairs: Sequence[tuple[str, str]]) -> Evidence:
        return double_lift(evaluation.dataset, pairs)

    def tune(self, evaluation: Evaluation) -> Evidence:
        if all(model.score is None for model in evaluation.dataset.models):
            return super().tune(evaluation)
        return recommend_thresholds(evaluation)

    def remarks_on_treated(self, dataset: Dataset, treated: Array) -> list[str]:
        model = dataset.models[0]
        flagged = weighted(1.0 * (model.prediction == 1), dataset.mass)
        if model.ranking_only or not flagged[treated].any():
            return []
        known = flagged[~treated] @ (dataset.target[~treated] == 1)
        low, high = known / flagged.sum(), (known + flagged[treated].sum()) / flagged.sum()
        return [
            f"Over all rows, the precision of {quoted(model.name)} could be anything from "
            f"{percent(low)} to {percent(high)}."
        ]

    def predicted_value(self, rows: Rows) -> Array:
        return rows.prediction if rows.score is None else rows.score

    def movement(self, new: Model, old: Model) -> Array:
        if new.score is None or old.score is None:
            return super().movement(new, old)
        scale = old.score if new.probabilistic and old.probabilistic else new.score
        return np.abs(percentile_ranks(new.score, scale) - percentile_ranks(old.score, old.score))


class MulticlassDiagnostics(ClassDiagnostics, task=Multiclass):
    def checks(self) -> Mapping[str, Analysis]:
        return {**super().checks(), "class recall": checks.missed_classes}

    def predicted_value(self, rows: Rows) -> Array:
        return rows.prediction

    def class_score(self, model: Model, code: int) -> Array | None:
        return None if model.score is None else model.score[:, code]

    def movement(self, new: Model, old: Model) -> Array:
        comparable = new.probabilistic and old.probabilistic
        if new.score is None or old.score is None or not comparable:
            return super().movement(new, old)
        return np.abs(new.score - old.score).sum(1) / 2
