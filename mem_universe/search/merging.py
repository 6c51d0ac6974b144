"""Decides when FTS5's segments are merged. Each transaction adds one, and each lookup of a term visits them all.

So they are merged early, in pairs, and all into one whenever enough has been indexed since the last time. In a rebuild,
merging in pairs would write every term ten times over, so there it is put off, and a merge into one follows. What is
under way is kept in the index, so it holds for all its processes, and after a stop.
"""

import sqlite3

from mem_universe.disk.cache_db import get_meta, set_meta
from mem_universe.search import schema
from mem_universe.search.index import last_note_id

_KEY = "merging put off"
_TABLES = (f"{schema.NOTES}fts", f"{schema.JOURNALS}fts")
# FTS5 starts to merge `automerge` segments of one size, bit by bit. With `crisismerge` of them, it does it at once.
# `usermerge` is the same as the first, for the command `merge`.
_LATE = {"automerge": 16, "crisismerge": 64, "usermerge": 2}
_EARLY = {"automerge": schema.AUTOMERGE, "crisismerge": schema.CRISISMERGE}
_PAGES_AT_ONCE = 200
_MERGING, _LAST_MERGED_ID = "merging into one", "merged up to"
# A merge into one waits for so many new rows, and for such a share of all that were ever indexed. That makes it ever
# rarer, as it must be: in SQLite 3.40 each adds a level or two, and an index of over 2,000 levels counts as corrupt.
_LEAST_NEW_ROWS, _LEAST_NEW_SHARE = 100, 0.05


def is_put_off(db: sqlite3.Connection) -> bool:
    return bool(get_meta(db, _KEY))


def put_off(db: sqlite3.Connection) -> None:
    if not is_put_off(db):
        _command(db, _LATE)
        set_meta(db, _KEY, "yes")


def is_worthwhile(db: sqlite3.Connection) -> bool:
    """Whether enough has been indexed to merge all segments into one again, when there is time."""
    merged = int(get_meta(db, _LAST_MERGED_ID) or 0)
    return last_note_id(db) - merged >= max(_LEAST_NEW_ROWS, _LEAST_NEW_SHARE * merged)


def step(db: sqlite3.Connection) -> None:
    """Do a short step of merging all segments into one. The last brings back the usual settings."""
    is_first = not get_meta(db, _MERGING)
    if is_first:
        put_off(db)  # So FTS5 starts no merge of its own meanwhile, and any process goes on with this one.
        set_meta(db, _MERGING, "yes")
        set_meta(db, _LAST_MERGED_ID, str(last_note_id(db)))
    before = db.total_changes
    # A negative number has FTS5 take in all segments, whatever their sizes, and a positive one has it carry on.
    _command(db, {"merge": -_PAGES_AT_ONCE if is_first else _PAGES_AT_ONCE})
    if db.total_changes - before < _PAGES_AT_ONCE:  # Each page written is a change, so it has run out of work.
        _command(db, _EARLY)
        set_meta(db, _KEY, "")
        set_meta(db, _MERGING, "")


def _command(db: sqlite3.Connection, values: dict[str, int]) -> None:
    for table in _TABLES:
        db.executemany(f"INSERT INTO {table}({table}, rank) VALUES (?,?)", values.items())
