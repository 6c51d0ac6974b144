"""Where files have gone between two commits, so that a change to one can follow it."""

from mem_universe.store.messages import Message
from mem_universe.store.snapshot import Snapshot
from mem_universe.store.store import Store


def moves_between(store: Store, base: Snapshot, later: Snapshot) -> dict[str, str]:
    """The new path of each file of the base that has been moved.

    Our commits record their moves. Any other move is recognised only if it left the content unchanged.
    """
    deltas = later.changes_since(base)
    added = {new: path for path, old, new in deltas if new and not old}
    unchanged = {added[old]: path for path, old, new in deltas if old in added and not new}
    log = store.git.text("log", "--reverse", "--format=%B%x00", later.commit, f"^{base.commit}", "--")
    recorded: dict[str, str] = {}  # From the path now to the path in the base, through any chain of moves.
    for message in log.split("\0"):
        recorded |= {to: recorded.pop(source, source) for source, to in Message.parse(message.strip()).moves}
    return {origin: path for path, origin in (unchanged | recorded).items()}
