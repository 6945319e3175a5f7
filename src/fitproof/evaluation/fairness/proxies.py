"""The features that can stand in for a protected column."""

import numpy as np
import polars as pl

from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import number, quoted, some
from fitproof.stats.arrays import effective_size
from fitproof.stats.rows import Array, take
from fitproof.stats.tallies import Cells

PROXIES = DetailTable(
    "proxies", {"column": pl.String, "feature": pl.String, "association": pl.Float64}
)
PROXY = "proxy-feature"
_LISTED, _STRONG, _MOST_LISTED = 0.1, 0.5, 8  # Cohen's (1988) small and large associations


def proxies(evaluation: Evaluation) -> Evidence:
    if not (dataset := evaluation.dataset).protected:
        return Evidence()
    binned = evaluation.once(binned_features)
    features = {
        name: feature
        for name, feature in binned.usable.items()
        if name not in dataset.protected and any(model.may_read(name) for model in dataset.models)
    }
    if not features:
        return Evidence.skipped(PROXY, "there are no other features")
    mass, count = take(dataset.mass, binned.rows), take(dataset.count, binned.rows)
    rows, findings = [], []
    for column in dataset.layout.protected:
        cells = Cells(groups := dataset.segments[column].take(binned.rows))
        copies = 1 if count is None else count
        size = len(groups.codes) if mass is None else float(effective_size(mass, copies))
        strengths = {
            name: cramers_v(cells.histogram(feature.codes, len(feature), mass)[:, 0], size)
            for name, feature in features.items()
        }
        ranked = sorted(strengths, key=lambda name: -strengths[name])[:_MOST_LISTED]
        rows += [
            {"column": column, "feature": name, "association": strengths[name]}
            for name in ranked
            if strengths[name] >= _LISTED
        ]
        if strong := [name for name in ranked if strengths[name] >= _STRONG]:
            message = (
                f"{some(strong)} can stand in for {quoted(column)}: Cramér's V is up to "
                f"{number(strengths[strong[0]], digits=2)}, where 1 gives the group away."
            )
            advice = f"Leaving {quoted(column)} out does not hide it. Justify these inputs."
            findings.append(Finding(PROXY, "info", message, advice, [*strong, column]))
    return PROXIES.of(rows) + Evidence.checked(PROXY, findings)


def cramers_v(table: Array, rows: float) -> float:
    """The association in a contingency table, less what chance gives (Bergsma, 2013)."""
    shares = table[table.any(1)][:, table.any(0)] / table.sum()
    expected, sides = np.outer(shares.sum(1), shares.sum(0)), np.array(shares.shape) - 1
    chance = 1 / max(rows - 1, 1)
    excess = (np.square(shares - expected) / expected).sum() - sides.prod() * chance
    most = (sides - sides**2 * chance).min()
    return float(np.sqrt(min(excess / most, 1))) if excess > 0 and most > 0 else 0.0
