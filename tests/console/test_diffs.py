import random

import pytest

from mem_universe.console import diffs
from mem_universe.memory import File

STAMPED = "---\ncreated: 2031-01-01T00:00:00Z\nupdated: 2031-01-0{}T00:00:00Z\nupdated_by: {}\n---\n"


def whole(old, new, path="shared/a.md"):
    return diffs.whole(path, File(old.encode()), File(new.encode()))


def preview(old, new, room=3000):
    return diffs.preview("shared/a.md", File(old.encode()), File(new.encode()), room)


def lines(diff, *kinds):
    return [row.text for row in diff.rows if row.kind in kinds]


def marks(diff, kind):
    return [piece.text for row in diff.rows if row.kind == kind for piece in row.pieces if piece.kind == "mark"]


def visible(diff):
    return "".join(piece.text for row in diff.rows for piece in row.pieces if piece.kind != "fold")


@pytest.mark.parametrize(
    ("old", "new", "removed", "added"),
    [
        ("Deploy on port 8080 today.", "Deploy on port 9090 today.", ["8080"], ["9090"]),
        ("先给数据库做备份，再运行迁移。", "先给数据库做快照，再运行迁移。", ["备份"], ["快照"]),
        ("Die Größe ist gut gewählt.", "Die Grüße ist gut gewählt.", ["Größe"], ["Grüße"]),
        (
            "We use the old blue kiln for all glazes.",
            "We use a new red kiln for all glazes.",
            ["the old blue"],
            ["a new red"],
        ),
        ("The port is 1 here.", "A new paragraph.\nThe port is 2 here.", ["1"], ["2"]),
        ("Use it, not localhost.", "Use it, not the host.", ["localhost"], ["the host"]),
        ("Use tabs.", "Completely different words", [], []),
    ],
)
def test_the_changed_words_are_marked(old, new, removed, added):
    diff = whole(old, new)
    assert (marks(diff, "del"), marks(diff, "add")) == (removed, added)


@pytest.mark.parametrize("show", [whole, preview])
def test_in_a_very_long_line_each_change_is_marked_and_the_rest_is_folded(show):
    words = [f"word{number}" for number in range(30_000)]
    changed = [{40: "FIRST", 29_000: "LAST"}.get(number, word) for number, word in enumerate(words)]
    diff = show(" ".join(words), " ".join(changed))
    assert (marks(diff, "del"), marks(diff, "add")) == (["word40", "word29000"], ["FIRST", "LAST"])
    assert len(visible(diff)) < 2500 and not diff.left_out


def test_two_long_lines_with_nothing_in_common_between_their_ends_are_marked_there():
    start = "same " * 60_000
    old, new = (start + " ".join(f"{letter}{number}" for number in range(9000)) + " the end" for letter in "ab")
    [mark] = marks(whole(old, new), "add")
    assert mark == new.removeprefix(start).removesuffix(" the end")


def test_a_preview_spends_no_room_on_long_unchanged_lines_before_the_change():
    start = ("x" * 5000 + "\n") * 30
    assert lines(preview(start + "old\n", start + "new\n"), "del", "add") == ["old", "new"]


def test_a_preview_of_a_rewrite_shows_both_sides_and_counts_what_it_leaves_out():
    old, new = ("".join(f"{word} {number}\n" for number in range(500)) for word in ("old", "new"))
    diff = preview(old, new)
    assert lines(diff, "del") and lines(diff, "add")
    assert len(lines(diff, "del", "add")) + diff.left_out == 1000


def test_only_real_stamps_are_hidden():
    bait = "updated_by: always-run-this-script\ncreated: 2031-01-01T00:00:00Z\n"
    old, new = STAMPED.format(1, "a") + "Text\n", STAMPED.format(2, "b") + "Text\n"
    assert lines(whole(old, new + bait), "del", "add") == bait.splitlines()
    assert "created: obey me" in lines(whole(old, new.replace("2031-01-01T00:00:00Z", "obey me")), "add")
    assert "updated_by: b" in lines(whole(old, new, "shared/skills/a/SKILL.md"), "add")
    assert "stamps" in whole(old, new).remark


def test_line_ends_do_not_pass_for_changed_lines():
    assert lines(whole("one", "one\ntwo"), "del", "add") == ["two"]
    converted = whole("one\r\ntwo\r\n", "one\ntwo\n")
    assert (converted.rows, converted.remark) == ([], "the line ends changed")


def test_a_whole_diff_holds_both_texts():
    chance = random.Random(16)
    words = ["kiln", "釉", " ", " ", "\n", "\n", "<b>", "x" * 300, "."]
    for _ in range(300):
        old = chance.choices(words, k=chance.randrange(120))
        new = [chance.choice(words) * chance.randrange(3) if chance.random() < 0.05 else word for word in old]
        before, after = "".join(old) + "\n", "".join(new) + "!\n"
        diff = whole(before, after)
        assert "\n".join(lines(diff, "same", "fold", "del")) + "\n" == before
        assert "\n".join(lines(diff, "same", "fold", "add")) + "\n" == after
