"""Runs the memory's blocking calls off the event loop."""

from collections.abc import Callable
from typing import TypeVar

import anyio
import anyio.to_thread

T = TypeVar("T")


class Workers:
    """Changes wait for the store's lock in threads of their own, so no number of them can hold up a read."""

    def __init__(self) -> None:
        self._reads = anyio.CapacityLimiter(32)
        self._changes = anyio.CapacityLimiter(4)

    async def read(self, work: Callable[[], T]) -> T:
        return await anyio.to_thread.run_sync(work, limiter=self._reads)

    async def change(self, work: Callable[[], T]) -> T:
        return await anyio.to_thread.run_sync(work, limiter=self._changes)
