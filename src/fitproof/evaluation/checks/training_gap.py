"""How do the training rows differ from the evaluated ones, in performance and in outcome?"""

from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.drift.shifts import shift_between
from fitproof.engine.design import Design, choose_design
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.standing import in_sentence, p_of_difference, standing
from fitproof.engine.subjects import supports
from fitproof.evaluation.checks import check
from fitproof.evaluation.outcome import NO_OUTCOME, outcome_labels
from fitproof.evaluation.training import training_data, without_training
from fitproof.results.estimates import one
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import number, percent, quoted, with_interval
from fitproof.stats.arrays import divide, quantiles
from fitproof.stats.false_alarms import EVALUATE
from fitproof.stats.points import point_value
from fitproof.stats.rows import Array, weighted

GAP, SHIFT = "train-test-gap", "target-shift"
_REMARKABLE = 0.005  # the level of a remark, which is no alarm
_FEWEST_ROWS = 20
_IN_TIME = 0.05  # a few time blocks cannot reach those levels, even for a gross shift
_NOTABLE, _SERIOUS = 0.25, 0.5  # of the model's lead over its baseline
_MOVE = 0.15  # of a class's share, or of the outcome's typical distance from its median


@check
def training(evaluation: Evaluation) -> Evidence:
    train = evaluation.once(training_data)
    if train is None:
        return without_training(evaluation, GAP, SHIFT)
    design = choose_design(train, evaluation.options.seed)
    return _performance(evaluation, train, design) + _outcomes(evaluation, train, design)


def _performance(evaluation: Evaluation, train: Dataset, design: Design) -> Evidence:
    if not train.models:
        return Evidence.skipped(GAP, "the training data has no predictions")
    request, name = Request(evaluation.metrics, baselines=False), evaluation.primary.name
    table = estimate(replace(train, baselines=()), design, request)
    evidence = Evidence(estimates=[table.with_columns(dataset=pl.lit("train"))])
    pairs = [
        (one(table, model=model.name, metric=name), evaluation.overall(model.name, name))
        for model in train.models
    ]
    tested = [(seen, new) for seen, new in pairs if seen and new and new["error"] is not None]
    if not tested or not evaluation.primary.directed:
        return evidence + Evidence.skipped(GAP, f"{name} cannot be compared on this data")
    findings = (_gap(evaluation, seen, new, len(tested)) for seen, new in tested)
    return evidence + Evidence.checked(GAP, filter(None, findings))


def _gap(evaluation: Evaluation, seen: Row, new: Row, tests: int) -> Finding | None:
    if seen["error"] is None and seen["rows"] >= 100:  # a perfect fit needs no standard error
        seen = seen | {"error": 0.0, "dof": np.inf}
    metric, p = evaluation.primary, p_of_difference(seen, new) * tests
    loss = metric.advantage(seen["value"] - new["value"])
    against = standing(evaluation, new["model"], metric)
    floor = against.rival["value"] if against else 0.0
    lead = max(abs(seen["value"] - floor), abs(new["value"] - floor))
    if not (p < _REMARKABLE and abs(loss) >= _NOTABLE * lead):
        return None
    if loss > 0:
        meaning = "Part of what the model learnt does not carry over to new rows."
        advice = "Quote the number from here. A simpler model or more data may do better."
    else:
        meaning = "Models seldom do better on new rows: these may be easier, or they may leak."
        advice = "Check how the rows were split before you quote this number."
    return Finding(
        GAP,
        "warning" if p < EVALUATE["training"] and abs(loss) >= _SERIOUS * lead else "info",
        f"{metric.title} of {quoted(new['model'])} is {with_interval(seen)} on its training data "
        f"and {with_interval(new)} here. {meaning}",
        advice,
        [new["model"]],
        evidence={"metric": metric.name, "train": seen["value"], "test": new["value"]},
        headline=f"{meaning} {advice}",
    )


def _outcomes(evaluation: Evaluation, train: Dataset, design: Design) -> Evidence:
    """`drift` tests whether the outcome shifted, and here it is judged whether that matters."""
    test, risk = evaluation.dataset, EVALUATE["training"]
    if train.outcome is None or test.outcome is None:
        return Evidence.skipped(SHIFT, NO_OUTCOME)
    if min(len(d) if d.count is None else d.count.sum() for d in (train, test)) < _FEWEST_ROWS:
        return Evidence.skipped(SHIFT, "too little data to compare the outcomes")
    shift = shift_between((train, train.outcome), (test, test.outcome), "target", risk)
    p = min(each.p[0] for each in shift.tests.values())
    in_time = design.dependence or evaluation.design.dependence
    describe = _class_shift if outcome_labels(test) else _number_shift
    if p >= (_IN_TIME if in_time else risk) or not (change := describe(evaluation, train)):
        return Evidence.checked(SHIFT)
    name, (how, facts) = quoted(test.outcome.name), change
    finding = Finding(
        SHIFT,
        "warning" if p < risk else "info",
        f"{name} {how}",
        "Judge the model by its lead over the baseline here, not against its training numbers.",
        [test.outcome.name],
        evidence=facts,
        headline=f"{name} has shifted since training. Do not go by the numbers from then.",
    )
    return Evidence.checked(SHIFT, [finding])


def _mean_and_spread(data: Dataset) -> tuple[float, float]:
    """The outcome's mean, and its mean distance from its median."""
    distances = np.abs(data.target - quantiles(data.target, 0.5, data.mass))
    mean, spread = (np.average(values, weights=data.mass) for values in (data.target, distances))
    return float(mean), float(spread)


def _shares(data: Dataset) -> Array:
    counts = np.bincount(data.target, data.mass, len(outcome_labels(data)))
    return counts / counts.sum()


def _number_shift(evaluation: Evaluation, train: Dataset) -> tuple[str, Row] | None:
    (was, was_spread), (now, spread) = map(_mean_and_spread, (train, evaluation.dataset))
    if max(abs(now - was), abs(spread - was_spread)) <= _MOVE * was_spread:
        return None
    effect = "Its spread is much the same, so that alone does little to MAE."
    if was_spread and abs(spread - was_spread) > _MOVE * was_spread:
        effect = (
            f"Predicting the median has an MAE of {number(spread)} here and {number(was_spread)} "
            f"there, so that alone makes errors look {percent(abs(spread / was_spread - 1))} "
            f"{'smaller' if spread < was_spread else 'larger'}."
        )
    facts = {"train_mean": was, "test_mean": now, "train_spread": was_spread, "test_spread": spread}
    return f"averages {number(now)} here and {number(was)} in training. {effect}", facts


def _class_shift(evaluation: Evaluation, train: Dataset) -> tuple[str, Row] | None:
    """The class that moved most clearly, among those that moved enough to matter."""
    labels, before, after = outcome_labels(train), _shares(train), _shares(evaluation.dataset)
    clearest = np.argsort(-np.abs(np.sqrt(after) - np.sqrt(before)))[:3]
    codes, least = ([1], 0.0) if len(labels) == 2 else (clearest.tolist(), 0.02)
    for code in codes:
        was, now = float(before[code]), float(after[code])
        if abs(now - was) > max(_MOVE * min(was, 1 - was), least):
            how = (
                f"is {quoted(labels[code])} in {percent(now)} of rows here and {percent(was)} in "
                f"training.{_with_training_mix(evaluation, train)}"
            )
            return how, {"class": labels[code], "train_share": was, "test_share": now}
    return None


def _with_training_mix(evaluation: Evaluation, train: Dataset) -> str:
    """What the mix of classes alone does to the first metric that it moves."""
    test, model = evaluation.dataset, evaluation.dataset.models[0]
    rows = test.rows(model)
    factor = np.nan_to_num(divide(_shares(train), _shares(test)))[test.target]
    mixed = replace(rows, weight=weighted(factor, rows.weight)).take(np.flatnonzero(factor))
    for metric in (m for m in evaluation.metrics if supports(model, m) and len(mixed)):
        here, other = evaluation.overall(model.name, metric.name), point_value(metric, mixed)
        if here and abs(other - here["value"]) > 0.01 * abs(here["value"]):
            unmoved = f"{in_sentence(evaluation.primary)} would stay as it is, but "
            return (
                f" With the mix of training, {'' if metric is evaluation.primary else unmoved}"
                f"{in_sentence(metric)} would be {number(other)} and not {number(here['value'])}."
            )
    return ""
