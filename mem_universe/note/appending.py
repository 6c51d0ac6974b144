"""Appending to a note. Agents often send frontmatter with the addition, and a note can have only one block."""

import json
import re

from mem_universe.note import frontmatter
from mem_universe.note.text import BOM, ends_line, lines, newline_of, with_newline

# `updated` and `updated_by` as a write stamps them. Brought by an addition, these can go: the write sets them anew.
_CHANGE_STAMP = re.compile(r"(updated: \d{4}-\d\d-\d\dT[\d:]{8}Z|updated_by: \S+)\s*")


def append(text: str, addition: str, *, one_block: bool) -> str:
    """The addition on a new line, in the note's line ends. With `one_block`, its frontmatter joins the note's own."""
    if "\n" in text or "\r" in text:
        addition = with_newline(addition, newline_of(text))
    brought = frontmatter.parse(addition)
    if one_block and text and brought.fields and (joined := _with_frontmatter_of(text, addition)):
        text, addition = joined, addition[brought.body :]
    if not addition or text in ("", BOM) or ends_line(text):
        return text + addition
    return text + newline_of(text) + addition


def _with_frontmatter_of(text: str, addition: str) -> str | None:
    """The text with the addition's keys in its own frontmatter, or None where they must stay where they are."""
    own, brought = frontmatter.parse(text), frontmatter.parse(addition)
    if own.inline or brought.inline or own.problem:
        return None
    entries, newline = frontmatter.entries(text), newline_of(text)
    for key, new in frontmatter.entries(addition).items():
        if key in frontmatter.CHANGE_STAMPS:
            if not _CHANGE_STAMP.fullmatch(new):
                return None  # It is prose between two rules, such as "updated: the deploy script".
        elif not key or key not in entries:  # Under '' are the comments before the first key.
            entries[key] = entries.get(key, "") + new
        elif not _repeats(new, entries[key]):
            entries[key] = _combined(key, entries[key], new, own.words("tags") + brought.words("tags"), newline)
    fence = "" if own.present else "---" + newline
    joined = text[: own.start] + fence + "".join(entries.values()) + fence + text[own.end :]
    return None if frontmatter.parse(joined).problem else joined


def _repeats(new: str, old: str) -> bool:
    without_comment = old.partition(" #")[0]
    return new.strip() in (old.strip(), without_comment.strip())


def _combined(key: str, old: str, new: str, all_tags: list[str], newline: str) -> str:
    """The lines for a key that both have. Tags add up, and any other value that gives way stays as a comment."""
    if key == "tags":
        tags = json.dumps(list(dict.fromkeys(all_tags)), ensure_ascii=False)
        has_comment = "#" in old + new
        return (_as_comment(old + new) if has_comment else "") + f"tags: {tags}{newline}"
    return _as_comment(new) + old if key == "created" else _as_comment(old) + new


def _as_comment(entry: str) -> str:
    return "".join(f"# {line}" if line.strip("\r\n") else line for line in lines(entry))
