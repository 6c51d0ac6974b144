import json
import re
import tomllib

import pytest
from fastmcp.client.transports import StdioTransport

from mem_universe.access import Tokens
from mem_universe.clients import jsonc
from mem_universe.clients.catalog import CLIENTS
from mem_universe.clients.setup_text import HOOKS_RECALL, RECALL_FIRST, setup_text
from mem_universe.tools import INSTRUCTIONS, TOOLS
from tests.clients.support import Machine, shared_daemon, snapshot, web_server
from tests.support import ROOT, TOKEN, Http, free_port, mem, put, with_client

FILES = {
    "claude-code": (".claude.json", "mcpServers", {"type": "http"}, ".claude/CLAUDE.md"),
    "codex": (".codex/config.toml", "mcp_servers", {}, ".codex/AGENTS.md"),
    "cursor": (".cursor/mcp.json", "mcpServers", {}, None),
    "vscode": (".copilot/mcp-config.json", "mcpServers", {"type": "http"}, ".copilot/instructions/mem.instructions.md"),
    "gemini": (".gemini/settings.json", "mcpServers", {"type": "http"}, ".gemini/GEMINI.md"),
    "opencode": (".config/opencode/opencode.json", "mcp", {"type": "remote"}, ".config/opencode/AGENTS.md"),
}
A_TOKEN = re.compile(r"mem_\w{43}")


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with shared_daemon(tmp_path_factory) as started:
        yield started


@pytest.fixture
def tokens(daemon):
    tokens = Tokens(daemon.home / "state")
    yield tokens
    for name in names(tokens):
        tokens.revoke(name)


@pytest.fixture
def here(tmp_path, daemon, tokens):
    return Machine(tmp_path / "here", MEM_HOME=daemon.home, MEM_PORT=daemon.port)


@pytest.fixture
def laptop(tmp_path):
    return Machine(tmp_path / "laptop")


def names(tokens):
    return [row["name"] for row in tokens.describe()]


def entry_of(machine, client):
    path, key, *_ = FILES[client]
    return (tomllib if client == "codex" else jsonc).loads((machine.home / path).read_text())[key]["mem"]


def token_in(machine, client):
    return A_TOKEN.search((machine.home / FILES[client][0]).read_text())[0]


@pytest.mark.parametrize("client", sorted(CLIENTS.keys() - {"claude-desktop"}))
def test_the_printed_set_up_has_a_new_token_that_writes_under_the_clients_name(here, daemon, client):
    printed = here.mem("connect", client).stdout

    token = A_TOKEN.search(printed)[0]
    assert setup_text(client, daemon.url, token) in printed and RECALL_FIRST in printed and "Connected" in printed
    daemon.client(token).save(f"shared/{client}.md", "Hello.")
    assert f"updated_by: {client}" in daemon.text(f"shared/{client}.md")
    assert snapshot(here.home) == {}


@pytest.mark.parametrize("client", FILES)
def test_write_makes_the_clients_files_and_a_second_run_changes_nothing(here, daemon, tokens, client):
    path, _, fixed, instructions = FILES[client]

    printed = here.mem("connect", client, "--write").stdout

    headers = {
        "http_headers" if client == "codex" else "headers": {"Authorization": f"Bearer {token_in(here, client)}"}
    }
    assert entry_of(here, client).items() >= {**fixed, "url": f"{daemon.url}/mcp", **headers}.items()
    assert (here.home / path).stat().st_mode & 0o777 == 0o600
    assert RECALL_FIRST in ((here.home / instructions).read_text() if instructions else printed)
    assert "Connected" in printed and not A_TOKEN.search(printed)
    before = snapshot(here.home)
    again = here.json("connect", client, "--write")
    assert snapshot(here.home) == before and names(tokens) == [client]
    assert again["check"]["ok"] and {file["status"] for file in again["files"]} == {"unchanged"}


@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [("", "utf-8", "\n"), ("\ufeff", "utf-8", "\r\n"), ("\ufeff", "utf-16-be", "\r\n"), ("", "gb18030", "\n")],
)
def test_the_owners_bytes_stay_however_the_files_were_saved(here, daemon, mark, encoding, newline):
    def saved(text):
        return (mark + text.replace("\n", newline)).encode(encoding)

    settings = (
        '{\n\t// 我的设置\n\t"mcpServers": {\n\t\t"other": {"url": "http://a//b"}, /* old */%s\n\t},\n\t"n": 1.50\n}'
    )
    config = '# 我的设置\n[mcp_servers.other]\ncommand   = "x"  # old\n\n# Looks.\n[tui]\n'
    files = {
        ".gemini/settings.json": settings % "",
        ".gemini/GEMINI.md": "# 我的规则\nBe brief.",
        ".codex/config.toml": config,
    }
    put(here.home, {path: saved(text) for path, text in files.items()})

    for client in ("gemini", "codex", "gemini", "codex"):
        here.mem("connect", client, "--write", "--ask", "--token", TOKEN)

    url, bearer = f"{daemon.url}/mcp", f"Bearer {TOKEN}"
    entry = json.dumps({"type": "http", "url": url, "headers": {"Authorization": bearer}}, indent="\t")
    assert [(here.home / path).read_bytes() for path in files] == [
        saved(settings % f'\n"mem": {entry},'.replace("\n", "\n\t\t")),
        saved(f"# 我的规则\nBe brief.\n\n{RECALL_FIRST}\n"),
        saved(f'{config}\n[mcp_servers.mem]\nurl = "{url}"\nhttp_headers = {{Authorization = "{bearer}"}}\n'),
    ]


def test_an_older_entry_loses_its_transport_and_keeps_the_owners_options(here, daemon):
    old = '[mcp_servers.mem]\ncommand = "mem-server"\nenv = { A = "b" }\ntool_timeout_sec = 9 # Slow link.\n'
    put(here.home, {".codex/config.toml": old + 'http_headers = { X-Proxy = "p", authorization = "Bearer old" }\n'})

    here.mem("connect", "codex", "--write", "--ask", "--token", TOKEN)

    headers = {"X-Proxy": "p", "Authorization": f"Bearer {TOKEN}"}
    assert entry_of(here, "codex") == {"url": f"{daemon.url}/mcp", "tool_timeout_sec": 9, "http_headers": headers}
    assert "# Slow link." in (here.home / ".codex/config.toml").read_text()


def test_links_stay_links_and_only_a_file_with_a_token_changes_its_mode(here):
    dotfiles = here.home / "dotfiles"
    put(dotfiles, {"claude.json": "{}", "claude/CLAUDE.md": "Mine.\n"})
    for name in ("claude.json", "claude"):
        (here.home / f".{name}").symlink_to(f"dotfiles/{name}")
    (dotfiles / "claude.json").chmod(0o644)
    (dotfiles / "claude/CLAUDE.md").chmod(0o664)

    printed = here.mem("connect", "claude-code", "--write", "--ask").stdout

    assert (here.home / ".claude.json").is_symlink() and (here.home / ".claude").is_symlink()
    modes = {path: mode & 0o777 for path, (_, mode, _) in snapshot(dotfiles).items()}
    assert modes == {"claude.json": 0o600, "claude/CLAUDE.md": 0o664}
    assert token_in(here, "claude-code") and "Keep it out of git" in printed


@pytest.mark.parametrize(
    ("client", "path", "content", "cause"),
    [
        ("claude-code", ".claude.json", '{\n"a": oops}', "line 2"),
        ("claude-code", ".claude.json", "[]", "object"),
        ("claude-code", ".claude.json", '{"mcpServers": []}', "mcpServers"),
        ("claude-code", ".claude.json", "[" * 100_000, "parse"),
        ("claude-code", ".claude.json/x", "", "not a file"),
        ("claude-code", ".claude/CLAUDE.md", b"\x89PNG\0\1\2\3\xff", "not text"),
        ("claude-code", ".claude/settings.json", '{"hooks": {"SessionStart": {}}}', "SessionStart"),
        ("codex", ".codex/config.toml", "model = \n", "line 1"),
        ("codex", ".codex/hooks.json", "{", "parse"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_parsed_stops_everything(here, tokens, client, path, content, cause):
    put(here.home, {path: content})
    before = snapshot(here.home)

    done = here.mem("connect", client, "--write", "--hooks", check=False)

    assert done.returncode and cause in done.stderr and path.removesuffix("/x") in done.stderr
    assert snapshot(here.home) == before and names(tokens) == []


def test_a_read_only_file_is_left_alone(here):
    put(here.home, {".codex/AGENTS.md": "Mine."})
    (here.home / ".codex/AGENTS.md").chmod(0o444)
    assert "read-only" in here.mem("connect", "codex", "--write", check=False).stderr
    assert list(snapshot(here.home)) == [".codex/AGENTS.md"]


@pytest.mark.parametrize(
    ("client", "variable", "expected"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", {".claude.json", "CLAUDE.md", "settings.json"}),
        ("codex", "CODEX_HOME", {"config.toml", "AGENTS.md"}),
        ("opencode", "XDG_CONFIG_HOME", {"opencode/opencode.json", "opencode/AGENTS.md"}),
        ("gemini", "GEMINI_CLI_HOME", {".gemini/settings.json", ".gemini/GEMINI.md", ".gemini/policies/mem.toml"}),
        ("vscode", "COPILOT_HOME", {"mcp-config.json", "instructions/mem.instructions.md"}),
    ],
)
def test_a_moved_config_folder_is_honoured(here, tmp_path, client, variable, expected):
    here.mem("connect", client, "--write", **{variable: tmp_path / "moved"})
    assert set(snapshot(tmp_path / "moved")) == expected and snapshot(here.home) == {}


def test_the_file_that_the_client_prefers_is_the_one_changed(here):
    put(
        here.home, {".config/opencode/opencode.jsonc": "{}", ".codex/AGENTS.override.md": "A", ".claude/CLAUDE.md": "B"}
    )
    opencode, codex = (here.json("connect", client, "--write") for client in ("opencode", "codex"))
    assert opencode["files"][0]["path"].endswith(".jsonc") and codex["files"][1]["path"].endswith(".override.md")
    assert "in place of ~/.claude/CLAUDE.md" in opencode["remarks"][0]


def test_a_revoked_token_is_replaced_and_one_in_use_elsewhere_is_not(here, tokens):
    here.mem("connect", "codex", "--write")
    tokens.revoke("codex")
    elsewhere = tokens.create("codex", "write")

    assert here.json("connect", "codex", "--write")["token_created"] == "codex-2"

    assert [tokens.identify(token).name for token in (elsewhere, token_in(here, "codex"))] == ["codex", "codex-2"]


def test_with_the_server_down_the_files_are_written_once_and_the_failure_is_reported(tmp_path):
    machine = Machine(tmp_path, MEM_PORT=free_port())
    first = mem(tmp_path / "mem-home", "connect", "codex", "--write", check=False, **machine.settings)
    assert first.returncode == 1 and "The set-up is written" in first.stderr and "cannot be reached" in first.stderr
    before = snapshot(tmp_path)
    assert not machine.json("connect", "codex", "--write", check=False)["check"]["ok"]
    assert snapshot(tmp_path) == before


def test_a_refused_token_does_not_replace_one_that_works(here):
    here.mem("connect", "cursor", "--write")
    before = snapshot(here.home)
    done = here.mem("connect", "cursor", "--write", "--token", "mistyped-0123456789", check=False)
    assert done.returncode and "forbidden" in done.stderr and "mistyped" not in done.stderr
    assert snapshot(here.home) == before


def test_for_a_server_elsewhere_it_says_how_to_make_a_token(laptop, daemon):
    printed = laptop.mem("connect", "codex", "--url", daemon.url).stdout
    refused = laptop.mem("connect", "codex", "--url", daemon.url, "--write", check=False)
    assert "Bearer <token>" in printed and refused.returncode
    assert all("mem token create codex --role write" in text for text in (printed, refused.stderr))
    assert snapshot(laptop.home) == {}


def test_on_another_local_port_a_token_is_kept_only_if_that_server_takes_it(here, laptop, daemon):
    assert here.json("connect", "codex", "--url", daemon.url, MEM_PORT="")["token_created"] == "codex"
    laptop.mem("token", "show")
    assert laptop.json("connect", "codex", "--url", daemon.url)["token"] is None
    assert [row["name"] for row in laptop.json("token", "list")["tokens"]] == ["owner"]


@pytest.mark.parametrize("form", ["{url}/ --token {token}", "{url}/mcp/ --token {token}", "{url}/{token}/mcp"])
def test_a_laptop_takes_any_form_of_the_url_and_remembers_its_server(laptop, daemon, form):
    laptop.mem("connect", "cursor", "--write", "--url", *form.format(url=daemon.url, token=TOKEN).split())
    assert entry_of(laptop, "cursor") == {"url": f"{daemon.url}/mcp", "headers": {"Authorization": f"Bearer {TOKEN}"}}
    assert laptop.json("connect", "cursor", "--write")["files"][0]["status"] == "unchanged"


def test_the_server_and_token_may_come_from_the_environment(laptop, daemon):
    assert laptop.json("connect", "generic", MEM_URL=daemon.url, MEM_TOKEN=TOKEN)["check"]["ok"]


def test_a_saved_token_is_not_sent_to_another_server(laptop, daemon):
    laptop.mem("connect", "cursor", "--write", "--url", daemon.url, "--token", TOKEN)
    asked = []
    with web_server(lambda path, _: asked.append(path) or (200, {}, b"")) as other:
        assert laptop.mem("connect", "cursor", "--write", "--url", other, check=False).returncode
    assert asked == []


@pytest.mark.parametrize("url", ["mem.test", "http://127.0.0.1:port", "http://[::1", "http://127.0.0.1:1/?a=b"])
def test_a_bad_url_is_named(laptop, url):
    assert "invalid: the server's URL" in laptop.mem("connect", "codex", "--url", url, check=False).stderr


def test_an_unknown_client_gets_the_list(laptop):
    assert ", ".join(CLIENTS) in laptop.mem("connect", "claude", check=False).stderr


@pytest.mark.parametrize("client", ["claude-ai", "chatgpt"])
def test_a_web_client_gets_a_url_that_works_alone(here, client):
    printed = here.mem("connect", client, "--write").stdout
    assert "skills" in Http(re.search(r"http\S+/mem_\w+/mcp", printed)[0]).list_skills()
    assert "no file to write" in printed and "public HTTPS" in printed and snapshot(here.home) == {}


@pytest.mark.parametrize(
    ("url", "remark"),
    [
        ("https://mem.example.com", ""),
        ("http://mem.example.com", "public HTTPS"),
        ("https://192.168.1.4", "public HTTPS"),
        ("https://100.101.1.4", "public HTTPS"),
        ("https://nas.local", "public HTTPS"),
        ("https://nas.tail1234.ts.net", "Funnel"),
    ],
)
def test_a_web_client_is_warned_of_an_address_that_it_cannot_reach(url, remark):
    assert re.findall("public HTTPS|Funnel", setup_text("chatgpt", url, TOKEN)) == ([remark] if remark else [])


def desktop_entry(report):
    with open(report["files"][0]["path"]) as file:
        return json.load(file)["mcpServers"]["mem"]


def test_claude_desktop_starts_the_local_server_itself(laptop):
    report = laptop.json("connect", "claude-desktop", "--write", MEM_STAMPS="off")
    entry = desktop_entry(report)
    assert re.fullmatch("/.*/mem-server", entry["command"]) and entry["env"] == {"MEM_HOME": f"{laptop.home}/mem-home"}
    assert report["check"]["ok"] and (laptop.home / "mem-home/store/.git").is_dir()
    assert "MEM_STAMPS" in report["remarks"][0] and RECALL_FIRST in report["setup"]


def test_claude_desktop_reaches_a_server_elsewhere_through_the_bridge(laptop, daemon, tokens):
    token = tokens.create("desktop", "write")
    entry = desktop_entry(laptop.json("connect", "claude-desktop", "--write", "--url", daemon.url, "--token", token))

    async def work(client):
        await client.call_tool("write", {"path": "shared/desk.md", "content": "From the desk."})
        missing = await client.call_tool("read", {"path": "shared/nowhere.md"}, raise_on_error=False)
        return {tool.name for tool in await client.list_tools()}, missing.content[0].text, client.instructions

    env = entry["env"] | {"HOME": str(laptop.home)}
    listed, error, instructions = with_client(
        StdioTransport(entry["command"], entry["args"], env, keep_alive=False), work
    )

    assert listed == set(TOOLS) and error.startswith("not_found") and instructions == INSTRUCTIONS
    assert "updated_by: desktop" in daemon.text("shared/desk.md") and token not in entry["args"]
    assert laptop.json("connect", "claude-desktop", "--write")["files"][0]["status"] == "unchanged"


def test_the_manual_covers_every_client():
    manual = (ROOT / "docs/clients.md").read_text()
    assert [name for name in CLIENTS if f"| `{name}` |" not in manual] == []
    assert RECALL_FIRST in manual and HOOKS_RECALL in manual
