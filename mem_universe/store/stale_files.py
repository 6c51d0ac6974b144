"""Working files that a commit could not update, because they held an edit by hand that was not committed."""

import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from mem_universe.disk import StateFile
from mem_universe.errors import Unavailable


class StaleFiles:
    """The list of such files. Changing it needs the store's lock.

    A stale file lacks what was committed since. Committing it whole would undo that, so it must be merged first.
    """

    def __init__(self, folder: Path) -> None:
        self._file = StateFile(folder / "behind.json")

    def bases(self) -> Mapping[str, str]:
        """For each stale path, the blob that its edit started from, or '' if it was a new file."""
        with contextlib.suppress(Unavailable):
            return dict(self._file.read().get("bases", {}))
        return {}

    def update(self, stale: Mapping[str, str], current: Iterable[str]) -> None:
        """Add paths with their bases, and drop those that are current again. A path keeps its first base."""
        known, dropped = self.bases(), set(current)
        bases = {path: base for path, base in {**stale, **known}.items() if path not in dropped}
        if bases != known:
            self._file.write(bases=bases)

    def drop(self, path: str) -> None:
        self.update(stale={}, current=[path])
