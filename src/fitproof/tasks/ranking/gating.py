"""What a ranker's release must still hold of the benchmark's data."""

from fitproof.tasks.gating import Gating
from fitproof.tasks.ranking.task import RELEVANT, Ranking


class RankingGating(Gating, task=Ranking):
    same_cases = True
    parts = RELEVANT  # a lost item takes its grade with it, and the rest look as good as before
