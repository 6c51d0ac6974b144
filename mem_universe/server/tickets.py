"""Short-lived tickets, each good for downloading one version of one skill."""

import time

from mem_universe.access import TokenSigner

SECONDS = 600


class Tickets:
    def __init__(self, seal: TokenSigner) -> None:
        self._seal = seal

    def issue(self, holder: str, commit: str, skill: str) -> str:
        return self._seal.sign("ticket", [int(time.time()) + SECONDS, holder, commit, skill])

    def redeem(self, ticket: str) -> tuple[str, str, str] | None:
        """The holder's name, the commit and the skill; None if the ticket is false or has expired."""
        expires, holder, commit, skill = self._seal.verify("ticket", ticket) or (0, "", "", "")
        return (holder, commit, skill) if time.time() <= expires else None
