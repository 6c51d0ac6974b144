"""Two homes and a plain clone on one remote. Each round of sync is run by hand, so that the order is known."""

import os
import subprocess

import pytest
from typer.testing import CliRunner

from mem_universe.access import Caller
from mem_universe.cli import app
from mem_universe.errors import Unavailable
from tests.support import git, mem, put

FIVE = "one\ntwo\nthree\nfour\nfive\n"


@pytest.fixture
def pair(open_home, remote):
    first = open_home("first", MEM_STORE_REMOTE=str(remote))
    first.save("shared/a", FIVE)
    first.memory.sync()
    return first, open_home("second", MEM_STORE_REMOTE=str(remote))


@pytest.fixture
def laptop(pair, remote, tmp_path):
    git(tmp_path, "clone", "--quiet", remote, "laptop")
    return tmp_path / "laptop"


def converge(*homes):
    for home in homes + homes:
        home.memory.sync()
    assert len({home.git("rev-parse", "HEAD") for home in homes}) == 1
    for home in homes:
        assert home.git("status", "--porcelain") == ""
        assert home.status()["sync"]["state"] == "synced"


def body(home, path, **arguments):
    return home.text(path, **arguments).rpartition("---\n")[2]


def conflicts(home):
    return home.status()["sync"]["conflicts"]


def push(clone, files, *options):
    put(clone, files)
    git(clone, "add", "--all")
    git(clone, "commit", "-m", "By hand")
    git(clone, "push", "--quiet", *options)


def test_edits_to_different_lines_merge(pair):
    first, second = pair
    first.edit(path="shared/a", old="two", new="2")
    second.edit(path="shared/a", old="three", new="3")
    converge(*pair)
    assert (body(first, "shared/a"), conflicts(first)) == ("one\n2\n3\nfour\nfive\n", [])
    assert first.text("shared/a").count("updated:") == 1


def test_both_appends_and_both_texts_of_a_new_note_are_kept(pair):
    for home, word in zip(pair, ("early", "late"), strict=True):
        home.save("shared/a", word, mode="append")
        home.save("shared/new", f"# Plan\n{word} idea\n")
    converge(*pair)
    assert body(pair[0], "shared/a") == FIVE + "early\nlate"
    assert [line for line in body(pair[0], "shared/new").splitlines() if "idea" in line] == ["early idea", "late idea"]
    assert sorted(pair[0].found("late")) == ["shared/a.md", "shared/new.md"]


@pytest.mark.parametrize("editor", [0, 1])
def test_an_edit_beats_a_delete(pair, editor):
    pair[editor].edit(path="shared/a", old="two", new="2")
    pair[1 - editor].delete(path="shared/a")
    converge(*pair)
    assert body(pair[0], "shared/a") == FIVE.replace("two", "2")


@pytest.mark.parametrize("mover", [0, 1])
def test_an_edit_follows_a_note_that_the_other_side_moved(pair, mover):
    pair[mover].move(path="shared/a", to="shared/f/b")
    pair[1 - mover].edit(path="shared/a", old="two", new="2")
    converge(*pair)
    assert (pair[0].paths(), body(pair[0], "shared/f/b")) == (["shared/f/b.md"], FIVE.replace("two", "2"))


@pytest.mark.parametrize("later", [0, 1])
def test_on_an_overlap_the_later_write_wins_and_the_other_is_named(pair, remote, later):
    lost = pair[1 - later].edit(path="shared/a", old="two", new="early")["commit"]
    pair[later].edit(path="shared/a", old="two", new="late")
    converge(*pair)
    for home in pair:
        assert body(home, "shared/a") == FIVE.replace("two", "late")
        assert conflicts(home) == [{"path": "shared/a.md", "commit": lost}]
        assert "early" in home.text("shared/a", at=lost)
    (shown,) = [row for row in pair[0].history(diff=True)["changes"] if row["action"] == "conflict"]
    assert (shown["losing_commit"], "-early\n+late" in shown["diff"]) == (lost, True)
    assert f"shared/a.md --at {lost}" in mem(pair[0].home, "status", MEM_STORE_REMOTE=remote).stdout
    pair[0].edit(path="shared/a", old="late", new="both")
    assert conflicts(pair[0]) == []


def test_a_skill_is_never_a_mix_of_two_versions(pair):
    def put_skill(home, **files):
        home.put_skill(name="s", files=[{"path": f"{name}.md", "content": text} for name, text in files.items()])

    put_skill(pair[0], SKILL="0", a="0", b="0")
    converge(*pair)
    put_skill(pair[0], SKILL="0", a="1", b="0", c="1")
    put_skill(pair[1], SKILL="0", a="0", b="2")
    converge(*pair)
    assert [file["content"] for file in pair[0].get_skill(name="s")["files"]] == ["0", "0", "2"]
    shown = {lost["path"]: pair[0].text(lost["path"], at=lost["commit"]) for lost in conflicts(pair[0])}
    assert shown == {"shared/skills/s/a.md": "1", "shared/skills/s/c.md": "1"}
    put_skill(pair[0], SKILL="0", a="0", b="3")
    assert conflicts(pair[0]) == []


def test_names_that_cannot_stand_together_lose_nothing(pair):
    pair[0].by_hand({"shared/Trips.md": "Kyoto\n", "shared/x": "a file"})
    pair[1].by_hand({"shared/trips.md": "Oslo\n", "shared/x/y.md": "in a folder"})
    converge(*pair)
    assert {path: pair[1].text(path) for path in pair[1].paths() if path != "shared/a.md"} == {
        "shared/Trips.md": "Kyoto\nOslo\n",
        "shared/x (2)": "a file",
        "shared/x/y.md": "in a folder",
    }


def test_a_store_begun_offline_can_be_given_a_remote(pair, open_home, remote):
    offline = open_home("third")
    offline.save("shared/b", "begun offline")
    offline.memory.close()
    converge(open_home("third", MEM_STORE_REMOTE=str(remote)), *pair)
    assert pair[0].paths() == ["shared/a.md", "shared/b.md"]


@pytest.mark.parametrize("empty", [True, False])
def test_the_remotes_own_branch_is_used(open_home, remote, tmp_path, empty):
    git(remote, "symbolic-ref", "HEAD", "refs/heads/trunk")
    if not empty:
        git(tmp_path, "clone", remote, "laptop")
        push(tmp_path / "laptop", {"shared/x.md": "x"})
    home = open_home(MEM_STORE_REMOTE=str(remote))
    home.save("shared/a", "text")
    converge(home)
    assert git(remote, "branch", "--format=%(refname:short)") == "trunk"


def test_a_rewritten_remote_pauses_pushing_until_it_is_adopted(pair, laptop, remote):
    first = pair[0]
    first.save("shared/leak", "the purged words\n")
    first.save("shared/a", "more purged words\n", mode="append")
    first.memory.sync()
    push(laptop, {"shared/x.md": "after the purge"}, "--force")
    first.save("shared/new", "not pushed yet")
    first.save("shared/leak", "a later line\n", mode="append")
    first.edit(path="shared/a", old="one", new="1")
    with pytest.raises(Unavailable, match="--adopt-remote"):
        first.memory.sync()
    assert "rewritten" in first.save("shared/newer", "text")["sync"]["error"]
    old = first.git("rev-parse", "HEAD")

    said = mem(first.home, "sync", "--adopt-remote", MEM_STORE_REMOTE=remote).stdout
    assert old in first.git("for-each-ref", "refs/mem/before-adopt")
    assert "refs/mem/before-adopt" in said
    assert "purged words" not in git(remote, "log", "--patch", "main")
    assert (body(first, "shared/a"), body(first, "shared/leak")) == (FIVE.replace("one", "1"), "a later line\n")
    assert (first.found("purged", exact=True), first.found("yet", exact=True)) == ([], ["shared/new.md"])
    converge(*pair)


def test_what_is_unsafe_in_a_fetched_tree_stays_in_git_and_sync_goes_on(pair, laptop, tmp_path):
    def plumbing(*arguments, given):
        return subprocess.check_output(["git", "-C", laptop, *arguments], input=given.encode()).decode().strip()

    def tree(*rows):
        return plumbing("mktree", "--missing", given="".join(f"{row}\n" for row in rows))

    (tmp_path / "outside").mkdir()
    blob, target = (plumbing("hash-object", "-w", "--stdin", given=text) for text in ("x", str(tmp_path / "outside")))
    inner = tree(f"100644 blob {blob}\tescaped.md")
    shared = tree(
        f"120000 blob {target}\tlink",
        f"160000 commit {'1' * 40}\tmodule",
        *(f"040000 tree {inner}\t{name}" for name in ("..", ".git", ".GIT")),
        f"100644 blob {blob}\tfine.md",
    )
    root = tree(f"040000 tree {shared}\tshared", f"040000 tree {inner}\t..", f"040000 tree {inner}\t.git")
    git(laptop, "push", "origin", git(laptop, "commit-tree", root, "-p", "HEAD", "-m", "Obstacle") + ":main")

    pair[0].save("shared/b", "text")
    for home in pair + pair:
        home.memory.sync()
        home.by_hand({})
        assert not any(os.path.islink(file) or file.name == "escaped.md" for file in home.home.rglob("*"))
    pair[0].save("shared/c", "text")
    pair[0].memory.sync()
    assert pair[0].status()["sync"]["state"] == "synced"
    assert pair[0].paths() == ["shared/b.md", "shared/c.md", "shared/fine.md"]
    assert list((tmp_path / "outside").iterdir()) == []


def test_a_pull_over_an_edit_by_hand_keeps_both(pair, laptop):
    put(pair[0].store, {"shared/a.md": pair[0].text("shared/a").replace("one", "by hand")})
    push(laptop, {"shared/a.md": pair[0].text("shared/a").replace("five", "from the laptop")})
    converge(*pair)
    assert body(pair[1], "shared/a") == "by hand\ntwo\nthree\nfour\nfrom the laptop\n"


def test_mem_sync_says_what_moved_and_a_command_pushes_its_change(pair, laptop, remote):
    push(laptop, {"shared/x.md": "from the laptop"})
    pair[0].save("shared/y", "text")
    said = mem(pair[0].home, "sync", MEM_STORE_REMOTE=remote).stdout
    assert said.splitlines() == ["Pulled 1 commit and pushed 2 commits.", "  in   shared/x.md", "  out  shared/y.md"]
    # In this process, where the one push that a command tries cannot run out of time.
    settings = {"MEM_HOME": str(pair[0].home), "MEM_STORE_REMOTE": str(remote)}
    assert "(synced)" in CliRunner().invoke(app, ["write", "shared/z"], input="text", env=settings).stdout
    assert git(remote, "log", "-1", "--format=%s") == "write shared/z.md"


@pytest.mark.parametrize("order", [1, -1])
def test_a_change_of_case_alone_survives_a_merge(pair, order):
    first, second = pair
    first.save("shared/Garden/b", "Beans.")
    converge(first, second)
    first.move(path="shared/Garden", to="shared/garden")
    first.move(path="shared/a", to="shared/A")
    second.save("shared/other", "Other.")
    converge(*pair[::order])
    assert second.paths() == ["shared/A.md", "shared/garden/b.md", "shared/other.md"]


def test_an_append_outlives_a_conflict_on_the_last_line(pair):
    first, second = pair
    first.edit(path="shared/a", old="five\n", new="5\nsix\n")
    second.edit(path="shared/a", old="five", new="V")
    converge(first, second)
    assert body(first, "shared/a").endswith("four\nV\nsix\n")


def test_an_edit_that_brings_a_note_back_from_personal_is_reported(pair):
    first, second = pair
    first.move(path="shared/a", to="personal/a")
    second.save("shared/a", "six", mode="append")
    converge(first, second)
    assert [conflict["path"] for conflict in conflicts(first)] == ["shared/a.md"]


def test_an_unpushed_move_does_not_bring_back_what_was_purged(pair, remote):
    first, _ = pair
    clean = first.git("rev-parse", "HEAD")
    first.save("shared/leak", "PURGED\n")
    first.memory.sync()
    first.move(path="shared/leak", to="shared/renamed")
    git(remote, "update-ref", "refs/heads/main", clean)
    first.memory.sync(adopt=True)
    assert "PURGED" not in git(remote, "log", "--patch")


def test_a_merge_shows_a_scoped_token_nothing_from_a_notes_former_place(pair):
    first, second = pair
    first.edit(path="shared/a", old="one", new="salary\n" + "plain line\n" * 30)
    converge(first, second)
    second.edit(path="shared/a", old="salary\n", new="")
    second.move(path="shared/a", to="shared/projects/open/a")
    first.save("shared/a", "six", mode="append")
    converge(second, first)
    seen = str(first.acting_as(Caller("guest", "read", ("shared/projects/open/",))).history(diff=True))
    assert "six" in seen and "salary" not in seen
