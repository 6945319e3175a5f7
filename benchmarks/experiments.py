"""False winners, replay's coverage and the bandit's regret, in simulations with a known truth.

python -m benchmarks.experiments [--runs 1000] [aa] [uneven] [replay] [bandit]
"""

import argparse
from dataclasses import replace

import numpy as np

import fitproof
from tests.trials import SETTINGS, ever_misses, replay_coverage, run_bandit


def aa(runs):
    """Each experiment is looked at on each of 30 days."""
    print("| Setting | Ever a winner | With fixed-horizon intervals |\n|---|--:|--:|")
    lifted = {"a true lift, ever missed": replace(SETTINGS["ramp that moves users"], lift=0.03)}
    for name, setting in (SETTINGS | lifted).items():
        wrong = [
            np.mean([ever_misses(setting, seed, always=always) for seed in range(count)])
            for always, count in ((True, runs), (False, runs // 4))
        ]
        print(f"| {name} | {wrong[0]:.1%} | {wrong[1]:.0%} |", flush=True)


def uneven(runs):
    """One look at 10,000 users, of whom a tenth pay a log-normal amount."""
    print("| New arm | Spread of the logarithm | Rolled back | Ramped up |\n|--:|--:|--:|--:|")
    random = np.random.default_rng(0)
    for share, spread in ((0.05, 1), (0.05, 2), (0.2, 2), (0.45, 2)):
        actions = []
        for _ in range(runs):
            paid = (random.random(10_000) < 0.1) * random.lognormal(3, spread, 10_000)
            arm = (random.random(10_000) < share) * 1
            result = fitproof.experiment(arm=arm, outcome=paid, fixed_horizon=True)
            actions.append(result.about["decision"]["action"])
        wrong = " | ".join(f"{actions.count(a) / runs:.1%}" for a in ("roll back", "ramp up"))
        print(f"| {share:.0%} | {spread} | {wrong} |", flush=True)


def replay(runs):
    print("| Log | Policy | Metric | Covered | Width |\n|---|---|---|--:|--:|")
    for rows, features in ((2000, ()), (20_000, ()), (2000, ["x"])):
        log = f"{rows:,} rows" + ", --features" * bool(features)
        found = replay_coverage(runs // 5 if features else runs, rows, features=features)
        for policy, metric, covered, width in found.rows():
            print(f"| {log} | {policy} | {metric} | {covered:.1%} | {width:.4f} |", flush=True)


def bandit(runs):
    """20 days of 1,000 rows, with a floor of 5%."""
    print("| Rates | Drift | Regret over an even split's | Ever missed |\n|---|--:|--:|--:|")
    for rates, drift in (((0.1, 0.11, 0.13), 0), ((0.1, 0.11, 0.13), 0.1), ((0.1, 0.1, 0.1), 0.1)):
        regret, missed = np.mean([run_bandit(rates, s, drift=drift) for s in range(runs)], axis=0)
        print(f"| {rates} | {drift} | {regret:.0%} | {missed:.1%} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (aa, uneven, replay, bandit)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--runs", type=int, default=1000)
    given = parser.parse_args()
    for name in given.parts:
        parts[name](given.runs)
