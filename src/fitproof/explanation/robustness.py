"""How far predictions move when a number is slightly off, or a text is written differently."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

import numpy as np
import polars as pl

from fitproof.data.dataset import Model
from fitproof.data.synthetic import jittered
from fitproof.engine.estimate import Request, estimate, means
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.engine.standing import in_sentence
from fitproof.explanation.probe import MOST_FEATURES, Probe, Variant, gaps
from fitproof.results.estimates import Estimate
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import number, percent, quoted
from fitproof.stats.metrics import find

FRAGILE, FRAGILE_TEXT = "fragile-predictions", "fragile-text"
_EFFECTS = dict.fromkeys(("shift", "flipped"), pl.Float64)
NOISE = DetailTable("noise", {"feature": pl.String} | _EFFECTS)
REWRITES = DetailTable(
    "rewrites", dict.fromkeys(("column", "change", "model"), pl.String) | _EFFECTS
)

_NOISY_ROWS, _REWRITTEN_ROWS = 3_000, 1_000
_FEWEST_VALUES = 11  # a number with fewer values may be a code
_AMPLIFIED = 8  # a plain linear model passes noise on at its own relative size
_FRAGILE_SHARE = 0.25  # of how far predictions lie from their mean
_ROUNDING = 1e-4  # the relative change that other batches can bring to a model of texts
_LONG_WORD = re.compile(r"[^\W\d_]{4,}")


@dataclass(frozen=True, eq=False)
class _Trials:
    """The model's predictions under some variants, and how far each moves them."""

    models: list[Model]
    shifts: pl.DataFrame  # estimates
    table: pl.DataFrame  # model, shift, low (of the shift's interval), flipped
    spread: float  # how far the predictions lie from their mean

    @classmethod
    def run(cls, probe: Probe, variants: dict[str, Variant], tolerance: float = 0) -> "_Trials":
        model, mass, before = probe.model, probe.dataset.mass, probe.response.values(probe.model)
        varied = probe.vary(list(variants.values()), "Testing robustness", labels=True)
        models, moved, flipped = [], {}, []
        for change, each in zip(variants, varied, strict=True):
            models.append(replace(each, name=f"{model.name} with {change}"))
            after = probe.response.values(each)
            changes = np.abs(after - before) * ~np.isclose(after, before, tolerance, 0)
            moved[models[-1].name] = changes.max(1)
            flipped.append(np.average(each.prediction != model.prediction, weights=mass))
        shifts = means(probe.dataset, probe.design, moved).with_columns(metric=pl.lit("shift"))
        shares = pl.Series(flipped) if probe.response.decides(model) else pl.lit(None, pl.Float64)
        table = shifts.select("model", "low", shift="value", flipped=shares)
        spread = np.average(np.abs(before - np.average(before, 0, mass)).max(1), weights=mass)
        return cls(models, shifts, table, float(spread))

    def judged(self, at: int, allowed: float, finding: Finding) -> Evidence:
        """Raise the finding if a variant's shift surely exceeds that share of the spread."""
        shift, low = self.table["shift"][at], self.table["low"][at]
        if low is None and shift:
            return Evidence.skipped(finding.code, "too little data")
        scale = f"For scale, a typical prediction is {number(self.spread)} from the average one."
        finding = replace(finding, message=f"{finding.message} {scale}")
        finding.evidence.update(shift=shift, spread=self.spread)
        is_fragile = (low or 0) > allowed * self.spread + 1e-12
        return Evidence.checked(finding.code, [finding] if is_fragile else [])


def robustness(evaluation: Evaluation, probe: Probe, ranked: list[str], noise: float) -> Evidence:
    return _rewritten(evaluation, probe) + _noisy(evaluation, probe, ranked, noise)


def _noisy(evaluation: Evaluation, probe: Probe, ranked: list[str], noise: float) -> Evidence:
    """Add noise to all numbers at once, and to the first of those `ranked` one at a time."""
    usable, metric = evaluation.once(binned_features).usable, evaluation.primary
    coded = {name for name, learnt in probe.predictor.learnt.items() if learnt.levels}
    names = [
        name
        for name in ranked or probe.inputs.columns
        if name in usable and usable[name].kind == "number" and len(usable[name]) >= _FEWEST_VALUES
        if probe.inputs[name].dtype.is_numeric() and name not in coded
    ]
    if not names:
        return Evidence.skipped(FRAGILE, "no feature is a quantity that noise could be added to")
    probe, random = probe.sample(_NOISY_ROWS, MOST_FEATURES + 1), np.random.default_rng(probe.seed)
    noisy = {name: jittered(probe.inputs[name], noise, random) for name in names}
    names = names[:MOST_FEATURES]
    alone = {f"noise in {name}": {name: noisy[name]} for name in names}
    trials = _Trials.run(probe, {"noise": noisy, **alone})
    table = trials.table[1:].select(pl.Series("feature", names), "shift", "flipped")
    table = table.sort("flipped", "shift", descending=True, maintain_order=True)

    (shift, flipped), rival = trials.table["shift", "flipped"].row(0), trials.models[0]
    estimates, effect = [trials.shifts[:1]], f"moves predictions by {number(shift)} on average"
    if flipped is not None:
        against = replace(probe.dataset, target=probe.model.prediction, models=(rival,))
        kept = replace(find("accuracy"), name="decisions_kept")
        estimates.append(estimate(against, probe.design, Request([kept], baselines=False)))
        effect = f"flips {percent(flipped)} of decisions"
    if probe.dataset.labelled.all():
        estimates.insert(0, gaps(probe.dataset, probe.design, metric, [rival]))
        gap = Estimate(estimates[0].row(0, named=True))
        if gap.above(0) or gap.below(0):
            change = number(-gap["value"], signed=True, digits=2)
            effect += f" and changes {in_sentence(metric)} by {change}"
    sentence = f"An error of {percent(noise)} of its spread in each number {effect}."
    worst = table.sort("shift")["feature"][-1]
    finding = Finding(
        FRAGILE,
        "warning",
        f"Slight errors in the inputs ({percent(noise)} of their spread) move predictions by "
        f"{number(shift)}, and {quoted(worst)} moves them most.",
        "The model may have learnt accidents of its training data. Simplify it, or drop one of "
        "two near-identical features.",
        [worst],
        headline=f"Slight errors in {quoted(worst)} throw the model off. Simplify it.",
    )
    evidence = Evidence(estimates=estimates, sentences=[sentence]) + NOISE.of(table)
    return evidence + trials.judged(0, _AMPLIFIED * noise, finding)


def _typo(text: str, random: Random) -> str:
    """Swap two neighbouring letters inside one word."""
    if not (candidates := list(_LONG_WORD.finditer(text))):
        return text
    start, end = random.choice(candidates).span()
    at = random.randrange(start + 1, end - 1)
    return text[:at] + text[at + 1] + text[at] + text[at + 2 :]


_CHANGES: dict[str, Callable[[str, Random], str]] = {
    "lower case": lambda text, _: text.lower(),
    "upper case": lambda text, _: text.upper(),
    "one typo": _typo,
    "extra spaces": lambda text, _: f" {text.replace(' ', '  ')} ",
}


def _rewritten(evaluation: Evaluation, probe: Probe) -> Evidence:
    """Run the model on each of its texts with each change. It is empty if the model reads none."""
    names = [text.name for text in probe.dataset.content.description.texts]
    columns = [name for name in names if name in probe.inputs]
    if not columns:
        return Evidence()
    pairs = [(column, change) for column in columns for change in _CHANGES]
    probe, random = probe.sample(_REWRITTEN_ROWS, len(pairs)), Random(probe.seed)
    inputs = probe.inputs.cast(dict.fromkeys(columns, pl.String))
    probe = replace(probe, dataset=replace(probe.dataset, features=inputs))
    variants: dict[str, Variant] = {}
    for column, change in pairs:
        texts = [text and _CHANGES[change](text, random) for text in inputs[column]]
        variants[f"{change} in {column}"] = {column: pl.Series(texts, dtype=pl.String)}
    trials = _Trials.run(probe, variants, _ROUNDING)
    table = pl.DataFrame(pairs, ["column", "change"], orient="row").hstack(trials.table.drop("low"))
    worst = table["shift"].arg_sort()[-1]
    column, change, _, shift, flipped = table.row(worst)
    effect = f"moves predictions by {number(shift)} on average"
    if flipped is not None:
        effect += f" and flips {percent(flipped)} of decisions"
    sentence, estimates = f"Writing {quoted(column)} with {change} {effect}.", [trials.shifts]
    if probe.dataset.labelled.all():
        estimates.append(gaps(probe.dataset, probe.design, evaluation.primary, trials.models))
    finding = Finding(
        FRAGILE_TEXT,
        "warning",
        sentence,
        "Normalise the text inside the model, or train it on such variants too.",
        [column],
        evidence={"change": change},
        headline=f"{quoted(column)} with {change} throws the model off. Train it on such texts.",
    )
    evidence = Evidence(estimates=estimates, sentences=[sentence]) + REWRITES.of(table)
    return evidence + trials.judged(worst, _FRAGILE_SHARE, finding)
