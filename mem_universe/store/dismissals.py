"""The conflicts that the owner has dismissed. They are kept beside the working copy, since the cache may be lost."""

import contextlib
from collections.abc import Iterable

from mem_universe.disk import StateFile
from mem_universe.errors import Unavailable
from mem_universe.store.changes import Change
from mem_universe.store.store import Store

_MOST_KEPT = 1000


class Dismissals:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._file = StateFile(store.repository.own / "dismissed.json")

    def read(self) -> list[tuple[str, str]]:
        """(path, losing commit) of each, oldest first. If the file is damaged, the conflicts merely show again."""
        with contextlib.suppress(Unavailable):
            return [tuple(pair) for pair in self._file.read().get("conflicts", [])]
        return []

    def add(self, conflicts: Iterable[Change]) -> None:
        with self._store.locked():
            known = self.read() + [(conflict.path, conflict.other) for conflict in conflicts]
            self._file.write(conflicts=known[-_MOST_KEPT:])
