"""NannyML's default estimates for each problem in a folder.

`monitoring_accuracy` runs this with the Python of NannyML's own environment, without telemetry.
"""

import json
import sys
from pathlib import Path

import nannyml
import pandas as pd

pd.options.future.infer_string = False  # NannyML needs text as objects


def estimates(folder):
    roles = json.loads((folder / "roles.json").read_text())
    reference, production = (
        pd.read_parquet(folder / f"{name}.parquet") for name in ("reference", "production")
    )
    names = {name.removesuffix("_macro"): name for name in roles["metric"]}
    periods = production["period"].unique()
    shared = {
        "y_true": "target",
        "y_pred": "prediction",
        "metrics": list(names),
        "chunk_size": len(production) // len(periods),
    }
    if "prediction" in roles:
        features = reference.columns.difference(["target", "prediction", "period"])
        estimator = nannyml.DLE(feature_column_names=list(features), **shared)
    elif "score" in roles:
        for frame in (reference, production):
            frame["prediction"] = (frame["score"] >= 0.5).astype(int)
        estimator = nannyml.CBPE(
            y_pred_proba="score", problem_type="classification_binary", **shared
        )
    else:
        scores = roles["class_scores"]
        for frame in (reference, production):
            frame["prediction"] = frame[scores].to_numpy().argmax(1)
        estimator = nannyml.CBPE(
            y_pred_proba=dict(enumerate(scores)), problem_type="classification_multiclass", **shared
        )
    table = estimator.fit(reference).estimate(production.drop(columns="target"))
    table = table.filter(period="analysis").to_df()
    return pd.concat(
        pd.DataFrame({"period": periods, "metric": name, "nannyml": table[theirs]["value"]})
        for theirs, name in names.items()
    )


if __name__ == "__main__":
    for roles in sorted(Path(sys.argv[1]).glob("*/roles.json")):
        estimates(roles.parent).to_csv(roles.with_name("nannyml.csv"), index=False)
