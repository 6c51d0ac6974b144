"""Checks on what a change does to a note: some warn, some refuse."""

import bisect
import re
from collections import Counter

from rapidfuzz import fuzz, process

from mem_universe.errors import Forbidden, Invalid, TooLarge
from mem_universe.note import encoding, frontmatter, notes, paths, text
from mem_universe.store import File

_SIZEABLE = 400
_WORD = re.compile(r"[A-Za-z0-9]+|[^\sA-Za-z0-9]")
_MAX_LINES_NAMED = 20


def overwrite_warnings(path: str, old: str, new: str) -> list[str]:
    before, after = notes.Note.of(path, old), notes.Note.of(path, new)
    warnings = []
    dropped = [key for key in before.meta.fields if key not in after.meta.fields and key not in frontmatter.STAMPS]
    if dropped and not after.meta.problem:
        warnings.append(f"This write dropped the frontmatter keys {', '.join(dropped)[:300]}.")
    if len(before.body.encode()) >= _SIZEABLE and before.body not in after.body:
        had, has = (Counter(_WORD.findall(note.body)) for note in (before, after))
        gone = sum(len(word) * times for word, times in (had - has).items())
        share = max(
            gone / max(sum(len(word) * times for word, times in had.items()), 1), 1 - len(after.body) / len(before.body)
        )
        if share >= 1 / 3 - 1e-9:
            warnings.append(
                f"This write dropped {share:.0%} of the note. If you did not mean to, call restore with its path."
            )
    return warnings


def check_note_size(path: str, size: int) -> None:
    if size > notes.MAX_NOTE:
        raise TooLarge(f"{path} would have {size:,} bytes, and a note may have 1 MiB. Split it into several notes.")


def check_package_size(package: str, sizes: list[int]) -> None:
    if len(sizes) > notes.MAX_PACKAGE_FILES or sum(sizes) > notes.MAX_PACKAGE_BYTES:
        raise TooLarge(
            f"{package} would have {len(sizes)} files and {sum(sizes):,} bytes; a skill may have 512 and 16 MiB."
        )


def check_reach(path: str, new: File, origin: str, old: File | None) -> None:
    """Pins and aliases reach into other agents' contexts, so a scoped token may keep them but not set them."""
    before, after = (
        notes.Note.of(name, (encoding.decode(file.data if file else b"") or ("",))[0]).meta
        for name, file in ((origin, old), (path, new))
    )
    if after.flag("pinned") and not before.flag("pinned"):
        raise Forbidden(f"a scoped token cannot set pinned on {path}. Leave it out, and ask the owner to pin the note.")
    becomes_overview = origin != path and paths.fold(paths.name_of(path)) == "readme.md"
    if set(after.words("aliases")) - set(() if becomes_overview else before.words("aliases")):
        raise Forbidden(f"a scoped token cannot set aliases on {path}. Leave them out, and ask the owner to add them.")


def replace(path: str, content: str, old: str, new: str, *, every: bool) -> str:
    """A literal replacement, in which a line feed also matches CRLF."""
    if not old:
        raise Invalid("old is empty. Give the text to replace, or use write with mode append.")
    flat, wanted = content.replace("\r\n", "\n"), old.replace("\r\n", "\n")
    starts: list[int] = []
    at = flat.find(wanted)
    while at >= 0 and (every or len(starts) <= _MAX_LINES_NAMED):
        starts.append(at)
        at = flat.find(wanted, at + (len(wanted) if every else 1))
    if not starts:
        raise Invalid(f"old does not occur in {path}. {_nearest(content, old)}")
    if len(starts) > 1 and not every:
        times = len(starts) if len(starts) <= _MAX_LINES_NAMED else f"over {_MAX_LINES_NAMED}"
        lines = ", ".join(str(text.line_at(flat, start)) for start in starts[:_MAX_LINES_NAMED])
        raise Invalid(f"old occurs {times} times in {path}, on lines {lines}. Add text around it, or pass all.")
    returns = [found.start() - number for number, found in enumerate(re.finditer("\r\n", content))]
    edges = [edge + bisect.bisect_left(returns, edge) for start in starts for edge in (start, start + len(wanted))]
    first = content[edges[0] : edges[1]]
    if text.newline_of(first if "\n" in first else content) == "\r\n":
        new = re.sub(r"\r?\n", "\r\n", new)
    pieces = [content[start:end] for start, end in zip([0, *edges[1::2]], [*edges[::2], None], strict=True)]
    check_note_size(path, sum(map(len, pieces)) + len(new) * (len(pieces) - 1))
    return new.join(pieces)


def _nearest(content: str, old: str) -> str:
    lines, wanted = content.split("\n"), old.strip().split("\n")
    longest = max(wanted, key=len)
    match = process.extractOne(longest[:200], [line[:2000] for line in lines], scorer=_likeness)
    if not match or not match[0].strip():
        return "Read the note again."
    start = max(match[2] - wanted.index(longest), 0)
    shown = "\n".join(lines[start : start + len(wanted)])
    place = fuzz.partial_ratio_alignment(old[:200], shown[:4000])
    return (
        f"The nearest text, on line {start + 1}, is:\n{shown[max(place.dest_start - 100, 0) if place else 0 :][:600]}"
    )


def _likeness(wanted: str, line: str, **_: object) -> float:
    return fuzz.partial_ratio(wanted, line) if len(line) > len(wanted) else fuzz.ratio(wanted, line)
