"""What recall needs to judge notes one by one: each candidate's terms, and how many notes it was picked from."""

from collections import Counter
from typing import NamedTuple

from mem_universe.search.index import NoteRow, NoteTerms, decoded
from mem_universe.search.query import Query
from mem_universe.search.scoring import Scored
from mem_universe.search.vectors import Match

_PASSAGES = 3


class Candidate(NamedTuple):
    """A note that has some of a query's words, or is near it in meaning."""

    note: NoteRow
    names: set[str]  # The terms of its title, file name, tags and aliases; for a skill, of its name and description.
    passages: dict[int, list[str]]  # The terms of its best few passages, by their numbers, best first.
    shelf: int  # How many passages lie on its shelf. See `shelves`.
    nearest: Match | None  # Its passage that is nearest in meaning.


class Candidates(NamedTuple):
    query: Query
    notes: list[Candidate]
    total: float  # How many notes the caller can see.
    similarities: list[float]  # Of the notes that are nearest in meaning, nearest first.
    much_talked_of: set[str]  # The query's terms that are common among the journals.


def candidate(terms: NoteTerms, scored: Scored, shelf: int, nearest: Match | None) -> Candidate:
    # The head has the terms of a note's names twice, and those of its folders and headings once.
    names = {term for term, times in Counter(decoded(terms.head).split()).items() if times > 1}
    lines = terms.body.split(b"\n")
    passages = {number: decoded(lines[number]).split() for number in scored.passages[:_PASSAGES]}
    return Candidate(terms.note, names, passages, shelf, nearest)
