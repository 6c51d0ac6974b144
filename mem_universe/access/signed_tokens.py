"""Terms that travel with their holder under this home's seal: they outlive a restart, and nothing is kept for them."""

import base64
import hmac
import json
import secrets
from pathlib import Path
from typing import Any

from mem_universe.access.secret import PREFIX
from mem_universe.access.tokens import Tokens
from mem_universe.disk import StateFile

_MARK = 16


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class TokenSigner:
    """Sealed terms can be read by anyone, and changed by no one. What is sealed for one purpose is void for another."""

    def __init__(self, state: Path, tokens: Tokens) -> None:
        file = StateFile(state / "seal-key.json")
        self._key = secrets.token_bytes(32)
        try:
            if not file.read():
                with tokens.lock():
                    if not file.read():
                        file.write(key=self._key.hex())
            self._key = bytes.fromhex(file.read()["key"])
        except OSError:
            pass  # On a full or read-only disk, seals last as long as this process.

    def _mark(self, purpose: str, data: bytes) -> bytes:
        return hmac.digest(self._key, purpose.encode() + b"\0" + data, "sha256")

    def sign(self, purpose: str, terms: object) -> str:
        data = json.dumps(terms, separators=(",", ":")).encode()
        return _encoded(self._mark(purpose, data)[:_MARK] + data)

    def verify(self, purpose: str, sealed: str) -> Any:
        """The terms, or None unless `close` gave exactly this text."""
        try:
            raw = base64.urlsafe_b64decode(sealed + "==")
        except ValueError:
            return None
        genuine = hmac.compare_digest(raw[:_MARK], self._mark(purpose, raw[_MARK:])[:_MARK])
        return json.loads(raw[_MARK:]) if genuine and _encoded(raw) == sealed else None

    def secret(self, purpose: str, text: str) -> str:
        """A secret in a token's form that follows from the text, and so need not be stored."""
        return PREFIX + _encoded(self._mark(purpose, text.encode()))
