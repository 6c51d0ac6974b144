"""What every page passes: sign-in, the check of a form, the security headers, and errors as pages."""

import hmac
import secrets
import sqlite3
import threading
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, TypeVar
from urllib.parse import quote, urlencode, urlsplit

from cachetools import LRUCache
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from mem_universe import inbox
from mem_universe.access import Caller, RateLimit
from mem_universe.console import forms, sessions
from mem_universe.console.repeats import Repeats
from mem_universe.console.templating import TEMPLATES
from mem_universe.errors import Invalid, MemError, TooLarge, Unavailable
from mem_universe.memory import Draft, Memory, Outcome, Proposed, View
from mem_universe.memory.results import Saved
from mem_universe.memory.workers import Workers
from mem_universe.note import paths
from mem_universe.settings import Settings

T = TypeVar("T")

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "X-DNS-Prefetch-Control": "off",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no-referrer, browsers send our own forms with `Origin: null`, which the gate refuses.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_STATUS = {"not_found": 404, "forbidden": 403, "conflict": 409, "too_large": 413, "unavailable": 503}
_FLASH_CHARACTERS = 1_000_000
_TYPED_FIELDS = ("content", "path", "to")
NOBODY = Caller("", "read", ())


class Flash(NamedTuple):
    text: str
    warning: str = ""


def _flash_size(flash: Flash) -> int:
    """Its text, and something for its key and itself. The cache would refuse a size above its own."""
    return min(len(flash.text) + len(flash.warning) + 1000, _FLASH_CHARACTERS)


class _Redirect(RedirectResponse):
    """A redirect after a change, with the message that the next page shows."""

    def __init__(self, url: str, flash: Flash) -> None:
        super().__init__(url, 303)
        self.flash = flash


def status_of(error: MemError) -> int:
    return _STATUS.get(error.code, 400)


class Visit:
    """One request, and the ways to answer it. `path` is the part of the address that names a note or folder."""

    def __init__(self, site: "Site", request: Request) -> None:
        self.site, self.request, self.memory = site, request, site.memory
        self.caller = NOBODY
        self.form: dict[str, str] = {}
        self.path: str = request.path_params.get("path", "")
        self.key = request.cookies.get(site.cookie, "")
        self.base_url: str = request.scope["base_url"]
        # A proxy may serve us below a path, while a tunnel reaches the same process without it.
        public = urlsplit(self.base_url)
        proxied = request.headers.get("host") == public.netloc or "x-forwarded-for" in request.headers
        self.root = f"{public.path if proxied else ''}/ui"

    @cached_property
    def view(self) -> View:
        """The memory as it was when the page first asked."""
        return self.memory.view(self.caller)

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "")

    def field(self, name: str) -> str:
        return self.form.get(name, "")

    def url(self, page: str = "", path: str = "", /, **query: object) -> str:
        address = "/".join(filter(None, (self.root, page, quote(path.rstrip("/"), errors="replace"))))
        given = urlencode({name: value for name, value in query.items() if value}, errors="replace")
        return f"{address}?{given}" if given else address

    def may_change(self, path: str = "") -> bool:
        """Whether to offer the controls. The facade has the last word."""
        within = not path or (self.caller.sees(paths.nfc(path)) and not path.startswith(paths.MOUNTS + "/"))
        return self.caller.role != "read" and within

    def render(self, template: str, status: int = 200, /, **values: object) -> Response:
        page = TEMPLATES.get_template(f"{template}.html").render(
            visit=self,
            url=self.url,
            caller=self.caller,
            csrf=sessions.csrf_of(self.key),
            once=secrets.token_urlsafe(12),
            flash=self.site.take_flash(self.key),
            waiting=inbox.count(self.view) if status < 500 else 0,
            **values,
        )
        return Response(page.encode(errors="replace"), status, media_type="text/html")

    def redirect(self, url: str, flash: Flash | None = None) -> Response:
        if not flash:
            return RedirectResponse(url, 303)
        self.site.keep_flash(self.key, flash)
        return _Redirect(url, flash)

    def change(self, plan: Callable[[Draft], T]) -> Outcome[T]:
        return self.memory.change(self.caller, plan)

    def changed(self, outcome: Outcome[T], done: Callable[[T], tuple[str, str]], *, if_proposed: str) -> Response:
        """Go on after a change. `done` gives the words and the next page; a proposal has changed nothing yet."""
        warnings = [warning.message for warning in outcome.warnings]
        if isinstance(outcome, Proposed):
            said, url = f"Proposed as {outcome.id}. It waits for the owner’s review.", if_proposed
        else:
            said, url = done(outcome.result)
            if isinstance(outcome.result, Saved) and not outcome.result.changed:
                said = "Nothing changed."
            if outcome.similar:
                warnings.append(f"It is nearly the same as {', '.join(outcome.similar)}.")
            if outcome.sync.error:
                warnings.append(f"It is committed, but not pushed: {outcome.sync.error}")
        return self.redirect(url, Flash(said, " ".join(dict.fromkeys(warnings))))

    def failure(self, error: MemError, status: int = 0) -> Response:
        """The error, with whatever text the form brought, so that none is lost."""
        typed = [value for name, value in self.form.items() if name.partition(":")[0] in _TYPED_FIELDS and value]
        return self.render("error", status or status_of(error), error=error, typed=typed)

    def set_cookie(self, response: Response, key: str, seconds: int | None = None) -> Response:
        # Lax, so that a link from a chat opens its note without another sign-in.
        secure = self.base_url.startswith("https:")
        response.set_cookie(self.site.cookie, key, seconds, path=self.root, secure=secure, httponly=True)
        return response


Page = Callable[[Visit], Response]


class Site:
    def __init__(self, memory: Memory, settings: Settings, workers: Workers) -> None:
        self.memory, self.settings = memory, settings
        self.sessions = sessions.Sessions(settings.state_dir, memory.tokens)
        self.cookie = f"mem_session_{settings.mem_port}"  # A host's ports share their cookies.
        self._workers = workers
        self._rate = RateLimit(settings.mem_rate_limit)
        self._flashes: LRUCache[str, Flash] = LRUCache(_FLASH_CHARACTERS, _flash_size)
        self._repeats = Repeats()
        self._lock = threading.Lock()

    def keep_flash(self, key: str, flash: Flash) -> None:
        with self._lock:
            self._flashes[key] = flash

    def take_flash(self, key: str) -> Flash | None:
        with self._lock:
            return self._flashes.pop(key, None)

    def route(self, path: str, get: Page | None = None, post: Page | None = None, *, public: bool = False) -> Route:
        async def endpoint(request: Request) -> Response:
            visit = Visit(self, request)
            if request.method == "POST" and post:
                response = await self._post(visit, post, public)
            else:
                response = await self._workers.read(lambda: self._answer(visit, get or _go_home, None, public))
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return Route(f"/ui{path}", endpoint, methods=["GET", "POST"] if post else ["GET"])

    async def _post(self, visit: Visit, page: Page, public: bool) -> Response:
        """Who sends a form is settled before it is read, since that decides how much of it is."""
        sender = NOBODY if public else await self._workers.read(lambda: self._sender(visit))
        if sender is NOBODY and not public and (refusal := _refusal_of_stranger(visit)):
            return refusal
        may_change = sender.role != "read"
        limit = forms.MAX_SIGN_IN if public else forms.MAX_FORM if may_change else forms.MAX_WITHOUT_RIGHTS
        body = await forms.read(visit.request, limit)
        if body is None:
            advice = "" if may_change or public else " without a sign-in that may make changes"
            error = TooLarge(f"a form may have {limit // 1024:,} KiB{advice}. Go back, and copy your text.")
            response = await self._workers.read(lambda: visit.failure(error))
        else:
            # Signing in must not queue behind changes that wait for the store, nor a stranger hold those up.
            worker = self._workers.read if sender is NOBODY else self._workers.change
            response = await worker(lambda: self._answer(visit, page, body, public))
        # Only a sign-in that failed counts, so the right token gets in whatever others at its address have tried.
        failed_sign_in = public and response.status_code >= 400
        return (failed_sign_in and _refusal_of_stranger(visit)) or response

    def _sender(self, visit: Visit) -> Caller:
        try:
            return (visit.key and self.sessions.caller(visit.key)) or NOBODY
        except (MemError, OSError):  # `_answer` meets it again, and shows it.
            return NOBODY

    def _answer(self, visit: Visit, page: Page, body: bytes | None, public: bool) -> Response:
        try:
            visit.form = forms.parse(body or b"")
            visit.caller = (visit.key and self.sessions.caller(visit.key)) or NOBODY
            return self._refusal(visit, posting=body is not None, public=public) or self._once(visit, page)
        except MemError as error:
            return visit.failure(error)
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            return visit.failure(Unavailable(f"the memory cannot be used ({cause}). Run `mem doctor` on the server."))

    def _once(self, visit: Visit, page: Page) -> Response:
        if visit.caller is NOBODY or not visit.field("once"):
            return page(visit)
        response = self._repeats.once((visit.key, visit.request.url.path, visit.form), lambda: page(visit))
        if isinstance(response, _Redirect):  # The first answer's page may have shown the message, and been replaced.
            self.keep_flash(visit.key, response.flash)
        return response

    def _refusal(self, visit: Visit, *, posting: bool, public: bool) -> Response | None:
        if visit.caller is NOBODY and not public:
            if posting:
                return visit.failure(Invalid("you are signed out, so nothing was changed. Sign in, and retry."), 403)
            scope = visit.request.scope
            wanted = f"{quote(scope['path'].removeprefix('/ui'))}?{scope['query_string'].decode('latin-1')}"
            return visit.redirect(visit.url("sign-in", next=wanted.rstrip("?")))
        given = visit.field("csrf").encode()
        if posting and not (visit.key and hmac.compare_digest(given, sessions.csrf_of(visit.key).encode())):
            hint = f"Open the page again at {visit.base_url}/ui, with cookies allowed, and retry."
            return visit.failure(Invalid(f"this form is out of date, so nothing was changed. {hint}"), 403)
        if not public:
            self.memory.tokens.note_use(visit.caller.name)
            with self._lock:
                seconds = self._rate.wait(visit.caller.name) if posting else 0
            if seconds:
                refusal = visit.failure(Unavailable(f"too many changes. Retry in {seconds} s."), 429)
                refusal.headers["Retry-After"] = str(seconds)
                return refusal
        return None


def _go_home(visit: Visit) -> Response:
    return visit.redirect(visit.url())


def _refusal_of_stranger(visit: Visit) -> Response | None:
    """Count a form from someone who is not signed in, and refuse it if their address has sent too many."""
    seconds = visit.request.scope["count_stranger"]()
    if not seconds:
        return None
    message = f"Too many requests from your address, so nothing was changed. Go back, and retry in {seconds} s."
    return PlainTextResponse(message, 429, {"Retry-After": str(seconds)})
