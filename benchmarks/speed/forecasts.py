"""Scaled errors of forecasts beside utilsforecast."""

from functools import partial
from pathlib import Path

from benchmarks.speed.harness import CACHE, Case

SERIES, DAYS, HORIZONS, CUTOFFS, SEASON = 30_000, 449, 28, 3, 7
MODELS = ["first", "second"]


def sales():
    """A folder with daily series, and two models' forecasts of their last weeks."""
    import numpy as np
    import polars as pl

    folder = CACHE / "sales"
    if (folder / "forecasts.parquet").exists():
        return folder
    random, day = np.random.default_rng(0), np.tile(np.arange(DAYS), SERIES)
    level = np.repeat(random.lognormal(2, 1, SERIES), DAYS) * (1 + 0.3 * np.sin(day % SEASON))
    names = pl.Series([f"item_{at:05}" for at in range(SERIES)])
    start, before = np.datetime64("2025-01-01", "us"), DAYS - 1 - HORIZONS * CUTOFFS
    rows = pl.DataFrame(
        {
            "unique_id": names.gather(np.repeat(np.arange(SERIES), DAYS)),
            "ds": start + day.astype("m8[D]"),
            "y": random.poisson(level) * 1.0,
            "cutoff": start + (day - 1 - (day - 1 - before) % HORIZONS).astype("m8[D]"),
            "first": level,
            "second": level * random.lognormal(0, 0.2, len(day)),
        }
    )
    folder.mkdir(parents=True, exist_ok=True)
    rows.select("unique_id", "ds", "y").write_parquet(folder / "history.parquet")
    rows.filter(day > before).write_parquet(folder / "forecasts.parquet")
    return folder


def _frames(folder, read):
    return (read(Path(folder) / f"{name}.parquet") for name in ("forecasts", "history"))


def scaled_errors(folder):
    """With three baselines and every horizon, and intervals for each."""
    import polars as pl

    import fitproof

    forecasts, history = _frames(folder, pl.read_parquet)
    return lambda: fitproof.measure(forecasts, train=history, metric=["mase", "rmsse"])


def _utilsforecast(folder, read):
    from utilsforecast.evaluation import evaluate
    from utilsforecast.losses import mase, rmsse

    forecasts, history = _frames(folder, read)
    metrics = [partial(metric, seasonality=SEASON) for metric in (mase, rmsse)]
    return lambda: evaluate(forecasts, metrics, MODELS, train_df=history)


def utilsforecast_on_pandas(folder):
    import pandas as pd

    return _utilsforecast(folder, pd.read_parquet)


def utilsforecast_on_polars(folder):
    import polars as pl

    return _utilsforecast(folder, pl.read_parquet)


CASES = [
    Case(
        f"MASE and RMSSE of two forecasts, 30,000 series; the peer on {library}",
        8,
        sales,
        scaled_errors,
        peer,
        "utilsforecast",
        ("utilsforecast==0.2.17", "pandas", "polars", "pyarrow"),
    )
    for library, peer in (("pandas", utilsforecast_on_pandas), ("Polars", utilsforecast_on_polars))
]
