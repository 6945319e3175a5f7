"""Kinds of task that fitproof has never heard of, each unlike the built-in ones in its own way."""

from dataclasses import dataclass

import numpy as np

from fitproof.data.dataset import Model
from fitproof.data.task import Cases, Constant, Task
from fitproof.stats.metrics import Family, Metric
from fitproof.stats.rows import Groups
from fitproof.stats.tallies import Sums


@dataclass(frozen=True)
class Bearings(Task):
    """Claims data by its columns, and brings a metric and a constant baseline."""

    kind: str = "bearings"

    @classmethod
    def claims(cls, table, options):
        return table is not None and table.has("bearing")

    @classmethod
    def infer_roles(cls, cells, layout):
        layout.roles.setdefault("target", "bearing")

    def metrics(self, settings):
        def degrees_off(rows):
            return np.abs((rows.prediction - rows.target + 180) % 360 - 180)

        about = "the mean angle between prediction and outcome"
        tally = Sums((degrees_off,))
        return [Metric("angle", "Angle", about, tally, direction="lower", range=(0, 180))]

    def constants(self, rows, groups, metrics):
        return [Constant("north", metrics, np.zeros(len(groups)))]


@dataclass(frozen=True)
class Marks(Task):
    """Has no truth, and an option of its own for each model's column."""

    kind: str = "marks"

    has_target = False
    prediction_role = "mark"

    def metrics(self, settings):
        return [Metric("mean_mark", "Mean mark", "the mean mark", Sums((lambda r: r.prediction,)))]


@dataclass(frozen=True)
class Races(Task):
    """Its cases are groups of rows, with arrays, a baseline and a segment of its own."""

    kind: str = "races"

    roles = ("race",)
    case_role = "race"

    def encode(self, data):
        rows, race = super().encode(data), data.cases
        won, runners = np.bincount(race, rows.target), np.bincount(race)

        def ranked(model):
            winner = np.bincount(race, model.prediction * rows.target)
            place = 1 + np.bincount(race, model.prediction > winner[race])
            return Model(model.name, winner, extra={"place": place})

        middle = Model("mid-field", won, extra={"place": (runners + 1) / 2})
        return Cases(
            won,
            tuple(map(ranked, rows.models)),
            tuple(map(ranked, rows.baselines)),
            task_baselines=(middle,),
            extra={"runners": runners},
            segments={"field": Groups((runners > 5) * 1, ("small", "large"))},
        )

    def metrics(self, settings):
        def beaten(rows):
            return (rows.extra["runners"] - rows.extra["place"]) / (rows.extra["runners"] - 1)

        def placed(k):
            about = f"the share of winners among the {k} favourites"
            tally = Sums((lambda rows: rows.extra["place"] <= int(k),))
            return Metric(f"placed@{k}", f"Placed in {k}", about, tally, proportion=True)

        about = "the share of its rivals that the winner was put ahead of"
        return [
            Metric("beaten", "Rivals beaten", about, Sums((beaten,))),
            Family("placed@1", r"placed@(\d+)", placed),
        ]
