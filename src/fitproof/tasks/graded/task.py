"""The task: how grades are read, and what is measured of them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset, Model
from fitproof.data.roles import Roles
from fitproof.data.roles.binding import key_name
from fitproof.data.roles.layout import Layout, Outputs
from fitproof.data.task import Cases, Input, Settings, Task
from fitproof.errors import CellError, InputError
from fitproof.io.table import Table, label_key
from fitproof.options import flag, group_of, mention
from fitproof.results.phrases import counted, quoted, some
from fitproof.stats.metrics.declaration import Declaration, Metric
from fitproof.stats.rows import Array
from fitproof.tasks.graded import long_tables
from fitproof.tasks.graded.metrics import QUESTION, mean_grade, pass_at_k
from fitproof.tasks.graded.options import Grading

HUMAN, UNGRADED = "human", "ungraded"
_TELLING = 10  # so many grades show their scale
_INSPECT_MARKS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}  # correct, partial, incorrect, no answer


@dataclass(frozen=True)
class Graded(Task):
    kind: str = "graded"
    better: Literal["higher", "lower"] = "higher"
    pass_mark: float | None = None
    missing_grade: float | None = None
    positive: str | None = None  # of two words, the one that counts as 1
    passes: bool = False  # every grade is 0 or 1
    long_grade: str | None = None  # the column of grades in a long table

    has_target = False
    prediction_role = "grade"
    roles = ("system", QUESTION, HUMAN)
    output_roles = (HUMAN,)

    @classmethod
    def claims(cls, table: Table | None, options: Roles) -> bool:
        names = [each.name for each in fields(Grading)] if isinstance(options, Grading) else []
        given = [name for name in names if getattr(options, name) is not None]
        if given and "grade" not in given:
            raise InputError(
                f"{flag(given[0])} is for graded outputs. Add --grade, or leave it out."
            )
        return bool(given)

    @classmethod
    def join(cls, table: Table, options: Roles) -> Table:
        grading = group_of(options, Grading)
        if getattr(options, "labels", None) is not None:
            raise InputError("Grades have no outcome for --labels. People's grades go in --human.")
        if isinstance(grading.human, list | tuple):
            for name in grading.human:
                if isinstance(name, str):
                    table.find(name, "--human")
        return table if grading.system is None else long_tables.widened(table, options)

    @classmethod
    def infer_roles(cls, cells: Cells, layout: Layout) -> None:
        """Samples of one question are not independent, whatever else they share."""
        roles, table = layout.roles, cells.table
        if QUESTION in roles:
            roles.setdefault("unit", roles[QUESTION])
        if "system" in roles:
            long_tables.assign_systems(table, layout)
        if "id" in roles:
            key = [roles[role] for role in ("id", "system") if role in roles]
            if table.keys(",".join(key)).drop_nulls().is_duplicated().any():
                roles.setdefault("unit", roles["id"])

    @classmethod
    def settle(cls, data: Input) -> "Graded":
        options, cells, layout = group_of(data.options, Grading), data.cells, data.layout
        refused = [option for option in data.classifying if option != "positive"]
        if refused := refused if data.options.prediction is None else ["prediction"]:
            raise InputError(
                f"{flag(refused[0])} does not apply to --task graded. Leave it out; grades go in "
                "--grade, and the grade that passes in --pass-mark."
            )
        task = cls(
            better=options.better or "higher",
            pass_mark=options.pass_mark,
            missing_grade=options.missing_grade,
            positive=None if data.options.positive is None else str(data.options.positive),
            long_grade=None if options.system is None else key_name(options.grade),
        )
        task.require(data)
        if data.options.unit is None and "unit" in layout.roles:
            cells.notes.append(
                f"Inferred {mention('unit', layout.roles['unit'])}: its rows are samples of one "
                "question. If questions share a source, name that instead."
            )
        graded = (task.read_model(cells, each) for each in layout.models + layout.baselines)
        return replace(task, passes=all(np.isin(m.prediction, (0, 1)).all() for m in graded))

    @property
    def is_rowwise(self) -> bool:
        return self.long_grade is None

    def require(self, data: Input) -> None:
        if "system" in data.layout.roles:
            long_tables.keep_one_row_a_sample(data.cells, data.layout)
        super().require(data)
        if question := data.layout.roles.get(QUESTION):
            empty = data.cells.table.keys(question).is_null().to_numpy()
            data.cells.require(question, data.cells.of(empty))

    def require_outputs(self, cells: Cells, outputs: Outputs) -> None:
        """A system is never scored on fewer questions than another, nor quietly on fewer."""
        name, grades = quoted(outputs.name), self._grades(cells, outputs.columns[-1])
        if self.passes and self.pass_mark is None and (odd := np.abs(grades - 0.5) > 0.5).any():
            raise CellError(
                f"{name} has the grade {grades[odd][0]:g} at {cells.where(odd)}, where earlier "
                "grades were 0 or 1. Grade all rows on one scale."
            )
        if not (empty := np.isnan(grades)).any():
            return
        if self.missing_grade is not None:
            cells.notes.append(
                f"Rows that {name} has no grade for count as {self.missing_grade:g}."
            )
        elif cells.drop_missing:
            cells.leave_out(empty, UNGRADED, f"that {name} has no grade for")
        else:
            raise CellError(
                f"{name} has no grade for {empty.sum():,} of {counted(len(empty), 'row')} (first "
                f"at {cells.where(empty)}). If it skipped or crashed on them, count them as "
                "failed, as with --missing-grade 0. Or pass --drop-missing to leave them out for "
                "every system."
            )

    def read_model(
        self,
        cells: Cells,
        outputs: Outputs,
        threshold: float | None = None,
        like: Model | None = None,
        beside: Model | None = None,
    ) -> Model:
        grades = self._grades(cells, outputs.columns[-1])
        if self.missing_grade is not None:
            grades = np.where(np.isnan(grades), self.missing_grade, grades)
        return Model(outputs.name, self._marked(grades, self.pass_mark))

    def encode(self, data: Input) -> Cases:
        """People's grades belong to each model, or to the cases if several judges share them."""
        cases, cells, roles = super().encode(data), data.cells, data.layout.roles
        extra = {}
        if question := roles.get(QUESTION) or roles.get("unit"):
            extra[QUESTION] = cells.of(cells.table.hashes(question).fill_null(0).to_numpy())
        humans = [self._peoples(data, column) for column in _human_columns(data)]
        if not humans and data.like is not None and HUMAN in data.like.columns:
            humans = [np.full(len(cells), np.nan)] * len(data.like.models)
        if len(humans) != len(cases.models + cases.baselines):
            return replace(cases, extra=extra | ({HUMAN: humans[0]} if humans else {}))
        pairs = zip(cases.models + cases.baselines, humans, strict=True)
        models = tuple(replace(model, extra={HUMAN: grades}) for model, grades in pairs)
        candidates = len(cases.models)
        return Cases(cases.target, models[:candidates], models[candidates:], extra=extra)

    def metrics(self, settings: Settings) -> Sequence[Declaration]:
        direction = self.better if self.pass_mark is None else "higher"
        return [mean_grade(direction, self.passes), pass_at_k(direction)]

    def instead_of(self, metric: Metric) -> str:
        return "Grades have no target: choose mean or pass@k."

    def notes(self, dataset: Dataset, metrics: Sequence[Metric]) -> list[str]:
        notes = [f"{self.better.capitalize()} grades are better ({mention('better')})."]
        if self.pass_mark is not None:
            notes = [f"A grade of {self.pass_mark:g} or {self.better} passes, and counts as 1."]
        if HUMAN in dataset.columns:
            notes.append("pass@k, slices and charts use the judge's own grades.")
        return notes

    def _peoples(self, data: Input, column: str) -> Array:
        """True and false, or two words, lie on either side of any pass mark."""
        cells, grades = data.cells, self._grades(data.cells, column)
        zero_or_one = set(given := grades[~np.isnan(grades)]) <= {0, 1}
        if zero_or_one and self.pass_mark is not None and cells.table.kind(column) != "number":
            return self._marked(grades, 0.5)
        if zero_or_one and len(given) >= _TELLING and data.like is None:
            judged = self._grades(cells, data.layout.models[0].columns[-1])
            if (judged > 1).mean() > 0.5:
                raise InputError(
                    f"{quoted(column)} holds only 0 and 1, but most of the judge's grades are "
                    "higher. Put both on one scale. Or give people's as true and false, and the "
                    "judge's grade that passes in --pass-mark."
                )
        return self._marked(grades, self.pass_mark)

    def _marked(self, grades: Array, mark: float | None) -> Array:
        if mark is None:
            return grades
        passed = grades >= mark if self.better == "higher" else grades <= mark
        return np.where(np.isnan(grades), np.nan, passed)

    def _grades(self, cells: Cells, column: str) -> Array:
        """Numbers, true and false, two words or Inspect's letters, with NaN for no grade."""
        is_text = cells.table.kind(column) == "text" and not cells.has_stray_words(column)
        if not is_text and (self.positive is None or self.pass_mark is not None):
            cells.require_numbers(column, gaps=True)
            return cells.decimals(column)
        marks = cells.labels(column)
        if self.positive is None and set(marks.labels) <= _INSPECT_MARKS.keys():
            cells.notes.append("Grades are read as Inspect's: C is 1, P is 0.5, and I and N are 0.")
            return np.array([*map(_INSPECT_MARKS.get, marks.labels), np.nan])[marks.codes]
        ones = [label_key(label) == label_key(self.positive or "") for label in marks.labels]
        if self.positive is None or ones.count(False) > 1:
            raise InputError(
                f"Column {quoted(column)} holds {some(marks.labels)}. Give grades as numbers, or "
                "as two words with the one that counts as 1 in --positive."
            )
        return np.array([*ones, np.nan])[marks.codes]


def _human_columns(data: Input) -> list[str]:
    """One column for each model and baseline, or one that several judges share."""
    layout = data.layout
    graded = layout.models + layout.baselines
    if (human := layout.roles.get(HUMAN)) is None or not graded:
        return []
    if "system" in layout.roles:
        columns = [long_tables.system_column(human, each.name) for each in graded]
    else:
        columns = data.cells.table.key_columns(human) or [human]
        joined = (f"{human} in {each.name}" for each in layout.baselines)
        columns = [*columns, *filter(data.cells.table.has, joined)]
    shared = len(columns) == 1 and not layout.baselines
    if not (shared or len(columns) == len(graded)) or not all(map(data.cells.table.has, columns)):
        raise InputError(
            f"--human does not match the {counted(len(graded), 'system')}. Repeat it with a column "
            "for each, in the order of --grade and then --baseline. A baseline's file needs "
            "people's grades of its own, under the same name."
        )
    return columns
