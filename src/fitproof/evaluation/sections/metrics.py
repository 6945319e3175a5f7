"""The metrics of the whole data, each beside the best baseline."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice, product

import polars as pl

from fitproof.engine.diagnostics import Diagnostics
from fitproof.evaluation.detail_tables import PRICES, VALUE
from fitproof.report import tables
from fitproof.report.document import Block, Bullets, Card, Cell, Detail, Section, Table, Text
from fitproof.report.tables import Row
from fitproof.results.estimates import pick
from fitproof.results.phrases import number, quoted
from fitproof.results.result import Result, Tone
from fitproof.stats.metrics.declaration import DIRECTED

_STANDING = {"good": "Beats", "bad": "Worse than", "neutral": "Not shown to beat"}
_PRICED = {"tp": "A correct flag (tp)", "fp": "A false alarm (fp)", "fn": "A miss (fn)"}
_PRICED |= {"tn": "A row rightly not flagged (tn)", "right": "A right label"}
_PRICED |= {"wrong": "A wrong label", "over": "Each unit too high", "under": "Each unit too low"}


class Lineup:
    """The models, baselines and metrics of a result, and their estimates over the whole data."""

    def __init__(self, result: Result) -> None:
        about = result.about
        self.kind: str | None = about.get("task")
        self.models: list[str] = about["models"]
        self.named: list[str] = [*self.models, *about.get("baselines", ())]  # all but built-in ones
        self.headline: list[str] = about.get("headline_metrics") or about["metrics"]
        self.metrics: list[str] = list(dict.fromkeys([*self.headline, *about["metrics"]]))
        self.directions: Mapping[str, str] = about.get("directions", {})
        self.one_sided: list[str] = about.get("one_sided", [])
        self.primary = next(filter(self.is_directed, self.metrics), self.metrics[0])
        self.sound = result.verdict.tone in ("good", "neutral")
        self.outcomes = about.get("class_names", about.get("classes", []))
        self.best: dict[str, str] = about.get("best_baselines", {})
        self.whole = pick(result.estimates)
        differences = pick(result.estimates, against=...)
        self.rivals = [name for name in differences["against"].unique() if name not in self.models]
        self._estimates = {
            (row["model"], row["metric"], row["against"]): row
            for row in (*self.whole.to_dicts(), *differences.to_dicts())
        }

    def get(self, model: str | None, metric: str, against: str | None = None) -> Row | None:
        return self._estimates.get((model, metric, against))

    def called(self, baseline: str) -> str:
        """A baseline's name, with the outcome's in place of "positive"."""
        if baseline == "always positive" and baseline not in self.named:
            return f"always {self.outcomes[1]}"
        return baseline

    def lead(self, model: str, metric: str) -> Row | None:
        """A model's difference from the best baseline, if that is defined."""
        lead = self.get(model, metric, self.best[metric]) if metric in self.best else None
        return lead if lead and lead["value"] is not None else None

    def is_directed(self, metric: str) -> bool:
        return self.directions.get(metric, "higher") in DIRECTED

    def is_contest(self, metric: str) -> bool:
        """Losing means nothing on recall, say, to a constant that is perfect on it."""
        known = tables.declared(metric, self.kind)
        one_sided = metric in self.one_sided or (known and known.one_sided)
        return not one_sided or self.best.get(metric) in self.named

    def standing(self, model: str, metric: str) -> Tone:
        if not self.is_contest(metric):
            return "neutral"
        return tables.tone_of(self.lead(model, metric), self.directions.get(metric))


def main_numbers(result: Result, brief: bool = True) -> Section:
    """With `brief`, the terminal shows the headline metrics alone."""
    lineup = Lineup(result)
    table = replace(_overview(lineup), brief=len(lineup.headline if brief else lineup.metrics))
    blocks: list[Block] = [*islice(_cards(result, lineup), 4), table, every_baseline(lineup)]
    intro = "Beside each value is its 95% interval: where the true value plausibly lies."
    if len(lineup.models) > 1 and lineup.best:
        intro += " Green is clearly better than the best baseline, and red clearly worse."
    return Section("Main numbers", blocks, main=True, intro=intro)


def every_baseline(lineup: Lineup) -> Detail:
    rest = lineup.whole.filter(pl.col("model").is_in(lineup.rivals))
    table = tables.crosstab(tables.in_order(rest, "metric", lineup.metrics), "metric", "model")
    fitted = "Built-in baselines are fitted to these very rows, which favours them slightly."
    return Detail("Every baseline", [table, Text(fitted, quiet=True)] if table.rows else [])


def _cards(result: Result, lineup: Lineup) -> Iterator[Card]:
    """Any money, then a single model's leading metrics or the primary one of several models.

    None is green unless the verdict is, since a model can win on some metrics and still do harm.
    """
    several = len(lineup.models) > 1

    def card(title: Cell, model: str, metric: str, estimate: Row, rival: str) -> Card:
        tone = lineup.standing(model, metric)
        figure = tables.cell(estimate, "neutral" if tone == "good" and not lineup.sound else tone)
        opening = f"{_STANDING[tone]} the baseline" if lineup.is_contest(metric) else "Baseline"
        return Card(
            f"{title.text} of {model}" if several else title.text,
            replace(figure, hint=figure.note or title.hint),
            f"{opening} ({lineup.called(lineup.best[metric])}: {rival})" if rival else None,
        )

    for row in VALUE.read(result).iter_rows(named=True):
        gain, rival = row | {"value": row["gain"]}, f"{number(row['total'] - row['gain'])} in all"
        yield card(Cell("Money over the baseline"), row["model"], "value", gain, rival)
    for model, metric in product(lineup.models, [lineup.primary] if several else lineup.headline):
        if estimate := lineup.get(model, metric):
            judged = lineup.lead(model, metric) and lineup.is_directed(metric)
            rival = tables.cell(lineup.get(lineup.best[metric], metric)).text if judged else ""
            yield card(tables.metric(metric, lineup.kind), model, metric, estimate, rival)


def _overview(lineup: Lineup) -> Table:
    """Several models are toned by how they stand. A single one has its difference shown."""
    alone = len(lineup.models) == 1 and bool(lineup.best)
    header, rows = ["Metric", *lineup.named], []
    for metric in lineup.metrics:
        row = [tables.metric(metric, lineup.kind)]
        for model in lineup.named:
            tone = "neutral" if alone else lineup.standing(model, metric)
            row.append(tables.cell(lineup.get(model, metric), tone))
        if lineup.best:
            row.append(best_baseline(lineup, metric))
        if alone:
            contested = lineup.is_directed(metric) or len(lineup.named) > 1
            lead = lineup.lead(lineup.models[0], metric) if contested else None
            row.append(tables.cell(lead, lineup.standing(lineup.models[0], metric)))
        rows.append(row)
    if lineup.best:
        header += ["Best baseline", "Difference"] if alone else ["Best baseline"]
    return Table(header, rows, optional=int(alone))


def best_baseline(lineup: Lineup, metric: str) -> Cell:
    """Its name stands where the interval would, and the interval moves to the tooltip."""
    cell = tables.cell(estimate := lineup.get(lineup.best.get(metric), metric))
    if estimate is None:
        return cell
    text, name = cell.text if cell.text.strip("0.") else "0", lineup.called(estimate["model"])
    return Cell(text, name, hint=cell.aside and f"Interval: {cell.aside}")


def money(result: Result) -> Section:
    if (value := VALUE.get(result)) is None:
        return Section("Business value")
    called = Lineup(result).called
    rows: list[list[str | Cell]] = [
        [
            row["model"],
            called(row["against"]),
            number(row["per_case"]),
            number(row["total"]),
            tables.cell(row | {"value": row["gain"]}),
        ]
        for row in value.iter_rows(named=True)
    ]
    header = ["Model", "Best baseline", "Per case", "In total", "Gain over the baseline"]
    prices = [
        f"{_PRICED.get(outcome.lower()) or ' taken for '.join(map(quoted, outcome.split('>')))} "
        f"{'earns' if earned else 'costs'} {amount:,.15g}{f' times {quoted(of)}' if of else ''}."
        for outcome, amount, of, earned in PRICES.read(result).iter_rows()
    ]
    intro = "What the predictions earn on these rows. A negative amount is a cost."
    return Section("Business value", [Table(header, rows, labels=2), Bullets(prices)], intro=intro)


def task_diagnostics(result: Result) -> type[Diagnostics]:
    """The diagnostics of a result's task, which hold its own sections."""
    return Diagnostics.for_kind(result.about["task"]) or Diagnostics
