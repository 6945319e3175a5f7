"""How an estimate stands against a value, another estimate, or the best baseline."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fitproof.data.dataset import Dataset, baseline_name
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.results.estimates import Estimate
from fitproof.results.phrases import figures, quoted, with_interval
from fitproof.stats.arrays import divide
from fitproof.stats.intervals import p_value, welch
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Groups, weighted

_BUILT_IN = {
    "random guesser": "random guessing",
    "majority class": "always naming the largest class",
    "best single class": "always naming the best-paying class",
    "constant probability": "a constant probability",
    "mean": "always predicting the mean",
    "median": "always predicting the median",
}


@dataclass(frozen=True)
class Standing:
    metric: Metric
    own: Row
    rival: Row
    gap: Row
    rival_name: str

    @property
    def outcome(self) -> Literal["better", "worse", "unclear"]:
        better: Literal["higher", "lower"] = "higher" if self.metric.advantage(1) > 0 else "lower"
        outcome = Estimate(self.gap).judge(better=better)
        return "unclear" if outcome == "no worse" else outcome

    @property
    def sentence(self) -> str:
        verb = {"better": "beats", "worse": "is worse than", "unclear": "is not shown to beat"}
        doubt = f"the difference is {with_interval(self.gap)}"
        return (
            f"{quoted(self.own['model'])} {verb[self.outcome]} {self.rival_name} on "
            f"{in_sentence(self.metric)}: {figures(self.own)[0]} against {figures(self.rival)[0]}; "
            f"{doubt if self.gap['low'] is not None else 'there is too little data to be sure'}."
        )


def standing(evaluation: Evaluation, model: str, metric: Metric) -> Standing | None:
    """The model against its toughest baseline; None where there is none to compare."""
    own, gap = evaluation.overall(model, metric.name), evaluation.toughest(model, metric)
    rival = gap and evaluation.overall(gap["against"], metric.name)
    if not (own and gap and rival) or not metric.directed:
        return None
    return Standing(metric, own, rival, gap, described(gap["against"], evaluation.dataset))


def described(name: str, dataset: Dataset) -> str:
    """A baseline in words, to follow "beats"."""
    models = {model.name for model in dataset.models + dataset.baselines}
    words = {baseline_name(plain, models): phrase for plain, phrase in _BUILT_IN.items()}
    if dataset.task.has_positive:
        called = f"calling every row {quoted(dataset.class_names[1])}"
        words[baseline_name("always positive", models)] = called
    words |= {b.name: b.about or f"the {b.name} baseline" for b in dataset.task_baselines}
    words |= {given.name: quoted(given.name) for given in dataset.baselines}
    return words.get(name, f"always predicting the {name}")


def in_sentence(metric: Metric) -> str:
    """A metric's title inside a sentence: log loss, but ROC AUC and Brier score."""
    title = metric.title
    proper = title.startswith(("Brier", "Cohen", "Poisson", "Tweedie")) or not title[1:2].islower()
    return title if proper or title == metric.name else title[0].lower() + title[1:]


def p_of(estimate: Row, null: float = 0.0) -> float:
    """The p-value of a true value of `null`; NaN where the estimate has no error."""
    if estimate["error"] is None:
        return np.nan
    return float(p_value(estimate["value"] - null, estimate["error"], estimate["dof"]))


def p_of_difference(first: Row, second: Row) -> float:
    """Welch's p-value for estimates from separate data; NaN where one has no error."""
    if first["error"] is None or second["error"] is None:
        return np.nan
    error, dof = welch([first["error"], second["error"]], [first["dof"], second["dof"]])
    return float(p_value(first["value"] - second["value"], error, dof))


def least_error(dataset: Dataset, chance: Array, groups: Groups) -> Array:
    """The standard error of each group's share of events, if each row has that `chance`.

    Where few events happened, the rows understate the error; the model's own odds do not.
    """
    variance = weighted(weighted(chance * (1 - chance), dataset.weight), dataset.mass)
    return divide(np.sqrt(groups.sum(variance).clip(min=0)), groups.sum(dataset.mass))
