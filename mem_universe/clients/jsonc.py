"""JSON that may have comments and trailing commas, changed in place so that every other byte stays.

The trick throughout is a second, `plain` copy of the text, with spaces for comments and trailing commas. The standard
decoder reads that copy, and each offset in it is the same in the text.

Of JSON5, it also knows bare keys and single quotes, which are what people write. Only `loads_json5` accepts them.
"""

import contextlib
import json
import re
from typing import Any, NamedTuple

# Both patterns match strings too, and so step over a `//` or a comma inside one. Only group 1 is blanked. A string or
# comment that is never closed matches to the end, or each later quote would start another search for that end.
_STRING = r"""(?:"(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?)"""
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)|/\*.*", re.DOTALL)
# The comma in `[,]` trails no member. It is stepped over too, and left for the decoder to refuse.
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*+,|(,)(?=\s*+[\]}}])", re.DOTALL)
_BLANKS = " \t\r\n"  # JSON has fewer than `str.strip` knows.
_START_OF_TOKEN = re.compile(r"[^\s,:]")
_INDENT_OF_KEY = re.compile(r"^[ \t]++(?=[\"'\w$])", re.MULTILINE)
_TOKEN = re.compile(rf"{_STRING}|[\w$.+-]++|\S", re.DOTALL)
_STRING_OR_BARE_KEY = re.compile(rf"{_STRING}|[\w$]++(\s*+:)?", re.DOTALL)
_QUOTES = {'"': '\\"', "\\'": "'"}


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_refuse)


class _Item(NamedTuple):
    """A member of an object or array. It runs from `start`, where its key begins, and its value from `value_start`."""

    key: str | int
    value: Any
    start: int
    value_start: int
    end: int


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """The text with spaces for what the pattern captures. Line feeds stay, so an error names the right line."""
    return pattern.sub(lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], text)


def _plain(text: str) -> str:
    return _blanked(_TRAILING_COMMA, _blanked(_COMMENT, text))


def _as_json(plain: str) -> str:
    """The text with double quotes around JSON5's bare keys and single-quoted strings."""

    def quoted(found: re.Match[str]) -> str:
        token, colon = found[0], found[1]
        if colon:
            return f'"{token.removesuffix(colon)}"{colon}'
        if len(token) > 1 and token[0] == token[-1] == "'":
            return '"' + re.sub(r'"|\\.', lambda inner: _QUOTES.get(inner[0], inner[0]), token[1:-1]) + '"'
        return token

    return _STRING_OR_BARE_KEY.sub(quoted, plain)


def _decoded(plain: str) -> Any:
    try:
        return _DECODER.decode(plain.rstrip(_BLANKS) or "{}")
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def loads(text: str) -> Any:
    """The text's value, or a ValueError. A file that holds no value yet is an empty object."""
    return _decoded(_plain(text))


def loads_json5(text: str) -> Any:
    return _decoded(_as_json(_plain(text)))


def _value_at(plain: str, start: int) -> tuple[Any, int]:
    """The value that starts here, and where it ends."""
    with contextlib.suppress(ValueError):
        return _DECODER.raw_decode(plain, start)
    depth = 0  # It is JSON5, which ends where its brackets are even.
    for token in _TOKEN.finditer(plain, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if not depth:
            return _decoded(_as_json(plain[start : token.end()])), token.end()
    raise ValueError("a bracket is not closed")


def _key_at(plain: str, start: int) -> tuple[str, int]:
    token = next(_TOKEN.finditer(plain, start))
    return _value_at(plain, start) if token[0][0] in "\"'" else (token[0], token.end())


def update(text: str, wanted: Any) -> str:
    """The text, changed only where its value differs from `wanted`."""
    if not _plain(text).strip(_BLANKS):
        text += "{}\n" if text[-1:] in ("", "\n") else "\n{}\n"
    while True:  # Each change moves the offsets after it, so the text is read anew for the next.
        plain = _plain(text)
        start = _next_token(plain, 0)
        value, end = _value_at(plain, start)
        if value == wanted:
            return text
        text = _mend_first_difference(text, plain, _Item("", value, start, start, end), wanted)


def _next_token(plain: str, at: int) -> int:
    found = _START_OF_TOKEN.search(plain, at)
    return found.start() if found else len(plain)


def _items(plain: str, parent: _Item) -> list[_Item]:
    items: list[_Item] = []
    end, closing_bracket = parent.value_start + 1, parent.end - 1
    while (start := _next_token(plain, end)) < closing_bracket:
        key, key_end = _key_at(plain, start) if isinstance(parent.value, dict) else (len(items), start)
        value_start = _next_token(plain, key_end)
        value, end = _value_at(plain, value_start)
        items.append(_Item(key, value, start, value_start, end))
    return items


def _mend_first_difference(text: str, plain: str, node: _Item, wanted: Any) -> str:
    if type(node.value) is not type(wanted) or not isinstance(wanted, dict | list):
        return text[: node.value_start] + _rendered(wanted, plain, _margin(text, node.start)) + text[node.end :]
    members = wanted if isinstance(wanted, dict) else dict(enumerate(wanted))
    items = _items(plain, node)
    # Taking the item out keeps the comments of those after it, which rewriting each as the next one would not.
    list_shrinks = isinstance(wanted, list) and len(wanted) < len(items)
    by_key = {item.key: item for item in items}  # Of two with one key, the last counts.
    for key, item in by_key.items():
        if key not in members:
            return _remove_member(text, item)
        if item.value != members[key]:
            return (
                _remove_member(text, item) if list_shrinks else _mend_first_difference(text, plain, item, members[key])
            )
    key = next(key for key in members if key not in by_key)
    label = f"{json.dumps(key)}: " if isinstance(key, str) else ""
    return _append_member(text, plain, node, items[-1] if items else None, label, members[key])


def _append_member(text: str, plain: str, parent: _Item, last: _Item | None, label: str, value: Any) -> str:
    """The text with a new member after `last`, laid out as the others are."""
    if last and "\n" not in text[parent.value_start : last.start]:  # They stand on one line.
        return f"{text[: last.end]}, {label}{json.dumps(value)}{text[last.end :]}"
    outer_margin = _margin(text, parent.value_start)
    margin = _margin(text, last.start) if last else outer_margin + _indent(plain)
    added = f"\n{margin}{label}{_rendered(value, plain, margin)}"
    # The new member goes after any comment, which speaks of what is already there.
    at = len(text[: parent.end - 1].rstrip(_BLANKS))
    if not last:
        bracket_has_own_line = "\n" in text[at : parent.end]
        return text[:at] + added + ("" if bracket_has_own_line else f"\n{outer_margin}") + text[at:]
    has_trailing_comma = "," in _blanked(_COMMENT, text[last.end : parent.end])
    if has_trailing_comma:
        return f"{text[:at]}{added},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{added}{text[at:]}"


def _remove_member(text: str, item: _Item) -> str:
    """The text less a member, the comma after it (or else before it), and its line if that is then blank."""
    before, after = text[: item.start], text[item.end :]
    if comma := re.match(r"\s*,", _blanked(_COMMENT, after)):
        after = after[: comma.end() - 1] + after[comma.end() :]
    elif (code := _blanked(_COMMENT, before).rstrip()).endswith(","):
        before = before[: len(code) - 1] + before[len(code) :]
    opening, closing = before.rstrip(_BLANKS), after.lstrip(_BLANKS)
    if _blanked(_COMMENT, opening).endswith(("[", "{")) and closing.startswith(("]", "}")):
        return opening + closing  # It was the only member, with no comment beside it.
    if before.rstrip(" \t").endswith("\n") and (rest_of_line := re.match(r"[ \t\r]*\n", after)):
        return before.rstrip(" \t") + after[rest_of_line.end() :]
    # Within a line, the space that set it apart goes too.
    return before + after.lstrip(" ") if comma else before.rstrip(" ") + after


def _margin(text: str, at: int) -> str:
    """The blanks that start the line of this offset."""
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indent(plain: str) -> str:
    """The file's own step of indentation: that of its first indented key."""
    found = _INDENT_OF_KEY.search(plain)
    return found[0] if found else "  "


def _rendered(value: Any, plain: str, margin: str) -> str:
    return json.dumps(value, indent=_indent(plain)).replace("\n", f"\n{margin}")
