"""Which column of a table plays which role."""

from dataclasses import dataclass, field

SINGLE_ROLES = ("target", "id", "weight", "count", "unit", "time", "period", "series")


@dataclass(frozen=True)
class Outputs:
    """The columns that hold one model's predictions."""

    name: str
    prediction: str | None = None
    score: str | None = None
    class_scores: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()  # what names the class of each of `class_scores`

    @property
    def scores(self) -> tuple[str, ...]:
        return self.class_scores if self.score is None else (self.score,)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.scores if self.prediction is None else (self.prediction, *self.scores)


@dataclass
class Layout:
    """The roles as column names: first those that the user gave, then also those inferred."""

    roles: dict[str, str] = field(default_factory=dict)  # each of SINGLE_ROLES that has a column
    models: tuple[Outputs, ...] = ()
    baselines: tuple[Outputs, ...] = ()
    by: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    amounts: dict[str, str] = field(default_factory=dict)  # of money, by the names that were given
    texts: tuple[str, ...] = ()
    embeddings: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each one's columns
    protected: tuple[str, ...] = ()  # those of `by` that are audited

    @property
    def content(self) -> list[str]:
        """The columns of texts and embeddings. They may be features as well."""
        return [*self.texts, *(name for columns in self.embeddings.values() for name in columns)]

    @property
    def outputs(self) -> list[str]:
        """Every column of predictions."""
        return [column for model in self.models + self.baselines for column in model.columns]

    @property
    def taken(self) -> set[str]:
        """The columns that are neither features by default nor free for another role."""
        return {*self.roles.values(), *self.outputs, *self.ignore}

    def free(self, columns: list[str]) -> list[str]:
        """Those that could still be given a role."""
        taken = {*self.taken, *self.features, *self.by, *self.content}
        return [column for column in columns if column not in taken]
