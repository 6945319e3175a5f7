"""Backtests of forecasts, whose history is the data itself."""

from dataclasses import replace

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.data.task import Cases
from fitproof.results.notes import notes_without
from fitproof.stats.rows import Array
from fitproof.tasks.forecast.encoding import HORIZON, Observed, Timetable, horizon_segments
from fitproof.tasks.forecast.task import Forecast, inferred_season
from fitproof.tasks.regression.modelling import RegressionModelling


class ForecastModelling(RegressionModelling, task=Forecast):
    def as_of(self, dataset: Dataset, cutoffs: Array) -> Dataset:
        assert dataset.time is not None
        if HORIZON in dataset.extra:  # --horizon or --cutoff says what the features knew
            return replace(dataset, task=replace(self.task, history=True))
        series = np.zeros(len(dataset), np.uint64) if dataset.series is None else dataset.series
        rows = Observed(series, dataset.time, dataset.target, dataset.name)
        timetable, notes = Timetable(rows, None, dataset.zone), list(dataset.notes)
        known = np.minimum(timetable.known_at(cutoffs), timetable.step - 1)
        season = self.task.season or inferred_season(timetable, known, notes)
        cases = timetable.cases(Cases(dataset.target, ()), known, season)
        return replace(
            dataset,
            task=replace(self.task, season=season, history=True),
            task_baselines=cases.task_baselines,
            extra=dataset.extra | cases.extra,
            segments=dataset.segments | horizon_segments(cases.extra[HORIZON]),
            notes=tuple(notes_without(notes, "hindsight")),
        )
