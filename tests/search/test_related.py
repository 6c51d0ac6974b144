import pytest

from mem_universe.access import Caller

BACKUPS = "# Backups\nRestic copies the photo archive to the Hetzner box every Sunday, started by cron."
CHANGED = "# Restic runs daily\nA systemd timer now starts it. The photo archive goes to Backblaze."
OTHERS = {
    "shared/lessons/vpn.md": "Staging deploys need the VPN, or the health check times out.",
    "shared/lessons/tabs.md": "Makefiles are indented with tabs. An editor that swaps in spaces breaks them.",
    "shared/lessons/迁移.md": "# 数据库迁移\n迁移之前先停掉调度器，否则表会被锁住。",
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CHANGED, ["shared/lessons/backups.md"]),
        ("# 调度器不用再停\n现在数据库迁移是在线执行的。", ["shared/lessons/迁移.md"]),
        ("The cat is fed at seven, and her box is cleaned.", []),
        ("", []),
    ],
)
def test_a_write_names_the_note_on_its_topic_and_no_other(agent, text, expected):
    agent.by_hand(OTHERS | {"shared/lessons/backups.md": BACKUPS})
    result = agent.save("shared/tools/new", text)
    assert (result["similar"], result["related"]) == ([], expected)


def test_at_most_two_are_named_and_no_near_copy(agent):
    others = {f"shared/{n}.md": f"{BACKUPS} {'Note ' * n}" for n in range(3)}
    agent.by_hand(OTHERS | others | {"shared/copy.md": CHANGED})
    result = agent.save("shared/new", CHANGED)
    assert (result["similar"], result["related"]) == (["shared/copy.md"], ["shared/0.md", "shared/1.md"])


def test_only_a_current_visible_note_of_the_same_project_is_named(agent):
    retired = {"shared/projects/a/old.md": f"---\nstatus: deprecated\n---\n{BACKUPS}"}
    places = ["personal/x.md", "shared/projects/a/x.md", "shared/projects/b/x.md", "shared/skills/s/SKILL.md"]
    agent.by_hand(OTHERS | retired | dict.fromkeys(places, BACKUPS))
    guest = agent.acting_as(Caller("guest", "write", ("shared/",)))
    assert guest.save("shared/projects/a/new", CHANGED)["related"] == ["shared/projects/a/x.md"]
    assert guest.save("shared/new", CHANGED)["related"] == []
    assert agent.save("shared/new", "More.", mode="append")["related"] == ["personal/x.md"]


def test_among_many_notes_that_are_alike_none_is_singled_out(agent):
    agent.by_hand(
        OTHERS | {f"shared/{n}.md": f"Standup on day{n}: shipped ticket{n}, reviewed pr{n}." for n in range(20)}
    )
    assert agent.save("shared/new", "Standup: shipped the ticket about login, reviewed nothing.")["related"] == []
