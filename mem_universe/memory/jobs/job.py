"""A background job: a thread that does its work again and again, and outlives its own failures."""

import abc
import logging
import math
import threading
import time

from mem_universe.errors import MemError
from mem_universe.memory.events import BranchMoved
from mem_universe.memory.home import Home

log = logging.getLogger(__name__)

_REST_AFTER_FAILURE = 2


class Job(threading.Thread, abc.ABC):
    def __init__(self, home: Home) -> None:
        super().__init__(name=type(self).__name__, daemon=True)
        self.home = home
        self.stopping = threading.Event()
        self._alarm = threading.Condition()
        self._due = 0.0

    @classmethod
    def needed(cls, home: Home) -> bool:
        return True

    @abc.abstractmethod
    def work(self) -> float:
        """Do one round, and return how many seconds to rest."""

    def on_branch_moved(self, event: BranchMoved) -> None:
        """Called under the store's lock, in another thread: only `wake` or `postpone` here."""

    def wait_until_ready(self, seconds: float) -> None:
        """Wait for whatever a server should have done before it answers its first request."""

    def interrupt(self) -> None:
        """Have the thread end soon. A job whose round can be long also cuts that short."""
        self.stopping.set()
        self.wake()

    def finish(self) -> None:
        """A last step, once every job has been interrupted."""

    def wake(self, within: float = 0) -> None:
        """Have the next round start in so many seconds at the latest."""
        with self._alarm:
            if (due := time.monotonic() + within) < self._due:
                self._due = due
                self._alarm.notify()

    def postpone(self, seconds: float) -> None:
        """Have the next round start in so many seconds, and no sooner. A burst of calls then shares one round."""
        with self._alarm:
            self.wake(seconds)
            self._due = time.monotonic() + seconds

    def run(self) -> None:
        last_failure = ""
        while self._sleep_until_due():
            try:
                rest, last_failure = self.work(), ""
            except Exception as error:
                # A failure that lasts is logged once.
                if str(error) != last_failure and not self.stopping.is_set():
                    is_bug = not isinstance(error, MemError | OSError)
                    log.warning("Background job %s: %s", self.name, error, exc_info=is_bug)
                rest, last_failure = _REST_AFTER_FAILURE, str(error)
            self.wake(rest)

    def _sleep_until_due(self) -> bool:
        """False once the job is to stop."""
        with self._alarm:
            while not self.stopping.is_set() and (left := self._due - time.monotonic()) > 0:
                self._alarm.wait(left)
            self._due = math.inf
        return not self.stopping.is_set()
