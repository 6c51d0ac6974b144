"""A file as the index holds it: cut into passages, and turned into terms."""

import itertools
from dataclasses import dataclass

from mem_universe.note import frontmatter, journal, paths
from mem_universe.note.notes import Note
from mem_universe.note.resolving import key_of
from mem_universe.search import analysis, minhash, passages
from mem_universe.search.analysis import CHARACTER

# A Chinese text gives about three times as many terms as its English translation. Counted in full, they would make
# every Chinese note look long beside English ones, and BM25 ranks long notes lower.
UNSPACED_TERM_LENGTH = 0.33
# A page's other names are looked up as its links are, so they are kept among those, as this kind.
PAGE_NAME = "page name"
_MAX_HEADINGS = 200
_MAX_HEADING = 300


@dataclass(frozen=True)
class Document:
    """`spans`, `lengths`, `languages` and the lines of `body` have one entry for each passage.

    Passage 0 is the frontmatter without its stamps, and may be empty.
    """

    note: Note
    size: int  # Of the file, in bytes.
    spans: list[tuple[int, int]]  # Where each passage starts and ends in the note's text.
    lengths: list[int]  # For BM25.
    languages: list[analysis.Language | None]
    head: str  # The terms of the note's names, twice, and of its folders and headings, once.
    body: str  # The terms of the passages.
    keys: str  # Terms that are no words: single characters, and MinHash bands.
    links: set[tuple[str, str, str]]  # The target, kind and name of each.

    @classmethod
    def of(cls, note: Note, size: int) -> "Document":
        fields = [field for key, field in note.meta.fields.items() if key not in frontmatter.STAMPS]
        field_values = "\n".join(note.text[field.value_start : field.value_end] for field in fields)
        fields_span = (min(field.start for field in fields), max(field.end for field in fields)) if fields else (0, 0)
        spans = _spans(note)
        texts = [field_values, *(note.text[start:end] for start, end in spans)]
        if note.is_journal:  # Only what was said is searched, and not the ids, dates and labels around it.
            texts = [note.meta.text("title"), *map(journal.without_markup, texts[1:])]
        passage_terms = list(map(analysis.terms, texts))

        head = "" if note.is_journal else " ".join(_head_terms(note))
        body = "\n".join(map(" ".join, passage_terms))
        characters = [CHARACTER + char for char in analysis.characters(head + body)]
        keys = " ".join([*characters, *([] if note.is_journal else minhash.bands(content_terms(body)))])
        lengths, languages = list(map(_length, passage_terms)), list(map(analysis.language_of, texts))
        links = {(link.target, link.kind, key_of(link.target)) for link in note.links}
        links |= {(name, PAGE_NAME, key_of(name)) for name in note.page_names}
        return cls(note, size, [fields_span, *spans], lengths, languages, head, body, keys, links)

    @property
    def has_english(self) -> bool:
        """Whether it has a passage in English. A Latin tag or file name does not make a Chinese note English."""
        return "en" in self.languages[1:]

    @property
    def has_chinese(self) -> bool:
        return analysis.has_chinese(self.keys)


def content_terms(body: str) -> list[str]:
    """The terms of a document's body, without its frontmatter and stop words."""
    return [term for term in body.partition("\n")[2].split() if term[0] != analysis.STOP]


def _spans(note: Note) -> list[tuple[int, int]]:
    """In a journal, no passage reaches from one turn into the next, which may be about something else."""
    if not note.is_journal:
        return list(passages.spans(note.text, note.meta.body))
    bounds = [note.meta.body, *(at for at in journal.starts(note.text) if at > note.meta.body), len(note.text)]
    return [
        (first + start, first + end)
        for first, last in itertools.pairwise(bounds)
        for start, end in passages.spans(note.text[first:last], 0)
    ]


def _head_terms(note: Note) -> list[str]:
    names = [note.title, paths.stem(note.path), *note.tags, *note.meta.words("aliases")]
    if paths.name_of(note.path) == "SKILL.md":
        names = [note.path.split("/")[-2], note.meta.text("description"), note.title]
    folders = note.path.split("/")[1:-1]
    headings = [heading[:_MAX_HEADING] for heading in itertools.islice(note.headings(), _MAX_HEADINGS)]
    name_terms = analysis.terms("\n".join(names))
    place_terms = analysis.terms("\n".join([*folders, *headings]))
    return [*dict.fromkeys(name_terms), *dict.fromkeys([*name_terms, *place_terms])]


def _length(terms: list[str]) -> int:
    """A passage's length in words, without stop words."""
    topical = [term for term in terms if term[0] != analysis.STOP]
    unspaced = sum(term > "\u0e00" for term in topical)  # Near enough, and much faster than asking each term.
    return len(topical) - unspaced + round(unspaced * UNSPACED_TERM_LENGTH)
