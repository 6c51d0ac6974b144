"""The difference between two versions of a file, as a unified diff."""

import difflib
from collections.abc import Iterator

from rapidfuzz.distance import Levenshtein

from mem_universe.note import text

_MAX_LINES = 20_000


class _Matcher(difflib.SequenceMatcher[str]):
    """difflib's own comparison can take minutes on repetitive text."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, [], [])
        before, after = text.as_numbers(old, new)
        blocks = Levenshtein.opcodes(before, after, score_hint=64).as_matching_blocks()
        self.matching_blocks = [difflib.Match(block.a, block.b, block.size) for block in blocks]


def _range(start: int, end: int) -> str:
    return f"{end}" if end - start == 1 else f"{start + (end > start)},{end - start}"


def _rows(old: list[str], new: list[str]) -> Iterator[str]:
    for hunk in _Matcher(old, new).get_grouped_opcodes(2):
        yield f"@@ -{_range(hunk[0][1], hunk[-1][2])} +{_range(hunk[0][3], hunk[-1][4])} @@"
        for tag, start, end, new_start, new_end in hunk:
            yield from ((" " if tag == "equal" else "-") + line for line in old[start:end])
            if tag != "equal":
                yield from ("+" + line for line in new[new_start:new_end])


def unified_diff(old: bytes, new: bytes, room: int) -> str:
    before, after = text.decode(old), text.decode(new)
    if before is None or after is None:
        return f"(a binary file: {len(old):,} bytes before, {len(new):,} after)"
    sides = [text.lines(side.text) for side in (before, after)]
    # Only so much is compared, counting from the first difference.
    same = next((at for at, (one, other) in enumerate(zip(*sides, strict=False)) if one != other), min(map(len, sides)))
    whole = "".join(row.removesuffix("\n") + "\n" for row in _rows(*(side[: same + _MAX_LINES] for side in sides)))
    cut = text.clip(whole, room)
    if cut == whole:
        return whole
    return cut[: cut.rfind("\n") + 1 or None] + "… (cut: read with `at` gives the whole version)\n"
