"""What a change gives back. The tools turn these into JSON, and the console into HTML."""

from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from mem_universe.memory.warnings import MemWarning

Json = dict[str, Any]
T = TypeVar("T", covariant=True)


@dataclass(frozen=True)
class Saved:
    """A file as an operation left it. A folder has no `version`."""

    path: str
    version: str | None
    changed: bool


@dataclass(frozen=True)
class Written(Saved):
    """A note that was written whole or appended to. Its author is told of related notes."""


@dataclass(frozen=True)
class Moved(Saved):
    links_mended: int


@dataclass(frozen=True)
class Deleted:
    path: str


class SyncState(NamedTuple):
    """`state` is local, synced, pending or failing."""

    state: str
    error: str | None


@dataclass(frozen=True)
class Committed(Generic[T]):
    """A change that is on disk. `commit` is the branch's tip, even where the change left every file as it was."""

    result: T
    commit: str | None
    sync: SyncState
    similar: list[str]
    related: list[str]
    warnings: list[MemWarning]


@dataclass(frozen=True)
class Proposed:
    """A change that waits in the inbox."""

    id: str
    warnings: list[MemWarning]


Outcome = Committed[T] | Proposed
