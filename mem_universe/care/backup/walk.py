"""Follows a history from its tips, through objects that may be missing or damaged."""

import contextlib
import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mem_universe.store.objects import Objects
from mem_universe.store.trees import EMPTY, Tree

_LINKS = re.compile(rb"tree ([0-9a-f]{40})\n((?:parent [0-9a-f]{40}\n)*)")
_TAGGED = re.compile(rb"object ([0-9a-f]{40})\ntype (\w+)\n")
_SUBMODULE = 0o160000


class Lost(NamedTuple):
    """`path` is empty for a commit or the top folder. `holder` is the nearest commit or the ref that needs it."""

    sha: str
    kind: str
    path: str
    holder: str


class Walk:
    def __init__(self, objects: Path) -> None:
        self._objects = Objects(objects)
        self._roots: dict[str, str] = {}
        self.lost: dict[str, Lost] = {}

    def close(self) -> None:
        self._objects.forget_packs()

    def _read(self, sha: str, kind: bytes) -> bytes | None:
        # A damaged pack or index fails in the reader in every way that there is.
        with contextlib.suppress(Exception):
            data = self._objects.read(sha, kind)
            if hashlib.sha1(b"%s %d\0%s" % (kind, len(data), data), usedforsecurity=False).hexdigest() == sha:
                return data
        return None

    def commits(self, refs: Iterable[tuple[str, str]], shallow: Collection[str] = ()) -> Iterator[tuple[str, bytes]]:
        """Each commit that can be read, after one of its children. A `shallow` one's parents were never fetched."""
        waiting, seen = [(sha, name) for name, sha in refs][::-1], set()
        while waiting:
            sha, holder = waiting.pop()
            if sha in seen:
                continue
            seen.add(sha)
            data = self._read(sha, b"commit")
            if data and (links := _LINKS.match(data)):
                self._roots.setdefault(links[1].decode(), sha)
                waiting += [(parent, sha) for parent in links[2].decode().split()[1::2] if sha not in shallow]
                yield sha, data
            elif holder.startswith("refs/heads/") or not self._other_than_commit(sha, holder, waiting):
                self.lost[sha] = Lost(sha, "commit", "", holder)

    def _other_than_commit(self, sha: str, ref: str, waiting: list[tuple[str, str]]) -> bool:
        """A ref that is no branch may name any kind of object."""
        if not ref.startswith("refs/"):
            return False
        if tagged := _TAGGED.match(self._read(sha, b"tag") or b""):
            waiting.append((tagged[1].decode(), ref))
        elif self._read(sha, b"tree") is not None:
            self._roots.setdefault(sha, ref)
        else:
            return self._read(sha, b"blob") is not None
        return True

    @property
    def roots(self) -> Collection[str]:
        return self._roots.keys()

    def find_lost_files(self, step: Callable[[int, int], None]) -> None:
        """Read every folder and file of the commits walked so far. This is slow, so it is for naming damage."""
        seen: set[bytes] = set()
        for done, (root, commit) in enumerate(self._roots.items()):
            step(done, len(self._roots))
            waiting = [(root, "")]
            while waiting:
                sha, folder = waiting.pop()
                data = b"" if sha == EMPTY.sha else self._read(sha, b"tree")
                if data is None:
                    self.lost.setdefault(sha, Lost(sha, "folder", folder, commit))
                    continue
                fresh = set(Tree.parse(sha, data).rows) - seen
                seen |= fresh
                for name, entry in Tree(sha, sorted(fresh)).items():
                    if entry.is_folder:
                        waiting.append((entry.sha, f"{folder}{name}/"))
                    elif entry.mode != _SUBMODULE and self._read(entry.sha, b"blob") is None:
                        self.lost.setdefault(entry.sha, Lost(entry.sha, "file", folder + name, commit))
