"""The state of a home as one record, for `/status`, `mem status` and the console."""

from dataclasses import asdict, dataclass

from mem_universe.memory import proposals
from mem_universe.memory.home import Home
from mem_universe.memory.results import Json
from mem_universe.memory.warnings import MemWarning, WarningCode
from mem_universe.note.text import count


@dataclass(frozen=True)
class SemanticStatus:
    """`state` is off, on or failing."""

    state: str
    error: str | None


@dataclass(frozen=True)
class IndexStatus:
    """`pending` counts the files that wait to be indexed or embedded."""

    pending: int
    semantic: SemanticStatus


@dataclass(frozen=True)
class LostText:
    """A sync conflict: `commit` has the text that lost."""

    path: str
    commit: str


@dataclass(frozen=True)
class SyncStatus:
    """`ahead` counts the commits that wait to be pushed."""

    state: str
    error: str | None
    ahead: int
    conflicts: list[LostText]


@dataclass(frozen=True)
class HeldFile:
    """An edit by hand that is not committed. `reason` reads on from "it"."""

    path: str
    reason: str


@dataclass(frozen=True)
class Status:
    notes: int
    index: IndexStatus
    sync: SyncStatus
    held: list[HeldFile]
    inbox: int
    warnings: list[MemWarning]

    def as_json(self) -> Json:
        return asdict(self) | {"warnings": [warning.message for warning in self.warnings]}


def status_of(home: Home, *, serving: bool) -> Status:
    """`serving` says whether this process holds the embeddings, or must go by what another has recorded."""
    pending = home.indexer.refresh(drain=False)
    semantic = SemanticStatus("off", None)
    if embeddings := home.embeddings:
        pending += embeddings.pending(in_this_process=serving)
        semantic = SemanticStatus("failing" if embeddings.error else "on", embeddings.error)
    conflicts = [LostText(change.path, change.other) for change in home.history.open_conflicts(wait=not pending)]
    return Status(
        notes=home.index.count_stored(),
        index=IndexStatus(pending, semantic),
        sync=SyncStatus(*home.sync_state(), home.sync.ahead() if home.sync else 0, conflicts),
        held=held_files(home),
        inbox=len(proposals.waiting(home.store.snapshot())),
        warnings=warnings_of(home),
    )


def held_files(home: Home) -> list[HeldFile]:
    # A name that is not UTF-8 cannot go into JSON as it is.
    return [HeldFile(path.encode(errors="replace").decode(), reason) for path, reason in home.hand.held.items()]


def warnings_of(home: Home) -> list[MemWarning]:
    found = []
    if reason := home.store.repository.busy() or home.blocked:
        found.append(MemWarning(WarningCode.CHANGES_WAIT, f"Changes wait: {reason}"))
    for name in home.mounts.missing:
        message = f"The mount {name} is missing: {home.mounts.folders[name]} cannot be read."
        found.append(MemWarning(WarningCode.MOUNT_MISSING, message))
    if outside := home.mounts.outside_layers():
        message = (
            f"{count(outside, 'note')} in the store outside shared/ and personal/: read-only, at mounts/store/. "
            "Move them into either folder to let agents change them."
        )
        found.append(MemWarning(WarningCode.OUTSIDE_LAYERS, message))
    return found
