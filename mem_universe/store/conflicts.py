"""Which sync conflicts are still open.

A conflict is settled by a change to its note, or to any file of its skill, that descends from the commit that reported
it. A change that another machine made without having seen the conflict settles nothing, whatever its clock says.
"""

import contextlib
import sqlite3
import time

from mem_universe.disk.cache_db import below
from mem_universe.note import paths
from mem_universe.store.changes import Change
from mem_universe.store.history_table import HistoryTable
from mem_universe.store.store import Store

_DAYS = 30
_MOST = 100


def open_conflicts(store: Store, table: HistoryTable, dismissed: set[tuple[str, str]]) -> list[Change]:
    """The newest first."""
    # The age is that of the newest row of the path, so one machine's slow clock cannot hide a conflict.
    rows = table.select(
        """SELECT * FROM changes c WHERE action = 'conflict' AND id NOT IN settled
        AND (SELECT max(time) FROM changes WHERE path = c.path) > ? ORDER BY id DESC""",
        (time.time() - _DAYS * 86400,),
    )
    found: list[Change] = []
    for conflict in (Change(*row) for row in rows):
        if (conflict.path, conflict.other) in dismissed:
            continue
        if _is_settled(store, table, conflict):
            _remember_settled(table, conflict)
        elif len(found) < _MOST:
            found.append(conflict)
    return found


def _is_settled(store: Store, table: HistoryTable, conflict: Change) -> bool:
    package = paths.package_of(conflict.path)
    same_place, bounds = ("path >= ? AND path < ?", below(package)) if package else ("path = ?", (conflict.path,))
    sql = f"SELECT sha FROM changes WHERE {same_place} AND +id > ? AND action NOT IN ('conflict', 'merge')"
    later = {sha for (sha,) in table.select(sql, (*bounds, conflict.id))}
    if not later:
        return False
    descendants = store.git.text("rev-list", "--ancestry-path", f"{conflict.commit}..{store.head()}", "--")
    return not later.isdisjoint(descendants.split())


def _remember_settled(table: HistoryTable, conflict: Change) -> None:
    """This only spares the next query from asking git, so it may fail."""
    # The row is looked up again, in case the table has been rebuilt meanwhile.
    sql = "INSERT OR IGNORE INTO settled SELECT id FROM changes WHERE sha = ? AND path = ? AND action = 'conflict'"
    with contextlib.suppress(sqlite3.OperationalError), table.db.writing() as db:
        db.execute(sql, (conflict.commit, conflict.path))
