"""What is learnt of texts and embeddings from one data set, and the traits that it gives any row.

Topics, regions and the known words are learnt from half of the rows at most. The others stand for
new rows, and so settle how strange a row must be to count as unusual.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from fitproof.data.content import words
from fitproof.data.content.cells import vectors, width_of
from fitproof.data.content.regions import Regions, squared_norms
from fitproof.data.content.shifts import Centre, Surge, WordRates
from fitproof.data.features.values import as_floats, is_opaque, kind_of
from fitproof.data.personal import is_personal, public_label
from fitproof.data.roles.layout import Layout
from fitproof.errors import InputError
from fitproof.results.phrases import quoted
from fitproof.stats.arrays import sample_rows, scramble
from fitproof.stats.rows import Array

USUAL, UNFAMILIAR, FAR = "usual", "many unfamiliar words", "far from the rest"
SHIFT = "shift({})"  # the one trait that depends on the other rows of a period

_UNUSUAL = 0.02  # of the rows that a description is fitted on
_MOST_LEARNT, _TOPIC_WORDS, _MOST_MARKING = 10_000, 500, 50
_MOST_KNOWN, _MOST_AVERAGED = 8_000, 20_000
_NUMBERS_AT_ONCE = 4_000_000
_SCRIPTS = "Latin Cyrillic Greek Arabic Hebrew Devanagari Bengali Tamil Thai Hangul Han Hiragana"


@dataclass(frozen=True)
class Text:
    """A column of free text. `known` has a bit for the hash of each word that recurs in it."""

    name: str
    words: tuple[str, ...]  # the common ones, of which topics are made
    rarity: tuple[float, ...]  # each one's inverse document frequency
    topics: Regions | None
    known: bytes
    rates: WordRates
    unknown_share: float = 0.5  # of the words of a new text
    limit: float = 0.0  # of a usual text's strangeness
    watched: tuple[str, ...] = ()  # terms that are traits of their own

    unusual: ClassVar = UNFAMILIAR
    moved: ClassVar = "a word that has surged"

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.name,)

    @classmethod
    def fit(cls, texts: pl.Series, unit: Array | None, learnt: Array) -> Self:
        common = words.common_terms(texts, unit, _TOPIC_WORDS)
        rows = words.some_rows(texts)
        learning, others = (texts.gather(rows[side[rows]]) for side in (learnt, ~learnt))
        terms = words.terms_of(learning.unique(maintain_order=True)).unique()
        counts = terms["term"].value_counts().filter(pl.col("count") > 1)
        recurring = counts.sort("count", "term", descending=True)["term"].head(_MOST_KNOWN)
        used = np.bincount(words.slots(recurring), minlength=words.SLOTS) > 0
        known = np.packbits(used).tobytes()
        marks = words.holding(learning, common)
        rarity = np.log((1 + len(learning)) / (1 + marks.sum(1))).round(2)
        rates = WordRates.fit(texts.gather(independent(np.arange(len(texts)), unit)))
        text = cls(texts.name, tuple(common), tuple(rarity.tolist()), None, known, rates)
        unknown = text.is_unknown(words.terms_of(others)["term"])
        text = replace(text, unknown_share=float((unknown.sum() + 1) / (len(unknown) + 2)))
        if not (common and len(learning)):
            return text
        weighted = text._tf_idf(words.terms_of(learning), len(learning))
        return replace(text, topics=Regions.fit(weighted, marks, common))

    def is_unknown(self, terms: pl.Series) -> Array:
        return np.unpackbits(np.frombuffer(self.known, np.uint8))[words.slots(terms)] == 0

    def measure(self, content: pl.DataFrame) -> Iterator[dict[str, pl.Series]]:
        """The traits of each batch of rows. Strangeness is the z score of its unknown words."""
        for texts in words.batches(content[self.name].alias("")):
            terms, share = words.terms_of(texts), self.unknown_share
            row = terms["row"].to_numpy()
            excess = np.bincount(row, self.is_unknown(terms["term"]) - share, len(texts))
            spread = np.sqrt(np.bincount(row, minlength=len(texts)).clip(min=1))
            traits = {
                "length": texts.str.len_chars().cast(pl.Int64),
                "script": _script(texts),
                "case": _case(texts),
                "novelty": pl.Series(excess / spread),
            }
            if self.topics:
                traits["topic"] = self.topics.locate(self._tf_idf(terms, len(texts)))[0]
            named = {f"{trait}({self.name})": values for trait, values in traits.items()}
            yield _only(texts.is_not_null(), named) | {c.name: c for c in self.claims(texts)}

    def shifted(self, content: pl.DataFrame, tested: Array) -> tuple[Array, list[Surge]]:
        """Which rows hold a word that has surged in the `tested` ones, and those words."""
        surges = self.rates.surges(content[self.name].gather(tested))
        if not surges:
            return np.zeros(content.height, bool), []
        held = words.holding(content[self.name], [each.word for each in surges])
        return held.max(0), surges

    def claims(self, texts: pl.Series) -> list[pl.Series]:
        """Whether each text holds each of the watched terms."""
        return [pl.Series(words.claim(self.name, t), words.holds(texts, t)) for t in self.watched]

    def _tf_idf(self, terms: pl.DataFrame, rows: int) -> Any:
        weighted = words.incidence(terms, rows, self.words)
        weighted.data = np.array(self.rarity, np.float32)[weighted.indices]
        weighted.data /= np.sqrt(squared_norms(weighted) + 1e-9).repeat(np.diff(weighted.indptr))
        return weighted


@dataclass(frozen=True)
class Embedding:
    """A column of lists of `width` numbers, or that many columns."""

    name: str
    columns: tuple[str, ...]
    width: int
    regions: Regions
    centre: Centre
    limit: float = 0.0  # of a usual row's squared distance from its region's centre

    unusual: ClassVar = FAR
    moved: ClassVar = "far out in a new direction"

    @classmethod
    def fit(
        cls,
        name: str,
        cells: pl.DataFrame,
        marks: dict[str, Array],
        unit: Array | None,
        learnt: Array,
    ) -> Self:
        """`marks` are truths about the `learnt` rows, by which to name the regions."""
        width = width_of(cells, name)
        matrix = vectors(cells.filter(learnt), width)
        if not (usable := ~np.isnan(matrix[:, 0])).any():
            raise InputError(f"--embedding {quoted(name)} is empty in most rows. Fill it in.")
        truths = np.array([*marks.values()], bool).reshape(-1, len(matrix))[:, usable]
        regions = Regions.fit(matrix[usable], truths, [*marks])
        centre = Centre.fit(vectors(cells[independent(np.arange(cells.height), unit)], width))
        return cls(name, tuple(cells.columns), width, regions, centre)

    def measure(self, content: pl.DataFrame) -> Iterator[dict[str, pl.Series]]:
        """The traits of each batch of rows. Strangeness is the distance from the nearest centre."""
        for matrix in self.batches(content):
            region, distance = self.regions.locate(matrix)
            norm = pl.Series(np.sqrt(squared_norms(matrix)), dtype=pl.Float64).round_sig_figs(2)
            traits = {"region": region, "novelty": pl.Series(distance), "norm": norm}
            yield _only(norm.is_not_nan(), {f"{t}({self.name})": v for t, v in traits.items()})

    def shifted(self, content: pl.DataFrame, tested: Array) -> tuple[Array, list[Surge]]:
        """Which rows lie far out in the direction in which the `tested` ones have moved."""
        if not (boundary := self.centre.boundary(np.vstack([*self.batches(content[tested])]))):
            return np.zeros(content.height, bool), []
        direction, limit = boundary
        return np.hstack([matrix @ direction > limit for matrix in self.batches(content)]), []

    def batches(self, content: pl.DataFrame) -> Iterator[Array]:
        cells = content[list(self.columns)]
        width = width_of(cells, self.name, self.width)
        return (vectors(part, width) for part in cells.iter_slices(1 + _NUMBERS_AT_ONCE // width))


@dataclass(frozen=True)
class Description:
    """It holds plain values, since histories and benchmarks store it."""

    texts: tuple[Text, ...] = ()
    embeddings: tuple[Embedding, ...] = ()

    def __iter__(self) -> Iterator[Text | Embedding]:
        return iter((*self.texts, *self.embeddings))

    @property
    def columns(self) -> set[str]:
        return {column for part in self for column in part.columns}

    def present_in(self, content: pl.DataFrame) -> Iterator[Text | Embedding]:
        return (part for part in self if set(part.columns) <= set(content.columns))

    def traits(self, content: pl.DataFrame) -> pl.DataFrame:
        """The traits of new rows, by those of the columns that they have."""
        frames = (_judged(p, _measured(p, content), p.limit) for p in self.present_in(content))
        return pl.DataFrame([column for frame in frames for column in frame])


def describe(
    content: pl.DataFrame, layout: Layout, features: pl.DataFrame, unit: Array | None
) -> tuple[Description, pl.DataFrame]:
    """Learn a description of these rows, and give their own traits."""
    lots = scramble(np.arange(content.height) if unit is None else unit) / 2.0**64
    learnt = lots <= max(min(0.5, _MOST_LEARNT / content.height), lots.min())
    texts = [Text.fit(content[name], unit, learnt) for name in layout.texts]
    marks = {}
    if layout.embeddings:
        others = [column for column in features if column.name not in content]
        marks = dict(_column_marks([c.filter(learnt) for c in others[:_MOST_MARKING]]))
        for text in texts:
            held = words.holding(content[text.name].filter(learnt), text.words)
            marks |= dict(zip(text.words, held, strict=True))
    embeddings = [
        Embedding.fit(name, content[list(columns)], marks, unit, learnt)
        for name, columns in layout.embeddings.items()
    ]
    frames: list[pl.DataFrame] = []

    def calibrated(part: Any) -> Any:
        """The rows that were learnt from look more usual, so they have a limit of their own."""
        traits = _measured(part, content)
        strangeness = traits[f"novelty({part.name})"].alias("")
        old, new = (
            strangeness.filter(s).quantile(1 - _UNUSUAL, "higher") for s in (learnt, ~learnt)
        )
        new = float(old or 0) if new is None else new
        frames.append(_judged(part, traits, np.where(learnt, old or 0, new)))
        return replace(part, limit=new)

    description = Description(tuple(map(calibrated, texts)), tuple(map(calibrated, embeddings)))
    return description, pl.DataFrame([column for frame in frames for column in frame])


def independent(rows: Array, unit: Array | None) -> Array:
    """A sample of these rows with at most one of each unit."""
    if unit is not None:
        rows = rows[pl.Series(unit[rows]).is_first_distinct().to_numpy()]
    return rows[sample_rows(len(rows), _MOST_AVERAGED)]


def shift_trait(part: Text | Embedding, marked: Array) -> pl.Series:
    return _labelled([USUAL, part.moved], marked.astype(np.uint8)).alias(SHIFT.format(part.name))


def _measured(part: Text | Embedding, content: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(map(pl.DataFrame, part.measure(content)), rechunk=True)


def _judged(part: Text | Embedding, traits: pl.DataFrame, limit: Array | float) -> pl.DataFrame:
    """With strangeness as one of two categories, and no shift until a period is tested for one."""
    strangeness = traits[f"novelty({part.name})"]
    unusual = strangeness.to_numpy() > limit + 1e-4 * np.abs(limit)
    novelty = _labelled([USUAL, part.unusual], unusual.astype(np.uint8))
    traits = traits.with_columns(shift_trait(part, np.zeros(traits.height)))
    return traits.with_columns(**_only(strangeness.is_not_null(), {strangeness.name: novelty}))


def _only(present: pl.Series, traits: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """An empty cell has no traits."""
    if present.all():
        return traits
    return {name: pl.select(pl.when(present).then(v)).to_series() for name, v in traits.items()}


def _labelled(labels: Sequence[str], codes: Array | pl.Series) -> pl.Series:
    return pl.Series(labels, dtype=pl.Enum(labels)).gather(codes)


def _script(texts: pl.Series) -> pl.Series:
    """The script of most of each text's letters."""
    names = [*_SCRIPTS.split(), "other", "no letters"]
    patterns = [rf"\p{{{script}}}" for script in _SCRIPTS.split()]
    patterns.append(rf"[\p{{L}}--[{''.join(patterns)}]]")
    script = np.where(texts.str.contains(r"\p{L}").fill_null(False), 0, len(names) - 1)
    foreign = texts.str.contains(r"[\p{L}--\p{Latin}]").fill_null(False)
    starts = texts.filter(foreign).str.head(200)
    script[foreign.to_numpy()] = np.argmax([starts.str.count_matches(p) for p in patterns], axis=0)
    return _labelled(names, script)


def _case(texts: pl.Series) -> pl.Series:
    names = ["none", "lower", "upper", "mixed"]
    lower, upper = (texts.str.contains(p).cast(pl.UInt8) for p in (r"\p{Ll}", r"\p{Lu}"))
    return _labelled(names, lower + 2 * upper)


def _column_marks(columns: Sequence[pl.Series]) -> Iterator[tuple[str, Array]]:
    """Which rows have a high or a low number, or a common category, where that may be quoted."""
    for column in columns:
        if is_opaque(column) or not column.count() or is_personal(column):
            continue
        if kind_of(column) in ("number", "time"):
            values = as_floats(column)
            low, high = np.nanquantile(values, [0.25, 0.75], method="nearest")
            yield f"low {column.name}", values < low
            yield f"high {column.name}", values > high
            continue
        cells = column.alias("").cast(pl.String)
        counts = cells.drop_nulls().value_counts().sort("count", "", descending=True)
        for level, count in counts.head(_MOST_MARKING).iter_rows():
            if count >= words.FEWEST_ROWS and public_label(level, False) == level:
                yield f"{column.name} {level}", cells.eq_missing(level).to_numpy()
