"""Is each column what it seems to be?"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from fitproof.analyses.checks import check
from fitproof.analyses.columns.profile import profile
from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.features import NO_FEATURES, Feature, as_floats, bin_column, binned_features
from fitproof.data.parsing import missing
from fitproof.data.reading import Reading
from fitproof.data.roles.naming import ROW_NUMBERS, plain
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, listing, percent, quoted, some
from fitproof.stats.rows import Array

_CODES = ("constant-column", "id-column", "placeholder-values", "inconsistent-categories")
_NINES = [10.0**digits - 1 for digits in range(2, 11)]
_NUMBERS = np.array(
    [-1, *_NINES, *(-nines for nines in _NINES), -999.9, 999.9, 2**31 - 1, -(2**31)]
)
_TIMES = np.array(["0001-01-01", "1899-12-30", "1900-01-01", "1970-01-01", "9999-12-31"], "M8[us]")
_WORDS = missing.spellings(Reading(), labels=True) | {"?", "-999", "-9999"}
_MOST_LEVELS = 2000  # beyond the commonest, codes that differ by case alone are no accident


@check
def columns(evaluation: Evaluation) -> Evidence:
    dataset, features = evaluation.dataset, evaluation.once(binned_features)
    whole = {column.name: column.alias("") for column in dataset.features}
    looked_at, target = list(features.usable.values()), None
    if dataset.task.kind == "regression":
        name = dataset.columns.get("target", "target")
        whole[name] = pl.Series(dataset.target)
        looked_at += (
            [target] if (target := bin_column(whole[name][features.rows].alias(name))) else []
        )
    evidence = Evidence(details=profile(dataset, features, target))
    placeholders = [found for each in looked_at if (found := _placeholder(each, whole[each.name]))]
    if not dataset.features.width:
        own = [Evidence.skipped(code, NO_FEATURES) for code in _CODES]
        own[2] = Evidence.checked(_CODES[2], placeholders) if target else own[2]
        return sum(own, evidence)
    faults = features.left_out
    findings: tuple[Iterable[Finding], ...] = (
        _constant(
            [c for c in faults if faults[c] in ("constant", "empty") and _is_constant(whole[c])]
        ),
        _ids([c for c in faults if faults[c] == "id" and plain(c) not in ROW_NUMBERS]),
        placeholders,
        filter(None, map(_spellings, looked_at)),
    )
    return sum(map(Evidence.checked, _CODES, findings), evidence)


def _is_constant(column: pl.Series) -> bool:
    return column.null_count() == len(column) or column.eq_missing(column[:1]).all()


def _constant(names: list[str]) -> Iterator[Finding]:
    if names:
        yield Finding(
            "constant-column",
            "info",
            f"{some(names)} {'is' if len(names) == 1 else 'are'} the same in every row, or empty.",
            "If a column varied in training, check the query that made this data.",
            names,
        )


def _ids(names: list[str]) -> Iterator[Finding]:
    if names:
        yield Finding(
            "id-column",
            "info",
            f"Nearly every row has its own value of {some(names)}, as with an id or free text, so "
            "no slice is made of that.",
            "Keep ids out of the model's inputs. Name one with --id, and others with --ignore.",
            names,
        )


def _placeholder(feature: Feature, whole: pl.Series) -> Finding | None:
    marks: list[Any]
    if feature.levels is not None:
        marks = sorted(_WORDS.intersection(feature.levels.head(_MOST_LEVELS).to_list()))
        rows = int(whole.cast(pl.String).is_in(marks).sum()) if marks else 0
        shown, doubtful, rest = listing(map(quoted, marks)), True, ""
    else:
        odd = _odd_values(feature)
        marks = feature.distinct[odd].tolist() if odd.any() else []
        rows = int(np.isin(as_floats(whole), marks).sum()) if marks else 0
        shown, doubtful = listing(map(feature.show, marks)), set(marks) <= {-1, 99}
        ends = (feature.show(end, brief=True) for end in feature.distinct[~odd][[0, -1]])
        rest = f", while its other values run from {' to '.join(ends)}" if marks else ""
    if not rows:
        return None
    return Finding(
        "placeholder-values",
        "info" if doubtful else "warning",
        f"{quoted(feature.name)} holds {shown} in {counted(rows, 'row')} "
        f"({percent(rows / len(whole))}){rest}. That looks like a stand-in for a missing value.",
        "If it is one, make those cells empty, here and in the training data.",
        [feature.name],
        evidence={"values": marks, "rows": rows},
    )


def _odd_values(feature: Feature) -> Array:
    """Which distinct values are customary stand-ins, and do not fit in with the rest."""
    distinct, counts = feature.distinct, feature.counts
    customary = _TIMES.astype(float) if feature.kind == "time" else _NUMBERS
    at = np.searchsorted(distinct, customary).clip(max=len(distinct) - 1)
    at = at[distinct[at] == customary]
    odd = np.zeros(len(distinct), bool)
    if not len(at) or len(rest := np.delete(distinct, at)) < 2:
        return odd
    low, high = float(rest[0]), float(rest[-1])
    room = (high - low) * (1.2 if len(rest) >= 10 else 5)
    for index, value in zip(at, distinct[at], strict=True):
        apart = not low - room <= value <= high + room and math.isfinite(room)
        nearby = np.delete(counts[max(index - 5, 0) : index + 6], min(index, 5))
        spike = len(rest) > 30 and counts[index] >= 10 * nearby.max()
        odd[index] = (apart and value != -1) or (value < 0 and spike) or (value <= -99 and low >= 0)
    return odd


def _spellings(feature: Feature) -> Finding | None:
    if feature.levels is None:
        return None
    levels = feature.levels.head(_MOST_LEVELS)
    fold = pl.first().str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
    folded = levels.to_frame().select(fold).to_series()
    if folded.n_unique() == len(folded):
        return None
    table = pl.DataFrame({"level": levels, "folded": folded}).filter(folded.is_duplicated())
    alike = table.group_by("folded", maintain_order=True).agg("level")["level"].to_list()
    if len(alike) > 6 and not table["level"].str.contains(r"\s|\p{Ll}{4}").any():
        return None  # an alphabet of short codes
    rows = feature.counts[: len(levels)][~folded.is_first_distinct().to_numpy()].sum()
    share = float(rows / len(feature.codes))
    examples = listing((" / ".join(map(quoted, group[:3])) for group in alike), 2)
    return Finding(
        "inconsistent-categories",
        "warning",
        f"{quoted(feature.name)} has categories that differ only by case or spacing: {examples}. "
        f"Rarer spellings are {percent(share)} of rows, and a model sees them as other levels.",
        "Spell them one way, in training and in serving.",
        [feature.name],
        evidence={"spellings": alike[:20], "share": share},
    )
