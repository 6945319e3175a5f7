"""From rows of items to queries with their metrics, for the models and the baselines."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.dataset import Model
from fitproof.data.labels import amounts
from fitproof.data.task import Cases, Input
from fitproof.errors import InputError
from fitproof.models.imports import import_named
from fitproof.results.phrases import quoted
from fitproof.stats.arrays import scramble
from fitproof.stats.metrics import Metric
from fitproof.stats.points import point_values
from fitproof.stats.rows import Array, Groups, Rows
from fitproof.tasks.ranking.lists import Hits, Lists, changes
from fitproof.tasks.ranking.metrics import FORMULAS, TOP, Cut, depth_of, family_of, query_values
from fitproof.tasks.ranking.task import RELEVANT, TOP_SCORE, Ranking


def encode(task: Ranking, data: Input) -> Cases:
    assert data.cases is not None
    cells, layout = data.cells, data.layout
    queries = Queries(task, cells, layout.roles, data.cases, custom_metrics(data.options))
    if "item" in layout.roles:
        queries.refuse_repeats()
    listed = cells.table.roles.get("listed")
    models, scores = [], []
    for outputs in layout.models + layout.baselines:
        values = cells.numbers(column := outputs.columns[-1])
        if listed and column != cells.table.roles.get("baseline"):
            values = np.where(cells.numbers(listed) > 0, values, np.nan)
        models.append(queries.model(outputs.name, values))
        if task.drawn and "item" in layout.roles:
            models[-1].extra.update(queries.coverage(values))
        scores.append(values)
    candidates = len(layout.models)
    first = scores[0] if scores else np.zeros(len(cells))
    built_in = () if data.unlabelled else tuple(queries.baselines(~np.isnan(first)))
    lists = queries.lists
    target = np.where(queries.unjudged() < lists.sizes, lists.relevant.sizes, np.nan)
    return Cases(target, tuple(models[:candidates]), tuple(models[candidates:]), built_in)


def custom_metrics(options: Any) -> list[Metric]:
    """The user's own among those of --metric."""
    given = (
        import_named(each, "--metric") if isinstance(each, str) and ":" in each else each
        for each in getattr(options, "metric", ())
    )
    return [each for each in given if isinstance(each, Metric)]


@dataclass(frozen=True, eq=False)
class Queries:
    """The rows in use, with the code of each one's query."""

    task: Ranking
    cells: Cells
    columns: dict[str, str]
    query: Array
    custom: list[Metric]

    @cached_property
    def grades(self) -> Array:
        return amounts(self.cells, self.columns["target"])

    @cached_property
    def lists(self) -> Lists:
        gain = self.grades if self.task.gain == "linear" else np.exp2(self.grades) - 1
        return Lists(self.query, gain, int(self.query.max()) + 1)

    @cached_property
    def items(self) -> Array:
        """Small whole numbers that do not depend on the order of the rows."""
        table, column = self.cells.table, self.columns["item"]
        if (raw := table.raw(column)).dtype.is_integer() and not raw.has_nulls():
            ids = raw.to_numpy()
            if ids.min() >= 0 and ids.max() < len(ids):
                return self.cells.of(ids)
        hashes = pl.Series(self.cells.of(table.hashes(column).fill_null(0).to_numpy()))
        known = hashes.unique().sort()
        return hashes.replace_strict(known, pl.int_range(len(known), eager=True)).to_numpy()

    def refuse_repeats(self) -> None:
        size = int(self.items.max()) + 1
        pairs = self.query * size
        pairs += self.items.astype(np.int64, copy=False)
        ordered = pairs.astype(np.min_scalar_type(self.lists.count * size))
        ordered.sort()
        if (ordered[1:] == ordered[:-1]).any():
            place = self.cells.where(~pl.Series(pairs).is_first_distinct().to_numpy())
            raise InputError(
                f"{quoted(self.columns['item'])} repeats within one "
                f"{quoted(self.columns['query'])}, at {place}, so an item would count twice. Keep "
                "one row for each, or name a --query that tells the lists apart."
            )

    def unjudged(self, scores: Array | None = None) -> Array:
        """How many items of each query have no grade, among all or those with a score."""
        rows = np.flatnonzero(np.isnan(self.grades))
        rows = rows if scores is None else rows[~np.isnan(scores[rows])]
        return np.bincount(self.query[rows], minlength=self.lists.count)

    def model(self, name: str, given: Array) -> Model:
        """Only the order of the scores is judged. The `prediction` is the length of each list."""
        lists, task = self.lists, self.task
        scores = self._untied(given) if task.ties == "trec" else given
        hits, lengths = lists.ranked(scores), lists.lengths(scores)
        extra = query_values(lists, hits, task.scored) | self._custom(scores)
        extra["unjudged"] = self.unjudged(scores)
        extra["missed"] = lists.relevant.sizes - lists.relevant.lengths(scores[lists.relevant_rows])
        if task.drawn:
            extra["order"] = self._gain_from_order(hits, lengths)
            extra[RELEVANT], extra[TOP_SCORE] = lists.relevant.sizes, lists.highest(given)
        return Model(name, lengths * 1.0, extra=extra)

    def baselines(self, listed: Array) -> Iterator[Model]:
        """They reorder the `listed` items, or draw on the catalogue if the lists do."""
        lists, scored = self.lists, self.task.scored
        lengths = lists.sizes - np.bincount(self.query[~listed], minlength=lists.count)
        random = query_values(lists, lists.shuffled(listed, lengths), scored)
        random |= self._custom(np.where(listed, 0.0, np.nan)) if self.custom else {}
        if "item" not in self.columns:
            yield Model("random order", lengths * 1.0, extra=random)
            return
        counts = self._popularity()
        if listed[lists.relevant_rows].all():
            scores = counts.ravel()[(self._half * counts.shape[1])[self.query] + self.items]
            scores[~listed] = np.nan
            popular = query_values(lists, lists.ranked(scores), scored) | self._custom(scores)
        else:
            popular = query_values(lists, self._from_catalogue(counts), scored)
            popular |= {metric.name: np.full(lists.count, np.nan) for metric in self.custom}
            unmoved = tuple(  # by any order of the same items
                name
                for name in scored
                if not FORMULAS[family_of(name)].ordered and depth_of(name) >= lengths.max()
            )
            random |= query_values(lists, self._from_catalogue(0 * counts), unmoved)
        yield Model("random order", lengths * 1.0, extra=random)
        yield Model("popularity", lengths * 1.0, extra=popular)

    def _popularity(self) -> Array:
        """How often each item is relevant in the other half of the queries, by (half, item).

        Counted on a query's own outcomes, popularity would give them away.
        """
        lists, size = self.lists, int(self.items.max()) + 1
        cells = ~self._half[lists.relevant.query] * size + self.items[lists.relevant_rows]
        return np.bincount(cells, minlength=2 * size).reshape(2, size).astype(float)

    def _from_catalogue(self, scores: Array) -> Hits:
        """Every query is shown the whole catalogue, in the order of `scores` by (half, item)."""
        query, gain = self.lists.relevant.query, self.lists.relevant.gain
        above, size = np.zeros((2, len(query)), int)
        for side, catalogue in enumerate(np.sort(-scores[:, np.bincount(self.items) > 0])):
            rows = np.flatnonzero(self._half[query] == side)
            keys = -scores[side, self.items[self.lists.relevant_rows[rows]]]
            above[rows] = catalogue.searchsorted(keys)
            size[rows] = catalogue.searchsorted(keys, "right") - above[rows]
        order = np.lexsort((above, query))
        return Hits.of(query[order], above[order], size[order], gain[order])

    def _custom(self, scores: Array) -> dict[str, Array]:
        """The user's metrics of each query's grades in ranked order, with scores that count down.

        Relevant items that are not on the list follow, with the score 0. Ties fall at random, by a
        hash of the query, so that the order of the rows changes nothing.
        """
        if not self.custom:
            return {}
        query, sizes, grades = self.query, self.lists.sizes, np.fmax(self.grades, 0)
        seeds = self.cells.table.hashes(self.columns["query"]).fill_null(0).to_numpy()
        order = np.lexsort((grades, -scores, query))
        place = np.arange(len(query)) - (sizes.cumsum() - sizes)[query[order]]
        luck = scramble(self.cells.of(seeds)[order] + place.astype(np.uint64))
        order = order[np.lexsort((luck, -scores[order], query[order]))]
        falling = (self.lists.lengths(scores)[query[order]] - place).clip(min=0.0)
        rows = Rows(grades[order], falling, falling)
        kept = np.flatnonzero(rows.target + falling)
        groups = Groups(query[order][kept], ("",) * len(sizes))
        values = point_values(self.custom, rows.take(kept), groups)
        return {metric.name: each for metric, each in zip(self.custom, values, strict=True)}

    @cached_property
    def _half(self) -> Array:
        """Splits the queries in two by their ids."""
        cells, column = self.cells, self.columns["query"]
        starts, rows = np.flatnonzero(changes(self.query)), np.empty(self.lists.count, int)
        rows[self.query[starts]] = starts if cells.kept is None else cells.kept[starts]
        return cells.table.some(rows, [column]).hashes(column).to_numpy() % 2 > 0

    def _untied(self, scores: Array) -> Array:
        """trec_eval reads scores in single precision, and puts the later id first among equals."""
        ids = self.cells.table.keys(self.columns["item"])
        ids = ids if self.cells.kept is None else ids[self.cells.kept]
        rows = pl.DataFrame({"score": pl.Series(scores).cast(pl.Float32), "id": ids})
        ranks = rows.select(pl.arg_sort_by("score", "id").arg_sort()).to_series().to_numpy()
        return np.where(np.isnan(scores), np.nan, ranks)

    def _gain_from_order(self, hits: Hits, lengths: Array) -> Array:
        """The NDCG of the top items, less what the same items get in a random order."""
        top, places = Cut(self.lists, hits, TOP), lengths.clip(1, TOP)
        discounts = (1 / np.log2(np.arange(TOP) + 2)).cumsum()[places - 1]
        return top.of_best(top.dcg - top.total_gain / places * discounts).round(12)

    def coverage(self, scores: Array) -> dict[str, Array]:
        """How many items there are, and how many reach a top ten, repeated for each query."""
        rows = pl.DataFrame({"query": self.query, "item": self.items, "score": scores})
        best = pl.col("item").top_k_by(["score", "item"], TOP)
        top = rows.drop_nans("score").group_by("query").agg(best)["item"].explode()
        sizes = {"catalogue": rows["item"].n_unique(), "recommended": top.n_unique()}
        return {name: np.full(self.lists.count, size) for name, size in sizes.items()}
