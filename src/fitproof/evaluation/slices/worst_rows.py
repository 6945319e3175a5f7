"""How the first model's loss is spread over rows and features, and what the worst rows share."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
import polars.selectors as cs
from scipy import special

from fitproof.data.dataset import Dataset
from fitproof.data.features.values import is_opaque
from fitproof.data.roles.naming import numbered
from fitproof.data.subsets import row_numbers
from fitproof.data.task import Loss
from fitproof.engine.diagnostics import diagnostics_of
from fitproof.engine.estimate import means
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.losses import model_losses
from fitproof.evaluation.detail_tables import ALONG_FEATURES, EXAMPLES, LOSS_SHARES, TAIL
from fitproof.evaluation.outcome import has_mean
from fitproof.evaluation.slices.sample import slicing_sample
from fitproof.evaluation.slices.search import Search
from fitproof.io.export import write_table
from fitproof.options import PathOption, group_of, option
from fitproof.results.findings import Evidence
from fitproof.stats.arrays import quantiles, sample_rows
from fitproof.stats.rows import Array, take

EXPORTED = 1000
_WORST_SHARES = np.array([0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1])
_EXAMPLES_AT = {"best": 0, "25%": 0.25, "median": 0.5, "75%": 0.75, "90%": 0.9, "99%": 0.99}
_EXAMPLES_AT |= {"worst": 1}
_TAIL, _TAIL_ROWS = 0.01, 200  # the share of the rows in the far tail, unless that is fewer rows
_TRAITS, _LIFT = 3, 1.5
_CHANCE = 0.01 / 500  # a feature has up to about 500 conditions
_MOST_SHOWN = 40  # features of an example row

_FEATURES = 4
_HAS_WIDTH = pl.col("low") < pl.col("high")  # a bin without an error says nothing of its spread
_FEWEST_ROWS, _ENOUGH_ROWS = 200, 8_000


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """Looking at rows"""

    examples: int = option(
        "show this many rows from each quantile of the loss; the report then holds raw data",
        0,
        between=(0, 10),
        metavar="N",
    )
    worst_rows: PathOption = option(
        f"write the {EXPORTED:,} rows with the largest loss to a .csv or .parquet file",
        metavar="PATH",
        writes=True,
    )


def error_analysis(evaluation: Evaluation) -> Evidence:
    dataset, model = evaluation.dataset, evaluation.dataset.models[0].name
    loss = evaluation.once(model_losses)[model]
    if not loss.values.any():
        return Evidence()
    named = {"model": pl.lit(model), "measure": pl.lit(loss.name)}
    evidence = Evidence()
    if traits := list(_tail(evaluation, loss)):
        evidence += TAIL.of(pl.DataFrame(traits).with_columns(**named))
    if not loss.zero_one:  # one wrong label is as bad as another
        evidence += LOSS_SHARES.of(_concentration(loss).with_columns(**named))
    if isinstance(evaluation.options, Inspection) and (each := evaluation.options.examples):
        evidence += EXAMPLES.of(_examples(dataset, loss, each))
    return evidence


def export_worst_rows(evaluation: Evaluation) -> None:
    """Write the rows with the largest loss, worst first, if they were asked for."""
    if not (path := group_of(evaluation.options, Inspection).worst_rows):
        return
    dataset = evaluation.dataset
    loss = evaluation.once(model_losses)[dataset.models[0].name]
    index = pl.Series(loss.values).arg_sort(descending=True).head(EXPORTED).to_numpy()
    write_table(_raw(dataset, loss, index[loss.values[index] > 0], dataset.features.columns), path)


def _concentration(loss: Loss) -> pl.DataFrame:
    """For each share of the worst rows: their least loss, and their share of the total."""
    values, weight = loss.values, loss.rows.weight
    if weight is None:
        ordered, mass = np.sort(values)[::-1], np.arange(1.0, len(values) + 1)
        total = ordered.cumsum()
    else:
        order = np.argsort(values)[::-1]
        ordered, mass = values[order], weight[order].cumsum()
        total = (ordered * weight[order]).cumsum()
    wanted = _WORST_SHARES * mass[-1]
    last = np.searchsorted(mass, wanted * (1 - 1e-12))
    held = total[last] - (mass[last] - wanted) * ordered[last]
    columns = {"worst": _WORST_SHARES, "least": ordered[last], "share_of_loss": held / total[-1]}
    return pl.DataFrame(columns | {"mean": held / wanted})


def _tail(evaluation: Evaluation, loss: Loss) -> Iterator[Row]:
    """What is commoner among the worst rows: a kind of outcome, and a few conditions.

    They describe these rows, and may be those of one bad day.
    """
    sample = evaluation.once(slicing_sample)
    values, rows = loss.values[sample.rows], loss.rows.take(sample.rows)
    share = min(max(_TAIL, _TAIL_ROWS / len(values)), 0.1)
    worst = (values >= quantiles(values, 1 - share, rows.weight)) & (values > 0)
    if len(values) < _TAIL_ROWS or not 0 < worst.mean() < 0.5:
        return

    def line(trait: str, holds: Array) -> Row:
        tail, overall = (np.average(each, weights=rows.weight) for each in (worst, holds))
        in_tail = np.average(holds[worst], weights=take(rows.weight, worst))
        return {"tail": tail, "trait": trait, "in_tail": in_tail, "overall": overall}

    if trait := diagnostics_of(sample.dataset).worst_trait(rows, worst):
        yield line(*trait)
    if not sample.scales:
        return
    weight = None if rows.weight is None else rows.weight / rows.weight.mean()
    search = Search(sample.scales, np.arange(len(rows)), weight)
    shown: dict[str, Row] = {}
    for rule in search.propose(worst * 1.0, _TRAITS, pairs=False):
        shares = line(str(rule), rule.sampled)
        p = special.bdtrc(rule.sampled[worst].sum() - 1, worst.sum(), rule.sampled.mean())
        if p * len(sample.scales) <= _CHANCE and shares["in_tail"] >= _LIFT * shares["overall"]:
            shown.setdefault(rule.columns[0], shares)
    yield from shown.values()


def _examples(dataset: Dataset, loss: Loss, each: int) -> pl.DataFrame:
    """The rows nearest to each quantile of the loss, worst first."""
    order = np.argsort(loss.values, kind="stable")
    mass = np.ones(len(order)) if dataset.mass is None else dataset.mass[order]
    centres = np.searchsorted(mass.cumsum() / mass.sum(), list(_EXAMPLES_AT.values()))
    each = min(each, len(order))
    starts = (centres - each // 2).clip(0, len(order) - each)
    index = order[(starts[:, None] + np.arange(each)).ravel()]
    labels = pl.Series("quantile", np.repeat(list(_EXAMPLES_AT), each))
    inputs = list(filter(dataset.models[0].may_read, dataset.features.columns))
    features = [*inputs[:_MOST_SHOWN], dataset.columns.get("unit", "")]
    raw = _raw(dataset, loss, index, features, labels)
    return raw.cast({~cs.numeric(): pl.String}).reverse()


def _raw(
    dataset: Dataset, loss: Loss, index: Array, features: list[str], *leading: pl.Series
) -> pl.DataFrame:
    """What marks some rows, their outcomes, predictions and losses, and then their features."""
    diagnostics = diagnostics_of(dataset)
    columns = [*leading, pl.Series("row", row_numbers(dataset, index))]
    ids = None if dataset.ids is None else dataset.ids[index]
    known = ids, _times(dataset, index), diagnostics.outcome_column(dataset, index)
    columns += [column for column in known if column is not None]
    columns += diagnostics.output_columns(dataset.models[0].take(index))
    columns = [c.cast(pl.String) if c.dtype == pl.Enum else c for c in columns]
    texts = dataset.content.take(index).texts
    flat = [c for c in dataset.features if not (is_opaque(c) or c.name in texts)]
    columns += [pl.Series("loss", loss.values[index]), *texts]
    columns += [column[index] for column in flat if column.name in features]
    named: dict[str, pl.Series] = {}
    for column in columns:  # a later one gives way where two have the same name
        named[next(name for name in numbered(column.name) if name not in named)] = column
    return pl.DataFrame(named)


def _times(dataset: Dataset, index: Array) -> pl.Series | None:
    if dataset.time is None or (name := dataset.columns.get("time", "time")) in dataset.features:
        return None
    times = pl.Series(name, dataset.time[index])
    if times.dtype.is_numeric():
        return times
    local = times.dt.convert_time_zone(dataset.zone).dt.strftime("%F %T")
    return local.str.strip_suffix(" 00:00:00")


def along_features(evaluation: Evaluation) -> Evidence:
    """The loss and the bias along the features by which they, or the predictions, differ most."""
    sample = evaluation.once(slicing_sample)
    dataset, model = sample.dataset, sample.dataset.models[0]
    if not sample.scales or len(dataset) < _FEWEST_ROWS:
        return Evidence()
    loss = evaluation.once(model_losses)[model.name]
    series = {loss.name: loss.values[sample.rows]}
    predicted = diagnostics_of(dataset).predicted_value(loss.rows.take(sample.rows))
    signals = [] if predicted is None else [predicted]
    if predicted is not None and has_mean(dataset):
        series["bias"] = np.subtract(predicted, dataset.target, dtype=float)
    elif predicted is not None and dataset.outcome is not None:
        signals = [predicted == np.bincount(predicted).argmax()]
    few = sample_rows(len(dataset), _ENOUGH_ROWS)
    signals = [signal[few] for signal in (*signals, *series.values())]
    signals = [(signal - signal.mean()) / (signal.std() or 1) for signal in signals]
    ranked = sorted(sample.scales, key=lambda scale: -scale.explains(signals, few))
    table = pl.concat(
        means(dataset, sample.design, series, feature.coarse()).with_columns(
            model=pl.lit(model.name), feature=pl.lit(feature.name), bin="slice", measure="model"
        )
        for feature in (scale.feature for scale in ranked[:_FEATURES])
    )
    ends = pl.when(_HAS_WIDTH).then(pl.col("low", "high"))
    possible = ends.clip(0, 1 if loss.zero_one else None)
    table = table.with_columns(pl.when(measure=loss.name).then(possible).otherwise(ends))
    return ALONG_FEATURES.of(table.select(*ALONG_FEATURES.schema))
