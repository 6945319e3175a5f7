"""The options of monitoring."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from fitproof.options import option


@dataclass(kw_only=True)
class Monitoring:
    """Monitoring"""

    method: Literal["auto", "cbpe", "dle", "weighting", "mandoline"] | None = option(
        "how to estimate performance without labels (default: auto)"
    )
    weigh_by: Literal["segments", "density"] | None = option(
        "for weighting: the segments of --by, or found ones (default); or a density ratio"
    )
    slice: Sequence[Any] = option(
        'for mandoline: a column of truths, a condition such as "age > 60" or '
        "\"text ~ 'refund'\", or file.py:name; repeatable",
        (),
        metavar="SLICE",
        repeat=True,
    )
    slice_noise: Sequence[float] = option(
        "how often the slices are wrong: one rate, or one for each", (), metavar="X,Y", commas=True
    )
    categorical: Sequence[str] = option(
        "columns of numbers to watch as categories", (), metavar="A,B", commas=True
    )
    continuous: Sequence[str] = option(
        "columns of codes to watch as numbers", (), metavar="A,B", commas=True
    )
    label_delay: int | None = option(
        "replay history as if each period's labels had come N periods late",
        metavar="N",
        between=(0, 10_000),
    )
