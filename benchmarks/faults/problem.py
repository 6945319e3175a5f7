"""A data set with its learners, and the proper loss that judges harm. None of it uses fitproof."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import xlogy
from sklearn import ensemble, linear_model
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from benchmarks.faults.datasets import CLASSES

FAMILIES = ("linear", "forest", "boosting")
TWEEDIE_POWERS = {"number": 0, "count": 1, "zero-heavy": 1.5, "skewed": 2}
SMALLEST = 1e-4  # probability, or share of the mean, that the loss takes at its word


@dataclass(frozen=True, eq=False)
class Problem:
    """Predictions are a row of probabilities for classes, and one number otherwise."""

    kind: str
    train: pd.DataFrame
    _models: dict = field(default_factory=dict, init=False)

    @property
    def has_classes(self):
        return self.kind in CLASSES

    @property
    def features(self):
        return list(self.train.columns.drop("y"))

    @cached_property
    def constant(self):
        if self.has_classes:
            return np.bincount(self.train["y"]) / len(self.train)
        return self.train["y"].mean()

    def model(self, family):
        """The sound model of a family."""
        if family not in self._models:
            self._models[family] = self.fit(family, self.train)
        return self._models[family]

    def fit(self, family, rows, seed=0, flexibility="usual"):
        """A function from rows to predictions."""
        inputs = rows.drop(columns="y")
        numbers = list(inputs.select_dtypes("number"))
        winsorise = FunctionTransformer(lambda values: values.clip(-6, 6))
        scale = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), winsorise)
        one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=15, sparse_output=False)
        encode = make_column_transformer(
            (scale, numbers), (one_hot, list(inputs.columns.drop(numbers)))
        )
        model = make_pipeline(encode, self._learner(family, seed, flexibility))
        model.fit(inputs, rows["y"])

        def predict(new):
            if not self.has_classes:
                return model.predict(new[inputs.columns])
            probabilities = np.zeros((len(new), len(self.constant)))
            probabilities[:, model.classes_] = model.predict_proba(new[inputs.columns])
            return probabilities

        return predict

    def _learner(self, family, seed, flexibility):
        level = ("low", "usual", "high").index(flexibility)
        power = TWEEDIE_POWERS.get(self.kind)
        if family == "linear":
            if self.has_classes:
                return linear_model.LogisticRegression(C=(3e-4, 1, 1e4)[level], max_iter=200)
            return linear_model.TweedieRegressor(power=power, alpha=(5, 1e-3, 0)[level])
        if family == "forest":
            shape = {"min_samples_leaf": (600, 15, 1)[level], "random_state": seed}
            if self.has_classes:
                return ensemble.RandomForestClassifier(50, **shape)
            return ensemble.RandomForestRegressor(40, max_features=0.5, **shape)
        shape = {
            "learning_rate": (0.01, 0.1, 0.7)[level],
            "max_leaf_nodes": (8, 8, 63)[level],
            "early_stopping": level == 1 and not self.has_classes,
            "max_iter": 50,
            "max_features": 0.7,
            "l2_regularization": 1,
            "random_state": seed,
        }
        if self.has_classes:
            return ensemble.HistGradientBoostingClassifier(**shape)
        loss = "poisson" if power else "squared_error"
        return ensemble.HistGradientBoostingRegressor(loss=loss, **shape)

    def loss(self, y, predicted):
        """Each row's log loss, or its Tweedie deviance at the power that suits the outcome."""
        y = np.asarray(y)
        if self.has_classes:
            predicted = np.broadcast_to(predicted, (len(y), len(self.constant)))
            return -np.log(predicted[np.arange(len(y)), y].clip(SMALLEST))
        if self.kind == "number":
            return (y - predicted) ** 2
        mean = np.maximum(predicted, SMALLEST * self.constant)
        if self.kind == "count":
            return 2 * (xlogy(y, y / mean) - y + mean)
        if self.kind == "skewed":
            return 2 * (np.log(mean / y) + y / mean - 1)
        return 4 * (np.sqrt(y) - np.sqrt(mean)) ** 2 / np.sqrt(mean)

    @cached_property
    def by_importance(self):
        """The features, from the one that boosting loses most by shuffling."""
        rows, predict = self.train[:1500], self.model("boosting")

        def loss_without(name):
            shuffled = rows.assign(**{name: np.random.default_rng(0).permutation(rows[name])})
            return self.loss(rows["y"], predict(shuffled)).mean()

        return sorted(self.features, key=loss_without, reverse=True)

    @property
    def numbers(self):
        """The numeric features that are more than flags, most important first."""
        numeric = self.train.select_dtypes("number")
        return [n for n in self.by_importance if n in numeric and numeric[n].nunique() > 5]

    def table(self, rows, predicted):
        """The file that a user would hand over."""
        rows = rows.reset_index(drop=True)
        if not self.has_classes:
            return rows.assign(prediction=predicted)
        if predicted.shape[1] == 2:
            return rows.assign(score=predicted[:, 1])
        return rows.assign(**{f"score_{k}": column for k, column in enumerate(predicted.T)})
