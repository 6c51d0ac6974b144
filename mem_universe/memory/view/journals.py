"""Finds conversations' journals, as far as one caller may see them."""

import itertools
from collections.abc import Iterator

from mem_universe.memory.view.files import Files
from mem_universe.memory.view.index import ScopedIndex
from mem_universe.note.journal import Conversation


class Journals:
    def __init__(self, files: Files, index: ScopedIndex) -> None:
        self._files = files
        self._index = index

    def parts(self, conversation: Conversation, time: float) -> list[str]:
        """The files of a conversation's journal, oldest first. `time` is that of its newest entries.

        The index knows them wherever they were moved. It may lag, so the place for that day is looked at too.
        """
        indexed = self._index.journals_of(conversation.id, conversation.captured_by)
        in_place = itertools.takewhile(self._files.blob_of, self._paths(conversation, time))
        return [
            path for path in dict.fromkeys([*(note.path for note in indexed), *in_place]) if self._files.blob_of(path)
        ]

    def next_part(self, conversation: Conversation, time: float) -> str:
        """Where a journal goes that starts at this time, or the next part of a long one."""
        return next(itertools.filterfalse(self._files.blob_of, self._paths(conversation, time)))

    def _paths(self, conversation: Conversation, time: float) -> Iterator[str]:
        first = self._files.stored(conversation.path(time), any_case=True)
        yield first
        yield from (f"{first.removesuffix('.md')}-{number}.md" for number in itertools.count(2))
