"""The options that describe an experiment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fitproof.data.roles import Length
from fitproof.errors import InputError
from fitproof.experiments.log import Logged
from fitproof.experiments.planning import amount
from fitproof.options import Column, Given, Label, option
from fitproof.results.phrases import quoted
from fitproof.stats.rows import TaskKind


@dataclass(kw_only=True)
class Predicted:
    """For a metric, such as precision, as --outcome or --guardrail"""

    target: Given[Column] = option("the true label or number", metavar="COLUMN")
    prediction: Given[Column] = option("what each row's model predicted", metavar="COLUMN")
    score: Given[Column] = option("the score that each row's model gave", metavar="COLUMN")
    class_scores: Given[Column] = option("one column per class, matched by name", metavar="A,B,C")
    task: TaskKind | None = option("what is predicted (default: inferred)")
    positive: Given[Label] = option("the positive class of a binary task", metavar="CLASS")
    threshold: float | None = option("the score from which a row is called positive (default: 0.5)")


@dataclass(kw_only=True)
class Experiment(Logged, Predicted):
    """The experiment"""

    arm: Given[Column] = option("the arm that each row was in", metavar="COLUMN")
    control: Given[Label] = option("the arm to compare the others with", metavar="NAME")
    per: Given[Column] = option(
        "the outcome's denominator; the unit's column gives totals per unit", metavar="COLUMN"
    )
    covariate: Given[Column] = option(
        "a value from before the experiment, to reduce the noise", metavar="COLUMN"
    )
    guardrail: Sequence[str] = option(
        "a column or metric and how far it may move: latency=+5%, recall=-0.01; repeatable",
        (),
        metavar="NAME=LIMIT",
        repeat=True,
    )
    by: Sequence[str] = option(
        "segments, fixed before the experiment, to give the lift in; repeatable",
        (),
        metavar="COLUMN",
        repeat=True,
    )
    split: Given[str | Mapping[Any, float | str]] = option(
        "the split that is planned now: old=90,new=10", metavar="ARM=SHARE,..."
    )
    time: Given[Column] = option("a timestamp", metavar="COLUMN")
    every: Length | None = option("cut --time into periods")
    period: Given[Column] = option("ready-made periods", metavar="COLUMN")
    margin: float | None = option(
        "the smallest gain that matters (default: 2% of the control's value)", between=(0, 1e300)
    )
    fixed_horizon: bool = option("narrower intervals that hold for one planned look only", False)
    bandit: bool = option("give each arm's share for the next period, by Thompson sampling", False)
    floor: float = option("the least share that the bandit gives an arm", 0.05, between=(1e-3, 0.5))

    def planned(self) -> dict[str, float]:
        """The shares of --split, which add up to 1."""
        given = self.split
        if not isinstance(given, Mapping):
            given = dict(part.rpartition("=")[::2] for part in str(given).split(","))
        shares = {str(arm).strip(): amount(x, "A share in --split")[0] for arm, x in given.items()}
        if len(shares) < 2 or "" in shares or min(shares.values()) < 0 or not any(shares.values()):
            raise InputError(f"--split is {quoted(self.split)}. Give one like old=90,new=10.")
        return {arm: share / sum(shares.values()) for arm, share in shares.items()}


def parse_guardrail(guardrail: str) -> tuple[str, tuple[float, bool]]:
    """A guardrail's name and its limit, which is 0 where none is given."""
    name, equals, limit = guardrail.rpartition("=")
    if not equals:
        return guardrail, (0.0, False)
    size, relative = amount(limit, f"The limit in --guardrail {name}")
    if not size or limit.strip()[0] not in "+-":
        problem = f"--guardrail is {quoted(guardrail)}"
        raise InputError(f"{problem}. Give a limit with a sign: +5% to rise, or -0.01 to fall.")
    return name.strip(), (size, relative)
