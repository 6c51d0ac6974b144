"""Bytes to text and back, however a file was saved. No change ever stores a guess at an encoding."""

import codecs
import contextlib
from collections import Counter
from typing import NamedTuple

from mem_universe.errors import Invalid
from mem_universe.note import paths
from mem_universe.note.text import BOM

UTF8 = "utf-8"
# With more candidates, short files are misread as rare encodings.
_CANDIDATES = (UTF8, "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "gb18030", "cp1252")
UNREADABLE = "it is binary, damaged, or in an encoding other than UTF-8, UTF-16, UTF-32, GB18030 and Windows-1252"


class Decoded(NamedTuple):
    """A file's text, and how it was saved. `mark` is a UTF-16 or UTF-32 BOM; a UTF-8 BOM stays in the text."""

    text: str
    encoding: str = UTF8
    mark: bytes = b""

    @property
    def guessed(self) -> bool:
        """Whether the text may be wrong: a file in Big5 or cp1251 also decodes, to nonsense."""
        return self.encoding != UTF8 and not self.mark

    def encode(self, text: str) -> bytes:
        """A changed text, saved as this file was, so that every untouched character keeps its bytes."""
        return self.mark + text.encode(self.encoding)


def decode(data: bytes) -> Decoded | None:
    """A file's text, or None if it is `UNREADABLE`."""
    # The store's own format is UTF-8, and only other files go to the detector. It would take a note that starts with
    # "BM25" for a bitmap, and a pasted log with colour codes for binary.
    with contextlib.suppress(UnicodeDecodeError):
        if data.count(0) <= len(data) // 10:  # English in UTF-16 is valid UTF-8 too, with a NUL beside each letter.
            return Decoded(data.decode())
    import chardet  # It takes 30 MB, which a store in UTF-8 never pays.

    found = chardet.detect(
        data, include_encodings=_CANDIDATES, max_bytes=len(data), no_match_encoding=UTF8, compat_names=False
    )["encoding"]
    try:
        return _decode_as(data, found) if found else None
    except UnicodeDecodeError:
        return None


def _decode_as(data: bytes, encoding: str) -> Decoded:
    if encoding not in ("utf-16", "utf-32"):
        return Decoded(data.decode(encoding), encoding)
    # These two codecs read the byte order from the BOM, and would write the machine's own.
    ordered = encoding + ("-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be")
    return Decoded(data.decode(encoding), ordered, BOM.encode(ordered))


def text_of(data: bytes) -> str | None:
    """A file's text without a BOM, for reading only."""
    decoded = decode(data)
    return decoded.text.removeprefix(BOM) if decoded else None


def problem(path: str, data: bytes) -> str | None:
    """What a reader should know if a note is not text for certain. Nothing is expected of other kinds of file."""
    if not path.lower().endswith(paths.SUFFIXES):
        return None
    decoded = decode(data)
    if decoded is None:
        return f"{path} cannot be read as text: {UNREADABLE}. Its bytes are kept. Save it as UTF-8."
    if decoded.guessed:
        return f"{path} is not UTF-8, and was read as {decoded.encoding.upper()}. If it looks wrong, save it as UTF-8."
    return None


def resave(original: Decoded, text: str) -> bytes | None:
    """A changed text in the original's encoding. None if that cannot hold it, or is in too much doubt."""
    try:
        data = original.encode(text)
    except UnicodeEncodeError:
        return None
    if not original.guessed:
        return data
    # ASCII has the same bytes in all legacy encodings. Any other new character would store the guess.
    adds_more_than_ascii = not "".join(Counter(text) - Counter(original.text)).isascii()
    if adds_more_than_ascii and not _is_confirmed(original):
        return None
    return data if text_of(data) == text.removeprefix(BOM) else None


def _is_confirmed(guess: Decoded) -> bool:
    """Whether the file reads the same when the detector may choose among all common encodings, Big5 and cp1251 too."""
    import chardet

    data = guess.encode(guess.text)
    found = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data))["encoding"]
    return bool(found) and data.decode(found or UTF8, errors="replace") == guess.text


def encode(text: str, what: str = "content") -> bytes:
    """Text that a caller sent, as UTF-8."""
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise Invalid(f"{what} has half a surrogate pair at character {error.start}. Send valid Unicode.") from None
