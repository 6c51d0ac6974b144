"""A file's content in pieces that fit an agent's context."""

import base64
import bisect
import json
from typing import NamedTuple

from mem_universe.errors import Invalid
from mem_universe.note import paths
from mem_universe.note.encoding import decode

# The bytes of a whole reply, as JSON. With a model that it does not know, Codex cuts the middle out of one that has
# more than 12,000, and the agent would take the rest for the whole.
REPLY = 11_500
# What a page holds even where the reply's other keys leave it no room.
LEAST_PAGE = 2000


class Page(NamedTuple):
    content: str
    encoding: str
    next_offset: int | None


def as_text(path: str, data: bytes) -> str | None:
    """The file's text, or None where it is given as bytes. A package's file always comes back as the same bytes."""
    decoded = decode(data)
    return None if decoded is None or (decoded.encoding != "utf-8" and paths.package_of(path)) else decoded.text


def json_size(value: object) -> int:
    """The bytes that a value takes in a reply. A line feed takes two there, and a control character six."""
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))


def page(path: str, data: bytes, offset: int, room: int) -> Page:
    """As much from `offset` on as takes `room` bytes of a reply.

    Offsets count bytes: of the file where it is binary, else of its text in UTF-8.
    """
    content = as_text(path, data)
    data = data if content is None else content.encode()
    if not 0 <= offset <= len(data):
        raise Invalid(f"offset {offset} lies outside {path}, which has {len(data)} bytes. Use a reply's next_offset.")
    if content is None:
        end = offset + room // 4 * 3
        return Page(base64.b64encode(data[offset:end]).decode(), "base64", end if end < len(data) else None)
    start, end = (_character_start(data, at) for at in (offset, offset + room))
    text = _fitting(data[start:end].decode(), room)
    end = start + len(text.encode())
    return Page(text, "utf-8", end if end < len(data) else None)


def _fitting(text: str, room: int) -> str:
    """The longest start of the text that fits, not counting its quotes."""

    def size(length: int) -> int:
        return json_size(text[:length]) - len('""')

    if size(len(text)) <= room:
        return text
    return text[: bisect.bisect_right(range(len(text)), room, key=size) - 1]


def _character_start(data: bytes, at: int) -> int:
    """In UTF-8, a byte that goes on with a character starts with the bits 10."""
    while at < len(data) and data[at] & 0xC0 == 0x80:
        at -= 1
    return at
