"""The page on which a token's holder approves a client."""

import secrets

import jinja2
from mcp.server.auth.provider import construct_redirect_uri
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from mem_universe.server.oauth.clients import is_loopback
from mem_universe.server.oauth.provider import Asking, Provider

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
# With no-referrer the form would send `Origin: null`, which the gate refuses.
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "same-origin", "X-Content-Type-Options": "nosniff"}


class ApprovalPage:
    """It has no session: each answer carries the token itself, so no other site can send one in the holder's name."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider

    async def handle(self, request: Request) -> Response:
        asking = self._provider.asking(request.query_params.get("request", ""))
        if not asking:
            return _page(400, None)
        if request.method != "POST":
            return _page(200, asking)
        async with request.form() as form:
            denied, read_only, token = "deny" in form, "read_only" in form, str(form.get("token", "")).strip()
        if denied:
            return _back(request, asking, error="access_denied")
        if code := self._provider.approve(asking, token, read_only=read_only):
            return _back(request, asking, code=code)
        cause = self._provider.expiry_notice(token) or "that is not a token of this server. Copy it again."
        return _page(403, asking, refused=cause, read_only=read_only)


def _back(request: Request, asking: Asking, **answer: str) -> Response:
    """The way back to the client. `iss` tells one that uses several servers which of them answers (RFC 9207)."""
    issuer = request.scope["base_url"]
    url = construct_redirect_uri(str(asking.params.redirect_uri), **answer, state=asking.params.state, iss=issuer)
    return RedirectResponse(url, 303, _HEADERS)  # A 303 makes the browser drop the form, and the token with it.


def _page(status: int, asking: Asking | None, **shown: object) -> Response:
    nonce = secrets.token_urlsafe(16)
    if asking:
        uri = asking.params.redirect_uri
        place = uri.host if uri.scheme == "https" else "a program on this computer"
        opens = "" if uri.scheme == "https" or is_loopback(uri) else uri.scheme
        shown |= {"client": asking.client.client_name, "place": place, "opens": opens, "uri": str(uri)}
    # No form-action: browsers apply it to every redirect after the form, and a client's callback may redirect on.
    policy = f"default-src 'none'; style-src 'nonce-{nonce}'; base-uri 'none'; frame-ancestors 'none'"
    html = _TEMPLATES.get_template("approve.html").render(nonce=nonce, **shown)
    return HTMLResponse(html, status, _HEADERS | {"Content-Security-Policy": policy, "X-Frame-Options": "DENY"})
