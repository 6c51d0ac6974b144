"""A file as the index holds it."""

import itertools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mem_universe.note import frontmatter, paths
from mem_universe.note.notes import Note
from mem_universe.search import analysis, passages

# Every term has a space of its own on both sides, so `str.count` gives its frequency without parsing.
SEPARATOR = "  "
CHARACTER = "/"
_SKETCH = "~"
_BANDS = 10
_MULTIPLIERS = np.array(
    [zlib.crc32(b"%d" % seed) << 32 | zlib.crc32(b"-%d" % seed) | 1 for seed in range(2 * _BANDS)], np.uint64
)
_MAX_HEADINGS = 200
_LEAST_FOR_SKETCH = 3


def joined(terms: Sequence[str]) -> str:
    return f" {SEPARATOR.join(terms)} "


def weight(terms: str) -> int:
    """The number of terms that are not stop words."""
    return terms.count(" ") // 2 - terms.count(" " + analysis.STOP) if terms.strip() else 0


@dataclass(frozen=True)
class Document:
    """`body` has a line of terms for each of `spans`. The first is the frontmatter, which may be empty.

    `head` has the terms that count for more, the strongest twice. `keys` has single characters and the sketch.
    """

    note: Note
    size: int
    spans: list[tuple[int, int]]
    head: str
    body: str
    keys: str

    @classmethod
    def of(cls, note: Note, size: int) -> "Document":
        fields = [field for key, field in note.meta.fields.items() if key not in frontmatter.STAMPS]
        values = "\n".join(note.text[field.value_start : field.value_end] for field in fields)
        front = (min(field.start for field in fields), max(field.end for field in fields)) if fields else (0, 0)
        spans = list(passages.spans(note.text, note.meta.body))
        rows = [analysis.terms(values), *(analysis.terms(note.text[start:end]) for start, end in spans)]

        names = [note.title, paths.stem(note.path), *note.tags, *note.meta.words("aliases")]
        if paths.name_of(note.path) == "SKILL.md":
            names = [note.path.split("/")[-2], note.meta.text("description"), note.title]
        strong = dict.fromkeys(analysis.terms("\n".join(names)))
        places = [*note.path.split("/")[1:-1], *itertools.islice(note.headings(), _MAX_HEADINGS)]
        head = joined([*strong, *(strong | dict.fromkeys(analysis.terms("\n".join(places))))])

        body = "\n".join(map(joined, rows))
        characters = [CHARACTER + char for char in analysis.characters(head + body)]
        return cls(note, size, [front, *spans], head, body, joined([*characters, *sketch(content_terms(body))]))


def content_terms(body: str) -> list[str]:
    """The terms of the note's text, without its frontmatter and stop words."""
    return [term for term in body.partition("\n")[2].split() if term[0] != analysis.STOP]


def sketch(terms: Sequence[str]) -> list[str]:
    """MinHash bands over pairs of terms: near copies share at least one, and other notes almost never do."""
    if len(terms) < _LEAST_FOR_SKETCH:
        return []
    hashes = np.fromiter(map(zlib.crc32, map(str.encode, terms[:4000])), np.uint64)
    pairs = hashes[:-1] << np.uint64(31) ^ hashes[1:]
    least = (pairs[:, None] * _MULTIPLIERS).min(axis=0)
    return [f"{_SKETCH}{band & 0xFFFFFFFFFF:x}" for band in (least[:_BANDS] ^ least[_BANDS:]).tolist()]


def sketch_of(keys: str) -> list[str]:
    return [key for key in keys[-20 * _BANDS :].split() if key.startswith(_SKETCH)]
