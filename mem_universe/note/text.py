"""Bytes to text, however the file was saved."""

import codecs
import re
from typing import NamedTuple

from mem_universe.errors import Invalid

BOM = "\ufeff"
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_SAMPLE = 4096


class Decoded(NamedTuple):
    text: str
    encoding: str


def decode(data: bytes) -> Decoded | None:
    """The file's text, or None if it is binary. UTF-8 keeps its BOM, so that it encodes to the same bytes."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return _attempt(data, encoding)
    if b"\0" in data:
        return _unmarked_utf16(data) or _text_with_a_stray_nul(data)
    try:
        return Decoded(data.decode(), "utf-8")
    except UnicodeDecodeError:
        return _legacy(data)


def _attempt(data: bytes, encoding: str) -> Decoded | None:
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        return None
    return None if _CONTROL.search(text) else Decoded(text, encoding)


def _unmarked_utf16(data: bytes) -> Decoded | None:
    sample = data[:_SAMPLE]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) < max(2, len(sample) // 16):
        return None
    return _attempt(data, "utf-16-le" if odd > even else "utf-16-be")


def _text_with_a_stray_nul(data: bytes) -> Decoded | None:
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return None
    return Decoded(text, "utf-8") if len(_CONTROL.findall(text[:_SAMPLE])) * 10 < len(text[:_SAMPLE]) else None


def _legacy(data: bytes) -> Decoded | None:
    # An accented Latin letter and its ASCII neighbour are a valid GB18030 pair too. Chinese has both bytes high.
    runs = re.findall(rb"[\x80-\xff]+", data[: 16 * _SAMPLE])
    paired = sum(len(run) for run in runs if len(run) > 1) * 2 >= sum(map(len, runs))
    first, second = ("gb18030", "cp1252") if paired else ("cp1252", "gb18030")
    return _attempt(data, first) or _attempt(data, second)


def encode(text: str, what: str = "content") -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise Invalid(f"{what} has half a surrogate pair at character {error.start}. Send valid Unicode.") from None


def lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, only a line feed ends one, as for git and editors."""
    return _LINE.findall(text)


def as_numbers(*sides: list[str]) -> list[list[int]]:
    """Each side's lines as numbers, equal only for equal lines. Given strings, rapidfuzz would compare their hashes."""
    numbers: dict[str, int] = {}
    return [[numbers.setdefault(line, len(numbers)) for line in side] for side in sides]


def newline_of(text: str) -> str:
    end = text.find("\n")
    return "\r\n" if end > 0 and text[end - 1] == "\r" else "\n"


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def clip(text: str, limit: int) -> str:
    """The longest start of the text that fits in so many bytes of UTF-8."""
    return text[: max(limit, 0)].encode(errors="replace")[:limit].decode(errors="ignore")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
