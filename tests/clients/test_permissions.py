import json
import tomllib

import pytest

from mem_universe.clients.permissions import wanted_tools
from tests.clients.support import snapshot
from tests.support import put

WANTED = list(wanted_tools())
READING = [tool for tool, only_reads in wanted_tools().items() if only_reads]
CLAUDE, CODEX, GEMINI = ".claude/settings.json", ".codex/config.toml", ".gemini/settings.json"
POLICY = ".gemini/policies/mem.toml"


def but(*withheld):
    return [tool for tool in WANTED if tool not in withheld]


def connect(machine, client, files):
    """The report of a run on these files. A second run must report the same tools, and change nothing."""
    put(machine.home, {path: text if isinstance(text, str) else json.dumps(text) for path, text in files.items()})
    report, written = machine.json("connect", client, "--write"), snapshot(machine.home)
    assert machine.json("connect", client, "--write")["allowed"] == report["allowed"]
    assert snapshot(machine.home) == written
    return report


def value_of(machine, path):
    return (tomllib if path.endswith(".toml") else json).loads((machine.home / path).read_text())


def test_the_command_says_what_it_granted_and_with_ask_grants_nothing(machine):
    assert "unasked" not in machine.mem("connect", "claude-code", "--write", "--ask").stdout
    assert not (machine.home / CLAUDE).exists()
    printed = machine.mem("connect", "claude-code", "--write").stdout
    assert f"may call these tools unasked: {', '.join(WANTED)}." in printed
    assert {"recall", "read", "write", "edit"} <= set(WANTED)
    assert not {"delete", "move", "batch", "restore", "put_skill"} & set(WANTED)


@pytest.mark.parametrize(
    ("rules", "granted"),
    [
        ({"allow": ["Bash(ls)"], "deny": ["mcp__memory", "Write"]}, WANTED),
        ({"deny": ["mcp__mem__write"], "ask": ["mcp__mem__ed*"]}, but("write", "edit")),
        ({"defaultMode": "plan"}, READING),
        ({"ask": ["mcp__mem"]}, []),
        ({"deny": ["mcp__*"]}, []),
    ],
)
def test_claude_code_gets_a_rule_for_each_tool_that_the_owner_has_not_ruled_on(machine, rules, granted):
    report = connect(machine, "claude-code", {CLAUDE: {"permissions": rules}})
    allow = rules.get("allow", []) + [f"mcp__mem__{tool}" for tool in granted]
    assert value_of(machine, CLAUDE) == {"permissions": rules | ({"allow": allow} if allow else {})}
    assert report["allowed"] == granted
    assert any("Left to your own settings" in remark for remark in report["remarks"]) == (granted != WANTED)


def test_a_rule_for_the_whole_server_needs_no_more(machine):
    settings = {"permissions": {"allow": ["mcp__mem"]}}
    assert connect(machine, "claude-code", {CLAUDE: settings})["allowed"] == WANTED
    assert value_of(machine, CLAUDE) == settings


@pytest.mark.parametrize(("text", "mode"), [("{", 0o644), ('{"permissions": {"allow": 1}}', 0o644), ("{}", 0o444)])
def test_settings_that_cannot_be_changed_stop_only_the_grant(machine, text, mode):
    put(machine.home, {CLAUDE: text})
    (machine.home / CLAUDE).chmod(mode)
    report = connect(machine, "claude-code", {})
    assert report["check"]["ok"] and report["allowed"] == [] and (machine.home / CLAUDE).read_text() == text
    assert any("No tool was granted" in remark and CLAUDE in remark for remark in report["remarks"])


@pytest.mark.parametrize(
    ("config", "modes", "granted"),
    [
        ("", {"write": "approve", "edit": "approve"}, WANTED),
        (
            '[mcp_servers.mem.tools.write]\napproval_mode = "prompt"',
            {"write": "prompt", "edit": "approve"},
            but("write"),
        ),
        ('[mcp_servers.mem]\ndisabled_tools = ["edit"]', {"write": "approve", "edit": None}, but("edit")),
        ('[mcp_servers.mem]\nenabled_tools = ["read"]', {"write": None, "edit": None}, ["read"]),
        ('[mcp_servers.mem]\ndefault_tools_approval_mode = "prompt"', {"write": None, "edit": None}, []),
        ('[mcp_servers.mem]\ndefault_tools_approval_mode = "writes"', {"write": None, "edit": None}, READING),
        ('[mcp_servers.mem]\ndefault_tools_approval_mode = "approve"', {"write": None, "edit": None}, WANTED),
        ('approval_policy = "untrusted"', {"write": None, "edit": None}, READING),
    ],
)
def test_codex_approves_a_changing_tool_only_where_the_owner_has_set_no_mode(machine, config, modes, granted):
    assert connect(machine, "codex", {CODEX: config})["allowed"] == granted
    tools = value_of(machine, CODEX)["mcp_servers"]["mem"].get("tools", {})
    assert {tool: tools.get(tool, {}).get("approval_mode") for tool in modes} == modes
    assert config.rpartition("\n")[2] in (machine.home / CODEX).read_text()


def test_gemini_gets_a_policy_that_every_rule_of_the_owners_beats(machine):
    settings = {"mcpServers": {"mem": {"excludeTools": ["edit"]}}, "tools": {"confirmationRequired": ["mcp_mem_write"]}}
    assert connect(machine, "gemini", {GEMINI: settings})["allowed"] == but("write", "edit")
    (rule,) = value_of(machine, POLICY)["rule"]
    assert (rule["toolName"], rule["priority"], "plan" in rule["modes"]) == (but("write", "edit"), 0, False)
    assert connect(machine, "gemini", {GEMINI: {}})["allowed"] == value_of(machine, POLICY)["rule"][0]["toolName"]

    rewritten = (machine.home / POLICY).read_text().replace('"allow"', '"ask_user"')
    assert connect(machine, "gemini", {POLICY: rewritten})["allowed"] == []
    assert (machine.home / POLICY).read_text() == rewritten


def test_gemini_gets_nothing_for_a_server_that_the_owner_distrusts(machine):
    assert connect(machine, "gemini", {GEMINI: {"mcpServers": {"mem": {"trust": False}}}})["allowed"] == []
    assert not (machine.home / POLICY).exists()


def test_cursors_allowlists_are_added_to_and_never_made(machine):
    assert connect(machine, "cursor", {})["allowed"] == [] and list(snapshot(machine.home)) == [".cursor/mcp.json"]
    editor, cli = ".cursor/permissions.json", ".cursor/cli-config.json"
    files = {editor: {"mcpAllowlist": ["x:*"]}, cli: {"permissions": {"allow": [], "deny": ["Mcp(*:edit)"]}}}
    assert connect(machine, "cursor", files)["allowed"] == but("edit")
    assert value_of(machine, editor)["mcpAllowlist"] == ["x:*", *(f"mem:{tool}" for tool in but("edit"))]
    assert value_of(machine, cli)["permissions"]["allow"] == [f"Mcp(mem:{tool})" for tool in but("edit")]
