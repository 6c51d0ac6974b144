"""A throwaway repository, so that git works on a set of objects whatever state their own repository is in."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from mem_universe.store.git import Git

_SECONDS = 12 * 3600
_CONFIG = (
    "core.commitGraph=false",
    "core.multiPackIndex=false",
    "pack.useBitmaps=false",
    "pack.packSizeLimit=0",
    "pack.windowMemory=32m",
    "pack.deltaCacheSize=32m",
)


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.objects = folder / "objects"
        for name in ("refs", "objects/pack", "objects/info"):
            (folder / name).mkdir(parents=True)
        (folder / "HEAD").write_text("ref: refs/heads/main\n")
        self._git = Git(folder, folder)

    def borrow(self, objects: Path) -> None:
        """See another repository's objects, without ever writing there."""
        (self.objects / "info/alternates").write_bytes(os.fsencode(objects) + b"\n")

    def git(self, *arguments: str, given: Iterable[str] = ()) -> str:
        stdin = "".join(line + "\n" for line in given).encode()
        return self._git.run(*arguments, stdin=stdin, config=_CONFIG, seconds=_SECONDS).decode(errors="replace")


@contextlib.contextmanager
def scratch(within: Path | None = None) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix=".mem-", suffix=".tmp", dir=within) as folder:
        yield Scratch(Path(folder).absolute())


def read_refs(git_dir: Path) -> dict[str, str]:
    """Every ref with its content, which is an object's id unless the ref is damaged. Symbolic refs are left out."""
    refs = {}
    # Loose ones first: git packs a ref before it removes its file.
    for path in (git_dir / "refs").rglob("*"):
        with contextlib.suppress(FileNotFoundError, IsADirectoryError):
            if not path.name.endswith(".lock") and not path.name.startswith("."):
                refs[path.relative_to(git_dir).as_posix()] = os.fsdecode(path.read_bytes()).strip()
    with contextlib.suppress(FileNotFoundError):
        for line in os.fsdecode((git_dir / "packed-refs").read_bytes()).split("\n"):
            if line and not line.startswith(("#", "^")):
                value, _, name = line.partition(" ")
                refs.setdefault(*((name, value) if name.startswith("refs/") else ("packed-refs", line + "?")))
    return {name: value for name, value in sorted(refs.items()) if not value.startswith("ref: ")}


def is_id(value: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{40}", value))
