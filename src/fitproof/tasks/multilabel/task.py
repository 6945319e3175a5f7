"""The multilabel task."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset, Model
from fitproof.data.labels import coder, distinct
from fitproof.data.roles import Roles, inference
from fitproof.data.roles.binding import frame_columns
from fitproof.data.roles.layout import Layout, Outputs
from fitproof.data.roles.naming import TARGETS, plain, shared_name
from fitproof.data.task import Constant, Input, Loss, Settings, Task
from fitproof.errors import CellError, InputError
from fitproof.io.parsing.labels import in_natural_order
from fitproof.io.table import Table
from fitproof.options import mention
from fitproof.results.phrases import counted, quoted, some
from fitproof.stats.metrics.declaration import Declaration, Metric
from fitproof.stats.rows import Array, Groups, Rows
from fitproof.tasks.classification.outputs import decided, on_scale
from fitproof.tasks.multilabel import reading
from fitproof.tasks.multilabel.metrics import constants, declarations, squared_miss, wrong_labels


@dataclass(frozen=True)
class Multilabel(Task):
    """Outcomes, predictions and scores have shape (rows, classes). An unknown outcome is all -1."""

    kind: str = "multilabel"
    classes: tuple[str, ...] = ()
    separator: str = "|"  # between the labels in a text
    blank_is_none: bool = False  # an empty outcome in a text file means a row without labels

    score_role = "class_scores"
    wide = True
    primary = ("f1_micro", "average_precision_micro")
    headline = (
        *("f1_micro", "f1_macro", "precision_micro", "recall_micro", "subset_accuracy"),
        *("average_precision_micro", "average_precision_macro", "roc_auc_macro"),
    )

    @classmethod
    def claims(cls, table: Table | None, options: Roles) -> bool:
        """An outcome of lists, or of several columns."""
        target: Any = table.roles.get("target", options.target) if table else options.target
        if _are_names(target, table):
            target = ",".join(target)
        if not (table and isinstance(target, str | None)):
            shape: tuple[int, ...] = getattr(target, "shape", ())
            several = len(frame_columns(target) or ()) > 1 or (len(shape) == 2 and shape[-1] > 1)
            listed = isinstance(target, pl.Series) and target.dtype.is_nested()
            return several or listed or (len(shape) < 2 and reading.holds_lists(target))
        if target is not None and table.key_columns(",".join(table.matching(target))):
            return True
        named = [target] if target else [c for c in table.columns if plain(c) in TARGETS]
        firsts = (table.head(1).raw(table.find(c, "--target")) for c in named if table.has(c))
        return any(cell.dtype.is_nested() or str(cell[0])[:2] in ("['", '["') for cell in firsts)

    @classmethod
    def as_columns(cls, role: str, value: Any, table: Table | None) -> Any:
        several = role == "prediction"
        if several and isinstance(value, Mapping):
            return {name: reading.as_one_column(each, table) for name, each in value.items()}
        first = value[0] if isinstance(value, list | tuple) and value else None
        if _are_names(value, table):
            names = [reading.as_one_column(name, table) for name in value]
            return names if several else ",".join(names)
        if several and (getattr(first, "ndim", 1) == 2 or reading.holds_lists(first)):
            return [reading.as_one_column(each, table) for each in value]
        return reading.as_one_column(value, table)

    @classmethod
    def infer_roles(cls, cells: Cells, layout: Layout) -> None:
        """Columns that come one for each label are a model's scores, or else no features."""
        table = cells.table
        if "target" not in layout.roles:
            inference.infer_target(cells, layout)
        if "target" not in layout.roles:
            return
        target = layout.roles["target"]
        for name in (target, *layout.outputs):
            layout.ignore += tuple(table.key_columns(name))
        layout.models = tuple(
            replace(model, name=shared_name(table.key_columns(model.name)) or model.name)
            for model in layout.models
        )
        labels = reading.read_marks(table, target, _separator(table, [target])).labels(())
        sets = list(_column_sets(layout.free(table.columns), labels))
        scored = [columns for columns in sets if any(map(cells.has_fractions, columns))]
        if not layout.models and len(scored) == 1:
            sets.remove(columns := scored[0])
            name = shared_name(columns) or "model"
            layout.models = (Outputs(name, None, None, columns, columns),)
            cells.notes.append(f"The class scores are {some(columns)}.")
        for columns in sets:
            layout.ignore += columns
            cells.notes.append(f"Left {some(columns)} out of the features: one for each label.")

    @classmethod
    def settle(cls, data: Input) -> Task:
        cells, layout, table = data.cells, data.layout, data.cells.table
        everyone, target = layout.models + layout.baselines, layout.roles["target"]
        if data.options.positive is not None or any(model.score for model in everyone):
            raise InputError(
                "--positive and --score are for a binary task. Give each label's score with "
                "--class-scores."
            )
        listed = [target, *(model.prediction for model in everyone if model.prediction)]
        separator, given = _separator(table, listed), [*map(str, data.options.classes)]
        labels = given
        for column in () if given else listed:
            marks = reading.read_marks(table, column, separator)
            labels = distinct([*labels, *marks.labels(labels)])
        for model in () if given else (model for model in everyone if model.classes):
            labels = distinct([*labels, *reading.column_labels(model.classes, labels)])
        if len(labels) < 2:
            raise InputError(
                f"{quoted(target)} holds {counted(len(labels), 'label')}, and a multilabel task "
                "needs two. Separate them with |, or name them all with --classes."
            )
        blank = _blank(table, target).any() and not (data.unlabelled or cells.drop_missing)
        task = cls(
            classes=tuple(distinct(given) or in_natural_order(labels)),
            separator=separator,
            blank_is_none=bool(blank),
        )
        task.require(data)
        cells.notes.append(f"The task is multilabel, with the labels {some(task.classes)}.")
        if blank:
            cells.notes.append(
                f"An empty {quoted(target)} is a row without labels. If it is unknown, add "
                f"{mention('drop_missing')}."
            )
        return task

    def require_outcomes(self, data: Input) -> None:
        cells, target = data.cells, data.layout.roles["target"]
        if target in data.layout.outputs:
            raise InputError(
                f"{quoted(target)} is both the outcome and a prediction. Name another."
            )
        if not data.unlabelled:
            cells.require(target, self._unknown(cells, target))
        if data.like and not (data.unlabelled or data.layout.models):  # training data
            marks = reading.read_marks(cells.table, target, self.separator)
            new = cells.of(marks.matrix[self._codes(marks) < 0].sum(0) > 0)
            cells.leave_out(new, "new_label", f"with a label that {data.like.name} lacks")

    def require_outputs(self, cells: Cells, outputs: Outputs) -> None:
        if column := outputs.prediction:
            unknown = reading.read_marks(cells.table, column, self.separator).unknown
            cells.require(column, cells.of(unknown & ~_blank(cells.table, column)))
        for column in outputs.scores:
            cells.require_numbers(column)

    def read_outcomes(self, cells: Cells, column: str) -> Array:
        target = self._matrix(cells, column)
        target[self._unknown(cells, column)] = -1
        return target

    def read_model(
        self,
        cells: Cells,
        outputs: Outputs,
        threshold: float | None = None,
        like: Model | None = None,
        beside: Model | None = None,
    ) -> Model:
        name, labels = outputs.name, None
        if outputs.prediction:
            labels = self._matrix(cells, outputs.prediction)
            if not outputs.scores:
                return Model(name, labels)
        score, probabilistic = on_scale(cells, outputs, self._scores(cells, outputs), like)
        if labels is not None:
            return Model(name, labels, score, probabilistic)
        return decided(cells, outputs, score, probabilistic, threshold, like, beside)

    def known(self, target: Array) -> Array:
        return target[:, 0] >= 0

    def metrics(self, settings: Settings) -> list[Declaration]:
        return declarations(settings.beta)

    def instead_of(self, metric: Metric) -> str:
        if self.metric(f"{metric.name}_micro"):
            return f"Name an average, such as {metric.name}_micro or {metric.name}_macro."
        return "Choose one such as f1_micro, subset_accuracy or hamming_loss."

    def notes(self, dataset: Dataset, metrics: Sequence[Metric]) -> list[str]:
        absent = [self.classes[at] for at in np.flatnonzero(dataset.target.max(0) < 1)]
        if not absent or dataset.whole:
            return []
        return [f"No row has the label {some(absent, 'or')}, so nothing shows that it is found."]

    def constants(self, rows: Rows, groups: Groups, metrics: Sequence[Metric]) -> list[Constant]:
        return constants(rows, groups, metrics)

    def losses(self, rows: Rows, model: Model, metric: Metric) -> Iterator[Loss]:
        if metric.direction == "lower":
            yield from super().losses(rows, model, metric)
        if model.probabilistic and metric.needs != "prediction":
            yield Loss.of("Brier score", squared_miss, rows)
        yield Loss.of("number of wrong labels", wrong_labels, rows)

    def _unknown(self, cells: Cells, column: str) -> Array:
        """A column without any outcome is unknown throughout, whatever a blank means."""
        unknown = reading.read_marks(cells.table, column, self.separator).unknown
        if self.blank_is_none and not unknown.all():
            unknown = unknown & ~_blank(cells.table, column)
        return cells.of(unknown)

    def _codes(self, marks: reading.Marks) -> Array:
        return np.array([*map(coder(self.classes), marks.labels(self.classes))], int)

    def _matrix(self, cells: Cells, column: str) -> Array:
        """The column's labels in the order of the classes, with each class's rows adjacent."""
        marks = reading.read_marks(cells.table, column, self.separator)
        labels, codes = marks.labels(self.classes), self._codes(marks)
        matrix = np.zeros((len(self.classes), len(cells)), np.int8)
        for label, code, marked in zip(labels, codes, map(cells.of, marks.matrix), strict=True):
            if code >= 0:
                matrix[code] |= marked
            elif marked.any():
                raise CellError(
                    f"Column {quoted(column)} has the label {quoted(label)} at "
                    f"{cells.where(marked)}, but the labels are {some(self.classes)}. Correct it, "
                    "or name them all with --classes."
                )
        if marks.are_columns or marks.names is None:
            self._require_each(column, codes)
        return matrix.T

    def _scores(self, cells: Cells, outputs: Outputs) -> Array:
        labels = reading.column_labels(outputs.classes, self.classes)
        self._require_each(outputs.name, codes := [*map(coder(self.classes), labels)])
        return np.stack([cells.decimals(outputs.class_scores[at]) for at in np.argsort(codes)]).T

    def _require_each(self, name: str, codes: Any) -> None:
        if sorted(codes) != list(range(len(self.classes))):
            lacking = [label for code, label in enumerate(self.classes) if code not in codes]
            fault = f"none for {some(lacking, 'or')}" if lacking else "some for other labels"
            raise InputError(
                f"{quoted(name)} needs one column for each label, and has {fault}. Name the "
                "columns for their labels, or give the order of unnamed ones with --classes."
            )


def _are_names(value: Any, table: Table | None) -> bool:
    """Whether a value is a list of columns or patterns, and not of cells."""
    if table is None or not (isinstance(value, list | tuple) and value):
        return False
    return all(isinstance(name, str) and table.has(table.matching(name)[0]) for name in value)


def _separator(table: Table, columns: Sequence[str]) -> str:
    texts = [text for column in columns if (text := reading.text_of(table, column)) is not None]
    used = (s for s in "|;," if any(text.str.contains(s, literal=True).any() for text in texts))
    return next(used, "|")


def _blank(table: Table, column: str) -> Array:
    """The empty cells of a text file, where no labels and unknown ones look alike."""
    text = reading.text_of(table, column)
    if text is None or not table.is_untyped(column):
        return np.zeros(len(table), bool)
    return text.is_null().to_numpy()


def _column_sets(columns: Sequence[str], labels: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Sets of columns whose names differ only in the label that each holds."""
    for first, name in product(labels[:1], columns):
        before, _, after = name.rpartition(first)
        named = tuple(sorted(before + label + after for label in labels))
        if first in name and len(named) > 1 and set(named) <= set(columns):
            yield named
