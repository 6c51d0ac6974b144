"""Search by meaning: a vector for each passage, cached by content and model, and held in memory for queries."""

import hashlib
import logging
import sqlite3
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mem_universe.disk.cache_db import CacheDb, get_meta, set_meta
from mem_universe.errors import Unavailable
from mem_universe.search import analysis, model
from mem_universe.search.filters import Filter
from mem_universe.search.index import Index, read_text
from mem_universe.search.model import Model, Vector

log = logging.getLogger(__name__)

_SCHEMA = "CREATE TABLE meta(key TEXT PRIMARY KEY, value TEXT); CREATE TABLE vectors(key BLOB PRIMARY KEY, vector BLOB)"
_NOTES_AT_ONCE = 200
_EMBEDDINGS_AT_ONCE = 32
_MAX_PASSAGES = 400
_BLOCK_ROWS = 4096


class Match(NamedTuple):
    """`similarity` is the best passage's cosine, and `score` what the note is ranked by."""

    score: float
    similarity: float
    passage: int
    unspaced: bool


@dataclass(frozen=True)
class _Table:
    """Note `ids[n]` has the rows from `starts[n]` to `starts[n + 1]`. Replaced whole, so readers need no lock."""

    epoch: str
    last_id: int
    ids: NDArray[np.int64]
    starts: NDArray[np.int64]
    unspaced: NDArray[np.bool_]
    blocks: tuple[Vector, ...]

    @classmethod
    def empty(cls, epoch: str) -> "_Table":
        return cls(epoch, 0, np.zeros(0, np.int64), np.zeros(1, np.int64), np.zeros(0, np.bool_), ())

    def extended(self, notes: list[tuple[int, bool, list[Vector]]]) -> "_Table":
        rows = np.array([vector for _, _, vectors in notes for vector in vectors], np.float32)
        blocks = (*self.blocks, rows)
        if self.blocks and len(self.blocks[-1]) < _BLOCK_ROWS:
            blocks = (*self.blocks[:-1], np.concatenate(blocks[-2:]))
        ids = np.append(self.ids, [number for number, _, _ in notes])
        starts = np.append(self.starts, self.starts[-1] + np.cumsum([len(vectors) for _, _, vectors in notes]))
        return _Table(
            self.epoch, int(ids[-1]), ids, starts, np.append(self.unspaced, [flag for _, flag, _ in notes]), blocks
        )

    def only(self, alive: NDArray[np.bool_]) -> "_Table":
        sizes = np.diff(self.starts)
        masks = np.split(np.repeat(alive, sizes), np.cumsum([len(block) for block in self.blocks])[:-1])
        blocks = tuple(block if mask.all() else block[mask] for block, mask in zip(self.blocks, masks, strict=True))
        starts = np.append(0, np.cumsum(sizes[alive]))
        return _Table(self.epoch, self.last_id, self.ids[alive], starts, self.unspaced[alive], blocks)


class Nearness:
    """How near each note is to one query."""

    def __init__(self, table: _Table, query: Vector, allowed: NDArray[np.bool_] | None) -> None:
        self._table = table
        self._passages = np.concatenate([np.einsum("ij,j->i", block, query) for block in table.blocks])
        self._scores = np.maximum.reduceat(self._passages, table.starts[:-1])
        if allowed is not None:
            self._scores[~allowed] = -2
        self.top = max(float(self._scores.max()), 1e-6)

    def best(self, count: int) -> list[int]:
        order = np.argsort(-self._scores, kind="stable")[:count]
        return list(self._table.ids[order[self._scores[order] > -2]].tolist())

    def of(self, note: int) -> Match | None:
        table = self._table
        at = int(np.searchsorted(table.ids, note))
        if at == len(table.ids) or table.ids[at] != note:
            return None
        own = self._passages[table.starts[at] : table.starts[at + 1]]
        return Match(float(self._scores[at]), float(own.max()), int(own.argmax()) + 1, bool(table.unspaced[at]))


class Embeddings:
    def __init__(self, index: Index, cache: Path, name: str) -> None:
        self.name = name
        self.cache = CacheDb(cache / "vectors.db", 1, _SCHEMA)
        self._index = index
        self._model: Model | None = None
        self._error = model.missing(name)
        self._table = _Table.empty("")
        self._working = threading.Lock()

    def load(self) -> bool:
        """Load the model, downloading it if need be. A failure is kept for `status`, and keyword search goes on."""
        if self._model is None:
            try:
                self._model, self._error = Model(self.name), None
            except Unavailable as error:
                if error.message != self._error:
                    log.warning("Search by meaning is off: %s.", error.message)
                self._error = error.message
            self._remember(f"error {self.name}", self._error or "")
        return self._model is not None

    def _remember(self, key: str, value: str) -> None:
        """Leave a fact for `mem status` in another process, which does not load the model."""

        def work() -> None:
            with self.cache.writing() as db:
                set_meta(db, key, value)

        self.cache.rebuild_if_damaged(work)

    def _recall(self, key: str) -> str:
        def work() -> str:
            with self.cache.reading() as db:
                return get_meta(db, key)

        return self.cache.rebuild_if_damaged(work)

    @property
    def error(self) -> str | None:
        return None if self._model else self._error or self._recall(f"error {self.name}") or None

    def pending(self, *, in_this_process: bool) -> int:
        if self.error:
            return 0
        epoch, last = self._table.epoch, str(self._table.last_id)
        if not in_this_process:
            epoch, _, last = self._recall(f"done {self.name}").partition(" ")
        sql = "SELECT count(*) FROM notes WHERE id > iif((SELECT value FROM meta WHERE key = 'epoch') = ?, ?, 0)"
        return int(self._index.select(sql, (epoch, int(last or 0)))[0][0])

    def step(self) -> int:
        """Take in the next few notes, and return how many. Call after `load`."""
        with self._working:
            return self._index.db.rebuild_if_damaged(lambda: self.cache.rebuild_if_damaged(self._step))

    def _step(self) -> int:
        with self._index.db.reading() as db:
            epoch = get_meta(db, "epoch")
            table = self._table if self._table.epoch == epoch else _Table.empty(epoch)
            sql = "SELECT id, title FROM notes WHERE id > ? ORDER BY id LIMIT ?"
            found = db.execute(sql, (table.last_id, _NOTES_AT_ONCE)).fetchall()
            rows = [(number, title, *read_text(db, number)) for number, title in found]
            if not rows and len(table.ids) > db.execute("SELECT notes FROM totals").fetchone()[0]:
                table = table.only(np.isin(table.ids, [row[0] for row in db.execute("SELECT id FROM notes")]))
        notes: list[tuple[int, bool, list[Vector]]] = []
        fresh: dict[bytes, bytes] = {}
        with self.cache.reading() as db:
            for number, title, text, spans in rows:
                passages = [text[start:end].strip() for start, end in spans[1 : _MAX_PASSAGES + 1]] or [title]
                vectors = [self._vector(db, passage, fresh) for passage in passages]
                notes.append((number, analysis.language_of("".join(passages[:8])) == "zh", vectors))
                if len(fresh) >= _EMBEDDINGS_AT_ONCE:
                    break
        self._table = table.extended(notes) if notes else table
        if notes:
            with self.cache.writing() as db:
                db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", fresh.items())
                set_meta(db, f"done {self.name}", f"{epoch} {self._table.last_id}")
        return len(notes)

    def _vector(self, db: sqlite3.Connection, passage: str, fresh: dict[bytes, bytes]) -> Vector:
        assert self._model
        key = hashlib.sha256(self._model.fingerprint + passage.encode()).digest()[:16]
        row = db.execute("SELECT vector FROM vectors WHERE key = ?", (key,)).fetchone()
        if row is None and key not in fresh:
            fresh[key] = self._model.embed(passage).astype(np.float16).tobytes()
        return np.frombuffer(row[0] if row else fresh[key], np.float16).astype(np.float32)

    def embed_query(self, text: str) -> Vector | None:
        return self._model.embed(text) if self._model and len(self._table.ids) else None

    def nearness(self, db: sqlite3.Connection, query: Vector, where: Filter) -> Nearness | None:
        table = self._table
        if not len(table.ids) or table.epoch != get_meta(db, "epoch"):
            return None
        test, values = where.sql()
        if not test:
            return Nearness(table, query, None)
        allowed = [row[0] for row in db.execute(f"SELECT id FROM notes n WHERE 1 {test}", values)]
        return Nearness(table, query, np.isin(table.ids, allowed))
