import json
import os
import re
import subprocess
import sys

import pytest
from fastmcp.client.transports import StdioTransport

from tests.support import BIN, READ_TOKEN, ROOT, TOKEN, eventually, git, lend_bytecode, need, with_client

NOTE = "# Staging 部署\n\nStaging deploys need the VPN. 部署到预发环境之前要先连接虚拟专用网络。\n"


def call(target, tool, arguments, **options):
    return with_client(target, lambda client: client.call_tool(tool, arguments), **options)


def share_a_note(serve, remote, **settings):
    first = serve("first", MEM_STORE_REMOTE=remote, MEMORY_READ_TOKEN=READ_TOKEN, **settings)
    written = call(f"{first.url}/mcp", "write", {"path": "shared/lessons/vpn", "content": NOTE}, auth=TOKEN)
    assert json.loads(written.content[0].text) == written.structured_content

    for query in ("deploying to staging", "专用网络"):
        found = call(f"{first.url}/{READ_TOKEN}/mcp", "search", {"query": query}).structured_content["results"]
        assert [(result["path"], result["type"]) for result in found] == [("shared/lessons/vpn.md", "lesson")]

    commit = written.structured_content["commit"]
    eventually(lambda: git(remote, "rev-parse", "main", check=False) == commit)
    assert git(remote, "log", "--format=%an", "main") == "owner"
    second = serve("second", MEM_STORE_REMOTE=remote, **settings)
    eventually(lambda: second.found("预发环境") == ["shared/lessons/vpn.md"])
    assert second.text("shared/lessons/vpn").endswith(NOTE)

    for daemon in (first, second):
        assert daemon.stop() == 0
        assert git(daemon.store, "status", "--porcelain") == ""
        assert not (daemon.store / ".git/index.lock").exists()
        git(daemon.store, "fsck", "--strict")
        assert TOKEN not in daemon.log
        assert READ_TOKEN not in daemon.log


def test_one_agent_writes_another_finds_it_and_it_is_a_commit_on_the_remote(serve, remote):
    share_a_note(serve, remote, program=BIN / "mem")


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.installing
def test_an_installed_copy_does_the_same(source, serve, remote, tmp_path):
    uv = need("uv")
    checkout = tmp_path / "checkout"
    git(ROOT, "checkout-index", "--all", f"--prefix={checkout}/")
    if source == "wheel":
        subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path, checkout], check=True)
        (wanted,) = tmp_path.glob("*.whl")
    else:
        for arguments in (["init"], ["add", "."], ["commit", "-m", "Release"]):
            git(checkout, *arguments)
        wanted = f"git+file://{checkout}"
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, tmp_path / "venv"], check=True)
    install = [uv, "pip", "install", "--quiet", "--python", tmp_path / "venv", "-c", ROOT / "requirements.txt", wanted]
    subprocess.run(install, check=True)
    lend_bytecode(tmp_path / "venv")
    share_a_note(serve, remote, program=tmp_path / "venv/bin/mem")


def test_stdio_offers_the_same_tools_as_the_owner(tmp_path):
    async def work(client):
        await client.call_tool("write", {"path": "personal/猫", "content": "我家的猫很懒"})
        return len(await client.list_tools()), await client.call_tool("search", {"query": "猫"})

    transport = StdioTransport(str(BIN / "mem-server"), [], env={"MEM_HOME": str(tmp_path)}, keep_alive=False)
    tools, found = with_client(transport, work)
    assert (tools, found.structured_content["results"][0]["path"]) == (16, "personal/猫.md")
    assert git(tmp_path / "store", "log", "--format=%an") == "owner"


@pytest.mark.parametrize("ending", ["end of input", "SIGTERM"])
def test_stdio_prints_only_the_protocol_and_leaves_a_clean_store(tmp_path, ending):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    write = {"name": "write", "arguments": {"path": "shared/a", "content": "周末去图书馆还书"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([BIN / "mem-server"], env=os.environ | {"MEM_HOME": str(tmp_path)}, **pipes) as server:
        for number, (method, params) in enumerate([("initialize", hello), ("tools/call", write)]):
            print(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}), file=server.stdin)
            server.stdin.flush()
            assert json.loads(server.stdout.readline())["id"] == number
        server.terminate() if ending == "SIGTERM" else server.stdin.close()
        assert server.wait(60) == 0
        assert server.stdout.read() == ""
        assert "Made a new store" in server.stderr.read()
    assert git(tmp_path / "store", "status", "--porcelain") == ""


def third_party(tmp_path, *command):
    (tmp_path / "scratch").mkdir(exist_ok=True)
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path / "scratch"),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    return subprocess.run(
        command, env=env, cwd=env["HOME"], capture_output=True, text=True, check=True, timeout=180
    ).stdout


def test_claude_code_connects_with_the_line_that_the_daemon_prints(serve, tmp_path):
    need("claude")
    daemon = serve()
    line = re.search(r"claude mcp add .*", daemon.log)[0]
    assert "token show" in line
    third_party(tmp_path, "sh", "-c", re.sub(r"\$\(.*\)", TOKEN, line))
    assert re.search(r"mem: .*Connected", third_party(tmp_path, "claude", "mcp", "list"))


def test_the_mcp_inspector_calls_a_tool(serve, tmp_path):
    inspector = need("mcp-inspector")
    daemon = serve()
    daemon.save("shared/vpn", NOTE)
    connection = [f"{daemon.url}/mcp", "--transport", "http", "--header", f"Authorization: Bearer {TOKEN}"]
    tool = ["--method", "tools/call", "--tool-name", "search", "--tool-arg", "query=VPN"]
    result = json.loads(third_party(tmp_path, inspector, "--cli", *connection, *tool))
    assert result["structuredContent"]["results"][0]["path"] == "shared/vpn.md"
