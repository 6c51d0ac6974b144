"""What a server does in the background. Each job has a thread, and outlives its own failures."""

import contextlib
import logging
import os
import threading
import time
from collections.abc import Callable

import watchfiles

from mem_universe.errors import MemError
from mem_universe.memory.home import Home
from mem_universe.note import paths
from mem_universe.store import packing
from mem_universe.store.git import Git

log = logging.getLogger(__name__)

_QUIET_SECONDS = 0.1
_RESCAN_SECONDS = 60
_PACK_CHECK_SECONDS = 600
_MODEL_RETRY_SECONDS = 600
_LAST_PUSH_SECONDS = 4


class Upkeep:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._stopping = threading.Event()
        self._wakers: dict[str, threading.Event] = {}
        self._threads: list[threading.Thread] = []
        self._scanned, self._tried_remote = threading.Event(), threading.Event()
        self._packer = Git(home.store.folder, home.store.repository.git_dir)
        self._last_change = self._next_sync = self._next_pack = self._next_report = 0.0
        self._settle_seconds = self._backoff = 0.0
        self._settling = False

    def start(self) -> None:
        jobs = [self._watch, self._settle, self._index, self._pack]
        jobs += [self._sync] if self._home.sync else []
        jobs += [self._embed] if self._home.embeddings else []
        self._wakers = {job.__name__: threading.Event() for job in jobs}
        for job in jobs:
            self._threads.append(threading.Thread(target=self._repeat, args=(job,), name=job.__name__, daemon=True))
            self._threads[-1].start()

    def wait_until_current(self, deadline: float) -> None:
        """Give the first look at the working copy, and a first clone, until the deadline to finish."""
        cloning = [self._tried_remote] if self._home.sync and not self._home.sync.cloned else []
        for event in (self._scanned, *cloning):
            event.wait(max(deadline - time.monotonic(), 0))

    def changed(self) -> None:
        self._last_change = time.monotonic()
        self._next_sync = 0
        for name in ("_sync", "_embed"):
            if name in self._wakers:
                self._wakers[name].set()
        if not self._settling:
            self._wakers["_settle"].set()

    def stop(self) -> None:
        """End the jobs, then try a last push."""
        self._stopping.set()
        for waker in self._wakers.values():
            waker.set()
        self._packer.stop()
        if sync := self._home.sync:
            sync.interrupt()
        deadline = time.monotonic() + 1.5
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        self._home.take_in_edits()
        with contextlib.suppress(MemError):
            if sync and sync.unpushed:
                sync.run(seconds=_LAST_PUSH_SECONDS)

    def _repeat(self, job: Callable[[], float]) -> None:
        """A job returns how long to rest. A failure is logged once, until it changes."""
        waker, last_failure = self._wakers[job.__name__], ""
        while not self._stopping.is_set():
            try:
                rest, last_failure = job(), ""
            except Exception as error:
                if str(error) != last_failure and not self._stopping.is_set():
                    log.warning(
                        "Background job %s: %s",
                        job.__name__[1:],
                        error,
                        exc_info=not isinstance(error, MemError | OSError),
                    )
                rest, last_failure = 2, str(error)
            waker.wait(rest)
            waker.clear()

    def _settle(self) -> float:
        """Once writes pause, catch up what they left for later."""
        pause = self._last_change + min(max(_QUIET_SECONDS, self._settle_seconds), 2) - time.monotonic()
        self._settling = pause > 0
        if self._settling:
            return pause
        started = time.monotonic()
        if self._home.store.git_index_lags():
            self._home.store.update_git_index()
            self._settle_seconds = time.monotonic() - started
        self._home.history.catch_up()
        return 1

    def _index(self) -> float:
        indexer = self._home.indexer
        if not self._scanned.wait(1):
            return 0
        if not indexer.pending():
            if self._next_report:
                log.info("The index is complete.")
            self._next_report = 0
            return 1
        indexer.follow()
        if indexer.drain() and time.monotonic() > self._next_report and (left := indexer.pending()):
            log.info("Indexing: %s files to go.", f"{left:,}")
            self._next_report = time.monotonic() + 5
        return 0

    def _embed(self) -> float:
        assert self._home.embeddings
        if not self._home.embeddings.load():
            self._stopping.wait(_MODEL_RETRY_SECONDS)
            return 0
        return 0 if self._home.embeddings.step() else 0.5

    def _pack(self) -> float:
        if packing.due(self._home.store) or time.monotonic() > self._next_pack:
            self._next_pack = time.monotonic() + _PACK_CHECK_SECONDS
            packing.pack(self._home.store, self._packer)
        return 2

    def _sync(self) -> float:
        sync, longest = self._home.sync, self._home.settings.mem_sync_seconds
        assert sync
        # Commits of other processes, and the owner's own, are pushed too.
        if time.monotonic() >= self._next_sync or (not self._backoff and sync.unpushed):
            self._next_sync = float("inf")
            try:
                if sync.run().changed:
                    self._wakers["_settle"].set()
                    self._wakers["_index"].set()
                self._backoff = 0
            except MemError:
                self._backoff = min(max(self._backoff * 2, 0.5), longest)
            finally:
                self._next_sync = min(self._next_sync, time.monotonic() + (self._backoff or longest))
                self._tried_remote.set()
            self._stopping.wait(0.2)  # A burst of writes shares a push.
        return min(max(self._next_sync - time.monotonic(), 0), 1)

    def _layout(self) -> dict[str, tuple[int, int]]:
        """The folders to watch, and the store's top-level files. `.git` is left out: every commit stirs it."""
        store, found = self._home.store.folder, {}
        places = [
            entry.path for entry in os.scandir(store) if not entry.name.startswith(".") and not entry.is_symlink()
        ]
        for place in [*places, *map(str, self._home.settings.mem_mounts.values()), f"{store}/.gitignore"]:
            with contextlib.suppress(OSError):
                status = os.stat(place)
                found[place] = (status.st_ino, 0 if os.path.isdir(place) else status.st_mtime_ns)
        return found

    def _watch(self) -> float:
        """Follow edits by hand until the layout changes. Where the system cannot report them, look every 2 s."""
        self._scan()
        layout = self._layout()
        folders = [place for place, (_, modified) in layout.items() if not modified]
        rescan = 0.0  # Once more when the watch is in place, for what changed while it was being set up.
        with contextlib.suppress(OSError, RuntimeError):
            for events in watchfiles.watch(
                *folders,
                watch_filter=None,
                debounce=1000,
                step=200,
                stop_event=self._stopping,
                rust_timeout=1000,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            ):
                if self._layout() != layout:
                    return 0
                if time.monotonic() > rescan or self._home.blocked or self._edited({place for _, place in events}):
                    self._scan()
                    rescan = time.monotonic() + _RESCAN_SECONDS
        return 2

    def _edited(self, places: set[str]) -> bool:
        store = self._home.store
        for place in places:
            path = place.removeprefix(f"{store.folder}/")
            if path.partition("/")[0] not in paths.LAYERS:
                return True
            if self._home.hand.differs(path, store.snapshot()):
                return True
        return False

    def _scan(self) -> None:
        head = self._home.store.head()
        self._home.take_in_edits()
        self._scanned.set()
        self._wakers["_index"].set()
        if self._home.store.head() != head:
            self.changed()
