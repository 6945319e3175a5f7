"""What forecasts add to `evaluate`, `measure`, `compare` and `check`."""

from collections.abc import Mapping

import polars as pl

from fitproof.data.dataset import Model
from fitproof.data.task import Loss, metric_title
from fitproof.engine.diagnostics import Analysis, Difficulty
from fitproof.engine.evaluation import Evaluation
from fitproof.options import mention
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.document import Block, Chart, Section
from fitproof.results.findings import Evidence
from fitproof.results.phrases import percent, quoted
from fitproof.results.result import Result
from fitproof.stats.rows import Array, Rows
from fitproof.tasks.forecast import horizons, series
from fitproof.tasks.forecast.metrics import MASE, RMSSE, symmetric_error
from fitproof.tasks.forecast.task import HORIZON, Forecast
from fitproof.tasks.regression.diagnostics import NumberDiagnostics

_AHEAD, _BAND = Axis(HORIZON, "Steps ahead"), ("low", "high")


class ForecastDiagnostics(NumberDiagnostics, task=Forecast):
    def caveats(self, evaluation: Evaluation) -> Evidence:
        usual = super().caveats(evaluation)
        if evaluation.design.dependence or HORIZON not in evaluation.dataset.extra:
            return usual
        caveat = (
            "The forecasts are for too few dates to tell how far other dates would differ, so the "
            "intervals hold for these dates alone."
        )
        return usual + Evidence(sentences=[caveat])

    def checks(self) -> Mapping[str, Analysis]:
        return {
            **super().checks(),
            "foresight": series.foresight,
            "history": series.without_history,
            "horizons": horizons.worse_horizons,
            "intervals": horizons.uncovered_horizons,
        }

    def describe(self, evaluation: Evaluation) -> Evidence:
        usual = super().describe(evaluation)
        return usual + horizons.describe_horizons(evaluation) + series.describe_series(evaluation)

    def remarks_on_lead(self, evaluation: Evaluation) -> list[str]:
        if HORIZON in evaluation.dataset.extra or evaluation.options.horizon is not None:
            return []
        return [
            f"A constant is easy to beat over time. Add {mention('cutoff')}, {mention('horizon')} "
            f"or {mention('train')} to compare with the last known value and season."
        ]

    def difficulty(self, loss: Loss, model: Model) -> Difficulty:
        """Scaled errors grow with the horizon, and no longer with the size of the series."""
        if loss.name not in (MASE.loss_name, RMSSE.loss_name):
            return super().difficulty(loss, model)
        ahead = loss.rows.extra[HORIZON] * 1.0
        return Difficulty([ahead**0.5, ahead] if ahead.min() < ahead.max() else ())

    def movement(self, new: Model, old: Model) -> Array:
        """Relative, since series differ in size."""
        return symmetric_error(Rows(old.prediction, new.prediction))

    @classmethod
    def leading_sections(cls, result: Result) -> list[Section]:
        return [_by_horizon(result), _by_series(result)]


def _by_horizon(result: Result) -> Section:
    rows, models = horizons.by_horizon(result.estimates), result.about["models"]
    if rows.is_empty():
        return Section("By horizon")
    primary, named = result.about["metrics"][0], [*models, *result.about["baselines"]]
    built_in = horizons.LEADS.read(result)["against"].unique().sort().to_list()
    errors = rows.filter(pl.col("model").is_in(named + built_in), metric=primary)
    title = metric_title(primary)
    stated = rows.filter(pl.col("model").is_in(named))

    def chart(name: str, frame: pl.DataFrame, up: Axis, caption: str, *rules: Rule) -> Chart:
        drawing = charts.lines(
            frame, _AHEAD, up, series="model", band=_BAND, points=True, rules=rules
        )
        return Chart(name, drawing, caption)

    claims = horizons.CLAIMS.read(result)["coverage"].unique().sort()
    blocks: list[Block] = [
        Chart(
            f"{title} by horizon",
            charts.lines(errors, _AHEAD, Axis("value", title), series="model", muted=built_in),
            "The dashed line is the best simple rule that needs no model.",
        ),
        chart(
            "Difference from the best baseline",
            horizons.LEADS.read(result),
            Axis("value", f"{title} less the baseline's"),
            "Where the band reaches 0, the gap may be chance.",
            Rule(y=0),
        ),
        chart(
            "Bias by horizon",
            stated.filter(metric="bias"),
            Axis("value", "Forecast minus outcome"),
            "Above 0, forecasts are too high.",
            Rule(y=0),
        ),
        chart(
            "Coverage by horizon",
            stated.filter(metric="coverage"),
            Axis("value", "Outcomes inside the interval", percent=True),
            "Below the dashed line, the interval is too narrow.",
            *(Rule(y=claim, label="claimed") for claim in claims),
        ),
    ]
    return Section("By horizon", blocks)


def _by_series(result: Result) -> Section:
    worst, blocks = series.WORST.read(result), list[Block]()
    for (name,), path in series.PATHS.read(result).group_by("series", maintain_order=True):
        drawing = charts.lines(path, Axis("time", "Time"), Axis("value", "Outcome"), series="line")
        blocks.append(Chart(f"Series {name}", drawing))
    header = {"series": "Series", "rows": "Rows", "loss": "Mean loss"}
    header |= {"share_of_loss": "Share of loss", "mae": "MAE"}
    header |= {"share_of_error": "Share of absolute error", "bias": "Bias"}
    shares = dict.fromkeys(("share_of_loss", "share_of_error"), percent)
    wins = {"model": "Model", "against": "Baseline", "wins": "Series won", "series": "Of"}
    blocks += [
        tables.from_frame(worst, header, shares),
        tables.from_frame(series.WINS.read(result), wins, labels=2),
    ]
    name = quoted(next(iter(worst["model"]), result.about["models"][0]))
    title = metric_title(result.about["metrics"][0])
    intro = f"The series that add most to the {title} of {name}."
    return Section("Worst series", blocks, intro=intro)
