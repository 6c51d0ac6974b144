"""Takes what a hook reports into the spool."""

import hashlib
import logging
import threading
import time
from dataclasses import dataclass, field
from datetime import date

from cachetools import LRUCache

from mem_universe.access import Caller
from mem_universe.capture.keeping import Keeper, is_all_private
from mem_universe.memory import Memory, View
from mem_universe.memory.spool import OpenTurn, Waiting
from mem_universe.note import journal, redaction
from mem_universe.note.journal import Conversation, Entry
from mem_universe.recall import HookEvent, reminders

log = logging.getLogger(__name__)

_MAX_CONVERSATIONS = 1000
# For each conversation, so many private passages are remembered, up to so many characters long.
_MAX_PRIVATE, _LONGEST_PRIVATE = 20, 500


@dataclass
class _Recent:
    """What is known of a conversation in memory only. An answer or a summary may repeat a `private` passage."""

    last_event: bytes = b""
    private: list[str] = field(default_factory=list)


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

    def _conversation(self, view: View, event: HookEvent) -> Conversation:
        project = view.project(event.folder, event.repository)
        name = project.name if project and project.is_named else ""
        # A client that gives no id has one journal a day for each project.
        session = event.session or f"{date.today()} {name}"
        return Conversation(
            journal.id_of(session), view.caller.name, name if self._keeper.clean(name) == name else "", event.agent
        )

    def _take(self, event: HookEvent, waiting: Waiting, recent: _Recent) -> None:
        if event.kind == "compaction":
            if summary := self._keeper.summary(event.answer, recent.private):
                waiting.entries.append(Entry(int(time.time()), summary=summary))
            return
        # Some clients give the prompt again with its answer, and some only then.
        if event.kind == "prompt" or (event.prompt and not waiting.open_turn):
            self._open(event, waiting, recent)
        if event.kind == "answer":
            turn = waiting.open_turn or OpenTurn(0, "")
            answer = self._keeper.answer(event.answer, was_asked=bool(turn.prompt), private=recent.private)
            waiting.close_turn("" if turn.private else answer, event.usage)

    def _open(self, event: HookEvent, waiting: Waiting, recent: _Recent) -> None:
        given = "" if event.machine_made else event.prompt
        marked = [passage for passage in redaction.split_private(given)[1] if len(passage) <= _LONGEST_PRIVATE]
        recent.private = [*recent.private, *marked][-_MAX_PRIVATE:]
        typed, private = self._keeper.typed(given), is_all_private(given)
        turn = OpenTurn(time.time(), self._keeper.prompt(given), reminders.order_in(typed), private)
        if turn.prompt or private or not waiting.open_turn:
            # The turn before may have no answer: it was interrupted, or this prompt was typed while it ran.
            waiting.close_turn()
            waiting.open_turn = turn if turn.prompt or private else None
