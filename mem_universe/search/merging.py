"""Puts off the merging of FTS5's segments while many files are indexed, and makes up for it afterwards.

Each transaction adds a segment, and each lookup visits them all, so they are merged early, in pairs. In a rebuild that
would write every term ten times over. The settings are kept in the index, so they hold for all its processes, and
after a stop.
"""

import sqlite3

from mem_universe.disk.cache_db import get_meta, set_meta
from mem_universe.search import schema

_KEY = "merging put off"
_TABLES = (f"{schema.NOTES}fts", f"{schema.JOURNALS}fts")
# FTS5 starts to merge `automerge` segments of one size, bit by bit. With `crisismerge` of them, it does it at once.
# `usermerge` is the same as the first, for the command `merge`.
_LATE = {"automerge": 16, "crisismerge": 64, "usermerge": 2}
_EARLY = {"automerge": schema.AUTOMERGE, "crisismerge": schema.CRISISMERGE}
_PAGES_AT_ONCE = 200


def is_put_off(db: sqlite3.Connection) -> bool:
    return bool(get_meta(db, _KEY))


def put_off(db: sqlite3.Connection) -> None:
    if not is_put_off(db):
        _command(db, _LATE)
        set_meta(db, _KEY, "yes")


def catch_up(db: sqlite3.Connection) -> None:
    """Do a short step of the merging that was put off. The last one brings back the usual settings."""
    before = db.total_changes
    _command(db, {"merge": _PAGES_AT_ONCE})
    if db.total_changes - before < _PAGES_AT_ONCE:  # Each page written is a change, so it has run out of work.
        _command(db, _EARLY)
        set_meta(db, _KEY, "")


def _command(db: sqlite3.Connection, values: dict[str, int]) -> None:
    for table in _TABLES:
        db.executemany(f"INSERT INTO {table}({table}, rank) VALUES (?,?)", values.items())
