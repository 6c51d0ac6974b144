"""Adds entries to a conversation's journal."""

from collections import deque
from collections.abc import Sequence

from mem_universe.capture.prices import priced
from mem_universe.memory import Draft, File
from mem_universe.memory.operations import writing
from mem_universe.note import frontmatter, journal, times
from mem_universe.note.encoding import Decoded
from mem_universe.note.journal import Entry, Origin
from mem_universe.note.text import newline_of, with_newline
from mem_universe.recall import excerpts

# Each new entry has the whole journal indexed again, so a conversation goes on in a new file beyond this many bytes.
_PART_BYTES = 256 * 1024
_MAX_TITLE = 100


def append(draft: Draft, conversation: Origin, entries: Sequence[Entry], title: str = "") -> list[str]:
    """Add the entries that the journal lacks, and return the files that changed. `Keeper` must have made their texts.

    The journal is found wherever the owner has moved it. A new one is titled by its first prompt, unless given a title.
    Usage that has no cost gets one.
    """
    parts = draft.view.journals.parts(conversation, entries[0].time) if entries else []
    if parts:  # A further part lies in the same project, wherever the agent works by then.
        conversation = conversation._replace(project=journal.project_of(parts[-1]))
    texts = [writing.text_to_change(path, draft.view.load(path)) for path in parts]
    known = {entry.key for part in texts for entry in journal.entries(part.text)}
    new = deque(entry for entry in entries if entry.key not in known)
    changed: list[str] = []
    while new:
        if not changed and texts and len(texts[-1].text.encode()) < _PART_BYTES:
            path, before = parts[-1], texts[-1]
        else:
            path = draft.view.journals.next_part(conversation, new[0].time)
            before = Decoded(_opening(conversation, new[0], title))
        draft.put({path: File(writing.encode_revision(path, _filled(before.text, new), before))})
        changed.append(path)
    return changed


def _filled(text: str, waiting: deque[Entry]) -> str:
    """A journal's text with as many entries as it has room for, which are taken from `waiting`."""
    added, size = [], len(text.encode())
    while waiting and size < _PART_BYTES:
        entry = waiting.popleft()
        added.append(entry._replace(usage=tuple(priced(usage, entry.time) for usage in entry.usage)).render())
        size += len(added[-1].encode())
    text += with_newline("".join(added), newline_of(text))
    # Unlike a write's stamps, this one is set under MEM_STAMPS=off too: it says which conversation was the last.
    updated = max(entry.time, times.parse(frontmatter.parse(text).text("updated")) or 0)
    return frontmatter.set_values(text, {"updated": _exactly(updated)}) or text


def _exactly(moment: float) -> str:
    """With the milliseconds, where they are known: two conversations may end in one second."""
    milliseconds = int(moment % 1 * 1000)
    return times.iso(moment).replace("Z", f".{milliseconds:03}Z" if milliseconds else "Z")


def _opening(conversation: Origin, first: Entry, title: str) -> str:
    """A new journal's frontmatter."""
    fields = {
        "type": journal.TYPE,
        "title": title_for(title or first.prompt or first.outcome),
        journal.CAPTURED_BY: conversation.captured_by,
        "agent": conversation.agent,
        "conversation": conversation.id,
    }
    return journal.opening(fields, first.time)


def title_for(text: str) -> str:
    return excerpts.cut(" ".join(text.split()), _MAX_TITLE)
