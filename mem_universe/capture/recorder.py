"""Takes what a hook reports into the spool."""

import hashlib
import logging
import threading
import time
from dataclasses import dataclass
from datetime import date

from cachetools import LRUCache

from mem_universe.access import Caller
from mem_universe.capture.keeping import Keeper, clean
from mem_universe.memory import Memory, View
from mem_universe.memory.spool import OpenTurn, Waiting
from mem_universe.note import journal
from mem_universe.note.journal import Entry, Origin
from mem_universe.recall import HookEvent, reminders

log = logging.getLogger(__name__)

_MAX_CONVERSATIONS = 1000


@dataclass
class _Recent:
    """What is known of a conversation in memory only."""

    keeper: Keeper
    last_event: bytes = b""


def may_capture(caller: Caller) -> bool:
    return caller.role == "write" and caller.sees("personal/")


class Recorder:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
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
            recent = self._recent.setdefault((caller.id, conversation.id), _Recent(Keeper(self._memory.scanner)))
        # Two hooks may report one event, as when a client reads another's settings too.
        digest = hashlib.sha256(repr((event.kind, event.turn, event.prompt, event.answer)).encode()).digest()
        with self._memory.spool.changing(conversation, caller.scopes) as waiting:
            if digest != recent.last_event:
                _take(event, waiting, recent.keeper)
        recent.last_event = digest

    def _conversation(self, view: View, event: HookEvent) -> Origin:
        project = view.project(event.folder, event.repository)
        name = project.name if project and project.is_named else ""
        # A client that gives no id has one journal a day for each project.
        session = event.session or f"{date.today()} {name}"
        return Origin(
            journal.id_of(session),
            view.caller.name,
            name if clean(name, self._memory.scanner) == name else "",
            event.agent,
        )


def _take(event: HookEvent, waiting: Waiting, keeper: Keeper) -> None:
    if waiting.open_turn and waiting.open_turn.private:  # The server may have restarted since that prompt.
        keeper.begin_private_turn()
    if event.kind == "compaction":
        if summary := keeper.summary(event.answer):
            waiting.entries.append(Entry(time.time(), summary=summary))
        return
    # Some clients give the prompt again with its answer, and some only then.
    if event.kind == "prompt" or (event.prompt and not waiting.open_turn):
        prompt = keeper.prompt("" if event.machine_made else event.prompt)
        if prompt.kept or prompt.is_private:  # After "go on", the answer still belongs to the prompt before.
            # The turn before may have no answer: it was interrupted, or this prompt was typed while it ran.
            waiting.close_turn()
            waiting.open_turn = OpenTurn(time.time(), prompt.kept, reminders.order_in(prompt.typed), prompt.is_private)
    if event.kind == "answer":
        was_asked = bool(waiting.open_turn and waiting.open_turn.prompt)
        waiting.close_turn(keeper.answer(event.answer, was_asked=was_asked), event.usage)
