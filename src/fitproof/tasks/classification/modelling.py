"""Running and training a classifier."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from fitproof.data.dataset import Dataset, Model
from fitproof.data.encoding.predictions import model_from
from fitproof.data.features.bins import Feature
from fitproof.data.labels import coder
from fitproof.errors import InputError
from fitproof.models.abilities import Modelling
from fitproof.models.adapter import Adapter
from fitproof.models.frames import Frame, take_rows
from fitproof.models.unfitted import takes_codes
from fitproof.options import mention
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, quoted, some
from fitproof.stats.arrays import quantiles, sample_rows
from fitproof.stats.metrics import Metric, find
from fitproof.stats.rows import Array
from fitproof.tasks.classification.task import Binary, Multiclass

_PROBED = 500  # rows on which a classifier's own labels are compared with its scores
_SHORT = 8  # letters: up to here, labels of a fixed width are small, and sort far faster


class ClassifierModelling(Modelling):
    def read(
        self,
        values: Array,
        predictor: Adapter,
        threshold: float | None = None,
        like: Model | None = None,
        inputs: Frame = None,
    ) -> tuple[Model, list[str]]:
        cut = threshold
        if like is None and not predictor.probabilistic:  # margins, even if they lie within 0 to 1
            like, cut = Model(predictor.name, values, values), threshold or 0.0
        if (scores := self._scores(values, predictor, like)) is None:
            return self._labelled(values, predictor), []
        model, notes = model_from(predictor.name, self.task, **scores, threshold=cut, like=like)
        if inputs is None or predictor.decide is None or threshold is not None:
            return model, notes

        probed = _telling_rows(model)
        decided = self._labelled(predictor.labels(take_rows(inputs, probed)), predictor)
        if np.array_equal(decided.prediction, model.prediction[probed]):
            return replace(model, ranking_only=False), notes
        predictor.overrules = True
        labels = self._spelled(predictor.labels(inputs), predictor)
        model, notes = model_from(predictor.name, self.task, **scores, prediction=labels, like=like)
        return model, [*notes, f"The labels are those that {quoted(model.name)} itself predicts."]

    def predict_like(
        self, frames: Iterable[Frame], predictor: Adapter, like: Model, labels: bool = True
    ) -> Model:
        values, decisions = [], []
        for inputs in frames:
            values.append(predictor.scores(inputs))
            if labels and predictor.overrules:
                decisions.append(predictor.labels(inputs))
        threshold = None if like.ranking_only else like.threshold
        model = self.read(np.concatenate(values), predictor, threshold, like)[0]
        if decisions:
            decided = self._labelled(np.concatenate(decisions), predictor)
            model = replace(model, prediction=decided.prediction)
        return replace(model, threshold=like.threshold, ranking_only=like.ranking_only)

    def training_target(self, target: Array, estimator: Any) -> Array:
        """The classes as the data spells them, which is how `class_weight` names them."""
        classes = self.task.classes
        text = pl.Series(classes)
        whole = text.cast(pl.Int64, strict=False)
        if not whole.has_nulls() and (whole.cast(pl.String) == text).all():
            labels = whole.to_numpy()
        elif set(text.str.to_lowercase()) == {"true", "false"}:
            labels = (text.str.to_lowercase() == "true").to_numpy()
        else:
            labels = np.array(classes, str if max(map(len, classes)) <= _SHORT else object)
        if takes_codes(estimator) and set(labels.tolist()) != set(range(len(classes))):
            labels = np.arange(len(classes))
        return labels[target]

    def strata(self, target: Array) -> Array:
        return target

    def noiseless_target(self, signal: Array) -> Array:
        count = len(self.task.classes)
        cuts = quantiles(signal, np.arange(1, count) / count)
        return np.digitize(signal, np.where(cuts > signal.min(), cuts, np.nextafter(cuts, np.inf)))

    def skill_metric(self, fits: Sequence[Model]) -> tuple[Metric, float]:
        return find("kappa"), 0.0

    def fit_linear(self, inputs: Array, target: Array, weight: Array, penalty: Array) -> Array:
        """Logistic regression, as scikit-learn's but preconditioned, which its solvers cannot be.

        L-BFGS runs in coordinates in which the loss is about equally steep in every direction.
        """
        from scipy.optimize import minimize

        outputs = 1 if self.task.has_positive else len(self.task.classes)
        scaled, truth = inputs * np.sqrt(weight), (target, np.arange(len(target)))
        curvature = scaled @ scaled.T / max(outputs, 8) + np.diag(penalty)
        basis = np.linalg.inv(np.linalg.cholesky(curvature)).T

        def loss_and_gradient(flat: Array) -> tuple[float, Array]:
            coefficients = basis @ flat.reshape(len(basis), -1)
            logits, shrinkage = coefficients.T @ inputs, penalty[:, None] * coefficients
            if outputs == 1:
                log_loss = np.logaddexp(0, logits[0]) - logits[0] * target
                residuals = special.expit(logits) - target
            else:
                residuals = _softmax(logits)
                log_loss = -np.log(residuals[truth] + 1e-300)
                residuals[truth] -= 1
            residuals *= weight
            loss = weight @ log_loss + (shrinkage * coefficients).sum() / 2
            return loss, (basis.T @ (inputs @ residuals.T + shrinkage)).ravel()

        start, options = np.zeros(len(basis) * outputs), {"maxiter": 100, "ftol": 1e-8}
        optimum = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
        return basis @ optimum.x.reshape(len(basis), -1)

    @abstractmethod
    def _scores(
        self, values: Array, predictor: Adapter, like: Model | None
    ) -> dict[str, Any] | None:
        """The values as keywords of `model_from`, or None if they are labels."""

    def _by_class(self, values: Array, predictor: Adapter) -> dict[str, Array]:
        return dict(zip(self._classes(predictor, values.shape[1]), values.T, strict=True))

    def _labelled(self, labels: Array, predictor: Adapter) -> Model:
        return model_from(predictor.name, self.task, prediction=self._spelled(labels, predictor))[0]

    def _spelled(self, labels: Array, predictor: Adapter) -> Array:
        """A model's labels, with the classes' names in place of any numbers that it gives them."""
        if predictor.classes and labels.dtype.kind in "iu":
            names = self._classes(predictor, len(predictor.classes))
            return labels if names == predictor.classes else np.array(names)[labels]
        if predictor.scores_one and np.isin(labels, range(len(predictor.order))).all():
            return np.array(self._classes(predictor, len(predictor.order)))[labels.astype(int)]
        return labels

    def _classes(self, predictor: Adapter, count: int) -> tuple[str, ...]:
        """The class of each score. Positions count only where --classes gives them a meaning."""
        classes, positions = self.task.classes, tuple(map(str, range(count)))
        stated, complete = predictor.classes or positions, count == len(classes)
        if len(stated) == count and (complete or predictor.classes):
            if min(map(coder(classes), stated)) >= 0:
                return stated
            if complete and len(predictor.order) == count and stated == positions:
                return predictor.order
        has = f"has the classes {some(stated)}" if predictor.classes else f"returns {count} columns"
        raise InputError(
            f"{quoted(predictor.name)} {has}, but the outcome's classes are {some(classes)}. "
            "If it numbers them from 0, list them in its order with --classes."
        )


class BinaryModelling(ClassifierModelling, task=Binary):
    def check_features(self, features: Sequence[Feature], target: Array) -> Evidence:
        """Point out features that are calibrated probabilities of the outcome.

        They stay in, since a rate from the past or a stacked model looks the same.
        """
        code = "prediction-as-feature"
        numbers = [feature for feature in features if feature.kind == "number"]
        fractions = [f for f in numbers if f.distinct[0] > 0 and f.distinct[-1] < 1]
        if 2 * len(fractions) > len(numbers):  # then that is just the data's scale
            return Evidence()
        findings = [
            Finding(
                code,
                "warning",
                f"{quoted(feature.name)} looks like another model's probability of the outcome, "
                "and it is among the features. That model may have seen the held-out rows.",
                f"Pass it to {mention('baseline')} or {mention('ignore')}. If it is a real input, "
                f"name it in {mention('features')}.",
                [feature.name],
            )
            for feature in fractions
            if _is_calibrated(feature, target)
        ]
        return Evidence.checked(code, findings) if findings else Evidence()

    def prediction_columns(self, model: Model) -> list[pl.Series]:
        scores = [] if model.score is None else [pl.Series(f"score_{model.name}", model.score)]
        return super().prediction_columns(model) + scores

    def read_linear(self, name: str, outputs: Array, threshold: float | None) -> Model:
        score = special.expit(outputs[0])
        cut = threshold if threshold is not None and 0 <= threshold <= 1 else 0.5
        return Model(name, (score >= cut).view(np.int8), score, True, cut)

    def skill_metric(self, fits: Sequence[Model]) -> tuple[Metric, float]:
        if all(fit.score is not None for fit in fits):
            return find("roc_auc"), 0.5
        return super().skill_metric(fits)

    def _scores(
        self, values: Array, predictor: Adapter, like: Model | None
    ) -> dict[str, Any] | None:
        if values.ndim == 2:
            return {"class_scores": self._by_class(values, predictor)}
        if not self._are_scores(values, predictor, like):
            return None
        if self._scores_negative(predictor):
            return {"score": 1 - values if predictor.probabilistic else -values}
        return {"score": values}

    def _are_scores(self, values: Array, predictor: Adapter, like: Model | None) -> bool:
        if like is not None:
            return like.score is not None
        if values.dtype.kind not in "fiu":
            return False
        if predictor.classes and (predictor.decide or values.dtype.kind != "f"):
            return predictor.decide is not None
        code = coder(self.task.classes)
        return any(code(value) < 0 for value in np.unique(values)[:3].tolist())

    def _scores_negative(self, predictor: Adapter) -> bool:
        """Whether a single score is that of the class which the task calls negative."""
        code = coder(self.task.classes)
        numbered = min(code(0), code(1)) >= 0 or len(predictor.order) == 2
        if predictor.classes or (predictor.scores_one and numbered):
            return code(self._classes(predictor, 2)[1]) == 0
        return False


class MulticlassModelling(ClassifierModelling, task=Multiclass):
    def caveats(self, dataset: Dataset, predictor: Adapter) -> Evidence:
        labels = self._unknown_classes(predictor)
        rows = int(np.isin(dataset.target, [*map(self.task.classes.index, labels)]).sum())
        if not rows:
            return Evidence()
        finding = Finding(
            "unknown-class",
            "warning",
            f"{quoted(predictor.name)} was trained without {some(labels, 'or')}, so it gets "
            f"all {counted(rows, 'such row')} wrong.",
            "Train it on every class. If that is a misspelt label, correct it.",
            [predictor.name],
            evidence={"classes": labels, "rows": rows},
        )
        return Evidence(findings=[finding])

    def prediction_columns(self, model: Model) -> list[pl.Series]:
        columns = super().prediction_columns(model)
        if model.score is not None:
            for label, scores in zip(self.task.classes, model.score.T, strict=True):
                columns.append(pl.Series(f"score_{model.name}_{label}", scores))
        return columns

    def read_linear(self, name: str, outputs: Array, threshold: float | None) -> Model:
        scores = _softmax(outputs)
        return Model(name, scores.argmax(0).astype(np.int16), scores.T, probabilistic=True)

    def _scores(
        self, values: Array, predictor: Adapter, like: Model | None
    ) -> dict[str, Any] | None:
        if values.ndim == 1 and predictor.probabilistic:
            return None
        if values.ndim == 1:  # the margin of a model that was trained on two of the classes
            values = np.column_stack([-values, values])
        by_class = self._by_class(values, predictor)
        for label in self._unknown_classes(predictor):
            by_class[label] = np.full(len(values), min(2 * values.min(), 0.0))
        return {"class_scores": by_class}

    def _unknown_classes(self, predictor: Adapter) -> list[str]:
        """The outcome's classes that the model was trained without."""
        if not 0 < len(predictor.classes) < len(self.task.classes):
            return []
        code = coder(predictor.classes)
        return [label for label in self.task.classes if code(label) < 0]


def _telling_rows(model: Model) -> Array:
    """The closest calls and a sample, where another rule for labels would show."""
    assert model.score is not None
    score = model.score
    margin = np.abs(score - (model.threshold or 0)) if score.ndim == 1 else score.max(1)
    closest = np.argpartition(margin, min(_PROBED, len(score) - 1))[:_PROBED]
    return np.union1d(closest, np.arange(len(score))[sample_rows(len(score), _PROBED)])


def _is_calibrated(feature: Feature, target: Array) -> bool:
    """Whether the outcome's rate follows it one for one. A rate by group has too few values."""
    values, outcomes = feature.values[feature.known], target[feature.known]
    if len(feature.distinct) < max(len(values) / 10, 100):
        return False
    slope = np.mean((values - values.mean()) * outcomes) / values.var()
    error = outcomes.std() / values.std() / np.sqrt(len(values))
    offset = abs(values.mean() - outcomes.mean())
    return bool(abs(slope - 1) + error < 0.3 and offset < 0.1 * outcomes.std())


def _softmax(logits: Array) -> Array:
    """Each class's line of logits as probabilities, in place, which is faster than SciPy's."""
    logits -= logits.max(0)
    np.exp(logits, out=logits)
    return np.divide(logits, logits.sum(0), out=logits)
