"""When a change of model counts as harm, for `check` and `compare`. See docs/methods/gates.md."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.guards import Guards, of_class
from fitproof.engine.scoring import MARGIN
from fitproof.evaluation.outcome import outcome_labels
from fitproof.stats.false_alarms import CHECK, VANISHED_CLASS
from fitproof.stats.intervals import critical
from fitproof.stats.metrics import Metric
from fitproof.tasks.gating import Gating

LEAD_MARGIN = 0.07  # of the lead over a constant, so that the loss of a tenth is caught
_GUARD_MARGIN = 0.1  # of a loss's own value, for a model so strong that its lead hides errors
_LEVEL_MARGIN = 1.1  # how many times further from 1 actual over expected may move
_MOST_CLASSES = 100  # whose shares are guarded one by one
_SHARE_FACTOR, _SHARE_OF_RATE = 1.5, 0.2  # a share must move by both to matter
_VANISHING = 0.8  # or else lose this much of itself
_CLASS_MARGIN = 1 / 3  # of one class's metric, or of its ROC AUC's lead over one half
_LEAST_AUC_LEAD = 0.15


@dataclass(frozen=True, kw_only=True)
class Difference:
    """A metric of a new model, less the value that the old model leads us to expect."""

    metric: Metric
    expected: float
    value: float
    error: float | None
    dof: float
    new_lead: float | None  # over the best constant
    new_error: float | None  # of the new model's own value
    paired: bool = True  # both models were measured on the same rows

    @property
    def gain(self) -> float:
        return self.metric.advantage(self.value)

    @property
    def lead(self) -> float:
        """The old model's distance from the best constant, which margins are a share of."""
        size = abs(self.expected)
        return size if self.new_lead is None else max(abs(self.new_lead - self.gain), 1e-4 * size)

    def half_width(self, risk: float = 0.025) -> float:
        """How far noise alone carries it in one direction, except at this risk."""
        if self.error is None:
            return math.inf
        return float(critical(self.dof, 1 - 2 * risk)) * self.error

    def tolerance(self, risk: float, margin: float = MARGIN) -> float:
        """The loss that is too small to matter, or that chance could explain."""
        matters = min(LEAD_MARGIN * self.lead, margin * abs(self.expected) + self.half_width())
        return max(matters, self.half_width(risk))


@dataclass(frozen=True)
class Guarded:
    """A guard's difference, and how far it may go on its bad side. `side` is +1 if that is up."""

    difference: Difference
    side: int
    tolerance: float
    excused: bool = False  # the change helps in a way that matters more

    @property
    def beyond(self) -> bool:
        return self.side * self.difference.value > self.tolerance

    @property
    def harmed(self) -> bool:
        return self.beyond and not self.excused


def judge_guards(
    evaluation: Evaluation, guards: Guards, differences: Mapping[str, Difference], pairs: int = 1
) -> list[Guarded]:
    """Each guard that has a difference with an interval. Several `pairs` share the risk."""
    known = {name: each for name, each in differences.items() if each.error is not None}

    def present(*metrics: Metric | None) -> list[Difference]:
        return [known[metric.name] for metric in metrics if metric and metric.name in known]

    losses = present(guards.money, *guards.losses)
    # Better ranking says nothing of the level or the decisions, so it excuses neither.
    helps = any(
        each.gain > max(each.half_width(), LEAD_MARGIN * each.lead) and each.metric.needs != "score"
        for each in (*losses, *present(evaluation.primary))
        if not (each.metric.one_sided and each.metric is evaluation.primary)
    )
    judged = [
        Guarded(
            each,
            side=int(each.metric.advantage(-1)),
            tolerance=each.tolerance(CHECK["losses"] / len(losses) / pairs, _GUARD_MARGIN),
            excused=helps and each.metric.proportion,  # accuracy is rightly traded for recall
        )
        for each in losses
    ]
    risk = CHECK["level and share"] / 4 / pairs  # two guards, with two sides each
    judged += [Guarded(each, *_level(each, risk), helps) for each in present(guards.level)]
    judged += _lost_classes(present(*guards.classes), CHECK["level and share"] / pairs)
    shares = {1: guards.share} if guards.share else dict(enumerate(guards.class_shares))
    moves = [
        Guarded(each, *_share(each, risk / len(shares), evaluation.dataset, code), helps)
        for code, metric in shares.items()
        for each in present(metric)
    ]
    moves.sort(key=lambda each: abs(each.difference.value) - each.tolerance)
    return judged + moves[-1:]  # the decision whose share moved most, for what it may move


def with_class_shares(evaluation: Evaluation) -> Evaluation:
    """With the guards of each of several classes among its metrics. Call it through `once`."""
    dataset, classes = evaluation.dataset, outcome_labels(evaluation.dataset)
    shares = Gating.or_default(dataset.task).further_guards(dataset)
    if 2 < len(classes) <= _MOST_CLASSES:
        shares += [
            of_class("selection_rate", classes, at, "class share") for at in range(len(classes))
        ]
    if not shares:
        return evaluation
    pairs = list(combinations((model.name for model in dataset.models + dataset.baselines), 2))
    table = estimate(dataset, evaluation.design, Request(shares, baselines=False, pairs=pairs))
    estimates = pl.concat([evaluation.estimates, table], how="diagonal")
    return replace(evaluation, metrics=[*evaluation.metrics, *shares], estimates=estimates)


def gap_from_constant(evaluation: Evaluation, model: str, metric: Metric) -> Row | None:
    """The model's difference from the best baseline that needs no model."""
    built_in = evaluation.once(Evaluation.against_built_in)
    return built_in.toughest(model, metric) if metric.directed else None


def _level(ratio: Difference, risk: float) -> tuple[int, float]:
    """Actual over expected may move towards 1, a little away from it, or within its own noise."""
    old, new = max(ratio.expected, 1e-9), max(ratio.expected + ratio.value, 1e-9)
    side = 1 if new >= 1 else -1
    noise = float(critical(ratio.dof, 1 - 2 * risk)) * (ratio.new_error or 0) / new
    distance = max(abs(math.log(old)) + math.log(_LEVEL_MARGIN), min(noise, 10))
    return side, max(side * (math.exp(side * distance) - old), ratio.half_width(risk))


def _lost_classes(differences: list[Difference], risk: float) -> list[Guarded]:
    """The classes that lost a third beyond chance.

    A fall to 0 needs less evidence, above all on paired rows, and none there where no other class
    moved. A class's share of the predictions may move at will, short of vanishing.
    """
    kept = [each for each in differences if each.expected + each.value > 1e-9]
    steady = all(each.paired for each in differences) and all(abs(e.value) < 1e-9 for e in kept)
    judged = []
    for each in differences:
        if each in kept and not each.metric.directed:
            continue
        alone = each not in kept and each.paired and each.metric.directed
        allowed = risk if each in kept else VANISHED_CLASS
        noise = each.half_width(allowed if alone else allowed / len(differences))
        ranks = each.metric.needs == "score"
        lead = max(each.expected - 0.5, _LEAST_AUC_LEAD) if ranks else each.expected
        tolerance = max(_CLASS_MARGIN * lead, 0 if steady else noise)
        judged.append(Guarded(each, -1, tolerance))
    return [each for each in judged if each.harmed]


def _share(share: Difference, risk: float, dataset: Dataset, code: int) -> tuple[int, float]:
    """How far a class's share may move, relative to the rarer decision and the rarer outcome."""
    rate = float(np.average(dataset.target == code, weights=dataset.mass))
    side, rarer = 1 if share.value > 0 else -1, min(share.expected, 1 - share.expected)
    grows = (side > 0) == (share.expected < 0.5)
    least = _SHARE_OF_RATE * min(rate, 1 - rate)
    if grows:
        return side, max((_SHARE_FACTOR - 1) * rarer, least) + share.half_width(risk)
    fall = max(rarer - rarer / _SHARE_FACTOR, least)
    return side, min(fall, _VANISHING * rarer) + share.half_width(risk)
