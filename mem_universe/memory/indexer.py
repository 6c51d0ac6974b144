"""Keeps the index in step with the store and the mounts. A write, a pull and a lost cache are all one case."""

import contextlib
import logging
import random
import sqlite3
import threading
import time

from mem_universe.memory import unreadable
from mem_universe.memory.mounts import Mounts
from mem_universe.note import encoding, notes, paths, text
from mem_universe.search import Index, Queued
from mem_universe.search.document import Document
from mem_universe.store import History, Store
from mem_universe.store.objects import CommitInfo, MissingObject

log = logging.getLogger(__name__)

# Up to so many files are indexed in one transaction. A larger change goes to the queue.
_AT_ONCE = 100
# Up to so many new commits are read one by one, which needs no git process.
_RECENT_COMMITS = 32
# A request waits for a queue of up to so many files, and so many seconds for another thread's indexing.
_WORTH_WAITING = 2000
_PATIENCE = 3
# A stamp is made a moment before its commit.
_STAMP_SLACK = 5
_ROOM_FOR_STAMPS = 1024


def read_note(path: str, data: bytes) -> notes.Note:
    """The file as search sees it: up to the size limit, and with no text if it is binary."""
    decoded = encoding.decode(data)
    content = text.clip(decoded.text, notes.MAX_NOTE + _ROOM_FOR_STAMPS) if decoded else ""
    return notes.Note.of(path, text.cr_to_lf(content))


class Indexer:
    def __init__(self, store: Store, history: History, index: Index, mounts: Mounts) -> None:
        self._store = store
        self._history = history
        self._index = index
        self._mounts = mounts
        self._following = threading.Lock()
        self._following_since = 0.0
        self._draining = threading.Lock()
        self._mounted: object = None

    def _state(self) -> tuple[str, bool, bool]:
        """The commit that is indexed, whether files wait, and whether the mounts are as last scanned."""
        sql = """SELECT (SELECT value FROM meta WHERE key = 'commit'), (SELECT value FROM meta WHERE key = 'epoch'),
            EXISTS(SELECT 1 FROM queue)"""
        commit, epoch, waiting = self._index.select(sql)[0]
        return commit or "", bool(waiting), self._mounted == (epoch, self._mounts.files)

    def pending(self) -> int:
        commit, waiting, mounted = self._state()
        behind = commit != self._store.head() or not mounted
        return int(self._index.select("SELECT count(*) FROM queue")[0][0] if waiting else 0) + behind

    def refresh(self, *, drain: bool = True) -> int:
        """Catch up as far as a request can afford to, and return what is still pending."""
        if not self._queue_mended_notes() and not self.pending():
            return 0
        try:
            self.follow(patient=False)
            while drain and 0 < self.pending() <= _WORTH_WAITING and self.drain():
                pass
        except sqlite3.OperationalError as error:
            log.warning("The search index cannot be updated: %s", error)
        return self.pending()

    def unreadable_paths(self) -> list[str]:
        """The notes that search cannot find by their text, because their blobs are missing or damaged."""
        return [item.path for item in self._unreadable()]

    def _unreadable(self) -> list[Queued]:
        def work() -> list[Queued]:
            with self._index.db.reading() as db:
                return unreadable.listed(db)

        return self._index.db.rebuild_if_damaged(work)

    def _queue_mended_notes(self) -> bool:
        """Queue the unreadable notes whose blobs are back, and say if there were any."""
        waiting = self._unreadable()
        if not waiting:
            return False
        self._store.objects.forget_packs()  # A damaged pack may have been replaced.
        # A lost pack may take thousands along. A few tell whether anything has changed, and keep a request quick.
        if not any(map(self._is_readable, random.sample(waiting, min(len(waiting), _AT_ONCE)))):
            return False
        mended = set(filter(self._is_readable, waiting))
        with contextlib.suppress(sqlite3.OperationalError), self._index.db.writing() as db:
            still_listed = [item for item in unreadable.listed(db) if item in mended]
            Index.enqueue(db, still_listed)
            unreadable.update(db, (item.path for item in still_listed), failed=[])
        return True

    def _is_readable(self, item: Queued) -> bool:
        try:
            self._store.objects.read(item.version)
        except MissingObject:
            return False
        return True

    def follow(self, *, patient: bool = True) -> None:
        """Index what changed, or queue it if that is much. Unless `patient`, don't wait out a rebuild."""
        while not self._following.acquire(timeout=0.05):
            if not patient and time.monotonic() > self._following_since + _PATIENCE:
                return
        try:
            self._following_since = time.monotonic()
            self._index.db.rebuild_if_damaged(self._follow)
        finally:
            self._following.release()

    def _follow(self) -> None:
        while True:
            old, _, mounted = self._state()
            head, files = self._store.head(), self._mounts.files
            if old == head and mounted:
                return
            try:
                changes = {} if old == head else self._recent_changes(old, head)
            except MissingObject:  # An older commit is missing, as in a shallow clone.
                changes = None
            changes = self._all_changes(head) if changes is None else changes
            if not mounted:
                changes |= self._mount_changes()
            items = [item for item in changes.values() if item]
            failed: list[Queued] = []
            documents = [self._document(item, failed) for item in items] if len(items) <= _AT_ONCE else None
            with self._index.db.writing() as db:
                if Index.commit(db) != old:
                    continue
                for path in (path for path, item in changes.items() if not item):
                    Index.remove(db, path)
                if documents is None:
                    Index.enqueue(db, items)
                for item, document in documents or ():
                    Index.put(db, item, document)
                unreadable.update(db, changes, failed)
                epoch = Index.set_commit(db, head)
            self._mounted = (epoch, files)
            return

    def _recent_changes(self, old: str, head: str) -> dict[str, Queued | None] | None:
        """The changes in a short line of commits, read in process; None if `head` does not follow `old` so simply."""
        line: list[tuple[str, CommitInfo]] = []
        while head != old:
            commit = self._store.objects.commit(head) if head and len(line) < _RECENT_COMMITS else None
            if commit is None or len(commit.parents) > 1:
                return None
            line.append((head, commit))
            head = commit.parent
        changes: dict[str, Queued | None] = {}
        for sha, commit in reversed(line):
            parent, when, author = commit.parent, commit.time, commit.author
            for path, before, after in self._store.snapshot(sha).changes_since(self._store.snapshot(parent)):
                if paths.served(path) and not path.startswith(paths.MOUNTS + "/"):
                    changes.pop(path, None)
                    earlier = before.sha if before and before.is_file else ""
                    changes[path] = Queued(path, after.sha, when, author, earlier) if after and after.is_file else None
        return changes

    def _all_changes(self, head: str) -> dict[str, Queued | None]:
        """The same, by comparing the trees, or the whole store with the index if its commit is gone."""
        snapshot, layers = self._store.snapshot(head), tuple(f"{layer}/" for layer in paths.LAYERS)
        try:
            deltas = snapshot.changes_since(self._store.snapshot(self._state()[0]))
            wanted = {path: new.sha if new and new.is_file else None for path, _, new in deltas}
        except MissingObject:
            with self._index.db.reading() as db:
                wanted = dict.fromkeys(Index.versions(db, ""))
            wanted |= {path: entry.sha for path, entry in snapshot.walk()}
        wanted = {path: sha for path, sha in wanted.items() if path.startswith(layers) and paths.served(path)}
        last = self._history.last_changes(list(wanted) if len(wanted) <= _AT_ONCE else None)
        changes: dict[str, Queued | None] = {}
        # Oldest first, so that ids order equal matches the same way after a rebuild.
        for path in sorted(wanted, key=lambda path: last[path].id if path in last else 0):
            sha, change = wanted[path], last.get(path)
            known = (change.time, change.by, "" if change.action == "move" else change.old) if change else (0, "", "")
            changes[path] = Queued(path, sha, *known) if sha else None
        return changes

    def _mount_changes(self) -> dict[str, Queued | None]:
        with self._index.db.reading() as db:
            known = {
                path: mark for prefix in self._mounts.prefixes for path, mark in Index.versions(db, prefix).items()
            }
        files = self._mounts.files
        changes: dict[str, Queued | None] = dict.fromkeys(known.keys() - files.keys())
        for path, file in files.items():
            if known.get(path) != file.mark:
                changes[path] = Queued(path, file.mark, file.modified_ns / 1e9, file.name)
        return changes

    def _document(self, item: Queued, failed: list[Queued]) -> tuple[Queued, Document]:
        """A note whose blob cannot be read is indexed by its name alone, and added to `failed`."""
        data = b""
        if item.path.startswith(paths.MOUNTS + "/"):
            file = self._mounts.read(item.path)
            # Another process may have queued a mount that this one lacks: an empty mark has it indexed again.
            data, item = (file.data, item) if file else (b"", item._replace(version=""))
        else:
            try:
                data = self._store.objects.read(item.version)
            except MissingObject as error:
                log.warning("%r is not indexed: %s", item.path, error.message)
                failed.append(item)
        note = read_note(item.path, data)
        stamped = note.updated
        # A note's own date holds, as after an import, unless the last change passed it by, as an editor does.
        if stamped and stamped < item.updated - _STAMP_SLACK and not self._had_stamp(item, stamped):
            item = item._replace(updated=stamped, author=note.meta.text("updated_by")[:64] or item.author)
        return item, Document.of(note, len(data))

    def _had_stamp(self, item: Queued, stamped: float) -> bool:
        with contextlib.suppress(MissingObject):
            return (
                bool(item.earlier) and read_note(item.path, self._store.objects.read(item.earlier)).updated == stamped
            )
        return False

    def drain(self) -> int:
        """Index the next few queued files, and return how many."""
        with self._draining:
            return self._index.db.rebuild_if_damaged(self._drain)

    def _drain(self) -> int:
        with self._index.db.reading() as db:
            items = Index.queued(db, _AT_ONCE)
        done, size = [], 0
        failed: list[Queued] = []
        for item in items:
            done.append((item, *self._document(item, failed)))
            if (size := size + len(done[-1][2].note.text)) > notes.MAX_NOTE // 4:
                break
        if done:
            with self._index.db.writing() as db:
                current = {queued.path for queued, _, _ in done if Index.still_queued(db, queued)}
                for _, item, document in done:
                    if item.path in current:
                        Index.put(db, item, document)
                unreadable.update(db, current, [item for item in failed if item.path in current])
        return len(done)
