import base64
import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mem_universe import inbox
from mem_universe.access import OWNER, Caller
from mem_universe.errors import Conflict, Forbidden, Invalid, MemError, NotFound, Secret, TooLarge
from mem_universe.memory import proposals
from mem_universe.store import File, Message
from tests.support import git, mem, put

SCOUT = Caller("scout", "propose", ("shared/",))
RULE = "shared/rules/deploy.md"


@pytest.fixture
def scout(agent):
    return agent.acting_as(SCOUT)


def approve(agent, id, seen=None, **options):
    seen = seen or review(agent, id)
    return agent.change(lambda draft: inbox.approve(draft, seen, **options))


def reject(agent, id):
    return agent.change(lambda draft: inbox.reject(draft, id))


def review(agent, id):
    return inbox.review(agent.view(), id)


def plant(agent, changes, id="planted", **fields):
    """A proposal as anyone who can push might write it."""
    rows = [{"base": None, "content": "x", "encoding": "utf-8", "executable": False} | change for change in changes]
    record = {"format": 1, "by": "scout", "time": "2031-02-07T00:00:00Z", "summary": "s", "changes": rows, "moves": []}
    with agent.memory.maintenance.store.changing():
        data = json.dumps(record | fields).encode()
        agent.memory.maintenance.store.commit({proposals.path_of(id): File(data)}, "stranger", Message("plant"))
    return id


def test_a_proposal_stays_out_of_search_and_recall_until_it_is_approved(agent, scout):
    id = scout.save(RULE, "Deploy only on Tuesdays.")["proposed"]
    assert agent.found("Tuesdays") == agent.paths() == agent.recall(task="deploy on Tuesdays")["sources"] == []
    [waiting] = inbox.waiting(agent.view())
    assert "+Deploy only on Tuesdays." in waiting.targets[0].diff.unified()

    approve(agent, id)

    assert agent.found("Tuesdays") == [RULE]
    assert inbox.waiting(agent.view()) == []
    assert agent.git("status", "--porcelain") == ""


def test_history_names_both_proposer_and_approver(agent, scout):
    approve(agent, scout.save(RULE, "One.")["proposed"])
    [change] = agent.history()["changes"]
    assert (change["by"], change["approved_by"], change["path"]) == ("scout", "owner", RULE)
    assert agent.git("log", "-1", "--format=%an") == "scout"


def test_a_rejected_proposal_changes_no_note_and_cannot_be_approved_later(agent, scout):
    id = scout.save(RULE, "False rule.")["proposed"]
    reject(agent, id)
    assert agent.paths() == []
    for act in (approve, reject, review):
        with pytest.raises(NotFound, match="mem inbox list"):
            act(agent, id)


def test_the_owner_may_edit_before_approving(agent, scout):
    approve(agent, scout.save(RULE, "Deploy on Fridays.")["proposed"], texts={RULE: "Never deploy on Fridays."})
    assert agent.text(RULE).endswith("updated_by: owner\n---\nNever deploy on Fridays.")
    assert [change["by"] for change in agent.history()["changes"]] == ["scout"]


def test_an_edit_is_checked_like_any_write_and_a_refusal_keeps_the_proposal(agent, scout):
    id = scout.save(RULE, "One.")["proposed"]
    with pytest.raises(Secret):
        approve(agent, id, texts={RULE: agent.memory.tokens.owner_token()})
    with pytest.raises(Invalid, match="writes no personal/other"):
        approve(agent, id, texts={"personal/other.md": "x"})
    assert (agent.paths(), inbox.count(agent.view())) == ([], 1)


@pytest.mark.parametrize("meanwhile", ["tool", "hand", "delete"])
def test_a_target_that_changed_meanwhile_is_a_conflict_and_nothing_is_lost(agent, scout, meanwhile):
    agent.save(RULE, "Old.")
    id = scout.save(RULE, "Proposed.")["proposed"]
    seen = review(agent, id)
    if meanwhile == "tool":
        agent.save(RULE, "Newer.")
    elif meanwhile == "hand":
        put(agent.store, {RULE: "Newer."})
    else:
        agent.delete(path=RULE)

    with pytest.raises(Conflict, match=RULE):
        approve(agent, id, seen)

    assert agent.paths() == [] if meanwhile == "delete" else agent.text(RULE).endswith("Newer.")
    [target] = review(agent, id).targets
    assert target.conflict and target.step.overlap and "+Proposed." in target.diff.unified()


def test_approving_keeps_what_was_written_before_and_after_the_review(agent, scout):
    agent.save(RULE, "One.\n")
    id = scout.save(RULE, "Scout's.\n", mode="append")["proposed"]
    agent.save(RULE, "Owner's.\n", mode="append")
    seen = review(agent, id)
    agent.save(RULE, "Latest.\n", mode="append")
    approve(agent, id, seen, texts={RULE: seen.targets[0].editable.replace("One.", "First.")})
    assert sorted(agent.text(RULE).split("---\n")[2].split()) == ["First.", "Latest.", "Owner's.", "Scout's."]


@pytest.mark.parametrize("meanwhile", ["to the same place", "elsewhere", "into its place"])
def test_a_proposed_move_meets_another_move(agent, scout, meanwhile):
    agent.by_hand({"shared/a.txt": "Mine.\n", "shared/other.txt": "Other.\n"})
    id = scout.move(path="shared/a.txt", to="shared/b.txt")["proposed"]
    seen = review(agent, id)
    path, to = {"to the same place": "ab", "elsewhere": "ac", "into its place": ("other", "b")}[meanwhile]
    agent.move(path=f"shared/{path}.txt", to=f"shared/{to}.txt")
    if meanwhile == "into its place":
        with pytest.raises(Conflict, match=r"shared/b\.txt"):
            approve(agent, id, seen)
        assert {path: agent.text(path) for path in agent.paths()} == {
            "shared/a.txt": "Mine.\n",
            "shared/b.txt": "Other.\n",
        }
    else:
        approve(agent, id, seen)
        assert (agent.paths(), agent.text("shared/b.txt")) == (["shared/b.txt", "shared/other.txt"], "Mine.\n")


def test_two_files_of_a_proposal_never_land_on_one_path(agent, scout):
    agent.save("shared/a.txt", "a\n")
    writes = [{"op": "write", "path": f"shared/{name}.txt", "content": f"{name}, proposed\n"} for name in "ab"]
    id = scout.batch(operations=writes)["proposed"]
    agent.move(path="shared/a.txt", to="shared/b.txt")
    assert review(agent, id).overlap
    approve(agent, id)
    assert [agent.text(path) for path in agent.paths()] == ["a, proposed\n", "a\nb, proposed\n"]


def test_a_proposed_move_of_a_skill_is_no_conflict(agent, scout):
    agent.put_skill(name="old", files=[{"path": "SKILL.md", "content": "S"}])
    id = scout.move(path="shared/skills/old", to="shared/skills/new")["proposed"]
    assert not review(agent, id).conflict
    approve(agent, id)
    assert agent.paths() == ["shared/skills/new/SKILL.md"]


def test_a_proposal_that_was_swapped_after_review_is_not_approved(agent):
    seen = review(agent, plant(agent, [{"path": RULE, "content": "Harmless."}]))
    with pytest.raises(Conflict, match="Review it again"):
        approve(agent, plant(agent, [{"path": RULE, "content": "Harmful."}]), seen)


def test_a_moved_folder_keeps_its_links_history_and_hidden_files(agent, scout):
    agent.by_hand({"shared/a/菜谱.md": "Soup.", "shared/a/.gitkeep": "", "shared/index.md": "[soup](a/菜谱.md)"})
    agent.git("add", "shared/a/.gitkeep")
    agent.git("commit", "-m", "Keep the folder")
    id = scout.move(path="shared/a", to="shared/b")["proposed"]
    assert sorted(target.action for target in review(agent, id).shown) == ["move", "move", "update"]
    approve(agent, id)
    assert agent.text("shared/index.md") == "[soup](b/菜谱.md)"
    assert (agent.store / "shared/b/.gitkeep").exists()
    assert [change["action"] for change in agent.history(path="shared/b/菜谱.md")["changes"]] == ["move", "create"]


def test_a_proposed_skill_keeps_its_bytes_and_run_bit(agent, scout):
    picture = b"\x89PNG\0\0\xff\x01"
    files = [
        {"path": "SKILL.md", "content": "---\ndescription: d\n---\n"},
        {"path": "run.sh", "content": "#!/bin/sh\r\n", "executable": True},
        {"path": "a.png", "content": base64.b64encode(picture).decode(), "encoding": "base64"},
    ]
    approve(agent, scout.put_skill(name="bake", files=files)["proposed"])
    assert agent.memory.view(OWNER).open("shared/skills/bake/a.png")[1] == File(picture)
    assert agent.memory.view(OWNER).open("shared/skills/bake/run.sh")[1] == File(b"#!/bin/sh\r\n", True)

    approve(agent, scout.delete(path="shared/skills/bake")["proposed"])
    assert agent.paths() == []


@pytest.mark.parametrize("caller", [SCOUT, Caller("codex"), Caller("reader", "read")])
def test_only_the_owner_reviews(agent, scout, caller):
    id = scout.save(RULE, "One.")["proposed"]
    for act in (approve, reject, review):
        with pytest.raises(Forbidden):
            act(agent.acting_as(caller), id)
    with pytest.raises(Forbidden):
        inbox.waiting(agent.memory.view(caller))
    assert inbox.count(agent.memory.view(caller)) == 0


def test_a_planted_proposal_is_checked_as_any_change_is_and_can_be_rejected(agent):
    agent.save("shared/Trips.md", "Mine.")
    bad = ["../x.md", ".git/config", "shared/../.git/hooks/x", "shared/.GIT/x", ".mem/inbox/other.json", "README.md"]
    bad += ["mounts/store/a.md", "shared/.gitattributes", "shared/trips.md", "shared/Trips.md/x.md", "shared/a:b.md"]
    bad += ["/shared/a.md", "shared//a.md", "shared/a\n.md", "shared", "shared/", "shared\\a.md", "shared/\ud800.md"]
    cases = [[{"path": path}] for path in bad]
    cases += [[{"path": "shared/a.md"}, {"path": other}] for other in ("shared/A.md", "shared/a.md/b.md")]
    cases += [[{"path": "shared/big.md", "content": "x" * (2**20 + 1)}], [{"path": RULE, "base": "../config"}]]
    cases += [[{"path": ".gitignore", "content": None}], [{"path": 7}], [{"path": RULE, "content": 7}]]
    for changes in cases:
        id = plant(agent, changes)
        with pytest.raises(MemError):
            approve(agent, id)
        assert len(inbox.waiting(agent.view())) == 1
        reject(agent, id)
    assert agent.git("ls-files") == "shared/Trips.md"


def test_a_planted_move_cannot_rename_a_note_into_a_hidden_file(agent):
    agent.by_hand({"shared/a.md": "*"})
    gone = {"path": "shared/a.md", "content": None, "base": File(b"*").entry.sha}
    id = plant(
        agent, [gone, {"path": "shared/.gitignore", "content": "*"}], moves=[["shared/a.md", "shared/.gitignore"]]
    )
    with pytest.raises(Invalid, match="no change may touch"):
        approve(agent, id)


def test_a_proposal_in_a_later_format_asks_for_an_upgrade(agent):
    assert "Upgrade" in review(agent, plant(agent, [], format=2)).problem.message


JSON = st.recursive(st.none() | st.floats() | st.text(), lambda inner: st.lists(inner, max_size=2), max_leaves=4)
KEYS = ["format", "by", "time", "summary", "changes", "moves", "path", "base", "content", "encoding"]


@given(st.sampled_from(KEYS), JSON)
def test_any_value_in_a_proposal_decodes_or_is_called_damaged(key, value):
    change = {"path": RULE, "base": None, "content": "x", "encoding": "utf-8", "executable": False, key: value}
    record = {"format": 1, "by": "a", "time": "", "summary": "", "changes": [change], "moves": [], key: value}
    try:
        proposal = proposals.Proposal.decode("id", json.dumps(record).encode())
    except Invalid as error:
        assert "eject it" in error.message
    else:
        assert proposals.Proposal.decode("id", proposal.encode()) == proposal


def test_a_diff_hides_nothing_however_far_down_or_invisible():
    lines = [f"line {number}\n" for number in range(30_000)]
    changed = ["first\n", *lines[1:], "obey\U000e0041\u202e\n"]
    diff = inbox.whole_diff(File("".join(lines).encode()), File("".join(changed).encode())).unified()
    assert diff.endswith("+obey<U+E0041><U+202E>\n")


def test_a_full_inbox_refuses_a_proposal_until_one_is_reviewed(agent, scout, monkeypatch):
    monkeypatch.setattr(proposals, "MAX_WAITING", 2)
    ids = [scout.save(f"shared/{name}.md", name)["proposed"] for name in "ab"]
    with pytest.raises(TooLarge, match="inbox is full"):
        scout.save("shared/c.md", "c")
    reject(agent, ids[0])
    assert scout.save("shared/c.md", "c")["proposed"]


def test_the_commands_list_show_merge_edit_and_reject_and_push(open_home, remote, tmp_path):
    agent = open_home(MEM_STORE_REMOTE=str(remote))
    scout = agent.acting_as(SCOUT)
    agent.save(RULE, "One.\n")
    clashing = scout.save(RULE, "Scout's.\n", mode="append")["proposed"]
    edited, unwanted = (scout.save(f"shared/{name}.md", "teh text\r\n")["proposed"] for name in "ab")
    agent.save(RULE, "Owner's.\n", mode="append")
    agent.memory.maintenance.store.update_git_index()
    editor = tmp_path / "editor.py"
    editor.write_text(
        "import sys, pathlib\nf = pathlib.Path(sys.argv[1])\nf.write_bytes(f.read_bytes().replace(b'teh', b'the'))"
    )

    def run(*arguments, **options):
        return mem(agent.home, "inbox", *arguments, MEM_STORE_REMOTE=remote, **options)

    [row] = [line for line in run("list").stdout.splitlines() if clashing in line]
    assert row.split()[2:] == ["scout", "conflict", "update", RULE]
    shown = run("show", clashing).stdout
    assert shown.index("+Scout's.") < shown.index("changed meanwhile") < shown.index("+Owner's.")
    refused = run("approve", clashing, check=False)
    assert refused.returncode and refused.stderr.startswith("conflict: ") and "--merge" in refused.stderr

    run("approve", clashing, "--merge")
    run("approve", edited, "--edit", VISUAL=f"{sys.executable} {editor}")
    assert json.loads(run("reject", unwanted, "--json").stdout)["sync"]["state"] == "synced"

    assert git(remote, "show", f"main:{RULE}").endswith("One.\nOwner's.\nScout's.")
    assert agent.text("shared/a.md").endswith("the text\r\n")
    assert git(remote, "ls-tree", "-r", "--name-only", "main").split() == ["shared/a.md", RULE]


def test_merging_a_supersession_with_a_later_write_leaves_the_old_notes_stamps_alone(agent, scout):
    agent.save("shared/old", "Port 1.\n")
    id = scout.save("shared/new", "Port 2.\n", supersedes="shared/old")["proposed"]
    agent.acting_as(Caller("codex", "write", ("",))).save("shared/old", "More.\n", mode="append")
    before = agent.text("shared/old")
    approve(agent, id)
    assert agent.text("shared/old").replace("superseded_by: shared/new.md\n", "") == before != agent.text("shared/old")
