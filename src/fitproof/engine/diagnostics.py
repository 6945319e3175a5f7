"""What a kind of task adds to `evaluate`, `measure`, `compare` and `check`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, TypeAlias

import polars as pl

from fitproof.data.ability import Ability
from fitproof.data.dataset import Dataset, Model
from fitproof.data.task import Loss
from fitproof.engine.design import Design
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.errors import InputError
from fitproof.options import group_of, option
from fitproof.results.findings import DetailTable, Evidence
from fitproof.results.result import Result, Verdict
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Rows

if TYPE_CHECKING:
    from fitproof.report.document import Section

Analysis: TypeAlias = Callable[[Evaluation], Evidence]

MISCALIBRATED, BIASED = "miscalibrated", "biased-predictions"  # codes that gates give too
MIXED_UP = "the predictions are at fault as a whole"
ON_ALL_ROWS: set[Analysis] = set()
# A task that gives this table has each class's share shown beside its metrics.
CLASS_SHARES = DetailTable(
    "class_shares",
    {"model": pl.String, "class": pl.String, "actual": pl.Float64, "predicted": pl.Float64},
)


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """Choosing a threshold"""

    tune: str | None = option(
        "recommend the threshold that is best on this metric (default: value, given amounts)",
        metavar="METRIC",
    )
    require: Sequence[str] = option(
        'a constraint on that threshold, such as "precision>=0.9"', (), metavar="RULE", commas=True
    )


@dataclass(frozen=True, eq=False)
class Difficulty:
    """What a model's own outputs say about how hard each case is."""

    curves: Sequence[Array] = ()  # a correct model's loss rises in a line with one of these
    labels: Array | None = None  # predicted labels, each of which gets a line of its own
    stated: bool = False  # the model states its uncertainty


class Diagnostics(Ability):
    """A task's own checks, tables, sentences and sections. It overrides only what it has.

    Each `Evidence` may hold findings, detail tables, estimates and sentences for the verdict.
    """

    module = "diagnostics"
    purpose = "be diagnosed"
    linear_scale: ClassVar[str] = "outcome"  # what the weights of a linear model add to

    def caveats(self, evaluation: Evaluation) -> Evidence:
        """What must be said beside the estimates by every command, `measure` too."""
        return Evidence()

    def corrected(self, evaluation: Evaluation) -> Evaluation:
        """The evaluation that verdicts and criteria rest on, where observed values are biased."""
        return evaluation

    def verdict(
        self, evaluation: Evaluation, evidence: Evidence, usual: Verdict, comparing: bool
    ) -> Verdict:
        """The verdict of `evaluate` or of `compare`, given the `usual` one."""
        return usual

    def mix_ups(self, evaluation: Evaluation) -> Evidence:
        """Faults in the predictions as a whole. Finer checks skip a model that has an error."""
        return Evidence()

    def checks(self) -> Mapping[str, Analysis]:
        """The further checks of `evaluate` and `check`, which run in the order of their names."""
        return {}

    def describe(self, evaluation: Evaluation) -> Evidence:
        """The detail tables of `evaluate`, `compare` and `check`."""
        return Evidence()

    def compare(self, evaluation: Evaluation, pairs: Sequence[tuple[str, str]]) -> Evidence:
        """What `compare` adds about each pair of a model's name and its rival's."""
        return Evidence()

    def tune(self, evaluation: Evaluation) -> Evidence:
        """The recommended thresholds."""
        tuning = group_of(evaluation.options, Tuning)
        if tuning.tune or tuning.require:
            raise InputError("--tune and --require need a binary task with scores. Add --score.")
        return Evidence()

    def remedy(self, evaluation: Evaluation, model: Model, metric: Metric) -> str | None:
        """What to do, in a sentence, about a model that does not beat a baseline on a metric."""
        return None

    def remarks_on_lead(self, evaluation: Evaluation) -> list[str]:
        """Sentences for the verdict on a model that beats its baselines."""
        return []

    def remarks_on_treated(self, dataset: Dataset, treated: Array) -> list[str]:
        """Sentences on what the unknown outcomes of the `treated` rows may hide."""
        return []

    @classmethod
    def shown(cls, result: Result) -> Result:
        """The result with one estimate of each number, for the sections that all tasks share."""
        return result

    @classmethod
    def leading_sections(cls, result: Result) -> list["Section"]:
        """The sections that follow the main numbers."""
        return []

    @classmethod
    def sections(cls, result: Result) -> list["Section"]:
        """The sections that follow the segments and periods."""
        return []

    def predicted_value(self, rows: Rows) -> Array | None:
        """Each case's prediction as one number, on the scale of the outcome or of its codes."""
        return None

    def single_outcomes(self, dataset: Dataset) -> Iterable[Dataset]:
        """Where a case has several outcomes, the data set with each of the main ones alone."""
        return ()

    def class_score(self, model: Model, code: int) -> Array | None:
        """The score for one label of the outcome, where a model gives one for each."""
        return None

    def difficulty(self, loss: Loss, model: Model) -> Difficulty:
        """What tells a hard slice from a weak one. By default all cases are equally hard."""
        return Difficulty()

    def movement(self, new: Model, old: Model) -> Array:
        """How far each case's prediction moved between two models, from 0 to 1."""
        changed = new.prediction != old.prediction
        return changed.reshape(len(changed), -1).mean(1)

    def worst_trait(self, rows: Rows, worst: Array) -> tuple[str, Array] | None:
        """The kind of mistake that marks the `worst` cases, in words and as a mask of all cases."""
        return None

    def outcome_column(self, dataset: Dataset, index: Array) -> pl.Series | None:
        """Some cases' outcomes, as an exported or example row shows them."""
        return None if dataset.outcome is None else dataset.outcome[index]

    def output_columns(self, model: Model) -> list[pl.Series]:
        """A model's outputs, as an exported or example row shows them."""
        predicted = self.task.column("predicted", model.prediction)
        return [] if predicted is None else [predicted]


def diagnostics_of(dataset: Dataset) -> Diagnostics:
    """The task's diagnostics, or the defaults if it has none."""
    return Diagnostics.of(dataset.task) or Diagnostics(dataset.task)


def reads_all_rows(analysis: Analysis) -> Analysis:
    """Mark an analysis that holds for all rows of large data, where others see only a sample."""
    ON_ALL_ROWS.add(analysis)
    return analysis


def corrected(evaluation: Evaluation) -> Evaluation:
    """The task's `corrected` evaluation."""
    return diagnostics_of(evaluation.dataset).corrected(evaluation)


def mix_ups(evaluation: Evaluation) -> Evidence:
    """The task's `mix_ups`. Call it through `evaluation.once`."""
    return diagnostics_of(evaluation.dataset).mix_ups(evaluation)


def sound_models(evaluation: Evaluation) -> list[Model]:
    """The models with no mix-up. Finer faults in the others would only hide the cause."""
    errors = (f for f in evaluation.once(mix_ups).findings if f.severity == "error")
    mixed_up = {column for finding in errors for column in finding.columns}
    return [model for model in evaluation.dataset.models if model.name not in mixed_up]


def binned_rows(evaluation: Evaluation) -> tuple[Dataset, Design]:
    """The rows whose features were binned, without those. Call it through `evaluation.once`."""
    rows = evaluation.once(binned_features).rows
    dataset = evaluation.dataset.bare.take(rows)
    if len(dataset) < len(evaluation.dataset):  # the copies of a row were drawn together
        dataset = replace(dataset, weight=dataset.mass, count=None)
    return dataset, evaluation.design.take(rows)
