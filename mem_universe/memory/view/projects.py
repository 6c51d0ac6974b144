"""Which project a name, a working directory or a git URL means."""

import re
import threading
from typing import NamedTuple

from cachetools import LRUCache, cached

from mem_universe.access import Caller
from mem_universe.memory.indexer import read_note
from mem_universe.note import paths
from mem_universe.store import Entry, Snapshot

_URL = re.compile(r"(?!file:)[a-z+]{2,}://(?:[^/@]*@)?([^/:]*)(?::\d+)?|[^/@]+@([^/:]+):")
_USER_HOME = re.compile(r"(?:file://)?(?:/?[a-z]:|/mnt/[a-z])?/(?:home|users)/[^/]+(?=/)")


class Project(NamedTuple):
    name: str
    known: bool

    @property
    def folder(self) -> str:
        return f"{paths.PROJECTS}{self.name}/"

    @property
    def hint(self) -> str:
        return f"No notes exist for this project yet. Write its first at {self.folder}README.md."


def _parts(given: str) -> tuple[list[str], bool]:
    """The folded parts of a name, path or URL, and whether it is a URL."""
    plain = paths.fold(given.strip()).replace("\\", "/")
    url = _URL.match(plain)
    if url:
        plain = f"{url[1] or url[2]}/{plain[url.end() :]}"
    elif home := _USER_HOME.match(plain):
        plain = plain[home.end() :]
    return [part.removesuffix(".git") for part in plain.split("/") if part not in ("", ".", "..", "~", ".git")], bool(
        url
    )


def _cache_size(aliases: list[list[str]]) -> int:
    """About the bytes that they take."""
    return 500 + sum(60 + len(part) for alias in aliases for part in alias)


@cached(LRUCache(4 * 1024 * 1024, _cache_size), key=lambda snapshot, folder: folder.sha, lock=threading.Lock())
def _aliases(snapshot: Snapshot, folder: Entry) -> list[list[str]]:
    """The parts of each alias in the project's README. They are cached by the id of the folder's tree."""
    readmes = (entry for name, entry in snapshot.items(folder) if name.lower() == "readme.md" and entry.is_file)
    readme = next(readmes, None)
    listed = read_note("README.md", snapshot.read(readme)).meta.words("aliases") if readme else []
    return [parts for alias in listed if (parts := _parts(alias)[0])]


def resolve(snapshot: Snapshot, caller: Caller, given: str) -> Project:
    """The deepest part of the path that names a project wins. Of a URL, only the repository's own name counts."""
    parts, is_url = _parts(given[:2000])
    matches = []
    for name, entry in snapshot.children(paths.PROJECTS):
        if not entry.is_folder or not caller.within(paths.nfc(f"{paths.PROJECTS}{name}/")):
            continue
        own_name = [paths.fold(name)]
        for alias in (own_name, *_aliases(snapshot, entry)):
            if alias[-1] not in parts:
                continue
            ends = [len(parts)] if is_url else range(len(alias), len(parts) + 1)
            # At the same depth a longer alias wins, and then a folder's own name.
            matches += [
                (end, len(alias), alias == own_name, name) for end in ends if parts[:end][-len(alias) :] == alias
            ]
    if matches:
        return Project(max(matches, key=lambda match: match[:3])[3], known=True)
    suggested = re.sub(r"[^\w.-]+", "-", parts[-1] if parts else "").strip(".-")[:64]
    return Project(suggested or "new-project", known=False)
