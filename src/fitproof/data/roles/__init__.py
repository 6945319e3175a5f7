"""The options that say what each column is for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeAlias

from fitproof.data.task import Task, kind_names, task_named
from fitproof.io.reading import Reading
from fitproof.io.table import Table
from fitproof.options import (
    Column,
    Given,
    Label,
    ModelSource,
    Names,
    Option,
    Source,
    names_columns,
    option,
)

Length: TypeAlias = Literal["hour", "day", "week", "month", "quarter", "year"]  # of a period


def named_unit(unit: Any) -> Any:
    """What --unit names, which is nothing if it says that the rows are independent."""
    return None if isinstance(unit, str) and unit.lower() == "none" else unit


@dataclass(frozen=True, kw_only=True)
class Roles(Reading):
    """Column roles"""

    target: Given[Column] = option("the outcome", metavar="COLUMN")
    prediction: Given[Column] = option(
        "a predicted label or number; repeat for several models", metavar="COLUMN", repeat=True
    )
    score: Given[Column] = option(
        "the positive class's probability or ranking score; repeat for several models",
        metavar="COLUMN",
        repeat=True,
    )
    class_scores: Given[Column] = option(
        "one column per class, matched by name, or a pattern such as 'p_*'; repeat for several "
        "models",
        metavar="A,B,C",
        repeat=True,
    )
    baseline: Given[Column | Source | ModelSource] = option(
        "predictions to beat: a column, a file joined on --id, or a model", metavar="COLUMN|FILE"
    )
    id: Given[Column] = option("a row's key: a column, or several as in shop,day", metavar="COLUMN")
    weight: Given[Column] = option("a sampling or importance weight", metavar="COLUMN")
    count: Given[Column] = option("how many identical rows this one stands for", metavar="COLUMN")
    unit: Given[Column] = option(
        "what rows are correlated within: a user, a patient, a day; or none (default: inferred)",
        metavar="COLUMN",
    )
    time: Given[Column] = option("a timestamp", metavar="COLUMN")
    every: Length | None = option("cut --time into periods")
    period: Given[Column] = option("ready-made periods", metavar="COLUMN")
    series: Given[Column] = option(
        "the series that each forecast belongs to (default: --unit)", metavar="COLUMN"
    )
    by: Given[Column] = option("segments to report; repeatable", metavar="COLUMN", repeat=True)
    text: Given[Column] = option(
        "free text, to analyse by its words, length and script; repeatable",
        metavar="COLUMN",
        repeat=True,
    )
    embedding: Given[Column] = option(
        "lists of numbers, or a pattern such as 'emb_*', to analyse by region; repeatable",
        metavar="COLUMN",
        repeat=True,
    )
    features: Names = option(
        "the model's inputs (default: every column without a role)", (), metavar="A,B", commas=True
    )
    ignore: Names = option("columns to leave alone", (), metavar="A,B", commas=True)
    task: str | None = option(
        "what is predicted (default: inferred)", metavar="|".join(kind_names())
    )
    positive: Given[Label] = option("the positive class of a binary task", metavar="CLASS")
    classes: Option[Collection[Label], Sequence[Any]] = option(
        "the classes, lowest first, if they have an order", (), metavar="A,B,C", commas=True
    )
    threshold: float | None = option("the score from which a row is called positive (default: 0.5)")
    unseal: bool = option("read rows that `split` sealed; the opening is recorded", False)
    drop_missing: bool = option("leave out, and count, rows with an empty cell in a role", False)

    @property
    def kind(self) -> type[Task] | None:
        """The kind of task that --task names."""
        return task_named(self.task) if self.task else None

    @property
    def named_unit(self) -> Any:
        return named_unit(self.unit)

    @property
    def needs_time(self) -> bool:
        """Whether a result rests on the time, so that no guess may stand in for it."""
        return bool(self.every or getattr(self, "horizon", None))

    @property
    def allows_classes(self) -> bool:
        """Whether --task leaves it open that the outcome is a class."""
        return self.kind is None or self.kind.categorical

    @property
    def allows_score(self) -> bool:
        """Whether --task leaves it open that a model gives one score for each row."""
        return self.kind is None or self.kind.score_role == "score"

    def reserved(self, table: Table) -> list[str]:
        """The columns that are neither inferred as a role nor features. Other groups add theirs."""
        return [table.find(name, "--ignore") for name in self.ignore]


COLUMN_ROLES = [role.name for role in fields(Roles) if names_columns(role)]
