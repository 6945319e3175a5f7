"""The kinds of task. Each is one package, which is imported only when it is needed."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fitproof.data.task import Task

KINDS = {
    "binary": "fitproof.tasks.classification.task:Binary",
    "multiclass": "fitproof.tasks.classification.task:Multiclass",
    "regression": "fitproof.tasks.regression.task:Regression",
}


def load_kind(name: str) -> "type[Task]":
    return resolve_name(KINDS[name])
