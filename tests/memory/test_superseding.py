import json

import pytest

from mem_universe import inbox
from mem_universe.access import Caller
from mem_universe.errors import Forbidden, Invalid, NotFound
from tests.support import mem

OLD, NEW = "shared/ops/hosting.md", "shared/ops/fly.md"
MARK = f"superseded_by: {NEW}"


def test_one_commit_writes_the_new_note_and_retires_the_old(agent):
    agent.save(OLD, "Production is hosted on Render.")
    before = agent.text(OLD)

    result = agent.save("ops/fly", "Production is hosted on Fly.", layer="shared", supersedes="ops/hosting")

    assert agent.git("show", "--format=", "--name-only", result["commit"]).split() == [NEW, OLD]
    assert agent.text(OLD).replace(f"{MARK}\n", "") == before != agent.text(OLD)
    assert (result["related"], "warning" in result) == ([], False)
    assert agent.search(query="Render")["results"][0]["outdated"] == f"superseded by {NEW}"
    again = agent.save(NEW, "Production is hosted on Fly.", supersedes=OLD)
    assert (again["changed"], again["commit"]) == (False, result["commit"])


@pytest.mark.parametrize(
    ("before", "after", "encoding"),
    [
        ("Render", f"---\n{MARK}\n---\nRender", "utf-8"),
        (
            "\ufeff---\r\nn: 01 # x\r\n---\r\nRender\r\n",
            f"\ufeff---\r\nn: 01 # x\r\n{MARK}\r\n---\r\nRender\r\n",
            "utf-8",
        ),
        ("---\nsuperseded_by: false\nn: 1\n---\n", f"---\n{MARK}\nn: 1\n---\n", "utf-8"),
        ("Grüße aus Köln\n", f"---\n{MARK}\n---\nGrüße aus Köln\n", "cp1252"),
        ("\ufeff部署\n", f"\ufeff---\n{MARK}\n---\n部署\n", "utf-16-le"),
    ],
)
def test_no_other_byte_of_the_old_note_changes(agent, before, after, encoding):
    agent.by_hand({OLD: before.encode(encoding)})
    agent.save(NEW, "Fly", supersedes=OLD)
    assert (agent.store / OLD).read_bytes() == after.encode(encoding)


@pytest.mark.parametrize("new", ["shared/Bo's #1 [draft].md", "personal/部署.md"])
def test_any_name_leads_to_the_successor(agent, new):
    agent.save(OLD, "Render")
    agent.save(new, "Fly", supersedes=OLD, layer=new.partition("/")[0])
    view = agent.view()
    assert view.successor(view.index.rows([OLD])[OLD]).path == new


def test_a_refusal_names_its_cause_and_stores_nothing(agent):
    agent.by_hand(
        {
            OLD: "Render",
            "shared/ops/middle.md": "---\nsuperseded_by: hosting\n---\n",
            "shared/broken.md": "---\na: [\n---\n",
            "shared/inline.md": "---\n{a: 1}\n---\n",
            "shared/data.json": "{}",
            "shared/binary.md": b"\x89PNG\0\1\2\3\xff",
            "shared/skills/s/SKILL.md": "---\nname: s\n---\n",
        }
    )
    head = agent.git("rev-parse", "HEAD")
    refusals = {
        "shared/ops/hostin": (NotFound, f"Did you mean {OLD}"),
        "shared/ops": (NotFound, "is a folder"),
        "shared/ops/fly": (Invalid, "cannot supersede itself"),
        OLD: (Invalid, "its own superseded_by leads there"),
        "shared/broken": (Invalid, "does not parse"),
        "shared/inline": (Invalid, "would have to be rewritten"),
        "shared/data.json": (Invalid, "only markdown"),
        "shared/binary": (Invalid, "cannot take superseded_by"),
        "shared/skills/s/SKILL.md": (Invalid, "a skill's files"),
        "mounts/team/a.md": (Forbidden, "read-only"),
    }
    for path, (error, cause) in refusals.items():
        with pytest.raises(error, match=cause):
            agent.save(NEW, "---\nsuperseded_by: '[[middle]]'\n---\nFly", supersedes=path)
    assert agent.git("rev-parse", "HEAD") == head


def test_a_scoped_token_supersedes_only_what_it_may_change(agent):
    agent.by_hand({"personal/a.md": "Mine.", OLD: "---\npinned: true\n---\nRender"})
    guest = agent.acting_as(Caller("guest", "write", ("shared/ops/",)))
    for path in ("personal/a.md", "personal/missing.md", OLD):
        with pytest.raises(Forbidden):
            guest.save(NEW, "Fly", supersedes=path)
    assert NEW not in agent.paths()


def test_the_author_is_told_of_a_lost_pin_and_of_a_rival_successor(agent):
    agent.by_hand({OLD: "---\npinned: true\nsuperseded_by: heroku\n---\nRender", "shared/ops/heroku.md": "Heroku"})
    warning = agent.save(NEW, "Fly", supersedes=OLD)["warning"]
    assert "superseded by shared/ops/heroku.md, which stays in use" in warning and f"{OLD} was pinned" in warning


def test_the_author_is_told_when_a_rule_gives_way_to_a_plain_note(agent):
    agent.by_hand({"shared/rules/tabs.md": "Indent with tabs.", "shared/rules/npm.md": "Install with npm."})
    assert "was a rule" in agent.save("shared/spaces", "Spaces.", supersedes="shared/rules/tabs")["warning"]
    assert "warning" not in agent.save("shared/rules/pnpm", "Use pnpm.", supersedes="shared/rules/npm")


def test_a_batch_supersedes_its_own_notes_and_refuses_a_cycle_among_them(agent):
    first = {"op": "write", "path": OLD, "content": "Render"}
    second = {"op": "write", "path": NEW, "content": "Fly", "supersedes": OLD}
    with pytest.raises(Invalid, match=r"operation 3 .* leads there"):
        agent.batch(operations=[first, second, first | {"mode": "append", "supersedes": NEW}])
    agent.batch(operations=[first, second])
    assert MARK in agent.text(OLD)


def test_a_proposal_retires_the_old_note_only_once_approved(agent):
    agent.save(OLD, "Render\n")
    id = agent.acting_as(Caller("guest", "propose", ("shared/",))).save(NEW, "Fly", supersedes=OLD)["proposed"]
    agent.save(OLD, "In Frankfurt.\n", mode="append")
    assert MARK not in agent.text(OLD)

    agent.change(lambda draft: inbox.approve(draft, inbox.review(draft.view, id)))

    assert MARK in agent.text(OLD) and "Frankfurt" in agent.text(OLD) and "Fly" in agent.text(NEW)


def test_the_command_mentions_a_related_note_and_supersedes_it(tmp_path):
    mem(tmp_path, "write", OLD, stdin="The nightly rollup starts at two, from the crontab.")
    changed = "Celery now starts the nightly rollup, once the vendor files have landed."
    assert f"On the same topic: {OLD}" in mem(tmp_path, "write", NEW, stdin=changed).stderr
    assert json.loads(mem(tmp_path, "write", NEW, "--supersedes", OLD, "--json", stdin=changed).stdout)["changed"]
    assert MARK in (tmp_path / "store" / OLD).read_text()
