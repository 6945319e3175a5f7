"""A data set with its estimates: what the analyses of labelled predictions start from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.engine.design import Design, choose_design
from fitproof.engine.estimate import Request
from fitproof.engine.scoring import Scoring, choose_metrics, headline
from fitproof.engine.survey import survey
from fitproof.options import mention
from fitproof.results.estimates import Estimate, pick
from fitproof.stats.metrics import Metric

T = TypeVar("T")
Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`estimates` also has the engine's `error` and `dof` columns."""

    dataset: Dataset
    design: Design
    metrics: Sequence[Metric]
    estimates: pl.DataFrame
    options: Scoring
    _shared: dict[Any, Any] = field(default_factory=dict, init=False)  # a copy starts afresh

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        options: Scoring,
        *,
        extend: bool = False,
        pairs: Sequence[tuple[str, str]] | None = None,
    ) -> "Evaluation":
        metrics = choose_metrics(dataset, options, extend=extend)
        design = choose_design(dataset, options.seed)
        estimates = survey(dataset, design, Request(metrics, pairs=pairs))
        return cls(dataset, design, metrics, estimates, options)

    @property
    def primary(self) -> Metric:
        """The first metric on which one value is better than another."""
        return next((m for m in self.metrics if m.directed), self.metrics[0])

    def metric(self, name: str) -> Metric | None:
        return next((metric for metric in self.metrics if metric.name == name), None)

    def once(self, analysis: Callable[["Evaluation"], T]) -> T:
        """The result of an analysis that several others need."""
        if analysis not in self._shared:
            self._shared[analysis] = analysis(self)
        return self._shared[analysis]

    def overall(self, model: str, metric: str, against: str | None = None) -> Estimate | None:
        """An estimate for the whole data, if it is defined."""
        return self._overall.get((model, against, metric))

    def toughest(self, model: str, metric: Metric) -> Estimate | None:
        """The model's difference from the baseline that it does least well against."""
        models = {other.name for other in self.dataset.models}
        gaps = [
            row
            for (name, against, measured), row in self._overall.items()
            if (name, measured) == (model, metric.name) and against and against not in models
        ]

        def lead(gap: Estimate) -> float:
            if metric.ideal is not None:  # the baseline nearest to it is the hardest to beat
                rival = self.overall(gap["against"], metric.name) or gap
                return abs(rival["value"] - metric.ideal)
            return metric.advantage(gap["value"]) if metric.directed else 0

        return min(gaps, key=lead, default=None)

    def against_built_in(self) -> "Evaluation":
        """The same evaluation without differences from the user's own baselines."""
        names = [baseline.name for baseline in self.dataset.baselines]
        kept = self.estimates.filter(~pl.col("against").is_in(names).fill_null(False))
        return replace(self, estimates=kept)

    @property
    def about(self) -> dict[str, Any]:
        dataset, names = self.dataset, self.dataset.class_names
        gaps = (self.toughest(dataset.models[0].name, metric) for metric in self.metrics)
        return {
            "data": dataset.name,
            "task": dataset.task.kind,
            "classes": list(dataset.task.classes),
            **({} if names == dataset.task.classes else {"class_names": list(names)}),
            "models": [model.name for model in dataset.models],
            "baselines": [model.name for model in dataset.baselines],
            "metrics": [metric.name for metric in self.metrics],
            "directions": {metric.name: metric.direction for metric in self.metrics},
            "one_sided": [metric.name for metric in self.metrics if metric.one_sided],
            "headline_metrics": headline(self.metrics, self.options),
            "best_baselines": {gap["metric"]: gap["against"] for gap in gaps if gap},
            "partial_periods": list(dataset.partial_periods),
            **dataset.timing,
        }

    @property
    def notes(self) -> list[str]:
        """What was inferred or left to a default."""
        task, notes = self.dataset.task, list(self.dataset.notes)
        if not self.options.metric:
            why = f", since {task.why_primary}" if task.why_primary else ""
            notes.append(f"The primary metric is {self.primary.name}{why} ({mention('metric')}).")
        notes += task.notes(self.dataset, self.metrics)
        if self.dataset.weight is not None:
            notes.append("Shares, totals and the counts in charts are weighted.")
        notes += dict.fromkeys(metric.note for metric in self.metrics if metric.note)
        return [*notes, self.design.note]

    @cached_property
    def _overall(self) -> dict[tuple[str, str | None, str], Estimate]:
        whole = pl.concat([pick(self.estimates), pick(self.estimates, against=...)])
        rows = whole.drop_nulls("value").iter_rows(named=True)
        return {(row["model"], row["against"], row["metric"]): Estimate(row) for row in rows}
