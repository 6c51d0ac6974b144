"""TOML, changed in place so that comments and layout stay."""

import contextlib
import re
import tomllib
from collections.abc import MutableMapping
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Item, Table

Values = dict[str, Any]
# As in `[mcp_servers.mem]`: two levels of tables are named by a header, and deeper ones are written inline.
_HEADED_LEVELS = 2
# A table's header and its lines, without the comments and blank lines that end it, which belong to the next one. The
# blank line before it is the one that `update` adds.
_SECTION = re.compile(r"^(?:\r?\n)?([ \t]*\[.*\n?)(?:(?:[ \t]*(?:#.*)?\r?\n)*+[ \t]*[^\s#\[].*\n?)*", re.MULTILINE)


def loads(text: str) -> Values:
    return tomllib.loads(text)


def update(text: str, wanted: Values) -> str:
    """The text, changed only where its value differs from `wanted`."""
    old = loads(text)
    if old == wanted:
        return text
    # New tables go at the end if they can: tomlkit would put them between the next table and the comment above it.
    with contextlib.suppress(ValueError, TypeError):
        appended = _ending_in_blank_line(text) + tomlkit.dumps(_item(_additions(old, wanted), _HEADED_LEVELS + 1))
        if loads(appended) == wanted:
            return appended
    # Whole tables are cut from the text if they can be: with a table, tomlkit would remove the next one's comment.
    with contextlib.suppress(ValueError):
        cut = _SECTION.sub(lambda section: section[0] if _has_table(wanted, section[1]) else "", text)
        if loads(cut) == wanted:
            return cut
    document = tomlkit.parse(text)
    _assign(document, old, wanted, _HEADED_LEVELS)
    return tomlkit.dumps(document)


def _has_table(values: Any, header: str) -> bool:
    """Whether the values have the table that a header names."""
    named: Any = loads(header)
    while isinstance(named, dict) and named and isinstance(values, dict):
        ((key, named),) = named.items()
        values = values.get(key)
    return values is not None


def _ending_in_blank_line(text: str) -> str:
    while text and not text.endswith("\n\n"):
        text += "\n"
    return text


def _additions(old: Values, wanted: Values) -> Values:
    """The part of `wanted` that `old` does not have."""
    return {
        key: _additions(old[key], value) if isinstance(old.get(key), dict) and isinstance(value, dict) else value
        for key, value in wanted.items()
        if old.get(key) != value
    }


def _item(value: Any, headed: int) -> Any:
    """Tables get a header for so many levels, and are inline below them."""
    if not isinstance(value, dict):
        return value
    table: MutableMapping[str, Any] = {} if headed > 0 else tomlkit.inline_table()
    table.update({key: _item(inner, headed - 1) for key, inner in value.items()})
    return table


def _take_tail(table: object) -> list[Item]:
    """Remove the comments and blank lines that end a table. To a reader they belong to the next one."""
    body, tail = table.value.body if isinstance(table, Table) else [], []
    while body and body[-1][0] is None:  # A body is a list of (key, item), and a comment or a blank has no key.
        tail.append(body.pop()[1])
    return (_take_tail(body[-1][1]) if body else []) + tail[::-1]


def _assign(table: MutableMapping[str, Any], old: Values, wanted: Values, headed: int) -> None:
    """Change tomlkit's `table`, whose values are `old`, until they are `wanted`."""
    headed = 0 if isinstance(table, InlineTable) else headed
    # A new key would go below the comments that end the table, so they are taken off and put back afterwards. A
    # "super table" has no lines of its own: it is the `a` of `[a.b]`.
    keys_change = isinstance(table, Table) and not table.is_super_table() and old.keys() != wanted.keys()
    tail = _take_tail(table) if keys_change else []
    for key, value in wanted.items():
        if old.get(key) == value:
            continue
        if isinstance(old.get(key), dict) and isinstance(value, dict):
            _assign(table[key], old[key], value, headed - 1)
        else:
            table[key] = _item(value, headed)
    for key in old.keys() - wanted.keys():
        del table[key]
    if isinstance(table, Table):
        table.value.body.extend((None, item) for item in tail)
