"""Count the commonest of an unbounded variety of keys in bounded memory."""

from collections.abc import Hashable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Note = TypeVar("Note")


class Commonest(Generic[Key, Note]):
    """Counts with a note for each key. Exact up to `limit` keys, and lower bounds after that."""

    def __init__(self, limit: int = 10_000) -> None:
        self.approximate = False
        self.notes: dict[Key, Note] = {}
        self._counts: dict[Key, int] = {}
        self._limit = limit

    def add(self, key: Key, note: Note) -> None:
        if key not in self._counts and len(self._counts) >= self._limit:
            kept = self.ranked()[: self._limit // 2]
            self._counts = {key: count for key, count, _ in kept}
            self.notes = {key: note for key, _, note in kept}
            self.approximate = True
        self._counts[key] = self._counts.get(key, 0) + 1
        self.notes[key] = note

    def ranked(self) -> list[tuple[Key, int, Note]]:
        """The commonest first; among equals, the first seen."""
        counts = sorted(self._counts.items(), key=lambda item: -item[1])
        return [(key, count, self.notes[key]) for key, count in counts]
