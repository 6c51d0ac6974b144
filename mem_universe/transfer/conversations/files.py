"""The files of a folder or a zip, to be read as streams. As in any import, no link is followed."""

import contextlib
import functools
import io
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from mem_universe.transfer.conversations import streams
from mem_universe.transfer.sources import CLUTTER

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# What reading a file may raise. RuntimeError is for a zip's password, and a method of packing that Python lacks.
UNREADABLE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, zstd.ZstdError)
_BOMB_BYTES, _BOMB_RATIO = 1 << 30, 250


class Member(NamedTuple):
    """One file. `name` is its path in the source, through any zips, and `size` is as it lies there."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]

    @contextlib.contextmanager
    def text(self, on_read: Callable[[int], None] = lambda _: None) -> Iterator[IO[str]]:
        """The file as text. `on_read` is told how many of its `size` bytes each read took."""
        with self.open() as file:
            counted = io.BufferedReader(_Counted(file, on_read), 1 << 18)
            yield streams.as_text(io.BufferedReader(zstd.ZstdFile(counted)) if self.name.endswith(".zst") else counted)


class _Counted(io.RawIOBase):
    def __init__(self, file: IO[bytes], on_read: Callable[[int], None]) -> None:
        self._file = file
        self._on_read = on_read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "memoryview") -> int:  # type: ignore[override]
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._on_read(len(data))
        return len(data)


def reason(error: Exception) -> str:
    return f"it cannot be read ({getattr(error, 'strerror', None) or error})"


def of_file(path: Path, name: str = "") -> Member:
    shown = os.fsencode(name or path.name).decode(errors="replace")
    return Member(shown, path.stat().st_size, lambda: path.open("rb"))


def in_folder(top: Path) -> Iterator[Member]:
    for folder, inside, names in os.walk(top):
        inside[:] = sorted(name for name in inside if name != ".git")
        for path in (Path(folder, name) for name in sorted(names)):
            name = path.relative_to(top).as_posix()
            with contextlib.suppress(OSError):  # An agent that is running removes its own files.
                if path.is_file() and not path.is_symlink() and not CLUTTER.search(name):
                    yield of_file(path, name)


def in_zip(archive: Member, stack: contextlib.ExitStack, folder: str = "") -> list[Member]:
    """The files of a zip, named as if they lay in `folder`. They can be read until the stack is closed."""
    file = stack.enter_context(archive.open())
    if isinstance(file, zipfile.ZipExtFile):
        # Each step back in a packed file unpacks it again from its start, and reading a zip takes many.
        unpacked = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(file, unpacked)
        file = unpacked
    zipped = zipfile.ZipFile(file)
    if sum(entry.file_size for entry in zipped.infolist()) > max(archive.size * _BOMB_RATIO, _BOMB_BYTES):
        raise zipfile.BadZipFile("it unpacks to far more than its own size: if that is right, unpack it first")
    return [
        Member(folder + entry.filename.replace("\\", "/"), entry.file_size, functools.partial(zipped.open, entry))
        for entry in zipped.infolist()
        if not entry.is_dir() and not CLUTTER.search(entry.filename)
    ]
