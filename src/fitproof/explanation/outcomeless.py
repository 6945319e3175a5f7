"""Explaining a model on rows that have no outcomes."""

from dataclasses import replace

import numpy as np

from fitproof.data.cells import Cells
from fitproof.data.load import load
from fitproof.data.roles.binding import bind
from fitproof.data.roles.inference import infer_target
from fitproof.data.roles.naming import numbered
from fitproof.io.table import Table
from fitproof.models.running import Running


def lacks_outcomes(table: Table, options: Running) -> bool:
    if options.target is not None:
        return False
    table, layout, _ = bind(table, options)
    infer_target(Cells(table, options.drop_missing), layout)
    return "target" not in layout.roles


def with_stand_in(table: Table, options: Running) -> Table:
    """The table with a made-up target that only settles the task. Measure nothing against it."""
    name = next(name for name in numbered("outcome") if not table.has(name))
    numbers = table.with_columns({name: np.arange(len(table)) % 2 + 0.5})
    options.target, model = name, options.predictors[0]
    classes = tuple(options.classes) or model.classes
    if not (classes or model.regressor):  # a function: see what it says
        roles = replace(options, task="regression", positive=None, threshold=None)
        features = load(numbers, roles, predictions="none").features.columns
        said = model.scores(model.meet(numbers, features).frame)
        if said.ndim == 2:
            classes = model.classes or tuple(map(str, range(said.shape[1])))
        elif said.dtype.kind not in "fiu":
            classes = tuple(sorted(set(map(str, said.tolist()))))
    return table.with_columns({name: np.resize(classes, len(table))}) if classes else numbers
