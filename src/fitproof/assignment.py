"""Which model serves a unit. This runs in serving code, so it needs only the standard library."""

import math
from collections.abc import Mapping
from hashlib import blake2b
from numbers import Real
from typing import NamedTuple

from fitproof.errors import InputError


class Assignment(NamedTuple):
    """Log both with each prediction."""

    model: str
    probability: float


def assign(unit: object, shares: Mapping[str, float], experiment: str) -> Assignment:
    """The model for a unit, the same in every process and release, and the chance of getting it.

    Each model draws a waiting time from a hash of the unit, and the first to arrive wins (weighted
    rendezvous hashing). A larger share only shortens a model's wait, so moving traffic from the old
    model to a new one sends nobody back. Experiments of different names are independent.

    >>> assign("user-17", {"old": 0.9, "new": 0.1}, experiment="ranker-v2")
    Assignment(model='old', probability=0.9)
    """
    total = math.fsum(shares.values())
    if not (0 < total < math.inf and min(shares.values()) >= 0):
        raise InputError(f'The shares are {dict(shares)}. Give some like {{"old": 9, "new": 1}}.')
    key = _text(unit)

    def wait(model: str) -> float:
        text = f"{experiment}\0{model}\0{key}".encode(errors="surrogatepass")
        bits = int.from_bytes(blake2b(text, digest_size=6).digest(), "big")
        return -math.log((bits + 0.5) / 2**48) / shares[model]

    model = min((model for model, share in shares.items() if share > 0), key=wait)
    return Assignment(model, shares[model] / total)


def _text(unit: object) -> str:
    """One text for 42, 42.0 and "42". An object's default text would differ between processes."""
    if isinstance(unit, Real) and unit % 1 == 0:
        return str(math.floor(unit))
    if isinstance(unit, bytes):
        return unit.decode(errors="surrogateescape")
    if isinstance(unit, Real) or type(unit).__str__ is object.__str__ or not str(unit):
        raise InputError(f"The unit is {unit!r}. Give its id as text or as a whole number.")
    return str(unit)
