"""The ability of a task to have its metrics estimated without labels."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from fitproof.data.dataset import Model
from fitproof.data.task import Ability
from fitproof.stats.rows import Array, Rows
from fitproof.unlabelled.expectation import Inputs
from fitproof.unlabelled.forecast import Estimator
from fitproof.unlabelled.learner import Recipe


class Estimation(Ability, ABC):
    """A task without it is monitored only where labels have arrived."""

    module = "estimation"
    purpose = "be estimated without labels"
    stored_as: ClassVar[Any]  # the tagged `msgspec.Struct` that `fit` returns

    @abstractmethod
    def check_method(self, method: str, model: Model) -> None:
        """Raise an `InputError` if that --method does not suit this task and model."""

    @abstractmethod
    def fit(
        self, sample: Inputs, folds: Array, model: Model, recipe: Recipe
    ) -> tuple[Estimator, Array]:
        """A model of the outcome, and its cross-validated prediction for each row."""

    @abstractmethod
    def loss(self, rows: Rows) -> Array:
        """Each row's error, by which segments are found for reweighting."""
