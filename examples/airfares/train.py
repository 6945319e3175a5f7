"""Learn how a route's traffic answers to its price. `python train.py` fills build/."""

from pathlib import Path

import joblib
import polars as pl
from routes import load_routes
from sklearn.ensemble import ExtraTreesRegressor

BUILD = Path(__file__).parent / "build"


def features(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(
        price_change=pl.col("price") / pl.col("last_price") - 1,
        price_per_mile=pl.col("price") / pl.col("distance"),
        distance="distance",
        leader_share="leader_share",
        last_passengers="last_passengers",
    )


def fit(rows: pl.DataFrame, seed: int = 0) -> ExtraTreesRegressor:
    """The model predicts growth: this year's passengers over last year's."""
    growth = (rows["passengers"] / rows["last_passengers"]).clip(0.25, 3)
    model = ExtraTreesRegressor(30, min_samples_leaf=100, random_state=seed)
    return model.fit(features(rows), growth)


def main() -> None:
    routes = load_routes()
    train = routes.filter(pl.col("year") < 2000).drop("year")
    holdout = routes.filter(pl.col("year") == 2000).drop("year")
    model = fit(train)
    forecast = holdout["last_passengers"] * model.predict(features(holdout))
    BUILD.mkdir(exist_ok=True)
    joblib.dump(model, BUILD / "model.joblib")
    train.write_parquet(BUILD / "train.parquet")
    holdout.with_columns(forecast=forecast).write_parquet(BUILD / "holdout.parquet")


if __name__ == "__main__":
    main()
