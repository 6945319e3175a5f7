"""How far predictions move when the numbers going in are slightly off."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.synthetic.padding import jittered
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.engine.means import means
from fitproof.engine.standing import in_sentence
from fitproof.explanation.intervals import gaps
from fitproof.explanation.options import MOST_FEATURES, Explaining
from fitproof.explanation.probe import Probe, response
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import number, percent, quoted
from fitproof.stats.metrics import find

CODE = "fragile-predictions"
_ROWS = 3_000
_FEWEST_VALUES = 11  # a number with fewer values may be a code
_AMPLIFIED = 8  # a plain linear model passes noise on at its own relative size


def robustness(evaluation: Evaluation, probe: Probe, ranked: list[str], scored: bool) -> Evidence:
    """`ranked` lists the features by importance, if known. Only the first few are tried alone.

    `scored` says whether there are outcomes to measure the metric on.
    """
    noise, usable = evaluation.chosen(Explaining).noise, evaluation.once(binned_features).usable
    coded = {name for name, learnt in probe.predictor.learnt.items() if learnt.levels}
    names = [
        name
        for name in ranked or probe.inputs.columns
        if name in usable and usable[name].kind == "number" and len(usable[name]) >= _FEWEST_VALUES
        if probe.inputs[name].dtype.is_numeric() and name not in coded
    ]
    if not names:
        return Evidence.skipped(CODE, "no feature is a quantity that noise could be added to")
    probe, random = probe.sample(_ROWS, MOST_FEATURES + 1), np.random.default_rng(probe.seed)
    dataset, model, metric = probe.dataset, probe.model, evaluation.primary
    noisy = {name: jittered(probe.inputs[name], noise, random) for name in names}
    names = names[:MOST_FEATURES]
    variants = [noisy, *({name: noisy[name]} for name in names)]
    said = probe.vary(variants, "Adding noise", labels=True)
    before, mass = response(model, dataset.task), dataset.mass
    moved = [np.abs(response(each, dataset.task) - before).max(1) for each in said]
    decides = bool(dataset.task.classes) and not model.ranking_only
    flipped = [np.average(m.prediction != model.prediction, weights=mass) for m in said[1:]]
    table = pl.DataFrame(
        {
            "feature": names,
            "shift": [np.average(shifts, weights=mass) for shifts in moved[1:]],
            "flipped": pl.Series(flipped if decides else [None] * len(names), dtype=pl.Float64),
        }
    ).sort("flipped", "shift", descending=True, maintain_order=True)
    rival = replace(said[0], name=f"{model.name} with noise")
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
    gap = estimates[0].row(0, named=True)
    if scored and gap["low"] is not None and gap["low"] * gap["high"] > 0:
        change = number(-gap["value"], signed=True, digits=2)
        sentence += f" and changes {in_sentence(metric)} by {change}"
    evidence = Evidence(estimates=estimates, details={"noise": table}, sentences=[f"{sentence}."])
    centre = np.average(before, 0, mass)
    usual = np.average(np.abs(before - centre).max(1), weights=mass)
    return evidence + _fragility(shift, float(usual), noise, table)


def _fragility(shift: pl.DataFrame, usual: float, noise: float, table: pl.DataFrame) -> Evidence:
    found = shift.row(0, named=True)
    if found["low"] is None:
        return Evidence.skipped(CODE, "too little data")
    if found["low"] <= _AMPLIFIED * noise * usual + 1e-12:
        return Evidence.checked(CODE)
    worst = table.sort("shift")["feature"][-1]
    finding = Finding(
        CODE,
        "warning",
        f"Noise of {percent(noise)} in the features moves predictions by {number(found['value'])} "
        f"on average, where they differ from their mean by {number(usual)}. {quoted(worst)} moves "
        "them most.",
        "The model may have learnt accidents of its training data. Regularise it, or drop one of "
        "two near-identical features.",
        columns=[worst],
        evidence={"shift": found["value"], "spread": usual},
    )
    return Evidence.checked(CODE, [finding])
