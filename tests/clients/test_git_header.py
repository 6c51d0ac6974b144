"""The installed hook command in real git repositories."""

import base64
import shutil
import subprocess

import pytest

from mem_universe.clients import git_header
from mem_universe.memory import Repository
from tests.clients.hook_runs import connect, fire, installed
from tests.support import ROOT, git, need, put


def repository(folder, remote="", name="origin"):
    (folder / "docs").mkdir(parents=True)
    git(folder, "init", "--quiet")
    if remote:
        git(folder, "remote", "add", name, remote)
    return folder


def reported(folder, shell="sh"):
    done = subprocess.run([need(shell), "-c", git_header.SCRIPT], cwd=folder, capture_output=True, text=True)
    assert done.stderr == ""
    return git_header.parse(done.stdout)


def briefing(machine, folder, **env):
    return fire(machine, "claude-code", "SessionStart", env, start_in=folder, cwd=str(folder))


def test_worktrees_subfolders_and_clones_under_another_name_find_the_project(machine, tmp_path):
    connect(machine, "claude-code")
    garden = repository(tmp_path / "garden")
    git(garden, "commit", "--quiet", "--allow-empty", "--message", "First")
    odd = tmp_path / '修 it\'s "$(touch ran)" %s\\n\nX-Evil: 1'
    git(garden, "worktree", "add", "--quiet", "--detach", odd)
    git(tmp_path, "clone", "--quiet", garden, "bakery")
    (garden / "bakery").mkdir()

    for folder in (garden / "bakery", odd, tmp_path / "bakery"):
        context = briefing(machine, folder)
        assert "irrigation controller" in context and "sourdough" not in context
    assert not list(tmp_path.rglob("ran"))
    (inner := repository(tmp_path / "newproj") / "garden").mkdir()
    assert "shared/projects/newproj/README.md" in briefing(machine, inner)


def test_without_git_or_a_repository_the_path_names_the_project(machine, tmp_path):
    connect(machine, "claude-code")
    repository(machine.home, "https://example.com/me/bakery")  # Dotfiles.
    (plain := machine.home / "garden").mkdir()
    assert "irrigation controller" in briefing(machine, plain)

    (programs := tmp_path / "bin").mkdir()
    for name in ("sh", "curl"):
        (programs / name).symlink_to(shutil.which(name))
    clone = repository(tmp_path / "garden", "https://example.com/me/bakery")
    assert "irrigation controller" in briefing(machine, clone, PATH=str(programs))


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_no_credential_of_a_remote_leaves_the_machine(tmp_path, shell):
    sent = {
        "https://example.com/me/app.git": "https://example.com/me/app.git",
        "git@example.com:me/app.git": "example.com:me/app.git",
        "https://SECRET@example.com/app": "example.com/app",
        "https://me:SE/C@RET@example.com:8443/app": "example.com:8443/app",
        "https://example.com/app?token=SECRET": "https://example.com/app",
        "https://me:SECRET@example.com/app;key=SECRET#SECRET": "example.com/app",
        "https://me:SEC#RET@example.com/app": "",
        "https://example.com/app?token=SEC@RET": "",
        "ext::tunnel --password SECRET %S app": "",
    }
    folder = repository(tmp_path / "app", "to-be-set")
    for url, expected in sent.items():
        git(folder, "remote", "set-url", "origin", url)
        assert reported(folder / "docs", shell) == Repository(str(folder), str(folder), expected)


def test_a_sole_remote_counts_whatever_its_name(tmp_path):
    folder = repository(tmp_path / "app", "https://me:SECRET@example.com/app", name="upstream")
    assert reported(folder).remote == "example.com/app"


@pytest.mark.parametrize("value", ["", "not base64!", "é", base64.b64encode(b"one\0two").decode()])
def test_a_damaged_header_counts_as_none(value):
    assert git_header.parse(value) is None


def test_connecting_again_upgrades_the_released_commands(machine, tmp_path):
    released = (ROOT / "tests/releases/7ceea2b/hooks/claude/settings.json").read_text()
    put(machine.home, {".claude/settings.json": released, ".claude/mem-hook.header": "old"})

    machine.mem("connect", "claude-code", "--write")

    assert [len(groups) for groups in installed(machine, "claude-code").values()] == [1, 1, 1]
    assert "irrigation controller" in briefing(machine, repository(tmp_path / "x", "git@example.com:me/garden"))
