"""The one event of a home: its branch has moved, by a write, a sync, another process or the owner's own git."""

import threading
from collections.abc import Callable
from typing import NamedTuple


class BranchMoved(NamedTuple):
    """Several moves by another process may show as one. `old` is '' before the first commit."""

    old: str
    new: str


class BranchEvents:
    """`head` reads the branch's commit from the disk."""

    def __init__(self, head: Callable[[], str]) -> None:
        self._head = head
        self._announced = ""
        self._listeners: list[Callable[[BranchMoved], None]] = []
        self._lock = threading.Lock()

    def subscribe(self, listener: Callable[[BranchMoved], None]) -> None:
        """The listener is called in the thread that moved the branch, under the store's lock, so it must be quick."""
        with self._lock:
            if not self._listeners:
                self._announced = self._head()
            self._listeners.append(listener)

    def check(self) -> None:
        """Tell the listeners if the branch has moved since they last heard."""
        with self._lock:
            if self._listeners and (head := self._head()) != self._announced:
                event, self._announced = BranchMoved(self._announced, head), head
                for listener in self._listeners:
                    listener(event)
