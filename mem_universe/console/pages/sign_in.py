"""Signing in with a token, and out."""

import re

from starlette.responses import Response

from mem_universe.access import digest
from mem_universe.console import sessions
from mem_universe.console.visit import NOBODY, Visit

# An address below /ui, such as `/note/shared/a.md?at=12ab`. Each part may be missing.
_CONSOLE_ADDRESS = re.compile(
    r"""
    (
        /[a-z][a-z-]*                       # the page
        (
            /(?!(\.|%2[eE]){2}([/?]|$))     # no `..`, plain or percent-encoded, which would lead out of /ui
            [\w%.~-]+                       # one name of the note's path
        )*
    )?
    (\?[!-~]*)?                             # the query, in printable ASCII
    """,
    re.ASCII | re.VERBOSE,
)


def _redirect_to(visit: Visit, wanted: str) -> Response:
    """Anyone can make a link with any `next`, so an address outside the console leads to the home page."""
    return visit.redirect(visit.root + (wanted if _CONSOLE_ADDRESS.fullmatch(wanted) else ""))


def form(visit: Visit) -> Response:
    if visit.caller is not NOBODY:
        return _redirect_to(visit, visit.query("next"))
    # This form too is tied to a cookie, so that no other site can sign the browser in to an account of its choice.
    visit.key = visit.key or sessions.new_key()
    page = visit.render("sign_in", next=visit.query("next"), refused=visit.site.sessions.expiry_notice(visit.key))
    return visit.set_cookie(page, visit.key)


def submit(visit: Visit) -> Response:
    token = visit.field("token").strip()
    if not token or not visit.memory.tokens.identify(token):
        cause = visit.memory.tokens.expiry_notice(digest(token)) or "that token is unknown, or was revoked."
        return visit.render("sign_in", 401, next=visit.field("next"), refused=cause)
    if visit.caller is not NOBODY:
        visit.site.sessions.end(visit.key)
    key = visit.site.sessions.start(token)  # A new key, since someone else may know the one from before the sign-in.
    return visit.set_cookie(_redirect_to(visit, visit.field("next")), key, sessions.SECONDS)


def leave(visit: Visit) -> Response:
    visit.site.sessions.end(visit.key)
    return visit.set_cookie(visit.redirect(visit.url("sign-in")), key="", seconds=0)
