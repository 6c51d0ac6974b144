"""What an agent is told of the memory: a briefing, and the notes that a prompt or task needs, within a budget."""

from mem_universe.recall.conversations import Conversations
from mem_universe.recall.hooks import HookEvent, hook_context
from mem_universe.recall.recall import DEFAULT_BUDGET, recall

__all__ = ["DEFAULT_BUDGET", "Conversations", "HookEvent", "hook_context", "recall"]
