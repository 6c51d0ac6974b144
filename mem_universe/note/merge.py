"""Three-way merge of one file. It never writes a conflict marker: on a true overlap the later side's lines win."""

import bisect
from typing import NamedTuple

from mem_universe.note import alignment, encoding, frontmatter, notes, paths
from mem_universe.note.text import BOM, as_numbers, ends_line, lines, newline_of

# In these, two insertions at one place can both stay.
_FREE_FORM = (*notes.PROSE, ".csv")
_MAX_MERGED_BYTES = 4 * notes.MAX_NOTE


class Merged(NamedTuple):
    """With `overlapped`, both sides changed the same lines, and the earlier side's change is not in the text."""

    text: str
    overlapped: bool = False


class MergedFile(NamedTuple):
    """As `Merged`, for a file's bytes."""

    data: bytes
    overlapped: bool = False


class _Edit(NamedTuple):
    """One side's change: `lines` in place of the base's lines `start:end`. With none to replace, it inserts."""

    start: int
    end: int
    lines: list[str]

    @property
    def inserts(self) -> bool:
        return self.start == self.end


def merge_file(path: str, base: bytes, earlier: bytes, later: bytes) -> MergedFile:
    """Both sides' changes, with every other byte as it was. A binary or huge file goes to the later side whole."""
    if earlier in (base, later) or later == base:
        return MergedFile(earlier if later == base else later)
    versions = (base, earlier, later)
    if max(map(len, versions)) > _MAX_MERGED_BYTES:
        return MergedFile(later, overlapped=True)
    decoded = [found for data in versions if (found := encoding.decode(data))]
    if len(decoded) < len(versions):
        return _merge_undecoded(path, base, earlier, later)
    saved_alike = len({version.encoding for version in decoded}) == 1
    if not saved_alike and any(version.guessed for version in decoded):
        return _merge_undecoded(path, base, earlier, later)  # Converting a text would store the guess.
    merged = merge_text(path, *(version.text for version in decoded))
    data = decoded[-1].encode(merged.text) if saved_alike else merged.text.encode()
    return MergedFile(data, merged.overlapped)


def _merge_undecoded(path: str, base: bytes, earlier: bytes, later: bytes) -> MergedFile:
    """Merge lines as bytes, for a text whose encoding is unknown or differs between its versions."""
    is_text = path.lower().endswith(paths.SUFFIXES) and b"\0" not in base + earlier + later
    # If one side has converted the file to UTF-8, the other's new lines would leave it in two encodings.
    in_utf8 = {data.decode(errors="ignore").encode() == data for data in (earlier, later) if not data.isascii()}
    if not is_text or len(in_utf8) > 1:
        return MergedFile(later, overlapped=True)
    merged = merge_text(path, *(data.decode(errors="surrogateescape") for data in (base, earlier, later)))
    return MergedFile(merged.text.encode(errors="surrogateescape"), merged.overlapped)


def merge_text(path: str, base: str, earlier: str, later: str) -> Merged:
    """Both sides' changes, merged in the way that suits this kind of file."""
    if paths.is_markdown(path):
        return merge_note(base, earlier, later)
    if path.lower().endswith(_FREE_FORM):
        return merge_lines(base, earlier, later)
    # Two insertions at one place, or half of each side, would leave JSON or YAML that neither side wrote.
    merged = merge_lines(base, earlier, later, keep_both_insertions=False)
    return Merged(later, overlapped=True) if merged.overlapped else merged


def merge_note(base: str, earlier: str, later: str) -> Merged:
    """Frontmatter merges by key, so stamps never collide and no key is doubled; the body merges by line."""
    texts = (base, earlier, later)
    blocks = [frontmatter.parse(text) for text in texts]
    by_key = any(block.present for block in blocks[1:]) and not any(block.problem or block.inline for block in blocks)
    both_changed = len(set(texts)) == len(texts)
    if not by_key or not both_changed:
        return merge_lines(*texts)
    keys = _merge_keys(*map(frontmatter.entries, texts))
    body = merge_lines(*(text[block.body :] for text, block in zip(texts, blocks, strict=True)))
    # The fences, and a BOM before them, come from a side that has frontmatter.
    fenced, block = (later, blocks[2]) if blocks[2].present else (earlier, blocks[1])
    closing = fenced[block.end : block.body]
    if body.text and not ends_line(closing):
        closing += newline_of(fenced)
    result = fenced[: block.start] + keys.text + closing + body.text
    if frontmatter.parse(result).problem:  # Lines from both sides need not make YAML together.
        return Merged(fenced[: block.end] + closing + body.text, overlapped=True)
    return Merged(result, keys.overlapped or body.overlapped)


def _merge_keys(base: dict[str, str], earlier: dict[str, str], later: dict[str, str]) -> Merged:
    """The frontmatter of both sides. Each maps a key to its lines, as `frontmatter.entries` does."""
    keys = later | earlier  # In the later side's order, and then what only the earlier has.
    merged = [_merge_key(key, base.get(key, ""), earlier.get(key, ""), later.get(key, "")) for key in keys]
    return Merged("".join(entry.text for entry in merged), any(entry.overlapped for entry in merged))


def _merge_key(key: str, base: str, earlier: str, later: str) -> Merged:
    if later == base:
        return Merged(earlier)
    if earlier in (base, later):
        return Merged(later)
    if key == "created":
        return Merged(earlier or later)
    if key in frontmatter.CHANGE_STAMPS:
        return Merged(later or earlier)
    if key and not base:  # Both added the key, and it may stand only once.
        return Merged(later, overlapped=True)
    return merge_lines(base, earlier, later)


def merge_lines(base: str, earlier: str, later: str, *, keep_both_insertions: bool = True) -> Merged:
    """Both sides' changes, line by line. Without `keep_both_insertions`, two at one place are an overlap."""
    if earlier in (base, later) or later == base:
        return Merged(earlier if later == base else later)
    base_lines, earlier_lines, later_lines = (lines(text.removeprefix(BOM)) for text in (base, earlier, later))
    # Lines are compared without their ends, so a missing last line feed or a switch to CRLF collides with nothing.
    sides = (base_lines, earlier_lines, later_lines)
    in_base, in_earlier, in_later = as_numbers(*((line.rstrip("\r\n") for line in side) for side in sides))
    edits, overlapped = _combined(
        _edits(in_base, in_earlier, earlier_lines), _edits(in_base, in_later, later_lines), keep_both_insertions
    )
    result, copied = [], 0
    for edit in sorted(edits):
        result += base_lines[copied : edit.start] + edit.lines
        copied = edit.end
    result += base_lines[copied:]
    # A line that was a side's last may have no end, and now have lines after it.
    later_has_line_ends = bool(later_lines) and ends_line(later_lines[0])
    newline = newline_of(later if later_has_line_ends else earlier)
    ended = [line if ends_line(line) else line + newline for line in result[:-1]]
    return Merged((BOM if later.startswith(BOM) else "") + "".join(ended + result[-1:]), overlapped)


def _combined(earlier: list[_Edit], later: list[_Edit], keep_both_insertions: bool) -> tuple[list[_Edit], bool]:
    """All the later edits and the earlier ones that fit beside them, and whether any did not fit."""
    kept, overlapped = list(later), False
    for edit in earlier:
        # A side's edits are in order and apart, so those that touch this one are found by bisection.
        touching = range(
            bisect.bisect_left(later, edit.start, key=lambda other: other.end),
            bisect.bisect_right(later, edit.end, key=lambda other: other.start),
        )
        colliding = [at for at in touching if _collide(edit, later[at])]
        if not colliding:
            kept.append(edit)
            continue
        other = later[colliding[0]]
        if edit.inserts and other.inserts and keep_both_insertions:
            kept[colliding[0]] = edit._replace(lines=_both(edit.lines, other.lines))
        elif len(colliding) > 1 or not _same(edit, other):
            overlapped = True
    return kept, overlapped


def _same(one: _Edit, other: _Edit) -> bool:
    same_place = (one.start, one.end) == (other.start, other.end)
    return same_place and _without_ends(one.lines) == _without_ends(other.lines)


def _without_ends(some: list[str]) -> list[str]:
    return [line.rstrip("\r\n") for line in some]


def _both(first: list[str], second: list[str]) -> list[str]:
    """Two insertions at one place. One that only continues the other is not repeated."""
    short, long = sorted((first, second), key=len)
    return long if _without_ends(long[: len(short)]) == _without_ends(short) else first + second


def _collide(one: _Edit, other: _Edit) -> bool:
    if one.inserts and other.inserts:
        return one.start == other.start
    return one.start < other.end and other.start < one.end


def _edits(old: list[int], new: list[int], new_lines: list[str]) -> list[_Edit]:
    """What turns the old lines into the new. Both are given as numbers."""
    edits, old_at, new_at = [], 0, 0
    for same in alignment.unchanged_runs(old, new):
        added, removed = new_lines[new_at : same.b], same.a - old_at
        changed_and_appended = same.a == len(old) and len(added) > removed
        if len(added) == removed or changed_and_appended:
            # Line for line, so that a change to one of them by the other side costs only that one.
            edits += [_Edit(old_at + step, old_at + step + 1, [line]) for step, line in enumerate(added[:removed])]
            if changed_and_appended:
                edits.append(_Edit(same.a, same.a, added[removed:]))
        else:
            edits.append(_Edit(old_at, same.a, added))
        old_at, new_at = same.a + same.size, same.b + same.size
    return edits
