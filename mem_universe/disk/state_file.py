"""Small JSON files that hold a home's state."""

import json
from pathlib import Path
from typing import Any

from mem_universe.disk.files import write_file
from mem_universe.errors import Unavailable


class StateFile:
    """A private JSON record that carries its format version."""

    FORMAT = 1

    def __init__(self, path: Path) -> None:
        self.path = path
        self._seen: tuple[object, dict[str, Any]] = (None, {})

    def read(self) -> dict[str, Any]:
        """The record, empty if there is none. It is parsed again only when the file changes, so don't modify it."""
        try:
            status = self.path.stat()
            mark = (status.st_ino, status.st_mtime_ns, status.st_size)
            if mark == self._seen[0]:
                return self._seen[1]
            record = dict(json.loads(self.path.read_bytes()))
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError) as error:
            raise Unavailable(
                f"{self.path} cannot be read ({error}). Restore it from a backup, or remove it."
            ) from None
        if record.get("format") != self.FORMAT:
            raise Unavailable(
                f"{self.path} has format {record.get('format')}, not {self.FORMAT}. Upgrade mem-universe."
            )
        self._seen = (mark, record)
        return record

    def write(self, **fields: object) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_file(self.path, json.dumps({**fields, "format": self.FORMAT}, indent=1).encode(), 0o600)
