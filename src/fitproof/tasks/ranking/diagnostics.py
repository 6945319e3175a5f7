"""What a ranking adds to `evaluate`, `measure`, `compare` and `check`."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from fitproof.data.dataset import Model
from fitproof.data.roles import Roles
from fitproof.engine.diagnostics import Diagnostics
from fitproof.engine.estimate import means
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.scoring import MARGIN
from fitproof.engine.standing import in_sentence, p_of
from fitproof.options import group_of, mention
from fitproof.report import charts, tables
from fitproof.report.charts import Axis
from fitproof.report.details import together
from fitproof.report.document import Block, Chart, Section, Text
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import number, percent, quoted
from fitproof.results.result import Result
from fitproof.stats.false_alarms import EVALUATE
from fitproof.stats.rows import Array
from fitproof.tasks.mix_ups import COPY_ADVICE, FEWEST_ROWS, Fault, find_faults
from fitproof.tasks.ranking.metrics import FORMULAS, PRIMARY, TOP
from fitproof.tasks.ranking.task import DEPTHS, UNANSWERED, Ranking, in_parts, queries
from fitproof.tasks.wins import ROUNDING, WINS, count_wins, wins_blocks

BY_DEPTH = DetailTable(
    "by_depth",
    {"model": pl.String, "metric": pl.String, "k": pl.Int64, "built_in": pl.Boolean}
    | dict.fromkeys(("value", "low", "high"), pl.Float64),
)
CATALOGUE = DetailTable(
    "catalogue",
    {"model": pl.String, "catalogue": pl.Int64, "recommended": pl.Int64, "share": pl.Float64},
)
# A ranking predicts only an order, so its check takes the shares of the checks that it lacks.
_RISK = sum(EVALUATE[check] for check in ("predictions", "calibration", "bias", "consistency"))


class RankingDiagnostics(Diagnostics, task=Ranking):
    def caveats(self, evaluation: Evaluation) -> Evidence:
        unanswered = Evidence.checked("unanswered-queries", _unanswered(evaluation))
        return unanswered + Evidence.checked("unjudged-lists", _unjudged(evaluation))

    def mix_ups(self, evaluation: Evaluation) -> Evidence:
        tests = {"reversed-order": _reversed, "predictions-equal-target": _ideal}
        return find_faults(evaluation, tests)

    def describe(self, evaluation: Evaluation) -> Evidence:
        dataset = evaluation.dataset
        everyone = dataset.models + dataset.baselines + dataset.task_baselines
        pairs = (pair for pair in combinations(everyone, 2) if pair[0] in dataset.models)
        wins = (_wins(evaluation, *pair) for pair in pairs)
        covered = [] if in_parts(dataset) else [m for m in everyone if "catalogue" in m.extra]
        by_depth = BY_DEPTH.of(_by_depth(evaluation, everyone))
        return by_depth + WINS.of(wins) + CATALOGUE.of(map(_coverage, covered))

    def compare(self, evaluation: Evaluation, pairs: Sequence[tuple[str, str]]) -> Evidence:
        dataset = evaluation.dataset
        named = {model.name: model for model in dataset.models + dataset.baselines}
        new, old = pairs[0]
        counts = _wins(evaluation, named[new], named[old])
        sentence = (
            f"On {in_sentence(evaluation.primary)}, {quoted(new)} wins {counts['wins']:,} of "
            f"{queries(len(dataset))} against {quoted(old)}, and loses {counts['losses']:,}."
        )
        return Evidence(sentences=[sentence])

    @classmethod
    def sections(cls, result: Result) -> list[Section]:
        wins = WINS, partial(wins_blocks, "Queries")
        blocks = together(result, (BY_DEPTH, _depth_chart), wins, (CATALOGUE, _catalogue_blocks))
        return [Section("Lists", blocks, intro="How the lists do by depth, query and item.")]

    def movement(self, new: Model, old: Model) -> Array:
        return np.abs(new.extra[PRIMARY] - old.extra[PRIMARY])

    def output_columns(self, model: Model) -> list[pl.Series]:
        lengths = pl.Series("items ranked", model.prediction.astype(int))
        return [pl.Series(PRIMARY, model.extra[PRIMARY]), lengths]


def _unanswered(evaluation: Evaluation) -> Iterator[Finding]:
    """Leaving out the hard queries flatters a model, and so does a rival that lacks some."""
    dataset = evaluation.dataset
    if count := dataset.left_out.get(UNANSWERED):
        share = count / (count + len(dataset))
        allowed = group_of(evaluation.options, Roles).drop_missing
        yield Finding(
            "unanswered-queries",
            "info" if allowed else "error" if share > MARGIN else "warning",
            f"The numbers leave out {queries(count)} that got no results in {dataset.name}. "
            f"Counted as failures, they would lower each metric by {percent(share)}.",
            f"Rank them too. If they are not meant to count, pass {mention('drop_missing')}.",
            evidence={"queries": count, "share": share},
            headline="Leaving out the queries that got no results flatters it. Rank them too.",
        )
    for model in dataset.models + dataset.baselines:
        if count := int((model.prediction == 0).sum()):
            yield Finding(
                "unanswered-queries",
                "warning",
                f"{quoted(model.name)} gives no results for {queries(count)}; each scores 0.",
                "Check that its scores are complete.",
                [model.name],
                evidence={"queries": count},
            )


def _unjudged(evaluation: Evaluation) -> Iterator[Finding]:
    """A baseline whose ids match no judgement scores 0, and so flatters any model."""
    for model in evaluation.dataset.models + evaluation.dataset.baselines:
        if 0 < model.extra["unjudged"].sum() == model.prediction.sum():
            yield Finding(
                "unjudged-lists",
                "error",
                f"No item that {quoted(model.name)} ranks has a judgement, so it scores 0.",
                "Check that its item ids are spelt as those of the judgements.",
                [model.name],
            )


def _reversed(evaluation: Evaluation, model: Model) -> Fault | None:
    """The top items would do better in a random order, beyond chance."""
    dataset = evaluation.dataset
    gain = means(dataset, evaluation.design, {"": model.extra["order"]}).row(0, named=True)
    if not (gain["value"] < 0 and p_of(gain) / 2 * len(dataset.models) < _RISK):
        return None
    problem = (
        f"puts its top {TOP} the wrong way round: even shuffled, the same items would score "
        f"{number(-gain['value'])} higher on NDCG@{TOP}."
    )
    advice = "Check the sort. A higher score ranks first, so negate a rank or distance."
    return "error", problem, advice


def _ideal(evaluation: Evaluation, model: Model) -> Fault | None:
    """Every list is perfect, among enough in which the order matters."""
    dataset = evaluation.dataset
    random, *_ = dataset.task_baselines
    contested = (dataset.target > 0) & (random.extra[PRIMARY] < 1 - ROUNDING)
    worst = np.minimum(model.extra[PRIMARY], model.extra["map"])[contested].min(initial=1)
    if contested.sum() < FEWEST_ROWS or worst < 1 - ROUNDING:
        return None
    return "error", "ranks every query perfectly, as if it saw the answers.", COPY_ADVICE


def _by_depth(evaluation: Evaluation, models: Sequence[Model]) -> pl.DataFrame:
    dataset, task = evaluation.dataset, evaluation.dataset.task
    assert isinstance(task, Ranking)
    longest = max(model.prediction.max() for model in models)
    depths = DEPTHS[: np.searchsorted(DEPTHS, longest) + 1]
    parts = [
        means(dataset, evaluation.design, {m.name: m.extra[f"{task.drawn}@{k}"] for m in models})
        .select("model", pl.col("value", "low", "high").clip(0, 1))
        .with_columns(k=k)
        for k in depths
    ]
    built_in = pl.col("model").is_in([model.name for model in dataset.task_baselines])
    return pl.concat(parts).with_columns(metric=pl.lit(task.drawn), built_in=built_in)


def _wins(evaluation: Evaluation, model: Model, rival: Model) -> dict[str, str | int]:
    metric = evaluation.primary
    lead = metric.advantage(1) * (model.extra[metric.name] - rival.extra[metric.name])
    return count_wins(model.name, rival.name, lead, evaluation.dataset.count)


def _coverage(model: Model) -> dict[str, str | float]:
    items, shown = (int(model.extra[name][0]) for name in ("catalogue", "recommended"))
    return {"model": model.name, "catalogue": items, "recommended": shown, "share": shown / items}


def _depth_chart(table: pl.DataFrame) -> Iterator[Block]:
    title, built_in = FORMULAS[table["metric"][0]].title, list(table.filter("built_in")["model"])
    spec = charts.lines(
        table.with_columns(pl.col("k").cast(pl.String)),
        Axis("k", "Depth k"),
        Axis("value", f"{title}@k"),
        series="model",
        muted=built_in[:1],  # two greys could not be told apart
        band=("low", "high"),
        points=True,
    )
    yield Chart(f"{title} by depth", spec, "Only the top k items count. Bands are 95% intervals.")


def _catalogue_blocks(table: pl.DataFrame) -> Iterator[Block]:
    if table.height:
        header = {"model": "Model", "catalogue": "Items", "recommended": f"Ever in a top {TOP}"}
        header["share"] = "Share"
        yield tables.from_frame(table, header, {"share": percent}, title="Catalogue coverage")
        yield Text("The catalogue is every item in the data.", quiet=True)
