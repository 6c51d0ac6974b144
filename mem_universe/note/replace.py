"""Literal replacement in a note, for `edit`. A line feed in the text to find matches the note's own line ends."""

import bisect
import re
from typing import NamedTuple

from rapidfuzz import fuzz, process

from mem_universe.errors import Invalid
from mem_universe.note import text

_MAX_LINES_NAMED = 20


class Replacement(NamedTuple):
    """`kept` are the stretches between the matches. The size can be checked before the text is built."""

    kept: list[str]
    new: str

    @property
    def length(self) -> int:
        return sum(map(len, self.kept)) + len(self.new) * (len(self.kept) - 1)

    @property
    def text(self) -> str:
        return self.new.join(self.kept)


def replace(path: str, content: str, old: str, new: str, *, every: bool) -> Replacement:
    """`old` must occur once, unless `every` is set."""
    if not old:
        raise Invalid("old is empty. Give the text to replace, or use write with mode append.")
    flat, wanted = _with_lf(content), _with_lf(old)
    starts = _occurrences(flat, wanted, every=every)
    if not starts:
        raise Invalid(f"old does not occur in {path}. {_nearest(flat, wanted)}")
    if len(starts) > 1 and not every:
        times = len(starts) if len(starts) <= _MAX_LINES_NAMED else f"over {_MAX_LINES_NAMED}"
        lines = ", ".join(str(text.line_at(flat, start)) for start in starts[:_MAX_LINES_NAMED])
        raise Invalid(f"old occurs {times} times in {path}, on lines {lines}. Add text around it, or pass all.")

    # An offset in the flat text lies further on in the note, by one for each CRLF before it.
    crlfs = [found.start() - number for number, found in enumerate(re.finditer("\r\n", content))]
    begins = [start + bisect.bisect_left(crlfs, start) for start in starts]
    ends = [start + len(wanted) + bisect.bisect_left(crlfs, start + len(wanted)) for start in starts]

    # In a note with mixed line ends, the new text takes those of the text that it replaces.
    first = content[begins[0] : ends[0]]
    newline = text.newline_of(first if "\n" in first else content)
    kept = [content[start:end] for start, end in zip([0, *ends], [*begins, None], strict=True)]
    return Replacement(kept, new if newline == "\n" else text.with_newline(new, newline))


def _with_lf(content: str) -> str:
    return text.cr_to_lf(content).replace("\r\n", "\n")


def _occurrences(content: str, wanted: str, *, every: bool) -> list[int]:
    """Where one match is wanted, overlapping ones count too: they make it ambiguous."""
    starts: list[int] = []
    at = content.find(wanted)
    while at >= 0 and (every or len(starts) <= _MAX_LINES_NAMED):
        starts.append(at)
        at = content.find(wanted, at + (len(wanted) if every else 1))
    return starts


def _nearest(content: str, old: str) -> str:
    """The lines that are most like the text that was not found, located by that text's longest line."""
    lines, wanted = content.split("\n"), old.strip()[:4000].split("\n")
    longest = max(wanted, key=len)
    match = process.extractOne(longest[:200], [line[:2000] for line in lines], scorer=_likeness)
    if not match or not match[0].strip():
        return "Read the note again."
    first = max(match[2] - wanted.index(longest), 0)
    shown = "\n".join(lines[first : first + len(wanted)])
    alignment = fuzz.partial_ratio_alignment(old[:200], shown[:4000])
    start = max(alignment.dest_start - 100, 0) if alignment else 0
    return f"The nearest text, on line {first + 1}, is:\n{shown[start : start + 600]}"


def _likeness(wanted: str, line: str, **_: object) -> float:
    return fuzz.partial_ratio(wanted, line) if len(line) > len(wanted) else fuzz.ratio(wanted, line)
