"""The memory as one caller sees it at one commit. Scope is applied here: what lies outside does not exist."""

import heapq
import itertools
import posixpath
from collections.abc import Iterator
from typing import Any

from rapidfuzz import fuzz, process

from mem_universe.access import Caller
from mem_universe.errors import InvalidPath, MemError, NotFound
from mem_universe.memory.mounts import Mounts
from mem_universe.note import paths
from mem_universe.store import File, Snapshot
from mem_universe.store.worktree import Obstacle, Worktree

Json = dict[str, Any]

_NEAR_POOL = 3000
_VERSION_LENGTH = 16


def version_of(file: File) -> str:
    return file.entry.sha[:_VERSION_LENGTH]


class View:
    """Paths given to it are already cleaned by `paths`. Those it returns are spelled as stored."""

    def __init__(self, caller: Caller, snapshot: Snapshot, mounts: Mounts, worktree: Worktree) -> None:
        self.caller = caller
        self.snapshot = snapshot
        self._mounts = mounts
        self._worktree = worktree

    def of(self, snapshot: Snapshot) -> "View":
        return View(self.caller, snapshot, self._mounts, self._worktree)

    def sees(self, path: str) -> bool:
        return self.caller.sees(paths.nfc(path)) and paths.served(path)

    def stored(self, path: str) -> str:
        """The path with its existing parts spelled as the store has them."""
        if path.isascii():
            return path
        known = [name for name, _ in self.snapshot.spelled(path.rstrip("/"))]
        return "/".join(known + path.split("/")[len(known) :])

    def find(self, path: str) -> str | None:
        """The file of that name, or else the one with `.md` added."""
        for name in (path, path + ".md"):
            if path.startswith(paths.MOUNTS + "/"):
                if name in self._mounts.files and self.sees(name):
                    return name
            elif self.snapshot.file(name := self.stored(name)) and self.sees(name):
                return name
        return None

    def is_folder(self, path: str) -> bool:
        return next(self.walk(path.rstrip("/") + "/"), None) is not None

    def load(self, path: str) -> File | None:
        if not self.sees(path):
            return None
        if path.startswith(paths.MOUNTS + "/"):
            return self._mounts.read(path)
        entry = self.snapshot.file(path)
        return File(self.snapshot.read(entry), entry.executable) if entry else None

    def open(self, path: str) -> tuple[str, File]:
        found = self.find(path)
        file = self.load(found) if found else None
        if not found or not file:
            raise self.not_found(path)
        return found, file

    def folders(self, folder: str = "") -> list[str]:
        """The parts of a folder that the caller sees, without the mounts that this process was not given."""
        roots = [f"{layer}/" for layer in paths.LAYERS] + self._mounts.prefixes
        parts = {
            max(part, root, key=len)
            for part in self.caller.within(folder)
            for root in roots
            if part.startswith(root) or root.startswith(part)
        }
        return sorted(map(self.stored, parts))

    def walk(self, folder: str = "", after: str = "") -> Iterator[str]:
        """Every visible file below a folder, in path order."""
        return heapq.merge(*(self._walk(part, after) for part in self.folders(folder)))

    def _walk(self, folder: str, after: str) -> Iterator[str]:
        if folder.startswith(paths.MOUNTS + "/"):
            return (path for path in self._mounts.files if path.startswith(folder) and path > after)
        return (path for path, _ in self.snapshot.walk(folder, after) if paths.served(path))

    def children(self, folder: str) -> tuple[list[str], list[str]]:
        """The visible subfolders, each with its last slash, and files directly in a folder."""
        folders, files, after, folder = [], [], "", self.stored(folder)
        while True:
            for path in self.walk(folder, after):
                name, slash, _ = path[len(folder) :].partition("/")
                if slash:
                    folders.append(f"{folder}{name}/")
                    after = folders[-1] + "\U0010ffff"
                    break
                files.append(path)
            else:
                return folders, files

    def not_found(self, path: str) -> MemError:
        if self.caller.sees(path) and any(self._behind_link(name) for name in (path, path + ".md")):
            return InvalidPath(f"{path} {Obstacle.LINK.value}, which the store never follows.")
        if self.is_folder(path):
            return NotFound(f"{path} is a folder, not a note. Use list with that prefix.")
        near = self.near(path)
        return NotFound(
            f"there is no {path}. " + (f"Did you mean {', '.join(near)}?" if near else "Use search or list.")
        )

    def _behind_link(self, path: str) -> bool:
        in_tree = any(not (entry.is_file or entry.is_folder) for _, entry in self.snapshot.spelled(path))
        return in_tree or self._worktree.read(path) is Obstacle.LINK

    def near(self, path: str) -> list[str]:
        nearby, anywhere = (
            itertools.islice(self.walk(folder), _NEAR_POOL) for folder in (posixpath.dirname(path) + "/", "")
        )
        names = {known: paths.fold(paths.stem(known)) for known in itertools.chain(nearby, anywhere)}
        alike = process.extract(paths.fold(paths.stem(path)), names, scorer=fuzz.ratio, score_cutoff=65, limit=20)
        return [known for _, _, known in sorted(alike, key=lambda match: (-match[1], -fuzz.ratio(path, match[2])))[:3]]
