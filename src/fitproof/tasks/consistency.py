"""Do the real outcomes look like ones drawn from the model's own predictions?

Each statistic is a mean over rows, so what endless simulations would give is known exactly.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.engine.design import Design
from fitproof.engine.estimate import means
from fitproof.engine.standing import least_error
from fitproof.engine.survey import groupings
from fitproof.report.details import together
from fitproof.report.document import Block, Cell, Section, Table, Text
from fitproof.results.findings import Check, DetailTable, Evidence, Finding
from fitproof.results.phrases import counted, number, percent, quoted
from fitproof.results.result import Result
from fitproof.stats.false_alarms import EVALUATE
from fitproof.stats.intervals import p_value
from fitproof.stats.rows import Array, Groups

INCONSISTENT = "inconsistent-predictions"
_IN_TIME, _GROSS = 0.02, 5  # a few time blocks cannot reach that level, even for a gross gap
_MATTERS = 0.2  # of the rarer side of a share, or of the errors' standard deviation
_ALWAYS_MATTERS = 0.05  # as a gap between two shares
_MOST_SEGMENTS = 30
_LEANS = {1: "is too sure of itself", 0: "misjudges the outcomes", -1: "is too cautious"}
_EVIDENCE = ("slice", "statistic", "expected", "value", "low", "high")

CONSISTENCY = DetailTable(
    "consistency",
    dict.fromkeys(("model", "slice", "statistic"), pl.String)
    | dict.fromkeys(("expected", "value", "low", "high", "p_value", "gravity"), pl.Float64)
    | {"rows": pl.Int64, "lean": pl.Int64}
    | dict.fromkeys(("share", "covers", "fails"), pl.Boolean),
)


@dataclass(frozen=True, eq=False)
class Claim:
    """`expected` is each row's mean of `observed`, if the model is right."""

    statistic: str
    observed: Array
    expected: Array
    strictly: Array | None = None  # `observed` without the outcomes that tie with a bound
    share: bool = True
    safe: int = 0  # 1 if more than expected is the cautious side, and -1 if fewer is


def check_claims(
    dataset: Dataset,
    design: Design,
    claims: Mapping[str, list[Claim]],
    remedy: str,
    already_told: Sequence[str] = (),
    gross_in_time: bool = False,
) -> Evidence:
    """Test each model's claims, overall and in each segment.

    Models `already_told` of get no finding. A gap may count in a short time if `gross_in_time`.
    """
    cuts = [None, *(groups for scope, groups in groupings(dataset) if scope == "slice")]
    table = pl.concat(
        claim.with_columns(model=pl.lit(model))
        for model, groups in product(claims, cuts)
        for claim in _compared(dataset, design, claims[model], groups)
    )
    if not table["p_value"].count():
        return Evidence.skipped(INCONSISTENT, f"too few {design.describe()}")
    # The whole data and the segments each get half of the chance of a false alarm.
    whole = pl.col("slice").is_null()
    corrected = pl.col("p_value") * pl.col("p_value").count().over(whole) * min(len(cuts), 2)
    beyond_chance = pl.col("p_value") <= EVALUATE["consistency"]
    if design.dependence and gross_in_time:
        beyond_chance |= (pl.col("p_value") <= _IN_TIME) & (pl.col("gravity") >= _GROSS)
    table = table.with_columns(p_value=corrected.clip(upper_bound=1)).with_columns(
        fails=(beyond_chance & (pl.col("gravity") >= 1)).fill_null(False)
    )
    failing = table.filter("fails").sort("gravity", descending=True, maintain_order=True)
    shown = pl.concat([table.filter(whole), failing.filter(~whole).head(_MOST_SEGMENTS)])
    findings = list(_findings(failing.filter(~pl.col("model").is_in(already_told)), remedy))
    evidence = Evidence.checked(INCONSISTENT, findings)
    if failing.height and not findings:  # one cause gets one finding
        evidence.checks = [Check(INCONSISTENT, "flagged", "the miscalibrated finding says how")]
    return evidence + CONSISTENCY.of(shown)


def _compared(
    dataset: Dataset, design: Design, claims: list[Claim], groups: Groups | None
) -> Iterator[pl.DataFrame]:
    """Each claim in each group. `gravity` is the gap as a multiple of the least that matters.

    `lean` is 1 where the model is too sure of itself, and -1 where it is too cautious.
    """
    series = {}
    for at, claim in enumerate(claims):
        series[f"{at}"] = claim.observed - claim.expected
        if claim.strictly is not None and (claim.strictly != claim.observed).any():
            series[f"{at} strictly"] = claim.strictly - claim.expected
    gaps = means(dataset, design, series, groups).partition_by("model", as_dict=True)
    cut = groups or Groups.whole(len(dataset))
    present = cut.sum() > 0
    for at, claim in enumerate(claims):
        loose, expected = gaps[f"{at}",], cut.mean(claim.expected, dataset.mass)[present]
        strict = gaps.get((f"{at} strictly",), loose)
        most, least = (each["value", "error", "dof"].to_numpy().T for each in (loose, strict))
        # An outcome that ties with a bound counts on whichever side suits the claim.
        gap, error, dof = np.where(most[0] < 0, most, least.clip(min=0))
        if claim.share:
            error = np.maximum(error, least_error(dataset, claim.expected, cut)[present])
            matters = np.minimum(_MATTERS * np.minimum(expected, 1 - expected), _ALWAYS_MATTERS)
        else:
            matters = _MATTERS * np.sqrt(cut.mean(series[f"{at}"] ** 2, dataset.mass)[present])
        ends = (0, 1) if claim.share else (None, None)
        yield loose.select(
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


def _findings(failing: pl.DataFrame, remedy: str) -> Iterator[Finding]:
    """One for each model. Risks come before caution, the whole first, and then intervals."""
    order = pl.col("lean") < 0, pl.col("slice").is_not_null(), ~pl.col("covers")
    for lines in failing.sort(order, maintain_order=True).partition_by("model"):
        line = lines.row(0, named=True)
        fault, scope, others = f"{quoted(line['model'])} {_LEANS[line['lean']]}", "", ""
        if line["slice"]:
            fault, scope = f"{fault} where {line['slice']}", ", segment by segment"
            if more := lines["slice"].drop_nulls().n_unique() - 1:
                others = f" It is also off in {counted(more, 'other segment')}."
        write = percent if line["share"] else number
        seen, expected = write(line["value"]), write(line["expected"])
        seen = f"make up {seen} of rows" if line["share"] else f"is {seen}"
        yield Finding(
            INCONSISTENT,
            "info" if line["lean"] < 0 else "warning",
            f"{fault}: {line['statistic']} {seen}, not the {expected} that it expects.{others}",
            f"{remedy} on recent held-out data{scope}, before you plan on them.",
            columns=[line["model"]],
            evidence={key: line[key] for key in _EVIDENCE},
            headline=f"{fault}. {remedy}.",
        )


def consistency_section(result: Result, main: bool) -> Section:
    intro = "What outcomes drawn from the model's own predictions would show, beside the real ones."
    blocks = together(result, (CONSISTENCY, _claim_tables))
    return Section("Is the model consistent with itself?", blocks, main=main, intro=intro)


def _claim_tables(table: pl.DataFrame) -> Iterator[Block]:
    segments = table["slice"].count() > 0
    header = ["Statistic", "Segment"] if segments else ["Statistic"]
    for claims in table.partition_by("model"):
        rows: list[list[str | Cell]] = []
        for line in claims.iter_rows(named=True):
            write = "{:.1%}".format if line["share"] else number
            low, high = line["low"], line["high"]
            interval = None if low == high else f"{write(low)} to {write(high)}"
            observed = Cell(write(line["value"]), interval, "bad" if line["fails"] else "neutral")
            statistic = line["statistic"][0].upper() + line["statistic"][1:]
            labels = [statistic, line["slice"] or "all"] if segments else [statistic]
            rows.append([*labels, f"{line['rows']:,}", write(line["expected"]), observed])
        title = claims["model"][0] if table["model"].n_unique() > 1 else None
        yield Table([*header, "Rows", "Model expects", "Observed"], rows, title, labels=len(header))
    if segments:
        yield Text("Segments are listed only where they differ from the model.", quiet=True)
