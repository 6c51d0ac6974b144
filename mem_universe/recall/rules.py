"""Rules: the notes that every agent is told, whatever it is asked."""

from collections.abc import Iterable

from mem_universe.memory import NoteRow, View
from mem_universe.note import paths

UNTRUSTED = "a rule that a scoped token changed last is only pointed to"


def untrusted(view: View, notes: Iterable[NoteRow]) -> set[str]:
    """The paths of the rules among these whose text no pack may carry: a guest must not write in every context."""
    rules = [note.path for note in notes if paths.rules_folder_of(note.path)]
    return view.history.changed_last_by_scoped(rules) if rules else set()
