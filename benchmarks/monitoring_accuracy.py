"""How close are `monitor`'s estimates to the realised metrics, and do its intervals hold them?

    python -m benchmarks.monitoring_accuracy [development | reserved]

An error is the mean absolute error per period, as a ratio to NannyML's on the same periods: those
that both give a number for. For classifiers it is a geometric mean over ROC AUC, accuracy and F1,
and otherwise that of MAE. "Late" labels come one period late; NannyML makes no use of them.
"""

import json
import sys

import polars as pl

import fitproof
from benchmarks import monitoring_data
from benchmarks.speed import harness

NEVER = 10_000
KEYS = ["period", "metric"]


def prepared(part):
    """A folder for each problem, with its rows and NannyML's estimates. Each is built once."""
    cache = harness.CACHE / "monitoring" / part
    if not (cache / "ready").exists():
        for problem in getattr(monitoring_data, part)():
            (folder := cache / problem.name).mkdir(parents=True, exist_ok=True)
            problem.reference.write_parquet(folder / "reference.parquet")
            problem.production.write_parquet(folder / "production.parquet")
            (folder / "roles.json").write_text(json.dumps(problem.roles))
        python = harness.environment("NannyML", ("nannyml==0.13.1", "statsmodels"))
        harness.run([python, "-m", "benchmarks.monitoring_nannyml", str(cache)])
        (cache / "ready").touch()
    return sorted(path.parent for path in cache.glob("*/roles.json"))


def estimates(folder, delay):
    """Our estimates beside NannyML's, the reference's value and the realised one."""
    reference, production = (
        pl.read_parquet(folder / f"{name}.parquet") for name in ("reference", "production")
    )
    roles = json.loads((folder / "roles.json").read_text())
    rows = fitproof.monitor(reference, production, **roles, label_delay=delay).estimates
    usual = rows.filter(pl.col("period").is_null(), dataset="reference")
    rows = rows.filter(dataset="production").with_columns(pl.col("period").cast(int))
    return (
        rows.filter(basis="estimated")
        .select(*KEYS, "value", "low", "high")
        .join(rows.filter(basis="observed").select(*KEYS, realised="value"), KEYS)
        .join(pl.read_csv(folder / "nannyml.csv"), KEYS)
        .join(usual.select("metric", constant="value"), "metric")
        .drop_nulls("realised")
    )


def scores(rows):
    """The share without a number and, on the others, errors, coverage and half-width."""
    given, realised = rows.drop_nulls(["value", "nannyml"]), pl.col("realised")
    errors = given.group_by("metric").agg(
        (pl.col("value", "constant", "nannyml") - realised).abs().mean()
    )
    ratios = errors.filter(pl.col("nannyml") > 0).select(
        (pl.col("value", "constant") / pl.col("nannyml")).log().mean().exp()
    )
    return {
        "no number": rows["value"].is_null().mean(),
        "error": ratios["value"].item(),
        "constant's error": ratios["constant"].item(),
        "coverage": given.select(realised.is_between("low", "high").mean()).item(),
        "half-width": ((given["high"] - given["low"]) / given["value"] / 2).median(),
    }


def main(part="development"):
    lines = []
    for folder in prepared(part):
        late = scores(estimates(folder, 1))
        late = {f"late: {name}": late[name] for name in ("no number", "error", "coverage")}
        lines.append({"problem": folder.name} | scores(estimates(folder, NEVER)) | late)
    table, errors = pl.DataFrame(lines), pl.selectors.ends_with("error")
    kind = pl.col("problem").str.split(":").list.first()
    means = table.group_by(kind, maintain_order=True).agg(
        errors.log().mean().exp(), (pl.selectors.float() - errors).mean()
    )
    shape = {"tbl_formatting": "MARKDOWN", "tbl_rows": -1, "tbl_cols": -1, "tbl_width_chars": 200}
    with pl.Config(**shape, float_precision=2, tbl_hide_column_data_types=True):
        print(pl.concat([table, means], how="diagonal"))


if __name__ == "__main__":
    main(*sys.argv[1:])
