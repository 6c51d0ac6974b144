"""Which words differ between some lines and those that replaced them."""

import itertools
import re
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from mem_universe.note.text import as_numbers

# A run of letters and digits in a script that has spaces, or any other single character, which suits Chinese.
_WORD = re.compile(r"[0-9A-Za-z\u00c0-\u052f]+|.", re.DOTALL)
# Aligning takes time in proportion to the length times the number of differences, so their product is limited.
_MAX_WORK = 500_000_000
# In a line that keeps less than this share of its characters, marks would be all that one sees.
_LEAST_KEPT = 0.3


class Piece(NamedTuple):
    """A part of a line. `kind` is same, mark for changed words, or fold for an unchanged stretch that is put away."""

    kind: str
    text: str


class _Run(NamedTuple):
    """Words that both sides have: where they start in each, and how many they are."""

    old: int
    new: int
    size: int


def marked(old_lines: list[str], new_lines: list[str]) -> tuple[list[list[Piece]], list[list[Piece]]]:
    """Each side's lines in pieces. The lines are compared as one text, so a paragraph may be split or wrapped anew."""
    old, new = (_WORD.findall("\n".join(lines)) for lines in (old_lines, new_lines))

    def counts(run: _Run) -> bool:
        """A space or a letter that two different phrases happen to share would only break up their mark."""
        at_start, at_end = run.old == run.new == 0, len(old) - run.old == len(new) - run.new == run.size
        return at_start or at_end or len("".join(old[run.old : run.old + run.size]).strip()) > 1

    runs = list(filter(counts, _shared_runs(*as_numbers(old, new))))
    return _lines(old, [(run.old, run.size) for run in runs]), _lines(new, [(run.new, run.size) for run in runs])


def _shared_runs(old: list[int], new: list[int]) -> list[_Run]:
    most = _MAX_WORK // max(len(old), len(new), 1)
    if Levenshtein.distance(old, new, score_cutoff=most, score_hint=64) <= most:
        blocks = Levenshtein.opcodes(old, new, score_hint=64).as_matching_blocks()
        return [_Run(block.a, block.b, block.size) for block in blocks]
    start = Prefix.similarity(old, new)
    end = Postfix.similarity(old[start:], new[start:])
    return [_Run(0, 0, start), _Run(len(old) - end, len(new) - end, end)]


def _lines(words: list[str], shared: list[tuple[int, int]]) -> list[list[Piece]]:
    """One side's lines, with all marked that lies outside the shared runs, each given as (start, length)."""
    lines: list[list[Piece]] = [[]]
    done = 0
    for start, size in [*shared, (len(words), 0)]:
        for kind, some in (("mark", words[done:start]), ("same", words[start : start + size])):
            first, *others = "".join(some).split("\n")
            lines[-1].append(Piece(kind, first))
            lines += [[Piece(kind, line)] for line in others]
        done = start + size
    return [_readable(pieces) for pieces in lines]


def _readable(pieces: list[Piece]) -> list[Piece]:
    runs = itertools.groupby((piece for piece in pieces if piece.text), lambda piece: piece.kind)
    pieces = [Piece(kind, "".join(piece.text for piece in run)) for kind, run in runs]
    line = "".join(piece.text for piece in pieces)
    kept = sum(len(piece.text) for piece in pieces if piece.kind == "same")
    return pieces if kept >= _LEAST_KEPT * len(line) else [Piece("same", line)]
