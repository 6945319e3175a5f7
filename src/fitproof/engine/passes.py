"""Passes over large data, in which each batch is checked and encoded as its sample was."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from fitproof.data.batches.batches import Batches
from fitproof.data.batches.opening import Scaling
from fitproof.data.batches.sample import Sample, draw, draw_alike
from fitproof.data.cells import left_out_note
from fitproof.data.dataset import Dataset, Whole
from fitproof.data.load import load
from fitproof.data.roles import Roles
from fitproof.data.roles.binding import bind
from fitproof.data.roles.features import SYNTHETIC
from fitproof.data.rules import Expectations, Rule, parse_rules
from fitproof.data.series import FEWEST_SERIES, LAST_VALUE, LookBack, look_backs
from fitproof.engine.batch_reader import Pass, Reader, cuts_of, in_part, outcome_codes, refusal
from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.sources.part import Part
from fitproof.io.table import Table, inspector
from fitproof.models.running import Running, baseline_models, input_columns, load_and_run
from fitproof.options import flag, mention
from fitproof.results.notes import notes_without
from fitproof.results.phrases import quoted
from fitproof.stats.merging import Bundle
from fitproof.stats.rows import Array

__all__ = ["Large", "refusal", "study"]

T = TypeVar("T")
_ROUNDS = 6
_ANCHOR_ROWS = 200
_ALIKE_MEMORY = 50_000_000


def study(
    batches: Batches,
    options: Scaling,
    read: Callable[[Table], Dataset],
    work: Callable[["Large"], T],
    seed: int,
    unit: str | None,
    unlabelled: bool = False,
) -> T:
    """`read` a sample of whole units, and `work` from it.

    If the work meets a class, segment or period that the sample lacks, or a row that does not fit
    what the sample settled, the sample gains such a row and the work starts again.
    """
    sample, rare, refused = draw(batches, options, unit, seed), list[Part](), None

    def sampled() -> tuple[Table, Dataset]:
        _check_separable(table := sample.table(options, rare), options)
        try:
            with in_part():
                return table, read(table)
        except InputError as error:
            raise refused or error from None  # the batch's message counts more such rows

    table, known = sampled()
    in_series = known.task.in_series or any(b.name == LAST_VALUE for b in known.task_baselines)
    if not known.task.is_rowwise or (known.task_baselines and not in_series):
        raise refusal(f"A {known.task.kind} task", "Give fewer rows")
    if in_series and not (series := known.columns.get("series")):
        what = "A single series" if known.task.in_series else "Without --series, --horizon"
        raise refusal(what, "Give fewer rows")
    if in_series and sample.unit != series:
        sample = draw(batches, options, series, seed, FEWEST_SERIES)
        table, known = sampled()
    with ExitStack() as stack:
        if in_series:
            batches = batches.grouped((str(series), "--series"), options, stack)
        for _ in range(_ROUNDS):
            steps = look_backs(known, options) if in_series else []
            if sample.unit is None and any(step.needs_every_row for step in steps):
                advice = f"Raise --sample-rows to hold {FEWEST_SERIES} whole series"
                raise refusal("Looking back along so long a series", advice)
            try:
                return work(Large(batches, options, sample, table, known, unlabelled, steps))
            except _Unseen as unseen:
                rare += unseen.census.rare.values()
                refused = unseen.census.refusal
            table, known = sampled()
    if refused:
        raise refused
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
    look_backs: list[LookBack]  # if there are any, each batch holds whole series
    census: Pass = field(default_factory=Pass)

    def reduce(
        self,
        summarise: Callable[[Dataset], Bundle],
        step: str,
        *,
        run_models: bool = True,
        features: bool = False,
    ) -> Bundle:
        """The sum of the batches' summaries. Each batch has the groups and models of `known`."""
        known, options = self.known, self.options
        rules = parse_rules(options.rule) if isinstance(options, Expectations) else ()
        columns, like = self._columns(rules, run_models, features), self._anchor()
        outcomes = len(known.task.classes) if known.task.categorical else 1
        loader = load_and_run if run_models else load
        reader = Reader(
            partial(loader, features=features, like=like, unlabelled=self.unlabelled),
            like,
            self.table.excerpt(like.places, columns),
            for_reading(options),
            rules,
            np.setdiff1d(np.arange(outcomes), outcome_codes(known)),
            self.look_backs,
            summarise,
        )
        with _uninspected():
            self.census = self.batches.reduce(reader.fold, step, columns)
        if self.census.rare:
            raise _Unseen(self.census)
        return self.census.summary

    def alike(self, key: list[str], most: int) -> Dataset | None:
        """Another sample, without predictions, which keeps rows together that agree in `key`."""
        most = min(most, self.batches.size.rows_within(_ALIKE_MEMORY))
        reading = Reading(na_values=self.options.na_values)
        drawn = draw_alike(self.batches, reading, key, self._columns((), False, True), most)
        if not drawn.parts:
            return None
        with _uninspected():
            table, options = drawn.table(self.options, []), for_reading(self.options)
            rows = load(table, options, predictions="none", unlabelled=True, like=self.known)
        rows = rows.take(np.flatnonzero(rows.labelled))
        return replace(rows, position=drawn.position[rows.position])

    def _columns(self, rules: tuple[Rule, ...], run_models: bool, features: bool) -> list[str]:
        """The columns that a pass has to read."""
        table, layout = self.table, self.known.layout
        columns = [*layout.roles.values(), *layout.outputs, *layout.by, *layout.amounts.values()]
        models = self.known.models + self.known.baselines
        columns += [c for model in models if model.predictive for c in model.predictive.columns]
        columns += [part for key in columns for part in table.key_columns(key)]
        columns += [table.find(rule.column, "--rule") for rule in rules]
        if features:
            columns += [table.find(name, "--features") for name in self.known.features.columns]
            columns += [table.find(c, "--text") for c in self.known.content.source.columns]
        if run_models:
            columns += input_columns(models)
        return [column for column in dict.fromkeys(columns) if column in table.columns]

    def _anchor(self) -> Dataset:
        """A few known rows, with one of each group. An id that was only inferred is not read."""
        known = self.known
        firsts = [np.unique(groups.codes, return_index=True)[1] for groups in cuts_of(known)]
        spread = np.linspace(0, len(known) - 1, _ANCHOR_ROWS).astype(int)
        like = known.take(np.unique(np.concatenate([spread, *firsts])))
        if self.options.id is not None:
            return like
        roles = {role: column for role, column in like.layout.roles.items() if role != "id"}
        return replace(like, layout=replace(like.layout, roles=roles))

    @cached_property
    def index(self) -> Array:
        """The rows of `known` that were drawn at random."""
        return np.flatnonzero(self.known.places < len(self.drawn.position))

    def sample(self) -> Dataset:
        """The sample, with what the latest pass counted in the whole."""
        sample, census = self.known.take(self.index).without_empty_groups(), self.census
        unit = f", which hold whole values of {quoted(self.drawn.unit)}" if self.drawn.unit else ""
        notes = (
            *notes_without(sample.notes, "left_out"),
            *(left_out_note(rows, which) for which, rows in census.why.items()),
            f"Read {sample.name} in batches. Counts and metrics cover all {census.rows:,} rows in "
            f"use, unless their note says otherwise. Other analyses and their charts use a "
            f"random sample of {len(sample):,}{unit} ({mention('sample_rows')}).",
        )
        return replace(
            sample,
            position=self.drawn.position[sample.position],
            notes=notes,
            left_out=dict(census.left_out),
            violations=tuple(census.violations.values()),
            whole=Whole(census.rows, census.mass),
        )


@dataclass
class _Unseen(Exception):
    """A pass has met rows whose like the sample lacks."""

    census: Pass


@contextmanager
def _uninspected() -> Iterator[None]:
    """The inspector saw each batch, with all its columns, as that was sampled."""
    token = inspector.set(None)
    try:
        yield
    finally:
        inspector.reset(token)


def for_reading(options: Roles) -> Roles:
    """Only the options that say how rows are read. The rest hold data, which must not travel."""
    kind = Running if isinstance(options, Running) else Roles
    return kind(**{each.name: getattr(options, each.name) for each in fields(kind)})


def _check_separable(table: Table, options: Scaling) -> None:
    """Refuse what relates a row to rows in other batches."""
    if table.has(SYNTHETIC):
        raise refusal(f"The column {quoted(SYNTHETIC)}", "Give the real rows without it")
    for name in ("treated", "worst_rows"):
        if getattr(options, name, None) is not None:
            raise refusal(flag(name))
    if isinstance(options, Expectations) and any(r.unique for r in parse_rules(options.rule)):
        raise refusal("The rule that a column is unique")
    modelled = isinstance(options, Running) and baseline_models(options)
    if options.baseline is not None and not modelled and bind(table, options)[2]:
        raise refusal("A --baseline in another data set", "Join it as a column first")
