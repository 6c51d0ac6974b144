import http.client
import json
import socket

import pytest

from mem_universe import __version__
from tests.server.clients import LIST_TOOLS, running
from tests.support import READ_TOKEN, ROOT, TOKEN, git

MIB = 1024 * 1024
ALLOWED = "https://app.example"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with running(tmp_path_factory, MEM_ALLOWED_ORIGINS=ALLOWED) as started:
        yield started


@pytest.fixture
def token(daemon):
    """A named token of the test's own."""
    return daemon.tokens.create(f"agent{len(daemon.tokens.describe())}", "write")


@pytest.mark.parametrize("route", ["/mcp", "/hook", "/status"])
@pytest.mark.parametrize(
    "header", ["", "Bearer", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", "Bearer é"]
)
def test_a_missing_or_wrong_bearer_token_gets_401(daemon, route, header):
    status, _, headers = daemon.request(route, LIST_TOOLS, headers={"Authorization": header} if header else {})
    assert (status, headers["WWW-Authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize("path", [f"/{TOKEN}x/mcp", f"/{TOKEN.upper()}/hook", "/%E7%8C%AB/mcp", f"/a/{TOKEN}/mcp"])
def test_a_wrong_path_token_gets_404_whatever_the_header_says(daemon, path):
    for bearer in (None, TOKEN):
        status, body, headers = daemon.request(path, LIST_TOOLS, bearer)
        assert (status, headers["WWW-Authenticate"], TOKEN.encode() in body) == (404, None, False)


def test_the_schemes_case_and_stray_spaces_do_not_matter(daemon, token):
    assert daemon.request("/mcp", LIST_TOOLS, headers={"Authorization": f"bearer  {token} "})[0] == 200


def test_a_trailing_slash_changes_nothing(daemon, token):
    for path in ("/mcp/", f"/{token}/mcp/", "/hook/", f"/{token}/hook/"):
        assert daemon.request(path, LIST_TOOLS, token)[0] == 200, path
    assert json.loads(daemon.request("/health/")[1]) == {"status": "ok"}
    assert (daemon.request("/status/")[0], daemon.request("/status/", token=token)[0]) == (401, 200)


def test_version_names_the_checkouts_commit(daemon):
    commit = git(ROOT, "rev-parse", "HEAD") if (ROOT / ".git").exists() else None
    assert json.loads(daemon.request("/version")[1]) == {"version": __version__, "commit": commit}


@pytest.mark.parametrize(
    "path",
    [
        "/.well-known/oauth-authorization-server",
        "/.well-known/oauth-authorization-server/mcp",
        "/.well-known/oauth-protected-resource",
        "/.well-known/oauth-protected-resource/mcp",
        f"/.well-known/oauth-protected-resource/{TOKEN}/mcp",
        "/.well-known/openid-configuration",
        "/.well-known/mcp",
        "/mcp/.well-known/oauth-authorization-server",
        f"/{TOKEN}/mcp/.well-known/openid-configuration",
        "/register",
        "/authorize",
        "/approve",
        "/token",
    ],
)
def test_with_oauth_off_there_is_no_sign_of_it(daemon, path):
    assert (daemon.request(path)[0], daemon.request(path, {})[0]) == (404, 404)


@pytest.mark.parametrize("host", ["mem.example.com", "memory.tail1234.ts.net", "100.64.0.7:8765", "[fd7a::1]:8765"])
def test_any_host_is_served_and_is_its_own_origin(daemon, token, host):
    assert daemon.request("/mcp", LIST_TOOLS, token, {"Host": host})[0] == 200
    assert daemon.request("/mcp", LIST_TOOLS, token, {"Host": host, "Origin": f"https://{host}"})[0] == 200


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://localhost:1", f"{ALLOWED}.other.example"])
def test_a_foreign_origin_gets_403_even_with_a_token(daemon, token, origin):
    for path in ("/mcp", f"/{token}/mcp", "/hook"):
        status, body, _ = daemon.request(path, LIST_TOOLS, token, {"Origin": origin})
        assert (status, b"MEM_ALLOWED_ORIGINS" in body) == (403, True)


@pytest.mark.parametrize("origin", ["https://claude.ai", "https://chatgpt.com"])
def test_a_hosted_client_is_served_with_a_token_and_may_not_use_the_console(daemon, token, origin):
    headers = {"Origin": origin}
    assert daemon.request("/mcp", LIST_TOOLS, token, headers)[0] == 200
    assert daemon.request(f"/{token}/mcp", LIST_TOOLS, None, headers)[0] == 200
    assert daemon.request("/mcp", LIST_TOOLS, None, headers)[0] == 401
    assert b"MEM_ALLOWED_ORIGINS" in daemon.request("/ui/sign-in", b"", None, headers)[1]
    assert daemon.request("/mcp", LIST_TOOLS, token, {"Origin": f"{origin}.other.example"})[0] == 403


def test_a_page_at_an_allowed_origin_may_call(daemon, token):
    asked = {
        "Origin": ALLOWED,
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    for status, _, headers in (
        daemon.request("/mcp", headers=asked, method="OPTIONS"),
        daemon.request("/mcp", LIST_TOOLS, token, {"Origin": ALLOWED}),
    ):
        assert (status, headers["Access-Control-Allow-Origin"]) == (200, ALLOWED)


def test_a_session_id_from_before_a_restart_works(daemon, token):
    status, body, _ = daemon.request("/mcp", LIST_TOOLS, token, {"Mcp-Session-Id": "0123456789abcdef"})
    assert (status, len(json.loads(body)["result"]["tools"])) == (200, 16)


def status_while_sending(daemon, route, token, header, pieces=()):
    """The answer to a request whose body is never finished."""
    head = f"POST {route} HTTP/1.1\r\nHost: mem\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", daemon.port), timeout=60) as connection:
        connection.sendall(f"{head}Accept: application/json, text/event-stream\r\n{header}\r\n\r\n".encode())
        for piece in pieces:
            connection.sendall(b"%x\r\n%b\r\n" % (len(piece), piece))
        response = http.client.HTTPResponse(connection)
        response.begin()
        return response.status


@pytest.mark.parametrize("route", ["/mcp", "/hook"])
def test_a_body_over_24_mib_gets_413_before_it_is_read(daemon, token, route):
    assert status_while_sending(daemon, route, token, f"Content-Length: {24 * MIB + 1}") == 413
    assert status_while_sending(daemon, route, token, "Transfer-Encoding: chunked", [b" " * MIB] * 24 + [b" "]) == 413


def test_a_body_of_24_mib_is_taken_but_not_from_a_stranger(daemon, token):
    assert daemon.request("/mcp", json.dumps(LIST_TOOLS).encode().ljust(24 * MIB), token)[0] == 200
    assert status_while_sending(daemon, "/mcp", "wrong", f"Content-Length: {24 * MIB}") == 401


@pytest.mark.parametrize("route", ["/mcp", "/hook"])
def test_a_garbled_or_abandoned_body_harms_nothing(daemon, token, route):
    for body in (b"", b"{", b"\xff\xfe", b"7", b"[" * 100_000):
        assert daemon.request(route, body, token)[0] == 400, body[:9]
    with socket.create_connection(("127.0.0.1", daemon.port)) as connection:
        head = "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\nContent-Length: 99"
        connection.sendall(f"POST /{token}{route} HTTP/1.1\r\nHost: mem\r\n{head}\r\n\r\n{{".encode())
    assert daemon.request("/mcp", LIST_TOOLS, token)[0] == 200
    assert "Traceback" not in daemon.log


def test_a_token_over_its_rate_gets_429_and_others_do_not(serve):
    daemon, token = serve(MEM_RATE_LIMIT=3, MEMORY_READ_TOKEN=READ_TOKEN), TOKEN
    assert [daemon.request(path, LIST_TOOLS, token)[0] for path in ("/mcp", f"/{token}/mcp", "/hook")] == [200] * 3
    status, _, headers = daemon.request("/mcp", LIST_TOOLS, token)
    assert (status, 1 <= int(headers["Retry-After"]) <= 60) == (429, True)
    assert (daemon.request("/mcp", LIST_TOOLS, READ_TOKEN)[0], daemon.request("/health")[0]) == (200, 200)


def test_damaged_tokens_let_no_named_token_in_and_the_answer_says_what_to_run(daemon, token):
    file = daemon.home / "state/tokens.json"
    sound = file.read_bytes()
    file.write_bytes(sound[:30])
    try:
        status, body, _ = daemon.request("/mcp", LIST_TOOLS, token)
    finally:
        file.write_bytes(sound)
    assert (status, b"mem doctor" in body) == (503, True)
