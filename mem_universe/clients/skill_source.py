"""Where a skill is installed from: a server, whose answers are not trusted, or the local home."""

import functools
import io
import stat
import zipfile
import zlib
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from mem_universe.clients.remote import Server
from mem_universe.errors import InvalidPath, NotFound, Unavailable
from mem_universe.memory import rules, version_of
from mem_universe.note import paths
from mem_universe.skills import MAIN
from mem_universe.store import File


def download(server: Server, name: str) -> dict[str, File]:
    """A skill's files. Only the ticket is taken from `download_url`, so no other address is ever called."""
    ticket = str(server.call("get_skill", name=name, file=MAIN).get("download_url")).rpartition("/")[2]
    data = server.request(f"{server.base}/download/{quote(ticket, safe='')}")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
            rules.check_package_size(name, [entry.file_size for entry in entries])
            package = dict(_unpacked(archive, entry, name) for entry in entries)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        package = {}
    if MAIN not in package:
        raise Unavailable(f"{server.origin} did not send a whole skill package. Try again.")
    return package


def _unpacked(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, name: str) -> tuple[str, File]:
    top, _, path = entry.filename.partition("/")
    mode = entry.external_attr >> 16  # A zip keeps the Unix mode in the upper 16 bits.
    if top != name or stat.S_IFMT(mode) not in (0, stat.S_IFREG):
        raise InvalidPath(
            f"the package has {entry.filename[:200]!r}, which is no file of {name}. Nothing was installed."
        )
    with archive.open(entry) as content:
        return path, File(content.read(entry.file_size + 1), bool(mode & stat.S_IXUSR))


class Past:
    """Every version that a skill's files have had.

    An install leaves no record on disk. So a file counts as installed, and not as edited, if the history has its bytes.
    """

    def __init__(self, call: Callable[..., dict[str, Any]], name: str) -> None:
        self._call = call
        self._folder = f"{paths.SKILLS}{name}/"

    @functools.cached_property
    def _commits(self) -> dict[str, list[str]]:
        commits: dict[str, list[str]] = {}
        cursor = ""
        while cursor is not None:
            page = self._call("history", path=self._folder, limit=500, cursor=cursor)
            for change in page["changes"]:
                commits.setdefault(paths.nfc(change["path"]), []).append(change["commit"])
            cursor = page["next_cursor"]
        return commits

    def had(self, path: str, file: File) -> bool:
        path, version = paths.nfc(self._folder + path), version_of(file)
        commits = self._commits.get(path, [])
        # Each look costs a call. The newest version goes last, since the file is known to differ from that one.
        return any(self._version(path, commit) == version for commit in commits[1:] + commits[:1])

    def _version(self, path: str, commit: str) -> str | None:
        try:
            return str(self._call("read", path=path, at=commit)["version"])
        except NotFound:
            return None
