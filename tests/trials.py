"""Simulated experiments and bandit logs whose truth is known."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

import fitproof
from fitproof.experiments.decision import Standing, thompson
from fitproof.experiments.lift import Goal, Looking, contrasts
from fitproof.experiments.outcomes import Mean
from fitproof.experiments.trial import Trial
from fitproof.stats.arrays import dense_ranks
from fitproof.stats.rows import Groups


@dataclass(frozen=True)
class Setting:
    """`ramp` is the new arm's share, and `rates` the base rate, from the first day to the last."""

    rows: int = 500  # a day
    ramp: tuple[float, ...] = (0.5,)
    rates: tuple[float, float] = (0.1, 0.1)
    users: int = 0  # a pool that the rows come from; 0 makes each row a new user
    sticky: bool = False  # a user keeps the first arm through a ramp
    tail: float = 0  # a conversion earns a lognormal amount with this sigma
    lift: float = 0  # added to the rate


SETTINGS = {
    "conversions": Setting(),
    "clustered rows": Setting(users=1500),
    "rare conversions": Setting(2000, (0.05,), (0.001, 0.001)),
    "heavy-tailed amounts": Setting(1000, (0.1,), tail=1.5),
    "ramp, moving base rate": Setting(1000, (0.05, 0.25, 0.5), (0.05, 0.2)),
    "ramp that moves users": Setting(1000, (0.05, 0.25, 0.5), (0.05, 0.2), users=5000),
    "ramp, users keep their arm": Setting(1000, (0.05, 0.25, 0.5), (0.05, 0.2), 100_000, True),
}


def simulate(setting, seed, days=30):
    random = np.random.default_rng(seed)
    day = np.repeat(np.arange(days), setting.rows)
    share = np.array(setting.ramp)[day * len(setting.ramp) // days]
    rate = np.linspace(*setting.rates, days)[day]
    user = np.arange(len(day))
    if setting.users:
        activity = random.lognormal(0, 1, setting.users)
        user = dense_ranks(random.choice(setting.users, len(day), p=activity / activity.sum()))
        rate = rate * 4 * random.beta(0.5, 1.5, setting.users)[user]
    if setting.sticky:
        share = share[np.unique(user, return_index=True)[1]][user]
    new = random.random(user.max() + 1)[user] < share
    outcome = random.random(len(day)) < rate + setting.lift * new
    outcome = outcome * random.lognormal(0, setting.tail, len(day))
    arm = pl.Series(["old", "new"]).gather(new.astype(int))
    chance = np.where(new, share, 1 - share)
    return pl.DataFrame({"day": day, "user": user, "arm": arm, "y": outcome, "chance": chance})


def daily_looks(log, always=True):
    """The interval of new minus old at the end of each day."""
    day, user, y = (log[name].to_numpy() for name in ("day", "user", "y"))
    arm = (log["arm"] == "new").to_numpy().astype(int)
    for end in np.searchsorted(day, np.arange(day[-1] + 1), "right"):
        unit = None if user.max() + 1 == len(user) else dense_ranks(user[:end])
        yield _compare(arm[:end], 2, y[:end], day[:end], unit, always)[1][0].lift.absolute[1:]


def ever_misses(setting, seed, days=30, always=True):
    looks = daily_looks(simulate(setting, seed, days), always)
    return any(low > setting.lift or high < setting.lift for low, high in looks)


def run_bandit(rates, seed, days=20, rows=1000, drift=0.0):
    """The regret over an even split's, and whether an interval ever missed its true lift."""
    random, rates = np.random.default_rng(seed), np.array(rates)
    shares, arm, y, missed = np.full(len(rates), 1 / len(rates)), [], [], False
    for day in range(days):
        arm.append(random.choice(len(rates), rows, p=shares))
        y.append(1.0 * (random.random(rows) < rates[arm[-1]] + drift * day / days))
        steps = np.repeat(np.arange(day + 1), rows)
        trial, found = _compare(np.concatenate(arm), len(rates), np.concatenate(y), steps)
        missed |= any(
            c.gain[1] > rates[c.arm] - rates[0] or c.gain[2] < rates[c.arm] - rates[0]
            for c in found
        )
        shares = thompson(trial, [Standing(contrast, (), 0) for contrast in found], 0.05, seed)
    gaps = rates.max() - rates
    return gaps[np.concatenate(arm)].mean() / max(gaps.mean(), 1e-12), missed


def _compare(arm, arms, y, day, unit=None, always=True):
    steps = Groups(day, ("",) * (day[-1] + 1))
    trial = Trial(Groups(arm, ("",) * arms), 0, unit, steps)
    return trial, list(contrasts(trial, Goal("mean", "y", Mean(y)), Looking(always, arms - 1)))


def ads(seed, rows=5000):
    """A log of four ads shown with some exploration, and what two other policies truly earn."""
    random = np.random.default_rng(seed)
    x = random.random(rows)
    clicks = 0.05 + 0.5 * np.exp(-(((x[:, None] - np.arange(4) / 3) / 0.25) ** 2)) * x[:, None]
    logging = 0.1 + 0.6 * (np.arange(4) == (x[:, None] > 0.5))
    ad = (random.random((rows, 1)) > logging.cumsum(1)).sum(1)
    each, best = np.arange(rows), clicks.argmax(1)
    softer = 0.125 + 0.5 * (np.arange(4) == best[:, None])
    log = {
        "x": x,
        "ad": ad,
        "p": logging[each, ad],
        "click": random.random(rows) < clicks[each, ad],
    }
    log |= {"greedy": best, "softer": softer[each, ad]}
    return pl.DataFrame(log), {
        "greedy": clicks.max(1).mean(),
        "softer": (softer * clicks).sum(1).mean(),
    }


def replay_coverage(runs, rows=5000, **options):
    """How often each estimator's interval holds the truth, and its width. A refusal is a miss."""
    roles = {"outcome": "click", "action": "ad", "probability": "p", "policy": "greedy"}
    options |= roles | {"policy_probability": "softer"}
    tables = []
    for seed in range(runs):
        with suppress(fitproof.InputError):
            tables.append(fitproof.replay(ads(seed, rows)[0], **options).estimates)
    found = pl.concat(tables).filter(pl.col("against").is_null(), pl.col("model") != "logged")
    truth = pl.col("model").replace_strict(ads(0, 1_000_000)[1])
    return found.group_by("model", "metric", maintain_order=True).agg(
        covered=truth.is_between("low", "high").sum() / runs,
        width=(pl.col("high") - pl.col("low")).mean(),
    )
