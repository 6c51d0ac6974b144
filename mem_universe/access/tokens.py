"""The owner's token, the reader's, named tokens and the OAuth grants that they approved.

Named tokens and grants are stored hashed, and read anew when they change.
"""

import contextlib
import hmac
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mem_universe.access.caller import EVERYTHING, OWNER, READER, ROLES, Caller
from mem_universe.access.grants import Approval, Grant, Grants, Issued
from mem_universe.access.secret import digest, id_of, new_token
from mem_universe.disk import Lock, StateFile
from mem_universe.errors import Conflict, Invalid, NotFound
from mem_universe.note import paths, times

_NAME = re.compile(r"[^\W_](?:[\w.@-]{0,62}[^\W_])?")
# History shows these as authors, so no token may pass for one.
_RESERVED = (OWNER.name, READER.name, "hand", "sync")
_USE_PRECISION_SECONDS = 60


class Tokens:
    """The tokens of one home. `owner` and `reader` are the values that the settings give, if they do."""

    def __init__(self, state: Path, owner: str = "", reader: str = "") -> None:
        self._state = state
        self._given_owner = owner
        self._reader = reader
        self._owner = StateFile(state / "owner.json")
        self._named = StateFile(state / "tokens.json")
        self._used = state / "used"
        self._use_recorded: dict[str, float] = {}
        self.grants = Grants(state, self.by_digest)

    def lock(self) -> contextlib.AbstractContextManager[None]:
        """Hold this to change any file in `state/`."""
        self._state.mkdir(mode=0o700, parents=True, exist_ok=True)
        return Lock(self._state / "lock", mode=0o600).held()

    def owner_token(self) -> str:
        """The owner's token, made now if there is none."""
        if not self._known_owner():
            with self.lock():
                if not self._known_owner():  # Another process may have made it while we waited.
                    self._owner.write(token=new_token())
        return self._known_owner()

    def rotate_owner(self) -> str:
        if self._given_owner:
            raise Invalid("the owner's token comes from MEMORY_TOKEN. Change that setting and restart.")
        with self.lock():
            old = digest(self._known_owner())
            self._owner.write(token=new_token())
            self._end(lambda grant: grant.token_sha256 == old)
        return self._known_owner()

    def values(self) -> list[str]:
        """The tokens whose values are known here."""
        return [token for token in (self._known_owner(), self._reader) if token]

    def identify(self, token: str) -> Caller | None:
        """The token's caller. An OAuth access token gives None, so it can neither sign in nor approve a client."""
        return self.by_digest(digest(token))

    def by_digest(self, wanted: str) -> Caller | None:
        """The caller whose token has this digest. A session or grant that keeps the digest ends with the token."""
        found = None
        # Every digest is compared, so the time taken does not show which one matched.
        for known, caller in self._callers():
            if hmac.compare_digest(known.encode(), wanted.encode()):
                found = caller
        return found

    def by_name(self, name: str) -> Caller | None:
        """The token or the live grant of that name."""
        if found := next((caller for _, caller in self._callers() if caller.name == name), None):
            return found
        grant = self.grants.find(lambda grant: grant.name == name)
        return grant.caller if grant else None

    def create(self, name: str, role: str, scopes: Sequence[str] = ()) -> str:
        """A new named token. Only its digest is stored, so this is the one time that its value is known."""
        if not _NAME.fullmatch(name):
            raise Invalid(f"{name!r} cannot name a token. Use up to 64 letters and digits, with . _ @ - between them.")
        if role not in ROLES:
            raise Invalid(f"there is no role {role!r}. Use one of {', '.join(ROLES)}.")
        if any(scope != "/" and not paths.folder(scope) for scope in scopes):
            raise Invalid("a scope names no folder. Give one such as shared/projects/garden, or / for everything.")
        default_scopes = EVERYTHING if role == "write" else READER.scopes
        folders = sorted({paths.folder(scope) for scope in scopes}) or default_scopes
        token = new_token()
        with self.lock():
            records = self._records()
            if name.lower() in _RESERVED:
                raise Conflict(f"the name {name} is kept for the server's own use. Choose another.")
            if name.lower() in (row["name"].lower() for row in self.describe()):
                raise Conflict(f"the name {name} is taken. Choose another, or revoke that token first.")
            made = {"name": name, "role": role, "scopes": folders, "created": times.iso(time.time())}
            self._named.write(tokens=[*records, made | {"sha256": digest(token)}])
        return token

    def revoke(self, name: str) -> list[str]:
        """End a token or a grant. Returns the names of the grants that ended with it."""
        if name == OWNER.name:
            raise Invalid("the owner's token cannot be revoked. Replace it with `mem token rotate`.")
        if name == READER.name and self._reader:
            raise Invalid("the reader's token comes from MEMORY_READ_TOKEN. Remove that setting and restart.")
        with self.lock():
            records = self._records()
            if any(record["name"] == name for record in records):
                self._named.write(tokens=[record for record in records if record["name"] != name])
                self._last_use_file(name).unlink(missing_ok=True)
                return self._end(lambda grant: grant.token == name)
            if not self._end(lambda grant: grant.name == name):
                raise NotFound(f"no token is named {name}. `mem token list` shows the names.")
        return []

    def grant(self, approval: Approval) -> Issued | None:
        with self.lock():
            return self.grants.add(approval, [caller.name for _, caller in self._callers()])

    def refresh_grant(self, token: str) -> Issued | None:
        with self.lock():
            return self.grants.refresh(token)

    def end_grants(self, ended: Callable[[Grant], bool]) -> None:
        with self.lock():
            self._end(ended)

    def _end(self, ended: Callable[[Grant], bool]) -> list[str]:
        names = self.grants.end(ended)
        for name in names:
            self._last_use_file(name).unlink(missing_ok=True)
        return names

    def describe(self) -> list[dict[str, Any]]:
        """Tokens, then grants. A grant has `oauth`: its client's own name, and the token that approved it."""
        created = {record["name"]: record["created"] for record in self._records()}
        return [self._row(caller, created.get(caller.name)) for _, caller in self._callers()] + [
            self._row(grant.caller, grant.created) | {"oauth": {"client": grant.client, "token": grant.token}}
            for grant in sorted(self.grants.stored(), key=lambda grant: grant.name)
        ]

    def _row(self, caller: Caller, created: str | None) -> dict[str, Any]:
        return {
            "name": caller.name,
            "role": caller.role,
            "scopes": [] if caller.unscoped else list(caller.scopes),
            "created": created,
            "last_used": self.last_used(caller.name),
        }

    def note_use(self, name: str) -> None:
        """Record a use as an empty file's time, at most once a minute. A full disk must not fail the call."""
        now, file = time.time(), self._last_use_file(name)
        if now - self._use_recorded.get(name, 0) > _USE_PRECISION_SECONDS or not file.exists():
            self._use_recorded[name] = now
            with contextlib.suppress(OSError):
                self._used.mkdir(mode=0o700, exist_ok=True)
                file.touch(mode=0o600)

    def last_used(self, name: str) -> str | None:
        try:
            return times.iso(self._last_use_file(name).stat().st_mtime)
        except OSError:
            return None

    def _last_use_file(self, name: str) -> Path:
        return self._used / digest(name)[:16]

    def _known_owner(self) -> str:
        return self._given_owner or str(self._owner.read().get("token", ""))

    def _records(self) -> list[dict[str, Any]]:
        return list(self._named.read().get("tokens", []))

    def _callers(self) -> list[tuple[str, Caller]]:
        """Each token's digest, with its caller."""
        reader = Caller(READER.name, READER.role, READER.scopes, id_of(digest(self._reader)))
        given = [(digest(token), who) for token, who in ((self._known_owner(), OWNER), (self._reader, reader)) if token]
        return given + [
            (row["sha256"], Caller(row["name"], row["role"], tuple(row["scopes"]), id_of(row["sha256"])))
            for row in self._records()
        ]
