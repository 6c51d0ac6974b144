"""Search in two stages: FTS5 picks candidates, then their passages are scored and fused with meaning."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mem_universe.note import paths
from mem_universe.note.text import line_at
from mem_universe.search import analysis, scoring, snippets
from mem_universe.search.embeddings import Embeddings, Nearness
from mem_universe.search.filters import Filter
from mem_universe.search.index import NOTE_COLUMNS, Index, NoteRow, any_of, like, read_spans
from mem_universe.search.query import Query, flat, has_phrase

# How many index entries the first stage may walk. Commoner terms are scored only in the second.
POSTINGS = 2000
CANDIDATES = 24
PROJECT_BOOST = 1.5
LEXICAL_SHARE = 0.6
LEAST_SIMILARITY = 0.25
_MOST_CANDIDATES = 20_000


@dataclass
class Hit:
    """`passages` are (score, number in `spans`), best first. `similarity` is the cosine, with search by meaning."""

    note: NoteRow
    score: float
    passages: list[tuple[float, int]] = field(default_factory=list)
    similarity: float = 0
    phrases: int = 0
    text: str = ""
    spans: list[tuple[int, int]] = field(default_factory=list)
    snippet: str = ""
    line: int = 1


class Found(NamedTuple):
    hits: list[Hit]
    query: Query
    total: int


class Searcher:
    def __init__(self, index: Index, meaning: Embeddings | None) -> None:
        self._index = index
        self._embeddings = meaning

    def search(self, text: str, where: Filter, limit: int, *, exact: bool = False) -> list[Hit]:
        """The best notes, each with its snippet."""
        if exact or not analysis.terms(text):
            with self._index.db.reading() as db:
                return _substring(db, text if exact else text.strip(), where, limit)
        hits, query, _ = self.rank(text, where, limit)
        for hit in hits:
            _show(hit, query)
        return hits

    def rank(self, text: str, where: Filter, limit: int, *, guess: bool = True) -> Found:
        """The best notes with their texts and ranked passages."""
        vector = self._embeddings.embed_query(text) if self._embeddings else None
        with self._index.db.reading() as db:
            totals = scoring.Totals(*db.execute("SELECT * FROM totals").fetchone())
            total = totals.notes if where.scopes is None else _count(db, Filter(where.scopes))
            query = Query.parse(db, text, where, total, guess=guess)
            near = self._embeddings.nearness(db, vector, where) if self._embeddings and vector is not None else None
            quoted = _quoted(db, query, where, limit + CANDIDATES)
            terms, wanted = _rarest(query), limit + CANDIDATES
            while True:
                ids = _candidates(db, terms, where, wanted)
                hits = _scored(db, {*ids, *quoted, *(near.best(wanted) if near else ())}, query, totals)
                if near:
                    hits = _fused(hits, near, text)
                for hit in hits:
                    hit.phrases = quoted.get(hit.note.id, 0)
                best = _best(hits, where, limit)
                if sum(not hit.note.outdated for hit in best) == limit:
                    break
                if len(ids) == wanted and wanted < _MOST_CANDIDATES:
                    wanted *= 8
                elif len(terms) < len(query.weights):
                    terms = list(query.weights)
                else:
                    break
            _load_texts(db, best)
            return Found(best, query, total)


def _count(db: sqlite3.Connection, where: Filter) -> int:
    test, values = where.sql()
    return int(db.execute(f"SELECT count(*) FROM notes n WHERE 1 {test}", values).fetchone()[0])


def _rarest(query: Query) -> list[str]:
    chosen: list[str] = []
    postings = 0
    for term in sorted(query.weights, key=query.notes.__getitem__):
        postings += query.notes[term]
        if chosen and postings > POSTINGS:
            break
        chosen.append(term)
    return chosen


def _candidates(db: sqlite3.Connection, terms: list[str], where: Filter, wanted: int) -> list[int]:
    if not terms:
        return []
    test, values = where.sql()
    source = "fts CROSS JOIN notes n ON n.id = fts.rowid" if test else "fts"
    boost = f"* iif(n.project = '', 1, {PROJECT_BOOST})" if where.project else ""
    sql = (
        f"SELECT fts.rowid FROM {source} WHERE fts MATCH ? {test} ORDER BY bm25(fts, 2) {boost}, fts.rowid DESC LIMIT ?"
    )
    return [row[0] for row in db.execute(sql, [any_of(terms), *values, wanted])]


def _quoted(db: sqlite3.Connection, query: Query, where: Filter, wanted: int) -> dict[int, int]:
    """For notes that hold a quoted phrase, how many they hold."""
    test, values = where.sql()
    counts: dict[int, int] = {}
    for phrase in query.phrases:
        # A Chinese word's cut depends on its neighbours; its bigrams don't.
        runs = [word for word in phrase.split() if not word.isascii()]
        bigrams = {
            word[at : at + 2]
            for run in runs
            for word in analysis.words(run)
            if analysis.unspaced(word)
            for at in range(len(word) - 1)
        }
        terms = [
            term
            for term in analysis.terms(phrase)
            if term in bigrams or not analysis.unspaced(term.lstrip(analysis.STOP))
        ]
        if not terms:
            continue
        sql = f"""SELECT n.id, n.path FROM fts CROSS JOIN notes n ON n.id = fts.rowid
            WHERE fts MATCH ? {test} ORDER BY bm25(fts, 2)"""
        found = 0
        for number, path in db.execute(sql, [any_of(terms, "AND"), *values]).fetchall():
            (text,) = db.execute("SELECT text FROM texts WHERE id = ?", (number,)).fetchone()
            if has_phrase(flat(f"{text}\n{path}"), phrase):
                counts[number] = counts.get(number, 0) + 1
                if (found := found + 1) == wanted:
                    break
    return counts


def _scored(db: sqlite3.Connection, ids: Iterable[int], query: Query, totals: scoring.Totals) -> list[Hit]:
    sql = f"""SELECT t.head, t.body, {NOTE_COLUMNS}
        FROM json_each(?) j CROSS JOIN notes n ON n.id = j.value JOIN terms t ON t.id = n.id"""
    rows = db.execute(sql, (json.dumps(list(ids)),)).fetchall()
    scores = scoring.score([row[:2] for row in rows], query.weights, totals)
    return [Hit(NoteRow(*row[2:]), *scored) for row, scored in zip(rows, scores, strict=True)]


def _fused(hits: list[Hit], near: Nearness, query: str) -> list[Hit]:
    """Mix both scores, each as a share of its best. Across scripts keywords can't match, so meaning may stand alone."""
    best_lexical = max((hit.score for hit in hits), default=0) or 1
    script = analysis.mostly_unspaced(query)
    kept = []
    for hit in hits:
        lexical = hit.score / best_lexical
        match = near.of(hit.note.id)
        if match is None:  # Not embedded yet.
            kept.append(replace(hit, score=lexical))
        elif lexical or match.similarity >= LEAST_SIMILARITY:
            dense = max(match.score, 0) / near.top
            fused = LEXICAL_SHARE * lexical + (1 - LEXICAL_SHARE) * dense
            crossing = match.unspaced != script and match.similarity >= LEAST_SIMILARITY
            passages = hit.passages or [(match.similarity, match.passage)]
            kept.append(
                replace(
                    hit, score=max(fused, dense) if crossing else fused, passages=passages, similarity=match.similarity
                )
            )
    return kept


def _best(hits: list[Hit], where: Filter, limit: int) -> list[Hit]:
    """The top of the ranking, with one place for each skill package."""

    def order(hit: Hit) -> tuple[object, ...]:
        boost = PROJECT_BOOST if where.project and hit.note.project else 1
        return bool(hit.note.outdated), -hit.phrases, -round(hit.score * boost, 6), -hit.note.updated, -hit.note.id

    places: dict[str, Hit] = {}
    for hit in sorted(hits, key=order):
        places.setdefault(paths.package_of(hit.note.path) or hit.note.path, hit)
    best = list(places.values())[:limit]
    top = max((hit.score for hit in best), default=0)
    for hit in best:
        hit.score += top * hit.phrases
    if where.project:
        best.sort(key=lambda hit: (bool(hit.note.outdated), -hit.phrases, not hit.note.project))
    return best


def _load_texts(db: sqlite3.Connection, hits: list[Hit]) -> None:
    for hit in hits:
        spans, hit.text = db.execute("SELECT spans, text FROM texts WHERE id = ?", (hit.note.id,)).fetchone()
        hit.spans = read_spans(spans)


def _show(hit: Hit, query: Query) -> None:
    numbers = [number for _, number in hit.passages]
    # The reply has the title already, so the frontmatter is shown only where nothing else matches.
    number = next(filter(None, numbers), 0 if numbers else min(1, len(hit.spans) - 1))
    start = snippets.best_line(hit.text, hit.spans[number], query.weights)
    for phrase in query.phrases if hit.phrases else ():
        if (at := snippets.find_phrase(hit.text, hit.spans, phrase)) is not None:
            start = at
            break
    _cut(hit, start, 2 * max(map(len, query.phrases), default=0))


def _cut(hit: Hit, start: int, overrun: int) -> None:
    end = next((end for _, end in hit.spans if end > start), start)
    hit.snippet, hit.line = (
        snippets.cut(hit.text, start, min(end + overrun, start + 600 + overrun)),
        line_at(hit.text, start),
    )


def _substring(db: sqlite3.Connection, needle: str, where: Filter, limit: int) -> list[Hit]:
    """Notes that hold the text in any case, newest first. With no text, the newest that pass the filter."""
    folded = needle.casefold()
    test, values = where.sql()
    # LIKE ignores case in ASCII only, so it just rules notes out, by the needle's longest piece that it can judge.
    pieces = "".join(
        char if char.isascii() or char.upper() == char.lower() else "\0" for char in needle.replace("\n", "\0")
    ).split("\0")
    sql = f"""SELECT {NOTE_COLUMNS} FROM notes n CROSS JOIN texts t USING (id)
        WHERE (t.text LIKE ? ESCAPE '\\' OR n.path LIKE ? ESCAPE '\\') {test} ORDER BY n.updated DESC, n.id DESC"""
    hits: list[Hit] = []
    current: set[str] = set()
    for row in db.execute(sql, [like(max(pieces, key=len))] * 2 + values):
        hit = Hit(NoteRow(*row), 1)
        _load_texts(db, [hit])
        if (
            folded in hit.text.casefold().replace("\r\n", "\n")
            or folded in hit.text.casefold()
            or folded in hit.note.path.casefold()
        ):
            body = hit.spans[1][0] if len(hit.spans) > 1 else 0
            _cut(hit, snippets.find_substring(hit.text, folded, body), len(needle) + 60)
            hits.append(hit)
            if not hit.note.outdated:
                current.add(paths.package_of(hit.note.path) or hit.note.path)
            if len(current) == limit:
                break
    return _best(hits, where, limit)
