"""How far predictions move when the numbers going in are slightly off."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.synthetic import jittered
from fitproof.engine.estimate import Request, estimate, means
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.engine.standing import in_sentence
from fitproof.explanation.probe import MOST_FEATURES, Probe, gaps
from fitproof.results.estimates import Estimate
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import number, percent, quoted
from fitproof.stats.metrics import find

FRAGILE = "fragile-predictions"
NOISE = DetailTable("noise", {"feature": pl.String, "shift": pl.Float64, "flipped": pl.Float64})

_ROWS = 3_000
_FEWEST_VALUES = 11  # a number with fewer values may be a code
_AMPLIFIED = 8  # a plain linear model passes noise on at its own relative size


def robustness(evaluation: Evaluation, probe: Probe, ranked: list[str], noise: float) -> Evidence:
    """Add noise to all numbers at once, and to the first of those `ranked` one at a time."""
    usable, scored = evaluation.once(binned_features).usable, probe.dataset.labelled.all()
    coded = {name for name, learnt in probe.predictor.learnt.items() if learnt.levels}
    names = [
        name
        for name in ranked or probe.inputs.columns
        if name in usable and usable[name].kind == "number" and len(usable[name]) >= _FEWEST_VALUES
        if probe.inputs[name].dtype.is_numeric() and name not in coded
    ]
    if not names:
        return Evidence.skipped(FRAGILE, "no feature is a quantity that noise could be added to")
    probe, random = probe.sample(_ROWS, MOST_FEATURES + 1), np.random.default_rng(probe.seed)
    dataset, model, metric = probe.dataset, probe.model, evaluation.primary
    noisy = {name: jittered(probe.inputs[name], noise, random) for name in names}
    names = names[:MOST_FEATURES]
    variants = [noisy, *({name: noisy[name]} for name in names)]
    varied = probe.vary(variants, "Adding noise", labels=True)
    before, mass = probe.response.values(model), dataset.mass
    moved = [np.abs(probe.response.values(each) - before).max(1) for each in varied]
    decides = probe.response.decides(model)
    flipped = [np.average(m.prediction != model.prediction, weights=mass) for m in varied[1:]]
    table = pl.DataFrame(
        {
            "feature": names,
            "shift": [np.average(shifts, weights=mass) for shifts in moved[1:]],
            "flipped": pl.Series(flipped if decides else [None] * len(names), dtype=pl.Float64),
        }
    ).sort("flipped", "shift", descending=True, maintain_order=True)
    rival = replace(varied[0], name=f"{model.name} with noise")
    shift = means(dataset, probe.design, {rival.name: moved[0]}).with_columns(
        metric=pl.lit("shift")
    )
    estimates = [gaps(dataset, probe.design, metric, [rival]), shift] if scored else [shift]
    effect = f"moves predictions by {number(shift['value'][0])} on average"
    if decides:
        against = replace(dataset, target=model.prediction, models=(rival,))
        kept = replace(find("accuracy"), name="decisions_kept")
        estimates.append(estimate(against, probe.design, Request([kept], baselines=False)))
        effect = f"flips {percent(1 - estimates[-1]['value'][0])} of decisions"
    sentence = f"Noise of {percent(noise)} of each number's spread {effect}"
    gap = Estimate(estimates[0].row(0, named=True))
    if scored and (gap.above(0) or gap.below(0)):
        change = number(-gap["value"], signed=True, digits=2)
        sentence += f" and changes {in_sentence(metric)} by {change}"
    evidence = Evidence(estimates=estimates, sentences=[f"{sentence}."]) + NOISE.of(table)
    centre = np.average(before, 0, mass)
    usual = np.average(np.abs(before - centre).max(1), weights=mass)
    return evidence + _fragility(shift, float(usual), noise, table)


def _fragility(shift: pl.DataFrame, usual: float, noise: float, table: pl.DataFrame) -> Evidence:
    mean = shift.row(0, named=True)
    if mean["low"] is None:
        return Evidence.skipped(FRAGILE, "too little data")
    if mean["low"] <= _AMPLIFIED * noise * usual + 1e-12:
        return Evidence.checked(FRAGILE)
    worst = table.sort("shift")["feature"][-1]
    finding = Finding(
        FRAGILE,
        "warning",
        f"Noise of {percent(noise)} in the features moves predictions by {number(mean['value'])} "
        f"on average, where they differ from their mean by {number(usual)}. {quoted(worst)} moves "
        "them most.",
        "The model may have learnt accidents of its training data. Regularise it, or drop one of "
        "two near-identical features.",
        columns=[worst],
        evidence={"shift": mean["value"], "spread": usual},
    )
    return Evidence.checked(FRAGILE, [finding])
