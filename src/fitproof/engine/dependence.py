"""Do the errors move together in time, and for how long?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.stats.arrays import bucket, divide
from fitproof.stats.dependence import excess_power, power, power_kept
from fitproof.stats.rows import Array, weighted

BLOCKS = 127
FEWEST_WAVES = 4
_SIGNIFICANCE = 0.03
_ENOUGH_POWER, _TOO_LITTLE_POWER = 0.88, 0.5


@dataclass(frozen=True, eq=False)
class Dependence:
    """Dependence in time. `moment` numbers each row's timestamp among the distinct ones."""

    moment: Array
    moments: int
    reach: float  # how many moments make one independent piece of evidence; infinite if all do
    inflation: float  # the variance of a mean, as a multiple of what independence would give
    daily: bool

    @property
    def settles(self) -> bool:
        """Whether the data spans enough time for an interval."""
        return self.moments > FEWEST_WAVES and self.reach < np.inf


def find_dependence(dataset: Dataset) -> Dependence | None:
    if dataset.time is None:
        return None
    dated = dataset.time.dtype.kind == "M"
    clock = dataset.time.view(np.int64) if dated else dataset.time
    stamps = np.unique(clock)
    if len(stamps) < 2:
        return None
    moment = bucket(clock, stamps) - 1
    width = min(BLOCKS, len(stamps))
    spectra = list(_spectra(dataset, moment * width // len(stamps), width))
    p_values = np.array([excess_power(powers) for powers in spectra])
    if not spectra or p_values.min() * len(spectra) > _SIGNIFICANCE:
        return None
    moving = [powers for powers, p in zip(spectra, p_values, strict=True) if p < _SIGNIFICANCE]
    kept = np.mean([power_kept(powers) for powers in moving], axis=0)
    waves = max(FEWEST_WAVES, int((kept >= _ENOUGH_POWER).sum()))
    settles = kept[:FEWEST_WAVES][-1] >= _TOO_LITTLE_POWER
    return Dependence(
        moment,
        len(stamps),
        reach=len(stamps) / waves if settles else np.inf,
        inflation=max(float(powers[:waves].mean()) for powers in moving),
        daily=dated and width == len(stamps) and not (np.diff(stamps) % 86_400_000_000).any(),
    )


def _spectra(dataset: Dataset, blocks: Array, width: int) -> Iterator[Array]:
    """Each signal's powers, in units of what it would have without dependence in time."""
    mass = dataset.mass
    alone = 1 if dataset.count is None or dataset.unit is not None else dataset.count
    squares = np.bincount(blocks, None if mass is None else mass**2 / alone, width)
    cells = None if dataset.unit is None else (dataset.unit % 4093).astype(int) * width + blocks
    for signal in _signals(dataset):
        pull = weighted(signal - np.average(signal, weights=mass), mass)
        independent = pull if cells is None else np.bincount(cells, pull)
        level = independent @ (independent / alone if mass is not None else independent)
        if level > 0 and np.ptp(signal) > 0:
            expected = np.sqrt(squares * level / squares.sum())
            yield power(np.nan_to_num(divide(np.bincount(blocks, pull, width), expected)))


def _signals(dataset: Dataset) -> Iterator[Array]:
    """What estimates are made of: the outcome, and the models' errors, losses and differences."""
    multiclass = dataset.task.kind == "multiclass"
    target = dataset.target
    yield (target == np.bincount(target).argmax() if multiclass else target).astype(float)
    first = None
    for model in (*dataset.models, *dataset.baselines)[:4]:
        if multiclass:
            loss = (model.prediction != target).astype(float)
        else:
            said = model.score if model.probabilistic else model.prediction
            error = np.subtract(said, target, dtype=float)
            loss = np.abs(error) if dataset.task.kind == "regression" else np.square(error)
            if first is None:
                yield error
        yield loss if first is None else loss - first
        first = loss if first is None else first
