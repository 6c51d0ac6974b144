"""Who changed what and when: git's log as a table in the cache, so that one note's past is an index look-up."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mem_universe.disk import StateFile
from mem_universe.disk.cache_db import CacheDb, below, get_meta, set_meta
from mem_universe.errors import Unavailable
from mem_universe.store.git import GitError
from mem_universe.store.messages import Message
from mem_universe.store.store import Store

_VERSION = 1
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
_MAX_CONFLICTS, _MAX_DISMISSED = 100, 1000
_SUBJECT = 200
LEFT = "left"


class Change(NamedTuple):
    """A move is two rows: `move` at the new path and `left` at the old, each with the other path in `other`.

    For a `conflict`, `other` is the losing commit. `old` and `new` are blobs, or '' where there is no file.
    `subject` is kept only where someone chose the words.
    """

    id: int
    commit: str
    parent: str
    time: float
    by: str
    action: str
    path: str
    other: str
    old: str
    new: str
    approved_by: str
    subject: str


class _File(NamedTuple):
    path: str
    old: str
    new: str
    renamed_from: str = ""


def _in(column: str, places: Sequence[str]) -> tuple[str, list[str]]:
    """SQL for: the column is one of these files, or lies in one of these folders."""
    tests: list[str] = []
    values: list[str] = []
    for place in places:
        is_folder = place.endswith("/") or not place
        tests.append(f"({column} >= ? AND {column} < ?)" if is_folder else f"{column} = ?")
        values += below(place) if is_folder else [place]
    return f"({' OR '.join(tests) or 0})", values


class History:
    def __init__(self, store: Store, cache: Path) -> None:
        self._store = store
        self.db = CacheDb(cache / "history.db", _VERSION, _SCHEMA)
        self._catching_up = threading.Lock()
        self._dismissed = StateFile(store.repository.own / "dismissed.json")
        self.lagging = False

    def catch_up(self) -> None:
        self.db.rebuild_if_damaged(self._catch_up)

    def _indexed(self) -> str:
        with self.db.reading() as db:
            return get_meta(db, "commit")

    def _catch_up(self) -> None:
        if self._indexed() == self._store.head():
            return None
        with self._catching_up:
            while (old := self._indexed()) != (head := self._store.head()):
                commits = self._log_since(old, head)
                rewritten = commits is None
                rows = [
                    row for commit in (self._log(head) if commits is None else commits) for row in self._rows(*commit)
                ]
                with self.db.writing() as db:
                    if get_meta(db, "commit") == old:
                        if rewritten:
                            db.execute("DELETE FROM changes")
                        db.executemany("INSERT INTO changes VALUES (NULL,?,?,?,?,?,?,?,?,?,?,?)", rows)
                        return set_meta(db, "commit", head)
        return None

    def _log_since(self, old: str, head: str) -> list[tuple[str, list[_File]]] | None:
        """The commits after `old`, or None if the branch no longer descends from it."""
        try:
            commits = self._log(head, f"^{old}") if old else []
        except GitError:
            return None
        return commits if any(old in header.split("\n", 2)[1] for header, _ in commits) else None

    def _log(self, head: str, *limits: str) -> list[tuple[str, list[_File]]]:
        options = (
            "-z",
            "--raw",
            "--no-abbrev",
            "-c",
            "-M",
            "--root",
            "--date-order",
            "--reverse",
            "--no-show-signature",
        )
        form = ("--no-color", "--encoding=UTF-8", "--format=%x01%H%n%P%n%at%n%an%n%B")
        output = self._store.git.run("log", *options, *form, head, *limits, "--") if head else b""
        commits: list[tuple[str, list[_File]]] = []
        words = iter(output.decode(errors="replace").split("\0"))
        for word in words:
            word = word.lstrip("\n")
            if word.startswith("\x01"):
                commits.append((word[1:], []))
            elif word.startswith(":"):
                *modes_and_blobs, status = word.lstrip(":").split()
                sides = len(modes_and_blobs) // 2
                old, new = (
                    modes_and_blobs[sides + at] if modes_and_blobs[at].startswith("100") else ""
                    for at in (0, sides - 1)
                )
                source = next(words) if status.startswith("R") and sides == 2 else ""
                commits[-1][1].append(_File(next(words), old, new, source))
        return commits

    def _rows(self, header: str, files: list[_File]) -> Iterator[tuple[object, ...]]:
        sha, parents, seconds, author, text = header.split("\n", 4)
        message, merging = Message.parse(text), " " in parents
        # Our own commits list their moves. Git's guess from likeness would pair any two short stamped notes.
        guessed = message.time is None or message.action == "hand"
        origins = {file.path: file.renamed_from for file in files if file.renamed_from and guessed}
        origins |= {to: source for source, to in message.moves}
        blobs: dict[str, tuple[str, str]] = {}
        for file in files:
            blobs |= (
                {file.renamed_from: (file.old, ""), file.path: ("", file.new)}
                if file.renamed_from
                else {file.path: file[1:3]}
            )
        when = message.time or float(seconds or 0)
        subject = message.subject[:_SUBJECT] if message.time is None or message.action == "batch" else ""
        targets = {source: to for to, source in origins.items()}

        def row(action: str, path: str, other: str, old: str, new: str) -> tuple[object, ...]:
            return sha, parents[:40], when, author, action, path, other, old, new, message.approved_by, subject

        for path, (old, new) in blobs.items():
            if new and path in origins:
                yield row("move", path, origins[path], blobs.get(origins[path], (old,))[0], new)
            elif old and not new:
                yield row(LEFT if path in targets else "delete", path, targets.get(path, ""), old, "")
            elif new:
                plain = "restore" if message.action == "restore" else "update" if old else "create"
                yield row("merge" if merging else plain, path, "", old, new)
        for path, loser in message.conflicts:
            yield row("conflict", path, loser, "", "")

    def _select(self, sql: str, values: Sequence[object]) -> list[sqlite3.Row]:
        def work() -> list[sqlite3.Row]:
            try:
                self._catch_up()
                self.lagging = False
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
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
        seen, seen_values = _in("+c.path", scopes)
        other_seen, other_values = _in("c.other", scopes)
        here, here_values = _in("c.path", [place or ""])
        # A move shows once, at its new path, unless that lies beyond what is asked for or may be seen.
        other_here, _ = _in("c.other", [place or ""])
        tests = f"{seen} AND c.time >= ?"
        values: list[object] = [*seen_values, since]
        if by:
            tests += " AND (c.author = ? OR c.approved_by = ?)"
            values += [by, by]
        if before:
            tests += " AND (c.time, c.id) < (?, ?)"
            values += before
        once = f"NOT (c.action = '{LEFT}' AND {other_seen} AND {other_here})"
        newest = "ORDER BY time DESC, id DESC LIMIT ?"
        own = [*values, *other_values, *here_values]
        if place is None:
            rows = self._select(f"SELECT * FROM changes c WHERE {tests} AND {once} {newest}", [*own, limit])
        else:
            rows = self._select(
                f"""WITH RECURSIVE earlier(path, until) AS (
                    SELECT c.other, c.id FROM changes c WHERE c.action = 'move' AND {here} AND {seen} AND {other_seen}
                    UNION SELECT c.other, c.id FROM earlier e JOIN changes c ON c.path = e.path
                    WHERE c.action = 'move' AND c.id < e.until AND {other_seen})
                SELECT * FROM (SELECT * FROM changes c WHERE {tests} AND {once} AND {here} {newest})
                UNION SELECT c.* FROM earlier e CROSS JOIN changes c ON c.path = e.path
                WHERE c.id < e.until AND c.action != '{LEFT}' AND {tests} {newest}""",
                [*here_values, *seen_values, *other_values, *other_values, *own, *here_values, limit, *values, limit],
            )
        return [Change(*row) for row in rows]

    def last_changes(self, paths: Sequence[str] | None) -> dict[str, Change]:
        """The change that gave each of these files, or every file, its latest content."""
        chosen = "" if paths is None else f"AND path IN ({','.join('?' * len(paths))})"
        rows = self._select(f"SELECT *, max(id) FROM changes WHERE new != '' {chosen} GROUP BY path", paths or ())
        return {row[6]: Change(*row[:-1]) for row in rows}

    def resolve(self, prefix: str) -> list[str]:
        """The commits whose ids start so."""
        rows = self._select(
            "SELECT DISTINCT sha FROM changes WHERE sha >= ? AND sha < ? LIMIT 2", (prefix, prefix + "g")
        )
        return [row[0] for row in rows]

    def open_conflicts(self, *, wait: bool = True) -> list[Change]:
        """Recent conflicts in notes that nobody has changed since. Without `wait`, none during a rebuild."""
        if not wait and self._catching_up.locked() and not self.db.rebuild_if_damaged(self._indexed):
            return []
        rows = self._select(
            """SELECT * FROM changes c WHERE action = 'conflict' AND time > ? AND NOT EXISTS (
                SELECT 1 FROM changes n WHERE n.path = c.path AND n.time > c.time
                AND n.action NOT IN ('conflict', 'merge'))
            ORDER BY time DESC LIMIT ?""",
            (time.time() - _CONFLICT_DAYS * 86400, _MAX_CONFLICTS + len(self._dismissals())),
        )
        dismissed = self._dismissals()
        return [change for row in rows if [(change := Change(*row)).path, change.other] not in dismissed]

    def _dismissals(self) -> list[list[str]]:
        with contextlib.suppress(Unavailable):
            return list(self._dismissed.read().get("conflicts", []))
        return []

    def dismiss(self, conflicts: Sequence[Change]) -> None:
        with self._store.locked():
            known = self._dismissals() + [[change.path, change.other] for change in conflicts]
            self._dismissed.write(conflicts=known[-_MAX_DISMISSED:])

    def deleted(self, scopes: Sequence[str], limit: int) -> list[Change]:
        """Deletions of files that have not come back, newest first."""
        seen, values = _in("+c.path", scopes)
        rows = self._select(
            f"""SELECT * FROM changes c WHERE action = 'delete' AND {seen} AND NOT EXISTS (
                SELECT 1 FROM changes n WHERE n.path = c.path AND n.id > c.id) ORDER BY time DESC LIMIT ?""",
            [*values, limit],
        )
        return [Change(*row) for row in rows]

    def daily_counts(self, scopes: Sequence[str], since: float) -> list[tuple[str, str, int]]:
        """(UTC day, author, commits) since a time."""
        seen, values = _in("+path", scopes)
        sql = f"""SELECT date(time, 'unixepoch'), author, count(DISTINCT sha) FROM changes
            WHERE time >= ? AND {seen} GROUP BY 1, 2"""
        return [(day, author, number) for day, author, number in self._select(sql, [since, *values])]
