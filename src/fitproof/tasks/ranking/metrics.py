"""Each query's value of each metric, as the exact mean over all orders of its tied items."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fitproof.errors import InputError
from fitproof.stats.intervals import chance_of_none
from fitproof.stats.metrics import Family, Metric
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Sums
from fitproof.tasks.ranking.lists import Hits, Lists

TOP = 10
PRIMARY = f"ndcg@{TOP}"
_GUARDS = (PRIMARY, "map")  # the top of a list, and the whole of it
_WHOLE = 10**9


@dataclass(frozen=True, eq=False)
class Cut:
    """The first `depth` places of each list."""

    lists: Lists
    all_hits: Hits
    depth: int

    @cached_property
    def hits(self) -> Hits:
        every = self.all_hits
        reached = every.above < self.depth
        return every if reached.all() else every.take(np.flatnonzero(reached))

    @cached_property
    def places(self) -> Array:
        """How many of each tie's places lie within the cut."""
        return np.minimum(self.depth - self.hits.above, self.hits.size)

    @cached_property
    def dcg(self) -> Array:
        discounts = self._over_places(lambda rank: 1 / np.log2(rank + 1))
        return self._by_query(self.hits.gain / self.hits.size * discounts)

    @cached_property
    def retrieved(self) -> Array:
        """The number of relevant items within the cut."""
        return self._by_query(self.hits.relevant / self.hits.size * self.places)

    @cached_property
    def total_gain(self) -> Array:
        return self._by_query(self.hits.gain / self.hits.size * self.places)

    def precisions(self) -> Array:
        """The sum of the precisions at the relevant items (McSherry and Najork, 2008)."""
        hits = self.hits
        others = (hits.relevant - 1) / np.maximum(hits.size - 1, 1)  # relevant, per tied place
        lead = hits.earlier + 1 - (hits.above + 1) * others
        sums = lead * self._over_places(np.reciprocal) + others * self.places
        return self._by_query(hits.relevant / hits.size * sums)

    def any_retrieved(self) -> Array:
        first = self.hits.first
        places = np.minimum(self.depth - first.above, first.size)
        return self._by_query(1 - chance_of_none(places, first.size, first.relevant), first)

    def reciprocal_rank(self) -> Array:
        """Ties that are alike are worked out once, since each takes a sum over its places."""
        first = self.hits.first
        traits = (first.above, first.size, first.relevant)
        order = np.lexsort(traits)
        is_new = np.diff(np.array(traits)[:, order], prepend=-1).any(0)
        above, size, relevant = (values[order[is_new]] for values in traits)
        places = np.minimum(self.depth - above, size - relevant + 1)
        tie = np.repeat(np.arange(len(places)), places)
        missed = np.arange(len(tie)) - (places.cumsum() - places)[tie]
        above, size, relevant = above[tie], size[tie], relevant[tie]
        chance = chance_of_none(missed, size, relevant) * relevant / (size - missed)
        means = np.bincount(tie, chance / (above + missed + 1))
        return self._by_query(means[is_new.cumsum() - 1], first.take(order))

    def of_best(self, dcg: Array) -> Array:
        """As a share of the ideal order's."""
        lists, depth = self.lists, self.depth
        if depth not in lists.best:
            lists.best[depth] = Cut(lists, lists.ideal, depth).dcg
        return dcg / np.where(lists.best[depth] > 0, lists.best[depth], 1)

    def per_relevant(self, totals: Array) -> Array:
        return totals / np.maximum(self.lists.relevant.sizes, 1)

    def _over_places(self, weight: Callable[[Array], Array]) -> Array:
        """For each tie, the sum of a function of rank over its `places`."""
        above, ends = self.hits.above, self.hits.above + self.places
        sums = np.append(0, weight(np.arange(1.0, ends.max(initial=0) + 1)).cumsum())
        return sums[ends] - sums[above]

    def _by_query(self, values: Array, hits: Hits | None = None) -> Array:
        return np.bincount((hits or self.hits).query, values, self.lists.count).astype(float)


def query_values(lists: Lists, hits: Hits, names: Collection[str]) -> dict[str, Array]:
    """Each query's value of each named metric, for one order of the lists."""
    cuts = {depth: Cut(lists, hits, depth) for depth in map(depth_of, names)}
    return {n: FORMULAS[family_of(n)].value(cuts[depth_of(n)]).clip(0, 1) for n in names}


class Formula(NamedTuple):
    title: str
    about: str  # with a place for the part of the list that counts
    value: Callable[[Cut], Array]
    ordered: bool = True  # the order within the cut matters, so it also has a value without one


FORMULAS = {
    "ndcg": Formula(
        "NDCG",
        "how near {} comes to the ideal order, with higher places counting more",
        lambda cut: cut.of_best(cut.dcg),
    ),
    "map": Formula(
        "MAP",
        "the mean precision at each relevant item, with 0 for those not in {}",
        lambda cut: cut.per_relevant(cut.precisions()),
    ),
    "mrr": Formula(
        "MRR",
        "the mean of 1 over the rank of the first relevant item in {}",
        Cut.reciprocal_rank,
    ),
    "precision": Formula(
        "Precision",
        "the share of places in {} that hold a relevant item",
        lambda cut: cut.retrieved / cut.depth,
        ordered=False,
    ),
    "recall": Formula(
        "Recall",
        "the share of a query's relevant items that are in {}",
        lambda cut: cut.per_relevant(cut.retrieved),
        ordered=False,
    ),
    "hit_rate": Formula(
        "Hit rate",
        "the share of queries with a relevant item in {}",
        Cut.any_retrieved,
        ordered=False,
    ),
}
DEFAULTS = (PRIMARY, "map", "mrr", f"precision@{TOP}", f"recall@{TOP}", f"hit_rate@{TOP}")


def family_of(name: str) -> str:
    return name.partition("@")[0]


def depth_of(name: str) -> int:
    return int(name.partition("@")[2] or _WHOLE)


def mean_over_queries(name: str) -> Sums:
    def term(rows: Rows) -> Array:
        if name not in rows.extra:
            raise InputError(
                f"{name} was not worked out when these lists were first read. Name it in --metric "
                "from the start."
            )
        return rows.extra[name]

    return Sums((term,))


def _metric(family: str, depth: str | None) -> Metric:
    formula, suffix = FORMULAS[family], f"@{depth}" if depth else ""
    name = family + suffix
    return Metric(
        name,
        formula.title + suffix,
        formula.about.format(f"the top {depth}" if depth else "the list"),
        mean_over_queries(name),
        proportion=family == "hit_rate",
        guard="ranking" if name in _GUARDS else None,
    )


def _family(example: str) -> Family:
    family = family_of(example)
    depth = r"(?:@([1-9]\d{0,8}))" + ("?" if FORMULAS[family].ordered else "")
    return Family(example, family + depth, partial(_metric, family))


METRICS = [_family(name) for name in DEFAULTS]
