"""From a model's raw outputs to a validated `Model`."""

from collections.abc import Mapping
from typing import Any

from fitproof.data.cells import Cells
from fitproof.data.dataset import Model
from fitproof.data.roles.layout import Outputs
from fitproof.data.task import Task
from fitproof.io.reading import Reading
from fitproof.io.table import Table


def model_from(
    name: str,
    task: Task,
    *,
    prediction: Any = None,
    score: Any = None,
    class_scores: Mapping[Any, Any] | None = None,
    threshold: float | None = None,
    like: Model | None = None,
) -> tuple[Model, list[str]]:
    """Validate and encode what a model returned, with a note of each default that was applied.

    `class_scores` maps each class to its scores: `dict(zip(estimator.classes_, matrix.T))`.
    """
    per_class = {f"{name}: {label}": values for label, values in (class_scores or {}).items()}
    outputs = Outputs(
        name,
        prediction=None if prediction is None else f"{name}: prediction",
        score=None if score is None else name,
        class_scores=tuple(per_class),
        classes=tuple(map(str, class_scores or ())),
    )
    given = {outputs.prediction: prediction, outputs.score: score}
    columns = per_class | {column: values for column, values in given.items() if column}
    cells = Cells(Table.from_columns(columns, Reading()))
    cells.remedy = "The model must predict every row."
    task.require_outputs(cells, outputs)
    return task.read_model(cells, outputs, threshold, like), cells.notes
