"""Reading one batch as its sample was read, and counting what became of its rows."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fitproof.data.batches.batches import Batch
from fitproof.data.cells import Cells, recode
from fitproof.data.dataset import Dataset
from fitproof.data.labels import strangers
from fitproof.data.roles import Roles
from fitproof.data.rules import Rule, Violations, check_rules
from fitproof.errors import CellError, InputError
from fitproof.io.sources.part import Part
from fitproof.io.table import Table
from fitproof.results.notes import notes_with
from fitproof.stats.merging import Bundle
from fitproof.stats.rows import Array, Groups


@dataclass
class Pass:
    """What some batches add up to. Once there are `rare` rows, the rest is of no use."""

    summary: Bundle = field(default_factory=Bundle)
    rows: int = 0
    mass: float = 0.0
    left_out: Counter[str] = field(default_factory=Counter)
    why: Counter[str] = field(default_factory=Counter)  # the same rows, by their description
    violations: tuple[Violations, ...] = ()
    rare: dict[Any, Part] = field(default_factory=dict)
    refusal: InputError | None = None  # of a rare row, when it was read as the sample was

    def __add__(self, other: "Pass") -> "Pass":
        names = ("summary", "rows", "mass", "left_out", "why")
        sums = {name: getattr(self, name) + getattr(other, name) for name in names}
        both = tuple(map(_together, self.violations, other.violations))
        violations = both or self.violations or other.violations
        rare, refusal = other.rare | self.rare, self.refusal or other.refusal
        return Pass(**sums, violations=violations, rare=rare, refusal=refusal)


@dataclass(frozen=True)
class Reader:
    """Reads each batch after the `anchor`: a few rows of the sample, which `like` holds encoded.

    Whatever depends on the other cells of a column, such as the order of day and month, is then
    settled as in the sample, and each known group is there to be matched.
    """

    load: Callable[[Table, Roles], Dataset]
    like: Dataset
    anchor: Part
    options: Roles
    rules: tuple[Rule, ...]
    absent: Array  # the outcomes that no known row has
    summarise: Callable[[Dataset], Bundle]

    def fold(self, batches: Iterator[Batch]) -> Pass:
        total = Pass()
        for batch in batches:
            try:
                with in_part():
                    total += self._read(batch, tally=not total.rare)
            except InputError as error:
                return total + Pass(rare={batch.start: self._culprit(batch, error)}, refusal=error)
        return total

    def _culprit(self, batch: Batch, error: InputError) -> Part:
        """A row that is refused on its own, found by bisection."""
        index = np.arange(len(batch))
        while len(index) > 1:
            halves = np.array_split(index, 2)
            index = next((half for half in halves if self._is_refused(batch, half)), index[:0])
        if not len(index):
            raise error
        return next(batch.split(index))[0]

    def _is_refused(self, batch: Batch, index: Array) -> bool:
        parts = [self.anchor, *(part for part, _ in batch.split(index))]
        try:
            self.load(Table(self.like.name, parts, self.options), self.options)
        except InputError:
            return True
        return False

    def _read(self, batch: Batch, tally: bool) -> Pass:
        table = Table(self.like.name, [self.anchor, *batch.parts], self.options)
        both, counts = self.load(table, self.options), Pass()
        counts.left_out.update(both.left_out)
        for note in notes_with(both.notes, "left_out"):
            counts.why[note.facts["which"]] += note.facts["rows"]
        new = self._batch_rows(both)
        for key, index in self._unseen(table, both, new):
            for at, (part, _) in enumerate(batch.split(index - len(self.like))):
                counts.rare[key, at] = part
        if counts.rare or not tally:
            return counts
        if self.rules:
            counts.violations = self._violations(batch)
        if len(new):
            counts.rows, counts.mass = len(new), len(new) if new.mass is None else new.mass.sum()
            places = np.asarray(new.position) + (batch.start - len(self.like))
            counts.summary = self.summarise(replace(new, position=places))
        return counts

    def _batch_rows(self, both: Dataset) -> Dataset:
        """The batch's rows in the known groups, with the code -1 in any other."""
        lead = len(self.like)

        def matched(groups: Groups, known: Groups) -> Groups:
            codes = np.full(len(groups), -1)
            codes[groups.codes[:lead]] = known.codes
            return Groups(recode(groups.codes, codes), known.labels)

        segments = {name: matched(both.segments[name], g) for name, g in self.like.segments.items()}
        periods = both.periods and self.like.periods and matched(both.periods, self.like.periods)
        models, baselines = (
            tuple(replace(model, name=known.name) for model, known in zip(*pair, strict=False))
            for pair in ((both.models, self.like.models), (both.baselines, self.like.baselines))
        )
        new = replace(both, segments=segments, periods=periods, models=models, baselines=baselines)
        return replace(new, ids=None).take(slice(lead, None))

    def _unseen(self, table: Table, both: Dataset, new: Dataset) -> Iterator[tuple[Any, Array]]:
        """What the sample lacks, each with a few of the table's rows that have it."""
        position, lead = np.asarray(new.position), len(self.like)
        for code in self.absent:
            yield code, position[outcome_codes(new) == code][:1]
        for cut, (groups, read) in enumerate(zip(cuts_of(new), cuts_of(both), strict=True)):
            unknown = np.flatnonzero(groups.codes < 0)
            for code, first in zip(*np.unique(read.codes[lead:][unknown], True), strict=True):
                yield (cut, read.labels[code]), position[unknown[first : first + 1]]
        if "new_class" in both.left_out:
            cells, layout = Cells(table), both.layout
            for column in filter(
                None, [layout.roles["target"], *(m.prediction for m in layout.models)]
            ):
                if (odd := strangers(cells, column, new.task.classes)) is not None:
                    labels = cells.labels(column)
                    for code in np.unique(labels.codes[odd]):  # some may have an empty cell
                        yield labels.labels[code], np.flatnonzero(labels.codes == code)[:10]

    def _violations(self, batch: Batch) -> tuple[Violations, ...]:
        """The batch's violations. The anchor comes last, and its violations are subtracted."""
        both, alone = (
            check_rules(self.rules, Table(self.like.name, [*parts, self.anchor], self.options))
            for parts in (batch.parts, [])
        )
        return tuple(
            replace(each, count=each.count - anchor.count, rows=len(batch))
            for each, anchor in zip(both, alone, strict=True)
        )


def outcome_codes(dataset: Dataset) -> Array:
    """Each row's class, or 0 for any other outcome; -1 where it has no label."""
    return dataset.target if dataset.task.categorical else dataset.labelled - 1


def cuts_of(dataset: Dataset) -> list[Groups]:
    return [*dataset.segments.values(), *filter(None, [dataset.periods])]


def _together(one: Violations, other: Violations) -> Violations:
    first = one if one.count else other
    return replace(first, count=one.count + other.count, rows=one.rows + other.rows)


@contextmanager
def in_part() -> Iterator[None]:
    """Add to an error about cells that it has counted only some of the rows."""
    try:
        yield
    except CellError as error:
        caveat = "Large data is checked in parts: there may be more such rows."
        raise InputError(f"{error}\n{caveat}") from None
