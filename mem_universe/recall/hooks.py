"""What an agent is told unasked, when a session starts or a prompt is sent. No prompt is stored or logged."""

from typing import Literal, NamedTuple

from mem_universe.memory import Repository, View
from mem_universe.recall.recall import recall

EventKind = Literal["session_start", "prompt", "subagent_start"]

# In tokens. Codex cuts a hook's output at 2,500, and Claude Code at 10,000 characters.
_BUDGETS: dict[EventKind, int] = {"session_start": 1500, "prompt": 600, "subagent_start": 800}


class HookEvent(NamedTuple):
    """A moment in an agent's session, whichever client reports it. `folder` is the agent's working directory."""

    kind: EventKind
    prompt: str
    folder: str
    repository: Repository | None = None


def hook_context(view: View, event: HookEvent) -> str:
    """The text to add to the agent's context, or "". A start brings the pinned notes, so a prompt need not."""
    is_prompt = event.kind == "prompt"
    task = event.prompt if is_prompt else ""
    if is_prompt and not task.strip():
        return ""
    budget = _BUDGETS[event.kind]
    return recall(
        view, task, event.folder, budget, pins=not is_prompt, personal=False, repository=event.repository
    ).render()
