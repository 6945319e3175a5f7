"""How many units a test needs, and what a number of units can detect."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from fitproof.data.conditions import parse_number
from fitproof.errors import InputError
from fitproof.experiments.lift import Looking
from fitproof.options import mention, option
from fitproof.results.findings import DetailTable, Evidence
from fitproof.results.phrases import number, percent, quoted
from fitproof.results.result import Verdict
from fitproof.stats.rows import Array

PLAN = DetailTable("plan", {"design": pl.String, "effect": pl.Float64, "units": pl.Float64})


@dataclass(frozen=True, kw_only=True)
class Planning:
    """Planning a test, without a log"""

    base: float | None = option("the control's conversion rate, or its mean")
    deviation: float | None = option(
        "the standard deviation between units, for an amount", between=(1e-100, 1e100)
    )
    effect: str | float | None = option("the lift to detect: 0.005, or 5% of the base")
    units: int | None = option("the units to be had, in all arms", metavar="N", between=(4, 1e15))
    power: float = option("the chance of detecting the lift", 0.8, between=(0.5, 0.999))


def amount(text: str | float, what: str) -> tuple[float, bool]:
    """A number, and whether it was written as a percentage."""
    if (value := parse_number(str(text))) is None or not math.isfinite(value):
        raise InputError(f"{what} is {quoted(text)}. Give a number such as 0.5, or 5%.")
    return value, "%" in str(text)


def least(enough: Callable[[float], bool], low: float, high: float) -> float:
    """The least positive number that is enough, or infinity if not even `high` is."""
    if not enough(high):
        return math.inf
    for _ in range(60):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def plan(options: Planning, shares: Array, always: bool) -> tuple[Evidence, Verdict]:
    """Plan for the comparison with the least traffic. The control's share comes first."""
    base, deviation = options.base, options.deviation
    if base is None or (options.effect is None) == (options.units is None):
        raise InputError("Give a LOG to analyse, or plan with --base and --effect or --units.")
    if not (0 < base < 1 if deviation is None else math.isfinite(base)):
        raise InputError(f"--base is {base:g}, which is no rate. For an amount, add --deviation.")
    pair = np.array([shares[0], shares[1:].min()])

    def detects(effect: float, units: float, always: bool) -> bool:
        rates = np.array([base, base + effect])
        variances = rates * (1 - rates) if deviation is None else np.full(2, deviation**2)
        error = widest = np.sqrt((variances / (pair * units)).sum())
        if always:  # as in `lift`, the larger of the arms' own errors and the pooled one
            widest = max(error, np.sqrt(variances @ pair / pair.prod() / units))
        critical_value = Looking(always, len(shares) - 1).critical_value(
            units * pair.prod() / pair.sum()
        )
        return bool(abs(effect) >= critical_value * widest + special.ndtri(options.power) * error)

    def solve(always: bool) -> tuple[float, float]:
        if (units := options.units) is not None:
            most = 1 - base if deviation is None else 1e3 * deviation
            return least(lambda effect: detects(effect, units, always), most / 1e15, most), units
        effect, relative = amount(options.effect or 0, "--effect")
        effect *= abs(base) if relative else 1
        if deviation is None and not 0 <= base + effect <= 1:
            raise InputError(f"--effect would make the rate {base + effect:g}. Give a smaller one.")
        return effect, np.ceil(least(lambda units: detects(effect, units, always), 4, 1e15))

    plans = {mode: solve(mode) for mode in (always, not always)}
    effect, units = plans[always]
    if not math.isfinite(effect * units):
        raise InputError("No test can detect that. Give a larger --effect, or more --units.")
    size = number(effect, signed=True)
    if base:
        size += f" ({percent(effect / abs(base), signed=True)})"
    headline = f"A test on {units:,.0f} users, or other units, can detect a lift of {size}."
    sentence = (
        f"It has a chance of {percent(options.power)} to do so, from a base of {number(base)} and "
        f"a split of {'/'.join(f'{100 * share:.3g}' for share in shares)}."
    )
    once = f"Look once, at the end ({mention('fixed_horizon', True)})"
    names = {True: "Look at any time", False: once}
    rows = [(names[mode], *map(float, solution)) for mode, solution in plans.items()]
    table = pl.DataFrame(rows, list(PLAN.schema), orient="row")
    table = table.filter((pl.col("effect") * pl.col("units")).is_finite())
    return PLAN.of(table), Verdict("neutral", headline, [sentence])
