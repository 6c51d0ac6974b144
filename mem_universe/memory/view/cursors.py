"""A place in history that a caller can come back to.

It names a change by its commit and its path. A row's number would tell a scoped token how much changed elsewhere.
"""

import hashlib
import re
from collections.abc import Sequence

from mem_universe.errors import Invalid
from mem_universe.store import Change, History

_CURSOR = re.compile(r"(?P<commit>[0-9a-f]{12})_[0-9a-f]{8}")
# Version 0.1 gave out a change's time and the number of its row.
_TIME_AND_ROW = re.compile(r"(?P<time>\d{1,12}(?:\.\d+)?)-(?P<id>\d{1,15})")


def cursor_of(change: Change) -> str:
    # One commit may have a path's change, and also conflicts there with several losing commits.
    losing_commit = change.other if change.action == "conflict" else ""
    digest = hashlib.sha256(f"{change.path}\0{losing_commit}".encode()).hexdigest()
    return f"{change.commit[:12]}_{digest[:8]}"


def row_of(cursor: str, history: History, scopes: Sequence[str], *, unscoped: bool) -> int:
    """The id of the change that a cursor names."""
    if parts := _TIME_AND_ROW.fullmatch(cursor):
        return _row_by_time(float(parts["time"]), int(parts["id"]) if unscoped else None, history, scopes)
    if parts := _CURSOR.fullmatch(cursor):
        for change in history.in_commit(parts["commit"], scopes):
            if cursor_of(change) == cursor:
                return change.id
    raise Invalid(
        "cursor is not one that history gave, or its commit is no longer there. Pass a reply's next_cursor, or none."
    )


def _row_by_time(time: float, row: int | None, history: History, scopes: Sequence[str]) -> int:
    """Where the row is not known, some changes of that one commit may be shown again, and none is skipped."""
    changes = history.at_time(time, scopes)
    if not changes:
        return 0
    if changes[0].time != time:  # That change is gone, and the one before it is still to be shown.
        return changes[0].id + 1
    return next((change.id for change in changes if change.id == row), changes[0].id)
