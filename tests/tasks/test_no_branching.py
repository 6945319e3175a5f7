"""Nothing outside `tasks/` asks which kind of task it has. `make lint` checks the imports."""

import ast
import re
from pathlib import Path

import pytest

import fitproof
from fitproof.tasks import KINDS

SOURCE = Path(fitproof.__file__).parent


def names_a_kind(node):
    parts = node.elts if isinstance(node, ast.Tuple | ast.List | ast.Set) else [node]
    return any(isinstance(part, ast.Constant) and part.value in KINDS for part in parts)


def reads(pattern, *nodes):
    return any(re.search(pattern, ast.unparse(node)) for node in nodes)


def conditions(node):
    """The expressions whose truth this node tests."""
    match node:
        case ast.If(test) | ast.IfExp(test) | ast.While(test) | ast.UnaryOp(ast.Not(), test):
            return [test]
        case ast.BoolOp(values=tests) | ast.comprehension(ifs=tests):
            return tests
        case ast.Call(ast.Name("bool"), tests):
            return tests
    return []


def asks(node):
    match node:
        case ast.Compare(left, _, others) if any(map(names_a_kind, [left, *others])):
            return reads("task|kind", left, *others)
        case ast.MatchValue(value):
            return names_a_kind(value)
        case ast.Dict(keys) if sum(map(names_a_kind, keys)) > 1:
            return True
        case ast.Call(ast.Name("isinstance"), [subject, _]):
            return reads(r"\btask$", subject)
        case ast.Call(function, [first, *_]) if names_a_kind(first):
            return reads(r"(Task|task_named|for_kind)$", function)
        case ast.Attribute(subject, "ndim"):
            return reads(r"\bscore$", subject)
    return reads(r"^[\w.]*\btask\.classes$", *conditions(node))


def questions(code):
    return [node for node in ast.walk(ast.parse(code)) if asks(node)]


def test_no_code_outside_tasks_asks_for_the_kind():
    """`stats` is left out: it sees arrays, and the layers keep tasks from it."""
    asked = [
        f"{path.relative_to(SOURCE)}:{getattr(node, 'lineno', '?')}"
        for path in sorted(SOURCE.rglob("*.py"))
        if path.relative_to(SOURCE).parts[0] not in ("tasks", "stats")
        for node in questions(path.read_text(encoding="utf-8"))
    ]
    assert not asked, "Give Task a method, or add an ability, instead of:\n" + "\n".join(asked)


@pytest.mark.parametrize(
    "code",
    [
        'dataset.task.kind == "binary"',
        'about["task"] in ("binary", "multiclass")',
        "1 if dataset.task.classes else 0",
        "not task.classes",
        "model.score.ndim",
        "isinstance(dataset.task, Binary)",
        '{"binary": 1, "regression": 2}',
        'task_named("regression")()',
    ],
)
def test_each_way_of_asking_is_caught(code):
    assert questions(code)


def test_naming_the_kind_and_its_classes_is_allowed():
    assert not questions('print(task.kind, len(task.classes), task.kind == stored["task"])')
