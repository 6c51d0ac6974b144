"""A query's terms, each with its weight in this store. A query is plain text: quotes are its only syntax."""

import math
import re
import sqlite3
from collections import Counter
from dataclasses import dataclass, field

from rapidfuzz import process
from rapidfuzz.distance import OSA

from mem_universe.search import analysis
from mem_universe.search.document import CHARACTER
from mem_universe.search.filters import Filter
from mem_universe.search.index import any_of

_QUOTED = re.compile(r'(?<![A-Za-z0-9])"([^"]+)"|“([^“”]+)”|「([^「」]+)」')
# Counting within a scope is slow, and stops at so many notes: a word that common gives nothing away.
_COMMON = 1000
_IN_SCOPE = f"""SELECT count(*) FROM (
    SELECT 1 FROM fts CROSS JOIN notes n ON n.id = fts.rowid WHERE fts MATCH ? {{}} LIMIT {_COMMON})"""
_MAX_TERMS = 96
_MAX_GUESSED_WORDS = 4
_GUESSES = 6
_GUESS_WEIGHT = 0.6
_LONE_CHARACTER_WEIGHT = 0.5


def flat(text: str) -> str:
    """The form in which phrases are compared: folded, with one space for whatever lies between words."""
    return " ".join(re.findall(r"[^\W_]+(?:\+\+|#)?", analysis.fold(text)))


def has_phrase(flat_text: str, phrase: str) -> bool:
    before, after = ("" if analysis.unspaced(edge) else "(?<![a-z0-9])" for edge in (phrase[0], phrase[-1]))
    return phrase in flat_text and bool(re.search(before + re.escape(phrase) + after.replace("<", ""), flat_text))


@dataclass
class Query:
    """`weights` has each term that some note holds, and `notes` how many hold it."""

    text: str
    phrases: list[str]
    weights: dict[str, float] = field(default_factory=dict)
    notes: dict[str, int] = field(default_factory=dict)

    @classmethod
    def parse(cls, db: sqlite3.Connection, text: str, where: Filter, total: int, *, guess: bool) -> "Query":
        query = cls(text, [phrase for found in _QUOTED.findall(text) if (phrase := flat("".join(found)))][:4])
        terms = Counter(analysis.terms(text))
        topical = {term: times for term, times in terms.items() if not term.startswith(analysis.STOP)}
        shares = {term: min(times, 2.0) for term, times in (topical or terms).items()}
        words = analysis.words(text)
        for word in words:
            if len(word) == 1 and analysis.unspaced(word) and (analysis.fold(word) in shares or not topical):
                shares[CHARACTER + analysis.fold(word)] = _LONE_CHARACTER_WEIGHT
        known = _Known(db, where, total)

        def add(term: str, share: float) -> None:
            holders = query.notes[term] = known.holders(term)
            # Lucene's IDF, which stays positive in a store of one note.
            query.weights[term] = share * math.log(1 + (total - holders + 0.5) / (holders + 0.5))

        for term in sorted(filter(known.holders, shares), key=known.holders)[:_MAX_TERMS]:
            add(term, shares[term])
        spellable = {word: analysis.word_terms(word) for word in words if len(word) > 2 and not analysis.unspaced(word)}
        lost = (
            [word for word, own in spellable.items() if own and own[0] in topical and not known.visible(own[0])]
            if guess
            else []
        )
        for word in lost[:_MAX_GUESSED_WORDS]:
            for term in known.guesses(analysis.fold(word), spellable[word][0], thorough=len(lost) == len(spellable)):
                if term not in query.weights:
                    add(term, _GUESS_WEIGHT)
        return query


class _Known:
    """What the index knows of terms. Whether one matches is asked within the filter, so nothing leaks past a scope."""

    def __init__(self, db: sqlite3.Connection, where: Filter, total: int) -> None:
        self._db = db
        self._scope = None if where.scopes is None else Filter(where.scopes).sql()
        self.total = total
        self._test, self._values = where.sql()
        self._holders: dict[str, int] = {}

    def _count(self, sql: str, term: str, *values: object) -> int:
        return int(self._db.execute(sql, (any_of([term]), *values)).fetchone()[0])

    def holders(self, term: str) -> int:
        if term not in self._holders:
            found = self._count(_IN_SCOPE.format(self._scope[0]), term, *self._scope[1]) if self._scope else _COMMON
            if found == _COMMON:
                found = min(self._count("SELECT count(*) FROM fts WHERE fts MATCH ?", term), self.total)
            self._holders[term] = found
        return self._holders[term]

    def visible(self, term: str) -> bool:
        if not self._test or not self.holders(term):
            return bool(self.holders(term))
        sql = f"SELECT 1 FROM fts CROSS JOIN notes n ON n.id = fts.rowid WHERE fts MATCH ? {self._test} LIMIT 1"
        return bool(self._db.execute(sql, [any_of([term]), *self._values]).fetchone())

    def _words(self, start: str, shortest: int, longest: int) -> list[str]:
        sql = "SELECT group_concat(word, ' ') FROM words WHERE word >= ? AND word < ? AND length(word) BETWEEN ? AND ?"
        return str(self._db.execute(sql, (start, start + "\uffff", shortest, longest)).fetchone()[0] or "").split()

    def guesses(self, word: str, stem: str, *, thorough: bool) -> list[str]:
        """The word's completions, or else its nearest spellings. Only a `thorough` search doubts the first letter."""
        completions = sorted(
            {*self._words(word, 0, 99), *(self._words(stem, 0, 99) if len(stem) > 4 else [])},
            key=lambda term: (len(term), term),
        )
        if found := self._first_visible(completions):
            return found
        if len(word) < 5 or not word.isalpha():
            return []
        slips = 1 if len(word) < 8 else 2
        for start in (word[0], "") if thorough else (word[0],):
            choices = self._words(start, len(stem) - slips - 1, len(word) + slips)
            near = sorted(
                (distance, term)
                for form in {word, stem}
                for term, distance, _ in process.extract(
                    form, choices, scorer=OSA.distance, score_cutoff=slips, limit=None
                )
            )
            for allowed in range(1, slips + 1):
                if found := self._first_visible([term for distance, term in near if distance <= allowed]):
                    return found
        return []

    def _first_visible(self, terms: list[str]) -> list[str]:
        found: list[str] = []
        for term in dict.fromkeys(terms[:200]):
            if len(found) < _GUESSES and self.visible(term):
                found.append(term)
        return found
