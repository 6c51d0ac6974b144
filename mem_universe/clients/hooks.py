"""Installs the hooks that make a client call `/hook`.

A hooks file has the layout `{"hooks": {EVENT: [GROUP, ...]}}`, where each group is `{"hooks": [HANDLER, ...]}`.
"""

import json
import shlex
import textwrap
from pathlib import Path
from typing import Any

from mem_universe.clients import git_header
from mem_universe.clients.client import Hooks
from mem_universe.clients.remote import is_loopback
from mem_universe.clients.user_file import UserFile

# The script's $0, by which our handlers are told from the user's own.
_NAME = "mem-hook"
_CURL_SECONDS = 3
_CLIENT_SECONDS = 10


def header_path(hooks: Hooks) -> Path:
    """The token lies in a file of its own: an argument shows in `ps`, and people share their hook settings."""
    return hooks.file.path().with_name(f"{_NAME}.header")


def header(token: str) -> str:
    return f"Authorization: Bearer {token}\n"


def _handler(hooks: Hooks, url: str) -> dict[str, Any]:
    """A command that posts the hook's input to the server, and prints the reply. It never fails, and so never blocks.

    Codex runs a hook only while its text is the one that the user trusted, so a change here switches hooks off.
    """
    # Whatever a hook prints reaches the model. So the reply is printed only if it came whole and starts with `{"` and
    # the key that we expect, which a proxy's page does not.
    first_key = next(iter(hooks.format.reply("", "")))
    # `-q` keeps ~/.curlrc out, `-f` makes an error status a failure, and `-g` lets a URL hold an IPv6 address.
    direct = ' --noproxy "*"' if is_loopback(url) else ""
    script = (
        f"g=$({git_header.SCRIPT}); "
        f'r=$(curl -q -sfg -m {_CURL_SECONDS}{direct} -H "{git_header.NAME}: $g" '
        '-H Content-Type:application/json -H "@$1" --data-binary @- "$2") '
        f'&& case $r in ??{first_key}*) printf %s "$r";; esac; exit 0'
    )
    # With `sh`, it is the same under any login shell. The header's file and the URL are $1 and $2.
    command = shlex.join(["sh", "-c", script, _NAME, str(header_path(hooks)), f"{url}/hook"])
    return {"type": "command", "command": command, "timeout": _CLIENT_SECONDS}


def _our_handlers(groups: object) -> list[dict[str, Any]]:
    """Our handlers among an event's groups, which the user may have given any shape."""
    lists = [group.get("hooks") for group in groups if isinstance(group, dict)] if isinstance(groups, list) else []
    return [
        handler
        for handlers in lists
        if isinstance(handlers, list)
        for handler in handlers
        if isinstance(handler, dict) and f"' {_NAME} " in str(handler.get("command"))
    ]


def answers_prompts(hooks: Hooks, file: UserFile) -> bool:
    """Whether the hooks file has our handler for prompts."""
    events = file.value().get("hooks")
    for_prompts = (name for name, kind in hooks.format.events.items() if kind == "prompt")
    return isinstance(events, dict) and any(_our_handlers(events.get(name)) for name in for_prompts)


def merged(hooks: Hooks, url: str, *, add: bool) -> UserFile:
    """The hooks file with our handlers up to date. With `add`, those that it lacks are added.

    New ones go last, since Codex remembers which hooks the user trusts by their positions.
    """
    file, handler = UserFile(hooks.file.path()), _handler(hooks, url)
    value = file.value()
    events: Any = file.part(value, "hooks", dict) if add else value.get("hooks")
    for event in hooks.format.events:
        ours = _our_handlers(events.get(event)) if isinstance(events, dict) else []
        for installed in ours:
            installed["command"] = handler["command"]
        if add and not ours:
            file.part(events, event, list).append({"hooks": [handler]})
    if file.exists or add:
        file.assign(value)
    return file


def setup_text(hooks: Hooks, url: str, token: str) -> str:
    groups = [{"hooks": [_handler(hooks, url)]}]
    settings = json.dumps({"hooks": dict.fromkeys(hooks.format.events, groups)}, indent=2)
    return (
        f"For the hooks, put this line in {header_path(hooks)}, and let only yourself read it:\n\n    {header(token)}\n"
        f"Then merge this into {hooks.file}:\n\n{textwrap.indent(settings, '    ')}"
    )
