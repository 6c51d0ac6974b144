"""The reports that the owner has dismissed. They are kept beside the working copy, since the cache may be lost."""

import contextlib
from collections.abc import Iterable

from mem_universe.disk import StateFile
from mem_universe.errors import Unavailable
from mem_universe.store.store import Store

_MOST_KEPT = 1000


class Dismissals:
    """Each is a pair: a conflict's path and its losing commit, or '' and a commit that deleted many notes."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._file = StateFile(store.repository.own / "dismissed.json")

    def read(self) -> list[tuple[str, str]]:
        """Oldest first. If the file is damaged, the reports merely show again."""
        with contextlib.suppress(Unavailable):
            return [tuple(pair) for pair in self._file.read().get("conflicts", [])]
        return []

    def add(self, pairs: Iterable[tuple[str, str]]) -> None:
        with self._store.locked():
            self._file.write(conflicts=[*self.read(), *pairs][-_MOST_KEPT:])
