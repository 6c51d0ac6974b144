"""Tokens, and each client's set-up. For the owner alone."""

import re

from starlette.responses import Response

from mem_universe.clients.catalog import CLIENTS
from mem_universe.clients.setup_text import setup_text
from mem_universe.console.visit import Flash, Visit, status_of
from mem_universe.errors import MemError

_PLACEHOLDER = "<token>"
# A Chinese keyboard types the full-width one.
_COMMA = re.compile("[,，]")


def _page(visit: Visit, status: int = 200, token: str = "", error: MemError | None = None) -> Response:
    """The list of tokens. `token` is one that was just made, which the set-up texts then have filled in."""
    setups = [(client, setup_text(name, visit.base_url, token or _PLACEHOLDER)) for name, client in CLIENTS.items()]
    tokens = visit.memory.tokens.describe()
    return visit.render("tokens", status, tokens=tokens, setups=setups, token=token, error=error)


def table(visit: Visit) -> Response:
    visit.caller.check_is_owner()
    return _page(visit)


def create(visit: Visit) -> Response:
    """Make a token, and show it in this one reply: only its hash is written to disk."""
    visit.caller.check_is_owner()
    scopes = [scope.strip() for scope in _COMMA.split(visit.field("scopes")) if scope.strip()]
    try:
        token = visit.memory.tokens.create(visit.field("name").strip(), visit.field("role"), scopes)
    except MemError as error:
        return _page(visit, status_of(error), error=error)
    return _page(visit, token=token)


def revoke(visit: Visit) -> Response:
    visit.caller.check_is_owner()
    visit.memory.tokens.revoke(visit.field("name"))
    return visit.redirect(visit.url("tokens"), Flash(f"Revoked {visit.field('name')}."))
