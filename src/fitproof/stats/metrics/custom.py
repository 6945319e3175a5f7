"""A user's own metric, as a per-row loss or as a function."""

import inspect
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from fitproof.errors import InputError
from fitproof.stats.metrics.declaration import (
    UNBOUNDED,
    Function,
    Metric,
    minority,
)
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Sums


def metric(
    function: Callable[..., Any],
    *,
    better: Literal["higher", "lower"],
    per_row: bool = False,
    needs: Literal["prediction", "score", "probability"] = "prediction",
    name: str | None = None,
) -> Metric:
    """Turn `function(outcomes, predictions)` into a metric with intervals, segments and baselines.

    It returns one number, or with `per_row` one for each row, which are averaged: that is faster
    and honours weights by itself. Otherwise weights are passed as `sample_weight`. Where it `needs`
    scores, those take the predictions' place. A binary task's labels arrive as 0 and 1, and other
    labels as text.

    >>> import fitproof
    >>> over = metric(lambda y, p: (p - y).clip(0), better="lower", per_row=True, name="over")
    >>> result = fitproof.measure(target=[1.5, 2.5], prediction=[2.5, 2], metric=over)
    >>> result.estimate("over")["value"]
    0.5
    """
    if better not in ("higher", "lower"):
        raise InputError(f'better={better!r} is not a direction. Pass "higher" or "lower".')
    called = name or str(getattr(function, "__name__", "custom")).strip("<>")

    def apply(rows: Rows, shape: tuple[int, ...], **keywords: Any) -> Array:
        given = _labels(rows, rows.prediction) if needs == "prediction" else np.array(rows.score)
        try:
            result = np.asarray(function(_labels(rows, rows.target), given, **keywords), float)
        except Exception as error:
            if rows.built_in:  # a constant prediction, for which the metric is then undefined
                return np.full(shape, np.nan)
            raise InputError(f'Metric "{called}" raised {error!r}. Correct it.') from error
        if result.shape != shape:
            raise InputError(
                f'Metric "{called}" returned shape {result.shape} for {len(rows)} rows. Return one '
                "number, or one for each row and pass per_row=True."
            )
        return result

    def compute(rows: Rows) -> float:
        if rows.weight is None:
            return float(apply(rows, ()))
        if not {"sample_weight", "kwargs"} & set(inspect.signature(function).parameters):
            raise InputError(
                f'Metric "{called}" takes no sample_weight, so it would ignore the weights. '
                "Add that parameter, or return a loss for each row and pass per_row=True."
            )
        return float(apply(rows, (), sample_weight=rows.weight))

    return Metric(
        called,
        called,
        "",
        Sums((lambda rows: apply(rows, (len(rows),)),)) if per_row else Function(compute),
        direction=better,
        range=UNBOUNDED,
        needs=needs,
        undefined="the function gave no finite value",
        events=minority,
    )


def _labels(rows: Rows, codes: Array) -> Array:
    """A copy in the user's terms."""
    if rows.has_positive:
        return codes.astype(int)
    return np.array(rows.classes)[codes] if rows.classes else codes.astype(float)
