"""What a named token may do, and until when."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from mem_universe.access.caller import EVERYTHING, OWNER, READER, ROLES
from mem_universe.errors import Conflict, Invalid
from mem_universe.note import paths, times

_NAME = re.compile(r"[^\W_](?:[\w.@-]{0,62}[^\W_])?")
# History shows these as authors, so no token may pass for one.
_RESERVED = (OWNER.name, READER.name, "hand", "sync")


@dataclass(frozen=True)
class Terms:
    """The terms of a token, or of one that an invitation offers. `expires` is None for one that does not."""

    name: str
    role: str
    scopes: tuple[str, ...]
    expires: float | None = None

    @classmethod
    def asked(cls, name: str, role: str, scopes: Sequence[str] = (), expires: str = "") -> Self:
        """The terms that the owner typed, checked. With no scopes, the role's default applies."""
        if not _NAME.fullmatch(name):
            raise Invalid(f"{name!r} cannot name a token. Use up to 64 letters and digits, with . _ @ - between them.")
        if name.lower() in _RESERVED:
            raise Conflict(f"the name {name} is kept for the server's own use. Choose another.")
        if role not in ROLES:
            raise Invalid(f"there is no role {role!r}. Use one of {', '.join(ROLES)}.")
        if any(scope != "/" and not paths.folder(scope) for scope in scopes):
            raise Invalid("a scope names no folder. Give one such as shared/projects/garden, or / for everything.")
        default_scopes = EVERYTHING if role == "write" else READER.scopes
        folders = tuple(sorted({paths.folder(scope) for scope in scopes})) or default_scopes
        lasts = expires.strip().lower() in ("", "never")
        return cls(name, role, folders, None if lasts else times.expiry(expires))

    @classmethod
    def decode(cls, record: dict[str, Any]) -> Self:
        # A date that cannot be read counts as past, so that damage never gives a token more time.
        expires = (times.parse(record["expires"]) or 0) if record.get("expires") else None
        return cls(record["name"], record["role"], tuple(record["scopes"]), expires)

    def encode(self) -> dict[str, Any]:
        return {"name": self.name, "role": self.role, "scopes": list(self.scopes), "expires": self.expires_iso}

    def describe(self) -> dict[str, Any]:
        """As lists show them, where no scopes means everything."""
        return self.encode() | {"scopes": [] if self.unscoped else list(self.scopes)}

    @property
    def unscoped(self) -> bool:
        return "" in self.scopes

    @property
    def expired(self) -> bool:
        return self.expires is not None and time.time() >= self.expires

    @property
    def expires_iso(self) -> str | None:
        return None if self.expires is None else times.iso(self.expires)
