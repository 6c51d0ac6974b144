"""YAML frontmatter, read as the text that was typed and changed without touching any other byte.

YAML is only ever parsed, never dumped: a round trip would turn `01234` into a number and drop comments.
"""

import functools
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import yaml

from mem_universe.note.text import BOM, cr_to_lf, newline_of

MAX_BYTES = 64 * 1024
MAX_DEPTH = 32
CHANGE_STAMPS = ("updated", "updated_by")
STAMPS = ("created", *CHANGE_STAMPS)

Value = str | list["Value"] | dict[str, "Value"]

_OPEN = re.compile(rf"{BOM}?(?:[ \t]*\r?\n(?=\s*---[ \t]*\r?\n[\w-]+:))*---[ \t]*\r?\n")
_CLOSE = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\r?\n|\r?\Z)", re.MULTILINE)
_KEY = re.compile(r"[\w-]+:(\s|$)")
_YAML_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[^\W\d][\w.@/-]*|\d{4}-\d\d-\d\dT[\d:]{8}Z")
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class _Unparsable(Exception):
    pass


@dataclass(frozen=True)
class Field:
    """One top-level key. `start:end` are its whole lines, `value_start:value_end` its value alone."""

    key: str
    value: Value
    start: int
    end: int
    value_start: int
    value_end: int


@dataclass(frozen=True)
class Frontmatter:
    """`start:end` lies between the two fences, and the body starts at `body`. With no block, all three are equal."""

    start: int
    end: int
    body: int
    fields: Mapping[str, Field] = field(default_factory=dict)
    problem: str | None = None
    inline: bool = False

    @property
    def present(self) -> bool:
        return self.body > self.end

    def text(self, key: str) -> str:
        found = self.fields.get(key)
        return found.value.strip() if found and isinstance(found.value, str) else ""

    def flag(self, key: str) -> bool:
        return self.text(key).lower() in ("true", "yes", "on", "1")

    def words(self, key: str) -> list[str]:
        """A list, or a comma-separated string."""
        value = self.fields[key].value if key in self.fields else ""
        items = re.split("[,，、]", value) if isinstance(value, str) else value
        return [item.strip() for item in items if isinstance(item, str) and item.strip()]


def parse(text: str) -> Frontmatter:
    """Never fails: a block that cannot be read has a `problem`, and counts as part of the body."""
    text = cr_to_lf(text)
    top = int(text.startswith(BOM))
    opening = _OPEN.match(text, 0, 1024)
    if not opening:
        return Frontmatter(top, top, top)
    closing = _CLOSE.search(text, opening.end())
    if closing and closing.start() - opening.end() <= MAX_BYTES:
        return _parse_block(text[: closing.end()], opening.end(), closing.start())
    if not _KEY.match(text, opening.end()):
        return Frontmatter(top, top, top)  # The note opens with a horizontal rule.
    return Frontmatter(top, top, top, problem="it is over 64 KiB" if closing else "it has no closing ---")


@functools.lru_cache(maxsize=32)
def _parse_block(head: str, start: int, end: int) -> Frontmatter:
    top = int(head.startswith(BOM))
    try:
        if len(head[start:end].encode(errors="replace")) > MAX_BYTES:
            raise _Unparsable("it is over 64 KiB")
        fields, inline = _fields(head[start:end], start)
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 2}" if error.problem_mark else ""
        return Frontmatter(top, top, top, problem=f"{error.problem}{line}")
    except (yaml.YAMLError, UnicodeError):
        return Frontmatter(top, top, top, problem="it has a character that YAML does not allow")
    except _Unparsable as error:
        return Frontmatter(top, top, top, problem=str(error))
    return Frontmatter(start, end, len(head), fields, inline=inline)


def _fields(block: str, base: int) -> tuple[dict[str, Field], bool]:
    starts = [0, *(found.end() for found in _YAML_BREAK.finditer(block)), len(block)]

    def offset(mark: "yaml.Mark | None") -> int:
        assert mark is not None
        return min(starts[mark.line] + mark.column, len(block))

    events = yaml.parse(block, Loader=_Loader)
    root = next(itertools.islice(events, 2, None), None)
    if root is None:
        return {}, False
    if not isinstance(root, yaml.MappingStartEvent):
        raise _Unparsable("it is not a set of `key: value` lines")
    fields = {}
    while not isinstance(first := next(events), yaml.MappingEndEvent):
        key, _ = _node(first, events, 1)
        opener = next(events)
        value, last = _node(opener, events, 1)
        value_start = offset(opener.start_mark)  # type: ignore[arg-type]
        value_end = value_start + len(block[value_start : offset(last.end_mark)].rstrip("\r\n"))  # type: ignore[arg-type]
        line_start = block.rfind("\n", 0, offset(first.start_mark)) + 1  # type: ignore[arg-type]
        line_end = block.find("\n", value_end) + 1 or len(block)
        if isinstance(key, str):
            fields[key] = Field(key, value, base + line_start, base + line_end, base + value_start, base + value_end)
    if any(isinstance(event, yaml.DocumentStartEvent) for event in events):
        raise _Unparsable("it holds more than one YAML document")
    return fields, bool(root.flow_style)


def _node(event: yaml.Event, events: Iterator[yaml.Event], depth: int) -> tuple[Value, yaml.Event]:
    """A value, and the last event that holds text of it. An alias reads as empty: expanding one can be a bomb."""
    if isinstance(event, yaml.ScalarEvent):
        return ("" if not event.style and event.value in ("~", "null") else event.value), event
    if not isinstance(event, yaml.CollectionStartEvent):
        return "", event
    if depth >= MAX_DEPTH:
        raise _Unparsable(f"it is nested over {MAX_DEPTH} levels deep")
    items: list[Value] = []
    last: yaml.Event = event
    while not isinstance(child := next(events), yaml.CollectionEndEvent):
        item, last = _node(child, events, depth + 1)
        items.append(item)
    last = child if event.flow_style else last
    if isinstance(event, yaml.SequenceStartEvent):
        return items, last
    return {key: value for key, value in zip(items[::2], items[1::2], strict=True) if isinstance(key, str)}, last


def scalar(value: str) -> str:
    """The value as YAML that every reader takes for this text."""
    if _PLAIN.fullmatch(value):
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda found: f"\\u{ord(found[0]):04x}", quoted)


def set_values(text: str, values: Mapping[str, str]) -> str | None:
    """The text with these keys set to these pieces of YAML, or None where that cannot be done without harm."""
    before = parse(text)
    if before.problem or before.inline:
        return None
    if not values:
        return text
    newline = newline_of(text)
    first = next(iter(before.fields.values()), None)
    line = text[first.start : first.end] if first else ""
    indent = line[: len(line) - len(line.lstrip(" "))]
    added = "".join(f"{indent}{key}: {value}{newline}" for key, value in values.items() if key not in before.fields)
    if not before.present:
        return f"{text[: before.body]}---{newline}{added}---{newline}{text[before.body :]}"
    result = text[: before.end] + added + text[before.end :]
    replaced = [before.fields[key] for key in values if key in before.fields]
    for old in sorted(replaced, key=lambda found: -found.start):
        gap = "" if result[old.value_start - 1] in " \t" else " "
        result = result[: old.value_start] + gap + values[old.key] + result[old.value_end :]
    after = parse(result)
    if after.fields.keys() != before.fields.keys() | values.keys():
        return None
    intact = all(after.fields[key].value == old.value for key, old in before.fields.items() if key not in values)
    # A replaced value may have carried an anchor that another key refers to.
    anchored = any(text.startswith("&", old.value_start) for old in replaced)
    return result if intact and not anchored else None


def without(text: str, keys: tuple[str, ...]) -> str:
    """The text less these keys' lines, and less the block itself if they were all that it held."""
    block = parse(text)
    dropped = [] if block.inline else [block.fields[key] for key in keys if key in block.fields]
    if not dropped:
        return text
    if sum(old.end - old.start for old in dropped) == block.end - block.start:
        return (BOM if text.startswith(BOM) else "") + text[block.body :]
    for old in sorted(dropped, key=lambda found: -found.start):
        text = text[: old.start] + text[old.end :]
    return text


def entries(text: str) -> dict[str, str]:
    """The block cut into each key's lines, with the comments after them; those before the first key are under ''."""
    block = parse(text)
    ordered = sorted(block.fields.values(), key=lambda found: found.start)
    cuts = [block.start, *(found.start for found in ordered), block.end]
    keys = ["", *(found.key for found in ordered)]
    return {key: text[start:end] for key, (start, end) in zip(keys, itertools.pairwise(cuts), strict=True)}
