"""Passes over large data, in which each batch is checked and encoded as its sample was."""

import copy
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from fitproof.data.binding import bind
from fitproof.data.cells import Cells, occurring, recode
from fitproof.data.dataset import Dataset, Whole
from fitproof.data.features import SYNTHETIC
from fitproof.data.fingerprints import inspector
from fitproof.data.labels import strangers
from fitproof.data.large.batches import Batch, Batches
from fitproof.data.large.opening import Scaling
from fitproof.data.large.sample import Sample, draw
from fitproof.data.load import load
from fitproof.data.rules import Expectations, Rule, parse_rules
from fitproof.data.sources.part import Part
from fitproof.data.table import Table
from fitproof.data.violations import Violations, check_rules
from fitproof.errors import InputError
from fitproof.models.running import Running, load_and_run
from fitproof.results.phrases import counted, quoted
from fitproof.stats.merging import Bundle
from fitproof.stats.rows import Array, Groups

T = TypeVar("T")
_ROUNDS = 4
_COMPANY = 200
_LEFT_OUT = re.compile(r"Left out ([\d,]+) rows? (.*)")


def refusal(what: str, otherwise: str = "Leave it out") -> InputError:
    return InputError(
        f"{what} needs all rows at once, and this data is read in batches. {otherwise}, or pass "
        "--in-memory if there is room."
    )


def study(
    batches: Batches,
    options: Scaling,
    read: Callable[[Table], Dataset],
    work: Callable[["Large"], T],
    seed: int,
    unit: str | None,
    unlabelled: bool = False,
) -> T:
    """`read` a sample of whole units, and `work` from it. If that meets a class, segment or period
    that the sample lacks, the sample gains a row of each, and the work starts again.
    """
    sample, rare = draw(batches, options, unit, seed), list[Part]()
    for _ in range(_ROUNDS):
        table = sample.table(options, rare)
        _check_separable(table, options)
        with _in_part():
            known = read(table)
        try:
            return work(Large(batches, options, sample, table, known, unlabelled))
        except _Unseen as unseen:
            rare += unseen.args[0]
    raise InputError(
        f"Each reading of {batches.name} brings new classes, segments or periods. List the classes "
        "in --classes, or save the query's result as Parquet."
    )


@dataclass
class Large:
    """`known` is the sample, followed by any rows that were added to it for being rare."""

    batches: Batches
    options: Scaling
    drawn: Sample
    table: Table
    known: Dataset
    unlabelled: bool
    census: "_Pass" = field(default_factory=lambda: _Pass())

    def reduce(
        self,
        summarise: Callable[[Dataset], Bundle],
        step: str,
        *,
        run_models: bool = True,
        features: bool = False,
    ) -> Bundle:
        """The sum of the batches' summaries. Each batch has the groups and models of `known`."""
        known, options = self.known, copy.copy(self.options)
        rules = parse_rules(options.rule) if isinstance(options, Expectations) else ()
        columns = [*known.layout.roles.values(), *known.layout.outputs, *known.layout.by]
        columns += [self.table.find(rule.column, "--rule") for rule in rules]
        columns += [
            self.table.find(name, "--features") for name in known.features.columns * features
        ]
        if run_models and isinstance(options, Running):
            everyone = options.predictors + options.baseline_predictors
            columns += [column for predictor in everyone for column in predictor.columns]
        for name in ("data", "train", "reference", "production"):  # these stay on the driver
            vars(options).pop(name, None)
        columns = [column for column in dict.fromkeys(columns) if column in self.table.columns]
        firsts = [np.unique(groups.codes, return_index=True)[1] for groups in _cuts(known)]
        spread = np.linspace(0, len(known) - 1, _COMPANY).astype(int)
        like = known.take(np.unique(np.concatenate([spread, *firsts])))
        assert like.position is not None
        if options.id is None:
            roles = {role: column for role, column in like.layout.roles.items() if role != "id"}
            like = replace(like, layout=replace(like.layout, roles=roles))
        loader = load_and_run if run_models else load
        reader = _Reader(
            partial(loader, features=features, like=like, unlabelled=self.unlabelled),
            like,
            self.table.excerpt(np.asarray(like.position), columns),
            options,
            rules,
            np.setdiff1d(np.arange(len(known.task.classes) or 1), _outcomes(known)),
            summarise,
        )
        token = inspector.set(None)  # it saw each batch, with all its columns, as that was sampled
        try:
            self.census = self.batches.reduce(reader.fold, step, columns)
        finally:
            inspector.reset(token)
        if self.census.rare:
            raise _Unseen(list(self.census.rare.values()))
        return self.census.summary

    @cached_property
    def index(self) -> Array:
        """The rows of `known` that were drawn at random."""
        position = (
            np.arange(len(self.known)) if self.known.position is None else self.known.position
        )
        return np.flatnonzero(position < len(self.drawn.position))

    def sample(self) -> Dataset:
        """The sample, with what the latest pass counted in the whole."""
        own, census = self.known.take(self.index), self.census
        unit = f", which hold whole values of {quoted(self.drawn.unit)}" if self.drawn.unit else ""
        notes = (
            *(note for note in own.notes if not _LEFT_OUT.match(note)),
            *(f"Left out {counted(rows, 'row')} {which}" for which, rows in census.why.items()),
            f"Read {own.name} in batches. Counts and metrics cover all {census.rows:,} rows in "
            f"use, unless their note says otherwise. Other analyses and their charts use a "
            f"random sample of {len(own):,}{unit} (--sample-rows).",
        )
        return replace(
            own,
            segments={name: occurring(groups) for name, groups in own.segments.items()},
            periods=own.periods and occurring(own.periods),
            position=self.drawn.position[own.position],
            notes=notes,
            left_out=dict(census.left_out),
            violations=census.violations,
            whole=Whole(census.rows, census.mass),
        )


class _Unseen(Exception):
    """Its argument is the rows of classes, segments and periods that the sample lacks."""


@dataclass
class _Pass:
    summary: Bundle = field(default_factory=Bundle)
    rows: int = 0
    mass: float = 0.0
    left_out: Counter[str] = field(default_factory=Counter)
    why: Counter[str] = field(default_factory=Counter)  # the same rows, by the end of a sentence
    violations: tuple[Violations, ...] = ()
    rare: dict[Any, Part] = field(default_factory=dict)

    def __add__(self, other: "_Pass") -> "_Pass":
        names = ("summary", "rows", "mass", "left_out", "why")
        sums = {name: getattr(self, name) + getattr(other, name) for name in names}
        both = tuple(map(_together, self.violations, other.violations))
        violations = both or self.violations or other.violations
        return _Pass(**sums, violations=violations, rare=other.rare | self.rare)


@dataclass(frozen=True)
class _Reader:
    """Each batch is read behind the `company` of some sample rows, which are those of `like`.

    Whatever depends on the other cells of a column, such as the order of day and month, is then
    settled as in the sample, and each known group is there to be matched.
    """

    load: Callable[[Table, Scaling], Dataset]
    like: Dataset
    company: Part
    options: Scaling
    rules: tuple[Rule, ...]
    absent: Array  # the outcomes that no known row has
    summarise: Callable[[Dataset], Bundle]

    def fold(self, batches: Iterator[Batch]) -> _Pass:
        total = _Pass()
        for batch in batches:
            with _in_part():
                total += self._read(batch, tally=not total.rare)
        return total

    def _read(self, batch: Batch, tally: bool) -> _Pass:
        table = Table(self.like.name, [self.company, *batch.parts], self.options)
        both, found = self.load(table, self.options), _Pass()
        found.left_out.update(both.left_out)
        for match in filter(None, map(_LEFT_OUT.match, both.notes)):
            found.why[match[2]] += int(match[1].replace(",", ""))
        own = self._own_rows(both)
        for key, index in self._unseen(table, both, own):
            for at, (part, _) in enumerate(batch.split(index - len(self.like))):
                found.rare[key, at] = part
        if found.rare or not tally:
            return found
        if self.rules:
            found.violations = self._violations(batch)
        if len(own):
            found.rows, found.mass = len(own), len(own) if own.mass is None else own.mass.sum()
            places = np.asarray(own.position) + (batch.start - len(self.like))
            found.summary = self.summarise(replace(own, position=places))
        return found

    def _own_rows(self, both: Dataset) -> Dataset:
        """The batch's rows in the known groups, with the code -1 in any other."""
        lead = len(self.like)

        def matched(groups: Groups, known: Groups) -> Groups:
            codes = np.full(len(groups), -1)
            codes[groups.codes[:lead]] = known.codes
            return Groups(recode(groups.codes, codes), known.labels)

        segments = {name: matched(both.segments[name], g) for name, g in self.like.segments.items()}
        periods = both.periods and self.like.periods and matched(both.periods, self.like.periods)
        models, baselines = (
            tuple(replace(own, name=known.name) for own, known in zip(*pair, strict=False))
            for pair in ((both.models, self.like.models), (both.baselines, self.like.baselines))
        )
        own = replace(both, segments=segments, periods=periods, models=models, baselines=baselines)
        return replace(own, ids=None).take(slice(lead, None))

    def _unseen(self, table: Table, both: Dataset, own: Dataset) -> Iterator[tuple[Any, Array]]:
        """What the sample lacks, each with a few of the table's rows that have it."""
        position, lead = np.asarray(own.position), len(self.like)
        for code in self.absent:
            yield code, position[_outcomes(own) == code][:1]
        for cut, (groups, read) in enumerate(zip(_cuts(own), _cuts(both), strict=True)):
            new = np.flatnonzero(groups.codes < 0)
            for code, first in zip(*np.unique(read.codes[lead:][new], True), strict=True):
                yield (cut, read.labels[code]), position[new[first : first + 1]]
        if "new_class" in both.left_out:
            cells, layout = Cells(table), both.layout
            for column in filter(
                None, [layout.roles["target"], *(m.prediction for m in layout.models)]
            ):
                if (odd := strangers(cells, column, own.task.classes)) is not None:
                    labels = cells.labels(column)
                    for code in np.unique(labels.codes[odd]):  # some may have an empty cell
                        yield labels.labels[code], np.flatnonzero(labels.codes == code)[:10]

    def _violations(self, batch: Batch) -> tuple[Violations, ...]:
        """The company's own are taken back, and it comes last so that it is never the example."""
        both, alone = (
            check_rules(self.rules, Table(self.like.name, [*parts, self.company], self.options))
            for parts in (batch.parts, [])
        )
        return tuple(
            replace(each, count=each.count - own.count, rows=len(batch))
            for each, own in zip(both, alone, strict=True)
        )


def _outcomes(dataset: Dataset) -> Array:
    """Each row's class, or 0 for any number; -1 where it has no label."""
    return dataset.target if dataset.task.classes else dataset.labelled - 1


def _cuts(dataset: Dataset) -> list[Groups]:
    return [*dataset.segments.values(), *filter(None, [dataset.periods])]


def _together(one: Violations, other: Violations) -> Violations:
    first = one if one.count else other
    return replace(first, count=one.count + other.count, rows=one.rows + other.rows)


def _check_separable(table: Table, options: Scaling) -> None:
    """Refuse what relates a row to rows in other batches."""
    if table.has(SYNTHETIC):
        raise refusal(f"The column {quoted(SYNTHETIC)}", "Give the real rows without it")
    for name in ("treated", "worst_rows"):
        if getattr(options, name, None) is not None:
            raise refusal(f"--{name.replace('_', '-')}")
    if isinstance(options, Expectations) and any(r.unique for r in parse_rules(options.rule)):
        raise refusal("The rule that a column is unique")
    modelled = isinstance(options, Running) and options.baseline_predictors
    if options.baseline is not None and not modelled and bind(table, options)[2]:
        raise refusal("A --baseline in another data set", "Join it as a column first")


@contextmanager
def _in_part() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if re.search(r"\brow \d", str(error)):
            error.args = (f"{error}\nLarge data is checked in parts: there may be more such rows.",)
        raise
