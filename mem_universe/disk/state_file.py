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
        # The last record that was read, and what the file looked like then. As one value, threads see both or neither.
        self._cached: tuple[object, dict[str, Any]] = (None, {})

    def read(self) -> dict[str, Any]:
        """The record, empty if there is none. It is parsed again only when the file changes, so don't modify it."""
        try:
            status = self.path.stat()
            fingerprint = (status.st_ino, status.st_mtime_ns, status.st_size)
            cached_fingerprint, cached_record = self._cached
            if fingerprint == cached_fingerprint:
                return cached_record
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
        self._cached = (fingerprint, record)
        return record

    def write(self, **fields: object) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_file(self.path, json.dumps({**fields, "format": self.FORMAT}, indent=1).encode(), 0o600)
