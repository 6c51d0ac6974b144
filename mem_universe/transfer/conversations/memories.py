"""Saved memories, redacted and handed to the import of notes as if they were a folder."""

import hashlib
import re
from collections.abc import Iterable

from mem_universe.capture.keeping import clean
from mem_universe.note import encoding, notes
from mem_universe.note.secrets import Scanner
from mem_universe.transfer.conversations import files
from mem_universe.transfer.conversations.conversation import SavedMemory
from mem_universe.transfer.conversations.files import UNREADABLE, Member
from mem_universe.transfer.sources import Item, Source

_WORDS_IN_A_NAME = 8
_LONGEST_NAME = 50


class Memories:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._notes: dict[str, tuple[float, bytes]] = {}
        # ChatGPT repeats all of its memories in many conversations, and redacting is slow.
        self._seen: set[tuple[str, str]] = set()

    def add(self, memories: Iterable[SavedMemory]) -> None:
        for name, said, time in memories:
            is_unnamed = name.endswith("/")
            if is_unnamed and (name, said) in self._seen:
                continue
            self._seen.add((name, said))
            if text := clean(said, self._scanner):
                name = name + _name_for(text) if is_unnamed else name
                if name not in self._notes or time >= self._notes[name][0]:
                    self._notes[name] = (time, f"{text}\n".encode())

    def add_files(self, members: Iterable[Member], skipped: dict[str, str]) -> None:
        """A file with nothing to take out keeps its bytes, as in any import."""
        for member in members:
            try:
                with member.open() as file:
                    data = file.read(notes.MAX_NOTE + 1)
            except UNREADABLE as error:
                skipped[member.name] = files.reason(error)
                continue
            if len(data) > notes.MAX_NOTE:
                skipped[member.name] = "it is over 1 MiB, the limit for a note"
            elif (said := encoding.text_of(data)) is None:
                skipped[member.name] = encoding.UNREADABLE
            elif text := clean(said, self._scanner):
                is_untouched = text.split() == said.split()
                self._notes[_visible(member.name)] = (0, data if is_untouched else f"{text}\n".encode())

    def source(self, name: str) -> Source:
        return Source(name, items={note: Item.of(data) for note, (_, data) in self._notes.items()})


def _name_for(text: str) -> str:
    """For a memory that has no id: it is the same in every export. The digest tells apart two that start alike."""
    words = "-".join(re.findall(r"\w+", text[:200].lower())[:_WORDS_IN_A_NAME])[:_LONGEST_NAME].strip("-")
    return f"{words or 'memory'}-{hashlib.sha256(text.encode()).hexdigest()[:6]}.md"


def _visible(name: str) -> str:
    """An import leaves out hidden folders, which `.claude` and `.codex` are."""
    return name.removeprefix(".")
