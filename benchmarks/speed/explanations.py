"""`explain` beside scikit-learn's inspection module and shap, on the same model and rows."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.harness import Case
from benchmarks.speed.inputs import april, year

LEFT_OUT = ["flight", "wind_gust", "seats"]  # of the 20 features
PROFILED_ROWS = 1_000


def _setting(path, rows=None):
    """A boosted pipeline with three columns of text, trained on January to March."""
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    from scripts.flights import CATEGORIES, FEATURES

    features = [name for name in FEATURES if name not in LEFT_OUT]
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    model = make_pipeline(
        make_column_transformer((codes, CATEGORIES), remainder="passthrough"),
        HistGradientBoostingClassifier(random_state=0),
    )
    training = pd.read_parquet(year())
    training = training[pd.to_datetime(training["date"]).dt.month <= 3]
    model.fit(training[features], training["late"])
    data = pd.read_parquet(path)[[*features, "late"]]
    return model, data.sample(rows, random_state=0) if rows else data


def _explain(model, data, part):
    import fitproof

    return fitproof.explain(data, target="late", model=model, only=part)


def importance(path):
    model, data = _setting(path)
    return lambda: _explain(model, data, "importance")


def sklearn_importance(path):
    from sklearn.inspection import permutation_importance

    model, data = _setting(path)
    ours = _explain(model, data, "importance").details["importance"].filter(together=False)
    features, target = data.drop(columns="late"), data["late"]

    def work():
        found = permutation_importance(
            model, features, target, scoring="roc_auc", n_repeats=5, random_state=0
        )
        top = features.columns[found.importances_mean.argsort()[-5:]]
        if set(top) != set(ours["feature"][:5]):
            raise SystemExit(f"The top five differ: {list(top)} and {list(ours['feature'][:5])}")

    return work


def profiles(path):
    model, data = _setting(path, PROFILED_ROWS)
    return lambda: _explain(model, data, "profiles")


def sklearn_profiles(path):
    from sklearn.inspection import partial_dependence

    from scripts.flights import CATEGORIES

    model, data = _setting(path, PROFILED_ROWS)
    table = _explain(model, data, "profiles").details["profiles"]
    grids = {
        name: part["value" if name in CATEGORIES else "x"].to_numpy()
        for (name,), part in table.group_by("feature")
    }
    features = data.drop(columns="late")
    features = features.astype({name: float for name in grids if name not in CATEGORIES})
    return lambda: [
        partial_dependence(model, features, [name], custom_values={name: grid}, kind="both")
        for name, grid in grids.items()
    ]


def _network(path):
    """A small neural network on 17 numbers, the rows to explain, and 100 to compare them with."""
    import warnings

    import pandas as pd
    from sklearn.neural_network import MLPClassifier

    from scripts.flights import FEATURES

    data = pd.read_parquet(path).sample(5_000, random_state=0).reset_index(drop=True)
    features = data[[name for name in FEATURES if name not in LEFT_OUT]]
    ranks = features.rank(method="dense").fillna(0)
    features = (ranks - ranks.mean()) / ranks.std().clip(lower=1e-9)
    with warnings.catch_warnings(action="ignore"):
        model = MLPClassifier((32, 16), max_iter=50, random_state=0)
        model.fit(features.to_numpy(), data["late"])
    return model, features[:500], features[500:600]


def contributions(path):
    import polars as pl

    import fitproof

    model, rows, background = _network(path)

    def work():
        with TemporaryDirectory() as folder:
            file = Path(folder, "contributions.parquet")
            fitproof.explain(
                rows, model=model, train=background, contributions=file, only="contributions"
            )
            return pl.read_parquet(file).drop("base", "prediction").to_numpy()

    return work


def shap_contributions(path):
    import shap

    model, rows, background = _network(path)
    explainer = shap.PermutationExplainer(
        lambda cells: model.predict_proba(cells)[:, 1], background.to_numpy(), seed=0
    )
    return lambda: explainer(rows.to_numpy(), silent=True).values


CASES = [
    Case(
        "Permutation importance, 27,564 rows, 17 features, same top five",
        2,
        april,
        importance,
        sklearn_importance,
        "scikit-learn",
    ),
    Case(
        "Ceteris paribus and partial dependence, 1,000 rows, 17 features",
        2,
        april,
        profiles,
        sklearn_profiles,
        "scikit-learn",
    ),
    Case(
        "Shapley contributions, 500 rows, 17 features, a small neural network",
        5,
        april,
        contributions,
        shap_contributions,
        "shap",
        ("shap==0.51.0", "polars", "pyarrow"),
    ),
]
