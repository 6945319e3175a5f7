import subprocess
import sys
from collections import Counter
from uuid import UUID

import numpy as np
import pytest
from scipy import stats

from fitproof import InputError, assign

USERS = range(10_000)


def arms(shares, experiment="test"):
    return [assign(user, shares, experiment).model for user in USERS]


def test_shares_are_met_and_returned():
    shares = {"old": 70, "a": 25, "b": 5, "off": 0}
    seen = Counter(arms(shares))
    assert "off" not in seen
    assert stats.chisquare([seen[arm] for arm in ("old", "a", "b")], [7000, 2500, 500])[1] > 0.01
    model, probability = assign("someone", shares, "test")
    assert probability == shares[model] / 100


def test_raising_a_share_moves_nobody_back():
    before, after = arms({"old": 80, "a": 10, "b": 10}), arms({"b": 10, "a": 40, "old": 50})
    moves = {(was, now) for was, now in zip(before, after, strict=True) if was != now}
    assert ("old", "a") in moves
    assert not [move for move in moves if move[0] == "a" or move[1] == "old"]


def test_experiments_are_independent():
    even = {"old": 1, "new": 1}
    agree = np.mean(np.array(arms(even, "one")) == arms(even, "two"))
    assert agree == pytest.approx(0.5, abs=0.015)


def test_another_process_agrees_and_loads_nothing_heavy():
    code = """
import sys, fitproof
print(*(fitproof.assign(user, {"old": 1, "new": 1}, "test").model for user in range(12)))
assert not {"numpy", "polars"} & set(sys.modules)"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert printed.decode().split() == arms({"old": 1, "new": 1})[:12]


def test_assignments_never_change_between_releases():
    assert "".join(arms({"a": 1, "b": 1})[:16]) == "baaaaabbbbababbb"


def test_an_id_is_the_same_in_any_type():
    shares = dict.fromkeys("abcdefghijklmnopqrstuvwxyz", 1)
    assert len({assign(u, shares, "t") for u in (42, 42.0, "42", b"42", np.int64(42))}) == 1
    assert assign(UUID(int=7), shares, "t") == assign(str(UUID(int=7)), shares, "t")


@pytest.mark.parametrize("unit", [None, float("nan"), "", object(), 0.5])
def test_what_is_no_id_is_refused(unit):
    with pytest.raises(InputError, match="The unit is"):
        assign(unit, {"old": 1, "new": 1}, "test")


@pytest.mark.parametrize("shares", [{}, {"a": 0}, {"a": 2, "b": -1}, {"a": float("nan")}])
def test_impossible_shares_are_refused(shares):
    with pytest.raises(InputError, match="The shares are"):
        assign(1, shares, "test")
