"""Runs whose right answer is known: one that must fail, and one that must succeed."""

from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.load import load
from fitproof.engine.standing import in_sentence
from fitproof.errors import InputError
from fitproof.evaluation.twins import hashed
from fitproof.io.table import read_table
from fitproof.models.abilities import Modelling
from fitproof.models.linear import Linear
from fitproof.options import Given, Source, mention, option
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import number, quoted, some
from fitproof.stats.false_alarms import CROSSVAL
from fitproof.stats.intervals import corrected_error, p_value
from fitproof.stats.metrics import Metric
from fitproof.stats.points import point_value
from fitproof.stats.rows import Array
from fitproof.validation.fitting import SMALL_FOLD, Fold, fit_each
from fitproof.validation.folds import Folding, make_folds
from fitproof.validation.setup import Setup

CONTROLS = DetailTable(
    "controls",
    {
        "control": pl.String,
        "model": pl.String,
        "metric": pl.String,
        "value": pl.Float64,
        "chance": pl.Float64,
        "p": pl.Float64,
    },
)

SHUFFLED, CLEANER = "skill-on-shuffled-target", "fails-on-cleaner-data"
_FITS = 10  # with fewer, a model of shuffled outcomes may point the right way each time by luck
_SMALLEST_SKILL, _LEARNT = 0.04, 0.5
_SHOWN = 0.05  # the p-value under which skill on cleaner data counts as shown
_ALL, _TRAINING = "all outcomes shuffled", "training outcomes shuffled"
_CAUSES = {
    _ALL: "Look for copies of rows, as oversampling before the folds makes, and for anything that "
    "the pipeline keeps from one fit to the next.",
    _TRAINING: "Look for a step that was fitted beforehand on all rows.",
}

Work = list[tuple[Dataset, Fold]]


@dataclass(frozen=True, kw_only=True)
class Controls:
    """Controls"""

    shuffled: bool = option("also train on shuffled outcomes: any skill then is a leak", False)
    cleaner: Given[Source] = option(
        "also train on cleaner data: a file with the same columns, or synthetic for a target made "
        "from the features; failure there is the model's fault",
        metavar="FILE|synthetic",
    )


@dataclass(frozen=True)
class Score:
    """A model's mean over the fits of a control, on a metric whose level of chance is known."""

    control: str
    model: str
    metric: Metric
    value: float
    chance: float
    p: float  # of doing this much better than chance by luck

    @property
    def skill(self) -> float:
        return (self.value - self.chance) / (1 - self.chance)

    @property
    def phrase(self) -> str:
        chance = f"chance is {number(self.chance, digits=2)}"
        return f"{in_sentence(self.metric)} is {number(self.value)}, where {chance}"

    @property
    def row(self) -> dict[str, Any]:
        return vars(self) | {"metric": self.metric.name}


def run_controls(setup: Setup, folds: list[Fold], controls: Controls) -> Evidence:
    runs = [(SHUFFLED, "shuffled", controls.shuffled, _shuffled)]
    runs += [(CLEANER, "cleaner", controls.cleaner is not None, _cleaner)]
    scores: list[Score] = []
    evidence = Evidence()
    for code, keyword, asked, run in runs:
        if not asked:
            reason = f"the control was not asked for ({mention(keyword)})"
            evidence += Evidence.skipped(code, reason, needs=keyword)
            continue
        large = len(folds[0].test) >= SMALL_FOLD
        chosen = folds[:_FITS] if large else _plain(setup.dataset, setup.options.seed)
        measured, judged = run(setup, chosen, controls)
        scores += measured
        evidence += (
            judged if measured else Evidence.skipped(code, "the folds are too small to score")
        )
    if scores:
        evidence += CONTROLS.of(score.row for score in scores)
    return evidence


def _plain(dataset: Dataset, seed: int) -> list[Fold]:
    return make_folds(dataset, dataset.unit, Folding(), seed)


def _shuffled(setup: Setup, folds: list[Fold], controls: Controls) -> tuple[list[Score], Evidence]:
    """Train on shuffled outcomes.

    Shuffling all of them exposes what crosses between folds. Shuffling only the training outcomes
    exposes what the pipeline knows already.
    """
    dataset, random = setup.dataset, np.random.default_rng(setup.options.seed)
    cycled = list(islice(cycle(folds), _FITS))
    mixed = replace(dataset, target=_shuffled_with_twins(dataset, random))
    everything = [(mixed, fold) for fold in folds if np.ptp(mixed.target[fold.train])]
    training: Work = []
    for fold in cycled:
        target = dataset.target.copy()
        target[fold.train] = random.permutation(target[fold.train])
        training.append((replace(dataset, target=target), fold))
    scores = _scores(_ALL, everything, setup) + _scores(_TRAINING, training, setup)
    findings = [
        Finding(
            SHUFFLED,
            "error",
            f"{quoted(score.model)} does well even with {score.control}: {score.phrase}."
            " So the answers reach it by some other way than learning.",
            _CAUSES[score.control],
            [score.model],
            evidence=score.row,
            headline=f"The answers leak to {quoted(score.model)}. Find how before you trust it.",
        )
        for score in scores
        if score.p * len(setup.models) < CROSSVAL["controls"] and score.skill >= _SMALLEST_SKILL
    ]
    evidence = Evidence.checked(SHUFFLED, findings)
    if not findings:
        evidence.sentences.append(
            "Trained on shuffled outcomes, no model beats chance, as is right."
        )
    return scores, evidence


def _shuffled_with_twins(dataset: Dataset, random: np.random.Generator) -> Array:
    """Copies of a row keep sharing an outcome, unless rows can be alike by coincidence."""
    features = dataset.features
    prints = hashed([*features, pl.Series(dataset.target)], len(dataset))
    _, first, twin = np.unique(prints, return_index=True, return_inverse=True)
    if any(v.dtype.is_float() and v.n_unique() > 0.9 * len(first) > 30 for v in features):
        return random.permutation(dataset.target[first])[twin]
    return random.permutation(dataset.target)


def _cleaner(setup: Setup, folds: list[Fold], controls: Controls) -> tuple[list[Score], Evidence]:
    synthetic = isinstance(controls.cleaner, str) and controls.cleaner == "synthetic"
    if synthetic:
        dataset, name = _synthetic(setup)
    else:
        table = read_table(controls.cleaner, setup.options)
        dataset = load(table, setup.options, predictions="none", like=setup.dataset)
        name, folds = f"the cleaner data ({dataset.name})", _plain(dataset, setup.options.seed)
        if lacking := [c for c in setup.dataset.features.columns if c not in dataset.features]:
            raise InputError(f"--cleaner lacks {some(lacking)}. Give data with the same columns.")
        setup = replace(setup, models=[model.reading(table, dataset) for model in setup.models])
    scores = _scores(name, [(dataset, fold) for fold in folds], setup)
    failed = [s for s in scores if (s.skill < _LEARNT if synthetic else s.p > _SHOWN)]
    findings = [
        Finding(
            CLEANER,
            "warning",
            f"{quoted(score.model)} fails even on {name}: {score.phrase}.",
            "Look at the model before the data: its preprocessing, capacity and settings.",
            [score.model],
            evidence=score.row,
            headline=f"{quoted(score.model)} cannot learn even clean data. Mend the model first.",
        )
        for score in failed
    ]
    evidence = Evidence.checked(CLEANER, findings)
    evidence.sentences += [
        f"{quoted(s.model)} can learn {name}: {s.phrase}." for s in scores if s not in failed
    ]
    return scores, evidence


def _synthetic(setup: Setup) -> tuple[Dataset, str]:
    """A target without noise: the sum of the two terms that matter most to a linear model."""
    dataset = setup.dataset
    fitted = Linear.fit(dataset, setup.models[0].columns)
    inputs = [term.of(dataset.features).T for term in fitted.terms]
    weights = fitted.weights[1:, np.abs(fitted.weights[1:]).sum(0).argmax()]
    by_term = np.split(weights, np.cumsum([part.shape[1] for part in inputs])[:-1])
    effects = {t.column: x @ w for t, x, w in zip(fitted.terms, inputs, by_term, strict=False)}
    columns = sorted(effects, key=lambda column: -effects[column].std())[:2]
    signal = sum((effects[column] for column in columns), np.zeros(len(dataset)))
    target = fitted.modelling.noiseless_target(signal).astype(dataset.target.dtype)
    if not np.ptp(target):
        raise InputError("The features vary too little for --cleaner synthetic. Give a file.")
    return replace(dataset, target=target), f"a noiseless target made from {some(columns)}"


def _scores(control: str, work: Work, setup: Setup) -> list[Score]:
    """Each model's mean over the fits, unless under two of them can be scored."""
    if not work:
        return []
    predictions = fit_each(work, setup.models, setup.options.jobs, f"Fitting with {control}")
    tests, scores = [dataset.take(fold.test) for dataset, fold in work], []
    ratio = float(np.mean([len(fold.test) / len(fold.train) for _, fold in work]))
    for fits in zip(*predictions, strict=True):
        metric, chance = Modelling.require(setup.dataset.task).skill_metric(fits)
        rows = map(Dataset.rows, tests, fits)
        values = np.array([point_value(metric, each) for each in rows])
        values = values[np.isfinite(values)]
        if len(values) > 1:
            gain = values.mean() - chance
            error = corrected_error(values.std(ddof=1), len(values), ratio)
            tail = float(p_value(gain, error, len(values) - 1)) / 2
            p = tail if gain > 0 else 1 - tail
            scores.append(Score(control, fits[0].name, metric, float(values.mean()), chance, p))
    return scores
