import pytest

from mem_universe.access import Caller
from mem_universe.memory import Selection

OLD, NEW = "shared/ops/hosting.md", "shared/ops/fly io.md"


def superseded_by(value):
    return f"---\nsuperseded_by: {value}\n---\nWe host on Render."


def successor(agent, path):
    view = agent.view()
    note = next(note for note in view.index.latest(Selection(), 100) if note.path == path)
    found = view.successor(note)
    return found and found.path


def test_a_deprecated_or_stale_note_is_retired_like_an_expired_one(agent):
    fronts = {
        "deprecated": "status: Deprecated",
        "stale": "stale_after: 2020-01-01T00:00:00+02:00",
        "stale-first": "stale_after: 2020-01-01\nexpires: 2999-01-01",
        "fresh": "stale_after: 2999-01-01\nstatus: stable",
    }
    agent.by_hand(
        {f"shared/{name}.md": f"---\npinned: true\n{front}\n---\nKiln {name}" for name, front in fronts.items()}
    )
    results = agent.search(query="kiln")["results"]
    assert results[0]["path"] == "shared/fresh.md"
    assert {result["path"]: result.get("outdated") for result in results} == {
        "shared/fresh.md": None,
        "shared/deprecated.md": "deprecated",
        "shared/stale.md": "expired",
        "shared/stale-first.md": "expired",
    }
    assert agent.recall()["sources"] == ["shared/fresh.md"]


def test_a_successor_is_found_however_it_is_written(agent):
    spellings = [
        NEW,
        "/shared/ops/fly io",
        "../ops/fly io.md",
        "fly io",
        "Fly IO.md",
        "ops/fly io.md",
        "[[fly io]]",
        '"[[fly io#Regions|the new host]]"',
        '\n  - "[[fly io]]"\n  - other',
        "\n  - [[fly io]]",
        f"[{NEW}, other]",
        '"[Fly](../ops/fly%20io.md#regions)"',
        f"{NEW}  # since May",
        r"shared\ops\fly io.md",
    ]
    notes = {f"shared/old/{number}.md": superseded_by(value) for number, value in enumerate(spellings)}
    agent.by_hand(notes | {NEW: "We host on Fly."})
    assert {notes[path]: successor(agent, path) for path in notes} == dict.fromkeys(notes.values(), NEW)
    assert successor(agent, NEW) is None


@pytest.mark.parametrize("value", [NEW, "fly io"])
def test_a_chain_is_followed_to_its_end_through_moves(agent, value):
    agent.save(OLD, superseded_by(value))
    agent.save(NEW, superseded_by("shared/ops/metal.md"))
    agent.save("shared/ops/metal.md", "We host on our own machine.")
    agent.move(path=NEW, to="shared/ops/fly.md")
    agent.move(path="shared/ops/fly.md", to="shared/past/second.md")
    agent.move(path="shared/ops/metal.md", to="personal/rack.md")
    assert successor(agent, OLD) == "personal/rack.md"
    assert successor(agent.acting_as(Caller("guest", "read", ("shared/",))), OLD) is None


def test_a_chain_that_loops_breaks_or_ends_in_a_retired_note_has_no_successor(agent):
    targets = {"a": "b", "b": "c", "c": "b", "self": "self", "lost": "nowhere", "out": "../../../etc/x", "e": "ended"}
    notes = {f"shared/{name}.md": superseded_by(target) for name, target in targets.items()}
    agent.by_hand(notes | {"shared/ended.md": "---\nexpires: 2020-01-01\n---\nOver."})
    assert [successor(agent, path) for path in notes] == [None] * len(notes)
