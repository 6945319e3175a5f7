"""The tour's model of late flights. The tour copies this file into its folder."""

import polars as pl
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

CATEGORIES = ["carrier", "origin"]
NUMBERS = ["sched_dep_time", "distance", "temp", "humid", "wind_speed", "precip", "visib"]

pipeline = make_pipeline(
    make_column_transformer(
        (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), CATEGORIES),
        ("passthrough", NUMBERS),
    ),
    HistGradientBoostingClassifier(max_iter=40, max_depth=4, random_state=0),
)

_rows = pl.read_parquet("split/train.parquet")
trained = clone(pipeline).fit(_rows.select(CATEGORIES + NUMBERS), _rows["late"])
