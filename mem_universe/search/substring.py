"""Search for an exact piece of text, which reads the notes themselves instead of their terms."""

import sqlite3

from mem_universe.search import hits, snippets
from mem_universe.search.filters import Filter
from mem_universe.search.hits import Hit
from mem_universe.search.index import NOTE_COLUMNS, NoteRow, like


def search(db: sqlite3.Connection, needle: str, where: Filter, limit: int) -> list[Hit]:
    """Notes whose text or path holds the needle in any case, newest first. An empty needle is in every note."""
    folded, pattern = needle.casefold(), like(_longest_piece_for_like(needle))
    test, values = where.sql()
    sql = f"""SELECT {NOTE_COLUMNS} FROM notes n CROSS JOIN texts t USING (id)
        WHERE (t.text LIKE ? ESCAPE '\\' OR n.path LIKE ? ESCAPE '\\') {test} ORDER BY n.updated DESC, n.id DESC"""
    found: list[Hit] = []
    current_places: set[str] = set()
    for row in db.execute(sql, [pattern, pattern, *values]):
        hit = Hit(NoteRow(*row), 1)
        hit.load_text(db)
        text = hit.text.casefold()
        if folded in text or folded in text.replace("\r\n", "\n") or folded in hit.note.path.casefold():
            snippets.show_substring(hit, folded)
            found.append(hit)
            if not hit.note.outdated:
                current_places.add(hit.place)
            if len(current_places) == limit:
                break
    return hits.best(found, where, limit, ratings={})


def _longest_piece_for_like(needle: str) -> str:
    """SQL's LIKE rules most notes out quickly, but ignores case only in ASCII, and cannot know a note's line ends."""
    comparable = (char != "\n" and (char.isascii() or char.upper() == char.lower()) for char in needle)
    pieces = "".join(char if keep else "\0" for char, keep in zip(needle, comparable, strict=True)).split("\0")
    return max(pieces, key=len)
