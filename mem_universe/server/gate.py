"""What every request passes first: origin, size, token and rate. It turns a token into a caller."""

import contextlib
import re
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from mem_universe.access import Caller, RateLimit
from mem_universe.errors import MemError
from mem_universe.settings import Settings

MAX_BODY = 24 * 1024 * 1024
RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
_GUARDED = re.compile(r"(?:/(?P<token>[^/]+))?(?P<route>/mcp|/hook)|(?P<status>/status)")
_HOST = re.compile(r"[A-Za-z0-9._-]+(:\d+)?|\[[0-9a-fA-F:.]+\](:\d+)?")
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


def refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, headers)


def base_url(settings: Settings, request: HTTPConnection) -> str:
    """The address by which this request's sender reaches us."""
    host = request.headers.get("host", "")
    if settings.mem_public_url or not _HOST.fullmatch(host):
        return settings.base_url
    return f"{'https' if request.headers.get('x-forwarded-proto', request.url.scheme) == 'https' else 'http'}://{host}"


class Gate:
    """`identify` gives a token's caller and records the use."""

    def __init__(self, app: ASGIApp, settings: Settings, identify: Callable[[str], Caller | None]) -> None:
        self.app = app
        self._settings = settings
        self._identify = identify
        self._rate = RateLimit(settings.mem_rate_limit)
        public = urlsplit(settings.base_url.lower())
        self._origins = {*settings.mem_allowed_origins, f"{public.scheme}://{public.netloc}"}
        self._origins |= {f"http://{host}:{settings.mem_port}" for host in _LOOPBACK}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            refused = self._admit(scope) if scope["type"] == "http" else None
        except MemError as error:
            refused = refusal(503, f"{error.code}: the server cannot read its tokens. Run `mem doctor` there.")
        with contextlib.suppress(ClientDisconnect):  # A sender who hangs up is no fault of ours to log.
            await (refused or self.app)(scope, receive, send)

    def _admit(self, scope: Scope) -> Response | None:
        request = HTTPConnection(scope)
        if not self._own_origin(request):
            return refusal(403, "forbidden: this origin is not allowed. Add it to MEM_ALLOWED_ORIGINS.")
        length = request.headers.get("content-length", "")
        if length.isdecimal() and int(length) > MAX_BODY:
            return refusal(413, "too_large: a request's body may have 24 MiB.")
        scope["path"] = scope["path"].rstrip("/") or "/"
        scope["base_url"] = base_url(self._settings, request)
        guarded = _GUARDED.fullmatch(scope["path"])
        if not guarded:
            return None
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        token = guarded["token"] or (bearer.strip() if scheme.lower() == "bearer" else "")
        caller = self._identify(token) if token else None
        if caller is None and guarded["token"]:
            return refusal(404, "not_found")  # On a 401, clients would turn to OAuth.
        if caller is None:
            return refusal(
                401,
                "Send a valid token as `Authorization: Bearer <token>`.",
                {"WWW-Authenticate": self._challenge(request, token)},
            )
        if not guarded["status"] and (seconds := self._rate.wait(caller.name)):
            return refusal(429, f"unavailable: too many calls. Retry in {seconds} s.", {"Retry-After": str(seconds)})
        # From here on the token is in neither path nor headers, so nothing downstream can log it.
        route = guarded["route"] or guarded["status"]
        headers = [header for header in scope["headers"] if header[0] != b"authorization"]
        scope.update(path=route, raw_path=route.encode(), headers=headers, caller=caller)
        return None

    def _challenge(self, request: HTTPConnection, token: str) -> str:
        if not self._settings.mem_oauth:
            return "Bearer"
        error = 'error="invalid_token", ' if token else ""
        return f'Bearer {error}resource_metadata="{base_url(self._settings, request)}{RESOURCE_METADATA}/mcp"'

    def _own_origin(self, request: HTTPConnection) -> bool:
        origin = request.headers.get("origin", "").lower()
        same = origin.partition("://")[2] == request.headers.get("host", "/").lower()
        return not origin or same or origin in self._origins or "*" in self._origins
