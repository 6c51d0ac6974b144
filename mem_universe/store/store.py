"""The one way to a commit, and the order of steps that lets it survive a crash at any of them."""

import contextlib
import errno
import logging
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dulwich.objects import Commit, ObjectID

from mem_universe import disk
from mem_universe.errors import Unavailable
from mem_universe.store import git_index
from mem_universe.store.git import GitError
from mem_universe.store.messages import Message
from mem_universe.store.objects import Batch, MissingObject, Objects
from mem_universe.store.repository import Repository
from mem_universe.store.snapshot import Edits, Snapshot, diff, edited
from mem_universe.store.stale_files import StaleFiles
from mem_universe.store.worktree import Checkout, Worktree

log = logging.getLogger(__name__)

_LOCK_SECONDS = 60
_NONE, _UNBORN = "-" * 40, "0" * 40


class _Progress(NamedTuple):
    """How far the working copy has followed. Git's index is at `indexed`; the files may lie between `old` and `new`."""

    indexed: str | None = None
    old: str | None = None
    new: str | None = None

    def encode(self) -> bytes:
        return " ".join(_NONE if commit is None else commit or _UNBORN for commit in self).encode()

    @classmethod
    def decode(cls, data: bytes) -> "_Progress":
        if not re.fullmatch(rb"([0-9a-f-]{40} ?){3}", data):
            return cls()
        return cls(*({_NONE: None, _UNBORN: ""}.get(word, word) for word in data.decode().split()))


@contextlib.contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except disk.LockTimeout:
        raise Unavailable("another process has held the store for too long. Retry, or run `mem doctor`.") from None
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        mend = "Free some disk space" if full else "Make the store writable (`mem doctor` helps)"
        raise Unavailable(f"the store cannot be written: {error.strerror}. {mend}, and retry.") from error


class Store:
    def __init__(self, repository: Repository, sign: Callable[[bytes], bytes]) -> None:
        self.repository = repository
        self.folder: Path = repository.folder
        self.git = repository.git
        self.objects = Objects(repository.git_dir / "objects")
        self.worktree = Worktree(repository.folder, tracks_run_bit=repository.tracks_run_bit)
        self.git_index = git_index.GitIndex(repository)
        self.stale_files = StaleFiles(repository.own)
        self.unpacked_bytes = 0
        # Called, with the lock still held, each time `advance` has moved the branch. It must be quick.
        self.on_branch_moved: Callable[[], None] = lambda: None
        self._sign = sign
        self._lock = disk.Lock(repository.own / "lock", _LOCK_SECONDS)
        self._progress_file = f"{repository.own}/progress"

    def head(self) -> str:
        return self.repository.head()

    def snapshot(self, commit: str | None = None) -> Snapshot:
        commit = self.head() if commit is None else commit
        return Snapshot(self.objects, commit, self.objects.root(commit))

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The lock that every change holds, across threads and processes."""
        with disk_errors(), self._lock.held():
            yield

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Hold the lock, with the working copy in a state that may be changed."""
        with self.locked():
            self._recover()
            self.repository.pin_branch()
            if reason := self.repository.busy():
                raise Unavailable(f"{reason}, and retry.")
            yield

    def commit(self, edits: Edits, author: str, message: Message, *, check_out: bool = True) -> str:
        """Commit the edits and update the working files. On return all is on disk. Call inside `changing`.

        Edits that were read from the working files need no `check_out`.
        """
        batch, parent = Batch(self.objects), self.snapshot()
        commit = self.build(batch, parent, edits, author, message, [parent.commit] if parent.commit else [])
        self.advance(parent, commit, batch, check_out=check_out)
        return commit

    def build(
        self, batch: Batch, base: Snapshot, edits: Edits, author: str, message: Message, parents: Sequence[str]
    ) -> str:
        """Add a signed commit of `base` plus the edits to the batch. Nothing is written."""
        tree = edited(batch, base.root, edits)
        name = re.sub(r"[<>\x00-\x1f]", "", author).strip() or "unknown"
        commit = Commit()
        commit.tree = ObjectID(tree.sha.encode())
        commit.parents = [ObjectID(parent.encode()) for parent in parents]
        commit.author = commit.committer = f"{name} <{re.sub(r'[ @]', '.', name)}@mem-universe.invalid>".encode()
        commit.author_time, commit.commit_time = int(message.time or time.time()), int(time.time())
        commit.author_timezone = commit.commit_timezone = 0
        commit.message = message.encode()
        commit.gpgsig = self._sign(commit.as_raw_string())
        sha = batch.add(b"commit", commit.as_raw_string())
        self.objects.remember_root(sha, tree.sha)
        return sha

    def save(self, batch: Batch) -> None:
        """Put objects on disk without moving the branch."""
        with disk.Staging(self.repository.temp) as staging:
            self._place_objects(staging, batch.stage(staging))

    def advance(self, old: Snapshot, commit: str, batch: Batch, *, check_out: bool = True) -> None:
        """Move the branch from `old` to the commit, and the working files after it. Call inside `changing`."""
        self.repository.temp.mkdir(exist_ok=True)
        self.git_index.hold()
        indexed = self._progress().indexed
        indexed = old.commit if indexed is None else indexed
        ref = f"{self.repository.git_dir}/refs/heads/{self.repository.branch}"
        deltas = diff(batch.tree, old.root, self.objects.root(commit)) if check_out else ()
        with disk.Staging(self.repository.temp) as staging:
            objects = batch.stage(staging)
            checkout = self.worktree.prepare(staging, deltas, batch.read)
            self._set_progress(_Progress(indexed, old.commit, commit), staging)
            self._lock_ref(staging, ref, commit)
            if self.head() != old.commit:
                raise Unavailable("a git command moved the store's branch during this change. Retry.")
            self._place_objects(staging, objects)
            staging.place(ref + ".lock", ref)
            self.unpacked_bytes += batch.size
            self.on_branch_moved()
            try:
                self._apply(checkout)
            except OSError as error:
                # The commit stands. The next change or start finishes the files, or says why it cannot.
                log.warning("The working files lag behind commit %s: %s", commit, error)
                return self._confirm(staging)
            self._confirm(staging)
        with contextlib.suppress(OSError):
            self._set_progress(_Progress(indexed))
        return None

    def _apply(self, checkout: Checkout) -> None:
        skipped = checkout.apply()
        self.stale_files.update(skipped, (path for path, *_ in checkout.writes if path not in skipped))

    @staticmethod
    def _confirm(staging: disk.Staging) -> None:
        try:
            staging.sync_names()
        except OSError as error:
            raise Unavailable(
                f"the change is committed, but the disk did not confirm it ({error.strerror}). Read before you retry."
            ) from error

    @staticmethod
    def _place_objects(staging: disk.Staging, objects: list[tuple[str, str]]) -> None:
        staging.sync_files()
        for name, target in objects:
            staging.place(name, target)
        staging.sync_names()

    @staticmethod
    def _lock_ref(staging: disk.Staging, ref: str, commit: str) -> None:
        staging.make_folder(os.path.dirname(ref))
        deadline = git_index.lock_deadline()
        while True:
            try:
                return staging.write(ref + ".lock", commit.encode() + b"\n")
            except FileExistsError:
                git_index.wait_for(ref + ".lock", deadline)

    def _progress(self) -> _Progress:
        try:
            with open(self._progress_file, "rb", buffering=0) as file:
                return _Progress.decode(file.read())
        except FileNotFoundError:
            return _Progress()

    def _set_progress(self, progress: _Progress, staging: disk.Staging | None = None) -> None:
        # One small write in place: it cannot tear, and needs no new block on a full disk.
        descriptor = os.open(self._progress_file, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            os.pwrite(descriptor, progress.encode(), 0)
            if staging:
                staging.include(os.dup(descriptor))
        finally:
            os.close(descriptor)

    def _recover(self) -> None:
        """Finish or drop a change that was cut short, so that it is never taken for an edit by hand."""
        progress = self._progress()
        if progress.old is None or progress.new is None:
            return
        if self.head() == progress.new:
            deltas = self.snapshot(progress.new).changes_since(self.snapshot(progress.old))
            with disk.Staging(self.repository.temp) as staging:
                checkout = self.worktree.prepare(staging, deltas, self.objects.read)
                staging.sync_files()
                self._apply(checkout)
                staging.sync_names()
        else:
            lock = self.repository.git_dir / f"refs/heads/{self.repository.branch}.lock"
            if lock.exists() and lock.read_bytes().strip(b"\0\n") in (b"", progress.new.encode()):
                lock.unlink()
        self._set_progress(_Progress(progress.indexed))

    def git_index_lags(self) -> bool:
        """While the owner is busy in git, its index is theirs, and catches up afterwards."""
        return self.git_index.held() or (self._progress().indexed is not None and not self.repository.busy())

    def update_git_index(self) -> None:
        """Bring git's index up to the branch and release `index.lock`. Writes go on while git works."""
        if not self.git_index_lags():
            return None
        with self.locked():
            self._recover()
            indexed, target = self._progress().indexed, self.snapshot()
            if indexed is None or self.repository.busy():
                self._set_progress(_Progress(indexed))
                return self.git_index.release()
            self.git_index.hold()
        with disk_errors():
            copy = self._index_at(target, indexed)
        with self.locked():
            self._recover()
            if self._progress().indexed != indexed or not self.git_index.held():
                return disk.remove(copy)
            os.replace(copy, self.git_index.path)
            disk.sync(self.repository.git_dir)
            done = self.head() == target.commit
            self._set_progress(_Progress(None if done else target.commit))
            if done:
                self.git_index.release()
        return None

    def _index_at(self, target: Snapshot, indexed: str) -> str:
        try:
            return self.git_index.updated_copy(target.changes_since(self.snapshot(indexed)), afresh=False)
        except (FileNotFoundError, GitError, MissingObject):
            return self.git_index.updated_copy(target.changes_since(self.snapshot("")), afresh=True)

    def rebuild_git_index(self) -> None:
        with self.changing():
            self.git_index.hold()
            disk.remove(self.git_index.path)
            self._set_progress(_Progress(""))
        self.update_git_index()
