"""Changes with their diffs, deleted notes and sync conflicts, each with the ways back that it offers."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

from starlette.responses import Response

from mem_universe import inbox
from mem_universe.console.paging import Paging
from mem_universe.console.visit import Flash, Visit
from mem_universe.errors import MemError, NotFound
from mem_universe.memory import Draft, View, decisions
from mem_universe.memory.decisions import Decision, Overlap
from mem_universe.memory.view.history import HistoryEntry
from mem_universe.note import encoding, paths, times
from mem_universe.note.diff import Diff

_PAGE = 15
_DELETED_PAGE = 50
_DIFF_BYTES = 8000


class Row(NamedTuple):
    """`target` is the note's present name, and `undo` the `forecast` of undoing this change."""

    change: HistoryEntry
    diff: Diff
    target: str
    exists: bool
    current: bool
    undo: str


def forecast(view: View, decide: Callable[[], Decision]) -> str:
    """What a button would do now: `plain`, `merges` or `overlap`. '' where it has nothing to do."""
    try:
        steps = decisions.reconcile(view, decide())
    except MemError:
        return ""
    if any(step.overlap for step in steps):
        return "overlap"
    if any(step.merged for step in steps):
        return "merges"
    return "plain" if any(step.changes_anything for step in steps) else ""


def _undo_forecast(visit: Visit, entry: HistoryEntry) -> str:
    if entry.action not in ("update", "restore", "delete") or not visit.may_change(entry.path):
        return ""
    return forecast(visit.view, lambda: decisions.undoing(visit.view, entry.commit, [entry.path]))


def changes(visit: Visit) -> Response:
    view, history = visit.view, visit.view.history
    filters = {name: visit.query(name).strip() for name in ("path", "by", "since", "until")}
    since, until = times.since(filters["since"]), times.until(filters["until"])
    entries, next_cursor = history.changes(
        filters["path"], limit=_PAGE, by=filters["by"], since=since, until=until, cursor=visit.query("cursor")
    )
    latest = history.last_commits([entry.path for entry in entries])
    rows = []
    for entry in entries:
        target = history.moved_since(entry.commit, entry.path) or entry.path
        exists = view.find(target) == target
        current = exists and latest.get(target) == entry.commit
        diff = history.diff(entry).within(_DIFF_BYTES)
        rows.append(Row(entry, diff, target, exists, current, _undo_forecast(visit, entry)))
    return visit.render("history", filters=filters, rows=rows, next_cursor=next_cursor)


def deleted(visit: Visit) -> Response:
    found = visit.view.history.deleted()
    paging = Paging(visit, len(found), _DELETED_PAGE)
    return visit.render("deleted", changes=paging.of(found), paging=paging)


def conflicts(visit: Visit) -> Response:
    found = visit.view.history.conflicts()
    paging = Paging(visit, len(found), _PAGE)
    rows = [(entry, *_losing_side(visit.view, entry)) for entry in paging.of(found)]
    return visit.render("conflicts", conflicts=rows, paging=paging)


def _losing_side(view: View, conflict: HistoryEntry) -> tuple[dict[str, Diff], str | None, str]:
    """Each file's lines that lost against those that were kept, the whole losing text, and the button's forecast."""
    try:
        decision = decisions.taking_the_losing_side(view, conflict)
    except MemError:  # The losing side has no such note: it moved or deleted it.
        return {}, None, ""
    lost = (wish for wish in decision.wishes if wish.wanted != wish.seen)
    diffs = {wish.path: inbox.whole_diff(wish.wanted, wish.seen).within(_DIFF_BYTES) for wish in lost}
    whole = None
    with contextlib.suppress(NotFound):
        whole = encoding.text_of(view.history.open(conflict.path, conflict.losing_commit)[1].data)
    return diffs, whole, forecast(view, lambda: decision)


def dismiss(visit: Visit) -> Response:
    path = paths.clean(visit.path)
    visit.memory.dismiss_conflicts(visit.caller, path, losing_commit=visit.field("commit"))
    return visit.redirect(visit.url("conflicts"), Flash(f"Kept {path} as it is."))


def _decision(visit: Visit, view: View, path: str) -> Decision:
    """The form names a commit to undo in `before`, or else a `commit` to go back to, which may have lost a conflict."""
    if before := visit.field("before"):
        return decisions.undoing(view, before, [path])
    commit = visit.field("commit")
    if not commit:
        last = view.history.last_change(view.history.place(path) or path)
        if not last:
            raise view.not_found(path)
        return decisions.undoing(view, last.commit, [last.path])
    if visit.field("conflict"):
        return decisions.taking_the_losing_side(view, view.history.conflict(path, commit))
    return decisions.restoring(view, path, commit, visit.field("at") or view.commit)


def restore(visit: Visit) -> Response:
    path = paths.clean(visit.path)

    def plan(draft: Draft) -> tuple[str, str]:
        draft.target(path)
        decision = _decision(visit, draft.view, path)
        if visit.field("overrule"):  # The commit at which the page of `_both_texts` showed the overlap.
            shown = draft.view.at(visit.field("overrule"))
            decision = decisions.as_shown(shown, decisions.reconcile(shown, decision))
        steps = decisions.apply(draft, decision, known=True)
        place = paths.package_of(steps[0].path) or steps[0].path if steps else path
        draft.message.subject, draft.message.action = f"restore {place}", "restore"
        said = "Restored, and the changes made since are kept." if any(step.merged for step in steps) else "Restored."
        url = visit.url("note", place) if draft.view.find(place) or draft.view.is_folder(place) else None
        return said if draft.files else "Nothing changed.", url or visit.url("history", path=place)

    try:
        outcome = visit.change(plan)
    except Overlap:
        return _both_texts(visit, path)
    return visit.changed(outcome, lambda result: result, if_proposed=visit.url("history", path=path))


def _both_texts(visit: Visit, path: str) -> Response:
    """Nothing has changed. The page shows what overruling the newer change would store, and offers that."""
    view = visit.memory.view(visit.caller)
    steps = [step for step in decisions.reconcile(view, _decision(visit, view, path)) if step.changes_anything]
    place = steps[0].path if steps else path
    form = {name: visit.field(name) for name in ("before", "commit", "conflict", "at")}
    return visit.render(
        "overlap",
        409,
        path=place,
        files=[(step, inbox.whole_diff(step.now, step.result)) for step in steps],
        form=form | {"overrule": view.history.commit_showing(place)},
    )
