"""Works off the index's queue."""

import threading

from mem_universe.memory import unreadable
from mem_universe.memory.file_reader import FileReader
from mem_universe.note import notes
from mem_universe.search import Index, Queued

# Up to so many files are indexed in one transaction.
_FILES_AT_ONCE = 100
# A transaction of queued files also ends after so many characters, so that a write never waits long for it.
_CHARACTERS_AT_ONCE = notes.MAX_NOTE // 4


class Drainer:
    def __init__(self, index: Index, reader: FileReader) -> None:
        self._index = index
        self._reader = reader
        self._draining = threading.Lock()

    def drain(self) -> int:
        """Index the next few queued files, and return how many."""
        with self._draining:
            return self._index.db.rebuild_if_damaged(self._drain)

    def _drain(self) -> int:
        with self._index.db.reading() as db:
            items = Index.queued(db, _FILES_AT_ONCE)
        done, characters = [], 0
        failed: list[Queued] = []
        for queued in items:
            item, document = self._reader.document(queued, failed)
            done.append((queued, item, document))
            characters += len(document.text)
            if characters > _CHARACTERS_AT_ONCE:
                break
        if done:
            with self._index.db.writing() as db:
                # A file that changed while it was being parsed has a newer entry, which this one must not replace.
                current = {queued.path for queued, _, _ in done if Index.still_queued(db, queued)}
                Index.put_all(db, [(item, document) for _, item, document in done if item.path in current])
                unreadable.update(db, current, [item for item in failed if item.path in current])
        return len(done)
