"""A diff as rows to show, with the changed words of each changed line marked."""

import itertools
import re
from dataclasses import dataclass

from markupsafe import Markup, escape
from rapidfuzz.distance import Indel

from mem_universe.note.diff import Diff

# A run of ASCII letters and digits, or any other single character, which suits Chinese too.
_WORD = re.compile(r"[A-Za-z0-9]+|.", re.DOTALL)
# A line of frontmatter as a write stamps it, such as `updated: 2031-03-01T09:30:00Z`.
_STAMP = re.compile(r"(created|updated): \d{4}-\d\d-\d\dT[\d:]{8}Z|updated_by: \S{1,66}")
# Words are marked only in two lines that are short enough to compare quickly, and alike enough for marks to help.
_MAX_MARKED_CHARACTERS = 4000
_MIN_SIMILARITY = 0.6


@dataclass
class Row:
    """One line on the page. `kind` is add, del, same, gap (between two hunks) or remark."""

    kind: str
    text: str


def rows(diff: Diff) -> list[Row]:
    """The rows that show a diff. The stamps, which every write changes, are left out."""
    found: list[Row] = []
    for hunk in diff.hunks:
        lines = _unstamped([Row(line.kind, line.text.removesuffix("\r")) for line in hunk.lines])
        if any(row.kind != "same" for row in lines):
            found += [Row("gap", ""), *lines] if found else lines
    _mark_replaced_lines(found)
    before = [Row("remark", f"({diff.remark})")] if diff.remark else []
    after = [Row("remark", "The rest is cut. Open the version to see all of it.")] if diff.cut else []
    return before + found + after


def _unstamped(lines: list[Row]) -> list[Row]:
    kept = [row for row in lines if not _STAMP.fullmatch(row.text)]
    if len(kept) == len(lines):
        return kept
    # If the frontmatter held only stamps, its `---` lines now stand at the top around nothing.
    return list(itertools.dropwhile(lambda row: row.text == "---", kept))


def _mark_replaced_lines(found: list[Row]) -> None:
    """Where added lines follow removed ones, take the first to replace the first, the second the second, and so on."""
    runs = [list(run) for _, run in itertools.groupby(found, key=lambda row: row.kind)]
    for removed, added in itertools.pairwise(runs):
        if (removed[0].kind, added[0].kind) == ("del", "add"):
            for old, new in zip(removed, added, strict=False):
                _mark_changed_words(old, new)


def _mark_changed_words(old: Row, new: Row) -> None:
    """Turn both rows' texts into HTML, with `<mark>` around the words that the other row lacks."""
    if len(old.text) + len(new.text) > _MAX_MARKED_CHARACTERS:
        return
    before, after = _WORD.findall(old.text), _WORD.findall(new.text)
    if Indel.normalized_similarity(before, after) < _MIN_SIMILARITY:
        return
    steps = Indel.opcodes(before, after)
    old.text = Markup().join(_piece(step.tag, before[step.src_start : step.src_end]) for step in steps)
    new.text = Markup().join(_piece(step.tag, after[step.dest_start : step.dest_end]) for step in steps)


def _piece(tag: str, words: list[str]) -> Markup:
    return Markup("<mark>{}</mark>").format("".join(words)) if words and tag != "equal" else escape("".join(words))
