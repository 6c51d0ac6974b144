"""Which of several threads does the work of all."""

import math
import threading
import time
from collections.abc import Callable


class Leadership:
    """A lock whose waiters leave once their work has been done for them, and that its holder may let lapse."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._leader: int | None = None
        self._until = -math.inf  # When another thread may take over.

    def take(self, unless: Callable[[], bool]) -> bool:
        """Wait until nobody leads, and lead. False if `unless` comes true first, by a leader's doing."""
        with self._changed:
            while not unless():
                left = self._until - time.monotonic()
                if left <= 0:
                    self._leader, self._until = threading.get_ident(), math.inf
                    return True
                self._changed.wait(None if left == math.inf else left)
            return False

    def keep_for(self, seconds: float) -> None:
        """From now on, let another take over if this is not called again in so long. Once one has, it does nothing."""
        with self._changed:
            if self._leader == threading.get_ident():
                if self._until == math.inf or not seconds:  # Otherwise, those who wait will look again in time.
                    self._changed.notify_all()
                self._until = time.monotonic() + seconds

    def give_up(self) -> None:
        self.keep_for(0)

    def is_free(self) -> bool:
        return self._until <= time.monotonic()

    def wait_until_free(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(self.is_free, seconds)
