"""Commits what the owner changes in the working copy with an editor."""

import logging
import re
from collections.abc import Callable, Container, Iterable

from mem_universe import disk
from mem_universe.errors import Conflict, InvalidPath
from mem_universe.note import paths
from mem_universe.note.merge import merge_file
from mem_universe.note.text import count
from mem_universe.store.git import GitError
from mem_universe.store.messages import Message
from mem_universe.store.snapshot import Delta, File, Snapshot
from mem_universe.store.store import Store
from mem_universe.store.trees import Entry, to_bytes, to_text
from mem_universe.store.worktree import Obstacle, checked_out

log = logging.getLogger(__name__)

AUTHOR = "hand"
_SCRATCH = re.compile(
    r"(^|/)(#[^/]*#|~\$[^/]*|4913|Thumbs\.db|desktop\.ini)$"
    r"|(~|\.sw[a-px]|\.tmp(\.[\d.]+)?|\.temp|\.crswap|\.crdownload|\.kate-swp|___jb_\w+___)$"
)
_BYTES_PER_COMMIT = 64 * 1024 * 1024


def _adoptable(path: str) -> bool:
    """Whether a file that git does not track yet is ours to commit."""
    inside = path.partition("/")[0] in paths.LAYERS and "/" in path
    return (inside or path.lower() == "readme.md") and "/." not in path and not _SCRATCH.search(path)


class HandEdits:
    """`screen` is given a file's new and committed bytes, and returns why it must not be committed, if so."""

    def __init__(self, store: Store, screen: Callable[[bytes, bytes], object | None]) -> None:
        self._store = store
        self._screen = screen
        self.held: dict[str, str] = {}

    def differs(self, path: str, snapshot: Snapshot) -> bool:
        """A quick test of one path that a watcher reported, which may just be our own write."""
        entry = snapshot.entry(path)
        if not paths.safe(path) or (entry is None and not _adoptable(path)):
            return False
        found = self._store.worktree.read(path)
        return path in self.held or not self._store.worktree.same(found, entry)

    def commit_all(self) -> None:
        candidates = self._candidates()
        held: dict[str, str] = {}
        if candidates:
            with self._store.changing():
                self._commit(candidates, held)
        for path in held.keys() - self.held.keys():
            log.warning("Not committed: %r %s.", path, held[path])
        self.held = held

    def _candidates(self) -> list[str]:
        arguments = ("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all")
        try:
            listing = self._store.git.run(*arguments)
        except GitError as error:
            if "index" not in error.message:
                raise
            self._store.rebuild_git_index()
            listing = self._store.git.run(*arguments)
        snapshot = self._store.snapshot()
        changed = dict.fromkeys(to_text(row[3:]) for row in listing.split(b"\0") if row)
        return [
            path for path in changed | dict(self._store.stale_files.bases()) if _adoptable(path) or snapshot.file(path)
        ]

    def commit_before_change(self, looked_at: Iterable[str], changing: Container[str] = ()) -> bool:
        """Commit edits at these paths, and say if there were any. Refuse to overwrite one that is held back."""
        store, snapshot = self._store, self._store.snapshot()
        edited = []
        for path in looked_at:
            found = store.worktree.read(path)
            if found is Obstacle.LINK:
                raise InvalidPath(f"{path} {found.value}, which the store never follows. Choose another path.")
            if (
                found is Obstacle.BLOCKED
                and path in changing
                and not snapshot.entry(path)
                and not any(entry.is_file for _, entry in snapshot.spelled(path))
            ):
                raise Conflict(f"{path} {found.value} in the working copy. Choose another path.")
            if found is not Obstacle.BLOCKED and not store.worktree.same(found, snapshot.file(path)):
                edited.append(path)
        if not edited:
            return False
        held: dict[str, str] = {}
        self._commit(edited, held, honour_ignores=True)
        for path in (path for path in held if path in changing):
            raise Conflict(
                f"{path} has an edit by hand that is not committed: it {held[path]}. Ask the owner to mend that."
            )
        return store.head() != snapshot.commit

    def commit_before_merge(self, about_to_change: Iterable[str]) -> bool:
        """The same for a sync, which goes ahead regardless: a file that is held back stays on disk as it is."""
        head = self._store.head()
        self._commit(about_to_change, {}, honour_ignores=True)
        return self._store.head() != head

    def _ignored(self, path: str) -> bool:
        try:
            arguments = ("--no-literal-pathspecs", "check-ignore", "--no-index", "-z", "--stdin")
            return bool(self._store.git.run(*arguments, stdin=b"./" + to_bytes(path) + b"\0"))
        except GitError as error:
            if error.status != 1:
                raise
            return False

    def _commit(self, candidates: Iterable[str], held: dict[str, str], *, honour_ignores: bool = False) -> None:
        """`git status` leaves ignored files out itself; paths from elsewhere need `honour_ignores`."""
        store, snapshot = self._store, self._store.snapshot()
        edits: dict[str, File | None] = {}
        conflicts: list[tuple[str, str]] = []
        size, bases = 0, store.stale_files.bases()
        for path in candidates:
            if path.endswith("/"):
                held[path] = "is a git repository of its own"
                continue
            entry = snapshot.entry(path)
            if not paths.safe(path) or (entry and not entry.is_folder and not checked_out(path, entry)):
                continue
            entry = checked_out(path, entry)
            found = store.worktree.read(path)
            if path in bases and (not entry or store.worktree.same(found, entry)):
                store.stale_files.update({}, [path])
            if store.worktree.same(found, entry) or found is Obstacle.BLOCKED:
                continue
            behind = entry and path in bases
            if isinstance(found, Obstacle):
                held[path] = found.value
            elif found and (not bases[path] if behind else honour_ignores and not entry) and self._ignored(path):
                held[path] = "is kept out of git by .gitignore"
            elif found and (finding := self._screen(found.data, snapshot.read(entry) if entry else b"")):
                held[path] = f"holds a secret ({finding})"
            elif found and not entry and self._screen(to_bytes(path), b""):
                held[path] = "has a secret in its name"
            else:
                if behind and entry:
                    found = self._caught_up(path, bases[path], entry, found, conflicts)
                    if found is None or store.worktree.same(found, entry):
                        continue
                keep_mode = found and not store.repository.tracks_run_bit
                edits[path] = File(found.data, bool(entry and entry.executable)) if found and keep_mode else found
                size += len(found.data) if found else 0
            if size > _BYTES_PER_COMMIT:
                self._record(edits, conflicts)
                edits, conflicts, size = {}, [], 0
        self._record(edits, conflicts)

    def _caught_up(
        self, path: str, base: str, entry: Entry, found: File | None, conflicts: list[tuple[str, str]]
    ) -> File | None:
        """Merge into a working file what was committed while it was behind. None if it changed yet again."""
        store, overlapped = self._store, False
        result = File(store.objects.read(entry.sha), entry.executable)  # An edit beats a delete.
        if found:
            data, overlapped = merge_file(path, store.objects.read(base) if base else b"", result.data, found.data)
            result = File(data, found.executable)
        with disk.Staging(store.repository.temp) as staging:
            change = Delta(path, found.entry if found else None, result.entry)
            checkout = store.worktree.prepare(staging, [change], lambda _: result.data)
            staging.sync_files()
            if checkout.apply():
                return None
            staging.sync_names()
        store.stale_files.update({}, [path])
        if overlapped:
            conflicts.append((path, store.git.text("rev-list", "-1", store.head(), "--", path)))
        return result

    def _record(self, edits: dict[str, File | None], conflicts: list[tuple[str, str]]) -> None:
        if edits:
            what = next(iter(edits)) if len(edits) == 1 else count(len(edits), "file")
            message = Message(f"edit by hand: {what}", action="hand", conflicts=conflicts)
            self._store.commit(edits, AUTHOR, message, check_out=False)
