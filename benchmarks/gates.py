"""How often does `fitproof check` stop an unchanged pipeline, and how often a worse one?

    python -m benchmarks.gates [--runs 100] [--learner NAME]

Each learner is trained on 16,000 of the demo's flights with 40 seeds, and checked on the other
20,000. A seed is accepted, alone or with seven repeats, and ten others go through every gate that
compares: benchmark, too-good, baseline and distribution. For power, noise that costs 0.05 of AUC is
added to some seeds' scores. "fresh rows" has no learner: one simulated model is checked on a new
sample each time, so that nothing can be paired.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier

import fitproof
from fitproof.analyses.evaluation import Evaluation
from fitproof.commands.check import CheckOptions
from fitproof.commands.predictions import read
from fitproof.options import build
from fitproof.project.gates.benchmark import against_benchmark
from fitproof.project.gates.criteria import baseline_gate
from fitproof.project.gates.distribution import distribution_gates
from fitproof.project.runs import describe_run, measured

ROWS, SEEDS, CANDIDATES, DROP = 20_000, 40, 10, 0.05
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


def trained(learner):
    """The held-out flights, and their scores under each seed."""
    flights = fitproof.demo_data().sample(fraction=1, shuffle=True, seed=0)
    inputs = flights.select(INPUTS).fill_null(strategy="mean").to_numpy()
    inputs = (inputs - inputs.mean(0)) / inputs.std(0)
    held = flights.head(ROWS).select("late", "origin", "carrier", "distance")
    warnings.simplefilter("ignore", ConvergenceWarning)
    models = (
        LEARNERS[learner](seed).fit(inputs[ROWS:], flights["late"][ROWS:]) for seed in range(SEEDS)
    )
    return [held.with_columns(score=model.predict_proba(inputs[:ROWS])[:, 1]) for model in models]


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


def evaluated(frame, gates):
    given = {"data": frame, "target": "late", "score": "score", "threshold": 0.25}
    options = build(CheckOptions, given | GATES[gates])
    return Evaluation.of(read(options, features=True), options)


def trial(evaluations, worse, repeats, runs):
    """Accept a seed and judge others against it, over and over."""
    random, stopped, skipped, failed = np.random.default_rng(repeats), [], [], []
    for _ in range(runs // CANDIDATES):
        first, *others = random.permutation(len(evaluations))
        accepted = evaluations[first]
        run, predictions = describe_run(accepted, accepted.options, Path(), "passed")
        run = run.with_repeats(measured(evaluations[at]) for at in others[:repeats])
        for at in others[-CANDIDATES:]:
            gates, _ = against_benchmark(evaluations[at], run, predictions)
            gates += [baseline_gate(evaluations[at])]
            gates += distribution_gates(evaluations[at], run.summaries)
            stopped.append(any(gate.stops for gate in gates))
            skipped.append(sum(gate.status == "skipped" for gate in gates))
        for at in random.choice(len(worse), CANDIDATES // 3, replace=False):
            gates, _ = against_benchmark(worse[at], run, predictions)
            failed.append(gates[0].status == "failed")
    return {
        "stopped": f"{sum(stopped)} of {len(stopped)}",
        "gates skipped": round(float(np.mean(skipped)), 1),
        "drop failed": f"{sum(failed)} of {len(failed)}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--learner", action="append", choices=[*LEARNERS, "fresh rows"])
    given = parser.parse_args()
    for learner in given.learner or [*LEARNERS, "fresh rows"]:
        real, random = learner in LEARNERS, np.random.default_rng(0)
        frames = trained(learner) if real else [simulated(random) for _ in range(SEEDS)]
        size = noise_for_drop(frames)
        for gates in GATES:
            evaluations = [evaluated(frame, gates) for frame in frames]
            worse = [evaluated(spoiled(frame, size, random), gates) for frame in frames[:10]]
            for repeats in (0, 7) if real else (0,):
                found = trial(evaluations, worse, repeats, given.runs)
                print(f"{learner}; {gates}; {repeats} repeats: {found}", flush=True)


if __name__ == "__main__":
    main()
