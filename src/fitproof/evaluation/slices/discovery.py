"""Find the slices in which one model's loss is higher, and tell weak ones from hard ones.

A correct model errs more where it is unsure, near its decision boundary, or where the numbers are
large. Each is a smooth trend, fitted with so few parameters that it cannot hide a slice.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from fitproof.data.dataset import Model
from fitproof.data.task import Loss
from fitproof.engine.diagnostics import Difficulty, diagnostics_of
from fitproof.evaluation.outcome import outcome_labels
from fitproof.evaluation.slices.sample import Part, Sample, sides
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


@dataclass(frozen=True, eq=False)
class Discovery:
    """`loss` is that of the sample's rows."""

    sample: Sample
    model: Model
    metric: Metric
    loss: Loss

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

    @cached_property
    def losses(self) -> Array:
        """The largest errors of a number are capped, so that a few cannot steer or hide a slice."""
        values = self.loss.values
        if outcome_labels(self.sample.dataset) or not values.any():
            return values
        return values.clip(max=quantiles(values[values > 0], _CAP))

    @cached_property
    def difficulty(self) -> Difficulty:
        return diagnostics_of(self.sample.dataset).difficulty(self.loss, self.model)

    @cached_property
    def expected(self) -> Array:
        weight = self.loss.rows.weight
        return expected_loss(self.losses, weight, self.difficulty, self.sample.scales)

    @cached_property
    def excess(self) -> Array:
        return self._beyond(self.expected)

    @cached_property
    def allowed(self) -> Array:
        level = np.average(self.expected, weights=self.loss.rows.weight)
        return self.expected + _SLACK * (self.expected - level).clip(min=0)

    @cached_property
    def _surplus(self) -> Array:
        return self._beyond(self.allowed)

    def _beyond(self, level: Array) -> Array:
        """Rows that are expected to err more vary more, so their surplus says less."""
        return (self.losses - level) / np.sqrt(self.expected + (self.expected.mean() or 1))

    def _confirmed(self, significance: float) -> Iterator[Slice]:
        goals = [(self.excess, _WEAK_ROUNDS)]
        if self.expected.std() > 0.1 * self.expected.mean():
            goals.append((self.losses, _HARD_ROUNDS))
        proposals = list(self.sample.proposals(goals))
        tests = sum(len(rules) for rules, _ in proposals)
        for rules, judge in proposals:
            higher = [rule for rule in rules if _ratio(judge.sides(rule, self.losses)) >= MATTERS]
            unexpected = [rule for rule in higher if self._is_unexpected(rule, judge)]
            claims = [(rule, self.losses) for rule in higher]
            claims += [(rule, self._surplus) for rule in unexpected]
            p_values = judge.p_values(claims) * tests
            beyond = dict(zip(unexpected, p_values[len(higher) :], strict=True))
            for rule, p in zip(higher, p_values, strict=False):
                if beyond.get(rule, 1) <= significance:
                    yield self._slice(rule, "weak", beyond[rule])
                elif p <= significance:
                    yield self._slice(rule, "unclear" if rule in beyond else "hard", p)
                elif rule in beyond and self._is_glaring(rule, judge):
                    yield self._slice(rule, "unconfirmed", min(p, 1))

    def _is_glaring(self, rule: Rule, judge: Part) -> bool:
        """Far worse in the other part too, but on too few units or days to be confirmed."""
        if judge.design.independent or _ratio(judge.sides(rule, self.losses)) < _GLARING:
            return False
        return judge.z_score(rule, self._surplus) >= _GLARING_Z

    def _is_unexpected(self, rule: Rule, judge: Part) -> bool:
        actual, expected = judge.sides(rule, self.losses), judge.sides(rule, self.allowed)
        return actual[1] > _ABOVE * expected[1] and _ratio(actual) >= MATTERS * _ratio(expected)

    def _slice(self, rule: Rule, kind: Kind, p_value: float) -> Slice:
        rows, inside = self.loss.rows, rule.sampled
        groups = Groups(inside.astype(np.intp), ("outside", "inside"))
        rivals = (
            constant.rows(rows, groups)
            for constant in self.sample.dataset.task.constants(rows, groups, [self.metric])
        )
        losses = [sides(inside, self.loss.term(rival), rows.weight) for rival in rivals]
        baseline = np.min(losses, axis=0) if losses else np.full(2, np.nan)
        actual = sides(inside, self.loss.values, rows.weight)
        if kind != "unconfirmed":
            kind = self._against_constant(rule, actual, baseline) or kind
        expected, capped = (sides(inside, v, rows.weight)[1] for v in (self.expected, self.losses))
        multiples = float(expected / capped), float(baseline[1] / actual[1])
        return Slice(rule, kind, float(p_value), *multiples)

    def _against_constant(self, rule: Rule, actual: Array, baseline: Array) -> Kind | None:
        """The best constant can overrule: it may beat the model there, or suffer just as much."""
        beaten = (
            actual[1] >= _BEATEN * baseline[1] and np.count_nonzero(rule.sampled) >= _BEATEN_ROWS
        )
        if beaten and _ratio(actual) >= MATTERS * _ratio(baseline):
            return "weak"
        keeps_up = _ratio(actual) < _BASELINE_KEEPS_UP * _ratio(baseline) < np.inf
        return "hard" if keeps_up and not self.difficulty.stated else None

    def _with(self, kept: list[Slice], candidate: Slice) -> list[Slice]:
        """One more slice, or a wider one where it continues a range of the same kind."""
        for at, old in enumerate(kept):
            if old.kind == candidate.kind and (rule := old.rule.joined(candidate.rule)):
                wider = self._slice(rule, old.kind, max(old.p_value, candidate.p_value))
                return [*kept[:at], wider, *kept[at + 1 :]]
        return [*kept, candidate]

    def _rank(self, candidate: Slice) -> tuple[bool, float]:
        inside, weight = candidate.rule.sampled, self.loss.rows.weight
        outer, inner = sides(
            inside, self.excess if candidate.kind == "weak" else self.losses, weight
        )
        share = np.average(inside, weights=weight)
        plainness = _PLAINNESS ** len(candidate.rule.conditions)
        return candidate.kind != "weak", (outer - inner) * np.sqrt(share * (1 - share)) * plainness

    def _adds_to(self, covered: Array, candidate: Slice) -> bool:
        """Whether much of the slice is new, and still stands out from the other new rows."""
        fresh = weighted(~covered * 1.0, self.loss.rows.weight)
        inside = candidate.rule.sampled
        if np.mean(covered[inside]) > 0.5:
            return False
        actual, expected = (_ratio(sides(inside, v, fresh)) for v in (self.losses, self.expected))
        return not covered.any() or actual >= MATTERS * (
            expected if candidate.kind == "weak" else 1
        )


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
    """The best of a few lines, through the losses of the rows that have the same label."""
    curves, labels = difficulty.curves, difficulty.labels
    if not curves and labels is not None:
        nearness = _nearness_to_boundary(labels, scales)
        curves = [nearness**power for power in (1, 2, 4, 6)]
    groups = np.zeros(len(losses), np.intp) if labels is None else labels.astype(np.intp)
    fits = [_line(curve, losses, groups, weight) for curve in curves or [np.zeros(len(losses))]]
    best = min(fits, key=lambda fit: weighted(np.square(losses - fit), weight).sum())
    return best.clip(min=0)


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
        gradient_sum, curvature_sum = (
            np.bincount(codes, v) for v in (called - chance, chance * (1 - chance))
        )
        odds += (gradient_sum / (curvature_sum + 1)).clip(-2, 2)[codes]
    return odds


def _line(x: Array, y: Array, groups: Array, weight: Array | None) -> Array:
    """Least squares within each group, with a slope that is never negative."""
    sizes = np.bincount(groups, weight)

    def mean(values: Array) -> Array:
        return divide(np.bincount(groups, weighted(values, weight)), sizes)

    offset = x - mean(x)[groups]
    slope = np.nan_to_num(divide(mean(offset * y), mean(offset**2) + 1e-12)).clip(min=0)
    return mean(y)[groups] + slope[groups] * offset
