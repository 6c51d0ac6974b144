"""The memory's past as one caller may see it: changes, old versions, and what a restore would bring back."""

import re
from collections.abc import Iterable

from mem_universe.errors import Invalid, NotFound
from mem_universe.memory.draft import Draft
from mem_universe.memory.home import Home
from mem_universe.memory.pages import PAGE
from mem_universe.memory.view import Json, View, version_of
from mem_universe.note import paths, times
from mem_universe.note.diff import compare
from mem_universe.store import Change, File
from mem_universe.store.history import LEFT
from mem_universe.store.objects import MissingObject

_LEAST_DIFF = 1200
_LINEAGE = 5000


class Timeline:
    def __init__(self, home: Home, view: View) -> None:
        self._home = home
        self._view = view
        self._scopes = [folder for folder in view.folders() if not folder.startswith(paths.MOUNTS + "/")]

    def _changes(self, place: str, limit: int) -> list[Change]:
        return self._home.history.changes(place, self._scopes, limit=limit)

    def place(self, path: str) -> str | None:
        """The file, or the folder with its last slash, that a path means now or once meant."""
        view, folder = self._view, paths.folder(path)
        name = folder.rstrip("/")
        if "/" not in name:
            return folder
        if view.is_folder(name):
            return view.stored(folder)
        if not path.endswith("/") and (found := view.find(name)):
            return found
        return next(
            (place for place in map(view.stored, (name, name + ".md", folder)) if self._changes(place, 1)), None
        )

    def changes(self, path: str, by: str, since: str, diff: bool, limit: int, cursor: str) -> Json:
        place = self.place(path) if path else None
        if path and place is None:
            raise self._view.not_found(paths.clean(path))
        position = re.fullmatch(r"(\d{1,12}(?:\.\d+)?)-(\d{1,15})", cursor)
        if cursor and not position:
            raise Invalid("cursor is not one that history gave. Pass a reply's next_cursor, or none.")
        before = (float(position[1]), int(position[2])) if position else None
        start = times.since(since) if since else 0
        found = self._home.history.changes(place, self._scopes, limit=limit + 1, by=by, since=start, before=before)
        shown, room, last = [], PAGE, None
        for change in found[:limit]:
            if diff and room < _LEAST_DIFF:
                break
            last = change
            if paths.served(change.path):
                shown.append(self.describe(change))
                if diff:
                    shown[-1]["diff"] = self.diff(
                        change, max(room // (min(len(found), limit) - len(shown) + 1), _LEAST_DIFF) - 300
                    )
                    room -= len(shown[-1]["diff"].encode()) + 200
        more = last is not None and last is not found[-1]
        return {"changes": shown, "next_cursor": f"{last.time}-{last.id}" if last and more else None}

    def describe(self, change: Change) -> Json:
        """A move across the scope's edge shows as the note's creation or deletion."""
        row: Json = {
            "commit": change.commit,
            "time": times.iso(change.time),
            "by": change.by,
            "action": change.action,
            "path": change.path,
        }
        if change.action == "conflict":
            row["losing_commit"] = change.other
        elif change.other and not self._view.sees(change.other):
            row["action"] = "delete" if change.action == LEFT else "create"
        elif change.action == LEFT:
            row |= {"action": "move", "path": change.other, "from": change.path}
        elif change.other:
            row["from"] = change.other
        if change.approved_by:
            row["approved_by"] = change.approved_by
        # A batch's own words may name any of its paths.
        if change.subject and self._view.caller.unscoped:
            row["message"] = change.subject
        return row

    def diff(self, change: Change, room: int = PAGE) -> str:
        """For a conflict, from the text that lost to the one that was kept."""
        store, old, new = self._home.store, change.old, change.new
        if change.action == "conflict":
            try:
                old, new = (
                    entry.sha if (entry := store.snapshot(commit).file(change.path)) else ""
                    for commit in (change.other, change.commit)
                )
            except MissingObject:
                return "(the losing commit is only on the machine that made it)"
        elif change.other and not self._view.sees(change.other):
            old = old if change.action == LEFT else ""
        elif change.other and change.action == LEFT:
            return ""
        elif change.action == "merge":
            # Git may have paired the note with one that the first parent had elsewhere, outside the scope.
            old = entry.sha if (entry := store.snapshot(change.parent).file(change.path)) else ""
        before, after = (store.objects.read(sha) if sha else b"" for sha in (old, new))
        return compare(before, after).within(room).unified()

    def _as_of(self, commit: str) -> View:
        commit = commit.strip().lower()
        if not re.fullmatch("[0-9a-f]{4,40}", commit):
            raise Invalid(f"{commit[:50]!r} is not a commit id. Use one that history gives.")
        matches = [commit] if len(commit) == 40 else self._home.history.resolve(commit)
        if len(matches) > 1:
            raise Invalid(f"several commits start with {commit}. Give more of the id.")
        try:
            return self._view.of(self._home.store.snapshot(matches[0]))
        except (IndexError, MissingObject):
            raise NotFound(f"there is no commit {commit}. Use one that history gives.") from None

    def parent_of(self, path: str, commit: str) -> str:
        """The commit before one that changed this note."""
        past = self._changes(self._view.stored(path), _LINEAGE)
        if parent := next((change.parent for change in past if change.commit == commit), ""):
            return parent
        raise NotFound(f"{path} has no version before commit {commit[:12]}.")

    def _former_names(self, path: str) -> list[str]:
        return [
            change.other
            for change in self._changes(path, _LINEAGE)
            if change.action == "move" and self._view.sees(change.other)
        ]

    def open(self, path: str, commit: str) -> tuple[str, File]:
        """A note as of a commit, under the name that it had then."""
        past = self._as_of(commit)
        if path.startswith(paths.MOUNTS + "/"):
            raise Invalid(f"{path} is in a mount, which has no history. Read it without `at`.")
        found = past.find(path) or next(filter(past.find, self._former_names(self._view.find(path) or path)), None)
        if not found:
            raise NotFound(f"there was no {path} at commit {commit}. Use history to see its versions.")
        return past.open(found)

    def restore(self, draft: Draft, path: str, commit: str, whole: bool) -> Json:
        """Put back the note or the folder's files, byte for byte. Only with `whole` are a folder's others removed."""
        name = paths.folder(path).rstrip("/")
        if "/" in name and not self._view.caller.sees(name + "/"):
            draft.changeable(name)
        place = self.place(path)
        if place is None:
            raise self._view.not_found(draft.changeable(path))
        draft.changeable(place + "x" if place.endswith("/") else place)
        by_default, commit = not commit, commit or self._before_last_change(place)
        files = self._folder_as_of(place, commit) if place.endswith("/") else {place: self.open(place, commit)[1]}
        draft.looked_at.update(files)
        now = {path: draft.view.load(path) for path in files}
        changed = {
            path if now[path] else draft.new_name(path, known=True): file
            for path, file in files.items()
            if now[path] != file
        }
        extra = [path for path in draft.files_below(place) if path not in files] if whole else []
        draft.put({**dict.fromkeys(extra), **changed})
        if by_default and not changed:
            draft.warnings.append(
                "The last change was a move or added a file, which restore does not undo. Use move or delete, "
                "or give a commit from history."
            )
        draft.message.action = "restore"
        draft.describe(f"restore {place} as of {commit[:12]}")
        version = version_of(files[place]) if place in files else None
        return {"path": place.rstrip("/"), "version": version, "changed": bool(changed or extra)}

    def _before_last_change(self, place: str) -> str:
        changes = [change for change in self._changes(place, 20) if change.action != "conflict"]
        if not changes or not changes[0].parent or not (changes[0].old or place.endswith("/")):
            raise Invalid(f"{place} has no earlier version, and restore never deletes. Use delete to remove it.")
        return changes[0].parent

    def _folder_as_of(self, folder: str, commit: str) -> dict[str, File]:
        past = self._as_of(commit)
        names: Iterable[tuple[str, str]] = [(path, path) for path in past.walk(folder)]
        if not names:  # The folder may have had another name then.
            names = [(path, then) for path in self._view.walk(folder) for then in self._former_names(path)[::-1]]
        files = {path: file for path, then in names if (file := past.load(then))}
        if not files:
            raise NotFound(f"there was nothing in {folder} at commit {commit}. Use history to see its changes.")
        return files
