"""Group commit: several commits are built one on another in memory, and reach the disk with one round of fsyncs."""

from typing import Self

from mem_universe.store.messages import Message
from mem_universe.store.objects import Batch
from mem_universe.store.snapshot import Edits, Snapshot
from mem_universe.store.store import Store


class CommitGroup:
    """Use it in a `with` block, inside `Store.changing`. Until `write`, nothing of it is on the disk.

    Meanwhile this process can read the group's commits by their ids, though no ref leads to them and git sees none.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._batch = Batch(store.objects)
        self._tip: Snapshot | None = None
        # The commit that the first of the group is built on, once there is one.
        self.base: Snapshot | None = None

    def __enter__(self) -> Self:
        self._store.objects.unwritten = self._batch.objects
        return self

    def __exit__(self, *_: object) -> None:
        self._store.objects.unwritten = {}

    @property
    def size(self) -> int:
        return self._batch.size

    def snapshot(self) -> Snapshot:
        """The store as it will be once the group is written."""
        return self._tip or self._store.snapshot()

    def add(self, parent: Snapshot, edits: Edits, author: str, message: Message) -> str:
        """Add a signed commit on the group's `snapshot`, and return its id. If this fails, the group is as it was."""
        batch = Batch(self._store.objects)
        commit = self._store.build_on(batch, parent, edits, author, message)
        self._batch.extend(batch)
        self.base, self._tip = self.base or parent, self._store.snapshot(commit)
        return commit

    def write(self) -> None:
        """Move the branch to the last commit, and the working files after it. On return, all is on disk."""
        self._store.objects.unwritten = {}  # Before the branch moves, and other threads come to read these commits.
        if self.base and self._tip:
            self._store.advance(self.base, self._tip.commit, self._batch)
