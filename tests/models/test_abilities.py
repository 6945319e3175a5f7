"""What commands do for a kind of task that cannot run, train or explain a model."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

import fitproof
from fitproof.errors import InputError
from fitproof.models.abilities import Modelling, Response


@pytest.fixture
def data():
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    return pl.DataFrame({"x": x, "y": x + noise, "month": np.arange(200) // 40})


@pytest.fixture
def lacking(monkeypatch):
    for ability in (Modelling, Response):
        monkeypatch.setattr(ability, "for_kind", lambda kind: None)


@pytest.mark.parametrize("command", ["evaluate", "explain", "crossval", "backtest"])
def test_a_model_is_refused_plainly(lacking, data, command):
    model = LinearRegression().fit(data[["x"]], data["y"])
    with pytest.raises(InputError, match="A regression task cannot run or train a model"):
        getattr(fitproof, command)(data, target="y", model=model, period="month")


def test_stored_predictions_are_evaluated_but_not_explained(lacking, data):
    data = data.with_columns(guess=pl.col("x") / 2)
    result = fitproof.evaluate(data[100:], target="y", prediction="guess", train=data[:100])
    assert {c.code: c.status for c in result.checks}["worse-than-linear"] == "skipped"
    with pytest.raises(InputError, match="A regression task cannot be explained"):
        fitproof.explain(data, target="y", prediction="guess")


def test_a_model_is_loaded_once_for_all_its_data(data):
    loads = []

    def load_model():
        loads.append(1)
        return LinearRegression().fit(data[["x"]], data["y"])

    fitproof.evaluate(data[100:], target="y", model=load_model, train=data[:100])
    assert len(loads) == 1
