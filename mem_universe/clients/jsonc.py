"""JSON that may have comments and trailing commas, changed in place so that every other byte stays.

Comments and trailing commas are replaced by as many spaces. That gives plain JSON, called `plain` here, in which every
value lies at the same offset as in `text`. So the standard parser finds the places, and the edits go to `text`.
"""

import json
import re
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\]++|\\.)*+"'
# These two match whole strings first, so that a "//" or a comma inside one is not captured.
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")
_TOKEN = re.compile(r"[^\s,:]")


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_refuse)


class _Item(NamedTuple):
    """A member of an object or array. `start` is where its key begins, and `at` its value."""

    key: str | int
    value: Any
    start: int
    at: int
    end: int


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """The text with spaces for what the pattern captures, so that offsets and line numbers still hold."""
    return pattern.sub(lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], text)


def _plain(text: str) -> str:
    return _blanked(_TRAILING_COMMA, _blanked(_COMMENT, text))


def loads(text: str) -> Any:
    """A file that holds no value yet is an empty object."""
    return _DECODER.decode(_plain(text).rstrip() or "{}")


def update(text: str, wanted: Any) -> str:
    """The text, changed only where its value differs from `wanted`."""
    if not _plain(text).strip():
        text += "{}\n" if text[-1:] in ("", "\n") else "\n{}\n"
    while True:
        plain = _plain(text)
        at = _next(plain, 0)
        value, end = _DECODER.raw_decode(plain, at)
        if value == wanted:
            return text
        # An edit moves every later offset, so each is followed by a new parse.
        text = _mend_first_difference(text, plain, _Item("", value, at, at, end), wanted)


def _next(plain: str, at: int) -> int:
    """Where the next key, value or closing bracket starts."""
    found = _TOKEN.search(plain, at)
    return found.start() if found else len(plain)


def _items(plain: str, parent: _Item) -> list[_Item]:
    items: list[_Item] = []
    end = parent.at + 1
    while (start := _next(plain, end)) < parent.end - 1:
        key, at = _DECODER.raw_decode(plain, start) if isinstance(parent.value, dict) else (len(items), start)
        at = _next(plain, at)
        value, end = _DECODER.raw_decode(plain, at)
        items.append(_Item(key, value, start, at, end))
    return items


def _mend_first_difference(text: str, plain: str, node: _Item, wanted: Any) -> str:
    if type(node.value) is not type(wanted) or not isinstance(wanted, dict | list):
        return text[: node.at] + _rendered(wanted, plain, _margin(text, node.start)) + text[node.end :]
    members = wanted if isinstance(wanted, dict) else dict(enumerate(wanted))
    items = _items(plain, node)
    by_key = {item.key: item for item in items}  # Of two with one key, the last counts.
    for key, item in by_key.items():
        if key not in members:
            return _remove_member(text, item)
        if item.value != members[key]:
            return _mend_first_difference(text, plain, item, members[key])
    key = next(key for key in members if key not in by_key)
    label = f"{json.dumps(key)}: " if isinstance(key, str) else ""
    return _append_member(text, plain, node, items[-1] if items else None, label, members[key])


def _append_member(text: str, plain: str, parent: _Item, last: _Item | None, label: str, value: Any) -> str:
    """Add a member after `last`, laid out like those before it. `label` is its key and colon, or empty in an array."""
    if last and "\n" not in text[parent.at : last.start]:
        return f"{text[: last.end]}, {label}{json.dumps(value)}{text[last.end :]}"
    outer = _margin(text, parent.at)
    margin = _margin(text, last.start) if last else outer + _indent(plain)
    added = f"\n{margin}{label}{_rendered(value, plain, margin)}"
    # The new member goes after any comment, which speaks of what is already there.
    at = len(text[: parent.end - 1].rstrip())
    if not last:
        return text[:at] + added + ("" if "\n" in text[at : parent.end] else f"\n{outer}") + text[at:]
    if "," in _blanked(_COMMENT, text[last.end : parent.end]):  # The file's style is a trailing comma.
        return f"{text[:at]}{added},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{added}{text[at:]}"


def _remove_member(text: str, item: _Item) -> str:
    """Remove a member, with the comma after it or else the one before, and its line if nothing else is on it."""
    before, after = text[: item.start], text[item.end :]
    if comma := re.match(r"\s*,", _blanked(_COMMENT, after)):
        after = after[: comma.end() - 1] + after[comma.end() :]
    elif (lead := _blanked(_COMMENT, before).rstrip()).endswith(","):
        before = before[: len(lead) - 1] + before[len(lead) :]
    if before.rstrip(" \t").endswith("\n") and (rest := re.match(r"[ \t\r]*\n", after)):
        return before.rstrip(" \t") + after[rest.end() :]
    return before + after


def _margin(text: str, at: int) -> str:
    """The indentation of the line that holds this offset."""
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indent(plain: str) -> str:
    """One level of the file's indentation, going by its first indented key."""
    found = re.search(r'^[ \t]+(?=")', plain, re.MULTILINE)
    return found[0] if found else "  "


def _rendered(value: Any, plain: str, margin: str) -> str:
    return json.dumps(value, indent=_indent(plain)).replace("\n", f"\n{margin}")
