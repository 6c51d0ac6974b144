"""What applies to a task, in one pack that never passes its budget."""

from mem_universe.recall.hooks import HookEvent, hook_context
from mem_universe.recall.recall import DEFAULT_BUDGET, recall

__all__ = ["DEFAULT_BUDGET", "HookEvent", "hook_context", "recall"]
