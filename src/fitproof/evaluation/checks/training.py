"""How do the training rows differ from the evaluated ones, in performance and in outcome?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.engine.design import Design, choose_design
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.means import means
from fitproof.engine.significance import p_of_difference
from fitproof.engine.standing import in_sentence, standing
from fitproof.engine.subjects import supports
from fitproof.evaluation.checks import check
from fitproof.evaluation.outcome import NO_OUTCOME, outcome_labels
from fitproof.evaluation.training import NO_TRAINING, training_data
from fitproof.results.estimates import one
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import number, percent, quoted, with_interval
from fitproof.stats.arrays import divide, quantiles
from fitproof.stats.points import point_value
from fitproof.stats.rows import Array, weighted

GAP, SHIFT = "train-test-gap", "target-shift"
_SIGNIFICANCE, _WORTH_SAYING = 0.0005, 0.005
_IN_TIME = 0.05  # a few time blocks cannot reach those levels, even for a gross shift
_NOTABLE, _SERIOUS = 0.25, 0.5  # of the model's lead over its baseline
_MOVE = 0.15  # of a class's share, or of the outcome's typical distance from its median


@check
def training(evaluation: Evaluation) -> Evidence:
    train = evaluation.once(training_data)
    if train is None:
        return Evidence.skipped(GAP, NO_TRAINING) + Evidence.skipped(SHIFT, NO_TRAINING)
    design = choose_design(train, evaluation.options.seed)
    return _performance(evaluation, train, design) + _outcomes(evaluation, train, design)


def _performance(evaluation: Evaluation, train: Dataset, design: Design) -> Evidence:
    if not train.models:
        return Evidence.skipped(GAP, "the training data has no predictions")
    table = estimate(
        replace(train, baselines=()), design, Request(evaluation.metrics, baselines=False)
    )
    evidence = Evidence(estimates=[table.with_columns(dataset=pl.lit("train"))])
    name = evaluation.primary.name
    pairs = [
        (one(table, model=model.name, metric=name), evaluation.overall(model.name, name))
        for model in train.models
    ]
    tested = [(seen, new) for seen, new in pairs if seen and new and new["error"] is not None]
    if not tested or not evaluation.primary.directed:
        return evidence + Evidence.skipped(GAP, f"{name} cannot be compared on this data")
    found = (
        _gap(evaluation, seen, new, p_of_difference(seen | _exact(seen), new) * len(tested))
        for seen, new in tested
    )
    return evidence + Evidence.checked(GAP, filter(None, found))


def _exact(seen: Row) -> Row:
    """A perfect fit to the training rows has no standard error, and needs none."""
    return {"error": 0.0, "dof": np.inf} if seen["error"] is None and seen["rows"] >= 100 else {}


def _gap(evaluation: Evaluation, seen: Row, new: Row, p: float) -> Finding | None:
    metric = evaluation.primary
    loss = metric.advantage(seen["value"] - new["value"])
    against = standing(evaluation, new["model"], metric)
    floor = against.rival["value"] if against else 0.0
    lead = max(abs(seen["value"] - floor), abs(new["value"] - floor))
    if not (p < _WORTH_SAYING and abs(loss) >= _NOTABLE * lead):
        return None
    if loss > 0:
        meaning = "Part of what it learnt does not carry over to new rows."
        advice = "Quote the number from here. A simpler model or more data may do better."
    else:
        meaning = "Models seldom do better on new rows: these may be easier, or they may leak."
        advice = "Check how the rows were split before you quote this number."
    return Finding(
        GAP,
        "warning" if p < _SIGNIFICANCE and abs(loss) >= _SERIOUS * lead else "info",
        f"{metric.title} of {quoted(new['model'])} is {with_interval(seen)} on its training data "
        f"and {with_interval(new)} here. {meaning}",
        advice,
        [new["model"]],
        evidence={"metric": metric.name, "train": seen["value"], "test": new["value"]},
    )


def _outcomes(evaluation: Evaluation, train: Dataset, design: Design) -> Evidence:
    test = evaluation.dataset
    if test.outcome is None:
        return Evidence.skipped(SHIFT, NO_OUTCOME)
    if not (labels := outcome_labels(test)):
        series = [{"mean": data.target, "spread": _distances(data)} for data in (train, test)]
    else:
        shares = [_shares(train), _shares(test)]
        moved = np.argsort(-np.abs(np.diff(np.sqrt(shares), axis=0)[0]))
        codes = [1] if len(labels) == 2 else moved[:3]
        series = [{labels[c]: data.target == c for c in codes} for data in (train, test)]
    before = means(train, design, series[0]).to_dicts()
    after = means(test, evaluation.design, series[1]).to_dicts()
    p = np.array([p_of_difference(*pair) for pair in zip(before, after, strict=True)])
    if np.isnan(p).all():
        return Evidence.skipped(SHIFT, "too little data to compare the outcomes")
    p *= max(len(labels), 2)
    describe = _class_shift if labels else _number_shift
    found = list(describe(evaluation, train, before, after, p < _SIGNIFICANCE))
    if not found and (design.dependence or evaluation.design.dependence):
        likely = describe(evaluation, train, before, after, p < _IN_TIME)
        found = [replace(finding, severity="info") for finding in likely]
    return Evidence.checked(SHIFT, found)


def _distances(data: Dataset) -> Array:
    return np.abs(data.target - quantiles(data.target, 0.5, data.mass))


def _shares(data: Dataset) -> Array:
    counts = np.bincount(data.target, data.mass, len(outcome_labels(data)))
    return counts / counts.sum()


def _number_shift(
    evaluation: Evaluation, train: Dataset, before: list[Row], after: list[Row], real: Array
) -> Iterator[Finding]:
    (was, was_spread), (now, spread) = ([row["value"] for row in side] for side in (before, after))
    moved = real & (np.abs([now - was, spread - was_spread]) > _MOVE * was_spread)
    if not moved.any():
        return
    effect = "Its spread is much the same, so that alone does little to MAE."
    if moved[1] and was_spread:
        effect = (
            f"Predicting the median has an MAE of {number(spread)} here and {number(was_spread)} "
            f"there, so that alone makes errors look {percent(abs(spread / was_spread - 1))} "
            f"{'smaller' if spread < was_spread else 'larger'}."
        )
    yield _shift(
        evaluation.dataset,
        f"averages {number(now)} here and {number(was)} in training. {effect}",
        {"train_mean": was, "test_mean": now, "train_spread": was_spread, "test_spread": spread},
    )


def _class_shift(
    evaluation: Evaluation, train: Dataset, before: list[Row], after: list[Row], real: Array
) -> Iterator[Finding]:
    for old, new, shown in zip(before, after, real, strict=True):
        was, now = old["value"], new["value"]
        if shown and abs(now - was) > max(_MOVE * min(was, 1 - was), 0.02 * (len(before) > 1)):
            yield _shift(
                evaluation.dataset,
                f"is {quoted(new['model'])} in {percent(now)} of rows here and {percent(was)} in "
                f"training. {_with_training_mix(evaluation, train)}".rstrip(),
                {"class": new["model"], "train_share": was, "test_share": now},
            )
            return


def _with_training_mix(evaluation: Evaluation, train: Dataset) -> str:
    """What the mix of classes alone does to the first metric that it moves."""
    test, model = evaluation.dataset, evaluation.dataset.models[0]
    rows = test.rows(model)
    factor = np.nan_to_num(divide(_shares(train), _shares(test)))[test.target]
    mixed = replace(rows, weight=weighted(factor, rows.weight)).take(np.flatnonzero(factor))
    for metric in (m for m in evaluation.metrics if supports(model, m) and len(mixed)):
        own, other = evaluation.overall(model.name, metric.name), point_value(metric, mixed)
        if own and abs(other - own["value"]) > 0.01 * abs(own["value"]):
            unmoved = f"{in_sentence(evaluation.primary)} would stay as it is, but "
            return (
                f"With the mix of training, {unmoved * (metric is not evaluation.primary)}"
                f"{in_sentence(metric)} would be {number(other)} and not {number(own['value'])}."
            )
    return ""


def _shift(test: Dataset, how: str, evidence: Row) -> Finding:
    target = test.columns["target"]
    advice = "Judge the model by its lead over the baseline here, not against its training numbers."
    return Finding(SHIFT, "warning", f"{quoted(target)} {how}", advice, [target], evidence=evidence)
