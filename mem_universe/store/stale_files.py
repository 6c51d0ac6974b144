"""Working files that a commit could not update, because they held an edit by hand that was not committed."""

import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from mem_universe.disk import StateFile
from mem_universe.errors import Unavailable


class StaleFiles:
    """Such a file lacks what was committed since, so it must be merged, never committed whole. Needs the lock."""

    def __init__(self, folder: Path) -> None:
        self._file = StateFile(folder / "behind.json")

    def bases(self) -> Mapping[str, str]:
        """For each path, the blob that the edit started from, or '' if there was none."""
        with contextlib.suppress(Unavailable):
            return dict(self._file.read().get("bases", {}))
        return {}

    def update(self, skipped: Mapping[str, str], current: Iterable[str]) -> None:
        known, gone = self.bases(), set(current)
        bases = {path: base for path, base in {**skipped, **known}.items() if path not in gone}
        if bases != known:
            self._file.write(bases=bases)
