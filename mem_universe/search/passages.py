"""Cuts a note into passages of about 450 bytes, at the most natural break in reach."""

import re
from collections.abc import Iterator

from mem_universe.note.text import clip

TARGET = 450
_BREAKS = [
    re.compile(pattern)
    for pattern in (r"\n(?=#{1,6} )", r"\n[ \t\r]*\n", r"\n", r"[.!?] |[。！？]", r"[,;] |[，；、]", r"\s", r"\W")
]
_INK = re.compile(r"\S")


def spans(text: str, start: int) -> Iterator[tuple[int, int]]:
    while ink := _INK.search(text, start):
        start = ink.start()
        end = start + len(clip(text[start : start + 2 * TARGET], TARGET * 4 // 3))
        if end < len(text):
            earliest = start + (end - start) // 2
            for pattern in _BREAKS:
                if breaks := [found.end() for found in pattern.finditer(text, earliest, end)]:
                    end = min(breaks, key=lambda at: abs(at - (earliest + end) // 2))
                    break
        yield start, end
        start = end
