import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from mem_universe.access import Caller
from mem_universe.errors import Conflict, Forbidden, Invalid, InvalidPath, NotFound, TooLarge

SHARED_ONLY = Caller("guest", "write", ("shared/",))


@pytest.fixture
def agent(open_home):
    return open_home(MEM_STAMPS="off")


@pytest.mark.parametrize("new", ["$$x^2$$", "D:\\tax\\2031", "\\1 \\g<0>", ""])
def test_edit_inserts_literally(agent, new):
    agent.save("shared/a", "before (.*) after")
    agent.edit(path="shared/a", old="(.*)", new=new)
    assert agent.text("shared/a") == f"before {new} after"


def test_edit_refuses_several_matches_with_their_lines_unless_all(agent):
    agent.save("shared/a", "port 80\nhost a\nport 80\n")
    with pytest.raises(Invalid, match=r"occurs 2 times in shared/a\.md, on lines 1, 3"):
        agent.edit(path="shared/a", old="port 80", new="port 443")
    agent.edit(path="shared/a", old="port 80", new="port 443", all=True)
    assert agent.text("shared/a") == "port 443\nhost a\nport 443\n"


def test_a_miss_shows_the_nearest_text(agent):
    agent.save("shared/a", "# Set-up\n\nThe timeout is 30 seconds.\nRetry twice.\n")
    with pytest.raises(Invalid, match=r"on line 3, is:\nThe timeout is 30 seconds\.$"):
        agent.edit(path="shared/a", old="The timeout is 60 seconds", new="x")


def test_lf_in_old_matches_crlf(agent):
    agent.save("shared/a", "one\r\ntwo\r\nthree\r\n")
    agent.edit(path="shared/a", old="one\ntwo", new="1\n2")
    assert agent.text("shared/a") == "1\r\n2\r\nthree\r\n"


def test_parallel_edits_all_land(agent):
    agent.save("shared/a", "".join(f"[ ] task {n}.\n" for n in range(20)))
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda n: agent.edit(path="shared/a", old=f"[ ] task {n}.", new=f"[x] task {n}."), range(20)))
    assert agent.text("shared/a").count("[x]") == 20


def test_a_move_mends_links_in_the_same_commit_outside_code(agent):
    def page(wiki, relative, encoded):
        links = f"[[{wiki}]] [[{wiki}#Soup|label]] ![[{wiki}]] [a](<{relative}#top>) [b]({encoded})\n\n[c]: {encoded}\n"
        return f"{links}\n`[[old note]]`\n\n```\n[[old note]]\n```\n\n[d](https://example.test/old%20note.md)\n"

    agent.save("shared/old note", "See [the index](index.md).")
    agent.save("shared/index", page("old note", "old note.md", "old%20note.md"))
    result = agent.move(path="shared/old note", to="shared/food/new note")
    assert result["path"] == "shared/food/new note.md"
    assert agent.text("shared/index") == page("new note", "food/new note.md", "food/new%20note.md")
    assert agent.text("shared/food/new note") == "See [the index](../index.md)."
    assert (agent.git("rev-list", "--count", "HEAD"), agent.git("status", "--porcelain")) == ("3", "")


def test_a_folder_moves_whole_and_links_beyond_the_scope_stay(agent):
    outside = "[a](../shared/old/a.md)"
    agent.by_hand({"shared/old/a.md": "[b](b.png)", "shared/old/b.png": b"\0\1", "personal/p.md": outside})
    agent.save("shared/index", "[[old/a]] [b](/shared/old/b.png)")
    agent.acting_as(SHARED_ONLY).move(path="shared/old", to="shared/new")
    assert agent.paths() == ["personal/p.md", "shared/index.md", "shared/new/a.md", "shared/new/b.png"]
    assert agent.text("shared/index") == "[[shared/new/a]] [b](/shared/new/b.png)"
    assert (agent.text("shared/new/a"), agent.text("personal/p")) == ("[b](b.png)", outside)


def test_a_move_never_overwrites_but_may_change_case(agent):
    agent.by_hand({"shared/a.md": "one", "shared/b.md": "two"})
    with pytest.raises(Conflict):
        agent.move(path="shared/a", to="shared/b")
    with pytest.raises(Forbidden):
        agent.acting_as(SHARED_ONLY).move(path="shared/a", to="personal/a")
    agent.move(path="shared/a", to="shared/A")
    assert {path: agent.text(path) for path in agent.paths()} == {"shared/A.md": "one", "shared/b.md": "two"}


def test_a_batch_is_one_commit_in_which_each_step_sees_the_last(agent):
    version = agent.save("shared/gone", "x")["version"]
    operations = [
        {"op": "write", "path": "shared/a", "content": "one"},
        {"op": "write", "path": "shared/index", "content": "[[a]]"},
        {"op": "edit", "path": "shared/a", "old": "one", "new": "two"},
        {"op": "move", "path": "shared/a", "to": "shared/b"},
        {"op": "delete", "path": "shared/gone", "base_version": version},
    ]
    result = agent.batch(operations=json.dumps(operations), message='Tidy\n\nMem-Approved-By: "owner"')
    assert len(result["results"]) == 5
    assert {path: agent.text(path) for path in agent.paths()} == {"shared/b.md": "two", "shared/index.md": "[[b]]"}
    changes = [change for change in agent.history()["changes"] if change["commit"] == result["commit"]]
    assert {(change["action"], change["path"]) for change in changes} == {
        ("create", "shared/b.md"),
        ("create", "shared/index.md"),
        ("delete", "shared/gone.md"),
    }
    assert not any("approved_by" in change for change in changes)


def test_one_failure_refuses_the_batch_and_names_the_operation(agent):
    write = {"op": "write", "path": "shared/a", "content": "one"}
    with pytest.raises(Conflict, match=r"operation 2 \(write\)"):
        agent.batch(operations=[write, write | {"base_version": "0" * 16}])
    with pytest.raises(TooLarge):
        agent.batch(operations=[write] * 101)
    assert agent.paths() == []
    assert not (agent.store / "shared/a.md").exists()


def test_clipping_a_note_warns_and_restore_undoes_it(agent):
    long = "".join(f"Line {n} of the plan.\n" for n in range(200))
    agent.save("shared/plan", long)
    long = long.replace("Line 7 ", "Step 7 ")
    assert "warning" not in agent.save("shared/plan", long)
    assert "call restore" in agent.save("shared/plan", "One line.")["warning"]
    agent.restore(path="shared/plan")
    assert agent.text("shared/plan") == long


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("The staging database listens on port 5432 and needs the VPN.", ("5432", "5433")),
        ("预发环境的数据库端口是五四三二，连接之前需要先打开虚拟专用网络。", ("之前", "以前")),
    ],
)
def test_a_near_copy_is_written_and_names_the_other(agent, first, second):
    agent.save("personal/db", first)
    assert agent.save("shared/other", "The production cache is flushed every night by cron.")["similar"] == []
    assert agent.save("shared/db", first.replace(*second))["similar"] == ["personal/db.md"]
    assert agent.acting_as(SHARED_ONLY).save("shared/third", first)["similar"] == ["shared/db.md"]


def test_history_follows_moves_with_paths_that_read_accepts(agent):
    agent.save("shared/菜谱", "一\n")
    agent.save("shared/菜谱", "二\n")
    agent.move(path="shared/菜谱", to="shared/厨房/食谱")
    agent.save("shared/菜谱", "another note of the old name\n")
    changes = agent.history(path="shared/厨房/食谱", diff=True)["changes"]
    assert [(row["action"], row["path"], agent.text(row["path"], at=row["commit"])) for row in changes] == [
        ("move", "shared/厨房/食谱.md", "二\n"),
        ("update", "shared/菜谱.md", "二\n"),
        ("create", "shared/菜谱.md", "一\n"),
    ]
    assert "-一\n+二\n" in changes[1]["diff"]
    agent.restore(path="shared/厨房/食谱", commit=changes[2]["commit"][:8])
    assert agent.text("shared/厨房/食谱") == "一\n"


def test_the_feed_filters_by_author_and_time_and_pages(agent):
    for n in range(5):
        agent.acting_as(Caller("codex" if n % 2 else "cursor")).save(f"shared/{n}", "text")
    agent.by_hand({"shared/5.md": "text"})
    first = agent.history(limit=4)
    rest = agent.history(cursor=first["next_cursor"])
    assert [row["path"][7] for row in first["changes"] + rest["changes"]] == list("543210")
    assert (first["changes"][0]["by"], rest["next_cursor"]) == ("hand", None)
    assert [row["path"][7] for row in agent.history(by="Codex", since="24h")["changes"]] == ["3", "1"]
    assert agent.history(since="2999-01-01")["changes"] == []


def test_diffs_are_cut_to_fit_a_reply(agent):
    for n in range(30):
        agent.save("shared/a", f"version {n}\n" * 3000)
    result = agent.history(path="shared/a", diff=True, limit=30)
    assert len(json.dumps(result["changes"]).encode()) < 30_000
    assert all("cut:" in row["diff"] for row in result["changes"])
    assert result["next_cursor"]


def test_history_shows_nothing_from_before_a_note_entered_the_scope(agent):
    early = agent.save("personal/diary", "private words\n")["commit"]
    agent.batch(
        message="publish personal/diary",
        operations=[
            {"op": "write", "path": "personal/diary", "content": "public words\n"},
            {"op": "move", "path": "personal/diary", "to": "shared/post"},
        ],
    )
    guest = agent.acting_as(SHARED_ONLY)
    for result in (guest.history(path="shared/post", diff=True), guest.history(diff=True)):
        assert [row["action"] for row in result["changes"]] == ["create"]
        assert "personal" not in json.dumps(result)
        assert "private" not in json.dumps(result)
    with pytest.raises(NotFound):
        guest.read(path="shared/post", at=early)
    with pytest.raises((NotFound, Invalid)):
        guest.restore(path="shared/post")


def test_restore_brings_back_a_deleted_note_or_a_folder_and_never_deletes(agent):
    agent.by_hand({"shared/f/a.md": "a", "shared/f/b.md": "b"})
    then = agent.history()["changes"][0]["commit"]
    agent.delete(path="shared/f/a")
    assert agent.restore(path="shared/f/a")["changed"]
    agent.delete(path="shared/f/a")
    agent.by_hand({"shared/f/b.md": "changed", "shared/f/c.md": "c"})
    agent.restore(path="shared/f", commit=then)
    assert [agent.text(path) for path in agent.paths()] == ["a", "b", "c"]
    with pytest.raises(Invalid, match="never deletes"):
        agent.restore(path="shared/f/c")
    with pytest.raises(NotFound, match="no commit"):
        agent.read(path="shared/f/c", at="f" * 40)


@pytest.mark.parametrize(("words", "encoding"), [("會議記錄", "big5"), ("Привет", "cp1251"), ("会议", "utf-16")])
def test_mending_a_link_changes_no_other_byte_in_any_encoding(agent, words, encoding):
    agent.by_hand({"shared/old.md": "Old.", "shared/b.md": f"# {words}\n[[old]]\n".encode(encoding)})
    agent.move(path="shared/old", to="shared/new")
    assert (agent.store / "shared/b.md").read_bytes() == f"# {words}\n[[new]]\n".encode(encoding)


def test_a_folder_moves_with_a_name_in_it_that_a_new_note_could_not_have(agent):
    agent.by_hand({"shared/odd/what?.md": "Obstacle."})
    with pytest.raises(InvalidPath, match="Windows"):
        agent.move(path="shared/odd", to="shared/why?")
    agent.move(path="shared/odd", to="shared/even")
    assert agent.paths() == ["shared/even/what?.md"]
    assert "was a move" in agent.restore(path="shared/even/what?")["warning"]


def test_a_skill_can_be_restored_whole_and_one_without_its_main_file_warns(agent):
    def put_skill(other):
        return agent.put_skill(name="s", files=[{"path": name, "content": other} for name in ("SKILL.md", other)])

    commit = put_skill("a.txt")["commit"]
    put_skill("b.txt")
    agent.restore(path="shared/skills/s", commit=commit)
    assert agent.paths() == ["shared/skills/s/SKILL.md", "shared/skills/s/a.txt"]
    assert "no SKILL.md" in agent.delete(path="shared/skills/s/SKILL.md")["warning"]


def test_restore_refuses_a_note_that_changed_after_it_was_read(agent):
    agent.save("shared/a.txt", "one")
    read = agent.save("shared/a.txt", "two")["version"]
    now = agent.save("shared/a.txt", "three")["version"]
    with pytest.raises(Conflict, match=now):
        agent.restore(path="shared/a.txt", base_version=read)
    agent.restore(path="shared/a.txt", base_version=now)
    assert agent.text("shared/a.txt") == "two"


def test_restoring_one_file_of_a_skill_never_leaves_a_mix(agent):
    def put_skill(**files):
        return agent.put_skill(
            name="s",
            files=[
                {"path": "SKILL.md", "content": "S"},
                *({"path": path, "content": text} for path, text in files.items()),
            ],
        )

    def contents():
        return {file["path"]: file["content"] for file in agent.get_skill(name="s")["files"][1:]}

    put_skill(run="1", old="1")
    put_skill(run="2", new="2")
    assert "skills/s/new" in agent.restore(path="shared/skills/s/run")["warning"]
    assert contents() == {"run": "1", "old": "1"}
    agent.save("shared/skills/s/old", "3")
    with pytest.raises(Conflict, match="comes back whole"):
        agent.restore(path="shared/skills/s/run")
    agent.delete(path="shared/skills/s")
    agent.restore(path="shared/skills/s/run")
    assert contents() == {"run": "1", "old": "3"}


def test_overwriting_anothers_note_unread_says_whose_text_went(agent):
    ana, ben = agent.acting_as(Caller("ana")), agent.acting_as(Caller("ben"))
    ana.save("shared/ports", "Staging is on 8443.\nProduction is on 443.\n")
    warning = ben.save("shared/ports", "Lunch comes at noon.")["warning"]
    assert "ana wrote" in warning and "restore" in warning
    assert "warning" not in ben.save("shared/ports", "Dinner follows by six.")
    version = agent.restore(path="shared/ports")["version"]
    assert "warning" not in ana.save("shared/ports", "Nothing of the sort.", base_version=version)
