"""Where links lead, and which notes have them, as far as one caller may see.

The index knows each file by its name, and each link by the name that it ends in. So nothing here walks the store: only
the files that the index has not caught up with are read.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Protocol

from mem_universe.memory.home import Home
from mem_universe.memory.view.files import Files
from mem_universe.note import encoding, links, paths
from mem_universe.note.links import Link
from mem_universe.note.notes import Note
from mem_universe.note.resolving import Names, Vaults, key_of
from mem_universe.search import LinkTable
from mem_universe.store import Snapshot
from mem_universe.store.objects import MissingObject

_LinksByKey = dict[str, list[Link]]


class _Known(Protocol):
    """Files and links by their `key_of`, as they were at some earlier time."""

    def named(self, key: str) -> Iterable[str]: ...

    def links_to(self, keys: Collection[str]) -> Iterable[tuple[str, Link]]: ...


class Linking:
    """What is `known`, corrected for the files that have `changed` since."""

    def __init__(self, files: Files, vaults: Vaults, known: _Known, changed: Iterable[str]) -> None:
        self.vaults = vaults
        self._files = files
        self._known = known
        self._changed = set(changed)
        # By blob and suffix. The steps of one draft share it, so that a batch parses each text once.
        self._parsed: dict[tuple[str, str], _LinksByKey] = known._parsed if isinstance(known, Linking) else {}

    @classmethod
    def of(cls, home: Home, files: Files, snapshot: Snapshot) -> "Linking":
        home.indexer.refresh(drain=False)
        table = LinkTable(home.index)
        commit, behind = table.extent()
        try:
            behind += [delta.path for delta in snapshot.changes_since(home.store.snapshot(commit))]
        except MissingObject:
            behind += files.walk()
        return cls(files, Vaults(home.history.vaults()), table, behind)

    @cached_property
    def names(self) -> Names:
        return Names(self.named, self._is_folder, self.vaults)

    def named(self, key: str) -> list[str]:
        unchanged = (path for path in self._known.named(key) if self._is_as_known(path))
        return [*unchanged, *filter(self._files.has, self._changed_by_key.get(key, ()))]

    def links_to(self, keys: Collection[str]) -> Iterator[tuple[str, Link]]:
        """The links that end in one of these names, each with the file that has it. Their offsets mean nothing."""
        yield from self.indexed_links_to(keys)
        for source, by_key in self._changed_links:
            yield from ((source, link) for key in by_key.keys() & keys for link in by_key[key])

    def indexed_links_to(self, keys: Collection[str]) -> Iterator[tuple[str, Link]]:
        """As `links_to`, newest first, but without the files that would have to be read."""
        return ((source, link) for source, link in self._known.links_to(keys) if self._is_as_known(source))

    def _is_as_known(self, path: str) -> bool:
        """The index may also have the mounts of another process."""
        if path in self._changed:
            return False
        return self._files.has(path) if path.startswith(paths.MOUNTS + "/") else self._files.sees(path)

    def _is_folder(self, folder: str) -> bool:
        return self._files.is_folder(self._files.stored(folder))

    @cached_property
    def _changed_by_key(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._changed:
            found.setdefault(key_of(path), []).append(path)
        return found

    @cached_property
    def _changed_links(self) -> list[tuple[str, _LinksByKey]]:
        return [(path, self._links_of(path)) for path in self._changed if links.may_be_in(path)]

    def _links_of(self, path: str) -> _LinksByKey:
        if not self._files.has(path):
            return {}
        content = (self._files.blob_of(path) or path, path.rpartition(".")[2])
        if content not in self._parsed:
            file, by_key = self._files.load(path), self._parsed.setdefault(content, {})
            for link in Note.of(path, encoding.text_of(file.data) or "").links if file else ():
                by_key.setdefault(key_of(link.target), []).append(link)
        return self._parsed[content]
