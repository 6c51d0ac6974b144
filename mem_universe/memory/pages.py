"""A file's content in pieces that fit an agent's context."""

import base64
from typing import NamedTuple

from mem_universe.errors import Invalid
from mem_universe.note import paths
from mem_universe.note.encoding import decode

PAGE = 24_000


class Page(NamedTuple):
    content: str
    encoding: str
    next_offset: int | None


def as_text(path: str, data: bytes) -> str | None:
    """The file's text, or None where it is given as bytes. A package's file always comes back as the same bytes."""
    decoded = decode(data)
    return None if decoded is None or (decoded.encoding != "utf-8" and paths.package_of(path)) else decoded.text


def page(path: str, data: bytes, offset: int = 0, room: int = PAGE) -> Page:
    """Offsets count bytes: of the file where it is binary, else of its text in UTF-8."""
    content = as_text(path, data)
    data = data if content is None else content.encode()
    if not 0 <= offset <= len(data):
        raise Invalid(f"offset {offset} lies outside {path}, which has {len(data)} bytes. Use a reply's next_offset.")
    if content is None:
        end = offset + room // 4 * 3
        return Page(base64.b64encode(data[offset:end]).decode(), "base64", end if end < len(data) else None)
    start, end = (_character_start(data, at) for at in (offset, offset + room))
    return Page(data[start:end].decode(), "utf-8", end if end < len(data) else None)


def _character_start(data: bytes, at: int) -> int:
    while at < len(data) and data[at] & 0xC0 == 0x80:
        at -= 1
    return at
