"""`Memory`: every read and change, for a given caller."""

import contextlib
import itertools
import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Self, TypeVar

from mem_universe.access import Caller
from mem_universe.errors import Forbidden, Invalid, MemError, TooLarge
from mem_universe.memory import guards, pages, projects
from mem_universe.memory.draft import Draft
from mem_universe.memory.home import Home
from mem_universe.memory.indexer import read_note
from mem_universe.memory.proposals import Proposal
from mem_universe.memory.timeline import Timeline
from mem_universe.memory.view import Json, View, version_of
from mem_universe.note import notes, paths, text, times
from mem_universe.search import Filter, Hit
from mem_universe.search.searcher import Found
from mem_universe.settings import Settings
from mem_universe.store import File, Message

log = logging.getLogger(__name__)
T = TypeVar("T")

MAX_QUERY = 2000
MAX_RESULTS = 50
MAX_ENTRIES = 500
_ONE_TRY_SECONDS = 8
_FIRST_CLONE_SECONDS = 5


def bounded(limit: int, most: int) -> int:
    if limit < 1:
        raise Invalid(f"limit is {limit}, and must be at least 1.")
    return min(limit, most)


class Memory:
    """Open it in a `with` block. With `serving`, sync, edits by hand and indexing go on in the background.

    Otherwise opening takes in edits by hand and, with `clone`, tries a first clone; closing tries one push.
    """

    def __init__(self, settings: Settings, *, serving: bool = False, clone: bool = True) -> None:
        self.home = home = Home(settings)
        self._opened = time.monotonic()
        self._upkeep = None
        self._closing = threading.Lock()
        home.recover()
        self._head_at_start = home.store.head()
        if serving:
            from mem_universe.memory.upkeep import Upkeep

            self._upkeep = Upkeep(home)
            self._upkeep.start()
            return
        home.take_in_edits()
        if clone and home.sync and not home.sync.cloned:
            with contextlib.suppress(MemError):
                home.sync.run(seconds=_FIRST_CLONE_SECONDS)

    def wait_until_current(self, seconds: float) -> None:
        """Wait for the first background pass, until so long after opening."""
        if self._upkeep:
            self._upkeep.wait_until_current(self._opened + seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Finish the change in hand, try a last push, and leave the working copy clean."""
        with self._closing:
            if self._upkeep:
                self._upkeep.stop()
            else:
                self.push()
            self.home.close()

    def push(self) -> None:
        """Try once to push what this process has committed. A failure shows in the sync state."""
        sync, head = self.home.sync, self.home.store.head()
        if sync and head != self._head_at_start and sync.unpushed:
            with contextlib.suppress(MemError):
                sync.run(seconds=_ONE_TRY_SECONDS)
            self._head_at_start = self.home.store.head()

    def sync(self, *, adopt: bool = False) -> Json:
        """Sync now, and say what moved."""
        assert self.home.sync
        try:
            moved = asdict(self.home.sync.run(adopt=adopt))
        finally:
            self._head_at_start = self.home.store.head()
        conflicts = [{"path": path, "commit": commit} for path, commit in moved["conflicts"]]
        return moved | {"conflicts": conflicts} | self.home.sync_state()

    def status(self, caller: Caller) -> Json:
        caller.check_sees_everything()
        return self.home.status(serving=bool(self._upkeep))

    def view(self, caller: Caller) -> View:
        return self.home.view(caller)

    def reply(self, result: Json, warnings: Iterable[str] = ()) -> Json:
        """The result with its warnings, and the one that every result carries until the first clone."""
        said = list(dict.fromkeys(filter(None, warnings)))
        if self.home.sync and not self.home.sync.cloned:
            said.append("The memory may be incomplete: the first clone of its remote has not succeeded yet.")
        return result | {"warning": " ".join(said)} if said else result

    def filter(self, view: View, folder: str = "") -> tuple[Filter, list[str]]:
        """Bring the index up to date, and return the filter for what the caller sees, with any warnings."""
        pending = self.home.indexer.refresh()
        waiting = f" ({text.count(pending, 'file')} to go)" if view.caller.unscoped else ""
        warnings = [f"The index is catching up{waiting}, so results may be incomplete."] if pending else []
        folders = view.folders(folder)
        # The index may hold another process's mounts; otherwise a caller who sees everything needs no test.
        if view.caller.unscoped and not folder and not self.home.index.has_any(paths.MOUNTS + "/"):
            return Filter(), warnings + self._missing_mounts(folders)
        scopes = None if view.caller.unscoped else view.folders()
        return Filter(folders, scopes=scopes), warnings + self._missing_mounts(folders)

    def _missing_mounts(self, folders: Sequence[str]) -> list[str]:
        missing = [
            name for name in self.home.mounts.missing if any(f.startswith(f"{paths.MOUNTS}/{name}/") for f in folders)
        ]
        return [f"The mount {name} is missing, so its notes are left out." for name in missing]

    def search(
        self,
        caller: Caller,
        query: str,
        *,
        limit: int = 8,
        layer: str = "",
        prefix: str = "",
        type: str = "",
        tag: str = "",
        since: str = "",
        exact: bool = False,
        project: str = "",
    ) -> Json:
        if len(query) > MAX_QUERY:
            raise TooLarge(f"the query has {len(query):,} characters, and may have {MAX_QUERY:,}. Use its keywords.")
        query, limit, view = query.encode(errors="replace").decode(), bounded(limit, MAX_RESULTS), self.view(caller)
        seen, warnings = self.filter(view, paths.folder(prefix, layer))
        chosen = projects.resolve(view, project) if project.strip() else None
        start, name = times.since(since) if since else 0, chosen.name if chosen else None
        where = replace(seen, type=type.strip(), tag=tag.strip(), since=start, project=name)
        hits = []
        if query.strip() or any((layer, prefix, type, tag, since)):
            hits = self._on_index(lambda: self.home.searcher.search(query, where, limit, exact=exact))
        warnings += [chosen.hint] if chosen and not chosen.known else []
        return self.reply({"results": list(map(_result, hits))}, warnings)

    def rank(self, query: str, where: Filter, limit: int) -> Found:
        """Matches with their passages and no guesses at spelling, for a filter that came from `filter`."""
        return self._on_index(lambda: self.home.searcher.rank(query, where, limit, guess=False))

    def _on_index(self, work: Callable[[], T]) -> T:
        return self.home.index.db.rebuild_if_damaged(work, refill=self.home.indexer.refresh)

    def open(self, caller: Caller, path: str, layer: str = "", at: str = "") -> tuple[str, File]:
        """A whole file and its path as stored, now or as of a commit."""
        path, view = paths.clean(path, layer), self.view(caller)
        return Timeline(self.home, view).open(path, at) if at else view.open(path)

    def read(self, caller: Caller, path: str, *, layer: str = "", offset: int = 0, at: str = "") -> Json:
        path, file = self.open(caller, path, layer, at)
        page = pages.page(path, file.data, offset)
        kind = read_note(path, file.data).type
        result = {
            "path": path,
            "content": page.content,
            "version": version_of(file),
            "type": kind,
            "next_offset": page.next_offset,
        }
        result |= {"encoding": page.encoding} if page.encoding != "utf-8" else {}
        partial = (
            "This is only part of the file: don't write it back whole. Read on with offset, and change it with edit."
        )
        return self.reply(result, [partial] if offset or page.next_offset else [])

    def entries(self, view: View, listed: Sequence[str]) -> list[Json]:
        """What `list` says of each of these files."""
        self.home.indexer.refresh(drain=False)
        known, entries = self.home.index.described(listed), []
        for path in listed:
            note, entry = known.get(path), view.snapshot.file(path)
            if note and (entry is None or entry.sha == note.version):
                kind, title, size, updated = note.type, note.title, note.size, note.updated
            else:  # The index is being rebuilt.
                data = (view.load(path) or File(b"")).data
                read = read_note(path, data)
                kind, title, size, updated = read.type, read.title, len(data), read.updated or 0
            entries.append(
                {
                    "path": path,
                    "type": kind,
                    "title": title,
                    "size": size,
                    "updated": times.iso(updated) if updated else None,
                }
            )
        return entries

    def list(self, caller: Caller, *, layer: str = "", prefix: str = "", limit: int = 100, cursor: str = "") -> Json:
        limit, view, folder = bounded(limit, MAX_ENTRIES), self.view(caller), paths.folder(prefix, layer)
        if cursor and not paths.served(cursor):
            raise Invalid("cursor is not one that list gave. Pass a reply's next_cursor, or none.")
        found = [*itertools.islice(view.walk(folder, cursor), limit + 1)]
        self.home.indexer.refresh()
        result = {
            "entries": self.entries(view, found[:limit]),
            "next_cursor": found[limit - 1] if len(found) > limit else None,
        }
        return self.reply(result, self._missing_mounts(view.folders(folder)))

    def timeline(self, caller: Caller) -> Timeline:
        return Timeline(self.home, self.view(caller))

    def history(
        self,
        caller: Caller,
        path: str = "",
        *,
        by: str = "",
        since: str = "",
        diff: bool = False,
        limit: int = 20,
        cursor: str = "",
    ) -> Json:
        changes = self.timeline(caller).changes(path, by, since, diff, bounded(limit, MAX_ENTRIES), cursor)
        lag = "The newest changes may be missing: the cache cannot be written. Free some disk space."
        return self.reply(changes, [lag] if self.home.history.lagging else [])

    def restore(self, caller: Caller, path: str, commit: str = "", *, whole: bool = False) -> Json:
        return self.change(caller, lambda draft: Timeline(self.home, draft.view).restore(draft, path, commit, whole))

    def dismiss_conflicts(self, caller: Caller, path: str = "") -> None:
        """Stop reporting the conflicts of one note, or all that the caller sees, on this machine."""
        caller.check_may_change()
        if caller.role == "propose":
            raise Forbidden("a propose token cannot settle a conflict. Ask the owner.")
        view, history = self.view(caller), self.home.history
        history.dismiss([c for c in history.open_conflicts() if view.sees(c.path) and path in ("", paths.nfc(c.path))])

    def change(self, caller: Caller, plan: Callable[[Draft], Json]) -> Json:
        """Run the plan on a draft under the lock, and commit the draft: whole, or not at all.

        The plan runs again if an edit by hand had to be committed first. Its result gains `commit` and `sync`.
        """
        caller.check_may_change()
        home = self.home
        with home.store.changing():
            draft, result = self._plan(caller, plan)
            self._check(draft)
            draft.warn_of_broken_packages()
            commit = draft.base.snapshot.commit
            if draft.files and caller.role == "propose":
                proposal = Proposal.of(draft)
                home.store.commit(
                    {proposal.path: File(proposal.encode())}, caller.name, Message(f"propose {proposal.id}")
                )
                result = {"proposed": proposal.id}
            elif draft.files:
                commit = home.store.commit(draft.files, draft.author, draft.message)
        if self._upkeep:
            self._upkeep.changed()
        if "proposed" in result:
            return self.reply(result, draft.warnings)
        result |= {"commit": commit or None, "sync": home.sync_state()}
        try:
            home.indexer.follow(patient=False)
            if "version" in result:
                result["similar"] = self._similar(draft, result["path"])
        except (sqlite3.Error, MemError, OSError) as error:  # The commit stands, so the reply must say so.
            log.warning("The search index cannot be updated: %s", error)
        return self.reply(result, draft.warnings)

    def _plan(self, caller: Caller, plan: Callable[[Draft], Json]) -> tuple[Draft, Json]:
        while True:
            draft = Draft(self.view(caller), self._mentions, stamps=self.home.settings.mem_stamps)
            try:
                result = plan(draft)
            except MemError:
                if self.home.hand.commit_before_change(draft.looked_at):
                    continue
                raise
            if not self.home.hand.commit_before_change(draft.looked_at, draft.files):
                return draft, result

    def _check(self, draft: Draft) -> None:
        """What holds for every change, whichever way it came in. Files that it leaves as they were are dropped."""
        snapshot, scanner = draft.base.snapshot, self.home.scanner
        origins: Mapping[str, str] = {to: source for source, to in draft.message.moves}
        for path, file in [*draft.files.items()]:
            entry = snapshot.file(path)
            if entry == (file and file.entry):
                del draft.files[path]
                continue
            draft.caller.check_may_change(paths.nfc(path))
            if file:
                earlier = entry or snapshot.file(origins.get(path, path))
                old = File(snapshot.read(earlier)) if earlier else None
                scanner.check("the path", b"" if entry else path.encode())
                if scanner.find(file.data, known := old.data if old else b""):
                    scanner.check(path, draft.sent.get(path, "").encode(), known)
                    scanner.check(path, file.data, known)
                if not draft.caller.unscoped and path.lower().endswith(notes.PROSE):
                    guards.check_reach(path, file, origins.get(path, path), old)
        if scanner.find(subject := draft.message.subject.encode(errors="replace")):
            stored = "\n".join(filter(snapshot.file, draft.looked_at))
            scanner.check("the commit message", subject, stored.encode(errors="replace"))

    def _mentions(self, needles: Sequence[str]) -> Iterable[str] | None:
        return None if self.home.indexer.refresh(drain=False) else self.home.index.containing(needles)

    def _similar(self, draft: Draft, path: str) -> Sequence[str]:
        if not draft.files.get(path) or paths.package_of(path):
            return []
        return self.home.index.similar(path, Filter(draft.base.folders()))


def _result(hit: Hit) -> Json:
    note = hit.note
    result = {"path": note.path, "score": max(round(hit.score, 3), 0.001), "snippet": hit.snippet, "type": note.type}
    return result | {"title": note.title, "line": hit.line} | ({"outdated": note.outdated} if note.outdated else {})
