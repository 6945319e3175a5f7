"""Do the real outcomes look like ones drawn from the model's own predictions?"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fitproof.analyses.checks import check
from fitproof.analyses.checks.calibration import calibration
from fitproof.analyses.distributions.claims import Claim, claims
from fitproof.analyses.evaluation import Evaluation, Row
from fitproof.analyses.slices.sample import slicing_sample
from fitproof.data.dataset import Dataset
from fitproof.engine.design import Design
from fitproof.engine.means import means
from fitproof.engine.survey import groupings
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, number, percent, quoted
from fitproof.stats.intervals import p_value
from fitproof.stats.rows import Array, Groups, weighted

CODE = "inconsistent-predictions"
_SIGNIFICANCE = 0.004
_IN_TIME, _GROSS = 0.02, 5  # a few time blocks cannot reach that level, even for a gross gap
_MATTERS = 0.2  # of the rarer side of a share, or of the errors' standard deviation
_ALWAYS_MATTERS = 0.05  # as a gap between two shares
_MOST_SEGMENTS = 30
_EVIDENCE = ("slice", "statistic", "expected", "value", "low", "high")


@check
def consistency(evaluation: Evaluation) -> Evidence:
    dataset, design = evaluation.dataset, evaluation.design
    if dataset.task.kind != "regression":
        sample = evaluation.once(slicing_sample)
        dataset, design = sample.dataset, sample.design
    cuts = [None, *(groups for scope, groups in groupings(dataset) if scope == "slice")]
    tables = [
        _compared(dataset, design, stated, groups).with_columns(model=pl.lit(model.name))
        for model in dataset.models
        if (stated := claims(dataset, model))
        for groups in cuts
    ]
    if not tables:
        regression = dataset.task.kind == "regression"
        lacking = "--interval, --quantiles or --samples" if regression else "probabilities"
        return Evidence.skipped(CODE, f"there are no {lacking}")
    table = pl.concat(tables)
    if not table["p_value"].count():
        return Evidence.skipped(CODE, f"too few {design.describe()}")
    # The whole data and the segments each get half of the chance of a false alarm.
    whole = pl.col("slice").is_null()
    corrected = pl.col("p_value") * pl.col("p_value").count().over(whole) * min(len(cuts), 2)
    beyond_chance = pl.col("p_value") <= _SIGNIFICANCE
    if design.dependence and dataset.task.kind == "regression":
        beyond_chance |= (pl.col("p_value") <= _IN_TIME) & (pl.col("gravity") >= _GROSS)
    table = table.with_columns(p_value=corrected.clip(upper_bound=1)).with_columns(
        fails=(beyond_chance & (pl.col("gravity") >= 1)).fill_null(False)
    )
    failing = table.filter("fails").sort("gravity", descending=True, maintain_order=True)
    shown = pl.concat([table.filter(whole), failing.filter(~whole).head(_MOST_SEGMENTS)])
    findings = _findings(evaluation, failing)
    return Evidence.checked(CODE, findings) + Evidence(details={"consistency": shown})


def _compared(
    dataset: Dataset, design: Design, stated: list[Claim], groups: Groups | None
) -> pl.DataFrame:
    """Each claim in each group. `gravity` is the gap as a multiple of the least that matters."""
    series = {}
    for at, claim in enumerate(stated):
        series[f"{at}"] = claim.observed - claim.expected
        if claim.strictly is not None and (claim.strictly != claim.observed).any():
            series[f"{at} strictly"] = claim.strictly - claim.expected
    gaps = means(dataset, design, series, groups).partition_by("model", as_dict=True)
    cut = groups or Groups.whole(len(dataset))
    present, mass = cut.sum() > 0, cut.sum(dataset.mass)

    def mean(values: Array) -> Array:
        return cut.sum(weighted(values, dataset.mass))[present] / mass[present]

    tables = []
    for at, claim in enumerate(stated):
        loose, expected = gaps[f"{at}",], mean(claim.expected)
        numbers = ("value", "error", "freedom")
        most, least = (
            own.select(numbers).to_numpy().T
            for own in (loose, gaps.get((f"{at} strictly",), loose))
        )
        # An outcome that ties with a bound counts on whichever side suits the claim.
        gap, error, freedom = np.where(most[0] < 0, most, least)
        gap = np.where(most[0] < 0, gap, gap.clip(min=0))
        if claim.share:
            # Where few events happened, the rows understate the error; the model's own odds do not.
            variance = mean(weighted(claim.expected * (1 - claim.expected), dataset.weight))
            error = np.maximum(error, np.sqrt(variance.clip(min=0) / mass[present]))
            matters = np.minimum(_MATTERS * np.minimum(expected, 1 - expected), _ALWAYS_MATTERS)
        else:
            matters = _MATTERS * np.sqrt(mean(series[f"{at}"] ** 2))
        ends = (0, 1) if claim.share else (None, None)
        tables.append(
            loose.select(
                "slice",
                "rows",
                statistic=pl.lit(claim.statistic),
                share=claim.share,
                expected=expected,
                **{end: (loose[end] + expected).clip(*ends) for end in ("value", "low", "high")},
                p_value=pl.Series(p_value(gap, error, freedom), nan_to_null=True),
                gravity=np.abs(gap) / matters.clip(min=1e-12),
                cautious=(gap > 0) & claim.covers,
                covers=claim.covers,
            )
        )
    return pl.concat(tables)


def _findings(evaluation: Evaluation, failing: pl.DataFrame) -> Iterator[Finding]:
    """One for each model: about the whole if that fails, and about an interval if one does."""
    ranked = failing.sort(
        pl.col("slice").is_not_null(), ~pl.col("covers"), "cautious", maintain_order=True
    )
    for (model,), own in ranked.group_by("model", maintain_order=True):
        line = own.row(0, named=True)
        told = any(model in found.columns for found in evaluation.once(calibration).findings)
        wide = line["cautious"] and not own.filter("covers", ~pl.col("cautious")).height
        yield Finding(
            CODE,
            "info" if told or wide else "warning",
            _message(line, own["slice"].drop_nulls().n_unique()),
            _advice(line, evaluation.dataset.task.kind == "regression"),
            columns=[str(model)],
            evidence={key: line[key] for key in _EVIDENCE},
        )


def _message(line: Row, segments: int) -> str:
    name, where = quoted(line["model"]), f" where {line['slice']}" if line["slice"] else ""
    write = percent if line["share"] else number
    expected, seen = write(line["expected"]), write(line["value"])
    more = segments - 1 if line["slice"] else 0
    claim = (
        f"{expected} of rows{where} would have {line['statistic']}; {seen} do"
        if line["share"]
        else f"{line['statistic']}{where} would be {expected}; it is {seen}"
    )
    others = f" It is also off in {counted(more, 'other segment')}." * bool(more)
    return f"If {name} were right about its own uncertainty, {claim}.{others}"


def _advice(line: Row, regression: bool) -> str:
    scope = ", segment by segment" * bool(line["slice"])
    if not regression:
        return f"Recalibrate on recent data{scope}, before you plan on these probabilities."
    if line["cautious"]:
        return f"The intervals are wider than they need be. Refit them on held-out data{scope}."
    return f"Do not plan on these ranges. Refit them on recent held-out data{scope}."
