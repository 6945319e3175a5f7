"""How often the intervals of forecasts cover: `python -m benchmarks.forecasts`."""

import numpy as np
import polars as pl

import fitproof

RUNS, SEASON, BEFORE = 200, 12, 36
SETTINGS = {  # series, cutoffs, steps between them, horizons, the shared shock's size
    "100 series, 8 overlapping cutoffs, shared shocks": (100, 8, 6, 12, 0.7),
    "30 series, 36 monthly cutoffs, shared shocks": (30, 36, 1, 6, 0.7),
    "100 series, 8 overlapping cutoffs, none shared": (100, 8, 6, 12, 0.0),
    "100 series, 3 cutoffs, shared shocks": (100, 3, 12, 12, 0.7),
    "100 series, 1 cutoff, shared shocks": (100, 1, 12, 12, 0.7),
    "1 series, 60 monthly cutoffs": (1, 60, 1, 6, 0.0, (0.5, 0.5)),  # of the same kind in every run
}


def simulate(seed, series=30, cutoffs=8, every=6, horizons=12, shared=0.7, lingers=(0.2, 0.8)):
    """Forecasts and history of seasonal series whose shocks linger, and are partly shared.

    "ideal" is the true expectation, with its true 80% interval, and "rough" ignores the shocks.
    """
    random, steps = np.random.default_rng(seed), BEFORE + every * (cutoffs - 1) + horizons
    memory, size = random.uniform(*lingers, (series, 1)), random.lognormal(0, 0.5, (series, 1))
    state = shared * random.normal(size=steps) + random.normal(size=(series, steps))
    for step in range(1, steps):
        state[:, step] += memory[:, 0] * state[:, step - 1]
    usual = size * (30 + 5 * np.sin(np.arange(steps) * 2 * np.pi / SEASON))
    outcome = usual + size * state
    months = (np.datetime64("2015-01") + np.arange(steps)).astype("M8[D]")
    names = np.char.add("shop ", np.arange(series).astype(str))
    which, step = np.indices((series, steps)).reshape(2, -1)
    history = pl.DataFrame({"unique_id": names[which], "ds": months[step], "y": outcome.ravel()})
    which, cutoff, ahead = np.indices((series, cutoffs, horizons)).reshape(3, -1)
    cutoff, ahead = BEFORE - 1 + every * cutoff, ahead + 1
    kept, step = memory[which, 0], cutoff + ahead
    ideal = usual[which, step] + size[which, 0] * kept**ahead * state[which, cutoff]
    spread = size[which, 0] * np.sqrt((1 + shared**2) * (1 - kept ** (2 * ahead)) / (1 - kept**2))
    forecasts = {
        "unique_id": names[which],
        "ds": months[step],
        "cutoff": months[cutoff],
        "y": outcome[which, step],
        "ideal": ideal,
        "rough": usual[which, step],
        "ideal-lo-80": ideal - 1.2816 * spread,
        "ideal-hi-80": ideal + 1.2816 * spread,
    }
    return pl.DataFrame(forecasts), history


def coverage(setting, runs):
    """The share of intervals that hold each estimate's mean over all runs."""
    tables = []
    for seed in range(runs):
        forecasts, history = simulate(seed, *setting)
        metrics = ["mase", "rmsse", "bias", "coverage", "crps"]
        result = fitproof.measure(
            forecasts, train=history, prediction="ideal", baseline="rough", metric=metrics
        )
        tables.append(result.estimates.filter(model="ideal"))
    keys, truth = ["slice", "against", "metric"], pl.col("value").mean()
    held = ((pl.col("low") <= truth) & (truth <= pl.col("high"))).mean()
    return pl.concat(tables).group_by(keys).agg(held=held)


if __name__ == "__main__":
    shown = {
        "MASE": (None, None, "mase"),
        "RMSSE": (None, None, "rmsse"),
        "Bias": (None, None, "bias"),
        "Coverage": (None, None, "coverage"),
        "MASE less seasonal naive's": (None, "seasonal naive", "mase"),
        "MASE at horizon 3": ("horizon = 3", None, "mase"),
        "Less a rival model's there": ("horizon = 3", "rough", "mase"),
    }
    print(f"| Setting | {' | '.join(shown)} |\n|---|{'--:|' * len(shown)}")
    for name, setting in SETTINGS.items():
        held = {row[:3]: row[3] for row in coverage(setting, RUNS).iter_rows()}
        cells = ("none" if held[key] is None else f"{held[key]:.0%}" for key in shown.values())
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
