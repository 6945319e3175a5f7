"""The value that a metric is expected to take, and its variance over the possible labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitproof.stats.arrays import dense_ranks, divide, effective_size
from fitproof.stats.metrics import Metric
from fitproof.stats.points import point_values
from fitproof.stats.rows import Array, Groups, Rows, take
from fitproof.stats.tallies import Cells, Confusion, Lorenz, Ranking, Tally

MOST_OPTIONS = 10  # outcomes of a class label that one row is given a probability of
_BLOCKS, _NUDGE = 256, 1e-4
_DRAWS, _DRAWN_ROWS = 40, 2_000
_ABSENCES, _CERTAIN = 200, 0.999
_NOISE_OPTIONS = 20_000
_MOST_BINS, _FEWEST_BINS, _ALL_BINS = 96, 24, 960  # many classes have few positives each


@dataclass(frozen=True, eq=False)
class Inputs:
    """What an estimator may know of some rows. `rows.target` is read only from the reference."""

    rows: Rows  # weighted by --weight times --count
    copies: Array  # --count
    codes: Array  # (columns, rows): each watched column's bin
    tags: Array  # (slices or one segment, rows)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def mass(self) -> Array:
        return np.ones(len(self)) if self.rows.weight is None else self.rows.weight

    @property
    def effective_rows(self) -> float:
        return float(effective_size(self.mass, self.copies))

    def take(self, index: Array | slice) -> "Inputs":
        columns = (
            array[:, index] if isinstance(index, slice) else array.take(index, axis=1)
            for array in (self.codes, self.tags)
        )
        return Inputs(self.rows.take(index), self.copies[index], *columns)


@dataclass(frozen=True, eq=False)
class Expectation:
    """Each case ends as one of its options, with a `probability` of shape (cases, options).

    `rows` holds the options case by case, weighted by the case's mass. A case stands for `copies`
    independent rows.
    """

    rows: Rows
    probability: Array
    copies: Array
    reference_rows: float | None = None  # the effective size of a reweighted reference
    unmatched: float = 0.0  # the share of rows in segments that the reference lacks

    @classmethod
    def of(cls, inputs: Inputs, targets: Array, probability: Array) -> "Expectation":
        """The same rows, each with several possible `targets`."""
        cases = np.arange(len(inputs)).repeat(probability.shape[1])
        rows = replace(inputs.rows, weight=inputs.mass).take(cases)
        return cls(replace(rows, target=targets.ravel()), probability, inputs.copies)

    @property
    def repeats(self) -> int:
        """How many neighbouring `rows` share their scores. A reweighted reference is one case."""
        cases, options = self.probability.shape
        return options if cases > 1 else 1

    @property
    def weighted(self) -> Rows:
        return replace(self.rows, weight=self.rows.weight * self.probability.ravel())

    @property
    def effective_rows(self) -> float:
        mass = take(self.rows.weight, slice(None, None, self.probability.shape[1]))
        return float(effective_size(mass, self.copies))

    def sample(self, most: int, random: np.random.Generator) -> "Expectation":
        cases, options = self.probability.shape
        if cases <= most:
            return self
        kept = random.choice(cases, most, replace=False)
        rows = self.rows.take((kept[:, None] * options + np.arange(options)).ravel())
        return Expectation(rows, self.probability[kept], self.copies[kept])


def expected_values(metrics: Sequence[Metric], expectation: Expectation) -> tuple[Array, Array]:
    """Each metric's expected value, and the variance that one row's label would give it."""
    random = np.random.default_rng(0)
    moments: dict[Metric, tuple[float, float]] = {}
    if rough := [m for m in metrics if not isinstance(m.tally, Tally) or m.parts]:
        moments |= zip(rough, _by_drawing(rough, expectation, random), strict=True)
    few = expectation.sample(_NOISE_OPTIONS // expectation.probability.shape[1] + 1, random)
    nudge, smooth = _perturbation(few, random), [each for each in metrics if each not in rough]
    size = few.effective_rows
    for tally in dict.fromkeys(metric.tally for metric in smooth):
        assert isinstance(tally, Tally)
        exact, whole, nudged = _tallies(tally, expectation, few, nudge)
        for metric in (each for each in smooth if each.tally == tally):
            influence = (metric.formula(nudged) - metric.formula(whole)) / _NUDGE
            value, variance = float(metric.formula(exact)), float(influence @ influence) * size
            if isinstance(tally, Confusion) and metric.name.endswith("_macro"):
                value, more = _with_absences(metric, exact, expectation.effective_rows)
                variance += more
            if isinstance(tally, Ranking) and _lacks_a_side(exact, expectation.effective_rows):
                value = np.nan
            moments[metric] = value, variance
    expected, variance = np.array([moments[metric] for metric in metrics]).T
    return expected, variance


def realised_values(metrics: Sequence[Metric], rows: Rows) -> Array:
    return np.array([value[0] for value in point_values(metrics, rows, Groups.whole(len(rows)))])


def _perturbation(expectation: Expectation, random: np.random.Generator) -> Array:
    """A tiny change to each option's weight, in a direction that the labels might take."""
    probability = expectation.probability
    direction = np.sqrt(probability) * random.choice([-1.0, 1.0], probability.shape)
    direction -= probability * direction.sum(1, keepdims=True)
    direction /= np.sqrt(expectation.copies)[:, None]
    return _NUDGE * direction.ravel() * expectation.rows.weight


def _tallies(
    tally: Tally, expectation: Expectation, few: Expectation, nudge: Array
) -> tuple[Array, Array, Array]:
    """The tally of all cases, that of the `few`, and theirs with one block at a time nudged.

    How far the nudges move a formula gives its variance, by the delta method.
    """
    rows = few.weighted
    if isinstance(tally, Ranking) and not isinstance(tally, Lorenz):
        ranks = Ranks.of(rows, few.repeats, tally.pooled)
        exact = ranks.exact()
        whole, changes = ranks.binned(exact, nudge, _BLOCKS)
        if few is not expectation:
            exact = Ranks.of(expectation.weighted, expectation.repeats, tally.pooled).exact()
        return exact, whole, np.add(changes, whole, out=changes)
    cells = Cells(Groups.whole(len(rows)), np.arange(len(rows)) // few.repeats % _BLOCKS, _BLOCKS)
    fitted, moved = tally.fitted(rows, cells.groups), replace(rows, weight=rows.weight + nudge)
    plain, nudged = (fitted.collect(each, cells)[0] for each in (rows, moved))
    whole = plain.sum(0)
    exact = whole if few is expectation else tally.total(expectation.weighted)[0]
    return exact, whole, whole + (nudged - plain)


def _lacks_a_side(tally: Array, rows: float) -> bool:
    """Whether so few rows will more likely than not lack either positives or negatives."""
    sides = tally.sum(-1)
    shares = divide(sides, sides.sum(-1, keepdims=True))
    return bool(((shares**rows).sum(-1) > 0.5).all())


def _with_absences(metric: Metric, tally: Array, rows: float) -> tuple[float, float]:
    """An average over the classes that occur, and the variance from which of the rare ones will."""
    probability = -np.expm1(-rows * Confusion.support(tally) / tally[0].sum())
    if probability.min() > _CERTAIN:
        return float(metric.formula(tally)), 0.0
    occurs = np.random.default_rng(0).random((_ABSENCES, len(probability))) < probability
    tp, fp, fn, tn = tally.T
    hits, misses = (count * occurs / probability.clip(min=1e-300) for count in (tp, fn))
    drawn = np.stack([hits, tp + fp - hits, misses, tn + fn - misses], -1).clip(min=0)
    values = metric.formula(drawn)
    values = values[np.isfinite(values)]
    return (values.mean(), values.var() * rows) if len(values) else (np.nan, 0.0)


def _by_drawing(
    metrics: Sequence[Metric], expectation: Expectation, random: np.random.Generator
) -> list[tuple[float, float]]:
    """For medians and the user's own functions: draw labels, and measure as usual."""
    size = int(min(expectation.copies.sum(), _DRAWN_ROWS))
    weight = take(expectation.weighted.weight, slice(None))
    plain = replace(expectation.rows, weight=None)
    drawn = random.choice(len(weight), (_DRAWS, size), p=weight / weight.sum())
    values = np.array([realised_values(metrics, plain.take(index)) for index in drawn])
    defined = [column[np.isfinite(column)] for column in values.T]
    return [(v.mean(), v.var(ddof=1) * size) if len(v) > 1 else (np.nan, np.nan) for v in defined]


@dataclass(frozen=True, eq=False)
class Ranks:
    """A case is `repeats` neighbouring rows, which differ only in outcome and weight."""

    rows: Rows
    repeats: int
    levels: Array  # (ranking problems, scores): each one's place among the distinct ones

    @classmethod
    def of(cls, rows: Rows, repeats: int, pooled: bool) -> "Ranks":
        scores = np.ascontiguousarray(take(rows.score, slice(None, None, repeats)).T)
        scores = scores.reshape(1 if pooled or scores.ndim == 1 else len(scores), -1)
        return cls(rows, repeats, np.array([dense_ranks(score) for score in scores]))

    def exact(self) -> Array:
        """The tally with a bin for each distinct score."""
        weight = take(self.rows.weight, slice(None))
        return self._tally(self.levels, self.levels.shape[1], weight, 1)[0]

    def binned(self, exact: Array, changes: Array, blocks: int) -> tuple[Array, Array]:
        """The `exact` tally in a few bins, and each block's tally of `changes` to the weights.

        Two thirds of the bins follow the positives, so that rare events keep their detail.
        """
        size = min(max(_ALL_BINS // len(self.levels), _FEWEST_BINS), _MOST_BINS)
        mass = exact.cumsum(-1)
        below = (mass - exact / 2) / mass[..., -1:].clip(min=1e-300)
        bins = ((below[:, 0] + 2 * below[:, 1]) * size / 3).astype(np.intp).clip(0, size - 1)
        bins = np.take_along_axis(bins, self.levels, axis=1)
        whole = self._tally(bins, size, take(self.rows.weight, slice(None)), 1)[0]
        return whole, self._tally(bins, size, changes, blocks)

    def _tally(self, bins: Array, size: int, weight: Array, blocks: int) -> Array:
        """Of shape (blocks, problems, 2, size). The cases are dealt into the blocks in turn."""
        cases, classes = len(self.rows) // self.repeats, len(self.rows.classes)
        places = self.rows.target * np.intp(cases) + np.arange(len(self.rows)) // self.repeats
        given = np.bincount(places, weight, classes * cases).reshape(classes, cases)
        sides = given if classes == 2 else np.stack([given.sum(0) - given, given])
        problems = np.arange(len(bins))[:, None]
        block = np.arange(bins.shape[1]) % cases % blocks
        index = (block * len(bins) + problems) * 2 * size + bins
        cells = np.append(index, index + size)
        sums = np.bincount(cells, sides.ravel(), blocks * len(bins) * 2 * size)
        return sums.reshape(blocks, len(bins), 2, size)
