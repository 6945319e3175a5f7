"""Does R² move between groups only because the outcome's variance does?"""

import math

import polars as pl

from fitproof.engine.evaluation import Evaluation
from fitproof.engine.survey import groupings
from fitproof.evaluation.checks import check
from fitproof.results.estimates import pick
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import number
from fitproof.stats.intervals import critical

CODE = "r2-follows-variance"
_SMALLEST_MOVE = 0.1
_ERROR_SHARE = 0.25  # of the move in log(1 - R²) that may come from the errors themselves


@check
def r2_and_variance(evaluation: Evaluation) -> Evidence:
    if not (evaluation.metric("r2") and evaluation.metric("rmse")):
        return Evidence()
    cuts = list(groupings(evaluation.dataset))
    if not cuts:
        return Evidence.skipped(CODE, "there are no segments (--by) or periods")
    found = (
        _explained(evaluation.estimates, model.name, scope, groups.labels)
        for model in evaluation.dataset.models
        for scope, groups in cuts
    )
    return Evidence.checked(CODE, filter(None, found))


def _explained(
    estimates: pl.DataFrame, model: str, scope: str, labels: tuple[str, ...]
) -> Finding | None:
    own = pick(estimates, model=model, **{scope: ...}).filter(pl.col(scope).is_in(labels))
    errors = own.filter(metric="rmse").select(scope, rmse="value")
    fits = own.filter(metric="r2").drop_nulls("low").join(errors, on=scope, maintain_order="left")
    fits = fits.filter(pl.col("rmse") > 0, pl.col("value") < 1)
    if fits.height < 2:
        return None
    # The extremes of many groups lie apart by chance, so the intervals must hold for all at once.
    wider = float(critical(level=1 - 0.1 / fits.height) / critical())
    ends = {
        end: pl.col("value") + wider * (pl.col(end) - pl.col("value")) for end in ("low", "high")
    }
    fits = fits.with_columns(**ends)
    worst, best = fits.sort("high").row(0, named=True), fits.sort("low").row(-1, named=True)
    if best["low"] - worst["high"] <= 0 or best["value"] - worst["value"] < _SMALLEST_MOVE:
        return None
    move = math.log((1 - worst["value"]) / (1 - best["value"]))
    if 2 * math.log(worst["rmse"] / best["rmse"]) > _ERROR_SHARE * move:
        return None
    narrow, wide = (fit["rmse"] / math.sqrt(1 - fit["value"]) for fit in (worst, best))
    return Finding(
        CODE,
        "info",
        f"R² is {number(best['value'], digits=2)} for {best[scope]} and "
        f"{number(worst['value'], digits=2)} for {worst[scope]} because the outcome varies less "
        f"there (standard deviation {number(narrow)} against {number(wide)}), not because errors "
        f"are larger (RMSE {number(worst['rmse'])} against {number(best['rmse'])}).",
        "Compare these groups on MAE or RMSE.",
        columns=[model],
        period=worst["period"],
        evidence={"lowest": worst[scope], "highest": best[scope]},
    )
