"""Changes with their diffs, deleted notes, sync conflicts, and restoring."""

import contextlib

from starlette.responses import Response

from mem_universe.console.paging import Paging, page_number
from mem_universe.console.site import Flash, Visit
from mem_universe.errors import MemError
from mem_universe.note import encoding, paths

_PAGE = 15
_DELETED_PAGE = 50


def changes(visit: Visit) -> Response:
    memory, view = visit.memory, visit.memory.view(visit.caller)
    filters = {name: visit.query(name).strip() for name in ("path", "by", "since")}
    found = memory.history(
        visit.caller,
        filters["path"],
        by=filters["by"],
        since=filters["since"],
        diff=True,
        limit=_PAGE,
        cursor=visit.query("cursor"),
    )
    # In one note's history, an old version is restored under the name that the note has now.
    note = view.find(paths.folder(filters["path"]).rstrip("/")) if filters["path"] else None
    latest = memory.home.history.last_changes([row["path"] for row in found["changes"]])
    for row in found["changes"]:
        row["target"] = note or row["path"]
        row["exists"] = view.find(row["target"]) == row["target"]
        last = latest.get(row["target"])
        row["current"] = bool(row["exists"] and last and last.commit == row["commit"])
    return visit.render("history", filters=filters, **found)


def deleted(visit: Visit) -> Response:
    view = visit.memory.view(visit.caller)
    found = visit.memory.home.history.deleted(view.folders(), page_number(visit) * _DELETED_PAGE + 1)
    paging = Paging(visit, len(found), _DELETED_PAGE)
    return visit.render("deleted", changes=[row for row in paging.of(found) if view.sees(row.path)], paging=paging)


def conflicts(visit: Visit) -> Response:
    memory, view = visit.memory, visit.memory.view(visit.caller)
    found = [change for change in memory.home.history.open_conflicts() if view.sees(change.path)]
    paging, rows = Paging(visit, len(found), _PAGE), []
    for change in paging.of(found):
        losing = None
        with contextlib.suppress(MemError):  # The losing side may have deleted the note.
            decoded = encoding.decode(memory.open(visit.caller, change.path, at=change.other)[1].data)
            losing = decoded.text if decoded else ""
        rows.append((change, memory.timeline(visit.caller).diff(change), losing))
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
        commit = visit.memory.timeline(visit.caller).parent_of(path, before)
    # A conflict in a skill was between two whole packages.
    package = paths.package_of(path) if visit.field("conflict") else None
    result = visit.memory.restore(visit.caller, package or path, commit, whole=bool(package))
    url = visit.url("note", result.get("path", path))
    return visit.changed(result, "Restored.", url, unchanged_url=visit.url("history", path=path))
