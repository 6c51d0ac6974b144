"""An order to remember that the agent did not carry out becomes a small note, in the owner's own words."""

import hashlib
import time

from mem_universe.capture import journals
from mem_universe.memory import Draft, File, View
from mem_universe.memory.spool import Order
from mem_universe.note import journal
from mem_universe.note.journal import Origin

_CHANGES_LOOKED_AT = 50


def unheeded(view: View, orders: list[Order]) -> list[str]:
    """The words of those orders in whose turn the token changed nothing. Its journals' commits do not count."""

    def is_heeded(order: Order) -> bool:
        changes = view.history.changes(
            by=view.caller.name, since=order.began, until=order.ended, limit=_CHANGES_LOOKED_AT
        )
        return any(not change.journaled for change in changes.entries)

    return [order.words for order in orders if not is_heeded(order)]


def add(draft: Draft, conversation: Origin, words: str) -> None:
    """The note is named by its words, so that the same order twice makes one."""
    name = hashlib.sha256(" ".join(words.casefold().split()).encode()).hexdigest()[:8]
    path = draft.view.stored(f"{journal.folder_of(conversation.project)}remembered-{name}.md", any_case=True)
    if not draft.view.blob_of(path):
        fields = {"title": journals.title_for(words), journal.CAPTURED_BY: conversation.captured_by}
        draft.add({path: File(f"{journal.opening(fields, time.time())}{words}\n".encode())})
