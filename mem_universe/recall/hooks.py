"""Answers a client's hook, in the form that Claude Code and Codex share. The prompt is neither stored nor logged."""

from mem_universe.access import Caller
from mem_universe.memory import Json, Memory
from mem_universe.recall.recall import recall

# In tokens. Codex cuts a hook's output at 2,500, and Claude Code at 10,000 characters.
BUDGETS = {"SessionStart": 1500, "UserPromptSubmit": 600, "SubagentStart": 800}


def answer_hook(memory: Memory, caller: Caller, given: Json) -> Json:
    """Empty where there is nothing to add, or the event is not one of ours."""
    event, prompt, folder = (
        value if isinstance(value := given.get(key), str) else "" for key in ("hook_event_name", "prompt", "cwd")
    )
    prompting = event == "UserPromptSubmit"
    if event not in BUDGETS or (prompting and not prompt.strip()):
        return {}
    task = prompt if prompting else ""
    context = recall(memory.view(caller), task, folder, BUDGETS[event], pins=not prompting, personal=False).render()
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}} if context else {}
