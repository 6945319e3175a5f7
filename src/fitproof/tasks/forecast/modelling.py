"""Backtests of forecasts, whose history is the data itself."""

from dataclasses import replace

from fitproof.data.dataset import Dataset
from fitproof.data.series import looked_back
from fitproof.results.notes import notes_without
from fitproof.stats.rows import Array
from fitproof.tasks.forecast.task import CUTOFF, HORIZON, Forecast
from fitproof.tasks.forecast.timetable import Timetable
from fitproof.tasks.regression.modelling import RegressionModelling


class ForecastModelling(RegressionModelling, task=Forecast):
    def as_of(self, dataset: Dataset, cutoffs: Array) -> Dataset:
        dataset = replace(dataset, task=replace(self.task, history=True))
        if HORIZON in dataset.extra:  # --horizon or --cutoff says what the features knew
            return dataset
        notes = tuple(notes_without(dataset.notes, "hindsight"))
        dataset = replace(dataset, extra=dataset.extra | {CUTOFF: cutoffs}, notes=notes)
        return looked_back(dataset, [Timetable.of(dataset)])
