"""What `monitor` watches of a ranking."""

import polars as pl

from fitproof.data.dataset import Model
from fitproof.tasks.ranking.task import TOP_SCORE, Ranking
from fitproof.tasks.watching import Watching


class RankingWatching(Watching, task=Ranking):
    def outputs(self, model: Model) -> list[pl.Series]:
        """The items' own features are not kept, so a fault in them shows only in the scores."""
        top = pl.Series(TOP_SCORE, model.extra[TOP_SCORE], nan_to_null=True)
        return [pl.Series("items ranked", model.prediction), top]

    def follows_outcome(self, name: str) -> bool:
        return name != TOP_SCORE
