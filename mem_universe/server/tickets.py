"""Short-lived tickets, each good for downloading one version of one skill."""

import time
from typing import NamedTuple

from mem_universe.access import TokenSigner

SECONDS = 600


class Ticket(NamedTuple):
    """`holder` is the id of the token or grant that asked for it."""

    holder: str
    commit: str
    skill: str


class Tickets:
    """Nothing is stored: a ticket is its own fields, signed."""

    def __init__(self, signer: TokenSigner) -> None:
        self._signer = signer

    def issue(self, holder: str, commit: str, skill: str) -> str:
        return self._signer.sign("ticket", [int(time.time()) + SECONDS, holder, commit, skill])

    def redeem(self, ticket: str) -> Ticket | None:
        """None if the ticket is false or has expired."""
        expires, holder, commit, skill = self._signer.verify("ticket", ticket) or (0, "", "", "")
        return Ticket(holder, commit, skill) if time.time() <= expires else None
