"""The memory's past, as far as one caller may see it: changes with their diffs, and old versions."""

import contextlib
import math
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from mem_universe.errors import Invalid, NotFound
from mem_universe.memory.home import Home
from mem_universe.memory.view import cursors
from mem_universe.memory.view.files import Files
from mem_universe.memory.warnings import WarningCode
from mem_universe.note import paths
from mem_universe.note.diff import Diff, compare
from mem_universe.note.merge import merge_file
from mem_universe.store import Change, File, Snapshot
from mem_universe.store.history import LEFT
from mem_universe.store.moves import moves_between
from mem_universe.store.objects import MissingObject

# How far back one note's changes are followed.
_MAX_LINEAGE = 5000
# After a merge, a file's newest changes may be the losing side's. This many are passed over to find the winner's.
_MAX_LOSING_CHANGES = 200
# A merge's row, one for a conflict, and one for each side.
_MERGE_AND_SIDES = 4


@dataclass(frozen=True)
class HistoryEntry:
    """One file's part in a commit. `action` is create, update, delete, move, restore, merge or conflict.

    `change` is the row behind it, which may name what the caller cannot see: it is for this package alone.
    """

    commit: str
    parent: str
    time: float
    by: str
    action: str
    path: str
    change: Change
    moved_from: str = ""
    losing_commit: str = ""
    approved_by: str = ""
    message: str = ""

    @property
    def had_file(self) -> bool:
        """Whether the file existed before this commit."""
        return bool(self.change.old)

    @property
    def cursor(self) -> str:
        """Given to `changes`, it goes on after this entry."""
        return cursors.cursor_of(self.change)


class HistoryPage(NamedTuple):
    entries: list[HistoryEntry]
    next_cursor: str | None


class ScopedHistory:
    """A "place" is a file's path, or a folder's with its last slash."""

    def __init__(self, home: Home, files: Files) -> None:
        self._home = home
        self._files = files
        self._scopes = [folder for folder in files.folders() if not folder.startswith(paths.MOUNTS + "/")]

    def place(self, path: str) -> str | None:
        """The place that a path means now, or once meant."""
        files, folder = self._files, paths.folder(path)
        name = folder.rstrip("/")
        if "/" not in name:
            return folder
        if files.is_folder(name):
            return files.stored(folder)
        if not path.endswith("/") and (found := files.find(name)):
            return found
        candidates = map(files.stored, (name, name + ".md", folder))
        return next((place for place in candidates if self._rows(place, 1)), None)

    def changes(
        self, path: str = "", *, limit: int, by: str = "", since: float = 0, until: float = math.inf, cursor: str = ""
    ) -> HistoryPage:
        """Changes to a note or folder, across its moves, or with no path to anything. Newest first."""
        place = self.place(path) if path else None
        if path and place is None:
            raise self._files.not_found(paths.clean(path))
        unscoped = self._files.caller.unscoped
        before = cursors.row_of(cursor, self._home.history, self._scopes, unscoped=unscoped) if cursor else None
        rows = self._home.history.changes(
            place, self._scopes, limit=limit + 1, by=by, since=since, until=until, before=before
        )
        if self._home.history.lagging:
            message = "The newest changes may be missing: the cache cannot be written. Free some disk space."
            self._files.warn(WarningCode.HISTORY_BEHIND, message)
        entries = [self._entry(row) for row in rows[:limit]]
        visible = [entry for entry in entries if paths.served(entry.path)]
        return HistoryPage(visible, entries[-1].cursor if len(rows) > limit else None)

    def last_change(self, place: str) -> HistoryEntry | None:
        """The newest change to a place that is still in effect: none of a side that lost a merge.

        A conflict is a remark on a change, and not one itself.
        """
        rows = [row for row in self._rows(place, _MAX_LOSING_CHANGES) if row.action != "conflict"]
        in_effect = (
            row for row in rows if row.path.startswith(place) and row.new == (self._files.blob_of(row.path) or "")
        )
        return self._entry(next(in_effect, rows[0])) if rows else None

    def moved_to(self, path: str) -> str | None:
        """Where the file that last lay at this path is now, if it was moved, and never left the caller's sight."""
        seen = {path}
        while last := next((row for row in self._rows(path, _MAX_LOSING_CHANGES) if row.action != "conflict"), None):
            if last.action != LEFT or last.other in seen or not self._files.sees(last.other):
                break
            path = last.other
            if self._files.blob_of(path):
                return path
            seen.add(path)
        return None

    def without_last_change(self, place: str, at_parent: dict[str, File]) -> dict[str, File]:
        """The files that take back a place's last change and no other, given its files before that change.

        Those are right where history is one line. After a merge they also lack all that the other side did.
        """
        last = self.last_change(place)
        if last is None:
            return at_parent
        if last.action == "merge" and last.path.startswith(place) and (file := self._without_last_write(last.path)):
            return {last.path: file}
        at_commit = self._files_at(last.commit)
        changed = {path: file for path, file in at_parent.items() if at_commit.load(path) != file}
        return changed if place.endswith("/") and not paths.package_of(place) else at_parent

    def _without_last_write(self, path: str) -> File | None:
        """A merged file without the last of the writes that went into it. None if others overlap with that."""
        writes = (row for row in self._rows(path, _MAX_LOSING_CHANGES) if row.action in ("update", "restore"))
        now, read = self._files.load(path), self._home.store.objects.read
        if now is None or (write := next((row for row in writes if row.old), None)) is None:
            return None
        merged = merge_file(path, read(write.new), now.data, read(write.old))
        return None if merged.overlapped or merged.data == now.data else now._replace(data=merged.data)

    def last_commits(self, wanted: list[str]) -> dict[str, str]:
        """The commit that gave each of these files its latest content."""
        rows = self._home.history.last_changes([path for path in wanted if self._files.sees(path)])
        return {path: row.commit for path, row in rows.items()}

    def changed_last_by_scoped(self, wanted: list[str]) -> set[str]:
        """Those of these files that a scoped token changed last. An approved proposal counts as the owner's change."""
        rows = self._home.history.last_changes([path for path in wanted if self._files.sees(path)])

        def sides(row: Change) -> list[Change]:
            """A merge is nobody's change: it joins the last of each side."""
            return self._rows(row.path, _MERGE_AND_SIDES) if row.action == "merge" else [row]

        return {path for path, row in rows.items() if any(map(self._is_by_scoped, sides(row)))}

    def _is_by_scoped(self, row: Change) -> bool:
        if row.approved_by:
            return False
        with contextlib.suppress(MissingObject):
            if self._home.store.objects.commit(row.commit).message.scoped:
                return True
        # A commit of the first release does not say, so the token of that name is asked.
        token = self._home.tokens.by_name(row.by)
        return bool(token and not token.unscoped)

    def deleted(self, limit: int) -> list[HistoryEntry]:
        """Deletions of files that have not come back, newest first."""
        rows = self._home.history.deleted(self._scopes, limit)
        return [self._entry(row) for row in rows if self._files.sees(row.path)]

    def conflicts(self) -> list[HistoryEntry]:
        """The sync conflicts that are still open, newest first."""
        return [self._entry(row) for row in self._home.history.open_conflicts() if self._files.sees(row.path)]

    def activity(self, since: float) -> list[tuple[str, str, int]]:
        """(UTC day, author, commits) since a time."""
        return self._home.history.daily_counts(self._scopes, since)

    def _rows(self, place: str, limit: int) -> list[Change]:
        return self._home.history.changes(place, self._scopes, limit=limit)

    def _entry(self, row: Change) -> HistoryEntry:
        # A batch's own words may name any of its paths.
        message = row.subject if self._files.caller.unscoped else ""
        entry = HistoryEntry(
            row.commit,
            row.parent,
            row.time,
            row.by,
            row.action,
            row.path,
            row,
            approved_by=row.approved_by,
            message=message,
        )
        if row.action == "conflict":
            return replace(entry, losing_commit=row.other)
        if not row.other:
            return entry
        if not self._files.sees(row.other):  # A move across the scope's edge.
            return replace(entry, action="delete" if row.action == LEFT else "create")
        if row.action == LEFT:
            return replace(entry, action="move", path=row.other, moved_from=row.path)
        return replace(entry, moved_from=row.other)

    def diff(self, entry: HistoryEntry) -> Diff:
        """What an entry changed. For a conflict, from the text that lost to the one that was kept."""
        row, store = entry.change, self._home.store

        def blob_at(commit: str) -> str:
            return Files(self._home, self._files.caller, store.snapshot(commit)).blob_of(row.path) or ""

        old, new = row.old, row.new
        if entry.action == "conflict":
            try:
                old, new = blob_at(entry.losing_commit), blob_at(entry.commit)
            except MissingObject:
                return Diff(remark="the losing commit is only on the machine that made it")
        elif entry.action == "create":  # It may have been moved in, and its earlier text is out of sight.
            old = ""
        elif entry.action == "move" and row.action == LEFT:
            return Diff()
        elif entry.action == "merge":  # Git may take it for a renamed note, whose old text is out of scope.
            old = blob_at(entry.parent)
        return compare(*(store.objects.read(sha) if sha else b"" for sha in (old, new)))

    def snapshot(self, commit: str) -> Snapshot:
        """The commit that a caller names by its id, or by the start of it. For this package alone."""
        commit = commit.strip().lower()
        if not re.fullmatch("[0-9a-f]{4,40}", commit):
            raise Invalid(f"{commit[:50]!r} is not a commit id. Use one that history gives.")
        matches = [commit] if len(commit) == 40 else self._commits_starting(commit)
        if len(matches) > 1:
            raise Invalid(f"several commits start with {commit}. Give more of the id.")
        try:
            return self._home.store.snapshot(matches[0])
        except (IndexError, MissingObject):
            raise NotFound(f"there is no commit {commit}. Use one that history gives.") from None

    def _commits_starting(self, prefix: str) -> list[str]:
        if self._files.caller.unscoped:
            return self._home.history.resolve(prefix)
        # Trying short ids must not reveal the commits outside the scope.
        return list({row.commit for row in self._home.history.in_commit(prefix, self._scopes)})

    def _files_at(self, commit: str) -> Files:
        return Files(self._home, self._files.caller, self.snapshot(commit))

    def parent_of(self, path: str, commit: str) -> str:
        """The commit before one that changed this note."""
        rows = self._rows(self._files.stored(path), _MAX_LINEAGE)
        if parent := next((row.parent for row in rows if row.commit == commit), ""):
            return parent
        raise NotFound(f"{path} has no version before commit {commit[:12]}.")

    def commit_showing(self, path: str = "") -> str:
        """A commit at which a file, with its skill, or else the whole scope, is as it is now.

        A scoped caller gets the last one that they can see, since the branch's tip moves with what they cannot.
        """
        files = self._files
        if files.caller.unscoped:
            return files.commit
        place = paths.package_of(path) or path
        last = next(iter(self._home.history.changes(place or None, self._scopes, limit=1)), None)
        if not last:
            return files.commit
        then, now = (self._home.store.snapshot(commit) for commit in (last.commit, files.commit))
        # If that commit was on one side of a merge, it lacks the other side's changes.
        same = all(then.entry(part) == now.entry(part) for part in ([place] if place else self._scopes))
        return last.commit if same else files.commit

    def commit_that_made(self, path: str) -> str:
        """The commit that gave any file its content, such as a proposal's, for a caller who sees everything."""
        self._files.caller.check_sees_everything()
        row = self._home.history.last_changes([path]).get(path)
        return row.commit if row else ""

    def moved_since(self, commit: str, path: str) -> str | None:
        """Where the file that a commit had at this path has gone, if it was moved within the caller's sight."""
        # Following moves starts git, and most files were never moved.
        if not commit or not any(row.action == LEFT for row in self._rows(path, _MAX_LINEAGE)):
            return None
        store = self._home.store
        moved = moves_between(store, store.snapshot(commit), store.snapshot(self._files.commit)).get(path)
        return moved if moved and moved != path and self._files.load(moved, hidden=True) else None

    def conflict(self, path: str, losing_commit: str) -> HistoryEntry:
        """A conflict, whether or not it is still open."""
        for row in self._rows(self._files.stored(path), _MAX_LINEAGE):
            if row.action == "conflict" and row.other == losing_commit:
                return self._entry(row)
        raise NotFound(f"{path} lost no conflict in commit {losing_commit[:12]}.")

    def common_base(self, conflict: HistoryEntry) -> str:
        """The last commit that both sides of a conflict had."""
        store, loser = self._home.store, conflict.losing_commit
        bases = (store.git.maybe("merge-base", loser, side) for side in store.objects.commit(conflict.commit).parents)
        # A conflict with an edit by hand is no merge of two branches: that edit started before the losing commit.
        base = next((base for base in bases if base and base != loser), store.objects.commit(loser).parent)
        if not base:
            raise NotFound(f"the two sides of the conflict in {conflict.path} have no history in common.")
        return base

    def _former_names(self, path: str) -> list[str]:
        """Newest first."""
        moves = (row for row in self._rows(path, _MAX_LINEAGE) if row.action == "move")
        return [row.other for row in moves if self._files.sees(row.other)]

    def open(self, path: str, commit: str) -> tuple[str, File]:
        """A note as of a commit, under the name that it had then."""
        past = self._files_at(commit)
        if path.startswith(paths.MOUNTS + "/"):
            raise Invalid(f"{path} is in a mount, which has no history. Read it without `at`.")
        found = past.find(path) or next(filter(past.find, self._former_names(self._files.find(path) or path)), None)
        found = found or past.find(self._moved_by_losing_commit(path, past.commit) or path)
        if not found:
            raise NotFound(f"there was no {path} at commit {commit}. Use history to see its versions.")
        return past.open(found)

    def _moved_by_losing_commit(self, path: str, commit: str) -> str | None:
        """Where a commit took a note, if that very move is the losing side of a conflict."""
        if not any(row.action == "conflict" and row.other == commit for row in self._rows(path, _MAX_LINEAGE)):
            return None
        store = self._home.store
        before = store.snapshot(store.objects.commit(commit).parent)
        moved = moves_between(store, before, store.snapshot(commit)).get(path)
        return moved if moved and self._files.sees(moved) else None

    def folder_at(self, folder: str, commit: str) -> dict[str, File]:
        """A folder's files as of a commit. If it had another name then, they are given under the present one."""
        past = self._files_at(commit)
        names = [(path, path) for path in past.walk(folder)]
        if not names:
            names = [(path, then) for path in self._files.walk(folder) for then in self._former_names(path)[::-1]]
        files = {path: file for path, then in names if (file := past.load(then))}
        if not files:
            raise NotFound(f"there was nothing in {folder} at commit {commit}. Use history to see its changes.")
        return files
