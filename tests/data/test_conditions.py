import numpy as np
import pytest

from fitproof.data.conditions import Condition, Requirement, parse_condition, parse_requirement


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("age<18", ("age", "<", "18")),
        (" home region == 'north' ", ("home region", "=", "north")),
        ("band = <18", ("band", "=", "<18")),
        ("day >= 2026-01-31", ("day", ">=", "2026-01-31")),
    ],
)
def test_a_condition_is_cut_at_its_first_sign(text, parts):
    assert parse_condition(text) == Condition(*parts)


@pytest.mark.parametrize("text", ["recall", ">= 1", "recall >=", "recall = 1", "r2 > nan", "a b>1"])
def test_other_text_is_no_requirement(text):
    assert parse_requirement(text) is None


def test_a_requirement_allows_its_limit():
    requirement = parse_requirement("precision > 90%")
    assert requirement == Requirement("precision", True, 0.9)
    assert requirement.holds(np.array([0.8, 0.9, np.nan])).tolist() == [False, True, False]
    assert str(parse_requirement("mae<=1e-2")) == "mae of at most 0.01"
