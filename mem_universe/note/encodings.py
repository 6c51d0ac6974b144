"""Text that can be changed, and saved again with every other byte as it was."""

import codecs

from mem_universe.note import text


def exact(data: bytes) -> text.Decoded | None:
    """The file's text with its BOM, and the encoding that turns it back into the same bytes."""
    decoded = text.decode(data)
    if decoded and decoded.encoding in ("utf-16", "utf-32"):
        order = "-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be"
        decoded = text.Decoded(text.BOM + decoded.text, decoded.encoding + order)
    return decoded if decoded and decoded.text.encode(decoded.encoding) == data else None


def saved_as(content: str, encoding: str) -> bytes:
    """In UTF-8 where the encoding is unknown, or cannot hold the text."""
    try:
        return content.encode(encoding)
    except (UnicodeError, LookupError):
        return content.encode(errors="replace")


def readable(data: bytes) -> str | None:
    decoded = text.decode(data)
    return decoded.text.removeprefix(text.BOM) if decoded else None
