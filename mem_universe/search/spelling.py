"""Guesses what was meant by a word that matches nothing: its completions, or else its nearest spellings."""

import itertools
from collections.abc import Iterable

from rapidfuzz import process
from rapidfuzz.distance import OSA

from mem_universe.search.collection import Collection
from mem_universe.search.filters import Filter

_MAX_GUESSES = 6
_LEAST_FOR_A_TYPO = 5
_LEAST_FOR_TWO_TYPOS = 8
_LEAST_STEM_TO_COMPLETE = 5
_ANY_LENGTH = 99


class Speller:
    """The index's `words` table knows no scope, so a guess counts only if a note that passes the filter holds it."""

    def __init__(self, collection: Collection, where: Filter) -> None:
        self._collection = collection
        self._where = where

    def guesses(self, word: str, stem: str, *, any_first_letter: bool) -> list[str]:
        """Index terms for a folded word. Doubting its first letter means comparing it with every known word."""
        return self._completions(word, stem) or self._near_spellings(word, stem, any_first_letter)

    def _completions(self, word: str, stem: str) -> list[str]:
        starts = {word, stem} if len(stem) >= _LEAST_STEM_TO_COMPLETE else {word}
        found = {term for start in starts for term in self._known_terms(start, 0, _ANY_LENGTH)}
        return self._first_that_occur(sorted(found, key=lambda term: (len(term), term)))

    def _near_spellings(self, word: str, stem: str, any_first_letter: bool) -> list[str]:
        if len(word) < _LEAST_FOR_A_TYPO or not word.isalpha():
            return []
        most_typos = 1 if len(word) < _LEAST_FOR_TWO_TYPOS else 2
        for start in (word[0], "") if any_first_letter else (word[0],):
            known = self._known_terms(start, len(stem) - most_typos - 1, len(word) + most_typos)
            # Known terms are stems. A typo may spoil the word's own stem, so both forms are compared with them.
            near = sorted(
                (typos, term)
                for form in {word, stem}
                for term, typos, _ in process.extract(
                    form, known, scorer=OSA.distance, score_cutoff=most_typos, limit=None
                )
            )
            for allowed in range(1, most_typos + 1):
                if found := self._first_that_occur(term for typos, term in near if typos <= allowed):
                    return found
        return []

    def _known_terms(self, start: str, shortest: int, longest: int) -> list[str]:
        sql = "SELECT group_concat(word, ' ') FROM words WHERE word >= ? AND word < ? AND length(word) BETWEEN ? AND ?"
        (joined,) = self._collection.db.execute(sql, (start, start + "\uffff", shortest, longest)).fetchone()
        return str(joined or "").split()

    def _first_that_occur(self, terms: Iterable[str]) -> list[str]:
        occurring = (term for term in dict.fromkeys(terms) if self._collection.occurs(term, self._where))
        return list(itertools.islice(occurring, _MAX_GUESSES))
