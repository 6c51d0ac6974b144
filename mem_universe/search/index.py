"""The tables behind search. Many changes at once wait in `queue`, so a rebuild can be shared, paused and resumed."""

import array
import json
import secrets
import sqlite3
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from mem_universe.disk.cache_db import CacheDb, below, get_meta, set_meta
from mem_universe.note import paths
from mem_universe.search import document
from mem_universe.search.document import Document
from mem_universe.search.filters import Filter, tag_key

_VERSION = 2
# Each write adds an FTS5 segment, and each lookup visits them all, so they are merged early.
_SCHEMA = """
CREATE TABLE meta(key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE totals(notes INTEGER, length INTEGER, passages INTEGER);
INSERT INTO totals VALUES (0, 0, 0);
CREATE TABLE notes(
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT UNIQUE, version TEXT, type TEXT COLLATE NOCASE, title TEXT,
    updated REAL, author TEXT, pinned INTEGER, superseded_by TEXT, expires REAL, project TEXT, size INTEGER,
    tags TEXT, deprecated INTEGER
);
CREATE INDEX pins ON notes(path) WHERE pinned;
CREATE TABLE texts(id INTEGER PRIMARY KEY, spans BLOB, text TEXT);
CREATE TABLE terms(id INTEGER PRIMARY KEY, head TEXT, body TEXT, keys TEXT);
CREATE VIRTUAL TABLE fts USING fts5(
    head, body, keys, content=terms, content_rowid=id, tokenize="ascii tokenchars '_.-+#~/'"
);
INSERT INTO fts(fts, rank) VALUES ('automerge', 2), ('crisismerge', 4);
CREATE TABLE words(word TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE queue(path TEXT UNIQUE, version TEXT, updated REAL, author TEXT, earlier TEXT)
"""
_SIMILAR = 0.7
_MAX_SIMILAR = 3


class Queued(NamedTuple):
    """A file to index: its content's id, when and by whom it last changed, and the id of the content before."""

    path: str
    version: str
    updated: float
    author: str
    earlier: str = ""


class NoteRow(NamedTuple):
    id: int
    path: str
    version: str
    type: str
    title: str
    updated: float
    author: str
    pinned: bool
    superseded_by: str
    expires: float | None
    project: str
    size: int
    deprecated: bool

    @property
    def outdated(self) -> str:
        """Why the note no longer counts, or ''."""
        if self.superseded_by:
            return f"superseded by {self.superseded_by}"
        if self.deprecated:
            return "deprecated"
        return "expired" if self.expires is not None and self.expires <= time.time() else ""


NOTE_COLUMNS = ", ".join(f"n.{name}" for name in NoteRow._fields)


def any_of(terms: Iterable[str], joint: str = "OR") -> str:
    """An FTS5 query in which every term is a string, never syntax."""
    return f" {joint} ".join('"' + term.replace('"', '""') + '"' for term in terms)


def read_spans(blob: bytes) -> list[tuple[int, int]]:
    flat = array.array("I", blob)
    return list(zip(flat[::2], flat[1::2], strict=True))


class Index:
    def __init__(self, cache: Path) -> None:
        self.db = CacheDb(cache / "index.db", _VERSION, _SCHEMA)

    @staticmethod
    def put(db: sqlite3.Connection, item: Queued, found: Document) -> None:
        note = found.note
        Index.remove(db, item.path)
        described = (note.type, note.title, item.updated, item.author, note.meta.flag("pinned"), note.superseded_by)
        grouped = (
            note.expires,
            paths.fold(paths.project_of(item.path) or ""),
            found.size,
            "".join(map(tag_key, note.tags)),
        )
        row = (item.path, item.version, *described, *grouped, note.deprecated)
        number = db.execute("INSERT INTO notes VALUES (NULL,?,?,?,?,?,?,?,?,?,?,?,?,?)", row).lastrowid
        spans = array.array("I", [offset for span in found.spans for offset in span]).tobytes()
        db.execute("INSERT INTO texts VALUES (?,?,?)", (number, spans, note.text))
        terms = (number, found.head, found.body, found.keys)
        db.execute("INSERT INTO terms VALUES (?,?,?,?)", terms)
        db.execute("INSERT INTO fts(rowid, head, body, keys) VALUES (?,?,?,?)", terms)
        spellable = [
            term for term in {*found.head.split(), *found.body.split()} if "a" < term < "\u0e00" and len(term) > 2
        ]
        db.execute("INSERT OR IGNORE INTO words SELECT value FROM json_each(?)", (json.dumps(spellable),))
        Index._count(db, 1, found.body)

    @staticmethod
    def remove(db: sqlite3.Connection, path: str) -> None:
        db.execute("DELETE FROM queue WHERE path = ?", (path,))
        old = db.execute("SELECT t.* FROM notes n JOIN terms t USING (id) WHERE n.path = ?", (path,)).fetchone()
        if old:
            db.execute("INSERT INTO fts(fts, rowid, head, body, keys) VALUES ('delete',?,?,?,?)", old)
            for table in ("notes", "texts", "terms"):
                db.execute(f"DELETE FROM {table} WHERE id = ?", old[:1])
            Index._count(db, -1, old[2])

    @staticmethod
    def _count(db: sqlite3.Connection, sign: int, body: str) -> None:
        change = (sign, sign * sum(map(document.weight, body.split("\n"))), sign * body.count("\n"))
        db.execute("UPDATE totals SET notes = notes + ?, length = length + ?, passages = passages + ?", change)

    @staticmethod
    def enqueue(db: sqlite3.Connection, items: Iterable[Queued]) -> None:
        db.executemany("INSERT OR REPLACE INTO queue VALUES (?,?,?,?,?)", items)

    @staticmethod
    def queued(db: sqlite3.Connection, limit: int) -> list[Queued]:
        return [Queued(*row) for row in db.execute("SELECT * FROM queue ORDER BY rowid LIMIT ?", (limit,))]

    @staticmethod
    def still_queued(db: sqlite3.Connection, item: Queued) -> bool:
        return bool(db.execute("SELECT 1 FROM queue WHERE path = ? AND version = ?", item[:2]).fetchone())

    @staticmethod
    def versions(db: sqlite3.Connection, folder: str) -> dict[str, str]:
        """What is indexed or queued below a folder."""
        rows = (
            db.execute(f"SELECT path, version FROM {table} WHERE path >= ? AND path < ?", below(folder))
            for table in ("notes", "queue")
        )
        return {path: version for table in rows for path, version in table}

    @staticmethod
    def commit(db: sqlite3.Connection) -> str:
        """The commit that the index reflects, once the queue is empty."""
        return get_meta(db, "commit")

    @staticmethod
    def set_commit(db: sqlite3.Connection, commit: str) -> str:
        """Returns the file's epoch: note ids start again in a new file, which those who remember any must notice."""
        set_meta(db, "commit", commit)
        db.execute("INSERT OR IGNORE INTO meta VALUES ('epoch', ?)", (secrets.token_hex(8),))
        return get_meta(db, "epoch")

    def select(self, sql: str, values: Sequence[object] = ()) -> list[sqlite3.Row]:
        def work() -> list[sqlite3.Row]:
            with self.db.reading() as db:
                return db.execute(sql, values).fetchall()

        return self.db.rebuild_if_damaged(work)

    def has_any(self, folder: str) -> bool:
        return bool(self.select("SELECT 1 FROM notes WHERE path >= ? AND path < ? LIMIT 1", below(folder)))

    def described(self, wanted: Sequence[str]) -> dict[str, NoteRow]:
        sql = f"SELECT {NOTE_COLUMNS} FROM json_each(?) j CROSS JOIN notes n ON n.path = j.value"
        return {row[1]: NoteRow(*row) for row in self.select(sql, (json.dumps(wanted),))}

    def newest(self, where: Filter, limit: int, *, pinned: bool = False) -> list[NoteRow]:
        test, values = where.sql()
        source = "notes n INDEXED BY pins WHERE n.pinned" if pinned else "notes n WHERE 1"
        sql = f"SELECT {NOTE_COLUMNS} FROM {source} {test} ORDER BY n.updated DESC, n.id DESC LIMIT ?"
        return [NoteRow(*row) for row in self.select(sql, [*values, limit])]

    def text(self, note: NoteRow) -> str:
        return next((str(row[0]) for row in self.select("SELECT text FROM texts WHERE id = ?", (note.id,))), "")

    def count_stored(self) -> int:
        """How many of the store's files are indexed or queued. Paths in mounts sort before the two layers."""
        sql = "SELECT count(*) FROM (SELECT path FROM notes UNION SELECT path FROM queue) WHERE path >= 'personal/'"
        return int(self.select(sql)[0][0])

    def similar(self, path: str, where: Filter) -> list[str]:
        """Other notes that share most of this one's terms, the closest first."""
        own = self.select("SELECT t.body, t.keys FROM notes n JOIN terms t USING (id) WHERE n.path = ?", (path,))
        bands = document.sketch_of(own[0][1]) if own else []
        if not bands:
            return []
        test, values = where.sql()
        rows = self.select(
            f"""SELECT n.path, t.body FROM (
                SELECT n.id, n.path FROM fts CROSS JOIN notes n ON n.id = fts.rowid
                WHERE fts MATCH ? AND n.path != ? {test} ORDER BY bm25(fts) LIMIT 6) n JOIN terms t USING (id)""",
            [any_of(bands), path, *values],
        )
        mine = set(document.content_terms(own[0][0])) if rows else set()
        others = ((other, set(document.content_terms(body))) for other, body in rows)
        ranked = sorted((-len(mine & theirs) / len(mine | theirs), other) for other, theirs in others)
        least = min(_SIMILAR, max(0.6, (len(mine) - 1) / (len(mine) + 1)))  # In a short note, one word may differ.
        return [other for share, other in ranked if -share >= least][:_MAX_SIMILAR]


def like(needle: str) -> str:
    return "%" + needle.replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_") + "%"
