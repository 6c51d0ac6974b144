"""Reads a file for the index, from the store or a mount, and finds the date that it should have there."""

import logging

from mem_universe.memory.mounts import Mounts
from mem_universe.note import paths
from mem_universe.note.notes import read_note
from mem_universe.search import Queued
from mem_universe.search.document import Document
from mem_universe.store import File, Store
from mem_universe.store.objects import MissingObject

log = logging.getLogger(__name__)

# A write stamps its note a moment before it commits. A stamp that is older by more than this came from elsewhere.
_STAMP_SLACK_SECONDS = 5


class FileReader:
    def __init__(self, store: Store, mounts: Mounts) -> None:
        self._store = store
        self._mounts = mounts
        self._kept: dict[tuple[str, str], Document] = {}  # By path and blob. It holds one at most.

    def parse_and_keep(self, path: str, file: File) -> Document:
        """Parse a file that is about to be indexed, so that `documents` need not."""
        document = Document.of(read_note(path, file.data), len(file.data))
        self._kept = {(path, file.entry.sha): document}
        return document

    def documents(self, items: list[Queued], failed: list[Queued], budget: int) -> list[tuple[Queued, Document]]:
        """What to put in the index for the first of these files, as many as take `budget` bytes of parsing.

        Each has its item with its final date, and its parsed text.
        """
        found = []
        for item in items:
            document = self._kept.pop((item.path, item.version), None)
            if not document:
                item, data = self.read(item, failed)
                budget -= len(data)
                if budget < 0:
                    break
                document = Document.of(read_note(item.path, data), len(data))
            found.append((self.dated(item, document), document))
        return found

    def read(self, item: Queued, failed: list[Queued]) -> tuple[Queued, bytes]:
        """A note whose blob cannot be read is empty, and so is indexed by its name alone. It is added to `failed`."""
        data = b""
        if item.path.startswith(paths.MOUNTS + "/"):
            file = self._mounts.read(item.path)
            if file:
                data = file.data
            else:
                # Another process may have queued a mount that this one was not given. An empty version matches no
                # file, so that process will index it again.
                item = item._replace(version="")
        else:
            try:
                data = self._store.objects.read(item.version)
            except MissingObject as error:
                log.warning("%r is not indexed: %s", item.path, error.message)
                failed.append(item)
        return item, data

    def dated(self, item: Queued, document: Document) -> Queued:
        """The item with the date and author of the note's own stamps, where those are truer than its commit's.

        An imported note is committed today, but was written when its stamp says. An edit by hand also has an old
        stamp, which the editor left alone, and there the commit is right. Such a stamp was in the previous version.
        """
        stamped = document.stamped
        # A journal is dated by its last turn, since several conversations share a commit.
        if stamped and document.is_journal and stamped < item.updated + _STAMP_SLACK_SECONDS:
            return item._replace(updated=stamped)
        if stamped and stamped < item.updated - _STAMP_SLACK_SECONDS and not self._had_stamp(item, stamped):
            return item._replace(updated=stamped, author=document.stamped_by or item.author)
        return item

    def _had_stamp(self, item: Queued, stamped: float) -> bool:
        """Whether the file's previous version had this same `updated` stamp."""
        if not item.earlier:
            return False
        try:
            return read_note(item.path, self._store.objects.read(item.earlier)).updated == stamped
        except MissingObject:
            return False
