import asyncio
import contextlib
import http.client
import json
import socket
import threading

import pytest
import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from mem_universe.server.connections import LimitedConnection
from tests.server.clients import LIST_TOOLS
from tests.support import TOKEN, Daemon, eventually

OPEN_FILES = 256
POST = "POST /mcp HTTP/1.1\r\nHost: mem\r\nContent-Type: application/json\r\nAccept: application/json\r\n"


def connect(port, sent=b""):
    connection = socket.create_connection(("127.0.0.1", port), timeout=60)
    connection.sendall(sent)
    return connection


def reply_to(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, response.read()


def read_until_closed(connection):
    received = b""
    with connection, contextlib.suppress(ConnectionResetError):
        while piece := connection.recv(1 << 20):
            received += piece
    return received


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    started = Daemon(tmp_path_factory.mktemp("served") / "home")
    started.wrapper = ["sh", "-c", f'ulimit -n {OPEN_FILES} && exec "$@"', "sh"]
    yield started.start()
    started.stop()
    assert "Traceback" not in started.log, started.log


@pytest.mark.parametrize(
    "sent",
    [b"", b"GET /health HTTP/1.1\r\nHo", b"POST /ui/sign-in HTTP/1.1\r\nHost: mem\r\nContent-Length: 9\r\n\r\na"],
    ids=["nothing", "half a head", "half a body"],
)
def test_more_idle_connections_than_open_files_keep_nobody_out(daemon, sent):
    body = json.dumps(LIST_TOOLS).encode()
    head = f"{POST}Authorization: Bearer {TOKEN}\r\nContent-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n"
    with contextlib.ExitStack() as held:
        upload = held.enter_context(connect(daemon.port, head.encode()))
        assert upload.recv(100).startswith(b"HTTP/1.1 100")
        idle = [held.enter_context(connect(daemon.port, sent)) for _ in range(OPEN_FILES + 6)]

        assert daemon.save("shared/a", f"Written among {sent!r}.")["changed"]
        assert daemon.request("/health")[0] == 200
        assert read_until_closed(idle[0]) == b""
        upload.sendall(body)
        assert reply_to(upload)[0] == 200


@pytest.mark.parametrize("end", [b"", b"\r\n\r\n"], ids=["endless", "whole"])
@pytest.mark.parametrize("start", [b"GET /", b"GET / HTTP/1.1\r\nCookie: "], ids=["address", "header"])
def test_a_head_over_64_kib_is_refused(daemon, start, end):
    version = b" HTTP/1.1" if end and start == b"GET /" else b""
    with connect(daemon.port, start + b"a" * 66_000 + version + end) as connection:
        assert reply_to(connection)[0] == 431


def test_a_few_requests_may_be_sent_ahead_and_a_flood_may_not(daemon):
    request, last = b"GET /health HTTP/1.1\r\n\r\n", b"GET /health HTTP/1.1\r\nConnection: close\r\n\r\n"
    assert read_until_closed(connect(daemon.port, request * 4 + last)).count(b"200 OK") == 5
    assert read_until_closed(connect(daemon.port, request * 999 + last)).count(b"200 OK") < 1000


class Impatient(LimitedConnection):
    head_seconds = transfer_seconds = 0.3


async def slow_app(scope, receive, send):
    with contextlib.suppress(ClientDisconnect):
        await Request(scope, receive).body()
        await asyncio.sleep(1 if scope["path"] == "/slow" else 0)
    await Response(b"a" * (32 << 20 if scope["path"] == "/large" else 1))(scope, receive, send)


@pytest.fixture(scope="module")
def impatient():
    """A server with short deadlines. It listens before it runs, so a request can be there before the clock starts."""
    server = uvicorn.Server(uvicorn.Config(slow_app, http=Impatient, lifespan="off", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server.port = listener.getsockname()[1]
        server.early = connect(server.port, b"GET /slow HTTP/1.1\r\nConnection: close\r\n\r\n")
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield server
        server.should_exit = server.force_exit = True
        thread.join()


def test_no_deadline_runs_while_the_client_waits_for_us(impatient):
    assert read_until_closed(impatient.early).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("sent", [b"", b"GET / HT", b"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\na"])
def test_a_client_that_stops_sending_is_dropped(impatient, sent):
    assert read_until_closed(connect(impatient.port, sent)) == b""


def test_a_client_that_does_not_read_its_reply_is_dropped(impatient):
    connection = connect(impatient.port, b"GET /large HTTP/1.1\r\n\r\n")
    connection.recv(1)
    eventually(lambda: not impatient.server_state.connections)
    assert len(read_until_closed(connection)) < 32 << 20
