"""Is each column what it seems to be?"""

import math
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.features.bins import Feature
from fitproof.data.features.values import as_floats
from fitproof.data.personal import public_labels
from fitproof.data.roles.naming import ROW_NUMBERS, plain
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import NO_FEATURES, binned_features
from fitproof.evaluation.checks import check
from fitproof.evaluation.outcome import binned_outcome
from fitproof.io.parsing import missing
from fitproof.io.reading import Reading
from fitproof.options import mention
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, listing, percent, quoted, some
from fitproof.stats.rows import Array

_CONSTANT, _ID = "constant-column", "id-column"
_PLACEHOLDER, _SPELLINGS = "placeholder-values", "inconsistent-categories"
_NINES = 10.0 ** np.arange(2, 11) - 1
_NUMBERS = np.array([-1, *_NINES, *-_NINES, -999.9, 999.9, 2**31 - 1, -(2**31)])
_TIMES = np.array(["0001-01-01", "1899-12-30", "1900-01-01", "1970-01-01", "9999-12-31"], "M8[us]")
_WORDS = missing.spellings(Reading(), labels=True) | {"?", "-999", "-9999"}
_MOST_LEVELS = 2000  # beyond the commonest, codes that differ by case alone are no accident
_COMMON = 0.05  # the share of rows in the misspelt categories, from which they matter to a model


@check
def column_faults(evaluation: Evaluation) -> Evidence:
    """A fault matters only in a column that some model may read, or that a first one might."""
    dataset, features = evaluation.dataset, evaluation.once(binned_features)
    models, target = dataset.models, evaluation.once(binned_outcome)
    read = [c for c in dataset.features if not models or any(m.may_read(c.name) for m in models)]
    usable = [(features.usable[c.name], c) for c in read if c.name in features.usable]
    outcome = [(target, pl.Series(dataset.target))] if target else []
    flat = [c for c in read if features.left_out.get(c.name) in ("constant", "empty")]
    ids = [c.name for c in read if features.left_out.get(c.name) == "id"]
    findings = {
        _CONSTANT: [_constants(flat)],
        _ID: [_ids(ids)] if dataset.task.has_target else [],  # or no model is trained on them
        _PLACEHOLDER: [_placeholder(*column) for column in usable + outcome],
        _SPELLINGS: [_spellings(feature) for feature, _ in usable],
    }
    evidence = Evidence()
    for code, listed in findings.items():
        if dataset.features.width or (code == _PLACEHOLDER and target):
            evidence += Evidence.checked(code, filter(None, listed))
        else:
            evidence += Evidence.skipped(code, NO_FEATURES)
    return evidence


def _constants(suspects: list[pl.Series]) -> Finding | None:
    """Those of the columns that never vary in the sample which vary in no other row either."""
    flat = [c for c in suspects if c.alias("").eq_missing(c.alias("")[:1]).all()]
    same, empty = ([c.name for c in flat if c.has_nulls() == nulls] for nulls in (False, True))
    message = " ".join(
        f"{some(these)} {'is' if len(these) == 1 else 'are'} {how} in every row."
        for these, how in ((same, "the same"), (empty, "empty"))
        if these
    )
    advice = "If it varied in training and should here, check the query that made this data."
    return Finding(_CONSTANT, "info", message, advice, same + empty) if flat else None


def _ids(columns: list[str]) -> Finding | None:
    names = [name for name in columns if plain(name) not in ROW_NUMBERS]
    message = f"Nearly every row has its own value of {some(names)}, as with an id or free text."
    advice = (
        f"Keep ids out of the model's inputs. Name one with {mention('id')}, and others with "
        f"{mention('ignore')}."
    )
    return Finding(_ID, "info", message, advice, names) if names else None


def _placeholder(feature: Feature, whole: pl.Series) -> Finding | None:
    marks: list[Any]
    if feature.levels is not None:
        marks = sorted(_WORDS.intersection(feature.levels.head(_MOST_LEVELS).to_list()))
        rows = int(whole.alias("").cast(pl.String).is_in(marks).sum()) if marks else 0
        shown, doubtful, rest = some(marks), True, ""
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
        _PLACEHOLDER,
        "info" if doubtful else "warning",
        f"{quoted(feature.name)} holds {shown} in {counted(rows, 'row')} "
        f"({percent(rows / len(whole))}){rest}. That looks like a stand-in for a missing value.",
        "If it is one, make those cells empty, here and in the training data.",
        [feature.name],
        evidence={"values": marks, "rows": rows},
        headline=f"{quoted(feature.name)} seems to use {shown} for missing values. Empty those.",
    )


def _odd_values(feature: Feature) -> Array:
    """Which distinct values are customary stand-ins, and do not fit in with the rest."""
    distinct, counts = feature.distinct, feature.counts
    customary = _TIMES.astype(float) if feature.kind == "time" else _NUMBERS
    ends = distinct[[0, -1]]  # nines with a fraction, such as 999.9, count too
    customary = np.union1d(customary, ends[np.isin(np.trunc(np.abs(ends)), _NINES[1:])])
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
        if value == -1:  # it is an ordinary value wherever there are other negative ones
            odd[index] = spike and low >= 0
        else:
            odd[index] = apart or (value < 0 and (spike or (low >= 0 and value <= -99)))
    return odd


def _spellings(feature: Feature) -> Finding | None:
    if feature.levels is None:
        return None
    levels = feature.levels.head(_MOST_LEVELS)
    fold = pl.first().str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
    folded = levels.to_frame().select(fold).to_series()
    if folded.n_unique() == len(folded):
        return None
    shares, torn = feature.counts[: len(levels)] / len(feature.codes), folded.is_duplicated()
    table = pl.DataFrame({"level": levels, "folded": folded}).filter(torn)
    alike = table.group_by("folded", maintain_order=True).agg("level")["level"].to_list()
    if len(alike) > 6 and not table["level"].str.contains(r"\s|\p{Ll}{4}").any():
        return None  # an alphabet of short codes
    share = float(shares[~folded.is_first_distinct().to_numpy()].sum())
    alike = [public_labels(group, feature.personal) for group in alike]
    examples = listing((" / ".join(map(quoted, group[:3])) for group in alike), 2)
    return Finding(
        _SPELLINGS,
        "warning" if shares[torn.to_numpy()].sum() >= _COMMON else "info",
        f"{quoted(feature.name)} has categories that differ only by case or spacing: {examples}. "
        f"Rarer spellings are {percent(share)} of rows, and a model sees them as other levels.",
        "Spell them one way, in training and in serving.",
        [feature.name],
        evidence={"spellings": alike[:20], "share": share},
        headline=f"{quoted(feature.name)} spells a category in several ways. Spell it one way.",
    )
