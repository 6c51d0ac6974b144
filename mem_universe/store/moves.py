"""Where files have gone between two commits, so that a change to one can follow it."""

from mem_universe.store.changes import read_log
from mem_universe.store.snapshot import Snapshot
from mem_universe.store.store import Store


def moves_between(store: Store, base: Snapshot, later: Snapshot) -> dict[str, str]:
    """The path in `later` of each file of `base` that was moved, through any chain of moves.

    A move counts if history shows it as one, or if the very same content left one path and appeared at another.
    """
    deltas = later.changes_since(base)
    added = {new: path for path, old, new in deltas if new and not old}
    origins = {added[old]: path for path, old, new in deltas if old in added and not new}
    followed: dict[str, str] = {}  # From the path now to the path in the base.
    for commit in read_log(store.git, later.commit, after=base.commit):
        sources = commit.moved_from()
        moved = {
            target: followed.get(source, source)
            for target, source in sources.items()
            if source in followed or base.file(source)
        }
        for source in sources.values():
            followed.pop(source, None)
        followed |= moved
    return {origin: path for path, origin in (origins | followed).items()}
