import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from mem_universe.note import frontmatter, stamps

LINES = [
    "zip: 01234",
    "country: NO",
    "opens: 18:45",
    "# a comment",
    "",
    "quoted: 'it''s'   # why",
    "tags: [1.10, true]",
    "list:\n  - a\n  - 猫",
    "block: |\n  updated: no\n  --- x",
    "folded: >-\n  one\n\n  two",
    "nested:\n  updated: inner",
    "empty:",
    "anchor: &a 1\nalias: *a",
    "emoji: 🍜",
]
bodies = st.lists(st.sampled_from(["text", "\n", "---\n", "updated: 1\n", "猫", "\u2028", " ", "\t"])).map("".join)


@st.composite
def typed_notes(draw):
    lines = draw(st.lists(st.sampled_from(LINES), unique=True, min_size=1))
    text = "---\n" + "".join(line + "\n" for line in lines) + "---\n" + draw(bodies)
    return draw(st.sampled_from(["", "\ufeff"])) + text.replace("\n", draw(st.sampled_from(["\n", "\r\n"])))


@given(typed_notes())
def test_stamping_changes_no_other_byte(text):
    newline = "\r\n" if "\r\n" in text else "\n"
    first = stamps.stamp(text, "", "codex", 0)
    added = f"created: 1970-01-01T00:00:00Z{newline}updated: 1970-01-01T00:00:00Z{newline}updated_by: codex{newline}"
    assert first.replace(added, "", 1) == text
    assert first != text

    again = stamps.stamp(first, first, "cursor", 86400)
    assert again == first.replace("updated: 1970-01-01", "updated: 1970-01-02").replace("by: codex", "by: cursor")


@given(st.text() | st.text("-\n\r :a#[{'\"&*|\ufeff").map(lambda text: f"---\n{text}\n---\n"))
def test_any_text_is_stamped_whole_or_left_alone(text):
    stamped = stamps.stamp(text, "", "codex", 0)
    if stamped is not None:
        assert frontmatter.parse(stamped).text("updated_by") == "codex"
        assert stamped.endswith(text[frontmatter.parse(text).body :])


@given(st.text(st.characters(exclude_categories=["Cs"])))
def test_a_stamped_value_reads_back_as_the_same_text(value):
    if not re.fullmatch(r"\d{4}-.*Z", value):
        assert yaml.safe_load(f"key: {frontmatter.scalar(value)}") == {"key": value}


@pytest.mark.parametrize(
    ("block", "problem"),
    [
        ("a: " + "x" * 70_000, "over 64 KiB"),
        ("a: " + "[" * 40 + "]" * 40, "32 levels"),
        ("a: " + "[" * 30_000, "nest"),
        ("- a list", "key: value"),
        ("title: Bread: second try", "line 2"),
    ],
)
def test_frontmatter_past_a_limit_does_not_parse(block, problem):
    assert problem in frontmatter.parse(f"---\n{block}\n---\nbody").problem


def test_aliases_are_never_expanded():
    levels = "".join(f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]\n" for n in range(20))
    block = frontmatter.parse(f"---\nl0: &l0 lol\n{levels}---\n")
    assert block.fields["l20"].value == [""] * 9


def test_a_bom_inside_the_block_shifts_no_value():
    stamped = stamps.stamp("---\n\ufeffupdated: long ago\n---\n", "", "codex", 0)
    assert stamped.startswith("---\n\ufeffupdated: 1970-01-01T00:00:00Z\n")


def test_an_empty_key_keeps_the_comments_above_it():
    text = "---\n# why\na: 1\n'': 2\n---\n"
    assert "".join(frontmatter.entries(text).values()) == "# why\na: 1\n'': 2\n"


def test_a_key_on_the_line_of_a_stamp_is_not_taken_for_part_of_it():
    assert not stamps.same_but_for_stamps("---\na: 1\u2028updated: x\n---\n", "---\na: 2\u2028updated: x\n---\n")


@pytest.mark.parametrize("block", ["? a key with no value", "updated: >\u2028\ufeff # why"])
def test_a_block_that_would_not_read_back_is_not_stamped(block):
    assert stamps.stamp(f"---\n{block}\n---\n", "", "codex", 0) is None
