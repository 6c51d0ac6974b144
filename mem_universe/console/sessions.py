"""Who is signed in. A cookie is a random key; `state/sessions.json` ties its hash to the hash of a token."""

import hmac
import secrets
import time
from pathlib import Path
from typing import Any

from mem_universe.access import Caller, Tokens, digest
from mem_universe.disk import StateFile

SECONDS = 30 * 86400
_MOST_FOR_A_TOKEN = 20


def new_key() -> str:
    return secrets.token_urlsafe(32)


def csrf_of(key: str) -> str:
    """What a form must send back. Only a page that was served to the cookie's holder can know it."""
    return hmac.new(key.encode(errors="replace"), b"csrf", "sha256").hexdigest()


class Sessions:
    def __init__(self, state: Path, tokens: Tokens) -> None:
        self._file = StateFile(state / "sessions.json")
        self._tokens = tokens
        self._unsaved: list[dict[str, Any]] | None = None

    def caller(self, key: str) -> Caller | None:
        """Asked on every request, so a session ends with its token."""
        wanted = digest(key)
        return next((self._tokens.by_digest(row["token"]) for row in self._live() if row["key"] == wanted), None)

    def start(self, token: str) -> str:
        key, held = new_key(), digest(token)
        with self._tokens.lock():
            rows = [row for row in self._live() if self._tokens.by_digest(row["token"])]
            oldest = [row for row in rows if row["token"] == held][: 1 - _MOST_FOR_A_TOKEN]
            made = {"key": digest(key), "token": held, "expires": int(time.time()) + SECONDS}
            self._save([*(row for row in rows if row not in oldest), made])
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
