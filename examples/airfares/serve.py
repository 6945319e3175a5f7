"""Answer requests: how many passengers a day will this route carry at this price?"""

from functools import cache
from pathlib import Path

import joblib
import pandas as pd

import fitproof

HERE = Path(__file__).parent
guard = fitproof.guard(HERE / "fitproof.toml")


@cache
def released_model():
    return joblib.load(HERE / "build" / "model.joblib")


def features(rows: pd.DataFrame) -> pd.DataFrame:
    """A second copy of the feature code, as many services have. The gates keep it honest."""
    return pd.DataFrame(
        {
            "price_change": rows["price"] / rows["last_price"] - 1,
            "price_per_mile": rows["price"] / rows["distance"],
            "distance": rows["distance"],
            "leader_share": rows["leader_share"],
            "last_passengers": rows["last_passengers"],
        }
    )


def predict(rows: pd.DataFrame, model=None) -> pd.Series:
    guard(rows)
    model = released_model() if model is None else model
    return rows["last_passengers"] * model.predict(features(rows))
