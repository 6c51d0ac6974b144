"""Writing a new note, and editing one."""

from starlette.responses import Response

from mem_universe.console import diffs, textarea
from mem_universe.console.visit import Visit, status_of
from mem_universe.errors import Invalid, MemError
from mem_universe.memory import Draft, File, View, decisions, operations, version_of
from mem_universe.memory.decisions import Decision, Overlap, Wish
from mem_universe.memory.draft import check_version
from mem_universe.memory.results import Saved
from mem_universe.note import paths


def new(visit: Visit) -> Response:
    visit.caller.check_may_change()
    return visit.render("edit", path=visit.query("path") or visit.caller.scopes[0] or "shared/", content="", new=True)


def create(visit: Visit) -> Response:
    visit.caller.check_may_change()
    path, content = visit.field("path").strip(), textarea.restored("", visit.field("content"))
    try:
        if path.endswith("/"):
            raise Invalid(f"{path} is a folder. Add the note's name, as in {path}ideas.md.")
        if not content.strip():
            raise Invalid("the note has no text yet, so it was not created. Write some, and save.")
        outcome = visit.change(lambda draft: operations.write(draft, path, content, mode="create"))
    except MemError as error:
        return visit.render("edit", status_of(error), path=path, content=content, new=True, error=error)
    return visit.changed(
        outcome, lambda saved: ("Created.", visit.url("note", saved.path)), if_proposed=visit.url("notes")
    )


def edit(visit: Visit) -> Response:
    """With `at`, the editor shows the note as of that commit: see `data-at` in console.js."""
    view, at = visit.view, visit.query("at")
    path, file = (view.at(at) if at else view).open(paths.clean(visit.path))
    visit.caller.check_may_change(paths.nfc(path))
    if not visit.may_change(path):
        raise Invalid(f"{path} is in a mount, which is read-only. Change the file in the mounted folder.")
    content = operations.text_to_change(path, file).text
    behind = view.load(path) != file
    return visit.render("edit", path=path, content=content, at=at or view.history.commit_showing(path), behind=behind)


def save(visit: Visit) -> Response:
    visit.caller.check_may_change()
    path = paths.clean(visit.path)

    def plan(draft: Draft) -> tuple[Saved, bool]:
        draft.target(path)
        decision = _decision(visit, draft.view, path)
        (wish,) = decision.wishes
        draft.sent[wish.path] = visit.field("content")  # So that an error counts lines as the editor shows them.
        step = next(step for step in decisions.apply(draft, decision, typed=[wish.path]) if step.wish == wish)
        stored = draft.view.load(step.path)
        return Saved(step.path, version_of(stored) if stored else None, stored != step.now), step.merged

    def done(result: tuple[Saved, bool]) -> tuple[str, str]:
        saved, merged = result
        said = "Saved, together with what was changed while you were editing." if merged else "Saved."
        return said if saved.changed else "Nothing changed.", visit.url("note", saved.path)

    try:
        outcome = visit.change(plan)
    except Overlap:
        return _both_texts(visit, path)
    except MemError as error:
        typed = {"content": visit.field("content"), "at": visit.field("at")}
        return visit.render("edit", status_of(error), path=path, error=error, **typed)
    return visit.changed(outcome, done, if_proposed=visit.url("note", path))


def _decision(visit: Visit, view: View, path: str) -> Decision:
    """The form's text, as a change to the note at the commit that the form names in `at`."""
    seen = view.at(visit.field("at")) if visit.field("at") else view
    path = seen.find(path) or paths.with_suffix(path)
    file = seen.load(path)
    if not visit.field("at") and file:  # Then the form must name the version that is stored.
        check_version(path, file, visit.field("base") or "none")
    original = operations.text_to_change(path, file)
    data = operations.encode_revision(path, textarea.restored(original.text, visit.field("content")), original)
    return Decision(seen.commit, [Wish(path, file, File(data, bool(file and file.executable)))])


def _both_texts(visit: Visit, path: str) -> Response:
    """The editor again, now on the present version, with every newer line that does not clash already taken in."""
    view = visit.memory.view(visit.caller)
    decision = _decision(visit, view, path)
    steps = decisions.reconcile(view, decision)
    step = next(step for step in steps if step.wish == decision.wishes[0])
    stored = operations.text_to_change(step.path, step.now).text if step.now else None
    return visit.render(
        "edit",
        409,
        path=step.path,
        content=operations.text_to_change(step.path, step.result).text,
        at=view.history.commit_showing(step.path),
        overlap=True,
        last=view.history.last_change(paths.package_of(step.path) or step.path),
        stored=stored,
        if_saved=diffs.whole(step.path, step.now, step.result) if step.now else None,
        other_files=[other.path for other in steps if other is not step],
    )
