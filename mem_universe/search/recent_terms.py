"""Keeps the terms of the notes that were scored lately, since the next searches mostly score the same notes again."""

import sqlite3
from collections.abc import Collection

from mem_universe.search.index import NoteTerms, read_terms

_MOST_BYTES = 4 << 20
_BYTES_OF_A_ROW = 1000  # About what Python needs for a note besides its terms.


class RecentTerms:
    """For one epoch of the index, in which a changed note has a new id.

    Threads need no lock: notes are only ever added to a dict, a full one is replaced, and `_bytes` need not be exact.
    """

    def __init__(self) -> None:
        self._kept: dict[int, NoteTerms] = {}
        self._bytes = 0

    def read(self, db: sqlite3.Connection, ids: Collection[int]) -> list[NoteTerms]:
        """In the order of their ids. Take these from the index, since a deleted note may still be kept here."""
        kept = self._kept
        if missing := [note_id for note_id in ids if note_id not in kept]:
            for terms in read_terms(db, missing):
                kept[terms.note.id] = terms
                self._bytes += _BYTES_OF_A_ROW + len(terms.head) + len(terms.body)
            if self._bytes > _MOST_BYTES:  # Starting afresh costs less than tracking which note was used last.
                self._kept, self._bytes = {}, 0
        return [kept[note_id] for note_id in sorted(ids) if note_id in kept]
