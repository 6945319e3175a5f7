"""The detail tables that the analyses of every task give and the pages show."""

import polars as pl

from fitproof.results.findings import DetailTable

SLICES = DetailTable(
    "slices",
    dict.fromkeys(("model", "slice", "kind", "measure"), pl.String)
    | dict.fromkeys(
        ("share", "loss", "elsewhere", "expected", "baseline", "share_of_loss", "p_value"),
        pl.Float64,
    )
    | {"rows": pl.Int64, "segment": pl.Boolean},
)
ALONG_FEATURES = DetailTable(
    "along_features",
    dict.fromkeys(("model", "feature", "bin", "measure"), pl.String)
    | dict.fromkeys(("value", "low", "high"), pl.Float64)
    | {"rows": pl.Int64},
)
TAIL = DetailTable(
    "tail",
    dict.fromkeys(("model", "measure", "trait"), pl.String)
    | dict.fromkeys(("tail", "in_tail", "overall"), pl.Float64),
)
LOSS_SHARES = DetailTable(
    "loss_shares",
    {"model": pl.String, "measure": pl.String}
    | dict.fromkeys(("worst", "least", "share_of_loss", "mean"), pl.Float64),
)
EXAMPLES = DetailTable("examples", {"quantile": pl.String}, open_ended=True)
COMPARISONS = DetailTable(
    "comparisons",
    dict.fromkeys(("model", "against", "metric", "slice", "period", "outcome"), pl.String)
    | dict.fromkeys(("value", "low", "high", "margin", "more_data"), pl.Float64)
    | {"rows": pl.Int64},
)
RANKS = DetailTable(
    "ranks",
    {"model": pl.String, "metric": pl.String, "best_rank": pl.Int64, "worst_rank": pl.Int64}
    | dict.fromkeys(("value", "low", "high"), pl.Float64),
)
VALUE = DetailTable(
    "value",
    {"model": pl.String, "against": pl.String}
    | dict.fromkeys(("per_case", "total", "gain_per_case", "gain", "low", "high"), pl.Float64),
)
PRICES = DetailTable(
    "prices",
    {"outcome": pl.String, "amount": pl.Float64, "column": pl.String, "earned": pl.Boolean},
)
LINEAR_WEIGHTS = DetailTable(
    "linear_weights", {"term": pl.String, "class": pl.String, "weight": pl.Float64}
)
RULES = DetailTable("rules", dict.fromkeys(("column", "outcome", "sentence"), pl.String))
PROPOSED_RULES = DetailTable(
    "proposed_rules", {"column": pl.String, "expected": pl.String, "tolerate": pl.Float64}
)
SMALLEST_GAINS = DetailTable("smallest_gains", {"metric": pl.String, "gain": pl.Float64})
OUTCOME_IN_TIME = DetailTable("outcome_in_time", {"time": pl.String, "mean": pl.Float64})
COLUMNS = DetailTable(
    "columns",
    dict.fromkeys(("column", "kind", "role", "values"), pl.String)
    | dict.fromkeys(("min", "max", "mean", "missing", "outliers", "explains"), pl.Float64)
    | {"direction": pl.String},
)
COLUMN_BARS = DetailTable(
    "column_bars", {"column": pl.String, "shows": pl.String, "height": pl.Float64}
)
