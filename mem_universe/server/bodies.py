"""Reads the JSON body of a request that has a token, and refuses one that would cost too much to parse."""

import contextlib
from collections import defaultdict

import anyio
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mem_universe.server.gate import BODY_TOO_LARGE, MAX_BODY, refusal
from mem_universe.tools.arguments import MAX_JSON_VALUES, has_too_many_values

# A body takes several times its size in memory until it is answered. So a token's large ones take turns.
_LARGE = 1024 * 1024
_LARGE_AT_ONCE = 2


class JsonBodies:
    """Middleware between the gate and the routes. It leaves the body in the request's scope, as `body`."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._turns: defaultdict[str, anyio.Semaphore] = defaultdict(lambda: anyio.Semaphore(_LARGE_AT_ONCE))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if "caller" not in scope or scope["method"] != "POST":
            return await self.app(scope, receive, send)
        async with contextlib.AsyncExitStack() as until_answered:
            body = bytearray()
            async for piece in Request(scope, receive).stream():
                if len(body) <= _LARGE < len(body) + len(piece):
                    await until_answered.enter_async_context(self._turns[scope["caller"].id])
                body += piece
                if len(body) > MAX_BODY:
                    return await refusal(413, BODY_TOO_LARGE)(scope, receive, send)
            # JSON's own marks are ASCII, so any decoding that keeps ASCII will do for counting them.
            if has_too_many_values(body.decode("latin-1")):
                message = f"too_large: a request may hold {MAX_JSON_VALUES:,} JSON values."
                return await refusal(413, message)(scope, receive, send)
            scope["body"] = bytes(body)
            body.clear()
            return await self.app(scope, _replaying(scope["body"], receive), send)


def _replaying(body: bytes, receive: Receive) -> Receive:
    """A `receive` that gives the body which was read already, and then whatever else comes, such as a disconnect."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
