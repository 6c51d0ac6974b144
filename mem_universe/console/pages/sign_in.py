"""Signing in with a token, and out."""

import re

from starlette.responses import Response

from mem_universe.console import sessions
from mem_universe.console.site import NOBODY, Visit

_INSIDE = re.compile(r"(/[a-z][a-z-]*(/(?!(\.|%2[eE]){2}([/?]|$))[\w%.~-]+)*)?(\?[!-~]*)?", re.ASCII)


def _onward(visit: Visit, wanted: str) -> Response:
    """Only ever to a page of the console."""
    return visit.redirect(visit.root + (wanted if _INSIDE.fullmatch(wanted) else ""))


def form(visit: Visit) -> Response:
    if visit.caller is not NOBODY:
        return _onward(visit, visit.query("next"))
    # This form too is tied to a cookie, so that no other site can sign the browser in to an account of its choice.
    visit.key = visit.key or sessions.new_key()
    return visit.set_cookie(visit.render("sign_in", next=visit.query("next")), visit.key)


def submit(visit: Visit) -> Response:
    token = visit.field("token").strip()
    if not token or not visit.memory.tokens.identify(token):
        return visit.render("sign_in", 401, next=visit.field("next"), refused=True)
    if visit.caller is not NOBODY:
        visit.site.sessions.end(visit.key)
    return visit.set_cookie(_onward(visit, visit.field("next")), visit.site.sessions.start(token), sessions.SECONDS)


def leave(visit: Visit) -> Response:
    visit.site.sessions.end(visit.key)
    return visit.set_cookie(visit.redirect(visit.url("sign-in")), "", 0)
