"""Which series the forecasts win, and which hold their error."""

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.diagnostics import sound_models
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.losses import row_loss
from fitproof.engine.standing import described, standing
from fitproof.options import mention
from fitproof.results.findings import DetailTable, Evidence, Finding, Severity
from fitproof.results.phrases import counted, percent, quoted, some
from fitproof.stats.rows import Array, Groups, weighted
from fitproof.tasks.forecast.history import factorized
from fitproof.tasks.forecast.horizons import against_rival
from fitproof.tasks.forecast.metrics import Scaled
from fitproof.tasks.forecast.task import HORIZON

WORST = DetailTable(
    "worst_series",
    {"model": pl.String, "series": pl.String, "rows": pl.Int64}
    | dict.fromkeys(("loss", "share_of_loss", "mae", "share_of_error", "bias"), pl.Float64),
)
WINS = DetailTable(
    "series_wins",
    {"model": pl.String, "against": pl.String, "series": pl.Int64, "wins": pl.Int64},
)
PATHS = DetailTable(
    "series_paths", {"series": pl.String, "time": pl.String, "line": pl.String, "value": pl.Float64}
)
ACTUAL = "actual"

_LISTED, _DRAWN, _POINTS = 15, 4, 120
_NO_HISTORY = "no-history"
_MUCH_ERROR = 0.25
_FORESIGHT, _TOO_ACCURATE = "knows-the-future", 20  # times more so than every baseline


def describe_series(evaluation: Evaluation) -> Evidence:
    dataset = evaluation.dataset
    groups, evidence = _by_series(dataset), Evidence()
    wins = [row for model in dataset.models if (row := _wins(evaluation, model))]
    if len(groups) > 1 and wins:
        evidence += WINS.of(wins)
    model = _best(evaluation)
    table = _table(evaluation, model, groups)
    if len(groups) > 1:
        evidence += WORST.of(table.head(_LISTED).drop("code"))
        evidence.sentences += _sentences(evaluation, model, table, wins)
    if dataset.time is not None:
        worst = table.head(_DRAWN)["code", "series"].rows()
        paths = (
            _path(dataset, model, np.flatnonzero(groups.codes == at), name) for at, name in worst
        )
        evidence += PATHS.of(pl.concat(paths))
    return evidence


def _best(evaluation: Evaluation) -> Model:
    """The model that the verdict is about."""
    metric = evaluation.primary

    def merit(model: Model) -> float:
        estimate = evaluation.overall(model.name, metric.name)
        return metric.advantage(estimate["value"]) if estimate else -np.inf

    return max(evaluation.dataset.models, key=merit)


def _by_series(dataset: Dataset) -> Groups:
    if dataset.series is None:
        return Groups(np.zeros(len(dataset), np.intp), (dataset.columns["target"],))
    hashes, codes = factorized(dataset.series)
    names = dataset.series_names
    return Groups(codes, tuple(names.get(key, f"#{at}") for at, key in enumerate(hashes.tolist())))


def _losses(evaluation: Evaluation, dataset: Dataset, model: Model) -> Array:
    return row_loss(dataset, model, evaluation.primary).values


def _wins(evaluation: Evaluation, model: Model) -> dict[str, object] | None:
    if not (pair := against_rival(evaluation, model)):
        return None
    known = pair[0]
    if isinstance(evaluation.primary.tally, Scaled):
        known = known.take(np.flatnonzero(~np.isnan(known.extra["scale"])))
    groups, rival = _by_series(known), known.baselines[0]
    ours, theirs = (
        groups.mean(_losses(evaluation, known, each), known.mass) for each in (*known.models, rival)
    )
    wins = int((ours < theirs).sum())
    return {"model": model.name, "against": rival.name, "series": len(groups), "wins": wins}


def _table(evaluation: Evaluation, model: Model, groups: Groups) -> pl.DataFrame:
    """A row for each series, with those that add most to the primary metric first."""
    dataset = evaluation.dataset
    error, loss = model.prediction - dataset.target, _losses(evaluation, dataset, model)
    total, absolute = (groups.sum(weighted(x, dataset.mass)) for x in (loss, np.abs(error)))
    columns = {
        "model": model.name,
        "series": groups.labels,
        "code": np.arange(len(groups)),
        "rows": groups.sum(),
        "loss": groups.mean(loss, dataset.mass),
        "share_of_loss": total / (total.sum() or 1),
        "mae": groups.mean(np.abs(error), dataset.mass),
        "share_of_error": absolute / (absolute.sum() or 1),
        "bias": groups.mean(error, dataset.mass),
    }
    return pl.DataFrame(columns).sort("share_of_loss", "series", descending=[True, False])


def _sentences(
    evaluation: Evaluation, model: Model, table: pl.DataFrame, wins: list[dict[str, object]]
) -> list[str]:
    sentences = [
        f"{quoted(model.name)} beats {described(str(row['against']), evaluation.dataset)} on "
        f"{row['wins']:,} of {row['series']:,} series."
        for row in wins
        if row["model"] == model.name
    ]
    largest = table.sort("share_of_error", "series", descending=[True, False])
    if largest["share_of_error"][0]:
        few = int((largest["share_of_error"].cum_sum() < 0.5).sum()) + 1
        sentences.append(
            f"Half of the total error of {quoted(model.name)} comes from {few:,} series, led by "
            f"{quoted(largest['series'][0])} with {percent(largest['share_of_error'][0])}."
        )
    return sentences


def _path(dataset: Dataset, model: Model, rows: Array, name: str) -> pl.DataFrame:
    """A series' latest outcomes, each beside its forecasts from furthest and from least ahead."""
    assert dataset.time is not None
    ahead = dataset.extra[HORIZON][rows] if HORIZON in dataset.extra else 0
    time = pl.Series(dataset.time[rows])
    frame = pl.DataFrame(
        {"time": time, "ahead": ahead, ACTUAL: dataset.target[rows]}
        | {"forecast": model.prediction[rows]}
    )
    ordered = pl.col("forecast").sort_by("ahead", "forecast")
    lines = {"latest forecast": ordered.first(), "earliest forecast": ordered.last()}
    if not time.is_duplicated().any() or HORIZON not in dataset.extra:
        lines = {"forecast": pl.col("forecast").mean()}
    path = frame.group_by("time").agg(pl.col(ACTUAL).mean(), **lines).sort("time").tail(_POINTS)
    label = pl.col("time").cast(pl.String)
    if time.dtype.is_temporal():
        local = pl.col("time").dt.replace_time_zone("UTC").dt.convert_time_zone(dataset.zone)
        label = local.dt.strftime("%F %R").str.strip_suffix(" 00:00")
    long = path.with_columns(time=label).unpivot(index="time", variable_name="line")
    return long.select(pl.lit(name).alias("series"), pl.all())


def without_history(evaluation: Evaluation) -> Evidence:
    """Forecasts that the primary metric or every baseline has to leave out."""
    dataset = evaluation.dataset
    if HORIZON not in dataset.extra:
        return Evidence()
    lacking = np.ones(len(dataset), bool)
    for rival in dataset.task_baselines:
        lacking &= np.isnan(rival.prediction)
    problem = "had no earlier outcome, so there is nothing to compare their forecasts with"
    if isinstance(evaluation.primary.tally, Scaled):
        lacking |= np.isnan(dataset.extra["scale"])
        problem = f"had too little history, or a flat one, so {evaluation.primary.title} omits them"
    if not lacking.any():
        return Evidence.checked(_NO_HISTORY)
    groups, error = _by_series(dataset), np.abs(dataset.models[0].prediction - dataset.target)
    names = [groups.labels[code] for code in np.unique(groups.codes[lacking])]
    share = float(error[lacking].sum() / (error.sum() or 1))
    message = (
        f"For {counted(int(lacking.sum()), 'forecast')}, {len(names):,} series ({some(names)}) "
        f"{problem}. Those forecasts make {percent(share)} of the total error."
    )
    advice = f"Give them a longer history, or judge them on MAE ({mention('metric', 'mae')})."
    facts = {"rows": int(lacking.sum()), "series": len(names), "share_of_error": share}
    grave = share > _MUCH_ERROR
    headline = f"{percent(share)} of the error is in series without a history. Judge them on MAE."
    severity: Severity = "warning" if grave else "info"
    finding = Finding(_NO_HISTORY, severity, message, advice, evidence=facts, headline=headline)
    return Evidence.checked(_NO_HISTORY, [finding])


def foresight(evaluation: Evaluation) -> Evidence:
    """Forecasts so far ahead of all that the past allows that they probably saw their outcomes."""
    if HORIZON not in evaluation.dataset.extra:
        return Evidence()
    built_in, metric = evaluation.against_built_in(), evaluation.metric("mae")
    findings = []
    for model in sound_models(evaluation) if metric else ():
        lead = metric and standing(built_in, model.name, metric)
        if lead and _TOO_ACCURATE * lead.own["value"] < lead.rival["value"]:
            name, share = quoted(model.name), lead.own["value"] / lead.rival["value"]
            findings.append(
                Finding(
                    _FORESIGHT,
                    "warning",
                    f"{name} makes only {percent(share)} of the error of {lead.rival_name}. Few "
                    "forecasts do that without having seen what happened.",
                    "Check that every input and every training row was known at the cutoff.",
                    [model.name],
                    evidence={"against": lead.rival["model"], "share_of_error": share},
                    headline=f"{name} looks too good to be a forecast. Check it for a leak.",
                )
            )
    return Evidence.checked(_FORESIGHT, findings)
