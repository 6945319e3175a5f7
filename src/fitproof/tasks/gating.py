"""What `init` and `check` may ask of a task. The defaults serve a task that says nothing."""

from typing import Any

from fitproof.data.ability import Ability
from fitproof.data.dataset import Dataset, Model
from fitproof.data.task import Task
from fitproof.errors import InputError
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array


class Gating(Ability):
    """A task's own settings, examples and metrics for a release."""

    module = "gating"
    purpose = "be gated"

    first_fail_on: tuple[str, ...] = ()  # findings that stop a model while there is no benchmark
    same_cases = False  # a case that a run lacks may be one that the model failed on
    parts: str | None = None  # the model's array that counts what each case is judged against
    instead_of_classes = "Name a column other than the outcome."

    @staticmethod
    def or_default(task: Task) -> "Gating":
        return Gating.of(task) or Gating(task)

    def pinned_settings(self) -> dict[str, Any]:
        """The options that `init` writes down, so that later data is read as this data was."""
        return {}

    def example_settings(self) -> dict[str, Any]:
        """Values of `metric`, `criteria` and `cost` for the comments of a new fitproof.toml."""
        primary = self.task.primary[:1]
        return {"metric": list(primary), "criteria": [f"{name} >= 0.5" for name in primary]}

    def agreement_metric(self, model: Model) -> str | None:
        """A metric that falls to chance on the wrong cases' outcomes. None is the primary one."""
        return None

    def case_keys(self, dataset: Dataset) -> Array | None:
        """A uint64 that tells each case from the others, in any order of rows, without an id."""
        return None

    def case_groups(self, dataset: Dataset) -> dict[str, Array]:
        """Each case's place in groups that no later run may lose, by their plural name."""
        return {}

    def further_guards(self, dataset: Dataset) -> list[Metric]:
        """Guards that depend on the data and that reports do not list, such as one label's F1."""
        return []

    def class_average(self, metric: str) -> str:
        """The name of the average whose estimates include this metric for each class."""
        raise InputError(
            f"--criteria: {metric} has no value for one class of a {self.task.kind} task. "
            f"{self.instead_of_classes}"
        )
