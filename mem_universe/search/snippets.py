"""The piece of a note that shows why it matched."""

import bisect
import re
from collections.abc import Mapping

from mem_universe.note.text import clip, lines
from mem_universe.search import analysis, passages
from mem_universe.search.document import CHARACTER
from mem_universe.search.query import flat, has_phrase

_LEAD = 60


def best_line(text: str, span: tuple[int, int], weights: Mapping[str, float]) -> int:
    """Where in a passage to start: at its first line that matches at least half as well as its best."""
    rows = lines(text[span[0] : span[1]])
    if len(rows) < 2:
        return span[0]
    characters = [term for term in weights if term.startswith(CHARACTER)]
    worth = [
        sum(weights[term] for term in weights.keys() & analysis.terms(row))
        + sum(weights[term] for term in characters if term[1:] in analysis.fold(row))
        for row in rows
    ]
    first = next(at for at, value in enumerate(worth) if value * 2 >= max(worth))
    return span[0] + sum(map(len, rows[:first]))


def find_phrase(text: str, spans: list[tuple[int, int]], phrase: str) -> int | None:
    """The start of the line or passage where a phrase begins, though it may run on into the next."""
    for start, end in [*spans[1:], spans[0]]:
        if has_phrase(flat(text[start : end + 2 * len(phrase)]), phrase):
            starts = [start, *(start + found.end() for found in re.finditer("\n", text[start:end]))]
            return next(at for at in reversed(starts) if has_phrase(flat(text[at : end + 2 * len(phrase)]), phrase))
    return None


def find_substring(text: str, folded_needle: str, body: int) -> int:
    """Shortly before the needle, on its line. The body is preferred to the frontmatter."""
    folded = text.casefold()
    at = folded.find(folded_needle, len(text[:body].casefold()))
    at = at if at >= 0 else max(folded.find(folded_needle), 0)
    if len(folded) != len(text):
        at = bisect.bisect_left(range(len(text)), at, key=lambda end: len(text[:end].casefold()))
    return max(text.rfind("\n", 0, at) + 1, at - _LEAD)


def cut(text: str, start: int, end: int) -> str:
    """From `start` to `end`, and on to a useful length where that is only a few words."""
    piece = text[start:end]
    if len(piece.encode()) < passages.TARGET // 3:
        piece = clip(text[start : start + passages.TARGET], passages.TARGET * 2 // 3)
        if start + len(piece) < len(text):
            piece = piece[: max(piece.rfind("\n"), piece.rfind(" "), end - start)]
    return piece.replace("\r\n", "\n").strip()
