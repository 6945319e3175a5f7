"""What `init` suggests for a ranking."""

from typing import Any

from fitproof.tasks.gating import Gating
from fitproof.tasks.ranking.task import Ranking


class RankingGating(Gating, task=Ranking):
    example_role = "score"

    def example_settings(self) -> dict[str, Any]:
        return {"metric": ["ndcg@10", "recall@10"], "criteria": ["ndcg@10 >= 0.4"]}
