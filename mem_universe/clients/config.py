"""What connecting changes in a client's files. Nothing is written here."""

import re
from typing import Any

from mem_universe.clients import hooks
from mem_universe.clients.client import Client, Place
from mem_universe.clients.remote import Server
from mem_universe.clients.setup_text import HOOKS_RECALL, RECALL_FIRST
from mem_universe.clients.user_file import UserFile
from mem_universe.errors import MemError

Entry = dict[str, Any]

# Keys that say how a server is reached, in any client. Ours replace them; the entry's other keys are the user's.
_TRANSPORT = ("type", "url", "httpUrl", "command", "args", "cwd", "env", "environment", "env_vars")
_CREDENTIALS = ("bearer_token", "bearer_token_env_var")


def _object_at(parent: object, key: str) -> Entry:
    found = parent.get(key) if isinstance(parent, dict) else None
    return found if isinstance(found, dict) else {}


def saved_server(client: Client) -> Server | None:
    """The address and token that the client has now, if its config can be read and holds any."""
    try:
        entry = UserFile(client.config.path()).value() if client.config else {}
        for key in client.keys:
            entry = _object_at(entry, key)
        headers, env = _object_at(entry, client.headers), _object_at(entry, "env")
        bearer = next((str(value) for name, value in headers.items() if name.lower() == "authorization"), "")
        token = env.get("MEM_TOKEN") or bearer.removeprefix("Bearer ")
        return Server(str(entry.get("url") or env.get("MEM_URL")), str(token)).without_path_token()
    except (MemError, OSError):
        return None


def _with_entry(client: Client, place: Place, entry: Entry) -> UserFile:
    """The config with our entry in it. What the user added to an earlier entry, such as a header, is kept."""
    file = UserFile(place.path(), private=True)
    value = file.value()
    saved = value
    for key in client.keys:
        saved = file.part(saved, key, dict)
    headers, env = _object_at(saved, client.headers), _object_at(saved, "env")
    users_own = {
        client.headers: {name: text for name, text in headers.items() if name.lower() != "authorization"},
        "env": {name: text for name, text in env.items() if name not in ("MEM_URL", "MEM_TOKEN")},
    }
    # `saved` is a part of `value`, and is changed in place.
    for key in {*_TRANSPORT, *_CREDENTIALS, client.headers} - set(entry):
        saved.pop(key, None)
    for key, ours in entry.items():
        saved[key] = users_own[key] | ours if key in users_own else ours
    file.assign(value)
    return file


def _with_line(client: Client, place: Place, line: str) -> UserFile:
    """The instructions with our line. It takes the place of our other one, or else becomes the last paragraph."""

    def however_wrapped(words: str) -> re.Pattern[str]:
        return re.compile(r"\s+".join(map(re.escape, words.split())))

    file = UserFile(place.path())
    if not however_wrapped(line).search(file.text):
        other = RECALL_FIRST if line == HOOKS_RECALL else HOOKS_RECALL
        file.text, replaced = however_wrapped(other).subn(line, file.text)
        if not replaced:
            while file.text and not file.text.endswith("\n\n"):
                file.text += "\n"
            file.text = f"{file.text or client.preamble}{line}\n"
    return file


def changes(client: Client, entry: Entry, server: Server | None, *, add_hooks: bool) -> list[UserFile]:
    """The client's files as they should be. Hooks that are already there follow a new address, token or release."""
    hook_files, line = [], RECALL_FIRST
    if client.hooks and server and (add_hooks or hooks.header_path(client.hooks).exists()):
        header = UserFile(hooks.header_path(client.hooks), private=True)
        header.text = hooks.header(server.token)
        listed = hooks.merged(client.hooks, server.base, add=add_hooks)
        hook_files = [header, listed]
        line = HOOKS_RECALL if hooks.answers_prompts(client.hooks, listed) else RECALL_FIRST
    files = [_with_entry(client, client.config, entry)] if client.config else []
    if isinstance(client.instructions, Place):
        files.append(_with_line(client, client.instructions, line))
    files += hook_files
    for file in files:
        file.check_writable()
    return files
