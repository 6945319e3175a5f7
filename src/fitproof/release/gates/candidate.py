"""What the gates look at."""

from dataclasses import dataclass

from fitproof.data.rules import Rule
from fitproof.engine.evaluation import Evaluation
from fitproof.io.table import Table


@dataclass(frozen=True)
class Candidate:
    """The model to be released, evaluated, with the tables that it came from and their rules."""

    evaluation: Evaluation
    table: Table
    train: Table | None
    rules: tuple[Rule, ...]
