"""How a task's optional abilities are declared, and found in its package."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar, Self

from fitproof.data.task import Task, task_named
from fitproof.errors import InputError


class Ability:
    """Something that only some tasks can do, loaded when it is first asked for.

    An ability is an abstract subclass that names a `module`. A task has it if that module of its
    package holds an implementation, declared as in `class Fitting(Modelling, task=Regression)`.
    A task inherits the abilities of its base classes.
    """

    module: ClassVar[str]
    purpose: ClassVar[str]  # completes "A ranking task cannot ..."
    _implementations: ClassVar[dict[tuple[str, type[Task]], Any]] = {}

    def __init_subclass__(cls, task: type[Task] | None = None) -> None:
        if task is not None:
            Ability._implementations[cls.module, task] = cls

    def __init__(self, task: Any) -> None:
        self.task = task

    @classmethod
    def of(cls, task: Task) -> Self | None:
        """This ability of a task, or None if it lacks it."""
        implementation = cls.for_kind(type(task))
        return implementation(task) if implementation else None

    @classmethod
    def require(cls, task: Task) -> Self:
        """This ability of a task, for a command that cannot go on without it."""
        if ability := cls.of(task):
            return ability
        raise InputError(f"A {task.kind} task cannot {cls.purpose}.")

    @classmethod
    def for_kind(cls, kind: type[Task] | str) -> type[Self] | None:
        """The implementing class, which is all that a stored result's task name can give."""
        for base in (task_named(kind) if isinstance(kind, str) else kind).__mro__:
            _import_sibling(base.__module__, cls.module)
            if implementation := cls._implementations.get((cls.module, base)):
                return implementation
        return None


@cache
def _import_sibling(module: str, sibling: str) -> None:
    package = module.rpartition(".")[0]
    if package.startswith("fitproof.tasks.") and find_spec(f"{package}.{sibling}"):
        import_module(f"{package}.{sibling}")
