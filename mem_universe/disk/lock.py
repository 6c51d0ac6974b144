"""A lock that holds across threads and processes."""

import contextlib
import fcntl
import math
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

_RETRY_SECONDS = 0.001


class LockTimeout(Exception):
    """The lock's holder did not let go in time."""


class Lock:
    """An exclusive `flock` on a file, which the system releases if its holder dies.

    A thread that holds this object may take it again, and other threads wait their turn at it without limit. `seconds`
    limits the wait for any other holder of the file, in this process or another; with 0, there is a single try.
    """

    def __init__(self, path: Path, seconds: float = math.inf, *, mode: int = 0o644) -> None:
        self._path, self._seconds, self._mode = path, seconds, mode
        self._threads = threading.RLock()
        self._taken = False
        self._in_a_hurry = False

    def hurry(self, seconds: float) -> None:
        """Cut every wait to so long, one that has begun too. Once one has run out, each later one is a single try."""
        self._seconds, self._in_a_hurry = min(self._seconds, seconds), True

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        with self._threads:
            if self._taken:  # By this very thread, further up its stack.
                yield
                return
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, self._mode)
            try:
                self._take(descriptor)
                self._taken = True
                yield
            finally:
                self._taken = False
                # A child that was forked meanwhile shares the descriptor until it starts its program, so closing ours
                # is not enough to let go.
                fcntl.flock(descriptor, fcntl.LOCK_UN)
                os.close(descriptor)

    def _take(self, descriptor: int) -> None:
        # `flock` cannot wait for a limited time, so it is asked not to wait, again and again.
        started = time.monotonic()
        while True:
            with contextlib.suppress(BlockingIOError):
                return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if time.monotonic() >= started + self._seconds:
                if self._in_a_hurry:
                    self._seconds = 0
                raise LockTimeout
            time.sleep(_RETRY_SECONDS)
