"""Who is signed in. A cookie is a random key; `state/sessions.json` ties its hash to the hash of a token."""

import hmac
import secrets
import time
from pathlib import Path
from typing import Any

from mem_universe.access import Caller, Tokens, digest
from mem_universe.disk import StateFile

SECONDS = 30 * 86400
_MAX_SESSIONS_PER_TOKEN = 20


def new_key() -> str:
    return secrets.token_urlsafe(32)


def csrf_of(key: str) -> str:
    """The CSRF token that a form must send back. Only a page served to the cookie's holder can know it."""
    return hmac.new(key.encode(errors="replace"), b"csrf", "sha256").hexdigest()


class Sessions:
    """The sessions, oldest first. Each row has the hashes of its `key` and its `token`, and when it `expires`."""

    def __init__(self, state: Path, tokens: Tokens) -> None:
        self._file = StateFile(state / "sessions.json")
        self._tokens = tokens
        # The rows, for as long as the file cannot be written.
        self._unsaved: list[dict[str, Any]] | None = None

    def caller(self, key: str) -> Caller | None:
        """Who holds this key. The token is looked up each time, so its sessions end with it."""
        return self._tokens.by_digest(token) if (token := self._token_of(key)) else None

    def expiry_notice(self, key: str) -> str:
        """What to tell the holder of this key if its token has expired, or else nothing."""
        return self._tokens.expiry_notice(token) if (token := self._token_of(key)) else ""

    def _token_of(self, key: str) -> str | None:
        wanted = digest(key)
        return next((row["token"] for row in self._live() if row["key"] == wanted), None)

    def start(self, token: str) -> str:
        """Sign a token in, and return the cookie's key. If the token has too many sessions, its oldest end."""
        key, token_hash = new_key(), digest(token)
        with self._tokens.lock():
            rows = [row for row in self._live() if self._tokens.is_known(row["token"])]
            of_this_token = [row for row in rows if row["token"] == token_hash]
            may_stay = _MAX_SESSIONS_PER_TOKEN - 1  # The new one takes the last place.
            ending = of_this_token[:-may_stay]
            new = {"key": digest(key), "token": token_hash, "expires": int(time.time()) + SECONDS}
            self._save([*(row for row in rows if row not in ending), new])
        return key

    def end(self, key: str) -> None:
        with self._tokens.lock():
            self._save([row for row in self._live() if row["key"] != digest(key)])

    def _live(self) -> list[dict[str, Any]]:
        rows = self._file.read().get("sessions", []) if self._unsaved is None else self._unsaved
        return [row for row in rows if row["expires"] > time.time()]

    def _save(self, rows: list[dict[str, Any]]) -> None:
        try:
            self._file.write(sessions=rows)
            self._unsaved = None
        except OSError:  # A full disk is when the owner most needs to sign in.
            self._unsaved = rows
