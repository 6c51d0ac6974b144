"""A note's way through a textarea, which changes every line end and cannot hold a NUL."""

import re

from mem_universe.note import alignment
from mem_universe.note.text import BOM, as_numbers, newline_of

_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")


def shown(content: str) -> str:
    """What a browser makes of the text, less a BOM, which the user could not see to keep it in first place."""
    return re.sub("\r\n?", "\n", content.removeprefix(BOM)).replace("\0", "\ufffd")


def restored(original: str, sent: str) -> str:
    """The edited text with the original's BOM, and with every line that the user left alone as it was."""
    before, after = shown(original).split("\n"), shown(BOM + sent).split("\n")
    stored = _LINE.findall(original.removeprefix(BOM))
    lines = [(line, "") for line in after]
    old_at = new_at = 0
    for same in alignment.unchanged_runs(*as_numbers(before, after)):
        # A changed line takes the end of the one in whose place it stands.
        for old, new in zip(range(old_at, same.a), range(new_at, same.b), strict=False):
            lines[new] = after[new], stored[old][1]
        old_at, new_at = same.a + same.size, same.b + same.size
        lines[same.b : new_at] = stored[same.a : old_at]
    newline, pieces = newline_of(original), [BOM if original.startswith(BOM) else ""]
    for line, ending in lines[:-1]:
        piece = line + (ending or newline)
        # After a lone CR, an empty line that ends in LF would melt into it.
        pieces.append("\r\n" if piece == "\n" and pieces[-1].endswith("\r") else piece)
    return "".join(pieces) + lines[-1][0]
