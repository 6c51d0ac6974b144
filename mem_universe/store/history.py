"""Who changed what and when: git's log as a table in the cache, where one note's past is a quick look-up."""

import sqlite3
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from mem_universe.disk.cache_db import CacheDb, below, get_meta, set_meta
from mem_universe.store.changes import LEFT, Change, LoggedCommit, read_log
from mem_universe.store.dismissals import Dismissals
from mem_universe.store.git import GitError
from mem_universe.store.store import Store

__all__ = ["LEFT", "History"]

_VERSION = 1
# The columns are the fields of `Change`. Rows are added in the order of the log, so a parent's ids are the lower.
_SCHEMA = """
CREATE TABLE meta(key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE changes(
    id INTEGER PRIMARY KEY, sha TEXT, parent TEXT, time REAL, author TEXT COLLATE NOCASE, action TEXT,
    path TEXT, other TEXT, old TEXT, new TEXT, approved_by TEXT, subject TEXT
);
CREATE INDEX by_time ON changes(time);
CREATE INDEX by_path ON changes(path, time);
CREATE INDEX by_sha ON changes(sha);
CREATE INDEX moves ON changes(path) WHERE action = 'move';
CREATE INDEX conflicts ON changes(time) WHERE action = 'conflict'
"""
_CONFLICT_DAYS = 30
_MAX_CONFLICTS = 100


class _Parameters(dict[str, object]):
    """The values of one query, by name. Users' text reaches SQL only through here."""

    def add(self, value: object) -> str:
        """The placeholder that stands for the value."""
        name = f"p{len(self)}"
        self[name] = value
        return f":{name}"

    def within(self, column: str, places: Sequence[str]) -> str:
        """SQL for: the column is one of these files, or lies in one of these folders. '' is the whole store."""
        tests = []
        for place in places:
            if place.endswith("/") or not place:
                first, past_last = below(place)
                tests.append(f"({column} >= {self.add(first)} AND {column} < {self.add(past_last)})")
            else:
                tests.append(f"{column} = {self.add(place)}")
        return f"({' OR '.join(tests) or 'FALSE'})"

    def in_scope(self, scopes: Sequence[str]) -> str:
        """SQL for: the change `c` lies in these folders.

        The `+` keeps SQLite from using the index of paths for this test, which would fetch and sort nearly every row.
        """
        return self.within("+c.path", scopes)


class History:
    """The changes of one store. Every query first reads the commits that the table lacks.

    `lagging` is set while a full or failing disk prevents that, and queries answer from the rows that there are.
    """

    def __init__(self, store: Store, cache: Path) -> None:
        self._store = store
        self.db = CacheDb(cache / "history.db", _VERSION, _SCHEMA)
        self._catching_up = threading.Lock()
        self._dismissals = Dismissals(store)
        self.lagging = False

    def catch_up(self) -> None:
        self.db.rebuild_if_damaged(self._catch_up)

    def _last_read(self) -> str:
        """The commit up to which the table is filled."""
        with self.db.reading() as db:
            return get_meta(db, "commit")

    def _catch_up(self) -> None:
        if self._last_read() == self._store.head():
            return
        with self._catching_up:
            while (old := self._last_read()) != (head := self._store.head()):
                new_commits = self._log_since(old, head)
                commits = read_log(self._store.git, head) if new_commits is None else new_commits
                rows = [change[1:] for commit in commits for change in commit.changes()]
                with self.db.writing() as db:
                    if get_meta(db, "commit") != old:
                        continue  # Another process has added rows meanwhile.
                    if new_commits is None:
                        db.execute("DELETE FROM changes")
                    db.executemany("INSERT INTO changes VALUES (NULL,?,?,?,?,?,?,?,?,?,?,?)", rows)
                    set_meta(db, "commit", head)
                    return

    def _log_since(self, old: str, head: str) -> list[LoggedCommit] | None:
        """The commits after `old`, or None if the branch does not descend from it, as after a rebase or a reset."""
        try:
            commits = read_log(self._store.git, head, after=old) if old else []
        except GitError:
            return None
        return commits if any(old in commit.parents for commit in commits) else None

    def _select(self, sql: str, values: Sequence[object] | Mapping[str, object]) -> list[sqlite3.Row]:
        def work() -> list[sqlite3.Row]:
            try:
                self._catch_up()
                self.lagging = False
            except sqlite3.OperationalError as error:
                primary_code = error.sqlite_errorcode & 0xFF
                if primary_code not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                    raise
                self.lagging = True
            with self.db.reading() as db:
                return db.execute(sql, values).fetchall()

        return self.db.rebuild_if_damaged(work)

    def changes(
        self,
        place: str | None,
        scopes: Sequence[str],
        *,
        limit: int,
        by: str = "",
        since: float = 0,
        before: tuple[float, int] | None = None,
    ) -> list[Change]:
        """Changes to a file, a folder or (with None) anything, newest first. Moves are followed within the scopes."""
        values = _Parameters()
        in_scope, other_in_scope = values.in_scope(scopes), values.within("c.other", scopes)
        here, other_here = (values.within(column, [place or ""]) for column in ("c.path", "c.other"))
        wanted = f"{in_scope} AND c.time >= {values.add(since)}"
        if by:
            wanted += f" AND (c.author = {values.add(by)} OR c.approved_by = {values.add(by)})"
        if before:
            wanted += f" AND (c.time, c.id) < ({values.add(before[0])}, {values.add(before[1])})"
        # A move shows once: at its new path if that is asked for and in scope, and else at its old one.
        shown_at_new_path = f"(c.action = '{LEFT}' AND {other_in_scope} AND {other_here})"
        direct = f"SELECT * FROM changes c WHERE {wanted} AND NOT {shown_at_new_path}"
        newest = f"ORDER BY time DESC, id DESC LIMIT {values.add(limit)}"
        if place is None:
            return [Change(*row) for row in self._select(f"{direct} {newest}", values)]
        # `former` lists each path that a file here was moved from, move by move, and the row at which it left.
        # CROSS JOIN makes SQLite start from these few rows.
        sql = f"""
            WITH RECURSIVE former(path, until) AS (
                SELECT c.other, c.id FROM changes c
                WHERE c.action = 'move' AND {here} AND {in_scope} AND {other_in_scope}
                UNION
                SELECT c.other, c.id FROM former f JOIN changes c ON c.path = f.path
                WHERE c.action = 'move' AND c.id < f.until AND {other_in_scope})
            SELECT * FROM ({direct} AND {here} {newest})
            UNION
            SELECT c.* FROM former f CROSS JOIN changes c ON c.path = f.path
            WHERE c.id < f.until AND c.action != '{LEFT}' AND {wanted}
            {newest}"""
        return [Change(*row) for row in self._select(sql, values)]

    def last_changes(self, paths: Sequence[str] | None) -> dict[str, Change]:
        """The change that gave each of these files, or every file, its latest content."""
        chosen = "" if paths is None else f"AND path IN ({','.join('?' * len(paths))})"
        # Beside max(), SQLite takes the other columns from the row that has the maximum.
        rows = self._select(f"SELECT *, max(id) FROM changes WHERE new != '' {chosen} GROUP BY path", paths or ())
        changes = (Change(*row[:-1]) for row in rows)
        return {change.path: change for change in changes}

    def resolve(self, prefix: str) -> list[str]:
        """The commits whose ids start so. Two are enough to show that a prefix is ambiguous."""
        past_last = prefix + "g"  # No hex digit sorts after it.
        rows = self._select("SELECT DISTINCT sha FROM changes WHERE sha >= ? AND sha < ? LIMIT 2", (prefix, past_last))
        return [row[0] for row in rows]

    def open_conflicts(self, *, wait: bool = True) -> list[Change]:
        """Recent conflicts in notes that nobody has changed since. Without `wait`, none while the table is rebuilt."""
        if not wait and self._catching_up.locked() and not self.db.rebuild_if_damaged(self._last_read):
            return []
        dismissed = set(self._dismissals.read())
        rows = self._select(
            """SELECT * FROM changes c WHERE action = 'conflict' AND time > ? AND NOT EXISTS (
                SELECT 1 FROM changes later WHERE later.path = c.path AND later.time > c.time
                AND later.action NOT IN ('conflict', 'merge'))
            ORDER BY time DESC LIMIT ?""",
            (time.time() - _CONFLICT_DAYS * 86400, _MAX_CONFLICTS + len(dismissed)),
        )
        conflicts = (Change(*row) for row in rows)
        return [conflict for conflict in conflicts if (conflict.path, conflict.other) not in dismissed]

    def dismiss(self, conflicts: Sequence[Change]) -> None:
        self._dismissals.add(conflicts)

    def deleted(self, scopes: Sequence[str], limit: int) -> list[Change]:
        """Deletions of files that have not come back, newest first."""
        values = _Parameters()
        sql = f"""SELECT * FROM changes c WHERE action = 'delete' AND {values.in_scope(scopes)} AND NOT EXISTS (
            SELECT 1 FROM changes later WHERE later.path = c.path AND later.id > c.id)
            ORDER BY time DESC LIMIT {values.add(limit)}"""
        return [Change(*row) for row in self._select(sql, values)]

    def daily_counts(self, scopes: Sequence[str], since: float) -> list[tuple[str, str, int]]:
        """(UTC day, author, commits) since a time."""
        values = _Parameters()
        sql = f"""SELECT date(time, 'unixepoch'), author, count(DISTINCT sha) FROM changes c
            WHERE time >= {values.add(since)} AND {values.in_scope(scopes)} GROUP BY 1, 2"""
        return [(day, author, number) for day, author, number in self._select(sql, values)]
