"""Takes what a hook reports into the spool."""

import hashlib
import logging
import threading
import time
from dataclasses import dataclass, field
from datetime import date

from cachetools import LRUCache

from mem_universe.access import Caller
from mem_universe.capture.keeping import Keeper
from mem_universe.memory import Memory, View
from mem_universe.memory.spool import OpenTurn, Waiting
from mem_universe.note import journal, redaction
from mem_universe.note.journal import Entry, Origin
from mem_universe.recall import HookEvent, reminders

log = logging.getLogger(__name__)

_MAX_CONVERSATIONS = 1000
_LONGEST_WITHHELD = 500  # Characters.


@dataclass
class _Recent:
    """What is known of a conversation in memory only. A later text may repeat what was `withheld` of a prompt.

    A private turn lasts until the next prompt that is kept, since an agent may answer more than once.
    """

    last_event: bytes = b""
    withheld: list[str] = field(default_factory=list)
    in_private_turn: bool = False
    had_private_turn: bool = False


def may_capture(caller: Caller) -> bool:
    return caller.role == "write" and caller.sees("personal/")


class Recorder:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._keeper = Keeper(memory.scanner)
        self._recent = LRUCache[tuple[str, str], _Recent](_MAX_CONVERSATIONS)
        self._refused: set[str] = set()
        self._lock = threading.Lock()

    def record(self, view: View, event: HookEvent) -> None:
        """Keep what is to be kept of an event. Once this returns, it survives a crash."""
        if not event.capture or event.subagent or event.kind not in ("prompt", "answer", "compaction"):
            return
        caller = view.caller
        if not may_capture(caller):
            if caller.id not in self._refused:
                self._refused.add(caller.id)
                log.warning("No journal is kept for %s: that needs a write token that sees personal/.", caller.name)
            return
        conversation = self._conversation(view, event)
        with self._lock:
            recent = self._recent.setdefault((caller.id, conversation.id), _Recent())
        # Two hooks may report one event, as when a client reads another's settings too.
        digest = hashlib.sha256(repr((event.kind, event.turn, event.prompt, event.answer)).encode()).digest()
        with self._memory.spool.changing(conversation, caller.scopes) as waiting:
            if digest != recent.last_event:
                self._take(event, waiting, recent)
        recent.last_event = digest

    def _conversation(self, view: View, event: HookEvent) -> Origin:
        project = view.project(event.folder, event.repository)
        name = project.name if project and project.is_named else ""
        # A client that gives no id has one journal a day for each project.
        session = event.session or f"{date.today()} {name}"
        return Origin(
            journal.id_of(session), view.caller.name, name if self._keeper.clean(name) == name else "", event.agent
        )

    def _take(self, event: HookEvent, waiting: Waiting, recent: _Recent) -> None:
        if waiting.open_turn and waiting.open_turn.private:  # The server may have restarted since that prompt.
            recent.in_private_turn = recent.had_private_turn = True
        if event.kind == "compaction":
            # A summary retells every turn, the private ones too.
            if not recent.had_private_turn and (summary := self._keeper.summary(event.answer, recent.withheld)):
                waiting.entries.append(Entry(time.time(), summary=summary))
            return
        # Some clients give the prompt again with its answer, and some only then.
        if event.kind == "prompt" or (event.prompt and not waiting.open_turn):
            self._open(event, waiting, recent)
        if event.kind == "answer":
            was_asked = bool(waiting.open_turn and waiting.open_turn.prompt)
            said = "" if recent.in_private_turn else event.answer
            waiting.close_turn(self._keeper.answer(said, was_asked=was_asked, withheld=recent.withheld), event.usage)

    def _open(self, event: HookEvent, waiting: Waiting, recent: _Recent) -> None:
        prompt = self._keeper.prompt("" if event.machine_made else event.prompt, recent.withheld)
        pieces = (piece for piece in prompt.withheld if len(piece) <= _LONGEST_WITHHELD)
        recent.withheld = list(dict.fromkeys([*recent.withheld, *pieces]))[-redaction.MAX_REPEATS :]
        if not prompt.kept and not prompt.is_private:
            return  # After "go on", the answer still belongs to the prompt before.
        recent.in_private_turn = prompt.is_private
        recent.had_private_turn |= prompt.is_private
        # The turn before may have no answer: it was interrupted, or this prompt was typed while it ran.
        waiting.close_turn()
        waiting.open_turn = OpenTurn(time.time(), prompt.kept, reminders.order_in(prompt.typed), prompt.is_private)
