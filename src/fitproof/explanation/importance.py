"""How much worse the model does when a feature is shuffled."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.engine.design import choose_design
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.engine.standing import in_sentence
from fitproof.explanation.association import correlated_groups
from fitproof.explanation.intervals import as_losses, gaps
from fitproof.explanation.options import Explaining
from fitproof.explanation.probe import Probe, response
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import listing, number, percent, quoted, some
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array

DOMINANT = "dominant-feature"
_PAIRS, _MOST_REPEATS = 15_000, 30  # few rows are shuffled several times, until there are as many
_DOMINANT_SHARE, _NEARLY_PERFECT = 0.9, 0.2
_SWAY_ROWS = 300
_WIDE, _FEWEST_ROWS = 30, 2_000  # beyond so many features, fewer rows are used


def importance(evaluation: Evaluation, probe: Probe) -> Evidence:
    metric, columns = evaluation.primary, probe.inputs.columns
    groups = correlated_groups(evaluation.once(binned_features), columns)
    sets = [[column] for column in columns] + groups
    most = evaluation.chosen(Explaining).sample
    most = min(most, max(most * _WIDE // len(sets), _FEWEST_ROWS))
    found = shuffled(probe.sample(most, len(sets)), metric, sets)
    table = (
        as_losses(found, metric)
        .with_columns(
            feature=pl.Series([listing(names, most=3) for names in sets]),
            together=pl.Series([len(names) > 1 for names in sets]),
        )
        .select("feature", "together", "value", "low", "high")
        .sort("value", descending=True, nulls_last=True, maintain_order=True)
    )
    evidence = Evidence(estimates=[found], details={"importance": _with_ranks(table)})
    alone = table.filter(~pl.col("together")).drop_nulls("value")
    if groups:
        losses = as_losses(found, metric)["value"][len(columns) :]
        group = groups[losses.arg_max() or 0]
        evidence.sentences.append(f"{some(group)} move together, so judge them as one.")
    return evidence + _dominance(evaluation, alone)


def _with_ranks(table: pl.DataFrame) -> pl.DataFrame:
    """The places among single features that each one's interval leaves open."""
    low, high = table["low"].to_numpy(), table["high"].to_numpy()
    alone = ~table["together"].to_numpy()
    ahead, behind = (low[alone] > high[:, None]).sum(1), (high[alone] < low[:, None]).sum(1)
    known = pl.when(~pl.col("together") & pl.col("low").is_not_null())
    return table.with_columns(
        best_rank=known.then(pl.Series(1 + ahead)),
        worst_rank=known.then(pl.Series(alone.sum() - behind)),
    )


def by_sway(probe: Probe) -> list[str]:
    """The inputs by how far shuffling each moves the predictions, which takes no outcomes."""
    probe = probe.sample(_SWAY_ROWS, probe.inputs.width)
    given = probe.inputs[np.random.default_rng(probe.seed).permutation(len(probe.inputs))]
    said = probe.vary([{column.name: column} for column in given], "Ranking features")
    before, *after = (response(model, probe.dataset.task) for model in (probe.model, *said))
    sway = np.array([np.abs(each - before).mean() for each in after])
    return [given.columns[at] for at in np.argsort(-sway, kind="stable")]


def shuffled(probe: Probe, metric: Metric, sets: list[list[str]]) -> pl.DataFrame:
    """The model's difference from itself with each set of columns taken from other rows.

    A row adds to the variance both where it receives values and where it gives them. Each pair is
    therefore entered twice, in the blocks of both its rows, and the variance of pairs on their own,
    which that counts twice, is taken off once.
    """
    rows, random = len(probe.dataset), np.random.default_rng(probe.seed)
    repeats = min(-(-_PAIRS * _WIDE // (rows * max(len(sets), _WIDE))), _MOST_REPEATS)
    own = np.tile(np.arange(rows), repeats)
    donors = np.concatenate([_donors(rows, probe.dataset.weight, random) for _ in range(repeats)])
    pairs, given = probe.take(own), probe.inputs[donors]
    variants = [{name: given[name] for name in names} for names in sets]
    said = pairs.vary(variants, "Shuffling features", labels=metric.needs == "prediction")
    rivals = [
        replace(model, name=f"{model.name} with {listing(names, most=3)} shuffled")
        for model, names in zip(said, sets, strict=True)
    ]
    dataset = replace(pairs.dataset, features=pl.DataFrame())
    apart = choose_design(replace(dataset, unit=None, time=None), probe.seed)
    noise = gaps(dataset, replace(apart, unit="pairs"), metric, rivals)["error"]
    twice = np.tile(np.arange(len(own)), 2)
    blocks = probe.design.take(np.append(own, donors))
    blocks = replace(blocks, unit="rows") if blocks.independent else blocks
    found = gaps(dataset.take(twice), blocks, metric, [model.take(twice) for model in rivals])
    return _widened(found, noise, probe, metric)


def _donors(rows: int, weight: Array | None, random: np.random.Generator) -> Array:
    """Whose values each row receives. Rows give in proportion to their weight."""
    if weight is None:
        return random.permutation(rows)
    marks = (np.arange(rows) + random.random()) / rows * weight.sum()
    return random.permutation(np.searchsorted(weight.cumsum(), marks).clip(max=rows - 1))


def _widened(found: pl.DataFrame, noise: pl.Series, probe: Probe, metric: Metric) -> pl.DataFrame:
    """Repeats add no rows: where the real ones are too few for an interval, there is none."""
    real = gaps(probe.dataset, probe.design, metric, [replace(probe.model, name="")]).row(
        0, named=True
    )
    value, error = pl.col("value"), pl.col("error")
    spread = pl.max_horizontal(4 * error**2 - noise**2, noise**2).sqrt()
    stretch = pl.when(error > 0).then(spread / error).otherwise(1)
    ends = {end: value + (pl.col(end) - value) * stretch for end in ("low", "high")}
    found = found.with_columns(**ends, error=error * stretch, rows=pl.lit(real["rows"], pl.Int64))
    if real["low"] is not None:
        return found
    absent = dict.fromkeys(("low", "high", "error"), pl.lit(None, pl.Float64))
    return found.with_columns(**absent, method=pl.lit(None, pl.String), note=pl.lit(real["note"]))


def _dominance(evaluation: Evaluation, alone: pl.DataFrame) -> Evidence:
    metric, name = evaluation.primary, evaluation.dataset.models[0].name
    own = evaluation.overall(name, metric.name)
    if alone.height < 3 or own is None or alone["low"][0] is None:
        reason = "there are under three features" if alone.height < 3 else "too little data"
        return Evidence.skipped(DOMINANT, reason)
    top, others = alone.row(0, named=True), float(alone["value"][1:].clip(0).sum())
    if top["low"] <= 0 or top["low"] < _DOMINANT_SHARE * (top["low"] + others):
        return Evidence.checked(DOMINANT)
    shortfall = abs(metric.range[metric.direction == "higher"] - own["value"])
    perfect = shortfall < _NEARLY_PERFECT * (shortfall + top["value"])
    share = top["value"] / (top["value"] + others)
    finding = Finding(
        DOMINANT,
        "warning" if perfect else "info",
        f"{quoted(top['feature'])} holds {percent(share)} of all importance: shuffling it takes "
        f"{in_sentence(metric)} from {number(own['value'])} to "
        f"{number(own['value'] - metric.advantage(top['value']))}.",
        "Check that it is known before the outcome is, and that it will be there in production.",
        columns=[top["feature"]],
        evidence={"share": share, "importance": top["value"]},
    )
    return Evidence.checked(DOMINANT, [finding])
