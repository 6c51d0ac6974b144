"""What the store has ever had of each conversation.

Git's history is the record, so it holds on every machine, and for a journal that was since moved, edited or deleted.
"""

import re
from collections import Counter, defaultdict

from mem_universe.memory import View
from mem_universe.note import encoding, journal
from mem_universe.note.journal import Entry

# A long conversation goes on in files with a number after the id.
_JOURNAL = re.compile(r"/\d{4}-\d\d-\d\d-(?P<captured_by>[^/]+)-(?P<id>[0-9a-f]{12})(-\d{1,4})?\.md$")


class Past:
    """A `conversation` is an id, as `journal.id_of` makes it."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._files: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
        self._authors: dict[str, str] = {}
        for path, versions in view.history.all_blobs(journal.FOLDER).items():
            if name := _JOURNAL.search(path):
                self._files[name["id"]][path] = versions
                self._authors.setdefault(name["id"], name["captured_by"])

    def captured_by(self, conversation: str) -> str | None:
        """The token or source that wrote to its journal last. None if it never had one."""
        return self._authors.get(conversation)

    def entries(self, conversation: str, *, of_every_version: bool) -> list[Entry]:
        """Hooks make a version for each turn, so reading all is slow. The last one lacks what the owner took out."""
        found: Counter[Entry] = Counter()
        for path, versions in self._files.get(conversation, {}).items():
            blobs = versions if of_every_version else versions[:1]
            # A hook goes on adding to a journal that was moved out of the folder.
            if of_every_version and not self._view.blob_of(path) and (moved := self._view.history.moved_to(path)):
                blobs = [*self._view.history.all_blobs(moved).get(moved, []), *blobs]
            for file in filter(None, map(self._view.blob, blobs)):
                found |= Counter(journal.entries(encoding.text_of(file.data) or ""))
        return sorted(found.elements(), key=lambda entry: entry.time)
