"""What a note says about itself, and the stamps that a write gives it."""

import functools
import json
import re
from dataclasses import dataclass

from mem_universe.note import frontmatter, paths, times
from mem_universe.note.frontmatter import Frontmatter
from mem_universe.note.text import BOM, ends_line, newline_of, with_newline

PROSE = (*paths.MARKDOWN, ".txt")
_RENEWED = re.compile(r"(updated: \d{4}-\d\d-\d\dT[\d:]{8}Z|updated_by: \S+)\s*")
MAX_NOTE = 1024 * 1024
MAX_PACKAGE_FILES = 512
MAX_PACKAGE_BYTES = 16 * 1024 * 1024

_FOLDER_TYPES = {"skills": "skill", "tools": "tool", "lessons": "lesson", "rules": "rule"}
_MAX_TITLE = 200


@dataclass(frozen=True)
class Note:
    path: str
    text: str
    meta: Frontmatter

    @classmethod
    def of(cls, path: str, text: str) -> "Note":
        # Only prose has frontmatter: in a YAML file, the same fences part documents.
        prose = path.lower().endswith(PROSE)
        return cls(path, text, frontmatter.parse(text if prose else text[:1]))

    @property
    def body(self) -> str:
        return self.text[self.meta.body :]

    @property
    def type(self) -> str:
        return self.meta.text("type")[:_MAX_TITLE] or folder_type(self.path)

    @property
    def title(self) -> str:
        title = self.meta.text("title") or next(iter(self.headings()), "") or paths.stem(self.path)
        return " ".join(title.split())[:_MAX_TITLE]

    @property
    def tags(self) -> list[str]:
        return [tag.removeprefix("#") for tag in self.meta.words("tags")]

    @property
    def updated(self) -> float | None:
        return times.parse(self.meta.text("updated"))

    @property
    def expires(self) -> float | None:
        """When the note stops counting. A bare date holds through that day."""
        value = self.meta.text("expires")
        moment = times.parse(value)
        return None if moment is None else moment + (0 if ":" in value else 86400)

    @property
    def superseded_by(self) -> str:
        found = self.meta.fields.get("superseded_by")
        typed = self.text[found.value_start : found.value_end] if found and found.value else ""
        typed = " ".join(typed.split()).strip("\"'[]- ")
        return "" if typed.lower() == "false" else typed[:_MAX_TITLE]

    def headings(self) -> list[str]:
        return self._headings

    @functools.cached_property
    def _headings(self) -> list[str]:
        if not paths.is_markdown(self.path):
            return []
        # Imported late: a command that reads no markdown should not wait for the parser to load.
        from mem_universe.note import markdown

        return [heading.text for heading in markdown.headings(self.body)]


def folder_type(path: str) -> str:
    if paths.package_of(path):
        return "skill"
    return next((_FOLDER_TYPES[part] for part in reversed(path.split("/")[1:-1]) if part in _FOLDER_TYPES), "note")


def stampable(path: str) -> bool:
    return paths.is_markdown(path) and not paths.package_of(path)


def stamp(text: str, previous: str, by: str, now: float, kind: str = "") -> str | None:
    """The text with its stamps set, or None if its frontmatter cannot take them."""
    block, values = frontmatter.parse(text), {}
    if "created" not in block.fields:
        old = frontmatter.parse(previous)
        typed = (
            previous[old.fields["created"].value_start : old.fields["created"].value_end] if old.text("created") else ""
        )
        values["created"] = typed if typed and "\n" not in typed else times.iso(now)
    values |= {"updated": times.iso(now), "updated_by": frontmatter.scalar(by)}
    if kind and kind != block.text("type"):
        values["type"] = frontmatter.scalar(kind)
    return frontmatter.set_values(text, values)


def same_but_for_stamps(one: str, other: str) -> bool:
    """Whether the two differ only in `updated`, `updated_by` and where the stamps stand."""
    if frontmatter.parse(one).text("created") != frontmatter.parse(other).text("created"):
        return False
    return frontmatter.without(one, frontmatter.STAMPS) == frontmatter.without(other, frontmatter.STAMPS)


def _joined(text: str, addition: str) -> str | None:
    """The text with the addition's frontmatter in its own. A value that gives way stays as a comment."""
    own, brought = frontmatter.parse(text), frontmatter.parse(addition)
    ours, newline = frontmatter.entries(text), newline_of(text)
    for key, lines in frontmatter.entries(addition).items():
        if key in ("updated", "updated_by"):
            if not _RENEWED.fullmatch(lines):
                return None  # It is prose between two rules.
        elif not key or key not in ours:
            ours[key] = ours.get(key, "") + lines
        elif lines.strip() not in (ours[key].strip(), ours[key].partition(" #")[0].strip()):
            kept, other = (ours[key], lines) if key == "created" else (lines, ours[key])
            if key == "tags":
                tags = dict.fromkeys(own.words(key) + brought.words(key))
                kept, other = f"tags: {json.dumps(list(tags), ensure_ascii=False)}{newline}", other + kept
                other = other if "#" in other else ""
            ours[key] = re.sub(r"(?m)^(?=.)", "# ", other) + kept
    fence = "" if own.present else "---" + newline
    joined = text[: own.start] + fence + "".join(ours.values()) + fence + text[own.end :]
    return None if brought.inline or own.inline or own.problem or frontmatter.parse(joined).problem else joined


def append(text: str, addition: str, *, one_block: bool) -> str:
    """The addition on a new line. With `one_block`, frontmatter that it brings joins the note's own."""
    if "\n" in text or "\r" in text:
        addition = with_newline(addition, newline_of(text))
    brought = frontmatter.parse(addition)
    if one_block and text and brought.fields and (joined := _joined(text, addition)):
        text, addition = joined, addition[brought.body :]
    if not addition or text in ("", BOM) or ends_line(text):
        return text + addition
    return text + newline_of(text) + addition


def unstamped(path: str, text: str) -> str:
    return frontmatter.without(text, frontmatter.STAMPS) if stampable(path) else text
