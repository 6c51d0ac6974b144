"""The command that a hook runs. It posts the hook's input to the server, and prints the reply.

It never fails, and so never blocks. Codex and Hermes run a hook only while its text is the one that the user approved,
so a change of the text switches their hooks off.
"""

import shlex
from pathlib import Path
from typing import Any

from mem_universe.clients import git_header
from mem_universe.clients.client import Client, Hooks
from mem_universe.clients.remote import is_loopback

# The script's $0 or its file's name, by which our handlers are told from the user's own.
_NAME = "mem-hook"
_CURL_SECONDS = 3
_CLIENT_SECONDS = 10
_CAPTURE = "&capture=1"


def header_path(hooks: Hooks) -> Path:
    """The token lies in a file of its own: an argument shows in `ps`, and people share their hook settings."""
    return hooks.file.path().with_name(f"{_NAME}.header")


def header(token: str) -> str:
    return f"Authorization: Bearer {token}\n"


def script_path(hooks: Hooks) -> Path:
    return hooks.file.path().with_name(f"{_NAME}.sh")


def _steps(hooks: Hooks, url: str) -> list[str]:
    """The script's commands. The header's file and the URL are $1 and $2."""
    # Whatever a hook prints reaches the model. So the reply is printed only if it came whole and starts with `{"` and
    # the key that we expect, which a proxy's page does not.
    first_key = next(iter(hooks.format.reply("", "")))
    # `-q` keeps ~/.curlrc out, `-f` makes an error status a failure, and `-g` lets a URL hold an IPv6 address.
    direct = ' --noproxy "*"' if is_loopback(url) else ""
    enter = f'cd "${hooks.folder_variable}" 2>/dev/null || exit; ' if hooks.folder_variable else ""
    trim = f"LC_ALL=C sed {shlex.quote(hooks.trim)} | " if hooks.trim else ""
    return [
        f"g=$({enter}{git_header.SCRIPT})",
        f'r=$({trim}curl -q -sfg -m {_CURL_SECONDS}{direct} -H "{git_header.NAME}: $g" '
        '-H Content-Type:application/json -H "@$1" --data-binary @- "$2") '
        f'&& case $r in ??{first_key}*) printf %s "$r";; esac',
        "exit 0",
    ]


def script(hooks: Hooks, url: str) -> str:
    """The text of the file at `script_path`, for hooks that are not `inline`."""
    title = "# Written by `mem connect`. It posts a hook's input to the URL $2, with the header in the file $1."
    return "\n".join([title, *_steps(hooks, url), ""])


def handler(client: Client, hooks: Hooks, url: str, *, capture: bool) -> dict[str, Any]:
    """The entry that makes a client run the command. With `sh`, that is the same under any login shell."""
    program = ["-c", "; ".join(_steps(hooks, url)), _NAME] if hooks.inline else [str(script_path(hooks))]
    # The server takes a call that names no client for one of those whose commands are inline.
    query = "" if hooks.inline and not capture else f"?client={client.name}{_CAPTURE if capture else ''}"
    command = shlex.join(["sh", *program, str(header_path(hooks)), f"{url}/hook{query}"])
    return {"type": "command", "command": command, "timeout": _CLIENT_SECONDS * hooks.timeout_scale}


def is_ours(handler: object) -> bool:
    """Whether `mem connect` wrote this handler, in any release."""
    command = str(handler.get("command")) if isinstance(handler, dict) else ""
    return f"' {_NAME} " in command or (f"{_NAME}.sh" in command and f"{_NAME}.header" in command)


def captures(handler: dict[str, Any]) -> bool:
    return _CAPTURE in handler["command"]
