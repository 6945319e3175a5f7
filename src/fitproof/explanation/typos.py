"""How far predictions move when a text is written a little differently and means the same."""

import re
from collections.abc import Callable
from dataclasses import replace
from random import Random

import numpy as np
import polars as pl

from fitproof.engine.estimate import means
from fitproof.engine.evaluation import Evaluation
from fitproof.explanation.probe import Probe, gaps
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import number, percent, quoted
from fitproof.stats.rows import Array

FRAGILE_TEXT = "fragile-text"
REWRITES = DetailTable(
    "rewrites",
    {"column": pl.String, "change": pl.String, "model": pl.String}
    | dict.fromkeys(("shift", "flipped"), pl.Float64),
)

_ROWS = 1_000
_FRAGILE = 0.25  # of how far predictions lie from their mean
_LONG_WORD = re.compile(r"[^\W\d_]{4,}")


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


def _moved(after: Array, before: Array) -> Array:
    """Each row's largest change, without the rounding that a model's batches bring."""
    return (np.abs(after - before) * ~np.isclose(after, before, 1e-4, 0)).max(1)


def rewritten(evaluation: Evaluation, probe: Probe) -> Evidence:
    """Run the model on each of its texts with each change. It is empty if the model reads none."""
    names = [text.name for text in probe.dataset.content.description.texts]
    columns = [name for name in names if name in probe.inputs]
    if not columns:
        return Evidence()
    trials = [(column, change) for column in columns for change in _CHANGES]
    probe = probe.sample(_ROWS, len(trials))
    dataset, model, random = probe.dataset, probe.model, Random(probe.seed)
    inputs = probe.inputs.cast(dict.fromkeys(columns, pl.String))
    probe = replace(probe, dataset=replace(dataset, features=inputs))
    variants = [
        {
            column: pl.Series(
                [t and _CHANGES[change](t, random) for t in inputs[column]], dtype=pl.String
            )
        }
        for column, change in trials
    ]
    varied = probe.vary(variants, "Rewriting the texts", labels=True)
    rivals = [
        replace(rival, name=f"{model.name} with {change} in {column}")
        for rival, (column, change) in zip(varied, trials, strict=True)
    ]
    before = probe.response.values(model)
    moved = {r.name: _moved(probe.response.values(r), before) for r in rivals}
    shifts = means(dataset, probe.design, moved).with_columns(metric=pl.lit("shift"))
    flipped = [np.average(r.prediction != model.prediction, weights=dataset.mass) for r in rivals]
    table = pl.DataFrame(trials, ["column", "change"], orient="row").with_columns(
        model=pl.Series(list(moved)),
        flipped=pl.Series(flipped) if probe.response.decides(model) else pl.lit(None, pl.Float64),
    )
    table = table.join(shifts.select("model", "low", shift="value"), "model", maintain_order="left")
    worst = table.sort("shift")[-1].to_dicts()[0]
    effect = f"moves predictions by {number(worst['shift'])} on average"
    if worst["flipped"] is not None:
        effect += f" and flips {percent(worst['flipped'])} of decisions"
    sentence = f"Writing {quoted(worst['column'])} with {worst['change']} {effect}."
    estimates = [shifts]
    if dataset.labelled.all():
        estimates.append(gaps(dataset, probe.design, evaluation.primary, rivals))
    evidence = Evidence(estimates=estimates, sentences=[sentence]) + REWRITES.of(table.drop("low"))
    if worst["low"] is None and worst["shift"]:
        return evidence + Evidence.skipped(FRAGILE_TEXT, "too little data")
    centre = np.average(before, 0, dataset.mass)
    usual = float(np.average(np.abs(before - centre).max(1), weights=dataset.mass))
    finding = Finding(
        FRAGILE_TEXT,
        "warning",
        f"{sentence} Predictions differ from their mean by {number(usual)}.",
        "Normalise the text inside the model, or train it on such variants too.",
        [worst["column"]],
        evidence={"change": worst["change"], "shift": worst["shift"], "spread": usual},
    )
    is_fragile = (worst["low"] or 0) > _FRAGILE * usual + 1e-12
    return evidence + Evidence.checked(FRAGILE_TEXT, [finding] if is_fragile else [])
