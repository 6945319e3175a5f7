"""A data set's texts and embeddings, with their traits."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fitproof.data.content.cells import read_content
from fitproof.data.content.shifts import Surge
from fitproof.data.content.traits import Description, describe, independent, shift_trait
from fitproof.data.roles.layout import Layout
from fitproof.io.table import Table
from fitproof.stats.rows import Array, Groups, take

_FEW_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class Content:
    """The cells are large, so they stay in `source`, of which `rows` are in use (or all)."""

    description: Description = field(default_factory=Description)
    traits: pl.DataFrame = field(default_factory=pl.DataFrame)
    source: pl.DataFrame = field(default_factory=pl.DataFrame)
    rows: Array | None = None
    # By text: the period, and the words that surged in it.
    surges: dict[str, tuple[str, list[Surge]]] = field(default_factory=dict)

    @classmethod
    def fit(
        cls,
        table: Table,
        rows: Array | None,
        layout: Layout,
        features: pl.DataFrame,
        unit: Array | None,
    ) -> "Content":
        """`features` and `unit` are those of the `rows`."""
        numbers = [column for columns in layout.embeddings.values() for column in columns]
        if not (layout.texts or numbers):
            return cls()
        content = cls(source=read_content(table, layout.texts, numbers), rows=rows)
        description, traits = describe(content.cells, layout, features, unit)
        return replace(content, description=description, traits=traits)

    def read_alike(self, table: Table, rows: Array | None) -> "Content":
        """Another table's content, described in the terms of this one."""
        texts = [text.name for text in self.description.texts]
        source = read_content(table, texts, sorted(self.description.columns - set(texts)))
        return Content(source=source, rows=rows).described_by(self.description)

    @property
    def cells(self) -> pl.DataFrame:
        return self._in_use(self.source)

    @property
    def texts(self) -> pl.DataFrame:
        return self._in_use(pl.DataFrame([c for c in self.source if c.dtype == pl.String]))

    def described_by(self, description: Description) -> "Content":
        if description == self.description:
            return self
        return replace(self, description=description, traits=description.traits(self.cells))

    def with_shifts(self, periods: Groups | None, unit: Array | None) -> "Content":
        """Test each period against the description, and mark the rows that carry a change."""
        if not self.source.width:
            return self
        everything, traits = np.arange(self.traits.height), []
        surges: dict[str, tuple[str, list[Surge]]] = {}
        periods = periods or Groups.whole(len(everything))
        for part in self.description.present_in(self.source):
            marked = np.zeros(len(everything), bool)
            for period, members in zip(periods.labels, periods.members, strict=True):
                if len(rows := everything[members]):
                    tested = independent(np.arange(len(rows)), take(unit, rows))
                    marked[rows], words = part.shifted(self.take(members).cells, tested)
                    surges |= {part.name: (period, words)} if words else {}
            traits.append(shift_trait(part, marked))
        return replace(self, traits=self.traits.with_columns(traits), surges=surges)

    def take(self, index: Array | slice) -> "Content":
        """A few rows let go of the source, so that they can be stored or sent."""
        if not self.source.width or (isinstance(index, slice) and index == slice(None)):
            return self
        rows = (np.arange(self.source.height) if self.rows is None else self.rows)[index]
        taken = Content(self.description, self.traits[index], self.source, rows)
        return replace(taken, source=taken.cells, rows=None) if len(rows) <= _FEW_ROWS else taken

    def _in_use(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame if self.rows is None or not frame.width else frame[self.rows]
