"""Is there a group of rows that the model fails?"""

from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.engine.diagnostics import MIXED_UP, sound_models
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.losses import model_losses
from fitproof.engine.survey import groupings
from fitproof.evaluation.checks import check
from fitproof.evaluation.detail_tables import SLICES
from fitproof.evaluation.slices.discovery import Discovery, Slice
from fitproof.evaluation.slices.sample import sides, slicing_sample
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import number, percent, quoted
from fitproof.stats.false_alarms import EVALUATE
from fitproof.stats.rows import Array, Groups

CODE = "weak-slice"


@check
def weak_slices(evaluation: Evaluation) -> Evidence:
    dataset, sample = evaluation.dataset, evaluation.once(slicing_sample)
    if sample.obstacle or not sound_models(evaluation):
        return Evidence.skipped(CODE, sample.obstacle or MIXED_UP)
    level, several = EVALUATE["slices"] / len(dataset.models), len(dataset.models) > 1
    members: dict[str, Array] = {}
    lines, findings = [], []
    for model in sample.dataset.models:
        for each in Discovery(sample, model, evaluation.primary).slices(level):
            members[str(each.rule)] = inside = each.rule.holds_in(dataset)
            lines.append(_line(evaluation, model.name, each, inside))
            if each.kind == "weak":
                findings.append(_finding(lines[-1], each.rule.columns, several))
    evidence = Evidence.checked(CODE, findings)
    if not lines:
        return evidence
    if unconfirmed := [line for line in lines if line["kind"] == "unconfirmed"]:
        doubt = "They come from too few days or units to say whether that will recur."
        evidence.sentences.append(f"{_facts(unconfirmed[0], several)} {doubt}")
    segments = {label for _, groups in groupings(dataset) for label in groups.labels}
    if new := {rule: inside for rule, inside in members.items() if rule not in segments}:
        evidence.estimates.append(_estimates(evaluation, new))
    return evidence + SLICES.of(line | {"segment": line["slice"] in segments} for line in lines)


def _line(evaluation: Evaluation, model: str, confirmed: Slice, inside: Array) -> Row:
    """A slice's figures over all the rows."""
    dataset, loss = evaluation.dataset, evaluation.once(model_losses)[model]
    elsewhere, there = sides(inside, loss.values, dataset.mass).tolist()
    share = float(np.average(inside, weights=dataset.mass))
    return {
        "model": model,
        "slice": str(confirmed.rule),
        "kind": confirmed.kind,
        "rows": int(inside.sum() if dataset.count is None else dataset.count @ inside),
        "share": share,
        "measure": loss.name,
        "loss": there,
        "elsewhere": elsewhere,
        "expected": there * confirmed.expected,
        "baseline": there * confirmed.baseline,
        "share_of_loss": there * share / (there * share + elsewhere * (1 - share)),
        "p_value": confirmed.p_value,
    }


def _facts(line: Row, several: bool) -> str:
    whose = f" of {quoted(line['model'])}" if several else ""
    return (
        f"The {line['rows']:,} rows where {line['slice']} are {percent(line['share'])} of the data "
        f"and {percent(line['share_of_loss'])} of the error{whose}: {line['measure']} is "
        f"{number(line['loss'])} there and {number(line['elsewhere'])} elsewhere."
    )


def _finding(line: Row, columns: list[str], several: bool) -> Finding:
    beaten = f" A constant does better there: {number(line['baseline'])}."
    return Finding(
        CODE,
        "warning",
        _facts(line, several) + (beaten if line["baseline"] < line["loss"] else ""),
        "Check these rows' inputs and labels. Then train on more of them, add a feature that "
        "explains them, or trust the model less there.",
        columns,
        evidence=line,
        headline=f"{quoted(line['model'])} does much worse where {line['slice']} "
        f"({percent(line['share'])} of rows). Trust it less there.",
    )


def _estimates(evaluation: Evaluation, members: dict[str, Array]) -> pl.DataFrame:
    """Slices may overlap, so their rows are stacked."""
    rows = [np.flatnonzero(inside) for inside in members.values()]
    index = np.concatenate(rows)
    groups = Groups(np.repeat(np.arange(len(rows)), [len(each) for each in rows]), tuple(members))
    bare = replace(evaluation.dataset, features=pl.DataFrame(), ids=None, segments={}, periods=None)
    request = Request([evaluation.primary], against_baselines=False)
    return estimate(bare.take(index), evaluation.design.take(index), request, groups)
