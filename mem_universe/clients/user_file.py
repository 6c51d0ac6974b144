"""A file of the user's. A change keeps its encoding, line ends, mode and owner, and a link to it stays a link."""

import contextlib
import os
import stat
from pathlib import Path
from typing import Any

from tomlkit.exceptions import TOMLKitError

from mem_universe import disk
from mem_universe.clients import jsonc, toml
from mem_universe.errors import Invalid
from mem_universe.note import encoding, text

_OTHERS = stat.S_IRWXG | stat.S_IRWXO


class Unchangeable(Invalid):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}, so nothing was written. Mend it, or leave out --write and set up by hand.")
        self.cause = cause


class UserFile:
    """A JSON, TOML or text file, which need not exist. Change `text`, or `assign` a value, and then `save`.

    `target` is where `path` leads, if it is a link. A `private` file ends up closed to other users.
    """

    def __init__(self, path: Path, *, private: bool = False) -> None:
        self.path, self.private = path, private
        self.target = Path(os.path.realpath(path))
        self._format = toml if path.suffix == ".toml" else jsonc
        try:
            self._status: os.stat_result | None = self.target.stat()
        except FileNotFoundError:
            self._status = None
        if self._status and not stat.S_ISREG(self._status.st_mode):
            raise self._refusal("is not a file")
        self._data = self.target.read_bytes() if self._status else b""
        decoded = encoding.decode(self._data)
        if decoded is None:
            raise self._refusal("is not text")
        self._saved_as, content = decoded, decoded.text
        self._bom = text.BOM if content.startswith(text.BOM) else ""
        # A file that mixes line ends is edited as it is, so that each line keeps its own.
        all_crlf = "\n" in content and content.count("\n") == content.count("\r\n")
        self._newline = "\r\n" if all_crlf else "\n"
        self.text = content.removeprefix(self._bom).replace(self._newline, "\n")

    @property
    def exists(self) -> bool:
        return self._status is not None

    def _refusal(self, problem: str) -> Unchangeable:
        return Unchangeable(f"{self.path} {problem}")

    def value(self) -> dict[str, Any]:
        try:
            value = self._format.loads(self.text)
        except (ValueError, RecursionError) as error:
            raise self._refusal(f"does not parse ({error})") from None
        if not isinstance(value, dict):
            raise self._refusal("does not hold an object")
        return value

    def part(self, parent: dict[str, Any], key: str, kind: type) -> Any:
        """The object or list at a key of this file's value, made if there is none."""
        if parent.get(key) is None:
            parent[key] = kind()
        if not isinstance(parent[key], kind):
            raise self._refusal(f"has a {key!r} that is not {'a list' if kind is list else 'an object'}")
        return parent[key]

    def assign(self, value: dict[str, Any]) -> None:
        """Edit the text so that it has this value. The result is parsed again, and taken only if it is right."""
        with contextlib.suppress(ValueError, TOMLKitError):
            changed = self._format.update(self.text, value)
            if self._format.loads(changed) == value:
                self.text = changed
                return
        raise self._refusal("has a layout that a change would damage")

    def _encoded(self) -> bytes:
        return self._saved_as.encode(self._bom + self.text.replace("\n", self._newline))

    def check_writable(self) -> None:
        if self._encoded() == self._data:
            return
        folder = next(parent for parent in self.target.parents if parent.exists())
        if (self._status and not self._status.st_mode & stat.S_IWUSR) or not os.access(folder, os.W_OK):
            raise self._refusal("is read-only, or its folder is")

    def save(self) -> str:
        """What became of the file: created, updated or unchanged."""
        data, status = self._encoded(), self._status
        mode = stat.S_IMODE(status.st_mode) if status else 0o666
        if self.private:
            mode &= ~_OTHERS
        if status is None:
            disk.write_file(self.target, data, mode)
            return "created"
        if data == self._data and mode == stat.S_IMODE(status.st_mode):
            return "unchanged"
        if data != self._data:
            disk.write_file(self.target, data, mode)
            with contextlib.suppress(PermissionError):
                os.chown(self.target, status.st_uid, status.st_gid)
        self.target.chmod(mode)
        return "updated"
