"""The groups that are audited for disparities: segments, of which one is the reference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from fitproof.data.cells import occurring
from fitproof.data.encoding.segments import MISSING
from fitproof.data.labels import coder
from fitproof.data.task import Task
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.options import Column, Given, Label, Option, option
from fitproof.results.phrases import quoted, some
from fitproof.stats.rows import Array, Groups

CROSS = " & "  # joins the names, and the labels, of crossed columns


@dataclass(frozen=True, kw_only=True)
class Protecting:
    """Fairness"""

    protected: Given[Column] = option(
        "groups to audit for disparities; repeat it to cross several", metavar="COLUMN", repeat=True
    )
    reference_group: Option[Label | Sequence[Label], Sequence[Any]] = option(
        "the group that the others are compared with, as VALUE or COLUMN=VALUE; repeatable "
        "(default: the largest)",
        (),
        metavar="VALUE",
        repeat=True,
    )
    favourable: Given[Label] = option("the decision that people want", metavar="CLASS")


@dataclass(frozen=True)
class ReferenceGroup:
    label: str
    named: bool = False  # by the user, and not for being the largest


def favourable_class(options: object, classes: Sequence[str]) -> int | None:
    """The position among the classes of the one that --favourable names."""
    if not isinstance(options, Protecting) or options.favourable is None:
        return None
    if (code := coder(classes)(options.favourable)) < 0:
        raise InputError(
            f"--favourable {quoted(options.favourable)} is no class. Give {some(classes, 'or')}."
        )
    return code


def crossed(segments: Mapping[str, Groups], columns: Sequence[str]) -> dict[str, Groups]:
    """The combinations of several columns' groups, as one more column."""
    if len(columns) < 2 or not all(column in segments for column in columns):
        return {}
    parts = [segments[column] for column in columns]
    shape = [len(part) for part in parts]
    if prod(shape) > limits.SEGMENTS:
        raise InputError(
            f"Crossing {some(columns)} gives {prod(shape):,} groups; the limit is "
            f"{limits.SEGMENTS:,}. Give --protected fewer or coarser columns."
        )
    labels = tuple(
        CROSS.join(part.labels[code] for part, code in zip(parts, codes, strict=True))
        for codes in np.ndindex(*shape)
    )
    codes = np.asarray(np.ravel_multi_index([part.codes for part in parts], shape))
    return {CROSS.join(columns): occurring(Groups(codes, labels))}


def reference_groups(
    options: object,
    columns: Sequence[str],
    segments: Mapping[str, Groups],
    count: Array | None,
    task: Task,
) -> dict[str, ReferenceGroup]:
    """The reference group of each protected column, and of their crossing."""
    if not isinstance(options, Protecting):
        return {}
    if not columns and (options.reference_group or options.favourable is not None):
        raise InputError("--reference-group and --favourable need groups. Add --protected.")
    if options.favourable is not None and task.favourable is None:
        raise InputError(f"--favourable does not apply to a {task.kind} task. Leave it out.")
    references = {column: _largest(segments[column], count) for column in columns}
    for given in options.reference_group:
        references |= _named(given, {column: segments[column] for column in columns})
    if len(columns) > 1:
        name, parts = CROSS.join(columns), references.values()
        label, named = CROSS.join(part.label for part in parts), any(p.named for p in parts)
        usable = named and label in segments[name].labels
        references[name] = (
            ReferenceGroup(label, named) if usable else _largest(segments[name], count)
        )
    return references


def _largest(groups: Groups, count: Array | None) -> ReferenceGroup:
    """The rows whose group is not known are no standard for the others."""
    known = [MISSING not in label for label in groups.labels]
    return ReferenceGroup(groups.labels[np.argmax(groups.sum(count) * known)])


def _named(given: Any, segments: Mapping[str, Groups]) -> dict[str, ReferenceGroup]:
    """The group that a value names, in each column that has it."""
    prefix, _, value = (part.strip() for part in str(given).partition("="))
    if prefix in segments and value:
        given, segments = value, {prefix: segments[prefix]}
    named = {
        column: ReferenceGroup(groups.labels[code], named=True)
        for column, groups in segments.items()
        if (code := coder(groups.labels)(given)) >= 0
    }
    if not named:
        labels = [label for groups in segments.values() for label in groups.labels]
        raise InputError(
            f"--reference-group {quoted(given)} is no group of {some(segments, 'or')}. "
            f"Give {some(labels, 'or')}."
        )
    return named
