"""Where forecasts fail as they look further ahead."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.design import Design
from fitproof.engine.diagnostics import sound_models
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.standing import in_sentence, p_of, standing
from fitproof.engine.survey import Subset
from fitproof.options import mention
from fitproof.results.estimates import pick
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import listing, number, percent, quoted
from fitproof.stats.false_alarms import EVALUATE
from fitproof.tasks.forecast.task import HORIZON

LEADS = DetailTable(
    "horizon_leads",
    {"model": pl.String, "against": pl.String, "metric": pl.String, HORIZON: pl.String}
    | dict.fromkeys(("value", "low", "high"), pl.Float64),
)
CLAIMS = DetailTable("claimed_coverage", {"model": pl.String, "coverage": pl.Float64})

_WORSE, _UNCOVERED = "worse-at-horizon", "undercovered-horizon"
_ALPHA = EVALUATE["horizons"]  # two checks share it, and each alarms on one side only
_LEAST_SHORTFALL = 0.05  # of coverage
_ROUNDING = 1e-6  # a model may be one of the baselines, in single precision


def against_rival(evaluation: Evaluation, model: Model) -> tuple[Dataset, Design] | None:
    """The model with its toughest built-in baseline, on the rows that both predict."""
    dataset, metric = replace(evaluation.dataset, models=(model,)), evaluation.primary
    toughest = evaluation.against_built_in().toughest(model.name, metric)
    if not (toughest and metric.directed):
        return None
    return Subset(Request([metric]), (toughest["against"],)).of(dataset, evaluation.design)


def leads(evaluation: Evaluation) -> dict[str, list[Row]]:
    """Each model's difference from that baseline by horizon. Call it through `evaluation.once`."""
    request, by_model = Request([evaluation.primary], baselines=False), {}
    for model in evaluation.dataset.models if HORIZON in evaluation.dataset.segments else ():
        if pair := against_rival(evaluation, model):
            table = estimate(*pair, request, pair[0].segments[HORIZON])
            gaps = table.drop_nulls(["against", "value"]).rename({"slice": HORIZON})
            by_model[model.name] = gaps.to_dicts()
    return by_model


def describe_horizons(evaluation: Evaluation) -> Evidence:
    by_model, evidence = evaluation.once(leads), Evidence()
    if rows := [{key: row[key] for key in LEADS.schema} for r in by_model.values() for row in r]:
        evidence = LEADS.of(rows)
    built_in = evaluation.against_built_in()
    for name, gaps in list(by_model.items())[:5]:
        overall = standing(built_in, name, evaluation.primary)
        if not overall or overall.outcome == "worse":
            continue
        tie, advantage = _ROUNDING * abs(overall.rival["value"]), evaluation.primary.advantage
        if ahead := [at for at, gap in enumerate(gaps) if advantage(gap["value"]) > tie]:
            evidence.sentences.append(_reach(evaluation, gaps, ahead[-1], overall.rival_name))
    claims = [(model.name, claimed(model)) for model in evaluation.dataset.models]
    rows = [{"model": name, "coverage": claim} for name, claim in claims if claim]
    return evidence + CLAIMS.of(rows) if rows else evidence


def _reach(evaluation: Evaluation, gaps: list[Row], last_ahead: int, rival: str) -> str:
    """How far ahead a model beats its rival."""
    name, advantage = quoted(gaps[0]["model"]), evaluation.primary.advantage
    horizons = [gap[HORIZON] for gap in gaps]

    def ahead(*labels: str) -> str:
        return _ahead(evaluation.dataset, labels, "or")

    if last_ahead < len(gaps) - 1:
        return f"From {ahead(horizons[last_ahead + 1])} on, {name} no longer beats {rival}."
    shown = [
        gap["low"] is not None and min(advantage(gap["low"]), advantage(gap["high"])) > 0
        for gap in gaps
    ]
    if all(shown):
        return f"{name} beats {rival} at every horizon, up to {ahead(horizons[-1])}."
    if not any(shown):
        return f"{name} is still ahead of {rival} at {ahead(horizons[-1])}, but that may be chance."
    if not any(shown[(clear := shown.index(False)) :]):
        return (
            f"{name} clearly beats {rival} up to {ahead(horizons[clear - 1])}; beyond that, its "
            "lead may be chance."
        )
    doubtful = [horizon for horizon, sure in zip(horizons, shown, strict=True) if not sure]
    return f"At {ahead(*doubtful)}, the lead of {name} over {rival} may be chance."


def _ahead(dataset: Dataset, horizons: Sequence[str], joiner: str = "and") -> str:
    """Some horizons in words: "11 and 12 months ahead"."""
    step = getattr(dataset.task, "step", "step")
    return f"{listing(horizons, joiner=joiner)} {step}{'' if horizons[-1] == '1' else 's'} ahead"


def worse_horizons(evaluation: Evaluation) -> Evidence:
    """Horizons at which a baseline wins, where it does not win overall."""
    if HORIZON not in evaluation.dataset.segments:
        return Evidence.skipped(_WORSE, f"there is one horizon ({mention('cutoff')})", "cutoff")
    by_model, metric = evaluation.once(leads), evaluation.primary
    tested = [gap for gaps in by_model.values() for gap in gaps if gap["error"]]
    if not tested or _made_once(evaluation.dataset):
        return Evidence.skipped(_WORSE, "there are too few cutoffs, or no baseline")
    findings = []
    for name in by_model:
        overall = standing(evaluation.against_built_in(), name, metric)
        if not overall or overall.outcome == "worse":
            continue
        margin = evaluation.options.margin_around(overall.rival["value"])
        worse = [
            gap
            for gap in tested
            if gap["model"] == name and metric.advantage(gap["value"]) < -margin
            if p_of(gap) * len(tested) < _ALPHA
        ]
        if worse:
            horizons, most = [gap[HORIZON] for gap in worse], max(abs(g["value"]) for g in worse)
            loses = f"{quoted(name)} is worse than {overall.rival_name}"
            loses += f" at {_ahead(evaluation.dataset, horizons)}"
            message = f"{loses}, by up to {number(most)} in {in_sentence(metric)}."
            headline = f"{loses}. Do not rely on it there."
            advice = "Use that simple rule there, or train the model for those horizons."
            facts = {"horizons": horizons, "against": overall.gap["against"]}
            findings.append(
                Finding(
                    _WORSE, "warning", message, advice, [name], evidence=facts, headline=headline
                )
            )
    return Evidence.checked(_WORSE, findings)


def _made_once(dataset: Dataset) -> bool:
    """With one cutoff, a hard horizon cannot be told from a shock that all series had that day."""
    rows = pl.DataFrame({"ahead": dataset.extra[HORIZON], "time": dataset.time})
    return rows.n_unique() == rows["ahead"].n_unique()


def claimed(model: Model) -> float | None:
    """The share of outcomes that the interval behind `coverage` claims to hold."""
    stated = model.predictive
    if stated is None or stated.central is None:
        return None
    return float(np.diff([stated.levels[end] for end in stated.central])[0])


def uncovered_horizons(evaluation: Evaluation) -> Evidence:
    models = [model for model in sound_models(evaluation) if claimed(model)]
    if not models or HORIZON not in evaluation.dataset.segments:
        return Evidence()
    rows = by_horizon(evaluation.estimates).filter(metric="coverage").drop_nulls("high")
    if rows.is_empty() or _made_once(evaluation.dataset):
        return Evidence.skipped(_UNCOVERED, "there are too few cutoffs")
    return Evidence.checked(_UNCOVERED, _uncovered(evaluation.dataset, models, rows))


def _uncovered(dataset: Dataset, models: list[Model], rows: pl.DataFrame) -> Iterator[Finding]:
    for model in models:
        claim = claimed(model) or 0
        short = [
            row
            for row in rows.filter(model=model.name).iter_rows(named=True)
            if max(row["high"], row["value"] + _LEAST_SHORTFALL) < claim
            if not p_of(row, claim) * rows.height >= _ALPHA
        ]
        if short:
            horizons, least = [row[HORIZON] for row in short], min(row["value"] for row in short)
            narrow = f"The {percent(claim)} range of {quoted(model.name)} is too narrow"
            narrow += f" at {_ahead(dataset, horizons)}"
            yield Finding(
                _UNCOVERED,
                "warning",
                f"{narrow}: as few as {percent(least)} of the outcomes fall inside it.",
                "Let its width grow with the horizon, as the errors do.",
                [model.name],
                evidence={"horizons": horizons, "claimed": claim, "value": least},
                headline=f"{narrow}. Widen it before you plan on it.",
            )


def by_horizon(estimates: pl.DataFrame) -> pl.DataFrame:
    """The estimates of the horizons' segments, with their bare labels in a column."""
    start = f"{HORIZON} = "
    rows = pick(estimates, slice=...).filter(pl.col("slice").str.starts_with(start))
    return rows.with_columns(pl.col("slice").str.strip_prefix(start).alias(HORIZON))
