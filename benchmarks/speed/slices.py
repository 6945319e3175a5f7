"""The search for weak slices beside sliceline."""

from benchmarks.speed.harness import Case
from benchmarks.speed.inputs import NOT_FEATURES, april


def search(path):
    """Binning, the leak check, the search, its confirmation and the slices' intervals."""
    from dataclasses import replace

    from fitproof.engine.evaluation import Evaluation
    from fitproof.evaluation.checks.slices import weak_slices
    from fitproof.evaluation.evaluate import EvaluateOptions
    from fitproof.evaluation.predictions import read

    options = EvaluateOptions(data=path, target="late", score="score_boosted")
    evaluation = Evaluation.of(read(options, features=True), options)
    return lambda: weak_slices(replace(evaluation))  # a copy has cached nothing


def sliceline_search(path):
    """Its defaults, to depth 2, on numbers that were cut into deciles before the clock starts."""
    import pandas as pd
    from sliceline.slicefinder import Slicefinder

    frame = pd.read_parquet(path)
    errors = ((frame["score_boosted"] - frame["late"]) ** 2).to_numpy()

    def coded(column):
        many = pd.api.types.is_numeric_dtype(column) and column.nunique() > 10
        return pd.factorize(pd.qcut(column, 10, duplicates="drop") if many else column)[0]

    features = frame.drop(columns=NOT_FEATURES).apply(coded).to_numpy()
    return lambda: Slicefinder(max_l=2, verbose=False).fit(features, errors)


CASES = [
    Case(
        "Slice search to depth 2, 27,564 rows",
        20,
        april,
        search,
        sliceline_search,
        "sliceline",
        ("sliceline==0.3.0", "pandas", "pyarrow"),
    )
]
