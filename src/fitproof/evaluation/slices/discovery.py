"""Find the slices in which one model's loss is higher, and tell weak ones from hard ones.

A correct model errs more where it is unsure, near its decision boundary, or where the numbers are
large. Each is a smooth trend, fitted with so few parameters that it cannot hide a slice.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from fitproof.data.dataset import Model
from fitproof.engine.diagnostics import Difficulty, diagnostics_of
from fitproof.engine.losses import row_loss
from fitproof.evaluation.outcome import outcome_labels
from fitproof.evaluation.slices.sample import Sample, sides
from fitproof.evaluation.slices.search import Rule, Scale
from fitproof.stats.arrays import divide, quantiles
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Groups, weighted
from fitproof.stats.separation import ranks

Kind: TypeAlias = Literal["weak", "unclear", "hard", "unconfirmed"]
MATTERS = 1.25  # a slice's loss over that of the other rows, and over what is expected of it
_ABOVE = 1.1  # the least multiple of its allowed loss, for a slice so large that it sets the level
_BASELINE_KEEPS_UP = 1.1
_BEATEN, _BEATEN_ROWS = 1.5, 100  # chance puts no correct model so far behind a constant
_GLARING, _GLARING_Z = 2.5, 4  # a multiple of the loss, and a z score over rows
_WEAK_ROUNDS, _HARD_ROUNDS = 5, 2
_MOST_WEAK, _MOST_OTHERS = 5, 3
_CAP = 0.995
_SLACK = 0.25  # of what the expected loss exceeds its mean by, for the misfit of its curve
_PLAINNESS = 0.85  # a pair ranks above a single condition only if it is this much stronger

_MOST_CLASSES, _MOST_DRIVERS, _STEPS = 8, 10, 30
_DRIVES = 4  # standard deviations beyond what a feature explains by chance
_FAITHFUL = 0.2  # the share of the labels' variance that a stand-in for the model must explain


@dataclass(frozen=True)
class Slice:
    """`expected` and `baseline` are losses in the slice, as multiples of the model's there."""

    rule: Rule
    kind: Kind
    p_value: float  # corrected for the whole search
    expected: float
    baseline: float


class Discovery:
    """One model's losses on the sample's rows, beside those that a correct model would have."""

    def __init__(self, sample: Sample, model: Model, metric: Metric) -> None:
        self.sample, self.metric = sample, metric
        self.loss = row_loss(sample.dataset, model, metric)
        self.difficulty = diagnostics_of(sample.dataset).difficulty(self.loss, model)
        self.weight, losses = self.loss.rows.weight, self.loss.values
        # The largest errors of a number are capped, so that a few cannot steer or hide a slice.
        if losses.any() and not outcome_labels(sample.dataset):
            losses = losses.clip(max=quantiles(losses[losses > 0], _CAP))
        expected = expected_loss(losses, self.weight, self.difficulty, sample.scales)
        above_mean = (expected - np.average(expected, weights=self.weight)).clip(min=0)
        self.losses, self.expected, self.allowed = losses, expected, expected + _SLACK * above_mean
        # Rows that are expected to err more vary more, so their surplus says less.
        spread = np.sqrt(expected + (expected.mean() or 1))
        self.excess, self.surplus = (losses - expected) / spread, (losses - self.allowed) / spread

    def slices(self, significance: float) -> list[Slice]:
        """The confirmed slices: weak ones first, each kind by strength, and no near-copies."""
        ranked = sorted(self._confirmed(significance), key=self._rank)
        kept: list[Slice] = []
        covered = np.zeros(len(self.losses), bool)
        for candidate in ranked:
            alike = sum((other.kind == "weak") == (candidate.kind == "weak") for other in kept)
            most = _MOST_WEAK if candidate.kind == "weak" else _MOST_OTHERS
            copy = any(_near_copies(candidate.rule, other.rule) for other in kept)
            if alike < most and not copy and self._adds_to(covered, candidate):
                kept = self._with(kept, candidate)
                covered |= candidate.rule.sampled
        return kept

    def _confirmed(self, significance: float) -> Iterator[Slice]:
        goals = [(self.excess, _WEAK_ROUNDS)]
        if self.expected.std() > 0.1 * self.expected.mean():
            goals.append((self.losses, _HARD_ROUNDS))
        proposals = list(self.sample.proposals(goals))
        for rule, judge in proposals:
            actual, allowed = judge.sides(rule, self.losses), judge.sides(rule, self.allowed)
            if not (ratio := _ratio(actual)) >= MATTERS:
                continue
            unexpected = actual[1] > _ABOVE * allowed[1] and ratio >= MATTERS * _ratio(allowed)
            glaring = unexpected and ratio >= _GLARING and not judge.design.independent
            p = judge.p_value(rule, self.surplus) * len(proposals) if unexpected else 1
            if p <= significance:
                yield self._slice(rule, "weak", p)
            elif (p := judge.p_value(rule, self.losses) * len(proposals)) <= significance:
                yield self._slice(rule, "unclear" if unexpected else "hard", p)
            elif glaring and judge.z_score(rule, self.surplus) >= _GLARING_Z:
                yield self._slice(rule, "unconfirmed", min(p, 1))

    def _slice(self, rule: Rule, kind: Kind, p_value: float) -> Slice:
        """The best constant can overrule: it may beat the model there, or suffer just as much."""
        rows, inside = self.loss.rows, rule.sampled
        groups = Groups(inside.astype(np.intp), ("outside", "inside"))
        rivals = self.sample.dataset.task.constants(rows, groups, [self.metric])
        losses = [sides(inside, self.loss.term(r.rows(rows, groups)), self.weight) for r in rivals]
        baseline = np.min(losses, axis=0) if losses else np.full(2, np.nan)
        actual = sides(inside, self.loss.values, self.weight)
        beaten = actual[1] >= _BEATEN * baseline[1] and inside.sum() >= _BEATEN_ROWS
        keeps_up = _ratio(actual) < _BASELINE_KEEPS_UP * _ratio(baseline) < np.inf
        if kind != "unconfirmed" and beaten and _ratio(actual) >= MATTERS * _ratio(baseline):
            kind = "weak"
        elif kind != "unconfirmed" and keeps_up and not self.difficulty.stated:
            kind = "hard"
        expected, capped = (sides(inside, v, self.weight)[1] for v in (self.expected, self.losses))
        return Slice(rule, kind, p_value, float(expected / capped), float(baseline[1] / actual[1]))

    def _with(self, kept: list[Slice], candidate: Slice) -> list[Slice]:
        """One more slice, or a wider one where it continues a range of the same kind."""
        for at, old in enumerate(kept):
            if old.kind == candidate.kind and (rule := old.rule.joined(candidate.rule)):
                wider = self._slice(rule, old.kind, max(old.p_value, candidate.p_value))
                return [*kept[:at], wider, *kept[at + 1 :]]
        return [*kept, candidate]

    def _rank(self, candidate: Slice) -> tuple[bool, float]:
        inside, weak = candidate.rule.sampled, candidate.kind == "weak"
        outer, inner = sides(inside, self.excess if weak else self.losses, self.weight)
        share = np.average(inside, weights=self.weight)
        plainness = _PLAINNESS ** len(candidate.rule.conditions)
        return not weak, (outer - inner) * np.sqrt(share * (1 - share)) * plainness

    def _adds_to(self, covered: Array, candidate: Slice) -> bool:
        """Whether much of the slice is new, and still stands out from the other new rows."""
        inside, fresh = candidate.rule.sampled, weighted(~covered * 1.0, self.weight)
        if np.mean(covered[inside]) > 0.5:
            return False
        actual, expected = (_ratio(sides(inside, v, fresh)) for v in (self.losses, self.expected))
        least = MATTERS * expected if candidate.kind == "weak" else MATTERS
        return not covered.any() or actual >= least


def _near_copies(one: Rule, other: Rule) -> bool:
    """Whether most of one lies in the other, and they are alike in size or in their features."""
    smaller, larger = sorted(np.count_nonzero(rule.sampled) for rule in (one, other))
    columns, others = set(one.columns), set(other.columns)
    related = columns <= others or others <= columns or 3 * smaller > larger
    return bool(related and 2 * np.count_nonzero(one.sampled & other.sampled) > smaller)


def _ratio(means: Array) -> float:
    """Inside over outside, which is infinite where only the inside has any loss."""
    outside, inside = means
    return np.inf if outside <= 0 < inside else float(divide(inside, outside))


def expected_loss(
    losses: Array, weight: Array | None, difficulty: Difficulty, scales: Sequence[Scale]
) -> Array:
    """The best of a few rising lines, through the losses of the rows that have the same label."""
    curves, labels = difficulty.curves, difficulty.labels
    if not curves and labels is not None:
        nearness = _nearness_to_boundary(labels, scales)
        curves = [nearness**power for power in (1, 2, 4, 6)]
    codes = np.zeros(len(losses), np.intp) if labels is None else labels.astype(np.intp)
    mean = partial(Groups(codes, ("",) * (codes.max() + 1)).mean, weight=weight)

    def line(curve: Array) -> Array:
        offset = curve - mean(curve)[codes]
        slope = (mean(offset * losses) / (mean(offset**2) + 1e-12)).clip(min=0)
        return mean(losses)[codes] + slope[codes] * offset

    fits = map(line, curves or [np.zeros(len(losses))])
    return min(fits, key=lambda fit: weighted(np.square(losses - fit), weight).sum()).clip(min=0)


def _nearness_to_boundary(labels: Array, scales: Sequence[Scale]) -> Array:
    """From 0 to 1, by the margin of an additive stand-in for a model that gives labels alone."""
    counts = np.bincount(labels)
    common = np.argsort(-counts, kind="stable")[: min(_MOST_CLASSES, np.count_nonzero(counts))]
    if len(common) < 2:
        return np.zeros(len(labels))
    called = labels == common[:, None]
    odds = np.array([_log_odds(one, scales) for one in called[: 1 if len(common) == 2 else None]])
    if np.square(called[0] - special.expit(odds[0])).mean() > (1 - _FAITHFUL) * called[0].var():
        return np.zeros(len(labels))
    second, first = np.sort(odds, axis=0)[-2:] if len(odds) > 1 else (0, np.abs(odds[0]))
    return ranks(second - first)


def _log_odds(called: Array, scales: Sequence[Scale]) -> Array:
    """A logistic regression on the bins of the features that matter, fitted one at a time."""
    centred = (called - called.mean()) / called.std()
    strengths = np.array([scale.explains([centred]) for scale in scales])
    drivers = [at for at in np.argsort(-strengths)[:_MOST_DRIVERS] if strengths[at] > _DRIVES]
    odds = np.full(len(called), special.logit(called.mean()), np.float32)
    for codes in islice(cycle(scales[at].codes.astype(np.intp) for at in drivers), _STEPS):
        chance = 0.5 + 0.5 * np.tanh(odds / 2)
        curvature = np.bincount(codes, chance * (1 - chance)) + 1
        odds += (np.bincount(codes, called - chance) / curvature).clip(-2, 2)[codes]
    return odds
