"""The hooks that make a client call `/hook`, in the form that Claude Code and Codex share."""

import json
import shlex
import textwrap
from pathlib import Path
from typing import Any

from mem_universe.clients.client import Place
from mem_universe.clients.remote import is_loopback
from mem_universe.clients.user_file import UserFile
from mem_universe.recall.hooks import BUDGETS

_NAME = "mem-hook"
_CURL_SECONDS = 3
_CLIENT_SECONDS = 10


def header_path(place: Place) -> Path:
    """The token lies in a file of its own: an argument shows in `ps`, and people share their hook settings."""
    return place.path().with_name(f"{_NAME}.header")


def header(token: str) -> str:
    return f"Authorization: Bearer {token}\n"


def _handler(place: Place, url: str) -> dict[str, Any]:
    # Whatever a hook prints reaches the model, so half a reply or a proxy's page must not be printed. `-q` keeps
    # ~/.curlrc out, and `sh` makes it the same under any login shell.
    direct = ' --noproxy "*"' if is_loopback(url) else ""
    script = (
        f"r=$(curl -q -sfg -m {_CURL_SECONDS}{direct} "
        '-H Content-Type:application/json -H "@$1" --data-binary @- "$2") '
        '&& case $r in ??hookSpecificOutput*) printf %s "$r";; esac; exit 0'
    )
    command = shlex.join(["sh", "-c", script, _NAME, str(header_path(place)), f"{url}/hook"])
    return {"type": "command", "command": command, "timeout": _CLIENT_SECONDS}


def _ours(groups: object) -> list[dict[str, Any]]:
    lists = [group.get("hooks") for group in groups if isinstance(group, dict)] if isinstance(groups, list) else []
    return [
        handler
        for handlers in lists
        if isinstance(handlers, list)
        for handler in handlers
        if isinstance(handler, dict) and f"' {_NAME} " in str(handler.get("command"))
    ]


def merged(place: Place, url: str, *, add: bool) -> UserFile:
    """The settings with our hooks up to date, and with `add` complete. Ours go last: Codex trusts by position."""
    file, handler = UserFile(place.path()), _handler(place, url)
    value = file.value()
    events: Any = file.part(value, "hooks", dict) if add else value.get("hooks")
    for event in BUDGETS:
        ours = _ours(events.get(event)) if isinstance(events, dict) else []
        for installed in ours:
            installed["command"] = handler["command"]
        if add and not ours:
            file.part(events, event, list).append({"hooks": [handler]})
    if file.exists or add:
        file.assign(value)
    return file


def setup_text(place: Place, url: str, token: str) -> str:
    settings = json.dumps({"hooks": {event: [{"hooks": [_handler(place, url)]}] for event in BUDGETS}}, indent=2)
    return (
        f"For the hooks, put this line in {header_path(place)}, and let only yourself read it:\n\n    {header(token)}\n"
        f"Then merge this into {place}:\n\n{textwrap.indent(settings, '    ')}"
    )
