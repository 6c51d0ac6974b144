"""A diff as rows to show, with the changed words of each changed line marked."""

import itertools
import re
from dataclasses import dataclass

from markupsafe import Markup, escape
from rapidfuzz.distance import Indel

from mem_universe.note.diff import Diff

_WORD = re.compile(r"[A-Za-z0-9]+|.", re.DOTALL)
_STAMP = re.compile(r"(created|updated): \d{4}-\d\d-\d\dT[\d:]{8}Z|updated_by: \S{1,66}")
_MAX_MARKED = 4000


@dataclass
class Row:
    """`kind` is add, del, same, gap (between two hunks) or remark."""

    kind: str
    text: str


def rows(diff: Diff) -> list[Row]:
    """The stamps, which every write changes, are left out."""
    found: list[Row] = []
    for hunk in diff.hunks:
        lines = _unstamped([Row(line.kind, line.text.removesuffix("\r")) for line in hunk.lines])
        if any(row.kind != "same" for row in lines):
            found += [Row("gap", ""), *lines] if found else lines
    runs = [list(run) for _, run in itertools.groupby(found, key=lambda row: row.kind)]
    for removed, added in itertools.pairwise(runs):
        if (removed[0].kind, added[0].kind) == ("del", "add"):
            for old, new in zip(removed, added, strict=False):
                _mark(old, new)
    before = [Row("remark", f"({diff.remark})")] if diff.remark else []
    after = [Row("remark", "The rest is cut. Open the version to see all of it.")] if diff.cut else []
    return before + found + after


def _unstamped(lines: list[Row]) -> list[Row]:
    kept = [row for row in lines if not _STAMP.fullmatch(row.text)]
    # Fences at the top go too, if stamps were all that they showed.
    return list(itertools.dropwhile(lambda row: row.text == "---", kept)) if len(kept) < len(lines) else kept


def _mark(old: Row, new: Row) -> None:
    if len(old.text) + len(new.text) > _MAX_MARKED:
        return
    before, after = _WORD.findall(old.text), _WORD.findall(new.text)
    if Indel.normalized_similarity(before, after) < 0.6:
        return
    steps = Indel.opcodes(before, after)
    old.text = Markup().join(_piece(step.tag, before[step.src_start : step.src_end]) for step in steps)
    new.text = Markup().join(_piece(step.tag, after[step.dest_start : step.dest_end]) for step in steps)


def _piece(tag: str, words: list[str]) -> Markup:
    return Markup("<mark>{}</mark>").format("".join(words)) if words and tag != "equal" else escape("".join(words))
