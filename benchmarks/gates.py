"""How often does `fitproof check` stop an unchanged pipeline, and how often a worse one?

    python -m benchmarks.gates [--runs 100] [--learner NAME]

Each learner is trained on 16,000 of the demo's flights, and checked on the other 20,000. A seed is
accepted, alone or with seven repeats, and ten new seeds go through the whole of `check`; then it
starts afresh. For power, some get noise that costs 0.05 of AUC, and some have the scores of one
small carrier shuffled. "fresh rows" has no learner: one simulated model is checked on a new sample
each time, so that nothing can be paired.
"""

import argparse
import warnings
from collections import defaultdict
from functools import cache
from itertools import count, islice
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier

import fitproof
from fitproof.results.gates import gates_in

ROWS, REPEATS, CANDIDATES, DROP, SMALL = 20_000, 7, 10, 0.05, 300
INPUTS = ["sched_dep_time", "weekday", "distance", "temp", "dewp", "humid", "precip", "visib"]
LEARNERS = {
    "boosting": lambda seed: HistGradientBoostingClassifier(
        max_iter=40, max_features=0.5, early_stopping=True, random_state=seed
    ),
    "forest": lambda seed: RandomForestClassifier(
        20, min_samples_leaf=20, max_samples=0.5, random_state=seed
    ),
    "network": lambda seed: MLPClassifier(
        (16,), max_iter=15, learning_rate_init=0.01, random_state=seed
    ),
}
# Either way, 20 gates against the benchmark, beside too-good, the baseline and the distributions.
GATES = {
    "5 metrics, 3 segments": {
        "metric": "roc_auc,average_precision,log_loss,f1,accuracy",
        "by": "origin",
    },
    "1 metric, 19 segments": {"metric": "roc_auc", "by": ["origin", "carrier"]},
}


@cache
def flights():
    rows = fitproof.demo_data().sample(fraction=1, shuffle=True, seed=0)
    inputs = rows.select(INPUTS).fill_null(strategy="mean").to_numpy()
    return rows, (inputs - inputs.mean(0)) / inputs.std(0)


def trained(learner, seed):
    """The held-out flights, with their scores under this seed."""
    if learner not in LEARNERS:
        return simulated(np.random.default_rng(seed))
    rows, inputs = flights()
    warnings.simplefilter("ignore", ConvergenceWarning)
    model = LEARNERS[learner](seed).fit(inputs[ROWS:], rows["late"][ROWS:])
    held = rows.head(ROWS).select("late", "origin", "carrier", "distance")
    return held.with_columns(score=model.predict_proba(inputs[:ROWS])[:, 1])


def simulated(random):
    signal = random.normal(size=ROWS)
    carriers = 0.7 ** np.arange(16)
    return pl.DataFrame(
        {
            "late": (random.random(ROWS) < expit(signal - 1.3)).astype(int),
            "origin": random.choice(list("ABC"), ROWS),
            "carrier": random.choice(list("abcdefghijklmnop"), ROWS, p=carriers / carriers.sum()),
            "distance": random.lognormal(size=ROWS),
            "score": expit(signal - 1.3),
        }
    )


def spoiled(frame, size, random):
    noise = size * random.normal(size=len(frame))
    return frame.with_columns(score=expit(logit(frame["score"].to_numpy().clip(1e-6)) + noise))


def noise_for_drop(frames):
    """The noise that lowers AUC by DROP on average."""

    def drop(size):
        random = np.random.default_rng(0)
        pairs = ((frame, spoiled(frame, size, random)) for frame in frames[:8])
        aucs = np.array([[roc_auc_score(f["late"], f["score"]) for f in pair] for pair in pairs])
        return (aucs[:, 0] - aucs[:, 1]).mean()

    return brentq(lambda size: drop(size) - DROP, 0, 3, xtol=0.003)


def shuffled(frame):
    """No skill is left for the carrier that has nearest to SMALL rows."""
    carrier, _ = min(frame["carrier"].value_counts().rows(), key=lambda row: abs(row[1] - SMALL))
    mixed = pl.col("score").shuffle(0).over("carrier")
    return frame.with_columns(score=pl.when(carrier=carrier).then(mixed).otherwise("score"))


def trial(accepted, candidates, worse, gates, folder):
    """Accept the first of some runs, with the others as its repeats, and check the candidates."""
    places = {"store": f"{folder}/runs", "no_config": True}
    options = {"target": "late", "score": "score", "threshold": 0.25} | GATES[gates] | places
    first, *repeats = (fitproof.check(frame, **options).about["run"] for frame in accepted)
    places["benchmark"] = f"{folder}/benchmark"
    fitproof.accept(first, repeats=repeats, reason="A simulation.", **places)

    def check(frame):
        return fitproof.check(frame, **options | places, no_record=True)

    for result in map(check, candidates):
        found = gates_in(result.details["gates"])
        yield "stopped", result.exit_status != 0
        yield "gates skipped", sum(gate.status == "skipped" for gate in found)
        if result.exit_status and not repeats:
            yield "stops that name training noise", any("training noise" in g.advice for g in found)
    for frame in worse:
        yield "drop failed", check(frame).exit_status == 1
    if "carrier" in GATES[gates]["by"]:
        for frame in candidates[: len(worse)]:
            yield "shuffled carrier stopped", check(shuffled(frame)).exit_status != 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--learner", action="append", choices=[*LEARNERS, "fresh rows"])
    given = parser.parse_args()
    for learner in given.learner or [*LEARNERS, "fresh rows"]:
        random, size, seen = np.random.default_rng(0), None, defaultdict(list)
        seeds = (trained(learner, seed) for seed in count())
        for _ in range(given.runs // CANDIDATES):
            accepted, candidates = (list(islice(seeds, n)) for n in (1 + REPEATS, CANDIDATES))
            size = size or noise_for_drop(accepted)
            worse = [spoiled(frame, size, random) for frame in candidates[:3]]
            for gates in GATES:
                for repeats in (0, REPEATS) if learner in LEARNERS else (0,):
                    with TemporaryDirectory() as folder:
                        runs = accepted[: 1 + repeats]
                        for name, value in trial(runs, candidates, worse, gates, folder):
                            seen[f"{learner}; {gates}; {repeats} repeats; {name}"].append(value)
        for name, values in seen.items():
            print(f"{name}: {sum(values)} in {len(values)} runs", flush=True)


if __name__ == "__main__":
    main()
