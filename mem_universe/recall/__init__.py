"""What applies to a task, in one pack that never passes its budget."""

from mem_universe.recall.hooks import answer_hook
from mem_universe.recall.recall import DEFAULT_BUDGET, recall

__all__ = ["DEFAULT_BUDGET", "answer_hook", "recall"]
