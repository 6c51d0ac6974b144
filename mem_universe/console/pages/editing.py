"""Creating, editing, pinning, moving and deleting."""

import contextlib
import posixpath

from starlette.responses import Response

from mem_universe import inbox
from mem_universe.console import textarea
from mem_universe.console.site import Visit, status_of
from mem_universe.errors import Invalid, MemError, StaleVersion
from mem_universe.memory import Draft, File, operations, version_of
from mem_universe.memory.results import Moved, Saved
from mem_universe.note import frontmatter, notes, paths, text
from mem_universe.note.merge import merge_note


def _text(path: str, file: File) -> str:
    return operations.text_to_change(path, file).text


def _folder_url(visit: Visit, path: str) -> str:
    """The nearest folder above the path that still holds something."""
    view, folder = visit.memory.view(visit.caller), posixpath.dirname(path)
    while "/" in folder and not view.is_folder(folder):
        folder = posixpath.dirname(folder)
    return visit.url("notes", folder)


def new(visit: Visit) -> Response:
    visit.caller.check_may_change()
    return visit.render("edit", path=visit.query("path") or visit.caller.scopes[0] or "shared/", content="", new=True)


def create(visit: Visit) -> Response:
    visit.caller.check_may_change()
    path, content = visit.field("path").strip(), textarea.restored("", visit.field("content"))
    try:
        if path.endswith("/"):
            raise Invalid(f"{path} is a folder. Add the note's name, as in {path}ideas.md.")
        outcome = visit.change(lambda draft: operations.write(draft, path, content, mode="create"))
    except MemError as error:
        return visit.render("edit", status_of(error), path=path, content=content, new=True, error=error)
    return visit.changed(
        outcome, lambda saved: ("Created.", visit.url("note", saved.path)), if_proposed=visit.url("notes")
    )


def edit(visit: Visit) -> Response:
    view = visit.memory.view(visit.caller)
    path, file = view.open(paths.clean(visit.path))
    visit.caller.check_may_change(paths.nfc(path))
    if not visit.may_change(path):
        raise Invalid(f"{path} is in a mount, which is read-only.")
    return visit.render("edit", path=path, content=_text(path, file), base=version_of(file), at=view.commit)


def save(visit: Visit) -> Response:
    """`base` is the version that the editor showed, and `at` a commit that has it."""
    visit.caller.check_may_change()
    path, base, sent = paths.clean(visit.path), visit.field("base"), visit.field("content")

    def plan(draft: Draft) -> Saved:
        found = draft.view.find(draft.target(path))
        file = draft.view.load(found) if found else None
        if base != (version_of(file) if file else inbox.ABSENT):
            raise StaleVersion(path, file and version_of(file))
        stored = _text(path, file) if file else ""
        content = textarea.restored(stored, sent)
        if visit.field("merge") and (content := _merged(visit, path, stored) or "") == "":
            raise StaleVersion(path, base)
        if found and content == stored:
            return Saved(found, base, changed=False)
        return operations.revise(draft, found, content) if found else operations.write(draft, path, content)

    try:
        outcome = visit.change(plan)
    except StaleVersion:
        return _conflict(visit, path, sent)
    except MemError as error:
        return visit.render(
            "edit", status_of(error), path=path, content=sent, base=base, at=visit.field("at"), error=error
        )
    back = visit.url("notes") if base == inbox.ABSENT else visit.url("note", path)
    return visit.changed(outcome, lambda saved: ("Saved.", visit.url("note", saved.path)), if_proposed=back)


def _merged(visit: Visit, path: str, stored: str) -> str | None:
    """The form's text together with what was saved meanwhile, if they change different lines."""
    with contextlib.suppress(MemError):
        if visit.field("at"):
            original = _text(*visit.view.history.open(path, visit.field("at")))
            merged = merge_note(original, stored, textarea.restored(original, visit.field("content")))
            return None if merged.overlapped else merged.text
    return None


def _conflict(visit: Visit, path: str, sent: str) -> Response:
    view = visit.memory.view(visit.caller)
    file = view.load(view.find(path) or path)
    stored = _text(path, file) if file else ""
    changes = view.history.changes(path, limit=1).entries if visit.field("at") else []
    return visit.render(
        "edit",
        409,
        path=path,
        content=sent,
        base=version_of(file) if file else inbox.ABSENT,
        at=visit.field("at"),
        conflict=True,
        last=changes[0] if changes else None,
        stored=stored if file else None,
        mergeable=bool(file and _merged(visit, path, stored)),
        diff=inbox.whole_diff(file, File(textarea.restored(stored, sent).encode())) if file else "",
    )


def pin(visit: Visit) -> Response:
    pinned = visit.field("pinned") == "true"

    def plan(draft: Draft) -> Saved:
        path, file = draft.view.open(draft.target(visit.path))
        stored = _text(path, file)
        content = (
            frontmatter.set_values(stored, {"pinned": "true"}) if pinned else frontmatter.without(stored, ("pinned",))
        )
        if content is None or not notes.stampable(path) or frontmatter.parse(content).flag("pinned") != pinned:
            raise Invalid(f"the frontmatter of {path} cannot be changed safely. Edit the note, and set pinned there.")
        return operations.revise(draft, path, content, verb="pin" if pinned else "unpin")

    said, url = "Pinned: recall now starts with this note." if pinned else "Unpinned.", visit.url("note", visit.path)
    return visit.changed(visit.change(plan), lambda _: (said, url), if_proposed=url)


def move(visit: Visit) -> Response:
    def done(moved: Moved) -> tuple[str, str]:
        mended = f", and mended links in {text.count(moved.links_mended, 'note')}" if moved.links_mended else ""
        return f"Moved{mended}.", visit.url("note", moved.path)

    outcome = visit.change(lambda draft: operations.move(draft, visit.path, visit.field("to").strip()))
    return visit.changed(outcome, done, if_proposed=visit.url("note", visit.path))


def delete(visit: Visit) -> Response:
    outcome = visit.change(lambda draft: operations.delete(draft, visit.path, base_version=visit.field("base")))
    url = _folder_url(visit, paths.clean(visit.path))
    return visit.changed(
        outcome, lambda gone: (f"Deleted {gone.path}. You can restore it under History.", url), if_proposed=url
    )
