"""The options that kinds of task bring, which every command that reads predictions inherits."""

from dataclasses import dataclass

from fitproof.tasks.classification.options import Scorecards
from fitproof.tasks.forecast.options import Forecasting
from fitproof.tasks.graded.options import Grading
from fitproof.tasks.ranking.options import RankingOptions
from fitproof.tasks.regression.options import Exposure


@dataclass(frozen=True, kw_only=True)
class TaskOptions(Forecasting, Grading, RankingOptions, Exposure, Scorecards):
    """A kind that has options lists their group, from its own `options.py`, as a base here."""
