"""Do the real outcomes look like ones drawn from the model's own predictions?"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.engine.design import Design
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.means import means
from fitproof.engine.significance import least_error
from fitproof.engine.survey import groupings
from fitproof.evaluation.checks import check
from fitproof.evaluation.checks.calibration import calibration
from fitproof.evaluation.checks.claims import Claim, claims
from fitproof.evaluation.slices.sample import slicing_sample
from fitproof.results.findings import Check, Evidence, Finding
from fitproof.results.phrases import counted, number, percent, quoted
from fitproof.stats.intervals import p_value
from fitproof.stats.rows import Array, Groups

CODE = "inconsistent-predictions"
_SIGNIFICANCE = 0.004
_IN_TIME, _GROSS = 0.02, 5  # a few time blocks cannot reach that level, even for a gross gap
_MATTERS = 0.2  # of the rarer side of a share, or of the errors' standard deviation
_ALWAYS_MATTERS = 0.05  # as a gap between two shares
_MOST_SEGMENTS = 30
_LEANS = {1: "is too sure of itself", 0: "misjudges the outcomes", -1: "is too cautious"}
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
    told = [name for found in evaluation.once(calibration).findings for name in found.columns]
    findings = list(_findings(failing.filter(~pl.col("model").is_in(told)), dataset))
    evidence = Evidence.checked(CODE, findings)
    if failing.height and not findings:  # one cause gets one finding
        evidence = Evidence(checks=[Check(CODE, "flagged", "the miscalibrated finding says how")])
    return evidence + Evidence(details={"consistency": shown})


def _compared(
    dataset: Dataset, design: Design, stated: list[Claim], groups: Groups | None
) -> pl.DataFrame:
    """Each claim in each group. `gravity` is the gap as a multiple of the least that matters.

    `lean` is 1 where the model is too sure of itself, and -1 where it is too cautious.
    """
    series = {}
    for at, claim in enumerate(stated):
        series[f"{at}"] = claim.observed - claim.expected
        if claim.strictly is not None and (claim.strictly != claim.observed).any():
            series[f"{at} strictly"] = claim.strictly - claim.expected
    gaps = means(dataset, design, series, groups).partition_by("model", as_dict=True)
    cut = groups or Groups.whole(len(dataset))
    present = cut.sum() > 0

    def mean(values: Array) -> Array:
        return cut.mean(values, dataset.mass)[present]

    tables = []
    for at, claim in enumerate(stated):
        loose, expected = gaps[f"{at}",], mean(claim.expected)
        numbers = ("value", "error", "dof")
        most, least = (
            own.select(numbers).to_numpy().T
            for own in (loose, gaps.get((f"{at} strictly",), loose))
        )
        # An outcome that ties with a bound counts on whichever side suits the claim.
        gap, error, dof = np.where(most[0] < 0, most, least)
        gap = np.where(most[0] < 0, gap, gap.clip(min=0))
        if claim.share:
            error = np.maximum(error, least_error(dataset, claim.expected, cut)[present])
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
                p_value=pl.Series(p_value(gap, error, dof), nan_to_null=True),
                gravity=np.abs(gap) / matters.clip(min=1e-12),
                lean=-claim.safe * np.where(gap > 0, 1, -1),
                covers=claim.safe > 0,
            )
        )
    return pl.concat(tables)


def _findings(failing: pl.DataFrame, dataset: Dataset) -> Iterator[Finding]:
    """One for each model. Risks come before caution, the whole first, and then intervals."""
    order = pl.col("lean") < 0, pl.col("slice").is_not_null(), ~pl.col("covers")
    ranked = failing.sort(order, maintain_order=True)
    for (model,), own in ranked.group_by("model", maintain_order=True):
        line = own.row(0, named=True)
        remedy = "Recalibrate its probabilities" if dataset.task.classes else "Refit its ranges"
        scope = ", segment by segment" * bool(line["slice"])
        yield Finding(
            CODE,
            "info" if line["lean"] < 0 else "warning",
            _message(line, own["slice"].drop_nulls().n_unique()),
            f"{remedy} on recent held-out data{scope}, before you plan on them.",
            columns=[str(model)],
            evidence={key: line[key] for key in _EVIDENCE},
        )


def _message(line: Row, segments: int) -> str:
    where = f" where {line['slice']}" if line["slice"] else ""
    write = percent if line["share"] else number
    seen, expected = write(line["value"]), write(line["expected"])
    seen = f"make up {seen} of rows" if line["share"] else f"is {seen}"
    more = segments - 1 if line["slice"] else 0
    others = f" It is also off in {counted(more, 'other segment')}." * bool(more)
    return (
        f"{quoted(line['model'])} {_LEANS[line['lean']]}{where}: {line['statistic']} {seen}, "
        f"not the {expected} that it expects.{others}"
    )
