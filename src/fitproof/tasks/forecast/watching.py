"""How `monitor` compares forecasts between periods."""

from fitproof.data.dataset import Dataset
from fitproof.stats.metrics import Metric
from fitproof.tasks.forecast.metrics import Rooted
from fitproof.tasks.forecast.task import Forecast
from fitproof.tasks.watching import Watching


class ForecastWatching(Watching, task=Forecast):
    def steadier_metric(self, reference: Dataset, primary: Metric) -> tuple[str, str] | None:
        if reference.periods is None or not isinstance(primary.tally, Rooted):
            return None
        return "mase", "A period holds part of each cutoff's forecasts, so its RMSSE is too low"
