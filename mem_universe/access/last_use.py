"""When each token or grant was last used: the time of an empty file in `state/used/`."""

import contextlib
import time
from pathlib import Path

from mem_universe.access.secret import digest
from mem_universe.note import times

_PRECISION_SECONDS = 60


class LastUse:
    """It goes by name, so `forget` a name when its token ends, and when a new one takes it."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "used"
        self._recorded: dict[str, float] = {}

    def record(self, name: str) -> None:
        """Record a use, at most once a minute. A full disk must not fail the call."""
        now, file = time.time(), self._file(name)
        if now - self._recorded.get(name, 0) > _PRECISION_SECONDS or not file.exists():
            self._recorded[name] = now
            with contextlib.suppress(OSError):
                self._folder.mkdir(mode=0o700, exist_ok=True)
                file.touch(mode=0o600)

    def last(self, name: str) -> str | None:
        try:
            return times.iso(self._file(name).stat().st_mtime)
        except OSError:
            return None

    def forget(self, name: str) -> None:
        self._file(name).unlink(missing_ok=True)

    def _file(self, name: str) -> Path:
        return self._folder / digest(name)[:16]
