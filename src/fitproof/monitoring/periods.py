"""The small summary that is kept of each period, of the reference and of production alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.drift import pairs
from fitproof.drift.histograms import Histogram, members_of
from fitproof.engine.contrasts import slice_names
from fitproof.engine.design import Design, choose_design, deal
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Row
from fitproof.engine.survey import groupings
from fitproof.monitoring.options import WatchedMetrics
from fitproof.parallel import in_parallel
from fitproof.progress import announce
from fitproof.stats.arrays import divide, sample_rows
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.declaration import Function
from fitproof.stats.rows import Array, Groups, take
from fitproof.unlabelled.estimation import Forecast, Validation
from fitproof.unlabelled.expectation import Inputs

UNTIMED = "production"  # the one period of production that has none
# The forecast of some metrics for some rows of a period.
Forecaster: TypeAlias = Callable[[Sequence[Metric], int, Array], Forecast]


@dataclass(frozen=True, eq=False, kw_only=True)
class Part:
    """How the model does on a period's rows, or on those of one segment."""

    rows: int
    labelled: int
    forecast: Forecast | None  # None for a task that has no estimates without labels
    outside: float = 0.0  # the share of rows with a value that the reference never had
    observed: list[Row] = field(default_factory=list)

    @property
    def fully_labelled(self) -> bool:
        return self.labelled == self.rows

    @property
    def basis(self) -> str:
        """Whether its best figure is observed or estimated."""
        return "estimated" if self.forecast and not self.fully_labelled else "observed"


@dataclass(frozen=True, eq=False, kw_only=True)
class Summary(Part):
    label: str
    start: float | None = None  # its earliest time
    end: float | None = None  # its latest
    partial: bool = False
    histograms: list[Histogram]  # one for each watched column
    pairs: Array
    lopsided: str | None = None  # how the labelled rows differ from the others, if they do
    segments: dict[str, Part] = field(default_factory=dict)  # with the primary metric alone
    # For each loss, the model's lead over the period's best constant, and its standard error.
    leads: dict[str, tuple[float, float]] = field(default_factory=dict)
    group_rates: list[Row] = field(default_factory=list)  # of the protected groups

    @property
    def usable_labels(self) -> int:
        """Its labelled rows, unless they are unlike the others."""
        return 0 if self.lopsided else self.labelled


def forecasts(periods: Sequence[Summary]) -> list[Forecast]:
    """The forecast of each period, of a task that has them."""
    return [period.forecast for period in periods if period.forecast]


def stacked(periods: Sequence[Summary], name: str) -> Array:
    """A field of each period's `Validation`, with NaN for the periods that have none."""
    made = forecasts(periods)
    nothing = made[0].expected * np.nan
    blank = Validation(nothing, nothing, np.nan, (np.nan, np.nan))
    return np.array([getattr(each.check or blank, name) for each in made])


def observed(periods: Sequence[Summary], metric: str) -> Array:
    """A metric's value and standard error on each period's labelled rows, or NaN."""
    rows = [next((r for r in p.observed if r["metric"] == metric), {}) for p in periods]
    return np.array([[row.get(key) for row in rows] for key in ("value", "error")], float)


def known_mean(values: Array, weight: Array) -> Array:
    """The weighted mean over the periods that have a value."""
    weighted = values * weight
    return divide(np.nansum(weighted, 0), np.where(np.isnan(weighted), 0, weight).sum(0))


def segmentations(dataset: Dataset) -> Iterator[Groups]:
    """The groups of each --by column, named as in the estimate table."""
    return (groups for scope, groups in groupings(dataset) if scope == "slice")


@dataclass(frozen=True, eq=False)
class Summariser:
    """Reduces a data set to the summary of each of its `groups`."""

    dataset: Dataset
    groups: Groups
    inputs: Inputs
    metrics: WatchedMetrics
    forecaster: Forecaster | None
    outside: Array  # the rows with a value that the reference never had
    seed: int

    def summaries(
        self, histograms: list[list[Histogram]], ranks: dict[int, Array], followed: Sequence[str]
    ) -> list[Summary]:
        """`ranks` are those of the paired columns' bins, and `followed` names the segments."""
        announce("Estimating periods")
        time, periods = self.dataset.time, np.arange(len(self.groups))
        observed = self.observed(self.metrics.observed, self.groups)
        parts = self._parts(self.metrics.shown, self.groups, periods, observed)
        segments, leads = self._segments(followed), self._leads()
        rates, members = self.group_rates(self.groups), members_of(self.groups)
        return [
            Summary(
                **vars(parts[at]),
                label=label,
                start=None if time is None else float(time[rows].min().astype(float)),
                end=None if time is None else float(time[rows].max().astype(float)),
                partial=label in self.dataset.partial_periods,
                histograms=histograms[at],
                pairs=self._pair_sums(rows, ranks),
                segments=segments[at],
                leads=leads.get(label, {}),
                group_rates=rates.get(label, []),
            )
            for at, (label, rows) in enumerate(zip(self.groups.labels, members, strict=True))
        ]

    def observed(self, metrics: list[Metric], groups: Groups | None = None) -> dict[Any, list[Row]]:
        """The realised metrics of the labelled rows, by their group's label or else under None."""
        return self._measured(Request(metrics, baselines=False), groups)

    def _measured(self, request: Request, groups: Groups | None) -> dict[Any, list[Row]]:
        if not (request.metrics and self._labelled.any()):
            return {}
        index, known, design = self._known
        table = estimate(known, design, request, groups and groups.take(index), "period")
        return table.rows_by_key("period", named=True, include_key=True)

    def group_rates(self, periods: Groups) -> dict[str, list[Row]]:
        """Each protected group's estimates, by period. Shares of decisions need no labels."""
        dataset = self.dataset
        by_period: dict[str, list[Row]] = {}
        of_labels = [metric for metric in self.metrics.audited if metric.needs_labels]
        of_decisions = [metric for metric in self.metrics.audited if not metric.needs_labels]
        for column in filter(dataset.segments.__contains__, dataset.protected):
            names = slice_names(dataset, column)
            cells = _crossed(periods, dataset.segments[column].codes, len(names))
            rows = self._decisions(of_decisions, cells) if of_decisions else []
            rows += chain(*self.observed(of_labels, cells).values())
            for row in rows:
                period, group = divmod(int(row["period"]), len(names))
                label = periods.labels[period]
                scope = {"period": label or None, "slice": names[group]}
                by_period.setdefault(label, []).append(row | scope)
        return by_period

    def _decisions(self, metrics: list[Metric], groups: Groups) -> list[Row]:
        """Metrics that read no outcome, on all rows. The predictions stand in for outcomes."""
        dataset = replace(self.dataset, target=self.dataset.models[0].prediction)
        request = Request(metrics, baselines=False)
        return estimate(dataset, deal(dataset, self.seed), request, groups, "period").to_dicts()

    def _leads(self) -> dict[str, dict[str, tuple[float, float]]]:
        """By period and loss. A paired difference is far less noisy than the loss itself."""
        guards = self.metrics.guards
        losses = {m.name: m for m in (*guards.losses, guards.money) if m}
        leads: dict[str, dict[str, tuple[float, float]]] = {}
        for row in chain(*self._measured(Request(list(losses.values())), self.groups).values()):
            if None not in (row["against"], row["value"], row["error"]):
                name, by_loss = row["metric"], leads.setdefault(row["period"], {})
                lead = losses[name].advantage(row["value"]), row["error"]
                by_loss[name] = min(lead, by_loss.get(name, lead))
        return leads

    @cached_property
    def _labelled(self) -> Array:
        return self.dataset.labelled

    @cached_property
    def _known(self) -> tuple[Array | slice, Dataset, Design]:
        """The labelled rows: which they are, their data and their design."""
        index = slice(None) if self._labelled.all() else np.flatnonzero(self._labelled)
        known = replace(self.dataset, features=pl.DataFrame(), ids=None)
        known = known if isinstance(index, slice) else known.take(index)
        return index, known, choose_design(known, self.seed)

    def _parts(
        self, metrics: list[Metric], groups: Groups, periods: Array, observed: dict[Any, list[Row]]
    ) -> dict[int, Part]:
        """Those of the groups that have rows. `periods` holds each one's period, or -1 to skip."""
        members = members_of(groups)

        def part(group: int) -> Part:
            rows = members[group]
            copies, mass = self.inputs.copies[rows], take(self.dataset.mass, rows)
            return Part(
                rows=int(copies.sum()),
                labelled=int(copies[self._labelled[rows]].sum()),
                forecast=self.forecaster and self.forecaster(metrics, periods[group], rows),
                outside=float(np.average(self.outside[rows], weights=mass)),
                observed=observed.get(groups.labels[group], []),
            )

        wanted = [at for at, rows in enumerate(members) if len(rows) and periods[at] >= 0]
        size = len(self.dataset) * max(len(self.dataset.task.classes), 10) // len(groups)
        users_code = any(isinstance(metric.tally, Function) for metric in metrics)
        return dict(zip(wanted, in_parallel(part, wanted, 0 if users_code else size), strict=True))

    def _segments(self, followed: Sequence[str]) -> list[dict[str, Part]]:
        by_period: list[dict[str, Part]] = [{} for _ in self.groups.labels]
        for segments in segmentations(self.dataset):
            names = [name for name in followed if name in segments.labels]
            width = len(names) + 1  # the last place is for the segments that are not followed
            places = [names.index(n) if n in names else width - 1 for n in segments.labels]
            cells = _crossed(self.groups, np.take(places, segments.codes), width)
            period, place = np.divmod(np.arange(len(cells)), width)
            primary, wanted = self.metrics.shown[:1], np.where(place < len(names), period, -1)
            parts = self._parts(primary, cells, wanted, self.observed(primary, cells))
            for cell, part in parts.items():
                by_period[period[cell]][names[place[cell]]] = part
        return by_period

    def _pair_sums(self, rows: Array, ranks: dict[int, Array]) -> Array:
        rows = rows[sample_rows(len(rows), pairs.MOST_ROWS)]
        places = np.array([rank[self.inputs.codes[at, rows]] for at, rank in ranks.items()])
        return pairs.products(places, take(self.inputs.rows.weight, rows))


def _crossed(periods: Groups, codes: Array, width: int) -> Groups:
    """A numbered group for each period with each of so many codes."""
    cells = periods.codes.astype(np.intp) * width + codes
    return Groups(cells, tuple(map(str, range(len(periods) * width))))
