"""A lock that holds across threads and processes."""

import contextlib
import fcntl
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path


class LockTimeout(Exception):
    pass


class Lock:
    """Re-entrant, across threads and processes. filelock's would cost every write half a millisecond."""

    def __init__(self, path: Path, seconds: float) -> None:
        self._path, self._seconds = path, seconds
        self._threads = threading.RLock()
        self._taken = False

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        with self._threads, contextlib.ExitStack() as stack:
            if not self._taken:
                descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o644)
                stack.callback(os.close, descriptor)
                self._take(descriptor)
                # Closing alone would leave it with a child that was forked and has not started its program yet.
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
                stack.callback(setattr, self, "_taken", False)
                self._taken = True
            yield

    def _take(self, descriptor: int) -> None:
        deadline = time.monotonic() + self._seconds
        while time.monotonic() < deadline:
            with contextlib.suppress(BlockingIOError):
                return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.001)
        raise LockTimeout
