"""The search page, without a browser."""

import random

import pytest

from tests.console.support import texts


def write_all(daemon, notes):
    operations = [{"op": "write", "path": path, "content": text} for path, text in notes.items()]
    for start in range(0, len(operations), 50):
        daemon.batch(operations=operations[start : start + 50])


@pytest.fixture(scope="module")
def orchard(daemon):
    """Notes whose passages rank them otherwise than their whole texts do, which is what picks the candidates."""
    choose = random.Random(1)

    def passage():
        return " ".join(choose.choices(["plum", "pear", "soil", "rain", "bark", "root"], [1, 1, 9, 9, 9, 9], k=60))

    def note():
        return "plum\n\n" + "\n\n".join(f"## Part\n{passage()}" for _ in range(choose.randint(1, 6)))

    notes = {f"shared/orchard/{number}.md": note() for number in range(130)}
    write_all(daemon, notes | {"shared/elsewhere.md": "plum pear"})
    return set(notes)


@pytest.mark.parametrize("query", [{"q": "plum pear"}, {"q": "plum", "exact": 1}, {}])
def test_the_pages_hold_every_result_once_with_its_date(reader, orchard, query):
    pages = [reader.get("search", prefix="shared/orchard", **query)]
    while following := pages[-1].select_one("a[rel=next]"):
        pages.append(reader.get(following["href"]))
    found = [link["href"].removeprefix("/ui/note/") for page in pages for link in page.select(".results h2 a")]
    assert sorted(found) == sorted(orchard)
    assert sum(len(page.select(".results time")) for page in pages) == 130
    assert texts(pages[0], "[role=status], .pager span") == ["At least 50 results", "Page 1"]
    assert texts(pages[-1], "[role=status], .pager span") == ["130 results", "Page 7 of 7"]


def test_a_page_past_the_end_is_the_last_one(reader, orchard):
    assert texts(reader.get("search", q="plum", page=9999), ".pager span") == ["Page 7 of 7"]


LONG_CODE = "```python\n" + "".join(f"step_{number} = prepare({number})\n" for number in range(80))


@pytest.mark.parametrize(
    ("word", "typed", "shown"),
    [
        ("byte", "A byte has 2**8 values, and a word 2**16.", None),
        ("globs", "The globs src/**/a and lib/**/b skip __init__.py and x**2 + y**2.", None),
        ("spread", "Pass `**spread` or `a[[0]]` to it.", "Pass **spread or a[[0]] to it."),
        ("loud", "## Be **loud**\n- see [[Horn|the horn]]\n- [x] ==now==", "Be loud see the horn ☑ now"),
        ("struck", "It is ~~struck~~ gone.", None),
        ("fenced", LONG_CODE + "# fenced **a** `b`\n> out\n```\n**Done**", "# fenced **a** `b` > out Done"),
        ("wombat", "See [the docs](https://example.com/wombat).", None),
    ],
)
def test_a_snippet_loses_only_markdowns_marks_and_the_tools_loses_nothing(daemon, reader, word, typed, shown):
    daemon.save(f"shared/snippets/{len(typed)}", typed)
    page = reader.get("search", q=word, prefix="shared/snippets")
    assert texts(page, ".snippet") == [shown or typed]
    assert texts(page, ".snippet mark") == [word]
    [result] = daemon.search(query=word, prefix="shared/snippets")["results"]
    assert word in result["snippet"] and result["snippet"] in typed
