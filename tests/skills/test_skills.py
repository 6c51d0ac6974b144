import base64
import json
import os

import pytest

from mem_universe.errors import Conflict, Invalid, InvalidPath, NotFound, TooLarge

MAIN = {"path": "SKILL.md", "content": "---\nname: deploy\ndescription: Ship a release\n---\nRun the script.\n"}
PNG = b"\x89PNG\r\n\x1a\n\0\0" + bytes(range(256))


def test_bytes_and_run_bits_come_back(agent):
    files = [
        {"path": "assets/logo.png", "content": base64.b64encode(PNG).decode(), "encoding": "base64"},
        {"path": "scripts/run", "content": "#!/bin/sh\r\n", "executable": True},
        {"path": ".env.example", "content": "A=1"},
        MAIN,
    ]
    agent.put_skill(name="deploy", files=json.dumps(files))
    skill = agent.get_skill(name="deploy")
    assert (skill["description"], skill["files"][0]["path"]) == ("Ship a release", "SKILL.md")
    assert {file["path"]: (file["content"], file["executable"]) for file in skill["files"]} == {
        file["path"]: (file["content"], file.get("executable", False)) for file in files
    }
    assert os.access(agent.store / "shared/skills/deploy/scripts/run", os.X_OK)
    assert (agent.store / "shared/skills/deploy/assets/logo.png").read_bytes() == PNG


def test_a_put_replaces_the_whole_package_in_one_commit(agent):
    agent.put_skill(name="deploy", files=[MAIN, {"path": "Old.md", "content": "x"}, {"path": "bin", "content": "x"}])
    agent.put_skill(name="deploy", files=[MAIN, {"path": "old.md", "content": "x"}, {"path": "bin/a", "content": "x"}])
    assert agent.paths() == [f"shared/skills/deploy/{name}" for name in ("SKILL.md", "bin/a", "old.md")]
    assert (agent.git("rev-list", "--count", "HEAD"), agent.git("status", "--porcelain")) == ("2", "")
    agent.delete(path="shared/skills/deploy")
    assert (agent.list_skills()["skills"], agent.paths()) == ([], [])


def test_a_packages_files_are_never_stamped(agent):
    agent.put_skill(name="deploy", files=[MAIN])
    agent.save("shared/skills/deploy/notes.md", "as sent")
    agent.edit(path="shared/skills/deploy/SKILL.md", old="Run", new="Start")
    assert [file["content"] for file in agent.get_skill(name="deploy")["files"]] == [
        MAIN["content"].replace("Run", "Start"),
        "as sent",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_skill_saved_on_windows_has_its_description(agent, encoding):
    agent.by_hand({"shared/skills/deploy/SKILL.md": MAIN["content"].replace("\n", "\r\n").encode(encoding)})
    assert agent.list_skills()["skills"] == [{"name": "deploy", "description": "Ship a release"}]


def test_a_large_package_lists_every_file_within_a_page(agent):
    big = "长" * 20_000
    agent.put_skill(name="deploy", files=[MAIN, {"path": "big.md", "content": big}, {"path": "z.sh", "content": "ls"}])
    main, cut, small = agent.get_skill(name="deploy")["files"]
    assert sum(len(file["content"].encode()) for file in (main, cut, small)) <= 24_000
    assert (small["content"], cut["size"]) == ("ls", 60_000)
    assert big.startswith(cut["content"] + agent.text("shared/skills/deploy/big.md", offset=cut["next_offset"]))
    assert agent.get_skill(name="deploy", file="z.sh")["files"] == [small]


@pytest.mark.parametrize(
    ("name", "files", "error"),
    [
        ("Deploy", [MAIN], Invalid),
        ("../a", [MAIN], Invalid),
        ("a", [{"path": "notes.md", "content": "x"}], Invalid),
        ("a", [MAIN, MAIN], Invalid),
        ("a", [MAIN, {"path": "b", "content": "not base64!", "encoding": "base64"}], Invalid),
        ("a", [MAIN, {"path": "../b/SKILL.md", "content": "x"}], InvalidPath),
        ("a", [MAIN, {"path": "skill.md", "content": "x"}], Conflict),
        ("a", [MAIN, *({"path": f"{n}", "content": ""} for n in range(512))], TooLarge),
        ("a", [MAIN, {"path": "b", "content": "x" * (16 << 20)}], TooLarge),
    ],
)
def test_a_bad_package_stores_nothing(agent, name, files, error):
    with pytest.raises(error):
        agent.put_skill(name=name, files=files)
    assert agent.paths() == []


def test_an_unknown_skill_names_near_ones(agent):
    agent.put_skill(name="deploy", files=[MAIN])
    with pytest.raises(NotFound, match="Did you mean deploy"):
        agent.get_skill(name="deplyo")
