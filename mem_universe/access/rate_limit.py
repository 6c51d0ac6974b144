"""A limit on how often each token may call."""

import math
import time
from collections import defaultdict, deque


class RateLimit:
    """A sliding window of one minute for each name; 0 means no limit. It has no lock: only the event loop uses it."""

    def __init__(self, per_minute: int) -> None:
        self._limit = per_minute
        self._calls: defaultdict[str, deque[float]] = defaultdict(deque)

    def wait(self, name: str) -> int:
        """Count a call and return 0, or return the seconds until one is allowed."""
        if not self._limit:
            return 0
        now, calls = time.monotonic(), self._calls[name]
        while calls and calls[0] <= now - 60:
            calls.popleft()
        if len(calls) >= self._limit:
            return max(1, math.ceil(calls[0] + 60 - now))
        calls.append(now)
        return 0
