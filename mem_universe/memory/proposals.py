"""A change that waits for the owner, as it is stored in `.mem/inbox/<id>.json`."""

import base64
import json
import re
import secrets
import time
from dataclasses import dataclass

from mem_universe.errors import Invalid, TooLarge
from mem_universe.memory.rules import Change
from mem_universe.note import paths, times
from mem_universe.store import Entry, File, Snapshot

FORMAT = 1
MAX_WAITING = 200
_MAX_BYTES = 32 * 1024 * 1024
_MAX_NAME = 64
_FILE_NAME = re.compile(r"([A-Za-z0-9_-]{1,64})\.json")
_BLOB = re.compile("[0-9a-f]{40}")


def path_of(id: str) -> str:
    return f"{paths.INBOX}{id}.json"


def waiting(snapshot: Snapshot) -> dict[str, Entry]:
    """The proposals' files, by id."""
    named = ((_FILE_NAME.fullmatch(name), entry) for name, entry in snapshot.children(paths.INBOX))
    return {name[1]: entry for name, entry in named if name and entry.is_file}


@dataclass(frozen=True)
class Proposal:
    """`files` is the change, and `bases` the blob that each path had when it was proposed, or None."""

    id: str
    by: str
    time: str
    summary: str
    files: dict[str, File | None]
    bases: dict[str, str | None]
    moves: list[tuple[str, str]]

    @classmethod
    def of(cls, change: Change) -> "Proposal":
        caller, snapshot, files, message = change
        if len(waiting(snapshot)) >= MAX_WAITING:
            raise TooLarge(f"the inbox is full: {MAX_WAITING} proposals wait. Ask the owner to review them.")
        bases = {path: entry.sha if (entry := snapshot.file(path)) else None for path in files}
        now = times.iso(time.time())
        return cls(secrets.token_hex(5), caller.name, now, message.subject, files, bases, message.moves)

    @property
    def path(self) -> str:
        return path_of(self.id)

    def encode(self) -> bytes:
        changes = [{"path": path, "base": self.bases[path], **_content(file)} for path, file in self.files.items()]
        record = {"format": FORMAT, "by": self.by, "time": self.time, "summary": self.summary}
        whole = json.dumps(record | {"changes": changes, "moves": self.moves}, ensure_ascii=False, indent=1)
        data = whole.encode(errors="replace")
        if len(data) > _MAX_BYTES:
            raise TooLarge("a proposal may have 32 MiB. Propose a smaller change.")
        return data

    @classmethod
    def decode(cls, id: str, data: bytes) -> "Proposal":
        """The paths are as found: the file may have come from anyone who can push to the remote."""
        try:
            record = json.loads(data)
            if (version := int(record["format"])) != FORMAT:
                raise Invalid(f"proposal {id} has format {version}. Upgrade mem-universe, or reject it.")
            files = {_text(change["path"]): _file(change) for change in record["changes"]}
            bases = {change["path"]: _blob(change["base"]) for change in record["changes"]}
            moves = [(_text(source), _text(to)) for source, to in record["moves"]]
            by, summary = (" ".join(_text(record[key]).split()) for key in ("by", "summary"))
            return cls(id, by[:_MAX_NAME], times.iso(times.parse(record["time"]) or 0), summary, files, bases, moves)
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
            raise Invalid(f"proposal {id} is damaged. Reject it.") from None


def _text(value: str) -> str:
    """Fails on what is no string, and on half a surrogate pair, which JSON can spell."""
    return value.encode().decode()


def _blob(value: str | None) -> str | None:
    if value is not None and not _BLOB.fullmatch(value):
        raise ValueError(value)
    return value


def _content(file: File | None) -> dict[str, object]:
    if file is None:
        return {"content": None}
    try:
        return {"content": file.data.decode(), "encoding": "utf-8", "executable": file.executable}
    except UnicodeDecodeError:
        return {"content": base64.b64encode(file.data).decode(), "encoding": "base64", "executable": file.executable}


def _file(change: dict[str, str]) -> File | None:
    content = change["content"]
    if content is None:
        return None
    return File(
        base64.b64decode(content) if change["encoding"] == "base64" else content.encode(), bool(change["executable"])
    )
