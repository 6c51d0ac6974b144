"""HMAC-signed tokens, such as a download ticket or an OAuth client's id.

A token carries its own payload, so nothing is stored for it, and it outlives a restart. It is the URL-safe base64 of a
signature followed by the payload's JSON.
"""

import base64
import hmac
import json
import secrets
from pathlib import Path
from typing import Any

from mem_universe.access.secret import PREFIX
from mem_universe.access.tokens import Tokens
from mem_universe.disk import StateFile

_KEY_FILE = "seal-key.json"
# Half of the HMAC, which keeps URLs short.
_SIGNATURE_BYTES = 16


def _base64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class TokenSigner:
    """Signs with this home's key. Anyone can read a payload, and no one can change it.

    The `purpose` is signed too, so a token that was made for one is refused for any other.
    """

    def __init__(self, state: Path, tokens: Tokens) -> None:
        file = StateFile(state / _KEY_FILE)
        self._key = secrets.token_bytes(32)
        try:
            if not file.read():
                with tokens.lock():
                    if not file.read():  # Another process may have made it while we waited.
                        file.write(key=self._key.hex())
            self._key = bytes.fromhex(file.read()["key"])
        except OSError:
            pass  # On a full or read-only disk, the key is not saved, and its tokens last as long as this process.

    def _hmac(self, purpose: str, data: bytes) -> bytes:
        return hmac.digest(self._key, purpose.encode() + b"\0" + data, "sha256")

    def sign(self, purpose: str, payload: object) -> str:
        data = json.dumps(payload, separators=(",", ":")).encode()
        return _base64(self._hmac(purpose, data)[:_SIGNATURE_BYTES] + data)

    def verify(self, purpose: str, token: str) -> Any:
        """The payload, or None unless `sign` gave exactly this token for this purpose."""
        try:
            raw = base64.urlsafe_b64decode(token + "==")
        except ValueError:
            return None
        if _base64(raw) != token:  # The decoder skips stray characters, so many texts would pass for one token.
            return None
        signature, data = raw[:_SIGNATURE_BYTES], raw[_SIGNATURE_BYTES:]
        expected = self._hmac(purpose, data)[:_SIGNATURE_BYTES]
        return json.loads(data) if hmac.compare_digest(signature, expected) else None

    def secret(self, purpose: str, text: str) -> str:
        """A secret that is derived from the text with the key, and so need not be stored. It looks like a token."""
        return PREFIX + _base64(self._hmac(purpose, text.encode()))
