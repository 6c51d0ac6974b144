"""The OAuth routes. They exist only with MEM_OAUTH=on: claude.ai insists on signing in once it finds them."""

import contextlib
import logging
from collections.abc import Awaitable, Callable
from urllib.parse import quote

from mcp.server.auth.handlers.authorize import AuthorizationHandler
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.middleware.client_auth import ClientAuthenticator
from mcp.server.auth.provider import construct_redirect_uri
from mcp.server.auth.routes import build_metadata
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from pydantic import AnyHttpUrl, ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from mem_universe.access import Caller, Tokens, TokenSigner
from mem_universe.errors import MemError
from mem_universe.server.gate import MAX_BODY_WITHOUT_TOKEN, RESOURCE_METADATA, base_url, refusal_of_stranger
from mem_universe.server.oauth.page import ApprovalPage
from mem_universe.server.oauth.provider import APPROVE, Provider
from mem_universe.settings import Settings

log = logging.getLogger(__name__)

Handler = Callable[[Request], Awaitable[Response]]

_REGISTRATION = ClientRegistrationOptions(enabled=True)


class OAuth:
    def __init__(self, settings: Settings, tokens: Tokens, signer: TokenSigner) -> None:
        self._settings = settings
        self._tokens = tokens
        self._provider = Provider(settings, tokens, signer)
        # MEMORY_TOKEN may have changed since the last start. Whatever fails here is met, and reported, at first use.
        with contextlib.suppress(MemError, OSError):
            tokens.end_grants(lambda grant: not tokens.is_known(grant.token_sha256))

    def identify(self, token: str) -> Caller | None:
        grant = self._tokens.grants.by_access(token)
        return grant.caller if grant else None

    def routes(self) -> list[Route]:
        provider, clients = self._provider, ClientAuthenticator(self._provider)
        table: list[tuple[str, list[str], Handler]] = [
            ("/.well-known/oauth-authorization-server", ["GET"], self._server_metadata),
            (RESOURCE_METADATA, ["GET"], self._resource_metadata),
            (RESOURCE_METADATA + "/mcp", ["GET"], self._resource_metadata),
            (RESOURCE_METADATA + "/{token}/mcp", ["GET"], self._resource_metadata),
            ("/register", ["POST"], RegistrationHandler(provider, _REGISTRATION).handle),
            ("/authorize", ["GET", "POST"], self._authorize),
            (APPROVE, ["GET", "POST"], _counting_failures(ApprovalPage(provider).handle)),
            ("/token", ["POST"], _counting_failures(TokenHandler(provider, clients).handle)),
            ("/revoke", ["POST"], _counting_failures(RevocationHandler(provider, clients).handle)),
        ]
        return [
            Route(path, _guarded(handle), methods=methods, max_body_size=MAX_BODY_WITHOUT_TOKEN)
            for path, methods, handle in table
        ]

    async def _authorize(self, request: Request) -> Response:
        await request.form()  # Here a garbled form is a 400; in the SDK's handler it would be a traceback in the log.
        response = await AuthorizationHandler(self._provider).handle(request)
        base, location = base_url(self._settings, request), response.headers.get("location")
        if location and not location.startswith(f"{base}{APPROVE}?"):  # An error, on its way back to the client.
            response.headers["location"] = construct_redirect_uri(location, iss=base)
        return response

    async def _server_metadata(self, request: Request) -> Response:
        """Made for each request, because without MEM_PUBLIC_URL the server has whichever name it is called by."""
        base = base_url(self._settings, request)
        try:
            metadata = build_metadata(AnyHttpUrl(base), None, _REGISTRATION, RevocationOptions(enabled=True))
        except ValidationError:
            return _error(400, "invalid_request", "the Host header is not an address")
        # Clients compare the issuer letter for letter, and pydantic adds a slash to it.
        ours = {"issuer": base, "authorization_response_iss_parameter_supported": True}
        return JSONResponse(metadata.model_dump(mode="json", exclude_none=True) | ours)

    async def _resource_metadata(self, request: Request) -> Response:
        """A path token is echoed unchecked, so the answer tells nothing about it."""
        base = base_url(self._settings, request)
        resource = base + quote(request.scope["path"].removeprefix(RESOURCE_METADATA))
        return JSONResponse(
            {
                "resource": resource,
                "resource_name": "mem-universe",
                "authorization_servers": [base],
                "bearer_methods_supported": ["header"],
            }
        )


def _error(status: int, code: str, description: str) -> Response:
    return JSONResponse({"error": code, "error_description": description}, status)


def _counting_failures(handle: Handler) -> Handler:
    """For a route that takes a credential. Only a failure counts as a stranger's call, so a grant is always renewed."""

    async def counting(request: Request) -> Response:
        response = await handle(request)
        return (response.status_code >= 400 and refusal_of_stranger(request)) or response

    return counting


def _guarded(handle: Handler) -> Handler:
    """The handler, with OAuth's own form of error for a state folder that cannot be read or written."""

    async def guarded(request: Request) -> Response:
        try:
            return await handle(request)
        except (MemError, OSError) as error:
            log.warning("OAuth cannot use its state: %s", error)
            return _error(503, "temporarily_unavailable", "the server cannot use its state. Run `mem doctor` there.")

    return guarded
