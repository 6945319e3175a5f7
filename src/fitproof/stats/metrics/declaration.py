"""What a metric is, and how one is found by name."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Confusion, Ranking, Tally, Term

Formula: TypeAlias = Callable[[Array], Array]

Guard: TypeAlias = Literal[
    "loss",  # a proper loss
    "squared loss",  # one that a few extreme probabilities cannot dominate
    "ranking",  # stands in for those where scores are not probabilities
    "labels",  # of labels that do not follow from a threshold
    "quantile",  # stands in for all of them where the model aims at a quantile
    "level",  # actual over expected
    "share",  # the share of rows called positive
    "class share",
    "class",  # how well one class is recognised
]

AVERAGES = ("macro", "weighted", "micro")
DIRECTED = ("higher", "lower")
POSITIVE, UNBOUNDED = (0.0, math.inf), (-math.inf, math.inf)


def mean(sums: Array) -> Array:
    return divide(sums[..., 1], sums[..., 0])


@dataclass(frozen=True)
class Median:
    """Stands in for a tally: the metric is the median of a per-row term."""

    term: Term


@dataclass(frozen=True)
class Function:
    """Stands in for a tally: the metric is any function of the rows."""

    compute: Callable[[Rows], float]


@dataclass(frozen=True, eq=False)
class Metric:
    """One vectorised formula over one kind of tally. NaN means undefined, for the stated reason."""

    name: str
    title: str
    about: str
    tally: Tally | Median | Function
    formula: Formula = mean
    direction: Literal["higher", "lower", "zero", "one", "neither"] = "higher"  # what is best
    range: tuple[float, float] = (0.0, 1.0)
    needs: Literal["prediction", "score", "probability", "range"] = "prediction"
    reversible: bool = False  # an option may turn its direction round
    needs_labels: bool = True
    undefined: str = "there are no rows"
    default: bool = True  # reported when no metric is named
    headline: bool = False  # shown where there is room for only a few
    guard: Guard | None = None  # the part of a model's job that it guards, whichever is primary
    loss_name: str = ""  # what the mean of its first term is called, if not by its title
    note: str = ""  # said wherever it is reported

    events: Formula | None = None  # from confusion counts, the cases it rests on; else every row
    proportion: bool = False  # it is a share of those cases
    one_sided: bool = False  # a constant can be perfect on it
    best_constant: float | None = None  # the target's quantile that does best on it
    scale_error: float = 0.0  # the relative standard error of a divisor that all its values share
    payoff: Array | None = None  # for money, what each outcome earns
    parts: Formula | None = None  # signed parts whose absolute values add up to it
    binning: Callable[[Array, Array], Array] | None = None  # how far mixed bins can move it
    classwise: "Metric | None" = None  # the same metric with a last axis of classes

    @property
    def directed(self) -> bool:
        """Whether more, or less, is always better."""
        return self.direction in DIRECTED

    @property
    def ideal(self) -> float | None:
        """The best value, where both more and less are worse."""
        return {"zero": 0.0, "one": 1.0}.get(self.direction)

    def advantage(self, difference: float) -> float:
        """A difference between two values, turned so that more is better."""
        return difference if self.direction == "higher" else -difference


@dataclass(frozen=True)
class Family:
    """Metrics with a parameter in their name. `build` is given the groups of the `pattern`."""

    example: str
    pattern: str
    build: Callable[..., Metric]


Declaration: TypeAlias = Metric | Family


def lookup(declarations: Iterable[Declaration], name: str) -> Metric | None:
    """The metric with this name, if one is declared."""
    for declared in declarations:
        if isinstance(declared, Metric):
            if declared.name == name:
                return declared
        elif match := re.fullmatch(declared.pattern, name):
            return declared.build(*match.groups())
    return None


def listed(declarations: Iterable[Declaration]) -> list[Metric]:
    """Every declared metric, with the example of each family."""
    examples = (d if isinstance(d, Metric) else lookup([d], d.example) for d in declarations)
    return list(filter(None, examples))


def for_many_classes(declarations: Iterable[Declaration]) -> Iterator[Declaration]:
    """The declarations, with each metric of the positive class replaced by its averages."""
    for declared in declarations:
        (example,) = listed([declared])
        if example.classwise:
            yield from (_average_of(declared, how) for how in AVERAGES)
        else:
            yield declared


def _average_of(declared: Declaration, how: str) -> Declaration:
    if isinstance(declared, Metric):
        return averaged(declared, how)
    return Family(
        f"{declared.example}_{how}",
        f"{declared.pattern}_{how}",
        lambda *groups: averaged(declared.build(*groups), how),
    )


def positive_class(each: Metric) -> Metric:
    """The binary metric, from one whose formula and events give a value per class."""
    events = each.events or either_side
    return replace(
        each,
        formula=lambda tally: each.formula(tally)[..., -1],
        events=lambda counts: events(counts)[..., -1],
        classwise=replace(each, events=events),
    )


def averaged(binary: Metric, how: str) -> Metric:
    """The macro, weighted or micro average of a metric with a value per class.

    A class that is not among the outcomes counts only where it has a value, as in scikit-learn.
    """
    each = binary.classwise
    assert each is not None
    tally = each.tally
    assert isinstance(tally, Confusion | Ranking)

    def formula(counts: Array) -> Array:
        values, support = each.formula(counts), tally.support(counts)
        return average(values, support if how == "weighted" else (support > 0) | ~np.isnan(values))

    return replace(
        each,
        name=f"{each.name}_{how}",
        title=f"{each.title} ({how})",
        about=f"{each.about}, with each class counting the same" if how == "macro" else each.about,
        guard=each.guard if how == "macro" and each.directed else None,
        tally=replace(tally, pooled=how == "micro"),
        formula=formula,
        undefined=f"for at least one class, {each.undefined}",
        default=each.default and each.directed and how == "macro",
        events=every_class if how == "macro" else minority,
        proportion=False,
        one_sided=False,
        classwise=each,
    )


def average(values: Array, weight: Array) -> Array:
    """The mean along the last axis. A value without weight may be undefined."""
    return divide((np.where(weight > 0, values, 0) * weight).sum(-1), weight.sum(-1))


def either_side(counts: Array) -> Array:
    """For each class, its rows or those of the rest, whichever are fewer."""
    return np.minimum(Confusion.support(counts), counts[..., 1] + counts[..., 3])


def minority(counts: Array) -> Array:
    """The rows outside the largest class."""
    support = Confusion.support(counts)
    return support.sum(-1) - support.max(-1)


def every_class(counts: Array) -> Array:
    """What an even average over classes rests on. With one rare class of two, that class's rows."""
    support = Confusion.support(counts)
    classes = (support > 0).sum(-1)
    return np.nan_to_num(divide(classes**2 / 4, np.nansum(divide(1, support), -1)))
