"""All of a data set's features in bins, and which of them are of no use."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from fitproof.data.content import words
from fitproof.data.content.content import Content
from fitproof.data.dataset import Dataset
from fitproof.data.features.bins import BINS, Feature, bin_column
from fitproof.data.features.values import is_opaque
from fitproof.data.personal import is_personal
from fitproof.data.subsets import rows_of, sample_units
from fitproof.engine.evaluation import Evaluation
from fitproof.stats.arrays import is_whole
from fitproof.stats.rows import Array

Unusable: TypeAlias = Literal["empty", "constant", "id", "nested", "content"]

NO_FEATURES = "there are no features"
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 60_000, 20_000, 3_000_000
_MOST_WORDS, _MOST_PHRASES = 1_000, 300


@dataclass(frozen=True, eq=False)
class Features:
    """`rows` indexes the data set: all of it, or a sample of whole units."""

    rows: Array | slice
    every: dict[str, Feature]  # but for empty and nested columns
    left_out: dict[str, Unusable]

    @cached_property
    def usable(self) -> dict[str, Feature]:
        return {name: each for name, each in self.every.items() if name not in self.left_out}


def binned_features(evaluation: Evaluation) -> Features:
    """The evaluation's features in bins. Call it through `evaluation.once`."""
    return bin_features(evaluation.dataset, evaluation.options.seed)


def bin_features(dataset: Dataset, seed: int = 0) -> Features:
    whole = dataset.features
    most = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // max(whole.width, 1)))
    rows = sample_units(dataset, most, seed)
    description = dataset.content.description
    texts = {text.name for text in description.texts}
    numbers = description.columns - texts
    plain = pl.DataFrame([c for c in whole if c.name not in numbers]) if numbers else whole
    sampled = plain if isinstance(rows, slice) else rows_of(plain, rows).rechunk()
    every = {}
    for column in sampled:
        personal = column.name not in dataset.segments and (
            column.name in texts or is_personal(column)
        )
        if feature := bin_column(column, personal):
            every[column.name] = feature
    faults = {column.name: _fault(column, every.get(column.name)) for column in whole}
    for name in description.columns & faults.keys():  # a few stock texts are categories, too
        if name not in every or len(every[name].distinct) > BINS:
            faults[name] = "content"
    return Features(rows, every, {name: fault for name, fault in faults.items() if fault})


def bin_traits(content: Content) -> dict[str, Feature]:
    """The traits of texts and embeddings that vary."""
    binned = (bin_column(column) for column in content.traits)
    return {feature.name: feature for feature in binned if feature and len(feature) > 1}


def bin_terms(content: Content, unit: Array | None) -> Iterator[Feature]:
    """Whether each row's text has a word or phrase, for all the common ones."""
    for texts in content.texts:
        terms = words.common_terms(texts, unit, _MOST_WORDS, _MOST_PHRASES)
        for term, held in zip(terms, words.holding(texts, terms), strict=True):
            codes, rows = held.view(np.uint8), np.count_nonzero(held)
            counts = np.array([len(held) - rows, rows])
            binned = codes, ("false", "true"), codes, np.arange(2.0), counts, np.ones(1)
            yield Feature(
                words.claim(texts.name, term), "boolean", *binned, term=(texts.name, term)
            )


def _fault(whole: pl.Series, feature: Feature | None) -> Unusable | None:
    if feature is None:
        return "nested" if is_opaque(whole) else "empty"
    if len(feature) < 2:
        return "constant"
    distinct, rows = feature.distinct, feature.counts.sum()
    if len(distinct) <= max(BINS, 0.95 * rows) or feature.kind == "time":
        return None
    if feature.kind == "category":
        return "id"
    if not is_whole(distinct):
        return None
    # Amounts, such as prices, may hardly repeat either. Keys repeat less than chance would have it.
    span = distinct[-1] - distinct[0]
    counter = rows**2 / (2 * span) > 4 * (rows - len(distinct)) + 10
    counter = counter or (span < 2 * len(whole) and whole.alias("").is_sorted())
    return "id" if counter else None
