"""What was inferred or left to a default."""

from collections.abc import Iterable
from typing import Any, Self


class Note(str):
    """A sentence with a code and the facts that it states, so that no code has to read its words.

    A note that only people read can be a plain string, which is also how every note is stored.
    """

    code: str
    facts: dict[str, Any]

    def __new__(cls, sentence: str, code: str = "", **facts: Any) -> Self:
        note = super().__new__(cls, sentence)
        note.code, note.facts = code, facts
        return note


def notes_with(notes: Iterable[str], *codes: str) -> list[Note]:
    return [note for note in notes if isinstance(note, Note) and note.code in codes]


def notes_without(notes: Iterable[str], *codes: str) -> list[str]:
    return [note for note in notes if not (isinstance(note, Note) and note.code in codes)]
