"""The owner decides on a page, and an agent has written since it was loaded. In Chromium; no line may be lost."""

import itertools

import pytest
from playwright.sync_api import expect

from tests.console.support import press
from tests.support import Local, git, put

NUMBERS = itertools.count()
DESCRIBED = "---\ndescription: Fire a kiln\n---\n"


@pytest.fixture
def note():
    """A path that no other test uses. A .txt gets no stamps, so its text can be compared whole."""
    return f"shared/stale/{next(NUMBERS)}.txt"


def skill(agent, name, **files):
    files = {"SKILL.md": DESCRIBED} | files
    return agent.put_skill(name=name, files=[{"path": path, "content": text} for path, text in files.items()])


def files_of(agent, name):
    return {file["path"]: file["content"] for file in agent.get_skill(name=name)["files"] if file["path"] != "SKILL.md"}


def dialogs(page):
    seen = []
    page.on("dialog", lambda dialog: seen.append(dialog.type))
    return seen


def test_saving_after_back_keeps_both_the_typed_text_and_the_agents_line(sign_in, daemon, note):
    daemon.save(note, "one\ntwo\n")
    page = sign_in(at=f"edit/{note}")
    asked = dialogs(page)
    page.get_by_label("Text").click()
    page.get_by_label("Text").fill("ONE\ntwo\n")
    daemon.save(note, "agent\n", mode="append")
    press(page, "History", "link")
    assert asked == ["beforeunload"]
    page.go_back()
    expect(page.get_by_label("Text")).to_have_value("ONE\ntwo\n")
    expect(page.get_by_role("status")).to_contain_text("changed since you opened it")
    press(page, "Save")
    assert daemon.text(note) == "ONE\ntwo\nagent\n"
    expect(page.get_by_role("status")).to_contain_text("together with")


def test_without_scripts_back_shows_the_newer_text_with_its_own_version(sign_in, daemon, note):
    daemon.save(note, "one\n")
    page = sign_in(at=f"edit/{note}", java_script_enabled=False)
    page.get_by_label("Text").fill("ONE\n")
    daemon.save(note, "agent\n", mode="append")
    press(page, "History", "link")
    page.go_back()
    press(page, "Save")
    assert daemon.text(note).endswith("agent\n")


def test_a_save_that_clashes_shows_both_texts_changes_nothing_and_guards_what_was_typed(sign_in, daemon, note):
    daemon.save(note, "a\nb\nc\n")
    page = sign_in(at=f"edit/{note}")
    page.get_by_label("Text").fill("mine\nb\nc\n")
    daemon.save(note, "theirs\nb\nc\nunrelated\n")
    press(page, "Save")
    expect(page.locator("#stored")).to_contain_text("theirs")
    expect(page.get_by_label("Your text")).to_have_value("mine\nb\nc\nunrelated\n")
    assert daemon.text(note) == "theirs\nb\nc\nunrelated\n"
    daemon.save(note, "later\n", mode="append")
    press(page, "Save my text")
    assert daemon.text(note) == "mine\nb\nc\nunrelated\nlater\n"


@pytest.mark.parametrize("refusal", ["clash", "name", "signed out"])
def test_leaving_a_page_that_refused_typed_text_asks_first(sign_in, daemon, note, refusal):
    daemon.save(note, "a\n")
    page = sign_in(at="new" if refusal == "name" else f"edit/{note}")
    page.get_by_label("Text").fill("An hour's work\n")
    if refusal == "name":
        page.get_by_label("Path").fill("shared/what?")
    elif refusal == "clash":
        daemon.save(note, "b\n")
    else:
        page.context.clear_cookies()
    asked = dialogs(page)
    press(page, "Save")
    assert asked == []
    press(page, "Go to the home page" if refusal == "signed out" else "Cancel", "link")
    assert asked == ["beforeunload"]


def test_a_save_follows_the_note_to_where_it_was_moved(sign_in, daemon, note):
    daemon.save(note, "a\nb\n")
    page, moved = sign_in(at=f"edit/{note}"), note.replace("stale", "moved")
    page.get_by_label("Text").fill("A\nb\n")
    daemon.move(path=note, to=moved)
    daemon.save(moved, "agent\n", mode="append")
    daemon.save(note, "A new note at the old path.\n")
    press(page, "Save")
    assert (daemon.text(moved), daemon.text(note)) == ("A\nb\nagent\n", "A new note at the old path.\n")


def test_undo_takes_back_one_change_and_keeps_the_later_ones(sign_in, daemon, note):
    for text in ("a\nb\nc\n", "a\nBAD\nc\n", "a\nBAD\nc\nd\n"):
        daemon.save(note, text)
    page = sign_in(at=f"history?path={note}")
    damage = page.locator(".change", has=page.locator("ins", has_text="BAD"))
    expect(damage).to_contain_text("Later changes stay")
    daemon.save(note, "e\n", mode="append")
    press(page, "Undo", within=damage)
    assert daemon.text(note) == "a\nb\nc\nd\ne\n"


def test_an_undo_that_clashes_shows_both_texts_before_anything_is_replaced(sign_in, daemon, note):
    for text in ("first\n", "second\n"):
        daemon.save(note, text)
    page = sign_in(at=f"history?path={note}")
    daemon.save(note, "third\nunrelated\n")
    press(page, "Undo")
    expect(page.locator(".pair pre")).to_have_text(["third unrelated", "first unrelated"])
    assert daemon.text(note) == "third\nunrelated\n"
    daemon.save(note, "later\n", mode="append")
    press(page, "Replace it with the older text")
    assert daemon.text(note) == "first\nunrelated\nlater\n"


def test_restoring_a_version_follows_the_note_and_leaves_a_new_one_at_its_old_path(sign_in, daemon, note):
    moved = note.replace("stale", "moved")
    for text in ("the first version\n", "second\n"):
        daemon.save(note, text)
    daemon.move(path=note, to=moved)
    daemon.save(note, "another note\n")
    page = sign_in(at="history")
    press(page, "Restore this version", within=page.locator(".change", has_text="the first version").last)
    assert (daemon.text(moved), daemon.text(note)) == ("the first version\n", "another note\n")


def test_restoring_a_version_or_a_deleted_note_keeps_what_an_agent_wrote_since(sign_in, daemon, note):
    for text in ("old\nb\n", "new\nb\n"):
        daemon.save(note, text)
    page = sign_in(at=f"history?path={note}")
    daemon.save(note, "agent\n", mode="append")
    press(page, "Restore this version")
    assert daemon.text(note) == "old\nb\nagent\n"

    daemon.delete(path=note)
    page.goto("deleted")
    daemon.save(note, "written anew\n")
    press(page, "Restore", within=page.locator("li", has_text=note))
    assert daemon.text(note) == "written anew\nold\nb\nagent\n"


def test_undo_and_restore_on_a_skills_file_apply_to_the_whole_skill(sign_in, daemon):
    skill(daemon, "whole", run="1", old="1")
    skill(daemon, "whole", run="2", new="2")
    page = sign_in(at="history?path=shared/skills/whole/run")
    expect(page.locator(".change").first).to_contain_text("the whole skill")
    press(page, "Undo")
    assert files_of(daemon, "whole") == {"run": "1", "old": "1"}

    daemon.delete(path="shared/skills/whole")
    page.goto("deleted")
    press(page, "Restore", within=page.locator("li", has_text="the skill whole"))
    assert files_of(daemon, "whole") == {"run": "1", "old": "1"}

    page.goto("notes/shared/skills/whole")
    skill(daemon, "whole", run="3")
    page.get_by_text("or delete the skill").click()
    press(page, "Delete the skill")
    expect(page.get_by_role("alert")).to_contain_text("changed after you opened it")
    assert files_of(daemon, "whole") == {"run": "3"}


@pytest.mark.parametrize("appended", ["before the page", "after the page"])
def test_an_approved_move_takes_along_what_was_appended(sign_in, daemon, scout, note, appended):
    daemon.save(note, "one\n")
    moved = note.replace("stale", "moved")
    page = sign_in(at=f"inbox/{scout.move(path=note, to=moved)['proposed']}")
    daemon.save(note, "agent\n", mode="append")
    if appended == "before the page":
        page.goto(page.url.partition("?")[0])
        expect(page.get_by_role("status")).to_contain_text("keeps both")
    press(page, "Approve")
    assert daemon.text(moved) == "one\nagent\n"
    assert note not in daemon.paths(prefix="shared/stale")


def test_an_approval_that_clashes_is_not_offered_again_as_a_plain_one(sign_in, daemon, scout, note):
    daemon.save(note, "a\nb\n")
    page = sign_in(at=f"inbox/{scout.save(note, 'proposed' + chr(10) + 'b' + chr(10))['proposed']}")
    page.get_by_text("Edit before approving").click()
    page.get_by_label("The text to store").fill("edited\nb\n")
    daemon.save(note, "newer\nb\nunrelated\n")
    press(page, "Approve")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    expect(page.locator("ins").first).to_have_text("newer")
    assert daemon.text(note) == "newer\nb\nunrelated\n"
    press(page, "Replace the newer text")
    assert daemon.text(note) == "edited\nb\nunrelated\n"


def test_two_proposed_appends_to_a_missing_note_both_land_and_follow_its_move(sign_in, daemon, scout, note):
    page = sign_in()
    for id in [scout.save(note, line, mode="append")["proposed"] for line in ("first\n", "second\n")]:
        page.goto(f"inbox/{id}")
        press(page, "Approve")
    id, moved = scout.save(note, "third\n", mode="append")["proposed"], note.replace("stale", "moved")
    daemon.move(path=note, to=moved)
    page.goto(f"inbox/{id}")
    press(page, "Approve")
    assert daemon.text(moved) == "first\nsecond\nthird\n"
    assert note not in daemon.paths(prefix="shared/stale")


def test_a_proposed_skill_never_mixes_with_one_that_was_put_meanwhile(sign_in, daemon, scout):
    skill(daemon, "mixed", run="1", lib="1")
    page = sign_in(at=f"inbox/{skill(scout, 'mixed', run='proposed', lib='1')['proposed']}")
    skill(daemon, "mixed", run="1", lib="2", extra="2")
    press(page, "Approve")
    assert files_of(daemon, "mixed") == {"run": "1", "lib": "2", "extra": "2"}
    press(page, "Replace the newer text")
    assert files_of(daemon, "mixed") == {"run": "proposed", "lib": "1"}


def test_rejecting_asks_before_it_drops_typed_text(sign_in, scout, note):
    page = sign_in(at=f"inbox/{scout.save(note, 'proposed')['proposed']}")
    page.get_by_text("Edit before approving").click()
    page.get_by_label("The text to store").fill("edited")
    asked = dialogs(page)
    press(page, "Reject")
    assert asked == ["confirm"]


def test_the_losing_side_of_a_sync_conflict_comes_back_without_the_winners_other_lines(
    sign_in, serve, remote, tmp_path
):
    home, clone = Local(tmp_path / "home", MEM_STORE_REMOTE=str(remote)), tmp_path / "clone"
    home.save("shared/port.txt", "port 1\n\nhost a\n")
    skill(home, "fire", run="one\n")
    home.memory.sync()
    git(tmp_path, "clone", remote, "clone")
    put(clone, {"shared/port.txt": "port 2\n\nhost a\n", "shared/skills/fire/run": "lost\n"})
    git(clone, "commit", "-am", "Port", "--date=2020-01-01T00:00:00")
    git(clone, "push")
    home.save("shared/port.txt", "port 3\n\nhost b\n")
    skill(home, "fire", run="kept\n", extra="kept\n")
    home.memory.close()
    server = serve(MEM_STORE_REMOTE=remote)
    page = sign_in(server=server)
    page.get_by_role("alert").get_by_role("link").click()
    expect(page.locator(".change", has_text="port.txt").locator("del")).to_have_text("port 2")
    expect(page.locator(".change", has_text="skills/fire").locator("del")).to_have_text("lost")
    server.save("shared/port.txt", "agent\n", mode="append")
    press(page, "Restore the losing text")
    assert server.text("shared/port.txt") == "port 2\n\nhost b\nagent\n"
    page.goto("conflicts")
    press(page, "Restore the losing skill, whole")
    assert files_of(server, "fire") == {"run": "lost\n"}
    page.goto("conflicts")
    expect(page.get_by_text("No conflicts")).to_be_visible()


def double_click(page, name):
    """Both clicks send the form: the first request reaches the server, and its answer never reaches the page."""
    sent = []

    def hold_the_first(route):
        if route.request.method == "POST" and not sent:
            sent.append(route.fetch(max_redirects=0))
        else:
            route.continue_()

    page.route("**", hold_the_first)
    button = page.get_by_role("button", name=name, exact=True)
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    with page.expect_request(lambda request: request.method == "POST"):
        page.mouse.click(box["x"] + 5, box["y"] + 5)
    while not sent:
        page.wait_for_timeout(20)
    with page.expect_event("load"):
        page.mouse.click(box["x"] + 5, box["y"] + 5)
    page.unroute_all(behavior="ignoreErrors")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_form_that_is_sent_twice_acts_once_and_shows_its_first_result(sign_in, daemon, scout, note):
    page, moved = sign_in(at="new"), note.replace("stale", "moved")
    page.get_by_label("Path").fill(note)
    page.get_by_label("Text").fill("one\n")
    double_click(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Created.")

    press(page, "Edit", "link")
    page.get_by_label("Text").fill("two\n")
    double_click(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved.")

    page.get_by_text("Move or rename").click()
    page.get_by_label("New path").fill(moved)
    double_click(page, "Move")
    expect(page.get_by_role("status")).to_have_text("Moved.")

    page.goto(f"inbox/{scout.save(moved, 'three', mode='append')['proposed']}")
    double_click(page, "Approve")
    expect(page.get_by_role("status")).to_have_text("Approved.")
    assert [change["action"] for change in daemon.history(path=moved)["changes"]] == [
        "update",
        "move",
        "update",
        "create",
    ]

    page.goto("tokens")
    page.get_by_label("Name").fill("twice")
    double_click(page, "Create")
    assert daemon.client(page.locator("#new-token pre").inner_text().strip()).text(moved) == "two\nthree"
