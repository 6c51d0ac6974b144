"""Three-way merge of one note. It never writes a conflict marker: on a true overlap the later side's lines win."""

import bisect
from typing import NamedTuple

from rapidfuzz.distance import Indel, Levenshtein

from mem_universe.note import frontmatter, notes, paths
from mem_universe.note.text import BOM, as_numbers, decode, lines, newline_of

_PROSE = (*notes.PROSE, ".csv")
_MAX_MERGED = 4 * notes.MAX_NOTE
_MAX_CELLS = 20_000**2


class Merged(NamedTuple):
    text: str
    overlapped: bool = False


class _Edit(NamedTuple):
    """Replaces the base's lines `start:end`; where they are equal it inserts."""

    start: int
    end: int
    lines: list[str]


def mergeable(data: bytes) -> str | None:
    """The file's text, unless it is binary or huge."""
    decoded = decode(data) if len(data) <= _MAX_MERGED else None
    return decoded.text if decoded else None


def merge_file(path: str, base: str, earlier: str, later: str) -> Merged:
    if paths.is_markdown(path):
        return merge_note(base, earlier, later)
    if path.lower().endswith(_PROSE):
        return merge_lines(base, earlier, later)
    # Two insertions at one place, or half of each side, would leave JSON or YAML that neither side wrote.
    merged = merge_lines(base, earlier, later, keep_both_insertions=False)
    return Merged(later, overlapped=True) if merged.overlapped else merged


def merge_note(base: str, earlier: str, later: str) -> Merged:
    """Frontmatter merges by key, so stamps never collide and no key is doubled; the body merges by line."""
    texts = (base, earlier, later)
    blocks = [frontmatter.parse(text) for text in texts]
    keyed = any(block.present for block in blocks[1:]) and not any(block.problem or block.inline for block in blocks)
    if not keyed or len(set(texts)) < len(texts):
        return merge_lines(*texts)
    old, first, second = (frontmatter.entries(text) for text in texts)
    head, overlapped = [], False
    for key in second | first:
        was, one, other = (side.get(key, "") for side in (old, first, second))
        if one in (was, other) or other == was:
            head.append(one if other == was else other)
        elif key in frontmatter.STAMPS:
            head.append((one or other) if key == "created" else (other or one))
        else:
            merged = merge_lines(was, one, other) if was or not key else Merged(other, overlapped=True)
            head.append(merged.text)
            overlapped |= merged.overlapped
    body = merge_lines(*(text[block.body :] for text, block in zip(texts, blocks, strict=True)))
    frame, block = (later, blocks[2]) if blocks[2].present else (earlier, blocks[1])
    fence = frame[block.end : block.body]
    if body.text and not fence.endswith("\n"):
        fence += newline_of(frame)
    result = frame[: block.start] + "".join(head) + fence + body.text
    if frontmatter.parse(result).problem:
        return Merged(frame[: block.end] + fence + body.text, overlapped=True)
    return Merged(result, overlapped or body.overlapped)


def merge_lines(base: str, earlier: str, later: str, *, keep_both_insertions: bool = True) -> Merged:
    if earlier in (base, later) or later == base:
        return Merged(earlier if later == base else later)
    # Lines are compared without their ends, so a missing last line feed or a switch to CRLF collides with nothing.
    old, first, second = (lines(text.removeprefix(BOM)) for text in (base, earlier, later))
    winners = _edits(old, second)
    kept, overlapped = list(winners), False
    for edit in _edits(old, first):
        near = range(
            bisect.bisect_left(winners, edit.start, key=lambda other: other.end),
            bisect.bisect_right(winners, edit.end, key=lambda other: other.start),
        )
        places = [at for at in near if _collide(edit, winners[at])]
        rivals = [winners[at] for at in places]
        if not rivals:
            kept.append(edit)
        elif edit.start == edit.end == rivals[0].start == rivals[0].end and keep_both_insertions:
            kept[places[0]] = edit._replace(lines=_both(edit.lines, rivals[0].lines))
        elif len(rivals) > 1 or rivals[0][:2] != edit[:2] or _bare(rivals[0].lines) != _bare(edit.lines):
            overlapped = True
    result, at = [], 0
    for edit in sorted(kept):
        result += old[at : edit.start] + edit.lines
        at = edit.end
    result += old[at:]
    newline = newline_of(later if "\n" in later else earlier)
    ended = [line if line.endswith("\n") else line + newline for line in result[:-1]]
    return Merged((BOM if later.startswith(BOM) else "") + "".join(ended + result[-1:]), overlapped)


def _bare(some: list[str]) -> list[str]:
    return [line.rstrip("\r\n") for line in some]


def _both(first: list[str], second: list[str]) -> list[str]:
    """Two insertions at one place. One that only continues the other is not repeated."""
    short, long = sorted((first, second), key=len)
    return long if _bare(long[: len(short)]) == _bare(short) else first + second


def _collide(one: _Edit, other: _Edit) -> bool:
    if one.start == one.end == other.start == other.end:
        return True
    return one.start < other.end and other.start < one.end


def _edits(old: list[str], new: list[str]) -> list[_Edit]:
    before, after = as_numbers(_bare(old), _bare(new))
    edits, start, origin = [], 0, 0
    # Indel pairs lines best, but takes a bit of memory for every two of them.
    small = len(before) * len(after) <= _MAX_CELLS
    steps = Indel.opcodes(before, after) if small else Levenshtein.opcodes(before, after, score_hint=64)
    for same in steps.as_matching_blocks():
        added, removed = new[origin : same.b], same.a - start
        if len(added) == removed or (same.a == len(old) and len(added) > removed):
            # Line for line, so that a change to one of them by the other side costs only that one.
            edits += [_Edit(start + step, start + step + 1, [line]) for step, line in enumerate(added[:removed])]
            edits += [_Edit(same.a, same.a, added[removed:])] if len(added) > removed else []
        else:
            edits.append(_Edit(start, same.a, added))
        start, origin = same.a + same.size, same.b + same.size
    return edits
