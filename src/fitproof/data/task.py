"""What a kind of task provides, and how a kind is found by its name or its data.

The kinds themselves are in `fitproof.tasks`. No other code asks which one it has.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from itertools import chain
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl

from fitproof.errors import InputError
from fitproof.options import flag
from fitproof.results.phrases import quoted
from fitproof.stats.metrics.declaration import Declaration, Metric, lookup
from fitproof.stats.rows import Array, Groups, Rows
from fitproof.stats.tallies import Sums, Term

if TYPE_CHECKING:
    from fitproof.data.cells import Cells
    from fitproof.data.dataset import Dataset, Model
    from fitproof.data.roles import Roles
    from fitproof.data.roles.layout import Layout, Outputs
    from fitproof.io.table import Table


@dataclass(frozen=True, eq=False)
class Input:
    """A table whose roles are known, on its way to becoming a `Dataset`."""

    cells: "Cells"
    layout: "Layout"
    options: "Roles"
    unlabelled: bool = False  # outcomes may be missing
    like: "Dataset | None" = None  # an earlier data set, on whose terms this one is read
    cases: Array | None = None  # each row's case, from 0, where the task has a `case_role`
    brief: bool = False  # only estimates are wanted, with no checks or charts

    @property
    def classifying(self) -> list[str]:
        """The options in use that only a classifier takes."""
        options = self.options
        given = [role for role in ("positive", "threshold") if getattr(options, role) is not None]
        if options.classes:
            given.append("classes")
        scored = (model for model in self.layout.models if model.scores)
        return given + ["score" if model.score else "class_scores" for model in scored]


@dataclass(frozen=True, eq=False)
class Cases:
    """What a task makes of its input. Every array has an entry for each case, of any shape."""

    target: Array  # of shape (cases, 0) where there is no truth
    models: tuple["Model", ...]
    baselines: tuple["Model", ...] = ()  # the user's
    task_baselines: tuple["Model", ...] = ()  # built-in ones that vary by case
    extra: dict[str, Array] = field(default_factory=dict)  # metrics read these as `rows.extra`
    segments: dict[str, Groups] = field(default_factory=dict)  # reported like those of --by


@dataclass(frozen=True)
class Settings:
    """The options that give some metrics a parameter."""

    beta: float = 2.0
    quantile: float = 0.5
    tweedie_power: float = 1.5
    value: Any = None
    cost: Any = None


@dataclass(frozen=True, eq=False)
class Constant:
    """A baseline with one prediction for each group, and the metrics on which it is a rival."""

    name: str
    metrics: Sequence[Metric]
    prediction: Array
    score: Array | None = None

    def rows(self, outcomes: Rows, groups: Groups) -> Rows:
        def by_row(values: Array) -> Array:
            if len(groups) == 1:  # a view, since a copy would be large
                return np.broadcast_to(values, (len(outcomes), *values.shape[1:]))
            return values[groups.codes]

        prediction = by_row(self.prediction)
        score = None if self.score is None else by_row(self.score)
        return replace(outcomes, prediction=prediction, score=score, built_in=True)


@dataclass(frozen=True, eq=False)
class Loss:
    """What each case's mistake costs. `name` is what the mean of the `values` is called."""

    name: str
    term: Term
    rows: Rows
    values: Array  # `term(rows)`
    zero_one: bool = False  # it only says whether the case's label is wrong

    @classmethod
    def of(cls, name: str, term: Term, rows: Rows, zero_one: bool = False) -> Self:
        return cls(name, term, rows, term(rows) * 1.0, zero_one)


class Task:
    """What is predicted. A kind is a frozen dataclass, whose fields are what the data settled.

    A plain `Task()` stands for numbers that are only averaged, and has no outcome.
    """

    kind: str = ""  # its name in --task and in stored results
    classes: tuple[str, ...] = ()  # the labels that a target of codes stands for
    ordered: bool = False  # whether those labels have an order
    favourable: int | None = None  # the position among them of the decision that people want

    categorical: ClassVar[bool] = False  # the target is one class code for each case
    has_positive: ClassVar[bool] = False  # of two classes, the second is the one to detect
    score_role: ClassVar[str | None] = None  # the option that gives a model's scores, if any

    takes_ranges: ClassVar[bool] = False  # its models may state --interval, --quantiles, --samples
    in_series: ClassVar[bool] = False  # its rows vary together both by --series and in time
    segments: ClassVar[tuple[str, ...]] = ()  # those of its own that a criterion may name
    has_target: ClassVar[bool] = True
    wide: ClassVar[bool] = False  # an outcome or a prediction may span columns, named as "a,b"
    roles: ClassVar[tuple[str, ...]] = ()  # options of its own that each name one column, or a key
    output_roles: ClassVar[tuple[str, ...]] = ()  # of those, what a baseline's file has its own of
    prediction_role: ClassVar[str] = "prediction"  # the option that names each model's column
    case_role: ClassVar[str | None] = None  # rows that share this role's value make one case
    cases: ClassVar[str] = "rows"  # what a sentence calls its cases

    # Recognising the data

    @classmethod
    def own_roles(cls) -> set[str]:
        return {*cls.roles, cls.prediction_role} - {"prediction"}

    @classmethod
    def claims(cls, table: "Table | None", options: "Roles") -> bool:
        """Whether the options or the columns show this task, before any role is inferred."""
        return any(getattr(options, role, None) is not None for role in cls.own_roles())

    @classmethod
    def join(cls, table: "Table", options: "Roles") -> "Table":
        """The table with its other files, where the task does not join those on --id."""
        return table

    @classmethod
    def as_columns(cls, role: str, value: Any, table: "Table | None") -> Any:
        """What was given as the target or the predictions, as names or one value for each row."""
        return value

    @classmethod
    def infer_roles(cls, cells: "Cells", layout: "Layout") -> None:
        """Add to the layout of claimed data, with a note, before the usual roles are inferred."""

    @classmethod
    def recognises(cls, data: Input) -> bool:
        """Whether the values show this task, in data that no task claimed."""
        return False

    @classmethod
    def settle(cls, data: Input) -> "Task":
        """Check the first data set of a run, and fix the task's fields by it."""
        if refused := [option for option in data.classifying if option != cls.score_role]:
            raise InputError(
                f"{flag(refused[0])} does not apply to --task {cls.kind}. Leave it out; "
                f"predicted numbers go in {flag(cls.prediction_role)}."
            )
        task = cls()
        task.require(data)
        if not data.options.task:
            data.cells.notes.append(f"The task is {cls.kind}.")
        return task

    @property
    def is_rowwise(self) -> bool:
        """Whether a row can be encoded without the others, so that data may come in batches."""
        return self.case_role is None

    @property
    def reads_history(self) -> bool:
        """Whether --train is what came before each case, and not rows that a model was fit on."""
        return False

    # Encoding it. By default, outcomes and predictions are one number a row.

    def require(self, data: Input) -> None:
        """Refuse, or leave out, the rows that lack something. None may be left out later."""
        if self.has_target:
            self.require_outcomes(data)
        for outputs in data.layout.models + data.layout.baselines:
            self.require_outputs(data.cells, outputs)

    def require_outcomes(self, data: Input) -> None:
        data.cells.require_numbers(data.layout.roles["target"], gaps=data.unlabelled)

    def require_outputs(self, cells: "Cells", outputs: "Outputs") -> None:
        for column in outputs.columns:
            cells.require_numbers(column)

    def read_outcomes(self, cells: "Cells", column: str) -> Array:
        return cells.numbers(column)

    def read_model(
        self,
        cells: "Cells",
        outputs: "Outputs",
        threshold: float | None = None,
        like: "Model | None" = None,
        beside: "Model | None" = None,
    ) -> "Model":
        """One model's outputs, on the same terms as its earlier ones (`like`) and as the first
        candidate's (`beside`)."""
        from fitproof.data.dataset import Model  # which imports this module

        if outputs.scores and self.score_role is None:
            name = quoted(outputs.name)
            raise InputError(f"{name} gives scores that do not fit a {self.kind} task.")
        return Model(outputs.name, cells.numbers(outputs.columns[-1]))

    def encode(self, data: Input) -> Cases:
        """The cases, which by default are the rows. A task with a `case_role` reduces these."""
        cells, layout, like = data.cells, data.layout, data.like
        if self.has_target:
            target = self.read_outcomes(cells, layout.roles["target"])
        else:
            target = np.empty((len(cells), 0))
        earlier = {model.name: model for model in like.models + like.baselines} if like else {}
        models: list[Model] = []
        for outputs in layout.models + layout.baselines:
            first, before = next(iter(models), None), earlier.get(outputs.name)
            models.append(self.read_model(cells, outputs, data.options.threshold, before, first))
        candidates = len(layout.models)
        return Cases(target, tuple(models[:candidates]), tuple(models[candidates:]))

    # The outcome

    def continues(self, kind: str, classes: Sequence[str]) -> bool:
        """Whether this task predicts the same outcome as a stored run of that kind did."""
        return isinstance(self, task_named(kind)) and self.classes == tuple(classes)

    def column(self, name: str, values: Array) -> pl.Series | None:
        """Outcomes or predictions as an Enum or Float64 column, with nulls for unknown ones.

        It is None where a case has no single outcome.
        """
        return None

    def known(self, target: Array) -> Array:
        """Which cases have an outcome."""
        return ~np.asarray(np.isnan(target).any(axis=tuple(range(1, target.ndim))))

    def rows(
        self,
        target: Array,
        prediction: Array,
        score: Array | None = None,
        weight: Array | None = None,
    ) -> Rows:
        """These arrays as the tallies read them."""
        return Rows(
            target, prediction, score, weight, classes=self.classes, has_positive=self.has_positive
        )

    # Scoring

    def metrics(self, settings: Settings) -> Sequence[Declaration]:
        """The metrics that apply."""
        return ()

    def metric(self, name: str, settings: Settings | None = None) -> Metric | None:
        return lookup(self.metrics(settings or Settings()), name)

    def adopt(self, metric: Metric) -> Metric:
        """A user's own metric, as one of the cases."""
        return metric

    @property
    def primary(self) -> tuple[str, ...]:
        """The metrics to lead with, best first. Without any, the first default metric leads."""
        return ()

    @property
    def why_primary(self) -> str:
        """Completes "The primary metric is ..., since", where the data decided that."""
        return ""

    @property
    def headline(self) -> tuple[str, ...]:
        """The few metrics that a terminal has room for, in order. Without any, it shows all."""
        return ()

    @property
    def parity(self) -> tuple[str, ...]:
        """The metrics on which protected groups are compared, the chief one first. Without any,
        that is the primary metric."""
        return ()

    @property
    def won_by_constants(self) -> tuple[str, ...]:
        """The metrics on which a constant wins on this data, so that losing to one is no fault."""
        return ()

    def instead_of(self, metric: Metric) -> str:
        """What to do about a metric that belongs to another kind of task."""
        return "Choose another metric, or correct --task."

    def notes(self, dataset: "Dataset", metrics: Sequence[Metric]) -> list[str]:
        """What a reader of these metrics on this data should be told."""
        return []

    def constants(self, rows: Rows, groups: Groups, metrics: Sequence[Metric]) -> list[Constant]:
        """The baselines that need no model, fitted within each group."""
        return []

    def losses(self, rows: Rows, model: "Model", metric: Metric) -> Iterator[Loss]:
        """Losses that go with a metric, best first. The first that is finite and not negative
        gives slices, worst cases and dependence."""
        if isinstance(metric.tally, Sums):
            term = metric.tally.terms[0]
            if metric.direction == "lower":
                yield Loss.of(metric.loss_name or metric.title, term, rows)
            elif metric.proportion:
                yield Loss.of("miss rate", lambda rows: 1 - term(rows), rows)

    def errors(self, target: Array, model: "Model") -> tuple[Array | None, Array] | None:
        """Each case's signed error, if it has one, and its size: what dependence in time is
        measured on. Where this is None, the primary metric's loss stands in."""
        return None


def task_named(kind: str) -> type[Task]:
    """The kind of task with this name."""
    if kind not in (kinds := _listed()):
        raise InputError(f"--task cannot be {kind!r}. Choose from: {', '.join(kinds)}.")
    return resolve_name(kinds[kind])


def every_kind() -> Iterator[type[Task]]:
    return map(task_named, kind_names())


def claimant(table: "Table | None", roles: "Roles") -> type[Task] | None:
    """The kind of task that --task names or that claims the data. No other's role may be given."""
    kind = roles.kind or next((each for each in every_kind() if each.claims(table, roles)), None)
    foreign = set().union(*(each.own_roles() for each in every_kind())) - (kind or Task).own_roles()
    for role in sorted(foreign):
        if kind and getattr(roles, role, None) is not None:
            raise InputError(f"{flag(role)} does not apply to --task {kind.kind}. Leave it out.")
    return kind


def kind_names() -> list[str]:
    return list(_listed())


def _listed() -> dict[str, str]:
    """The one place where a lower layer reaches up to `tasks`."""
    return import_module("fitproof.tasks").KINDS


def describe_metric(name: str, kind: str | None = None) -> Metric | None:
    """What a name in a stored result means in its `kind` of task, or else in the first that has it.

    A user's own metric has no description.
    """
    preferred = [task_named(kind)] if kind else []
    metrics = (task().metric(name) for task in chain(preferred, every_kind()))
    return next(filter(None, metrics), None)


def metric_title(name: str) -> str:
    """How a metric is called in a report."""
    metric = describe_metric(name)
    return metric.title if metric else name
