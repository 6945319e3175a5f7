"""Does the model do better than a linear one, which anyone can read?"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.standing import Standing
from fitproof.models.linear import LINEAR, Linear
from fitproof.options import option
from fitproof.results.findings import Evidence, Finding

CODE = "worse-than-linear"
_MOST_WEIGHTS = 12


@dataclass(kw_only=True)
class AgainstLinear:
    """Training data"""

    no_linear_baseline: bool = option("fit no linear model to compare with", False)


def against_linear(evaluation: Evaluation, fitted: Linear) -> Evidence:
    """`evaluation` has the linear model among its baselines, and `fitted` shows its weights."""
    metric = evaluation.primary
    about = (pl.col("model") == LINEAR) | (pl.col("against") == LINEAR)
    evidence = Evidence(
        estimates=[evaluation.estimates.filter(about)], details={"linear_weights": _weights(fitted)}
    )
    rival, standings = evaluation.overall(LINEAR, metric.name), []
    for model in evaluation.dataset.models:
        own, gap = (evaluation.overall(model.name, metric.name, to) for to in (None, LINEAR))
        if own and rival and gap and gap["low"] is not None and metric.direction != "zero":
            standings.append(Standing(metric, own, rival, gap, "a linear model"))
    if not standings:
        return evidence + Evidence.skipped(CODE, f"{metric.name} cannot be compared on this data")
    behind = [each for each in standings if _is_behind(evaluation, each)]
    evidence.sentences += [each.sentence for each in standings if each not in behind][:3]
    return evidence + Evidence.checked(CODE, map(_finding, behind))


def _is_behind(evaluation: Evaluation, standing: Standing) -> bool:
    margin = evaluation.options.margin_around(standing.rival["value"])
    return standing.outcome == "worse" and abs(standing.gap["value"]) >= margin


def _finding(standing: Standing) -> Finding:
    return Finding(
        CODE,
        "warning",
        standing.sentence,
        "Tune it, or use a linear model, which is also easier to explain and to run.",
        [standing.own["model"]],
        evidence={key: standing.gap[key] for key in ("metric", "value", "low", "high")},
    )


def _weights(fitted: Linear) -> pl.DataFrame:
    """The largest, each for the class that it moves most."""
    names = pl.Series([name for term in fitted.terms for name in term.names], dtype=pl.String)
    weights = fitted.weights[1:]
    output = np.abs(weights).argmax(1)
    table = pl.DataFrame({"term": names, "weight": weights[np.arange(len(names)), output]})
    if fitted.task.kind == "multiclass":
        table = table.with_columns(pl.Series("class", fitted.task.classes).gather(output))
    return table.sort(-pl.col("weight").abs(), maintain_order=True).head(_MOST_WEIGHTS)
