"""How often each command may warn about data that has no fault, and each check's share of that.

The shares of a command's checks add up to no more than its rate (Bonferroni's inequality), so a
new check has to find room here. A check divides its share among the tests that it makes.
"""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    """A command's false-alarm rate, dealt out by check: `EVALUATE["calibration"]`."""

    rate: float
    shares: Mapping[str, float]

    def __post_init__(self) -> None:
        if (spent := sum(self.shares.values())) > self.rate + 1e-12:
            raise ValueError(f"The checks spend {spent:g} of a false-alarm rate of {self.rate:g}.")

    def __getitem__(self, check: str) -> float:
        return self.shares[check]


EVALUATE = Budget(
    0.05,
    {
        "calibration": 0.01,
        "slices": 0.01,
        "trends": 0.01,
        "unit": 0.005,
        "consistency": 0.004,
        "bias": 0.002,
        "predictions": 0.001,
        "horizons": 0.001,
        "training": 0.0005,
        "judge": 0.004,
    },
)
CHECK = Budget(  # that `check` or `compare` stops a harmless change
    0.03,
    {
        "primary": 0.005,
        "losses": 0.01,  # and money
        "level and share": 0.002,
        "segments": 0.005,  # and the other named metrics
        "search": 0.003,
        "distributions": 0.005,
    },
)
VANISHED_CLASS = 0.05  # takes no share of that: chance alone hardly ever loses a whole class
_HELD_OUT = {  # the checks of `evaluate` that can run on a model which the command trains
    check: share for check, share in EVALUATE.shares.items() if check not in ("training", "judge")
}
CROSSVAL = Budget(0.05, _HELD_OUT | {"controls": 0.005})
BACKTEST = Budget(0.07, _HELD_OUT | {"decay": 0.025})  # decay is advice, and never a warning
EXPLAIN = Budget(0.05, {"errors": 0.02, "unit": EVALUATE["unit"]})
INSPECT = Budget(
    0.05,
    {
        "trends": EVALUATE["trends"],
        "unit": EVALUATE["unit"],
        "outcome in time": 0.01,
        "features in time": 0.01,
    },
)
HISTORY = Budget(0.05, {"steps": 0.05})
MONITOR = Budget(  # of any alert at all, however long it runs
    0.05,
    {
        "drop": 0.0225,
        "columns": 0.0175,
        "decisions": 0.0035,
        "decline": 0.0025,
        "pairs": 0.0025,
        "volume": 0.0015,
    },
)
AUDIT = Budget(0.02, {"disparity": 0.01, "growth": 0.01})  # what --protected adds to a command
EXPERIMENT = Budget(  # of its validity checks: low, because they are repeated at every look
    0.005,
    {
        "sample-ratio-mismatch": 0.001,
        "uneven-loss": 0.001,
        "empty-arm": 0.001,
        "arm-without-outcomes": 0.001,
        "covariate-imbalance": 0.001,
    },
)
