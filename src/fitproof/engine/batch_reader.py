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
from fitproof.data.encoding.predictive import stated_alike
from fitproof.data.labels import strangers
from fitproof.data.roles import Roles
from fitproof.data.rules import Rule, Violations, check_rules
from fitproof.data.series import LookBack, Unforeseen, looked_back, series_of
from fitproof.errors import CellError, InputError
from fitproof.io.sources.part import Part
from fitproof.io.table import Table
from fitproof.results.notes import notes_with
from fitproof.stats.merging import Bundle
from fitproof.stats.rows import Array, Groups

_MOST_UNFORESEEN = 1_000  # times in one batch that the sample lacks


def refusal(what: str, otherwise: str = "Leave it out") -> InputError:
    """The error for something that cannot be done in batches."""
    return InputError(
        f"{what} needs all rows at once, and this data is read in batches. {otherwise}, or pass "
        "--in-memory if there is room."
    )


@dataclass
class Pass:
    """What some batches add up to. Once there are `rare` rows, the rest is of no use."""

    summary: Bundle = field(default_factory=Bundle)
    rows: int = 0
    mass: float = 0.0
    left_out: Counter[str] = field(default_factory=Counter)
    why: Counter[str] = field(default_factory=Counter)  # the same rows, by their description
    violations: Bundle = field(default_factory=Bundle)  # by the position of their statement
    rare: dict[Any, Part] = field(default_factory=dict)
    refusal: InputError | None = None  # of a rare row, when it was read as the sample was

    def __add__(self, other: "Pass") -> "Pass":
        names = ("summary", "rows", "mass", "left_out", "why", "violations")
        sums = {name: getattr(self, name) + getattr(other, name) for name in names}
        return Pass(**sums, rare=other.rare | self.rare, refusal=self.refusal or other.refusal)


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
    look_backs: list[LookBack]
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
        new = self._batch_rows(table, both)
        unseen = list(self._unseen(table, both, new))
        try:
            new = self._looked_back(new) if self.look_backs and len(new) else new
        except Unforeseen as unforeseen:
            unseen.append(((batch.start,), _whole_series(new, unforeseen.rows)))
        for key, index in unseen:
            for at, (part, _) in enumerate(batch.split(index - len(self.like))):
                counts.rare[key, at] = part
        if counts.rare or not tally:
            return counts
        if self.rules:
            counts.violations = Bundle(enumerate(self._violations(batch)))
        if len(new):
            counts.rows, counts.mass = len(new), len(new) if new.mass is None else new.mass.sum()
            places = new.places + (batch.start - len(self.like))
            counts.summary = self.summarise(replace(new, position=places))
        return counts

    def _batch_rows(self, table: Table, both: Dataset) -> Dataset:
        """The batch's rows in the known groups, with the code -1 in any other."""
        lead = len(self.like)

        def matched(groups: Groups, known: Groups) -> Groups:
            codes = np.full(len(groups), -1)
            codes[groups.codes[:lead]] = known.codes
            return Groups(recode(groups.codes, codes), known.labels)

        segments = {name: matched(g, self.like.segments[name]) for name, g in both.segments.items()}
        periods = both.periods and self.like.periods and matched(both.periods, self.like.periods)
        models, baselines = (
            tuple(
                replace(stated_alike(both, table, model, known), name=known.name)
                for model, known in zip(*pair, strict=False)
            )
            for pair in ((both.models, self.like.models), (both.baselines, self.like.baselines))
        )
        new = replace(both, segments=segments, periods=periods, models=models, baselines=baselines)
        unit = both.series if both.unit is None and self.like.unit is not None else both.unit
        return replace(new, unit=unit).take(slice(lead, None))

    def _looked_back(self, new: Dataset) -> Dataset:
        """With the sample's baselines, which must have gaps there if they have any here."""
        new = looked_back(new, self.look_backs)
        expected = {baseline.name: baseline for baseline in self.like.task_baselines}
        given = {each.name: new.task.known(each.prediction) for each in new.task_baselines}
        for name in {*expected, *given} if expected else ():
            known = given.get(name, np.zeros(len(new), bool))
            odd = ~known & (not expected[name].partial) if name in expected else known
            if odd.any():
                raise Unforeseen(np.flatnonzero(odd)[:1])
        read = (each for each in new.task_baselines if each.name in expected)
        baselines = (replace(each, partial=expected[each.name].partial) for each in read)
        return replace(new, task_baselines=tuple(baselines))

    def _unseen(self, table: Table, both: Dataset, new: Dataset) -> Iterator[tuple[Any, Array]]:
        """What the sample lacks, each with a few of the table's rows that have it."""
        position, lead = new.places, len(self.like)
        for code in self.absent:
            yield code, position[outcome_codes(new) == code][:1]
        for cut, (groups, read) in enumerate(zip(cuts_of(new), cuts_of(both), strict=True)):
            unknown = np.flatnonzero(groups.codes < 0)
            for code, first in zip(*np.unique(read.codes[lead:][unknown], True), strict=True):
                yield (cut, read.labels[code]), position[unknown[first : first + 1]]
        if "new_class" in both.left_out:
            cells, layout = Cells(table), both.layout
            columns = [layout.roles["target"], *(model.prediction for model in layout.models)]
            for column in filter(None, columns):
                if (odd := strangers(cells, column, new.task.classes)) is not None:
                    labels = cells.labels(column)
                    for code in np.unique(labels.codes[odd]):  # some may have an empty cell
                        yield labels.labels[code], np.flatnonzero(labels.codes == code)[:10]

    def _violations(self, batch: Batch) -> Iterator[Violations]:
        """The batch's violations. The anchor comes last, and its violations are subtracted."""
        both, alone = (
            check_rules(self.rules, Table(self.like.name, [*parts, self.anchor], self.options))
            for parts in (batch.parts, [])
        )
        for each, anchor in zip(both, alone, strict=True):
            yield replace(each, count=each.count - anchor.count, rows=len(batch))


def outcome_codes(dataset: Dataset) -> Array:
    """Each row's class, or 0 for any other outcome; -1 where it has no label."""
    return dataset.target if dataset.task.categorical else dataset.labelled - 1


def cuts_of(dataset: Dataset) -> list[Groups]:
    return [*dataset.segments.values(), *filter(None, [dataset.periods])]


def _whole_series(dataset: Dataset, rows: Array) -> Array:
    """The places in the table of all the rows of these rows' series."""
    if len(rows) > _MOST_UNFORESEEN:
        raise refusal("A forecast whose series each have times of their own", "Round the times")
    series = series_of(dataset)
    return dataset.places[np.isin(series, series[rows])]


@contextmanager
def in_part() -> Iterator[None]:
    """Add to an error about cells that it has counted only some of the rows."""
    try:
        yield
    except CellError as error:
        caveat = "Large data is checked in parts: there may be more such rows."
        raise InputError(f"{error}\n{caveat}") from None
