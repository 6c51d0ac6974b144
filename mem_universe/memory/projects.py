"""Which project a name, a working directory or a git URL means."""

import re
import threading
from typing import NamedTuple

from cachetools import LRUCache, cached

from mem_universe.memory.indexer import read_note
from mem_universe.memory.view import View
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


@cached(LRUCache(4096), key=lambda snapshot, folder: folder.sha, lock=threading.Lock())
def _aliases(snapshot: Snapshot, folder: Entry) -> list[list[str]]:
    entry = next(
        (entry for name, entry in snapshot.items(folder) if name.lower() == "readme.md" and entry.is_file), None
    )
    listed = read_note("README.md", snapshot.read(entry)).meta.words("aliases") if entry else []
    return [parts for alias in listed if (parts := _parts(alias)[0])]


def resolve(view: View, given: str) -> Project:
    """The deepest part of the path that names a project wins. Of a URL, only the repository's own name counts."""
    parts, is_url = _parts(given[:2000])
    best: tuple[tuple[int, int, bool], str] | None = None
    for name, entry in view.snapshot.children(paths.PROJECTS):
        if not entry.is_folder or not view.caller.within(paths.nfc(f"{paths.PROJECTS}{name}/")):
            continue
        for at, alias in enumerate([[paths.fold(name)], *_aliases(view.snapshot, entry)]):
            for end in [len(parts)] if is_url else range(len(alias), len(parts) + 1):
                if parts[-len(alias) + end : end] == alias and (best is None or (end, len(alias), at == 0) > best[0]):
                    best = (end, len(alias), at == 0), name
    if best:
        return Project(best[1], known=True)
    return Project(re.sub(r"[^\w.-]+", "-", parts[-1] if parts else "").strip(".-")[:64] or "new-project", known=False)
