"""A change in a column, with its finding code and a sentence in the column's own units."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
import polars as pl

from fitproof.data.features.values import show
from fitproof.data.personal import describes_people, masked, public_label
from fitproof.drift.columns import FIRST, HIGH, LOW, MISSING, RARE, UNREADABLE, WIDTH, Column, Role
from fitproof.drift.detection import Kind, Test
from fitproof.drift.histograms import Histogram, coarse_bins, mean_and_sd
from fitproof.results.phrases import number, percent, quoted, some
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array

_UPSTREAM = "Check the step that produces this column."
ADVICE: dict[Role, dict[str, str]] = {
    "feature": {
        "missing-column": "Restore the column. Until then, estimates do without the features.",
        "changed-type": f"{_UPSTREAM} The model may misread these values.",
        "missing-values": f"{_UPSTREAM} See how the model treats an empty cell.",
        "out-of-range": "Check the units, unless a season explains it. Train on such rows too.",
        "new-category": "Check the spelling, and how the model treats a value it has never seen.",
        "vanished-category": "Check whether those rows were renamed, or are no longer sent.",
        "drift": "If the change is real and lasts, label some recent rows and consider retraining.",
    },
    "prediction": {
        "anomalous-predictions": "Check that the same model is served, with the same inputs.",
        "prediction-drift": "Look at the alerts on inputs. With none, check the model's version.",
    },
    "target": {
        "target-drift": "Check how outcomes are recorded. If the change is real, recalibrate."
    },
}
BROKEN = ("missing-column", "changed-type")  # the column cannot be read at all
FAULTS = {"absent": "missing-column", "type": "changed-type", "missing": "missing-values"}


@dataclass(frozen=True, eq=False)
class Change:
    """One kind of change, from a column's `usual` histogram to the one that is `seen`."""

    column: Column
    kind: Kind
    test: Test  # of one period
    usual: Histogram
    seen: Histogram
    reference: str = "the reference"  # what the usual data is called

    @property
    def flagged(self) -> bool:
        return bool(self.test.flagged)

    @property
    def size(self) -> float:
        return abs(float(self.test.size))

    @property
    def code(self) -> str:
        """That of the finding."""
        column, kind, place = self.column, self.kind, self.test.bins
        if column.role == "target":
            return "target-drift"
        if column.role == "prediction":
            odd = kind in ("unseen", "pile") or self.seen.shares.max() > 0.99
            return "anomalous-predictions" if odd else "prediction-drift"
        if kind == "unseen":
            return "new-category" if column.edges is None else "out-of-range"
        named = kind == "share" and column.edges is None and place != RARE
        if named and not self.seen.counts[place]:
            return "vanished-category"
        return FAULTS.get(kind, "drift")

    @property
    def sentence(self) -> str:
        """Without a capital or a full stop."""
        column, usual, seen, reference = self.column, self.usual, self.seen, self.reference
        name, place = column.subject, int(self.test.bins)

        def share(histogram: Histogram, code: int) -> str:
            return percent(histogram.counts[code] / max(histogram.counts.sum(), 1e-300))

        match self.kind:
            case "absent":
                return f"the column {name} is missing"
            case "type" if seen.as_text:
                return f"{name} is stored as text; in {reference} it held numbers"
            case "type":
                held = "numbers" if column.edges is not None else "values of another type"
                return (
                    f"{name} holds values such as {_new_values(column, seen.examples)} in "
                    f"{share(seen, UNREADABLE)} of rows; in {reference} it held {held}"
                )
            case "missing":
                now, then = share(seen, MISSING), share(usual, MISSING)
                return f"{name} is empty in {now} of rows, against {then} in {reference}"
            case "unseen":
                return f"{name} {_unseen(column, seen, reference)}"
            case "pile" if seen.repeats:
                value = next(iter(seen.repeats))
                if column.edges is None:
                    value = _new_values(column, [value])
                else:
                    value = _brief(column, float(value))[0]
                piled = percent(min(seen.pile / seen.counts.sum(), 1))
                return f"{name} is {value} in {piled} of rows, far more often than in {reference}"
            case "pile":
                return f"{name} repeats no value"
            case "level" | "spread":
                return f"{name} {_moved(column, self.kind, usual, seen)} in {reference}"
        bins = [RARE, LOW] if place == RARE and column.edges is None else [place]
        now, then = (percent(histogram.shares[bins].sum()) for histogram in (seen, usual))
        return f"{name} is {_bin(column, place)} in {now} of rows, against {then} in {reference}"


def _brief(column: Column, *values: float) -> list[str]:
    """With no more digits than it takes to tell them apart."""
    if column.personal:
        return [masked(value) for value in values]
    for digits in range(3, 16):
        rounded = [v if v % 1 == 0 else float(f"{v:.{digits}g}") for v in map(float, values)]
        if len(set(rounded)) == len(set(values)):
            break
    return [show(value) for value in rounded]


def _new_values(column: Column, values: Collection[str]) -> str:
    """They may be personal although the reference's were not, as when columns get mixed up."""
    personal = column.personal or describes_people(pl.Series(list(values), dtype=pl.String))
    return some(dict.fromkeys(public_label(value, personal) for value in list(values)[:3]), "or")


def _unseen(column: Column, seen: Histogram, reference: str) -> str:
    shares = seen.shares
    if column.edges is None:
        examples = _new_values(column, seen.examples)
        return f"has new values, such as {examples}, in {percent(shares[LOW])} of rows"
    sides = []
    for side, (word, code) in zip((0, -1), (("below", LOW), ("above", HIGH)), strict=True):
        if shares[code] >= max(shares[LOW], shares[HIGH]) / 4:
            edge, extreme = _brief(column, column.edges[side], seen.extremes[side])
            sides.append(f"{word} {edge} in {percent(shares[code])} of rows (as far as {extreme})")
    return f"is {' and '.join(sides)}; {reference} has none"


def _moved(column: Column, kind: Kind, usual: Histogram, seen: Histogram) -> str:
    values = np.array([mean_and_sd(column, side)[kind != "level"] or 0 for side in (usual, seen)])
    ratio = np.abs(values).max() / max(abs(values[1] - values[0]), 1e-300)
    digits = int(np.clip(np.log10(max(ratio, 1)) + 2, 3, 10))  # enough to show the difference
    write = masked if column.personal else partial(number, digits=digits)
    then, now = (write(float(value)) for value in values)
    if kind == "level":
        higher = (usual.shares.cumsum() - usual.shares / 2) @ seen.shares > 0.5
        return f"runs {'higher' if higher else 'lower'}: it averages {now}, against {then}"
    more = "more" if values[1] > values[0] else "less"
    return f"varies {more}: its standard deviation is {now}, against {then}"


def _bin(column: Column, place: int) -> str:
    if column.edges is None:
        return "a rare or new value" if place == RARE else quoted(column.label(place - FIRST))
    single = column.edges[place - FIRST] == column.edges[place - FIRST + 1]
    return ("" if single else "from ") + _range(column, column.edges, place, place)


def _range(column: Column, edges: Array, first: int, last: int) -> str:
    """The numbers in the bins from `first` to `last`."""
    low, high = edges[[first - FIRST, last - FIRST + 1]]
    start, end = _brief(column, low, high)
    return start if low == high else f"{start} to {'' if high == edges[-1] else 'under '}{end}"


def in_ranges(column: Column, usual: Histogram, seen: list[Histogram]) -> tuple[list[str], Array]:
    """A few ranges or categories by their public names, and each histogram's shares of them."""
    places = coarse_bins(usual, column.edges is not None)
    if column.edges is None:
        named = range(FIRST, min(FIRST + len(column.categories), places.max()))
        bins = {column.label(at - FIRST): [at] for at in named}
        bins |= {"(other values)": list(range(named.stop, WIDTH)), "(new values)": [LOW]}
    else:
        least, most = _brief(column, *column.edges[[0, -1]])
        bins = {f"below {least}": [LOW]}
        for _, run in groupby(range(FIRST, FIRST + len(column.edges) - 1), places.__getitem__):
            decile = list(run)  # withheld digits may give two of them one name
            bins.setdefault(_range(column, column.edges, decile[0], decile[-1]), []).extend(decile)
        bins[f"above {most}"] = [HIGH]
    bins["(unreadable)"] = [UNREADABLE]
    bins["(empty)"] = [] if column.role == "target" else [MISSING]  # that is a late label
    fine = np.array([each.counts for each in (usual, *seen)])
    counts = {name: fine[:, at].sum(1) for name, at in bins.items() if fine[:, at].any()}
    table = np.column_stack(list(counts.values()))
    return list(counts), np.nan_to_num(divide(table, table.sum(1, keepdims=True)))
