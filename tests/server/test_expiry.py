"""A token that has expired is refused at every way in, with words that say so."""

import json
import time
from types import SimpleNamespace
from unittest import mock

import pytest
from fastmcp.client.transports import StdioTransport

from mem_universe.errors import Forbidden
from tests.console.support import Reader
from tests.server.clients import LIST_TOOLS, OAuthClient, running
from tests.support import BIN, mem, with_client

EXPIRED = "he token ana expired at"
SKILL = "---\nname: prune\ndescription: Prune a tree.\n---\nCut."


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with running(tmp_path_factory, MEM_OAUTH="on") as started:
        started.save("shared/skills/prune/SKILL.md", SKILL)
        yield started


def download_path(daemon, token):
    return daemon.client(token).get_skill(name="prune")["download_url"].removeprefix(daemon.url)


@pytest.fixture(scope="module")
def ana(daemon):
    """What a token had while it worked. Then its expiry is moved into the past, so that no test waits or races."""
    token = mem(daemon.home, "token", "create", "ana", "--role", "write", "--expires", "24h").stdout.strip()
    client = OAuthClient(daemon.url)
    issued = client.sign_in(token)
    downloads = [download_path(daemon, each) for each in (token, issued["access_token"])]
    assert [daemon.request(path)[0] for path in downloads] == [200, 200]
    had = SimpleNamespace(token=token, client=client, issued=issued, downloads=downloads, session=Reader(daemon, token))
    had.code = client.code(token)
    file = daemon.home / "state/tokens.json"
    stored = json.loads(file.read_text())
    next(record for record in stored["tokens"] if record["name"] == "ana")["expires"] = "2020-01-01T00:00Z"
    file.write_text(json.dumps(stored))
    return had


@pytest.mark.parametrize(("route", "body"), [("/mcp", LIST_TOOLS), ("/hook", {}), ("/status", None)])
def test_the_token_and_its_grant_are_refused_at_each_route(daemon, ana, route, body):
    for token in (ana.token, ana.issued["access_token"]):
        status, reply, headers = daemon.request(route, body, token)
        assert (status, EXPIRED in reply.decode(), "invalid_token" in headers["WWW-Authenticate"]) == (401, True, True)


def test_in_a_path_it_gets_no_401_which_would_start_oauth(daemon, ana):
    status, reply, _ = daemon.request(f"/{ana.token}/mcp", LIST_TOOLS)
    assert (status, EXPIRED in reply.decode()) == (404, True)


def test_an_mcp_client_and_a_command_say_why(daemon, ana):
    with pytest.raises(Exception, match=EXPIRED):
        with_client(f"{daemon.url}/mcp", lambda client: client.list_tools(), auth=ana.token)
    with pytest.raises(Forbidden, match=EXPIRED):
        daemon.client(ana.token).list()


def test_the_stdio_bridge_says_why(daemon, ana, tmp_path):
    env = {"MEM_URL": daemon.url, "MEM_TOKEN": ana.token, "MEM_HOME": str(tmp_path)}
    bridge = StdioTransport(str(BIN / "mem"), ["bridge"], env, keep_alive=False)
    with pytest.raises(Exception, match=EXPIRED):
        with_client(bridge, lambda client: client.call_tool("list", {}))


def test_its_download_links_end(daemon, ana):
    for status, reply, _ in map(daemon.request, ana.downloads):
        assert (status, EXPIRED in reply.decode()) == (404, True)


def test_its_grant_is_not_renewed_and_it_approves_no_other(ana):
    refused = ana.client.refresh(ana.issued).json()
    assert (refused["error"], EXPIRED in refused["error_description"]) == ("invalid_grant", True)
    assert ana.client.exchange(ana.code).json()["error"] == "invalid_grant"
    page = ana.client.http.post(ana.client.page(), data={"token": ana.token})
    assert (page.status_code, EXPIRED in page.text) == (403, True)


def test_its_console_session_ends_and_it_starts_no_other(daemon, ana):
    Reader(daemon)  # A sign-in clears away the sessions that are over, which must not lose the cause.
    page = ana.session.get("notes")
    assert EXPIRED in page.select_one("[role=alert]").text and page.select("[type=password]")
    form = {"csrf": page.select_one("[name=csrf]")["value"], "token": ana.token}
    for address, status in (("delete/shared/skills/prune/SKILL.md", 403), ("sign-in", 401)):
        reply = ana.session.http.post(address, data=form)
        assert (reply.status_code, EXPIRED in reply.text) == (status, True)


def test_the_list_shows_expiry_dates_and_invitations(daemon, ana):
    with mock.patch("time.time", return_value=time.time() - 8 * 86400):
        daemon.tokens.invite("late", "read", ["shared"])
    mem(daemon.home, "invite", "soon", "--scope", "shared", "--expires", "2999-01-02T03:04:05Z")
    lines = {line.split()[0]: line for line in mem(daemon.home, "token", "list").stdout.splitlines()}
    assert lines["ana"].endswith("2020-01-01T00:00:00Z (expired)") and "link expired" in lines["late"]
    assert lines["soon"].split()[1:3] == ["invitation", "read"] and "2999-01-02T03:04:05Z" in lines["soon"]


def test_a_new_token_with_an_old_name_gets_no_download_link_session_or_conversation_of_the_old(daemon):
    daemon.save("shared/lessons/quince", "# Quince pruning\nPrune the quince in late winter.")
    prompt = {"hook_event_name": "UserPromptSubmit", "session_id": "1", "prompt": "quince pruning in winter?"}

    def is_told(token):
        return b"lessons/quince" in daemon.request("/hook", prompt, token)[1]

    old = daemon.tokens.create("ben", "write")
    download, session = download_path(daemon, old), Reader(daemon, old)
    assert [is_told(old), is_told(old)] == [True, False]
    daemon.tokens.revoke("ben")
    assert is_told(daemon.tokens.create("ben", "write"))
    assert daemon.request(download)[0] == 404
    assert session.get("notes").select("[type=password]")
