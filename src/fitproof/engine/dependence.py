"""Do the errors move together in time, and for how long?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.stats.arrays import bucket, divide
from fitproof.stats.dependence import FEWEST_WAVES, excess_power, power, power_kept, slow_power
from fitproof.stats.rows import Array, weighted

BLOCKS = 127
_CERTAIN = 0.01
_SUSPECT, _SUSPECT_MOMENTS = 0.25, 20  # with this many moments, caution costs little width
_TOO_LITTLE_POWER = 0.5


@dataclass(frozen=True, eq=False)
class Dependence:
    """Dependence in time. `moment` numbers each row's timestamp among the distinct ones."""

    moment: Array
    moments: int
    certain: bool  # shown, and not just suspected
    settles: bool  # the data spans enough time for an interval
    inflation: float  # the variance of a mean, as a multiple of what independence would give
    daily: bool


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
    p_value = p_values.min(initial=1) * max(1, len(spectra))
    if p_value > (_SUSPECT if len(stamps) >= _SUSPECT_MOMENTS else _CERTAIN):
        return None
    moving = np.array(spectra)[p_values < _SUSPECT]
    persists = power_kept(moving)[:, :FEWEST_WAVES][:, -1].mean() < _TOO_LITTLE_POWER
    return Dependence(
        moment,
        len(stamps),
        certain=bool(p_value <= _CERTAIN),
        settles=len(stamps) > FEWEST_WAVES and not (persists and p_value <= _CERTAIN),
        inflation=float(slow_power(moving)[0].max()),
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
            said = (
                model.prediction if model.score is None or not model.probabilistic else model.score
            )
            error = np.subtract(said, target, dtype=float)
            loss = np.abs(error) if dataset.task.kind == "regression" else np.square(error)
            if first is None:
                yield error
        yield loss if first is None else loss - first
        first = loss if first is None else first
