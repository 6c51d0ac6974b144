"""Changes with their diffs, deleted notes, sync conflicts, and restoring."""

import contextlib

from starlette.responses import Response

from mem_universe.console.paging import Paging, page_number
from mem_universe.console.site import Flash, Visit
from mem_universe.errors import MemError
from mem_universe.memory import operations
from mem_universe.note import encoding, paths, times

_PAGE = 15
_DELETED_PAGE = 50
_DIFF_BYTES = 8000


def changes(visit: Visit) -> Response:
    view, history = visit.view, visit.view.history
    filters = {name: visit.query(name).strip() for name in ("path", "by", "since")}
    since = times.since(filters["since"]) if filters["since"] else 0
    entries, next_cursor = history.changes(
        filters["path"], limit=_PAGE, by=filters["by"], since=since, cursor=visit.query("cursor")
    )
    # In one note's history, an old version is restored under the name that the note has now.
    note = view.find(paths.folder(filters["path"]).rstrip("/")) if filters["path"] else None
    latest = history.last_commits([entry.path for entry in entries])
    rows = []
    for entry in entries:
        target = note or entry.path
        exists = view.find(target) == target
        current = exists and latest.get(target) == entry.commit
        rows.append((entry, history.diff(entry).within(_DIFF_BYTES), target, exists, current))
    return visit.render("history", filters=filters, rows=rows, next_cursor=next_cursor)


def deleted(visit: Visit) -> Response:
    found = visit.view.history.deleted(page_number(visit) * _DELETED_PAGE + 1)
    paging = Paging(visit, len(found), _DELETED_PAGE)
    return visit.render("deleted", changes=paging.of(found), paging=paging)


def conflicts(visit: Visit) -> Response:
    history = visit.view.history
    found = history.conflicts()
    paging, rows = Paging(visit, len(found), _PAGE), []
    for entry in paging.of(found):
        losing = None
        with contextlib.suppress(MemError):  # The losing side may have deleted the note.
            losing = encoding.text_of(history.open(entry.path, entry.losing_commit)[1].data) or ""
        rows.append((entry, history.diff(entry).within(_DIFF_BYTES), losing))
    return visit.render("conflicts", conflicts=rows, paging=paging)


def dismiss(visit: Visit) -> Response:
    path = paths.clean(visit.path)
    visit.memory.dismiss_conflicts(visit.caller, path)
    return visit.redirect(visit.url("conflicts"), Flash(f"Kept {path} as it is."))


def restore(visit: Visit) -> Response:
    """To the version of `commit`, or to the one `before` a commit."""
    visit.caller.check_may_change()
    commit, path = visit.field("commit"), paths.clean(visit.path)
    if before := visit.field("before"):
        commit = visit.view.history.parent_of(path, before)
    # A conflict in a skill was between two whole packages.
    package = paths.package_of(path) if visit.field("conflict") else None
    outcome = visit.change(lambda draft: operations.restore(draft, package or path, commit, whole=bool(package)))
    back = visit.url("history", path=path)
    return visit.changed(outcome, lambda saved: ("Restored.", visit.url("note", saved.path)), if_proposed=back)
