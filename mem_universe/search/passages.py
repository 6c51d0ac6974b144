"""Cuts a note into passages of about 450 bytes, at the most natural break in reach."""

import re
from collections.abc import Iterator

from mem_universe.note.text import clip

TARGET = 450
_LONGEST = TARGET * 4 // 3
# From the best place to cut to the worst: a heading, a paragraph, a line, a sentence, a clause, a word, any sign.
_BREAKS = [
    re.compile(pattern)
    for pattern in (r"\n(?=#{1,6} )", r"\n[ \t\r]*\n", r"\n", r"[.!?] |[。！？]", r"[,;] |[，；、]", r"\s", r"\W")
]
_NOT_SPACE = re.compile(r"\S")


def spans(text: str, start: int) -> Iterator[tuple[int, int]]:
    """Where each passage of `text[start:]` starts and ends."""
    while first := _NOT_SPACE.search(text, start):
        start = first.start()
        end = start + len(clip(text[start : start + _LONGEST], _LONGEST))
        if end < len(text):
            end = _best_break(text, (start + end) // 2, end)
        yield start, end
        start = end


def _best_break(text: str, earliest: int, latest: int) -> int:
    """Of the best kind of break between the two, the one nearest the middle."""
    middle = (earliest + latest) // 2
    for pattern in _BREAKS:
        if breaks := [found.end() for found in pattern.finditer(text, earliest, latest)]:
            return min(breaks, key=lambda at: abs(at - middle))
    return latest
