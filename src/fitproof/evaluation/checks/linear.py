"""Does the model do better than a linear one, which anyone can read?"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Model
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import NO_FEATURES, binned_features
from fitproof.engine.standing import Standing, in_sentence
from fitproof.evaluation.checks import check
from fitproof.evaluation.detail_tables import LINEAR_WEIGHTS
from fitproof.evaluation.leaks import leaking_columns
from fitproof.evaluation.outcome import outcome_labels
from fitproof.evaluation.training import training_data, without_training
from fitproof.models.abilities import Modelling
from fitproof.models.linear import LINEAR, Linear
from fitproof.options import group_of, mention, option
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import figures, quoted, some

CODE = "worse-than-linear"
_MOST_WEIGHTS = 12


@dataclass(frozen=True, kw_only=True)
class AgainstLinear:
    """Training data"""

    no_linear_baseline: bool = option("fit no linear model to compare with", False)


@check
def simple_model(evaluation: Evaluation) -> Evidence:
    dataset, train = evaluation.dataset, evaluation.once(training_data)
    if train is None:
        return without_training(evaluation, CODE)
    if Modelling.of(dataset.task) is None:
        return Evidence.skipped(CODE, f"a {dataset.task.kind} task has no linear model")
    named = LINEAR in (model.name for model in dataset.models + dataset.baselines)
    if group_of(evaluation.options, AgainstLinear).no_linear_baseline or named:
        return Evidence()
    model, leaks = dataset.models[0], evaluation.once(leaking_columns)
    # The same inputs make it a fair match. Where those are unknown, a leak is unlikely to be one.
    columns = [
        column
        for column in evaluation.once(binned_features).usable
        if column in train.features
        and (column in model.inputs if model.inputs else column not in leaks)
    ]
    if not (columns and np.ptp(train.target)):
        reason = "the training data has one outcome" if columns else NO_FEATURES
        return Evidence.skipped(CODE, reason)
    fitted = Linear.fit(train, columns)
    both = replace(dataset, baselines=(fitted.predict(dataset, model.threshold),))
    table = estimate(both, evaluation.design, Request(evaluation.metrics, baselines=False))
    return against_linear(replace(evaluation, dataset=both, estimates=table), fitted)


def against_linear(evaluation: Evaluation, fitted: Linear) -> Evidence:
    """`evaluation` has the linear model among its baselines, and `fitted` shows its weights."""
    metric, columns = evaluation.primary, [term.column for term in fitted.terms]
    about = (pl.col("model") == LINEAR) | (pl.col("against") == LINEAR)
    evidence = Evidence(estimates=[evaluation.estimates.filter(about)])
    evidence += LINEAR_WEIGHTS.of(_weights(fitted, outcome_labels(evaluation.dataset)))
    rival, standings = evaluation.overall(LINEAR, metric.name), {}
    for model in (m for m in evaluation.dataset.models if all(map(m.may_read, columns))):
        estimate, gap = (evaluation.overall(model.name, metric.name, to) for to in (None, LINEAR))
        if estimate and rival and gap and gap["low"] is not None and metric.directed:
            standings[model] = Standing(metric, estimate, rival, gap, "a linear model")
    if not (rival and standings):
        return evidence + Evidence.skipped(CODE, f"{metric.name} cannot be compared on this data")
    margin, findings, sentences = evaluation.options.margin_around(rival["value"]), [], []
    for model, standing in standings.items():
        if abs(standing.gap["value"]) < margin:
            sentences.append(
                f"{quoted(model.name)} is about as good as a linear model on "
                f"{in_sentence(metric)}: {figures(standing.own)[0]} against {figures(rival)[0]}."
            )
        elif standing.outcome == "worse":
            findings.append(_finding(model, standing, columns))
        else:
            sentences.append(standing.sentence)
    return evidence + Evidence(sentences=sentences[:3]) + Evidence.checked(CODE, findings)


def _finding(model: Model, standing: Standing, columns: list[str]) -> Finding:
    advice = "Tune it, or use a linear model, which is also easier to explain and to run."
    if not model.inputs:
        advice += f" Pass columns that no model may use to {mention('ignore')}."
    reads = "the same columns" if model.inputs else some(columns)
    return Finding(
        CODE,
        "warning",
        f"{standing.sentence} The linear model reads {reads}.",
        advice,
        [model.name],
        evidence={key: standing.gap[key] for key in ("metric", "value", "low", "high")},
        headline=f"{quoted(model.name)} is worse than a plain linear model. Tune it, or use that.",
    )


def _weights(fitted: Linear, labels: tuple[str, ...]) -> pl.DataFrame:
    """The largest, each for the class that it moves most."""
    names = pl.Series([name for term in fitted.terms for name in term.names], dtype=pl.String)
    weights = fitted.weights[1:]
    output = np.abs(weights).argmax(1)
    table = pl.DataFrame({"term": names, "weight": weights[np.arange(len(names)), output]})
    if weights.shape[1] > 1:
        table = table.with_columns(pl.Series("class", labels).gather(output))
    return table.sort(-pl.col("weight").abs(), maintain_order=True).head(_MOST_WEIGHTS)
