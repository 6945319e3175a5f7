"""What `monitor` watches of a ranking."""

import polars as pl

from fitproof.data.dataset import Model
from fitproof.tasks.ranking.task import Ranking
from fitproof.tasks.watching import Watching


class RankingWatching(Watching, task=Ranking):
    def outputs(self, model: Model) -> list[pl.Series]:
        """The scale of the scores says nothing about the lists."""
        return [pl.Series("items ranked", model.prediction)]
