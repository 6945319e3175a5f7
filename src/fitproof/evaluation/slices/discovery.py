"""Find the slices in which one model's loss is higher, and tell weak ones from hard ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from fitproof.data.dataset import Model
from fitproof.engine.baselines import constants
from fitproof.engine.diagnostics import Difficulty, diagnostics_of
from fitproof.engine.losses import Loss
from fitproof.evaluation.outcome import outcome_labels
from fitproof.evaluation.slices.difficulty import expected_loss
from fitproof.evaluation.slices.part import Part, sides
from fitproof.evaluation.slices.rules import Rule
from fitproof.evaluation.slices.sample import Sample
from fitproof.stats.arrays import divide, quantiles
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Groups, weighted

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
        for found in ranked:
            alike = sum((other.kind == "weak") == (found.kind == "weak") for other in kept)
            most = _MOST_WEAK if found.kind == "weak" else _MOST_OTHERS
            copy = any(_near_copies(found.rule, other.rule) for other in kept)
            if alike < most and not copy and self._adds_to(covered, found):
                kept = self._with(kept, found)
                covered |= found.rule.sampled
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
            constant.rows(rows, groups) for constant in constants(rows, groups, [self.metric])
        )
        baseline = np.min([sides(inside, self.loss.term(c), rows.weight) for c in rivals], axis=0)
        own = sides(inside, self.loss.values, rows.weight)
        if kind != "unconfirmed":
            kind = self._against_constant(rule, own, baseline) or kind
        expected, capped = (sides(inside, v, rows.weight)[1] for v in (self.expected, self.losses))
        multiples = float(expected / capped), float(baseline[1] / own[1])
        return Slice(rule, kind, float(p_value), *multiples)

    def _against_constant(self, rule: Rule, own: Array, baseline: Array) -> Kind | None:
        """The best constant can overrule: it may beat the model there, or suffer just as much."""
        beaten = own[1] >= _BEATEN * baseline[1] and np.count_nonzero(rule.sampled) >= _BEATEN_ROWS
        if beaten and _ratio(own) >= MATTERS * _ratio(baseline):
            return "weak"
        keeps_up = _ratio(own) < _BASELINE_KEEPS_UP * _ratio(baseline) < np.inf
        return "hard" if keeps_up and not self.difficulty.stated else None

    def _with(self, kept: list[Slice], found: Slice) -> list[Slice]:
        """One more slice, or a wider one where it continues a range of the same kind."""
        for at, old in enumerate(kept):
            if old.kind == found.kind and (rule := old.rule.joined(found.rule)):
                wider = self._slice(rule, old.kind, max(old.p_value, found.p_value))
                return [*kept[:at], wider, *kept[at + 1 :]]
        return [*kept, found]

    def _rank(self, found: Slice) -> tuple[bool, float]:
        inside, weight = found.rule.sampled, self.loss.rows.weight
        outer, inner = sides(inside, self.excess if found.kind == "weak" else self.losses, weight)
        share = np.average(inside, weights=weight)
        plainness = _PLAINNESS ** len(found.rule.conditions)
        return found.kind != "weak", (outer - inner) * np.sqrt(share * (1 - share)) * plainness

    def _adds_to(self, covered: Array, found: Slice) -> bool:
        """Whether much of the slice is new, and still stands out from the other new rows."""
        fresh = weighted(~covered * 1.0, self.loss.rows.weight)
        inside = found.rule.sampled
        if np.mean(covered[inside]) > 0.5:
            return False
        actual, expected = (_ratio(sides(inside, v, fresh)) for v in (self.losses, self.expected))
        return not covered.any() or actual >= MATTERS * (expected if found.kind == "weak" else 1)


def _near_copies(one: Rule, other: Rule) -> bool:
    """Whether most of one lies in the other, and they are alike in size or in their features."""
    smaller, larger = sorted(np.count_nonzero(rule.sampled) for rule in (one, other))
    own, others = set(one.columns), set(other.columns)
    related = own <= others or others <= own or 3 * smaller > larger
    return bool(related and 2 * np.count_nonzero(one.sampled & other.sampled) > smaller)


def _ratio(means: Array) -> float:
    """Inside over outside, which is infinite where only the inside has any loss."""
    outside, inside = means
    return np.inf if outside <= 0 < inside else float(divide(inside, outside))
