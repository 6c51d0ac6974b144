"""Retrieval sets, and any number of seeded notes made of their sentences."""

import itertools
import json
import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Notes = dict[str, str]


@dataclass
class Question:
    query: str
    relevant: list[str]
    prefix: str

    def recall(self, found: list[str]) -> float:
        return 100 * len(set(self.relevant) & set(found)) / len(set(self.relevant))


@dataclass
class RetrievalSet:
    notes: Notes
    questions: list[Question]


def read_rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def read_notes(file: Path) -> Notes:
    return {row["path"]: row["content"] for row in read_rows(file)}


def read_sets(folder: Path) -> dict[str, RetrievalSet]:
    return {
        corpus.parent.name: RetrievalSet(
            read_notes(corpus),
            [
                Question(row["query"], row["relevant"], row.get("prefix") or "")
                for row in read_rows(corpus.with_name("queries.jsonl"))
            ],
        )
        for corpus in sorted(folder.glob("*/corpus.jsonl"))
    }


def save(folder: Path, notes: Notes) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in notes.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode())


class Writer:
    """Notes of a heading and eight sentences, a third of them in Chinese. With no sets, the words are made up."""

    def __init__(self, sets: dict[str, RetrievalSet]) -> None:
        self.random = random.Random(1)
        texts = (text for found in sets.values() for text in found.notes.values())
        parts = {part.strip() for text in texts for part in re.split(r"(?<=[.?!]) |(?<=[。？！])|\n", text)}
        sentences = sorted(part for part in parts if 20 <= len(part) <= 200 and part[-1] in ".?!。？！")
        self._english = [part for part in sentences if part.isascii()] or self._made_up(False)
        self._chinese = [part for part in sentences if part[-1] in "。？！"] or self._made_up(True)
        self.questions = [question.query for found in sets.values() for question in found.questions] or [
            sentence[:40] for sentence in self._english[:400] + self._chinese[:200]
        ]

    def _made_up(self, chinese: bool) -> list[str]:
        """Sentences whose words follow Zipf's law, as real ones do."""
        syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
        letters = [chr(0x4E00 + at) for at in range(3000)] if chinese else syllables
        words = ["".join(self.random.choices(letters, k=2 if chinese else 3)) for _ in range(20_000)]
        weights = list(itertools.accumulate(1 / rank for rank in range(10, len(words) + 10)))
        space, stop = ("", "。") if chinese else (" ", ".")
        return [space.join(self.random.choices(words, cum_weights=weights, k=14)) + stop for _ in range(20_000)]

    def note(self) -> str:
        sentences = self.random.choices(self._chinese if self.random.random() < 1 / 3 else self._english, k=9)
        return f"# {sentences[0][:40]}\n\n{' '.join(sentences[1:5])}\n\n{' '.join(sentences[5:])}\n"

    def notes(self, count: int, *, flat: bool = False) -> Notes:
        return {self.path(number, flat=flat): self.note() for number in range(count)}

    @staticmethod
    def path(number: int, *, flat: bool = False) -> str:
        return f"shared/notes/{'' if flat else f'topic-{number % 100}/'}note-{number}.md"

    def words(self, notes: Notes, count: int) -> list[str]:
        """English words as they come in these notes, so common ones are asked more often."""
        return self.random.choices(re.findall(r"\b[a-z]{5,}\b", " ".join(notes.values())), k=count)
