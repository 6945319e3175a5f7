"""The ranking task. A case is a query, whose target is its number of relevant items."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset, Model
from fitproof.data.labels import amounts
from fitproof.data.roles import Roles
from fitproof.data.roles.layout import Layout, Outputs
from fitproof.data.task import Cases, Input, Loss, Settings, Task
from fitproof.errors import InputError
from fitproof.io.sources.trec import is_trec
from fitproof.io.table import Table
from fitproof.options import flag, mention
from fitproof.results.notes import notes_with
from fitproof.results.phrases import counted, percent, quoted
from fitproof.stats.metrics.declaration import Family, Metric, mean
from fitproof.stats.rows import Array, Rows
from fitproof.tasks.ranking.metrics import DEFAULTS, METRICS, PRIMARY, family_of, mean_over_queries

DEPTHS = (1, 3, 5, 10, 20, 50, 100)  # at which the primary metric is drawn
UNJUDGED, UNANSWERED = "unjudged_queries", "unanswered_queries"  # reasons to be left out
RELEVANT, TOP_SCORE = "relevant items", "top score"  # further arrays of each model
_HIGHEST_GRADE = 100  # as a power of 2


def queries(count: float) -> str:
    return counted(count, "query", "queries")


def in_parts(dataset: Dataset) -> bool:
    """Whether the queries were too many to be encoded together."""
    return any(note.facts["parts"] > 1 for note in notes_with(dataset.notes, "parts"))


@dataclass(frozen=True)
class Ranking(Task):
    """The lists are not kept: each model has an array in `extra` for each metric in `scored`."""

    kind: str = "ranking"
    gain: str = "linear"
    ties: str = "mean"
    scored: tuple[str, ...] = ()
    drawn: str = ""  # the metric that is also scored at each of DEPTHS

    roles = ("query", "item")
    case_role = "query"
    cases = "queries"
    score_role = "score"
    primary = (PRIMARY,)

    @classmethod
    def claims(cls, table: Table | None, options: Roles) -> bool:
        return super().claims(table, options) or (table is not None and is_trec(table.notes))

    @classmethod
    def join(cls, table: Table, options: Roles) -> Table:
        from fitproof.tasks.ranking.joins import joined

        return joined(table, options)

    @classmethod
    def infer_roles(cls, cells: Cells, layout: Layout) -> None:
        table = cells.table
        if is_trec(table.notes):
            layout.roles = {"query": "query", "item": "item"} | layout.roles
        if "listed" in table.roles:
            layout.ignore += (table.roles["listed"],)
        if (rival := table.roles.get("baseline")) and rival not in layout.outputs:
            layout.baselines += (Outputs(rival, score=rival),)
        score = None if layout.models else table.get("score", "--score")
        if score in layout.free(table.columns):
            is_run = rival not in (None, table.name) and is_trec(table.notes)  # as the rival is
            layout.models = (Outputs(table.name if is_run else score, score=score),)
            cells.notes.append(f"Inferred {mention('score', score)}.")
        relevance = None if "target" in layout.roles else table.get("relevance", "--target")
        if relevance in layout.free(table.columns):
            layout.roles["target"] = relevance
            cells.notes.append(f"Inferred {mention('target', relevance)}.")
        if "target" not in layout.roles and is_trec(table.notes):
            raise InputError(f"{table.name} is a TREC run. Add --labels with its qrels file.")

    @classmethod
    def settle(cls, data: Input) -> "Ranking":
        options: Any = data.options
        if refused := [option for option in data.classifying if option != "score"]:
            raise InputError(f"{flag(refused[0])} does not apply to a ranking. Leave it out.")
        named = [n for n in getattr(options, "metric", ()) if isinstance(n, str) and ":" not in n]
        words = re.findall(r"[\w@]+", " ".join([*named, *getattr(options, "criteria", ())]).lower())
        asked = [word for word in words if any(re.fullmatch(m.pattern, word) for m in METRICS)]
        drawn = "" if data.brief else family_of(asked[0] if named and asked else PRIMARY)
        ladder = [f"{drawn}@{depth}" for depth in DEPTHS if drawn]
        scored = tuple(dict.fromkeys([*DEFAULTS, *asked, *ladder]))
        task = cls(cls.kind, options.gain or "linear", options.ties or "mean", scored, drawn)
        task.require(data)
        return task

    def require(self, data: Input) -> None:
        """An empty grade is an unjudged item, and an empty score one that is not on the list."""
        cells, table, roles = data.cells, data.cells.table, data.layout.roles
        target, item = roles["target"], roles.get("item")
        if item and (table.raw(item).has_nulls() or table.is_untyped(item)):
            cells.require(item, cells.of(table.keys(item).is_null().to_numpy()))
        if not item and self.ties == "trec":
            raise InputError("--ties trec orders tied items by their ids. Add --item.")
        for outputs in data.layout.models + data.layout.baselines:
            cells.require_numbers(outputs.columns[-1], gaps=True)
        grades = amounts(cells, target)
        if self.gain == "exponential":
            cells.refuse(target, grades > _HIGHEST_GRADE, "Use --gain linear.")
        if np.isfinite(grades).all():
            return
        cells.refuse(target, np.isinf(grades), "Replace it with a finite number.")
        query = pl.Series(cells.of(table.hashes(roles["query"]).fill_null(0).to_numpy()))
        unjudged = ~query.is_in(query.filter(~np.isnan(grades)).unique().implode())
        if not (count := query.filter(unjudged).n_unique()):
            return
        if not data.unlabelled:
            which = f"whose query has no {quoted(target)} at all"
            cells.leave_out(unjudged.to_numpy(), UNJUDGED, which, note=False)
            cells.left_out[UNJUDGED] = count
        elif (grades > 0).any() and not (grades <= 0).any() and not data.options.drop_missing:
            raise InputError(
                f"Every {quoted(target)} is above 0, and {queries(count)} got none, so searches "
                "that failed would pass for unjudged. Give those a row of grade 0. If they really "
                "are not judged yet, add --drop-missing."
            )

    def encode(self, data: Input) -> Cases:
        from fitproof.tasks.ranking.encoding import encode

        return encode(self, data)

    def metrics(self, settings: Settings) -> Sequence[Family]:
        return METRICS

    def adopt(self, metric: Metric) -> Metric:
        tally = mean_over_queries(metric.name)
        return replace(metric, tally=tally, formula=mean, needs="prediction", events=None)

    def losses(self, rows: Rows, model: Model, metric: Metric) -> Iterator[Loss]:
        """Where nothing is relevant, no order could have done better."""
        if metric.range != (0, 1):  # the user's own, whose best value is unknown
            metric = self.metric(PRIMARY) or metric

        def shortfall(rows: Rows) -> Array:
            return (rows.target > 0) - rows.extra[metric.name]

        yield Loss.of(f"shortfall in {metric.title}", shortfall, rows)

    def instead_of(self, metric: Metric) -> str:
        return "Choose ndcg, map or mrr, or one at a depth: ndcg@5, precision@5, recall@100."

    def notes(self, dataset: Dataset, metrics: Sequence[Metric]) -> list[str]:
        ties = "give the mean over their orders" if self.ties == "mean" else "fall as in trec_eval"
        notes = [
            f"An item is relevant if its grade is above 0. Gain is {self.gain} "
            f"({mention('gain')}), and tied scores {ties} ({mention('ties')})."
        ]
        if count := dataset.left_out.get(UNJUDGED):
            notes.append(f"Left out {queries(count)} with no judged item.")
        if count := (dataset.target == 0).sum():
            notes.append(f"Nothing is relevant for {queries(count)}; each counts as 0.")
        if in_parts(dataset) and "item" in dataset.columns:
            notes.append("Popularity is counted within each part, and the catalogue not at all.")
        for model in dataset.models + dataset.baselines:
            name = quoted(model.name)
            if count := model.extra["unjudged"].sum():
                notes.append(
                    f"{name} ranks {counted(count, 'unjudged item')}, which count as not relevant: "
                    f"{percent(count / model.prediction.sum())} of its lists."
                )
            if count := model.extra["missed"].sum():
                notes.append(f"{name} does not rank {counted(count, 'relevant item')} at all.")
        return notes
