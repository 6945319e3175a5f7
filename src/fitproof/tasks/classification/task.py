"""The binary and the multiclass task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.cells import FEW_VALUES, Cells
from fitproof.data.dataset import Model
from fitproof.data.joins import in_role
from fitproof.data.labels import encode, strangers
from fitproof.data.protected import favourable_class
from fitproof.data.roles.layout import Outputs
from fitproof.data.roles.naming import classes_named
from fitproof.data.task import Cases, Constant, Input, Loss, Settings, Task
from fitproof.errors import InputError
from fitproof.io.table import fold
from fitproof.options import flag, mention
from fitproof.results.phrases import quoted
from fitproof.stats.arrays import bucket, divide
from fitproof.stats.binning import landmark_cuts
from fitproof.stats.metrics import concentration, labels, ordered, scores
from fitproof.stats.metrics.declaration import Declaration, Metric, for_many_classes
from fitproof.stats.metrics.regression import ACTUAL_TO_EXPECTED
from fitproof.stats.rows import Array, Groups, Rows, weighted
from fitproof.stats.tallies import Classes, Sums
from fitproof.tasks import money
from fitproof.tasks.classification.classes import fix_classes
from fitproof.tasks.classification.outputs import read_classifier

_SCORE_BINS = 20


@dataclass(frozen=True)
class Classification(Task):
    """Outcomes and predicted labels are positions in `classes`, and -1 where unknown."""

    classes: tuple[str, ...] = ()
    ordered: bool = False
    favourable: int | None = None
    falling: tuple[str, ...] = ()  # the models whose scores are low for the positive class

    categorical = True
    primary = ("roc_auc", "f1", "f1_macro")
    headline = (
        *("roc_auc", "roc_auc_macro", "average_precision", "log_loss", "accuracy", "precision"),
        *("recall", "f1", "f1_macro", "value"),
    )

    @classmethod
    def recognises(cls, data: Input) -> bool:
        return True  # any values can be labels

    @classmethod
    def settle(cls, data: Input) -> Task:
        """Two classes make a binary task and more a multiclass one, whichever was asked."""
        cells, layout, target = data.cells, data.layout, data.layout.roles["target"]
        measured = cells.has_fractions(target) if data.classifying else False
        if measured and cells.has_more_values(target, FEW_VALUES):
            raise InputError(
                f"{flag(data.classifying[0])} is for classes, but {quoted(target)} holds "
                "measurements. Leave it out; predicted numbers go in --prediction."
            )
        cls().require_outcomes(data)
        layout.baselines = tuple(in_role(cells, model, layout) for model in layout.baselines)
        for outputs in layout.models + layout.baselines:
            cls().require_outputs(cells, outputs)
        money.require_amounts(data)
        seen = [*map(str, data.options.classes), *cells.labels(target).labels]
        layout.models, layout.baselines = (
            tuple(replace(m, classes=m.classes and classes_named(m.classes, seen)) for m in models)
            for models in (layout.models, layout.baselines)
        )
        classes, binary, has_order = fix_classes(cells, layout, data.options)
        kind, favourable = Binary if binary else Multiclass, favourable_class(data.options, classes)
        return kind(classes, has_order, favourable, _falling(data, binary))

    def require(self, data: Input) -> None:
        super().require(data)
        money.require_amounts(data)

    def encode(self, data: Input) -> Cases:
        return replace(super().encode(data), extra=money.read_amounts(data))

    def require_outcomes(self, data: Input) -> None:
        if not data.unlabelled:
            target = data.layout.roles["target"]
            data.cells.require(target, data.cells.labels(target).codes < 0)

    def require_outputs(self, cells: Cells, outputs: Outputs) -> None:
        if outputs.prediction is not None:
            cells.require(outputs.prediction, cells.labels(outputs.prediction).codes < 0)
        for column in outputs.scores:
            cells.require_numbers(column)

    def read_outcomes(self, cells: Cells, column: str) -> Array:
        return encode(cells, column, self)

    def read_model(
        self,
        cells: Cells,
        outputs: Outputs,
        threshold: float | None = None,
        like: Model | None = None,
        beside: Model | None = None,
    ) -> Model:
        falling = outputs.name in self.falling
        return read_classifier(cells, outputs, self, threshold, like, beside, falling)

    def column(self, name: str, values: Array) -> pl.Series:
        names = pl.Series(name, [None, *self.classes], pl.Enum(self.classes))
        return names.gather(values.astype(np.int32) + 1)

    def known(self, target: Array) -> Array:
        return target >= 0

    def constants(self, rows: Rows, groups: Groups, metrics: Sequence[Metric]) -> list[Constant]:
        totals = Classes().total(rows, groups)
        majority, shares = totals.argmax(1), divide(totals, totals.sum(1, keepdims=True))
        median = (2 * totals.cumsum(1) >= totals.sum(1, keepdims=True)).argmax(1)
        of_labels = [metric for metric in metrics if metric.needs == "prediction"]
        of_scores = [metric for metric in metrics if metric.needs != "prediction"]
        priced = [metric for metric in metrics if metric.payoff is not None]
        shares, always = (shares[:, 1], of_labels) if self.has_positive else (shares, [])
        constants = [
            Constant("majority class", of_labels, majority),
            Constant("constant probability", of_scores, majority, shares),
            Constant("always positive", always, np.ones_like(majority)),
            *(Constant("best single class", [m], _best_class(rows, groups, m)) for m in priced),
            Constant("median class", [m for m in metrics if m.best_constant is not None], median),
        ]
        return [constant for constant in constants if constant.metrics]

    def losses(self, rows: Rows, model: Model, metric: Metric) -> Iterator[Loss]:
        yield from super().losses(rows, model, metric)
        yield from money.lost_value(rows, metric)
        if model.probabilistic and (metric.needs != "prediction" or model.ranking_only):
            yield Loss.of("Brier score", scores.squared_miss, rows)
        yield Loss.of("error rate", labels.wrong_label, rows, zero_one=True)

    def _of_labels(self, settings: Settings) -> list[Declaration]:
        note = f"fbeta uses {mention('beta', settings.beta)}."
        fbeta = labels.f_metric("fbeta", settings.beta, note)
        return [*labels.METRICS, fbeta, labels.favourable_rate(self.favourable)]

    def _value(self, settings: Settings, **named: Any) -> Metric:
        right = np.eye(len(self.classes), dtype=bool)
        places = {"right": right, "wrong": ~right, **named}
        payoff = money.payoff_of(settings, self.kind, places, self.classes)
        return money.value_metric(
            payoff, lambda rows: money.earnings(payoff, (rows.target, rows.prediction), rows)
        )


@dataclass(frozen=True)
class Binary(Classification):
    """The positive class is the second, and a score is one number for each row."""

    kind: str = "binary"

    has_positive = True
    score_role = "score"

    @property
    def parity(self) -> tuple[str, ...]:
        decisions = "favourable_rate" if self.favourable == 0 else "selection_rate"
        errors = ("false_positive_rate", "false_negative_rate")
        return decisions, *errors, "precision", "actual_to_expected"

    def metrics(self, settings: Settings) -> list[Declaration]:
        return [
            *self._of_labels(settings),
            replace(ACTUAL_TO_EXPECTED, needs="probability"),
            self._value(settings, tp=(1, 1), fp=(0, 1), fn=(1, 0), tn=(0, 0)),
            *scores.METRICS,
            *concentration.OF_SCORES,
        ]

    def instead_of(self, metric: Metric) -> str:
        return f"Use {metric.classwise.name}." if metric.classwise else super().instead_of(metric)

    def errors(self, target: Array, model: Model) -> tuple[Array, Array]:
        said = model.score if model.probabilistic and model.score is not None else model.prediction
        error = np.subtract(said, target, dtype=float)
        return error, np.square(error)

    def losses(self, rows: Rows, model: Model, metric: Metric) -> Iterator[Loss]:
        if model.score is not None and not model.probabilistic:
            rows = replace(rows, score=_observed_rates(rows))
            model = replace(model, probabilistic=True)
        return super().losses(rows, model, metric)


@dataclass(frozen=True)
class Multiclass(Classification):
    """Scores have shape (rows, classes)."""

    kind: str = "multiclass"

    score_role = "class_scores"
    parity = ("favourable_rate", "accuracy")

    def require(self, data: Input) -> None:
        """Leave out a rare class that the first data set lacks, as training data often has."""
        super().require(data)
        if data.like is None or data.unlabelled:
            return
        cells, layout = data.cells, data.layout
        predictions = (model.prediction for model in layout.models if model.prediction)
        for column in (layout.roles["target"], *predictions):
            new = strangers(cells, column, self.classes)
            if new is not None and new.mean() < 0.5:
                which = f"whose {quoted(column)} is no class of {data.like.name}"
                cells.leave_out(new, "new_class", which)

    def metrics(self, settings: Settings) -> list[Declaration]:
        declared = [*self._of_labels(settings), self._value(settings), *scores.METRICS]
        has_order = self.ordered or not self.classes  # a task without classes describes them all
        return [*for_many_classes(declared), scores.TOP_K, *(ordered.METRICS if has_order else ())]

    def instead_of(self, metric: Metric) -> str:
        if metric.classwise:
            return f"Name an average: {metric.name}_macro, _weighted or _micro."
        if metric in ordered.METRICS:
            return "If the classes have an order, give it in --classes, lowest first."
        return super().instead_of(metric)

    def errors(self, target: Array, model: Model) -> tuple[None, Array]:
        return None, (model.prediction != target) * 1.0


def _falling(data: Input, binary: bool) -> tuple[str, ...]:
    """The models that --higher-is-safer names."""
    models = data.layout.models + data.layout.baselines
    scored = {fold(model.name): model.name for model in models if model.score and binary}
    given = getattr(data.options, "higher_is_safer", ())
    if unknown := [name for name in given if fold(name) not in scored]:
        raise InputError(
            f"--higher-is-safer has {quoted(unknown[0])}, which names no binary task's score. "
            "Give the column of a --score or a --baseline."
        )
    return tuple(scored[fold(name)] for name in given)


def _best_class(rows: Rows, groups: Groups, value: Metric) -> Array:
    """The class that earns most in each group, if every row is given it."""
    assert isinstance(value.tally, Sums)
    always = (replace(rows, prediction=np.full(len(rows), c)) for c in range(len(rows.classes)))
    return np.argmax([value.tally.total(each, groups)[:, 1] for each in always], axis=0)


def _observed_rates(rows: Rows) -> Array:
    """Scores that only rank become the share of positives among the rows that score alike."""
    assert rows.score is not None
    bins = bucket(rows.score, landmark_cuts(rows.score, _SCORE_BINS, rows.weight))
    positives = np.bincount(bins, weighted(rows.target, rows.weight))
    return positives[bins] / np.bincount(bins, rows.weight)[bins]
