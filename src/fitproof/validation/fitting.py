"""Training on each fold, and putting the held-out predictions together."""

import pickle
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, replace
from time import perf_counter, process_time
from typing import TypeAlias

import numpy as np
from joblib import Parallel, cpu_count, delayed

from fitproof.data.dataset import Dataset, Model
from fitproof.errors import InputError
from fitproof.models.abilities import Learner, strata_of
from fitproof.models.learners import is_thread_safe
from fitproof.models.linear import one_blas_thread
from fitproof.progress import announce, track
from fitproof.results.phrases import quoted
from fitproof.stats.rows import Array, take
from fitproof.validation.setup import Setup

MOST_FOLDS = 5000
SMALL_FOLD = 10  # rows, under which a fold's F1 or R² says little
_WORTH_WORKERS = 8.0  # seconds of fitting; starting them takes about two
_BYTES_A_SECOND = 1e8  # at which the rows reach them
_MOST_THREADS = 4  # each holds a copy of its fold
_WORTH_THREADS, _BUSY_CORES = 0.03, 1.5  # seconds a fold, and the cores that it may use alone

Job: TypeAlias = tuple[Dataset, Dataset]
Predictions: TypeAlias = list[Model]  # one for each learner


@dataclass(frozen=True, eq=False)
class Fold:
    label: str
    train: Array
    test: Array


def fit_folds(setup: Setup, folds: Sequence[Fold]) -> list[Predictions]:
    dataset = replace(setup.dataset, unit=setup.units)
    work = [(dataset, fold) for fold in folds]
    return fit_each(work, setup.learners, setup.options.jobs, "Fitting folds")


def fit_each(
    work: Sequence[tuple[Dataset, Fold]], learners: Sequence[Learner], jobs: int | None, step: str
) -> list[Predictions]:
    """Each learner's predictions for the test rows of each fold."""

    def remaining(done: int) -> Iterator[Job]:
        return (_job(dataset, fold) for dataset, fold in work[done:])

    def results() -> Iterator[Predictions]:
        done, workers, backend = 0, jobs, "loky"
        if workers is None:  # the first fold shows whether workers would pay
            wall, cpu = perf_counter(), process_time()
            yield _fit(learners, *next(remaining(0)))
            wall, cpu, done = perf_counter() - wall, process_time() - cpu, 1
            took = min(wall, cpu)  # waiting is not work
            sending = work[0][0].features.estimated_size() / _BYTES_A_SECOND
            workers = -1 if (took - sending) * (len(work) - 1) > _WORTH_WORKERS else 1
            has_room = took > _WORTH_THREADS and cpu < _BUSY_CORES * wall
            if workers == 1 and has_room and all(map(is_thread_safe, learners)):
                workers, backend = min(cpu_count(), _MOST_THREADS), "threading"
        if workers != 1:
            for predictions in _in_parallel(remaining(done), learners, workers, backend):
                done += 1
                yield predictions
        yield from (_fit(learners, *job) for job in remaining(done))

    announce(step)
    return list(track(results(), step, len(work)))


def _job(dataset: Dataset, fold: Fold) -> Job:
    """The learners never get the outcomes of the rows that they predict."""
    train, test = _bare(dataset, fold.train), _bare(dataset, fold.test)
    strata = strata_of(train)
    if strata is not None and not np.ptp(strata):
        raise InputError(
            f"Fold {fold.label} has only the class {quoted(dataset.task.classes[strata[0]])} "
            "to train on. Give more rows of the others."
        )
    return train, replace(test, target=np.zeros_like(test.target))


def _bare(dataset: Dataset, rows: Array) -> Dataset:
    """What a learner may know of some rows. It has their inputs already."""
    return Dataset(
        task=dataset.task,
        target=dataset.target[rows],
        weight=take(dataset.mass, rows),
        unit=take(dataset.unit, rows),
        position=rows if dataset.position is None else dataset.position[rows],
    )


def _fit(learners: Sequence[Learner], train: Dataset, test: Dataset) -> Predictions:
    return [learner(train, test) for learner in learners]


def _in_parallel(
    work: Iterable[Job], learners: Sequence[Learner], workers: int, backend: str
) -> Iterator[Predictions]:
    """Stops early if the model cannot be sent to other processes."""
    pool = Parallel(workers, backend, "generator", batch_size=1, max_nbytes=None)
    try:
        with one_blas_thread(), warnings.catch_warnings():  # threads can disorder the filters
            yield from pool(delayed(_fit)(learners, *job) for job in work)
    except (pickle.PicklingError, BrokenExecutor):
        return


def joined(parts: Sequence[Model]) -> Model:
    """One learner's predictions from several folds, end to end."""
    scores = [part.score for part in parts if part.score is not None]
    scored = len(scores) == len(parts)
    thresholds = {part.threshold for part in parts}
    return Model(
        parts[0].name,
        np.concatenate([part.prediction for part in parts]),
        np.concatenate(scores) if scored else None,
        scored and all(part.probabilistic for part in parts),
        thresholds.pop() if scored and len(thresholds) == 1 else None,
        any(part.ranking_only for part in parts),
        inputs=parts[0].inputs,
        extra={name: np.concatenate([p.extra[name] for p in parts]) for name in parts[0].extra},
    )
