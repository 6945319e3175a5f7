import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from fitproof.data.dataset import Dataset
from fitproof.data.task import task_named
from fitproof.models.linear import Linear


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_it_agrees_with_scikit_learn(classes):
    random = np.random.default_rng(0)
    x, shop = random.normal(5, 3, 400), random.choice(list("abc"), 400)
    y = x / 3 + (shop == "a") + random.normal(size=400)
    inputs = np.column_stack([(x - x.mean()) / x.std(), shop[:, None] == list("abc")])
    if classes:
        y = np.digitize(y, [2, 3][: classes - 1])
        task = task_named("binary" if classes == 2 else "multiclass")(tuple("pqr"[:classes]))
        expected = LogisticRegression(tol=1e-9).fit(inputs, y).predict_proba(inputs)
    else:
        task, expected = task_named("regression")(), Ridge().fit(inputs, y).predict(inputs)
    dataset = Dataset(task=task, target=y, features=pl.DataFrame({"x": x, "shop": shop}))
    fitted = Linear.fit(dataset, ["x", "shop"])
    model = fitted.predict(dataset)
    found = model.score if classes else model.prediction
    assert found == pytest.approx(expected[:, 1] if classes == 2 else expected, abs=1e-3)

    odd = pl.DataFrame({"x": [None, np.inf], "shop": ["new", None]})
    assert np.isfinite(
        fitted.predict(Dataset(task=task, target=y[:2], features=odd)).prediction
    ).all()


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_features_unit_makes_no_difference(unit):
    x = np.random.default_rng(0).normal(size=100)
    dataset = Dataset(
        task=task_named("regression")(), target=x, features=pl.DataFrame({"x": x * unit})
    )
    assert Linear.fit(dataset, ["x"]).predict(dataset).prediction == pytest.approx(x, abs=0.05)
