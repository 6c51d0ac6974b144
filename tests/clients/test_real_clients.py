"""The real Claude Code and Codex programs, on what `mem connect` wrote. Their models are stand-ins on loopback."""

import contextlib
import json
import os
import subprocess
from typing import NamedTuple

import pytest
import tomlkit

from mem_universe.clients.setup_text import HOOKS_RECALL
from mem_universe.tools import TOOLS
from tests.clients.support import web_server
from tests.support import TOKEN, free_port, need, put

PROMPT = "Do a staging deploy."
CODEX_CONFIG = """\
# Mine.
check_for_update_on_startup = false
model = "stand-in"
model_provider = "stand-in"
analytics.enabled = false
features.plugins = false

[model_providers.stand-in]
name = "stand-in"
base_url = "{url}/v1"
"""


class ToolCall(NamedTuple):
    id: str
    tool: str
    arguments: dict


def events(*sent):
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in sent)
    return 200, {"Content-Type": "text/event-stream"}, body.encode()


def claude_reply(call=None):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "stand-in", "content": [], "usage": usage}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Understood."}
    if call:
        block = {"type": "tool_use", "id": call.id, "name": f"mcp__mem__{call.tool}", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    return events(
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    )


def codex_reply(call=None):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Understood."}]}
    if call:
        item = {"type": "function_call", "call_id": call.id, "namespace": "mcp__mem", "name": call.tool}
        item["arguments"] = json.dumps(call.arguments)
    return events(
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r"}},
    )


class Agent:
    """An agent program with a clean environment. `heard` is what its model was sent."""

    def __init__(self, home):
        self.heard, self.home, self.folder = "", home, home / "code/garden"
        self.folder.mkdir(parents=True)
        self.calls = []  # The tool calls that the model makes before it answers.

    def answer(self, path, body):
        reply = {"/v1/messages": claude_reply, "/v1/responses": codex_reply}.get(path.partition("?")[0])
        if not reply:
            return 404, {}, b"{}"
        self.heard += body.decode()
        is_a_turn = b"mcp__mem" in body  # Claude Code also asks a model for titles and the like, without tools.
        return reply(self.calls.pop(0) if self.calls and is_a_turn else None)

    def start(self, program, *arguments, **variables):
        env = {"HOME": str(self.home), "PATH": os.environ["PATH"], "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        # The stand-in is also the proxy, and tunnels nothing, so no request leaves this machine.
        env |= {"HTTPS_PROXY": self.url, "NO_PROXY": "127.0.0.1", "ANTHROPIC_BASE_URL": self.url}
        env |= {"ANTHROPIC_API_KEY": "stand-in", **variables}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([need(program), *arguments], cwd=self.folder, env=env, text=True, **pipes)

    def run(self, *command, **variables):
        with self.start(*command, **variables) as process:
            try:
                output = process.communicate(timeout=180)[0]
            finally:
                process.terminate()
        assert process.returncode == 0, output
        return output

    @contextlib.contextmanager
    def app_server(self):
        with self.start("codex", "app-server") as process:

            def ask(method, **params):
                print(json.dumps({"id": method, "method": method, "params": params}), file=process.stdin, flush=True)
                replies = (json.loads(line) for line in process.stdout if line.startswith("{"))
                reply = next(reply for reply in replies if reply.get("id") == method)
                assert "result" in reply, reply
                return reply["result"]

            ask("initialize", clientInfo={"name": "test", "version": "1"})
            print(json.dumps({"method": "initialized"}), file=process.stdin, flush=True)
            yield ask

    def trust_hooks(self):
        """What the user does in Codex's /hooks."""
        with self.app_server() as ask:
            (listed,) = ask("hooks/list", cwds=[str(self.folder)])["data"]
        config = self.home / ".codex/config.toml"
        trust = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in listed["hooks"]}
        config.write_text(f"{config.read_text()}\n{tomlkit.dumps({'hooks': {'state': trust}})}")
        return listed

    def prompt(self, client):
        command = ["codex", "exec", "--skip-git-repo-check"] if client == "codex" else ["claude", "-p"]
        return self.run(*command, PROMPT)


@pytest.fixture
def program(machine):
    agent = Agent(machine.home)
    with web_server(agent.answer) as agent.url:
        put(machine.home, {".codex/config.toml": CODEX_CONFIG.format(url=agent.url)})
        yield agent


@pytest.mark.parametrize("moved", [False, True])
def test_claude_code_connects(machine, program, daemon, moved):
    variables = {"CLAUDE_CONFIG_DIR": str(machine.home / "elsewhere")} if moved else {}
    machine.mem("connect", "claude-code", "--write", **variables)

    listed = program.run("claude", "mcp", "list", **variables)

    assert "Connected" in next(line for line in listed.splitlines() if line.startswith(f"mem: {daemon.url}/mcp"))
    again = machine.json("connect", "claude-code", "--write", **variables)
    assert {file["status"] for file in again["files"]} == {"unchanged"}


def test_codex_lists_the_tools(machine, program):
    machine.mem("connect", "codex", "--write")

    with program.app_server() as ask:
        (server,) = ask("mcpServerStatus/list")["data"]

    assert (server["name"], set(server["tools"])) == ("mem", set(TOOLS))


def test_codex_passes_a_whole_page_to_a_model_that_it_does_not_know(machine, program, daemon):
    machine.mem("connect", "codex", "--write")
    pages = {}
    for name, line in (("english", 'Line {} of a "long" note.\n'), ("chinese", "长笔记的第{}行。\n")):
        path = daemon.save(f"shared/{name}", "".join(map(line.format, range(2000))))["path"]
        pages[name] = daemon.read(path=path)
        program.calls.append(ToolCall(name, "read", {"path": path}))

    program.prompt("codex")

    last_request = json.loads(program.heard[program.heard.rindex('{"model"') :])
    outputs = {item["call_id"]: item["output"] for item in last_request["input"] if "output" in item}
    assert {name: json.loads(output[output.index("{") :]) for name, output in outputs.items()} == pages


@pytest.mark.parametrize(("client", "skills"), [("claude-code", ".claude/skills"), ("codex", ".agents/skills")])
def test_the_model_gets_the_line_the_briefing_the_pack_and_the_skill(machine, program, daemon, client, skills):
    skill = "---\nname: prune\ndescription: Prune the quince trees.\n---\nCut above a bud.\n"
    daemon.put_skill(name="prune", files=[{"path": "SKILL.md", "content": skill}])
    machine.mem("skill", "install", "prune", "--to", machine.home / skills, "--url", daemon.url, "--token", TOKEN)
    machine.mem("connect", client, "--write", "--hooks")
    if client == "codex":
        listed = program.trust_hooks()
        assert (len(listed["hooks"]), listed["warnings"], listed["errors"]) == (3, [], [])

    assert "Understood." in program.prompt(client)

    for expected in (HOOKS_RECALL, "ISO 8601", "irrigation controller", "wireguard tunnel", "- prune:"):
        assert expected in program.heard
    assert "anniversary" not in program.heard


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_an_unattended_run_recalls_and_writes_with_only_what_connect_wrote(machine, program, daemon, client):
    machine.mem("connect", client, "--write", "--hooks")
    path = f"personal/by-{client}.md"
    program.calls = [
        ToolCall("a", "recall", {"task": "staging deploy", "project": "bakery"}),
        ToolCall("b", "write", {"path": path, "content": "The kiln is cold."}),
        ToolCall("c", "edit", {"path": path, "old": "cold", "new": "hot"}),
        ToolCall("d", "delete", {"path": path}),
    ]

    program.prompt(client)

    assert program.calls == [] and "sourdough cluster" in program.heard
    assert daemon.text(path).endswith("The kiln is hot.")  # It is still there: `delete` was not granted.
    # Codex skips hooks until its user has trusted them, so there the briefing is missing.
    assert ("irrigation controller" in program.heard) == (client == "claude-code")


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_with_ask_an_unattended_run_cannot_write(machine, program, daemon, client):
    machine.mem("connect", client, "--write", "--ask")
    program.calls = [ToolCall("a", "write", {"path": "shared/unasked.md", "content": "No."})]

    program.prompt(client)

    assert program.calls == [] and "shared/unasked.md" not in daemon.paths()


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_a_prompt_is_answered_while_the_server_is_down(machine, program, client):
    down = f"http://127.0.0.1:{free_port()}"
    written = machine.json("connect", client, "--write", "--hooks", "--url", down, "--token", TOKEN, check=False)
    assert len(written["files"]) == 4
    if client == "codex":
        program.trust_hooks()

    assert "Understood." in program.prompt(client)
    assert PROMPT in program.heard
