import json
import shlex
import shutil

import pytest

from mem_universe.clients.catalog import CLIENTS
from mem_universe.clients.setup_text import HOOKS_RECALL, RECALL_FIRST
from tests.clients.support import Machine, snapshot
from tests.support import ROOT, TOKEN, free_port, put

THEIRS = {"hooks": [{"type": "command", "command": "say done"}]}
CLAUDE = {"permissions": {"allow": ["Bash(ls)", "mcp__mem__move"], "deny": ["mcp__mem__edit"]}}
OWNERS_FILES = {
    "claude-code": {
        ".claude.json": '{\n  "numStartups": 3\n}',
        ".claude/settings.json": json.dumps(CLAUDE | {"hooks": {"Stop": [THEIRS]}}, indent=2),
        ".claude/CLAUDE.md": "# Mine\r\nBe brief.\r\n",
    },
    "codex": {
        ".codex/config.toml": '# Mine.\n[mcp_servers.other]\ncommand   = "x"  # old\n\n# Looks.\n[tui]\n',
        ".codex/hooks.json": json.dumps({"hooks": {"SessionStart": [THEIRS]}}),
        ".codex/AGENTS.override.md": "Be brief.\n",
    },
    "cursor": {
        ".cursor/hooks.json": json.dumps({"version": 1, "hooks": {"sessionStart": THEIRS["hooks"]}}, indent=4),
        ".cursor/permissions.json": '{\n  "mcpAllowlist": []\n}\n',
        ".cursor/cli-config.json": '{"permissions": {"allow": ["Shell(ls)"]}}',
    },
    "gemini": {
        ".gemini/settings.json": '\ufeff{\n\t// 我的\n\t"mcpServers": {\n\t\t// None yet.\n\t},\n\t"n": 1.50,\n}\n',
    },
    "hermes": {
        ".hermes/config.yaml": "# Mine.\nhooks: {}  # None.\nmcp_servers:\n    time:\n        command: 'x' # old\n\n"
        "# Looks.\ndisplay: {skin: NO}\n",
        ".hermes/SOUL.md": "You are terse.\n",
    },
    "openclaw": {
        ".openclaw/openclaw.json": "// Mine.\n{\n  plugins: { allow: ['it\\'s'] }, // one\n  url: 'http://a//b',\n}\n",
        ".openclaw/workspace/AGENTS.md": "Be brief.\n",
    },
    "opencode": {".config/opencode/opencode.jsonc": '{\n  "theme": "dark" // Mine.\n}\n'},
    "vscode": {".copilot/mcp-config.json": '{"mcpServers": {"other": {"url": "x"}}}'},
}


@pytest.fixture
def machine(tmp_path):
    """Its server is down, which stops neither command."""
    return Machine(tmp_path / "the user's home", MEM_HOME=tmp_path / "mem", MEM_PORT=free_port())


def connect(machine, client, *options):
    hooks = ["--capture"] if CLIENTS[client].hooks else []
    assert machine.json("connect", client, "--write", *hooks, *options, check=False)["files"]


def contents(machine):
    return {path: data for path, (data, *_) in snapshot(machine.home).items()}


@pytest.mark.parametrize("client", [name for name, client in CLIENTS.items() if client.config])
def test_no_file_is_left_where_there_was_none(machine, client):
    connect(machine, client, "--token", TOKEN, "--url", f"http://127.0.0.1:{free_port()}")
    assert {file["status"] for file in machine.json("disconnect", client)["files"]} == {"removed"}
    assert contents(machine) == {} and not (machine.home / ".openclaw/extensions/mem").exists()


@pytest.mark.parametrize("client", OWNERS_FILES)
def test_the_owners_files_come_back_byte_for_byte_and_a_second_run_changes_nothing(machine, client):
    put(machine.home, {path: text.encode() for path, text in OWNERS_FILES[client].items()})
    before = contents(machine)
    connect(machine, client)
    assert all(contents(machine)[path] != data for path, data in before.items())

    printed = machine.mem("disconnect", client).stdout

    assert contents(machine) == before and f"mem token revoke {client}" in printed
    assert "hold nothing" in machine.mem("disconnect", client).stdout and contents(machine) == before


def test_what_the_owner_added_since_stays(machine):
    connect(machine, "codex")
    hooks = json.loads((machine.home / ".codex/hooks.json").read_text())
    hooks["hooks"]["Stop"][0]["hooks"] += THEIRS["hooks"]
    hooks["hooks"]["SessionStart"].append(THEIRS)
    config = (machine.home / ".codex/config.toml").read_text()
    put(
        machine.home,
        {
            ".codex/hooks.json": json.dumps(hooks),
            ".codex/config.toml": f'{config}\n[mcp_servers.mem.more]\nx = 1\n\n# Looks.\n[tui]\ntheme = "a"\n',
            ".codex/AGENTS.md": f"First.\n\n{HOOKS_RECALL}\n\n- One.\n- {RECALL_FIRST}\n- Two.\n",
            ".codex/AGENTS.override.md": "Newer.\n",
        },
    )

    remarks = machine.json("disconnect", "codex")["remarks"]

    left = contents(machine)
    assert json.loads(left.pop(".codex/hooks.json")) == {"hooks": {"SessionStart": [THEIRS], "Stop": [THEIRS]}}
    assert left == {
        ".codex/config.toml": b'\n# Looks.\n[tui]\ntheme = "a"\n',
        ".codex/AGENTS.md": b"First.\n\n- One.\n- Two.\n",
        ".codex/AGENTS.override.md": b"Newer.\n",
    }
    assert "trust them again" in remarks[0]


@pytest.mark.parametrize(("client", "folder"), [("claude-code", "claude"), ("codex", "codex")])
def test_the_hooks_of_the_release_go_too(machine, client, folder):
    shutil.copytree(ROOT / "tests/releases/7ceea2b/hooks" / folder, machine.home / f".{folder}")
    (listed,) = (machine.home / f".{folder}").glob("*.json")
    listed.write_text(listed.read_text().replace("<HOME>", json.dumps(shlex.quote(str(machine.home)))[1:-1]))

    machine.mem("disconnect", client)

    assert contents(machine) == {}


def test_another_server_of_our_name_stays_with_its_permissions(machine):
    entry = {"mcpServers": {"mem": {"command": "npx", "args": ["server-memory"]}}}
    allowed = {"permissions": {"allow": ["mcp__mem__read"]}}
    put(machine.home, {".claude.json": json.dumps(entry), ".claude/settings.json": json.dumps(allowed)})
    before = snapshot(machine.home)
    assert "not one that mem connect writes" in machine.mem("disconnect", "claude-code").stdout
    assert snapshot(machine.home) == before


def test_a_policy_that_the_owner_rewrote_stays(machine):
    connect(machine, "gemini")
    put(machine.home, {".gemini/policies/mem.toml": '[[rule]]\nmcpName = "mem"\ndecision = "deny"\n'})
    machine.mem("disconnect", "gemini")
    assert list(contents(machine)) == [".gemini/policies/mem.toml"]


def test_other_clients_stay_connected(machine):
    connect(machine, "claude-code")
    before = snapshot(machine.home)
    connect(machine, "cursor")
    machine.mem("disconnect", "cursor")
    assert snapshot(machine.home) == before


def test_a_link_stays_a_link(machine):
    put(machine.home, {"dotfiles/claude.json": "{}"})
    (machine.home / ".claude.json").symlink_to("dotfiles/claude.json")
    connect(machine, "claude-code")
    machine.mem("disconnect", "claude-code")
    assert (machine.home / ".claude.json").is_symlink() and contents(machine)["dotfiles/claude.json"] == b"{}"


def test_a_hooks_file_that_stays_keeps_what_cursor_needs_in_it(machine):
    mine = '{\n  // Mine.\n  "version": 1,\n  "hooks": {}\n}\n'
    put(machine.home, {".cursor/hooks.json": mine})
    connect(machine, "cursor")
    machine.mem("disconnect", "cursor")
    assert contents(machine) == {".cursor/hooks.json": mine.encode()}


@pytest.mark.parametrize("fault", ["does not parse", "read-only"])
def test_a_file_that_cannot_be_changed_stops_everything(machine, fault):
    connect(machine, "codex")
    if fault == "read-only":
        (machine.home / ".codex/hooks.json").chmod(0o444)
    else:
        put(machine.home, {".codex/hooks.json": "{"})
    before = snapshot(machine.home)
    done = machine.mem("disconnect", "codex", check=False)
    assert done.returncode and fault in done.stderr and snapshot(machine.home) == before


def test_a_client_with_no_file_gets_the_steps(machine):
    assert "Remove the server mem in its settings" in machine.mem("disconnect", "chatgpt").stdout
