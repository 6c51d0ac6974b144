"""Creating, editing, pinning, moving and deleting."""

import contextlib
import posixpath

from starlette.responses import Response

from mem_universe import inbox
from mem_universe.console import textarea
from mem_universe.console.site import Visit, status_of
from mem_universe.errors import Invalid, MemError, StaleVersion
from mem_universe.memory import Draft, Json
from mem_universe.memory.view import version_of
from mem_universe.note import encoding, frontmatter, notes, paths, text
from mem_universe.note.merge import merge_note
from mem_universe.store import File


def _text(path: str, file: File) -> str:
    decoded = encoding.decode(file.data)
    if decoded is None:
        raise Invalid(f"{path} is a binary file, so it has no text to edit.")
    return decoded.text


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
        result = visit.memory.change(visit.caller, lambda draft: draft.write(path, content, mode="create"))
    except MemError as error:
        return visit.render("edit", status_of(error), path=path, content=content, new=True, error=error)
    return visit.changed(
        result, "Created.", visit.url("note", result.get("path", "")), unchanged_url=visit.url("notes")
    )


def edit(visit: Visit) -> Response:
    view = visit.memory.view(visit.caller)
    path, file = view.open(paths.clean(visit.path))
    visit.caller.check_may_change(paths.nfc(path))
    if not visit.may_change(path):
        raise Invalid(f"{path} is in a mount, which is read-only.")
    return visit.render("edit", path=path, content=_text(path, file), base=version_of(file), at=view.snapshot.commit)


def save(visit: Visit) -> Response:
    """`base` is the version that the editor showed, and `at` a commit that has it."""
    visit.caller.check_may_change()
    path, base, sent = paths.clean(visit.path), visit.field("base"), visit.field("content")

    def plan(draft: Draft) -> Json:
        found = draft.view.find(draft.changeable(path))
        file = draft.view.load(found) if found else None
        if base != (version_of(file) if file else inbox.ABSENT):
            raise StaleVersion(path, file and version_of(file))
        stored = _text(path, file) if file else ""
        content = textarea.restored(stored, sent)
        if visit.field("merge") and (content := _merged(visit, path, stored) or "") == "":
            raise StaleVersion(path, base)
        return {"path": found, "changed": False} if file and content == stored else draft.write(path, content)

    try:
        result = visit.memory.change(visit.caller, plan)
    except StaleVersion:
        return _conflict(visit, path, sent)
    except MemError as error:
        return visit.render(
            "edit", status_of(error), path=path, content=sent, base=base, at=visit.field("at"), error=error
        )
    url = visit.url("note", result.get("path", path))
    return visit.changed(result, "Saved.", url, unchanged_url=visit.url("notes") if base == inbox.ABSENT else url)


def _merged(visit: Visit, path: str, stored: str) -> str | None:
    """The form's text together with what was saved meanwhile, if they change different lines."""
    with contextlib.suppress(MemError):
        if visit.field("at"):
            original = _text(*visit.memory.open(visit.caller, path, at=visit.field("at")))
            merged = merge_note(original, stored, textarea.restored(original, visit.field("content")))
            return None if merged.overlapped else merged.text
    return None


def _conflict(visit: Visit, path: str, sent: str) -> Response:
    view = visit.memory.view(visit.caller)
    file = view.load(view.find(path) or path)
    stored = _text(path, file) if file else ""
    changes = visit.memory.history(visit.caller, path, limit=1)["changes"] if visit.field("at") else []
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

    def plan(draft: Draft) -> Json:
        path, file = draft.view.open(draft.changeable(visit.path))
        stored = _text(path, file)
        content = (
            frontmatter.set_values(stored, {"pinned": "true"}) if pinned else frontmatter.without(stored, ("pinned",))
        )
        if content is None or not notes.stampable(path) or frontmatter.parse(content).flag("pinned") != pinned:
            raise Invalid(f"the frontmatter of {path} cannot be changed safely. Edit the note, and set pinned there.")
        result = draft.write(path, content)
        draft.warnings = [warning for warning in draft.warnings if "keys pinned" not in warning]
        return result

    said = "Pinned: recall now starts with this note." if pinned else "Unpinned."
    return visit.changed(visit.memory.change(visit.caller, plan), said, visit.url("note", visit.path))


def move(visit: Visit) -> Response:
    result = visit.memory.change(visit.caller, lambda draft: draft.move(visit.path, visit.field("to").strip()))
    mended = f", and mended links in {text.count(result['links_mended'], 'note')}" if result.get("links_mended") else ""
    return visit.changed(result, f"Moved{mended}.", visit.url("note", result.get("path", visit.path)))


def delete(visit: Visit) -> Response:
    result = visit.memory.change(visit.caller, lambda draft: draft.delete(visit.path, base_version=visit.field("base")))
    said = f"Deleted {result.get('path')}. You can restore it under History."
    return visit.changed(result, said, _folder_url(visit, paths.clean(visit.path)))
