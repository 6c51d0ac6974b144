"""Writes that are remembered once they are acknowledged, so that the store can be checked against them."""

import itertools

from benchmarks.clients import Client
from benchmarks.notes import Notes, Writer
from benchmarks.systems import Ours, git

_LOG = "shared/log.md"


class Writes:
    """Any number of threads may write through it."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._numbers = itertools.count(10**6)
        self._written: Notes = {}
        self._appended: list[str] = []
        self._commits: list[str] = []

    def __len__(self) -> int:
        return len(self._commits)

    def new_note(self, client: Client) -> None:
        path, content = self._writer.path(next(self._numbers)), self._writer.note()
        self._commits.append(client.call("write", path=path, content=content)["commit"])
        self._written[path] = content

    def append(self, client: Client) -> None:
        """Add a line to the one note that all writers share."""
        line = f"entry {next(self._numbers)}"
        self._commits.append(client.call("write", path=_LOG, content=line, mode="append")["commit"])
        self._appended.append(line)

    def lost(self, ours: Ours) -> int:
        """Stop the server, and count the writes that are missing, doubled or have no commit of their own.

        Git's own checks raise.
        """
        ours.stop()
        git(ours.store, "fsck", "--strict", "--no-dangling", "--no-progress")
        if changes := git(ours.store, "status", "--porcelain"):
            raise SystemExit(f"The working copy differs from the last commit:\n{changes}")
        log = (ours.store / _LOG).read_text() if (ours.store / _LOG).exists() else ""
        lines = [line for line in log.splitlines() if line.startswith("entry")]
        lost = len(set(self._appended) - set(lines)) + len(lines) - len(set(lines))
        for path, content in self._written.items():
            lost += not ((ours.store / path).exists() and (ours.store / path).read_bytes().endswith(content.encode()))
        return lost + len(self._commits) - len(set(self._commits) & set(git(ours.store, "rev-list", "HEAD").split()))
