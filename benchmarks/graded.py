"""How often the intervals of graded outputs hold the truth: `python -m benchmarks.graded`."""

import sys

import numpy as np
import polars as pl
from scipy.special import expit

import fitproof

RUNS, SOURCES = 300, 25
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(40)


def _at_random(rows):
    return lambda random, source: random.permutation(len(source)) < rows


def _within_each(random, source):
    order = pl.Series(random.random(len(source))).to_frame("draw")
    return order.select(pl.col("draw").rank().over(pl.Series(source)) <= 4).to_series().to_numpy()


SAMPLES = {  # which rows people grade
    "30 rows": _at_random(30),
    "300 rows": _at_random(300),
    "4 rows of each source": _within_each,
    "5 whole sources": lambda random, source: source < 5,
}


def _pass_rate(centre, spread, k=1):
    """The chance of a pass in k tries, where the log-odds are normal."""
    return (1 - expit(-centre - spread * _NODES) ** k) @ _WEIGHTS / _WEIGHTS.sum()


PEOPLE = _pass_rate(-1.2, 1)
JUDGE = PEOPLE * 0.85 + (1 - PEOPLE) * _pass_rate(-1, 0.7)


def judged(random, sample):
    """Sources of uneven sizes, which differ in quality and in how lenient the judge is to them."""
    source = np.repeat(np.arange(SOURCES), random.integers(20, 120, SOURCES))
    good = random.random(len(source)) < expit(random.normal(-1.2, 1, SOURCES))[source]
    lenient = expit(random.normal(-1, 0.7, SOURCES))[source]
    judge = random.random(len(source)) < np.where(good, 0.85, lenient)
    human = pl.Series(np.where(sample(random, source), good, np.nan), nan_to_null=True)
    return pl.DataFrame({"source": source, "judge": judge * 1.0, "human": human})


def _holds(estimate, truth):
    return estimate.low is not None and estimate.low <= truth <= estimate.high


def corrected_coverage(sample, runs):
    """The share of runs that cover people's mean and the bias, and that call the rows unlike."""
    outcomes = []
    for seed in range(runs):
        data = judged(np.random.default_rng(seed), SAMPLES[sample])
        result = fitproof.measure(data, grade="judge", human="human", unit="source")
        mean = _holds(result.estimate("mean", basis="estimated"), PEOPLE)
        bias = _holds(result.estimate("judge_bias"), JUDGE - PEOPLE)
        outcomes.append([mean, bias, any(f.code == "unlike-graded-rows" for f in result.findings)])
    return dict(zip(("mean", "bias", "unlike"), np.mean(outcomes, 0).tolist(), strict=True))


def difference_coverage(sample, runs):
    """Two systems are equally good, and the judge passes more of the first one's failures."""
    held = 0
    for seed in range(runs):
        random = np.random.default_rng(seed)
        source = np.repeat(np.arange(SOURCES), random.integers(20, 120, SOURCES))
        ease, checked = random.normal(-1, 1, SOURCES), SAMPLES[sample](random, source)
        grades, humans = [], []
        for leniency in (0.4, 0.1):
            good = random.random(len(source)) < expit(random.normal(ease, 0.5))[source]
            grades.append(random.random(len(source)) < np.where(good, 0.9, leniency))
            humans.append(np.where(checked, good, np.nan))
        data = dict(zip(["a", "b", "ha", "hb", "source"], [*grades, *humans, source], strict=True))
        result = fitproof.measure(data, grade="a", baseline="b", human=["ha", "hb"], unit="source")
        held += _holds(result.estimate("mean", against="b", basis="estimated"), 0)
    return held / runs


def close_judge_coverage(errs, runs):
    """30 graded rows may show none of the failures that a judge passes at the rate `errs`."""
    held = 0
    for seed in range(runs):
        random = np.random.default_rng(seed)
        good = random.random(2000) < 0.5
        human = np.where(np.arange(2000) < 30, good, np.nan)
        result = fitproof.measure(grade=good | (random.random(2000) < errs), human=human)
        held += _holds(result.estimate("mean", basis="estimated"), 0.5)
    return held / runs


def plain_coverage(metric, runs):
    """Five samples of each of eight questions of each source."""
    truth, held = _pass_rate(0, 2**0.5, int(metric.partition("@")[2] or 1)), 0
    question = np.repeat(np.arange(8 * SOURCES), 5)
    for seed in range(runs):
        random = np.random.default_rng(seed)
        ease = random.normal(np.repeat(random.normal(size=SOURCES), 8))
        passed = random.random(len(question)) < expit(ease[question])
        result = fitproof.measure(
            grade=passed, question=question, unit=question // 8, metric=metric
        )
        held += _holds(result.estimate(metric), truth)
    return held / runs


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    few = [sample for sample in SAMPLES if sample != "300 rows"]
    for sample in few:
        shares = corrected_coverage(sample, RUNS)
        print(f"{sample}:", ", ".join(f"{name} {share:.1%}" for name, share in shares.items()))
    print(f"30 rows, a fifth of failures passed: {close_judge_coverage(0.2, RUNS):.1%}")
    for sample in few:
        print(f"{sample}: difference {difference_coverage(sample, RUNS):.1%}")
    for metric in ("mean", "pass@3"):
        print(f"{metric}: {plain_coverage(metric, RUNS):.1%}")
