"""Where links lead, and which notes have them, as far as one caller may see.

The index knows each file by its name, and each link by the name that it ends in. So nothing here walks the store: only
the files that the index has not caught up with are read.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Protocol

from mem_universe.memory.home import Home
from mem_universe.memory.view.files import Files
from mem_universe.note import encoding, links, notes, paths
from mem_universe.note.links import Link
from mem_universe.note.notes import Note
from mem_universe.note.resolving import Directory, Names, Vaults, key_of
from mem_universe.search import LinkTable
from mem_universe.store import Snapshot
from mem_universe.store.objects import MissingObject


class _Known(Directory, Protocol):
    """Files and links by their `key_of`, as they were at some earlier time."""

    def links_to(self, keys: Collection[str]) -> Iterable[tuple[str, Link]]: ...


class _Reading:
    """What one file says of links. Its text is parsed when that is first asked for."""

    def __init__(self, note: Note) -> None:
        self._note = note
        self.page_names = {name: key_of(name) for name in note.page_names}

    @cached_property
    def links_by_key(self) -> dict[str, list[Link]]:
        found: dict[str, list[Link]] = {}
        for link in self._note.links:
            found.setdefault(key_of(link.target), []).append(link)
        return found


class Linking:
    """What is `known`, corrected for the files that have `changed` since."""

    def __init__(self, files: Files, vaults: Vaults, known: _Known, changed: Iterable[str]) -> None:
        self.vaults = vaults
        self._files = files
        self._known = known
        self._changed = set(changed)
        # By path and blob. The steps of one draft share it, so that a batch parses each text once.
        self._readings: dict[tuple[str, str | None], _Reading] = known._readings if isinstance(known, Linking) else {}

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
        return Names(self, self._is_folder, self.vaults)

    def named(self, key: str) -> list[str]:
        unchanged = (path for path in self._known.named(key) if self._is_as_known(path))
        return [*unchanged, *filter(self._files.has, self._changed_by_key.get(key, ()))]

    def called(self, key: str) -> list[tuple[str, str]]:
        unchanged = [(path, name) for path, name in self._known.called(key) if self._is_as_known(path)]
        return unchanged + self._changed_page_names.get(key, [])

    def keys_of(self, path: str) -> list[str]:
        """Those of the links that can lead to a file or folder."""
        return [key_of(path), *(self._reading(path).page_names.values() if notes.is_page(path) else ())]

    def links_to(self, keys: Collection[str]) -> Iterator[tuple[str, Link]]:
        """The links that end in one of these names, each with the file that has it. Their offsets mean nothing."""
        yield from self.indexed_links_to(keys)
        for source in filter(links.may_be_in, self._changed):
            by_key = self._reading(source).links_by_key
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
    def _changed_page_names(self) -> dict[str, list[tuple[str, str]]]:
        found: dict[str, list[tuple[str, str]]] = {}
        for path in filter(notes.is_page, self._changed):
            for name, key in self._reading(path).page_names.items():
                found.setdefault(key, []).append((path, name))
        return found

    def _reading(self, path: str) -> _Reading:
        """A file that is gone reads as an empty one."""
        version = (path, self._files.blob_of(path))
        if version not in self._readings:
            file = self._files.load(path)
            self._readings[version] = _Reading(Note.of(path, (file and encoding.text_of(file.data)) or ""))
        return self._readings[version]
