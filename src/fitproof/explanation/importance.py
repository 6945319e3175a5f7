"""How much worse the model does when a feature is shuffled, or when it is trained without it."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.features.bins import Feature
from fitproof.engine.design import choose_design
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import Features, binned_features
from fitproof.engine.standing import in_sentence
from fitproof.errors import InputError
from fitproof.evaluation.training import training_data
from fitproof.explanation.probe import Probe, gaps
from fitproof.models.frames import take_cells
from fitproof.models.learners import EstimatorLearner, open_estimator
from fitproof.options import mention
from fitproof.progress import track
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import counted, listing, number, percent, quoted, some, with_interval
from fitproof.stats.arrays import divide, sample_rows
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array

DOMINANT = "dominant-feature"
_LOSS = {"value": pl.Float64, "low": pl.Float64, "high": pl.Float64}
IMPORTANCE = DetailTable(
    "importance",
    {
        "feature": pl.String,
        "together": pl.Boolean,
        **_LOSS,
        "best_rank": pl.Int64,
        "worst_rank": pl.Int64,
    },
)
REFITTED = DetailTable("refitted", {"feature": pl.String, **_LOSS})

_PAIRS, _MOST_REPEATS = 15_000, 30  # few rows are shuffled several times, until there are as many
_DOMINANT_SHARE, _NEARLY_PERFECT = 0.9, 0.2
_SHUFFLED_ROWS, _SENSITIVITY_ROWS = 5_000, 100
_FEWEST_ALONE, _ALONE_BY_WIDTH = 50, 25_000  # so all of up to 158 features go alone
_WIDE, _FEWEST_ROWS = 30, 2_000  # beyond so many features, fewer rows are used
STRONG = 0.7  # an association from which two features are judged as one
_ASSOCIATION_ROWS, _FEWEST_ASSOCIATED = 4_000, 30
_AT_ONCE = 1_024  # columns, which bounds the memory that many categories take


def importance(evaluation: Evaluation, probe: Probe, rows: int, most: int | None) -> Evidence:
    """Permutation importance of features and of correlated groups, on at most so many `rows`.

    Each variant of a row is a whole row, so the work would grow with the square of the features.
    Of very many, the `most` that move the predictions furthest go alone, and the rest together.
    """
    metric, width = evaluation.primary, probe.inputs.width
    most = most or max(_FEWEST_ALONE, _ALONE_BY_WIDTH // width)
    ranked = by_sensitivity(probe) if width > most + 1 else probe.inputs.columns
    columns, rest = (ranked[:most], ranked[most:]) if width > most + 1 else (ranked, [])
    groups = _correlated_groups(evaluation.once(binned_features), probe.inputs.columns)
    groups = [names for names in groups if not set(names).isdisjoint(columns)]
    sets = {listing(names, most=3): names for names in [*([c] for c in columns), *groups]}
    others = f"the other {counted(len(rest), 'feature')}"
    sets |= {others: rest} if rest else {}
    rows = min(rows, max(rows * _WIDE // (width + len(groups)), _FEWEST_ROWS))
    differences = _shuffled(probe.sample(rows, len(sets)), metric, sets)
    losses = _as_losses(differences, metric, list(sets))
    losses = losses.insert_column(1, pl.Series("together", [len(s) > 1 for s in sets.values()]))
    table = _with_ranks(_largest_first(losses))
    unmeasured = pl.DataFrame({"feature": rest, "together": False}, table[:, :2].schema)
    evidence = Evidence(estimates=[differences])
    evidence += IMPORTANCE.of(pl.concat([table, unmeasured], how="diagonal"))
    if rest:
        evidence.sentences.append(
            f"Only the {most} features that move the predictions most were shuffled alone and "
            f"ranked ({mention('most_features')}). Shuffling {others} together worsens "
            f"{in_sentence(metric)} by {with_interval(losses.row(-1, named=True))}."
        )
    if groups:
        group = groups[losses["value"][len(columns) :][: len(groups)].arg_max() or 0]
        evidence.sentences.append(f"{some(group)} move together, so judge them as one.")
    alone = table.filter(~pl.col("together")).drop_nulls("value")
    return evidence + _dominance(evaluation, alone, losses["value"][-1] if rest else 0)


def _as_losses(differences: pl.DataFrame, metric: Metric, features: list[str]) -> pl.DataFrame:
    """Differences turned so that more means that the rival does worse."""
    if metric.direction != "higher":
        turned = {"value": -pl.col("value"), "low": -pl.col("high"), "high": -pl.col("low")}
        differences = differences.with_columns(**turned)
    return differences.select(pl.Series("feature", features), "value", "low", "high")


def _largest_first(losses: pl.DataFrame) -> pl.DataFrame:
    return losses.sort("value", descending=True, nulls_last=True, maintain_order=True)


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


def by_sensitivity(probe: Probe) -> list[str]:
    """The inputs by how far shuffling each moves the predictions, which takes no outcomes.

    A few rows get values that a shuffle of many would move, so that a rare value is tried too.
    """
    many, few = probe.sample(_SHUFFLED_ROWS, 1).inputs, probe.sample(_SENSITIVITY_ROWS, 1)
    donors = many[np.random.default_rng(probe.seed).permutation(len(many))]
    variants, shares = [], []
    for before, after in zip(many, donors, strict=True):
        moved = np.flatnonzero(before.alias("").ne_missing(after.alias("")))
        variants.append({after.name: take_cells(after, np.resize(moved, len(few.inputs)))})
        shares.append(len(moved) / len(many))
    varied = few.vary(variants, "Ranking features")
    original, *responses = map(few.response.values, (few.model, *varied))
    sensitivity = np.multiply(shares, [np.square(each - original).mean() for each in responses])
    return np.array(many.columns)[np.argsort(-sensitivity, kind="stable")].tolist()


def _shuffled(probe: Probe, metric: Metric, sets: dict[str, list[str]]) -> pl.DataFrame:
    """The model's difference from itself with each set of columns taken from other rows.

    A row adds to the variance both where it receives values and where it gives them. Each pair is
    therefore entered twice, in the blocks of both its rows, and the variance of pairs on their own,
    which that counts twice, is taken off once.
    """
    rows, random = len(probe.dataset), np.random.default_rng(probe.seed)
    width = max(len(sets), probe.inputs.width, _WIDE)
    repeats = min(-(-_PAIRS * _WIDE // (rows * width)), _MOST_REPEATS)
    receivers = np.tile(np.arange(rows), repeats)
    donors = np.concatenate([_donors(rows, probe.dataset.weight, random) for _ in range(repeats)])
    pairs, given = probe.take(receivers), probe.inputs[donors]
    variants = [{name: given[name] for name in names} for names in sets.values()]
    varied = pairs.vary(variants, "Shuffling features", labels=metric.needs == "prediction")
    rivals = [
        replace(model, name=f"{model.name} with {label} shuffled")
        for model, label in zip(varied, sets, strict=True)
    ]
    dataset = replace(pairs.dataset, features=pl.DataFrame())
    apart = choose_design(replace(dataset, unit=None, time=None), probe.seed)
    noise = gaps(dataset, replace(apart, unit="pairs"), metric, rivals)["error"]
    twice = np.tile(np.arange(len(receivers)), 2)
    blocks = probe.design.take(np.append(receivers, donors))
    blocks = replace(blocks, unit="rows") if blocks.independent else blocks
    doubled = gaps(dataset.take(twice), blocks, metric, [model.take(twice) for model in rivals])
    return _widened(doubled, noise, probe, metric)


def _donors(rows: int, weight: Array | None, random: np.random.Generator) -> Array:
    """Whose values each row receives. Rows give in proportion to their weight."""
    if weight is None:
        return random.permutation(rows)
    marks = (np.arange(rows) + random.random()) / rows * weight.sum()
    return random.permutation(np.searchsorted(weight.cumsum(), marks).clip(max=rows - 1))


def _widened(
    differences: pl.DataFrame, noise: pl.Series, probe: Probe, metric: Metric
) -> pl.DataFrame:
    """Correct the intervals of doubled pairs, and drop them where the real rows are too few."""
    itself = replace(probe.model, name="")
    real = gaps(probe.dataset, probe.design, metric, [itself]).row(0, named=True)
    value, error = pl.col("value"), pl.col("error")
    spread = pl.max_horizontal(4 * error**2 - noise**2, noise**2).sqrt()
    stretch = pl.when(error > 0).then(spread / error).otherwise(1)
    ends = {end: value + (pl.col(end) - value) * stretch for end in ("low", "high")}
    differences = differences.with_columns(
        **ends, error=error * stretch, rows=pl.lit(real["rows"], pl.Int64)
    )
    if real["low"] is not None:
        return differences
    absent = dict.fromkeys(("low", "high", "error"), pl.lit(None, pl.Float64))
    return differences.with_columns(
        **absent, method=pl.lit(None, pl.String), note=pl.lit(real["note"])
    )


def _dominance(evaluation: Evaluation, alone: pl.DataFrame, rest: float | None) -> Evidence:
    """`rest` is the importance of any features that were not shuffled `alone`."""
    metric, name = evaluation.primary, evaluation.dataset.models[0].name
    overall = evaluation.overall(name, metric.name)
    if alone.height < 3 or overall is None or alone["low"][0] is None:
        reason = "there are under three features" if alone.height < 3 else "too little data"
        return Evidence.skipped(DOMINANT, reason)
    top, others = alone.row(0, named=True), float(alone["value"][1:].clip(0).sum())
    others += max(rest or 0, 0)
    if top["low"] <= 0 or top["low"] < _DOMINANT_SHARE * (top["low"] + others):
        return Evidence.checked(DOMINANT)
    shortfall = abs(metric.range[metric.direction == "higher"] - overall["value"])
    perfect = shortfall < _NEARLY_PERFECT * (shortfall + top["value"])
    share, feature = top["value"] / (top["value"] + others), quoted(top["feature"])
    finding = Finding(
        DOMINANT,
        "warning" if perfect else "info",
        f"The model leans on {feature} alone ({percent(share)} of all importance). With that "
        f"shuffled, {in_sentence(metric)} goes from {number(overall['value'])} to "
        f"{number(overall['value'] - metric.advantage(top['value']))}.",
        "Check that it is known before the outcome is, and that it will be there in production.",
        columns=[top["feature"]],
        evidence={"share": share, "importance": top["value"]},
        headline=f"{feature} may give the outcome away. Check that it is known in time.",
    )
    return Evidence.checked(DOMINANT, [finding])


def refitted(evaluation: Evaluation, probe: Probe, threshold: float | None) -> Evidence:
    """Train the model again with each feature held constant, which any pipeline accepts."""
    predictor, columns = probe.predictor, probe.inputs.columns
    if not hasattr(predictor.estimator, "fit"):
        raise InputError(f"--refit cannot train {quoted(predictor.name)}. Give an estimator.")
    if (training := evaluation.once(training_data)) is None:
        raise InputError("--refit needs the rows to train on. Add --train.")
    estimator = open_estimator(predictor.estimator, probe.seed, "--refit")[0]

    def without(column: str | None) -> Model:
        name = f"{predictor.name} refitted" + (f" without {column}" if column else "")
        learner = EstimatorLearner(name, estimator, predictor.columns, threshold, predictor.library)
        known, new = (
            predictor.restore(_blanked(rows.features, column, training))
            for rows in (training, probe.dataset)
        )
        return learner.fit_and_predict(training, probe.dataset, known, new)

    whole, *others = map(without, track([None, *columns], "Refitting"))
    differences = gaps(
        replace(probe.dataset, models=(whole,)), probe.design, evaluation.primary, others
    )
    table = _largest_first(_as_losses(differences, evaluation.primary, columns))
    return Evidence(estimates=[differences]) + REFITTED.of(table)


def _blanked(features: pl.DataFrame, column: str | None, training: Dataset) -> pl.DataFrame:
    if column is None:
        return features
    usual = training.features[column].drop_nulls().mode().sort().extend_constant(None, 1)
    return features.with_columns(take_cells(usual, np.zeros(len(features), int)))


def _correlated_groups(features: Features, columns: list[str]) -> list[list[str]]:
    """The sets of two or more features that strong associations link."""
    known = [features.usable[name] for name in columns if name in features.usable]
    if len(known) < 2 or len(known[0].codes) < _FEWEST_ASSOCIATED:
        return []
    group = np.arange(len(known))
    for first, second in np.argwhere(_association(known) >= STRONG):
        group[group == group[second]] = group[first]
    groups = [[known[at].name for at in np.flatnonzero(group == g)] for g in np.unique(group)]
    return [names for names in groups if len(names) > 1]


def _association(features: list[Feature]) -> Array:
    """From 0 to 1: the root of the share of one feature's variance that another accounts for.

    That is the rank correlation of two numbers, the correlation ratio of a number within
    categories, and the root of Goodman and Kruskal's tau for two categories.
    """
    rows = sample_rows(len(features[0].codes), _ASSOCIATION_ROWS)
    blocks = [_columns(feature, feature.codes[rows]) for feature in features]
    starts = np.cumsum([0, *(block.shape[1] for block in blocks)])[:-1]
    matrix = np.hstack(blocks)
    lengths = np.linalg.norm(matrix, axis=0)  # a feature's columns are at right angles
    matrix -= matrix.mean(0)
    explained = []
    for first in range(0, len(lengths), _AT_ONCE):
        part = slice(first, first + _AT_ONCE)
        along = np.square(matrix[:, part].T @ matrix / lengths[part, None].clip(1e-9))
        explained.append(np.add.reduceat(along, starts, axis=1))
    totals = np.add.reduceat(np.square(matrix).sum(0), starts)
    shares = divide(np.add.reduceat(np.vstack(explained), starts), totals)
    dof = np.maximum(np.add.reduceat(lengths > 0, starts) - 1, 1)
    shares = 1 - (1 - shares) * divide(len(matrix) - 1, len(matrix) - 1 - dof)[:, None]  # adjusted
    return np.sqrt(np.nan_to_num(np.fmax(shares, shares.T)).clip(0, 1))


def _columns(feature: Feature, codes: Array) -> Array:
    """A number as its centred rank, with missing at the middle; a category as its indicators."""
    if not feature.ordered:
        return (codes[:, None] == np.arange(len(feature))).astype(float)
    sizes = np.bincount(codes, minlength=len(feature))
    sizes[feature.named :] = 0
    ranks = np.where(sizes > 0, sizes.cumsum() - sizes / 2 - sizes.sum() / 2, 0)
    return ranks[codes, None]
