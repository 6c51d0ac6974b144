"""Translates a call of `/hook` from a client's own format, and the answer back into it."""

from collections.abc import Callable, Mapping
from typing import Any

from mem_universe.clients import git_header
from mem_universe.clients.catalog import CLIENTS
from mem_universe.recall import HookEvent


def reply_to(
    given: Mapping[str, Any],
    context_for: Callable[[HookEvent], str],
    repository: str = "",
    query: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """The reply to a hook's input. It is empty if there is nothing to add, or no client has such an event.

    `repository` is the value of the header that `git_header` describes, and `query` has the URL's parameters.

    A call does not say which client it is from, so the first one that has an event of this name is taken. Two clients
    that share a name must therefore share its format.
    """

    def text(field: str) -> str:
        value = given.get(field)
        return value if isinstance(value, str) else ""

    for format in (client.hooks.format for client in CLIENTS.values() if client.hooks):
        name = text(format.event_field)
        if name in format.events:
            source_field, resume = format.resumed
            event = HookEvent(
                format.events[name],
                text(format.prompt_field),
                text(format.folder_field),
                repository=git_header.parse(repository),
                session=text(format.session_field),
                subagent=text(format.subagent_field),
                resumed=text(source_field) == resume,
            )
            context = context_for(event)
            return format.reply(name, context) if context else {}
    return {}
