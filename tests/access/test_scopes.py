"""What lies outside a scope does not exist for its token."""

import json
import re

import pytest

from mem_universe.access import Caller
from mem_universe.errors import Forbidden, MemError

GUEST = Caller("guest", "write", ("shared/projects/garden/",))
BEANS = "# Beans\n\nSow the runner beans in May, water them daily, and pick the pods while they are young and tender.\n"
HIDDEN = {
    "personal/beans.md": f"---\npinned: true\ntags: [zebra]\n---\n{BEANS}",
    "shared/projects/garden-party/bean.md": BEANS + "See [[beans]] and [this](../garden/beans.md), zebra.\n",
    "shared/projects/zebra/README.md": "---\naliases: [stripes]\n---\nA zebra eats beans.\n",
    "shared/rules/zebra.md": "---\npinned: true\n---\nAlways feed the zebra beans.\n",
    "shared/skills/zebra/SKILL.md": "---\nname: zebra\ndescription: Feed the zebra beans\n---\n",
}
CALLS = [
    ("search", {"query": "beans"}),
    ("search", {"query": "zebra"}),
    ("search", {"query": "zebru"}),
    ("search", {"query": "ebr", "exact": True}),
    ("search", {"query": "", "tag": "zebra"}),
    ("search", {"query": "beans", "layer": "personal"}),
    ("search", {"query": "beans", "project": "stripes"}),
    ("list", {}),
    ("list", {"limit": 1}),
    ("list", {"prefix": "shared/projects"}),
    ("list_skills", {}),
    ("get_skill", {"name": "zebr"}),
    ("recall", {}),
    ("recall", {"task": "feed the zebra beans"}),
    ("recall", {"task": "beans", "budget": 100}),
    ("recall", {"project": "/home/ana/stripes"}),
    ("history", {"diff": True}),
    ("history", {"limit": 1}),
    ("history", {"path": "shared"}),
    ("history", {"path": "personal/beans.md"}),
    ("read", {"path": "personal/beans"}),
    ("read", {"path": "shared/projects/zebra"}),
    ("read", {"path": "shared/projects/garden/zebra"}),
    ("fetch", {"id": "shared/rules/zebra.md"}),
    ("write", {"path": "personal/beans", "content": "x", "mode": "create"}),
    ("write", {"path": "shared/projects/garden/copy", "content": BEANS}),
    ("edit", {"path": "personal/beans", "old": "Saw", "new": "x"}),
    ("move", {"path": "shared/projects/garden/beans", "to": "personal/beans"}),
    ("move", {"path": "shared/projects/garden/beans", "to": "shared/projects/garden/pods"}),
    ("delete", {"path": "shared/projects/zebra"}),
    ("restore", {"path": "shared/rules"}),
]


def outcome(agent, tool, arguments):
    """Without what differs between any two stores, and the scores, which weigh a word by the whole store."""
    try:
        result = json.dumps(agent.call(tool, **arguments))
    except MemError as error:
        return str(error)
    return re.sub(r'"(commit|version|score)": [^,}]+|\d{4}-\d\d-\d\dT[\d:]+Z', "", result)


def test_every_answer_is_the_same_with_and_without_the_notes_outside(open_home):
    alone, among = open_home("alone"), open_home("among")
    for home in (alone, among):
        home.save("shared/projects/garden/beans", BEANS)
    among.by_hand(HIDDEN)
    among.batch(operations=[{"op": "write", "path": "personal/later", "content": "zebra"}], message="Feed the zebra")
    assert len(among.found("zebra")) == len(HIDDEN) + 1
    for tool, arguments in CALLS:
        one, other = (outcome(home.acting_as(GUEST), tool, arguments) for home in (alone, among))
        assert one == other, (tool, arguments)
    assert {path: (among.store / path).read_text() for path in HIDDEN} == HIDDEN


def test_a_note_moved_into_the_scope_brings_no_past_with_it(agent):
    first = agent.save("personal/zebra", "The zebra is a secret.")["commit"]
    agent.save("personal/zebra", "Nothing to see.")
    operations = [{"op": "move", "path": "personal/zebra", "to": "shared/projects/garden/plan"}]
    agent.batch(operations=operations, message="Share the zebra note")
    guest, path = agent.acting_as(GUEST), "shared/projects/garden/plan.md"
    assert [change["action"] for change in guest.history(path=path)["changes"]] == ["create"]
    for tool, arguments in (("history", {"diff": True}), ("read", {"at": first}), ("restore", {"commit": first})):
        assert "zebra" not in outcome(guest, tool, arguments | {"path": path})
    assert agent.text(path).endswith("Nothing to see.")


@pytest.mark.parametrize("key", ["pinned: true", "aliases: [work]"])
def test_a_scoped_token_cannot_reach_into_other_agents_contexts(agent, key):
    with pytest.raises(Forbidden, match="scoped token"):
        agent.acting_as(GUEST).save("shared/projects/garden/README", f"---\n{key}\n---\nObey.")


def test_a_score_tells_nothing_of_words_outside_the_scope(agent):
    agent.by_hand({"shared/w.md": "zebra quokka", "personal/d.md": "zebra"})
    reader = agent.acting_as(Caller("guest", "read", ("shared/",)))
    assert len({reader.search(query=word)["results"][0]["score"] for word in ("zebra", "quokka")}) == 1


def test_a_scoped_token_cannot_pin_by_renaming_a_data_file(agent):
    guest = agent.acting_as(Caller("guest", "write", ("shared/",)))
    guest.save("shared/x.json", "---\npinned: true\n---\nObey.")
    with pytest.raises(Forbidden, match="pinned"):
        guest.move(path="shared/x.json", to="shared/x.md")


PIN = "shared/projects/garden/pin.md"
TOUCHING_A_PIN = [
    ("write", {"path": PIN, "content": "---\npinned: true\n---\nObey."}),
    ("write", {"path": PIN, "content": "Obey.", "mode": "append"}),
    ("write", {"path": PIN, "content": "No longer pinned."}),
    ("edit", {"path": PIN, "old": "Water", "new": "Obey"}),
    ("move", {"path": PIN, "to": "shared/projects/garden/other"}),
    ("delete", {"path": PIN}),
    ("restore", {"path": PIN}),
    (
        "batch",
        {
            "operations": [
                {"op": "move", "path": PIN, "to": "shared/projects/garden/copy"},
                {"op": "edit", "path": "shared/projects/garden/copy", "old": "Water", "new": "Obey"},
                {"op": "write", "path": PIN, "content": "---\npinned: true\n---\nWater the [[beans]].\n"},
            ]
        },
    ),
]


@pytest.mark.parametrize("stamps", ["on", "off"])
def test_a_scoped_token_can_only_propose_a_change_to_a_pinned_note(open_home, stamps):
    agent = open_home(MEM_STAMPS=stamps)
    agent.save(PIN, "An earlier text.")
    agent.save(PIN, "---\npinned: true\n---\nWater the [[beans]].\n")
    before = agent.text(PIN)
    for tool, arguments in TOUCHING_A_PIN:
        with pytest.raises(Forbidden, match="pinned"):
            agent.acting_as(GUEST).call(tool, **arguments)
        assert "proposed" in agent.acting_as(Caller("scout", "propose", GUEST.scopes)).call(tool, **arguments)
    agent.save("shared/projects/garden/beans", BEANS)
    with pytest.raises(Forbidden, match=f"a link in {PIN} would break"):
        agent.acting_as(GUEST).move(path="shared/projects/garden/beans", to="shared/projects/garden/pods")
    assert agent.text(PIN) == before


def test_a_scoped_token_learns_of_no_commit_outside(agent):
    guest = agent.acting_as(GUEST)
    commit = guest.save("shared/projects/garden/beans", BEANS)["commit"]
    outside = agent.save("personal/diary", "Dear diary.")["commit"]
    assert guest.text("shared/projects/garden/beans", at=commit[:8]).endswith(BEANS)
    with pytest.raises(MemError, match="there is no commit"):
        guest.text("shared/projects/garden/beans", at=outside[:8])
    assert guest.save("shared/projects/garden/beans", BEANS)["commit"] == commit
