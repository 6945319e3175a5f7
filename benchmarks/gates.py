"""How often does `fitproof check` stop an unchanged pipeline, and how often a worse one?

    python -m benchmarks.gates [--runs 200] [--learner NAME] [--gates NAME]

Each learner is trained on 16,000 of the demo's flights with many seeds, and checked on the other
20,000. One seed is accepted, alone or with seven repeats, and ten others are checked against it.
For power, noise that costs 0.05 of AUC is added to those ten. "fresh rows" has no learner: the
same simulated model is checked on a new sample each time, so that nothing can be paired.
"""

import argparse
import shutil
import tempfile
import warnings
from collections import Counter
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
# Either way, 20 gates against the benchmark, beside those on the baseline, the data and findings.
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


def trial(frames, gates, repeats, runs, folder):
    """Exit statuses and skipped gates of unchanged pipelines, and the statuses of worse ones."""
    random, size = np.random.default_rng(repeats), noise_for_drop(frames)
    places = {"no_config": True, "store": folder / "runs", "benchmark": folder / "accepted"}
    options = {"target": "late", "score": "score", "threshold": 0.25, **GATES[gates], **places}
    unchanged, worse, skipped = Counter(), Counter(), 0
    for _ in range(runs // CANDIDATES):
        order = random.permutation(len(frames))
        shutil.rmtree(folder / "accepted", ignore_errors=True)
        numbers = [recorded(frames, at, options, folder) for at in order[: 1 + repeats]]
        fitproof.accept(numbers[0], repeats=numbers[1:], reason="simulation", **places)
        for at in order[-CANDIDATES:]:
            result = fitproof.check(frames[at], no_record=True, **options)
            unchanged[result.exit_status] += 1
            skipped += (result.details["gates"]["status"] == "skipped").sum()
        for at in order[-CANDIDATES // 2 :]:
            frame = spoiled(frames[at], size, random)
            gate = fitproof.check(frame, no_record=True, **options).details["gates"]
            worse[gate.filter(name="worse-than-benchmark: roc_auc")["status"].item()] += 1
    return {
        "runs": unchanged.total(),
        "stopped": 1 - unchanged[0] / unchanged.total(),
        "skipped gates": skipped / unchanged.total(),
        "worse runs": worse.total(),
        "AUC gate failed": worse["failed"] / worse.total(),
    }


def recorded(frames, at, options, folder):
    """The number of a seed's run, which is checked only once."""
    mark = folder / f"seed {at}"
    if not mark.exists():
        mark.write_text(str(fitproof.check(frames[at], **options).about["run"]))
    return int(mark.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--learner", action="append", choices=[*LEARNERS, "fresh rows"])
    parser.add_argument("--gates", action="append", choices=GATES)
    given, rows, random = parser.parse_args(), [], np.random.default_rng(0)
    for learner in given.learner or [*LEARNERS, "fresh rows"]:
        real = learner in LEARNERS
        frames = trained(learner) if real else [simulated(random) for _ in range(10 * SEEDS)]
        for gates in given.gates or GATES:
            with tempfile.TemporaryDirectory() as folder:
                for repeats in (0, 7) if real else (0,):
                    found = trial(frames, gates, repeats, given.runs, Path(folder))
                    rows.append({"learner": learner, "gates": gates, "repeats": repeats} | found)
    with pl.Config(tbl_rows=-1, float_precision=3, tbl_formatting="MARKDOWN", tbl_width_chars=200):
        print(pl.DataFrame(rows))


if __name__ == "__main__":
    main()
